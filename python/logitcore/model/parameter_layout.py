"""The map from each parameter to its design column and its logits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore.model.scaling import Scaling


@dataclass(frozen=True, eq=False)
class ParameterLayout:
    """Parameters in native predictor order: shared slopes first, then each logit's."""

    column_count: int
    logit_count: int
    parallel: bool
    intercept_sign: int  # -1 for cumulative thresholds, as a higher logit favours higher levels
    column: Indices
    logit: Indices  # -1 for a slope that all logits share

    @property
    def is_identity(self) -> bool:
        """Whether the parameters are the coefficients of the design columns."""
        return self.logit_count == 1 and not self.parallel and self.intercept_sign == 1

    @cached_property
    def constraint_matrix(self) -> Floats:
        """The (logit, parameter) matrix of each parameter's multiplier in each logit."""
        is_in_logit = (self.logit < 0) | (self.logit == np.arange(self.logit_count)[:, None])
        return np.where(is_in_logit, np.where(self.column == 0, self.intercept_sign, 1.0), 0)

    @cached_property
    def index_table(self) -> Indices:
        """The (column, logit) table of parameter indices."""
        table = np.zeros((self.column_count, self.logit_count), dtype=np.intp)
        logits, indices = np.nonzero(self.constraint_matrix)
        table[self.column[indices], logits] = indices
        return table

    def get_parameter_indices(self, columns: Sequence[int]) -> list[int]:
        return sorted(set(self.index_table[list(columns)].ravel().tolist()))

    def list_predictor_columns(self) -> list[list[int]]:
        predictors = range(-self.parallel, self.logit_count)
        return [self.column[self.logit == k].tolist() for k in predictors]

    def select_parameters(self, indices: Sequence[int], columns: Indices) -> Self:
        """Return the layout of the parameters `indices` in a design of the ascending `columns`."""
        column = columns.searchsorted(self.column[indices])
        return replace(self, column_count=len(columns), column=column, logit=self.logit[indices])

    def split_by_logit(self, theta: Floats) -> Floats:
        """Expand the last axis of `theta` to design coefficients with axes (logit, column)."""
        if self.is_identity:
            return theta[..., None, :]
        table = np.zeros((*theta.shape[:-1], self.logit_count, self.column_count))
        logits, indices = np.nonzero(self.constraint_matrix)
        multipliers = self.constraint_matrix[logits, indices]
        table[..., logits, self.column[indices]] = theta[..., indices] * multipliers
        return table

    def merge_gradient(self, by_column: Floats) -> Floats:
        """Convert gradients with the last axes (column, logit) to gradients by parameter."""
        if self.is_identity:
            return by_column[..., 0]
        by_own_logit = by_column[..., self.column, self.logit]
        if self.parallel:
            by_own_logit = np.where(
                self.logit < 0, by_column.sum(axis=-1)[..., self.column], by_own_logit
            )
        return by_own_logit * np.where(self.column == 0, self.intercept_sign, 1)

    def build_functionals(self, rows: Floats, contrast: Floats) -> Floats:
        """Return, for each of `rows`, the linear functional of theta for a logit `contrast`."""
        return np.asarray(rows[:, self.column] * (contrast @ self.constraint_matrix))

    def expand_scaling(self, scaling: Scaling) -> Scaling:
        """Expand the `scaling` of the columns to that of the parameters."""
        if self.is_identity:
            return scaling
        indices = np.flatnonzero(np.isin(self.column, scaling.dense_row_indices))
        rows = scaling.dense_rows[scaling.dense_row_indices.searchsorted(self.column[indices])]
        dense_rows = rows[:, self.column] * self._compute_coupling(indices)
        return Scaling(scaling.diagonal[self.column], indices, dense_rows)

    def _compute_coupling(self, indices: Indices) -> Floats:
        """Return all multipliers in the logit of each parameter `indices`, relative to its sign."""
        logits, matrix = self.logit[indices].clip(min=0), self.constraint_matrix
        return np.asarray(matrix[logits] * matrix[logits, indices][:, None])


@lru_cache(maxsize=16)
def build_parameter_layout(
    column_count: int, logit_count: int, parallel: bool, intercept_sign: int
) -> ParameterLayout:
    logits, columns = np.arange(logit_count), np.arange(column_count)
    if parallel:
        column, logit = np.append(columns[1:], 0 * logits), np.append(0 * columns[1:] - 1, logits)
    else:
        column, logit = np.tile(columns, logit_count), logits.repeat(column_count)
    return ParameterLayout(column_count, logit_count, parallel, intercept_sign, column, logit)
