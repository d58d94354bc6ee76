"""Which linear functions of the coefficients the data determine, after aliasing or separation.

A function is estimable if it vanishes on the design's null space and on every separating
direction. Otherwise it has an infinite limit if all separating directions give it one sign, and
is undetermined if not. Predictions, margins and contrasts all use this one decision.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore._utils.sparse import (
    SparseRows,
    filter_entries,
    list_entry_rows,
    read_rows,
    sum_row_magnitudes,
    write_rows,
)
from logitcore.formula.blocks import SparseBlock
from logitcore.inference.rank import ColumnSpace
from logitcore.inference.separation import Separation
from logitcore.model import Design, Scaling
from logitcore.model.standardization import compute_zero_tolerance

# Minimum relative error bound of a computed basis vector.
_MIN_BASIS_ERROR = 1e-10
# Maximum ratio of a training row's null-vector residual to the tolerance for the mean residual.
_RESIDUAL_MARGIN = 4
# A basis entry below this fraction of its error bound is rounding residue.
_RESIDUE_FRACTION = 1e-3


@dataclass(frozen=True, eq=False)
class Functionals:
    """A linear function of the parameters per row: entry j is `weights[j] * X[:, columns[j]]`."""

    design: Design
    columns: Indices
    weights: Floats

    @classmethod
    def from_matrix(cls, matrix: Floats) -> Self:
        rows, columns = np.nonzero(matrix)
        offsets = rows.searchsorted(np.arange(len(matrix) + 1))
        return cls._from_block(
            SparseBlock(matrix.shape[1], offsets, columns, matrix[rows, columns])
        )

    @classmethod
    def from_mask(cls, is_selected: Mask) -> Self:
        """Return the functionals that each give one selected parameter."""
        columns = np.flatnonzero(is_selected)
        offsets = np.arange(len(columns) + 1)
        return cls._from_block(
            SparseBlock(len(is_selected), offsets, columns, np.ones(len(columns)))
        )

    @classmethod
    def _from_block(cls, block: SparseBlock) -> Self:
        design = Design.view([block], len(block.offsets) - 1, threads=1)
        return cls(design, np.arange(block.width), np.ones(block.width))


@dataclass(frozen=True, eq=False)
class Subspace:
    """Original-scale coefficient directions along which the fit is undetermined."""

    basis: SparseRows  # a column per direction
    error_bounds: Floats  # per-coefficient error bound, common to all basis columns

    @classmethod
    def from_mask(cls, is_selected: Mask) -> Self:
        """Return the span of the selected coefficients."""
        count, offsets = np.count_nonzero(is_selected), np.append(0, is_selected.cumsum())
        basis = read_rows((int(count), offsets, np.arange(count), np.ones(count)))
        return cls(basis, _MIN_BASIS_ERROR * is_selected)

    @classmethod
    def from_inexact_basis(cls, basis: SparseRows, error_bounds: Floats, fraction: float) -> Self:
        """Drop the rows within `fraction` of their bounds, which a large value would magnify."""
        is_used = sum_row_magnitudes(basis) > fraction * error_bounds
        return cls(filter_entries(basis, is_used[list_entry_rows(basis)]), error_bounds * is_used)

    def project(self, functionals: Functionals) -> _core.Projections | None:
        """Return the `functionals` that are nonzero on the subspace; None if that is empty."""
        if not self.basis.shape[1]:
            return None
        design, columns, weights = functionals.design, functionals.columns, functionals.weights
        basis = write_rows(self.basis)
        return _core.Projections(
            design.native, columns, weights, basis, self.error_bounds, design.threads
        )

    def find_nonzero(self, functionals: Functionals) -> Mask:
        """Return a mask of the `functionals` that are nonzero on the subspace."""
        is_nonzero = np.zeros(functionals.design.row_count, dtype=bool)
        if projections := self.project(functionals):
            is_nonzero[projections.rows] = True
        return is_nonzero

    def restrict_contrasts(self, contrasts: Floats) -> Floats:
        """Return rows that span those combinations of the contrasts that vanish on the subspace."""
        is_nonzero = self.find_nonzero(Functionals.from_matrix(contrasts))
        if not is_nonzero.any():
            return contrasts
        scaled = contrasts[is_nonzero]
        scaled /= (np.abs(scaled) @ self.error_bounds)[:, None]
        projections = scaled @ self.basis  # Each entry has an error of at most 1.
        projections = projections[:, projections.any(axis=0)]
        combinations, singular_values, _ = np.linalg.svd(projections)
        rank = max(1, np.count_nonzero(singular_values > np.sqrt(projections.size)))
        return np.vstack([contrasts[~is_nonzero], combinations[:, rank:].T @ scaled])


@dataclass(frozen=True, eq=False)
class Estimability:
    """`separating_space.basis @ c` separates if and only if `constraint_normals @ c >= 0`."""

    null_space: Subspace
    separating_space: Subspace
    constraint_normals: SparseRows
    interior: Floats  # a `c` that satisfies every constraint strictly

    @classmethod
    def from_null_space(cls, null_space: Subspace) -> Self:
        empty_space = Subspace.from_mask(np.zeros(len(null_space.error_bounds), dtype=bool))
        return cls(null_space, empty_space, empty_space.basis[:0], np.empty(0))

    @classmethod
    def from_mask(cls, is_undetermined: Mask) -> Self:
        """Treat every function that involves a coefficient in the mask as undetermined."""
        return cls.from_null_space(Subspace.from_mask(is_undetermined))

    @classmethod
    def from_column_space(cls, space: ColumnSpace, scaling: Scaling) -> Self:
        vectors, transform = space.null_basis.copy(), scaling.to_sparse()
        errors = np.maximum(
            _MIN_BASIS_ERROR * np.sqrt(np.add.reduceat(vectors.data**2, vectors.indptr[:-1])),
            _RESIDUAL_MARGIN * compute_zero_tolerance(vectors, space.rounding_errors),
        )
        vectors.data /= errors.repeat(np.diff(vectors.indptr))
        basis, error_bounds = transform @ vectors, sum_row_magnitudes(transform)
        return cls.from_null_space(
            Subspace.from_inexact_basis(basis, error_bounds, _RESIDUE_FRACTION)
        )

    @classmethod
    def from_separation(cls, separation: Separation, span: Subspace, null_space: Subspace) -> Self:
        """`span` is that of `separation` on the original scale, with errors for a bound of 1."""
        error = max(_MIN_BASIS_ERROR, _RESIDUAL_MARGIN * separation.rounding_error)
        span = replace(span, error_bounds=error * span.error_bounds)
        return cls(null_space, span, separation.cone, separation.interior)

    def find_estimable(self, functionals: Functionals) -> Mask:
        spaces = self.null_space, self.separating_space
        return ~np.logical_or(*(space.find_nonzero(functionals) for space in spaces))

    def find_undetermined(self, functionals: Functionals) -> Mask:
        """Return a mask of the `functionals` with no finite estimate and no infinite limit."""
        is_undetermined = self.null_space.find_nonzero(functionals)
        rows, signs = self.compute_limit_signs(functionals)
        is_undetermined[rows[np.isnan(signs)]] = True
        return is_undetermined

    def compute_limit_signs(self, functionals: Functionals) -> tuple[Indices, Floats]:
        """Return the functionals that separation moves, and their signs; NaN if one varies."""
        projections = self.separating_space.project(functionals)
        if projections is None or not len(rows := projections.rows):
            return np.empty(0, dtype=np.intp), np.empty(0)
        normals = write_rows(self.constraint_normals)
        return rows, projections.compute_limit_signs(normals, self.interior)

    def restrict_contrasts(self, contrasts: Floats) -> Floats:
        """Return the estimable part of the hypothesis that all `contrasts` are zero."""
        return self.separating_space.restrict_contrasts(
            self.null_space.restrict_contrasts(contrasts)
        )

    def remove_training_rows(self, numeric_variable_count: int) -> Self:
        """Return a copy to save. `numeric_variable_count` counts separated numeric variables.

        Each normal is a projected training row. With at most one such variable, the extreme ones
        disclose only levels and that variable's extremes. With more they would disclose whole rows,
        so none is kept, and every infinite limit becomes undetermined.
        """
        if numeric_variable_count > 1:
            return replace(self, constraint_normals=self.constraint_normals[:0])
        return self.remove_redundant_constraints()

    def remove_redundant_constraints(self) -> Self:
        """Return a copy with the same cone. Of a normal per separated row, few remain."""
        if not self.constraint_normals.shape[0]:
            return self
        rays = _core.find_extreme_rays(write_rows(self.constraint_normals), self.interior)
        return replace(self, constraint_normals=read_rows(rays))
