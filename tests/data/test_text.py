"""Validation of text columns: numbers as text, identifiers and inconsistent spellings."""

import numpy as np
import pandas as pd
import pytest

from logitcore.errors import DataError
from logitcore.formula import prepare_dataset
from support.mixed_table import expand_blocks


def make_frame(values):
    column = np.resize(np.array(values, dtype=object), 120)
    return pd.DataFrame({"y": np.arange(120) % 2, "v": column})


@pytest.mark.parametrize("formula", [None, "y ~ v"])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1.5", "2.5", "?"], r"'v' looks numeric.*'\?'"),
        (["0", "1", "unknown"], "'v' looks numeric.*'unknown'"),
        ([1.5, 2, "-"], "'v' looks numeric.*'-'"),
        (["1,5", "2,25", "3"], "'v' looks numeric.*decimal commas"),
        (["1 200", "3 400"], "'v' looks numeric"),
        (["12%", "$5"], "'v' looks numeric"),
        (["1.5", "2.5"], "to_numeric"),
        ([f"P{i}" for i in range(70)], "'v' is text with 70 distinct values.*identifier"),
        (["Male", "male ", "female"], "'Male' and 'male'.*case"),
        (["T", "t"], "'T' and 't'.*case"),
        (["<0.5", "1.2", "3.4"], "'v' looks numeric.*'<0.5'"),
        ([*map(str, range(18, 40)), "40+"], "'v' looks numeric"),
        (["1", "2", "3", "4kg"], "'v' looks numeric.*'4kg'"),
        (["1", "2", "3", "4d"], "'v' looks numeric.*'4d'"),
        (["1", "2", "3", "4*"], "'v' looks numeric"),
        (["1.5", "2.5", "4a"], "'v' looks numeric.*'4a'"),
        (["120", "135", "14a"], "'v' looks numeric.*'14a'"),
        (["no", "yes", "NA"], "null_values"),
        (["1.5", "2.5", "NA"], "null_values"),
        ([b"a", b"b"], "encoding="),
        (["a", b"b"], "encoding="),
        (["New York", "New  York"], "spacing"),
        (["South", "South.", "North"], "punctuation"),
        (["South", "Sou\u200bth", "North"], "differ only"),
        (["a", "b", "?"], "marker of missing values"),
    ],
)
def test_malformed_text_raises_data_error(values, message, formula):
    frame = make_frame(values)
    arguments = (formula, frame) if formula else (frame, "y")
    with pytest.raises(DataError, match=message):
        prepare_dataset(*arguments)


@pytest.mark.parametrize("formula", ["y ~ C(v)", "y ~ I(v * 2)", "y ~ I(v == 1)", "v ~ y"])
def test_missing_marker_raises_data_error_in_any_formula_position(formula):
    with pytest.raises(DataError, match=r"'v'.*'\?'"):
        prepare_dataset(formula, make_frame(["0", "1", "?"]))


def test_declared_categories_skip_text_checks():
    identifiers = make_frame([f"P{i}" for i in range(70)])
    assert len(prepare_dataset(identifiers, "y", categorical=["v"]).encoder.names) == 70
    assert len(prepare_dataset("y ~ C(v)", make_frame(["1", "2", "3+"])).encoder.names) == 3
    assert len(prepare_dataset("y ~ v", make_frame(["1", "2", "3"])).encoder.names) == 3
    genotypes = make_frame(["AA", "Aa", "aa"])
    assert len(prepare_dataset("y ~ C(v, levels=['aa', 'Aa', 'AA'])", genotypes).encoder.names) == 3


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["0", "1", "2", "3+"], ("0", "1", "2", "3+")),
        ([0, 1.0, 2, "3 or more"], ("0", "1", "2", "3 or more")),
        (["1", "2", "3", "4a", "4b"], ("1", "2", "3", "4a", "4b")),
        (["2", "3", "4", "5more"], ("2", "3", "4", "5more")),
        (["2", "4", "more"], ("2", "4", "more")),
        ([*map(str, range(12)), "12+"], ("0", "1", "10", "11", "12+", *"23456789")),
        (["<5", "5-9", ">9"], ("5-9", "<5", ">9")),
        (["Yes", "yes", "no", "unknown"], ("no", "unknown", "Yes")),
        (["Y", "y", "n"], ("n", "Y")),
        (["caf\u00e9", "cafe\u0301", "bar"], ("bar", "caf\u00e9")),
        (["Na", "K"], ("K", "Na")),
    ],
)
def test_ordinary_factor_is_accepted(values, levels):
    data = prepare_dataset("y ~ v", make_frame(values))
    assert data.encoder.factors["v"].levels == levels
    assert not np.isnan(expand_blocks(data.blocks)).any()


def test_many_levels_are_a_factor_unless_they_are_dates():
    frame = pd.DataFrame({"y": np.arange(1040) % 2, "v": [f"A{i % 104}" for i in range(1040)]})
    assert len(prepare_dataset("y ~ v", frame).encoder.names) == 104
    dates = np.resize(pd.date_range("2020", periods=104).strftime("%Y-%m-%d"), 1040)
    with pytest.raises(DataError, match="identifier or a date"):
        prepare_dataset("y ~ v", frame.assign(v=dates))


def test_declared_labels_may_differ_in_case():
    frame = make_frame(["AA", "Aa", "aa"])
    for data in (
        prepare_dataset("y ~ v", frame.astype({"v": "category"})),
        prepare_dataset("y ~ C(v)", frame),
        prepare_dataset(frame, "y", categorical=["v"]),
    ):
        assert np.sum(expand_blocks(data.blocks), axis=1).tolist() == [120, 40, 40]


def test_na_is_a_level_only_if_declared():
    frame = make_frame(["EU", "NA", "AS"])
    assert len(prepare_dataset("y ~ v", frame.astype({"v": "category"})).encoder.names) == 3
    assert expand_blocks(prepare_dataset("y ~ I(v == 'NA')", frame).blocks)[1].sum() == 40
    for formula, options in [("y ~ I(v == 'EU')", {}), ("y ~ 1", {"cluster": "v"})]:
        with pytest.raises(DataError, match="null_values"):
            prepare_dataset(formula, frame, **options)


def test_grouped_data_labels_are_not_identifiers():
    groups = make_frame([f"site {i}" for i in range(30)])[:30]
    assert len(prepare_dataset(groups, "y", trials=np.full(30, 9)).encoder.names) == 30
