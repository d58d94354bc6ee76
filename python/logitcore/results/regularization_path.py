"""The result of the lasso or the elastic net at a sequence of strengths."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.lazy_value import Lazy
from logitcore._utils.memory import check_memory
from logitcore._utils.validation import check_fraction
from logitcore.errors import ConvergenceWarning, warn
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.prediction import Prediction
from logitcore.inference.regularization.penalties import check_nonnegative
from logitcore.inference.regularization.problem import PathProblem, Solutions
from logitcore.inference.regularization.regularized_model import (
    NO_COVARIANCE,
    RegularizedModel,
    list_candidates,
    restrict_to_nonzero,
)
from logitcore.inference.regularization.summaries import PathSummary
from logitcore.model import Model
from logitcore.results import labels, regularized_report
from logitcore.results.labels import Predictions
from logitcore.results.lazy_prediction import accept_partitioned_rows
from logitcore.results.prediction_rows import (
    PREDICTION_DOC,
    PredictionRows,
    check_prediction_options,
)
from logitcore.results.regularized_fit import RegularizedFit
from logitcore.results.result import Result
lazy from logitcore.plot.regularization import regularization_path


@dataclass(frozen=True, eq=False)
class _PathData:
    model: Model  # of the terms that are nonzero at some strength
    problem: PathProblem


class RegularizationPath(Result[PathSummary, _PathData]):
    """The estimates at each strength, from `fit_path`. Print it for a report.

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> path = lc.fit_path("switch ~ arsenic + distance", wells, strengths=[0.07, 0.01])
    >>> path.coef["arsenic"].round(3).tolist()
    [0.078, 0.393]
    """

    @classmethod
    def from_solutions(cls, problem: PathProblem, strengths: Floats, solutions: Solutions) -> Self:
        """Build the result of `solutions`. This method is internal."""
        model, parameters = restrict_to_nonzero(problem.model, solutions.coefficients)
        summary = PathSummary(
            model.spec,
            list_candidates(problem.model),
            strengths,
            solutions.coefficients[:, parameters],
            1 / model.scaling.diagonal,
            solutions.log_likelihoods + model.likelihood.response.log_constant,
            solutions.selected_counts,
            solutions.converged,
        )
        build = partial(regularized_report.build_path_report, summary, model, problem.l1_ratio)
        return cls(summary, Lazy(build), _PathData(model, problem))

    @property
    def strengths(self) -> Floats:
        """The strengths: descending, unless they were given in another order."""
        return self._summary.strengths.copy()

    @property
    def converged(self) -> bool:
        """Whether the solver converged at every strength."""
        return bool(self._summary.converged.all())

    @property
    def names(self) -> list[str]:
        """The coefficients' names, including those that are always 0."""
        return list(self._summary.candidates.list_parameter_names(self.spec.family))

    @property
    def terms(self) -> list[str]:
        """The names of all terms, selected or not."""
        return list(self._summary.candidates.term_names)

    @property
    def coef(self) -> pd.DataFrame:
        """The coefficients in the original units, with a row per strength."""
        summary, columns = self._summary, pd.Index(self.names)
        shape = len(summary.strengths), len(columns)
        subject = f"a table of {shape[0]:,} strengths by {shape[1]:,} coefficients"
        check_memory(shape[0] * shape[1], subject, "use fit(strength).coef, or fewer strengths")
        entries, values = summary.coefficients.tocoo(), np.zeros(shape)
        indices: Indices = columns.get_indexer(pd.Index(self.spec.names))
        values[entries.row, indices[entries.col]] = entries.data
        return pd.DataFrame(
            values, pd.Index(summary.strengths, name="strength"), columns, copy=False
        )

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the path.

        Parameters
        ----------
        level : float, default=0.95
            Unused, as there are no intervals.

        Returns
        -------
        DataFrame
            By strength, the columns ``selected_count``, ``loglik`` and ``converged``.
        """
        check_fraction("level", level)
        return regularized_report.tabulate_path(self._summary)

    def fit(self, strength: float) -> RegularizedFit:
        """Fit the same model at one strength, which need not be on the path.

        Parameters
        ----------
        strength : float
            The penalty's strength.

        Returns
        -------
        RegularizedFit
            The result that `logitcore.fit` gives.
        """
        problem = self.get_training_data("a strength that is not in strengths").problem
        fitted = RegularizedModel.from_problem(problem, check_nonnegative("strength", strength))
        return build_regularized_fit(fitted)

    @fill_docstring(**PREDICTION_DOC)
    def predict(
        self,
        new: object = None,
        strength: float | None = None,
        type: str = "response",
        *,
        offset: object = None,
        unseen: str = "error",
    ) -> Predictions:
        """Predict each row's probabilities, linear predictors or outcome.

        Parameters
        ----------
        $new
        strength : float, optional
            One strength; by default, all. One that is not in `strengths` is fitted, not
            interpolated, and so needs the training data.
        $type
        $offset
        $unseen

        Returns
        -------
        Series or DataFrame
            As for `Fit.predict`. Without `strength`, the columns are the strengths.

        Examples
        --------
        >>> import logitcore as lc
        >>> wells = lc.datasets.wells()
        >>> path = lc.fit_path("switch ~ arsenic", wells, strengths=[0.07, 0.01])
        >>> path.predict({"arsenic": 2}, strength=0.01).round(2).tolist()
        [0.61]
        """
        check_prediction_options(type, None, unseen)
        if strength is not None and self._find_strength(strength) is None:
            return self.fit(strength).predict(new, type, offset=offset, unseen=unseen)
        return self._predict_on_path(new, strength, type, offset, unseen)

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Plot each coefficient against the strength: see `logitcore.plot.regularization_path`.

        Parameters
        ----------
        ax : Axes, optional
            The axes to draw on. By default a new figure is created.

        Returns
        -------
        Axes
            The axes of the plot.

        Examples
        --------
        >>> import logitcore as lc
        >>> ax = lc.fit_path("switch ~ arsenic + distance", lc.datasets.wells()).plot()
        """
        return regularization_path(self, ax=ax)

    def get_summary(self) -> PathSummary:
        """Return the stored values. This method is internal."""
        return self._summary

    def _find_strength(self, strength: float) -> int | None:
        strength = check_nonnegative("strength", strength)
        is_match = np.isclose(self._summary.strengths, strength, 1e-12, 0)
        return int(is_match.argmax()) if is_match.any() else None

    @accept_partitioned_rows
    def _predict_on_path(
        self, new: object, strength: float | None, type: str, offset: object, unseen: str
    ) -> Predictions:
        rows, strengths = (
            self._prepare_prediction_rows(new, offset, unseen),
            self._summary.strengths,
        )
        if strength is not None and (index := self._find_strength(strength)) is not None:
            return self._predict_at(rows, index, type)
        tables = [self._predict_at(rows, index, type) for index in range(len(strengths))]
        return pd.concat(tables, axis=1, keys=pd.Index(strengths, name="strength"))

    def _predict_at(self, rows: PredictionRows, index: int, type: str) -> Predictions:
        values = self._summary.coefficients[[index]].toarray()[0]
        coefficients = Coefficients.from_values(values, NO_COVARIANCE)
        prediction = Prediction(self.spec, coefficients, rows.design, rows.offset)
        compute = prediction.compute_links if type == "link" else prediction.compute_probabilities
        parts = list(map(rows.scatter_rows, compute(None)))
        return labels.label_predictions(self.spec.family, rows.index, type, parts)


def build_regularized_fit(fitted: RegularizedModel) -> RegularizedFit:
    for message in regularized_report.describe_fit_failures(fitted):
        warn(message, ConvergenceWarning)
    return RegularizedFit.from_fitted_model(fitted)
