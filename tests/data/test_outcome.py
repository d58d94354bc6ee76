import numpy as np
import pandas as pd
import pytest

from logitcore.data import PolytomousCoding
from logitcore.data.outcome import code_classes
from logitcore.data.table import read_vector
from logitcore.errors import DataError
from logitcore.formula import prepare_dataset

X = np.array([[3.0], [1], [4]])


@pytest.mark.parametrize(
    ("y", "event", "labels"),
    [
        ([1, 0, 1], None, (0, 1)),
        (np.array([[1.0], [-0.0], [1.0]]), None, (0, 1)),
        ([1, -1, 1], None, (-1, 1)),
        ([True, False, True], None, (False, True)),
        (pd.Series([True, False, True], dtype="boolean"), None, (False, True)),
        (["YES", "no", " yes"], None, ("no", "YES")),
        (["true", "FALSE", "true"], None, ("FALSE", "true")),
        (["1", "0", "1"], None, ("0", "1")),
        (pd.Categorical(["yes", "no", "yes"], ["yes", "maybe", "no"]), None, ("no", "yes")),
        (pd.Categorical(["yes", "no", "yes"], ["yes", "no"], True), None, ("no", "yes")),
        (pd.Categorical(["lo", "hi", "lo"], ["lo", "mid", "hi"], True), "lo", ("hi", "lo")),
        (pd.Categorical(["aa", "AA", "aa"]), "aa", ("AA", "aa")),
        (pd.Categorical(["y", "N", "Y"]), None, ("N", "Y")),
        (["Y", "N", "y"], None, ("N", "Y")),
        (["t", "f", "t"], None, ("f", "t")),
        (np.float32([0.1, 0.3, 0.1]), 0.1, (0.3, 0.1)),
        ([2**64 + 1, 2**64, 2**64 + 1], 2**64 + 1, (2**64, 2**64 + 1)),
        ([1, 2, 1], 1, (2, 1)),
        ([0, 1, 0], 0, (1, 0)),
        ([False, True, False], False, (True, False)),
        (["case", "control", "case"], "Case", ("control", "case")),
    ],
)
def test_event_is_coded_as_one(y, event, labels):
    data = prepare_dataset(X, y, event=event)
    assert data.response_values.tolist() == [1, 0, 1]
    assert data.outcome_labels == labels
    assert data.event == str(labels[1])


@pytest.mark.parametrize(
    ("y", "event", "message"),
    [
        ([1, 2, 1], None, "Pass event=1 or event=2"),
        (["case", "control"], None, "Pass event="),
        (pd.Categorical(["a", "b"]), None, "Pass event="),
        (pd.Categorical(["lo", "hi"], ["lo", "hi"], True), None, "Pass event="),
        (["M", "F"], None, "Pass event="),
        (["yes", "NA"], "yes", "null_values"),
        ([b"yes", b"no"], None, "encoding="),
        ([0, 1, 9], None, "'sick' must be binary.*0, 1, 9"),
        ([0, 1, 9], 1, "must be binary"),
        ([0, 0.5, 1], None, "must be binary"),
        ([1, 1], None, "only one class"),
        (["Yes", "yes"], None, "only one class"),
        ([], None, "no rows"),
        ([0, 1], 2, "event=2 is not a value"),
        ([0, 1], [0, 1], "is not a value"),
        ([[0, 1], [1, 0]], None, "one value per row"),
    ],
)
def test_ambiguous_outcome_raises_data_error(y, event, message):
    with pytest.raises(DataError, match=message):
        code_classes(read_vector(y, "sick"), "sick", event)


@pytest.mark.parametrize("levels", [None, ["no", "unsure", "yes"]])
def test_polytomous_yes_and_no_are_case_insensitive(levels):
    y = ["NO", "no", "unsure", "Yes", "yes"]
    data = prepare_dataset(np.empty((5, 0)), y, coding=PolytomousCoding("multinomial", levels))
    assert data.response_values.tolist() == [0, 0, 1, 2, 2]


def test_counts_tolerate_rounding_error():
    data = prepare_dataset(X, [0.07 * 100, 0, 3], trials=[100, 2, 3])
    assert data.response_values.tolist() == [7, 0, 3]


@pytest.mark.parametrize(
    ("y", "trials", "message"),
    [
        ([1, 3, 1], [2, 2, 2], "more successes than trials in row 1"),
        ([1, 1, 1], [2, 0, 2], "more successes than trials in row 1"),
        ([5e7 + 0.5, 1, 1], [1e8, 4, 2], "in every row a proportion"),
        ([1, -1, 1], [2, 2, 2], "'y' is negative"),
        ([1, 0, 1], [2, -2, 2], "trials is negative"),
        ([1, 0, 1], [2, 2.5, 2], "trials is not a whole number"),
        ([2, 3, 1], [2, 3, 1], "only one class"),
        ([0, 0, 0], [2, 3, 1], "only one class"),
    ],
)
def test_invalid_counts_raise_data_error(y, trials, message):
    with pytest.raises(DataError, match=message):
        prepare_dataset(X, y, trials=trials)


def test_formula_can_compute_outcome(table):
    data = prepare_dataset("I(z > 5) ~ .", table[["z", "x"]])
    assert data.encoder.names == ("Intercept", "x")
    assert (data.outcome, data.event) == ("I(z > 5)", "True")
    assert data.response_values.tolist() == (table.z > 5).tolist()
