"""A model's response values, trial counts and frequency weights."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from scipy import special

from logitcore._utils.array_types import Floats, Indices


class ResponseTotals(Protocol):
    """The sums over a response that reports and criteria need. `Response` defines them."""

    @property
    def row_count(self) -> int: ...
    @property
    def has_trials(self) -> bool: ...
    @property
    def weight_sum(self) -> float: ...
    @property
    def observation_count(self) -> float: ...
    @property
    def event_count(self) -> float: ...
    @property
    def level_counts(self) -> Floats: ...
    @property
    def saturated_log_likelihood(self) -> float: ...
    @property
    def log_constant(self) -> float: ...


def compute_criterion(totals: ResponseTotals, name: str, value: float, rank: float) -> float:
    """Return AIC or BIC, from a log likelihood `value` that lacks the binomial coefficients."""
    penalty_per_parameter = 2 if name == "aic" else math.log(totals.weight_sum)
    return penalty_per_parameter * rank - 2 * (value + totals.log_constant)


@dataclass(frozen=True, eq=False)
class Response:
    """Successes, trials and frequency weights per row. None means 1 in every row.

    A polytomous outcome has one trial per row, and `values` holds its category code.
    """

    values: Floats
    trials: Floats | None
    weights: Floats | None

    @property
    def row_count(self) -> int:
        return len(self.values)

    @property
    def has_trials(self) -> bool:
        return self.trials is not None

    @property
    def trial_counts(self) -> Floats:
        return np.ones_like(self.values) if self.trials is None else self.trials

    @property
    def frequency_weights(self) -> Floats:
        return np.ones_like(self.values) if self.weights is None else self.weights

    @cached_property
    def frequencies(self) -> Floats | None:
        """The number of observations per row (trials times weight); None if all are 1."""
        return (
            None
            if self.trials is None and self.weights is None
            else self.trial_counts * self.frequency_weights
        )

    @cached_property
    def weight_sum(self) -> float:
        return float(len(self.values) if self.weights is None else self.weights.sum())

    @cached_property
    def observation_count(self) -> float:
        return float(len(self.values) if self.frequencies is None else self.frequencies.sum())

    @cached_property
    def event_count(self) -> float:
        return self.sum_rows(self.values)

    @cached_property
    def level_counts(self) -> Floats:
        return np.bincount(self.values.astype(np.intp), self.weights).astype(float)

    def sum_rows(self, per_row: Floats) -> float:
        return float((per_row if self.weights is None else per_row * self.weights).sum())

    def compute_saturated_log_likelihoods(self) -> Floats:
        """Return each row's unweighted saturated log likelihood, less the binomial constant."""
        failures = self.trial_counts - self.values
        return np.asarray(
            special.xlogy(self.values, self.values / self.trial_counts)
            + special.xlogy(failures, failures / self.trial_counts)
        )

    @cached_property
    def saturated_log_likelihood(self) -> float:
        return (
            0.0 if self.trials is None else self.sum_rows(self.compute_saturated_log_likelihoods())
        )

    @cached_property
    def log_constant(self) -> float:
        """The weighted sum of the log binomial coefficients."""
        return (
            0.0 if self.trials is None else self.sum_rows(self.compute_log_binomial_coefficients())
        )

    def compute_log_binomial_coefficients(self) -> Floats:
        if self.trials is None:
            return np.zeros_like(self.values)
        log_beta = special.betaln(self.trials - self.values + 1, self.values + 1)
        return np.asarray(-np.log1p(self.trials) - log_beta)

    def equals(self, other: Self) -> bool:
        return (
            np.array_equal(self.values, other.values)
            and np.array_equal(self.trial_counts, other.trial_counts)
            and np.array_equal(self.frequency_weights, other.frequency_weights)
        )

    def select_rows(self, rows: Indices | slice) -> Self:
        trials, weights = (None if x is None else x[rows] for x in (self.trials, self.weights))
        return type(self)(self.values[rows], trials, weights)
