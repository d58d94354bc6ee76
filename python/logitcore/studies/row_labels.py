"""A study's argument with a label per row, such as `folds` or `cluster`."""

from typing import Any

import numpy as np
import pandas as pd
lazy from formulaic.parser.algos import tokenize

from logitcore._utils.array_types import Indices
from logitcore.data import arrow, polars
from logitcore.data.rows import raise_for_rows
from logitcore.data.table import read_table
from logitcore.data.values import MISSING, Levels, Values, as_labels, take
from logitcore.errors import DataError
from logitcore.model import Model
lazy from logitcore.formula.parser import list_group_variables


def extract_labels(
    X: Any, y: Any, value: object, argument: str, can_be_named: bool = False
) -> tuple[object, object, Values]:
    """Return `X`, `y` and the labels. Their column is dropped, unless it holds groups.

    If it `can_be_named` by a formula or a method, it also stays for a formula without a `.`.
    """
    data = arrow.as_pandas(y if isinstance(X, str) else X)
    table = read_table(data, "data" if isinstance(X, str) else "X")
    _, labels = table.read_argument(value, argument)
    if not isinstance(value, str) or (isinstance(X, str) and value in list_group_variables(X)):
        return X, y, labels
    if can_be_named and isinstance(X, str) and all(x.token != "." for x in tokenize(X)):
        return X, y, labels
    remaining_columns: object
    if isinstance(data, pd.DataFrame):
        remaining_columns = data.drop(columns=data.columns[table.get_column_index(value)])
    elif polars.is_frame(data):
        remaining_columns = data.drop(value)
    else:
        raise DataError(
            f"{argument} can be a column name only if the data are a DataFrame; pass labels"
        )
    return (X, remaining_columns, labels) if isinstance(X, str) else (remaining_columns, y, labels)


def read_label_codes(values: Values, model: Model, argument: str) -> tuple[Levels, Indices]:
    """Return the distinct labels of the rows that `model` uses, and each row's index in them."""
    labels = as_labels(take(values, model.data.rows))
    missing_rows = np.flatnonzero(labels.codes == MISSING)
    raise_for_rows(missing_rows, model.data.index, f"{argument} is missing")
    levels = labels.find_present_levels()
    if len(levels) < 2:
        raise DataError(f"{argument} must have at least two distinct labels among the rows used")
    return levels, labels.recode(levels).codes.astype(np.intp)
