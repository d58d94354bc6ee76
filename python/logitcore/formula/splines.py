"""Natural cubic splines, and quantiles for their knots."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
lazy from scipy.interpolate import BSpline

from logitcore._utils.array_types import Floats
from logitcore.formula.summaries import compute_quantiles


def compute_quantile_knots(x: Floats, count: int, frequencies: Floats | None) -> Floats:
    """Return `count` frequency-weighted quantiles of `x` at evenly spaced probabilities."""
    return compute_quantiles(x, np.arange(1, count + 1) / (count + 1), frequencies)


def compute_natural_basis(x: Floats, knots: Sequence[float]) -> Floats:
    """Return the basis of R's splines::ns. `knots` are sorted and include the boundary."""
    # On the unit interval, so that second derivatives cannot overflow in any units.
    start, width = knots[0], knots[-1] - knots[0]
    points = (x - start) / width
    spline = _build_natural_spline(tuple([(knot - start) / width for knot in knots]))
    nearest = np.clip(points, 0, 1)
    basis: Floats = spline(nearest)
    if len(outside := np.flatnonzero(points != nearest)):  # The basis is linear there.
        basis[outside] += (points - nearest)[outside, None] * spline(nearest[outside], nu=1)
    return basis


@lru_cache(maxsize=16)  # A fit and its predictions evaluate each basis several times.
def _build_natural_spline(knots: tuple[float, ...]) -> BSpline:
    """Combine the cubic B-splines but the first so that they have no curvature at 0 and 1."""
    padded, size = np.array([0, 0, 0, *knots, 1, 1, 1]), len(knots) + 2
    # At each end, three B-splines have a second derivative, here up to a positive factor.
    first, second = padded[4:6]
    last, second_last = 1 - padded[[-5, -6]]
    curvature = np.zeros((size, 2))
    curvature[:3, 0] = second, -first - second, first
    curvature[-3:, 1] = last, -last - second_last, second_last
    coefficients = np.zeros((size, size - 3))
    coefficients[1:] = np.linalg.qr(curvature[1:], mode="complete").Q[:, 2:]
    return BSpline.construct_fast(padded, coefficients, 3)
