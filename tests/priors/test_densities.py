"""Every scalar density in every algorithm, against quadrature of its SciPy log density."""

import functools
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import logitcore as lc
from logitcore import _core
from logitcore.model import Model
from logitcore.priors.student_t import StudentTDensity
from support.monte_carlo import SAMPLERS, TOLERANCE, assert_mean
from support.quadrature import Problem, sum_log_likelihood

# The prior of both coefficients, and the same distribution in SciPy.
PRIORS = {
    "normal": (lc.Normal(0.2, 0.5), stats.norm(0.2, 0.5)),
    "student_t": (lc.StudentT(3, 0.5, location=0.2), stats.t(3, 0.2, 0.5)),
}
# The slope's mode is near the prior's location, and the intercept's is far from it.
X, SUCCESSES, TRIALS = [0, 1], np.array([5, 2]), np.array([25, 6])

each_prior = pytest.mark.parametrize("name", PRIORS)
pytestmark = pytest.mark.filterwarnings("ignore::logitcore.PriorWarning")


@functools.cache
def make_problem(name):
    prior, distribution = PRIORS[name]

    def compute_log_prior(intercept, slope):
        return distribution.logpdf(intercept) + distribution.logpdf(slope)

    return Problem(X, SUCCESSES, TRIALS, prior, compute_log_prior)


@each_prior
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_posterior_cdf_matches_quadrature(name, sampler):
    problem = make_problem(name)
    draws = problem.sample(sampler=sampler, iters=10_000, seed=0).draws
    for cut, expected in zip(*problem.cuts([0.025, 0.25, 0.5, 0.75, 0.975]), strict=True):
        assert_mean(draws < cut, expected)


@each_prior
def test_marginal_likelihood_matches_quadrature(name):
    problem = make_problem(name)
    estimate = problem.sample(seed=0).log_marginal_likelihood()
    assert abs(estimate - problem.log_evidence()) < TOLERANCE * estimate.mcse


@each_prior
def test_mode_matches_scipy_after_save_and_load(name, tmp_path):
    problem = make_problem(name)

    def compute_loss(beta):
        eta = beta[0] + beta[1] * np.array(X)
        return -sum_log_likelihood(eta, SUCCESSES, TRIALS) - problem.log_prior(*beta)

    expected = optimize.minimize(compute_loss, [-1, 1], method="Nelder-Mead", tol=1e-10).x
    problem.sample(seed=0).save(tmp_path / "posterior.zip")
    loaded = lc.load(tmp_path / "posterior.zip")
    assert_allclose(loaded.estimate("0-1"), expected, atol=1e-5)
    assert repr(loaded.prior) == repr(problem.prior)


@each_prior
@pytest.mark.parametrize("sampler", ["guided", "walk"])
def test_inclusion_probability_matches_quadrature(name, sampler):
    prior = PRIORS[name][0]
    # With x = 0 in every row, the slope integrates out.
    null_problem = Problem([0, 0], SUCCESSES, TRIALS, prior, make_problem(name).log_prior)
    expected = special.expit(make_problem(name).log_evidence() - null_problem.log_evidence())
    options = {"trials": TRIALS, "prior": prior, "sampler": sampler, "seed": 0, "threads": 1}
    average = lc.rjmcmc(np.array(X)[:, None], SUCCESSES, 20_000, **options)
    assert_mean(average.indicators, expected)


@each_prior
def test_mixing_density_and_tails_match_scipy(name):
    prior, distribution = PRIORS[name]
    resolved = prior.resolve(Model.build("heart ~ 1", lc.datasets.heart(), {}))
    density, location, scale = resolved.densities[0], resolved.location[0], resolved.scale[0]
    precisions = np.exp(np.arange(-300, 301) / 10)  # The grid includes 1, for the normal.
    evaluate = _core.LinearPrior.evaluate_log_mixing_kernel
    log_kernels = [evaluate(density.to_native(), w) for w in precisions]
    weights = special.softmax(log_kernels + np.log(precisions))
    for z in (0.5, 1, 4):
        expected = 2 * distribution.sf(location + scale * z)
        assert 2 * weights @ stats.norm.sf(z * np.sqrt(precisions)) == pytest.approx(expected)
        assert density.compute_tail_probability(z) == pytest.approx(expected)
    assert density.has_finite_variance == np.isfinite(distribution.var())


@dataclass(frozen=True)
class NonSmoothDensity(StudentTDensity):
    is_smooth = False


class NonSmoothPrior(lc.StudentT):
    """Takes the code path of a density with a kink, and has the mode of Student's t."""

    def resolve_block(self, model, indices):
        return super().resolve_block(model, indices)._replace(density=NonSmoothDensity(self.df))


def test_non_smooth_prior_has_a_mode_but_no_laplace_approximation():
    data = "heart ~ age + angina", lc.datasets.heart()
    prior = NonSmoothPrior(5, 2, location=0.1, intercept=lc.Flat())
    expected = lc.laplace(*data, prior=lc.StudentT(5, 2, location=0.1, intercept=lc.Flat())).coef
    assert_allclose(lc.mcmc(*data, prior=prior, seed=0).estimate("0-1"), expected, atol=1e-6)
    with pytest.raises(ValueError, match=r"not differentiable.*mcmc"):
        lc.laplace(*data, prior=prior)
