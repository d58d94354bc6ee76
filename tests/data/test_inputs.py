"""Arrays and frames: types, memory, names and row-aligned vectors."""

import io
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from logitcore.errors import DataError, MissingDataWarning
from logitcore.formula import Term, prepare_dataset
from support.mixed_table import expand_blocks

X = np.array([[3.0, 2], [1, 5], [4, 4], [2, 7]])
Y = np.array([0, 1, 1, 0])
DESIGN = np.column_stack([np.ones(4), X])


def make_unaligned(array):
    copy = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), offset=1)
    copy[:] = array
    return copy


@pytest.mark.parametrize(
    "array",
    [
        X,
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1].copy()[::-1],
        make_unaligned(X),
        X.tolist(),
        np.ma.array(X),
        *(X.astype(dtype) for dtype in (">f8", ">i4", "f2", "f4", "u1", "i8", "g", object)),
    ],
)
def test_any_array_converts_to_native_float64(array, matrix):
    data = prepare_dataset(array, Y)
    assert data.encoder.names == ("Intercept", "x0", "x1")
    assert all(c.dtype == np.float64 and c.flags.aligned for c in expand_blocks(data.blocks))
    assert_array_equal(matrix(data), DESIGN)
    assert data.rows is None


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("as_frame", [False, True])
def test_large_table_with_missing_values_is_not_copied(order, as_frame):
    rng = np.random.default_rng(1)
    array = np.array(rng.normal(size=(140_000, 20)), order=order)
    array[[5, 139_999], [3, 19]] = np.nan
    y = rng.integers(0, 2, len(array))
    predictors = pd.DataFrame(array, copy=False) if as_frame else array
    tracemalloc.start()
    with pytest.warns(MissingDataWarning, match="Dropped 2 of 140000"):
        data = prepare_dataset(predictors, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < array.nbytes / 3
    assert all(np.shares_memory(column, array) for column in expand_blocks(data.blocks)[1:])
    assert_array_equal(data.rows, np.delete(np.arange(len(array)), [5, 139_999]))


def test_only_columns_share_input_memory():
    vectors = {name: np.array([2.0, 2, 3, 3]) for name in ("weights", "trials", "offset")}
    y = Y.astype(float)
    data = prepare_dataset(X, y, **vectors)
    assert not np.shares_memory(data.response_values, y)
    for name, vector in vectors.items():
        assert_array_equal(getattr(data, name), vector)
        assert not np.shares_memory(getattr(data, name), vector)


def test_text_becomes_one_term_of_indicators(table, matrix):
    data = prepare_dataset(table[["x", "g", "flag", "y"]], "y")
    assert data.encoder.names == ("Intercept", "x", "g[T.b]", "g[T.c]", "flag")
    assert data.encoder.terms[1] == Term("g", (2, 3), ())
    assert data.encoder.reference_levels == {"g": "a"}
    expected = np.column_stack([table.x, table.g == "b", table.g == "c", table.flag])
    assert_array_equal(matrix(data)[:, 1:], expected)


def test_without_an_intercept_the_first_factor_keeps_every_level(table):
    encoder = prepare_dataset(table[["g", "h"]], table.y, intercept=False).encoder
    assert encoder.names == ("g[a]", "g[b]", "g[c]", "h[T.v]")
    assert not encoder.has_intercept
    assert encoder.reference_levels == {"h": "u"}


@pytest.mark.parametrize("formula", [False, True])
@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame.convert_dtypes,
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype({"g": "category", "age": "Sparse[float]"}),
        lambda frame: frame.assign(x=frame.x.map(Decimal), g=" " + frame.g + " "),
        lambda frame: frame.set_axis([7] * len(frame)),
    ],
)
def test_extension_dtypes_match_numpy_dtypes(table, matrix, convert, formula):
    def prepare_frame(frame):
        arguments = ("y ~ x + I(age**2) + flag * g + k", frame) if formula else (frame, "y")
        with pytest.warns(MissingDataWarning, match="Dropped 5 of 60"):
            return prepare_dataset(*arguments, categorical=["k"])

    for row, name in enumerate(["y", "age", "flag", "g", "k"]):
        table[name] = table[name].mask(table.index == row)
    plain, other = prepare_frame(table), prepare_frame(convert(table))
    assert other.encoder.names == plain.encoder.names
    assert_array_equal(matrix(other), matrix(plain))
    assert_array_equal(other.response_values, plain.response_values)


def test_column_of_ones_becomes_intercept(matrix):
    with_ones = np.column_stack([X[:, 0], np.ones(4), X[:, 1]])
    data = prepare_dataset(with_ones, Y)
    assert data.encoder.names == ("Intercept", "x0", "x2")
    assert_array_equal(matrix(data.encoder.encode(with_ones)), DESIGN)
    for name, is_dropped in [("const", True), ("Intercept", True), ("ones", False)]:
        encoder = prepare_dataset(pd.DataFrame(with_ones, columns=["a", name, "b"]), Y).encoder
        assert len(encoder.names) == 4 - is_dropped


