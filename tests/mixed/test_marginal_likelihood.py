from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from logitcore.inference.maximum_likelihood import maximize_likelihood
from logitcore.mixed.marginal_likelihood import MarginalLikelihood
from logitcore.mixed.mixture import NormalMixture
from logitcore.model import Logits, MethodTraits, Model, make_family
from support import mixed_models

STRUCTURES = [
    "(1 | g)",
    "(0 + x | g)",
    "(x | g)",
    "(1 | parent/g)",
    "(1 | item) + (x || g)",
    "(x | item) + (1 | parent/g) + (1 | f:item)",
]
MODELS = [(link, family) for link in mixed_models.LATENT_ERRORS for family in ("y", "rating")]


def build_problem(structure, link, outcome):
    """Return a likelihood, a point away from its maximum, and the parts of a dense reference."""
    table = mixed_models.simulate_groups(0, 24, 5, link=link)
    rng = np.random.default_rng(1)
    weights, offset = rng.integers(1, 3, len(table)), rng.normal(0, 0.2, len(table))
    family = "binomial" if outcome == "y" else "cumulative"
    options = {"link": link, "family": family, "weights": weights, "offset": offset}
    model = Model.build(
        f"{outcome} ~ x + {structure}", table, options, MethodTraits(allows_random_terms=True)
    )
    fixed = maximize_likelihood(model.likelihood)
    likelihood = MarginalLikelihood.from_estimate(fixed, model.random_terms)
    factors = [rng.uniform(0.1, 0.3, (k, k)) for k in likelihood.term_sizes]
    point = likelihood.pack_point(0.7 * fixed.point, factors)
    slope_count = likelihood.design.column_count
    thresholds = None if outcome == "y" else point[slope_count : likelihood.fixed_count]
    by_row = mixed_models.make_row_log_likelihood(table[outcome], link, thresholds)
    eta = likelihood.design.to_dense() @ point[:slope_count] + offset
    return likelihood, point, lambda x: weights * by_row(x), eta


def evaluate_precisely(likelihood, point):
    modes = np.zeros(likelihood.effect_count)
    for _ in range(2):
        result = likelihood.evaluate(point, modes)
        modes = result.modes
    return result


def assert_gradient_matches_differences(likelihood, point):
    steps = 1e-5 * np.eye(len(point))
    values = [
        [evaluate_precisely(likelihood, x).value for x in (point + h, point - h)] for h in steps
    ]
    expected = np.subtract(*np.transpose(values)) / 2e-5
    assert_allclose(evaluate_precisely(likelihood, point).gradient, expected, atol=2e-7)


@pytest.mark.parametrize(("link", "outcome"), MODELS)
@pytest.mark.parametrize("structure", STRUCTURES)
def test_laplace_matches_a_dense_computation(structure, link, outcome):
    likelihood, point, log_likelihood, eta = build_problem(structure, link, outcome)
    factors = likelihood.unpack_factors(point)
    terms = [(x.codes, x.covariates, f) for x, f in zip(likelihood.terms, factors, strict=True)]
    loadings = mixed_models.build_loadings(terms)
    value, _, information = mixed_models.approximate_laplace(log_likelihood, eta, loadings)
    result = evaluate_precisely(likelihood, point)
    assert_allclose(result.value, value, atol=1e-5, rtol=0)
    variances = (loadings * np.linalg.solve(information, loadings.T).T).sum(axis=1)
    assert_allclose(likelihood.summarize_effects(point, result.modes)[1], variances, atol=1e-5)
    assert_gradient_matches_differences(likelihood, point)


@pytest.mark.parametrize(("link", "outcome"), MODELS)
@pytest.mark.parametrize("node_count", [2, 3, 25])
@pytest.mark.parametrize("structure", STRUCTURES[:2])
def test_quadrature_gradient_is_exact_for_any_rule(structure, node_count, link, outcome):
    likelihood, point, *_ = build_problem(structure, link, outcome)
    point[-1] = 1.5
    assert_gradient_matches_differences(replace(likelihood, node_count=node_count), point)


def test_default_fit_is_accurate_for_small_groups_with_a_large_variance():
    table = mixed_models.simulate_groups(2, 150, 2, sd=4)
    fit = lc.fit("y ~ x + (1 | g)", table)
    by_row, x = mixed_models.make_row_log_likelihood(table.y, "logit"), table.x.to_numpy()

    def compute_value(p):
        return mixed_models.integrate_intercepts(by_row, p[0] + p[1] * x, table.g, p[2])

    estimate = np.append(fit.coef, fit.variance_components.sd)
    assert_allclose(fit.loglik, compute_value(estimate), atol=1e-5, rtol=0)
    for step in 1e-3 * np.eye(3):
        assert abs(compute_value(estimate + step) - compute_value(estimate - step)) < 1e-7
    laplace = lc.fit("y ~ x + (1 | g)", table, quadrature_points=1)
    assert abs(laplace.loglik - fit.loglik) > 1


@pytest.mark.parametrize("link", mixed_models.LATENT_ERRORS)
@pytest.mark.parametrize("sd", [0, 0.3, 1, 4, 30])
def test_mixture_matches_integration_over_the_latent_error(link, sd):
    means, errors = np.linspace(-9, 6, 7), mixed_models.LATENT_ERRORS[link]
    family = make_family("binomial", link, False, (0, 1))
    actual = NormalMixture(
        family, Logits(means[:, None]), np.full(7, sd), 1
    ).compute_probabilities()
    grid = np.linspace(-40, 40, 8001)
    expected = errors.cdf(means)
    if sd:
        normal_cdf = mixed_models.LATENT_ERRORS["probit"].cdf((means[:, None] - grid) / sd)
        expected = 0.01 * normal_cdf @ errors.pdf(grid)
    assert_allclose(actual[:, 0], expected, atol=1e-9, rtol=0)
