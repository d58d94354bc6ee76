"""The result of a chi-square or F test."""

import math
from dataclasses import dataclass

from scipy import special

from logitcore._utils.report import Report, Reportable, format_number, format_p_clause


@dataclass(frozen=True, repr=False)
class HypothesisTest(Reportable):
    """A test statistic with its degrees of freedom and p-value.

    Attributes
    ----------
    title : str
        The name of the test.
    statistic : float
        The chi-square statistic if `denominator_df` is infinite, and otherwise the F statistic.
    df : int
        The number of constraints that are tested.
    denominator_df : float
        The denominator degrees of freedom of an F test.
    """

    title: str
    statistic: float
    df: int
    denominator_df: float = math.inf

    @property
    def p(self) -> float:
        """The p-value, which is NaN without degrees of freedom."""
        if not self.df or not self.denominator_df > 0:
            return math.nan
        if self._is_f:
            return float(special.fdtrc(self.df, self.denominator_df, self.statistic))
        return float(special.chdtrc(self.df, self.statistic))

    @property
    def _is_f(self) -> bool:
        return not math.isinf(self.denominator_df)

    def __format__(self, _: str) -> str:
        df = f"{self.df} and {round(self.denominator_df, 1):.10g}" if self._is_f else self.df
        return f"{format_number(self.statistic)} on {df} df, {format_p_clause(self.p)}"

    def _report(self) -> Report:
        return Report(self.title, {"F" if self._is_f else "Chi-square": f"{self}"})
