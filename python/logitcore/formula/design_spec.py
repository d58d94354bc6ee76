"""The terms and factors of a model, as specified by a formula or by the columns of X."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from logitcore._utils.array_types import Indices
from logitcore.data.table import Table
from logitcore.data.values import CategoricalColumn, Levels, Values, take
from logitcore.errors import DataError
from logitcore.formula.layout import INTERCEPT, TermFactors, TermGroups
from logitcore.formula.syntax import compile_program


class FactorSpec(NamedTuple):
    """A factor as specified in the call or the formula."""

    name: str
    variables: tuple[str, ...]
    code: str = ""  # empty if the values are those of its only variable
    is_categorical: bool = False
    contrasts: Any = None  # a formulaic Contrasts; None for treatment coding
    levels: Levels | None = None

    @property
    def value_name(self) -> str:
        """The name of its values in error messages: x for both x and C(x)."""
        return self.name if self.code else self.variables[0]

    def has_levels(self, value: object) -> bool:
        """Whether it is categorical, given its computed `value`."""
        return self.is_categorical or (
            isinstance(value, CategoricalColumn) and not value.is_boolean
        )

    @property
    def optional_variables(self) -> frozenset[str]:
        """The variables whose missing values its code handles."""
        return compile_program(self.code).optional_names if self.code else frozenset()


@dataclass(frozen=True)
class DesignSpec:
    terms: tuple[TermFactors, ...]
    factors: tuple[FactorSpec, ...]  # in order of first use in `terms`
    has_intercept: bool
    outcome: FactorSpec | None = None  # a formula's left side
    offsets: tuple[FactorSpec, ...] = ()  # a formula's offset() terms

    @property
    def specs(self) -> tuple[FactorSpec, ...]:
        """The outcome, if it is part of the formula, the factors and the offsets."""
        return (*([self.outcome] if self.outcome else []), *self.factors, *self.offsets)

    @cached_property
    def numeric_names(self) -> tuple[str, ...]:
        """The names of the factors that are not declared categorical."""
        return tuple([spec.name for spec in self.factors if not spec.is_categorical])

    def declare_categorical(self, columns: Iterable[str | int], table: Table) -> DesignSpec:
        """Treat `columns` as categorical wherever they occur untransformed."""
        names = dict.fromkeys(_resolve_column_names(columns, table))
        for name in names:
            table.get_column_index(name)  # raises DataError for an unknown name
        factors = (x._replace(is_categorical=True) if x.name in names else x for x in self.factors)
        return replace(self, factors=tuple(factors))

    def drop_intercept_column(
        self, variables: Mapping[str, Values], rows: Indices | None, table: Table
    ) -> DesignSpec:
        """Drop a column of ones that duplicates the intercept. In a frame, its name must say so."""
        first_row = 0 if rows is None else rows[0]
        probe_rows = slice(256) if rows is None else rows[:256]  # A full strided scan is slow.
        names: Iterable[str] = variables if table.is_array else (INTERCEPT, "const")
        if table.float_matrix is not None:
            names = [table.names[j] for j in np.flatnonzero(table.float_matrix[first_row] == 1)]
        for name in names:
            values = variables.get(name)
            if values is None or isinstance(values, CategoricalColumn) or values[first_row] != 1:
                continue
            if (values[probe_rows] != 1).any():
                continue
            terms = tuple(term for term in self.terms if name not in term)
            if set(self.terms) - set(terms) == {(name,)} and np.all(take(values, rows) == 1):
                factors = tuple(factor for factor in self.factors if factor.name != name)
                return replace(self, terms=terms, factors=factors)
        return self


@lru_cache(maxsize=16)
def specify_columns(names: tuple[str, ...]) -> DesignSpec:
    """Return the design with an intercept and one term per column."""
    terms = tuple(zip(names, strict=True))
    return DesignSpec(terms, tuple(map(FactorSpec, names, terms, strict=True)), has_intercept=True)


def read_term_groups(terms: Mapping[str, Collection[str | int]], table: Table) -> TermGroups:
    """Validate `terms=`, and resolve its column indices to names."""
    if isinstance(terms, Mapping):
        groups = tuple((str(name), _resolve_column_names(x, table)) for name, x in terms.items())
        if all(columns for _, columns in groups):
            return groups
    raise DataError(f"terms must be a dict from names to non-empty lists of columns, not {terms!r}")


def _resolve_column_names(columns: Iterable[str | int] | int, table: Table) -> tuple[str, ...]:
    """Return the names of one column or several. An array's columns may be given by index."""
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        columns = [columns]
    return tuple(
        f"x{x}" if table.is_array and isinstance(x, Integral) and type(x) is not bool else str(x)
        for x in columns
    )
