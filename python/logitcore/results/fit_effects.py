"""The effects of a fit, by the delta method."""

from collections.abc import Collection
from typing import override

from logitcore.inference.delta_method import DeltaMethod
from logitcore.inference.estimand import Estimator
from logitcore.inference.population import TrainingPopulation
from logitcore.model import Model
from logitcore.results import fit_report
from logitcore.results.effects import RiskMethods
from logitcore.results.fit_estimates import FitEstimates


class FitEffects(FitEstimates, RiskMethods):
    """The methods of `Fit` that estimate effects."""

    @override
    def _build_estimator(self) -> Estimator:
        return DeltaMethod(self.spec, self._summary.coefficients)

    @override
    def _build_training_population(self, feature: str) -> TrainingPopulation:
        fitted = self.get_training_data(feature)
        fit_report.warn_if_crossing(fitted)
        return TrainingPopulation.from_model(fitted.model, fitted.compute_population_frequencies())

    @override
    def _get_model(self) -> Model | None:
        return None if self._training_data is None else self._training_data.model

    @override
    def _list_omitted_terms(self) -> Collection[str]:
        return set(self.terms).difference(self.spec.term_names)
