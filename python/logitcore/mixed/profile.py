"""Profile likelihood intervals for the fixed effects and standard deviations of a mixed model."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
lazy from scipy.optimize import brentq

from logitcore._utils.array_types import Floats
from logitcore.inference.profile_likelihood import warn_if_limits_failed
from logitcore.mixed.search import MarginalMaximum, compute_curvature

_SEARCH_TOLERANCE = 1e-4  # in standard errors
_ROOT_TOLERANCE = 1e-4  # in the square root of the deviance
_RELATIVE_ROUNDING_ERROR = 1e-13  # of a log likelihood
_MAX_ROOT_ITERATIONS = 60
_MAX_FAILURES = 4
_MAX_SEARCHES = 8
_MAX_STANDARDIZED_VALUE = 1e4  # A limit beyond it is infinite.
# Searches start with no smaller diagonal entry in a factor, because 0 is always stationary.
_MIN_INITIAL_ENTRY = 0.05


class _Profile:
    """The marginal likelihood maximised with one linear `functional` of the parameters fixed."""

    def __init__(self, maximum: MarginalMaximum, functional: Floats) -> None:
        self._maximum, basis = maximum, maximum.curvature.basis
        self._functional = functional
        self._tolerance = _ROOT_TOLERANCE + _RELATIVE_ROUNDING_ERROR * abs(maximum.search.value)
        loadings = functional @ basis
        self._error = float(np.linalg.norm(loadings))
        self._direction = basis @ loadings / self._error**2
        self._free_basis = basis @ np.linalg.qr(loadings[:, None], mode="complete")[0][:, 1:]
        self._free_diagonal = [j for j in maximum.likelihood.diagonal_indices if not functional[j]]
        self.estimate = float(functional @ maximum.search.point)

    def find_limit(self, side: float, z: float, max_distance: float = math.inf) -> float:
        """Return the limit's distance from the estimate, up to `max_distance`; NaN on failure.

        It applies Newton's method to the square root of the deviance, within a bracket.
        """
        self._latest, failure_count = self._maximum.search, 0
        inside, outside, distance = 0.0, math.inf, min(z * self._error, 1 + abs(self.estimate))
        for _ in range(_MAX_ROOT_ITERATIONS):
            distance = min(distance, max_distance)
            if not self._maximize_at(self.estimate + side * distance):
                if (failure_count := failure_count + 1) > _MAX_FAILURES:
                    break
                distance = (inside + distance) / 2
                continue
            root = math.sqrt(max(0, 2 * (self._maximum.search.value - self._latest.value)))
            if root < z and (distance == max_distance or distance > _MAX_STANDARDIZED_VALUE):
                return max_distance
            inside, outside = (distance, outside) if root < z else (inside, distance)
            slope = -side * float(self._latest.gradient @ self._direction)
            proposal = distance + (z - root) * root / slope if slope * root > 0 else math.inf
            if abs(root - z) < self._tolerance:
                return proposal if inside <= proposal <= min(outside, 2 * distance) else distance
            distance = proposal if inside < proposal < outside else (inside + outside) / 2
            distance = min(distance, 4 * inside) if math.isinf(outside) else distance
        return math.nan

    def _maximize_at(self, value: float) -> bool:
        """Set `_latest` to the constrained maximum, and return whether it was found."""
        result, likelihood = self._latest, self._maximum.likelihood
        point: Floats = result.point + self._direction * (value - self._functional @ result.point)
        is_small = np.abs(point[self._free_diagonal]) < _MIN_INITIAL_ENTRY
        point[self._free_diagonal] = np.where(
            is_small, _MIN_INITIAL_ENTRY, point[self._free_diagonal]
        )
        previous_value = -math.inf
        basis: Floats = self._free_basis
        for _ in range(_MAX_SEARCHES):
            result = likelihood.maximize(point, result.modes, basis, _SEARCH_TOLERANCE)
            if not math.isfinite(result.value):
                break
            # Near a singular covariance the value converges long before the point does.
            if result.has_converged or result.value - previous_value < self._tolerance:
                self._latest = result
                return True
            point, previous_value = result.point, result.value
            basis = compute_curvature(likelihood, result, basis).basis
        return False


def compute_coefficient_limits(maximum: MarginalMaximum, functionals: Floats, z: float) -> Floats:
    """Return each fixed-effect functional's lower and upper limit, minus its estimate."""
    offsets = np.empty((len(functionals), 2))
    for index, functional in enumerate(functionals):
        scale = np.abs(functional).max()
        padded = np.pad(functional / scale, (0, len(maximum.search.point) - len(functional)))
        profile = _Profile(maximum, padded)
        offsets[index] = [side * scale * profile.find_limit(side, z) for side in (-1, 1)]
    return warn_if_limits_failed(offsets)


def compute_sd_limits(maximum: MarginalMaximum, z: float) -> Floats:
    """Return the lower and upper limit of each term's standard deviations, in the user's units."""
    limits, entry = [], maximum.likelihood.fixed_count
    for index, term in enumerate(maximum.likelihood.terms):
        for row in term.scaling:
            rotated = maximum if len(row) == 1 else _rotate_term(maximum, index, row)
            point = rotated.search.point
            profile = _Profile(rotated, math.copysign(1, point[entry]) * np.eye(len(point))[entry])
            sd = profile.estimate
            lower = sd - profile.find_limit(-1, z, sd)
            limits.append(np.linalg.norm(row) * np.array([lower, sd + profile.find_limit(1, z)]))
        entry += len(term.scaling) * (len(term.scaling) + 1) // 2
    return warn_if_limits_failed(np.array(limits))


def find_increasing_root(function: Callable[[float], float]) -> float:
    """Return the root of an increasing function of a standardised value; NaN if none is found."""
    values = cache(function)
    inner, outer = 0.0, 1.0 if values(0.0) < 0 else -1.0
    while values(inner) * values(outer) > 0 and abs(outer) < _MAX_STANDARDIZED_VALUE:
        inner, outer = outer, 2 * outer
    if not values(inner) * values(outer) <= 0:
        return math.nan
    return float(brentq(lambda x, f: f(x), inner, outer, (values,), _ROOT_TOLERANCE))


def _rotate_term(maximum: MarginalMaximum, index: int, combination: Floats) -> MarginalMaximum:
    """Return the same maximum, with a term's first effect proportional to `combination`."""
    likelihood, search = maximum.likelihood, maximum.search
    rotation = np.linalg.qr(combination[:, None], mode="complete")[0]
    terms, factors = list(likelihood.terms), likelihood.unpack_factors(search.point)
    terms[index] = replace(terms[index], covariates=terms[index].covariates @ rotation)
    factors[index] = np.linalg.qr(factors[index].T @ rotation, mode="r").T
    likelihood = replace(likelihood, terms=tuple(terms))
    point = likelihood.pack_point(search.point[: likelihood.fixed_count], factors)
    search = likelihood.evaluate(point, np.zeros_like(search.modes))
    curvature = compute_curvature(likelihood, search, maximum.curvature.basis)
    return replace(maximum, likelihood=likelihood, search=search, curvature=curvature)
