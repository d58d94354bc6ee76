"""The numbers of events and observations, in total and by design column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from logitcore._utils.array_types import Floats, Mask
from logitcore.model import Design, Family, Model
from logitcore.model.response import Response


@dataclass(frozen=True, eq=False)
class OutcomeSums:
    sums: Floats  # from `sum_outcomes`
    is_indicator: Mask  # as in `Model`

    @classmethod
    def from_models(cls, models: Sequence[Model]) -> Self:
        """Several `models` are imputations, whose counts are averaged."""
        sums = [
            sum_outcomes(
                x.family, x.build_original_design(), x.response, x.data.has_sampling_weights
            )
            for x in models
        ]
        return cls(np.mean(sums, axis=0), np.all([x.is_indicator for x in models], axis=0))


def sum_outcomes(
    family: Family, design: Design, response: Response, has_sampling_weights: bool
) -> Floats:
    """Sum the events and trials, or each level: over all rows, then times each design column."""
    outcomes = [response.values, response.trial_counts]
    if not family.is_binomial:
        outcomes = [1.0 * (response.values == code) for code in range(len(family.levels))]
    weights = response.frequency_weights
    vectors = (np.array(outcomes) * (weights > 0 if has_sampling_weights else weights)).T
    return np.vstack([vectors.sum(axis=0), design.transpose_multiply(vectors)])
