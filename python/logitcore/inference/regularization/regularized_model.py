"""A model with its lasso or elastic net estimate."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.sparse import SparseRows
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.covariance_factor import CovarianceFactor
from logitcore.inference.estimate import Estimate
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.hypothesis_test import HypothesisTest
from logitcore.inference.regularization.problem import TOLERANCE, PathProblem, Solutions
from logitcore.inference.regularization.summaries import (
    Candidates,
    RegularizedSummary,
    Selection,
    ValidationCurve,
)
from logitcore.inference.summary import FitCriteria, FitStatistics
from logitcore.model import Model

NO_COVARIANCE = CovarianceFactor.make_unavailable(
    "a fit with Lasso, ElasticNet or Ridge('cv') has no standard errors, intervals, tests, AIC or"
    " BIC, as its estimates are biased and were selected on the same rows; compare models with"
    " cross_validate(), or refit the selected terms on other rows"
)
UNDEFINED_NULL_TEST = HypothesisTest("Likelihood-ratio test", math.nan, 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class RegularizedModel(FittedModel):
    """`model` has only the terms with a nonzero coefficient."""

    values: Floats  # in original units, with exact zeros and bounds
    penalty_value: float  # on the scale of the log likelihood
    active_bounds: dict[str, str]
    candidates: Candidates
    selection: Selection

    @classmethod
    def from_problem(
        cls, problem: PathProblem, strength: float, curve: ValidationCurve | None = None
    ) -> Self:
        strengths, full = np.array([strength]), problem.model
        solutions = problem.solve(strengths, TOLERANCE)
        problem.check_finite_solution(solutions, strengths)
        model, parameters = restrict_to_nonzero(full, solutions.coefficients)
        all_values = solutions.coefficients.toarray()[0]
        values = all_values[parameters]
        estimate = Estimate(
            model.likelihood,
            model.scaling.to_standardized_scale(values),
            NO_COVARIANCE,
            float(solutions.log_likelihoods[0]),
            bool(solutions.converged[0]),
            int(solutions.iteration_counts[0]),
        )
        candidates = list_candidates(full)
        selected = tuple([candidates.term_names[k] for k in problem.find_selected_terms(solutions)])
        return cls(
            model,
            estimate,
            values=values,
            penalty_value=strength * _sum_penalties(problem, solutions),
            active_bounds=problem.bounds.describe_active(all_values, full.names),
            candidates=candidates,
            selection=Selection(strength, problem.l1_ratio, selected, curve),
        )

    def summarize(self) -> RegularizedSummary:
        return RegularizedSummary(
            **vars(super().summarize()),
            active_bounds=self.active_bounds,
            candidates=self.candidates,
            selection=self.selection,
        )

    @cached_property
    def model_based_coefficients(self) -> Coefficients:
        return Coefficients.from_values(self.values, NO_COVARIANCE)

    def _compute_statistics(self) -> FitStatistics:
        statistics, selection = super()._compute_statistics(), self.selection
        constants = None
        if selection.l1_ratio == 0:
            k = selection.strength * self.model.likelihood.response.observation_count
            constants = np.full(len(self.model.term_structure.slopes), k)
        penalized = statistics.loglik - self.penalty_value
        return statistics._replace(penalized_loglik=penalized, ridge_constants=constants)

    def _compute_criteria(self) -> FitCriteria:
        return FitCriteria(math.nan, math.nan, math.nan, math.nan)

    def _run_null_test(self) -> HypothesisTest:
        return UNDEFINED_NULL_TEST


def list_candidates(model: Model) -> Candidates:
    return Candidates(model.data.encoder.names, tuple(model.spec.term_names))


def restrict_to_nonzero(model: Model, coefficients: SparseRows) -> tuple[Model, Indices]:
    """Return the model of the terms that have a nonzero coefficient, and its parameter indices."""
    structure = model.term_structure
    nonzero = set(np.flatnonzero(np.bincount(coefficients.indices)).tolist())
    terms = [k for k, term in enumerate(structure.terms) if not nonzero.isdisjoint(term.columns)]
    if not (terms or structure.intercepts):  # A model needs a column.
        terms = [0]
    if len(terms) == len(structure.terms):
        return model, np.arange(len(structure.names))
    return model.restrict(terms), np.array(structure.get_column_indices(terms))


def _sum_penalties(problem: PathProblem, solutions: Solutions) -> float:
    """Return the penalty at unit strength, times the number of observations."""
    point = solutions.coordinates.toarray()[0]
    factors = problem.coefficient_factors
    point, ratio = point[: len(factors)], problem.l1_ratio
    total = (factors * (ratio * np.abs(point) + (1 - ratio) / 2 * point**2)).sum()
    return float(total * problem.model.likelihood.response.observation_count)
