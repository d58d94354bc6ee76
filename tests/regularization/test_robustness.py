"""Outliers, extreme penalty factors and class weights must not spoil the chosen strength."""

import numpy as np
import pandas as pd
import pytest

import logitcore as lc
from logitcore.sklearn import LogitClassifier

_RNG = np.random.default_rng(0)
X = pd.DataFrame(_RNG.normal(size=(1000, 6)), columns=list("abcdef"))
Y = 1 * (X.sum(axis=1) > _RNG.logistic(size=1000))


def test_one_outlier_does_not_choose_the_strength():
    outlying = X.copy()
    outlying.loc[Y.idxmin(), "a"] = 1e4
    assert set(lc.fit(outlying, Y, penalty=lc.Lasso()).selected) >= set("bcdef")


def test_grid_reaches_ordinary_strengths_despite_a_tiny_factor():
    fit = lc.fit(X, Y, penalty=lc.Lasso(factors={"a": 1e-5}))
    np.testing.assert_allclose(fit.coef, lc.fit(X, Y).coef, atol=0.1)


@pytest.mark.parametrize("parameters", [{"method": "lasso"}, {"penalty": lc.Ridge("cv")}])
def test_class_weights_do_not_leak_rows_between_folds(parameters):
    rng = np.random.default_rng(1)
    noise, y = rng.normal(size=(600, 40)), rng.random(600) < 0.06
    whole, fractional = (
        LogitClassifier(class_weight={0: 1, 1: weight}, **parameters).fit(noise, y).result_.strength
        for weight in (15, 15.0001)
    )
    np.testing.assert_allclose(whole, fractional, rtol=1e-3)


def test_drop1_refuses_a_reduced_fit_outside_the_bounds():
    table = X.assign(y=Y, proxy=-2 * X.b + 0.2 * X.a)
    fit = lc.fit("y ~ b + proxy", table, bounds={"proxy": (0, None)})
    assert not fit.at_bound
    with pytest.raises(ValueError, match="active without 'b'"):
        fit.drop1()


def test_a_bound_on_one_logit_does_not_hide_separation_in_another():
    table = X.assign(y=np.where(X.a > 1, "c", np.where(Y, "a", "b")), z=1.0 * (X.a > 1))
    options = {"family": "multinomial", "bounds": {"z (b)": (-1, 1)}}
    with pytest.raises(lc.DataError, match="separate"):
        lc.fit("y ~ z + b", table, penalty=lc.Lasso(0.01, factors={"z": 0}), **options)


def test_aliased_unpenalized_columns_give_a_warning():
    with pytest.warns(lc.AliasWarning, match="arbitrary"):
        lc.fit(X.assign(copy=X.a), Y, penalty=lc.Lasso(0.01, factors={"a": 0, "copy": 0}))
