"""Encoding of new rows, submodels and pickling."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from logitcore.errors import DataError
from logitcore.formula import Term, prepare_dataset
from support.mixed_table import expand_blocks

FORMULA = "y ~ g * x + ns(z, 3) + I(age - age[male == 1].mean()) + C(k, contr.sum) + I(h == 'u')"


def test_single_row_encoding_matches_training(table, matrix):
    data = prepare_dataset(FORMULA, table)
    encoder = pickle.loads(pickle.dumps(data.encoder))
    for row in range(0, 60, 7):
        new = table.iloc[[row], ::-1].drop(columns="y").assign(extra="?")
        encoded = encoder.encode(new)
        assert_allclose(matrix(encoded)[0], matrix(data)[row], atol=1e-14)
        assert encoded.index.tolist() == [row]
    assert matrix(encoder.encode(table[:0])).shape == (0, len(encoder.names))


def test_encoder_size_is_independent_of_row_count(table):
    sizes = [
        len(pickle.dumps(prepare_dataset(FORMULA, pd.concat([table] * n)).encoder)) for n in (1, 50)
    ]
    assert sizes[1] < sizes[0] + 100


@pytest.mark.parametrize("name", ["g", "x", "z", "age", "k", "h"])
@pytest.mark.parametrize("missing", [[1], [0, 1, 2]])
def test_missing_input_gives_nan_in_its_row_only(table, matrix, name, missing):
    data = prepare_dataset(FORMULA, table)
    new = table[:3].astype(object)
    new.loc[missing, name] = None
    encoded = matrix(data.encoder.encode(new))
    is_nan = np.isnan(encoded)
    assert np.flatnonzero(is_nan.any(axis=1)).tolist() == missing
    assert_allclose(encoded[~is_nan], matrix(data)[:3][~is_nan], atol=1e-14)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda new: new.drop(columns="x"), "new has no column 'x'"),
        (lambda new: new.assign(g="d"), "'g' contains the unseen levels 'd'"),
        (lambda new: new.assign(k=9), "'k' contains the unseen levels 9"),
        (lambda new: new.assign(h="U"), "'h' contains the unseen levels 'U'"),
        (lambda new: new.assign(x="1,5"), "'x' must hold numbers"),
        (lambda new: new.assign(z=np.inf), "'z' is infinite"),
        (lambda new: new.to_numpy(), "must be a frame"),
    ],
)
def test_invalid_new_rows_raise_data_error(table, change, message):
    with pytest.raises(DataError, match=message):
        prepare_dataset(FORMULA, table).encoder.encode(change(table))


@pytest.mark.parametrize("value", [0, -1])
def test_new_row_outside_transform_domain_raises_data_error(table, value):
    with pytest.raises(DataError, match=r"'np.log\(z\)' is undefined or infinite in row 1"):
        prepare_dataset("y ~ np.log(z)", table).encoder.encode({"z": [1, value, np.nan]})


def test_array_columns_are_matched_by_position(table, matrix):
    predictors = table[["x", "k", "z"]]
    data = prepare_dataset(predictors, table.y, categorical=["k"])
    assert_array_equal(matrix(data.encoder.encode(predictors.to_numpy())), matrix(data))
    only_z = data.encoder.restrict([2])
    assert_array_equal(expand_blocks(only_z.encode(predictors.to_numpy()).blocks)[1], table.z)
    with pytest.raises(DataError, match="new has 2 columns, but the model needs 3"):
        data.encoder.encode(np.ones((4, 2)))


def test_new_rows_read_offset_from_column_or_argument(table):
    named = prepare_dataset("y ~ x", table, offset="z").encoder
    assert_array_equal(named.encode(table[:5]).offset, table.z[:5])
    assert_array_equal(named.encode(table[:2], offset=[1, 2]).offset, [1, 2])
    with pytest.raises(DataError, match="no column 'z'"):
        named.encode(table[["x"]])
    with pytest.raises(DataError, match="pass offset="):
        prepare_dataset("y ~ x", table, offset=table.z).encoder.encode(table)
    with pytest.raises(DataError, match="without one"):
        prepare_dataset("y ~ x", table).encoder.encode(table, offset=table.z)


def test_submodel_keeps_coding_and_needs_only_its_variables(table, matrix):
    data = prepare_dataset("y ~ ns(z, 2) + g * x", table)
    submodel = data.restrict([3, 2])
    assert submodel.encoder.names == ("Intercept", "x", "g[T.b]:x", "g[T.c]:x")
    assert submodel.encoder.terms == (Term("x", (1,), ()), Term("g:x", (2, 3), (0,)))
    encoded = submodel.encoder.encode(table[["g", "x"]])
    assert_array_equal(matrix(encoded), matrix(data)[:, [0, 5, 6, 7]])
    assert_array_equal(matrix(data.encoder.restrict([]).encode(table[[]])), np.ones((60, 1)))


def test_new_rows_can_be_dicts(table, matrix):
    encoder = prepare_dataset("y ~ x + g", table).encoder
    expected, records = matrix(encoder.encode(table[:2])), table[:2].to_dict("records")
    np.testing.assert_array_equal(matrix(encoder.encode(records)), expected)
    np.testing.assert_array_equal(matrix(encoder.encode(records[0])), expected[:1])
