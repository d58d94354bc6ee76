"""Fits that eliminate their largest factor, against dense fits and closed forms."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special

import logitcore as lc

FAMILIES = {
    "logit": {},
    "probit": {"link": "probit"},
    "multinomial": {"family": "multinomial"},
    "adjacent": {"family": "adjacent", "parallel": False},
    "cumulative": {"family": "cumulative"},
}


def make_table(level_counts, outcome_level_count=2, row_count=3000):
    """Every level of `g` and `h` has every outcome. `h` is nearly nested in `g`."""
    rng = np.random.default_rng(0)
    g = np.arange(row_count) % level_counts[0]
    h = (g + rng.integers(3, size=row_count)) % level_counts[1]
    x = rng.standard_normal(row_count)
    y = np.digitize(x / 2 + np.sin(g) / 2 + rng.logistic(size=row_count), [-0.5, 0.8])
    y[: 3 * level_counts[0]] = np.arange(3).repeat(level_counts[0])
    factors = {"g": pd.Categorical(g), "h": pd.Categorical(h)}
    return pd.DataFrame({"y": y.clip(max=outcome_level_count - 1), "x": 3 + x, **factors})


@pytest.fixture
def fit_both(set_storage):
    """Return a function that fits with dense storage, and then with elimination."""

    def fit_with_each_storage(*arguments, **options):
        for storage in "dense", "compressed":
            set_storage(storage)
            yield lc.fit(*arguments, **options)

    return fit_with_each_storage


@pytest.mark.parametrize("formula", ["y ~ x + g + h", "y ~ h + g * x", "y ~ 0 + g"])
@pytest.mark.parametrize("family", FAMILIES)
def test_elimination_matches_the_dense_fit(family, formula, fit_both):
    options = FAMILIES[family]
    if "0" in formula and family == "cumulative":
        formula = "y ~ g"
    table = make_table((20, 6), 3 if "family" in options else 2)
    weights = 1 + np.arange(len(table)) % 3
    expected, fit = fit_both(formula, table, weights=weights, **options)
    np.testing.assert_allclose(fit.summary(), expected.summary(), atol=1e-7)
    np.testing.assert_allclose(fit.cov, expected.cov, atol=1e-8)
    assert fit.wald_test("g").statistic == pytest.approx(expected.wald_test("g").statistic)
    for kind in "link", "response":
        actual, dense = (x.predict(table[:50], kind, interval=0.9) for x in (fit, expected))
        np.testing.assert_allclose(actual, dense, atol=1e-7)


@pytest.mark.parametrize("family", ["logit", "multinomial", "cumulative"])
def test_sparse_border_matches_the_dense_fit(family, fit_both):
    options = FAMILIES[family]
    table = make_table((120, 100), 3 if options else 2, row_count=3600)
    expected, fit = fit_both("y ~ h + x + g", table, **options)
    assert not fit.separated
    np.testing.assert_allclose(fit.summary(), expected.summary(), atol=1e-6)


def test_row_statistics_match_the_dense_fit(fit_both):
    table = make_table((20, 6))
    expected, fit = fit_both("y ~ x + g + h", table)
    np.testing.assert_allclose(fit.influence(), expected.influence(), rtol=1e-6)
    np.testing.assert_allclose(fit.vif(), expected.vif(), rtol=1e-6)
    new = pd.DataFrame({"x": [1.0, 2], "g": [99, 3], "h": [1, 2]})
    actual, dense = (x.predict(new, interval=0.9, unseen="average") for x in (fit, expected))
    np.testing.assert_allclose(actual, dense, rtol=1e-6)
    for options in {"cov": "HC3"}, {"cluster": np.arange(len(table)) % 37}:
        expected, fit = fit_both("y ~ x + g + h", table, **options)
        np.testing.assert_allclose(fit.summary(), expected.summary(), rtol=1e-6)


@pytest.mark.parametrize("level_counts", [(300, 40), (2000, 500)])
def test_result_does_not_depend_on_the_thread_count(level_counts):
    table = make_table(level_counts, row_count=100_000)
    serial, parallel = (
        lc.fit("y ~ x + g + h", table, penalty=lc.Ridge(1), threads=count) for count in (1, 3)
    )
    np.testing.assert_array_equal(serial.summary(), parallel.summary())


def test_wide_factor_matches_its_closed_form(tmp_path):
    level_count = 12_000
    events = 1 + np.arange(level_count) % 7
    table = pd.DataFrame({"y": events, "g": pd.Categorical(np.arange(level_count))})
    fit = lc.fit("y ~ g", table, trials=np.full(level_count, 9))
    logits, variances = special.logit(events / 9), 1 / events + 1 / (9 - events)
    fit.save(tmp_path / "fit")
    for result in fit, lc.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit)):
        np.testing.assert_allclose(result.coef[1:], logits[1:] - logits[0], atol=1e-8)
        np.testing.assert_allclose(result.se[1:] ** 2, variances[1:] + variances[0], rtol=1e-7)
        links = result.predict(table[:5], "link", interval=special.erf(0.5**0.5))
        np.testing.assert_allclose((links["upper"] - logits[:5]) ** 2, variances[:5], rtol=1e-6)
        test = result.wald_test({"g[T.1]": 1, "g[T.2]": -1})
        assert test.statistic == pytest.approx((logits[1] - logits[2]) ** 2 / variances[1:3].sum())


def test_only_the_largest_factor_is_exempt_from_the_dense_limit():
    codes = np.arange(24_000)
    table = pd.DataFrame({"g": codes % 12_000, "h": codes // 2}, dtype="category")
    with pytest.raises(lc.DataError, match=r"12,000 coefficients besides .* 1\.2 GB.*Ridge"):
        lc.fit(table, codes % 2)
    with pytest.raises(lc.DataError, match="limit"):
        lc.laplace(table[["g"]], codes % 2)


def test_vif_of_a_wide_factor_is_finite():
    """Each determinant in the definition is beyond the range of a double."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": np.arange(1600) // 4, "x": rng.normal(size=1600)})
    table = table.assign(y=np.arange(1600) % 2, w=np.where(table.g == 0, 1, 100))
    fit = lc.fit("y ~ C(g) + x", table, weights="w")
    # With two terms, both have the VIF of the single column x.
    covariance = fit.cov.to_numpy()[1:, 1:]
    np.testing.assert_allclose(fit.vif(), covariance[-1, -1] * np.linalg.inv(covariance)[-1, -1])
