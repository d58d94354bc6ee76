"""Exact draws of the outcomes of matched sets, given each set's number of events."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from logitcore._utils.array_types import Floats, Indices
from logitcore.model.links import Link

# The tolerance between a set's expected and required number of events. It affects only the speed.
_EVENT_TOLERANCE = 0.3
_MAX_BISECTION_COUNT = 100


class SetBatch(NamedTuple):
    """Informative sets with equally many rows. They count events or, if rarer, non-events."""

    rows: Indices  # shaped (row of a set, set)
    counts: Floats  # each of those rows' observations
    totals: Floats  # each set's number of the counted outcome
    counts_events: bool


class SetSimulator:
    def __init__(self, strata: Indices, set_events: Floats, counts: Floats | None) -> None:
        self._counts = np.ones(len(strata)) if counts is None else counts
        set_failures = np.bincount(strata, self._counts) - set_events
        self._fixed_events = np.where(set_failures[strata] == 0, self._counts, 0)
        self._batches = list(self._batch_sets(strata, set_events, set_failures))

    def draw_events(self, generator: np.random.Generator, logits: Floats) -> Floats:
        """Return each row's number of events. `logits` and the result have axes (draw, row)."""
        events = np.tile(self._fixed_events, (len(logits), 1))
        for rows, counts, totals, counts_events in self._batches:
            # Each pair of a set and a draw becomes a column.
            columns = logits.T[rows].reshape(len(rows), -1) * (1 if counts_events else -1)
            counts, totals = (x.repeat(len(logits), axis=-1) for x in (counts, totals))
            if totals[0] == 1:
                drawn = _draw_single_events(generator, columns, counts)
            else:
                drawn = _draw_by_rejection(generator, columns, counts, totals)
            events.T[rows] = (drawn if counts_events else counts - drawn).reshape(*rows.shape, -1)
        return events

    def _batch_sets(self, strata: Indices, events: Floats, failures: Floats) -> Iterator[SetBatch]:
        sizes, order = np.bincount(strata), strata.argsort(kind="stable")
        starts, totals = sizes.cumsum() - sizes, np.minimum(events, failures)
        keys = np.where(totals > 0, 4 * sizes + 2 * (totals == 1) + (events <= failures), -1)
        for key in np.unique(keys[keys >= 0]):
            sets = np.flatnonzero(keys == key)
            rows = order[starts[sets] + np.arange(key // 4)[:, None]]
            yield SetBatch(rows, self._counts[rows], totals[sets], bool(key % 2))


def _draw_single_events(generator: np.random.Generator, logits: Floats, counts: Floats) -> Floats:
    """Choose one row of each column, in proportion to its count times its odds."""
    sums = np.exp(logits - logits.max(axis=0)) * counts
    for previous, row in pairwise(sums):  # cumsum is slow along this axis.
        row += previous
    is_reached = sums > generator.random(logits.shape[1]) * sums[-1]
    is_reached[-1] = True
    is_reached[1:] ^= is_reached[:-1]
    return np.asarray(is_reached, dtype=float)


def _draw_by_rejection(
    generator: np.random.Generator, logits: Floats, counts: Floats, totals: Floats
) -> Floats:
    """Draw independent outcomes until each column has its total. Any intercept is exact."""
    probabilities, is_binary = _fit_probabilities(logits, counts, totals), counts.max() == 1
    events, pending = np.empty_like(logits), np.arange(len(totals))
    while len(pending):
        p = probabilities[:, pending]
        drawn: NDArray[Any]
        if is_binary:
            drawn = generator.random(p.shape) < p
        else:
            drawn = generator.binomial(counts[:, pending].astype(np.int64), p)
        is_accepted = drawn.sum(axis=0) == totals[pending]
        events[:, pending[is_accepted]] = drawn[:, is_accepted]
        pending = pending[~is_accepted]
    return events


def _fit_probabilities(logits: Floats, counts: Floats, totals: Floats) -> Floats:
    """Add to each column the intercept at which its expected total is near `totals`."""
    # Relative to the logit of rank `totals`, that intercept is within +-log(4 * observations).
    order, columns = (-logits).argsort(axis=0), np.arange(len(totals))
    ranks = (np.take_along_axis(counts, order, axis=0).cumsum(axis=0) < totals).sum(axis=0)
    logits = logits - logits[order[ranks, columns], columns]
    steps = np.log(4 * counts.sum(axis=0))
    for _ in range(_MAX_BISECTION_COUNT):
        probabilities = Link("logit").inverse(logits.ravel()).reshape(logits.shape)
        excess = np.einsum("ij,ij->j", probabilities, counts) - totals
        if not (is_far := np.abs(excess) > _EVENT_TOLERANCE).any():
            break
        steps /= 2
        logits -= is_far * np.copysign(steps, excess)
    return probabilities
