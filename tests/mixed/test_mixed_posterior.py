"""The methods of a posterior with random effects, against direct computations on its draws."""

import pickle
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import logitcore as lc

FORMULA = "y ~ x + f + (1 + x | g) + (1 | h)"
NODES = np.linspace(-7, 7, 281)
run_mcmc = partial(lc.mcmc, iters=1000, chains=2, thin=2, seed=0)


@pytest.fixture(scope="module")
def data():
    rng, count = np.random.default_rng(0), 150
    g, h, x = rng.integers(10, size=count), rng.integers(4, size=count), rng.normal(2, 1, count)
    eta = x - 2 + rng.normal(size=10)[g] + rng.normal(size=4)[h] / 2
    columns = {"x": x, "f": rng.choice(list("abc"), count), "o": rng.normal(size=count) / 4}
    return pd.DataFrame(columns).assign(
        g=[f"g{k}" for k in g],
        h=h,
        w=rng.integers(1, 3, count),
        y=rng.binomial(1, special.expit(eta)),
        count=rng.binomial(3, special.expit(eta)),
        n=3,
        rating=np.digitize(eta + rng.logistic(size=count), [-1, 1]),
    )


@pytest.fixture(scope="module")
def posterior(data):
    return run_mcmc(FORMULA, data, offset="o", weights="w")


@pytest.fixture(scope="module")
def ordinal(data):
    return run_mcmc("rating ~ x + (1 | g)", data, family="cumulative", link="cloglog")


def get_draws(posterior, name):
    return posterior.draws[..., posterior.names.index(name), None]


def compute_parts(posterior, rows):
    """Return the fixed predictor, and each term's effect and variance, by (chain, draw, row)."""
    get, x = partial(get_draws, posterior), rows["x"].to_numpy()
    fixed = get("Intercept") + get("x") * x + rows["o"].to_numpy()
    fixed += sum(get(f"f[T.{k}]") * (rows["f"] == k).to_numpy() for k in "bc")
    by_group = posterior.get_random_effect_draws("g")[:, :, rows["g"].str[1].astype(int)]
    by_h = posterior.get_random_effect_draws("h")[:, :, rows["h"], 0]
    first, second = get("sd(Intercept | g)"), get("sd(x | g)") * x
    variance = first**2 + second**2 + 2 * get("cor(Intercept, x | g)") * first * second
    effects = by_group[..., 0] + by_group[..., 1] * x, by_h
    return fixed, effects, (variance, get("sd(Intercept | h)") ** 2)


def integrate(function, mean, variance):
    values = function(mean[..., None] + np.sqrt(variance)[..., None] * NODES)
    return np.average(values, -1, stats.norm.pdf(NODES))


def compute_marginal_risks(posterior, rows):
    fixed, _, variances = compute_parts(posterior, rows)
    return integrate(special.expit, fixed, sum(variances))


def test_tables_summarise_the_draws(posterior):
    names = ["sd(Intercept | g)", "sd(x | g)", "sd(Intercept | h)", "cor(Intercept, x | g)"]
    assert posterior.names == [*posterior.coef.index, *names] == list(posterior.bgr.index)
    assert list(posterior.summary().index) == ["Intercept", "x", "f[T.b]", "f[T.c]"]
    sds = get_draws(posterior, "sd(x | g)")
    expected = [sds.mean(), *np.quantile(sds, [0.025, 0.975])]
    np.testing.assert_allclose(posterior.variance_components.loc["g", "x"], expected)
    table = posterior.summarize_covariance()
    np.testing.assert_allclose(table["mean"][names], posterior.draws[..., 4:].mean(axis=(0, 1)))
    correlation = posterior.random_correlations["g"].loc["Intercept", "x"]
    assert correlation == pytest.approx(table["mean"][names[-1]])
    assert posterior.prob("sd(x | g)", upper=0.3) == (sds <= 0.3).mean()
    effects = posterior.get_random_effect_draws("g")
    np.testing.assert_allclose(posterior.random_effects_se["g"], effects.std(axis=(0, 1)))
    assert list(posterior.random_effects["g"].index) == [f"g{k}" for k in range(10)]
    median = np.median(get_draws(posterior, "x"))
    assert posterior.odds_ratios()["odds_ratio"]["x"] == pytest.approx(np.exp(median))
    for text in *names, "g (10), h (4)", "HalfNormal(scale=2.5)", "are conditional":
        assert text in str(posterior)


