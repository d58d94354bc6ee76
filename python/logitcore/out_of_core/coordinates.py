"""Changes of a design's columns that the retained rows determine, applied to any rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
lazy from scipy import sparse

from logitcore._utils.array_types import Floats, Indices, Integers, Mask
from logitcore._utils.sparse import SparseColumns, write_rows
from logitcore.formula.blocks import SparseBlock
from logitcore.model import Design, Likelihood, Model


class _Plan(NamedTuple):
    """The three kinds of output column, in this order."""

    dense: list[tuple[Integers, Floats]]  # each one's inputs, and their weights
    copied_inputs: Integers  # of the coded or sparse columns that are unchanged
    combined: Indices  # the other coded or sparse columns
    order: Indices  # restores the order of the output


@dataclass(frozen=True, eq=False)
class ColumnMap:
    """Right-multiplication of a design by `matrix`, which keeps unchanged factors coded."""

    matrix: SparseColumns
    is_dense: Mask  # by output column
    has_intercept: bool  # whether the first input column is all ones

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """Return the map from the original columns to those that `model` stores."""
        likelihood = model.likelihood
        matrix = model.column_scaling.to_sparse().tocsc()
        return cls(matrix, likelihood.design.find_dense_columns(), likelihood.has_intercept)

    @classmethod
    def from_basis(cls, basis: SparseColumns, stored: Likelihood, working: Likelihood) -> Self:
        """Return the map from `stored` to `working`, whose parameters `basis` converts back."""
        outer, inner, entries = stored.layout, working.layout, basis.tocoo()
        # A column is the same in every logit, so its first parameter determines it.
        is_first = np.zeros(working.parameter_count, dtype=bool)
        is_first[np.unique(inner.column, return_index=True)[1]] = True
        rows, parameters = entries.coords
        logits = inner.logit[parameters].clip(min=0)
        values = entries.data * is_first[parameters] * outer.constraint_matrix[logits, rows]
        values *= inner.constraint_matrix[logits, parameters]
        shape = outer.column_count, inner.column_count
        matrix = sparse.csc_array((values, (outer.column[rows], inner.column[parameters])), shape)
        matrix.eliminate_zeros()
        return cls(matrix, working.design.find_dense_columns(), stored.has_intercept)

    def apply(
        self,
        source: Design,
        get_column: Callable[[int], Floats | Mask] | None = None,
        buffer: Floats | None = None,
    ) -> Design:
        """Return `source` times `matrix`.

        `get_column` may replace that of `source`, to avoid a copy. `buffer`, from
        `allocate_buffer`, receives the dense columns.
        """
        plan, row_count = self._plan, source.row_count
        buffer = self.allocate_buffer(row_count) if buffer is None else buffer
        get_column = get_column or source.get_column
        for column, (used, weights) in zip(buffer[:row_count].T, plan.dense, strict=True):
            if not len(used):
                continue
            np.multiply(get_column(used[-1]), weights[-1], out=column)
            if len(used) == 2 and used[0] == 0 and self.has_intercept:
                column += weights[0]
            elif len(used) > 1:
                column += source.select_columns(used[:-1]).matvec(weights[:-1])
        parts = [Design.from_padded(buffer, row_count, source.threads)]
        if len(plan.copied_inputs):
            parts.append(source.select_columns(plan.copied_inputs))
        if len(plan.combined):
            parts.append(self._combine_sparse(source, plan.combined))
        return Design.concatenate(parts).select_columns(plan.order)

    def allocate_buffer(self, row_count: int) -> Floats:
        zeros = [np.broadcast_to(0.0, row_count)] * len(self._plan.dense)
        return Design.view(zeros, row_count, 1).copy_padded()

    @cached_property
    def _plan(self) -> _Plan:
        matrix, is_dense = self.matrix.sorted_indices(), self.is_dense
        is_copy = (np.diff(matrix.indptr) == 1) & (matrix.sum(axis=0) == 1) & ~is_dense
        dense, copied, combined = map(np.flatnonzero, (is_dense, is_copy, ~is_dense & ~is_copy))
        entries = [slice(*matrix.indptr[j : j + 2]) for j in dense]
        return _Plan(
            [(matrix.indices[k], matrix.data[k]) for k in entries],
            matrix.indices[matrix.indptr[copied]],
            combined,
            np.concatenate([dense, copied, combined]).argsort(),
        )

    def _combine_sparse(self, source: Design, indices: Indices) -> Design:
        matrix = self.matrix[:, indices]
        used = np.unique(matrix.indices)
        product = source.select_columns(used).to_sparse() @ matrix.tocsr()[used]
        product.sort_indices()
        return Design.view([SparseBlock(*write_rows(product))], product.shape[0], source.threads)
