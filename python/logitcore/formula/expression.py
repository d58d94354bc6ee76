"""A computed factor. After fitting, its value for a row depends only on that row."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore._utils.report import format_values
from logitcore.data import text
from logitcore.data.precision import has_large_values, is_narrow_float, widen_as_decimals
from logitcore.data.rows import check_defined, find_complete_rows, is_missing
from logitcore.data.table import read_vector
from logitcore.data.values import (
    FLOAT,
    MISSING,
    CategoricalColumn,
    Levels,
    Values,
    as_exact_numbers,
    as_labels,
    as_numbers,
    code_by_levels,
    match_levels,
    read_labels,
    take,
)
from logitcore.errors import DataError
from logitcore.formula import propagation
from logitcore.formula.design_spec import FactorSpec
from logitcore.formula.level_order import inherit_order
from logitcore.formula.propagation import get_dtype_kind
from logitcore.formula.summaries import apply_frequencies
from logitcore.formula.syntax import compile_program
from logitcore.formula.whole_table import Hooks, WholeTable
lazy from logitcore.formula import transforms

_PROBE_ROW_COUNT = 16


@dataclass(frozen=True, slots=True, eq=False)
class TrainingRows:
    """The rows on which transforms and codings are fitted."""

    rows: Indices | None  # None for all rows
    index: pd.Index  # of all rows
    frequencies: Floats | None  # weights times trials, for the rows used
    whole_table: WholeTable | None = None  # if these rows are only a part of the training rows

    def get_row_indices(self) -> Indices:
        return np.arange(len(self.index)) if self.rows is None else self.rows

    def count_observations(self) -> float:
        if self.whole_table is not None:
            return self.whole_table.observation_count
        row_count = len(self.index if self.rows is None else self.rows)
        return max(row_count, 0 if self.frequencies is None else float(self.frequencies.sum()))


@dataclass(frozen=True, slots=True, eq=False)
class Basis:
    """A value of several columns, such as a spline basis."""

    fields: tuple[str, ...]
    columns: list[Floats]
    spans_intercept: bool  # If so, a model with an intercept drops the first column.


@dataclass(slots=True, eq=False)
class Expression:
    name: str
    code: str
    inputs: dict[str, Levels | None]  # the levels of each variable that is not numeric
    is_logical: bool = False
    # Both are filled during fitting, keyed by node index in the code's syntax tree.
    summaries: dict[int, Any] = field(default_factory=dict)
    states: dict[int, dict[str, Any]] = field(default_factory=dict)
    optional_inputs: tuple[str, ...] = ()  # those whose missing values the code handles
    orders: dict[str, Levels] = field(default_factory=dict)  # of ordered inputs, lowest first
    float_dtypes: dict[str, str] = field(default_factory=dict)  # of inputs narrower than float64
    is_categorical: bool = False  # its values are levels
    keeps_dtypes: bool = True  # False in format version 1, where every number is cast to float64

    @property
    def has_state(self) -> bool:
        """Whether a value depends on a knot, a scale or a summary of the training rows."""
        return bool(self.summaries) or any(self.states.values())

    def evaluate_refitted(
        self, variables: Mapping[str, Values], training: TrainingRows
    ) -> Values | Basis:
        """Evaluate all `variables`, which are complete, with the state of other `training` rows."""
        expression, inputs = replace(self, summaries={}, states={}), self._read_inputs(variables)
        if not (self.summaries or self.optional_inputs):
            return _Evaluator(expression, inputs, None, training).evaluate()
        _Evaluator(expression, inputs, training.rows, training).evaluate()
        return expression.evaluate(variables)

    def evaluate(
        self,
        variables: Mapping[str, Values],
        is_excluded: Mask | None = None,
        hooks: Hooks | None = None,
    ) -> Values | Basis:
        """Return each row's value. It is missing in excluded rows and where a required input is."""
        inputs = self._read_inputs(variables)
        row_count = len(next(iter(inputs.values())))
        rows = find_complete_rows({k: inputs[k] for k in inputs if k not in self.optional_inputs})
        if is_excluded is not None:
            rows = np.flatnonzero(~is_excluded) if rows is None else rows[~is_excluded[rows]]
        return scatter_rows(_Evaluator(self, inputs, rows).evaluate(hooks), rows, row_count)

    def _read_inputs(self, variables: Mapping[str, Values]) -> dict[str, Values]:
        return {
            name: as_exact_numbers(variables[name], name)
            if levels is None
            else match_levels(variables[name], levels, name)
            for name, levels in self.inputs.items()
        }


