"""The whole table's statistics of the design columns. Without outliers they take one pass."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from logitcore._utils.array_types import Floats, Mask
from logitcore.formula import Encoder
from logitcore.model import Design
from logitcore.model.compressed_columns import find_indicator_factors
from logitcore.model.orthogonalization import generate_descendant_terms
from logitcore.model.standardization import compute_gap_factors
from logitcore.out_of_core import outliers
from logitcore.out_of_core.column_moments import ColumnMoments
from logitcore.out_of_core.outliers import DistinctSketch, Histogram, Interval

type WeightedValues = tuple[Floats, Floats | None]
# Design columns, each with the interval outside which a row is excluded.
type RowFilter = tuple[tuple[int, Interval], ...]
type Statistics = dict[Any, Any]  # Each value has a `merge` method.


class DesignRows(NamedTuple):
    """The usable rows of a partition, or of the retained rows."""

    original: Design
    stored: Design
    frequencies: Floats | None

    def generate_columns(self, indices: Sequence[int]) -> Iterator[tuple[int, WeightedValues]]:
        """Yield original columns. The zeros of a coded or sparse one are merged into one row."""
        is_dense, frequencies = self.stored.find_dense_columns(), self.frequencies
        for j in indices:
            if is_dense[j]:
                yield j, (self.original.get_column(j), frequencies)
        if not (compressed := [j for j in indices if not is_dense[j]]):
            return
        matrix = self.original.select_columns(compressed).to_sparse().tocsc()
        total_weight = matrix.shape[0] if frequencies is None else frequencies.sum()
        for j, start, end in zip(compressed, matrix.indptr, matrix.indptr[1:], strict=False):
            values, rows = matrix.data[start:end], matrix.indices[start:end]
            weights = np.ones(len(rows)) if frequencies is None else frequencies[rows]
            if len(rows) < matrix.shape[0]:
                zero_weight = max(total_weight - weights.sum(), np.spacing(total_weight))
                values, weights = np.append(0.0, values), np.append(zero_weight, weights)
            yield j, (values, weights)

    def apply_filter(self, row_filter: RowFilter) -> Mask:
        mask = np.ones(self.stored.row_count, dtype=bool)
        for j, interval in row_filter:
            mask &= interval.contains(self.original.get_column(j))
        return mask


class RowReducer(Protocol):
    def __call__(self, task: Callable[[DesignRows], Statistics]) -> Statistics:
        """Run one pass, whose results are combined by `merge_statistics`."""


class CrossProducts(NamedTuple):
    """The weighted sums of the stored columns, and of their products."""

    weight: float
    sums: Floats
    gram: Floats

    @classmethod
    def from_rows(cls, rows: DesignRows, row_filter: RowFilter) -> Self:
        weights = rows.apply_filter(row_filter) * 1.0
        if rows.frequencies is not None:
            weights *= rows.frequencies
        design = rows.stored
        return cls(weights.sum(), design.transpose_matvec(weights), design.compute_gram(weights))

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.weight + other.weight, self.sums + other.sums, self.gram + other.gram
        )


class _Medians(NamedTuple):
    """The partitions' medians, whose own median lies between the table's quartiles."""

    values: Floats
    weights: Floats

    def merge(self, other: Self) -> Self:
        return type(self)(*map(np.append, self, other, strict=True))


def merge_statistics(first: Statistics, second: Statistics) -> Statistics:
    return first | {key: first[key].merge(x) if key in first else x for key, x in second.items()}


def select_moments(values: Floats, weights: Floats | None, mask: Mask) -> ColumnMoments | None:
    return ColumnMoments.from_values(values[mask], None if weights is None else weights[mask])


@dataclass(frozen=True, eq=False)
class DesignStatistics:
    """The statistics of the original columns, except the intercept and factors' indicators."""

    moments: Mapping[int, ColumnMoments]  # of the inliers
    bounds: Mapping[int, Interval]  # of the inliers' standardised magnitude, if it is exceeded
    cross_products: Mapping[RowFilter, CrossProducts]

    @classmethod
    def compute(
        cls,
        encoder: Encoder,
        retained: DesignRows,
        reduce_first: RowReducer,
        reduce: RowReducer,
        needs_products: bool,
    ) -> Self:
        """Terms with parents get their cross products; `needs_products` adds those of all rows."""
        descendants = list(generate_descendant_terms(encoder))
        gap_factors = compute_gap_factors(len(encoder.names), descendants)
        samples = dict(retained.generate_columns(_list_numeric_columns(encoder, retained)))
        centres = {j: outliers.estimate_central_interval(*x) for j, x in samples.items()}

        needs_products |= bool(descendants)
        totals = reduce_first(partial(_summarize_columns, centres, gap_factors, needs_products))
        moments = {j: totals["moments", j] for j in centres}
        histograms = {j: totals["histogram", j] for j in centres if moments[j].levels.depth}
        if off_centre := [j for j, histogram in histograms.items() if not histogram.is_centred]:
            histograms |= _compute_centred_histograms(off_centre, gap_factors, reduce)
        inliers, bounds = _find_inliers(histograms, gap_factors, samples, reduce), {}
        for j, interval in inliers.items():
            limit = max(interval.high, -interval.low)
            bound = interval if encoder.has_intercept else Interval(-limit, limit)
            if not bound.contains(np.array(moments[j].levels)).all():
                bounds[j] = bound

        filters = {_build_filter(bounds, [*parents, *columns]) for columns, parents in descendants}
        if inliers:
            totals |= reduce(partial(_summarize_inliers, inliers, sorted(filters - {()})))
        moments = {j: totals["moments", j] for j in centres}
        return cls(
            moments, bounds, {key: x for (kind, key), x in totals.items() if kind == "products"}
        )

    def build_filter(self, columns: Sequence[int]) -> RowFilter:
        """Return the filter that excludes the rows with an outlier in one of `columns`."""
        return _build_filter(self.bounds, columns)


