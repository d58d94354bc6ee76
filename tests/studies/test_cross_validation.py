"""Cross-validation against R, against explicit loops, and on degenerate folds."""

import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import logitcore as lc
from logitcore.sklearn import LogitClassifier
from support import read_data, read_reference

FORMULA = "y ~ x + z + group"
LABELS = np.arange(240) % 4


def predict_out_of_fold(method, formula, data, labels, **options):
    risks = pd.Series(np.nan, data.index)
    for label in np.unique(labels):
        result = method(formula, data[labels != label], **options)
        risks[labels == label] = result.predict(data[labels == label])
    return risks


def make_method(predict):
    """Return a method whose predictions are `predict(new)`."""
    return lambda X, y, **_: SimpleNamespace(predict=predict)


@pytest.mark.parametrize(
    ("name", "method"), [("full", "ml"), ("aic_best", "aic"), ("bic_best", "bic")]
)
def test_framingham_matches_r(name, method):
    data, folds = read_data("framingham_prepared.csv"), read_data("framingham_folds.csv")["fold"]
    entry = read_reference("crossval")[name]
    terms = {"education": ["education_2", "education_3", "education_4"]}
    result = lc.cross_validate(entry["formula"], data, [method], folds=folds, terms=terms)

    values, summary = entry["values"], result.summary().loc[method]
    assert result.auc[method] == pytest.approx(values["pooled_auc"], abs=1e-6)
    assert summary["log_loss"] == pytest.approx(values["log_loss"], abs=1e-6)
    assert summary["brier"] == pytest.approx(values["brier"], abs=1e-6)
    auc_values = [fold["auc"] for fold in values["folds"]]
    np.testing.assert_allclose(result.by_fold()["auc"], auc_values, atol=1e-6)
    if method != "ml":
        for term, rate in result.selection[method].items():
            assert rate == np.mean([term in fold["terms"] for fold in values["folds"]])


@pytest.mark.parametrize(("method", "published"), [("mcmc", 0.7320), ("rjmcmc", 0.7314)])
def test_framingham_posteriors_match_the_thesis(method, published):
    data, folds = read_data("framingham_prepared.csv"), read_data("framingham_folds.csv")["fold"]
    terms = {"education": ["education_2", "education_3", "education_4"]}
    result = lc.cross_validate(data, "TenYearCHD", [method], folds=folds, terms=terms, seed=0)
    assert result.auc[method] == pytest.approx(published, abs=0.003)


@pytest.mark.parametrize(
    "method",
    [
        lc.fit,
        partial(lc.stepwise, criterion="p"),
        partial(lc.fit, penalty=lc.Ridge("hk")),
        partial(lc.fit, penalty="firth"),
    ],
)
def test_transforms_terms_and_penalties_are_fitted_per_fold(table, method):
    formula = "y ~ ns(x, 3) + scale(z) + group"
    result = lc.cross_validate(formula, table, {"m": method}, folds=LABELS, link="probit")
    expected = predict_out_of_fold(method, formula, table, LABELS, link="probit")
    pd.testing.assert_series_equal(result.predictions["m"], expected, check_names=False)


@pytest.mark.parametrize("stat", ["median", "mean"])
def test_stat_selects_the_posterior_prediction(table, stat):
    method = partial(lc.mcmc, iters=600, seed=3)
    result = lc.cross_validate(FORMULA, table, {"m": method}, folds=LABELS, stat=stat)
    expected = method(FORMULA, table[LABELS != 0]).predict(table[LABELS == 0], stat=stat)
    np.testing.assert_allclose(result.predictions["m"][LABELS == 0], expected)


