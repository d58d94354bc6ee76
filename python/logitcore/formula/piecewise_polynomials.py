"""Fitted spline and polynomial bases as piecewise polynomials, which can be printed.

Each piece is in powers of the distance from its own knot. Truncated powers are more familiar, but
their terms cancel, and lose every digit if the knots are skewed.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Polynomial, chebyshev

from logitcore._utils.array_types import Floats

# A coefficient whose contribution is below this fraction of a piece's largest is rounding error.
_ROUNDING_TOLERANCE = 1e-12

type BasisFunction = Callable[[Floats], Floats]  # returns the axes (point, basis column)


class Piece(NamedTuple):
    """A polynomial in `x - origin`, for the values of x up to `limit` that no earlier piece has."""

    limit: float
    includes_limit: bool
    origin: float
    coefficients: Floats | None  # shaped (power, basis column); None where the basis is undefined


@dataclass(frozen=True, eq=False)
class PiecewiseBasis:
    pieces: list[Piece]
    knots: list[float]  # with the boundary knots; empty for a polynomial
    is_periodic: bool = False


def convert_polynomial(state: Mapping[str, Any], degree: int) -> PiecewiseBasis:
    """Convert ``poly``. `state` has the three-term recurrence, or is empty for raw powers."""
    origin, coefficients = 0.0, np.eye(degree + 1)
    if "alpha" in state:
        centers, norms = state["alpha"], state["norms2"]
        origin, previous, current = float(centers[0]), Polynomial([0]), Polynomial([1])
        for k in range(degree):
            ratio = norms[k] / norms[k - 1] if k else 0
            step = Polynomial([origin - centers[k], 1])
            previous, current = current, step * current - ratio * previous
            coefficients[: k + 2, k + 1] = current.coef / np.sqrt(norms[k + 1])
    return PiecewiseBasis([Piece(np.inf, True, origin, coefficients[:, 1:])], [])


def convert_spline(
    name: str, evaluate: BasisFunction, state: Mapping[str, Any], options: Mapping[str, Any]
) -> PiecewiseBasis:
    """Convert the spline `name` by interpolating each piece. `options` are its arguments."""
    knots: list[float] = np.unique(state["knots"]).tolist()
    degree = int(options.get("degree", 3))
    pieces = [
        Piece(end, end == knots[-1], start, _interpolate_basis(evaluate, start, end, degree))
        for start, end in pairwise(knots)
    ]
    mode = options.get("extrapolation", "raise" if name == "bs" else "extend")
    if name == "cc" and mode == "extend":
        return PiecewiseBasis(pieces, knots, is_periodic=True)
    lowest, highest, width = knots[0], knots[-1], knots[-1] - knots[0]
    below = above = None
    if mode == "extend" and name == "bs":
        below = pieces[0].coefficients
        above = _interpolate_basis(evaluate, highest, knots[-2], degree)
    elif mode not in ("raise", "na"):
        degree = 1 if mode == "extend" else 0
        below = _interpolate_basis(evaluate, lowest, lowest - width, degree)
        above = _interpolate_basis(evaluate, highest, highest + width, degree)
    tails = Piece(lowest, False, lowest, below), Piece(np.inf, True, highest, above)
    return PiecewiseBasis([tails[0], *pieces, tails[1]], knots)


def _interpolate_basis(evaluate: BasisFunction, origin: float, end: float, degree: int) -> Floats:
    """Return the coefficients in `x - origin` of polynomials between `origin` and `end`."""
    width = end - origin
    points = origin + width * (1 + chebyshev.chebpts1(degree + 1)) / 2
    powers = np.vander((points - origin) / width, increasing=True)
    scaled = np.linalg.solve(powers, evaluate(points))
    scaled[np.abs(scaled) < _ROUNDING_TOLERANCE * np.abs(scaled).max()] = 0
    return np.asarray(scaled / width ** np.arange(degree + 1)[:, None])
