"""The uncertainty of an AUC and of the difference between two, by DeLong's method."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.distributions import compute_normal_interval, compute_t_quantiles
from logitcore._utils.report import Report, format_number, format_p_clause
from logitcore._utils.validation import check_fraction, resolve_thread_count
from logitcore.errors import DataError
from logitcore.evaluation.docstrings import fill_shared_sections
from logitcore.evaluation.sample import Evaluation, Sample

# Fractional weights can round the AUC of a perfect ranking by this much.
_ROUNDING_TOLERANCE = 1e-14


@fill_shared_sections
@dataclass(frozen=True, repr=False)
class AucInterval(Evaluation):
    """An AUC with its confidence interval, as returned by `auc_interval`.

    It unpacks as ``lower, upper``.

    Attributes
    ----------
    auc : float
        The area under the ROC curve.
    se : float
        DeLong's standard error.
    lower, upper : float
        The confidence limits.
    level : float
        The confidence level.
    $metadata

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> result = lc.auc_interval(wells["switch"], wells["arsenic"])
    >>> round(result.auc, 3), round(result.se, 3)
    (0.619, 0.01)
    """

    auc: float
    se: float
    lower: float
    upper: float
    level: float

    def __iter__(self) -> Iterator[float]:
        return iter((self.lower, self.upper))

    def _report(self) -> Report:
        header = self._build_header({"AUC": format_number(self.auc), **_format_uncertainty(self)})
        note = "DeLong's variance is zero for a perfect ranking, so the interval is an exact bound."
        notes = [note] if _is_perfect(self.auc) else _get_zero_variance_notes(self.se)
        return Report("AUC with DeLong's interval", header, notes=notes)


@fill_shared_sections
@dataclass(frozen=True, repr=False)
class AucComparison(Evaluation):
    """A paired comparison of two AUCs, as returned by `compare_auc`.

    Attributes
    ----------
    auc_a, auc_b : float
        The AUCs of the scores `a` and `b`.
    se : float
        DeLong's standard error of `difference`.
    lower, upper : float
        The confidence limits of `difference`, clipped to [-1, 1].
    level : float
        The confidence level.
    $metadata

    Examples
    --------
    >>> import logitcore as lc
    >>> heart = lc.datasets.heart()
    >>> result = lc.compare_auc(heart["heart"], -heart["maxrate"], heart["angina"])
    >>> round(result.auc_a, 3), round(result.auc_b, 3)
    (0.786, 0.679)
    """

    auc_a: float
    auc_b: float
    se: float
    lower: float
    upper: float
    level: float

    @property
    def difference(self) -> float:
        """The difference ``auc_a - auc_b``."""
        return self.auc_a - self.auc_b

    @property
    def z(self) -> float:
        """The z statistic. If `se` is 0, it is 0 for equal AUCs and NaN otherwise."""
        if self.se > 0:
            return self.difference / self.se
        return 0.0 if self.difference == 0 else math.nan

    @property
    def p(self) -> float:
        """The two-sided p-value for equal AUCs."""
        return 2 * float(ndtr(-abs(self.z)))

    def _report(self) -> Report:
        fields = {
            "AUC of a": format_number(self.auc_a),
            "AUC of b": format_number(self.auc_b),
            "Difference": format_number(self.difference),
            **_format_uncertainty(self),
            "Test": f"z = {format_number(self.z)}, {format_p_clause(self.p)}",
        }
        notes = _get_zero_variance_notes(self.se)
        return Report("DeLong's paired test", self._build_header(fields), notes=notes)


@fill_shared_sections
def auc_interval(
    y: ArrayLike,
    score: ArrayLike,
    level: float = 0.95,
    *,
    weights: ArrayLike | None = None,
    frequency_weights: ArrayLike | None = None,
    sampling_weights: ArrayLike | None = None,
    event: Hashable = None,
) -> AucInterval:
    """Compute the AUC with DeLong's standard error and confidence interval.

    Parameters
    ----------
    $y
    $score
    $level
    $weights_and_event

    Returns
    -------
    AucInterval
        The AUC, its standard error and its interval. It unpacks as ``lower, upper``.

    Raises
    ------
    DataError
        If either outcome occurs fewer than two times.

    Notes
    -----
    The interval is the Wald interval, clipped to [0, 1]. A perfect ranking has a standard error of
    zero, so its lower limit is the exact bound ``((1 - level) / 2) ** (1 / m)``, where m is the
    count of the rarer outcome.

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> lower, upper = lc.auc_interval(wells["switch"], wells["arsenic"])
    >>> round(lower, 3), round(upper, 3)
    (0.599, 0.639)
    """
    level = check_fraction("level", level)
    sample = Sample.read(y, {"score": score}, event, weights, frequency_weights, sampling_weights)
    _check_two_per_class(sample)
    auc, se = estimate_auc(sample, "score")
    lower, upper = compute_auc_limits(auc, se, count_disjoint_pairs(sample), level)
    return AucInterval(*sample.get_metadata(), auc, se, lower, upper, level)


@fill_shared_sections
def compare_auc(
    y: ArrayLike,
    a: ArrayLike,
    b: ArrayLike,
    level: float = 0.95,
    *,
    weights: ArrayLike | None = None,
    frequency_weights: ArrayLike | None = None,
    sampling_weights: ArrayLike | None = None,
    event: Hashable = None,
    threads: int | None = None,
) -> AucComparison:
    """Compare the AUCs of two scores for the same rows by DeLong's paired test.

    Parameters
    ----------
    $y
    a, b : array_like of shape (row,)
        Finite scores. A higher score means that the event is more probable.
    $level
    $weights_and_event
    $threads

    Returns
    -------
    AucComparison
        Both AUCs, and the standard error, interval and test of the AUC of `a` minus that of `b`.

    Raises
    ------
    DataError
        If either outcome occurs fewer than two times.

    Notes
    -----
    The variance treats the scores as fixed, so the test is not valid for nested models that are
    scored on their training rows. Use `Fit.lr_test` for those.

    Examples
    --------
    >>> import logitcore as lc
    >>> heart = lc.datasets.heart()
    >>> result = lc.compare_auc(heart["heart"], -heart["maxrate"], heart["angina"])
    >>> round(result.difference, 3), round(result.p, 3)
    (0.107, 0.555)
    """
    level = check_fraction("level", level)
    sample = Sample.read(y, {"a": a, "b": b}, event, weights, frequency_weights, sampling_weights)
    _check_two_per_class(sample)
    auc_a, auc_b, se = estimate_auc_difference(sample, "a", "b", threads)
    lower, upper = compute_normal_interval(auc_a - auc_b, se, level, -1.0, 1.0)
    return AucComparison(*sample.get_metadata(), auc_a, auc_b, se, lower, upper, level)


def estimate_auc(sample: Sample, column: str) -> tuple[float, float]:
    """Return the AUC and its standard error. Each outcome must occur at least twice."""
    if sample.units is None:
        auc, variance = _core.compute_delong(sample.is_event, sample[column], sample.weights)
    else:
        auc, influences = _compute_corrected_influences(sample, column)
        variance = sample.units.sum_squared_totals(influences)
    return auc, math.sqrt(variance)


def estimate_auc_difference(
    sample: Sample, first: str, second: str, threads: int | None
) -> tuple[float, float, float]:
    """Return the AUCs of two columns, and the standard error of their difference."""
    thread_count = resolve_thread_count(threads)
    if sample.units is None:
        first_auc, second_auc, variance = _core.compute_delong_paired(
            sample.is_event, sample[first], sample[second], sample.weights, thread_count
        )
    else:
        first_auc, first_influences = _compute_corrected_influences(sample, first)
        second_auc, second_influences = _compute_corrected_influences(sample, second)
        variance = sample.units.sum_squared_totals(first_influences - second_influences)
    return first_auc, second_auc, math.sqrt(variance)


def compute_auc_influences(sample: Sample, column: str) -> tuple[float, Floats]:
    """Return the AUC and each entry's weighted influence on it. `sample` must have weights."""
    auc, placements = _core.compute_placements(sample.is_event, sample[column], sample.weights)
    return auc, (placements - auc) * compute_outcome_fractions(sample)


