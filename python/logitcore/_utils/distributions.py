"""Tests and intervals for estimates that are approximately normal."""

import math

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from logitcore._utils.array_types import Floats
from logitcore._utils.validation import check_fraction


def compute_critical_value(level: float) -> float:
    """Return the two-sided critical value of the standard normal distribution."""
    return float(ndtri((1 + check_fraction("level", level)) / 2))


def compute_t_quantiles(level: float, df: Floats) -> Floats:
    """Return two-sided critical values of Student's t, or of the normal for infinite `df`."""
    if np.isposinf(df).all():
        return np.full(df.shape, compute_critical_value(level))
    return np.asarray(stdtrit(df, (1 + check_fraction("level", level)) / 2))


def compute_t_tail(t: Floats, df: Floats) -> Floats:
    """Return two-sided p-values under Student's t, or under the normal for infinite `df`."""
    return np.asarray(2 * (ndtr(-abs(t)) if np.isposinf(df).all() else stdtr(df, -abs(t))))


def compute_normal_interval(
    estimate: float, se: float, level: float, low: float = -math.inf, high: float = math.inf
) -> tuple[float, float]:
    """Return the Wald interval, clipped to the range from `low` to `high`."""
    margin = compute_critical_value(level) * se
    return max(low, estimate - margin), min(high, estimate + margin)


def compute_wilson_interval(rate: float, size: float, level: float) -> tuple[float, float]:
    """Return Wilson's score interval for the proportion `rate` in a sample of `size`."""
    z = compute_critical_value(level)
    centre = size * rate + z**2 / 2
    margin = z * math.sqrt(size * rate * (1 - rate) + z**2 / 4)
    return (centre - margin) / (size + z**2), (centre + margin) / (size + z**2)
