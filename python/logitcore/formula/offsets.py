"""The offset() terms of a formula, which are computed like factors and summed."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore.data.rows import check_defined, find_complete_rows
from logitcore.data.values import Values, as_numbers, take
from logitcore.errors import DataError
from logitcore.formula.design_spec import FactorSpec
from logitcore.formula.expression import Basis, Expression, TrainingRows, fit_expression


def fit_offsets(
    specs: Sequence[FactorSpec], variables: Mapping[str, Values], training: TrainingRows
) -> tuple[tuple[Expression, ...], list[Floats]]:
    """Return each term's expression, and its values in the rows used."""
    expressions, columns = [], []
    for spec in specs:
        expression, value = fit_expression(spec, variables, training)
        assert expression is not None
        expressions.append(expression)
        columns.append(take(_as_numeric_column(value, spec.name), training.rows))
    return tuple(expressions), columns


def evaluate_offset(
    expression: Expression, variables: Mapping[str, Values], index: pd.Index
) -> Floats:
    """Return the values for new rows, with NaN where an input is missing."""
    column = _as_numeric_column(expression.evaluate(variables), expression.name)
    rows = find_complete_rows({name: variables[name] for name in expression.inputs})
    check_defined({expression.name: column}, rows, index)
    return column


def sum_offsets(columns: Sequence[Floats | None]) -> Floats | None:
    """Return the sum of the columns that are not None as a new array, or None without one."""
    present = [column for column in columns if column is not None]
    return np.sum(present, axis=0) if present else None


def _as_numeric_column(value: Values | Basis, name: str) -> Floats:
    if isinstance(value, Basis):
        raise DataError(f"{name!r} must be a single column")
    return as_numbers(value, name)
