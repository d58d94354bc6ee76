"""Posteriors with several modes, against quadrature."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import logitcore as lc
from support.monte_carlo import SAMPLERS, TOLERANCE, assert_mean
from support.quadrature import Problem, make_student_prior, sum_log_likelihood

pytestmark = pytest.mark.filterwarnings("ignore::logitcore.PriorWarning")
SAMPLER_OPTIONS = [{"sampler": name} for name in SAMPLERS] + [{"eps": 0.3}]
WITHOUT_GIBBS = [options for options in SAMPLER_OPTIONS if options != {"sampler": "gibbs"}]
NARROW_PRIOR = lc.StudentT(3, 0.005)
SLOPES = 2e-4 * np.sinh(np.linspace(-10.5, 10.5, 8001))
TRIALS = 140


def compute_group_density(successes, prior=NARROW_PRIOR, link="logit"):
    """The joint density of one group's count and its log odds, at `SLOPES`."""
    log_density = sum_log_likelihood(SLOPES[:, None], np.array([successes]), [TRIALS], link)
    log_density += stats.t.logpdf(SLOPES, prior.df, 0, prior.scale)
    return special.comb(TRIALS, successes) * np.exp(log_density)


def compute_mean(density, values=SLOPES):
    return np.trapezoid(density * values, SLOPES) / np.trapezoid(density, SLOPES)


def fit_groups(estimate, successes, prior=NARROW_PRIOR, **options):
    """Each group has its own coefficient, so the posterior factorises."""
    count = len(successes)
    options |= {"trials": [TRIALS] * count, "intercept": False, "prior": prior}
    return estimate(np.eye(count), successes, **options)


