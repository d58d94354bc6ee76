"""Weights and trials are split and scored like the equivalent repeated rows."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import logitcore as lc
from support import read_data

STUDIES = [lc.cross_validate, partial(lc.sample_size_study, halvings=1, repeats=2)]


def repeat_rows(data, counts):
    return data.loc[data.index.repeat(counts)].reset_index(drop=True)


def assert_same_scores(result, expected):
    pd.testing.assert_frame_equal(result.summary(), expected.summary(), rtol=1e-6)


@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.parametrize("by_name", [False, True])
def test_weights_equal_repeated_rows(table, study, by_name):
    table["w"] = np.arange(240) % 4
    run = partial(study, methods=["ml", "bic"], seed=5)
    formula = "y ~ ns(x, 2) + group"
    result = run(formula, table, weights="w" if by_name else table["w"])
    assert_same_scores(result, run(formula, repeat_rows(table, table["w"])))


@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.parametrize("copies", [1, 2])
def test_trials_equal_repeated_rows(study, copies):
    data = read_data("menarche.csv").assign(w=copies)
    expanded = repeat_rows(data, copies * data["Total"])
    copy_index = expanded.groupby("Age").cumcount()
    expanded["Menarche"] = copy_index >= copies * (expanded["Total"] - expanded["Menarche"])
    run = partial(study, methods="ml", seed=5)
    expected = run("Menarche ~ Age", expanded)
    weights = {"weights": "w"} if copies > 1 else {}
    assert_same_scores(run("Menarche ~ Age", data, trials="Total", **weights), expected)
    arrays = data[["Age"]].to_numpy(), data["Menarche"].to_numpy()
    assert_same_scores(run(*arrays, trials=data["Total"] * 1.0, weights=data["w"]), expected)


def test_fixed_folds_do_not_split_weighted_rows(table):
    table = table.assign(w=np.arange(240) % 3 + 1, part=np.arange(240) % 5)
    run = partial(lc.cross_validate, "y ~ x + z", methods=["ml", "bic"], folds="part")
    result, expected = run(table, weights="w"), run(repeat_rows(table, table["w"]))
    assert_same_scores(result, expected)
    for score in ("auc", "log_loss"):
        pd.testing.assert_frame_equal(result.differences(score), expected.differences(score))


def test_weighted_row_prediction_is_the_mean_over_its_copies(table):
    weights = np.arange(240) % 3 + 1
    result = lc.cross_validate("y ~ x", table, "ml", weights=weights, seed=0)
    copies = lc.cross_validate("y ~ x", repeat_rows(table, weights), "ml", seed=0).predictions["ml"]
    np.testing.assert_allclose(
        result.predictions["ml"], copies.groupby(table.index.repeat(weights)).mean()
    )


def test_fractional_weights_are_not_split(table):
    weights = np.linspace(0.5, 3, 240)
    result = lc.cross_validate("y ~ x", table, "ml", frequency_weights=weights, seed=0)
    assert len(result.held_out) == 240
    assert result.auc["ml"] == pytest.approx(
        lc.auc(table["y"], result.predictions["ml"], frequency_weights=weights)
    )


def test_large_weights_are_split_without_expansion():
    data = read_data("ucb_admissions.csv")
    data["Freq"] *= 10**9
    formula = "Admit ~ Gender + Dept"
    result = lc.cross_validate(formula, data, "ml", weights="Freq", seed=0)
    totals = result.held_out.groupby("row")[["non_events", "events"]].sum().sum(axis=1)
    np.testing.assert_array_equal(totals, data["Freq"])
    fitted = lc.fit(formula, data, weights="Freq").predict()
    np.testing.assert_allclose(result.predictions["ml"], fitted, atol=1e-5)
