"""Tests of an ordinal model's parallel slopes against non-parallel ones."""

from dataclasses import replace

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore.errors import ConvergenceWarning, warn
from logitcore.inference import likelihood_ratio, wald
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.covariance import estimate_covariance
from logitcore.inference.covariance_factor import CovarianceFactor
from logitcore.inference.estimate import Estimate
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.hypothesis_test import HypothesisTest
from logitcore.inference.maximum_likelihood import maximize_likelihood
from logitcore.inference.rank import is_well_conditioned
from logitcore.model import Likelihood

# Where cumulative probabilities cross, the other levels' probabilities sum to more than 1. This
# inflates the non-parallel likelihood; above this fraction of rows the test is anticonservative.
_MAX_CROSSED_FRACTION = 0.01
_RANK_TOLERANCE = 1e-11


def run_parallel_test(fitted: FittedModel, method: str) -> HypothesisTest:
    """Run `Fit.parallel_test` on a fit whose slopes may be parallel or not."""
    likelihood = fitted.model.likelihood
    if not likelihood.family.is_ordinal:
        raise likelihood.family.make_unsupported_error("parallel_test()")
    if not likelihood.has_intercept or likelihood.offset is not None:
        raise ValueError("parallel_test() needs a model with intercepts and no offset")
    shared, free = (_set_parallel(likelihood, parallel) for parallel in (True, False))
    if fitted.robust is not None or method == "wald":
        return _run_sandwich_test(fitted, shared, free, method)

    def maximize(candidate: Likelihood) -> Estimate:
        is_fitted = candidate.family == likelihood.family
        return fitted.estimate if is_fitted else maximize_likelihood(candidate)

    null = maximize(shared)
    if method != "score":
        alternative = maximize(free)
        if method == "lr" or (
            alternative.converged and not _has_frequent_crossing(free, alternative)
        ):
            _check_converged(null, alternative)
            deviance_change, df = 2 * (alternative.value - null.value), alternative.rank - null.rank
            title = "Likelihood-ratio test of parallel slopes"
            return replace(likelihood_ratio.make_test(deviance_change, df), title=title)
    _check_converged(null)
    return _run_score_test(shared, free, null)


def _set_parallel(likelihood: Likelihood, parallel: bool) -> Likelihood:
    family = replace(likelihood.family, parallel=parallel)
    layout = family.build_layout(likelihood.design.column_count)
    return replace(likelihood, family=family, layout=layout)


def _run_sandwich_test(
    fitted: FittedModel, shared: Likelihood, free: Likelihood, method: str
) -> HypothesisTest:
    """Test that the free model's slopes are equal across logits, on the fit's kind of covariance.

    The score test is the Wald test of one Newton step from the parallel fit, with the covariance
    there. It rejects true hypotheses less often, but needs a design without aliasing or separation.
    """
    if method == "lr":
        raise ValueError("method='lr' ignores robust errors; use method='score'")
    if one_step := None if method == "wald" else _step_from_parallel_fit(shared, free):
        (estimate, point), title = one_step, "Score test of parallel slopes"
    elif method == "score":
        raise ValueError("the robust score test needs a well-conditioned fit; use method='wald'")
    else:
        _check_converged(estimate := maximize_likelihood(free))
        point, title = estimate.point, "Wald test of parallel slopes"
    kind = fitted.robust.kind if fitted.robust else None
    robust = estimate_covariance(estimate, fitted.model.data, kind)
    scaling = free.layout.expand_scaling(fitted.model.column_scaling)
    coefficients = Coefficients.from_estimate(replace(estimate, point=point), scaling)
    coefficients = coefficients.apply_covariance(robust)
    differences = np.diff(np.eye(free.parameter_count)[free.layout.index_table[1:]], axis=1)
    contrasts = coefficients.restrict_to_testable(differences.reshape(-1, free.parameter_count))
    return replace(wald.run_contrast_test(coefficients, contrasts), title=title)


def _step_from_parallel_fit(shared: Likelihood, free: Likelihood) -> tuple[Estimate, Floats] | None:
    """Return the parallel fit as an estimate of `free`, and the point one Newton step from it."""
    null = maximize_likelihood(shared)
    if null.separation is not None or not null.converged:
        return None
    point = _build_embedding(shared, free) @ null.to_full_basis(null.point)
    value, score, information = free.differentiate(point)
    if not is_well_conditioned(cholesky := _core.Cholesky(information), free):
        return None
    factor = cholesky.compute_inverse_factor()
    estimate = Estimate(free, point, CovarianceFactor.from_parts(factor), value, True, 0)
    return estimate, point + factor @ (score @ factor)


def _build_embedding(shared: Likelihood, free: Likelihood) -> Floats:
    embedding = np.zeros((free.parameter_count, shared.parameter_count))
    embedding[free.layout.index_table, shared.layout.index_table] = 1
    return embedding


def _has_frequent_crossing(free: Likelihood, estimate: Estimate) -> bool:
    if not free.family.can_cross:
        return False
    if separation := estimate.separation:
        free = separation.restrict(free)
    logits = free.compute_logits(estimate.to_full_basis(estimate.point))
    crossed_count = free.response.sum_rows(
        1.0 * np.isnan(free.family.compute_probabilities(logits)[:, 0])
    )
    return crossed_count > _MAX_CROSSED_FRACTION * free.response.observation_count


def _run_score_test(shared: Likelihood, free: Likelihood, null: Estimate) -> HypothesisTest:
    """Compute Rao's score test from the parallel fit, whose probabilities cannot cross."""
    embedding = _build_embedding(shared, free)
    if separation := null.separation:
        free = separation.restrict(free)
    _, score, information = free.differentiate(embedding @ null.to_full_basis(null.point))
    statistic, rank = _compute_quadratic_form(score, information)
    _, null_rank = _compute_quadratic_form(score @ embedding, embedding.T @ information @ embedding)
    df = rank - null_rank
    return HypothesisTest("Score test of parallel slopes", statistic if df else 0.0, df)


def _compute_quadratic_form(score: Floats, information: Floats) -> tuple[float, int]:
    """Return `score' pinv(information) score` and the rank of `information`."""
    step, _, rank, _ = np.linalg.lstsq(information, score, rcond=_RANK_TOLERANCE)
    return float(score @ step), int(rank)


def _check_converged(*estimates: Estimate) -> None:
    if not all(estimate.converged for estimate in estimates):
        warn("a fit that parallel_test() needs did not converge", ConvergenceWarning)
