"""The statistics of a fit to a partitioned table."""

import operator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Never, Self, override

from logitcore.errors import ConvergenceWarning, warn
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.covariance import RobustCovariance
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.hypothesis_test import HypothesisTest
from logitcore.inference.likelihood_ratio import make_penalized_test, make_test
from logitcore.inference.prediction import Prediction
from logitcore.inference.row_diagnostics import RowDiagnostics, compute_discrimination_r2
from logitcore.model import Likelihood, ModelSpec
from logitcore.out_of_core.likelihood import Partition
from logitcore.out_of_core.maximum_likelihood import TableEstimate, maximize_table_likelihood
from logitcore.out_of_core.model import PartitionedData, PartitionedModel, make_refusal
from logitcore.out_of_core.totals import TableTotals


@dataclass(frozen=True, eq=False)
class FittedPartitionedModel(FittedModel, PartitionedData):
    """`model` has only the retained rows, so each method that reads rows is overridden."""

    table_estimate: TableEstimate = field(kw_only=True)

    @classmethod
    def from_estimate(cls, estimate: TableEstimate, robust: RobustCovariance | None = None) -> Self:
        return cls(estimate.model.retained, estimate.estimate, robust, table_estimate=estimate)

    @property
    @override
    def partitioned_model(self) -> PartitionedModel:
        return self.table_estimate.model

    @property
    @override
    def spec(self) -> ModelSpec:
        return self.partitioned_model.spec

    @property
    @override
    def totals(self) -> TableTotals:
        return self.partitioned_model.totals

    @cached_property
    @override
    def log_likelihood(self) -> float:
        return self.table_estimate.log_likelihood

    @override
    def get_header_fields(self) -> dict[str, str]:
        return self.partitioned_model.get_header_fields()

    @override
    def count_separated_rows(self) -> int:
        return round(self.table_estimate.statistics.separated_row_count)

    @override
    def compute_pearson_statistic(self) -> float:
        return self.table_estimate.statistics.pearson_statistic

    @override
    def count_crossing_rows(self) -> int:
        """Take a pass if the curves can cross, since a count cannot be extrapolated."""
        if not self.spec.family.can_cross:
            return 0
        task = partial(_count_crossing_rows, self.spec, self.coefficients)
        model = self.partitioned_model
        return int(model.reduce_likelihoods(task, operator.add, "Checking the curves"))

    @override
    def run_drop_tests(self, terms: list[int]) -> list[HypothesisTest]:
        if self.estimate.penalty is not None:
            raise make_refusal("drop1() under a penalty")
        return list(map(self._run_drop_test, terms))

    @override
    def compute_profile_limits(self, level: float) -> Never:
        raise make_refusal("method='profile'")

    @override
    def build_row_diagnostics(self, feature: str) -> Never:
        raise make_refusal(feature)

    @override
    def compute_population_frequencies(self) -> Never:
        raise make_refusal("an average over the training rows")

    def _run_drop_test(self, term: int) -> HypothesisTest:
        structure = self.spec.term_structure
        submodel = self.partitioned_model.restrict(structure.all_terms - {term})
        smaller = maximize_table_likelihood(submodel).estimate
        if not smaller.converged:
            name = structure.terms[term].name
            warn(f"the fit without {name} did not converge", ConvergenceWarning)
        deviance_change = 2 * (self.estimate.value - smaller.value)
        return make_test(deviance_change, self.estimate.rank - smaller.rank)

    @override
    def _run_null_test(self) -> HypothesisTest | None:
        if self.estimate.penalty is None or self.robust is not None:
            return super()._run_null_test()
        # A ridge does not penalise the intercept, so its null model is the unpenalised one.
        deviance = max(0, 2 * (self.estimate.value - self._null_log_likelihood))
        return make_penalized_test(deviance, len(self.spec.term_structure.slopes))

    @override
    def _build_null_likelihood(self) -> Likelihood:
        return self.totals.build_null_likelihood(super()._build_null_likelihood())

    @override
    def _compute_discrimination_r2(self) -> dict[str, float]:
        is_constant = RowDiagnostics(self.estimate, "Tjur's R²").has_constant_probability
        return compute_discrimination_r2(
            self.totals, self.table_estimate.statistics[2:], is_constant
        )


def _count_crossing_rows(spec: ModelSpec, coefficients: Coefficients, partition: Partition) -> int:
    design, offset = partition.build_original_design(), partition.data.offset
    return Prediction(spec, coefficients, design, offset).count_crossing_rows()