def test_scores_and_differences_match_evaluation_functions(table):
    result = lc.cross_validate(FORMULA, table, ["ml", "bic"], seed=1)
    y, (a, b) = table["y"], result.predictions.to_numpy().T
    interval, summary = lc.auc_interval(y, a, 0.9), result.summary(0.9).loc["ml"]
    np.testing.assert_allclose(summary[["auc", "lower", "upper"]], [interval.auc, *interval])
    assert summary["brier"] == pytest.approx(np.mean((y - a) ** 2))
    assert summary["log_loss"] == pytest.approx(-np.log(np.where(y, a, 1 - a)).mean())
    assert result.roc("bic").auc == pytest.approx(lc.auc(y, b))
    assert result.calibration("ml").brier == pytest.approx(summary["brier"])

    paired, actual = lc.compare_auc(y, a, b), result.differences().loc["ml", "bic"]
    np.testing.assert_allclose(
        actual, [paired.difference, paired.se, paired.lower, paired.upper, paired.p]
    )
    loss_differences = (y - a) ** 2 - (y - b) ** 2
    np.testing.assert_allclose(
        result.differences("brier").iloc[0, :2], [loss_differences.mean(), loss_differences.sem()]
    )


def test_folds_are_stratified_and_partition_the_rows(table):
    held_out = lc.cross_validate(FORMULA, table, "ml", folds=7).held_out
    assert sorted(held_out.index.get_level_values("row")) == list(table.index)
    totals = held_out.groupby("fold")[["non_events", "events"]].sum()
    assert (totals.max() - totals.min()).max() <= 1


def test_all_input_types_give_the_same_predictions(table):
    X, y = table[["x", "z"]], table["y"]
    with_fold_column = table.drop(columns="group").assign(part=LABELS)
    text = y.map({0: "control", 1: "case"})
    expected = predict_out_of_fold(lc.fit, "y ~ x + z", table, LABELS)
    for first, second, options in [
        (X, y, {}),
        (X.to_numpy(), y.tolist(), {}),
        (X.to_numpy().tolist(), y.to_numpy(), {}),
        (X.to_dict("list"), y.to_numpy(), {}),
        (X, text, {"event": "case"}),
        (with_fold_column, "y", {"folds": "part"}),
        ("y ~ .", with_fold_column, {"folds": "part"}),
        ("I(y > 0) ~ x + z", with_fold_column, {}),
    ]:
        result = lc.cross_validate(first, second, "ml", **{"folds": LABELS} | options)
        np.testing.assert_allclose(result.predictions["ml"], expected)


def test_offset_applies_to_held_out_rows(table):
    expected = predict_out_of_fold(lc.fit, "y ~ x", table, LABELS, offset="z")
    for offset in ("z", table["z"], table["z"].tolist()):
        result = lc.cross_validate("y ~ x", table, "ml", folds=LABELS, offset=offset)
        np.testing.assert_allclose(result.predictions["ml"], expected)


def test_incomplete_rows_are_dropped_once_for_all_methods(table):
    table.loc[1003, "z"] = np.nan
    original = table.copy()
    with pytest.warns(lc.MissingDataWarning) as caught:
        result = lc.cross_validate(FORMULA, table, ["ml", "bic"], folds=LABELS)
    assert len(caught) == 1
    assert result.predictions.index.equals(table.index.drop(1003))
    assert result.predictions.notna().all(axis=None)
    pd.testing.assert_frame_equal(table, original)

    with pytest.raises(lc.DataError, match=r"'wider' failed in fold 0.*same rows"):
        lc.cross_validate(
            "y ~ x",
            table,
            {"wider": lambda _, data: lc.fit(FORMULA, data)},
            folds=LABELS,
            threads=1,
        )


def test_held_out_rows_exclude_the_outcome(table):
    def predict_from_last_column(new):
        assert "y" not in new
        return expit(new.iloc[:, -1])

    numeric_table = table[["x", "z", "y"]]
    for first, second in [("y ~ x + z", numeric_table), (numeric_table, "y")]:
        result = lc.cross_validate(
            first, second, {"by position": make_method(predict_from_last_column)}
        )
        assert result.auc.iloc[0] == pytest.approx(lc.auc(table["y"], table["z"]))


