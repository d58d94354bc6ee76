"""Numerical derivatives of a row-wise function, at any scale and up to its domain boundary."""

from collections.abc import Callable

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore.errors import DataError

# Maps (points, row indices) to an array shaped (output, row).
type RowFunction = Callable[[Floats, Indices], Floats]

_INITIAL_RELATIVE_STEP = 1e-4  # as a fraction of the points' range
_STEP_DIVISOR = 8
_MAX_REFINEMENTS = 24
_RELATIVE_TOLERANCE = 1e-6
_ABSOLUTE_TOLERANCE_FACTOR = 1e-10  # as a fraction of the median slope
_RELATIVE_ROUNDING_ERROR = 16 * np.finfo(float).eps


@np.errstate(all="ignore")
def differentiate(function: RowFunction, points: Floats) -> Floats:
    """Return the slope of each output in each row. It is NaN where undefined, as for sqrt at zero.

    No single step suits log(x) at both 1e-9 and 1e3, so each row's step shrinks until two estimates
    agree. Rows where central differences do not converge, as at a jump, get a one-sided slope.
    """
    rows = np.arange(len(points))
    slopes = np.full_like(function(points, rows), np.nan)
    absolute_tolerance = None
    for direction in ((-1, 1), (0, 1), (-1, 0)):
        step = _INITIAL_RELATIVE_STEP * (float(np.ptp(points)) or abs(points[0]) or 1.0)
        previous = np.full((len(slopes), len(rows)), np.nan)
        for _ in range(_MAX_REFINEMENTS):
            if not rows.size:
                return slopes
            ends = points[rows] + step * np.array(direction)[:, None]
            try:
                low, high = (function(end, rows) for end in ends)
            except DataError:  # a spline that rejects points outside its fitted range
                ends = ends.clip(points.min(), points.max())
                low, high = (function(end, rows) for end in ends)
            width = ends[1] - ends[0]  # differs from the nominal step by rounding
            estimate = (high - low) / width
            magnitudes = np.abs(estimate).max(axis=0)
            if absolute_tolerance is None:  # A zero slope, as of x**3, needs an absolute tolerance.
                median = np.median(magnitudes[magnitudes > 0]) if (magnitudes > 0).any() else 0
                absolute_tolerance = _ABSOLUTE_TOLERANCE_FACTOR * median + np.finfo(float).tiny
            rounding_error = _RELATIVE_ROUNDING_ERROR * (np.abs(low) + np.abs(high)) / width
            tolerance = _RELATIVE_TOLERANCE * magnitudes + rounding_error + absolute_tolerance
            is_converged = (np.abs(estimate - previous) < tolerance).all(axis=0)
            slopes[:, rows[is_converged]] = estimate[:, is_converged]
            rows, previous = rows[~is_converged], estimate[:, ~is_converged]
            step /= _STEP_DIVISOR
    return slopes
