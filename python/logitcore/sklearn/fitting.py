"""The classifier's call of a model function: its levels, its penalty and its fallback."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from logitcore._utils.array_types import Indices
from logitcore.estimation.regularization import as_separable_penalty
from logitcore.estimation.separation_fallback import (
    diagnose_wide_array,
    fit_under_default_prior,
    fit_with_separation_fallback,
)
from logitcore.inference.regularization.penalties import Lasso, SeparablePenalty
from logitcore.model import ModelOptions
from logitcore.sklearn.conversions import make_distinct_labels
from logitcore.studies.methods import METHODS_BY_NAME

BAYESIAN_METHODS = ("laplace", "mcmc", "rjmcmc")
ORDINAL_FAMILIES = ("cumulative", "adjacent")


def fit_by_method(method: str, X: Any, outcome: object, codes: Indices, keywords: Any) -> Any:
    """Return a result with finite coefficients, unless `keywords` has bounds."""
    fit_model = partial(METHODS_BY_NAME[method], X, outcome, **keywords)
    # The fallback under separation would ignore bounds.
    if method in BAYESIAN_METHODS or "bounds" in keywords:
        return fit_model()
    weights = keywords.get("frequency_weights")
    if (
        method == "ml"
        and keywords.keys() <= ModelOptions.__optional_keys__  # no penalty or robust errors
        and keywords.get("family") not in ORDINAL_FAMILIES
        and (weights is None or weights.shape == codes.shape)
        and (cause := diagnose_wide_array(X, codes, weights))
    ):
        return fit_under_default_prior(X, outcome, keywords, cause)
    return fit_with_separation_fallback(fit_model)


def build_cv_penalty(
    method: str, random_state: Any, keywords: dict[str, Any], codes: Indices
) -> SeparablePenalty | None:
    """Return a penalty whose random folds keep weighted rows whole, if the model needs one.

    A whole-number weight is no count here, so a row's copies must not validate one another.
    """
    penalty = Lasso() if method == "lasso" else as_separable_penalty(keywords.get("penalty"))
    if penalty is None or penalty.strength != "cv":
        return None
    if method == "lasso" and random_state is not None:
        penalty = replace(penalty, seed=check_random_state(random_state).randint(2**31))
    if "frequency_weights" not in keywords or not isinstance(penalty.folds, Integral):
        return penalty if method == "lasso" else None
    order = np.lexsort((np.random.default_rng(penalty.seed).random(len(codes)), codes))
    return replace(penalty, folds=order.argsort() % int(penalty.folds))


def order_levels(
    classes: list[Any], family: str | None, order: Any, codes: Indices, weights: Any
) -> list[Hashable] | None:
    """Return the labels of classes with nonzero weight, or None if an order is missing."""
    is_used = np.ones(len(classes), dtype=bool)
    if weights is not None and weights.shape == codes.shape:
        is_used = np.bincount(codes, weights != 0) > 0
    label_by_class = dict(
        compress(zip(classes, make_distinct_labels(classes), strict=True), is_used)
    )
    if order is not None:
        return [label_by_class[value] for value in order if value in label_by_class]
    needs_order = family in ORDINAL_FAMILIES and len(classes) > 2
    return None if needs_order and isinstance(classes[0], str) else [*label_by_class.values()]
