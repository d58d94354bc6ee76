"""A sparse block's standardisation and products, against those of the same dense columns."""

import numpy as np
import pytest
from scipy import sparse

from logitcore import _core
from logitcore.formula.blocks import SparseBlock
from logitcore.model import Design

ROW_COUNT = 700


def view_sparse(X):
    matrix = sparse.csr_array(X)
    block = SparseBlock(X.shape[1], matrix.indptr, matrix.indices, matrix.data)
    return Design.view([block], len(X), threads=1)


def simulate_columns(rng):
    """Cover each distribution at each fill, in random order."""
    uniform = rng.uniform(1, 2, ROW_COUNT)
    is_rare = rng.random(ROW_COUNT) < 0.03
    distributions = [
        rng.normal(size=ROW_COUNT),
        rng.lognormal(sigma=4, size=ROW_COUNT),
        *(np.full(ROW_COUNT, value) for value in (1.0, -3.0, 49.0)),
        *(uniform * unit for unit in (1e-200, 1e-9, 1e9, 1e200)),
        *(np.where(is_rare, code, uniform) for code in (15, 31, 39, 41, 63, -50, 999_999)),
    ]
    fills = 0, 0.002, 0.02, 0.3, 0.49, 0.6, 1
    columns = [x * (rng.random(ROW_COUNT) < fill) for x in distributions for fill in fills]
    return rng.permutation(columns).T


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("gap_factor", [0, 5, 20])
def test_sparse_columns_have_the_scale_of_dense_ones(seed, is_weighted, gap_factor):
    rng = np.random.default_rng(seed)
    X = simulate_columns(rng)
    weights = rng.integers(1, 9, ROW_COUNT).astype(float) if is_weighted else None
    gap_factors, source = np.full(X.shape[1], float(gap_factor)), view_sparse(X).native
    expected = _core.standardize(X.copy(order="F"), ROW_COUNT, weights, True, 1, gap_factors)

    native, scales = source.standardize_blocks(
        gap_factors, np.full(X.shape[1], -1), source, weights, True
    )

    shift, scale, max_abs, _, is_two_valued, is_shifted = scales
    np.testing.assert_allclose(scale, expected[1], rtol=1e-12)
    np.testing.assert_allclose(shift / scale, expected[0] / scale, atol=1e-12)
    np.testing.assert_array_equal(is_two_valued, expected[4])
    np.testing.assert_array_equal(is_shifted, np.count_nonzero(X, axis=0) > ROW_COUNT / 2)
    stored = Design(native, 1).to_sparse()
    assert stored.has_canonical_format
    np.testing.assert_allclose(stored.toarray(), (X - shift * is_shifted) / scale, rtol=1e-14)
    np.testing.assert_allclose(max_abs, abs(stored).max(axis=0).toarray(), rtol=1e-14)


@pytest.mark.parametrize("vector_count", [1, 5])
def test_products_of_long_sparse_rows_match_numpy(vector_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROW_COUNT, 90)) * (
        rng.random((ROW_COUNT, 90)) < rng.random((ROW_COUNT, 1))
    )
    coefficients, vectors = (rng.normal(size=(size, vector_count)) for size in X.shape[::-1])
    design = view_sparse(X)
    np.testing.assert_allclose(design.multiply(coefficients), X @ coefficients, atol=1e-12)
    np.testing.assert_allclose(design.transpose_multiply(vectors), X.T @ vectors, atol=1e-12)
    np.testing.assert_allclose(design.compute_gram(), X.T @ X, atol=1e-11)
