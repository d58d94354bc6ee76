"""Measures of association between a binary exposure and a binary outcome."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from logitcore import _core
from logitcore._utils.distributions import compute_normal_interval, compute_wilson_interval
from logitcore._utils.report import Report, format_values
from logitcore._utils.validation import check_fraction
from logitcore.data.outcome import Outcome, code_classes
from logitcore.data.values import Values, as_labels
from logitcore.errors import DataError
from logitcore.evaluation.counts import build_count_table, compute_ratio, tabulate_association
from logitcore.evaluation.docstrings import fill_shared_sections
from logitcore.evaluation.mantel_haenszel import MantelHaenszel
from logitcore.evaluation.sample import Evaluation, Sample


@fill_shared_sections
@dataclass(frozen=True, repr=False)
class TwoByTwo(Evaluation):
    """Measures of association in a 2 x 2 contingency table, as returned by `two_by_two`.

    An empty cell can make a ratio 0 or infinite. The intervals of the ratios then come from the
    table with 0.5 added to every cell, and are widened where necessary to include the estimate.

    Attributes
    ----------
    exposure : str
        The label of the exposed group.
    level : float
        The confidence level.
    $metadata

    Examples
    --------
    >>> import logitcore as lc
    >>> heart = lc.datasets.heart()
    >>> result = lc.two_by_two(heart["heart"], heart["angina"])
    >>> result.risk_exposed, result.risk_unexposed, result.odds_ratio
    (0.6, 0.2, 6.0)
    """

    exposure: str
    level: float
    _cells: tuple[float, ...]  # the events and non-events of the exposed, then of the unexposed
    _effective_cells: tuple[float, ...]  # each divided by the design effect of its group

    @property
    def risk_exposed(self) -> float:
        """The event rate of the exposed group."""
        return self._cells[0] / sum(self._cells[:2])

    @property
    def risk_unexposed(self) -> float:
        """The event rate of the unexposed group."""
        return self._cells[2] / sum(self._cells[2:])

    @property
    def relative_risk(self) -> float:
        """The risk ratio ``risk_exposed / risk_unexposed``."""
        return compute_ratio(self.risk_exposed, self.risk_unexposed)

    @property
    def odds_ratio(self) -> float:
        """The odds of the event in the exposed group, divided by those in the unexposed group."""
        a, b, c, d = self._cells
        return compute_ratio(a * d, b * c)

    @property
    def risk_difference(self) -> float:
        """The difference ``risk_exposed - risk_unexposed``."""
        return self.risk_exposed - self.risk_unexposed

    @property
    def relative_risk_interval(self) -> tuple[float, float]:
        """Katz's confidence interval, a Wald interval on the log scale."""
        a, b, c, d = self._corrected_cells
        variance = b / (a * (a + b)) + d / (c * (c + d))
        return self._compute_log_interval(a * (c + d) / (c * (a + b)), variance, self.relative_risk)

    @property
    def odds_ratio_interval(self) -> tuple[float, float]:
        """Woolf's confidence interval, a Wald interval on the log scale."""
        a, b, c, d = self._corrected_cells
        variance = 1 / a + 1 / b + 1 / c + 1 / d
        return self._compute_log_interval(a * d / (b * c), variance, self.odds_ratio)

    @property
    def risk_difference_interval(self) -> tuple[float, float]:
        """Newcombe's hybrid score interval, which needs no correction for empty cells."""
        risk_1, risk_0, (a, b, c, d) = self.risk_exposed, self.risk_unexposed, self._effective_cells
        lower_1, upper_1 = compute_wilson_interval(risk_1, a + b, self.level)
        lower_0, upper_0 = compute_wilson_interval(risk_0, c + d, self.level)
        return (
            self.risk_difference - math.hypot(risk_1 - lower_1, upper_0 - risk_0),
            self.risk_difference + math.hypot(upper_1 - risk_1, risk_0 - lower_0),
        )

    @property
    def table(self) -> pd.DataFrame:
        """The counts, with exposure in rows and outcomes in columns."""
        return build_count_table({"exposed": self._cells[:2], "unexposed": self._cells[2:]})

    def summary(self) -> pd.DataFrame:
        """Tabulate the measures of association.

        Returns
        -------
        DataFrame
            The rows `relative_risk`, `odds_ratio` and `risk_difference`, with columns `estimate`,
            `lower` and `upper`.
        """
        return tabulate_association(self)

    @property
    def _corrected_cells(self) -> list[float]:
        """The effective cell counts, plus 0.5 if any cell is empty."""
        return [cell + 0.5 * (0 in self._cells) for cell in self._effective_cells]

    def _compute_log_interval(
        self, centre: float, variance: float, estimate: float
    ) -> tuple[float, float]:
        lower, upper = compute_normal_interval(math.log(centre), math.sqrt(variance), self.level)
        return min(math.exp(lower), estimate), max(math.exp(upper), estimate)

    def _report(self) -> Report:
        tables = {
            "": self.table.assign(risk=[self.risk_exposed, self.risk_unexposed]),
            f"With {100 * self.level:g}% intervals": self.summary(),
        }
        note = "A cell is empty, so the intervals of the ratios add 0.5 to every cell."
        header = self._build_header({"Exposure": self.exposure})
        return Report("Two-by-two table", header, tables, [note] if 0 in self._cells else [])


