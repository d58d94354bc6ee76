"""The function that a fit sums over partitions: its likelihood, and its report's statistics."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore.inference.row_diagnostics import sum_pearson_squares, sum_probability_moments
from logitcore.model import BinomialLikelihood, Likelihood, Logits
from logitcore.out_of_core.density import RowSums
from logitcore.out_of_core.likelihood import sum_derivatives
from logitcore.out_of_core.limit import WorkingMap, WorkingRows


class RowStatistics(NamedTuple):
    """The sums that a binomial fit's report needs. They are 0 for another family."""

    separated_row_count: float = 0
    pearson_statistic: float = 0  # 0 without trials
    deviation_sum: float = 0  # These three are the values of `sum_probability_moments`.
    squared_deviation_sum: float = 0
    event_deviation_sum: float = 0


@dataclass(frozen=True, eq=False)
class FitObjective:
    """The limiting log likelihood in working coordinates, with `RowStatistics`."""

    working_map: WorkingMap
    # It is approximate; subtracting it avoids cancellation. None omits the statistics.
    event_rate: float | None

    def sum_rows(self, rows: WorkingRows, point: Floats, is_complete: bool) -> RowSums:
        limit = rows.restrict_to_limit()
        statistics = np.array(self._sum_statistics(rows, limit, point)) if is_complete else None
        return sum_derivatives(limit, point, statistics)

    def _sum_statistics(self, rows: WorkingRows, limit: Likelihood, point: Floats) -> RowStatistics:
        if self.event_rate is None or not isinstance(limit, BinomialLikelihood):
            return RowStatistics()
        likelihood, signs = rows
        logits = Logits(
            likelihood.compute_logits(point).values, None if signs is None else signs[:, None]
        )
        deviations = likelihood.family.compute_probabilities(logits)[:, 0]
        deviations -= self.event_rate
        pearson = 0.0
        if limit.response.has_trials:
            terms = limit.compute_row_terms(limit.compute_linear_predictor(point))
            pearson = sum_pearson_squares(limit.response, terms)
        separated_count = likelihood.response.row_count - limit.response.row_count
        moments = sum_probability_moments(likelihood.response, deviations)
        return RowStatistics(separated_count, pearson, *moments)
