"""A model of a partitioned table: its retained rows, and passes over all rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices
from logitcore.model import Model, ModelOptions, ModelSpec
from logitcore.model.term_structure import Terms
from logitcore.out_of_core.density import TableDensity
from logitcore.out_of_core.fit_objective import FitObjective
from logitcore.out_of_core.likelihood import Partition, PartitionBuilder
from logitcore.out_of_core.limit import WorkingMap, WorkingRows
from logitcore.out_of_core.scan import ScannedTable, scan_table
from logitcore.out_of_core.table_likelihood import TableLikelihood
from logitcore.out_of_core.totals import TableTotals
from logitcore.partitions import Frame, concat_frames


@dataclass(eq=False)
class _TotalsCache:
    value: TableTotals | None = None


class _PassResult[T](NamedTuple):
    value: T
    totals: TableTotals | None


@dataclass(frozen=True, eq=False)
class PartitionedModel:
    """The stored coefficients of `retained` are the coordinates of every point."""

    scan: ScannedTable
    retained_frame: Frame
    terms: Terms | None = None  # of a submodel
    _totals: _TotalsCache = field(default_factory=_TotalsCache)

    @classmethod
    def build(
        cls,
        X: object,
        y: object,
        options: ModelOptions,
        cluster: object = None,
        progress: bool | None = None,
    ) -> Self:
        """Scan the table."""
        scan = scan_table(X, y, options, cluster, progress)
        return cls(scan, scan.retained)

    @cached_property
    def retained(self) -> Model:
        """The model of the retained rows. Its counts and totals are not those of the table."""
        data = self.scan.encoding.prepare(self.retained_frame)
        assert data is not None
        model = Model.from_dataset(data, self.scan.family, self.scan.threads)
        return model if self.terms is None else model.restrict(self.terms)

    @property
    def is_fully_sampled(self) -> bool:
        """Whether the sample is the whole table."""
        return int(self.scan.is_sampled.sum()) == self.scan.row_count

    @cached_property
    def sampling_weights(self) -> Floats:
        """The number of the table's rows that each retained row represents."""
        weights, is_sampled = np.ones(len(self.retained_frame)), self.scan.is_sampled
        weights[np.flatnonzero(is_sampled)] = self.scan.row_count / np.count_nonzero(is_sampled)
        return weights

    @cached_property
    def spec(self) -> ModelSpec:
        return replace(self.retained.spec, nobs=self.scan.row_count)

    @property
    def totals(self) -> TableTotals:
        """The table's totals, which the first pass computes."""
        if self._totals.value is None:
            self.reduce_likelihoods(bool, max, "Counting outcomes")
        assert self._totals.value is not None
        return self._totals.value

    @cached_property
    def table_density(self) -> TableDensity:
        """The table's log likelihood. Its `maximize` takes fewer passes than the core's."""
        objective = FitObjective(WorkingMap(self._builder.template, None, None), None)
        retained = WorkingRows(self.retained.likelihood, None)
        return TableDensity(TableLikelihood(self, objective, retained))

    @property
    def density(self) -> _core.Density:
        return self.table_density.native

    def get_header_fields(self) -> dict[str, str]:
        return self.retained.format_header_fields(self.totals, self.scan.dropped_count)

    def reduce_likelihoods[T](
        self, task: Callable[[Partition], T], merge: Callable[[T, T], T], description: str
    ) -> T:
        """Run `task` on each partition that has usable rows, and merge the values in order."""
        offset, offset_centre = self.retained.likelihood.offset, None
        if self._totals.value is None:
            offset_centre = 0 if offset is None else float(np.median(offset))
        run_task = partial(_run_task, self._builder, task, offset_centre)
        result = self.scan.table.reduce(run_task, partial(_merge_results, merge), description)
        assert result is not None
        self._totals.value = self._totals.value or result.totals
        value: T = result.value
        return value

    def build_partition(self, frame: Frame) -> Partition | None:
        """Encode rows of the table that are in memory. Return None if none is usable."""
        return self._builder.build_partition(frame, 0)

    def retain_rows(self, frame: Frame) -> Self:
        """Return the model that also retains `frame`, which changes its coordinates."""
        return replace(self, retained_frame=concat_frames([self.retained_frame, frame]))

    def restrict(self, terms: Collection[int]) -> Self:
        """Return the model of `terms`, which must include their parents."""
        assert self.terms is None
        return replace(self, terms=frozenset(terms))

    @cached_property
    def _builder(self) -> PartitionBuilder:
        return PartitionBuilder.from_model(self.scan.encoding, self._list_columns(), self.retained)

    def _list_columns(self) -> Indices:
        encoder = self.scan.encoding.encoder
        terms = range(len(encoder.terms)) if self.terms is None else self.terms
        slopes = sorted(j for k in terms for j in encoder.terms[k].columns)
        return np.array([0] * encoder.has_intercept + slopes, dtype=np.intp)


class PartitionedData(ABC):
    """The base of a result's training data that is partitioned.

    `Result.get_training_data` refuses it, so a method never takes the retained rows for the table.
    """

    @property
    @abstractmethod
    def partitioned_model(self) -> PartitionedModel: ...


def make_refusal(feature: str) -> ValueError:
    return ValueError(
        f"{feature} needs all training rows at once, so it is not supported for a partitioned"
        " table; refit on a frame in memory, such as a sample"
    )


def _run_task[T](
    builder: PartitionBuilder,
    task: Callable[[Partition], T],
    offset_centre: float | None,
    frame: Frame,
    index: int,
) -> _PassResult[T] | None:
    """Compute the totals too, unless `offset_centre` is None."""
    if (partition := builder.build_partition(frame, index)) is None:
        return None
    totals = None
    if offset_centre is not None:
        family, offset = builder.template.family, partition.data.offset
        totals = TableTotals.from_rows(family, partition.response, offset, offset_centre)
    return _PassResult(task(partition), totals)


def _merge_results[T](
    merge: Callable[[T, T], T], first: _PassResult[T] | None, second: _PassResult[T] | None
) -> _PassResult[T] | None:
    if first is None or second is None:
        return first or second
    totals = first.totals and second.totals and first.totals.merge(second.totals)
    return _PassResult(merge(first.value, second.value), totals)
