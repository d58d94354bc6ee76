"""Calibration: the agreement of predicted probabilities with observed event rates."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, chdtri, expit

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.distributions import compute_critical_value, compute_t_quantiles
from logitcore._utils.report import Report, format_number, format_p, format_p_clause
from logitcore._utils.validation import check_count, resolve_thread_count
from logitcore.errors import DataError
from logitcore.evaluation.counts import cast_integral_counts
from logitcore.evaluation.docstrings import fill_shared_sections
from logitcore.evaluation.recalibration import (
    Recalibration,
    SmoothCurve,
    estimate_observed_expected_ratio,
)
from logitcore.evaluation.sample import Evaluation, Sample

_STATISTIC_NAMES = ["intercept", "slope", "observed_expected_ratio"]


class HosmerLemeshow(NamedTuple):
    """The Hosmer-Lemeshow goodness-of-fit test, as stored in `Calibration.hosmer_lemeshow`.

    Attributes
    ----------
    statistic : float
        Pearson's chi-square statistic over the events and non-events of the groups.
    df : int
        The group count, minus 2 unless `out_of_sample` is true; at least 0.
    p : float
        The p-value, which is NaN if `df` is 0.

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> p = lc.fit("switch ~ arsenic + distance", wells).predict()
    >>> statistic, df, p_value = lc.calibration(wells["switch"], p).hosmer_lemeshow
    >>> round(statistic, 1), df
    (7.8, 8)
    """

    statistic: float
    df: int
    p: float

    def __repr__(self) -> str:
        return f"HosmerLemeshow(statistic={self.statistic}, df={self.df}, p={format_p(self.p)})"


@fill_shared_sections
@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Evaluation):
    """The calibration of predicted probabilities, as returned by `calibration`.

    Attributes
    ----------
    curve : DataFrame
        One row per group: its `lowest` and `highest` prediction, its size `n`, its count of
        `events`, the `expected` count, and those two as rates, `observed` and `predicted`. Sampling
        weights add `effective_n`, the size of a simple random sample that gives `observed` the
        same variance.
    intercept : float
        The intercept of a logistic regression of `y` with offset ``logit(p)`` (calibration in the
        large). Above 0, the predictions are too low.
    slope : float
        The slope of a logistic regression of `y` on ``logit(p)``. Below 1, the predictions are too
        extreme. A prediction of exactly 0 or 1 is excluded from both regressions if it is correct,
        and makes `intercept` and `slope` NaN otherwise.
    brier : float
        The Brier score, which is the mean squared error of `p`.
    log_loss : float
        The mean negative log likelihood. Probabilities are not clipped, so it can be infinite.
    hosmer_lemeshow : HosmerLemeshow
        The goodness-of-fit test on the groups.
    observed_expected_ratio : float
        The number of events divided by the sum of `p`. Above 1, the predictions are too low.
    $metadata

    Examples
    --------
    >>> import logitcore as lc
    >>> result = lc.calibration([0, 0, 0, 1, 0, 1, 1, 1], [0.2] * 4 + [0.8] * 4)
    >>> result.curve[["n", "observed", "predicted"]]
       n  observed  predicted
    1  4      0.25        0.2
    2  4      0.75        0.8
    """

    curve: pd.DataFrame
    intercept: float
    slope: float
    brier: float
    log_loss: float
    hosmer_lemeshow: HosmerLemeshow
    observed_expected_ratio: float
    _errors: tuple[float, float, float]  # of `_STATISTIC_NAMES`; of the logarithm for the ratio
    _smooth_curve: SmoothCurve

    def summary(self) -> pd.DataFrame:
        """Tabulate the groups.

        Returns
        -------
        DataFrame
            A copy of `curve`.
        """
        return self.curve.copy()

    @fill_shared_sections
    def compute_intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Compute Wald intervals for the intercept, the slope and the observed-to-expected ratio.

        They treat `p` as fixed, so they apply to data on which the model was not fitted.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            By statistic: ``estimate``, ``se``, ``lower`` and ``upper``. The ratio's ``se`` is that
            of its logarithm.
        """
        estimates = np.array([self.intercept, self.slope, self.observed_expected_ratio])
        margins = np.outer([-1, 1], compute_critical_value(level) * np.array(self._errors))
        limits = estimates + margins
        limits[:, -1] = estimates[-1] * np.exp(margins[:, -1])
        columns = {
            "estimate": estimates,
            "se": self._errors,
            "lower": limits[0],
            "upper": limits[1],
        }
        return pd.DataFrame(columns, _STATISTIC_NAMES)

    @fill_shared_sections
    def compute_smooth_curve(self, level: float = 0.95) -> pd.DataFrame:
        """Compute the event rate as a smooth function of `p`, with pointwise intervals.

        The curve is a logistic regression on a natural cubic spline of ``logit(p)`` with four
        knots, or fewer after ties or separation, or with under 30 events or non-events.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            ``predicted``, ``observed``, ``lower`` and ``upper``, at 101 points that span the
            central 99% of `p`. It is empty if `p` is constant or separates the outcomes.
        """
        predicted, log_odds, se, df = self._smooth_curve
        margin = compute_t_quantiles(level, np.array(df)) * se
        limits = {"lower": expit(log_odds - margin), "upper": expit(log_odds + margin)}
        return pd.DataFrame({"predicted": predicted, "observed": expit(log_odds), **limits})

    def _report(self) -> Report:
        statistic, df, p = self.hosmer_lemeshow
        fields = {
            "Intercept": f"{format_number(self.intercept)} (ideally 0, with the slope fixed at 1)",
            "Slope": f"{format_number(self.slope)} (ideally 1)",
            "Observed/expected": f"{format_number(self.observed_expected_ratio)} (ideally 1)",
            "Brier score": format_number(self.brier),
            "Log loss": format_number(self.log_loss),
            "Hosmer-Lemeshow": f"{format_number(statistic)} on {df} df, {format_p_clause(p)}",
        }
        tables = {
            "With 95% intervals, for predictions of new data": self.compute_intervals(),
            "Groups by predicted risk": self.curve,
        }
        return Report("Calibration", self._build_header(fields), tables)


