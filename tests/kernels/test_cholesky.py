"""The blocked Cholesky factorisation against LAPACK."""

import numpy as np
import pytest
from scipy import linalg

from logitcore import _core


def make_vectors(size):
    return np.random.default_rng(size).standard_normal((size + 30, size))


@pytest.mark.parametrize("size", [0, 1, 25, 64, 65, 131, 400, 801])
def test_factor_and_inverse_match_lapack(size):
    matrix = (vectors := make_vectors(size)).T @ vectors
    upper = linalg.cholesky(matrix)
    cholesky = _core.Cholesky(np.tril(matrix))
    factor = cholesky.compute_inverse_factor()
    np.testing.assert_allclose(factor, linalg.solve_triangular(upper, np.eye(size)), atol=1e-11)
    assert not np.tril(factor, -1).any()
    np.testing.assert_allclose(cholesky.matrix(), matrix, atol=1e-10)
    expected_pivot = (upper.diagonal() ** 2 / matrix.diagonal()).min(initial=1)
    assert cholesky.min_pivot == pytest.approx(expected_pivot)


def test_inverse_does_not_depend_on_the_thread_count():
    cholesky = _core.Cholesky((vectors := make_vectors(801)).T @ vectors)
    serial, parallel = (cholesky.compute_covariance_factor(count)[0] for count in (1, 3))
    np.testing.assert_array_equal(serial, parallel)


def test_zero_pivots_are_raised_without_changing_the_other_columns():
    vectors, dependent = make_vectors(200), [3, 70, 150]
    vectors[:, 3], vectors[:, 70], vectors[:, 150] = 0, vectors[:, 0], -2 * vectors[:, 0]
    matrix = vectors.T @ vectors
    cholesky = _core.Cholesky(matrix)
    assert cholesky.is_singular
    kept = np.ix_(*[np.delete(np.arange(200), dependent)] * 2)
    factor = cholesky.compute_inverse_factor()
    assert np.isfinite(factor).all()
    np.testing.assert_allclose(
        factor[kept] @ factor[kept].T, np.linalg.inv(matrix[kept]), atol=1e-9
    )
