"""Helpers for SciPy's sparse matrices, and their conversion to and from the core's format."""

import numpy as np
lazy from scipy import sparse

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices, Mask

type SparseRows = sparse.csr_array
type SparseColumns = sparse.csc_array


def read_rows(table: _core.TableArrays) -> SparseRows:
    width, offsets, indices, values = table
    return sparse.csr_array((values, indices, offsets), shape=(len(offsets) - 1, width))


def read_columns(table: _core.TableArrays) -> SparseColumns:
    """Return the transpose of `table`."""
    height, offsets, indices, values = table
    return sparse.csc_array((values, indices, offsets), shape=(height, len(offsets) - 1))


def write_rows(matrix: SparseRows) -> _core.TableArrays:
    matrix.sort_indices()
    return matrix.shape[1], matrix.indptr, matrix.indices, matrix.data


def list_entry_rows(matrix: SparseRows) -> Indices:
    """Return the row of each stored entry."""
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))


def sum_row_magnitudes(matrix: SparseRows) -> Floats:
    sums = np.bincount(list_entry_rows(matrix), np.abs(matrix.data), matrix.shape[0])
    return sums.astype(float, copy=False)


def filter_entries(matrix: SparseRows, is_kept: Mask) -> SparseRows:
    """Return the matrix of the stored entries that are `is_kept`."""
    offsets = np.append(0, is_kept.cumsum())[matrix.indptr]
    return read_rows((matrix.shape[1], offsets, matrix.indices[is_kept], matrix.data[is_kept]))
