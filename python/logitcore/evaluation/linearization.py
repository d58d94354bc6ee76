"""Design-based variances under sampling weights, with each row a sampling unit.

The design is sampling with replacement in one stratum. The functions take entries: a row with
`trials` has one entry for its events and one for its non-events, and any other row has one entry.
"""

from dataclasses import dataclass

import numpy as np

from logitcore._utils.array_types import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class SamplingUnits:
    weights: Floats  # one per sampling unit
    indices: Indices  # each entry's unit index

    def __len__(self) -> int:
        return len(self.weights)

    def estimate_variance(self, influences: Floats) -> float:
        """Return the variance of an estimate from its weighted influences, which sum to zero."""
        if len(self) < 2:
            return np.nan
        return self.sum_squared_totals(influences) * len(self) / (len(self) - 1)

    def sum_squared_totals(self, values: Floats) -> float:
        return float(np.square(np.bincount(self.indices, values)).sum())

    def estimate_design_effects(
        self, is_event: Mask, weights: Floats, groups: Indices, rates: Floats | None = None
    ) -> Floats:
        """Return each group's variance of the event rate, divided by rate * (1 - rate) / weight.

        At the observed rates, which are the default, this gives the linearisation variance. At
        hypothesised `rates` it gives the variance of a score test, which stays positive in a group
        without events. The entries of a unit must share a group.
        """
        group_count = int(groups.max()) + 1

        def sum_by_outcome(values: Floats) -> Floats:
            sums = np.bincount(2 * groups + is_event, values, 2 * group_count)
            return sums.reshape(-1, 2).T

        totals = sum_by_outcome(weights)
        unit_weights = self.weights[self.indices]
        squares = sum_by_outcome(weights * unit_weights)
        observed = totals[1] / totals.sum(axis=0)
        # The size-biased mean weights of non-events and events determine the variance. Small groups
        # tend to miss the large weights, so the pooled estimate is a lower bound in a test.
        means = squares / np.where(totals > 0, totals, np.nan)
        pooled = _pool_size_biased_means(totals, squares, sum_by_outcome(weights / unit_weights))
        if rates is None:
            rates, means = observed, np.where(totals > 0, means, pooled)
        else:
            means = np.fmax(means, pooled)
        effects = (1 - rates) * means[1] + rates * means[0]

        if len(self) < len(self.indices):
            # The trials of a unit may be correlated. A group can have too few units to estimate
            # that, so the variance is at least that of independent trials.
            residuals = np.bincount(self.indices, weights * (is_event - observed[groups]))
            unit_groups = np.empty(len(self), dtype=np.intp)
            unit_groups[self.indices] = groups
            clustered = np.bincount(unit_groups, residuals**2)
            independent = (1 - observed) ** 2 * squares[1] + observed**2 * squares[0]
            effects *= np.maximum(clustered / np.where(independent > 0, independent, 1), 1)
        return np.asarray(effects * len(self) / max(len(self) - 1, 1))


def _pool_size_biased_means(totals: Floats, squares: Floats, counts: Floats) -> Floats:
    """Estimate `squares / totals`, assuming multiplicative outcome and group effects on weights."""
    scales: Floats = np.ones((2, 1))
    if (has_both := (counts > 0).all(axis=0)).any():
        means = totals[:, has_both] / counts[:, has_both]
        precisions = 1 / (1 / counts[:, has_both]).sum(axis=0)
        scales = (means / means.sum(axis=0)) @ precisions[:, None]
    return np.asarray(scales * (squares / scales**2).sum(axis=0) / (totals / scales).sum(axis=0))