def _build_filter(bounds: Mapping[int, Interval], columns: Sequence[int]) -> RowFilter:
    return tuple((j, bounds[j]) for j in sorted(bounds.keys() & columns))


def _list_numeric_columns(encoder: Encoder, retained: DesignRows) -> list[int]:
    """Omit the columns that can hold only 0 and 1, and do hold 0: they are standardised."""
    row_count = retained.original.row_count
    has_zero = retained.original.transpose_matvec(np.ones(row_count)) < row_count
    indicator_factors = find_indicator_factors(encoder)
    return [
        j
        for j, spec in enumerate(encoder.layout.column_specs)
        if spec and not (has_zero[j] and all(name in indicator_factors for name, _ in spec))
    ]


def _summarize_columns(
    centres: Mapping[int, Interval], gap_factors: Floats, needs_products: bool, rows: DesignRows
) -> Statistics:
    totals: Statistics = {}
    for j, column in rows.generate_columns(list(centres)):
        totals["moments", j] = moments = ColumnMoments.from_values(*column)
        assert moments is not None
        histogram = Histogram.from_values(*column, moments.levels, centres[j], gap_factors[j])
        totals["histogram", j] = histogram
    if needs_products:
        totals["products", ()] = CrossProducts.from_rows(rows, ())
    return totals


def _summarize_inliers(
    inliers: Mapping[int, Interval], filters: Sequence[RowFilter], rows: DesignRows
) -> Statistics:
    totals: Statistics = {("products", x): CrossProducts.from_rows(rows, x) for x in filters}
    for j, (values, weights) in rows.generate_columns(list(inliers)):
        if moments := select_moments(values, weights, inliers[j].contains(values)):
            totals["moments", j] = moments
    return totals


def _compute_centred_histograms(
    columns: Sequence[int], gap_factors: Floats, reduce: RowReducer
) -> dict[int, Histogram]:
    """Take two passes, for columns whose sample misleads, as under very unequal weights."""
    centres = {
        j: Interval(*outliers.compute_quantiles(values, weights, [0.5, 0.5]).tolist())
        for j, (values, weights) in reduce(partial(_compute_medians, columns)).items()
    }
    totals = reduce(partial(_summarize_columns, centres, gap_factors, False))
    return {j: totals["histogram", j] for j in columns}


def _compute_medians(columns: Sequence[int], rows: DesignRows) -> Statistics:
    return {
        j: _Medians(
            outliers.compute_quantiles(values, weights, [0.5]),
            np.array([len(values) if weights is None else weights.sum()], dtype=float),
        )
        for j, (values, weights) in rows.generate_columns(columns)
    }


def _find_inliers(
    histograms: Mapping[int, Histogram],
    gap_factors: Floats,
    samples: Mapping[int, WeightedValues],
    reduce: RowReducer,
) -> dict[int, Interval]:
    """Return the range of the inliers of each column that has outliers."""
    decisions: dict[tuple[int, Interval], bool | None] = {}
    for j, histogram in histograms.items():
        for interval in histogram.generate_isolated_intervals(gap_factors[j]):
            decisions[j, interval] = histogram.decide_by_bounds(interval, samples[j][0])
            if decisions[j, interval]:
                break
    if undecided := [key for key, decision in decisions.items() if decision is None]:
        sketches = reduce(partial(_sketch_distinct_values, undecided))
        for key in undecided:
            counts = [sketches[key, is_inside].estimate_count() for is_inside in (True, False)]
            decisions[key] = outliers.has_few_outliers(*counts)
    return dict(key for key in reversed(decisions) if decisions[key])  # The narrowest overrides.


def _sketch_distinct_values(keys: Sequence[tuple[int, Interval]], rows: DesignRows) -> Statistics:
    return {
        (key, is_inside): DistinctSketch.from_values(values[key[1].contains(values) == is_inside])
        for key in keys
        for _, (values, _) in rows.generate_columns([key[0]])
        for is_inside in (True, False)
    }
