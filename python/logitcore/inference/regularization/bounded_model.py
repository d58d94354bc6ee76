"""Maximum likelihood within bounds.

The path solver finds the coefficients that are at a bound. The others are then an ordinary fit with
those held fixed, which gives their covariance and treats aliasing and separation.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy from scipy import linalg, sparse

from logitcore._utils.array_types import Floats, Mask
from logitcore._utils.sparse import SparseColumns
from logitcore.errors import DataError
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.covariance import estimate_covariance
from logitcore.inference.covariance_factor import CovarianceFactor
from logitcore.inference.estimate import Estimate
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.hypothesis_test import HypothesisTest
from logitcore.inference.maximum_likelihood import maximize_likelihood
from logitcore.inference.rank import ColumnSpace
from logitcore.inference.regularization.bounds import Bounds
from logitcore.inference.regularization.problem import TOLERANCE, PathProblem
from logitcore.inference.regularization.regularized_model import UNDEFINED_NULL_TEST
from logitcore.inference.regularization.summaries import BoundedSummary
from logitcore.inference.summary import FitCriteria
from logitcore.model import Model
from logitcore.model.response import compute_criterion

# The two solvers' log likelihoods must agree to this relative error.
_MAX_DISAGREEMENT = 1e-6
# A longer Newton step on the standardised scale shows that a multinomial estimate is diverging.
_MAX_REMAINING_STEP = 1e-3
# A contrast's error is NaN if it depends on fixed coefficients alone: see `single_unit_factor`.
_FIXED_MARKER_SCALE = 1e-30


@dataclass(frozen=True, eq=False, kw_only=True)
class BoundedModel(FittedModel):
    bounds: Bounds
    fixed_values: Floats  # in original units; NaN for a coefficient that is not at a bound
    origin: Floats  # in original units; `estimate` is relative to it
    fixed_count: int = 0  # the part of `estimate.rank` that is not estimated

    @classmethod
    def from_problem(cls, problem: PathProblem, covariance_kind: str | None) -> Self:
        model, bounds = problem.model, problem.bounds
        solutions = problem.solve(np.zeros(1), TOLERANCE)
        values, value = solutions.coefficients.toarray()[0], float(solutions.log_likelihoods[0])
        fixed_values = np.where(bounds.find_active(values), values, np.nan)
        if model.family.is_binomial:
            fitted = cls._refit_binomial(model, bounds, fixed_values)
        else:
            fitted = cls._refit_multinomial(model, bounds, fixed_values, values)
        agrees = abs(fitted.estimate.value - value) <= _MAX_DISAGREEMENT * (1 + abs(value))
        estimate = replace(fitted.estimate, converged=fitted.estimate.converged and agrees)
        robust = estimate_covariance(estimate, model.data, covariance_kind)
        return replace(fitted, estimate=estimate, robust=robust)

    @classmethod
    def _refit_binomial(cls, model: Model, bounds: Bounds, fixed_values: Floats) -> Self:
        """An estimate that is infinite or aliased can violate a bound, and is then fixed too."""
        while True:
            estimate, origin = _maximize_with_fixed_values(model, fixed_values)
            fitted = cls(model, estimate, bounds=bounds, fixed_values=fixed_values, origin=origin)
            coefficients = fitted.model_based_coefficients
            values = np.where(coefficients.aliased, 0, coefficients.values)
            if not (is_violated := (values < bounds.lower) | (values > bounds.upper)).any():
                return fitted
            clipped = values.clip(bounds.lower, bounds.upper)
            fixed_values = np.where(is_violated, clipped, fixed_values)

    @classmethod
    def _refit_multinomial(
        cls, model: Model, bounds: Bounds, fixed_values: Floats, values: Floats
    ) -> Self:
        """A logit has no offset of its own, so the solver's point is used as it is."""
        likelihood, is_fixed = model.likelihood, ~np.isnan(fixed_values)
        if not is_fixed.any():
            fitted = cls._refit_without_bounds(model, bounds)
            if fitted is not None:
                return fitted
        point = model.scaling.to_standardized_scale(values)
        basis = _build_free_basis(model, is_fixed).toarray()
        value, score, information = likelihood.differentiate(point)
        try:
            lower = np.linalg.cholesky(basis.T @ information @ basis)
            factor = linalg.solve_triangular(lower, basis.T, lower=True).T
            pivots = lower.diagonal() ** 2 / np.square(lower).sum(axis=1)
            step = np.abs(factor @ (score @ factor)).max(initial=0)
        except np.linalg.LinAlgError:
            factor, pivots, step = basis, np.zeros(1), np.inf
        if step > _MAX_REMAINING_STEP or pivots.min(initial=1) < TOLERANCE:
            raise DataError(
                "the multinomial estimate within these bounds is infinite or not unique, because of"
                " separation or aliasing; drop the columns that fit() names without bounds, or add"
                " a penalty such as ElasticNet(1e-4, l1_ratio=0)"
            )
        estimate = Estimate(likelihood, point, CovarianceFactor.from_parts(factor), value, True, 1)
        return cls(
            model,
            estimate,
            bounds=bounds,
            fixed_values=fixed_values,
            origin=np.zeros(len(point)),
            fixed_count=int(is_fixed.sum()),
        )

    @classmethod
    def _refit_without_bounds(cls, model: Model, bounds: Bounds) -> Self | None:
        """Return the ordinary fit, if each bounded coefficient has a value within its bounds."""
        zeros, estimate = np.zeros(len(bounds.lower)), maximize_likelihood(model.likelihood)
        fitted = cls(model, estimate, bounds=bounds, fixed_values=zeros + np.nan, origin=zeros)
        values = fitted.model_based_coefficients.values
        is_inside = (bounds.lower <= values) & (values <= bounds.upper)
        return fitted if is_inside[bounds.is_bounded].all() else None

    @property
    def is_fixed(self) -> Mask:
        return ~np.isnan(self.fixed_values)

    def summarize(self) -> BoundedSummary:
        summary, coefficients = super().summarize(), self.coefficients
        scales = _FIXED_MARKER_SCALE * np.abs(self.model.scaling.diagonal)
        markers = coefficients.build_zero_contrasts(np.flatnonzero(self.is_fixed).tolist()) * scales
        unestimated = np.hstack([coefficients.single_unit_factor, markers.T])
        changes: dict[str, Any] = {
            "coefficients": replace(coefficients, single_unit_factor=unestimated),
            "rank": summary.rank - self.fixed_count,
        }
        active_bounds = self.bounds.describe_active(self.fixed_values, self.model.names)
        return BoundedSummary(**vars(summary) | changes, active_bounds=active_bounds)

    @cached_property
    def model_based_coefficients(self) -> Coefficients:
        free = Coefficients.from_estimate(self.estimate, self.model.scaling)
        if not (is_fixed := self.is_fixed).any():
            return free
        values, finite_values = (
            np.where(is_fixed, self.fixed_values, x + self.origin)
            for x in (free.values, free.finite_values)
        )
        factor = free.covariance_factor.to_dense("bounds=") * ~is_fixed[:, None]
        return replace(
            free,
            values=values,
            finite_values=finite_values,
            covariance_factor=CovarianceFactor.from_parts(factor),
        )

    def run_drop_tests(self, terms: list[int]) -> list[HypothesisTest]:
        """Raise ValueError if the maximum without one of `terms` is outside the bounds."""
        structure = self.model.term_structure
        for index in terms:
            smaller, values = (
                self.model.restrict(kept := structure.all_terms - {index}),
                0 * self.origin,
            )
            coefficients = Coefficients.from_estimate(
                maximize_likelihood(smaller.likelihood), smaller.scaling
            )
            values[structure.get_column_indices(kept)] = coefficients.values
            if ((values < self.bounds.lower) | (values > self.bounds.upper)).any():
                name = structure.terms[index].name
                raise ValueError(
                    f"drop1() is undefined, as a bound is active without {name!r}; use wald_test()"
                )
        return super().run_drop_tests(terms)

    def _compute_criteria(self) -> FitCriteria:
        criteria, count = super()._compute_criteria(), self.fixed_count
        if not count:
            return criteria
        df = criteria.effective_df - count * (not self.model.data.has_sampling_weights)
        response, value = self.model.likelihood.response, self.log_likelihood
        aic, bic = (compute_criterion(response, name, value, df) for name in ("aic", "bic"))
        return FitCriteria(df, criteria.df_resid + count, aic, bic, criteria.design_df)

    def _run_null_test(self) -> HypothesisTest | None:
        if self.robust is None and self.is_fixed.any():
            return UNDEFINED_NULL_TEST
        return super()._run_null_test()


