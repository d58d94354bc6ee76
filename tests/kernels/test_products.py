"""Products with the design, at sizes that leave a remainder in every tile."""

import numpy as np
import pytest

from logitcore import _core
from logitcore.model import Design


@pytest.mark.parametrize("row_count", [1, 15, 16, 17, 65, 511, 512, 513, 1100])
@pytest.mark.parametrize("column_count", [1, 2, 3, 4, 5, 6, 7, 11, 13, 25])
def test_products_match_einsum(row_count, column_count):
    rng = np.random.default_rng([row_count, column_count])
    X, weights, theta = (
        rng.normal(size=(row_count, column_count)),
        rng.random(row_count),
        rng.normal(size=column_count),
    )
    factor = np.triu(rng.normal(size=(column_count, column_count)))
    design = Design.gather(list(X.T), row_count, threads=1)

    def assert_matches_einsum(actual, subscripts, *operands):
        np.testing.assert_allclose(actual, np.einsum(subscripts, *operands), rtol=1e-12, atol=1e-11)

    np.testing.assert_array_equal(design.to_dense(), X)
    assert_matches_einsum(design.matvec(theta), "ij,j->i", X, theta)
    assert_matches_einsum(design.transpose_matvec(weights), "ij,i->j", X, weights)
    assert_matches_einsum(design.compute_gram(weights), "ij,i,ik->jk", X, weights, X)
    assert_matches_einsum(
        design.compute_row_variances(factor), "ij,jk,ik->i", X, factor @ factor.T, X
    )


def test_sums_do_not_depend_on_the_thread_count():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(60_000, 25)), rng.random(60_000)
    serial, parallel = (
        Design.gather(list(X.T), len(X), threads).compute_gram(weights) for threads in (1, 3)
    )
    np.testing.assert_array_equal(serial, parallel)


@pytest.mark.parametrize("row_count", [3, 8, 9, 300])
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_standardize_treats_weights_as_repeated_rows(row_count, unit):
    rng = np.random.default_rng(row_count)
    x, weights = 5 + rng.normal(size=row_count), rng.integers(1, 5, row_count)
    repeated = np.repeat(x, weights)
    shift, scale, *_ = _core.standardize(
        x[:, None] * unit, row_count, weights.astype(float), True, 1
    )
    assert shift[0] == pytest.approx(repeated.mean() * unit, rel=1e-14, abs=0)
    assert scale[0] == pytest.approx(repeated.std(ddof=1) * unit, rel=1e-13, abs=0)
