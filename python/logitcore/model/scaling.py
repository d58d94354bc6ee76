"""The linear map between standardised and original-scale coefficients."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy import sparse

from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore._utils.memory import check_memory

_MAX_EINSUM_ROW_COUNT = 32


@dataclass(frozen=True, eq=False)
class Scaling:
    """The matrix T for which the standardised design is X T, and the original coefficients T theta.

    Only the rows of the intercept and of parents hold more than their diagonal entry, so T is
    never formed unless asked for.
    """

    diagonal: Floats
    dense_row_indices: Indices
    dense_rows: Floats

    @classmethod
    def from_diagonal(cls, diagonal: Floats, dense_row_indices: Sequence[int]) -> Self:
        """Return a diagonal map in which the ascending `dense_row_indices` can be filled."""
        indices = np.array(dense_row_indices, dtype=np.intp)
        check_memory(
            len(indices) * len(diagonal),
            f"the standardisation of {len(diagonal):,} columns with {len(indices):,} parents",
            "merge levels, or drop interactions",
        )
        dense_rows = np.zeros((len(indices), len(diagonal)))
        for row, index in enumerate(dense_row_indices):
            dense_rows[row, index] = diagonal[index]
        return cls(diagonal, indices, dense_rows)

    def add_dense_rows(self, indices: Iterable[int]) -> Self:
        """Return a copy in which the rows `indices` are stored in full too."""
        copy = self.from_diagonal(self.diagonal.copy(), sorted({*indices, *self.dense_row_indices}))
        copy.dense_rows[copy.dense_row_indices.searchsorted(self.dense_row_indices)] = (
            self.dense_rows
        )
        return copy

    def substitute_rows(self, mask: Mask, other: Scaling | None) -> Self:
        """Return the map with the rows in `mask` taken from `other`; None is the identity."""
        diagonal = np.where(mask, 1.0 if other is None else other.diagonal, self.diagonal)
        is_kept = ~mask[self.dense_row_indices]
        indices, rows = self.dense_row_indices[is_kept], self.dense_rows[is_kept]
        if other is None:
            return type(self)(diagonal, indices, rows)
        is_taken = mask[other.dense_row_indices]
        indices = np.append(indices, other.dense_row_indices[is_taken])
        rows, order = np.vstack([rows, other.dense_rows[is_taken]]), indices.argsort()
        return type(self)(diagonal, indices[order], rows[order])

    def reset_column(self, index: int, diagonal_entry: float, intercept_entry: float) -> None:
        """Set a column in place. `intercept_entry` is 0 unless the first row is an intercept's."""
        self.diagonal[index] = diagonal_entry
        self.dense_rows[:, index] = np.where(self.dense_row_indices == index, diagonal_entry, 0)
        self.dense_rows[0, index] += intercept_entry

    def subtract_from_column(self, index: int, combination: Floats, scale: float) -> None:
        """Subtract `combination` from a column's dense rows in place, and divide by `scale`."""
        self.dense_rows[:, index] = (self.dense_rows[:, index] - combination) / scale
        self.diagonal[index] /= scale

    def compose(self, inner: Scaling) -> Self:
        """Return the map that applies `inner` first. Both are triangular in the same order."""
        outer = self.add_dense_rows(inner.dense_row_indices)
        rows = outer.dense_rows * inner.diagonal
        rows[:, inner.dense_row_indices] = 0
        rows += outer.dense_rows[:, inner.dense_row_indices] @ inner.dense_rows
        return type(self)(self.diagonal * inner.diagonal, outer.dense_row_indices, rows)

    def to_original_scale(self, theta: Floats, out: Floats | None = None) -> Floats:
        """Apply T along the last axis. `out` may be `theta`."""
        # Both products avoid BLAS, whose rounding can depend on the thread count.
        if theta.ndim == 2 and self._has_sparse_rows():
            dense_values = (sparse.csr_array(self.dense_rows) @ theta.T).T
        else:
            dense_values = np.einsum("...j,kj->...k", theta, self.dense_rows)
        beta: Floats = np.multiply(theta, self.diagonal, out=out)
        beta[..., self.dense_row_indices] = dense_values
        return beta

    def _has_sparse_rows(self) -> bool:
        """Whether there are many dense rows that are mostly zero, as for a factor's own slopes."""
        rows = self.dense_rows
        return len(rows) > _MAX_EINSUM_ROW_COUNT and int(np.count_nonzero(rows)) < rows.size / 10

    def to_standardized_scale(self, beta: Floats) -> Floats:
        """Undo `to_original_scale`."""
        theta = beta / self.diagonal
        theta[..., self.dense_row_indices] = 0
        residual = beta[..., self.dense_row_indices] - theta @ self.dense_rows.T
        scale = self.diagonal[self.dense_row_indices]
        unit_block = self.dense_rows[:, self.dense_row_indices] / scale[:, None]
        theta[..., self.dense_row_indices] = (residual / scale) @ np.linalg.inv(unit_block).T
        return theta

    def invert(self) -> Self:
        """The map of `to_standardized_scale`, which has the same pattern."""
        scale = self.diagonal[self.dense_row_indices]
        unit_block = self.dense_rows[:, self.dense_row_indices] / scale[:, None]
        residual = -self.dense_rows / self.diagonal
        residual[:, self.dense_row_indices] = np.eye(len(self.dense_row_indices))
        rows = np.linalg.solve(unit_block, residual / scale[:, None])
        return type(self)(1 / self.diagonal, self.dense_row_indices, rows)

    def to_matrix(self) -> Floats:
        size = len(self.diagonal)
        check_memory(size**2, f"a {size:,} x {size:,} matrix", "merge levels, or drop terms")
        dense = np.diag(self.diagonal)
        dense[self.dense_row_indices] = self.dense_rows
        return dense

    def list_entries(self) -> tuple[Indices, Indices, Floats]:
        """The rows, columns and values of T's non-zero entries."""
        is_diagonal_row = np.ones(len(self.diagonal), dtype=bool)
        is_diagonal_row[self.dense_row_indices] = False
        diagonal_indices = np.flatnonzero(is_diagonal_row)
        rows, columns = np.nonzero(self.dense_rows)
        return (
            np.concatenate([diagonal_indices, self.dense_row_indices[rows]]),
            np.concatenate([diagonal_indices, columns]),
            np.concatenate([self.diagonal[diagonal_indices], self.dense_rows[rows, columns]]),
        )

    def to_sparse(self) -> sparse.csr_array:
        rows, columns, values = self.list_entries()
        return sparse.csr_array((values, (rows, columns)), shape=(len(self.diagonal),) * 2)

    def select(self, indices: Sequence[int]) -> Self:
        """The scaling of some columns, in ascending order, that include their parents."""
        is_selected = np.zeros(len(self.diagonal), dtype=bool)
        is_selected[list(indices)] = True
        is_dense_row_selected = is_selected[self.dense_row_indices]
        return type(self)(
            self.diagonal[is_selected],
            np.searchsorted(indices, self.dense_row_indices[is_dense_row_selected]),
            self.dense_rows[is_dense_row_selected][:, list(indices)],
        )
