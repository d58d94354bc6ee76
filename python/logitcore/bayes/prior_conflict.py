"""Detect prior-data conflict and coefficients that are identified mainly by the prior."""

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Mask
from logitcore._utils.linalg import compute_row_norms
from logitcore.bayes.target import Target
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.maximum_likelihood import maximize_likelihood

# A prior conflicts with the data if the MLE has a tail probability below _CONFLICT_ALPHA and the
# mode differs from the MLE by more than _MIN_CONFLICT_SHIFT standard errors.
_CONFLICT_ALPHA = 0.002
_MIN_CONFLICT_SHIFT = 0.5
_SCREENING_ALPHA = 0.1


def find_prior_conflicts(target: Target) -> Mask:
    """Return a mask of the coefficients with prior-data conflict."""
    likelihood = target.model.likelihood
    no_conflicts = np.zeros(likelihood.parameter_count, dtype=bool)
    is_underdetermined = likelihood.parameter_count >= target.model.totals.observation_count
    if is_underdetermined or not (is_suspect := _screen_conflicts(target)).any():
        return no_conflicts
    estimate = maximize_likelihood(likelihood)
    coefficients = Coefficients.from_estimate(estimate, target.model.scaling)
    is_estimable = ~(coefficients.separated | coefficients.aliased)
    if coefficients.aliased.any() or not (is_suspect & is_estimable).any():
        return no_conflicts
    if not (estimate := target.refine_estimate(estimate)).converged:
        return no_conflicts

    point, factor = map(
        estimate.to_full_basis, (estimate.point, estimate.covariance_factor.to_dense())
    )
    conflicts = _detect_conflicts(target, point, factor, _CONFLICT_ALPHA, _MIN_CONFLICT_SHIFT)
    return np.asarray(is_estimable & conflicts)


def find_prior_dominated(target: Target) -> Mask:
    """Return a mask of the coefficients that are separated, aliased or mostly prior-determined."""
    likelihood, scaling = target.model.likelihood, target.model.scaling
    factor = _core.Cholesky(target.precision).compute_inverse_factor()
    directions = scaling.to_original_scale(factor.T).T
    directions /= compute_row_norms(directions)[:, None]
    information = factor.T @ _differentiate_at_mode(target)[1] @ factor
    is_dominated = np.vecdot(directions @ information, directions) < 0.5
    if likelihood.parameter_count >= target.model.totals.row_count:
        return np.asarray(is_dominated)
    coefficients = Coefficients.from_estimate(maximize_likelihood(likelihood), scaling)
    return np.asarray(is_dominated | coefficients.separated | coefficients.aliased)


def _differentiate_at_mode(target: Target) -> tuple[Floats, Floats]:
    """Return the likelihood's score and observed information."""
    model, prior = target.model, target.native_prior
    if isinstance(prior, _core.LinearPrior) and target.prior.is_smooth and target.found_mode:
        # The posterior's gradient is zero, and its precision is known, which saves a pass.
        gradient, precision = prior.differentiate(target.mode)
        return -gradient, target.precision - precision
    observed = _core.Information.observed
    return model.density.differentiate(target.mode, observed, model.spec.threads)[1:]


def _screen_conflicts(target: Target) -> Mask:
    """Screen for conflict with one Newton step from the mode, which usually avoids a second fit."""
    score, information = _differentiate_at_mode(target)
    factor = _core.Cholesky(information).compute_inverse_factor()
    point = target.mode + factor @ (score @ factor)
    return _detect_conflicts(target, point, factor, _SCREENING_ALPHA, _MIN_CONFLICT_SHIFT / 2)


def _detect_conflicts(
    target: Target, point: Floats, factor: Floats, alpha: float, min_shift: float
) -> Mask:
    """Test the prior against the data-only estimate `point`, with covariance factor @ factor.T."""
    prior = target.prior
    rows = prior.to_prior_scale(np.vstack([point, target.mode, factor.T]), target.model)
    values, standard_errors = rows[0], compute_row_norms(rows[2:].T)
    distance = np.abs(values - prior.location) / np.hypot(prior.scale, standard_errors)
    is_significant = prior.compute_tail_probabilities(distance) < alpha
    return np.asarray(is_significant & (np.abs(values - rows[1]) > min_shift * standard_errors))