def compute_outcome_fractions(sample: Sample) -> Floats:
    """Return each entry's fraction of the total weight of its outcome."""
    totals = np.bincount(sample.is_event, sample.weights)
    return np.asarray(sample.weights / totals[sample.is_event.astype(np.intp)])


def count_disjoint_pairs(sample: Sample) -> float:
    """Count the rarer outcome; under sampling weights, by Kish's effective sample size."""
    if sample.units is None:
        return min(sample.count_outcomes())
    totals, squares = (np.bincount(sample.is_event, sample.weights**k) for k in (1, 2))
    return float((totals**2 / squares).min())


def compute_auc_limits(
    auc: float, se: float, pair_count: float, level: float, df: float = math.inf
) -> tuple[float, float]:
    """Return the Wald interval, or an exact bound for a perfect ranking, whose `se` is zero.

    A perfect ranking orders `pair_count` independent pairs correctly, which has probability at most
    AUC ** pair_count.
    """
    if math.isnan(se):
        return math.nan, math.nan
    if not _is_perfect(auc):
        margin = float(compute_t_quantiles(level, np.array(df))) * se
        return max(0.0, auc - margin), min(1.0, auc + margin)
    bound = ((1 - level) / 2) ** (1 / pair_count)
    return (bound, 1.0) if auc > 0.5 else (0.0, 1 - bound)


def _is_perfect(auc: float) -> bool:
    return min(auc, 1 - auc) <= _ROUNDING_TOLERANCE


def _compute_corrected_influences(sample: Sample, column: str) -> tuple[float, Floats]:
    """Return `compute_auc_influences` with a small-sample correction.

    The correction m / (m - 1) is by outcome, so that equal weights give DeLong's variance.
    """
    auc, influences = compute_auc_influences(sample, column)
    counts = np.array(sample.count_outcomes())
    return auc, influences * np.sqrt(counts / (counts - 1))[sample.is_event.astype(np.intp)]


def _check_two_per_class(sample: Sample) -> None:
    non_events, events = sample.count_outcomes()
    if min(events, non_events) < 2:
        raise DataError(
            f"y has {events:g} events and {non_events:g} non-events, "
            "but the variance of an AUC requires at least two of each"
        )


def _format_uncertainty(result: AucInterval | AucComparison) -> dict[str, str]:
    se, lower, upper = map(format_number, (result.se, result.lower, result.upper))
    return {"Standard error": se, f"{100 * result.level:g}% interval": f"{lower} to {upper}"}


def _get_zero_variance_notes(se: float) -> list[str]:
    note = "DeLong's variance is zero on these rows, so the interval understates the uncertainty."
    return [] if se > 0 else [note]