def test_auc_on_noise_does_not_exceed_one_half():
    """With so many columns, selecting or fitting on all rows would give about 0.7."""
    methods = {name: name for name in ["ml", "aic", "bic", "p", "firth", "laplace"]}
    methods["ridge"] = partial(lc.fit, penalty=lc.Ridge("hk"))
    rng, auc_values = np.random.default_rng(0), []
    for seed in range(16):
        X, y = rng.standard_normal((100, 10)), rng.random(100) < 0.4
        auc_values.append(lc.cross_validate(X, y, methods, folds=3, seed=seed).auc)
    auc_values = pd.DataFrame(auc_values)
    assert (auc_values.mean() < 0.5 + 3 * auc_values.sem()).all()


def test_classifier_is_scored_by_predict_proba(table):
    def fit_classifier(X, y, event):
        def predict_proba(new):
            return np.column_stack([expit(new["x"]), expit(-new["x"])])

        return SimpleNamespace(classes_=["case", "control"], predict_proba=predict_proba)

    y = table["y"].map({0: "control", 1: "case"})
    result = lc.cross_validate(table[["x"]], y, {"c": fit_classifier}, event="case")
    np.testing.assert_allclose(result.predictions["c"], expit(table["x"]))


def test_bound_fit_method_of_an_estimator_is_copied_per_fold(table):
    classifier, X, y = LogitClassifier(), table[["x", "z"]], table["y"]
    result = lc.cross_validate(X, y, {"c": classifier.fit}, folds=LABELS, threads=4)
    expected = predict_out_of_fold(lc.fit, "y ~ x + z", table, LABELS)
    np.testing.assert_allclose(result.predictions["c"], expected)
    assert not hasattr(classifier, "result_")


@pytest.mark.parametrize("formula", ["y ~ x + group", "y ~ x * group", "y ~ x + I(group == 'b')"])
def test_unseen_level_is_replaced_by_the_modal_level(table, formula):
    table.loc[1000, "group"] = "A rare one"
    result = lc.cross_validate(formula, table, ["laplace", "ml"], folds=LABELS)
    training = table[LABELS != 0]
    imputed = table.loc[[1000]].assign(group=training["group"].mode()[0])
    expected = lc.fit(formula, training).predict(imputed).iloc[0]
    assert result.predictions.loc[1000, "ml"] == pytest.approx(expected)
    assert result.problems["unseen_level"].tolist() == [1, 1]
    assert "modal level" in str(result)


def test_unseen_levels_in_arrays_and_computed_factors(table):
    table["code"] = np.arange(240) // 120
    table.loc[1000, "code"] = 9
    X = table[["x", "code"]].to_numpy()
    array = lc.cross_validate(X, table["y"], "ml", folds=LABELS, categorical=[1])
    computed = lc.cross_validate("y ~ x + C(code + 1)", table, "ml", folds=LABELS)
    np.testing.assert_allclose(array.predictions, computed.predictions)
    assert array.problems["unseen_level"].item() == computed.problems["unseen_level"].item() == 1


def test_separation_and_constant_columns_are_counted(table):
    table["rare"] = 0
    table.loc[[1000, 1004], ["rare", "y"]] = 1
    result = lc.cross_validate("y ~ x + rare", table, ["ml", "firth", "mcmc"], folds=LABELS, seed=0)
    assert result.problems["constant_column"].tolist() == [1, 1, 1]
    assert result.problems["separated"].tolist() == [3, 0, 0]
    assert result.problems["aliased"].tolist() == [1, 1, 0]
    expected = lc.fit("y ~ x", table[LABELS != 0]).predict(table)
    assert result.predictions.loc[1000, "ml"] == pytest.approx(expected[1000])
    assert result.predictions.notna().all(axis=None)


