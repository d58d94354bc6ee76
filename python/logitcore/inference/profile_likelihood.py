"""Constrained maxima, for profile intervals and penalised likelihood-ratio tests."""

import math
from functools import cache

import numpy as np
lazy from scipy.optimize import brentq

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.linalg import compute_row_norms
from logitcore.errors import ConvergenceWarning, warn
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.estimate import Estimate
from logitcore.inference.maximum_likelihood import maximize_likelihood
from logitcore.model import Likelihood, Scaling

_MAX_DOUBLINGS = 200
_MAX_CONTINUATION_STEPS = 40
_DEVIANCE_TOLERANCE = 1e-5


class _NoMaximumError(ArithmeticError):
    pass


class ProfileLikelihood:
    """The objective maximised over all but the coefficients `indices`."""

    def __init__(
        self, estimate: Estimate, scaling: Scaling, coefficients: Coefficients, indices: list[int]
    ) -> None:
        self._estimate, likelihood, penalty = estimate, estimate.likelihood, estimate.penalty
        self._native_penalty = penalty.to_native(likelihood) if penalty else None
        covariance_factor = estimate.covariance_factor.to_dense("a profile likelihood")
        functionals = estimate.build_coefficient_map(scaling)[indices].toarray()
        is_infinite = coefficients.separated[indices].any()

        # In the metric's coordinates the objective is nearly isotropic, so the minimum-norm step
        # that satisfies the constraints approximates the constrained maximum.
        metric = np.eye(estimate.rank) if is_infinite else covariance_factor
        point, separation = estimate.point, estimate.separation
        if separation is not None and is_infinite and not likelihood.family.is_binomial:
            # From a start with ordered thresholds, searches stall at the limiting value.
            point, separation = _find_feasible_point(likelihood, point, separation.direction), None
        self._centre = coefficients.finite_values[indices] + functionals @ (point - estimate.point)
        self._scale = compute_row_norms(functionals @ metric)
        axes, r_factor = np.linalg.qr((functionals @ metric).T / self._scale, mode="complete")
        count = len(indices)
        self._constraint_directions = metric @ axes[:, :count] @ np.linalg.inv(r_factor[:count].T)
        self._free_basis = metric @ axes[:, count:]
        self._solutions: list[tuple[Floats, Floats]] = [(np.zeros(count), point)]

        # Rows that the free coefficients still separate add nothing, whatever the fixed ones are.
        if is_infinite and likelihood.family.is_binomial:
            self._free_basis = _build_elimination_basis(functionals[0])
            constrained = maximize_likelihood(likelihood.transform(self._free_basis))
            factor = constrained.to_full_basis(constrained.covariance_factor.to_dense())
            separation, self._free_basis = constrained.separation, self._free_basis @ factor
        self._likelihood = separation.restrict(likelihood) if separation else likelihood
        self._global_search = None
        if penalty and self._free_basis.size:
            self._global_search = penalty.make_global_search(estimate, functionals)

    def compute_deviance(self, values: Floats) -> float:
        """Return twice the decrease of the objective at `values`, or NaN if the search fails."""
        steps = (values - self._centre) / self._scale
        try:
            return min(self._compute_local_deviance(steps), self._search_globally(steps))
        except _NoMaximumError:
            return math.nan

    def find_limit(self, side: float, z: float) -> float:
        """Return the coefficient value on `side` at which the deviance equals `z` squared."""

        @cache
        def compute_excess(steps: float) -> float:
            return math.sqrt(self._compute_local_deviance(np.array([steps]))) - z

        try:
            # The finite part of an infinite estimate can lie outside the interval.
            is_inside = compute_excess(0) < 0
            inner_bound, outer_bound = 0.0, 1.1 * z * (side if is_inside else -side)
            for _ in range(_MAX_DOUBLINGS):
                if (compute_excess(outer_bound) < 0) == is_inside:
                    inner_bound, outer_bound = outer_bound, 2 * outer_bound
                    continue
                # brentq keeps its function in a reference cycle, so the real one is an argument.
                steps = brentq(
                    lambda x, f: f(x), inner_bound, outer_bound, (compute_excess,), 1e-10
                )
                if self._search_globally(np.array([steps])) > z**2 - _DEVIANCE_TOLERANCE:
                    return float(self._centre[0] + steps * self._scale[0])
                # Follow the higher local maximum outwards.
                compute_excess.cache_clear()
                inner_bound, outer_bound = steps, 1.2 * steps
        except _NoMaximumError:
            pass
        return math.nan

    def _search_globally(self, steps: Floats) -> float:
        """Return the deviance of the highest local maximum, from which later searches start.

        It is infinite where the local search suffices.
        """
        if self._global_search is None:
            return math.inf
        centre, *others = self._solutions
        others.sort(key=lambda pair: float(np.abs(pair[0] - steps).sum()))
        starts = [
            point + self._constraint_directions @ (steps - solved_steps)
            for solved_steps, point in [centre, *others[:3]]
        ]
        if (maximum := self._global_search.maximize_globally(starts)) is None:
            raise _NoMaximumError
        point, value = maximum
        self._solutions[1:] = [(steps, point)]
        return max(0.0, 2 * (self._estimate.value - value))

    def _compute_local_deviance(self, steps: Floats) -> float:
        """Maximise from the nearest solution, halving the continuation step on failure."""
        targets = [steps]
        for _ in range(_MAX_CONTINUATION_STEPS):
            target = targets[-1]
            nearest, point = min(
                self._solutions, key=lambda pair: float(np.abs(pair[0] - target).sum())
            )
            maximum = self._maximize_from(point + self._constraint_directions @ (target - nearest))
            if maximum is None:
                targets.append((target + nearest) / 2)
                continue
            point, value = maximum
            self._solutions.append((targets.pop(), point))
            if not targets:
                return max(0.0, 2 * (self._estimate.value - value))
        raise _NoMaximumError

    def _maximize_from(self, origin: Floats) -> tuple[Floats, float] | None:
        """Return the point and value of a local maximum, or None if the search fails."""
        if self._global_search is not None:
            return self._global_search.maximize_locally(origin)
        likelihood = self._likelihood
        maximum = _core.maximize_on_subspace(
            likelihood.density, self._native_penalty, origin, self._free_basis, likelihood.threads
        )
        if maximum.status is _core.OptimizeStatus.failed:
            return None
        return origin + self._free_basis @ maximum.point, maximum.value


