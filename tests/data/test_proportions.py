"""An outcome that is a proportion of its trials."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc


def simulate_counts(seed, max_trials):
    rng = np.random.default_rng(seed)
    trials, x = rng.integers(1, max_trials, 60), rng.normal(size=60)
    counts = rng.binomial(trials, 1 / (1 + np.exp(1 - 2 * x)))
    return pd.DataFrame({"x": x, "n": trials, "s": counts, "p": counts / trials})


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    ("template", "max_trials"),
    [("{!r}", 100_000), ("{:.2f}", 100), ("{:.4f}", 10_000), ("{:.3g}", 1000), ("{:.1f}", 10)],
)
def test_proportions_give_the_fit_of_their_counts(seed, dtype, template, max_trials):
    data = simulate_counts(seed, max_trials)
    data["p"] = data["p"].map(template.format).astype(dtype)
    fit, expected = (lc.fit(f"{name} ~ x", data, trials="n") for name in "ps")
    assert fit.summary().equals(expected.summary())
    assert fit.loglik == expected.loglik


def test_computed_and_vector_proportions_are_accepted():
    data = simulate_counts(0, 50)
    data.loc[0, ["n", "s", "p"]] = 0, 0, np.nan
    expected = lc.fit("s ~ x", data, trials="n").coef
    assert_allclose(lc.fit("I(s / n) ~ x", data, trials="n").coef, expected)
    assert_allclose(lc.fit(data[["x"]], data["p"], trials=data["n"]).coef, expected)


def test_rare_proportions_are_not_rounded_to_zero():
    fit = lc.fit("p ~ 1", {"p": [2e-6, 4e-6], "n": [10**6, 10**6]}, trials="n")
    assert_allclose(fit.predict(), 3e-6)


def test_zeros_and_ones_remain_counts():
    fit = lc.fit("s ~ 1", {"s": [0, 1, 1 - 1e-7], "n": [4, 3, 3]}, trials="n")
    assert_allclose(fit.predict(), 0.2)


@pytest.mark.parametrize(
    ("outcome", "trials", "message"),
    [
        ([0.33, 0.5], [1001, 10], "too few digits"),
        ([0.5, 0.25], [3, 4], "even allowing for rounding"),
        ([0.123456789, 0.5], [10, 10], "even allowing for rounding"),
        ([-0.5, 0.5], [2, 2], "negative"),
        ([0.5, 2], [4, 4], "in every row a proportion"),
        ([12.5, 50], [80, 80], "in every row a proportion"),
        ([0.5, 0.5], [2.5, 2], "trials is not a whole number"),
    ],
)
def test_ambiguous_outcome_is_rejected(outcome, trials, message):
    with pytest.raises(lc.DataError, match=message):
        lc.fit("p ~ 1", {"p": outcome, "n": trials}, trials="n")


@pytest.mark.parametrize("folds", [2, np.arange(60) % 2])
def test_cross_validation_of_proportions_equals_that_of_counts(folds):
    data = simulate_counts(0, 50)
    data.loc[::2, "s"] = data["n"] * (np.arange(60) % 3 == 0)  # This fold has only 0 and 1.
    data["p"] = (data["s"] / data["n"]).round(2)
    original, options = data.copy(), {"trials": "n", "folds": folds, "seed": 0}
    expected = lc.cross_validate("s ~ x", data, ["ml"], **options).summary()
    for arguments in (("p ~ x", data), (data[["x", "n"]], data["p"])):
        actual = lc.cross_validate(*arguments, ["ml"], **options).summary()
        assert_allclose(actual[["auc", "brier"]], expected[["auc", "brier"]])
    assert data.equals(original)


def test_percentages_are_refused_with_a_hint():
    table = {"percent": [20, 50, 70], "dose": [1, 2, 3], "size": [10, 10, 10]}
    with pytest.raises(lc.DataError, match="divide it by 100"):
        lc.fit("percent ~ dose", table, trials="size")