def fit_expression(
    spec: FactorSpec, variables: Mapping[str, Values], training: TrainingRows
) -> tuple[Expression | None, Values | Basis]:
    """Fit the state of a factor's code, if it has any, and return its value over all rows."""
    if not spec.code:
        return None, variables[spec.variables[0]]
    expression, inputs = fit_inputs(spec, variables, training)
    value = _Evaluator(expression, inputs, training.rows, training).evaluate()
    value = scatter_rows(value, training.rows, len(training.index))
    for column in get_columns(value):
        check_defined({spec.name: column}, training.rows, training.index)
    if not _is_row_wise(expression, inputs, value, training.get_row_indices()):
        raise DataError(
            f"{spec.name!r} depends on other rows, so it is not defined for new data. Compute it as"
            " a column of the table first"
        )
    if isinstance(value, Basis) or not (spec.is_categorical or type(value) is CategoricalColumn):
        return expression, value
    sources = compile_program(spec.code).returned_names
    return expression, inherit_order(read_labels(value, spec.name), variables, sources)


def find_unfilled_rows(
    spec: FactorSpec, variables: Mapping[str, Values], training: TrainingRows
) -> Indices:
    """Return the training rows in which a missing input leaves the factor's value missing."""
    used = training.get_row_indices()
    has_missing_input = np.any([is_missing(variables[x][used]) for x in spec.variables], axis=0)
    if not has_missing_input.any():
        return used[:0]
    _, value = fit_missing_handler(spec, variables, training)
    has_missing_value = np.any([is_missing(column) for column in get_columns(value)], axis=0)
    return used.compress(has_missing_input & has_missing_value)


def fit_missing_handler(
    spec: FactorSpec, variables: Mapping[str, Values], training: TrainingRows
) -> tuple[Expression, Values | Basis]:
    """Fit code without checking its value, which covers the rows used and may be missing."""
    expression, inputs = fit_inputs(spec, variables, training)
    return expression, _Evaluator(expression, inputs, training.rows, training).evaluate()


def fit_inputs(
    spec: FactorSpec, variables: Mapping[str, Values], training: TrainingRows
) -> tuple[Expression, dict[str, Values]]:
    """Return an expression that records the type of each input, and the inputs in those types."""
    program = compile_program(spec.code)
    expression = Expression(spec.name, spec.code, {}, is_categorical=spec.is_categorical)
    expression.optional_inputs = tuple(x for x in spec.variables if x in program.optional_names)
    inputs: dict[str, Values] = {}
    for name in spec.variables:
        values, levels = variables[name], None
        if isinstance(values, CategoricalColumn) and not values.is_numeric:
            text.check_not_numeric_text(name, values, "Or convert all of its categories to text")
            levels = text.fit_levels(name, take(values, training.rows), literals=program.literals)
            inputs[name] = code_by_levels(values, levels)
        else:
            inputs[name] = numbers = as_exact_numbers(values, name)
            if is_narrow_float(numbers.dtype):
                expression.float_dtypes[name] = numbers.dtype.name
        expression.inputs[name] = levels
        if name in program.ordered_names and (order := _read_order(name, values)):
            expression.orders[name] = text.merge_boolean_spellings(order, program.literals)
    return expression, inputs


def _read_order(name: str, values: Values) -> Levels:
    """Return the order in which a categorical's levels compare, or () for their natural order."""
    if not isinstance(values, CategoricalColumn) or not values.is_declared:
        return ()
    is_sorted = pd.Index(values.levels).is_monotonic_increasing
    if values.is_ordered:
        return () if is_sorted and values.is_numeric else values.levels
    if not (is_sorted or values.is_numeric):
        raise DataError(
            f"the formula compares {name!r} by order, but its categories"
            f" {format_values(values.levels)} are unordered. Use an ordered categorical dtype"
        )
    return ()


def get_columns(value: Values | Basis) -> list[Values]:
    return list(value.columns) if isinstance(value, Basis) else [value]


