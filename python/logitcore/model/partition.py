"""Assignment of observations to parts, and to folds within each part."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore.model.response import Response

_MAX_COPIES_TO_SHUFFLE = 2_000_000
_MAX_OBSERVATIONS = 2**53


@dataclass(frozen=True, eq=False)
class RowSubset:
    """Row indices, with each row's count of each outcome in the subset."""

    rows: Indices
    counts: Indices  # shaped (row, outcome level); a binary event comes second

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: slice | Indices) -> Self:
        return type(self)(self.rows[key], self.counts[key])

    def merge_duplicates(self) -> Self:
        """Return the subset sorted by row index, with the counts of duplicate rows summed."""
        ordered = self[np.argsort(self.rows, kind="stable")]
        if (ordered.rows[1:] > ordered.rows[:-1]).all():
            return ordered
        offsets = np.flatnonzero(np.diff(ordered.rows, prepend=-1))
        return type(self)(ordered.rows[offsets], np.add.reduceat(ordered.counts, offsets))


@dataclass(frozen=True, eq=False)
class Partition:
    """Fold index i denotes fold `i % fold_count` of part `i // fold_count`.

    A weighted row can have entries in several folds.
    """

    entries: RowSubset  # sorted by fold index, then by row
    bounds: Indices  # each fold's start offset in `entries`, then the end offset
    fold_count: int

    @classmethod
    def build(
        cls, entries: RowSubset, fold_indices: Indices, part_count: int, fold_count: int
    ) -> Self:
        dtype = np.min_scalar_type(part_count * fold_count)  # NumPy sorts small integers by radix.
        order = np.argsort(fold_indices.astype(dtype), kind="stable")
        sizes = np.bincount(fold_indices, minlength=part_count * fold_count)
        return cls(entries[order], np.concatenate([[0], np.cumsum(sizes)]), fold_count)

    def select_held_out(self, fold_index: int) -> RowSubset:
        return self.entries[self.bounds[fold_index] : self.bounds[fold_index + 1]]

    def select_training(self, fold_index: int) -> RowSubset:
        first, bounds = fold_index - fold_index % self.fold_count, self.bounds
        before = np.arange(bounds[first], bounds[fold_index])
        after = np.arange(bounds[fold_index + 1], bounds[first + self.fold_count])
        return self.entries[np.concatenate([before, after])].merge_duplicates()


@dataclass(frozen=True, eq=False)
class Observations:
    """The units that are assigned to folds: every trial of every copy of a row.

    Non-integer weights cannot be expanded to copies, so they remain in `weights`. A row with a
    sampling weight is one sampling unit, so all its trials are assigned to the same fold.
    """

    all_rows: RowSubset
    weights: Floats | None
    has_sampling_weights: bool

    @classmethod
    def from_response(
        cls, response: Response, has_sampling_weights: bool, level_count: int = 2
    ) -> Self:
        if response.observation_count > _MAX_OBSERVATIONS:
            raise ValueError("weights and trials must sum to at most 2**53 observations")
        if level_count == 2:
            outcomes = np.column_stack([response.trial_counts - response.values, response.values])
        else:
            outcomes = 1.0 * (response.values[:, None] == np.arange(level_count))
        weights = response.weights
        if weights is not None and not has_sampling_weights and (weights == np.rint(weights)).all():
            outcomes, weights = outcomes * weights[:, None], None
        all_rows = RowSubset(np.arange(len(outcomes)), outcomes.astype(np.intp))
        return cls(all_rows, weights, has_sampling_weights)

    @cached_property
    def total(self) -> int:
        return len(self.all_rows) if self.has_sampling_weights else int(self.all_rows.counts.sum())

    @property
    def is_divisible(self) -> bool:
        return self.total > len(self.all_rows)

    def get_sampling_weights(self, rows: Indices) -> Floats | None:
        return None if self.weights is None or not self.has_sampling_weights else self.weights[rows]

    def compute_weighted_counts(self, subset: RowSubset) -> Floats:
        """Return the weights of each row's outcomes."""
        return subset.counts * (1.0 if self.weights is None else self.weights[subset.rows, None])

    def assign_folds(
        self, part_count: int, fold_count: int, stratify: bool, rng: np.random.Generator
    ) -> Partition:
        """Assign folds as if the table had a row per observation."""
        counts, total_folds = self.all_rows.counts, part_count * fold_count
        width = counts.shape[1]
        if not self.is_divisible:
            outcomes = width - 1 - (counts[:, ::-1] > 0).argmax(axis=1)  # the highest that occurs
            fold_indices = _shuffle_into_folds(outcomes, part_count, fold_count, stratify, rng)
            return Partition.build(self.all_rows, fold_indices, part_count, fold_count)
        # A key is row * total_folds + fold index.
        if self.total <= max(_MAX_COPIES_TO_SHUFFLE, counts.size * total_folds):
            rows, outcomes = np.divmod(np.arange(counts.size).repeat(counts.ravel()), width)
            fold_indices = _shuffle_into_folds(outcomes, part_count, fold_count, stratify, rng)
            keys, entry_indices = np.unique(rows * total_folds + fold_indices, return_inverse=True)
            counts = np.bincount(width * entry_indices + outcomes, None, width * len(keys))
            counts = counts.reshape(-1, width)
        else:
            # At this count, multinomial sampling balances the folds as well as a shuffle.
            probabilities = np.full(total_folds, 1 / total_folds)
            counts = rng.multinomial(counts, probabilities).mT.reshape(-1, width)
            keys = np.flatnonzero(counts.any(axis=1))
            counts = counts[keys]
        rows, fold_indices = np.divmod(keys, total_folds)
        return Partition.build(RowSubset(rows, counts), fold_indices, part_count, fold_count)


def _shuffle_into_folds(
    outcomes: Indices, part_count: int, fold_count: int, stratify: bool, rng: np.random.Generator
) -> Indices:
    """Return each observation's fold index.

    Parts are contiguous ranges of one permutation, so successive halvings are nested.
    """
    count = len(outcomes)
    order = rng.permutation(count)
    if stratify:
        order = order[np.argsort(outcomes[order].astype(np.int8), kind="stable")]
    indices, fold_indices = np.arange(count), np.empty(count, dtype=np.intp)
    fold_indices[order] = indices * part_count // count * fold_count + indices % fold_count
    return fold_indices
