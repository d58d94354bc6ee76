"""Outcome levels, invalid arguments, separation, aliasing and crossing cumulative probabilities."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from support.polytomous import (
    ALL_SPECS,
    CUMULATIVE,
    MCMC_SPECS,
    MULTINOMIAL,
    ModelSpec,
    parametrize_specs,
    simulate_ordinal,
)

X, y = simulate_ordinal(level_count=3)
LABELS = ["low", "middle", "high"]
TEXT_OUTCOME = np.array(LABELS)[y]


def test_levels_preserve_labels_and_order():
    numeric_fit = CUMULATIVE.fit(X, 10 * y)
    ordered = pd.Categorical(TEXT_OUTCOME, LABELS, ordered=True)
    for fit in (CUMULATIVE.fit(X, ordered), CUMULATIVE.fit(X, TEXT_OUTCOME, levels=LABELS)):
        assert list(fit.coef.columns) == ["low|middle", "middle|high"]
        assert_allclose(fit.coef, numeric_fit.coef)
        assert set(fit.predict(type="class")) <= set(LABELS)
        assert "low (" in repr(fit).replace("\n", " ")
    assert list(MULTINOMIAL.fit(X, TEXT_OUTCOME).coef.columns) == ["low", "middle"]
    assert list(MULTINOMIAL.fit(X, TEXT_OUTCOME, levels=LABELS).coef.columns) == ["middle", "high"]


@pytest.mark.parametrize(
    ("outcome", "options", "message"),
    [
        (TEXT_OUTCOME, {}, "family="),
        (TEXT_OUTCOME, {"family": "cumulative"}, "needs the order"),
        (TEXT_OUTCOME, {"family": "adjacent", "levels": LABELS[:2]}, "does not list"),
        (TEXT_OUTCOME, {"family": "multinomial", "levels": [*LABELS, "top"]}, "no rows at 'top'"),
        (np.arange(len(y)), {"family": "cumulative"}, "limit is 100"),
        (0 * y, {"family": "multinomial"}, "only one level"),
        (y, {"family": "multinomial", "link": "probit"}, "only the logit"),
        (y, {"family": "multinomial", "penalty": "firth"}, "firth.* not defined"),
        (y, {"family": "multinomial", "cov": "HC3"}, "HC3.* not defined"),
        (y, {"family": "multinomial", "offset": "age"}, "offset="),
        (y, {"family": "cumulative", "trials": 2 + 0 * y}, "trials= is not defined"),
        (y, {"family": "cumulative", "intercept": False}, "needs its intercepts"),
    ],
)
def test_invalid_arguments_raise_value_error(outcome, options, message):
    with pytest.raises(ValueError, match=message):
        lc.fit(X, outcome, **options)


def test_unsupported_operations_raise_value_error():
    fit = MULTINOMIAL.fit(X, y)
    for name, arguments in {
        "residuals": [],
        "influence": [],
        "with_prevalence": [0.1],
        "parallel_test": [],
    }.items():
        with pytest.raises(ValueError, match=f"{name}.* not defined for the multinomial"):
            getattr(fit, name)(*arguments)
    with pytest.raises(ValueError, match="requires the binomial family"):
        lc.mcmc(X, y, family="multinomial", sampler="gibbs")
    for options in ({"prior": lc.Jeffreys()}, {"prior": lc.Ridge("hk")}):
        with pytest.raises(ValueError, match="not defined for the multinomial"):
            lc.mcmc(X, y, family="multinomial", **options)
    for method in (lc.mcmc, lc.laplace, lc.rjmcmc, lc.stepwise):
        with pytest.raises(ValueError, match="can cross"):
            method(X, y, family="cumulative", parallel=False)


def test_unused_category_is_dropped_with_warning():
    with pytest.warns(lc.AliasWarning, match="no rows at 'top'"):
        fit = CUMULATIVE.fit(X, pd.Categorical(TEXT_OUTCOME, [*LABELS, "top"], ordered=True))
    assert fit.levels == LABELS


@parametrize_specs(ALL_SPECS)
def test_aliased_column_does_not_change_other_estimates(spec):
    with pytest.warns(lc.AliasWarning, match="total"):
        fit = spec.fit(X.assign(total=X["age"] + X["noise"] + 1), y)
    expected = spec.fit(X, y)
    assert (fit.aliased, fit.rank) == (["total"], expected.rank)
    assert fit.coef.loc["total"].isna().all()
    assert_allclose(fit.coef[:-1], expected.coef, rtol=1e-6)
    assert_allclose(fit.se[:-1], expected.se, rtol=1e-6)


@parametrize_specs(MCMC_SPECS)
def test_group_with_only_highest_level_is_separated(spec):
    group = (y == 2) & (np.arange(len(y)) < 40)
    data = X.assign(group=1 * group)
    with pytest.warns(lc.SeparationWarning, match="group"):
        fit = spec.fit(data, y)
    expected = spec.fit(X[~group], y[~group])
    assert fit.separated == ["group"]
    assert fit.coef.loc["group"].iloc[-1] == np.inf
    assert fit.loglik == pytest.approx(expected.loglik)
    assert_allclose(fit.coef[:-1], expected.coef, rtol=1e-6)
    assert_allclose(fit.se[:-1], expected.se, rtol=1e-6)
    assert_allclose(fit.predict(data)[group], [[0, 0, 1]] * group.sum(), atol=1e-12)
    assert_allclose(fit.predict()[~group], expected.predict(), rtol=1e-6)
    assert fit.drop1().loc["group", "statistic"] == pytest.approx(
        2 * (expected.loglik - spec.fit(X, y).loglik)
    )


def test_empty_cell_does_not_change_other_log_odds():
    table = pd.DataFrame({"x": [0, 0, 0, 1, 1], "y": [0, 1, 2, 0, 1], "n": [10, 20, 30, 8, 4]})
    with pytest.warns(lc.SeparationWarning):
        fit = MULTINOMIAL.fit("y ~ x", table, weights="n")
    assert_allclose(fit.coef, np.log([[2, 3], [0.25, 1]]) - [[0, 0], [0, np.inf]])
    assert fit.se.loc["x", 1] == pytest.approx(np.sqrt(1 / 10 + 1 / 20 + 1 / 8 + 1 / 4))
    assert_allclose(fit.predict({"x": [1]}), [[2 / 3, 1 / 3, 0]])
    lower, upper = fit.conf_int(method="profile").loc["x (2)"]
    assert lower == -np.inf
    assert -4 < upper < -1


@parametrize_specs(MCMC_SPECS)
def test_complete_separation_gives_infinite_slopes(spec):
    x, levels = np.arange(12.0)[:, None], np.arange(12) // 4
    with pytest.warns(lc.SeparationWarning):
        fit = spec.fit(x, levels)
    assert (fit.coef.loc["x0"] == np.inf).all()
    assert fit.deviance == pytest.approx(0, abs=1e-9)
    assert_allclose(fit.predict(x), np.eye(3)[levels])
    with pytest.raises(lc.DataError, match="improper"):
        lc.mcmc(x, levels, prior=lc.Flat(), **spec.options)


def test_crossing_cumulative_probabilities_predict_nan():
    fit = ModelSpec("cumulative").fit(X, y)
    with pytest.warns(lc.CrossingWarning, match="1 of these rows"):
        p = fit.predict(pd.DataFrame({"age": 50, "noise": [-1e3, 0, 1e3], "treated": 0}))
    assert sorted(p.isna().sum(axis=1)) == [0, 0, 3]
    assert (p.dropna() >= 0).all(axis=None)


@parametrize_specs([MULTINOMIAL, CUMULATIVE])
def test_unpickled_fit_predicts_nan_for_missing_values(spec):
    incomplete = X.assign(age=X["age"].mask(X.index == 3))
    with pytest.warns(lc.MissingDataWarning):
        fit = pickle.loads(pickle.dumps(spec.fit(incomplete, y)))
    for prediction_type in ("response", "link", "class"):
        for new_rows in (None, incomplete):
            is_missing = pd.DataFrame(fit.predict(new_rows, prediction_type)).isna().all(axis=1)
            assert list(X.index[is_missing]) == [3]
    assert "<table" in fit._repr_html_()
