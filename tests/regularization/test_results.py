"""The methods, reports, plots and files of penalised and bounded results."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import logitcore as lc

FORMULA = "y ~ x + z + noise + sex + g"
FIT_FUNCTIONS = {
    "lasso": lambda table: lc.fit(FORMULA, table, penalty=lc.Lasso(folds=3, rule="1se")),
    "empty": lambda table: lc.fit(FORMULA, table, penalty=lc.Lasso(10)),
    "no intercept": lambda table: lc.fit("y ~ 0 + x + z", table, penalty=lc.Lasso(10)),
    "bounded": lambda table: lc.fit(FORMULA, table, bounds={"x": (None, 0.01)}, cluster="h"),
    "both": lambda table: lc.fit(FORMULA, table, penalty=lc.Lasso(0.02), bounds={"z": (None, 0)}),
    "multinomial": lambda table: lc.fit(
        "vote ~ x + noise + g", table, family="multinomial", penalty=lc.Lasso(0.05)
    ),
    "path": lambda table: lc.fit_path(FORMULA, table, strengths=5, min_ratio=0.2),
    "multinomial path": lambda table: lc.fit_path(
        "vote ~ x + noise + g", table, family="multinomial", strengths=3, min_ratio=0.2
    ),
}


@pytest.mark.parametrize("name", FIT_FUNCTIONS)
def test_result_survives_saving_and_pickling(table, tmp_path, name):
    result = FIT_FUNCTIONS[name](table)
    result.save(tmp_path / "model.lc")
    loaded = lc.load(tmp_path / "model.lc")
    loaded.save(tmp_path / "again.lc")
    for copy in (lc.load(tmp_path / "again.lc"), pickle.loads(pickle.dumps(result))):
        assert type(copy) is type(result)
        assert repr(copy) == repr(result)
        assert (copy.names, copy.terms) == (result.names, result.terms)
        assert copy.coef.equals(result.coef)
        assert copy.summary().equals(result.summary())
        assert_array_equal(copy.predict(table), result.predict(table))
        for attribute in ("strength", "selected", "at_bound", "cv_results", "strengths"):
            assert_array_equal(getattr(copy, attribute, 0), getattr(result, attribute, 0))
    assert_allclose(result.predict(), result.predict(table), atol=1e-12)


def test_file_holds_only_the_selected_columns(tmp_path):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(500, 2))
    X = sparse.hstack([signal, sparse.random_array((500, 20_000), density=1e-3, rng=rng)], "csr")
    fit = lc.fit(X, signal @ [2, -2] + rng.logistic(size=500) > 0, penalty=lc.Lasso(0.19))
    assert fit.selected[:2] == ["x0", "x1"]
    fit.save(tmp_path / "model.lc")
    assert (tmp_path / "model.lc").stat().st_size < 5000
    loaded = lc.load(tmp_path / "model.lc")
    assert_allclose(loaded.predict(X), special.expit(X @ fit.coef[1:] + fit.coef["Intercept"]))
    assert loaded.coef.equals(fit.coef)


def test_fit_has_no_inference(table):
    fit = lc.fit(FORMULA, table, penalty=lc.Lasso(0.05))
    assert fit.selected == ["x", "z"]
    assert fit.names == lc.fit(FORMULA, table).names
    assert list(fit.summary()) == ["coef"]
    assert "Selected terms  2 of 5: x, z" in repr(fit)
    assert not hasattr(fit, "cv_results")
    assert_array_equal(fit.predict(table[["x", "z"]]), fit.predict(table))
    ratios = fit.odds_ratios(per={"x": 10, "noise": 2})["odds_ratio"]
    assert ratios["x"] == pytest.approx(np.exp(10 * fit.coef["x"]))
    assert_allclose(fit.residuals("response"), table["y"] - fit.predict())
    assert 0 < fit.pseudo_r2()["mcfadden"] < 1
    assert fit.with_prevalence(0.01).coef["x"] == fit.coef["x"]
    for name in ("se", "pvalues", "cov", "aic", "bic", "effective_df"):
        with pytest.raises(lc.DataError, match="no standard errors"):
            getattr(fit, name)
    for name in ("conf_int", "drop1", "lr_test", "wald_test", "margins", "influence", "vif"):
        with pytest.raises(lc.DataError, match="no standard errors"):
            getattr(fit, name)()
    for call in (lambda: fit.predict(interval=0.9), lambda: lc.fit(FORMULA, table).lr_test(fit)):
        with pytest.raises(lc.DataError, match="no standard errors"):
            call()


def test_path_predicts_at_any_strength(table, tmp_path):
    path = lc.fit_path(FORMULA, table, strengths=[0.01, 0.1, 0.03])
    assert path.strengths.tolist() == path.coef.index.tolist() == [0.01, 0.1, 0.03]
    for strength in (0.03, 0.02):
        expected = lc.fit(FORMULA, table, penalty=lc.Lasso(strength)).predict(table, "link")
        assert_allclose(path.predict(table, strength=strength, type="link"), expected, atol=1e-7)
    assert_array_equal(path.predict(table)[0.1], path.predict(table, strength=0.1))
    path.save(tmp_path / "path.lc")
    with pytest.raises(ValueError, match="not in strengths requires the training data"):
        lc.load(tmp_path / "path.lc").predict(table, strength=0.02)


def test_plots_show_the_results(table):
    path = lc.fit_path("y ~ x + z + g + h", table, strengths=20)
    ax = path.plot(ax=Figure().subplots())
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    line = ax.lines[labels.index("x")]
    assert_allclose(line.get_ydata()[::-1], path.coef["x"] * table["x"].std())
    fit = lc.fit(FORMULA, table, penalty=lc.Lasso(folds=3, rule="1se"))
    ax = lc.plot.cv_curve(fit, ax=Figure().subplots())
    assert_array_equal(ax.lines[0].get_ydata(), fit.cv_results["log_loss"])
    assert ax.lines[1].get_xdata()[0] == fit.strength
    with pytest.raises(ValueError, match="'cv'"):
        lc.plot.cv_curve(path.fit(0.1))
    for plot in (lc.plot.roc, lc.plot.calibration, lc.plot.residuals):
        assert plot(fit, ax=Figure().subplots()).has_data()
    line = lc.plot.effect(fit, "x", table, at={"z": 0, "g": "a"}, ax=Figure().subplots()).lines[0]
    expected = fit.predict({"x": line.get_xdata(), "z": 0, "g": "a"})
    assert_allclose(line.get_ydata(), expected)
    for options in ({}, {"odds_ratios": True}, {"per": "sd"}):
        assert lc.plot.forest(fit, lc.fit(FORMULA, table), ax=Figure().subplots(), **options).lines


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: lc.Lasso(-1), "strength must be a non-negative"),
        (lambda _: lc.Lasso("aic"), "'cv'"),
        (lambda _: lc.Lasso(folds=1), "folds must be"),
        (lambda _: lc.Lasso(rule="best"), "rule must be"),
        (lambda _: lc.Lasso(seed=-1), "seed must be"),
        (lambda _: lc.Lasso(factors={"x": -1}), r"factors\['x'\]"),
        (lambda _: lc.Lasso(factors=[1]), "factors must be a dict"),
        (lambda _: lc.ElasticNet(l1_ratio=2), "l1_ratio must be"),
        (lambda x: lc.fit_path(FORMULA, x, strengths=0), "number of strengths"),
        (lambda x: lc.fit_path(FORMULA, x, strengths=0.1), "number of strengths"),
        (lambda x: lc.fit_path(FORMULA, x, strengths=[1, np.nan]), "strengths must be"),
        (lambda x: lc.fit_path(FORMULA, x, strengths=[1], min_ratio=0.1), "min_ratio"),
        (lambda x: lc.fit_path(FORMULA, x, min_ratio=1), "min_ratio"),
        (lambda x: lc.fit_path("y ~ x + (1 | h)", x), "random terms"),
        (lambda x: lc.fit("y ~ x + (1 | h)", x, penalty=lc.Lasso()), "random terms"),
        (lambda x: lc.fit("y ~ x + (1 | h)", x, bounds={"x": (0, 1)}), "random terms"),
        (lambda x: lc.fit("y ~ x", x, penalty=lc.Lasso(), strata="h"), "strata="),
        (lambda x: lc.fit("y ~ x", x, penalty=lc.Lasso(), family="adjacent"), "adjacent"),
        (lambda x: lc.fit("y ~ x", x, penalty=lc.Lasso(), cluster="h"), "robust errors"),
        (lambda x: lc.mcmc("y ~ x", x, prior=lc.Lasso()), "prior"),
    ],
)
def test_invalid_arguments_are_refused(table, call, message):
    with pytest.raises(ValueError, match=message):
        call(table)


def test_penalties_print_their_arguments():
    assert repr(lc.Lasso()) == "Lasso('cv')"
    assert repr(lc.ElasticNet(0.1, rule="1se")) == "ElasticNet(0.1, l1_ratio=0.5, rule='1se')"
    assert repr(lc.Lasso(folds=pd.Series([1, 2]))) == "Lasso('cv', folds=<labels>)"
