"""Row selection for a model whose formula may handle missing values itself."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Indices
from logitcore.data.rows import RowSelection, is_missing
from logitcore.data.values import CategoricalColumn, Values
from logitcore.formula.design_spec import FactorSpec
from logitcore.formula.expression import TrainingRows, find_unfilled_rows

type UnfilledRowFinder = Callable[[FactorSpec, Mapping[str, Values], TrainingRows], Indices]


def select_model_rows(
    specs: Sequence[FactorSpec],
    variables: Mapping[str, Values],
    index: pd.Index,
    select_complete_rows: Callable[[Mapping[str, Values]], RowSelection],
    imputed: frozenset[str],
    find_unfilled: UnfilledRowFinder = find_unfilled_rows,
) -> RowSelection:
    """Drop a row for a missing input, unless it is `imputed` or each of its factors has a value."""
    handlers = [spec for spec in specs if spec.code and spec.optional_variables]
    if not handlers and not imputed:
        return select_complete_rows(variables)
    required = {name for s in specs for name in s.variables if name not in s.optional_variables}
    columns = {}
    for name, values in variables.items():
        if name in required and name not in imputed:
            columns[name] = values
        elif not isinstance(values, CategoricalColumn):  # An infinity is still an error.
            columns[name] = np.where(is_missing(values), 0, values)
    selection = select_complete_rows(columns)

    training, unfilled = TrainingRows(selection.rows, index, None), {}
    for spec in handlers:
        if (rows := find_unfilled(spec, variables, training)).size:
            unfilled[spec.name] = np.zeros(len(index))
            unfilled[spec.name][rows] = np.nan
    return select_complete_rows(columns | unfilled) if unfilled else selection
