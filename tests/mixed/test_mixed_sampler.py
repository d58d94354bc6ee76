"""The sampler for random effects: against quadrature, by calibration, and on hard posteriors."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import logitcore as lc
from support.monte_carlo import assert_mean, assert_same_distribution
from support.simulation_calibration import assert_calibrated

INVERSE_LINKS = {
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
}
COUNTS = pd.DataFrame(
    {
        "g": [0, 0, 1, 1, 2, 2, 3, 3],
        "x": [-1, 1, -1, 0.5, 0, 1, -0.5, 1],
        "y": [1, 3, 0, 0, 2, 4, 1, 1],
        "n": [4, 5, 3, 2, 3, 4, 2, 6],
        "w": [1, 2, 1, 3, 1, 1, 2, 1],
        "o": [0, 0.3, -0.2, 0, 0.1, 0, -0.4, 0.2],
    }
)
NODES = np.linspace(-5, 5, 41)


def integrate_posterior(compute_row_likelihoods, groups, coefficient_prior, sd_prior):
    """Return a grid of (two coefficients, sd), its weights, and the first group's mean effects."""
    axis, sds = np.linspace(-4, 4, 33), (np.arange(30) + 0.5) / 5
    grid = np.array(np.meshgrid(axis, axis, sds)).reshape(3, -1).T
    effects = grid[:, 2:] * NODES
    weights = coefficient_prior.pdf(grid[:, :2]).prod(axis=1) * sd_prior.pdf(grid[:, 2])
    for group in np.unique(groups)[::-1]:
        integrand = stats.norm.pdf(NODES)
        for row in np.flatnonzero(groups == group):
            integrand = integrand * compute_row_likelihoods(row, grid[:, :1], grid[:, 1:2], effects)
        weights = weights * integrand.sum(axis=1)
    first_effects = (integrand * effects).sum(axis=1) / integrand.sum(axis=1).clip(min=1e-300)
    return grid, weights / weights.sum(), first_effects


@pytest.mark.parametrize(
    ("link", "prior", "coefficient_prior", "sd_prior", "sd_distribution"),
    [
        ("logit", lc.Normal(0, 1), stats.norm(0, 1), lc.HalfNormal(1), stats.halfnorm(0, 1)),
        ("probit", lc.StudentT(9, 0.7), stats.t(9, 0, 0.7), lc.HalfNormal(1), stats.halfnorm()),
        ("cloglog", lc.Normal(0, 1), stats.norm(0, 1), lc.Exponential(2), stats.expon(0, 0.5)),
    ],
)
def test_binomial_posterior_matches_quadrature(
    link, prior, coefficient_prior, sd_prior, sd_distribution
):
    def compute_row_likelihoods(index, intercept, slope, effects):
        row = COUNTS.iloc[index]
        p = INVERSE_LINKS[link](intercept + slope * row.x + row.o + effects)
        return (p**row.y * (1 - p) ** (row.n - row.y)) ** row.w

    grid, weights, effects = integrate_posterior(
        compute_row_likelihoods, COUNTS["g"], coefficient_prior, sd_distribution
    )
    options = {"trials": "n", "weights": "w", "offset": "o", "link": link, "seed": 1}
    posterior = lc.mcmc("y ~ x + (1 | g)", COUNTS, 8000, prior=prior, sd_prior=sd_prior, **options)
    assert_mean(posterior.draws, weights @ grid)
    assert_mean(posterior.draws**2, weights @ grid**2)
    assert_mean(posterior.draws[..., 2] < 0.4, weights @ (grid[:, 2] < 0.4))
    assert_mean(posterior.get_random_effect_draws("g")[..., 0, 0], weights @ effects)


def test_cumulative_posterior_matches_quadrature():
    data = pd.DataFrame({"g": np.arange(4).repeat(3), "y": [0, 1, 2] * 4})
    data["w"] = [5, 2, 1, 1, 3, 2, 1, 2, 6, 2, 4, 1]

    def compute_row_likelihoods(index, low, high, effects):
        limits = [-np.inf, low, high, np.inf][data["y"][index] :]
        p = special.expit(limits[1] - effects) - special.expit(limits[0] - effects)
        return p.clip(min=0) ** data["w"][index]

    grid, weights, effects = integrate_posterior(
        compute_row_likelihoods, data["g"], stats.norm(), stats.halfnorm()
    )
    options = {"family": "cumulative", "weights": "w", "sd_prior": lc.HalfNormal(1), "seed": 1}
    posterior = lc.mcmc("y ~ (1 | g)", data, 8000, prior=lc.Normal(0, 1), **options)
    assert_mean(posterior.draws, weights @ grid)
    assert_mean(posterior.draws**2, weights @ grid**2)
    assert_mean(posterior.get_random_effect_draws("g")[..., 0, 0], weights @ effects)


