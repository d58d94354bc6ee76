"""The result classes that the model functions return."""

from logitcore.inference.hypothesis_test import HypothesisTest
from logitcore.results.bounded_fit import BoundedFit
from logitcore.results.fit import Fit
from logitcore.results.mixed_fit import MixedFit
from logitcore.results.mixed_posterior import MixedPosterior
from logitcore.results.model_average import ModelAverage
from logitcore.results.pooled_fit import PooledFit
from logitcore.results.posterior import Posterior
from logitcore.results.regularization_path import RegularizationPath
from logitcore.results.regularized_fit import RegularizedFit

__all__ = [
    "BoundedFit",
    "Fit",
    "HypothesisTest",
    "MixedFit",
    "MixedPosterior",
    "ModelAverage",
    "PooledFit",
    "Posterior",
    "RegularizationPath",
    "RegularizedFit",
]
