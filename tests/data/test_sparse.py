import warnings
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import logitcore as lc
from logitcore.formula import prepare_dataset
from logitcore.formula.blocks import SparseBlock

RNG = np.random.default_rng(0)
X = RNG.integers(1, 4, (200, 6)) * (RNG.random((200, 6)) < 0.4) * 1.0
Y = (X[:, 0] - X[:, 1] + RNG.logistic(size=200) > 0) * 1
INCOMPLETE = np.where((RNG.random(X.shape) < 0.1) & [1, 0, 0, 1, 0, 0] == 1, np.nan, X)


def build_noncanonical_matrix(values):
    """Split each entry in two, store the zeros, and reverse the order within each row."""
    row_count, width = values.shape
    indices = np.tile(np.arange(width)[::-1], 2 * row_count)
    data = np.hstack([values[:, ::-1] - 1, np.ones(values.shape)]).ravel()
    return sparse.csr_array((data, indices, 2 * width * np.arange(row_count + 1)), values.shape)


@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_array,
        sparse.csc_matrix,
        sparse.coo_array,
        sparse.lil_matrix,
        sparse.dok_array,
        sparse.bsr_array,
        partial(sparse.csr_matrix, dtype=np.uint8),
        partial(sparse.csc_array, dtype=np.float32),
        build_noncanonical_matrix,
    ],
)
def test_every_format_encodes_like_the_dense_array(convert, matrix):
    data, expected = prepare_dataset(convert(X), Y), prepare_dataset(X, Y)
    assert [type(block) for block in data.blocks] == [np.ndarray, SparseBlock]
    assert len(data.blocks[1].values) == np.count_nonzero(X)
    assert data.encoder.layout == expected.encoder.layout
    assert_array_equal(matrix(data), matrix(expected))
    assert_array_equal(matrix(expected.encoder.encode(convert(X))), matrix(expected))


def test_input_is_neither_modified_nor_retained():
    noncanonical, canonical = build_noncanonical_matrix(X), sparse.csr_array(X)
    lc.fit(noncanonical, Y).predict(noncanonical)
    assert_array_equal(noncanonical.indices, build_noncanonical_matrix(X).indices)
    assert_array_equal(noncanonical.data, build_noncanonical_matrix(X).data)
    fit = lc.fit(canonical, Y)
    assert_array_equal(canonical.toarray(), X)
    canonical.data[:], canonical.indices[:] = 7, 0
    assert_allclose(fit.predict(), fit.predict(X))


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (X, {}),
        (X, {"intercept": False, "weights": np.arange(200) % 3}),
        (X, {"categorical": [2], "terms": {"pair": [0, 4]}}),
        (X, {"offset": "x5"}),
        (np.insert(X, 2, 1, axis=1), {}),
        (INCOMPLETE, {}),
        (INCOMPLETE - 1, {"missing": "indicator", "weights": np.arange(200) % 3}),
        (INCOMPLETE, {"missing": "indicator", "categorical": [3]}),
    ],
)
@pytest.mark.usefixtures("storage")
def test_fit_and_predictions_equal_the_dense_ones(values, options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit, expected = (lc.fit(x, Y, **options) for x in (sparse.csr_array(values), values))
    messages = [str(warning.message) for warning in caught]
    assert messages[: len(messages) // 2] == messages[len(messages) // 2 :]
    assert (fit.terms, list(fit.coef.index)) == (expected.terms, list(expected.coef.index))
    assert_allclose(fit.summary(), expected.summary(), atol=1e-7)
    assert_allclose(fit.margins(), expected.margins(), atol=1e-7)
    if "offset" in options:
        values = values[:, :5]
    keywords = {"offset": X[:, 5]} if "offset" in options else {}
    predictions = expected.predict(values, **keywords)
    assert_allclose(fit.predict(values, **keywords), predictions, atol=1e-8)
    assert_allclose(expected.predict(sparse.coo_array(values), **keywords), predictions)


def test_selected_model_ignores_its_unused_columns():
    fit = lc.stepwise(sparse.csr_array(X), Y, criterion="bic")
    assert fit.terms == ["x0", "x1"]
    assert_allclose(
        fit.predict(sparse.csr_array(np.add(X, [0, 0, np.inf, np.nan, 0, 0]))), fit.predict(X)
    )


def test_invalid_entries_and_shapes_raise():
    infinite = X.copy()
    infinite[3, 2] = -np.inf
    fit = lc.fit(X, Y)
    for call in (fit.predict, partial(lc.fit, y=Y), partial(lc.fit, y=Y, missing="indicator")):
        with pytest.raises(lc.DataError, match="'x2' is infinite in row 3"):
            call(sparse.csr_array(infinite))
    with pytest.raises(lc.DataError, match="has 5 columns, but the model needs 6"):
        fit.predict(sparse.csr_array(X[:, :5]))
    with pytest.raises(lc.DataError, match="must have two dimensions"):
        fit.predict(sparse.coo_array(X[0]))
    with pytest.raises(lc.DataError, match="the limit is 1,000,000"):
        lc.fit(sparse.csr_array((200, 10**9)), Y)


@pytest.mark.filterwarnings("ignore::logitcore.MissingDataWarning")
@pytest.mark.parametrize("options", [{}, {"categorical": [5]}, {"missing": "indicator"}])
def test_cross_validation_equals_the_dense_one(options):
    values = INCOMPLETE.copy()
    values[np.flatnonzero(~np.isnan(values).any(axis=1))[0], 5] = 9  # a level of one row
    values[:, 4] = np.arange(200) == 7
    result, expected = (
        lc.cross_validate(x, Y, ["laplace"], seed=1, **options)
        for x in (sparse.coo_matrix(values), values)
    )
    assert_allclose(result.predictions, expected.predictions, atol=1e-6)
    assert result.problems.equals(expected.problems)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_study_takes_weights_from_a_column_of_the_array(convert):
    result = lc.cross_validate(convert(X), Y, "laplace", weights="x5", seed=1)
    expected = lc.cross_validate(X[:, :5], Y, "laplace", weights=X[:, 5], seed=1)
    assert_allclose(result.predictions, expected.predictions, atol=1e-6)
