"""Maximisation of a marginal likelihood, with the choice of its quadrature rule."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore.errors import DataError
from logitcore.inference.estimate import Estimate
from logitcore.mixed.marginal_likelihood import MarginalLikelihood, SearchResult
from logitcore.mixed.tables import compute_latent_variance

NODE_COUNTS = (7, 11, 17, 27, 43, 71, 121, 201, 301)  # The last one only checks the one before.
# A rule suffices if the next one would move no standardised parameter by more than this.
_QUADRATURE_TOLERANCE = 2e-6
_MAX_QUADRATURE_ERROR = 0.03  # of the largest rule, in standard errors
_SEARCH_TOLERANCE = 1e-6  # in standard errors
_MAX_FINAL_STEP = 1e-4  # likewise, by the Hessian
_INITIAL_VARIANCE_RATIO = 0.2
_MAX_CROSS_PRODUCT_SIZE = 10**7  # of the effects and the parameters, for the average information
_MAX_RESTARTS = 8
# The standard error of a factor's entry is capped at this multiple of 1 + the largest entry.
_MAX_RELATIVE_ERROR = 30
_MIN_FACTOR_ENTRY = 1e-5  # A search that converges to 0 ends below it.
_MIN_GAIN = 1e-8  # in the log likelihood


class Curvature(NamedTuple):
    basis: Floats  # a factor of the inverse information, with absolute and capped eigenvalues
    is_flat: bool  # whether the cap applied
    ascent_direction: Floats | None  # along which the likelihood is convex
    is_finite: bool = True  # If the information is not, `basis` is the previous one.


@dataclass(frozen=True, eq=False)
class MarginalMaximum:
    likelihood: MarginalLikelihood
    search: SearchResult
    curvature: Curvature
    is_rule_converged: bool  # False if an automatic rule reached the largest node count


def maximize_marginal_likelihood(
    likelihood: MarginalLikelihood, fixed: Estimate, node_count: int | None
) -> MarginalMaximum:
    """Start from `fixed`, the fit without random terms. None chooses the number of nodes."""
    is_automatic = node_count is None and sum(likelihood.term_sizes) == 1
    node_count = NODE_COUNTS[0] if is_automatic else node_count or 1
    basis = _build_initial_basis(likelihood, fixed.covariance_factor.to_dense("random terms"))

    def search_from(variance_ratio: float) -> MarginalMaximum:
        """Each term starts with this ratio of its variance to that of the link's latent error."""
        variance = variance_ratio * compute_latent_variance(likelihood.family.link)
        factors = [math.sqrt(variance / size) * np.eye(size) for size in likelihood.term_sizes]
        coefficients = fixed.point * math.sqrt(1 + variance_ratio * len(factors))
        point, whitened = likelihood.pack_point(coefficients, factors), basis
        modes: Floats = np.zeros(likelihood.effect_count)
        if likelihood.family.is_binomial and len(modes) * len(point) < _MAX_CROSS_PRODUCT_SIZE:
            information, modes = likelihood.approximate_information(point, basis)
            whitened = _decompose_information(information, basis, point, likelihood).basis
        return _search_maximum(
            likelihood.with_node_count(node_count), point, modes, whitened, is_automatic
        )

    # The variances can have one local maximum at 0, and a lower one above it.
    maximum = search_from(_INITIAL_VARIANCE_RATIO * (fixed.value < 0))  # 0 if no rows inform it
    is_lower = maximum.search.value < fixed.value - _MIN_GAIN * (1 - fixed.value)
    return search_from(0) if is_lower else maximum


def compute_curvature(likelihood: MarginalLikelihood, at: SearchResult, basis: Floats) -> Curvature:
    information = likelihood.compute_information(at, basis)
    if not np.isfinite(information).all():
        return Curvature(basis, False, None, is_finite=False)
    return _decompose_information(information, basis, at.point, likelihood)


