"""Small dense linear algebra helpers."""

import numpy as np

from logitcore._utils.array_types import Floats

_ROWS_PER_BATCH = 8192


def compute_row_norms(matrix: Floats) -> Floats:
    """Return the Euclidean row norms of `matrix`, scaled to avoid overflow and underflow."""
    if len(matrix) > _ROWS_PER_BATCH:  # This bounds the size of the temporary arrays.
        batches = np.split(matrix, range(_ROWS_PER_BATCH, len(matrix), _ROWS_PER_BATCH))
        return np.concatenate(list(map(compute_row_norms, batches)))
    max_abs = np.abs(matrix).max(axis=1, initial=np.finfo(float).tiny)
    scaled = matrix / max_abs[:, None]
    return np.asarray(max_abs * np.sqrt(np.einsum("ij,ij->i", scaled, scaled)))


def compute_triangular_factor(matrix: Floats) -> Floats:
    """Return the R factor of a QR decomposition, in batches of `_ROWS_PER_BATCH` rows."""
    r_factor = matrix[:0]
    for start in range(0, len(matrix), _ROWS_PER_BATCH):
        stacked = np.vstack([r_factor, matrix[start : start + _ROWS_PER_BATCH]])
        r_factor = np.asarray(np.linalg.qr(stacked, mode="r"))
    return r_factor


def factorize_semidefinite(matrix: Floats) -> Floats:
    """Return F with F F' equal to `matrix`."""
    variances, eigenvectors = np.linalg.eigh(matrix)
    return np.asarray(eigenvectors * np.sqrt(variances.clip(min=0)))


def compute_range_basis(projector: Floats) -> Floats:
    """Return orthonormal columns that span the range of an approximate `projector`."""
    if not projector.any():
        return projector[:, :0]
    eigenvalues, eigenvectors = np.linalg.eigh(projector)
    return np.asarray(eigenvectors[:, eigenvalues > 0.5])


def stack_columns(columns: list[Floats]) -> Floats:
    """Return a column-major matrix; a single column is not copied."""
    return columns[0][:, None] if len(columns) == 1 else np.array(columns).T
