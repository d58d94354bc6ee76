"""The halving design."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import logitcore as lc


def test_parts_are_disjoint_and_cross_validated_separately(table):
    splits = []

    def fit_recorder(X, y):
        def predict(new):
            splits.append((frozenset(X.index), frozenset(new.index)))
            return np.full(len(new), 0.5)

        return SimpleNamespace(predict=predict)

    study = lc.sample_size_study(
        table[["x"]][:203], table["y"][:203], {"recorder": fit_recorder}, halvings=2, folds=3
    )
    assert study.rows.tolist() == [203, 101, 50]
    assert len(splits) == 3 * (1 + 2 + 4)
    assert not any(training & held_out for training, held_out in splits)
    for halving, rows in study.rows.items():
        part_splits = [(t, h) for t, h in splits if len(t | h) in (rows, rows + 1)]
        assert len({t | h for t, h in part_splits}) == 2**halving
        assert sorted(row for _, held_out in part_splits for row in held_out) == list(
            table.index[:203]
        )
        assert np.ptp([len(held_out) for _, held_out in part_splits]) <= 1


def test_tables_match_the_predictions(table):
    study = lc.sample_size_study("y ~ x + z", table, ["ml", "bic"], halvings=2, repeats=3, seed=0)
    auc_values = np.array(
        [[lc.auc(table["y"], study.predictions["bic"][h, r]) for r in range(3)] for h in range(3)]
    )
    np.testing.assert_allclose(study.auc_by_repeat["bic"], auc_values.ravel())
    np.testing.assert_allclose(study.auc["bic"], auc_values.mean(axis=1))
    assert study.roc("bic", 2, 1).auc == pytest.approx(auc_values[2, 1])

    row, mcse = study.summary().loc[1, "bic"], pd.Series(auc_values[1]).sem()
    delong = [lc.auc_interval(table["y"], study.predictions["bic"][1, r]).se for r in range(3)]
    np.testing.assert_allclose(row[["mcse", "se"]], [mcse, np.hypot(mcse, np.mean(delong))])
    loss = pd.Series(auc_values[0] - auc_values[2]) / 2
    np.testing.assert_allclose(
        study.by_method().loc["bic"],
        [auc_values.mean(), pd.Series(auc_values.mean(axis=0)).sem(), loss.mean(), loss.sem()],
    )
    assert list(study.selection.columns) == ["bic"]
    assert study.selection.loc[(0, "x"), "bic"] == 1 > study.selection.loc[(0, "z"), "bic"]
    assert study.problems["folds"].tolist() == [15, 15, 30, 30, 60, 60]


def test_auc_on_noise_does_not_exceed_one_half_at_any_size():
    """Stratified folds would leak each part's prevalence into its training rows, and give 0.6."""
    rng, auc_values = np.random.default_rng(0), []
    for seed in range(10):
        X, y = rng.standard_normal((320, 2)), rng.random(320) < 0.2
        study = lc.sample_size_study(X, y, ["bic", "firth"], halvings=4, folds=3, seed=seed)
        auc_values.append(study.auc.stack())
    auc_values = pd.DataFrame(auc_values)
    assert (auc_values.mean() < 0.5 + 3 * auc_values.sem()).all()


def test_degenerate_folds_are_still_predicted(table):
    table["many"] = [f"level {k % 12}" for k in range(240)]
    study = lc.sample_size_study("y ~ x + many", table, ["ml", "bic"], halvings=5, folds=2, seed=0)
    assert study.predictions.notna().all(axis=None)
    assert study.problems.loc[5, ["one_class", "unseen_level", "separated"]].all(axis=None)
    assert "Folds with problems" in str(study)


def test_intercept_only_model_has_no_selection_table(table):
    assert "selected each term" not in str(lc.sample_size_study("y ~ 1", table, "aic", halvings=1))


def test_zero_halvings_give_one_sample_size(table):
    study = lc.sample_size_study("y ~ x", table, "ml", halvings=0)
    assert study.auc.shape == (1, 1)
    assert "loss_per_halving" not in str(study)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"halvings": 6}, "parts of 3 rows"),
        ({"halvings": 10**30}, "halvings"),
        ({"halvings": -1}, "halvings"),
        ({"folds": np.arange(240) % 2}, "folds"),
        ({"repeats": 0}, "repeats"),
        ({"repeats": 10**9}, "limits"),
    ],
)
def test_invalid_arguments_raise_value_error(table, options, message):
    with pytest.raises(ValueError, match=message):
        lc.sample_size_study("y ~ x", table, "ml", **options)


def test_differences_are_paired_and_include_monte_carlo_error(table):
    study = lc.sample_size_study("y ~ x + z", table, ["ml", "bic"], halvings=2, repeats=3, seed=0)
    risks = [study.predictions.loc[2, repeat] for repeat in range(3)]
    tests = [
        lc.compare_auc(table["y"], table_risks["ml"], table_risks["bic"]) for table_risks in risks
    ]
    differences = pd.Series([test.difference for test in tests])
    se = np.hypot(differences.sem(), np.mean([test.se for test in tests]))
    actual = study.differences().loc[2, "ml", "bic"]
    np.testing.assert_allclose(actual[["difference", "se"]], [differences.mean(), se])
    assert lc.sample_size_study("y ~ x", table, "ml", halvings=1).differences().empty
