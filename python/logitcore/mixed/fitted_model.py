"""A mixed model with its estimate: the statistics that need the training data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore._utils.distributions import compute_critical_value
from logitcore._utils.lazy_value import Lazy
from logitcore._utils.sparse import SparseRows
from logitcore.errors import UnidentifiedVarianceError
from logitcore.inference import likelihood_ratio
from logitcore.inference.covariance_factor import CovarianceFactor
from logitcore.inference.estimate import Estimate
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.hypothesis_test import HypothesisTest
from logitcore.inference.maximum_likelihood import maximize_likelihood
from logitcore.inference.row_diagnostics import RowDiagnostics
from logitcore.inference.summary import FitCriteria
from logitcore.mixed import profile
from logitcore.mixed.marginal_likelihood import MarginalLikelihood
from logitcore.mixed.search import MarginalMaximum, maximize_marginal_likelihood
from logitcore.mixed.summary import MixedFitSummary, TermEstimate
from logitcore.model import Likelihood, Model
from logitcore.model.random_term_checks import has_constant_outcomes
from logitcore.model.random_terms import RandomTerm
from logitcore.model.response import compute_criterion


@dataclass(frozen=True, eq=False)
class FittedMixedModel(FittedModel):
    """`estimate` holds the fixed effects, with the marginal likelihood's value and covariance."""

    maximum: MarginalMaximum = field(kw_only=True)
    fixed_only_value: float = field(kw_only=True)  # the log likelihood without random terms
    requested_node_count: int | None = field(kw_only=True)  # None if chosen to converge
    is_laplace_by_default: bool = field(kw_only=True)

    @classmethod
    def fit(cls, model: Model, node_count: int | None) -> Self:
        terms, is_default = model.random_terms, node_count is None
        if [term.covariates.shape[1] for term in terms] != [1]:
            if node_count not in (None, 1):
                raise ValueError(
                    "quadrature_points above 1 needs a single random term with one covariate, such"
                    " as (1 | g); other models use the Laplace approximation"
                )
            node_count = 1
        for term in terms:
            _check_variation_within_groups(term, model.likelihood)
        fixed = maximize_likelihood(model.likelihood)
        maximum = _add_random_terms(fixed, terms, node_count)
        search, count = maximum.search, len(fixed.point)
        estimate = replace(
            fixed,
            point=search.point[:count],
            covariance_factor=CovarianceFactor.from_parts(maximum.curvature.basis[:count]),
            value=search.value,
            converged=search.has_converged and maximum.is_rule_converged,
            iterations=search.iteration_count,
        )
        return cls(
            model,
            estimate,
            maximum=maximum,
            fixed_only_value=fixed.value,
            requested_node_count=node_count,
            is_laplace_by_default=is_default and node_count == 1,
        )

    def summarize(self) -> MixedFitSummary:
        return MixedFitSummary(
            **vars(super().summarize()),
            quadrature_points=self.maximum.likelihood.node_count,
            terms=Lazy(partial(getattr, self, "term_estimates")),
            sd_limits=Lazy(partial(self.compute_sd_limits, 0.95)),
        )

    @cached_property
    def term_estimates(self) -> tuple[TermEstimate, ...]:
        likelihood, search = self.maximum.likelihood, self.maximum.search
        parts = zip(
            likelihood.terms,
            likelihood.unpack_factors(search.point),
            likelihood.unpack_factors(self.maximum.curvature.basis),
            likelihood.summarize_effects(search.point, search.modes)[0],
            strict=True,
        )
        return tuple(
            TermEstimate(term.scaling @ factor, np.tensordot(term.scaling, errors, 1), *effects)
            for term, factor, errors, effects in parts
        )

    @property
    def covariance_parameter_count(self) -> int:
        return len(self.maximum.search.point) - len(self.estimate.point)

    def refit(self, fixed: Estimate, terms: Sequence[RandomTerm]) -> float:
        """Return the log likelihood of `fixed`'s model with `terms`, at this approximation.

        It is NaN if the search does not converge.
        """
        if not terms:
            return fixed.value
        search = _add_random_terms(fixed, terms, self.requested_node_count).search
        return search.value if search.has_converged else math.nan

    def run_drop_tests(self, terms: list[int]) -> list[HypothesisTest]:
        structure = self.model.term_structure
        kept = [structure.get_column_indices(structure.all_terms - {k}) for k in terms]
        return [likelihood_ratio.make_test(*self._compare_with_columns(x)) for x in kept]

    def compute_sd_limits(self, level: float) -> Floats:
        z = compute_critical_value(level)
        if not self.estimate.converged:
            return np.full((sum(self.maximum.likelihood.term_sizes), 2), np.nan)
        return profile.compute_sd_limits(self.maximum, z)

    def compute_profile_limits(self, level: float) -> Floats:
        """Return a row of limits per fixed effect."""
        coefficients = self.coefficients
        limits = np.column_stack(coefficients.compute_wald_limits(level))
        rows = np.flatnonzero(np.isfinite(coefficients.values))
        matrix: SparseRows = self.estimate.build_coefficient_map(self.model.scaling)
        z = compute_critical_value(level)
        offsets = profile.compute_coefficient_limits(self.maximum, matrix[rows].toarray(), z)
        limits[rows] = coefficients.values[rows, None] + offsets
        for index in np.flatnonzero(np.isinf(coefficients.values)).tolist():
            side = -np.sign(coefficients.values[index])
            limits[index, int(side > 0)] = self._find_finite_limit(index, side, z)
        return limits

    def build_row_diagnostics(self, feature: str) -> RowDiagnostics:
        """The rows' predictors include the conditional modes."""
        likelihood = replace(self.estimate.likelihood, offset=self.compute_conditional_offset())
        return RowDiagnostics(replace(self.estimate, likelihood=likelihood), feature)

    def compute_conditional_offset(self, excluded_term: int | None = None) -> Floats:
        """Return the offset plus each row's effects at their conditional modes."""
        offset = self.model.likelihood.offset
        total = np.zeros(self.model.spec.nobs) if offset is None else offset.copy()
        for index, rows in enumerate(self.model.data.random_terms):
            if index != excluded_term:
                modes = self.term_estimates[index].modes[rows.codes]
                total += np.einsum("ij,ij->i", rows.covariates, modes)
        return total

    def _find_finite_limit(self, index: int, side: float, z: float) -> float:
        """Return the limit of a coefficient that is infinite on the other side, or NaN.

        Its column becomes an offset, which needs that no other column is orthogonalised against it.
        """
        likelihood, scaling = self.model.likelihood, self.model.scaling
        if index in scaling.dense_row_indices or index in self.model.term_structure.intercepts:
            return math.nan
        column = likelihood.design.get_column(likelihood.layout.column[index])
        others = likelihood.select_parameters(
            np.delete(range(likelihood.parameter_count), index).tolist()
        )

        def compute_excess(distance: float) -> float:
            offset = side * distance * column + (0 if others.offset is None else others.offset)
            fixed = maximize_likelihood(replace(others, offset=offset))
            return 2 * (self.log_likelihood - self.refit(fixed, self.model.random_terms)) - z**2

        limit = profile.find_increasing_root(compute_excess)
        return float(side * limit * scaling.diagonal[index])

    def _compare_with_columns(self, indices: Sequence[int]) -> tuple[float, int]:
        """Return the changes in deviance and rank if only these fixed effects remain."""
        fixed = maximize_likelihood(self.model.likelihood.select_parameters(indices))
        value = self.refit(fixed, self.model.random_terms)
        return 2 * (self.log_likelihood - value), self.estimate.rank - fixed.rank

    @cached_property
    def _null_log_likelihood(self) -> float:
        structure = self.model.term_structure
        deviance = self._compare_with_columns(structure.intercepts)[0] if structure.slopes else 0
        return self.log_likelihood - deviance / 2

    def _compute_criteria(self) -> FitCriteria:
        response, value = self.model.likelihood.response, self.log_likelihood
        count = self.estimate.rank + self.covariance_parameter_count
        return FitCriteria(
            effective_df=count,
            df_resid=response.weight_sum * self.model.family.logit_count - count,
            aic=compute_criterion(response, "aic", value, count),
            bic=compute_criterion(response, "bic", value, count),
        )


def _add_random_terms(
    fixed: Estimate, terms: Sequence[RandomTerm], node_count: int | None
) -> MarginalMaximum:
    likelihood = MarginalLikelihood.from_estimate(fixed, terms)
    return maximize_marginal_likelihood(likelihood, fixed, node_count)


def _check_variation_within_groups(term: RandomTerm, likelihood: Likelihood) -> None:
    """Raise DataError if each group has one outcome, which makes the variance infinite."""
    if has_constant_outcomes(term, likelihood.response):
        raise UnidentifiedVarianceError(
            f"the outcome is constant within each level of {term.encoder.group!r}, so the variance"
            " between them has no finite estimate. Fit one row per level without this term, or use"
            " mcmc()"
        )
