"""The effects of a posterior, over its draws."""

from typing import override

from logitcore.bayes.estimator import PosteriorEstimator
from logitcore.bayes.mixed_estimator import MixedPosteriorEstimator
from logitcore.bayes.mixed_summary import MixedPosteriorSummary
from logitcore.bayes.summary import PosteriorSummary
from logitcore.inference.estimand import Estimator
from logitcore.inference.population import TrainingPopulation
from logitcore.model import Model
from logitcore.results.effects import RiskMethods
from logitcore.results.posterior_base import PosteriorBase


class PosteriorEffects[S: PosteriorSummary](PosteriorBase[S], RiskMethods):
    """The methods of `Posterior` that estimate effects."""

    @override
    def _build_estimator(self) -> Estimator:
        if isinstance(self._summary, MixedPosteriorSummary):
            return MixedPosteriorEstimator(self._summary)
        return PosteriorEstimator(self._summary)

    @override
    def _build_training_population(self, feature: str) -> TrainingPopulation:
        model = self.get_training_data(feature).model
        return TrainingPopulation.from_model(model, model.likelihood.response.frequencies)

    @override
    def _get_model(self) -> Model | None:
        return None if self._training_data is None else self._training_data.model
