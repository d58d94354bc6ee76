"""The grouping factor of a random term: one variable, or the combinations of several."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Indices, Mask
from logitcore.data import text
from logitcore.data.values import (
    MISSING,
    CategoricalColumn,
    Levels,
    Values,
    as_labels,
    code_by_levels,
    match_known_levels,
    read_labels,
    take,
)
from logitcore.errors import DataError

UNSEEN_GROUP = -1


@dataclass(frozen=True, eq=False)
class Grouping:
    variables: tuple[str, ...]
    variable_levels: tuple[Levels, ...]
    combinations: Indices  # shaped (group, variable), of indices in `variable_levels`

    @classmethod
    def fit(
        cls, names: tuple[str, ...], variables: Mapping[str, Values], rows: Indices | None
    ) -> tuple[Self, Indices]:
        """Return the groups that occur in `rows`, in sorted order, and each row's code."""
        pairs = [_code_labels(take(variables[name], rows), name) for name in names]
        variable_levels, columns = zip(*pairs, strict=True)
        codes = columns[0]
        for levels, column in zip(variable_levels[1:], columns[1:], strict=True):
            codes = pd.factorize(codes * len(levels) + column, sort=True)[0]
        combinations = np.empty((codes.max() + 1, len(names)), dtype=np.intp)
        for index, column in enumerate(columns):
            combinations[codes, index] = column
        return cls(names, variable_levels, combinations), codes

    @property
    def name(self) -> str:
        return ":".join(self.variables)

    @property
    def level_count(self) -> int:
        return len(self.combinations)

    @cached_property
    def labels(self) -> pd.Index:
        """The groups' labels. Those of combinations are joined by colons."""
        if len(self.variables) == 1:
            return pd.Index(self.variable_levels[0], name=self.name, tupleize_cols=False)
        columns = [
            [str(levels[code]) for code in codes]
            for levels, codes in zip(self.variable_levels, self.combinations.T, strict=True)
        ]
        return pd.Index(list(map(":".join, zip(*columns, strict=True))), name=self.name)

    def encode(self, variables: Mapping[str, Values]) -> tuple[Indices, Mask]:
        """Return each row's code or UNSEEN_GROUP, and a mask of the rows with a missing label."""
        columns, is_missing = [], np.zeros(len(variables[self.variables[0]]), dtype=bool)
        for name, levels in zip(self.variables, self.variable_levels, strict=True):
            matched, is_unseen = match_known_levels(variables[name], levels, name)
            if is_unseen is not None:
                _check_not_reformatted(
                    take(variables[name], np.flatnonzero(is_unseen)), levels, name
                )
            columns.append(matched.codes.astype(np.intp))
            is_missing |= (matched.codes == MISSING) & (True if is_unseen is None else ~is_unseen)
        if len(columns) == 1:
            return columns[0], is_missing
        return self._combination_index.get_indexer(pd.MultiIndex.from_arrays(columns)), is_missing

    @cached_property
    def _combination_index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays(list(self.combinations.T))


def _code_labels(values: Values, name: str) -> tuple[Levels, Indices]:
    """Return the sorted levels of `values`, none of which is missing, and each row's code."""
    if not isinstance(values, CategoricalColumn) and values.dtype.kind in "iu":
        codes, distinct = pd.factorize(values, sort=True)  # Integers need no check per level.
        return tuple(distinct.tolist()), codes
    labels = read_labels(values, name)
    levels = text.fit_levels(name, labels)
    return levels, code_by_levels(labels, levels).codes.astype(np.intp)


def _check_not_reformatted(unseen: Values, levels: Levels, name: str) -> None:
    """Raise DataError for a label such as 525 where the level is "0525", or the reverse."""
    labels = as_labels(unseen).find_present_levels()
    if isinstance(labels[0], str) == isinstance(levels[0], str):
        return
    numbers, known = (pd.to_numeric(pd.Series(x, dtype=object), "coerce") for x in (labels, levels))
    if len(matches := np.flatnonzero(numbers.isin(known.dropna()))):
        raise DataError(
            f"{name!r} contains {labels[matches[0]]!r}, which equals a training group only as a"
            " number. Read the column with the same type in both tables"
        )
