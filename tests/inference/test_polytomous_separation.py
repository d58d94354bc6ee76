"""Separation and aliasing in polytomous families, against linear programs and score equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import logitcore as lc
from support.linear_programs import compute_coefficient_limit
from support.polytomous import (
    ALL_SPECS,
    MCMC_SPECS,
    ModelSpec,
    add_intercept,
    compute_jacobian,
    parametrize_specs,
    simulate_ordinal,
)


def build_constraints(spec, design, y):
    """Return one row per linear functional in which the likelihood is non-decreasing."""
    level_count = y.max() + 1
    links = spec.compute_links(
        np.eye(spec.count_parameters(design.shape[1], level_count)), design
    ).transpose(1, 2, 0)
    if spec.family == "cumulative":
        rows = np.arange(len(y))
        has_lower_level, has_higher_level = y > 0, y < level_count - 1
        return np.vstack(
            [
                -links[rows[has_lower_level], y[has_lower_level] - 1],
                links[rows[has_higher_level], y[has_higher_level]],
            ]
        )
    log_odds = np.insert(links.cumsum(axis=1) if spec.family == "adjacent" else links, 0, 0, axis=1)
    return np.vstack([row[level] - row for row, level in zip(log_odds, y, strict=True)])


@pytest.mark.filterwarnings("ignore::logitcore.SeparationWarning", "ignore::logitcore.AliasWarning")
@pytest.mark.parametrize("seed", range(28))
def test_separation_matches_linear_program_at_any_scale(seed):
    rng, spec = np.random.default_rng(seed), ALL_SPECS[seed % len(ALL_SPECS)]
    X = np.column_stack([np.arange(24) < 4, rng.integers(-2, 3, 24), rng.normal(size=24).round(1)])
    latent = rng.choice([0.5, 2, 8]) * X @ rng.normal(size=3) + rng.logistic(size=24)
    y = latent.argsort().argsort() // 8
    fit, constraints = spec.fit(X, y), build_constraints(spec, add_intercept(X), y)
    assert fit.rank == np.linalg.matrix_rank(constraints)
    if not fit.aliased:
        coef = fit.summary()["coef"]
        limits = [compute_coefficient_limit(constraints, j) for j in range(len(coef))]
        assert_array_equal(np.where(np.isfinite(coef), 0, coef), limits)

    scales = 10.0 ** rng.integers(-12, 12, 3)
    rescaled_fit = spec.fit(np.column_stack([(X + 2000) * scales, X.sum(axis=1)]), y)
    assert (rescaled_fit.rank, rescaled_fit.aliased) == (fit.rank, [*fit.aliased, "x3"])
    assert rescaled_fit.loglik == pytest.approx(fit.loglik, abs=1e-7)
    assert_allclose(rescaled_fit.coef[1:-1].mul(scales, axis=0), fit.coef[1:], rtol=1e-6, atol=1e-8)


@parametrize_specs(MCMC_SPECS)
@pytest.mark.parametrize("outlier", [1e5, 1e9])
def test_correctly_classified_outlier_does_not_change_estimates(spec, outlier):
    X, y = simulate_ordinal(100, level_count=3)
    fit = spec.fit(np.vstack([X, [outlier, 0, 0]]), np.append(y, 2))
    expected = spec.fit(X.to_numpy(), y)
    assert_allclose(fit.coef, expected.coef, rtol=1e-5)
    assert_allclose(fit.se, expected.se, rtol=1e-5)


def test_minimal_overlap_gives_finite_estimates():
    spec = ModelSpec("adjacent", parallel=True)
    X, y = np.c_[[-1.18, 1.4, -0.93, -0.94, 2.87, -0.6], [0, 0, 0, 0, 0, 1]], [0, 3, 1, 2, 3, 1]
    fit = lc.fit(X, y, **spec.options)
    assert fit.converged
    assert not fit.separated
    theta = fit.summary()["coef"].to_numpy()
    gradient = compute_jacobian(
        lambda point: spec.compute_log_likelihood(point, add_intercept(X), y),
        theta,
        np.full(5, 1e-5),
    )
    assert_allclose(gradient, 0, atol=1e-8)