def test_predictions_are_conditional_marginal_or_at_zero(posterior, data):
    rows = data[:20]
    fixed, effects, variances = compute_parts(posterior, rows)
    for choice, expected in {
        "zero": special.expit(fixed),
        "conditional": special.expit(fixed + sum(effects)),
        "marginal": compute_marginal_risks(posterior, rows),
    }.items():
        draws = posterior.predict_draws(rows, random_effects=choice)
        np.testing.assert_allclose(draws, expected, atol=1e-7)
        table = posterior.predict(interval=0.8, stat="median", random_effects=choice)[:20]
        np.testing.assert_allclose(table.T, np.quantile(draws, [0.5, 0.1, 0.9], axis=(0, 1)))
    links = posterior.predict(rows, "link")
    np.testing.assert_allclose(links, (fixed + sum(effects)).mean(axis=(0, 1)))
    expected = integrate(special.expit, fixed + effects[1], variances[0]).mean(axis=(0, 1))
    np.testing.assert_allclose(posterior.predict(rows.assign(g="unseen")), expected, atol=1e-5)


def test_missing_inputs_give_nan_and_absent_groups_an_error(posterior, data):
    rows = data[:3].assign(g=["g1", None, "g2"], x=[1, 1, np.nan])
    assert posterior.predict(rows, interval=0.9).isna().all(axis=1).tolist() == [False, True, True]
    without_groups = rows.drop(columns=["g", "h"])
    marginal = posterior.predict(without_groups, "class", random_effects="marginal")
    assert marginal.isna().tolist() == [False, False, True]
    assert posterior.predict(rows[:0]).empty
    with pytest.raises(lc.DataError, match="random_effects='marginal'"):
        posterior.predict(without_groups)


def test_margins_are_population_averaged(data):
    rows = data[:40]
    posterior = run_mcmc(FORMULA, rows, offset="o", weights="w", sd_prior=lc.HalfNormal(1))

    def average_risks(**changes):
        risks = posterior.predict_draws(rows.assign(**changes), random_effects="marginal")
        return np.average(risks, 2, rows["w"])

    slopes = (average_risks(x=rows["x"] + 1e-3) - average_risks(x=rows["x"] - 1e-3)) / 2e-3
    expected = [slopes, *(average_risks(f=k) - average_risks(f="a") for k in "bc")]
    margins = posterior.margins()
    np.testing.assert_allclose(margins["effect"], np.mean(expected, axis=(1, 2)), atol=1e-5)
    np.testing.assert_allclose(margins["se"], np.std(expected, axis=(1, 2)), atol=1e-5)


def test_cumulative_predictions_and_margins(ordinal, data):
    rows, (slope, *thresholds, sd) = data[:10], np.moveaxis(ordinal.draws[..., None], 2, 0)
    links = np.stack([a - slope * rows["x"].to_numpy() for a in thresholds], axis=-1)
    curves = integrate(lambda eta: -np.expm1(-np.exp(eta)), links, sd[..., None] ** 2)
    predict = partial(ordinal.predict, random_effects="marginal")
    expected = np.diff(curves, prepend=0, append=1).mean(axis=(0, 1))
    np.testing.assert_allclose(predict(rows), expected, atol=1e-4)
    np.testing.assert_allclose(predict(rows, "link"), links.mean(axis=(0, 1)))
    changes = predict(data.assign(x=data["x"] + 1e-3)) - predict(data.assign(x=data["x"] - 1e-3))
    np.testing.assert_allclose(ordinal.margins()["effect"], changes.mean() / 2e-3, atol=1e-5)


@pytest.mark.filterwarnings("ignore::logitcore.ConvergenceWarning")
@pytest.mark.parametrize("outcome", ["count", "rating"])
def test_loo_and_log_likelihoods_are_conditional(outcome, data, ordinal):
    pytest.importorskip("arviz")
    if outcome == "count":
        posterior = run_mcmc("count ~ x + (1 | g)", data, trials="n", offset="o")
        expected = stats.binom.logpmf(data["count"], 3, posterior.predict_draws())
    else:
        posterior = ordinal
        expected = np.log(ordinal.predict_draws()[:, :, np.arange(len(data)), data["rating"]])
    tree = posterior.to_arviz(log_likelihood=True)
    np.testing.assert_allclose(tree["log_likelihood"]["y"], expected, atol=1e-9)
    loo = posterior.loo()
    unsmoothed = -np.log(np.exp(-expected).mean(axis=(0, 1)))
    np.testing.assert_allclose(loo.pointwise, unsmoothed, rtol=0.05)
    assert "Conditional on the random effects" in str(loo)


def test_arviz_export_has_every_parameter(posterior):
    pytest.importorskip("arviz")
    group = posterior.to_arviz()["posterior"]
    exported = np.dstack([group[name] for name in ("coef", "sd", "cor")])
    np.testing.assert_array_equal(exported, posterior.draws)
    effects = posterior.get_random_effect_draws("g")[:, :, 3, 1]
    np.testing.assert_array_equal(group["x | g"].sel(g_level="g3"), effects)


