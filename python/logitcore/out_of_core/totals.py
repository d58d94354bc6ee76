"""The sums over a table's response that do not depend on the coefficients."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore.model import Family, Likelihood
from logitcore.model.response import Response

# Two points per bin reproduce a row's log likelihood to about 1e-12. The outermost bins are
# unbounded, since every log likelihood is linear or quadratic that far out.
_BINS_PER_UNIT, _MAX_OFFSET_DISTANCE = 256, 256


@dataclass(frozen=True, eq=False)
class TableTotals:
    """The `ResponseTotals` of some partitions, and a histogram of their offsets by outcome."""

    row_count: int
    has_trials: bool
    weight_sum: float
    observation_count: float
    event_count: float
    saturated_log_likelihood: float
    log_constant: float
    # By outcome level and bin, the weighted sums of the offset's powers 0, 1 and 2.
    offset_moments: pd.DataFrame

    @classmethod
    def from_rows(
        cls, family: Family, response: Response, offset: Floats | None, offset_centre: float
    ) -> Self:
        return cls(
            response.row_count,
            response.has_trials,
            response.weight_sum,
            response.observation_count,
            response.event_count,
            response.saturated_log_likelihood,
            response.log_constant,
            _sum_offset_moments(family, response, offset, offset_centre),
        )

    def merge(self, other: Self) -> Self:
        names = {x.name for x in fields(self)} - {"has_trials", "offset_moments"}
        sums = {name: getattr(self, name) + getattr(other, name) for name in names}
        moments = self.offset_moments.add(other.offset_moments, fill_value=0)
        return replace(self, offset_moments=moments, **sums)

    @property
    def level_counts(self) -> Floats:
        return self.offset_moments[0].groupby(level=0).sum().to_numpy()

    def build_null_likelihood(self, template: Likelihood) -> Likelihood:
        """Return the table's equivalent of `template`, whose columns are constant."""
        levels, centres = (self.offset_moments.index.get_level_values(k).to_numpy() for k in (0, 1))
        weights, sums, squares = self.offset_moments.to_numpy().T
        means = sums / weights
        deviations = np.sqrt((squares / weights - means**2).clip(min=0))
        offset = np.append(centres + means - deviations, centres + means + deviations)
        return replace(
            template,
            design=template.design.select_rows(np.zeros(len(offset), np.intp)),
            response=Response(np.tile(1.0 * levels, 2), None, np.tile(weights / 2, 2)),
            offset=None if template.offset is None else offset,
        )


def _sum_offset_moments(
    family: Family, response: Response, offset: Floats | None, centre: float
) -> pd.DataFrame:
    """Return the powers' sums about each bin's centre, indexed by the level and that centre."""
    if offset is None:
        counts = response.level_counts if not family.is_binomial else _count_outcomes(response)
        index = pd.MultiIndex.from_product([range(len(counts)), [0.0]])
        return pd.DataFrame(np.outer(counts, [1, 0, 0]), index)[counts > 0]
    levels, weights = response.values, response.frequency_weights
    if family.is_binomial:  # A row of failures, and a row of successes.
        weights = np.append(weights * (response.trial_counts - levels), weights * levels)
        levels, offset = np.repeat([0.0, 1.0], len(offset)), np.tile(offset, 2)
    limited = offset.clip(centre - _MAX_OFFSET_DISTANCE, centre + _MAX_OFFSET_DISTANCE)
    centres = np.rint(limited * _BINS_PER_UNIT) / _BINS_PER_UNIT
    powers = pd.DataFrame({k: weights * (offset - centres) ** k for k in range(3)})
    moments = powers.groupby([levels.astype(int), centres]).sum()
    return moments[moments[0] > 0]


def _count_outcomes(response: Response) -> Floats:
    return np.array([response.observation_count - response.event_count, response.event_count])
