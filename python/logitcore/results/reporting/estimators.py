"""Estimates, intervals and tests of a table's contrasts, from a fit or from a posterior."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, override

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore._utils.distributions import compute_t_quantiles
from logitcore._utils.validation import check_choice, check_fraction
from logitcore.bayes.summary import (
    ModelAverageSummary,
    PosteriorSummary,
    compute_tail_probabilities,
)
from logitcore.inference import wald
from logitcore.inference.covariance import estimate_covariance
from logitcore.inference.estimability import Functionals
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.maximum_likelihood import maximize_likelihood
from logitcore.inference.penalties.firth import FirthPenalty
from logitcore.inference.regularization.summaries import BoundedSummary, RegularizedSummary
from logitcore.inference.summary import FitSummary
from logitcore.mixed.fitted_model import FittedMixedModel
from logitcore.model import ModelSpec
from logitcore.results.reporting.sections import Contrast

METHOD_CHOICES = ("auto", "wald", "profile")
_MAX_PROFILED_COUNT = 100  # for "auto", as each coefficient costs about five fits
_BATCH_SIZE = 256  # contrasts in one dense matrix


class Interval(NamedTuple):
    """On the link scale. A value that the data do not determine is NaN."""

    estimate: float
    lower: float
    upper: float
    note: str = ""


class TermTest(NamedTuple):
    value: float  # a p-value or an inclusion probability; NaN if there is none
    note: str = ""


class TableEstimator(ABC):
    """Its contrasts are of the parameters."""

    spec: ModelSpec
    level: float
    converged: bool
    interval_name: str | None  # None without intervals
    test_name: str | None  # None without a column of tests
    qualifier = ""  # a prefix for the name of the estimates

    @abstractmethod
    def estimate_contrasts(
        self, contrasts: Sequence[Contrast], *, checks_estimability: bool = True
    ) -> list[Interval]:
        """Without `checks_estimability`, the coefficients of aliased columns count as 0."""

    @abstractmethod
    def test_terms(
        self, terms: Sequence[int], parameters: Sequence[int], contrasts: Sequence[Contrast]
    ) -> TermTest:
        """Test that `parameters`, which belong to `terms`, are 0, or else `contrasts`, if any."""

    @abstractmethod
    def generate_notes(self) -> Iterator[str]: ...

    def _build_matrix(self, contrasts: Sequence[Contrast]) -> Floats:
        matrix = np.zeros((len(contrasts), len(self.spec.names)))
        for row, contrast in zip(matrix, contrasts, strict=True):
            row[list(contrast)] = list(contrast.values())
        return matrix


class FitTableEstimator(TableEstimator):
    def __init__(
        self, summary: FitSummary, fitted: FittedModel | None, level: float, method: str
    ) -> None:
        check_choice("method", method, METHOD_CHOICES)
        self.spec, self.level = summary.spec, check_fraction("level", level)
        self.converged = summary.converged
        self._summary, self._fitted = summary, fitted
        self._coefficients = coefficients = summary.coefficients
        has_errors = coefficients.covariance_factor.unavailable_reason is None
        self.interval_name, self.test_name = ("CI", "p") if has_errors else (None, None)
        self._is_firth, is_shrunken = self._classify_penalty()
        self.qualifier = "Penalised " * is_shrunken
        self._has_likelihood_tests = fitted is not None and not (
            self.qualifier or coefficients.is_robust or isinstance(summary, BoundedSummary)
        )
        if method == "profile" and not self._has_likelihood_tests:
            raise ValueError(
                "method='profile' needs the training data, a model-based covariance, no bounds, and"
                " no penalty other than Firth's; use method='wald'"
            )
        is_preferred = self._is_firth and len(self.spec.names) <= _MAX_PROFILED_COUNT
        self._uses_profile = method == "profile" or (
            method == "auto" and is_preferred and self._has_likelihood_tests
        )
        active = summary.active_bounds if isinstance(summary, BoundedSummary) else {}
        self._bounded = {j for j, name in enumerate(self.spec.names) if name in active}

    def fit_crude_model(self, terms: Sequence[int]) -> FitTableEstimator | None:
        """Return the estimator of a fit of `terms` alone, or None if that fails."""
        assert self._fitted is not None
        crude = refit_terms(self._fitted, terms)
        method = "profile" if self._uses_profile else "wald"
        estimator = FitTableEstimator(crude.summarize(), crude, self.level, method)
        return estimator if estimator.converged else None

    @override
    def estimate_contrasts(
        self, contrasts: Sequence[Contrast], *, checks_estimability: bool = True
    ) -> list[Interval]:
        intervals: list[Interval] = []
        for batch in itertools.batched(contrasts, _BATCH_SIZE, strict=False):
            table = self._compute_wald_table(self._build_matrix(batch), checks_estimability)
            intervals += map(self._complete_interval, batch, table.tolist(), strict=True)
        return intervals

    @override
    def test_terms(
        self, terms: Sequence[int], parameters: Sequence[int], contrasts: Sequence[Contrast]
    ) -> TermTest:
        coefficients, structure = self._coefficients, self.spec.term_structure
        if self.test_name is None or self._bounded.intersection(parameters):
            return TermTest(math.nan)
        is_separated = coefficients.separated[parameters].any()
        if (
            (self._uses_profile or (is_separated and self._has_likelihood_tests))
            and terms[0] in self._droppable_terms
            and set(parameters) == set(structure.terms[terms[0]].columns)
        ):
            assert self._fitted is not None
            (test,) = self._fitted.run_drop_tests([terms[0]])
            return TermTest(test.p, "" if self._uses_profile else "likelihood-ratio p")
        # A test that omits the most extreme levels would understate the evidence.
        if is_separated or np.isnan(coefficients.standard_errors[parameters]).sum() > (
            coefficients.aliased[parameters].sum()
        ):
            return TermTest(math.nan)
        if len(parameters) == 1:
            p = float(self._estimable_pvalues[parameters[0]])
        elif contrasts:
            matrix = coefficients.restrict_to_testable(self._build_matrix(contrasts))
            p = wald.run_contrast_test(coefficients, matrix).p
        else:
            p = wald.run_zero_test(coefficients, parameters).p
        return TermTest(p, "Wald p" if self._uses_profile else "")

    @override
    def generate_notes(self) -> Iterator[str]:
        if self._is_firth:
            yield "The estimates maximise Firth's penalised likelihood."
        if self.interval_name is None:
            yield "The estimates are shrunken towards no effect, and have no intervals or tests."
        elif self._uses_profile:
            yield "Intervals are from the profile likelihood, and p from likelihood-ratio tests."
        else:
            kind = " on robust or design-based errors" * self._coefficients.is_robust
            yield f"Intervals and p-values are from Wald tests{kind}."
        if self._summary.history is not None:
            yield "The terms were selected on these rows, so the p-values are optimistic."

    def _classify_penalty(self) -> tuple[bool, bool]:
        """Return whether the penalty is Firth's, and whether it is one that shrinks."""
        statistics = self._summary.statistics.value
        is_ridge = statistics.ridge_constants is not None
        is_shrunken = is_ridge or isinstance(self._summary, RegularizedSummary)
        return statistics.penalized_loglik is not None and not is_shrunken, is_shrunken

    def _compute_wald_table(self, matrix: Floats, checks_estimability: bool) -> Floats:
        coefficients = self._coefficients
        estimates, margins = matrix @ coefficients.finite_values, np.full(len(matrix), np.nan)
        if (estimability := coefficients.contrast_estimability) and checks_estimability:
            functionals = Functionals.from_matrix(matrix)
            rows, signs = estimability.compute_limit_signs(functionals)
            estimates[rows] = signs * np.inf
            estimates[estimability.find_undetermined(functionals)] = np.nan
        elif estimability:
            with np.errstate(invalid="ignore"):
                estimates = np.where(matrix, matrix * coefficients.values, 0).sum(axis=1)
        if self.interval_name is not None:
            is_simple, errors = np.count_nonzero(matrix, axis=1) == 1, np.empty(len(matrix))
            rows, indices = matrix[is_simple].nonzero()
            weights = np.abs(matrix[is_simple][rows, indices])
            errors[is_simple] = weights * coefficients.standard_errors[indices]
            if not is_simple.all():  # Only these need a product with the covariance factor.
                errors[~is_simple] = coefficients.compute_errors(matrix[~is_simple])
            errors[~np.isfinite(estimates)] = np.nan
            df = coefficients.compute_df(matrix, errors > 0)
            margins = compute_t_quantiles(self.level, df) * errors
        return np.column_stack([estimates, estimates - margins, estimates + margins])

    def _complete_interval(self, contrast: Contrast, values: list[float]) -> Interval:
        """Substitute the profile limits, and explain what is missing."""
        (estimate, lower, upper), note = values, ""
        if self._uses_profile and len(contrast) == 1 and not math.isnan(estimate):
            ((index, weight),) = contrast.items()
            lower, upper = sorted((weight * self._profile_limits[index]).tolist())
        elif self._uses_profile and math.isfinite(estimate):
            note = "Wald interval"
        if not math.isfinite(estimate):
            is_separated = self._coefficients.separated[list(contrast)].any()
            note = "separation" if is_separated else "aliased"
        elif self._bounded.intersection(contrast):
            lower, upper, note = math.nan, math.nan, "at a bound"
        elif self.interval_name is not None and math.isnan(lower):
            note = "no standard error"
        return Interval(estimate, lower, upper, note)

    @cached_property
    def _estimable_pvalues(self) -> Floats:
        pvalues = self._coefficients.compute_pvalues()
        if (estimability := self._coefficients.contrast_estimability) is None:
            return pvalues
        functionals = Functionals.from_mask(np.ones(len(pvalues), dtype=bool))
        return np.where(estimability.find_estimable(functionals), pvalues, np.nan)

    @cached_property
    def _profile_limits(self) -> Floats:
        assert self._fitted is not None
        return self._fitted.compute_profile_limits(self.level)

    @cached_property
    def _droppable_terms(self) -> set[int]:
        structure = self.spec.term_structure
        return set(structure.list_droppable_terms(structure.all_terms))


