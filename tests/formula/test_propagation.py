"""Missing values and category order inside a formula, against columns computed in pandas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import logitcore as lc
from logitcore.data.precision import restore_float_levels
from logitcore.formula import prepare_dataset
from support.mixed_table import expand_blocks

pytestmark = pytest.mark.filterwarnings("ignore::logitcore.MissingDataWarning")
GRADES = ["lo", "mid", "hi"]


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    index, codes = np.arange(240), rng.integers(0, 3, 240)
    first, second = index % 5 == 0, index % 4 == 0
    grades = pd.Series(pd.Categorical.from_codes(codes, GRADES, ordered=True))
    return pd.DataFrame(
        {
            "y": (rng.random(240) < 0.3 + 0.2 * codes).astype(int),
            "w": rng.normal(size=240),
            "x": pd.Series(rng.normal(size=240), dtype="Float64").mask(first),
            "z": pd.Series(rng.normal(size=240), dtype="Float64").mask(second),
            "k": pd.Series(codes, dtype="Int64").mask(first),
            "b": pd.Series(rng.random(240) < 0.5, dtype="boolean").mask(second),
            "g": pd.Series(rng.choice(["a", "b"], 240), dtype="string").mask(first),
            "h": pd.Series(rng.choice(["a", "b"], 240), dtype="string").mask(second),
            "o": grades,
            "on": grades.mask(first),
            "rank": pd.Series(pd.Categorical.from_codes(codes, [3, 1, 2])).mask(first),
        }
    )


def evaluate_in_pandas(code, frame):
    return eval(code, {"np": np, "pd": pd}, dict(frame.items()))


@pytest.mark.parametrize(
    ("code", "reference"),
    [
        ("(x > 0).fillna(True)", None),
        ("(k != 1).fillna(False)", None),
        ("k.gt(1).fillna(True)", None),
        ("k.between(1, 2).fillna(True)", None),
        ("(~b).fillna(True)", None),
        ("(b & (x > 0)).fillna(True)", None),
        ("(b | (x > 0)).fillna(False)", None),
        ("(x > 0).fillna(z > 0)", None),
        ("x.isna() | (x > 0)", None),
        ("np.logical_or(x.isna(), x > 0)", "x.isna() | (x > 0)"),
        ("x.fillna(z) > 0", None),
        ("x.combine_first(z) > 0", None),
        ("g.fillna(h) == 'a'", None),
        ("g.fillna(h).str.startswith('a')", None),
        ("(x > 0).fillna(-1)", "(x > 0).astype('Int64').fillna(-1)"),
        ("(x > 0).fillna((x > 0).mean())", "(x > 0).astype(float).fillna((x > 0).mean())"),
        ("np.nan_to_num(x > 0, nan=2)", "(x > 0).astype('Int64').fillna(2)"),
        ("(x.fillna(z) > 0).astype(int)", "x.fillna(z) > 0"),
        ("(x.fillna(z) > 0).map({True: 3, False: 1})", "1 + 2 * (x.fillna(z) > 0)"),
        ("w * (x.fillna(z) > 0)", None),
        ("np.digitize(x.fillna(z), [0])", "x.fillna(z) >= 0"),
        ("np.where(x.fillna(z) > 0, 1, 0)", "x.fillna(z) > 0"),
        ("np.select([x.fillna(z) > 0], [1])", "x.fillna(z) > 0"),
        ("np.where(z.isna(), x > 0, z > 0)", "z.fillna(x) > 0"),
        ("np.where(x > 0, 1, np.where(x.isna(), 2, 0))", "(x > 0).astype('Int64').fillna(2)"),
        ("np.select([x > 0, x.isna()], [1, 2])", "(x > 0).astype('Int64').fillna(2)"),
        ("x.fillna(0).mask(x > 1, 1)", "x.fillna(0).clip(upper=1)"),
        ("np.fmax(x, 0)", "x.fillna(0).clip(lower=0)"),
        ("np.fmin(x, z)", "pd.concat([x, z], axis=1).min(axis=1)"),
        ("np.nanmax([x, z], axis=0)", "pd.concat([x, z], axis=1).max(axis=1)"),
        ("np.nanmean([x, z], axis=0) > 0", "pd.concat([x, z], axis=1).mean(axis=1) > 0"),
        ("np.where(on.isna(), 'lo', on) >= 'mid'", "on.fillna('lo') >= 'mid'"),
        ("np.where(w > 0, o, 'lo') > 'lo'", "o.where(w > 0, 'lo') > 'lo'"),
        ("np.select([w > 0], [o], 'lo') > 'lo'", "o.where(w > 0, 'lo') > 'lo'"),
        ("np.asarray(o) > 'lo'", "o > 'lo'"),
        ("(on > 'lo').fillna(True)", "on.fillna('hi') > 'lo'"),
    ],
)
def test_expression_matches_nullable_pandas(code, reference, frame):
    expected = evaluate_in_pandas(reference or code, frame).astype(float).to_numpy()
    data = prepare_dataset(f"y ~ I({code})", frame)
    rows = np.arange(len(frame)) if data.rows is None else data.rows
    assert_array_equal(rows, np.flatnonzero(~np.isnan(expected)))
    assert_allclose(expand_blocks(data.blocks)[1][rows], expected[rows])
    assert_allclose(expand_blocks(data.encoder.encode(frame).blocks)[1], expected)
    for row in (0, 1, 4, 5):
        assert_allclose(
            expand_blocks(data.encoder.encode(frame.iloc[[row]]).blocks)[1], expected[row]
        )


@pytest.mark.parametrize("term", ["I((x > 0).fillna(True))", "np.where(z.isna(), x > 0, z > 0)"])
def test_filled_comparison_has_discrete_marginal_effect(term, frame):
    assert lc.fit(f"y ~ {term}", frame).margins().index.tolist() == [term]


def test_label_outside_ordered_categories_raises_data_error(frame):
    with pytest.raises(lc.DataError, match="'other' cannot be compared by order"):
        prepare_dataset("y ~ I(np.where(on.isna(), 'other', on) >= 'mid')", frame)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("I(o)", GRADES),
        ("o.astype('category')", GRADES),
        ("o.clip(lower='mid')", ["mid", "hi"]),
        ("on.fillna('lo')", GRADES),
        ("o.where(w > 0, 'lo')", GRADES),
        ("np.where(on.isna(), 'mid', on)", GRADES),
        ("on.fillna('absent')", [*GRADES, "absent"]),
        ("o.replace('lo', 'poor')", ["poor", "mid", "hi"]),
        ("o.replace('lo', 'hi')", ["mid", "hi"]),
        ("o.map({'lo': 'L', 'mid': 'M', 'hi': 'H'})", ["L", "M", "H"]),
        ("o.map({'lo': 'b', 'mid': 'a', 'hi': 'a'})", ["a", "b"]),
        ("np.where(o == 'hi', 'hi', 'lo')", ["hi", "lo"]),
        ("rank.fillna(0)", [3, 1, 2, 0]),
        ("rank.fillna('absent')", ["3", "1", "2", "absent"]),
        ("rank + 0", [1, 2, 3]),
        ("(x > 0).fillna('absent')", ["False", "True", "absent"]),
    ],
)
def test_levels_keep_the_order_of_their_source(code, expected, frame):
    (factor,) = prepare_dataset(f"y ~ C({code})", frame).encoder.factors.values()
    assert list(factor.levels) == expected


@pytest.mark.parametrize("contrasts", ["contr.poly", "{'trend': [-1, 0, 1]}"])
def test_filled_categorical_is_fitted_and_saved_as_its_column(contrasts, frame, tmp_path):
    code = "on.fillna(on.mode().iloc[0])"
    expected = lc.fit(f"y ~ C(v, {contrasts})", frame.assign(v=evaluate_in_pandas(code, frame)))
    fit = lc.fit(f"y ~ C({code}, {contrasts})", frame)
    assert_allclose(fit.coef, expected.coef)
    fit.save(tmp_path / "fit.lc")
    assert_allclose(lc.load(tmp_path / "fit.lc").predict(frame), expected.predict())


def test_indexer_outside_a_summary_is_not_saved(frame, tmp_path):
    with pytest.raises(lc.DataError, match="selects rows outside a summary"):
        lc.fit("y ~ I(w.loc[w == w])", frame).save(tmp_path / "fit.lc")


@pytest.mark.parametrize(
    "column",
    [
        np.array([0.1, 0.2, 0.3], dtype=np.float16),
        np.array([1e17, 2e17, 3e17]),
        pd.array([2**60 + 1, 2**60 + 1001, 2**60 + 2001], dtype="Int64"),
    ],
)
def test_version_1_levels_match_their_training_rows(column):
    encoder = prepare_dataset("y ~ C(v)", {"y": [0, 1, 1], "v": [1, 2, 3]}).encoder
    stored = [int(x) if x.is_integer() else x for x in np.asarray(column, dtype=float).tolist()]
    factor = replace(encoder.factors["C(v)"], levels=tuple(restore_float_levels(stored)))
    encoded = replace(encoder, factors={"C(v)": factor}).encode({"v": column})
    assert_array_equal(expand_blocks(encoded.blocks)[1:], np.eye(3)[1:])


def test_exact_integer_levels_are_not_matched_by_rounding():
    assert restore_float_levels([2**60, 2**60 + 1]) == [2**60, 2**60 + 1]
    encoder = prepare_dataset("y ~ C(v)", {"y": [0, 1], "v": [2**60, 2**61]}).encoder
    with pytest.raises(lc.DataError, match="unseen levels"):
        encoder.encode({"v": [2**60 + 1]})