@fill_shared_sections
def two_by_two(
    y: ArrayLike,
    exposed: ArrayLike,
    level: float = 0.95,
    *,
    strata: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    frequency_weights: ArrayLike | None = None,
    sampling_weights: ArrayLike | None = None,
    event: Hashable = None,
    exposure: Hashable = None,
) -> TwoByTwo | MantelHaenszel:
    """Estimate the relative risk, odds ratio and risk difference between two groups.

    Parameters
    ----------
    $y
    exposed : array_like of shape (row,)
        The binary exposure, coded like `y`.
    $level
    strata : array_like of shape (row,), optional
        Each row's stratum, for Mantel-Haenszel estimates. It excludes `sampling_weights`.
    $weights_and_event
    exposure : hashable, optional
        The label of the exposed group in `exposed`, required under the same condition as `event`.

    Returns
    -------
    TwoByTwo or MantelHaenszel
        The contingency table, and the three measures with their confidence intervals. With
        `strata`, the measures are adjusted for them, and the result also has tests.

    Examples
    --------
    >>> import logitcore as lc
    >>> heart = lc.datasets.heart()
    >>> lc.two_by_two(heart["heart"], heart["angina"]).summary().round(2)
                     estimate  lower  upper
    relative_risk         3.0   0.87  10.36
    odds_ratio            6.0   0.67  53.68
    risk_difference       0.4  -0.05   0.71
    """
    level = check_fraction("level", level)
    if strata is not None and sampling_weights is not None:
        raise ValueError(
            "strata= is not defined with sampling_weights=, as the Mantel-Haenszel variances need"
            " counts; use fit() with sampling_weights= and the strata as a factor"
        )
    columns = {"exposed": exposed} | ({} if strata is None else {"strata": strata})
    sample = Sample.read(y, columns, event, weights, frequency_weights, sampling_weights)
    groups = _code_exposure(sample.columns["exposed"], exposure)
    if strata is not None:
        return MantelHaenszel.from_sample(sample, groups, level)
    cells = _core.compute_confusion(sample.is_event, groups.values, sample.weights, 0.5)
    effects = sample.estimate_design_effects(groups.values.astype(np.intp))
    effective_cells = tuple((cells / effects[[1, 1, 0, 0]]).tolist())
    return TwoByTwo(*sample.get_metadata(), groups.event, level, cells, effective_cells)


def _code_exposure(values: Values, exposure: Hashable) -> Outcome:
    try:
        return code_classes(values, "exposed", exposure)
    except DataError:
        # The message from code_classes refers to an outcome and event=, so it is replaced.
        levels_text = format_values(as_labels(values).find_present_levels())
        raise DataError(
            f"exposed must have two values, and has {levels_text}. Unless they are 0/1, -1/1,"
            " true/false, yes/no, T/F or Y/N, exposure= must name one of them"
        ) from None
