"""Standardisation of a design, as defined in docs/methods.md."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore._utils.sparse import SparseColumns
from logitcore.errors import DataError
from logitcore.formula import Encoder
from logitcore.model.compressed_columns import EPSILON, CompressedColumns, find_anchors
from logitcore.model.design import Design
from logitcore.model.orthogonalization import (
    ROUNDING_ERROR_FACTOR,
    ParentProjection,
    generate_descendant_terms,
)
from logitcore.model.scaling import Scaling

ROUNDING = ROUNDING_ERROR_FACTOR * EPSILON
# Rounding error of a derived column that was stored as text with 15 digits.
_TEXT_ROUNDING_ERROR = 1e-13
# An outlier lies more than this many times the inliers' range from them.
_GAP_FACTOR = 20.0
MAX_OUTLIER = 1e13
# The rows of `_core.standardize`'s result, for the intercept.
_INTERCEPT_SCALE = np.array([[0.0], [1], [1], [1], [1], [1]])


class Standardization:
    """Copies `rows` of the `source` columns into `design`, and records the transform.

    `column_max_abs` is each column's largest magnitude. `rounding_errors` are those of its inliers,
    and are large where a large mean or parent was subtracted. An outlier's error is larger in
    proportion to its value. Without `orthogonalize`, only the intercept mixes the coefficients.
    """

    def __init__(
        self,
        source: Design,
        rows: Indices | None,
        is_compressed: Mask | None,
        encoder: Encoder,
        frequencies: Floats | None,
        orthogonalize: bool = True,
    ) -> None:
        self._encoder, self._frequencies = encoder, frequencies
        self._has_intercept = intercept = encoder.has_intercept
        descendants = list(generate_descendant_terms(encoder))
        self._gap_factors = compute_gap_factors(source.column_count, descendants)
        if not orthogonalize:
            descendants = []

        self.compressed: CompressedColumns | None = None
        self._dense_indices = np.arange(source.column_count)  # each column's index in `_matrix`
        anchors = None
        if is_compressed is None:
            scales = self._store_dense(source, rows, self._gap_factors)
        else:
            anchors = find_anchors(encoder, is_compressed & orthogonalize)
            scales = self._store_mixed(source, rows, is_compressed, anchors)
            descendants = [
                (dense_columns, parents)
                for columns, parents in descendants
                if (dense_columns := [j for j in columns if not is_compressed[j]])
            ]
        shift, scale, self.column_max_abs, self._inlier_max_abs, two_valued, is_shifted = scales
        self.is_two_valued = two_valued == 1
        self.is_indicator = self.is_two_valued & (shift == 0) & (scale == 1)
        self.is_indicator[:intercept] = False
        shift = shift * is_shifted
        with np.errstate(all="ignore"):
            self.rounding_errors = EPSILON * (np.abs(shift) / scale + self._inlier_max_abs)
            self._check_range(self.rounding_errors / scale)
        has_outliers = self.column_max_abs > self._inlier_max_abs
        self._outlier_columns: list[int] = has_outliers.nonzero()[0].tolist()

        parent_columns = {j for _, parents in descendants for j in parents}
        self.scaling = self._build_scaling(shift, scale, anchors, parent_columns)
        if descendants:
            self._orthogonalize(descendants, parent_columns)

    def get_outlier_name(self) -> str | None:
        """The name of the column with the largest outlier, if any has one."""
        if not self._outlier_columns:
            return None
        return self._encoder.names[max(self._outlier_columns, key=self.column_max_abs.__getitem__)]

    def _store_dense(self, source: Design, rows: Indices | None, gap_factors: Floats) -> Floats:
        """Set `design`, and return the table of its columns' scales."""
        row_count, intercept = source.row_count if rows is None else len(rows), self._has_intercept
        matrix = source.copy_padded(rows)
        self._matrix = matrix[:row_count]
        self.design = Design.from_padded(matrix, row_count, source.threads)
        scales = np.empty((len(_INTERCEPT_SCALE), len(gap_factors)))
        scales[:, :intercept] = _INTERCEPT_SCALE
        if len(gap_factors) > intercept:
            scales[:, intercept:] = _core.standardize(
                matrix[:, intercept:],
                row_count,
                self._frequencies,
                intercept,
                source.threads,
                gap_factors[intercept:],
            )
        return scales

    def _store_mixed(
        self, source: Design, rows: Indices | None, mask: Mask, anchors: Indices
    ) -> Floats:
        dense, compressed = np.flatnonzero(~mask), np.flatnonzero(mask)
        self._dense_indices = (~mask).cumsum() - 1
        scales = np.empty((len(_INTERCEPT_SCALE), len(mask)))
        scales[:, dense] = self._store_dense(
            source.select_columns(dense), rows, self._gap_factors[dense]
        )
        original = source.select_columns(compressed).select_rows(rows)
        distinct_anchors = np.unique(anchors[anchors >= 0])
        native, scales[:, compressed] = original.native.standardize_blocks(
            self._gap_factors[compressed],
            np.where(anchors < 0, -1, distinct_anchors.searchsorted(anchors))[compressed],
            source.select_columns(distinct_anchors).select_rows(rows).native,
            self._frequencies,
            self._has_intercept,
        )
        self.design = Design.interleave(self.design, Design(native, source.threads), mask)
        shift, scale, *_, is_shifted = scales
        pending_shifts = np.where(is_shifted, 0, shift / scale)
        self.compressed = CompressedColumns(mask, original, pending_shifts, self._gap_factors)
        return scales

    def _build_scaling(
        self, shift: Floats, scale: Floats, anchors: Indices | None, parent_columns: set[int]
    ) -> Scaling:
        """Each shift was subtracted in the rows of the column's anchor, or of the intercept."""
        indices = parent_columns.union([0] * self._has_intercept)
        if anchors is None:
            scaling = Scaling.from_diagonal(1 / scale, sorted(indices))
            scaling.dense_rows[: self._has_intercept] -= shift / scale
            return scaling
        shifted = np.flatnonzero(shift)
        sources = anchors[shifted].clip(min=0)
        scaling = Scaling.from_diagonal(1 / scale, sorted(indices.union(sources.tolist())))
        positions = scaling.dense_row_indices.searchsorted(sources)
        scaling.dense_rows[positions, shifted] = -(shift / scale)[shifted]
        return scaling

    def _check_range(self, original_scale_errors: Floats) -> None:
        if np.count_nonzero(is_finite := np.isfinite(original_scale_errors)) < len(is_finite):
            name = self._encoder.names[int(is_finite.argmin())]
            raise DataError(f"{name!r} holds values too large or too small for double precision")
        if np.count_nonzero(is_extreme := self.column_max_abs - self._inlier_max_abs > MAX_OUTLIER):
            raise build_outlier_error(self._encoder.names[int(is_extreme.argmax())])

    def _orthogonalize(
        self, descendants: Sequence[tuple[Sequence[int], list[int]]], parent_columns: set[int]
    ) -> None:
        """Rows with an outlier in a term's columns or their parents do not affect the slopes."""
        involved = parent_columns.union(*(columns for columns, _ in descendants))
        outlier_rows = {
            j: np.abs(self.design.get_column(j)) > self._inlier_max_abs[j]
            for j in involved.intersection(self._outlier_columns)
        }
        for columns, parents in descendants:
            masks = [rows for j, rows in outlier_rows.items() if j in (*columns, *parents)]
            projection = ParentProjection(
                self.design.select_columns(parents),
                self.rounding_errors[parents],
                self._has_intercept,
                self._frequencies,
                ~np.any(masks, axis=0) if masks else None,
            )
            for j in columns:
                column = self._matrix[:, self._dense_indices[j]]
                residual = projection.orthogonalize(column, self.rounding_errors[j])
                combination = self.scaling.dense_rows[:, parents] @ residual.slopes
                self.scaling.subtract_from_column(j, combination, residual.scale)
                self.column_max_abs[j] = residual.max_abs
                self._inlier_max_abs[j] = residual.inlier_max_abs
                self.rounding_errors[j] = residual.rounding_error
        self._check_range(self.rounding_errors * self.scaling.diagonal)


