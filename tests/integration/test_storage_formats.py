"""The coded, sparse and dense forms of one table give the same results."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import logitcore as lc
from support.monte_carlo import SAMPLERS, assert_same_mean

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RIGHT_SIDES = [
    "x + g + h",
    "0 + g + x",
    "g * h + amount",
    "g * x + h",
    "g + g:year",
    "g * ns(x, 2)",
    "C(g, contr.sum) * male + h",
    "h * male * amount",
    "g + region + x",  # The regions are sets of levels of g, so they are aliased.
    "x + I(x**2) + h:x + g",
]
FAMILIES = ["multinomial", "cumulative", "adjacent"]


def make_table(seed, row_count=500, is_irregular=False):
    """An irregular table has an outlier, separated levels and empty cells."""
    rng = np.random.default_rng(seed)
    frequencies = np.array([8, 6, 5, 4, 3, 0.2, 0.1] if is_irregular else [1.0] * 7)
    codes = rng.choice(7, row_count, p=frequencies / frequencies.sum())
    table = pd.DataFrame(
        {
            "g": np.array(list("abcdefg"))[codes],
            "region": np.where(codes < 3, "north", "south"),
            "h": rng.choice(list("uvw"), row_count),
            "male": rng.integers(0, 2, row_count),
            "x": rng.normal(size=row_count),
            "amount": rng.lognormal(size=row_count),
            "year": rng.integers(2000, 2020, row_count),
            "w": rng.integers(1, 4, row_count),
            "exposure": rng.normal(0, 0.3, row_count),
            "site": rng.integers(0, 25, row_count),
        }
    )
    eta = 0.5 * table.x + 0.2 * codes - 0.7 + rng.logistic(size=row_count)
    table["y"], table["grade"] = 1 * (eta > 0), np.digitize(eta, [-1, 1])
    if is_irregular:
        table.loc[codes == 6, ["y", "grade"]] = 0
        table.loc[3, "amount"], table.loc[5, "x"] = 1e5, np.nan
    return table


def get_design(result):
    return result.get_training_data("a test").model.likelihood.design


@pytest.fixture
def compute_both(set_storage):
    """Return a function that calls its argument with compressed and then dense storage."""

    def compute(function):
        set_storage("compressed")
        compressed = function()
        set_storage("dense")
        dense = function()
        assert not get_design(compressed).is_dense
        assert get_design(dense).is_dense
        return compressed, dense

    return compute


def assert_same(results, *getters, rtol=1e-6):
    for get_values in getters:
        actual, expected = (np.asarray(get_values(result), dtype=float) for result in results)
        assert_allclose(actual, expected, rtol=rtol, atol=rtol / 10)


def assert_same_fit(fits, new):
    assert (fits[0].aliased, fits[0].separated) == (fits[1].aliased, fits[1].separated)
    assert_same(
        fits,
        lambda fit: fit.summary(),
        lambda fit: [fit.loglik, fit.aic, fit.rank, fit.effective_df, fit.null_deviance],
        lambda fit: fit.predict(),
        lambda fit: fit.predict(new, interval=0.9),
        lambda fit: pickle.loads(pickle.dumps(fit)).predict(),
    )


@pytest.mark.parametrize("is_irregular", [False, True])
@pytest.mark.parametrize(("seed", "right_side"), list(enumerate(RIGHT_SIDES)))
def test_fit_is_independent_of_storage(compute_both, seed, right_side, is_irregular):
    table = make_table(seed, is_irregular=is_irregular)
    options = [{}, {"weights": "w", "offset": "exposure"}, {"link": "probit"}][seed % 3]
    fits = compute_both(lambda: lc.fit(f"y ~ {right_side}", table, **options))
    assert_same_fit(fits, table.assign(h=table.h[::-1].to_numpy()))
    assert_same(fits, lc.Fit.margins, lc.Fit.drop1, lc.Fit.influence, lambda fit: fit.cov)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "firth"},
        {"penalty": lc.Ridge(3)},
        {"penalty": lc.Ridge("hk"), "weights": "w"},
        {"cov": "HC3"},
        {"cluster": "site"},
        {"sampling_weights": "w"},
    ],
    ids=repr,
)
@pytest.mark.parametrize("right_side", RIGHT_SIDES[:4] + RIGHT_SIDES[6:9])
def test_penalties_and_covariances_are_independent_of_storage(compute_both, right_side, options):
    table = make_table(1)
    fits = compute_both(lambda: lc.fit(f"y ~ {right_side}", table, **options))
    assert_same_fit(fits, table[:50])


@pytest.mark.parametrize("is_irregular", [False, True])
@pytest.mark.parametrize("right_side", ["x + g + h", "h * x + g + region"])
@pytest.mark.parametrize("family", FAMILIES)
def test_polytomous_fit_is_independent_of_storage(compute_both, family, right_side, is_irregular):
    table = make_table(2, is_irregular=is_irregular)
    fits = compute_both(lambda: lc.fit(f"grade ~ {right_side}", table, family=family, weights="w"))
    assert_same_fit(fits, table[:50])
    assert_same(fits, lc.Fit.margins)


@pytest.mark.parametrize("criterion", ["aic", "p"])
@pytest.mark.parametrize("is_irregular", [False, True])
def test_stepwise_is_independent_of_storage(set_storage, criterion, is_irregular):
    table, fits = make_table(3, is_irregular=is_irregular), []
    for storage in ("compressed", "dense"):
        set_storage(storage)
        fits.append(lc.stepwise("y ~ g * x + h * male + amount", table, criterion, keep="g"))
    assert fits[0].terms == fits[1].terms
    assert_same_fit(fits, table[:50])
    assert_same(fits, lc.Fit.margins)


@pytest.mark.parametrize("is_irregular", [False, True])
@pytest.mark.parametrize(("seed", "right_side"), list(enumerate(RIGHT_SIDES)))
def test_prior_is_independent_of_storage(compute_both, seed, right_side, is_irregular):
    table = make_table(seed, is_irregular=is_irregular)
    options = [{}, {"weights": "w"}, {"prior": lc.Normal(0.1, 1, standardized=False)}][seed % 3]
    posteriors = compute_both(lambda: lc.laplace(f"y ~ {right_side}", table, **options))
    assert_same(posteriors, lambda x: x.coef)
    if not is_irregular:  # With an outlier, the approximation is refused.
        assert_same(posteriors, lambda x: float(x.log_marginal_likelihood()))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_posterior_is_independent_of_storage(compute_both, sampler):
    table = make_table(4, 200)
    options = {"eps": 0.4} if sampler == "metropolis" else {}
    compressed, dense = compute_both(
        lambda: lc.mcmc("y ~ h * x + amount", table, 3000, sampler=sampler, seed=0, **options)
    )
    assert_same_mean(compressed.draws, dense.draws)


def test_posterior_predictions_are_independent_of_storage(compute_both):
    table = make_table(5, 200)
    posteriors = compute_both(lambda: lc.mcmc("y ~ g + x", table, 300, 0.3, seed=0))
    assert_same(
        posteriors,
        lambda posterior: posterior.draws,
        lambda posterior: posterior.predict(table[:20], interval=0.9),
        lambda posterior: posterior.predict_draws(table[:5]),
        lambda posterior: posterior.margins(),
        lambda posterior: posterior.loo().elpd,
    )


@pytest.mark.parametrize("sampler", ["auto", "birth-death"])
@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_model_average_is_independent_of_storage(compute_both, family, sampler):
    table = make_table(6, 150)
    formula = f"{'y' if family == 'binomial' else 'grade'} ~ h * x + male + region"
    compressed, dense = compute_both(
        lambda: lc.rjmcmc(
            formula, table, 4000, family=family, sampler=sampler, prior=lc.Normal(0, 0.3), seed=0
        )
    )
    assert_same_mean(compressed.draws, dense.draws)


def make_sparse_table(seed):
    """Return counts, signed and negative columns, a nearly full one, an outlier and a zero one."""
    rng = np.random.default_rng(seed)
    X = rng.poisson(0.2, (400, 9)).astype(float)
    X[:, 1] *= rng.normal(size=400)
    X[:, 2], X[:, 3] = -X[:, 2].clip(max=1), rng.normal(2000, 5, 400) * (rng.random(400) < 0.98)
    X[7, 4], X[:, 8] = 1e4, 0
    return X, 1 * (X[:, 0] - X[:, 1] + rng.logistic(size=400) > 0), rng.integers(1, 4, 400)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_sparse_input_matches_dense_input(set_storage, seed, intercept):
    set_storage("compressed")
    X, y, weights = make_sparse_table(seed)
    forms, options = (sparse.csr_array(X), X), {"intercept": intercept}
    options["weights"] = weights if seed else None
    for penalty in (None, "firth", lc.Ridge(2)):
        fits = [lc.fit(form, y, penalty=penalty, **options) for form in forms]
        assert_same_fit(fits, forms[0][:30])
    assert_same(fits, lc.Fit.margins)
    assert_same([lc.laplace(form, y, **options) for form in forms], lambda x: x.coef)
    posteriors = [lc.laplace(form[:, :4], y, **options) for form in forms]  # without the outlier
    assert_same(posteriors, lambda x: x.coef, lambda x: float(x.log_marginal_likelihood()))


@pytest.mark.parametrize("function", [lc.mcmc, lc.rjmcmc])
def test_sparse_input_has_posterior_of_dense_input(set_storage, function):
    set_storage("compressed")
    X, y, _ = make_sparse_table(3)
    first, second = (
        function(form, y, 3000, prior=lc.Normal(0, 0.05), seed=0).draws
        for form in (sparse.csr_array(X[:, :4]), X[:, :4])
    )
    assert_same_mean(first, second)


def test_results_do_not_depend_on_the_thread_count():
    table = make_table(7, 60_000).assign(clinic=lambda x: (x.site * 13 + x.year) % 200)
    serial, parallel = (
        lc.fit("y ~ C(clinic) + g * x + h", table, threads=threads) for threads in (1, 3)
    )
    assert_array_equal(serial.summary(), parallel.summary())