def test_reserved_columns_are_not_predictors(table):
    frame = table[["y", "x", "z", "k", "g"]]
    options = {"weights": "k", "offset": "z", "cluster": "g"}
    for data in (
        prepare_dataset(frame, "y", **options),
        prepare_dataset("y ~ .", frame, **options),
    ):
        assert data.encoder.names == ("Intercept", "x")
        assert_array_equal(data.cluster, table.g.map({"a": 0, "b": 1, "c": 2}))


def test_large_integer_clusters_stay_distinct():
    assert prepare_dataset(X, Y, cluster=2**60 + np.array([1, 0, 1, 2])).cluster.tolist() == [
        0,
        1,
        0,
        2,
    ]


def test_grouped_columns_form_one_term(table):
    groups = {"pair": ["x", "g"]}
    encoder = prepare_dataset(table[["x", "z", "g"]], table.y, terms=groups).encoder
    assert encoder.terms == (Term("pair", (1, 3, 4), ()), Term("z", (2,), ()))


def test_array_columns_can_be_selected_by_index():
    encoder = prepare_dataset(X, Y, categorical=[1], terms={"all": [0, "x1"]}).encoder
    assert encoder.names[2:] == ("x1[T.4]", "x1[T.5]", "x1[T.7]")
    assert encoder.terms == (Term("all", (1, 2, 3, 4), ()),)


def test_empty_rows_and_trailing_commas_are_ignored(table, matrix):
    saved = table.to_csv(index=False).replace("\n", ",\n") + ",,,,,,,,,,\n"
    clean = prepare_dataset(pd.read_csv(io.StringIO(table.to_csv(index=False))), "y")
    padded = pd.read_csv(io.StringIO(saved))
    for arguments in [(padded, "y"), ("y ~ .", padded)]:
        with pytest.warns(MissingDataWarning):
            data = prepare_dataset(*arguments)
        assert data.encoder.names == clean.encoder.names
        assert_array_equal(matrix(data), matrix(clean))


@pytest.mark.parametrize("argument", ["y", "weights", "trials", "offset", "cluster"])
def test_series_with_different_index_raises_data_error(table, argument):
    arguments = {"y": table.y, argument: table.male[::-1]}
    with pytest.raises(DataError, match=f"index of {argument}"):
        prepare_dataset(table[["x"]], **arguments)


FRAME = pd.DataFrame(X, columns=["a", "b"])


@pytest.mark.parametrize(
    ("predictors", "options", "message"),
    [
        (X[:3], {}, "y has 4 values, but X has 3 rows"),
        (X[:0], {}, "X has no rows"),
        (X[:, 0], {}, "X must have two dimensions"),
        ([[1, 2], [3]], {}, "rows of X differ"),
        (X + 1j, {}, "'x0' contains complex"),
        (scipy.sparse.csr_array(X * 1j), {}, "real numbers"),
        (X[:, :0], {"intercept": False}, "no columns"),
        (X, {"weights": [1, 2, -1, 1]}, "weights is negative in row 2"),
        (X, {"weights": [0, 0, 0, 0]}, "zero weights"),
        (X, {"weights": 2}, "weights must hold one value per row"),
        (X, {"weights": ["1", "2", "x", "1"]}, "'weights' must hold numbers, but it contains 'x'"),
        (X, {"offset": [0, 0, 0, np.inf]}, "'offset' is infinite in row 3"),
        (X, {"cluster": [1, 1, 1, 1]}, "two groups"),
        (FRAME, {"weights": "A "}, "no column 'A '; did you mean 'a'"),
        (pd.DataFrame({"a;b": Y}), {"weights": "b"}, "another sep="),
        (FRAME, {"categorical": ["c"]}, "no column 'c'"),
        (FRAME, {"terms": {"t": ["c"]}}, "terms= lists 'c'"),
        (FRAME, {"terms": {"t": ["a"], "u": ["a"]}}, "'a' more than once"),
        (FRAME, {"terms": {"b": ["a"]}}, "two terms named 'b'"),
        (FRAME, {"terms": ["a", "b"]}, "terms must be a dict"),
        (FRAME.set_axis(["a", "a"], axis=1), {}, "more than one column named 'a'"),
        (FRAME.set_axis(["a", "Intercept"], axis=1), {}, "two columns named 'Intercept'"),
        (FRAME.set_axis(["Unnamed: 0", "b"], axis=1), {}, "saved row index"),
        (FRAME.assign(b=pd.date_range("2020", periods=4)), {}, "'b' contains values of type"),
        (FRAME.assign(b=[[1], [2], [3], [4]]), {}, "'b' must contain one number or label"),
        (FRAME.assign(b=np.nan), {}, r"each has a missing value \(b: 4\)"),
        (FRAME.assign(b=[1, -np.inf, 2, 3]), {}, "'b' is infinite in row 1"),
    ],
)
def test_invalid_input_raises_data_error_with_name(predictors, options, message):
    with pytest.raises(DataError, match=message):
        prepare_dataset(predictors, Y, **options)


def test_arrays_and_frames_do_not_import_formulaic():
    script = (
        "import sys, logitcore.formula as f; f.prepare_dataset([[1, 'a'], [2, 'b']], [0, 1]);"
        "print({'formulaic', 'scipy.stats', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
