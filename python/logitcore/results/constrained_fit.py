"""The active bounds of a bounded or regularised fit."""

from typing import Self, override

import pandas as pd

from logitcore.inference.regularization.summaries import BoundedSummary
from logitcore.results.fit import Fit


class ConstrainedFit(Fit):
    """The base class of the fits that accept ``bounds=``."""

    _summary: BoundedSummary

    @property
    def at_bound(self) -> list[str]:
        """The coefficients that equal one of their bounds."""
        return list(self._summary.active_bounds)

    @override
    def with_prevalence(self, p: float) -> Self:
        if self.spec.encoder.has_intercept and self.spec.names[0] in self.at_bound:
            raise ValueError("with_prevalence() would move the intercept, which is at its bound")
        return super().with_prevalence(p)


def mark_bounds(table: pd.DataFrame, summary: BoundedSummary) -> pd.DataFrame:
    """Return a report's table of coefficients, with a column that marks the active bounds."""
    if not summary.active_bounds:
        return table
    return table.assign(bound=[summary.active_bounds.get(name, "") for name in table.index])
