"""The methods that turn a fit or a posterior into a table or an equation."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import cast

import pandas as pd

from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.validation import check_count
from logitcore.bayes.summary import PosteriorSummary
from logitcore.errors import ConvergenceWarning, warn
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.outcome_sums import OutcomeSums
from logitcore.inference.pooling import PooledSummary
from logitcore.inference.regularization.summaries import RegularizedSummary
from logitcore.inference.summary import FitSummary
from logitcore.model import Design
from logitcore.out_of_core.model import PartitionedData, make_refusal
from logitcore.out_of_core.outcome_counts import sum_table_outcomes
from logitcore.results import labels as pandas_labels
from logitcore.results.odds_ratios import Steps
from logitcore.results.prediction_rows import PREDICTION_DOC, check_prediction_options
from logitcore.results.reporting import equation
from logitcore.results.reporting.axes import ComparedValues, Labels, respell_labels
from logitcore.results.reporting.counts import OutcomeCounts
from logitcore.results.reporting.estimators import (
    FitTableEstimator,
    PosteriorTableEstimator,
    TableEstimator,
)
from logitcore.results.reporting.pooled_estimator import PooledTableEstimator
from logitcore.results.reporting.sections import build_sections
from logitcore.results.reporting.steps import check_step_names, list_section_names, read_steps
from logitcore.results.reporting.table import TableBuilder
from logitcore.results.result import LEVEL_DOC, Result, TrainingData

_MAX_UNSELECTED_ROWS = 50


class Reporting[S: FitSummary | PosteriorSummary, T: TrainingData](Result[S, T]):
    @fill_docstring(level=LEVEL_DOC)
    def format_table(
        self,
        crude: bool = False,
        labels: Labels | None = None,
        per: Steps = None,
        *,
        values: ComparedValues | None = None,
        level: float = 0.95,
        method: str = "auto",
    ) -> pd.DataFrame:
        """Format the odds ratios for a manuscript, with counts, reference rows and a p per term.

        A link other than the logit gives coefficients. A loaded result has no counts.

        Parameters
        ----------
        crude : bool, default=False
            Whether to add each predictor's estimates from a fit of it alone, with the same rows,
            weights, offset, sets, random terms and kind of covariance.
        labels : dict, optional
            The text for a variable or a term, by its name, and for a level, by ``(name, level)``.
        per : float or dict, optional
            The increase that an estimate refers to: one for all numeric predictors, or by name,
            as in ``{"age": 10}``.
        values : dict, optional
            For a numeric variable, the values to compare, the reference first, as in
            ``{"age": [50, 40, 60]}``. This gives rows to a variable with a power or a spline.
        $level
        method : {"auto", "wald", "profile"}, default="auto"
            A fit's intervals and tests. ``"auto"`` is Wald's method, but the profile likelihood
            under Firth's penalty, with the training data and up to 100 coefficients.

        Returns
        -------
        DataFrame
            Strings, indexed by variable and level. A column ``Note`` qualifies the rows that need
            it, and ``attrs["notes"]`` lists the footnotes.

        Examples
        --------
        >>> import logitcore as lc
        >>> fit = lc.fit("switch ~ arsenic + association", lc.datasets.wells())
        >>> fit.format_table()["OR (95% CI)"].tolist()
        ['1.46 (1.35-1.57)', '', 'Reference', '0.88 (0.76-1.02)']
        """
        self.check_not_prior("format_table()")
        if crude not in (False, True):
            raise ValueError(f"crude must be True or False, not {crude!r}")
        labels, values = read_mapping("labels", labels), read_mapping("values", values)
        estimator, encoder = self.build_table_estimator(level, method), self.spec.encoder
        if crude:
            self._check_crude_estimates(estimator)
        sections = build_sections(encoder, labels, values)
        steps, unselected = read_steps(per, encoder, sections), self._list_unselected_terms()
        names = [name for section in sections for name in list_section_names(section, encoder)]
        check_step_names(steps, {*names, *unselected})
        labels = respell_labels(labels, unselected)
        counts = self._count_outcomes()
        if len(unselected) > _MAX_UNSELECTED_ROWS:
            unselected = [f"{len(unselected)} other terms"]
        if not estimator.converged:
            warn("The result has not converged, so its table is unreliable.", ConvergenceWarning)
        arguments = counts, bool(crude), labels, values, steps, unselected
        return TableBuilder(estimator, sections, *arguments).build_table()

    def format_equation(self, digits: int | None = None) -> str:
        """Write the prediction formula as NumPy code, with its knots, centres and fill values.

        The code reads each column from a variable of that name, and assigns the linear predictor
        to ``eta`` and the probability to ``p``. A posterior's coefficients are its means.

        Parameters
        ----------
        digits : int, optional
            The significant digits of the coefficients. The default reproduces `predict` to
            rounding error.

        Returns
        -------
        str
            Python statements, which need no part of this package.

        Raises
        ------
        ValueError
            If separation makes a coefficient infinite, other than that of a single level.

        Examples
        --------
        >>> import logitcore as lc
        >>> fit = lc.fit("switch ~ log(arsenic)", lc.datasets.wells())
        >>> print(fit.format_equation(digits=3))
        # Logistic regression of 'switch': p is the probability of 'yes'.
        import numpy as np
        <BLANKLINE>
        arsenic = 1.0 * arsenic
        eta = (
            0.0962
            + 0.708 * np.log(arsenic)
        )
        p = 1 / (1 + np.exp(-eta))
        """
        self.check_not_prior("format_equation()")
        digits, summary = None if digits is None else check_count("digits", digits), self._summary
        if isinstance(summary, FitSummary):
            values = equation.get_printable_values(self.spec, summary.coefficients)
        else:
            values = summary.compute_means()
        notes = list(self._generate_equation_notes())
        return equation.format_equation(self.spec, values, notes, digits)

    @fill_docstring(**PREDICTION_DOC)
    def encode_rows(self, new: object = None, *, unseen: str = "error") -> pd.DataFrame:
        """Build the design matrix of the fixed effects, in the units that `coef` refers to.

        Parameters
        ----------
        new : array-like or DataFrame, optional
            Rows with the model's variables. The default is the training data. A missing value
            gives NaN.
        $unseen

        Returns
        -------
        DataFrame
            A column per row of `coef`, but none for a term that a lasso did not select.

        Examples
        --------
        >>> import logitcore as lc
        >>> fit = lc.fit("switch ~ log(arsenic) + association", lc.datasets.wells())
        >>> fit.encode_rows({"arsenic": [1], "association": ["yes"]}).to_dict("records")
        [{'Intercept': 1.0, 'log(arsenic)': 0.0, 'association[T.yes]': 1.0}]
        """
        check_prediction_options("link", None, unseen)
        encoder = self.spec.encoder
        if new is None:
            rows = self._prepare_prediction_rows(None, None, unseen)
            matrix, index = rows.scatter_rows(rows.design.to_dense()), rows.index
        else:
            if encoder.describe_offset():  # `new` need not have its variables.
                encoder = replace(encoder, has_offset=False, offset_terms=())
            encoded = encoder.encode(new, unseen=unseen)
            index = encoded.index
            matrix = Design.view(encoded.blocks, len(index), self.spec.threads).to_dense()
        return pd.DataFrame(matrix, index.view(), pandas_labels.get_index(encoder.names))

    def build_table_estimator(
        self, level: float, method: str, *, uses_mean: bool = False
    ) -> TableEstimator:
        """Return the estimator of tables and forest plots. This method is internal."""
        summary, fitted = self._summary, self._training_data or self._partitioned_data
        if isinstance(summary, PooledSummary):
            members = cast("list[FittedModel]", self._list_training_data())
            return PooledTableEstimator(summary, members, level, method)
        if isinstance(summary, FitSummary):
            assert isinstance(fitted, FittedModel | None)
            if method == "profile" and self._partitioned_data is not None:
                raise make_refusal("method='profile'")
            return FitTableEstimator(summary, fitted, level, method)
        if method != "auto":
            raise ValueError(
                f"method={method!r} applies to fits; a posterior has credible intervals"
            )
        return PosteriorTableEstimator(summary, level, uses_mean=uses_mean)

    def _count_outcomes(self) -> OutcomeCounts | None:
        if isinstance(self._partitioned_data, PartitionedData):
            model = self._partitioned_data.partitioned_model
            return OutcomeCounts([model.retained], sum_table_outcomes(model))
        models = [data.model for data in self._list_training_data()]
        return OutcomeCounts(models, OutcomeSums.from_models(models)) if models else None

    def _list_training_data(self) -> list[T]:
        """Return the data of each imputation, or the only data; none if the result was loaded."""
        return [] if self._training_data is None else [self._training_data]

    def _check_crude_estimates(self, estimator: TableEstimator) -> None:
        if not isinstance(estimator, FitTableEstimator):
            raise ValueError(
                "crude=True is not defined for a posterior, as each crude model would need its own"
                " prior and draws; use fit(), or the format_table() of a posterior per predictor"
            )
        if not self._list_training_data():
            super().get_training_data("crude=True")
        if not (self.spec.encoder.has_intercept or self.spec.family.is_conditional):
            raise ValueError("crude=True needs a model with an intercept")

    def _list_unselected_terms(self) -> list[str]:
        if not isinstance(self._summary, RegularizedSummary):
            return []
        kept = set(self.spec.term_names)
        return [name for name in self._summary.candidates.term_names if name not in kept]

    def _generate_equation_notes(self) -> Iterator[str]:
        summary = self._summary
        if not isinstance(summary, FitSummary):
            yield (
                "The coefficients are means over the draws, so eta is predict(type='link'), but p"
                " differs from predict(), which averages the probability."
            )
        elif not summary.converged:
            yield "The fit did NOT CONVERGE."
        if isinstance(summary, FitSummary) and summary.coefficients.aliased.any():
            yield "Aliased columns are left out, so this holds only where predict() is not NaN."
        if self.spec.random_terms:
            yield "The random effects are 0, as in predict(random_effects='zero')."


def read_mapping[K, V](name: str, value: Mapping[K, V] | None) -> Mapping[K, V]:
    if not isinstance(value, Mapping | None):
        raise ValueError(f"{name} must be a dict, not {type(value).__name__}")
    return value or {}
