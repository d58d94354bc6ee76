"""`prior=` as a dict by term."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.base import clone

import logitcore as lc
from logitcore.sklearn import LogitClassifier
from support.matched_sets import compute_log_likelihood
from support.monte_carlo import assert_mean
from support.quadrature import Problem, sum_log_likelihood
from support.saved_results import load_wells

SCEPTICAL = lc.Normal(0, 0.35)
TIGHT = lc.Normal(0.125, 1e-4)


def simulate_trial(row_count=120):
    rng = np.random.default_rng(0)
    treated, age = rng.integers(2, size=row_count), rng.normal(60, 10, row_count)
    y = rng.random(row_count) < special.expit(0.8 * treated + (age - 60) / 20)
    return pd.DataFrame({"y": y * 1, "treated": treated, "age": age})


@pytest.mark.parametrize(
    ("prior", "distribution"),
    [(SCEPTICAL, stats.norm(0, 0.35)), (lc.StudentT(3, 0.3), stats.t(3, 0, 0.3))],
)
def test_posterior_and_evidence_match_quadrature(prior, distribution):
    x, trials = np.array([0, 2, 7]), np.array([9, 6, 8])

    def log_prior(intercept, slope):  # The intercept's default prior is at the mean of x.
        centred = intercept + slope * np.average(x, weights=trials)
        return stats.norm.logpdf(centred, 0, 10) + distribution.logpdf(slope)

    problem = Problem(list(x), [2, 3, 6], list(trials), {"x0": prior}, log_prior)
    posterior = problem.sample(seed=0)
    for cut, probability in zip(*problem.cuts([0.1, 0.5, 0.9]), strict=True):
        assert_mean(posterior.draws < cut, probability)
    evidence = posterior.log_marginal_likelihood()
    assert abs(evidence - problem.log_evidence()) < 5 * evidence.mcse + 1e-3


def test_inclusion_probability_matches_quadrature():
    def log_prior(intercept, slope):
        return stats.norm.logpdf(intercept, 0, 10) + stats.norm.logpdf(slope, 0, 0.35)

    successes, trials, grid = np.array([8, 15]), [25, 25], np.linspace(-8, 8, 2001)
    null_density = np.exp(sum_log_likelihood(grid[:, None].repeat(2, 1), successes, trials))
    null = np.trapezoid(null_density * stats.norm.pdf(grid, 0, 10), grid)
    full = np.exp(Problem([0, 1], successes, trials, None, log_prior).log_evidence())
    expected = full / (full + null * special.comb(trials, successes).prod())
    average = lc.rjmcmc([[0], [1]], successes, trials=trials, prior={"x0": SCEPTICAL}, seed=0)
    assert_mean(average.indicators, expected)


def test_matched_posterior_matches_quadrature():
    table, grid = simulate_trial(60).assign(set=np.arange(60) // 4), np.linspace(-0.3, 0.3, 601)
    eta = np.outer(grid, table["age"])
    log_density = compute_log_likelihood(eta, table["y"].to_numpy(), table["set"].to_numpy())
    expected = grid @ special.softmax(log_density + stats.norm.logpdf(grid, 0, 0.02))
    posterior = lc.mcmc("y ~ age", table, strata="set", prior={"age": lc.Normal(0, 0.02)}, seed=0)
    assert_mean(posterior.draws, expected)


def test_prior_is_on_the_reported_coefficient_despite_an_interaction():
    table = simulate_trial()
    posterior = lc.laplace("y ~ treated * age", table, prior={"treated": SCEPTICAL})
    X = np.column_stack([np.ones(len(table)), table.treated, table.age, table.treated * table.age])
    # The rows map the coefficients to the prior's z-scores, by docs/methods.md.
    slopes = np.linalg.lstsq(X[:, :3], X[:, 3])[0]
    residual_sd = (X[:, 3] - X[:, :3] @ slopes).std(ddof=1)
    age_row = np.array([0, 0, 1, slopes[2]])
    rows = [
        (np.array([1, 0, 0, slopes[0]]) + table.age.mean() * age_row) / 10,
        np.array([0, 1, 0, 0]) / 0.35,
        age_row * table.age.std() / 2.5,
        np.array([0, 0, 0, residual_sd]) / 2.5,
    ]
    precision, risks = np.transpose(rows) @ rows, special.expit(X @ posterior.coef)
    assert_allclose(X.T @ (table.y - risks), precision @ posterior.coef, atol=1e-5)
    covariance = np.linalg.inv((X.T * risks * (1 - risks)) @ X + precision)
    assert_allclose(posterior.summary()["sd"], np.sqrt(covariance.diagonal()), rtol=1e-6)
    report = " ".join(str(posterior).split())
    assert "treated: Normal(0, 0.35) in the units of the data; the other coefficients" in report
    assert "excludes treated:age" in report


@pytest.mark.parametrize("prior", [{}, {"group": lc.Normal(0, 2.5, standardized=True)}])
def test_default_entries_give_the_default_posterior(prior):
    call = partial(lc.laplace, "switch ~ arsenic * group", load_wells())
    assert_allclose(call(prior=prior).coef, call().coef, rtol=1e-9)


@pytest.mark.filterwarnings("ignore::logitcore.PriorWarning")
@pytest.mark.parametrize(
    ("function", "formula", "family"),
    [
        (lc.laplace, "schooling ~ arsenic * group", "multinomial"),
        (lc.laplace, "schooling ~ arsenic * group", "adjacent"),
        (lc.mcmc, "schooling ~ arsenic * group", "cumulative"),
        (partial(lc.rjmcmc, keep="arsenic"), "switch ~ arsenic * group", "binomial"),
        (lc.mcmc, "switch ~ arsenic + (1 | group)", "binomial"),
    ],
)
def test_prior_applies_and_is_saved_for_every_model(function, formula, family, tmp_path):
    result = function(formula, load_wells(), family=family, prior={"arsenic": TIGHT}, seed=0)
    means = result.summary()["mean"].to_numpy()
    is_named = np.array([name.split(" (")[0] == "arsenic" for name in result.spec.names])
    assert_array_equal(np.abs(means - 0.125) < 1e-4, is_named)
    result.save(tmp_path / "result.lc")
    for copy in lc.load(tmp_path / "result.lc"), pickle.loads(pickle.dumps(result)):
        assert repr(copy.prior) == "{'arsenic': Normal(0.125, 0.0001)}"
        assert str(copy) == str(result)


def test_coefficient_overrides_its_term_in_either_order():
    formula, table = "switch ~ schooling", load_wells()
    name = lc.laplace(formula, table).names[1]
    pairs = [(name, TIGHT), ("schooling", lc.Normal(0, 1e-4))]
    for entries in dict(pairs), dict(pairs[::-1]):
        prior = lc.mcmc(formula, table, prior=entries, prior_only=True, seed=0)
        assert_allclose(prior.coef[1:3], [0.125, 0], atol=1e-4)


def test_key_is_matched_as_the_formula_spelt_it():
    priors = {"group:ns(arsenic,df=2)": lc.Normal(0, 1e-4)}
    prior = lc.mcmc(
        "switch ~ ns(arsenic,df=2) * group", load_wells(), prior=priors, prior_only=True
    )
    assert_array_equal(prior.summary()["sd"] < 2e-4, [":" in name for name in prior.names])


def test_flat_entry_is_refused_only_if_its_own_term_is_separated():
    table = simulate_trial().assign(marker=lambda x: x.y * (x.age > 70))
    assert lc.laplace("y ~ treated + marker", table, prior={"treated": lc.Flat()}).converged
    with pytest.raises(lc.DataError, match="separation in marker"):
        lc.laplace("y ~ treated + marker", table, prior={"marker": lc.Flat()})
    with pytest.raises(ValueError, match="proper prior"):
        lc.rjmcmc("y ~ treated", table, prior={"treated": lc.Flat()})


def test_classifier_and_studies_accept_a_dict():
    table, prior = simulate_trial(), {"treated": SCEPTICAL}
    X, y = table[["treated", "age"]], table["y"]
    classifier = clone(LogitClassifier(method="laplace", prior=prior)).fit(X, y)
    assert_allclose(classifier.coef_[0], lc.laplace(X, y, prior=prior).coef[1:])
    methods = {
        "dict": partial(lc.laplace, prior={"treated": lc.Normal(0, 1e-8)}),
        "omitted": lambda X, y, **_: lc.laplace("y ~ age", X.assign(y=y)),
    }
    aucs = lc.cross_validate(X, y, methods=methods, folds=3, seed=0).summary()["auc"]
    assert aucs["dict"] == pytest.approx(aucs["omitted"], abs=0.005)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"arsenik": SCEPTICAL}, "no coefficient or term 'arsenik'"),
        ({0: SCEPTICAL}, "key of prior="),
        ({"group": TIGHT, "group[T.other]": TIGHT}, "the same coefficients"),
        ({"arsenic": 0.35}, r"prior\['arsenic'\] must be"),
        ({"arsenic": lc.Ridge(1)}, r"prior\['arsenic'\] must be"),
        ({"arsenic": lc.Normal(0, 1, intercept=lc.Flat())}, "key 'Intercept'"),
        ({"arsenic": lc.Normal(0, [1, 2])}, "one value for each of 1"),
        ({"arsenic": lc.Normal({"group": 1}, 1)}, "has another prior"),
    ],
)
def test_invalid_entry_is_refused(prior, message):
    with pytest.raises(ValueError, match=message):
        lc.laplace("switch ~ arsenic + group", load_wells(), prior=prior)
