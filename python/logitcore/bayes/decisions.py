"""The estimates that minimise each posterior expected loss."""

import math
from collections.abc import Callable
from numbers import Real

import numpy as np
from scipy import special

from logitcore._utils.array_types import Floats
from logitcore._utils.validation import check_positive


def compute_weighted_mean(draws: Floats, weight: Callable[[Floats], Floats]) -> Floats:
    weights = np.broadcast_to(np.asarray(weight(draws), dtype=float), draws.shape)
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any(axis=0).all():
        raise ValueError("weight(draws) must return finite, non-negative numbers, not all zero")
    return np.asarray(np.average(draws, axis=0, weights=weights))


def compute_piecewise_probability(k1: object, k2: object) -> float:
    """Return the quantile level for unit costs `k1` of overestimation, `k2` of underestimation."""
    overestimate_cost, underestimate_cost = check_positive("k1", k1), check_positive("k2", k2)
    return underestimate_cost / (overestimate_cost + underestimate_cost)


def compute_linex_estimate(draws: Floats, c: object) -> Floats:
    if not isinstance(c, Real) or (rate := float(c)) == 0 or not math.isfinite(rate):
        raise ValueError(f"c must be a finite number other than 0, not {c!r}")
    mean = draws.mean(axis=0)
    log_mean = special.logsumexp(-rate * (draws - mean), axis=0) - math.log(len(draws))
    return np.asarray(mean - log_mean / rate)
