"""Effects against predictions on edited tables, and errors against finite differences."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logit

import logitcore as lc

TERMS = "ns(x, df=3) * t + C(g, contr.sum) * z + I(z * t) + I(z > 1) + dose"
OPTIONS = {
    "plain": ("y", {}),
    "probit": ("y", {"link": "probit", "weights": "w"}),
    "cloglog": ("count", {"link": "cloglog", "trials": "n", "offset": "o"}),
    "sampling weights": ("y", {"sampling_weights": "x"}),
    "HC1": ("y", {"cov": "HC1", "frequency_weights": "x"}),
    "CR2": ("y", {"cluster": "clinic"}),
    "survey": ("y", {"survey": lc.SurveyDesign("w", cluster="clinic", domain="is_eligible")}),
    "Firth": ("y", {"penalty": "firth"}),
    "multinomial": ("rating", {"family": "multinomial"}),
    "cumulative": ("rating", {"family": "cumulative", "offset": "o"}),
    "adjacent": ("rating", {"family": "adjacent", "parallel": False}),
}
TRANSFORMS = {"difference": lambda p: p, "ratio": np.log, "odds_ratio": logit}
PAIRS = {"x": [0.5, 2.0], "g": ["c", "a"], "z": [-1.0, 1.5], "t": [0, 1]}


def fit_case(table, name):
    outcome, options = OPTIONS[name]
    weights = pd.Series(1.0, table.index)
    for keyword in ("weights", "sampling_weights", "frequency_weights", "trials"):
        weights *= table[options[keyword]] if keyword in options else 1
    weights *= table["w"] * table["is_eligible"] if "survey" in options else 1
    return lc.fit(f"{outcome} ~ {TERMS}", table, **options), weights.to_numpy()


def move_coefficients(fit, step):
    coefficients, moved = fit._summary.coefficients, copy.copy(fit)
    coefficients = replace(coefficients, finite_values=coefficients.finite_values + step)
    moved._summary = replace(fit._summary, coefficients=coefficients)
    return moved


def assert_matches_delta_method(actual, fit, function, is_logarithm):
    """Compare with `function(fit)`, differentiated along each axis of the covariance."""
    factor = np.linalg.cholesky(fit.cov.to_numpy())
    values = function(fit)
    changes = [function(move_coefficients(fit, 1e-6 * axis)) - values for axis in factor.T]
    errors = np.linalg.norm(changes, axis=0) / 1e-6
    assert_allclose(actual["estimate"], np.exp(values) if is_logarithm else values, rtol=1e-9)
    assert_allclose(actual["se"], errors, rtol=1e-4)
    distribution = stats.t(actual.get("df", np.inf))
    assert_allclose(actual["p"], 2 * distribution.sf(np.abs(values / actual["se"])), atol=1e-9)
    upper = values + distribution.ppf(0.95) * actual["se"]
    assert_allclose(actual["upper"], np.exp(upper) if is_logarithm else upper, rtol=1e-8)


@pytest.mark.parametrize(("index", "name"), list(enumerate(OPTIONS)), ids=list(OPTIONS))
def test_standardized_effects(table, index, name):
    fit, weights = fit_case(table, name)
    variable, scale = list(PAIRS)[index % 4], list(TRANSFORMS)[index % 3]
    edited = pd.concat([table.assign(**{variable: value}) for value in PAIRS[variable]])
    by_group = np.array([weights * (table["dose"] == dose) for dose in (0.1, 2.5, 70)])

    def compute_risks(fit):
        risks = np.reshape(fit.predict(edited), (2, len(table), -1))
        return np.einsum("gi,vio->gvo", by_group / by_group.sum(axis=1, keepdims=True), risks)

    def compute_effects(fit):
        return np.diff(TRANSFORMS[scale](compute_risks(fit)), axis=1).ravel()

    options = {"by": "dose", "level": 0.9}
    risks = fit.estimate_risks(variable, PAIRS[variable], **options)
    assert_matches_delta_method(risks, fit, lambda x: compute_risks(x).ravel(), False)
    effects = fit.estimate_effect(variable, PAIRS[variable], scale=scale, **options)
    assert_matches_delta_method(effects, fit, compute_effects, scale != "difference")
    assert effects.index.unique("dose").tolist() == [0.1, 2.5, 70]
    assert ("df" in effects) == ("df" in fit.summary())
    from_data = fit.estimate_risks(
        variable, PAIRS[variable], data=table.drop(columns=variable), weights=weights, **options
    )
    pd.testing.assert_frame_equal(from_data, risks)


@pytest.mark.parametrize(
    "name", ["plain", "CR2", "survey", "multinomial", "cumulative", "adjacent"]
)
def test_contrasts_and_reri(table, name):
    fit, _ = fit_case(table, name)
    cells = table[:4].assign(x=[0.5, 2, 0.5, 2], t=[0, 0, 1, 1], z=0.3, g="b", dose=1, o=0)

    def compute_log_odds_ratios(fit):
        links = np.reshape(fit.predict(cells, "link"), (4, -1))
        links = -links[:, :1] if name == "cumulative" else links
        return links[1:] - links[0]

    def compute_reri(fit):
        return np.array([-1, -1, 1]) @ np.exp(compute_log_odds_ratios(fit)) + 1

    contrast = fit.estimate_contrast("x", 2, reference=0.5, at={"t": 0}, level=0.9)
    assert_matches_delta_method(contrast, fit, lambda x: compute_log_odds_ratios(x)[0], True)
    reri = fit.estimate_reri({"x": (0.5, 2), "t": (0, 1)}, at={"z": 0.3}, level=0.9)
    assert_matches_delta_method(reri, fit, compute_reri, False)


@pytest.mark.parametrize(
    "options",
    [{"cluster": "clinic"}, {"strata": "clinic"}, {"survey": OPTIONS["survey"][1]["survey"]}],
    ids=["CR2", "conditional", "survey"],
)
def test_contrast_of_a_main_effect_is_its_coefficient(table, options):
    fit = lc.fit("y ~ g + z", table, **options)
    expected, contrasts = fit.summary().loc[["g[T.b]", "g[T.c]"]], fit.estimate_contrast("g")
    assert contrasts.index.tolist() == ["b", "c"]
    assert_allclose(np.log(contrasts[["estimate", "lower"]]), expected[["coef", "lower"]])
    shared = expected.columns.intersection(["se", "p", "df"])
    assert_allclose(contrasts[shared], expected[shared])
    assert_allclose(fit.estimate_contrast("z")["estimate"], np.exp(fit.coef["z"]))


@pytest.mark.parametrize("options", [{}, {"cluster": "clinic"}], ids=["model", "CR2"])
def test_risk_differences_equal_margins(table, options):
    fit = lc.fit("y ~ g * z + t", table, **options)
    expected = fit.margins().rename(columns={"effect": "estimate"}).loc[["g[T.b]", "g[T.c]"]]
    assert_allclose(fit.estimate_effect("g")[expected.columns], expected)


def test_risks_refer_to_the_prevalence(table):
    fit = lc.fit("y ~ g + z", table).with_prevalence(0.05)
    weights = np.where(table["y"], 0.05 / table["y"].mean(), 0.95 / (1 - table["y"].mean()))
    expected = [np.average(fit.predict(table.assign(g=k)), weights=weights) for k in "abc"]
    assert_allclose(fit.estimate_risks("g")["estimate"], expected)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ t * z + g + (1 + z | clinic)", {"offset": "o"}),
        ("y ~ t + (1 + z || clinic)", {}),
        ("rating ~ t + z + (1 | clinic)", {"family": "cumulative"}),
    ],
)
def test_mixed_risks_are_population_averaged(table, formula, options):
    fit = lc.fit(formula, table, **options)
    rows = [table.assign(z=value) for value in (-1, 2)]
    expected = np.ravel([fit.predict(x, random_effects="marginal").mean() for x in rows])
    risks = fit.estimate_risks("z", [-1, 2])
    assert_allclose(risks["estimate"], expected, rtol=1e-8)
    pd.testing.assert_frame_equal(fit.estimate_risks("z", [-1, 2], data=table), risks)
    # For one row, the error is that of its prediction, whose limits are on the log odds.
    single = fit.estimate_risks("z", 2, data=table[:1])
    predicted = fit.predict(rows[1][:1], interval=0.95, random_effects="marginal")
    p, upper = np.ravel(predicted["estimate"]), np.ravel(predicted["upper"])
    assert_allclose(single["se"], (logit(upper) - logit(p)) * p * (1 - p) / 1.959964, rtol=1e-5)


@pytest.mark.filterwarnings("ignore::logitcore.ConvergenceWarning")
@pytest.mark.parametrize(
    ("method", "formula", "options"),
    [
        (lc.mcmc, "y ~ ns(x, df=2) * t + g + z", {"offset": "o"}),
        (lc.mcmc, "y ~ t + g", {"link": "probit"}),
        (lc.mcmc, "rating ~ t * z + g", {"family": "multinomial"}),
        (lc.rjmcmc, "y ~ t * z + g + dose", {}),
        (lc.mcmc, "y ~ t + g + z + (1 | clinic)", {"link": "cloglog"}),
        (lc.mcmc, "y ~ g + z + (1 + t | clinic)", {"offset": "o"}),
        (lc.mcmc, "y ~ t + g + (1 + z | clinic)", {}),
        (lc.mcmc, "rating ~ t + g + (1 | clinic)", {"family": "cumulative"}),
    ],
)
def test_posterior_risks_summarize_the_draws(table, method, formula, options):
    posterior = method(formula, table, weights="w", iters=250, chains=1, seed=0, **options)
    keywords = {"random_effects": "marginal"} if "|" in formula else {}
    by_group = np.array([table["w"] * (table["g"] == level) for level in "abc"])
    draws = np.array([posterior.predict_draws(table.assign(t=k), **keywords)[0] for k in (0, 1)])
    draws = draws.reshape(*draws.shape[:3], -1)
    draws = np.einsum("gi,vdio->vdgo", by_group / by_group.sum(axis=1, keepdims=True), draws)

    risks = pickle.loads(pickle.dumps(posterior)).estimate_risks("t", by="g")
    assert list(risks) == ["estimate", "se", "lower", "upper"]
    assert_allclose(risks["estimate"], draws.mean(axis=1).swapaxes(0, 1).ravel(), atol=1e-6)
    log_ratios = np.log(draws[1] / draws[0]).reshape(draws.shape[1], -1)
    ratios = posterior.estimate_effect("t", scale="ratio", by="g", level=0.8)
    expected = np.quantile(log_ratios, [0.5, 0.1, 0.9], axis=0).T
    assert_allclose(np.log(ratios[["estimate", "lower", "upper"]]), expected, atol=1e-5)
    assert_allclose(ratios["se"], log_ratios.std(axis=0), atol=1e-5)


@pytest.mark.filterwarnings("ignore::logitcore.ConvergenceWarning")
@pytest.mark.parametrize("suffix", ["", "+ (1 | clinic)"])
def test_loaded_posterior_gives_contrasts_and_risks_over_data(table, suffix, tmp_path):
    posterior = lc.mcmc(f"y ~ t * z {suffix}", table, iters=250, chains=1, seed=0)
    posterior.save(tmp_path / "posterior")
    loaded = lc.load(tmp_path / "posterior")
    _, t, z, product = posterior.draws[0].T[:4]
    contrasts = loaded.estimate_contrast("t", at={"z": [0, 2]})
    assert contrasts.index.tolist() == [(0, 1), (2, 1)]
    assert_allclose(np.log(contrasts["estimate"]), np.median([t, t + 2 * product], axis=1))
    reri = np.exp(t + z + product) - np.exp(t) - np.exp(z) + 1
    actual = loaded.estimate_reri({"t": (0, 1), "z": (0, 1)})
    assert_allclose(
        actual.iloc[0], [np.median(reri), reri.std(), *np.quantile(reri, [0.025, 0.975])]
    )
    assert_allclose(loaded.estimate_effect("t", data=table), posterior.estimate_effect("t"))
    with pytest.raises(ValueError, match="without data= requires the training data"):
        loaded.estimate_effect("t")
