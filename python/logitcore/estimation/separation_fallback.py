"""Frequentist fits with finite coefficients, for callers that must score every row."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.report import format_list
from logitcore.data.sparse import is_sparse
from logitcore.errors import AliasWarning, BiasWarning, SeparationWarning, collect_warnings, warn
from logitcore.estimation.fit import build_fit
from logitcore.inference.covariance import estimate_covariance
from logitcore.inference.estimate import Estimate
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.penalties.ridge import RidgePenalty
from logitcore.model import MatrixUse, MethodTraits, Model, ModelOptions
from logitcore.model.size_limits import MAX_DENSE_COEFFICIENTS
from logitcore.priors.ridge import Shrinkage
from logitcore.results import Fit

# Up to this many coefficients, a failed attempt at maximum likelihood takes little time.
_MAX_NARROW_COEFFICIENTS = 200
_CONSEQUENCE = "so the classifier uses the posterior mode under the default prior."


def fit_with_separation_fallback(fit_model: Callable[[], Fit]) -> Fit:
    """Under separation, replace the infinite estimate with the mode under the default prior."""
    with collect_warnings() as warnings:
        result = fit_model()
    for warning in warnings:
        is_superseded = isinstance(warning, SeparationWarning | AliasWarning | BiasWarning)
        if not (result.separated and is_superseded):
            warn(str(warning), type(warning))
    if not result.separated:
        return result
    names = format_list(result.separated)
    cause = f"Separation makes the maximum likelihood estimate of {names} infinite"
    warn(f"{cause}, {_CONSEQUENCE}", SeparationWarning)
    fitted = result.get_training_data("a refit")
    estimate, robust = _find_default_mode(fitted.model), fitted.robust
    robust = robust and estimate_covariance(estimate, fitted.model.data, robust.kind)
    return build_fit(replace(fitted, estimate=estimate, robust=robust))


def fit_under_default_prior(X: object, y: object, options: ModelOptions, cause: str) -> Fit:
    """Return the mode without an attempt at maximum likelihood, which `cause` rules out."""
    model = Model.build(X, y, options, MethodTraits(matrix_use=MatrixUse.CHECKED))
    warn(f"{cause}, {_CONSEQUENCE}", SeparationWarning)
    return build_fit(FittedModel(model, _find_default_mode(model), None))


def diagnose_wide_array(X: Any, codes: Indices, weights: Floats | None) -> str | None:
    """Return why a wide array has no usable maximum likelihood estimate, if that is quick to tell.

    `codes` are the rows' classes, each of which but the first has its own slopes.
    """
    rows = np.arange(len(codes)) if weights is None else np.flatnonzero(weights)
    classes = np.unique(codes[rows])
    if (coefficient_count := X.shape[1] * (len(classes) - 1)) <= _MAX_NARROW_COEFFICIENTS:
        return None
    if X.shape[1] >= len(rows):
        return f"X has {X.shape[1]:,} columns for {len(rows):,} rows, which separate the classes"
    if coefficient_count > MAX_DENSE_COEFFICIENTS:
        return f"{coefficient_count:,} slopes are too many for maximum likelihood"
    if is_sparse(X):
        # A column of one sign that is zero throughout a class separates that class.
        indicators = np.zeros((len(codes), len(classes)))
        indicators[rows] = codes[rows, None] == classes
        positive, negative = (X.T > 0) @ indicators, (X.T < 0) @ indicators
        has_one_sign = positive.any(axis=1) != negative.any(axis=1)
        if count := np.count_nonzero(has_one_sign & ~(positive + negative).all(axis=1)):
            return f"Separation makes the maximum likelihood estimate of {count:,} columns infinite"
    return None


def _find_default_mode(model: Model) -> Estimate:
    return RidgePenalty(Shrinkage.from_default_prior(model)).maximize(model.likelihood)
