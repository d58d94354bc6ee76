"""Searching for the local maxima of a posterior density."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore.bayes.fixed_point import find_fixed_point
from logitcore.model import Model

# Two prior rows are toggled in one move if their residual correlation exceeds this value.
_MIN_SWAP_CORRELATION = 0.3
# Maxima within this many standard deviations of each other are the same mode.
_SAME_MODE_DISTANCE = 0.1
_EM_TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class Mode:
    """A local maximum on the standardised scale. The logarithms omit a constant."""

    point: Floats
    precision: Floats  # the negative Hessian, or a positive definite approximation to it
    log_density: float
    log_mass: float  # Laplace's estimate; -inf if the maximisation failed


def find_modes(model: Model, prior: _core.Prior, is_smooth: bool) -> list[Mode]:
    """Return the distinct local maxima, in descending order of mass.

    For each prior row that conflicts with the data (a bimodal row), a mode lies either near the
    prior's location or away from it. Coordinate ascent searches over the subset of rows that are
    near their location, from the full and the empty set, once by mass and once by density.
    """
    maximize = _maximize_by_newton if is_smooth else _maximize_by_em
    initial_mode = maximize(model, prior, None)
    if not np.isfinite(initial_mode.log_density) or not np.isfinite(initial_mode.point).all():
        raise ValueError("the posterior overflows; check the prior's scale and any offset")
    modes, threads = [initial_mode], model.likelihood.threads
    bimodal_rows = _core.find_bimodal_rows(
        model.approximate_density, prior, initial_mode.point, threads
    )
    if bimodal_rows is None:
        return modes
    normals, centres, precision, shift = bimodal_rows

    @functools.cache
    def maximize_from_subset(subset: frozenset[int]) -> Mode:
        rows = sorted(subset)
        cholesky = _core.Cholesky(precision + normals[rows].T @ normals[rows])
        factor = cholesky.compute_inverse_factor()
        start = factor @ ((shift + centres[rows] @ normals[rows]) @ factor)
        mode = maximize(model, prior, start)
        if math.isfinite(mode.log_mass) and _is_new_mode(mode, modes):
            modes.append(mode)
        return mode

    def ascend_coordinates(subset: frozenset[int], score: Callable[[Mode], float]) -> None:
        previous = None
        while subset != previous:
            previous = subset
            for move in moves:
                candidate = maximize_from_subset(subset ^ move)
                if score(candidate) > score(maximize_from_subset(subset)) + 1e-3:
                    subset ^= move

    moves = _list_moves(normals @ _core.Cholesky(precision).compute_inverse_factor())
    for subset in frozenset[int](), frozenset(range(len(centres))):
        ascend_coordinates(subset, lambda mode: mode.log_mass)
        ascend_coordinates(subset, lambda mode: mode.log_density)
    return sorted(modes, key=lambda mode: -mode.log_mass)


def _maximize_by_newton(model: Model, prior: _core.Prior, start: Floats | None) -> Mode:
    result = model.maximize(prior, start)
    point, precision, value = result.point, result.information.matrix(), result.value
    if result.status is _core.OptimizeStatus.failed:
        return Mode(point, precision, value, -math.inf)
    log_volume = np.log(result.information.compute_inverse_factor().diagonal()).sum()
    return Mode(point, precision, value, float(value + log_volume))


def _maximize_by_em(model: Model, prior: _core.Prior, start: Floats | None) -> Mode:
    """Maximise under a prior with a kink, where Newton's method stalls, by its normal minorants.

    The smoothing of the kink decreases gradually, since a coefficient at the kink never leaves it.
    """
    native, threads = model.density, model.likelihood.threads
    minorize = cast(_core.LinearPrior, prior).minorize
    point = model.likelihood.compute_initial_point() if start is None else start

    def update_point(point: Floats, smoothing: float = _EM_TOLERANCE) -> Floats:
        return _maximize_by_newton(model, minorize(point, smoothing), point).point

    def compute_log_density(point: Floats) -> float:
        return float(_core.compute_log_posterior(native, prior, point[:, None], threads)[0])

    for halving_count in range(math.ceil(-math.log2(_EM_TOLERANCE))):
        point = update_point(point, 0.5**halving_count)
    point = find_fixed_point(update_point, compute_log_density, point, _EM_TOLERANCE)
    smoothed = _maximize_by_newton(model, minorize(point, 1), point)  # Its precision is bounded.
    value = compute_log_density(point)
    return Mode(point, smoothed.precision, value, value + smoothed.log_mass - smoothed.log_density)


def _list_moves(residual_factors: Floats) -> list[frozenset[int]]:
    """List the moves: toggle one bimodal row, alone or with its most correlated row."""
    directions = residual_factors / np.linalg.norm(residual_factors, axis=1, keepdims=True)
    correlations = np.abs(directions @ directions.T - np.eye(len(directions)))
    return [frozenset([k]) for k in range(len(directions))] + [
        frozenset([k, int(row.argmax())])
        for k, row in enumerate(correlations)
        if row.max() > _MIN_SWAP_CORRELATION
    ]


def _is_new_mode(candidate: Mode, modes: list[Mode]) -> bool:
    differences = [mode.point - candidate.point for mode in modes if math.isfinite(mode.log_mass)]
    return all(step @ candidate.precision @ step > _SAME_MODE_DISTANCE**2 for step in differences)