def test_save_and_pickle_keep_the_result(posterior, ordinal, data, tmp_path):
    for original in posterior, ordinal:
        original.save(tmp_path / "posterior.lc")
        for copy in lc.load(tmp_path / "posterior.lc"), pickle.loads(pickle.dumps(original)):
            assert (type(copy), str(copy)) == (lc.MixedPosterior, str(original))
            assert (copy.sd_prior, copy.correlation_prior) == (lc.HalfNormal(), lc.LKJ())
            np.testing.assert_array_equal(copy.draws, original.draws)
            np.testing.assert_allclose(copy.predict(data[:9]), original.predict(data[:9]))
    with pytest.raises(ValueError, match="training data"):
        lc.load(tmp_path / "posterior.lc").margins()


def test_unstored_effects_allow_only_what_needs_no_draws(data, tmp_path):
    options = {"store_random_effects": False, "sd_prior": lc.Exponential(2)}
    posterior = run_mcmc("y ~ x + (1 + x || g)", data, **options)
    for call in posterior.predict, posterior.loo, lambda: posterior.random_effects_se:
        with pytest.raises(ValueError, match="store_random_effects=False"):
            call()
    posterior.save(tmp_path / "posterior.lc")
    loaded = lc.load(tmp_path / "posterior.lc")
    assert loaded.sd_prior == lc.Exponential(2)
    assert list(loaded.random_effects["g"]) == ["Intercept", "x"]
    expected = posterior.predict(data[:5], random_effects="marginal")
    pd.testing.assert_series_equal(loaded.predict(data[:5].assign(g="unseen")), expected)


def test_too_many_effect_draws_are_refused_with_the_remedy():
    data = pd.DataFrame({"g": np.arange(2000) // 2, "y": np.arange(2000) % 3 == 0})
    with pytest.raises(ValueError, match=r"1,000 random effects.*store_random_effects=False"):
        lc.mcmc("y ~ (1 | g)", data, 300_000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eps": 0.1}, "eps=0.1 does not support random terms"),
        ({"sampler": "gibbs"}, "sampler='gibbs' does not support random terms"),
        ({"prior": lc.Jeffreys()}, "without its random terms"),
        ({"prior": lc.Ridge("hk")}, "without its random terms"),
        ({"prior": lc.StudentT(3, 0.01)}, "several modes"),
        ({"prior": lc.HalfNormal(1)}, "prior must be"),
        ({"sd_prior": lc.Normal(0, 1)}, "sd_prior must be"),
        ({"correlation_prior": 2}, "correlation_prior must be"),
        ({"store_random_effects": "no"}, "True or False"),
        ({"sampling_weights": "w"}, "sampling_weights"),
    ],
)
def test_undefined_options_are_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        lc.mcmc("y ~ x + (1 | g)", data, **options)


def test_undefined_calls_are_refused(posterior, data):
    for call, message in [
        (partial(lc.laplace, FORMULA, data), "random terms"),
        (partial(lc.rjmcmc, FORMULA, data), "random terms"),
        (partial(lc.mcmc, "y ~ x", data, sd_prior=lc.HalfNormal()), "need a formula with a random"),
        (partial(lc.bayes_factor, posterior, posterior), "compare the models with loo"),
        (partial(posterior.estimate, "0-1"), "no joint mode"),
        (partial(posterior.predict, random_effects="none"), "random_effects must be"),
        (partial(posterior.get_random_effect_draws, "f"), "group must be"),
        (partial(lc.HalfNormal, 0), "scale must be"),
        (partial(lc.Exponential, 1e30), "rate must lie"),
        (partial(lc.LKJ, 0.1), "eta must lie"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("prior", [lc.Flat(), lc.Ridge(1), lc.StudentT(1, 2.5)])
def test_weak_priors_agree_with_maximum_likelihood(data, prior):
    fit = lc.fit("y ~ x + (1 | g)", data)
    posterior = run_mcmc("y ~ x + (1 | g)", data, prior=prior, sampler="hmc")
    assert (np.abs(posterior.coef - fit.coef) < 0.6 * fit.se).all()


def test_narrow_sd_prior_warns(data):
    with pytest.warns(lc.PriorWarning, match=r"sd\(Intercept \| g\). Give a wider sd_prior"):
        run_mcmc("y ~ x + (1 | g)", data.assign(w=100), weights="w", sd_prior=lc.HalfNormal(0.05))


def test_plots_accept_the_posterior(posterior, data):
    assert lc.plot.trace(posterior)[-1].get_title() == "cor(Intercept, x | g)"
    assert len(lc.plot.forest(posterior, per="sd").get_yticklabels()) == 4
    row = data.loc[0, ["x", "f", "o", "g", "h"]]
    assert "conditional" in lc.plot.risk(posterior, row).get_xlabel()
    assert "marginal" in lc.plot.risk(posterior, row[:3]).get_xlabel()
    assert lc.plot.calibration(posterior).has_data()
    plt.close("all")