class _Evaluator:
    """One evaluation of an expression on `rows`. With `training`, it also fits the state."""

    def __init__(
        self,
        expression: Expression,
        inputs: Mapping[str, Values],
        rows: Indices | None,
        training: TrainingRows | None = None,
    ) -> None:
        self.expression = expression
        self.training = training
        self.state_rows = training.rows if training and rows is None else None
        self.program = compile_program(expression.code)
        self.inputs = {name: take(values, rows) for name, values in inputs.items()}
        self.row_count = len(next(iter(self.inputs.values())))

    def evaluate(self, hooks: Hooks | None = None) -> Values | Basis:
        """Run the code. `hooks` replace the default ones of the same names."""
        name, states = self.expression.name, self.expression.states
        frequencies = self.training.frequencies if self.training else None
        if frequencies is not None:
            # Weights with a mean below 1 cannot be row counts, so only their ratios are used.
            frequencies = frequencies / min(1.0, float(frequencies.mean()))
        if self.training and (whole_table := self.training.whole_table):
            counts = np.ones(self.row_count) if frequencies is None else frequencies
            hooks = whole_table.build_hooks(self.expression.code, states, counts)
        handles_missing = bool(self.expression.optional_inputs)
        scope = transforms.NAMESPACE | {  # `Program` describes the hooks.
            "__builtins__": {},
            "_get_column": self._get_column,
            "_cast_comparand": self._cast_comparand,
            "_cache_summary": self._cache_summary,
            "_apply_frequencies": lambda function, name, _: apply_frequencies(
                function, name, frequencies
            ),
            "_bind_state": lambda function, key: transforms.bind_state(
                function, states.setdefault(key, {}), frequencies, self.state_rows
            ),
            "_bind_fillna": lambda column: partial(propagation.fill_missing, column),
            "_run_operation": partial(propagation.run_operation, handles_missing=handles_missing),
            "_as_boolean": partial(propagation.as_boolean, handles_missing=handles_missing),
            "_as_float": _as_float,
            **(hooks or {}),
        }
        try:
            with np.errstate(all="ignore"):
                result = eval(self.program.code, scope)
        except Exception as error:  # The user's code may raise any exception.
            raise DataError(f"cannot compute {name!r}: {error}") from error
        if self.training:
            self.expression.is_logical = get_dtype_kind(result) == "b"
        basis = transforms.split_columns(result)
        value = read_vector(result, name) if basis is None else Basis(*basis)
        if any(len(column) != self.row_count for column in get_columns(value)):
            raise DataError(f"{name!r} must have one value per row")
        return value

    def _get_column(
        self, name: str, is_discrete: bool, is_ordered: bool, is_comparand: bool
    ) -> Any:
        """Return a read-only array, or a Series if the code calls methods such as median()."""
        if name not in self.inputs:
            return transforms.NAMESPACE[name]
        expression, values, dtype = self.expression, self.inputs[name], None
        if is_ordered and (order := expression.orders.get(name)):
            categories = pd.Index(order, tupleize_cols=False)
            codes = match_levels(values, order, name).codes
            return pd.Series(pd.Categorical.from_codes(codes, categories, ordered=True))
        if isinstance(values, CategoricalColumn):
            array = np.fromiter((*values.levels, np.nan), dtype=object).take(values.codes)
            dtype = "str" if isinstance(values.levels[0], str) else None
        else:
            array = as_numbers(values, name).view()
            if expression.keeps_dtypes and (is_discrete or expression.is_categorical):
                if (narrow_dtype := self._get_narrow_dtype(name)) and not is_comparand:
                    array = widen_as_decimals(values.astype(narrow_dtype))
                elif values.dtype.kind in "iuO" and has_large_values(array):
                    array = values.astype(object)  # Python's integers do not overflow.
            array.flags.writeable = False
        return pd.Series(array, dtype=dtype) if self.program.uses_methods else array

    def _cast_comparand(self, value: Any, *names: str) -> Any:
        """Cast `value` so that a comparison with a narrow float column uses that column's dtype."""
        if dtype := next(filter(None, map(self._get_narrow_dtype, names)), None):
            value = np.float64(value) if isinstance(value, float) else value
            return value.astype(dtype) if get_dtype_kind(value) == "f" else value
        return value

    def _get_narrow_dtype(self, name: str) -> str | None:
        """Return the input's dtype, here or in training, if it is a float narrower than float64."""
        values = self.inputs.get(name)
        if not self.expression.keeps_dtypes or not isinstance(values, np.ndarray):
            return None
        input_dtype = values.dtype.name if is_narrow_float(values.dtype) else None
        return input_dtype or self.expression.float_dtypes.get(name)

    def _cache_summary(self, key: int, compute: Callable[[], Any]) -> Any:
        """Return `compute()`, or its cached training value if it is a summary such as x.mean()."""
        summaries = self.expression.summaries
        if key in summaries:
            return summaries[key]
        previous_keys = set(summaries)
        value = compute()
        if isinstance(value, np.ndarray | pd.Series):
            is_summary = value.shape[:1] != (self.row_count,)
        else:
            is_summary = isinstance(value, Number | str | np.generic)
        if self.training and is_summary:
            if isinstance(value, float) and np.isnan(value):
                hint = "To skip missing values, write x.median() or np.nanmedian(x), for example"
                raise ValueError(f"a summary statistic is NaN. {hint}")
            for inner in summaries.keys() - previous_keys:  # unreachable, and may contain rows
                del summaries[inner]
            summaries[key] = deepcopy(value)
        return value