def test_single_class_training_set_predicts_smoothed_rate(table):
    table["y"] = (table.index < 1008) & (LABELS == 0)
    result = lc.cross_validate("y ~ x", table, ["ml", "laplace"], folds=LABELS)
    np.testing.assert_allclose(result.predictions[LABELS == 0], 0.5 / 181)
    assert result.problems["one_class"].tolist() == [1, 1]
    assert result.by_fold().loc["ml", "auc"].isna().tolist() == [False, True, True, True]


def test_unconverged_folds_warn_once(table):
    short = partial(lc.mcmc, iters=100, eps=0.001)
    with pytest.warns(lc.ConvergenceWarning, match="5 of 5 folds of 'short'") as caught:
        lc.cross_validate(FORMULA, table, {"short": short, "ml": "ml"}, seed=0)
    assert len(caught) == 1


def test_leave_one_out(table):
    small = table[:30]
    result = lc.cross_validate("y ~ x", small, ["ml", "firth"], folds=30)
    np.testing.assert_allclose(
        result.predictions["ml"], predict_out_of_fold(lc.fit, "y ~ x", small, np.arange(30))
    )
    assert "30, stratified" in str(result)


def test_result_pickles_and_escapes_labels(table):
    result = lc.cross_validate(FORMULA, table, {"<b>": lambda f, d: lc.fit(f, d), "aic": "aic"})
    restored = pickle.loads(pickle.dumps(result))
    assert str(restored) == str(result)
    assert "<b>" not in restored._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": []}, "empty"),
        ({"methods": ["ml", "ml"]}, "more than once"),
        ({"methods": ["boosting"]}, "'boosting'"),
        ({"methods": [lc.fit]}, "needs a label"),
        ({"methods": {"m": lambda X, y: None}}, "no predict method"),
        ({"methods": {"m": make_method(lambda new: new["x"])}}, "probabilities"),
        ({"methods": {"m": make_method(lambda new: [0.5])}}, "shape"),
        ({"methods": {"m": partial(lc.fit, event=0)}}, "event '0'"),
        ({"folds": 1}, "at least 2"),
        ({"folds": 2.5}, "whole number"),
        ({"folds": 241}, "at most"),
        ({"folds": [1, 2]}, "2 values"),
        ({"folds": np.zeros(240)}, "two distinct"),
        ({"folds": np.where(LABELS, LABELS, np.nan)}, "missing in row 1000"),
        ({"link": "log"}, "link"),
        ({"stat": "mode"}, "stat"),
        ({"seed": -1}, "seed"),
        ({"executor": 4}, "Executor"),
    ],
)
def test_invalid_arguments_raise_value_error(table, options, message):
    with pytest.raises(ValueError, match=message):
        lc.cross_validate(FORMULA, table, **{"methods": "ml"} | options)


def test_non_estimable_rows_are_scored_and_counted(table):
    """Only three rows, all in fold 0, distinguish `x_copy` from `x`."""
    folds = np.arange(240) % 4
    table["x_copy"] = table["x"]
    table.loc[[1000, 1004, 1008], "x_copy"] += [1, -2, 3]
    result = lc.cross_validate("y ~ x + x_copy", table, ["ml", "laplace"], folds=folds, seed=0)
    assert result.problems["non_estimable"].tolist() == [1, 0]
    expected = lc.fit("y ~ x", table[folds > 0]).predict(table[folds == 0])
    np.testing.assert_allclose(result.predictions["ml"][folds == 0], expected)
    assert "3 for 'ml'" in " ".join(str(result).split())


def test_offset_term_keeps_the_trials_that_the_folds_divide(table):
    counts = table.assign(n=4 + np.arange(240) % 5, y=3 * table["y"])
    run = partial(lc.cross_validate, y=counts, methods="ml", trials="n", seed=1)
    expected = run("y ~ x", offset=np.log(counts["n"])).predictions
    pd.testing.assert_frame_equal(run("y ~ x + offset(np.log(n))").predictions, expected)
