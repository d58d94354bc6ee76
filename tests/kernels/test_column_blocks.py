"""Designs of random blocks, against NumPy on the equivalent dense matrix."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from logitcore.formula.blocks import CodedBlock, SparseBlock
from logitcore.model import Design


def compress(matrix):
    rows = sparse.csr_array(matrix)
    return SparseBlock(matrix.shape[1], rows.indptr, rows.indices, rows.data)


def make_block(rng, row_count):
    """Return a block of a random kind, and its dense matrix."""
    kind, width = rng.choice(["dense", "sparse", "factor", "contrasts"]), rng.integers(1, 9)
    if kind == "dense":
        column = rng.normal(size=(row_count, 2))[:, 0]
        return column, column[:, None]
    if kind == "sparse":
        matrix = rng.normal(size=(row_count, width)) * (rng.random((row_count, width)) < 0.3)
        return compress(matrix), matrix
    table = np.eye(width + 1)[:, 1:] if kind == "factor" else rng.integers(-1, 2, (5, width)) * 1.0
    codes = rng.integers(0, len(table), row_count).astype(rng.choice(["i1", "i2", "i4", "i8"]))
    values = rng.normal(size=row_count) if rng.random() < 0.5 else None
    matrix = table[codes] * (1 if values is None else values[:, None])
    return CodedBlock(codes, compress(table), values), matrix


def make_design(rng, row_count, threads=1):
    blocks, matrices = zip(*(make_block(rng, row_count) for _ in range(6)), strict=True)
    return Design.view(blocks, row_count, threads), np.hstack(matrices)


def assert_equivalent(design, X, rng):
    weights, factor = rng.random(len(X)), rng.normal(size=(X.shape[1], rng.integers(1, 15)))
    vectors, theta = rng.normal(size=(len(X), 5)), factor[:, 0]
    assert_array_equal(design.to_dense(), X)
    assert_array_equal(design.to_sparse().toarray(), X)
    for actual, expected in [
        (design.multiply(factor), X @ factor),
        (design.multiply_magnitudes(theta), np.abs(X) @ theta),
        (design.transpose_multiply(vectors), X.T @ vectors),
        (design.compute_gram(weights), X.T * weights @ X),
        (design.compute_row_variances(factor), np.square(X @ factor).sum(axis=1)),
    ]:
        assert_allclose(actual, expected, rtol=1e-11, atol=1e-10)


@pytest.mark.parametrize("row_count", [1, 15, 16, 500, 512, 513, 1100])
@pytest.mark.parametrize("seed", range(6))
def test_operations_match_dense_matrix(row_count, seed):
    rng = np.random.default_rng([row_count, seed])
    view, X = make_design(rng, row_count)
    rows = rng.integers(0, row_count, rng.integers(1, 2 * row_count + 1))
    ascending = np.flatnonzero(rng.random(X.shape[1]) < 0.6)
    repeated = rng.integers(0, X.shape[1], 12)
    for design in (view, view.select_rows(None), pickle.loads(pickle.dumps(view))):
        assert_equivalent(design, X, rng)
        assert_equivalent(design.select_rows(rows), X[rows], rng)
        assert_equivalent(design.select_columns(ascending), X[:, ascending], rng)
        assert_equivalent(design.select_columns(repeated), X[:, repeated], rng)


def test_products_do_not_depend_on_the_thread_count():
    serial, parallel = (
        make_design(np.random.default_rng(0), 200_000, threads)[0].select_rows(None)
        for threads in (1, 3)
    )
    weights = np.random.default_rng(1).random(200_000)
    assert_array_equal(serial.compute_gram(weights), parallel.compute_gram(weights))
    assert_array_equal(serial.transpose_matvec(weights), parallel.transpose_matvec(weights))


def test_missing_code_makes_its_row_nan():
    block = CodedBlock(np.array([0, -1, 1], dtype=np.int8), compress(np.array([[0.0], [1.0]])))
    assert_array_equal(Design.view([block], 3, 1).matvec(np.array([2.0])), [0, np.nan, 2])


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (CodedBlock(np.array([0, 2]), compress(np.eye(2))), "code is out of range"),
        (CodedBlock(np.array([0, 1]), compress(np.eye(2)), np.ones(3)), "one value per code"),
        (SparseBlock(2, np.array([0, 1, 2]), np.array([0, 2]), np.ones(2)), "less than the width"),
        (SparseBlock(2, np.array([0, 2, 2]), np.array([1, 0]), np.ones(2)), "must ascend"),
        (SparseBlock(2, np.array([0, 1, 3]), np.array([0, 1]), np.ones(2)), "not a CSR matrix"),
        (compress(np.eye(3)), "differ in length"),
    ],
)
def test_invalid_block_is_rejected(block, message):
    with pytest.raises(ValueError, match=message):
        Design.view([block], 2, 1)