def compute_gap_factors(
    column_count: int, descendants: Iterable[tuple[Sequence[int], list[int]]]
) -> Floats:
    """Return each column's threshold for outliers, given `generate_descendant_terms`."""
    gap_factors = np.full(column_count, _GAP_FACTOR)
    for columns, _ in descendants:  # A product of two columns squares their gaps.
        gap_factors[list(columns)] = _GAP_FACTOR**2
    return gap_factors


def restore_dense_columns(design: Design, scaling: Scaling, rounding_errors: Floats) -> Design:
    """Return the dense columns on the original scale. Zeros are exact, as estimability needs."""
    inverse, indices = scaling.invert(), np.flatnonzero(design.find_dense_columns())
    sources, scales = design.select_columns(inverse.dense_row_indices), inverse.diagonal.copy()
    scales[inverse.dense_row_indices] = 0
    inherited_errors = rounding_errors[inverse.dense_row_indices] @ np.abs(inverse.dense_rows)
    tolerances = ROUNDING_ERROR_FACTOR * (rounding_errors * scales + inherited_errors)
    # The intercept and the indicators are stored as they are, and need no copy.
    is_own_row = inverse.dense_row_indices[:, None] == indices
    is_changed = (inverse.diagonal[indices] != 1) | (
        inverse.dense_rows[:, indices] != is_own_row
    ).any(0)
    stored, indices = design.select_columns(indices), indices[is_changed]
    matrix = design.select_columns(indices).copy_padded()
    buffer, is_nonzero = np.empty(design.row_count), np.empty(design.row_count, dtype=bool)
    parent_counts = ((inverse.dense_rows[:, indices] != 0) & ~is_own_row[:, is_changed]).sum(0)
    columns = matrix[: design.row_count].T
    for column, j, parent_count in zip(columns, indices.tolist(), parent_counts, strict=True):
        weights, tolerance = inverse.dense_rows[:, j], tolerances[j]
        used = weights.nonzero()[0]
        column *= scales[j]
        if len(used):
            column += sources.select_columns(used).matvec(weights[used])
        if parent_count > 1:  # A parent's outlier raises the error in its row.
            tolerance += sources.multiply_magnitudes(ROUNDING * np.abs(weights))
        # A masked assignment would mispredict a branch in many rows of an indicator.
        column *= np.greater(np.abs(column, out=buffer), tolerance, out=is_nonzero)
        column += 0.0  # This turns -0.0 into 0.0.
    restored = Design.from_padded(matrix, design.row_count, design.threads)
    return stored.substitute_columns(np.flatnonzero(is_changed), restored)


def build_outlier_error(name: str) -> DataError:
    return DataError(
        f"{name!r} has an outlier more than {MAX_OUTLIER:.0e} standard deviations from its other"
        " values, which is beyond double precision; if it is a fill value, replace it with NaN"
    )


def compute_zero_tolerance(combinations: Floats | SparseColumns, rounding_errors: Floats) -> Floats:
    """Return the magnitude below which each of `combinations` is numerically zero."""
    tolerances: Any = ROUNDING_ERROR_FACTOR * rounding_errors + _TEXT_ROUNDING_ERROR
    return np.asarray(tolerances @ abs(combinations))
