"""No result depends on units, reference levels, storage or the form of the weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import logitcore as lc
from support.optimality import compute_violation

PENALTIES = [lc.Lasso(0.01), lc.ElasticNet(0.01)]
FORMULAS = [
    "y ~ x + z + sex + g + h",
    "y ~ z * g + x * sex",
    "y ~ g * h + sex",
    "y ~ z * g * sex",
    "y ~ g + g:h + z:sex",
    "y ~ 0 + g + h + sex + z",
    "y ~ bs(x, df=3) * g",
]


def reverse_levels(table, names):
    return table.assign(
        **{k: pd.Categorical(table[k], sorted(set(table[k]), reverse=True)) for k in names}
    )


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("penalty", PENALTIES, ids=repr)
def test_reference_levels_do_not_matter(table, formula, penalty, storage):
    first = lc.fit(formula, table, penalty=penalty)
    second = lc.fit(formula, reverse_levels(table, ["sex", "g", "h"]), penalty=penalty)
    assert first.names != second.names
    assert_allclose(first.predict(table), second.predict(table), atol=1e-7)
    assert first.penalized_loglik == pytest.approx(second.penalized_loglik, abs=1e-8)
    # The reported coefficients give the likelihood that the solver computed in its own columns.
    p = first.predict(table)
    assert np.log(np.where(table["y"], p, 1 - p)).sum() == pytest.approx(first.loglik, abs=1e-8)
    assert first.selected == second.selected


@pytest.mark.parametrize("coding", ["contr.sum", "contr.helmert", "contr.poly"])
def test_contrasts_do_not_matter(table, coding):
    expected = lc.fit("y ~ z * g", table, penalty=lc.Lasso(0.01)).predict()
    fit = lc.fit(f"y ~ z * C(g, {coding})", table, penalty=lc.Lasso(0.01))
    assert_allclose(fit.predict(), expected, atol=1e-7)


def test_factor_is_penalized_as_all_its_indicators(table, storage):
    indicators = pd.get_dummies(table[["x", "g", "h"]], dtype=float)
    expected = lc.fit(indicators, table["y"], penalty=lc.ElasticNet(0.01))
    assert compute_violation(indicators.to_numpy(), table["y"], expected.coef, 0.01, 0.5) < 1e-9
    fit = lc.fit("y ~ x + g + h", table, penalty=lc.ElasticNet(0.01))
    assert_allclose(fit.predict(), expected.predict(), atol=1e-8)


def test_l1_ratio_of_zero_is_the_ridge(table):
    formula = "y ~ x + z + sex + g + h"
    expected = lc.fit(formula, table, penalty=lc.Ridge(4)).coef
    fit = lc.fit(formula, table, penalty=lc.ElasticNet(4 / len(table), l1_ratio=0))
    assert_allclose(fit.coef, expected, atol=1e-7)
    assert_allclose(fit.ridge_constants, 4)


def test_zeros_are_exact_with_interactions(table):
    X = table[["x", "z", "noise"]].assign(
        xz=table["x"] * table["z"], square=table["noise"] ** 2 / 10
    )
    path = lc.fit_path("y ~ x + z + noise + x:z + I(noise**2 / 10)", table, strengths=12)
    coefficients = path.coef[["Intercept", "x", "z", "noise", "x:z", "I(noise ** 2 / 10)"]]
    for strength, coef in coefficients.iterrows():
        assert compute_violation(X.to_numpy(), table["y"], coef, strength) < 1e-7
    assert ((coefficients["noise"] == 0) & (coefficients.iloc[:, -1] != 0)).any()


def test_units_do_not_matter(table):
    converted = table.assign(x=1e6 * table["x"] + 1e9, z=-1e-7 * table["z"])
    formula = "y ~ x + z * noise + g"
    first, second = (lc.fit(formula, x, penalty=lc.Lasso(folds=3)) for x in (table, converted))
    assert_allclose(first.cv_results, second.cv_results, atol=1e-7)
    assert_allclose(first.predict(), second.predict(), atol=1e-7)


def test_outcome_coding_does_not_matter(table):
    options = {"penalty": lc.Lasso(folds=4), "family": "multinomial"}
    first = lc.fit("vote ~ x + z + g", table, **options)
    second = lc.fit("vote ~ x + z + g", table, levels=["right", "left", "mid"], **options)
    assert first.strength == pytest.approx(second.strength)
    assert_allclose(first.predict(), second.predict()[first.levels], atol=1e-7)
    first, second = (lc.fit("y ~ x + g", table, penalty=lc.Lasso(), event=k) for k in (0, 1))
    assert_allclose(first.coef, -second.coef, atol=1e-7)


def test_frequency_weights_are_repeated_rows(table):
    counts = np.random.default_rng(0).integers(0, 4, len(table))
    formula, penalty = "y ~ x + noise + g", lc.Lasso(folds=4)
    expected = lc.fit(formula, table.loc[table.index.repeat(counts)], penalty=penalty)
    fit = lc.fit(formula, table, penalty=penalty, weights=counts)
    assert_allclose(fit.cv_results, expected.cv_results, atol=1e-8)
    assert_allclose(fit.coef, expected.coef, atol=1e-7)


def test_trials_are_repeated_rows(table):
    table = table.assign(x=table["x"].round(-1))
    grouped = table.groupby(["x", "g"])["y"].agg(y="sum", n="size").reset_index()
    fit = lc.fit("y ~ x + g", grouped, trials="n", penalty=lc.Lasso(0.01))
    assert_allclose(fit.coef, lc.fit("y ~ x + g", table, penalty=lc.Lasso(0.01)).coef, atol=1e-8)


def test_scale_of_sampling_weights_does_not_matter(table):
    weights = np.random.default_rng(0).lognormal(size=len(table))
    first, second = (
        lc.fit("y ~ x + z + g", table, penalty=lc.Lasso(folds=3), sampling_weights=scale * weights)
        for scale in (1e-4, 1e4)
    )
    assert_allclose(first.cv_results, second.cv_results, atol=1e-8)
    assert_allclose(first.coef, second.coef, atol=1e-8)


@pytest.mark.parametrize("intercept", [True, False])
def test_sparse_input_equals_dense_input(intercept):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(300, 90)) * (rng.random((300, 90)) < np.linspace(0.9, 0, 90) ** 4)
    X[:, 10:20] = X[:, 10:20] > 0
    y = X[:, :3] @ [1, -1, 1] + rng.logistic(size=300) > 0.5
    options = {"penalty": lc.ElasticNet(folds=3), "intercept": intercept}
    expected, fit = (lc.fit(x, y, **options) for x in (X, sparse.csr_array(X)))
    assert_allclose(fit.cv_results["log_loss"], expected.cv_results["log_loss"], rtol=1e-6)
    assert_allclose(fit.coef, expected.coef, atol=1e-7)
    assert_allclose(fit.predict(sparse.csr_array(X)), expected.predict(X), atol=1e-7)