@fill_shared_sections
def calibration(
    y: ArrayLike,
    p: ArrayLike,
    groups: int = 10,
    *,
    weights: ArrayLike | None = None,
    frequency_weights: ArrayLike | None = None,
    sampling_weights: ArrayLike | None = None,
    event: Hashable = None,
    out_of_sample: bool = False,
    threads: int | None = None,
) -> Calibration:
    """Compare predicted probabilities with observed event rates.

    Parameters
    ----------
    $y
    p : array_like of shape (row,)
        The predicted probabilities of the event.
    groups : int, default 10
        The number of quantile groups of `p` for the curve and the Hosmer-Lemeshow test. Ties are
        never split, so the result can have fewer groups.
    $weights_and_event
    out_of_sample : bool, default False
        Whether `p` comes from a model that was fitted to other rows. The test then has as many
        degrees of freedom as groups, instead of two fewer.
    $threads

    Returns
    -------
    Calibration
        The grouped and the smooth calibration curve, the intercept, slope and observed-to-expected
        ratio with intervals, the Brier score, the log loss and the Hosmer-Lemeshow test.

    Raises
    ------
    DataError
        If a value of `p` is outside [0, 1].

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> p = lc.fit("switch ~ arsenic + distance", wells).predict()
    >>> result = lc.calibration(wells["switch"], p)
    >>> round(result.slope, 3), round(result.brier, 3)
    (1.0, 0.229)
    """
    sample = Sample.read(y, {"p": p}, event, weights, frequency_weights, sampling_weights)
    return compute_calibration(sample, "p", groups, out_of_sample, threads)


