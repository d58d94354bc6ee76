"""Conversions of the classifier's inputs, parameters and result."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from logitcore.data import arrow, polars
from logitcore.data.table import read_vector
from logitcore.data.text import make_spelling_key
from logitcore.data.values import CategoricalColumn, normalize_label
from logitcore.inference.covariance_factor import CovarianceFactor
from logitcore.inference.regularization.penalties import SeparablePenalty
from logitcore.priors import Prior
from logitcore.results import Fit
from logitcore.results.constrained_fit import ConstrainedFit

MAX_PICKLED_COVARIANCE_SIZE = 1000
_SPARSE_FORMATS = ("csr", "csc")


def copy_without_covariance(result: Fit) -> Fit:
    try:
        fitted = result.get_training_data("pickling")
    except ValueError:  # It was unpickled, so it has none.
        return result
    if fitted.robust is not None or isinstance(result, ConstrainedFit):
        return result
    factor = CovarianceFactor.make_unavailable(
        "standard errors and intervals are unavailable, as the pickle of a classifier with over"
        f" {MAX_PICKLED_COVARIANCE_SIZE:,} coefficients omits the covariance; pickle result_"
    )
    estimate = replace(fitted.estimate, covariance_factor=factor)
    return Fit.from_fitted_model(replace(fitted, estimate=estimate))


def get_array_checks(allows_nan: bool) -> dict[str, Any]:
    finiteness = "allow-nan" if allows_nan else True
    return {"dtype": np.float64, "accept_sparse": _SPARSE_FORMATS, "ensure_all_finite": finiteness}


def as_frame(X: object) -> pd.DataFrame | None:
    frame = polars.as_pandas(arrow.as_pandas(X))
    return frame if isinstance(frame, pd.DataFrame) else None


def resolve_nested_params(owner: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Return `params` without `name__key` entries, which become changed copies of `name`."""
    resolved = {key: value for key, value in params.items() if "__" not in key}
    for name in {key.partition("__")[0] for key in params.keys() - resolved.keys()}:
        prior: Any = resolved.get(name, getattr(owner, name, None))
        prefix = f"{name}__"
        nested = {
            key.removeprefix(prefix): x for key, x in params.items() if key.startswith(prefix)
        }
        known_keys = (
            prior.get_params(deep=False) if isinstance(prior, Prior | SeparablePenalty) else {}
        )
        if unknown := [key for key in nested if key.partition("__")[0] not in known_keys]:
            raise ValueError(f"invalid parameter {prefix + unknown[0]!r} for {name}={prior!r}")
        resolved[name] = replace(prior, **resolve_nested_params(prior, nested))
    return resolved


def get_declared_order(y: object) -> Any:
    """Return the categories of an ordered pandas, polars or Arrow outcome, and otherwise None."""
    if isinstance(dtype := getattr(y, "dtype", None), pd.CategoricalDtype):
        return dtype.categories if dtype.ordered else None  # These labels are not normalised.
    labels = None if y is None else read_vector(y, "y")
    return labels.levels if isinstance(labels, CategoricalColumn) and labels.is_ordered else None


def make_distinct_labels(classes: list[Any]) -> list[Any]:
    """Return `classes`, indexed and quoted if label normalisation could alter or merge any."""
    if not isinstance(classes[0], str):
        return classes
    is_unchanged = all(label and normalize_label(label) == label for label in classes)
    if is_unchanged and len(set(map(make_spelling_key, classes))) == len(classes):
        return classes
    return [f"{index}: {label!a}" for index, label in enumerate(classes)]
