"""Mantel-Haenszel estimates and tests for stratified 2 x 2 tables."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore._utils.distributions import compute_normal_interval
from logitcore._utils.report import Report
from logitcore.data.outcome import Outcome
from logitcore.data.values import as_labels
from logitcore.errors import DataError
from logitcore.evaluation.counts import cast_integral_counts, compute_ratio, tabulate_association
from logitcore.evaluation.docstrings import fill_shared_sections
from logitcore.evaluation.sample import Evaluation, Sample
from logitcore.inference.hypothesis_test import HypothesisTest

_MAX_REPORTED_STRATA = 20
# The chi-square approximation of the homogeneity test needs this expected count in most cells.
_MIN_EXPECTED_COUNT, _MAX_SPARSE_FRACTION = 5, 0.2


@fill_shared_sections
@dataclass(frozen=True, repr=False, eq=False)
class MantelHaenszel(Evaluation):
    """Measures of association that are common to several strata, from `two_by_two`.

    The intervals hold for few large strata and for many small ones, such as matched sets. A ratio
    of 0 or infinity has no standard error, so its other limit is NaN.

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
    >>> wells = lc.datasets.wells()
    >>> is_far = wells["distance"] > 50
    >>> result = lc.two_by_two(wells["switch"], wells["arsenic"] > 1, strata=is_far)
    >>> round(result.odds_ratio, 2), result.test.p < 0.001
    (2.2, True)
    """

    exposure: str
    level: float
    _labels: pd.Index
    # Shaped (cell, stratum): the events and non-events of the exposed, then of the unexposed.
    _all_cells: Floats

    @classmethod
    def from_sample(cls, sample: Sample, groups: Outcome, level: float) -> Self:
        """Count the rows of `sample` by its column "strata". This method is internal."""
        strata = as_labels(sample.columns["strata"])
        codes = 4 * strata.codes.astype(np.intp) + 2 * (groups.values == 0) + ~sample.is_event
        weights = sample.weights if sample.weights.size else None
        cells = np.bincount(codes, weights, 4 * len(strata.levels)).reshape(-1, 4).T.astype(float)
        is_used = cells.any(axis=0)
        labels = pd.Index(strata.levels, tupleize_cols=False, name="stratum")[is_used]
        result = cls(*sample.get_metadata(), groups.event, level, labels, cells[:, is_used])
        if not result._cells.size:
            raise DataError(
                "no level of strata has both exposed and unexposed rows, so the groups cannot be"
                " compared within strata; merge levels"
            )
        if (result._informative_cells.sum(axis=0) <= 1).any():
            raise DataError(
                "the frequency_weights of a stratum add up to at most 1, so they cannot be counts"
            )
        return result

    @property
    def odds_ratio(self) -> float:
        """The Mantel-Haenszel estimate of the common odds ratio."""
        a, b, c, d = cells = self._cells
        n = cells.sum(axis=0)
        return compute_ratio(float((a * d / n).sum()), float((b * c / n).sum()))

    @property
    def relative_risk(self) -> float:
        """The Mantel-Haenszel estimate of the common risk ratio."""
        a, b, c, d = cells = self._cells
        n = cells.sum(axis=0)
        return compute_ratio(float((a * (c + d) / n).sum()), float((c * (a + b) / n).sum()))

    @property
    def risk_difference(self) -> float:
        """The Mantel-Haenszel estimate of the common risk difference."""
        a, b, c, d = cells = self._cells
        n = cells.sum(axis=0)
        return float(((a * d - b * c) / n).sum() / ((a + b) * (c + d) / n).sum())

    @property
    def odds_ratio_interval(self) -> tuple[float, float]:
        """The confidence interval of Robins, Breslow and Greenland."""
        a, b, c, d = cells = self._cells
        n = cells.sum(axis=0)
        r, s = a * d / n, b * c / n
        with np.errstate(invalid="ignore", divide="ignore"):
            weights = ((a + d) / r.sum() + (b + c) / s.sum()) / n
            variance = (weights * (r / r.sum() + s / s.sum())).sum() / 2
        return self._compute_log_interval(self.odds_ratio, variance)

    @property
    def relative_risk_interval(self) -> tuple[float, float]:
        """The confidence interval of Greenland and Robins."""
        a, b, c, d = cells = self._cells
        n = cells.sum(axis=0)
        numerator = ((a * d * (a + b) + b * c * (c + d)) / n**2).sum()
        variance = compute_ratio(numerator, (a * (c + d) / n).sum() * (c * (a + b) / n).sum())
        return self._compute_log_interval(self.relative_risk, variance)

    @property
    def risk_difference_interval(self) -> tuple[float, float]:
        """Sato's confidence interval, restricted to [-1, 1]."""
        a, b, c, d = self._cells
        n1, n0, estimate = a + b, c + d, self.risk_difference
        n = n1 + n0
        p = (n1**2 * c - n0**2 * a + n1 * n0 * (n0 - n1) / 2) / n**2
        q = (a * d + b * c) / (2 * n)
        se = math.sqrt(max(0, estimate * p.sum() + q.sum())) / (n1 * n0 / n).sum()
        lower, upper = compute_normal_interval(estimate, float(se), self.level)
        return max(lower, -1.0), min(upper, 1.0)

    @property
    def test(self) -> HypothesisTest:
        """The Cochran-Mantel-Haenszel test of no association, without continuity correction."""
        return self._run_association_test(0)

    @property
    def corrected_test(self) -> HypothesisTest:
        """The same test with the continuity correction, as in R's ``mantelhaen.test``."""
        return self._run_association_test(0.5)

    @property
    def homogeneity_test(self) -> HypothesisTest:
        """The Breslow-Day test of equal odds ratios, with Tarone's correction.

        It needs large strata, and is NaN if the common odds ratio is 0 or infinite.
        """
        title, cells = "Breslow-Day test with Tarone's correction", self._informative_cells
        df = max(0, cells.shape[1] - 1)
        if not (df and 0 < self.odds_ratio < math.inf):
            return HypothesisTest(title, math.nan, df)
        expected = _compute_expected_cells(cells, self.odds_ratio)
        residuals, variances = cells[0] - expected[0], 1 / (1 / expected).sum(axis=0)
        statistic = (residuals**2 / variances).sum() - residuals.sum() ** 2 / variances.sum()
        return HypothesisTest(title, max(0.0, float(statistic)), df)

    @property
    def table(self) -> pd.DataFrame:
        """The counts, with a row per stratum and exposure, and a column per outcome."""
        index = pd.MultiIndex.from_product([self._labels, ["exposed", "unexposed"]])
        counts = self._all_cells.T.reshape(-1, 2)
        return cast_integral_counts(pd.DataFrame(counts, index, ["event", "non-event"], copy=True))

    @property
    def by_stratum(self) -> pd.DataFrame:
        """Each stratum's `relative_risk`, `odds_ratio` and `risk_difference`."""
        return _tabulate_measures(self._all_cells, self._labels)

    def summary(self) -> pd.DataFrame:
        """Tabulate the measures of association.

        Returns
        -------
        DataFrame
            The rows `relative_risk`, `odds_ratio` and `risk_difference`, with columns `estimate`,
            `lower` and `upper`, and the `crude` estimate, which ignores the strata.
        """
        totals = self._all_cells.sum(axis=1, keepdims=True)
        crude = _tabulate_measures(totals, pd.RangeIndex(1)).iloc[0]
        return tabulate_association(self).assign(crude=crude)

    @property
    def _cells(self) -> Floats:
        """The strata that have both exposure groups."""
        a, b, c, d = self._all_cells
        return self._all_cells[:, (a + b > 0) & (c + d > 0)]

    @property
    def _informative_cells(self) -> Floats:
        """The strata that also have both outcomes."""
        a, b, c, d = cells = self._cells
        return cells[:, (a + c > 0) & (b + d > 0)]

    def _compute_log_interval(self, ratio: float, variance: float) -> tuple[float, float]:
        if not 0 < ratio < math.inf:
            return (ratio, math.nan) if ratio == 0 else (math.nan, ratio)
        lower, upper = compute_normal_interval(math.log(ratio), math.sqrt(variance), self.level)
        return math.exp(lower), math.exp(upper)

    def _run_association_test(self, correction: float) -> HypothesisTest:
        a, b, c, d = cells = self._informative_cells
        n = cells.sum(axis=0)
        deviation = abs(float(((a * d - b * c) / n).sum()))
        deviation -= correction if deviation >= correction else 0
        variance = float(((a + b) * (c + d) * (a + c) * (b + d) / (n**2 * (n - 1))).sum())
        statistic = compute_ratio(deviation**2, variance)
        return HypothesisTest("Cochran-Mantel-Haenszel test", statistic, 1)

    def _report(self) -> Report:
        count, informative = len(self._labels), self._informative_cells
        fields = {
            "Exposure": self.exposure,
            "Strata": f"{count}, of which {informative.shape[1]} have both groups and outcomes",
            "Association": f"Cochran-Mantel-Haenszel chi-square {self.test}",
        }
        tables = {f"Common to the strata, with {100 * self.level:g}% intervals": self.summary()}
        notes = []
        if count <= _MAX_REPORTED_STRATA:
            tables["By stratum"] = self.by_stratum.rename_axis(None)
        if not 0 < self.odds_ratio < math.inf:
            notes.append("A ratio that is 0, infinite or undefined has no interval.")
        elif informative.shape[1] > 1:
            expected = _compute_expected_cells(informative, self.odds_ratio)
            if (expected < _MIN_EXPECTED_COUNT).mean() > _MAX_SPARSE_FRACTION:
                notes.append(
                    f"Over {_MAX_SPARSE_FRACTION:.0%} of the expected counts are below"
                    f" {_MIN_EXPECTED_COUNT}, so homogeneity_test is unreliable, and is not shown."
                )
            else:
                fields["Homogeneity"] = f"Breslow-Day-Tarone chi-square {self.homogeneity_test}"
        return Report("Mantel-Haenszel analysis", self._build_header(fields), tables, notes)


def _tabulate_measures(cells: Floats, index: pd.Index) -> pd.DataFrame:
    a, b, c, d = cells
    with np.errstate(invalid="ignore", divide="ignore"):
        exposed, unexposed = a / (a + b), c / (c + d)
        ratios = {"relative_risk": exposed / unexposed, "odds_ratio": a * d / (b * c)}
    return pd.DataFrame(ratios | {"risk_difference": exposed - unexposed}, index)


def _compute_expected_cells(cells: Floats, odds_ratio: float) -> Floats:
    """Return the tables that have the margins of `cells` and the given odds ratio."""
    a, b, c, d = cells
    # Adding t to a and d, and subtracting it from b and c, gives a quadratic equation in t.
    linear, constant = a + d + odds_ratio * (b + c), a * d - odds_ratio * b * c
    shift = -2 * constant / (linear + np.sqrt(linear**2 - 4 * (1 - odds_ratio) * constant))
    return np.array([a + shift, b - shift, c - shift, d + shift])
