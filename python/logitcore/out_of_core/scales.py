"""The whole table's standardised scale, as docs/methods.md defines it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore.model import Model, Scaling
from logitcore.model.orthogonalization import generate_descendant_terms, invert_parent_gram
from logitcore.model.standardization import compute_zero_tolerance
from logitcore.out_of_core.column_moments import ColumnMoments, Levels
from logitcore.out_of_core.design_statistics import (
    DesignRows,
    DesignStatistics,
    RowFilter,
    RowReducer,
    Statistics,
    select_moments,
)

# These are relative to the root mean squares of a residual's summands. The first bounds the
# rounding error of its slopes. Below the second, cross products give too few digits of its scale.
_SLOPE_TOLERANCE = 1e-11
_MIN_RELATIVE_DEVIATION = 1e-3


class _Residual(NamedTuple):
    """A column's residual from its parents, as a combination of stored columns."""

    columns: list[int]
    coefficients: Floats
    row_filter: RowFilter

    def evaluate(self, rows: DesignRows) -> Floats:
        return rows.stored.select_columns(self.columns).matvec(self.coefficients)


def compute_whole_table_scaling(
    retained: Model, retained_rows: DesignRows, statistics: DesignStatistics, reduce: RowReducer
) -> Scaling:
    """Return the map from standardised to original column coefficients.

    A further pass evaluates the residuals that may be zero or two-valued, if there are any.
    """
    builder = _ScalingBuilder(retained, retained_rows, statistics)
    scaling = builder.build_scaling()
    if not builder.unmeasured:
        return scaling
    measured = reduce(partial(_measure_residuals, builder.unmeasured))
    return _ScalingBuilder(retained, retained_rows, statistics, measured).build_scaling()


@dataclass(frozen=True, eq=False)
class _ScalingBuilder:
    """The steps of `Standardization`, on sums instead of rows."""

    retained: Model
    retained_rows: DesignRows
    statistics: DesignStatistics
    measured: Statistics = field(default_factory=dict)  # by `_measure_residuals`
    unmeasured: dict[int, _Residual] = field(default_factory=dict)

    def build_scaling(self) -> Scaling:
        encoder = self.retained.data.encoder
        has_intercept, descendants = encoder.has_intercept, list(generate_descendant_terms(encoder))
        shifts, scales = np.zeros(len(encoder.names)), np.ones(len(encoder.names))
        for j, moments in self.statistics.moments.items():
            shifts[j], scales[j] = moments.compute_shift_and_scale(has_intercept)
        dense_rows = {j for _, parents in descendants for j in parents}.union([0] * has_intercept)
        scaling = Scaling.from_diagonal(1 / scales, sorted(dense_rows))
        scaling.dense_rows[:has_intercept] -= shifts / scales
        for columns, parents in descendants:
            self._orthogonalize(scaling, columns, parents)
        return scaling

    def _orthogonalize(self, scaling: Scaling, columns: Sequence[int], parents: list[int]) -> None:
        indices = sorted([*parents, *columns])
        row_filter = self.statistics.build_filter(indices)
        weight, sums, gram = self.statistics.cross_products[row_filter]
        sums, gram = sums[indices] / weight, gram[np.ix_(indices, indices)] / weight
        stored_scaling = self.retained.column_scaling.select(indices)
        standardized = stored_scaling.invert().compose(scaling.select(indices)).to_matrix()
        basis, children = (standardized[:, np.searchsorted(indices, x)] for x in (parents, columns))
        projection = invert_parent_gram(basis.T @ gram @ basis) @ basis.T @ gram
        slopes = projection @ children
        slopes += projection @ (children - basis @ slopes)  # This reorthogonalises.
        residuals = children - basis @ slopes

        means = sums @ residuals
        variances = (residuals * (gram @ residuals)).sum(axis=0) - means**2
        magnitudes = np.sqrt(gram.diagonal()) @ np.abs(residuals)
        errors = self.retained.likelihood.design_rounding_errors[indices]
        tolerances = compute_zero_tolerance(residuals, errors) + _SLOPE_TOLERANCE * magnitudes
        is_inlier = self.retained_rows.apply_filter(row_filter)
        for k, j in enumerate(columns):
            residual = _Residual(indices, residuals[:, k], row_filter)
            sample = residual.evaluate(self.retained_rows)[is_inlier]
            levels = Levels.from_values(sample if len(sample) else np.zeros(1))
            deviation = math.sqrt(max(variances[k], 0))
            if not magnitudes[k] and not row_filter:
                shift, scale = 0.0, 1.0
            elif (
                levels.depth > 2 * tolerances[k]
                and deviation > _MIN_RELATIVE_DEVIATION * magnitudes[k]
            ):
                moments = ColumnMoments(weight, means[k], deviation * math.sqrt(weight), levels)
                shift, scale = moments.compute_shift_and_scale(self._centres)
            else:
                shift, scale = self._standardize_measured(j, residual, tolerances[k])
            slopes[0, k] += shift  # It is 0 unless the first parent is the intercept.
            scaling.subtract_from_column(j, scaling.dense_rows[:, parents] @ slopes[:, k], scale)

    @property
    def _centres(self) -> bool:
        return self.retained.data.encoder.has_intercept

    def _standardize_measured(
        self, index: int, residual: _Residual, tolerance: float
    ) -> tuple[float, float]:
        if (all_moments := self.measured.get((index, "all"))) is None:
            self.unmeasured[index] = residual
            return 0, 1
        moments: ColumnMoments | None = self.measured.get((index, "inliers"))
        if moments is None or moments.is_zero(tolerance):
            moments = all_moments
        return moments.compute_shift_and_scale(self._centres, tolerance)


def _measure_residuals(residuals: Mapping[int, _Residual], rows: DesignRows) -> Statistics:
    totals: Statistics = {}
    for j, residual in residuals.items():
        values = residual.evaluate(rows)
        totals[j, "all"] = ColumnMoments.from_values(values, rows.frequencies)
        if residual.row_filter and (
            moments := select_moments(
                values, rows.frequencies, rows.apply_filter(residual.row_filter)
            )
        ):
            totals[j, "inliers"] = moments
    return totals
