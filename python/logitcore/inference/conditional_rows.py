"""The fitted probabilities and residuals of a conditional fit."""

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore.inference.fitted_model import FittedModel
from logitcore.model import ConditionalLikelihood


def compute_conditional_residuals(fitted: FittedModel, kind: str) -> Floats:
    """Return each used row's event rate minus its mean given the set's number of events.

    It is 0 in an uninformative set, and in a separated row.
    """
    if kind != "response":
        raise ValueError(
            f"{kind} residuals are not defined with strata=, as the likelihood has no term per"
            " row; use type='response'"
        )
    likelihood = fitted.estimate.restrict_likelihood_to_limit()
    assert isinstance(likelihood, ConditionalLikelihood)
    scores = likelihood.density.compute_scores(fitted.estimate.point, likelihood.threads)
    if (frequencies := likelihood.response.frequencies) is not None:
        scores /= frequencies
    residuals = np.zeros(fitted.model.spec.nobs)
    residuals[likelihood.sets.rows] = scores
    return residuals


def compute_conditional_probabilities(fitted: FittedModel) -> Floats:
    """Return each input row's event probability given its set's number of events; NaN if unused."""
    data, response = fitted.model.data, fitted.model.response
    residuals = compute_conditional_residuals(fitted, "response")
    probabilities = np.full(len(data.input_index), np.nan)
    rows = slice(None) if data.rows is None else data.rows
    probabilities[rows] = (response.values / response.trial_counts - residuals).clip(0, 1)
    return probabilities