class PosteriorTableEstimator(TableEstimator):
    """Its estimates are medians, which commute with the exponential, or else means."""

    interval_name = "CrI"

    def __init__(self, summary: PosteriorSummary, level: float, *, uses_mean: bool = False) -> None:
        self.spec, self.level = summary.spec, level
        self.converged = not summary.convergence_warnings
        self.test_name = (
            "Inclusion probability" if isinstance(summary, ModelAverageSummary) else None
        )
        self._summary, self._uses_mean = summary, uses_mean
        self._probabilities = [0.5, *compute_tail_probabilities(level)]

    @override
    def estimate_contrasts(
        self, contrasts: Sequence[Contrast], *, checks_estimability: bool = True
    ) -> list[Interval]:
        summary, intervals = self._summary, []
        quantiles, means = summary.compute_quantiles(self._probabilities), summary.compute_means()
        for contrast in contrasts:
            indices, weights = list(contrast), np.array(list(contrast.values()))
            if weights.tolist() == [1]:  # A Laplace approximation has these in closed form.
                median, lower, upper = quantiles[:, indices[0]]
            else:
                draws = summary.pooled_draws[:, indices] @ weights
                median, lower, upper = np.quantile(draws, self._probabilities)
            estimate = float(means[indices] @ weights if self._uses_mean else median)
            intervals.append(Interval(estimate, float(lower), float(upper)))
        return intervals

    @override
    def test_terms(
        self, terms: Sequence[int], parameters: Sequence[int], contrasts: Sequence[Contrast]
    ) -> TermTest:
        if not isinstance(self._summary, ModelAverageSummary):
            return TermTest(math.nan)
        return TermTest(float(self._summary.trace.indicators[..., terms].any(axis=-1).mean()))

    @override
    def generate_notes(self) -> Iterator[str]:
        yield "The estimates are medians, with equal-tailed credible intervals."
        if self.test_name is not None:
            yield "They average over all models, including those without the term."


def refit_terms(fitted: FittedModel, terms: Sequence[int]) -> FittedModel:
    """Fit `terms` alone. Only Firth's penalty is kept, as the others are tuned to all terms."""
    model, penalty = fitted.model.restrict(terms), fitted.estimate.penalty
    if isinstance(fitted, FittedMixedModel):
        return FittedMixedModel.fit(model, fitted.requested_node_count)
    maximize = penalty.maximize if isinstance(penalty, FirthPenalty) else maximize_likelihood
    estimate, kind = maximize(model.likelihood), fitted.robust.kind if fitted.robust else None
    return FittedModel(model, estimate, estimate_covariance(estimate, model.data, kind))
