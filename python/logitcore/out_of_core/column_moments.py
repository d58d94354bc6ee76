"""A mergeable summary of a column, from which its shift and scale follow."""

import math
from typing import NamedTuple, Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore.model.compressed_columns import EPSILON

_HEAD_ROW_COUNT = 256
# An interior value at this fraction of the range from both ends exceeds every tolerance.
_SUFFICIENT_DEPTH = 1e-3


class Levels(NamedTuple):
    """A column's extremes, and a value that is far from both unless the column is two-valued."""

    low: float
    interior: float
    high: float

    @classmethod
    def from_values(cls, values: Floats) -> Self:
        low, high = float(values.min()), float(values.max())
        for part in values[:_HEAD_ROW_COUNT], values:
            levels = cls(low, float(part[np.minimum(part - low, high - part).argmax()]), high)
            if levels.depth >= _SUFFICIENT_DEPTH * (high - low):
                break
        return levels

    @property
    def depth(self) -> float:
        """The distance from `interior` to the nearer extreme."""
        return min(self.interior - self.low, self.high - self.interior)


class ColumnMoments(NamedTuple):
    weight: float
    mean: float
    deviation_norm: float  # the square root of the sum of squares, which cannot overflow
    levels: Levels

    @classmethod
    def from_values(cls, values: Floats, weights: Floats | None) -> Self | None:
        """Return None if `values` is empty."""
        if not len(values):
            return None
        levels = Levels.from_values(values)
        weight = float(len(values) if weights is None else weights.sum())
        if not (width := levels.high - levels.low):
            return cls(weight, levels.low, 0, levels)
        mean = float(np.average(values, weights=weights))
        deviations = values - mean
        deviations *= 1 / width
        squares = np.square(deviations, out=deviations)
        total = (squares if weights is None else squares * weights).sum()
        return cls(weight, mean, width * math.sqrt(total), levels)

    def merge(self, other: Self) -> Self:
        weight, difference = self.weight + other.weight, other.mean - self.mean
        fraction = other.weight / weight
        between = difference * math.sqrt(self.weight * fraction)
        return type(self)(
            weight,
            self.mean + fraction * difference,
            math.hypot(self.deviation_norm, other.deviation_norm, between),
            Levels.from_values(np.array([*self.levels, *other.levels])),
        )

    def is_zero(self, tolerance: float = 0) -> bool:
        return max(self.levels.high, -self.levels.low) <= tolerance

    def compute_shift_and_scale(self, centres: bool, tolerance: float = 0) -> tuple[float, float]:
        """Standardise three equivalent rows. Values within `tolerance` of a level equal it."""
        low, _, high = self.levels
        if self.is_zero(tolerance):
            return 0, 1
        if self.levels.depth <= tolerance or is_degenerate(low, high):
            values = np.array([low, low, high])
        else:
            offset = self.deviation_norm * math.sqrt(2 / self.weight)
            values = self.mean + np.array([-offset, 0, offset])
        weights = self.weight * np.array([0.25, 0.5, 0.25])
        shift, scale, *_ = _core.standardize(values[:, None], 3, weights, centres, 1)[:, 0]
        return shift, scale


def is_degenerate(low: float, high: float) -> bool:
    """Whether an interval's ends differ by rounding error at most."""
    return high - low <= 8 * EPSILON * abs(low)
