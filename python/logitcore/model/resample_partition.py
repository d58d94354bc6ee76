"""Folds inside a bootstrap sample, in which all copies of an observation share a fold.

A copy in the training rows would make its held-out copy easy to predict, and the penalty too weak.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from logitcore._utils import task_context
from logitcore._utils.array_types import Indices
from logitcore.formula import Dataset
from logitcore.model.partition import Observations, Partition, RowSubset

type DrawPartition = Callable[[Observations], Partition]


def partition_sources(observations: Observations, data: Dataset, draw: DrawPartition) -> Partition:
    """Return `draw(observations)` or, in a bootstrap sample, apply `draw` to their sources."""
    context = task_context.get_current()
    if context is None or (origin := context.origin) is None:
        return draw(observations)
    index = data.input_index
    if not (index.equals(origin.labels) or index.equals(pd.RangeIndex(len(origin.labels)))):
        raise ValueError(
            "the method reordered or removed rows of the bootstrap sample, so the copies of a row"
            " cannot be kept in one fold; pass folds= a label per row, which the copies share"
        )
    rows = slice(None) if data.rows is None else data.rows
    if origin.source_counts is None:
        return _assign_rows(observations.all_rows, origin.source_rows[rows], draw)
    rng = np.random.default_rng(context.next_seed())
    return _assign_counts(observations.all_rows, origin.source_counts[rows], draw, rng)


def _assign_rows(sample: RowSubset, source_rows: Indices, draw: DrawPartition) -> Partition:
    _, first_rows, source_indices = np.unique(source_rows, return_index=True, return_inverse=True)
    sources = RowSubset(np.arange(len(first_rows)), sample.counts[first_rows])
    partition = draw(Observations(sources, None, has_sampling_weights=True))  # Rows stay whole.
    fold_indices = np.empty(len(sources), dtype=np.intp)
    fold_indices[partition.entries.rows] = _list_fold_indices(partition)
    return Partition.build(sample, fold_indices[source_indices], 1, partition.fold_count)


def _assign_counts(
    sample: RowSubset, source_counts: Indices, draw: DrawPartition, rng: np.random.Generator
) -> Partition:
    """Given its total, a row's draws are uniform over its sources, so multinomial over folds."""
    unassigned_sources = np.where(sample.counts > 0, np.maximum(source_counts, 1), 0)
    partition = draw(Observations(RowSubset(sample.rows, unassigned_sources.copy()), None, False))
    unassigned_draws, parts = sample.counts.copy(), []
    for fold in map(partition.select_held_out, range(partition.fold_count)):
        fractions = fold.counts / np.maximum(unassigned_sources[fold.rows], 1)
        parts.append(rng.binomial(unassigned_draws[fold.rows], fractions))
        unassigned_draws[fold.rows] -= parts[-1]
        unassigned_sources[fold.rows] -= fold.counts
    entries = RowSubset(partition.entries.rows, np.concatenate(parts))
    drawn = np.flatnonzero(entries.counts.any(axis=1))
    fold_indices = _list_fold_indices(partition)[drawn]
    return Partition.build(entries[drawn], fold_indices, 1, partition.fold_count)


def _list_fold_indices(partition: Partition) -> Indices:
    return np.arange(partition.fold_count).repeat(np.diff(partition.bounds))
