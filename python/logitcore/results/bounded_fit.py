"""The result of maximum likelihood within bounds."""

from dataclasses import replace
from functools import partial
from typing import Self, override

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.lazy_value import Lazy
from logitcore._utils.report import Report, format_list
from logitcore.inference import wald
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.hypothesis_test import HypothesisTest
from logitcore.inference.regularization.bounded_model import BoundedModel
from logitcore.inference.regularization.summaries import BoundedSummary
from logitcore.results import fit_report
from logitcore.results.constrained_fit import ConstrainedFit, mark_bounds
from logitcore.results.result import LEVEL_DOC

_BOUND_NOTE = (
    "A coefficient at its bound has no standard error and no test. The other errors, and the"
    " criteria, treat it as known."
)


class BoundedFit(ConstrainedFit):
    """A `Fit` with ``bounds=``. If a bound is active, it has no likelihood-ratio tests.

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> fit = lc.fit("switch ~ arsenic + distance", wells, bounds={"distance": (0, None)})
    >>> fit.at_bound
    ['distance']
    """

    @classmethod
    def from_fitted_model(cls, fitted: FittedModel) -> Self:
        """Build the result of `fitted`. This method is internal."""
        assert isinstance(fitted, BoundedModel)
        summary = fitted.summarize()
        return cls(summary, Lazy(partial(_build_report, summary, fitted)), fitted)

    @fill_docstring(level=LEVEL_DOC)
    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the coefficients with their Wald tests and intervals.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            The columns of `Fit.summary`, and ``at_bound``. Where that is true, only ``coef`` has a
            value.
        """
        table = super().summary(level)
        return table.assign(at_bound=table.index.isin(self.at_bound))

    @override
    def conf_int(self, level: float = 0.95, method: str = "wald") -> pd.DataFrame:
        if method == "profile":
            raise ValueError("profile intervals are not defined with bounds=; use method='wald'")
        return super().conf_int(level, method)

    @override
    def drop1(self) -> pd.DataFrame:
        if not self._is_robust:
            self._check_likelihood_ratio("drop1()")
        return super().drop1()

    @override
    def wald_test(
        self, hypothesis: wald.Hypothesis | None = None, value: ArrayLike = 0
    ) -> HypothesisTest:
        if hypothesis is not None:
            contrasts, _ = wald.parse_hypothesis(
                self.spec, self._summary.coefficients, hypothesis, value
            )
            involved = set(self.spec.get_names_where(np.any(contrasts, axis=0)))
            if names := [name for name in self.at_bound if name in involved]:
                raise ValueError(
                    f"a coefficient at its bound has no Wald test: {format_list(names)}"
                )
        return super().wald_test(hypothesis, value)

    @override
    def vif(self) -> "pd.Series[float]":
        self._check_no_active_bound("vif()", "use a fit without bounds")
        return super().vif()

    def _check_likelihood_ratio(self, feature: str) -> None:
        self._check_no_active_bound(feature, "use wald_test() on the other coefficients")

    def _check_no_active_bound(self, feature: str, remedy: str) -> None:
        if self.at_bound:
            raise ValueError(
                f"{feature} is not defined while a coefficient is at its bound"
                f" ({format_list(self.at_bound)}); {remedy}"
            )


def _build_report(summary: BoundedSummary, fitted: BoundedModel) -> Report:
    report = fit_report.build_report(summary, fitted)
    fields = dict(report.header_fields)
    count = np.count_nonzero(fitted.bounds.is_bounded)
    active = format_list(list(summary.active_bounds)) or "none"
    fields["Bounds"] = f"on {count} of {len(summary.spec.names)} coefficients; at a bound: {active}"
    if summary.active_bounds:
        fields.pop("Against the null", None)
    return replace(
        report,
        title=report.title.replace("by maximum", "by bounded maximum"),
        header_fields=fields,
        tables={caption: mark_bounds(x, summary) for caption, x in report.tables.items()},
        notes=[*report.notes, *[_BOUND_NOTE] * bool(summary.active_bounds)],
    )