def _build_free_basis(model: Model, is_fixed: Mask) -> SparseColumns:
    """Return the directions of the stored coefficients that keep the fixed original ones."""
    scaling = model.scaling
    basis = sparse.eye_array(len(is_fixed), format="lil")
    for index, row in zip(scaling.dense_row_indices, scaling.dense_rows, strict=True):
        if is_fixed[index]:  # An intercept, which compensates for the centring.
            basis[[index]] = -row
    return basis.tocsc()[:, np.flatnonzero(~is_fixed)]


def _maximize_with_fixed_values(model: Model, fixed_values: Floats) -> tuple[Estimate, Floats]:
    """Return a binomial estimate relative to an origin, and that origin in original units."""
    likelihood, scaling, is_fixed = model.likelihood, model.scaling, ~np.isnan(fixed_values)
    if not is_fixed.any():
        return maximize_likelihood(likelihood), np.zeros(len(is_fixed))
    origin, free = np.nan_to_num(fixed_values), np.flatnonzero(~is_fixed)
    point, basis = scaling.to_standardized_scale(origin), _build_free_basis(model, is_fixed)
    if likelihood.has_intercept and is_fixed[0] and len(free):
        reduced = likelihood.transform(basis.toarray())
    else:
        reduced = likelihood.select_parameters(free.tolist())
        if likelihood.has_intercept and len(free):  # The offset stays centred.
            point[0] = 0
            origin = scaling.to_original_scale(point)
    estimate = maximize_likelihood(
        replace(reduced, offset=likelihood.compute_logits(point).values[:, 0])
    )
    aliased, null_basis = np.zeros(len(is_fixed), dtype=bool), basis[:, :0]
    if (space := estimate.space) is not None:
        aliased[free] = space.aliased
        basis, null_basis = (basis @ space.basis).tocsc(), (basis @ space.null_basis).tocsc()
    space = ColumnSpace(aliased, basis, null_basis, likelihood.rounding_errors)
    return replace(estimate, space=space), origin