def standardize(values):
    return (values - values.mean()) / values.std()


def draw_lkj(rng, size, eta):
    """The correlations of a Wishart matrix with 2 eta + size - 1 degrees of freedom are LKJ."""
    matrix = np.atleast_2d(stats.wishart.rvs(2 * eta + size - 1, np.eye(size), random_state=rng))
    return matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))


@pytest.mark.parametrize(
    ("row_count", "trial_count", "terms"),
    [
        pytest.param(12, 300, {"four": ["1"]}, id="four large groups"),
        pytest.param(80, 1, {"pair": ["1"]}, id="pairs"),
        pytest.param(40, 8, {"four": ["1", "x", "z"]}, id="correlated slopes"),
        pytest.param(32, 6, {"pair": ["1"], "four": ["1", "x"]}, id="nested"),
        pytest.param(40, 4, {"pair": ["1"], "five": ["1", "x"]}, id="crossed"),
        pytest.param(140, 3, {"pair": ["1"], "many": ["1"]}, id="crossed, both large"),
    ],
)
def test_posterior_is_calibrated(row_count, trial_count, terms):
    rows = np.arange(row_count)
    x, z = map(standardize, np.random.default_rng(1).normal(size=(2, row_count)))
    data = pd.DataFrame({"x": x, "z": z, "n": trial_count, "four": rows * 4 // row_count})
    data = data.assign(pair=rows // 2, five=rows % 5, many=rows % 67)
    formula = "y ~ x + " + " + ".join(f"({' + '.join(v)} | {k})" for k, v in terms.items())
    covariates = {k: data.assign(**{"1": 1})[names].to_numpy() for k, names in terms.items()}
    priors = {"prior": lc.Normal(0, 1), "sd_prior": lc.HalfNormal(1)}

    def run_experiment(rng):
        beta, sds, correlations, effects = rng.normal(size=2), [], [], {}
        for group, names in terms.items():
            sd, matrix = np.abs(rng.normal(size=len(names))), draw_lkj(rng, len(names), 2)
            factor = sd[:, None] * np.linalg.cholesky(matrix)
            effects[group] = rng.normal(size=(data[group].nunique(), len(names))) @ factor.T
            sds += list(sd)
            correlations += list(matrix[np.triu_indices(len(names), 1)])
        eta = beta[0] + beta[1] * x
        eta += sum(np.vecdot(effects[k][data[k]], covariates[k]) for k in terms)
        y = rng.binomial(trial_count, special.expit(eta))
        options = {"chains": 1, "burn": 150, "thin": 3, "seed": int(rng.integers(2**31))}
        posterior = lc.mcmc(formula, data.assign(y=y), 330, trials="n", **priors, **options)

        first_effects = [posterior.get_random_effect_draws(k)[0, :, 0] for k in terms]
        truth = np.concatenate([beta, sds, correlations, *(effects[k][0] for k in terms)])
        risks = np.vstack([special.expit(eta), posterior.predict_draws()[0]])
        log_likelihoods = stats.binom.logpmf(y, trial_count, risks).sum(axis=1)
        return truth, np.hstack([posterior.draws[0], *first_effects]), lambda _: log_likelihoods

    assert_calibrated(run_experiment, replications=60)


def simulate_groups(sizes, sd, intercept=-0.5, trial_count=1):
    rng, groups = np.random.default_rng(1), np.arange(len(sizes)).repeat(sizes)
    x, (z, effects) = rng.normal(size=len(groups)), rng.normal(size=(2, len(sizes)))[:, groups]
    y = rng.binomial(trial_count, special.expit(intercept + x / 2 + sd * effects))
    return pd.DataFrame({"g": groups, "h": groups // 2, "x": x, "z": z, "y": y, "n": trial_count})


@pytest.mark.parametrize(
    ("formula", "sizes", "sd", "options"),
    [
        pytest.param("(1 | g)", [50] * 2, 0.5, {}, id="two groups"),
        pytest.param("z + (1 | g)", [4] * 4, 0, {"trial_count": 10**5}, id="huge, no variance"),
        pytest.param("(1 + x | g)", [4] * 4, 1, {"trial_count": 10**5}, id="huge, slopes"),
        pytest.param("(1 | h/g)", [4] * 8, 0.3, {"trial_count": 10**4}, id="huge, nested"),
        pytest.param("(1 | g)", [1000] + [2] * 60, 0.2, {}, id="one dominant group"),
        pytest.param("(1 | g)", [2] * 300, 3, {}, id="pairs, large variance"),
        pytest.param("(1 | g)", [3] * 300, 0, {}, id="tiny, no variance"),
        pytest.param("(1 | g)", [5] * 200, 1, {"intercept": -4}, id="rare events"),
        pytest.param("(1 | g)", [200] * 4, 6, {}, id="groups with one outcome"),
    ],
)
def test_hard_posteriors_mix_without_tuning(formula, sizes, sd, options):
    data = simulate_groups(sizes, sd, **options)
    posterior = lc.mcmc(f"y ~ x + {formula}", data, 1500, trials="n", seed=0)
    assert lc.ess(posterior.draws).min() > 300
    assert posterior.divergences <= 8


def test_units_of_a_slope_only_transform_the_draws():
    data = simulate_groups([30] * 8, 1)
    formula, data["x"] = "y ~ x + (1 + x | g)", standardize(data["x"])
    first = lc.mcmc(formula, data, seed=0)
    second = lc.mcmc(formula, data.assign(x=10 * data["x"] + 30), seed=1)
    intercept_sd, slope_sd, correlation = np.moveaxis(first.draws[..., 2:], 2, 0)
    covariance = correlation * intercept_sd * slope_sd
    shifted_sd = np.sqrt(intercept_sd**2 - 6 * covariance + 9 * slope_sd**2)
    shifted_correlation = (covariance - 3 * slope_sd**2) / (shifted_sd * slope_sd)
    expected = np.dstack([shifted_sd, slope_sd / 10, shifted_correlation])
    assert_same_distribution(second.draws[..., 2:], expected)
    assert_same_distribution(first.predict_draws()[..., ::40], second.predict_draws()[..., ::40])


def test_draws_do_not_depend_on_threads_or_on_storing_the_effects():
    data, formula = simulate_groups([15] * 40, 1), "y ~ x + (1 | h/g)"
    first = lc.mcmc(formula, data, 1000, seed=0, threads=1)
    second = lc.mcmc(formula, data, 1000, seed=0, threads=4, store_random_effects=False)
    np.testing.assert_array_equal(first.draws, second.draws)
    for group, means in first.random_effects.items():
        np.testing.assert_allclose(means, first.get_random_effect_draws(group).mean(axis=(0, 1)))
        pd.testing.assert_frame_equal(means, second.random_effects[group])


@pytest.mark.parametrize(("burn", "chains"), [(0, 2), (1, 1), (7, 40), (33, 3), (6000, 1)])
def test_any_schedule_runs(burn, chains):
    options = {"burn": burn, "chains": chains, "thin": 2, "store_random_effects": False, "seed": 0}
    with pytest.warns(lc.ConvergenceWarning):
        posterior = lc.mcmc("y ~ x + (1 | g)", simulate_groups([9] * 9, 1), burn + 6, **options)
    assert posterior.draws.shape == (chains, 3, 3)
    assert (posterior.random_effects["g"].abs() < 10).all(axis=None)


@pytest.mark.filterwarnings("ignore:.*transitions diverged:logitcore.ConvergenceWarning")
def test_long_prior_tail_is_reached_under_separation():
    data = simulate_groups([10] * 10, 1)
    data["separated"] = 1.0 * ((data["y"] == 1) & (data.index % 9 == 0))
    options = {"prior": lc.StudentT(1, 2.5), "seed": 0}
    expected = lc.mcmc("y ~ separated", data, **options).draws
    posterior = lc.mcmc("y ~ separated + (1 | g)", data, sd_prior=lc.HalfNormal(1e-6), **options)
    assert_same_distribution(posterior.draws[..., :2], expected)
    assert (posterior.draws[..., 1] > 500).any(axis=1).all()
