"""The removal of unused columns from a study's table, before it is copied or sent to a worker."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
lazy from formulaic.parser.algos import tokenize

from logitcore.studies.methods import Method
from logitcore.studies.study_data import StudyData

_COLUMN_LIST_KEYWORDS = ("categorical", "terms")


def select_used_columns(data: StudyData, methods: Sequence[Method]) -> StudyData:
    """Keep the columns that `methods` read. A user's callable may read any, so it gets all."""
    table = data.table
    if data.formula is None or not all(method.is_builtin for method in methods):
        return data
    assert isinstance(table, pd.DataFrame)
    keyword_sets = [data.options, data.arguments, *[x.fixed_keywords for x in methods]]
    listed = [y for x in keyword_sets for k in _COLUMN_LIST_KEYWORDS for y in _flatten(x.get(k))]
    used = {*data.model_variables, *data.outcome_columns}
    used |= {name for x in keyword_sets for value in x.values() for name in _find_names(value)}
    tokens = list(tokenize(data.formula))
    bare_names = {x.token for x in tokens if x.kind is x.Kind.NAME}
    has_dot = any(x.token == "." for x in tokens)
    uses_positions = not all(isinstance(x, str) for x in listed)

    table, retained = table.copy(deep=False), []
    for index, name in enumerate(map(str, table.columns)):
        if name in used or (has_dot and name not in bare_names):
            retained.append(index)
        elif _is_mentioned(name, data.formula) or uses_positions or name in listed:
            # The column must exist, as for `y ~ . - id`, but its values are never used.
            table.isetitem(index, np.ones(len(table), dtype=np.int8))
            retained.append(index)
    return dataclasses.replace(data, table=table.iloc[:, retained])


def _is_mentioned(name: str, formula: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", formula) is not None


def _find_names(value: object) -> Iterator[str]:
    """Yield what may be a column name in a keyword's value, or in a penalty or survey design."""
    if isinstance(value, str):
        yield value
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _find_names(getattr(value, field.name, None))


def _flatten(value: object) -> Iterator[object]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        yield from () if value is None else [value]
    else:
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _flatten(item)
