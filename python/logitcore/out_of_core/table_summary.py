"""The scan: a pass that counts the rows and the levels, and retains a sample and the witnesses."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats, Indices
from logitcore.data.factorization import count_codes
from logitcore.data.rows import RowSelection, is_missing
from logitcore.data.values import Levels, Values, align_levels
from logitcore.errors import DataError
from logitcore.out_of_core.row_reader import RowInputs, RowReader
from logitcore.out_of_core.witnesses import ComputedLabels, WitnessSearch
from logitcore.partitions import Frame, PartitionedTable, concat_frames, take_rows

_SAMPLE_SEED = 0
# A partition contributes at least this fraction of the sample size, in case the others are small.
_MIN_SAMPLE_FRACTION = 1 / 32
_MAX_SUBSET_COUNT = 32


@dataclass(frozen=True, eq=False)
class RowSubset:
    """Rows in table order, with their locations."""

    frame: Frame
    partition_indices: Indices
    labels: pd.Index  # within their partitions
    keys: Floats  # uniform random numbers; infinite for an unusable row

    @classmethod
    def concat(cls, subsets: Sequence[Self]) -> Self:
        return cls(
            concat_frames([x.frame for x in subsets]),
            np.concatenate([x.partition_indices for x in subsets]),
            subsets[0].labels.append([x.labels for x in subsets[1:]]),
            np.concatenate([x.keys for x in subsets]),
        )

    def take(self, rows: Indices) -> Self:
        frame = take_rows(self.frame, rows)
        return type(self)(frame, self.partition_indices[rows], self.labels[rows], self.keys[rows])


@dataclass(frozen=True, eq=False)
class TableSummary:
    """The summary of consecutive partitions. Its sums use the unscaled weights."""

    subsets: tuple[RowSubset, ...] = ()
    max_key: float = 1  # The sample is all rows whose key is below it.
    input_row_count: int = 0
    row_count: int = 0
    dropped_count: int = 0
    missing_counts: Counter[str] = field(default_factory=Counter)
    weight_sum: float = 0
    frequency_sum: float = 0  # of weights times trials
    # The frequencies, by the name of the variable or the computed factor, and by its level.
    level_totals: Counter[tuple[str, Hashable]] = field(default_factory=Counter)
    numeric_names: frozenset[str] = frozenset()  # the variables that hold numbers in a partition

    @property
    def selection(self) -> RowSelection:
        """The counts of the dropped rows, for messages."""
        rows = None if self.row_count else np.zeros(0, dtype=np.intp)
        return RowSelection(rows, self.dropped_count, self.missing_counts)

    def sum_by_level(self, name: str, levels: Levels) -> Floats:
        """Return the frequency of each of `levels`, which may be spelt differently in the table."""
        totals = {level: total for (k, level), total in self.level_totals.items() if k == name}
        code_by_level = {level: code for code, level in enumerate(levels)}
        codes = np.array([code_by_level[x] for x in align_levels(totals, levels)], dtype=np.intp)
        return np.asarray(np.bincount(codes, list(totals.values()), len(levels)), dtype=float)


@dataclass(frozen=True, eq=False)
class TableScanner:
    reader: RowReader
    computed: ComputedLabels
    sample_size: int
    partition_count: int | None

    def scan(self, table: PartitionedTable) -> TableSummary:
        """Return the summary, which has one subset. Raise DataError if no row is usable."""
        summary = table.reduce(self.summarize_partition, self.merge_summaries, "Scanning")
        if not summary.input_row_count:
            raise DataError(f"{table.argument} has no rows")
        order = {name: k for k, name in enumerate(self.reader.variable_names)}
        counts = sorted(summary.missing_counts.items(), key=lambda x: order.get(x[0], len(order)))
        summary = replace(summary, missing_counts=Counter(dict(counts)))
        summary.selection.check_not_empty()
        if not (0 < summary.row_count / summary.frequency_sum < np.inf):
            raise DataError(
                f"the sum of {self.reader.weight_keyword}= is {summary.weight_sum:g}, beyond the"
                " range of float64; rescale the weights"
            )
        return self._compact(summary) if summary.subsets[1:] else summary

    def summarize_partition(self, frame: Frame, index: int) -> TableSummary:
        if not len(frame):
            return TableSummary()
        inputs = self.reader.read(frame)
        search, row_count = WitnessSearch(self.reader, self.computed, inputs), len(inputs.index)
        keys = np.full(len(frame), np.inf)
        used = slice(None) if inputs.rows is None else inputs.rows
        keys[used] = np.random.default_rng([_SAMPLE_SEED, index]).random(row_count)
        # The partitions of a stream, whose count is unknown, are equally long.
        fraction = max(2 / (self.partition_count or index + 1), _MIN_SAMPLE_FRACTION)
        max_key = min(1, min(1, fraction) * self.sample_size / max(1, row_count))
        is_kept = keys < max_key
        is_kept[search.find_rows()] = True
        subset = RowSubset(frame, np.broadcast_to(index, len(frame)), inputs.table.index, keys)
        summary = TableSummary(
            (subset.take(np.flatnonzero(is_kept)),),
            max_key,
            len(frame),
            row_count,
            inputs.selection.dropped_count,
            Counter(inputs.selection.missing_counts),
        )
        return _add_totals(summary, search, inputs) if row_count else summary

    def merge_summaries(self, first: TableSummary, second: TableSummary) -> TableSummary:
        merged = TableSummary(
            first.subsets + second.subsets,
            min(first.max_key, second.max_key),
            first.input_row_count + second.input_row_count,
            first.row_count + second.row_count,
            first.dropped_count + second.dropped_count,
            first.missing_counts + second.missing_counts,
            first.weight_sum + second.weight_sum,
            first.frequency_sum + second.frequency_sum,
            first.level_totals + second.level_totals,
            first.numeric_names | second.numeric_names,
        )
        is_large = sum(len(x.keys) for x in merged.subsets) > 2 * self.sample_size
        is_fragmented = len(merged.subsets) > _MAX_SUBSET_COUNT
        return self._compact(merged) if is_large or is_fragmented else merged

    def _compact(self, summary: TableSummary) -> TableSummary:
        """Keep at most `sample_size` rows of the sample, and one set of witnesses."""
        subset, max_key = RowSubset.concat(summary.subsets), summary.max_key
        if len(subset.keys) > self.sample_size:
            max_key = min(max_key, np.partition(subset.keys, self.sample_size)[self.sample_size])
        is_kept = subset.keys < max_key
        if len(is_kept):
            inputs = self.reader.read(subset.frame)
            is_kept[WitnessSearch(self.reader, self.computed, inputs).find_rows()] = True
        return replace(summary, subsets=(subset.take(np.flatnonzero(is_kept)),), max_key=max_key)


def _add_totals(summary: TableSummary, search: WitnessSearch, inputs: RowInputs) -> TableSummary:
    weights, frequencies = inputs.weights, inputs.frequencies
    level_totals: Counter[tuple[str, Hashable]] = Counter()
    for name, labels in search.labels.items():
        totals = count_codes(labels.codes, len(labels.levels), frequencies)
        level_totals.update({(name, labels.levels[k]): totals[k] for k in np.flatnonzero(totals)})
    numbers = {k: x for k, x in inputs.variables.items() if k not in search.labels}
    return replace(
        summary,
        weight_sum=summary.row_count if weights is None else float(weights.sum()),
        frequency_sum=summary.row_count if frequencies is None else float(frequencies.sum()),
        level_totals=level_totals,
        numeric_names=frozenset(k for k, x in numbers.items() if _has_value(x)),
    )


def _has_value(values: Values) -> bool:
    return not (is_missing(values[np.zeros(1, dtype=np.intp)])[0] and is_missing(values).all())