@pytest.mark.parametrize("options", SAMPLER_OPTIONS, ids=str)
def test_named_sampler_visits_both_modes(options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    y = 1.0 * (0.7 * x + rng.logistic(size=200) > 0)
    slopes, intercepts = SLOPES[::20], np.linspace(-1, 1.5, 30)
    log_density = sum_log_likelihood(intercepts[:, None, None] + np.outer(slopes, x), y, 1)
    log_density += stats.norm.logpdf(intercepts, 0, 10)[:, None]
    log_density += stats.t.logpdf(slopes, 3, 0, 0.005) + np.log(np.gradient(slopes))
    expected = special.softmax(log_density).sum(axis=0) @ slopes

    prior = lc.StudentT(3, 0.005, intercept=lc.Normal(0, 10))
    posterior = lc.mcmc(x[:, None], y, prior=prior, seed=0, **options)
    assert_mean(posterior.draws[..., 1], expected)


@pytest.mark.parametrize("options", SAMPLER_OPTIONS, ids=str)
def test_several_bimodal_coefficients(options):
    successes = [100, 39, 102, 70]
    posterior = fit_groups(lc.mcmc, successes, iters=4000, seed=1, **options)
    densities = [compute_group_density(count) for count in successes]
    assert_mean(posterior.draws, [compute_mean(density) for density in densities])
    expected = np.log(np.trapezoid(densities, SLOPES)).sum()
    estimate = posterior.log_marginal_likelihood()
    assert abs(estimate - expected) < TOLERANCE * estimate.mcse


@pytest.mark.parametrize("options", WITHOUT_GIBBS, ids=str)
@pytest.mark.parametrize(("link", "successes"), [("probit", 99), ("cloglog", 115)])
def test_other_links(link, successes, options):
    density = compute_group_density(successes, link=link)
    assert 0.05 < compute_mean(density, SLOPES > 0.1) < 0.95
    posterior = fit_groups(lc.mcmc, [successes], link=link, seed=2, **options)
    assert_mean(posterior.draws, compute_mean(density))


@pytest.mark.parametrize("options", WITHOUT_GIBBS, ids=str)
@pytest.mark.parametrize("family", ["cumulative", "adjacent"])
def test_ordinal_families(family, options):
    counts = np.array([[47, 30, 23], [21, 30, 49]])
    axis = np.linspace(-2, 2, 41)
    first, second, slopes = np.meshgrid(axis, axis, SLOPES[::40], indexing="ij")
    log_density = stats.t.logpdf(slopes, 3, 0, 0.005) + np.log(np.gradient(SLOPES[::40]))
    log_density += stats.norm.logpdf([first, second], 0, 10).sum(axis=0)
    for x, row in zip([-0.5, 0.5], counts, strict=True):
        a, b = first + x * slopes, second + x * slopes
        if family == "cumulative":
            probabilities = -np.diff(
                [np.ones_like(a), special.expit(a), special.expit(b), 0 * a], axis=0
            )
        else:
            probabilities = special.softmax([0 * a, a, a + b], axis=0)
        log_density += np.tensordot(row, np.log(np.maximum(probabilities, 1e-300)), 1)
    expected = (special.softmax(log_density) * slopes).sum()

    prior = lc.StudentT(3, 0.005, intercept=lc.Normal(0, 10))
    x, y = np.repeat([[-0.5], [0.5]], 3, axis=0), [0, 1, 2] * 2
    posterior = lc.mcmc(x, y, weights=counts.ravel(), family=family, prior=prior, seed=3, **options)
    assert_mean(posterior.draws[..., posterior.names.index("x0")], expected)


def test_unimodal_posterior_with_a_low_tail():
    prior = lc.StudentT(1, 0.0005)
    posterior = fit_groups(lc.mcmc, [86], prior, sampler="block", iters=10_000, seed=0)
    assert_mean(posterior.draws, compute_mean(compute_group_density(86, prior)))


def make_jeffreys_problem(outlier, successes):
    x, trials = np.array([-1, 0, 1, outlier]), np.array([30, 30, 30, 1])

    def compute_log_prior(intercept, slope):
        eta = intercept[..., None] + np.multiply.outer(slope, x)
        weights = trials * special.expit(eta) * special.expit(-eta)
        squares = np.subtract.outer(x, x) ** 2
        return np.log(((weights @ squares) * weights).sum(axis=-1)) / 2

    return Problem(x, successes, trials, lc.Jeffreys(), compute_log_prior, "logit", 3, 1 / outlier)


@pytest.mark.filterwarnings("ignore:.*diverged.*Use the default sampler")
@pytest.mark.parametrize("outlier_outcome", [0, 1])
def test_jeffreys_prior_with_an_outlier(outlier_outcome):
    problem = make_jeffreys_problem(1e5, [12, 15, 18, outlier_outcome])
    cuts, expected = problem.cuts([0.1, 0.5, 0.9])
    for options in WITHOUT_GIBBS:
        if options.get("sampler") == "subsample":
            continue  # Jeffreys' density reads every row.
        slopes = problem.sample(seed=4, **options).draws[..., 1:]
        assert_mean(slopes < cuts[:, 1], expected[:, 1])
    with pytest.warns(lc.ConvergenceWarning):
        lc.laplace(
            problem.x[:, None], problem.successes, trials=problem.trials, prior=lc.Jeffreys()
        )


@pytest.mark.filterwarnings("ignore::logitcore.ConvergenceWarning")
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_draws_do_not_depend_on_the_thread_count(sampler):
    prior = lc.StudentT(3, [5, 0.03])
    problem = Problem([0, 1], [20, 68], [100, 140], prior, make_student_prior(3, 5, 0.03))
    options = {"sampler": sampler, "iters": 300, "chains": 5, "seed": 5}
    expected = problem.sample(threads=1, **options).draws
    assert_array_equal(problem.sample(threads=2, **options).draws, expected)


def test_laplace_reports_an_omitted_mode(tmp_path):
    successes = [103, 115, 70]
    with pytest.warns(lc.ConvergenceWarning, match="multimodal"):
        approximation = fit_groups(lc.laplace, successes)
    with pytest.raises(ValueError, match="multimodal"):
        approximation.log_marginal_likelihood()

    approximation.save(tmp_path / "laplace.lc")
    expected = [SLOPES[compute_group_density(count).argmax()] for count in successes]
    for result in approximation, lc.load(tmp_path / "laplace.lc"):
        assert not result.converged
        assert "multimodal" in str(result)
        assert_allclose(result.estimate("0-1"), expected, rtol=0.01, atol=1e-6)
        assert result.coef.iloc[0] > 0.5 > expected[0]


def test_laplace_ignores_a_negligible_mode():
    successes = [125, 15, 70]
    approximation = fit_groups(lc.laplace, successes)
    assert approximation.converged
    expected = [SLOPES[compute_group_density(count).argmax()] for count in successes]
    assert_allclose(approximation.coef, expected, atol=0.01)


def test_laplace_reports_modes_of_collinear_columns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 1)) + 0.02 * rng.normal(size=(1000, 2))
    y = x.mean(axis=1) + rng.logistic(size=1000) > 0
    with pytest.warns(lc.ConvergenceWarning, match="multimodal"):
        lc.laplace(x, y, prior=lc.StudentT(3, 0.005, intercept=lc.Normal(0, 10)))


@pytest.mark.parametrize("seed", range(3))
def test_zero_one_estimate_is_the_global_maximum(seed):
    successes = np.random.default_rng(seed).integers(95, 112, 6)
    expected = [SLOPES[compute_group_density(count).argmax()] for count in successes]
    posterior = fit_groups(lc.mcmc, successes, sampler="gibbs", seed=seed)
    assert_allclose(posterior.estimate("0-1"), expected, rtol=0.01)


def test_marginal_likelihood_raises_without_overlap():
    posterior = fit_groups(lc.mcmc, [100] * 12, sampler="gibbs", seed=0)
    with pytest.raises(ValueError, match="overlap"):
        posterior.log_marginal_likelihood()
