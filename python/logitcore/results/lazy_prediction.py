"""Predictions for a partitioned table, which are computed when the caller collects them."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Never, cast

import numpy as np
import pandas as pd

from logitcore._utils.lazy_value import Lazy
from logitcore.errors import DataError
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.covariance_factor import CovarianceFactor
from logitcore.inference.degrees_of_freedom import (
    ConstantDf,
    DegreesOfFreedom,
    SatterthwaiteDf,
    TabulatedDf,
)
from logitcore.inference.pooling import PooledSummary, RubinDf
from logitcore.inference.summary import FitSummary
from logitcore.mixed.pooling import PooledMixedSummary
from logitcore.mixed.summary import MixedFitSummary
from logitcore.model import ModelSpec
from logitcore.partitions import is_partitioned
from logitcore.partitions.row_mapping import map_rows
from logitcore.results.labels import Predictions
from logitcore.results.result import Result
from logitcore.storage.saved_results import Summary

_PREDICTION_FIELDS = ("draws", "terms")  # the lazy fields of a summary that predictions read
# In 80 dimensions, the search for redundant constraints can take minutes.
_MAX_REDUCED_CONE_DIMENSION = 10
_OMITTED = "a lazy prediction holds only the estimates"


def accept_partitioned_rows[F: Callable[..., Any]](predict: F) -> F:
    """Make a result's `predict` lazy if its argument `new` is a partitioned table."""

    @functools.wraps(predict)
    def dispatch(self: Result, new: object = None, *arguments: Any, **keywords: Any) -> Any:
        if new is None and self._partitioned_data is not None:
            raise ValueError(
                "prediction without new= is not supported for a partitioned table; pass that table"
                " as new=, which gives lazy predictions"
            )
        if not is_partitioned(new):
            return predict(self, new, *arguments, **keywords)
        bound = inspect.signature(predict).bind(self, new, *arguments, **keywords)
        bound.apply_defaults()
        options = {k: value for k, value in bound.arguments.items() if k not in ("self", "new")}
        _check_options(self._summary, options)
        summary = _remove_training_data(self._summary, options.get("interval") is not None)
        predictor = _PartitionPredictor(type(self), summary, options)
        return map_rows(new, _list_used_columns(self.spec, options), predictor)

    return cast("F", dispatch)


@dataclass(frozen=True, eq=False)
class _PartitionPredictor:
    result_class: type[Any]
    summary: Summary
    options: Mapping[str, Any]

    def __call__(self, frame: object, is_concurrent: bool) -> Predictions:
        summary = self.summary
        if is_concurrent:
            summary = replace(summary, spec=replace(summary.spec, threads=1))
        result = self.result_class(summary, Lazy(_raise_omitted))
        predictions: Predictions = result.predict(frame, **self.options)
        if self.options["type"] != "class":
            return predictions
        return predictions.astype(pd.CategoricalDtype(list(summary.spec.family.levels)))


def _check_options(summary: Summary, options: Mapping[str, Any]) -> None:
    if not isinstance(options["offset"], str | None):
        raise DataError("offset must be a column name if new is a Dask DataFrame or a LazyFrame")
    if (
        isinstance(summary, MixedFitSummary | PooledMixedSummary)
        and options["random_effects"] == "conditional"
        and options["interval"] is not None
    ):
        raise ValueError(
            "interval= with random_effects='conditional' needs the training rows, so new must be"
            " an in-memory table; collect it, or pass random_effects='marginal'"
        )


def _list_used_columns(spec: ModelSpec, options: Mapping[str, Any]) -> set[str]:
    encoder, random_effects = spec.encoder, options.get("random_effects", "zero")
    names = {*encoder.variables, *encoder.offset_variables}
    if offset_name := options["offset"] or encoder.offset_name:
        names.add(offset_name)
    for term in spec.random_terms if random_effects != "zero" else ():
        names.update(term.encoder.variables)
        names.update(term.grouping.variables if random_effects == "conditional" else ())
    return names


def _remove_training_data(summary: Summary, needs_covariance: bool) -> Summary:
    """Until they are evaluated, a summary's lazy fields refer to the training data."""
    changes: dict[str, Any] = {}
    for field in fields(summary):
        if isinstance(value := getattr(summary, field.name), Lazy):
            is_used = field.name in _PREDICTION_FIELDS
            changes[field.name] = Lazy.from_value(value.value) if is_used else Lazy(_raise_omitted)
    if isinstance(summary, FitSummary):
        needs_covariance |= isinstance(summary, MixedFitSummary)
        coefficients = _evaluate_covariance(summary.coefficients, needs_covariance)
        changes["coefficients"] = _reduce_cone(coefficients)
    if isinstance(summary, PooledMixedSummary):
        changes["imputations"] = tuple(_evaluate_covariance(x, True) for x in summary.imputations)
    elif isinstance(summary, PooledSummary):
        changes["imputations"] = ()
    return replace(summary, **changes)


def _evaluate_covariance(coefficients: Coefficients, is_needed: bool) -> Coefficients:
    factor, df = CovarianceFactor.make_unavailable(_OMITTED), ConstantDf(np.nan)
    if not is_needed:
        return replace(coefficients, covariance_factor=factor, degrees_of_freedom=df)
    return replace(
        coefficients,
        covariance_factor=CovarianceFactor.from_parts(*coefficients.covariance_factor.parts),
        degrees_of_freedom=_remove_clusters(coefficients.degrees_of_freedom),
    )


def _reduce_cone(coefficients: Coefficients) -> Coefficients:
    """Under separation, the cone has a constraint per separated training row."""
    estimability = coefficients.estimability
    if estimability is None or len(estimability.interior) > _MAX_REDUCED_CONE_DIMENSION:
        return coefficients
    return replace(coefficients, estimability=estimability.remove_redundant_constraints())


def _remove_clusters(source: DegreesOfFreedom) -> DegreesOfFreedom:
    """Keep what the method `approximate` needs."""
    if isinstance(source, RubinDf):
        sources = tuple(map(_remove_clusters, source.complete_sources))
        return replace(source, complete_sources=sources)
    if isinstance(source, SatterthwaiteDf):
        return TabulatedDf(np.empty(0), {}, source.summary)
    return source


def _raise_omitted() -> Never:
    raise ValueError(_OMITTED)
