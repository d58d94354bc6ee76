"""Wald statistics for the many coefficients of an eliminated factor, in time linear in them."""

import numpy as np
lazy from scipy import linalg, sparse

from logitcore._utils.array_types import Floats, Mask
from logitcore._utils.linalg import compute_triangular_factor
from logitcore._utils.sparse import SparseRows
from logitcore.inference.coefficients import Coefficients

_RANK_TOLERANCE = 1e-9


def compute_limiting_chi_square(
    coefficients: Coefficients, columns: list[int]
) -> tuple[float, int]:
    """Return the statistic and df of the test that `columns` are 0, under a model-based covariance.

    A separated direction keeps its degree of freedom, and an aliased one does not.
    """
    shared, sds = coefficients.covariance_factor.parts
    assert sds is not None
    df, is_tested = len(columns), np.ones(len(columns), dtype=bool)
    directions: Floats = np.empty((len(columns), 0))
    if (estimability := coefficients.estimability) is not None:
        null_basis = estimability.null_space.basis[columns]
        is_constrained, others = _split_unit_directions(null_basis)
        rank = np.linalg.matrix_rank(others, rtol=_RANK_TOLERANCE) if others.size else 0
        df = int(is_constrained.sum() - rank)
        basis = sparse.hstack([null_basis, estimability.separating_space.basis[columns]])
        is_tested, directions = _split_unit_directions(sparse.csr_array(basis))
    indices = np.array(columns)[is_tested]
    estimates = coefficients.finite_values[indices]
    return compute_chi_square(estimates, shared[indices], sds[indices], directions), df


def compute_chi_square(estimates: Floats, shared: Floats, sds: Floats, directions: Floats) -> float:
    """Return the statistic of the contrasts of `estimates` that vanish on `directions`.

    Their covariance is `shared` `shared`' + diag(`sds`)^2.
    """
    # A rotation of the standardised rows leaves all but a few of them without a shared part.
    rows, is_independent = np.column_stack([directions, shared, estimates]), sds > 0
    rotated = compute_triangular_factor(rows[is_independent] / sds[is_independent, None])
    rows, count = np.vstack([rotated, rows[~is_independent]]), directions.shape[1]
    if count and len(rows):
        contrasts = linalg.null_space(rows[:, :count].T, _RANK_TOLERANCE).T
    else:
        contrasts = np.eye(len(rows))
    factor = np.hstack([contrasts @ rows[:, count:-1], contrasts[:, : len(rotated)]])
    values = contrasts @ rows[:, -1]
    return float(values @ np.linalg.solve(factor @ factor.T, values))


def _split_unit_directions(basis: SparseRows) -> tuple[Mask, Floats]:
    """Return the rows that no column moves alone, and the nonzero columns in those rows."""
    columns = basis.tocsc()
    is_kept = np.ones(basis.shape[0], dtype=bool)
    is_kept[columns.indices[columns.indptr[:-1][np.diff(columns.indptr) == 1]]] = False
    remainder = basis[is_kept]
    dense = remainder[:, np.unique(remainder.indices)].toarray()
    return is_kept, dense / np.abs(dense).max(axis=0, initial=0)
