"""Reading SciPy sparse arrays and matrices. The type check does not import scipy.sparse."""

import sys
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
lazy from scipy import sparse

from logitcore._utils.array_types import Floats, Indices
from logitcore.data.rows import NonfiniteEntries
from logitcore.errors import DataError


def is_sparse(value: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sparse.issparse(value))


def read_matrix(data: Any, argument: str) -> sparse.csr_array:
    """Return CSR form without duplicates or stored zeros. It may share memory with `data`."""
    if data.dtype.kind not in "fiub":
        raise DataError(f"{argument} must hold real numbers, but its dtype is {data.dtype}")
    matrix = sparse.csr_array(data)
    try:
        matrix.check_format()
    except ValueError as error:
        raise DataError(f"{argument} is not a valid sparse matrix: {error}") from None
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


@dataclass(frozen=True, eq=False)
class SparseVariables:
    """Named numeric columns, in the form that `read_matrix` returns."""

    names: tuple[str, ...]
    matrix: sparse.csr_array

    def select(self, names: tuple[str, ...]) -> Self:
        """Return the columns `names`, in that order. All columns in order are not copied."""
        if names == self.names:
            return self
        indices = np.array([self._index_by_name[name] for name in names], dtype=np.intp)
        matrix = self.matrix[:, indices]
        matrix.sort_indices()
        return type(self)(names, matrix)

    def expand_column(self, index: int) -> NDArray[Any]:
        matrix = self._by_column
        entries = slice(*matrix.indptr[index : index + 2])
        column = np.zeros(matrix.shape[0], dtype=matrix.dtype)
        column[matrix.indices[entries]] = matrix.data[entries]
        return column

    def find_nonfinite_entries(self, imputed: Collection[str] = ()) -> NonfiniteEntries:
        """Return the missing and infinite entries, or only the latter for the columns `imputed`."""
        if np.isfinite(self.matrix.data).all():
            return {}
        matrix, entries = self._by_column, {}
        for index in np.unique(self.matrix.indices[~np.isfinite(self.matrix.data)]):
            name, column = self.names[index], slice(*matrix.indptr[index : index + 2])
            values = matrix.data[column]
            is_listed = np.isinf(values) if name in imputed else ~np.isfinite(values)
            rows = matrix.indices[column][is_listed].astype(np.intp)
            entries[name] = rows, np.isnan(values[is_listed])
        return entries

    def find_incomplete_columns(self) -> list[str]:
        return [self.names[j] for j in np.unique(self.matrix.indices[np.isnan(self.matrix.data)])]

    def find_columns_of_ones(self, rows: Indices | None) -> list[str]:
        """Return the names of the columns that are 1 in each of `rows`."""
        matrix, first_row = self.matrix, 0 if rows is None else rows[0]
        if 1 not in matrix.data[slice(*matrix.indptr[first_row : first_row + 2])]:
            return []
        matrix = matrix if rows is None else matrix[rows]
        counts = np.bincount(matrix.indices[matrix.data == 1])
        return [self.names[index] for index in np.flatnonzero(counts == matrix.shape[0])]

    def fill_missing(self, fill_values: Floats, indicator_names: dict[str, str]) -> Self:
        """Replace NaN by each column's fill value, and append the named columns' indicators."""
        matrix = self.matrix.astype(float)  # a copy
        indicators, is_missing = matrix.copy(), np.isnan(matrix.data)
        matrix.data[is_missing] = fill_values[matrix.indices[is_missing]]
        indicators.data[:] = is_missing
        indicators = type(self)(self.names, indicators).select(tuple(indicator_names)).matrix
        matrix = sparse.hstack([matrix, indicators], format="csr")
        matrix.eliminate_zeros()
        return type(self)((*self.names, *indicator_names.values()), matrix)

    @cached_property
    def _index_by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _by_column(self) -> sparse.csc_array:
        return self.matrix.tocsc()
