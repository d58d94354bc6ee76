"""A polars frame gives the same results as the equivalent pandas frame."""

import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import logitcore as lc

pytestmark = pytest.mark.filterwarnings("ignore::logitcore.MissingDataWarning")
ROW_COUNT = 240
GRADES = ["low", "middle", "high"]


@pytest.fixture(scope="module")
def frames():
    """The same table in both libraries, with missing values in a column of each type."""
    rng = np.random.default_rng(0)

    def mask_randomly(values):
        return [None if rng.random() < 0.02 else value for value in values.tolist()]

    columns = {
        "y": (mask_randomly(rng.choice(["no", "yes"], ROW_COUNT)), pl.String, object),
        "x": (mask_randomly(rng.normal(size=ROW_COUNT)), pl.Float64, float),
        "price": (mask_randomly(rng.integers(0, 40, ROW_COUNT) / 4), pl.Decimal(6, 2), float),
        "age": (mask_randomly(rng.integers(30, 70, ROW_COUNT)), pl.UInt8, "UInt8"),
        "n": (rng.integers(1, 4, ROW_COUNT).tolist(), pl.Int128, int),
        "flag": (mask_randomly(rng.random(ROW_COUNT) < 0.5), pl.Boolean, "boolean"),
        "male": ((rng.random(ROW_COUNT) < 0.5).tolist(), pl.Boolean, bool),
        "text": (mask_randomly(rng.choice(["v", "u", "u ", "w"], ROW_COUNT)), pl.String, object),
        "town": (mask_randomly(rng.choice(["c", "b", "a"], ROW_COUNT)), pl.Categorical, "category"),
        "grade": (
            mask_randomly(rng.choice(GRADES, ROW_COUNT)),
            pl.Enum(GRADES),
            pd.CategoricalDtype(GRADES, True),
        ),
    }
    polars_frame = pl.DataFrame(
        [pl.Series(name, x).cast(dtype) for name, (x, dtype, _) in columns.items()]
    )
    pandas_frame = pd.DataFrame(
        {name: pd.Series(x, dtype=dtype) for name, (x, _, dtype) in columns.items()}
    )
    return pl.concat([polars_frame[:100], polars_frame[100:]], rechunk=False), pandas_frame


def drop_column(frame, name):
    return frame[[column for column in frame.columns if column != name]]


CALLS = {
    "columns": lambda d: lc.fit(drop_column(d, "y"), d["y"]),
    "names": lambda d: lc.fit(d, "y", weights="n", offset="x", cluster="town"),
    "series": lambda d: lc.fit(d["x"], d[["flag"]], weights=d["n"], cluster=d["grade"]),
    "formula": lambda d: lc.fit("y ~ ns(x, 3) + I(age**2) + C(n) + town * flag + grade", d),
    "ordinal": lambda d: lc.fit(d[["x", "text"]], d["grade"], family="cumulative"),
    "stepwise": lambda d: lc.stepwise(d, "y", keep="town"),
    "mcmc": lambda d: lc.mcmc("y ~ x + town", d, seed=0),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_model_matches_pandas(frames, call):
    actual, expected = map(call, frames)
    assert str(actual) == str(expected)
    assert_frame_equal(actual.summary(), expected.summary())
    assert_frame_equal(
        actual.predict(frames[0], interval=0.9), expected.predict(frames[1], interval=0.9)
    )


def test_metrics_match_pandas(frames):
    for call in (
        lambda d: lc.auc(d["y"], d["x"], weights=d["n"]),
        lambda d: lc.compare_auc(d["flag"], d["x"], d["price"]),
        lambda d: lc.confusion(d["y"], d["x"]),
        lambda d: lc.two_by_two(d["y"], d["flag"]),
    ):
        assert str(call(frames[0])) == str(call(frames[1]))


def test_levels_are_matched_to_column_names():
    p = pl.DataFrame({"2": [0.1, 0.8, 0.1], "0": [0.8, 0.1, 0.1], "1": [0.1, 0.1, 0.8]})
    assert lc.confusion(pl.Series([0, 2, 1]), p).accuracy == 1


def test_studies_match_pandas(frames):
    for call in (
        lambda d: lc.cross_validate(d, "y", ["ml"], folds="n", seed=0),
        lambda d: lc.cross_validate(d[["x", "text"]], d["y"], ["ml"], weights=d["n"], seed=0),
        lambda d: lc.sample_size_study("y ~ x + town", d, ["firth"], halvings=1, seed=0),
    ):
        assert_frame_equal(call(frames[0]).predictions, call(frames[1]).predictions)


def test_plots_accept_frames(frames):
    data = frames[0]
    assert len(lc.plot.roc(data["y"], data[["x", "price"]]).get_legend().get_texts()) == 2
    assert lc.plot.effect(lc.fit("y ~ x + town", data), "x", data).get_xlabel().startswith("x")


def test_filtered_frame_has_only_present_categories(frames):
    data = frames[0].filter(pl.col("town") != "a")
    assert lc.fit("y ~ town", data).names == ["Intercept", "town[T.c]"]


def test_vectors_of_another_library_align_by_position(frames):
    polars_frame, pandas_frame = frames
    pandas_frame = pandas_frame.set_axis(pandas_frame.index[::-1])
    expected = lc.fit(polars_frame[["x"]], polars_frame["y"]).coef
    assert_series_equal(lc.fit(polars_frame[["x"]], pandas_frame["y"]).coef, expected)
    assert_allclose(lc.fit(pandas_frame[["x"]], polars_frame["y"]).coef, expected)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pl.lit(None), "no rows are left.*bad"),
        (pl.lit(None, pl.String), "no rows are left.*bad"),
        (pl.lit(date(2020, 1, 1)), "'bad' contains values of type"),
        (pl.duration(days="n"), "'bad' contains values of type"),
        (pl.concat_list("x", "x"), "'bad' must contain one number or label"),
        (pl.struct("x"), "'bad' must contain one number or label"),
        (pl.col("x").cast(pl.String), "'bad' looks numeric but is text"),
        (pl.lit(float("inf")), "'bad' is infinite"),
    ],
)
def test_invalid_column_raises_data_error_only_if_used(frames, column, message):
    data = frames[0].with_columns(bad=column)
    lc.cross_validate("y ~ x", data, ["ml"], seed=0)
    with pytest.raises(lc.DataError, match=message):
        lc.fit("y ~ x + bad", data)


def test_lazy_frame_raises_data_error(frames):
    with pytest.raises(lc.DataError, match=r"data\.collect"):
        lc.stepwise("y ~ x", frames[0].lazy())


def test_polars_is_imported_lazily_and_needs_no_pyarrow():
    script = """if True:
        import sys
        sys.modules["pyarrow"] = None
        import logitcore as lc
        wells = lc.datasets.wells()
        lc.fit("switch ~ arsenic", wells)
        assert "polars" not in sys.modules
        import polars as pl
        data = pl.DataFrame(wells.to_dict("list"))
        data = data.with_columns(far=(pl.col("distance") > 50).cast(pl.String))
        lc.cross_validate(data, "switch", ["ml"])
    """
    subprocess.run([sys.executable, "-c", script], check=True)
