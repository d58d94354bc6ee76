"""The coded and sparse columns of a model, which are stored without full standardisation.

Centring or orthogonalising such a column would fill it. It is therefore only scaled, and a product
of indicators and a numeric variable is centred within its cell. The rest of the standardisation is
a map of the coefficients, which only priors and penalties need.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore.formula import Encoder
from logitcore.model.design import Design
from logitcore.model.orthogonalization import ParentProjection, generate_descendant_terms
from logitcore.model.scaling import Scaling

EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class CompressedColumns:
    mask: Mask  # over all the model's columns, as are the arrays below
    original: Design  # these columns alone, on the original scale
    pending_shifts: Floats  # the centring of the stored columns that was not applied
    gap_factors: Floats  # for `_core.standardize`

    def select(self, columns: Sequence[int]) -> Self | None:
        if not (mask := self.mask[columns]).any():
            return None
        original = self.original.select_columns((self.mask.cumsum() - 1)[columns][mask])
        return type(self)(mask, original, self.pending_shifts[columns], self.gap_factors[columns])

    def is_standardized(self, encoder: Encoder) -> bool:
        """Whether the stored columns are the standardised ones, as a factor's indicators are."""
        return not self.pending_shifts.any() and not any(
            self.mask[list(columns)].any() for columns, _ in generate_descendant_terms(encoder)
        )


def find_indicator_factors(encoder: Encoder) -> set[str]:
    """Return the names of the factors whose columns hold only 0 and 1."""
    return {
        name
        for name, factor in encoder.categorical_factors.items()
        if factor.contrasts is None or np.isin(factor.contrasts, (0, 1)).all()
    }


def find_anchors(encoder: Encoder, mask: Mask) -> Indices:
    """Return, for each product of a cell's indicator and numeric columns, that indicator, or -1."""
    specs, anchors = encoder.layout.column_specs, np.full(len(mask), -1)
    indicator_factors = find_indicator_factors(encoder)
    for columns, parents in generate_descendant_terms(encoder):
        parent_by_parts = {frozenset(specs[j]): j for j in parents if specs[j]}
        for j in columns:
            cell = frozenset(part for part in specs[j] if part[0] in indicator_factors)
            anchors[j] = parent_by_parts.get(cell, -1) if mask[j] else -1
    return anchors


@dataclass(frozen=True, eq=False)
class StandardScale:
    """Completes the standardisation of the compressed columns, one dense column at a time."""

    encoder: Encoder
    compressed: CompressedColumns
    stored: Design
    stored_scaling: Scaling
    rounding_errors: Floats
    frequencies: Floats | None

    def compute_scaling(self, original: Design) -> Scaling:
        """Return the map from standardised to original coefficients."""
        mask, has_intercept = self.compressed.mask, self.encoder.has_intercept
        terms = [x for x in generate_descendant_terms(self.encoder) if mask[list(x[0])].any()]
        stored = self.stored_scaling.add_dense_rows([j for _, parents in terms for j in parents])
        scaling = stored.add_dense_rows([])
        if has_intercept:
            scaling.dense_rows[0] -= self.compressed.pending_shifts
        for columns, parents in terms:
            rows, frequencies = self._merge_equal_rows([*parents, *columns])
            children, inputs, basis = (
                design.select_columns(indices).select_rows(rows)
                for design, indices in [
                    (original, columns),
                    (original, parents),
                    (self.stored, parents),
                ]
            )
            is_inlier = self._find_inliers([(children, columns), (inputs, parents)], frequencies)
            projection = ParentProjection(
                basis, self.rounding_errors[parents], has_intercept, frequencies, is_inlier
            )
            for k, j in enumerate(columns):
                if not mask[j]:
                    continue
                column = children.get_column(k)
                shift, scale, _, inlier_max_abs, *_ = self._standardize(column, j, frequencies)
                scaling.reset_column(j, 1 / scale, -shift / scale)
                rounding_error = EPSILON * (abs(shift) / scale + inlier_max_abs)
                residual = projection.orthogonalize(column, rounding_error)
                scaling.subtract_from_column(
                    j, stored.dense_rows[:, parents] @ residual.slopes, residual.scale
                )
        return scaling

    def _merge_equal_rows(self, columns: list[int]) -> tuple[Indices, Floats]:
        """Return one row for each distinct value of `columns`, with its total frequency."""
        generic_direction = np.random.default_rng(0).uniform(1, 2, len(columns))
        keys = self.stored.select_columns(columns).matvec(generic_direction)
        _, rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return rows, np.bincount(inverse, self.frequencies).astype(float)

    def _find_inliers(
        self, parts: list[tuple[Design, Sequence[int]]], frequencies: Floats
    ) -> Mask | None:
        is_inlier = np.ones(len(frequencies), dtype=bool)
        for design, columns in parts:
            for k, j in enumerate(columns):
                column = design.get_column(k)
                _, _, max_abs, inlier_max_abs, *_ = self._standardize(column, j, frequencies)
                if max_abs > inlier_max_abs:
                    is_inlier &= np.abs(column) <= inlier_max_abs
        return None if is_inlier.all() else is_inlier

    def _standardize(self, column: Floats, index: int, frequencies: Floats) -> Floats:
        gap_factors = self.compressed.gap_factors[[index]]
        centre = self.encoder.has_intercept
        return _core.standardize(column[:, None], len(column), frequencies, centre, 1, gap_factors)[
            :, 0
        ]
