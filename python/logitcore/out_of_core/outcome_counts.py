"""The counts that `format_table` prints, from one pass."""

from dataclasses import replace
from functools import partial

import numpy as np

from logitcore._utils.array_types import Indices
from logitcore.inference.outcome_sums import OutcomeSums, sum_outcomes
from logitcore.out_of_core.likelihood import Partition
from logitcore.out_of_core.model import PartitionedModel


def sum_table_outcomes(model: PartitionedModel) -> OutcomeSums:
    retained, encoder = model.retained, model.spec.encoder
    # A numeric column that is an indicator in the retained rows may have other values elsewhere.
    unverified = [
        j
        for j in np.flatnonzero(retained.is_indicator).tolist()
        if any(
            name not in encoder.categorical_factors for name, _ in encoder.layout.column_specs[j]
        )
    ]
    task = partial(_sum_partition, np.array(unverified, dtype=np.intp))
    sums = model.reduce_likelihoods(task, _merge_sums, "Counting outcomes")
    return replace(sums, is_indicator=sums.is_indicator & retained.is_indicator)


def _sum_partition(unverified: Indices, partition: Partition) -> OutcomeSums:
    design, family = partition.build_original_design(), partition.builder.template.family
    is_indicator = np.ones(design.column_count, dtype=bool)
    is_indicator[unverified] = [np.isin(design.get_column(j), (0, 1)).all() for j in unverified]
    sums = sum_outcomes(family, design, partition.response, partition.data.has_sampling_weights)
    return OutcomeSums(sums, is_indicator)


def _merge_sums(first: OutcomeSums, second: OutcomeSums) -> OutcomeSums:
    return OutcomeSums(first.sums + second.sums, first.is_indicator & second.is_indicator)
