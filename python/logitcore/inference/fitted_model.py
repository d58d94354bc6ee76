"""A model with its estimate: the statistics of a fit that need the training data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore._utils.distributions import compute_critical_value
from logitcore._utils.lazy_value import Lazy
from logitcore.formula.factors import NumericFactor
from logitcore.inference import likelihood_ratio
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.covariance import RobustCovariance
from logitcore.inference.estimate import Estimate
from logitcore.inference.hypothesis_test import HypothesisTest
from logitcore.inference.maximum_likelihood import maximize_likelihood
from logitcore.inference.prediction import Prediction
from logitcore.inference.profile_likelihood import ProfileLikelihood, compute_profile_intervals
from logitcore.inference.row_diagnostics import RowDiagnostics
from logitcore.inference.summary import FitCriteria, FitStatistics, FitSummary, StepwiseHistory
from logitcore.model import BinomialLikelihood, ConditionalLikelihood, Likelihood, Model, ModelSpec
from logitcore.model.response import ResponseTotals, compute_criterion

# With more separated indicator variables equal to 1 in a row, their pattern can identify that row.
_MAX_DISCLOSED_INDICATORS = 3


@dataclass(frozen=True, eq=False)
class FittedModel:
    model: Model
    estimate: Estimate
    robust: RobustCovariance | None = None
    history: StepwiseHistory | None = None
    prevalence: float | None = None  # of the population, if the sample is a case-control study

    def summarize(self) -> FitSummary:
        return FitSummary(
            self.spec,
            self.coefficients,
            self.estimate.converged,
            self.estimate.iterations,
            self.estimate.rank,
            self.history,
            self._count_separated_variables(),
            Lazy(self._compute_statistics),
            Lazy(self._compute_criteria),
            Lazy(self._compute_null_deviance),
            Lazy(self._compute_pseudo_r2),
            Lazy(self._run_null_test),
            settings=self._describe_settings(),
        )

    @property
    def spec(self) -> ModelSpec:
        return self.model.spec

    @property
    def totals(self) -> ResponseTotals:
        """The totals of the rows in the likelihood."""
        return self.model.likelihood.response

    def get_header_fields(self) -> dict[str, str]:
        return self.model.get_header_fields()

    @cached_property
    def model_based_coefficients(self) -> Coefficients:
        """The sample's coefficients, with the inverse of the information as their covariance."""
        return Coefficients.from_estimate(self.estimate, self.model.scaling)

    @cached_property
    def coefficients(self) -> Coefficients:
        coefficients = self.model_based_coefficients.apply_covariance(self.robust)
        if self.prevalence is None:
            return coefficients
        return coefficients.shift_intercept(self._compute_intercept_shift())

    @cached_property
    def log_likelihood(self) -> float:
        """The unpenalised log likelihood, without the binomial coefficients."""
        estimate, likelihood = self.estimate, self.estimate.likelihood
        if estimate.penalty is None:
            return estimate.value
        return likelihood.response.sum_rows(likelihood.compute_row_log_likelihoods(estimate.point))

    def compute_profile_limits(self, level: float) -> Floats:
        """Return a row of lower and upper limits per coefficient."""
        z = compute_critical_value(level)
        return compute_profile_intervals(self.estimate, self.model.scaling, self.coefficients, z)

    def build_row_diagnostics(self, feature: str) -> RowDiagnostics:
        return RowDiagnostics(self.estimate, feature, self.model.data.has_sampling_weights)

    def count_separated_rows(self) -> int:
        """Count the rows that a binomial model predicts perfectly."""
        separation = self.estimate.separation
        return int(np.count_nonzero(separation.signs)) if separation else 0

    def compute_pearson_statistic(self) -> float:
        return self.build_row_diagnostics("trials=").compute_pearson_statistic()

    def count_crossing_rows(self) -> int:
        model = self.model
        if not model.family.can_cross:
            return 0
        design, offset = model.build_original_design(), model.likelihood.offset
        return Prediction(model.spec, self.coefficients, design, offset).count_crossing_rows()

    def compute_population_frequencies(self) -> Floats | None:
        """Return the rows' frequencies, with the cases reweighted to `prevalence`."""
        response = self.model.likelihood.response
        if self.prevalence is None:
            return response.frequencies
        extra_cases = math.expm1(self._compute_intercept_shift()) * response.values
        return response.frequency_weights * (response.trial_counts + extra_cases)

    def run_drop_tests(self, terms: list[int]) -> list[HypothesisTest]:
        """Return the likelihood-ratio test of each of `terms` against the model without it."""
        if self.estimate.penalty is None:
            return likelihood_ratio.run_drop_tests(self.model, self.estimate, terms)
        return [self._run_penalized_test(self.model.term_structure.terms[k].columns) for k in terms]

    def _run_penalized_test(self, indices: Sequence[int]) -> HypothesisTest:
        """Test that the coefficients `indices` are 0, with the penalty of the full model.

        They are those of whole terms, and of all their children.
        """
        coefficients, deviance = self.model_based_coefficients, 0.0
        if indices := [j for j in indices if not coefficients.aliased[j]]:
            estimate, scaling = self.estimate, self.model.scaling
            assert estimate.penalty is not None
            if (value := estimate.penalty.maximize_without(estimate, indices)) is None:
                profile = ProfileLikelihood(estimate, scaling, coefficients, indices)
                deviance = profile.compute_deviance(np.zeros(len(indices)))
            else:
                deviance = float(np.maximum(0, 2 * (estimate.value - value)))
        return likelihood_ratio.make_penalized_test(deviance, len(indices))

    def _describe_settings(self) -> dict[str, str]:
        data, penalty = self.model.data, self.estimate.penalty
        totals = self.model.response if self.model.unconditional else self.totals
        weights = f"frequencies that add up to {totals.weight_sum:.10g}"
        weights = "sampling weights" if data.has_sampling_weights else weights
        settings = {
            "weights": data.weights is not None and weights,
            "trials": data.trials is not None and "by row",
            "survey design": data.survey and data.survey.format_description(),
            "standard errors": self.robust.label if self.robust else "model-based",
            "penalty": penalty and penalty.method_name,
            "population prevalence": self.prevalence,
        }
        return {subject: str(value or "none") for subject, value in settings.items()}

    def _compute_intercept_shift(self) -> float:
        assert self.prevalence is not None
        link, response = self.model.family.link, self.totals
        return link(self.prevalence) - link(response.event_count / response.observation_count)

    def _compute_statistics(self) -> FitStatistics:
        model, estimate, penalty = self.model, self.estimate, self.estimate.penalty
        response, value = self.totals, self.log_likelihood
        loglik = value + response.log_constant
        return FitStatistics(
            loglik=loglik,
            deviance=max(0.0, 2 * (response.saturated_log_likelihood - value)),
            penalized_loglik=loglik + penalty.evaluate(estimate, model.scaling)
            if penalty
            else None,
            ridge_constants=penalty.get_constants() if penalty else None,
        )

    def _compute_criteria(self) -> FitCriteria:
        model, estimate, penalty = self.model, self.estimate, self.estimate.penalty
        response, value = self.totals, self.log_likelihood
        effective_df = penalty.compute_effective_df(estimate) if penalty else estimate.rank
        df_resid = response.weight_sum * model.family.logit_count - effective_df
        if isinstance(model.likelihood, ConditionalLikelihood):
            df_resid -= len(model.likelihood.sets.codes)
        if model.data.has_sampling_weights and self.robust is not None:
            effective_df = self.robust.compute_effective_df(estimate.rank)
            df_resid = self.spec.nobs - estimate.rank
        if units := model.data.survey:
            df_resid = units.compute_residual_df(estimate.rank)
        return FitCriteria(
            effective_df=effective_df,
            df_resid=df_resid,
            aic=compute_criterion(response, "aic", value, effective_df),
            bic=compute_criterion(response, "bic", value, effective_df),
            design_df=units.design_df if units else None,
        )

    @cached_property
    def _null_log_likelihood(self) -> float:
        return maximize_likelihood(self._build_null_likelihood()).value

    def _build_null_likelihood(self) -> Likelihood:
        return self.model.likelihood.select_parameters(self.model.term_structure.intercepts)

    def _compute_null_deviance(self) -> float:
        saturated_value = self.totals.saturated_log_likelihood
        return 2 * (saturated_value - self._null_log_likelihood)

    def _compute_pseudo_r2(self) -> dict[str, float]:
        value, null_value = self.log_likelihood, self._null_log_likelihood
        observation_count = self.totals.observation_count
        cox_snell = -math.expm1(2 * (null_value - value) / observation_count)
        r2 = {
            "mcfadden": 1 - value / null_value,
            "cox_snell": cox_snell,
            "nagelkerke": cox_snell / -math.expm1(2 * null_value / observation_count),
        }
        if not isinstance(self.model.likelihood, BinomialLikelihood):
            return r2 | {"tjur": math.nan, "pearson": math.nan}
        return r2 | self._compute_discrimination_r2()

    def _compute_discrimination_r2(self) -> dict[str, float]:
        return RowDiagnostics(self.estimate, "Tjur's R²").compute_discrimination_r2()

    def _run_null_test(self) -> HypothesisTest | None:
        term_structure = self.model.term_structure
        if self.robust is not None:
            return None
        if self.estimate.penalty is not None:
            return self._run_penalized_test(term_structure.slopes)
        deviance_change = 2 * (self.log_likelihood - self._null_log_likelihood)
        df = self.estimate.rank - len(term_structure.intercepts)
        return likelihood_ratio.make_test(deviance_change, df)

    def _count_separated_variables(self) -> int:
        """Count the numeric variables that have a separated column.

        Indicators count only if many of them are 1 in the same row, as a document's words are.
        """
        if self.estimate.separation is None:
            return 0
        model, encoder = self.model, self.model.data.encoder
        columns = np.unique(model.spec.layout.column[self.coefficients.separated])
        specs, is_indicator = encoder.layout.column_specs, model.is_indicator[columns]
        indicators = [
            j
            for j in columns[is_indicator].tolist()
            if len(specs[j]) == 1 and specs[j][0][0] not in encoder.categorical_factors
        ]
        design = model.build_original_design() if model.unconditional else model.likelihood.design
        counts = design.select_columns(indicators).matvec(np.ones(len(indicators)))
        if counts.max() <= _MAX_DISCLOSED_INDICATORS:
            columns = columns[~is_indicator]
        factors = [encoder.factors[name] for j in columns for name, _ in specs[j]]
        return len({x for f in factors if isinstance(f, NumericFactor) for x in f.coding.variables})