def compute_calibration(
    sample: Sample,
    column: str,
    groups: int,
    out_of_sample: bool = False,
    threads: int | None = None,
) -> Calibration:
    groups, risks = check_count("groups", groups), sample.read_probabilities(column)
    if sample.nobs < 2:
        raise DataError(f"frequency_weights must sum to at least 2, not {sample.nobs:g}")
    threads = resolve_thread_count(threads)
    table, brier, log_loss = _core.compute_calibration(
        sample.is_event, risks, sample.weights, groups, threads
    )
    curve, null_effects = _build_curve(table), None
    if sample.units is not None or sample.design is not None:
        group_indices = np.searchsorted(curve["highest"].to_numpy(), risks)
        curve["effective_n"] = curve["n"] / sample.estimate_design_effects(group_indices)
        null_effects = sample.estimate_design_effects(group_indices, curve["predicted"].to_numpy())
    test = _compute_hosmer_lemeshow(table, null_effects, out_of_sample)
    if sample.design is not None:  # A cluster correlates its groups, which invalidates the test.
        curve["df"] = sample.design.count_group_df(group_indices)
        test = HosmerLemeshow(math.nan, 0, math.nan)
    regression = Recalibration.from_sample(sample, risks, threads)
    intercept, slope = regression.estimate_intercept(), regression.estimate_slope()
    ratio = estimate_observed_expected_ratio(sample, risks)
    return Calibration(
        *sample.get_metadata(),
        curve,
        intercept.value,
        slope.value,
        brier,
        log_loss,
        test,
        ratio.value,
        (intercept.se, slope.se, ratio.se),
        regression.fit_smooth_curve(),
    )


def _build_curve(table: Floats) -> pd.DataFrame:
    lowest, highest, events, non_events, expected, _ = table.T
    size = events + non_events
    counts = cast_integral_counts(pd.DataFrame({"n": size, "events": events}))
    columns = {
        "lowest": lowest,
        "highest": highest,
        "n": counts["n"].to_numpy(),
        "events": counts["events"].to_numpy(),
        "expected": expected,
        "observed": events / size,
        "predicted": expected / size,
    }
    return pd.DataFrame(columns, pd.RangeIndex(1, len(table) + 1))


def _compute_hosmer_lemeshow(
    table: Floats, design_effects: Floats | None, out_of_sample: bool
) -> HosmerLemeshow:
    """Return Pearson's test over the events and the non-events of every group."""
    observed, expected = table[:, 2:4], table[:, 4:6]
    with np.errstate(divide="ignore", over="ignore"):
        terms = (observed - expected) ** 2 / np.where(observed == expected, 1, expected)
    df = len(table) if out_of_sample else max(len(table) - 2, 0)
    statistic = float((terms.sum(axis=1) / (1 if design_effects is None else design_effects)).sum())
    if design_effects is not None and df and not out_of_sample:
        statistic = _correct_for_weighted_fit(statistic, expected, design_effects)
    return HosmerLemeshow(statistic, df, float(chdtrc(df, statistic)) if df else math.nan)


def _correct_for_weighted_fit(statistic: float, expected: Floats, design_effects: Floats) -> float:
    """Apply Rao and Scott's second-order correction, as a chi-square on (groups - 2) df.

    A weighted fit projects the intercept and the slope out of the groups' residuals. Where design
    effects differ the projection is oblique, and moves variance from imprecise groups into others.
    """
    has_variance = (expected > 0).all(axis=1)
    if (df := np.count_nonzero(has_variance) - 2) < 1:
        return statistic
    expected, effects = expected[has_variance], design_effects[has_variance]
    root_information = np.sqrt(expected.prod(axis=1) / expected.sum(axis=1))
    log_odds = np.log(expected[:, 0]) - np.log(expected[:, 1])
    basis, _ = np.linalg.qr(np.column_stack([root_information, root_information * log_odds]))
    # The standardised residuals are (I - left @ right.T) times standard normal variables. Their
    # covariance has df - 2 unit eigenvalues, and those of the 2 x 2 matrix below.
    left, right = basis / np.sqrt(effects)[:, None], basis * np.sqrt(effects)[:, None]
    product = (left.T @ left) @ (right.T @ right)
    mean, half_variance = df - 2 + np.trace(product), df - 2 + np.trace(product @ product)
    scale = half_variance / mean
    p = chdtrc(mean / scale, statistic / scale)
    return float(chdtri(df, p) if p > 0 else statistic / scale)
