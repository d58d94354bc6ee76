"""Conversion of arrays to labelled pandas objects. A binomial model's output axis is dropped."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore.inference.coefficients import Coefficients
from logitcore.model import Family, ModelSpec

# A Series, or for a polytomous family a DataFrame with a column per logit.
type ByCoefficient = Any
type Predictions = pd.Series[Any] | pd.DataFrame

_INTERVAL_COLUMNS = ("estimate", "lower", "upper")


def get_index(names: tuple[str, ...]) -> pd.Index:
    return _build_index(names).view()  # Renaming a view leaves the cache intact.


@lru_cache(maxsize=16)
def _build_index(names: tuple[str, ...]) -> pd.Index:
    """Building a string index takes about 20% of a small fit's time."""
    return pd.Index(names)


def build_series(spec: ModelSpec, values: Floats, name: str) -> "pd.Series[float]":
    return pd.Series(values, index=get_index(spec.names), name=name, copy=True)


def build_table(spec: ModelSpec, **columns: Floats) -> pd.DataFrame:
    shape = len(columns), len(spec.names)  # Either can be 0.
    values = np.array(list(columns.values()), dtype=float).reshape(shape).T
    return pd.DataFrame(values, get_index(spec.names), get_index(tuple(columns)), copy=False)


def build_wald_table(spec: ModelSpec, coefficients: Coefficients, level: float) -> pd.DataFrame:
    if coefficients.covariance_factor.unavailable_reason is not None:
        return build_table(spec, coef=coefficients.values)
    lower, upper = coefficients.compute_wald_limits(level)
    return build_table(
        spec,
        coef=coefficients.values,
        se=coefficients.standard_errors,
        z=coefficients.compute_z(),
        **({} if coefficients.has_normal_reference else {"df": coefficients.df}),
        p=coefficients.compute_pvalues(),
        lower=lower,
        upper=upper,
    )


def label_coefficients(spec: ModelSpec, values: Floats, name: str) -> ByCoefficient:
    if spec.family.is_binomial:
        return build_series(spec, values, name)
    labels = get_index(spec.encoder.names), pd.Index(spec.family.logit_labels)
    return pd.DataFrame(values[spec.layout.index_table], *labels)


def label_predictions(
    family: Family, index: pd.Index, type: str, parts: Sequence[Floats]
) -> Predictions:
    """Label an estimate and, if given, its two limits, each with axes (row, output)."""
    (estimate, *limits), index = parts, index.view()  # Renaming a view leaves the input intact.
    if type == "class":
        codes = 1 * (estimate[:, 0] >= 0.5) if family.is_binomial else estimate.argmax(axis=1)
        classes = pd.Series(family.levels).take(codes).set_axis(index)
        return classes.where(~np.isnan(estimate[:, 0])).rename(type)
    if not family.is_binomial:
        labels = pd.Index(family.logit_labels if type == "link" else family.levels)
        tables = [pd.DataFrame(part, index, labels, copy=False) for part in parts]
        return pd.concat(tables, axis=1, keys=_INTERVAL_COLUMNS) if limits else tables[0]
    if not limits:
        return pd.Series(estimate[:, 0], index=index, name=type, copy=False)
    return pd.DataFrame(np.array(parts)[..., 0].T, index, get_index(_INTERVAL_COLUMNS), copy=False)
