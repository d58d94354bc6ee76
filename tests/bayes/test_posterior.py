"""Posterior summaries, against NumPy computations on the same draws."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

import logitcore as lc
from support.quadrature import LOG_PROBABILITIES, Problem


def pool_draws(posterior):
    return posterior.draws.reshape(-1, len(posterior.names))


def build_design(data):
    return np.column_stack([np.ones(len(data)), data["arsenic"], data["distance"]])


@pytest.mark.parametrize(
    ("loss", "options", "cost"),
    [
        ("quadratic", {}, lambda error, b: error**2),
        ("quadratic", {"weight": np.exp}, lambda error, b: np.exp(b) * error**2),
        ("absolute", {}, lambda error, b: np.abs(error)),
        ("piecewise", {"k1": 1, "k2": 4}, lambda error, b: np.maximum(error, -4 * error)),
        ("linex", {"c": np.int64(-9)}, lambda error, b: np.expm1(-9 * error) + 9 * error),
    ],
)
def test_point_estimates_minimise_expected_loss(posterior, loss, options, cost):
    draws, estimate = pool_draws(posterior), posterior.estimate(loss, **options).to_numpy()
    step = draws.std(axis=0) / 50
    lower_loss, estimate_loss, upper_loss = (
        cost(estimate + k * step - draws, draws).mean(axis=0) for k in (-1, 0, 1)
    )
    assert (estimate_loss < np.minimum(lower_loss, upper_loss)).all()


def test_zero_one_loss_gives_mode(posterior, wells):
    assert_allclose(
        posterior.estimate("0-1"), lc.laplace("switch ~ arsenic + distance", wells).coef
    )


def test_intervals_probabilities_and_odds_ratios_match_draws(posterior):
    draws = pool_draws(posterior)
    limits = np.quantile(draws, [0.05, 0.95], axis=0).T
    assert_allclose(posterior.interval(0.9), limits)
    assert (np.diff(posterior.hpd(0.9)) <= np.diff(limits)).all()
    assert posterior.prob("arsenic", *limits[1]) == pytest.approx(0.9, abs=1e-3)
    assert posterior.prob("distance", upper=0) == (draws[:, 2] <= 0).mean()
    ratios = np.exp(np.quantile(100 * draws[:, 2], [0.5, 0.025, 0.975]))
    assert_allclose(posterior.odds_ratios(per={"distance": 100}).loc["distance"], ratios)


@pytest.mark.parametrize("link", LOG_PROBABILITIES)
def test_predictions_match_draws(wells, link):
    data = wells.assign(o=wells["education"] / 20)
    posterior = lc.mcmc("switch ~ arsenic + distance", data, 1003, link=link, offset="o", seed=0)
    new_rows = data.head(29).copy()
    new_rows.loc[new_rows.index[3], "arsenic"] = np.nan
    eta = pool_draws(posterior) @ build_design(new_rows).T + new_rows["o"].to_numpy()
    risks = np.exp(LOG_PROBABILITIES[link](eta)[0])

    assert_allclose(posterior.predict(new_rows), risks.mean(axis=0))
    assert_allclose(posterior.predict(new_rows, "link"), eta.mean(axis=0))
    expected = np.quantile(risks, [0.5, 0.1, 0.9], axis=0).T
    assert_allclose(posterior.predict(new_rows, interval=0.8, stat="median"), expected)
    assert_allclose(posterior.predict_draws(new_rows), risks.reshape(4, -1, 29))
    assert_allclose(posterior.predict(), posterior.predict(data))


def test_marginal_effects_match_draws(posterior, wells):
    risks = expit(pool_draws(posterior) @ build_design(wells).T)
    effects = (risks * (1 - risks)).mean(axis=1) * pool_draws(posterior)[:, 1]
    expected = [effects.mean(), effects.std(), *np.quantile(effects, [0.025, 0.975])]
    assert_allclose(posterior.margins().loc["arsenic"], expected, rtol=1e-6)


@pytest.mark.parametrize("method", ["predict", "loo", "margins"])
def test_peak_memory_is_below_rows_by_draws_matrix(posterior, method):
    tracemalloc.start()
    getattr(posterior, method)()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 8 * posterior.nobs * len(pool_draws(posterior)) / 10


@pytest.mark.parametrize("link", LOG_PROBABILITIES)
def test_loo_of_binomial_counts_matches_quadrature(link):
    x, successes = [0, 1] * 10, np.arange(20) % 3

    def compute_log_evidence(rows):
        """Aggregate the rows at each x, and correct for their binomial coefficients."""
        y = [int(successes[rows][np.equal(x, level)[rows]].sum()) for level in (0, 1)]
        n = [2 * int(np.equal(x, level)[rows].sum()) for level in (0, 1)]
        pooled_coefficients = np.log(stats.binom.pmf(y, n, 0.5) * 2.0 ** np.array(n)).sum()
        evidence = Problem([0, 1], y, n, link=link, reach=8).log_evidence()
        return evidence - pooled_coefficients + np.log(2) * (successes[rows] == 1).sum()

    full_evidence = compute_log_evidence(np.arange(20))
    expected = [full_evidence - compute_log_evidence(np.arange(20) != row) for row in range(3)]
    loo = Problem(x, successes, [2] * 20, link=link).sample(iters=10_000, seed=0).loo()
    assert_allclose(loo.pointwise[:3], expected, atol=0.03)
    assert loo.elpd == pytest.approx(loo.pointwise.sum())


def test_loo_warns_for_influential_row():
    X, y = np.eye(12)[:, :1], np.arange(12) % 2
    with pytest.warns(lc.ConvergenceWarning, match="Pareto k"):
        lc.mcmc(X, y, prior=lc.Normal(0, 10), seed=0).loo()


def test_bayes_factor_matches_quadrature():
    problem = Problem([0, 1], [5, 16], [25, 25], reach=10)
    # With both rows at x = 0 the slope integrates out, which leaves the model without it.
    null = Problem([0, 0], problem.successes, problem.trials, reach=15)
    factor = lc.bayes_factor(problem.sample(seed=0), null.sample(seed=0))
    assert abs(factor.log - (problem.log_evidence() - null.log_evidence())) < 5 * factor.log_mcse
    assert factor == pytest.approx(np.exp(factor.log))
    assert factor.reading == "very strong, in favour of the first model"
    assert pickle.loads(pickle.dumps(factor)).log_mcse == factor.log_mcse


def test_bayes_factor_requires_same_rows(posterior, wells):
    with pytest.raises(lc.DataError, match="different rows"):
        lc.bayes_factor(posterior, lc.laplace("switch ~ arsenic", wells.iloc[1:]))


def test_pickle_preserves_predictions_and_report(posterior):
    unpickled = pickle.loads(pickle.dumps(posterior))
    assert_array_equal(unpickled.predict(), posterior.predict())
    assert unpickled.log_marginal_likelihood() == posterior.log_marginal_likelihood()
    assert str(unpickled) == str(posterior)
    for expected_text in (posterior.sampler, "Normal(0, 2.5", "(the default)", "R-hat", "seed 0"):
        assert expected_text in str(posterior)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: p.estimate("huber"), "loss must be one of"),
        (lambda p: p.estimate("linex"), "c must be"),
        (lambda p: p.estimate("absolute", c=1), "does not apply"),
        (lambda p: p.estimate("piecewise", k1=1), "k2 must be"),
        (lambda p: p.estimate(weight=np.negative), "non-negative"),
        (lambda p: p.prob("height", 0), "height"),
        (lambda p: p.prob("arsenic", 1, 0), "must not exceed"),
        (lambda p: p.hpd(95), "between 0 and 1"),
        (lambda p: p.predict(stat="mode"), "stat must be one of"),
        (lambda p: lc.bayes_factor(p, 1), "must be results"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_arguments_raise_value_error(posterior, call, message):
    with pytest.raises(ValueError, match=message):
        call(posterior)
