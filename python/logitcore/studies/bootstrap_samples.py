"""Bootstrap samples of observations, of sampling units or of clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.report import format_list
from logitcore.data.factorization import is_nested
from logitcore.errors import DataError
from logitcore.model.partition import Observations, RowSubset
from logitcore.model.random_terms import RandomTerm
from logitcore.studies.resampling import Resampler, Split, SplitKey

ORIGINAL_KEY: SplitKey = (0,)  # The key of replicate r is (r,), from 1.


@dataclass(frozen=True, eq=False)
class BootstrapResampler(Resampler):
    """Draws as many units as the data have, with replacement. The test set is all rows."""

    observations: Observations
    clusters: Indices | None  # a code per row, from 0, with none unused
    seed: int

    @cached_property
    def draws_counts(self) -> bool:
        """Whether a unit is one of the observations that a row's frequency or trials stand for."""
        observations = self.observations
        if self.clusters is not None or observations.has_sampling_weights:
            return False
        return observations.is_divisible or observations.weights is not None

    @cached_property
    def original_weights(self) -> Floats:
        """Each row's non-event and event weights."""
        return self.observations.compute_weighted_counts(self.observations.all_rows)

    @cached_property
    def unit_count(self) -> int:
        if self.clusters is not None:
            return int(self.clusters.max()) + 1
        if self.draws_counts:
            return round(self.original_weights.sum())
        return len(self.observations.all_rows)

    def generate_split(self, key: SplitKey) -> Split:
        all_rows, clusters = self.observations.all_rows, self.clusters
        if key == ORIGINAL_KEY:
            copy_indices = None if clusters is None else np.zeros_like(clusters)
            return Split(all_rows, all_rows, is_divided=False, copy_indices=copy_indices)
        # The fits' seeds are the children of the key's sequence, and so are independent of it.
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))
        size = self.unit_count
        if self.draws_counts:
            weights = self.original_weights
            counts = np.zeros(weights.shape, dtype=np.intp)
            counts[weights > 0] = rng.multinomial(size, weights[weights > 0] / weights.sum())
            rows = np.flatnonzero(counts[:, 0] + counts[:, 1])
            return Split(RowSubset(rows, counts[rows]), all_rows, is_divided=True, has_copies=True)
        copy_counts = np.bincount(rng.integers(size, size=size), minlength=size)
        rows = all_rows.rows.repeat(copy_counts if clusters is None else copy_counts[clusters])
        training = RowSubset(rows, all_rows.counts.take(rows, axis=0))
        copy_indices = None if clusters is None else np.arange(len(rows)) - rows.searchsorted(rows)
        return Split(training, all_rows, False, has_copies=True, copy_indices=copy_indices)

    def format_label(self, key: SplitKey) -> str:
        return "the original sample" if key == ORIGINAL_KEY else f"replicate {key[0]}"

    def compute_training_weights(self, split: Split) -> Floats:
        """Return the non-event and event weights of every original row in the sample."""
        rows, weights = split.training.rows, self.original_weights
        if not split.is_divided:
            return weights * np.bincount(rows, minlength=len(weights))[:, None]
        counts = np.zeros_like(weights)
        counts[rows] = split.training.counts
        return counts


def find_outermost_groups(terms: Sequence[RandomTerm]) -> RandomTerm:
    """Return the term within whose groups those of all other terms are nested."""
    outermost = min(terms, key=lambda term: term.level_count)
    if not all(is_nested(term.codes, outermost.codes) for term in terms):
        groups = format_list(list(dict.fromkeys(repr(term.encoder.group) for term in terms)))
        raise DataError(
            f"the groups of {groups} are crossed, so there are no independent clusters to resample;"
            " pass cluster= if larger clusters contain them all, or use cross_validate()"
        )
    return outermost