def _build_elimination_basis(functional: Floats) -> Floats:
    """Return a basis of the null space of `functional`, with as many unit vectors as possible."""
    pivot, basis = np.abs(functional).argmax(), np.eye(len(functional))
    basis[pivot] = -functional / functional[pivot]
    return np.delete(basis, pivot, axis=1)


def _find_feasible_point(likelihood: Likelihood, point: Floats, direction: Floats) -> Floats:
    """Return the first point along a separating direction at which the likelihood is not zero."""
    step = direction / np.abs(direction).max()
    for _ in range(_MAX_DOUBLINGS):
        point, step = point + step, 2 * step
        if math.isfinite(likelihood.density.differentiate(point, _core.Information.observed, 1)[0]):
            break
    return point


def compute_profile_intervals(
    estimate: Estimate, scaling: Scaling, coefficients: Coefficients, z: float
) -> Floats:
    """Return a row of lower and upper limits per coefficient."""
    values = coefficients.values
    limits = np.full((len(values), 2), np.nan)
    for j in np.flatnonzero(~coefficients.aliased):
        if np.isnan(values[j]):  # The separation leaves the sign undetermined.
            limits[j] = -np.inf, np.inf
            continue
        profile = ProfileLikelihood(estimate, scaling, coefficients, [int(j)])
        for k, side in enumerate((-1.0, 1.0)):
            is_unbounded = values[j] == side * np.inf
            limits[j, k] = values[j] if is_unbounded else profile.find_limit(side, z)
    warn_if_limits_failed(limits[~coefficients.aliased])
    return limits


def warn_if_limits_failed(limits: Floats) -> Floats:
    """Return `limits`, with a warning if any is NaN."""
    if np.isnan(limits).any():
        warn("some profile limits are NaN, as a fit did not converge", ConvergenceWarning)
    return limits