def _as_float(value: Any) -> Any:
    """Cast integer and boolean arrays to float64, to avoid overflow and logical addition."""
    is_integral = get_dtype_kind(value) in ("b", "i", "u")
    return value.astype(FLOAT) if is_integral and np.ndim(value) else value


def scatter_rows(value: Values | Basis, rows: Indices | None, row_count: int) -> Values | Basis:
    """Scatter `value` to the indices `rows` of a full-length column. Other rows are missing."""
    if rows is None:
        return value

    def scatter(values: Any, fill_value: float = np.nan) -> NDArray[Any]:
        column = np.full(row_count, fill_value, dtype=object if values.dtype == object else None)
        column[rows] = values
        return column

    if isinstance(value, Basis):
        return replace(value, columns=list(map(scatter, value.columns)))
    if isinstance(value, CategoricalColumn) or value.dtype == bool:
        labels = as_labels(value)
        return replace(labels, codes=scatter(labels.codes, MISSING))
    return scatter(value)


def _is_row_wise(
    expression: Expression, inputs: Mapping[str, Values], value: Values | Basis, used: Indices
) -> bool:
    """Recompute a reordered subset of the `used` rows, to detect ranks, lags and running sums."""
    probe_rows = used[:: -max(2, len(used) // _PROBE_ROW_COUNT)]
    for name in expression.optional_inputs:  # A fill value may come from other rows.
        probe_rows = np.append(probe_rows, used[is_missing(inputs[name][used])][:_PROBE_ROW_COUNT])
    # A single row also detects codes that depend on the labels present: the largest becomes 0.
    columns = get_columns(value)
    sort_keys = columns[0].codes if isinstance(columns[0], CategoricalColumn) else columns[0]
    for rows in (probe_rows, probe_rows[np.argmax(sort_keys[probe_rows], keepdims=True)]):
        try:
            recomputed = _Evaluator(expression, inputs, rows).evaluate()
        except DataError:
            return False
        if getattr(value, "fields", None) != getattr(recomputed, "fields", None):
            return False
        pairs = zip(columns, get_columns(recomputed), strict=True)
        if not all(_are_rows_close(rows, *pair) for pair in pairs):
            return False
    return True


def _are_rows_close(rows: Indices, column: Values, recomputed: Values) -> bool:
    if isinstance(column, CategoricalColumn) or isinstance(recomputed, CategoricalColumn):
        labels = as_labels(column[rows])
        recoded = code_by_levels(as_labels(recomputed), labels.levels)
        return np.array_equal(labels.codes, recoded.codes)
    # The same arithmetic on fewer rows may round differently, relative to the column's magnitude.
    numbers = column.astype(FLOAT, copy=False)
    max_error = np.abs(numbers[rows] - recomputed.astype(FLOAT)).max()
    return bool(max_error <= 1e-12 * np.nanmax(np.abs(numbers)))
