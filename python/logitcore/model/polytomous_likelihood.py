"""The likelihood of an outcome with several levels."""

from dataclasses import replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices
from logitcore.model.families.polytomous import Polytomous
from logitcore.model.likelihood import Likelihood


class PolytomousLikelihood(Likelihood):
    family: Polytomous

    @cached_property
    def native(self) -> _core.Likelihood:
        family, design = self.family, self.design
        if family.is_cumulative:
            design = design.replace_columns({0: -1})
        return family.to_native(family.parallel).make_likelihood(
            design.native,
            self.layout.list_predictor_columns(),
            self.column_max_abs,
            self.offset,
            self.response.values,
            self.response.frequency_weights,
            self.infinite_logit_signs,
        )

    def compute_logit_scores(self, theta: Floats) -> Floats:
        """Return each row's log-likelihood derivative by logit, for a frequency weight of 1."""
        return self.family.native.compute_scores(*self.compute_logits(theta), self.response.values)

    def compute_row_log_likelihoods(self, theta: Floats) -> Floats:
        probabilities = self.family.compute_probabilities(self.compute_logits(theta))
        codes = self.response.values.astype(np.intp)
        return np.log(probabilities[np.arange(len(codes)), codes])

    def sum_score_products(self, theta: Floats, weights: Floats) -> Floats:
        layout, by_logit = self.layout, self.compute_logit_scores(theta)
        products = np.empty((self.parameter_count,) * 2)
        # The parameters of one predictor share their multiplier of the design.
        groups = [
            (np.flatnonzero(layout.logit == k), by_logit.sum(axis=1) if k < 0 else by_logit[:, k])
            for k in np.unique(layout.logit)
        ]
        for (a, first), (b, second) in combinations_with_replacement(groups, 2):
            block = self._multiply_columns(
                layout.column[a], layout.column[b], weights * first * second
            )
            products[np.ix_(a, b)], products[np.ix_(b, a)] = block, block.T
        signs = np.where(layout.column == 0, layout.intercept_sign, 1)
        return np.asarray(products * np.outer(signs, signs))

    def _multiply_columns(self, first: Indices, second: Indices, weights: Floats) -> Floats:
        """Return X[:, first]' diag(weights) X[:, second]."""
        if len(second) == 1:
            values = weights * self.design.get_column(second[0])
            return self.design.select_columns(first).transpose_multiply(values[:, None])
        columns = np.union1d(first, second)
        gram = self.design.select_columns(columns).compute_gram(weights)
        return gram[np.ix_(columns.searchsorted(first), columns.searchsorted(second))]

    def compute_loo(self, draws: _core.PredictorDraws, relative_ess: float) -> Floats:
        return draws.compute_polytomous_loo(self.family.native, self.response.values, relative_ess)

    def restrict_to_limit(self, signs: Floats) -> Self:
        return replace(self, infinite_logit_signs=signs)
