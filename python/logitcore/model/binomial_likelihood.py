"""The binomial likelihood."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices
from logitcore.model.likelihood import Likelihood

# Finite substitute for an infinite eta: every inverse link is 0 or 1, and 0 * eta is not NaN.
_SATURATED_ETA = 1e3


class RowTerms(NamedTuple):
    """Per-row likelihood terms for a frequency weight of 1."""

    log_likelihood: Floats
    score: Floats
    expected_weight: Floats


class BinomialLikelihood(Likelihood):
    @cached_property
    def native(self) -> _core.Likelihood:
        return build_native_binomial(self)

    def compute_linear_predictor(self, theta: Floats) -> Floats:
        return self.compute_logits(theta).values[:, 0]

    def compute_row_terms(self, eta: Floats) -> RowTerms:
        finite_eta = np.where(np.isinf(eta), np.copysign(_SATURATED_ETA, eta), eta)
        terms = self.native.compute_row_terms(finite_eta)[: len(eta)]
        return RowTerms(*terms.T / self.response.frequency_weights)

    def compute_row_log_likelihoods(self, theta: Floats) -> Floats:
        return self.compute_row_terms(self.compute_linear_predictor(theta)).log_likelihood

    def sum_score_products(self, theta: Floats, weights: Floats) -> Floats:
        scores = self.compute_row_terms(self.compute_linear_predictor(theta)).score
        return self.design.compute_gram(weights * scores**2)

    def compute_loo(self, draws: _core.PredictorDraws, relative_ess: float) -> Floats:
        successes, trials = self.response.values, self.response.trial_counts
        return draws.compute_binomial_loo(self.family.link.native, successes, trials, relative_ess)

    def restrict_to_limit(self, signs: Floats) -> Self:
        row_indices = self.select_limit_rows(signs)
        return replace(
            self,
            design=self.design.select_rows(row_indices),
            response=self.response.select_rows(row_indices),
            offset=None if self.offset is None else self.offset[row_indices],
        )

    def select_limit_rows(self, signs: Floats) -> Indices:
        return np.flatnonzero(signs == 0)


def as_binomial(likelihood: Likelihood, feature: str) -> BinomialLikelihood:
    """Return `likelihood` if it is binomial; otherwise raise ValueError naming `feature`."""
    if not isinstance(likelihood, BinomialLikelihood):
        raise likelihood.family.make_unsupported_error(feature)
    return likelihood


def build_native_binomial(likelihood: Likelihood) -> _core.Likelihood:
    """Return the core's likelihood of the rows as independent binomial counts."""
    response = likelihood.response
    return _core.Likelihood(
        likelihood.design.native,
        likelihood.design_max_abs,
        likelihood.offset,
        likelihood.family.link.native,
        response.values,
        response.trials,
        response.weights,
    )
