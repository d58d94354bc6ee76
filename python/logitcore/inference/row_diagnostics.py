"""Residuals, influence and calibration statistics of a binomial fit."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore.inference.estimate import Estimate
from logitcore.model import as_binomial
from logitcore.model.binomial_likelihood import RowTerms
from logitcore.model.families.family import apply_infinite_signs
from logitcore.model.response import Response, ResponseTotals

RESIDUALS = ("deviance", "pearson", "response", "standardized_deviance", "standardized_pearson")


class RowDiagnostics:
    """Per-row diagnostics, for a frequency weight of 1 unless `weights_scale_units`."""

    def __init__(self, estimate: Estimate, feature: str, weights_scale_units: bool = False) -> None:
        """Raise ValueError naming `feature` for a polytomous family."""
        likelihood, separation = as_binomial(estimate.likelihood, feature), estimate.separation
        self._estimate, self._response = estimate, likelihood.response
        self._unit_weights = self._response.frequency_weights if weights_scale_units else 1.0
        self._eta = apply_infinite_signs(
            likelihood.compute_linear_predictor(estimate.point),
            separation.signs if separation else None,
        )
        self._terms = likelihood.compute_row_terms(self._eta)
        self.iwls_weights = self._unit_weights * self._terms.expected_weight

    @cached_property
    def leverage(self) -> Floats:
        """The diagonal of the hat matrix."""
        return self.iwls_weights * self._eta_variances

    def compute_residuals(self, kind: str) -> Floats:
        response, terms = self._response, self._terms
        if kind == "response":
            return response.values / response.trial_counts - self._compute_probabilities()
        if kind.endswith("deviance"):
            squares = 2 * (response.compute_saturated_log_likelihoods() - terms.log_likelihood)
            values = np.copysign(np.sqrt(squares.clip(min=0)), terms.score)
        else:
            values = _compute_pearson_residuals(terms)
        is_standardized = kind.startswith("standardized")
        return np.asarray(values / np.sqrt(self._one_minus_leverage if is_standardized else 1))

    def compute_cooks_distances(self) -> Floats:
        # The weight cancels between the Pearson residual and the leverage, and may be zero.
        shift = (self._unit_weights * self._terms.score) ** 2 * self._eta_variances
        return shift / (self._one_minus_leverage**2 * max(self._estimate.rank, 1))

    def compute_pearson_statistic(self) -> float:
        return sum_pearson_squares(self._response, self._terms)

    def compute_discrimination_r2(self) -> dict[str, float]:
        response, probabilities = self._response, self._compute_probabilities()
        mean = response.sum_rows(response.trial_counts * probabilities) / response.observation_count
        moments = sum_probability_moments(response, probabilities - mean)
        return compute_discrimination_r2(response, moments, self.has_constant_probability)

    @property
    def has_constant_probability(self) -> bool:
        return not np.ptp(self._compute_probabilities())

    def _compute_probabilities(self) -> Floats:
        return self._estimate.likelihood.family.link.inverse(self._eta)

    @cached_property
    def _eta_variances(self) -> Floats:
        estimate = self._estimate
        return estimate.covariance_factor.parts.compute_row_variances(estimate.likelihood.design)

    @property
    def _one_minus_leverage(self) -> Floats:
        """NaN for a row that is fitted by a coefficient of its own."""
        return np.where(self.leverage < 1 - 1e-9, 1 - self.leverage, np.nan)


def sum_pearson_squares(response: Response, terms: RowTerms) -> float:
    return response.sum_rows(_compute_pearson_residuals(terms) ** 2)


def sum_probability_moments(response: Response, deviations: Floats) -> list[float]:
    """Sum d, d² and y d over the trials, where d is the probability minus any constant."""
    weighted = deviations if response.weights is None else response.weights * deviations
    by_row = weighted if response.trials is None else response.trials * weighted
    products = np.einsum("i,i", by_row, deviations), np.einsum("i,i", weighted, response.values)
    return list(map(float, (by_row.sum(), *products)))


def compute_discrimination_r2(
    totals: ResponseTotals, moments: Sequence[float], has_constant_probability: bool
) -> dict[str, float]:
    """Return Tjur's R² and the squared correlation, from `sum_probability_moments`."""
    if has_constant_probability:
        return {"tjur": 0.0, "pearson": 0.0}
    mean, mean_square, mean_product = (x / totals.observation_count for x in moments)
    event_rate = totals.event_count / totals.observation_count
    covariance = mean_product - event_rate * mean
    tjur = covariance / (event_rate * (1 - event_rate))
    return {"tjur": tjur, "pearson": tjur * covariance / (mean_square - mean**2)}


def _compute_pearson_residuals(terms: RowTerms) -> Floats:
    """Return (y - n p) / sqrt(n p (1 - p)), in a form that needs no 1 - p."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(terms.score == 0, 0, terms.score / np.sqrt(terms.expected_weight))
