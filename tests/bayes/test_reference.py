"""Real posteriors against quadrature, importance sampling and published figures."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from support import read_data, read_reference
from support.monte_carlo import SAMPLERS, TOLERANCE, assert_mean

ENTRIES = read_reference("posterior")
QUANTILES = [0.025, 0.25, 0.5, 0.75, 0.975]
PRIORS = {"flat": lc.Flat, "jeffreys": lc.Jeffreys, "normal": lambda sd: lc.Normal(0, sd)}

pytestmark = pytest.mark.filterwarnings("ignore::logitcore.PriorWarning")


def sample(entry, **options):
    prior = dict(entry["options"]["prior"])
    model = {"link": entry["options"]["link"], "prior": PRIORS[prior.pop("kind")](**prior)}
    return lc.mcmc(entry["formula"], read_data(entry["data"]), seed=1, **model, **options)


def is_applicable(name, sampler):
    if "jeffreys" in name:
        return sampler not in ("gibbs", "subsample")
    return sampler != "gibbs" or "probit" not in name


@pytest.mark.parametrize(
    ("name", "sampler"), [(n, s) for n in ENTRIES for s in SAMPLERS if is_applicable(n, s)]
)
def test_posterior_matches_reference(name, sampler):
    values = ENTRIES[name]["values"]
    iters = {"block": 20_000, "walk": 6000, "independence": 6000}.get(sampler, 2500)
    chains = 1 if name.startswith("framingham") and sampler in ("slice", "gibbs") else 4
    posterior = sample(ENTRIES[name], sampler=sampler, iters=iters, chains=chains)
    draws = posterior.draws
    mean, sd, quantiles, hpd = (
        np.array([values[key][column] for column in posterior.names]).T
        for key in ("mean", "sd", "quantiles", "hpd")
    )
    assert_mean(draws, mean)
    assert_mean((draws - mean) ** 2, sd**2)
    for probability, quantile in zip(QUANTILES, quantiles, strict=True):
        assert_mean(draws < quantile, probability)
    assert_mean((draws > hpd[0]) & (draws < hpd[1]), 0.95)
    if "log_marginal_likelihood" in values:
        estimate = posterior.log_marginal_likelihood()
        assert abs(estimate - values["log_marginal_likelihood"]) < TOLERANCE * estimate.mcse


@pytest.mark.parametrize("name", ["heart_logit_flat", "framingham_normal1"])
def test_summaries_of_a_long_run(name):
    values, posterior = ENTRIES[name]["values"], sample(ENTRIES[name], iters=25_000)
    sd = pd.Series(values["sd"])
    quantiles, hpd = pd.DataFrame(values["quantiles"]).T, pd.DataFrame(values["hpd"]).T

    def assert_within(tolerance_in_sd, actual, expected):
        assert (actual - np.asarray(expected)).div(sd, axis=0).abs().max(
            axis=None
        ) < tolerance_in_sd

    # Each is about five standard errors. The limits of an HPD interval converge as a cube root.
    assert_within(0.03, posterior.coef, pd.Series(values["mean"]))
    assert_within(0.03, posterior.summary()["sd"], sd)
    assert_within(0.12, posterior.interval(), quantiles[[0, 4]])
    assert_within(0.2, posterior.hpd(), hpd)


def test_loo():
    entry = ENTRIES["framingham_normal1"]
    loo, expected = sample(entry).loo(), entry["values"]["psis_loo"]
    tolerance = TOLERANCE * expected["mc_error"]
    assert loo.elpd == pytest.approx(entry["values"]["elpd_loo"], abs=tolerance)
    assert loo.p_loo == pytest.approx(expected["p_loo"], abs=tolerance)
    assert loo.se == pytest.approx(expected["se"], rel=0.002)
    assert loo.pareto_k.max() < 0.7


def test_published_heart_posterior():
    """The published means come from a simulation, and are off by up to 1.2%."""
    posterior = sample(ENTRIES["heart_logit_flat"], iters=25_000)
    assert_allclose(posterior.coef, [21.56, -0.1955, -0.0905, 2.604], rtol=0.03)


def test_thesis_settings():
    data = read_data("framingham_prepared.csv")
    y = data.pop("TenYearCHD")
    posterior = lc.mcmc(data, y, 50_000, 0.1, prior=lc.Normal(0, 1), thin=10, chains=2, seed=1)
    assert posterior.draws.shape == (2, 2500, 18)
    assert posterior.bgr.max() < 1.1
    hpd = posterior.hpd()
    nonzero = set(hpd.index[hpd["lower"] * hpd["upper"] > 0]) - {"Intercept", "totChol"}
    assert nonzero == {"male", "age", "cigsPerDay", "sysBP", "glucose"}
