"""The choice of the strength by cross-validation."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import logitcore as lc
from logitcore._utils import progress
from logitcore.inference.regularization import problem
from support import expect_keyboard_interrupt

FORMULA = "y ~ x + z + noise + g"


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (FORMULA, {}),
        ("y ~ z * g + few", {"link": "cloglog", "offset": "z"}),
        ("y ~ x + few", {"sampling_weights": "noise"}),
        ("y ~ 0 + x + few", {"frequency_weights": "noise"}),
        ("vote ~ x + z + g", {"family": "multinomial"}),
    ],
)
def test_losses_equal_those_of_separate_fits(table, formula, options, storage):
    """Each training fold has its own scales: `few` has two values outside the first fold."""
    table = table.assign(fold=np.arange(len(table)) % 3)
    table = table.assign(few=np.where(table["fold"] == 0, 3 * table["z"], table["z"] > 0))
    fit = lc.fit(formula, table, penalty=lc.ElasticNet(folds="fold"), **options)
    results = fit.cv_results[::11]
    is_weighted = any(key.endswith("weights") for key in options)
    losses, totals = [], []
    for _, held_out in table.groupby("fold"):
        training = table.drop(held_out.index)
        path = lc.fit_path(
            formula, training, l1_ratio=0.5, strengths=results["strength"], **options
        )
        weights = held_out["noise"] if is_weighted else np.ones(len(held_out))
        predictions = [path.predict(held_out, strength=x) for x in path.strengths]
        if "family" in options:
            codes = np.searchsorted(fit.levels, held_out["vote"])
            likelihoods = [p.to_numpy()[np.arange(len(p)), codes] for p in predictions]
        else:
            likelihoods = [np.where(held_out["y"], p, 1 - p) for p in predictions]
        losses.append(np.average(-np.log(likelihoods), axis=1, weights=weights))
        totals.append(weights.sum())
    means = np.average(losses, axis=0, weights=totals)
    assert_allclose(results["log_loss"], means, atol=1e-7)
    errors = np.sqrt(np.average((losses - means) ** 2, axis=0, weights=totals) / 2)
    assert_allclose(results["se"], errors, atol=1e-7)


def test_rules_choose_from_the_curve(table):
    best, sparser = (lc.fit(FORMULA, table, penalty=lc.Lasso(rule=x)) for x in ("min", "1se"))
    results = best.cv_results
    row = results.loc[results["log_loss"].idxmin()]
    assert best.strength == row["strength"]
    is_within = results["log_loss"] <= row["log_loss"] + row["se"]
    assert sparser.strength == results["strength"][is_within].max() > best.strength
    assert_array_equal(best.coef, lc.fit(FORMULA, table, penalty=lc.Lasso(best.strength)).coef)
    assert "10 folds from seed 0" in " ".join(repr(best).split())
    assert "one standard error" in " ".join(repr(sparser).split())


@pytest.mark.parametrize(("slope", "fold_count", "is_truncated"), [(0, 3, True), (1, 150, False)])
def test_truncation_keeps_the_chosen_strength(monkeypatch, slope, fold_count, is_truncated):
    """Noise overfits in every fold. With a row per fold, single folds exceed the limit early."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((150, 3 if slope else 60))
    y = slope * X[:, 0] + rng.logistic(size=150) > 0
    complete = lc.fit(X, y, penalty=lc.Lasso(folds=fold_count))
    monkeypatch.setattr(problem, "_MAX_SMALL_ENTRY_COUNT", 0)
    fit = lc.fit(X, y, penalty=lc.Lasso(folds=fold_count))
    losses = fit.cv_results["log_loss"]
    assert (len(losses) < 100) == is_truncated
    assert fit.strength == complete.strength
    assert_allclose(losses, complete.cv_results["log_loss"][: len(losses)], atol=1e-4)


def test_seed_determines_the_folds(table):
    first, repeated, other = (
        lc.fit(FORMULA, table, penalty=lc.Lasso(folds=3, seed=seed)).cv_results
        for seed in (1, 1, 2)
    )
    assert first.equals(repeated)
    assert not first.equals(other)


def test_fold_labels_follow_the_rows(table):
    table.loc[::7, "x"] = np.nan
    with pytest.warns(lc.MissingDataWarning):
        fit = lc.fit(table[["x", "z", "h", "y"]], "y", penalty=lc.Lasso(folds="h"))
    complete = table.dropna()
    expected = lc.fit("y ~ x + z", complete, penalty=lc.Lasso(folds=complete["h"].to_numpy()))
    assert fit.terms == ["x", "z"]
    assert_allclose(fit.cv_results, expected.cv_results, atol=1e-10)


def test_cross_validated_ridge_equals_its_constant(table):
    fit = lc.fit(FORMULA, table, penalty=lc.Ridge("cv"))
    assert fit.cv_results["strength"].min() < fit.strength < fit.cv_results["strength"].max()
    expected = lc.fit(FORMULA, table, penalty=lc.Ridge(fit.ridge_constants[0]))
    assert_allclose(fit.coef, expected.coef, atol=1e-7)
    with pytest.raises(ValueError, match="not a prior"):
        lc.laplace(FORMULA, table, prior=lc.Ridge("cv"))


def test_fold_with_every_event_is_left_out(table):
    table = table.assign(y=table.index == 5)
    assert "left out 1 fold" in repr(lc.fit(FORMULA, table, penalty=lc.Lasso()))
    with pytest.raises(lc.DataError, match="at least two folds"):
        lc.fit(FORMULA, table, penalty=lc.Lasso(folds=2))


@pytest.mark.parametrize(
    ("penalty", "message"),
    [
        (lc.Lasso(folds=401), "exceeds the 400 observations"),
        (lc.Lasso(folds=np.zeros(400)), "at least two folds"),
        (lc.Lasso(folds=[1, 2]), "folds"),
        (lc.Lasso(folds="absent"), "absent"),
        (lc.Lasso(factors={"x": 0}), "needs a penalised term"),
        (lc.Lasso(factors={"age": 0}), "'age', which is not a term"),
    ],
    ids=repr,
)
def test_invalid_folds_and_factors_are_refused(table, penalty, message):
    with pytest.raises(ValueError, match=message):
        lc.fit("y ~ x", table, penalty=penalty)


def test_progress_bar_appears_in_a_terminal(table, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(progress, "_DISPLAY_DELAY_SECONDS", 0)
    lc.fit(FORMULA, table, penalty=lc.Lasso(folds=3))
    assert "300/300" in capsys.readouterr().err


def test_interrupt_stops_the_folds():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 200)), rng.random(2000) < 0.5
    with expect_keyboard_interrupt():
        lc.fit(X, y, penalty=lc.Lasso(folds=2000))
