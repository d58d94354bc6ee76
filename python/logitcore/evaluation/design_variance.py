"""Linearisation variances for the rows of a fit with `survey=` or `cluster=`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore.data.sampling_units import SamplingUnits, find_group_strata
from logitcore.formula import Dataset
from logitcore.model import Design


@dataclass(frozen=True, eq=False)
class SampleDesign:
    """The strata and sampling units of a sample's entries."""

    units: SamplingUnits
    unit_indices: Indices  # by entry
    unit_strata: Indices  # by unit

    @classmethod
    def from_dataset(cls, data: Dataset, rows: Indices) -> Self | None:
        """Return None for independent rows. `rows` holds each entry's index in `data`."""
        if data.survey is not None:
            return cls._from_units(data.survey, rows)
        return None if data.cluster is None else cls.from_clusters(data.cluster[rows])

    @classmethod
    def from_clusters(cls, codes: Indices) -> Self:
        """Return the unstratified design in which `codes` holds each entry's cluster."""
        counts = np.array([len(np.unique(codes))])
        units = SamplingUnits(np.zeros_like(codes), codes, counts, None, False, True)
        return cls._from_units(units, np.arange(len(codes)))

    @classmethod
    def _from_units(cls, units: SamplingUnits, rows: Indices) -> Self:
        indices = np.arange(len(units.strata)) if units.clusters is None else units.clusters
        indices = np.unique(indices, return_inverse=True)[1]
        return cls(units, indices[rows], find_group_strata(indices, units.strata))

    def select_entries(self, is_used: Mask) -> Self:
        return replace(self, unit_indices=self.unit_indices[is_used])

    def count_df(self) -> int:
        """Return the maximum rank of the covariance of scores that sum to zero over the entries."""
        counts = self._sum_by_stratum(self._sum_by_unit(None) > 0)
        return int(min(np.minimum(counts, self.units.unit_counts - 1).sum(), counts.sum() - 1))

    def estimate_covariance(self, scores: Floats) -> Floats:
        """Return the covariance of the sums of `scores`, which have axes (statistic, entry)."""
        root_scales = np.sqrt(self.units.compute_variance_scales())[self.unit_strata]
        totals = [self._sum_by_unit(x) * root_scales for x in scores]
        products = Design.gather(totals, len(root_scales), 1).compute_gram()
        stratum_totals = np.array([self._sum_by_stratum(x) for x in totals])
        return np.asarray(products - stratum_totals / self.units.unit_counts @ stratum_totals.T)

    def estimate_variance_ratios(
        self, is_event: Mask, weights: Floats, groups: Indices, row_effects: Floats
    ) -> Floats:
        """Return each group's design effect on its event rate over `row_effects`, at least 1.

        A group with one outcome gets the others' mean ratio, and a group without df gets NaN.
        """
        ratios, has_df = np.full(len(row_effects), np.nan), self.count_group_df(groups) > 0
        for group in np.flatnonzero(has_df):
            is_used = groups == group
            outcomes, group_weights = is_event[is_used], weights[is_used]
            if outcomes.any() and not outcomes.all():
                rate = np.average(outcomes, weights=group_weights)
                scores = group_weights * (outcomes - rate)
                variance = self.select_entries(is_used).estimate_covariance(scores[None]).item()
                ratios[group] = variance / (rate * (1 - rate) * group_weights.sum())
        ratios /= row_effects
        if not np.isnan(ratios).all():
            ratios[has_df & np.isnan(ratios)] = np.nanmean(ratios)
        return np.asarray(np.maximum(ratios, 1))

    def count_group_df(self, groups: Indices) -> Floats:
        designs = (self.select_entries(groups == k) for k in range(groups.max() + 1))
        return np.array([design.count_df() for design in designs], dtype=float)

    def _sum_by_unit(self, values: Floats | None) -> Floats:
        return np.bincount(self.unit_indices, values, len(self.unit_strata)).astype(float)

    def _sum_by_stratum(self, values: Floats | Mask) -> Floats:
        return np.bincount(self.unit_strata, values, len(self.units.unit_counts)).astype(float)
