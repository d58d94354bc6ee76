"""The predictions of a mixed model, pooled over imputations by Rubin's rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore._utils.distributions import compute_t_quantiles
from logitcore.inference.pooling import PooledCoefficients, PooledSummary, pool_estimates
from logitcore.inference.prediction import Prediction
from logitcore.mixed.prediction import MixedPrediction, compute_log_odds_limits
from logitcore.mixed.summary import TermEstimate


@dataclass(frozen=True, eq=False)
class PooledMixedSummary(PooledSummary):
    imputation_terms: tuple[tuple[TermEstimate, ...], ...]  # in the order of `imputations`


@dataclass(frozen=True, eq=False)
class PooledMixedPrediction(Prediction):
    """An estimate is the mean of those of `imputations`, on the scale that is requested."""

    coefficients: PooledCoefficients
    imputations: Sequence[MixedPrediction]

    @cached_property
    @override
    def probabilities(self) -> Floats:
        return np.asarray(np.mean([x.probabilities for x in self.imputations], axis=0))

    @override
    def compute_links(self, level: float | None) -> list[Floats]:
        estimates = np.array([x.compute_links(None)[0] for x in self.imputations])
        links = estimates.mean(axis=0)
        if level is None:
            return [links]
        half_widths = self._compute_half_widths(estimates, level, is_link=True)
        return [links, links - half_widths, links + half_widths]

    @override
    def compute_probabilities(self, level: float | None) -> list[Floats]:
        p = self.probabilities
        if level is None:
            return [p]
        estimates = np.array([x.probabilities for x in self.imputations])
        half_widths = self._compute_half_widths(estimates, level, is_link=False)
        return [p, *compute_log_odds_limits(p, half_widths)]

    def _compute_half_widths(self, estimates: Floats, level: float, is_link: bool) -> Floats:
        errors = np.array([x.compute_errors(is_link) for x in self.imputations])
        complete_df = self.coefficients.compute_minimum_complete_df()
        _, se, df = pool_estimates(estimates, errors, complete_df)
        return compute_t_quantiles(level, df) * se
