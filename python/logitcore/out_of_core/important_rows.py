"""A bounded, weighted sample of the rows that a quadratic approximates poorly.

It is a priority sample, which partitions can draw separately.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
lazy from scipy import sparse

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore._utils.sparse import SparseRows, write_rows
from logitcore.formula.blocks import SparseBlock
from logitcore.model import Design, Likelihood
from logitcore.model.response import Response
from logitcore.out_of_core.likelihood import Partition, select_likelihood_rows


class SelectionRule(NamedTuple):
    """See `compute_row_importances` in cpp/subsampling/partition_terms.hpp."""

    centre: Floats
    covariance_factor: Floats
    min_sd: float
    capacity: int
    seed: int

    def compute_importances(self, likelihood: Likelihood) -> Floats:
        return _core.compute_row_importances(
            likelihood.native, self.centre, self.covariance_factor, self.min_sd, likelihood.threads
        )


@dataclass(frozen=True, eq=False)
class ImportantRows:
    """The rows of highest priority, which is a row's importance over a uniform random number."""

    design: SparseRows
    row_values: Floats  # columns: outcome, trials, weight, offset, importance, priority
    capacity: int
    threshold: float  # the highest priority of an omitted row, or 0
    # See `differentiate_rows`. A difference from the table's total could lose all precision.
    important_derivatives: Floats  # of the rows with a positive importance, even if omitted
    other_derivatives: Floats

    @classmethod
    def from_partition(cls, partition: Partition, rule: SelectionRule) -> Self:
        generator = np.random.default_rng([rule.seed, partition.index])
        chunks = partition.generate_chunks()
        return reduce(cls.merge, (cls._from_rows(x.likelihood, rule, generator) for x in chunks))

    @classmethod
    def _from_rows(
        cls, likelihood: Likelihood, rule: SelectionRule, generator: np.random.Generator
    ) -> Self:
        centre, capacity, importances = (
            rule.centre,
            rule.capacity,
            rule.compute_importances(likelihood),
        )
        rows = np.flatnonzero(is_important := importances > 0)
        derivatives = [
            differentiate_rows(likelihood, centre, x) for x in (is_important, ~is_important)
        ]
        priorities = importances[rows] / (1 - generator.random(len(rows)))
        kept, threshold = _find_highest(priorities, capacity)
        rows = rows[kept]
        response = likelihood.response.select_rows(rows)
        offset = np.zeros(len(rows)) if likelihood.offset is None else likelihood.offset[rows]
        columns = response.values, response.trial_counts, response.frequency_weights, offset
        row_values = np.column_stack([*columns, importances[rows], priorities[kept]])
        return cls(likelihood.design.to_sparse(rows), row_values, capacity, threshold, *derivatives)

    def merge(self, other: Self) -> Self:
        row_values = np.vstack([self.row_values, other.row_values])
        kept, threshold = _find_highest(row_values[:, -1], self.capacity)
        return type(self)(
            sparse.vstack([self.design, other.design], format="csr")[kept],
            row_values[kept],
            self.capacity,
            max(threshold, self.threshold, other.threshold),
            self.important_derivatives + other.important_derivatives,
            self.other_derivatives + other.other_derivatives,
        )

    @property
    def row_count(self) -> int:
        return len(self.row_values)

    @property
    def sampling_weights(self) -> Floats:
        """The inverse inclusion probabilities."""
        return np.asarray(np.maximum(1, self.threshold / self.row_values[:, -2]))

    def build_likelihood(self, template: Likelihood) -> Likelihood:
        """Return the weighted rows' likelihood, in the storage formats of `template`."""
        is_dense, threads = template.design.find_dense_columns(), template.threads
        dense_columns = list(self.design[:, is_dense].toarray().T)
        design = Design.gather(dense_columns, self.row_count, threads)
        if not is_dense.all():
            block = SparseBlock(*write_rows(self.design[:, ~is_dense]))
            others = Design.view([block], self.row_count, threads).select_rows(None)
            design = Design.interleave(design, others, ~is_dense)
        values, trials, weights, offset = self.row_values[:, :4].T.copy()
        has_trials = template.response.trials is not None
        response = Response(values, trials if has_trials else None, weights * self.sampling_weights)
        return replace(
            template, design=design, response=response, offset=offset if offset.any() else None
        )


def differentiate_rows(likelihood: Likelihood, point: Floats, mask: Mask | None = None) -> Floats:
    """Return a matrix whose first row is the gradient, followed by the observed information."""
    if mask is not None and not mask.any():
        return np.zeros((len(point) + 1, len(point)))
    if mask is not None and not mask.all():
        likelihood = select_likelihood_rows(likelihood, np.flatnonzero(mask))
    observed = _core.Information.observed
    return np.vstack(likelihood.native.differentiate(point, observed, likelihood.threads)[1:])


def _find_highest(priorities: Floats, count: int) -> tuple[Indices, float]:
    """Return the ascending indices of the `count` highest priorities, and the next priority."""
    if len(priorities) <= count:
        return np.arange(len(priorities)), 0
    order = np.argpartition(-priorities, count)
    return np.sort(order[:count]), float(priorities[order[count]])
