import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from numpy.testing import assert_allclose

from logitcore.formula import prepare_dataset
from logitcore.formula.blocks import CodedBlock, SparseBlock


@pytest.mark.parametrize(
    ("terms", "block_types"),
    [
        ("x + g", [np.ndarray, CodedBlock]),
        ("C(g, contr.sum) * C(k, contr.helmert)", [CodedBlock] * 3),
        ("C(g, contr.treatment('b')) * C(k, contr.SAS)", [CodedBlock] * 3),
        ("g + g:x:z", [CodedBlock] * 2),
        ("g:h:C(k)", [CodedBlock] * 3),
        ("g:poly(x, 2)", [CodedBlock] * 2),
        ("poly(x, 2):g", [SparseBlock]),
        ("g:poly(x, 2):C(k, contr.poly) + g + x", [CodedBlock, np.ndarray, SparseBlock]),
    ],
)
def test_blocks_equal_the_dense_model_matrix(table, matrix, terms, block_types):
    data = prepare_dataset(f"y ~ {terms}", table)
    assert {type(block) for block in data.blocks[1:]} == set(block_types)
    assert len(data.blocks) <= len(block_types) + 2
    expected = model_matrix(terms, table)
    assert_allclose(matrix(data), expected[list(data.encoder.names)], atol=1e-12)


@pytest.mark.parametrize("terms", ["g * x", "g + x + g:h", "poly(x, 2) * g", "g + g:poly(x, 2)"])
@pytest.mark.parametrize("variable", ["x", "g"])
def test_missing_input_makes_only_its_row_nan(table, matrix, terms, variable):
    encoder = prepare_dataset(f"y ~ {terms}", table).encoder
    is_missing = table.index % 3 == 0
    encoded = encoder.encode(table.assign(**{variable: table[variable].mask(is_missing)}))
    assert (np.isnan(matrix(encoded)).any(axis=1) == is_missing).all()


def test_codes_of_a_categorical_are_not_copied(table):
    table["g"] = table.g.astype("category")
    codes = prepare_dataset("y ~ g", table).blocks[1].codes
    assert np.shares_memory(codes, table.g.array.codes)


def test_combined_codes_exceed_the_dtype_of_their_factors(matrix):
    cells = np.arange(400)
    frame = pd.DataFrame({"y": cells % 2, "a": cells // 20, "b": cells % 20})
    data = prepare_dataset("y ~ 0 + a:b", frame.astype({"a": "category", "b": "category"}))
    assert_allclose(matrix(data), np.eye(400)[frame.b * 20 + frame.a])


def test_any_reference_level_needs_no_contrast_matrix():
    codes = np.arange(30_000)
    data = prepare_dataset("y ~ C(g, contr.treatment(7))", {"y": codes % 2, "g": codes})
    assert list(data.encoder.reference_levels.values()) == ["7"]
    assert np.flatnonzero(np.diff(data.blocks[1].table.offsets) != 1).tolist() == [7]