def _decompose_information(
    information: Floats, basis: Floats, point: Floats, likelihood: MarginalLikelihood
) -> Curvature:
    eigenvalues, vectors = np.linalg.eigh(information)
    directions, entries = basis @ vectors, slice(likelihood.fixed_count, None)
    max_error = _MAX_RELATIVE_ERROR * (1 + np.abs(point[entries]).max())
    floors = np.maximum((np.abs(directions[entries]).max(axis=0) / max_error) ** 2, 1e-12)
    directions /= np.sqrt(np.maximum(np.abs(eigenvalues), floors))
    ascent_direction = directions[:, 0] if eigenvalues[0] < -floors[0] else None
    return Curvature(directions, bool((np.abs(eigenvalues) < floors).any()), ascent_direction)


def _build_initial_basis(likelihood: MarginalLikelihood, fixed_factor: Floats) -> Floats:
    errors = [
        term.level_count**-0.5
        for term, size in zip(likelihood.terms, likelihood.term_sizes, strict=True)
        for _ in range(size * (size + 1) // 2)
    ]
    height, width = fixed_factor.shape
    basis = np.zeros((height + len(errors), width + len(errors)))
    basis[:height, :width], basis[height:, width:] = fixed_factor, np.diag(errors)
    return basis


def _search_maximum(
    likelihood: MarginalLikelihood, origin: Floats, modes: Floats, basis: Floats, is_automatic: bool
) -> MarginalMaximum:
    """Alternate quasi-Newton searches with the Hessian, until that confirms a maximum."""
    iteration_count, is_rule_converged = 0, True
    for _ in range(_MAX_RESTARTS):
        while True:
            result = likelihood.maximize(origin, modes, basis, _SEARCH_TOLERANCE)
            origin, modes = result.point, result.modes
            iteration_count += result.iteration_count
            if not is_automatic or not math.isfinite(result.value):
                break
            node_count, is_rule_converged = _choose_node_count(likelihood, result, basis)
            if node_count == likelihood.node_count:
                break
            likelihood = likelihood.with_node_count(node_count)
        if not math.isfinite(result.value):
            raise DataError(
                "the marginal likelihood cannot be evaluated in double precision; check the"
                " predictors and the offset for extreme values"
            )
        curvature = compute_curvature(likelihood, result, basis)
        basis = curvature.basis
        is_stationary = bool(np.linalg.norm(result.gradient @ basis) < _MAX_FINAL_STEP)
        higher = _leave_saddle(likelihood, result, curvature) if is_stationary else None
        has_converged = is_stationary and higher is None and curvature.is_finite
        if has_converged or not is_rule_converged:
            break
        origin = result.point if higher is None else higher
    entries = result.point[likelihood.fixed_count :]
    entries[np.abs(entries) < _MIN_FACTOR_ENTRY] = 0
    result = result._replace(has_converged=has_converged, iteration_count=iteration_count)
    return MarginalMaximum(likelihood, result, curvature, is_rule_converged)


def _leave_saddle(
    likelihood: MarginalLikelihood, result: SearchResult, curvature: Curvature
) -> Floats | None:
    """Return a higher point, if any. A variance of 0 is always stationary, even at a minimum."""
    if (direction := curvature.ascent_direction) is None:
        return None
    direction = direction / max(1, np.abs(direction).max())
    for length in (0.3, 0.03):
        point = result.point + length * direction
        if likelihood.evaluate(point, result.modes).value > result.value + _MIN_GAIN:
            return point
    return None


def _choose_node_count(
    likelihood: MarginalLikelihood, result: SearchResult, basis: Floats
) -> tuple[int, bool]:
    """Return the first count, from the current one on, that agrees with the next, if any does."""
    first = NODE_COUNTS.index(likelihood.node_count)
    for count, next_count in zip(NODE_COUNTS[first:], NODE_COUNTS[first + 1 :], strict=False):
        finer = likelihood.with_node_count(next_count).evaluate(result.point, result.modes)
        if math.isfinite(finer.value + result.value):
            step_in_errors = (finer.gradient - result.gradient) @ basis
            value_error = abs(finer.value - result.value) / (1 - 1e-3 * result.value)
            if max(np.abs(basis @ step_in_errors).max(), value_error) < _QUADRATURE_TOLERANCE:
                return count, True
            if next_count == NODE_COUNTS[-1]:
                return count, bool(np.linalg.norm(step_in_errors) < _MAX_QUADRATURE_ERROR)
        result = finer
    return NODE_COUNTS[-2], False
