"""The optimality conditions on seeded hard problems, checked independently of the core."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import logitcore as lc
from support import read_hard_case, read_hard_cases
from support.optimality import compute_scales, compute_violation, simulate_outcome


def simulate_hard_design(rng):
    """Duplicate, constant, rare, skewed and correlated columns, perhaps more than rows."""
    row_count, column_count = rng.choice([15, 40, 150]), rng.choice([3, 12, 60])
    columns = [rng.normal(size=row_count)]
    while len(columns) < column_count:
        candidates = [
            rng.normal(size=row_count) * 10.0 ** rng.integers(-3, 4),
            1.0 * (rng.random(row_count) < rng.choice([0.05, 0.5])),
            rng.lognormal(sigma=0.7, size=row_count),
            columns[0] + 0.01 * rng.normal(size=row_count),
            columns[rng.integers(len(columns))],
            np.full(row_count, 3.0),
        ]
        columns.append(candidates[rng.integers(len(candidates))])
    return np.column_stack(columns)


@pytest.mark.parametrize("seed", range(60))
def test_path_is_optimal_on_hard_designs(seed):
    rng = np.random.default_rng(seed)
    X = simulate_hard_design(rng)
    y = simulate_outcome(X, rng, signal=rng.choice([0.5, 3, 1000]))
    l1_ratio, link = rng.choice([1, 1, 0.5, 0]), str(rng.choice(["logit", "probit", "cloglog"]))
    options = {"link": link, "offset": rng.normal(size=len(y)) * (seed % 2)}
    weights = rng.integers(1, 4, len(y)) if seed % 3 == 0 else np.ones(len(y))
    factors = rng.choice([0.5, 1, 3], X.shape[1])
    lower, upper = np.full((2, 1 + X.shape[1]), [[-np.inf], [np.inf]])
    if seed % 4 == 0:
        lower[1::2], upper[1::3] = 0, 0.3
        lower[1] = 0.1
    if seed % 12 == 0:
        lower[0], upper[0] = -0.5, 0.25
    names = ["Intercept", *(f"x{j}" for j in range(X.shape[1]))]
    path = lc.fit_path(
        X,
        y,
        l1_ratio=l1_ratio,
        strengths=15,
        weights=weights,
        factors=dict(zip(names[1:], factors, strict=True)),
        bounds=dict(zip(names, zip(lower, upper, strict=True), strict=True)),
        **options,
    )
    assert path.converged
    options |= {"weights": weights, "factors": factors, "bounds": (lower, upper)}
    for strength, coef in path.coef.iterrows():
        assert compute_violation(X, y, coef, strength, l1_ratio, **options) < 1e-7
    assert compute_violation(X, y, path.fit(strength).coef, strength, l1_ratio, **options) < 1e-7


@pytest.mark.parametrize(
    ("shape", "density", "l1_ratio"),
    [
        ((80, 2000), 1, 1),
        ((80, 1500), 1, 0),
        ((1200, 300), 1, 0.7),
        ((1500, 2500), 0.006, 1),
        ((1000, 2000), 0.006, 0.1),
    ],
)
def test_path_is_optimal_on_wide_and_sparse_designs(shape, density, l1_ratio):
    rng = np.random.default_rng(0)
    X = rng.uniform(0.5, 2, shape) * (rng.random(shape) < density)
    y = simulate_outcome(X, rng, signal=2)
    predictors = X if density == 1 else sparse.csr_array(X)
    path = lc.fit_path(predictors, y, l1_ratio=l1_ratio, strengths=20)
    coefficients = path.coef.to_numpy()
    assert l1_ratio == 0 or (not coefficients[0, 1:].any() and coefficients[1, 1:].any())
    for k in (1, 10, 19):
        assert compute_violation(X, y, coefficients[k], path.strengths[k], l1_ratio) < 1e-8
    fit = lc.fit(predictors, y, penalty=lc.ElasticNet(path.strengths[12], l1_ratio))
    assert compute_violation(X, y, fit.coef, fit.strength, l1_ratio) < 1e-8


def test_large_path_meets_its_looser_tolerance():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(200, 3000))
    y = simulate_outcome(X, rng)
    for strength, coef in lc.fit_path(X, y, strengths=40).coef[::6].iterrows():
        assert compute_violation(X, y, coef, strength) < 2e-6


@pytest.mark.parametrize(("shape", "density"), [((60, 100), 1), ((1500, 1500), 0.01)])
def test_multinomial_ridge_is_stationary(shape, density):
    """The ridge's effects sum to 0 over the levels, so the contrasts determine them."""
    rng = np.random.default_rng(0)
    X = rng.uniform(0.5, 2, shape) * (rng.random(shape) < density)
    y = (X[:, :4] + rng.gumbel(size=(len(X), 4))).argmax(axis=1)
    penalty = lc.ElasticNet(0.05, l1_ratio=0)
    fit = lc.fit(sparse.csr_array(X), y, family="multinomial", penalty=penalty)
    effects = np.column_stack([np.zeros(1 + X.shape[1]), fit.coef])
    effects -= effects.mean(axis=1, keepdims=True)
    residuals = np.eye(4)[y] - special.softmax(effects[0] + X @ effects[1:], axis=1)
    expected = 0.05 * effects[1:] * compute_scales(X)[:, None] ** 2
    assert_allclose(X.T @ residuals / len(X), expected, atol=1e-9)
    assert_allclose(residuals.mean(axis=0), 0, atol=1e-9)


