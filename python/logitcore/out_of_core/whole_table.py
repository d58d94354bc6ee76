"""A `Model` that gives priors and penalties the whole table's scale and likelihood."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, partial, reduce
from typing import Self, override

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore.model import Model, ModelSpec, Scaling
from logitcore.model.orthogonalization import ROUNDING_ERROR_FACTOR
from logitcore.out_of_core.density import RowSums
from logitcore.out_of_core.design_statistics import (
    CrossProducts,
    DesignRows,
    DesignStatistics,
    RowFilter,
    Statistics,
    merge_statistics,
)
from logitcore.out_of_core.fit_objective import RowStatistics
from logitcore.out_of_core.identification import identify_model
from logitcore.out_of_core.likelihood import Chunk, Partition, sum_derivatives
from logitcore.out_of_core.model import PartitionedModel
from logitcore.out_of_core.outliers import Interval
from logitcore.out_of_core.scales import compute_whole_table_scaling
from logitcore.out_of_core.totals import TableTotals
from logitcore.priors import DEFAULT, Prior, Ridge

type _Task = Callable[[DesignRows], Statistics]
_DESCRIPTION = "Standardising"


@dataclass(frozen=True, eq=False)
class WholeTableModel(Model):
    """The inherited fields are those of the retained rows."""

    partitioned: PartitionedModel = field(kw_only=True)
    # Whether `compute_inlier_moments` may be called, so that the first pass should provide for it.
    needs_moments: bool = field(kw_only=True)

    @classmethod
    def build_for_prior(cls, model: PartitionedModel, prior: Prior) -> Self:
        """Retain rows of the table's rank first, as Newton's method measures its steps on them."""
        model, _ = identify_model(model)
        needs_moments = isinstance(prior, Ridge) and bool(model.spec.encoder.categorical_factors)
        values = {x.name: getattr(model.retained, x.name) for x in fields(Model)}
        return cls(**values, partitioned=model, needs_moments=needs_moments)

    @cached_property
    @override
    def spec(self) -> ModelSpec:
        return self.partitioned.spec

    @property
    @override
    def totals(self) -> TableTotals:
        return self.partitioned.totals

    @property
    @override
    def density(self) -> _core.Density:
        return self.partitioned.density

    @property
    @override
    def approximate_density(self) -> _core.Density:
        return self.partitioned.table_density.extrapolation

    @cached_property
    @override
    def standardized_column_basis(self) -> Scaling:
        scaling = compute_whole_table_scaling(
            self, self._retained_rows, self._statistics, self._reduce_rows
        )
        return scaling.invert().compose(self.column_scaling)

    @override
    def get_header_fields(self) -> dict[str, str]:
        return self.partitioned.get_header_fields()

    @override
    def maximize(self, prior: _core.Prior, start: Floats | None = None) -> _core.OptimizeResult:
        density = self.partitioned.table_density
        if start is not None:  # The search for other modes has many starts.
            return density.maximize(density.improve_start(start, prior), prior)
        result = density.maximize(self._start, prior)
        if result.status is _core.OptimizeStatus.failed:
            return density.maximize(self.likelihood.compute_initial_point(), prior)
        return result

    @override
    def compute_expected_information(self, theta: Floats) -> Floats:
        return self.partitioned.table_density.compute_sums(theta).get_expected_information()

    @override
    def compute_inlier_moments(self, columns: Sequence[int]) -> tuple[Floats, Floats]:
        weight, sums, gram = self._inlier_products
        return sums[list(columns)] / weight, gram[np.ix_(columns, columns)] / weight

    @cached_property
    def _start(self) -> Floats:
        """The retained rows' mode under the default prior, which always exists."""
        retained = self.partitioned.retained
        return retained.maximize(DEFAULT.resolve(retained).to_native(retained)).point

    @cached_property
    def _retained_rows(self) -> DesignRows:
        partition = self.partitioned.build_partition(self.partitioned.retained_frame)
        assert partition is not None
        return _get_design_rows(partition.build_chunk())

    @cached_property
    def _statistics(self) -> DesignStatistics:
        reducers = self._reduce_and_differentiate, self._reduce_rows
        return DesignStatistics.compute(
            self.data.encoder, self._retained_rows, *reducers, self.needs_moments
        )

    @cached_property
    def _inlier_products(self) -> CrossProducts:
        """The rows are those of `Likelihood.find_inlier_rows`."""
        statistics, intervals = self._statistics, []
        for j in statistics.bounds:
            moments = statistics.moments[j]
            shift, _ = moments.compute_shift_and_scale(self.likelihood.has_intercept)
            radius = ROUNDING_ERROR_FACTOR * (
                abs(shift) + max(abs(x - shift) for x in moments.levels)
            )
            intervals.append((j, Interval(shift - radius, shift + radius)))
        if (row_filter := tuple(intervals)) in statistics.cross_products:
            return statistics.cross_products[row_filter]
        totals = self._reduce_rows(partial(_sum_cross_products, row_filter))
        products: CrossProducts = totals["inliers"] if totals["inliers"].weight else totals["all"]
        return products

    def _reduce_rows(self, task: _Task) -> Statistics:
        run_task = partial(_run_task, task)
        return self.partitioned.reduce_likelihoods(run_task, merge_statistics, _DESCRIPTION)

    def _reduce_and_differentiate(self, task: _Task) -> Statistics:
        """Run `task` in the first pass of Newton's method, which does not depend on the prior."""
        run_task = partial(_run_task_and_differentiate, task, self._start)
        statistics, sums = self.partitioned.reduce_likelihoods(run_task, _merge_pairs, _DESCRIPTION)
        self.partitioned.table_density.store_sums(self._start, sums)
        return statistics


def _get_design_rows(chunk: Chunk) -> DesignRows:
    likelihood = chunk.likelihood
    return DesignRows(chunk.original_design, likelihood.design, likelihood.response.frequencies)


def _run_task(task: _Task, partition: Partition) -> Statistics:
    return reduce(merge_statistics, map(task, map(_get_design_rows, partition.generate_chunks())))


def _run_task_and_differentiate(
    task: _Task, point: Floats, partition: Partition
) -> tuple[Statistics, RowSums]:
    statistics = np.array(RowStatistics(), float)
    pairs = (
        (task(_get_design_rows(chunk)), sum_derivatives(chunk.likelihood, point, statistics))
        for chunk in partition.generate_chunks()
    )
    return reduce(_merge_pairs, pairs)


def _merge_pairs(
    first: tuple[Statistics, RowSums], second: tuple[Statistics, RowSums]
) -> tuple[Statistics, RowSums]:
    return merge_statistics(first[0], second[0]), first[1].add(second[1])


def _sum_cross_products(row_filter: RowFilter, rows: DesignRows) -> Statistics:
    return {
        "inliers": CrossProducts.from_rows(rows, row_filter),
        "all": CrossProducts.from_rows(rows, ()),
    }
