"""The outlier rule of docs/methods.md, on mergeable summaries. See cpp/design/outliers.cpp.

The inliers contain every interval between the quartiles. Each other value is binned by the binary
exponent of its distance from that interval. No bin holds both inliers and outliers, since an
outlier is at least 20 times as far away as any inlier.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore.out_of_core.column_moments import Levels, is_degenerate

_MAX_OUTLIER_FRACTION = 0.25
_MAX_CODE_COUNT = 3
_CENTRAL_QUANTILES = (7 / 16, 9 / 16)
_EXPONENT_BIAS = 1100  # It makes every binary exponent of a double positive.
_CENTRAL_KEY = 2 * _EXPONENT_BIAS
# The number of distinct values is exact below this size, and has a relative error of 0.4% above it.
SKETCH_SIZE = 1 << 16


class Interval(NamedTuple):
    low: float
    high: float

    def contains(self, values: Floats) -> Mask:
        return (values >= self.low) & (values <= self.high)


def compute_quantiles(
    values: Floats, weights: Floats | None, probabilities: Sequence[float]
) -> Floats:
    """Return quantiles that are entries of `values`."""
    return np.asarray(np.quantile(values, probabilities, weights=weights, method="inverted_cdf"))


def estimate_central_interval(values: Floats, weights: Floats | None) -> Interval:
    """Return an interval that is likely to lie between the quartiles, given a sample."""
    return Interval(*compute_quantiles(values, weights, _CENTRAL_QUANTILES).tolist())


class Histogram(NamedTuple):
    """The nonempty bins of a column, in ascending order."""

    keys: Indices
    weights: Floats
    row_counts: Floats
    lows: Floats
    highs: Floats
    tail_weights: Floats  # at or below the central interval's low end, and at or above its high end

    @classmethod
    def from_values(
        cls,
        values: Floats,
        weights: Floats | None,
        levels: Levels,
        centre: Interval,
        gap_factor: float,
    ) -> Self:
        def sum_weights(mask: Mask) -> float:
            return float(np.count_nonzero(mask) if weights is None else (weights * mask).sum())

        tails = np.array([sum_weights(values <= centre.low), sum_weights(values >= centre.high)])
        margin = gap_factor * (centre.high - centre.low)
        fence = Interval(centre.low - margin, centre.high + margin)
        lows = highs = np.array([levels.low, levels.high])
        if not levels.depth:
            totals, counts = np.array([sum_weights(values == x) for x in lows]), np.ones(2)
            totals /= 1 + (levels.low == levels.high)
        elif fence.contains(lows).all():
            totals = np.array([len(values) if weights is None else weights.sum()], dtype=float)
            counts, lows, highs = np.array([float(len(values))]), lows[:1], highs[1:]
        else:
            rows = np.flatnonzero(~(is_near := fence.contains(values)))
            lows, highs, counts = values[rows], values[rows], np.ones(len(rows))
            totals = counts if weights is None else weights[rows]
            if len(near := values[is_near]):  # These rows share the central bin.
                lows, highs = np.append(lows, near.min()), np.append(highs, near.max())
                totals, counts = (
                    np.append(totals, sum_weights(is_near)),
                    np.append(counts, len(near)),
                )
        distances = (lows - lows.clip(*centre)) * ~fence.contains(lows)
        keys = np.sign(distances).astype(np.intp) * (np.frexp(distances)[1] + _EXPONENT_BIAS)
        return cls(keys + _CENTRAL_KEY, totals, counts, lows, highs, tails).merge_equal_keys()

    def merge(self, other: Self) -> Self:
        fields: list[Any] = list(map(np.append, self[:-1], other[:-1], strict=True))
        fields.append(self.tail_weights + other.tail_weights)
        return type(self)(*fields).merge_equal_keys()

    def merge_equal_keys(self) -> Self:
        counts = np.bincount(self.keys, self.row_counts).astype(float)
        lows, highs = np.full(len(counts), np.inf), np.full(len(counts), -np.inf)
        np.minimum.at(lows, self.keys, self.lows)
        np.maximum.at(highs, self.keys, self.highs)
        keys, weights = np.flatnonzero(counts), np.bincount(self.keys, self.weights)
        weights, counts, lows, highs = (x[keys] for x in (weights, counts, lows, highs))
        return type(self)(keys, weights, counts, lows, highs, self.tail_weights)

    @property
    def is_centred(self) -> bool:
        """Whether the central interval lies between the quartiles, as the other methods require."""
        return bool(self.tail_weights.min() > _MAX_OUTLIER_FRACTION * self.weights.sum())

    def generate_isolated_intervals(self, gap_factor: float) -> Iterator[Interval]:
        """Yield the ranges that could be the inliers', from the narrowest."""
        lows, highs, weights = self.lows.tolist(), self.highs.tolist(), self.weights
        first = last = int(self.keys.searchsorted(_CENTRAL_KEY))
        while first > 0 or last < len(lows) - 1:
            low, high = lows[first], highs[last]
            below = low - highs[first - 1] if first > 0 else math.inf
            above = lows[last + 1] - high if last < len(lows) - 1 else math.inf
            outside_weight = weights[:first].sum() + weights[last + 1 :].sum()
            if (
                min(below, above) > gap_factor * (high - low)
                and not is_degenerate(low, high)
                and outside_weight <= _MAX_OUTLIER_FRACTION * weights.sum()
            ):
                yield Interval(low, high)
            first, last = (first - 1, last) if below < above else (first, last + 1)

    def decide_by_bounds(self, interval: Interval, sample: Floats) -> bool | None:
        """Return `has_few_outliers`, or None if it needs the exact numbers of distinct values."""
        known = np.unique(np.concatenate([sample, self.lows, self.highs]))
        min_inside = int(np.count_nonzero(interval.contains(known)))
        is_inside = interval.contains(self.lows)
        max_counts = np.where(self.lows == self.highs, 1, self.row_counts)
        if has_few_outliers(min_inside, max_counts[~is_inside].sum()):
            return True
        is_possible = has_few_outliers(max_counts[is_inside].sum(), len(known) - min_inside)
        return None if is_possible else False


def has_few_outliers(distinct_inside_count: float, distinct_outside_count: float) -> bool:
    count = distinct_outside_count
    return bool(count <= _MAX_CODE_COUNT or count < distinct_inside_count)


class DistinctSketch(NamedTuple):
    """The smallest hashes of the distinct values (Bar-Yossef et al., 2002)."""

    hashes: NDArray[np.uint64]

    @classmethod
    def from_values(cls, values: Floats) -> Self:
        return cls(np.unique(pd.util.hash_array(values + 0.0))[:SKETCH_SIZE].copy())  # -0.0 is 0.0.

    def merge(self, other: Self) -> Self:
        return type(self)(np.union1d(self.hashes, other.hashes)[:SKETCH_SIZE])

    def estimate_count(self) -> float:
        count = len(self.hashes)
        return count if count < SKETCH_SIZE else count * 2.0**64 / float(self.hashes[-1])