def test_sparse_multinomial_lasso_is_optimal():
    rng = np.random.default_rng(0)
    X = rng.uniform(0.5, 2, (1500, 1500)) * (rng.random((1500, 1500)) < 0.01)
    y = (X[:, :3] + rng.gumbel(size=(len(X), 3))).argmax(axis=1)
    fit = lc.fit(sparse.csr_array(X), y, family="multinomial", penalty=lc.Lasso(0.006))
    effects = np.column_stack([np.zeros(1 + X.shape[1]), fit.coef])
    effects -= np.median(effects, axis=1, keepdims=True)  # This minimises the L1 norm.
    residuals = np.eye(3)[y] - special.softmax(effects[0] + X @ effects[1:], axis=1)
    slopes, signs = X.T @ residuals / len(X) / compute_scales(X)[:, None], np.sign(effects[1:])
    assert np.count_nonzero(signs) > 1000
    assert_allclose(slopes[signs != 0], 0.006 * signs[signs != 0], atol=1e-9)
    assert np.abs(slopes).max() < 0.006 + 1e-9


@pytest.mark.parametrize("code", [1e6, -1e6, 1e12])
@pytest.mark.parametrize("outcome", [0, 1])
def test_gross_outlier_does_not_stop_convergence(code, outcome):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = 1.0 * (X @ [1, 1, 0] + rng.logistic(size=300) > 0)
    X[0, 0], y[0] = code, outcome
    fit = lc.fit(X, y, penalty=lc.Lasso(0.01))
    assert fit.converged
    if (code > 0) == outcome:  # The row is fitted perfectly, and only counts in the mean.
        expected = lc.fit(X[1:], y[1:], penalty=lc.Lasso(0.01 * 300 / 299)).coef
        assert_allclose(fit.coef, expected, atol=0.002)
    else:
        assert abs(fit.coef["x0"] * code) < 50


@pytest.mark.parametrize("name", ["epoch_milliseconds", "tiny_units", "year_and_square"])
def test_zero_strength_is_maximum_likelihood(name):
    formula, data = read_hard_cases()[name]["formula"], read_hard_case(name)
    fit = lc.fit(formula, data, penalty=lc.Lasso(0))
    assert fit.loglik == pytest.approx(lc.fit(formula, data).loglik, abs=1e-6)


def test_results_do_not_depend_on_thread_count():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 50))
    y = simulate_outcome(X, rng)
    first, second = (lc.fit(X, y, penalty=lc.Lasso(folds=3), threads=k) for k in (1, 2))
    assert_array_equal(first.coef, second.coef)
    assert_array_equal(first.cv_results, second.cv_results)


def test_unpenalized_separating_column_is_refused():
    X = np.column_stack([np.arange(20) < 3, np.sin(np.arange(20))])
    y = (np.arange(20) < 3) | (np.arange(20) % 2 == 0)
    penalty = lc.Lasso(0.01, factors={"x0": 0})
    with pytest.raises(lc.DataError, match=r"unpenalised terms \(x0\) separate"):
        lc.fit(X, y, penalty=penalty)
    assert lc.fit(X, y, penalty=penalty, bounds={"x0": (None, 5)}).coef["x0"] == 5


def test_unreachable_tolerance_warns():
    X = np.random.default_rng(0).normal(size=(50, 3))
    y = X[:, 0] + X[:, 1] > 0
    with pytest.warns(lc.ConvergenceWarning, match="did not converge"):
        fit = lc.fit(X, y, penalty=lc.Lasso(0.01), link="cloglog", offset=1e100 * X[:, 2])
    assert not fit.converged
    assert "NOT CONVERGED" in repr(fit)
