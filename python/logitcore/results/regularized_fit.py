"""The result of the lasso or the elastic net at one strength."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import NoReturn, Self, override

import pandas as pd
from numpy.typing import ArrayLike

from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.lazy_value import Lazy
from logitcore._utils.validation import check_fraction
from logitcore.errors import DataError
from logitcore.formula.names import match_name
from logitcore.inference import wald
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.regularization.regularized_model import NO_COVARIANCE, RegularizedModel
from logitcore.inference.regularization.summaries import RegularizedSummary
from logitcore.results import labels, regularized_report
from logitcore.results.constrained_fit import ConstrainedFit
from logitcore.results.labels import ByCoefficient
from logitcore.results.odds_ratios import PER_DOC, Steps, build_odds_ratio_table
from logitcore.results.result import LEVEL_DOC


class RegularizedFit(ConstrainedFit):
    """A `Fit` with `Lasso`, `ElasticNet` or ``Ridge("cv")``. It has no errors and no tests.

    Prediction reads only the variables of the terms that have a nonzero coefficient.

    Examples
    --------
    >>> import logitcore as lc
    >>> formula = "switch ~ arsenic + distance + association"
    >>> fit = lc.fit(formula, lc.datasets.wells(), penalty=lc.Lasso(rule="1se"))
    >>> fit.selected
    ['arsenic', 'distance']
    >>> list(fit.cv_results)
    ['strength', 'log_loss', 'se', 'selected_count']
    """

    _summary: RegularizedSummary

    @classmethod
    def from_fitted_model(cls, fitted: FittedModel) -> Self:
        """Build the result of `fitted`. This method is internal."""
        assert isinstance(fitted, RegularizedModel)
        summary = fitted.summarize()
        return cls(summary, Lazy(partial(regularized_report.build_report, summary, fitted)), fitted)

    @property
    def strength(self) -> float:
        """The penalty's strength, as given or as cross-validation chose it."""
        return self._summary.selection.strength

    @property
    def selected(self) -> list[str]:
        """The terms that have a nonzero effect."""
        return list(self._summary.selection.selected_terms)

    @property
    def cv_results(self) -> pd.DataFrame:
        """The held-out ``log_loss`` by descending ``strength``.

        ``se`` is its standard error over the folds, and ``selected_count`` their mean number of
        selected terms.
        """
        if (curve := self._summary.selection.curve) is None:
            raise AttributeError("only a fit with strength='cv' has cv_results")
        columns = {"strength": curve.strengths, "log_loss": curve.log_losses}
        return pd.DataFrame(
            columns | {"se": curve.standard_errors, "selected_count": curve.selected_counts}
        )

    @property
    def names(self) -> list[str]:
        """The coefficients' names, including those that are 0."""
        return list(self._all_names)

    @property
    def terms(self) -> list[str]:
        """The names of all terms, selected or not."""
        return list(self._summary.candidates.term_names)

    @property
    def coef(self) -> ByCoefficient:
        """The coefficients. An unselected term's are 0, unless its interaction is selected."""
        index = labels.get_index(self._summary.candidates.column_names)
        return super().coef.reindex(index, fill_value=0.0)

    @fill_docstring(level=LEVEL_DOC)
    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the coefficients.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            The column ``coef`` and, if a bound is active, ``at_bound``. There are no intervals.
        """
        check_fraction("level", level)
        table = labels.build_table(self.spec, coef=self._summary.coefficients.values)
        table = table.reindex(labels.get_index(self._all_names), fill_value=0.0)
        return table.assign(at_bound=table.index.isin(self.at_bound)) if self.at_bound else table

    @fill_docstring(per=PER_DOC)
    def odds_ratios(
        self, per: Steps = None, level: float = 0.95, method: str = "wald"
    ) -> pd.DataFrame:
        """Compute the shrunken odds ratios of the terms that have a nonzero coefficient.

        Parameters
        ----------
        $per
        level : float, default=0.95
            Unused, as there are no intervals.
        method : str, default="wald"
            Unused too.

        Returns
        -------
        DataFrame
            The column ``odds_ratio``.
        """
        if isinstance(per, Mapping | pd.Series):
            candidates, spec = self._summary.candidates, self.spec
            names = {*candidates.column_names, *candidates.term_names, *self._all_names}
            omitted = names - {*spec.encoder.names, *spec.term_names, *spec.names}
            per = {str(k): step for k, step in per.items() if match_name(k, names) not in omitted}
        values = self._summary.coefficients.values
        return build_odds_ratio_table(self.spec, values, labels.build_table(self.spec), per)

    @override
    def conf_int(self, level: float = 0.95, method: str = "wald") -> NoReturn:
        _refuse_inference()

    @override
    def wald_test(
        self, hypothesis: wald.Hypothesis | None = None, value: ArrayLike = 0
    ) -> NoReturn:
        _refuse_inference()

    @override
    def drop1(self) -> NoReturn:
        _refuse_inference()

    @override
    def vif(self) -> NoReturn:
        _refuse_inference()

    def _check_likelihood_ratio(self, feature: str) -> NoReturn:
        _refuse_inference()

    @cached_property
    def _all_names(self) -> tuple[str, ...]:
        return self._summary.candidates.list_parameter_names(self.spec.family)


def _refuse_inference() -> NoReturn:
    raise DataError(NO_COVARIANCE.unavailable_reason)
