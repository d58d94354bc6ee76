"""Sandwich estimators for independent rows: HC0 to HC3, and linearisation for sampling weights."""

import math
import operator
from typing import NamedTuple, Self

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore._utils.linalg import compute_range_basis, factorize_semidefinite
from logitcore.errors import DataError
from logitcore.formula import Dataset
from logitcore.inference.covariance.estimator import (
    CovarianceEstimator,
    RobustCovariance,
    compute_hc1_factor,
)
from logitcore.inference.degrees_of_freedom import ConstantDf
from logitcore.inference.estimate import Estimate
from logitcore.inference.row_diagnostics import RowDiagnostics

_MAX_LEVERAGE = 1 - 1e-6
_LEVERAGE_POWER_BY_KIND: dict[str | None, int] = {"HC2": 1, "HC3": 2}


class HeteroskedasticEstimator(CovarianceEstimator):
    kinds = ("HC0", "HC1", "HC2", "HC3")
    condition = "without cluster="

    def applies_to(self, data: Dataset, kind: str | None) -> bool:
        return kind is not None or data.has_sampling_weights

    def estimate(self, estimate: Estimate, data: Dataset, kind: str | None) -> RobustCovariance:
        sums = ScoreSums.from_estimate(estimate, kind, data.has_sampling_weights)
        return sums.build_covariance(
            estimate.rank, kind, data.has_sampling_weights, data.dropped_count
        )


class ScoreSums(NamedTuple):
    """Sums over rows, which add over the parts of a table. The matrices are whitened."""

    score_products: Floats
    single_row_information: Floats  # of the rows with leverage 1
    row_count: int
    weight_sum: float

    @classmethod
    def from_estimate(
        cls, estimate: Estimate, kind: str | None, has_sampling_weights: bool
    ) -> Self:
        feature = "sampling_weights=" if kind is None else f"cov={kind!r}"
        likelihood, factor = estimate.likelihood, estimate.covariance_factor.to_dense(feature)
        # A frequency weight counts units, whereas a sampling weight scales a single unit.
        weights = likelihood.response.frequency_weights ** (1 + has_sampling_weights)
        if power := _LEVERAGE_POWER_BY_KIND.get(kind):
            rows = RowDiagnostics(estimate, feature, has_sampling_weights)
            if rows.leverage.max() > _MAX_LEVERAGE:
                raise DataError(f"cov={kind!r} is undefined, as a row has leverage 1; use 'HC0'")
            weights /= (1 - rows.leverage) ** power
        if estimate.separation is not None:
            weights = weights[likelihood.select_limit_rows(estimate.separation.signs)]
        limit = estimate.restrict_likelihood_to_limit()
        return cls(
            factor.T @ limit.sum_score_products(estimate.point, weights) @ factor,
            _sum_single_row_information(estimate, factor),
            likelihood.design.row_count,
            likelihood.response.weight_sum,
        )

    def merge(self, other: Self) -> Self:
        return type(self)(*map(operator.add, self, other, strict=True))

    def build_covariance(
        self, rank: int, kind: str | None, has_sampling_weights: bool, dropped_count: int
    ) -> RobustCovariance:
        meat, label, df = self.score_products.copy(), f"robust ({kind})", math.inf
        if kind == "HC1":
            meat *= compute_hc1_factor(self.weight_sum, rank, lost_df=0)
        if has_sampling_weights:
            if (df := self.row_count - rank) < 1:
                raise DataError("sampling_weights= needs more rows than coefficients")
            label = f"design-based ({kind or 'linearisation'}, {df} df)"
        if kind is None:
            # A row with a missing value stays in the sample, with a score of zero.
            unit_count = self.row_count + dropped_count
            meat *= unit_count / (unit_count - 1)
        basis = _compute_single_row_basis(self.single_row_information)
        return RobustCovariance(kind, label, factorize_semidefinite(meat), basis, ConstantDf(df))


def find_single_row_basis(estimate: Estimate, factor: Floats) -> Floats:
    return _compute_single_row_basis(_sum_single_row_information(estimate, factor))


def _compute_single_row_basis(information: Floats) -> Floats:
    return compute_range_basis(information) if information.any() else information[:, :0]


def _sum_single_row_information(estimate: Estimate, factor: Floats) -> Floats:
    likelihood = estimate.likelihood
    if likelihood.response.trials is None:  # A single outcome that is fitted exactly is separated.
        return np.zeros((factor.shape[1],) * 2)
    rows = RowDiagnostics(estimate, "trials=", weights_scale_units=True)
    weights = rows.iwls_weights * (rows.leverage > _MAX_LEVERAGE)
    return np.asarray(factor.T @ likelihood.design.compute_gram(weights) @ factor)
