"""Behaviour common to all evaluations: weights, outcome coding, missing values and errors."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from logitcore import evaluation
from logitcore.errors import DataError, MissingDataWarning

EVALUATIONS = {
    "roc": evaluation.roc,
    "auc_interval": evaluation.auc_interval,
    "compare_auc": lambda y, p, **options: evaluation.compare_auc(y, p, (9 * p) % 1, **options),
    "confusion": evaluation.confusion,
    "calibration": evaluation.calibration,
    "two_by_two": lambda y, p, **options: evaluation.two_by_two(y, p.round(), **options),
}
parametrize_evaluations = pytest.mark.parametrize("evaluate", EVALUATIONS.values(), ids=EVALUATIONS)


def flatten_result(result):
    values = result.summary() if hasattr(result, "summary") else dataclasses.astuple(result)[1:]
    return np.r_[result.nobs, np.ravel(values)]


@parametrize_evaluations
def test_weights_equal_repeated_rows(simulate_scores, evaluate):
    y, p, _, weights = simulate_scores()
    repeated = evaluate(y.repeat(weights), p.repeat(weights))
    assert_allclose(flatten_result(evaluate(y, p, weights=weights)), flatten_result(repeated))


@parametrize_evaluations
def test_results_do_not_depend_on_row_order_or_labels(simulate_scores, evaluate):
    y, p, _, _ = simulate_scores()
    result = evaluate(np.where(y, "case", "control")[::-1], p[::-1], event="case")
    assert result.event == "case"
    assert_allclose(flatten_result(result), flatten_result(evaluate(y, p)))


@parametrize_evaluations
def test_incomplete_rows_are_dropped_with_one_warning(simulate_scores, evaluate):
    y, p, _, weights = simulate_scores()
    table = pd.DataFrame({"y": y, "p": p, "w": weights + 1}).convert_dtypes()
    table.loc[0, "y"] = table.loc[1, "p"] = table.loc[2, "w"] = pd.NA
    with pytest.warns(MissingDataWarning, match="3 of 300") as caught:
        result = evaluate(table["y"], table["p"], weights=table["w"])
    assert [warning.filename for warning in caught] == [__file__]
    assert_allclose(
        flatten_result(result), flatten_result(evaluate(y[3:], p[3:], weights=weights[3:] + 1))
    )


@parametrize_evaluations
def test_results_are_immutable_picklable_and_printable(simulate_scores, evaluate):
    y, p, _, _ = simulate_scores()
    result = evaluate(y, p)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    assert "Observations" in str(result)
    assert "<table" in result._repr_html_()
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.nobs = 0


@pytest.mark.parametrize(
    "y",
    [
        [-1, -1, 1, 1],
        [False, False, True, True],
        ["no", "No", "YES", "yes"],
        np.array([[0.0], [0.0], [1.0], [1.0]]),
        pd.Series([0, 0, 1, 1], index=[5, 5, 2, 1]),
    ],
)
def test_outcomes_are_coded_as_in_a_model(y):
    assert evaluation.auc(y, [1, 3, 2, 4]) == 0.75


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"y": [1, 1, 1, 1]}, "one class"),
        ({"weights": [1, 1, 0, 0]}, "one class"),
        ({"y": [0, 1, 2, 1]}, "must be binary"),
        ({"y": [1, 1, 2, 2]}, "event="),
        ({"y": [], "score": []}, "y has no rows"),
        ({"score": [1, 2, 3]}, "score has 3 values"),
        ({"score": [1, 2, 3, np.inf]}, "'score' is infinite"),
        ({"score": [np.nan] * 4}, "no rows are left"),
        ({"score": list("abcd")}, "'score' must hold numbers"),
        ({"score": np.ones((4, 2))}, "score must hold one value per row"),
        ({"score": pd.Series([1, 2, 3, 4], index=[3, 2, 1, 0])}, "index of score"),
        ({"weights": pd.Series([1, 2, 3, 4], index=[3, 2, 1, 0])}, "index of weights"),
        ({"weights": [1, 1, -1, 1]}, "weights is negative"),
        ({"weights": "count"}, "weights must have one value per row"),
    ],
)
def test_invalid_input_raises_data_error(overrides, message):
    with pytest.raises(DataError, match=message):
        evaluation.auc(**{"y": pd.Series([0, 0, 1, 1]), "score": [1, 3, 2, 4]} | overrides)


@pytest.mark.parametrize("p", [[0.2, 0.7], [[0.8, 0.2], [0.3, 0.7]]], ids=["binary", "per_level"])
def test_unknown_keyword_raises_type_error(p):
    with pytest.raises(TypeError, match="unexpected keyword argument 'sample_weight'"):
        evaluation.confusion([0, 1], p, sample_weight=[1, 2])
