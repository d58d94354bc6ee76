"""Propagation of missing values and category order through operations that would discard them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from logitcore._utils.report import format_values
from logitcore.data.values import FLOAT
from logitcore.formula.usage import MISSING_HANDLERS, NAN_REDUCTIONS, SELECTORS, OperandRole

_NULLABLE_DTYPES = {"b": "boolean", "i": "Int64", "u": "UInt64"}
# One operand with this truth value decides the result, even if another is missing.
_SHORT_CIRCUIT_VALUES = {"logical_or": True, "any": True, "logical_and": False, "all": False}


def get_dtype_kind(value: object) -> str:
    return getattr(getattr(value, "dtype", None), "kind", "")


def run_operation(
    name: str, compute: Callable[[Any], Any], is_ordered: bool, handles_missing: bool
) -> Any:
    """Evaluate a call or a comparison. `compute` takes the hook that converts each operand.

    If `handles_missing` is set, a boolean or integer result is missing where an operand is, which
    gives three-valued logic for any input dtype.
    """
    operation = _Operation(name, handles_missing)
    if not _is_column(result := compute(operation.convert_operand)):
        return result
    if handles_missing:
        result = operation.propagate_missing(result)
    return operation.restore_order(result) if is_ordered else result


def as_boolean(value: Any, handles_missing: bool) -> Any:
    """Convert a logical operand to boolean. Boolean columns are passed as 0.0 and 1.0."""
    if get_dtype_kind(value) != "f":
        return value
    if not np.all((value == 0) | (value == 1) | pd.isna(value)):
        raise ValueError("&, | and ~ need boolean operands. Put comparisons in parentheses")
    return _mask_rows(value == 1, handles_missing and np.asarray(pd.isna(value)))


@dataclass(slots=True)
class _Operation:
    name: str
    handles_missing: bool
    operands: list[Any] = field(default_factory=list)
    is_undefined: Any = False  # a mask of the rows whose result is a placeholder

    def convert_operand(self, value: Any, role: OperandRole) -> Any:
        is_sequence = isinstance(value, list | tuple) and any(map(_is_column, value))
        items = list(value) if is_sequence else [value]
        if role in ("receiver", "argument"):
            self.operands += items
        if not self.handles_missing or not any(map(_has_missing, items)):
            return value
        if role in ("condition", "handled_condition"):
            masks = [_has_truth_value(item, True) for item in items]
            if role == "condition":
                self.is_undefined = _find_any_missing(items) & ~reduce(np.logical_or, masks)
            items = masks
        elif self.name == "astype":  # Integers and booleans have no NaN.
            self.is_undefined = _find_any_missing(items)
            items = [_fill_placeholder(value)]
        elif role == "argument" or self.name in ("where", "mask"):
            items = list(map(_convert_nullable, items))
        if is_sequence and self.name in NAN_REDUCTIONS - {"nansum", "nanprod"}:
            self.is_undefined = np.all(np.broadcast_arrays(*map(pd.isna, items)), axis=0)
            items = [np.where(self.is_undefined, 0, item) for item in items]  # NumPy would warn.
        return items if is_sequence else items[0]

    def propagate_missing(self, result: Any) -> Any:
        is_undefined = self.is_undefined
        if self.name in SELECTORS:
            if all(isinstance(x, bool) or get_dtype_kind(x) == "b" for x in self.operands):
                result = _make_series(result).astype("boolean")
        elif get_dtype_kind(result) in "biu" and self.name not in MISSING_HANDLERS | NAN_REDUCTIONS:
            columns = [x for x in self.operands if _is_column(x) and x.shape == result.shape]
            is_undefined = _find_any_missing(columns)
            if (short_circuit := _SHORT_CIRCUIT_VALUES.get(self.name)) is not None:
                for column in columns:
                    is_undefined = is_undefined & ~_has_truth_value(column, short_circuit)
        is_row_wise = np.shape(is_undefined) in ((), result.shape)
        return _mask_rows(result, is_undefined) if is_row_wise else result

    def restore_order(self, result: Any) -> Any:
        """Restore the ordered dtype, because NumPy returns labels that compare alphabetically."""
        dtypes = {x.dtype for x in self.operands if _is_categorical(x)}
        if not dtypes or _is_categorical(result):
            return result
        if len(dtypes) > 1:
            raise ValueError(f"the operands of {self.name} have different ordered categories")
        series, dtype = _make_series(result), dtypes.pop()
        if unknown := series[series.notna() & ~series.isin(dtype.categories)].unique().tolist():
            raise ValueError(
                f"{format_values(unknown)} cannot be compared by order, because the ordered"
                f" categories are {format_values(dtype.categories.tolist())}"
            )
        return series.astype(dtype)


def _mask_rows(column: Any, is_missing: Any) -> Any:
    """Set rows to missing. Booleans and integers are nullable only while they have such rows."""
    if not np.any(is_missing):
        is_complete = _is_nullable(column) and not _has_missing(column)
        return column.astype(column.dtype.numpy_dtype) if is_complete else column
    series = _make_series(column)
    return series.astype(_NULLABLE_DTYPES.get(series.dtype.kind, series.dtype)).mask(is_missing)


def fill_missing(column: Any, value: Any) -> Any:
    """Apply Series.fillna, also for a transform's array and for a value of another type."""
    series = _make_series(column)
    if get_dtype_kind(series) in "biuf" and isinstance(value, str):
        return series.astype(object).fillna(value)
    series = _convert_nullable(series)
    if get_dtype_kind(series) == "f" and (isinstance(value, bool) or get_dtype_kind(value) == "b"):
        value = value * 1.0
    return series.fillna(value)


def _is_column(value: object) -> bool:
    return isinstance(value, np.ndarray | pd.Series) and value.ndim == 1


def _is_categorical(value: object) -> bool:
    return isinstance(getattr(value, "dtype", None), pd.CategoricalDtype)


def _is_nullable(value: object) -> bool:
    return isinstance(value, pd.Series) and value.dtype.name in _NULLABLE_DTYPES.values()


def _has_missing(value: Any) -> bool:
    return _is_column(value) and bool(pd.isna(value).any())


def _find_any_missing(columns: list[Any]) -> Any:
    masks: list[Any] = [np.False_, *(np.asarray(pd.isna(x)) for x in columns)]
    return reduce(np.logical_or, masks)


def _make_series(column: Any) -> Any:
    return column if isinstance(column, pd.Series) else pd.Series(np.asarray(column))


def _convert_nullable(value: Any) -> Any:
    """Cast a nullable column to float64, because NumPy represents missing values as NaN."""
    return value.astype(FLOAT) if _is_nullable(value) else value


def _has_truth_value(value: Any, truth: bool) -> Any:
    """Return the mask of the rows that are not missing and have this truth value."""
    numbers = np.asarray(_convert_nullable(value), dtype=FLOAT)
    return ((numbers != 0) == truth) & ~np.isnan(numbers)


def _fill_placeholder(column: Any) -> Any:
    series = _make_series(column)
    present = series.dropna()
    if present.empty:
        return pd.Series(0.0, index=series.index)
    return _mask_rows(series.fillna(present.iloc[0]), False)
