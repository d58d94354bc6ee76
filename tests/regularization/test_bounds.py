"""Bounds on coefficients, with and without a penalty."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import logitcore as lc
from support.optimality import compute_scales, compute_violation


def test_active_bound_equals_an_offset(table, storage):
    fit = lc.fit("y ~ x * z + g", table, bounds={"x": (None, 0.03), "z": (-50, 50)})
    expected = lc.fit("y ~ z + g + x:z", table, offset=0.03 * table["x"])
    assert fit.coef["x"] == 0.03
    assert fit.at_bound == ["x"]
    summary = fit.summary()
    assert_allclose(summary.loc[expected.names, list(expected.summary())], expected.summary(), 1e-6)
    assert summary.loc["x", "at_bound"]
    assert summary.loc["x", ["se", "z", "p", "lower", "upper"]].isna().all()
    assert (fit.rank, fit.aic) == (expected.rank, pytest.approx(expected.aic))
    assert_allclose(fit.predict(interval=0.9), expected.predict(interval=0.9), atol=1e-8)
    assert_allclose(fit.influence(), expected.influence(), atol=1e-7)
    assert fit.wald_test("g").statistic == pytest.approx(expected.wald_test("g").statistic)
    assert "at a bound: x" in repr(fit)
    for call in (fit.drop1, fit.lr_test, fit.vif, lambda: fit.wald_test("x")):
        with pytest.raises(ValueError, match="at its bound"):
            call()
    with pytest.raises(ValueError, match="at its bound"):
        lc.fit("y ~ x * z + g + sex", table).lr_test(fit)
    with pytest.raises(ValueError, match="profile"):
        fit.conf_int(method="profile")


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_inactive_bounds_change_nothing(table, family):
    formula = f"{'y' if family == 'binomial' else 'vote'} ~ x + z * g"
    bounds = {"x": (-1, 1), "g": (-30, None), "Intercept": (None, 100)}
    fit, expected = (lc.fit(formula, table, family=family, bounds=x) for x in (bounds, None))
    assert fit.at_bound == []
    assert_allclose(fit.summary().drop(columns="at_bound"), expected.summary(), atol=1e-7)
    options = {"family": family, "penalty": lc.Lasso(0.01)}
    fit, expected = (lc.fit(formula, table, bounds=x, **options) for x in (bounds, None))
    assert_allclose(fit.coef, expected.coef, atol=1e-6)
    assert fit.selected == expected.selected


@pytest.mark.parametrize(
    "options", [{"cov": "HC3"}, {"cluster": "h"}, {"sampling_weights": "noise"}]
)
def test_robust_errors_are_those_of_the_free_coefficients(table, options):
    fit = lc.fit("y ~ x + z + g", table, bounds={"z": (None, 0)}, **options)
    expected = lc.fit("y ~ x + g", table, **options)
    assert_allclose(
        fit.summary().loc[expected.names, list(expected.summary())], expected.summary(), 1e-6
    )
    assert np.isnan(fit.se["z"])


@pytest.mark.parametrize("penalty", [None, lc.Lasso(0.01)])
@pytest.mark.parametrize("limits", [(-1, None), (0.5, 0.5), (None, -9)])
def test_bound_on_the_intercept(table, penalty, limits):
    X = table[["x", "z", "noise"]]
    fit = lc.fit(X, table["y"], penalty=penalty, bounds={"Intercept": limits})
    assert fit.coef["Intercept"] in limits
    assert fit.at_bound == ["Intercept"]
    lower, upper = np.full((2, 4), [[-np.inf], [np.inf]])
    lower[0], upper[0] = np.nan_to_num(limits[0] or -np.inf), limits[1] or np.inf
    strength, bounds = 0.01 * bool(penalty), (lower, upper)
    assert compute_violation(X.to_numpy(), table["y"], fit.coef, strength, bounds=bounds) < 1e-7


def minimize_with_slsqp(compute_loss, size, penalized, strength, constraints):
    """Minimise over the positive and negative parts, subject to `constraints(point) >= 0`."""

    def compute_objective(parts):
        return compute_loss(parts[:size] - parts[size:]) + strength * np.tile(penalized, 2) @ parts

    return optimize.minimize(
        compute_objective,
        np.zeros(2 * size),
        method="SLSQP",
        bounds=[(0, None)] * 2 * size,
        constraints={"type": "ineq", "fun": lambda x: constraints(x[:size] - x[size:])},
        options={"ftol": 1e-14, "maxiter": 500},
    ).fun


def test_bounds_on_contrasts_keep_the_penalty_symmetric(table):
    bounds = {"g[T.b]": (-0.2, None), "g[T.c]": (0, None)}
    fit = lc.fit("y ~ g", table, penalty=lc.Lasso(0.005), bounds=bounds)
    assert fit.coef[["g[T.b]", "g[T.c]"]].tolist() == [-0.2, 0]
    design = np.column_stack([np.ones(len(table)), pd.get_dummies(table["g"], dtype=float)])
    expected = minimize_with_slsqp(
        lambda b: np.logaddexp(0, (1 - 2 * table["y"]) * (design @ b)).mean(),
        5,
        [0, 1, 1, 1, 1],
        0.005,
        lambda b: np.array([b[2] - b[1] + 0.2, b[3] - b[1]]),
    )
    assert -fit.penalized_loglik / len(table) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("strength", [0, 0.01])
def test_multinomial_bounds(table, strength):
    X, codes = table[["x", "z"]].to_numpy(), pd.factorize(table["vote"], sort=True)[0]
    penalty, bounds = (
        lc.Lasso(strength) if strength else None,
        {"z (right)": (-0.3, None), "x": (0, 0.05)},
    )
    fit = lc.fit("vote ~ x + z", table, family="multinomial", penalty=penalty, bounds=bounds)
    assert {"x (mid)", "z (right)"} <= set(fit.at_bound)
    assert (fit.coef.loc["x", "mid"], fit.coef.loc["z", "right"]) == (0.05, -0.3)
    scales = compute_scales(X)
    design = np.column_stack([np.ones(len(X)), (X - X.mean(axis=0)) / scales])

    def compute_loss(b):
        log_probabilities = special.log_softmax(design @ b.reshape(3, 3), axis=1)
        return -log_probabilities[np.arange(len(X)), codes].mean()

    def evaluate_constraints(b):
        x, z = (b.reshape(3, 3)[1:, 1:] - b.reshape(3, 3)[1:, :1]) / scales[:, None]
        return np.array([*x, *(0.05 - x), z[1] + 0.3])

    expected = minimize_with_slsqp(
        compute_loss, 9, np.arange(9) >= 3, strength, evaluate_constraints
    )
    value = fit.penalized_loglik if strength else fit.loglik
    assert -value / len(table) == pytest.approx(expected, abs=1e-8)
    if not strength:
        assert fit.rank == 6 - len(fit.at_bound)
        assert (fit.summary()["se"].isna() == fit.summary()["at_bound"]).all()


def test_separation_within_bounds(table, storage):
    table = table.assign(y=table["y"] * (table["h"] != "v"))
    with pytest.warns(lc.SeparationWarning, match=r"h\[T.v\]"):
        fit = lc.fit("y ~ x + z + h", table, bounds={"z": (None, 0), "h[T.v]": (None, 0)})
    assert (fit.coef["h[T.v]"], fit.coef["z"], fit.converged) == (-np.inf, 0, True)
    for limit in (-3, -40):
        fit = lc.fit("y ~ x + h", table, bounds={"h": (limit, None)})
        assert (fit.coef["h[T.v]"], fit.at_bound, fit.converged) == (limit, ["h[T.v]"], True)
    table = table.assign(vote=table["vote"].where(table["h"] != "v", "mid"))
    with pytest.raises(lc.DataError, match="infinite or not unique"):
        lc.fit("vote ~ x + h", table, family="multinomial", bounds={"x": (None, 0)})


def test_aliasing_within_bounds(table):
    table, expected = table.assign(copy=table["x"]), lc.fit("y ~ x", table)
    for bounds in ({"x": (None, 0.01)}, {"copy": (1, 2)}):
        with warnings.catch_warnings(action="ignore", category=lc.AliasWarning):
            fit = lc.fit("y ~ x + copy", table, bounds=bounds)
        assert fit.converged
        assert_allclose(fit.predict(), expected.predict(), atol=1e-7)
    with pytest.warns(lc.AliasWarning, match="copy"):
        fit = lc.fit("y ~ x + copy + z", table, bounds={"z": (None, 0)})
    assert fit.coef["x"] == pytest.approx(expected.coef["x"])


def test_every_coefficient_can_be_fixed(table):
    fit = lc.fit("y ~ z", table, bounds={"Intercept": (0.1, 0.1), "z": (0.3, 0.3)})
    assert fit.coef.tolist() == [0.1, 0.3]
    assert_allclose(fit.predict(), special.expit(0.1 + 0.3 * table["z"]))
    assert "Bounds" in repr(fit)


def test_numeric_ridge_takes_bounds(table):
    fit = lc.fit("y ~ x + z + g", table, penalty=lc.Ridge(3), bounds={"z": (None, 0)})
    expected = lc.fit("y ~ x + g", table, penalty=lc.Ridge(3)).coef
    assert_allclose(fit.coef.drop("z"), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {"x": (1, 0)}}, "'x' cannot be met"),
        ({"bounds": {"x": (np.inf, None)}}, "cannot be met"),
        ({"bounds": {"g": (1, None), "g[T.b]": (None, 0)}}, "cannot be met"),
        ({"bounds": {"age": (0, 1)}}, "names no coefficient.*'age'"),
        ({"bounds": {"g[T.a]": (0, 1)}}, "names no coefficient"),
        ({"bounds": {"x": 0}}, "must be a pair"),
        ({"bounds": {"x": (np.nan, 1)}}, "must be a pair"),
        ({"bounds": [(0, 1)]}, "must be a dict"),
        ({"bounds": {"x": (0, 1)}, "penalty": "firth"}, "not defined with penalty='firth'"),
        ({"bounds": {"x": (0, 1)}, "family": "cumulative"}, "cumulative family"),
        ({"bounds": {"x": (0, 1)}, "strata": "h"}, "strata="),
    ],
)
def test_invalid_bounds_are_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        lc.fit("y ~ x + g", table, **options)
