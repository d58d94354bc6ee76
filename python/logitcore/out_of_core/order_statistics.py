"""Exact weighted quantiles of a partitioned column, in bounded memory.

The sample gives each quantile a bracket. A pass counts the rows below it, and collects the values
inside it. If those are too many, it groups them in cells, and the next bracket is a single cell.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from logitcore._utils.array_types import Floats
from logitcore.formula.summaries import compute_quantiles
from logitcore.out_of_core.sketches import Distribution, Sketch

_BRACKET_STANDARD_ERRORS = 4


class _Cells(NamedTuple):
    """The sorted values of a bracket, grouped by all but their last `shift` bits."""

    lows: Floats
    highs: Floats
    totals: Floats
    shift: int
    total_below: float  # of the values below the bracket


class _Summary(NamedTuple):
    minimum: float
    maximum: float
    total: float
    row_count: int
    brackets: list[_Cells]


@dataclass(frozen=True, eq=False)
class QuantileSketch(Sketch[_Summary | None]):
    """Its result has the column's range, and its quantiles at `probabilities`."""

    probabilities: Floats
    brackets: Floats  # a row of closed limits per probability
    bounds: tuple[float, float]  # Values outside them are ignored.
    rescales: bool  # whether frequencies with a mean below 1 are scaled to a mean of 1
    max_cell_count: int = 0  # per bracket; the pass sets it

    @classmethod
    def from_sample(
        cls,
        sample: Distribution,
        probabilities: Floats,
        bounds: tuple[float, float] = (-np.inf, np.inf),
        rescales: bool = False,
    ) -> Self:
        values, frequencies = _select_inside(*sample, bounds)
        brackets = np.tile([-np.inf, np.inf], (len(probabilities), 1))
        if len(values):
            relative = frequencies / frequencies.mean()
            error = 0.5 * np.linalg.norm(relative) / len(values)
            limits = probabilities[:, None] + np.array([-1, 1]) * _BRACKET_STANDARD_ERRORS * error
            quantiles = compute_quantiles(values, limits.clip(0, 1), relative)
            brackets = np.where(
                (limits > 0) & (limits < 1) & np.isfinite(quantiles), quantiles, brackets
            )
        return cls(probabilities, brackets, bounds, rescales)

    def summarize(self, values: NDArray[Any], frequencies: Floats) -> _Summary | None:
        values, frequencies = _select_inside(values, frequencies, self.bounds)
        if not len(values):
            return None
        brackets = []
        for low, high in self.brackets:
            is_below = values < low
            rows = np.flatnonzero((values <= high) & ~is_below)
            inside = values[rows] + 0.0  # without negative zeros
            total_below = float(np.einsum("i,i", frequencies, is_below))
            brackets.append(self._group(_Cells(inside, inside, frequencies[rows], 0, total_below)))
        totals = float(frequencies.sum()), len(values)
        return _Summary(float(values.min()), float(values.max()), *totals, brackets)

    def merge(self, first: _Summary | None, second: _Summary | None) -> _Summary | None:
        if first is None or second is None:
            return first or second
        brackets = [
            _Cells(
                np.concatenate([left.lows, right.lows]),
                np.concatenate([left.highs, right.highs]),
                np.concatenate([left.totals, right.totals]),
                max(left.shift, right.shift),
                left.total_below + right.total_below,
            )
            for left, right in zip(first.brackets, second.brackets, strict=True)
        ]
        return _Summary(
            min(first.minimum, second.minimum),
            max(first.maximum, second.maximum),
            first.total + second.total,
            first.row_count + second.row_count,
            list(map(self._group, brackets)),
        )

    def finish(self, summary: _Summary | None) -> Distribution | Self:
        if summary is None:
            return Distribution(np.zeros(0), np.zeros(0))
        unit = min(1, summary.total / summary.row_count) if self.rescales else 1
        # The total frequency up to and including each value.
        cumulative_totals = {summary.minimum: 0.0}
        brackets, is_exact = self.brackets.copy(), True
        for k, cells in enumerate(summary.brackets):
            low, high = self.brackets[k]
            cumulative = cells.total_below + np.cumsum(np.append(0, cells.totals))
            rank = np.floor(self.probabilities[k] * (summary.total / unit - 1))
            # Index 0 stands for the values below the bracket, and the last for those above it.
            indices = np.searchsorted(cumulative / unit, [rank, rank + 1], side="right")
            if high >= summary.maximum:
                indices = np.minimum(indices, len(cells.totals))
            lows = np.concatenate([[-np.inf], cells.lows, [high]])[indices]
            highs = np.concatenate([[low], cells.highs, [np.inf]])[indices]
            brackets[k] = lows[0], highs[1]
            if is_exact := is_exact and np.array_equal(lows, highs):
                cumulative_totals |= zip(lows, cumulative[indices], strict=True)
        if not is_exact:
            return replace(self, brackets=brackets)
        cumulative_totals[summary.maximum] = summary.total
        values, totals = np.array(sorted(cumulative_totals.items())).T
        return Distribution(values, np.diff(totals, prepend=0).clip(min=0) / unit)

    def _group(self, cells: _Cells) -> _Cells:
        """Sort the cells, and merge them by the least shift that leaves `max_cell_count`."""
        if not len(cells.lows):
            return cells
        order = np.argsort(cells.lows, kind="stable")
        bits, shift = cells.lows[order].view(np.int64), cells.shift
        keys = bits ^ ((bits >> 63) & np.iinfo(np.int64).max)  # in the order of the values
        while len(starts := np.flatnonzero(np.diff(keys >> shift)) + 1) >= self.max_cell_count:
            shift += 2
        starts = np.append(0, starts)
        return _Cells(
            cells.lows[order[starts]],
            np.maximum.reduceat(cells.highs[order], starts),
            np.add.reduceat(cells.totals[order], starts),
            shift,
            cells.total_below,
        )


def _select_inside(
    values: NDArray[Any], frequencies: Floats, bounds: tuple[float, float]
) -> tuple[Floats, Floats]:
    values = values.astype(float, copy=False)
    if bounds == (-np.inf, np.inf):
        return values, frequencies
    is_inside = (bounds[0] <= values) & (values <= bounds[1])
    return values[is_inside], frequencies[is_inside]
