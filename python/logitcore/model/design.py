"""The core's design matrix, which hides how its columns are stored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import sparse

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore._utils.memory import check_memory
from logitcore._utils.progress import ProgressCallback
from logitcore._utils.sparse import read_rows
from logitcore.formula.blocks import CodedBlock, ColumnBlock, SparseBlock


@dataclass(frozen=True, eq=False)
class Design:
    """An immutable matrix of dense columns, factors and sparse columns."""

    native: _core.Design
    threads: int

    @classmethod
    def view(cls, blocks: Iterable[ColumnBlock], row_count: int, threads: int) -> Self:
        """Wrap `blocks`, without copying their dense columns or codes."""
        arrays = [x if isinstance(x, np.ndarray) else _convert_block(x) for x in blocks]
        return cls(_core.Design(arrays, row_count), threads)

    @classmethod
    def gather(
        cls, columns: Sequence[Floats], length: int, threads: int, rows: Indices | None = None
    ) -> Self:
        """Copy columns of any stride, or only the given rows of them."""
        matrix = cls.view(columns, length, threads).copy_padded(rows)
        return cls.from_padded(matrix, length if rows is None else len(rows), threads)

    @classmethod
    def from_padded(cls, matrix: Floats, row_count: int, threads: int) -> Self:
        """Wrap a matrix in the format of `copy_padded`."""
        return cls(_core.Design.from_padded(matrix, row_count), threads)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(_core.Design.concatenate([part.native for part in parts]), parts[0].threads)

    @classmethod
    def interleave(cls, first: Self, second: Self, is_second: Mask) -> Self:
        """Merge two designs, keeping the order of the columns of each."""
        order = is_second.argsort(kind="stable").argsort()
        return cls.concatenate([first, second]).select_columns(order)

    @property
    def row_count(self) -> int:
        return self.native.row_count

    @property
    def column_count(self) -> int:
        return self.native.column_count

    @property
    def is_dense(self) -> bool:
        return self.native.is_dense

    @property
    def matrix(self) -> Floats:
        return self.to_dense()

    @property
    def columns(self) -> list[Floats]:
        return list(self.to_dense().T)

    def find_dense_columns(self) -> Mask:
        return self.native.find_dense_columns()

    def get_column(self, index: int) -> Floats:
        return self.select_columns([index]).to_dense()[:, 0]

    def copy_padded(self, rows: Indices | None = None) -> Floats:
        """Return a column-major copy of `rows`, or of all rows, followed by rows of zeros."""
        self._check_dense_size(self.row_count if rows is None else len(rows), self.column_count)
        return self.native.copy_padded(rows, self.threads)

    def to_dense(self, rows: Indices | None = None) -> Floats:
        return self.copy_padded(rows)[: self.row_count if rows is None else len(rows)]

    def to_sparse(self, rows: Indices | None = None) -> sparse.csr_array:
        return read_rows(self.native.copy_to_sparse(rows))

    def select_columns(self, indices: ArrayLike) -> Self:
        return type(self)(self.native.select_columns(indices), self.threads)

    def select_rows(self, rows: Indices | None) -> Self:
        """Copy `rows`, or all rows, in the same storage formats."""
        return type(self)(self.native.gather_rows(rows), self.threads)

    def substitute_columns(self, indices: ArrayLike, replacement: Self) -> Self:
        """Return the design with the columns of `replacement` at `indices`."""
        order = np.arange(self.column_count)
        order[np.asarray(indices, dtype=np.intp)] = len(order) + np.arange(replacement.column_count)
        return self.concatenate([self, replacement]).select_columns(order)

    def replace_columns(self, replacements: Mapping[int, float | Floats]) -> Self:
        columns = [np.broadcast_to(1.0 * x, self.row_count) for x in replacements.values()]
        replacement = self.gather(columns, self.row_count, self.threads)
        return self.substitute_columns(list(replacements), replacement)

    def matvec(self, coefficients: Floats) -> Floats:
        return self.multiply(coefficients[:, None])[:, 0]

    def multiply(self, coefficients: Floats) -> Floats:
        """Return the column-major product with a matrix."""
        return self.native.multiply(coefficients, self.threads)[: self.row_count]

    def multiply_magnitudes(self, coefficients: Floats) -> Floats:
        """Return abs(X) `coefficients`. Only the columns of nonzero coefficients are read."""
        used = np.flatnonzero(coefficients)
        return self.native.select_columns(used).multiply_magnitudes(
            coefficients[used], self.threads
        )

    def transform(self, basis: Floats) -> Self:
        """Return the design times `basis`, as dense columns."""
        self._check_dense_size(self.row_count, basis.shape[1])
        return self.from_padded(
            self.native.multiply(basis, self.threads), self.row_count, self.threads
        )

    def transpose_matvec(self, values: Floats) -> Floats:
        """Return X' `values`."""
        return self.transpose_multiply(values[:, None])[:, 0]

    def transpose_multiply(self, vectors: Floats) -> Floats:
        """Return X' `vectors`, which are fastest in column-major order."""
        return self.native.transpose_multiply(vectors, self.threads)

    def compute_gram(self, weights: Floats | None = None) -> Floats:
        """Return X' diag(`weights`) X."""
        size = self.column_count
        check_memory(2 * size**2, f"a {size:,} x {size:,} matrix", "merge levels, or drop terms")
        return self.native.compute_gram(
            np.ones(self.row_count) if weights is None else weights, self.threads
        )

    def compute_row_variances(self, factor: Floats) -> Floats:
        """Return the variance of each row's linear predictor under a covariance `factor`."""
        return self.native.compute_row_variances(factor, self.threads)

    def build_predictor_draws(
        self, offset: Floats | None, draws: Floats, on_progress: ProgressCallback | None
    ) -> _core.PredictorDraws:
        """Return the linear predictors for `draws`, which has axes (draw, logit, column)."""
        return _core.PredictorDraws(self.native, offset, draws, self.threads, on_progress)

    @staticmethod
    def _check_dense_size(row_count: int, column_count: int) -> None:
        check_memory(
            row_count * column_count,
            f"a dense matrix of {row_count:,} rows and {column_count:,} columns",
            "drop columns, or merge equal rows and pass weights=",
        )


def _convert_block(block: SparseBlock | CodedBlock) -> "_core.BlockArrays":
    if isinstance(block, SparseBlock):
        return (block.width, block.offsets, block.indices, block.values), None, None
    return _convert_block(block.table)[0], block.codes, block.values
