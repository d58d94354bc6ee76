"""Reading a model's inputs from any subset of a table's rows, with the checks of single rows."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats, Indices
from logitcore.data.row_arguments import RowArguments
from logitcore.data.rows import RowSelection, is_missing
from logitcore.data.table import Table, read_table
from logitcore.data.values import Values, take
from logitcore.data.weights import WeightArgument
from logitcore.formula.design_spec import DesignSpec, FactorSpec, specify_columns
from logitcore.formula.expression import Expression, TrainingRows, get_columns
from logitcore.formula.row_selection import select_model_rows
from logitcore.partitions import Frame


class VectorColumn(NamedTuple):
    """An argument that was passed as a Dask Series, and is a column of each partition."""

    column: str
    name: Any  # of the Series


@dataclass(frozen=True, eq=False)
class RowInputs:
    """The inputs of one frame."""

    table: Table
    variables: dict[str, Values]
    arguments: RowArguments
    selection: RowSelection
    weighting: WeightArgument

    @property
    def rows(self) -> Indices | None:
        return self.selection.rows

    @cached_property
    def index(self) -> pd.Index:
        """The labels of the rows used."""
        return self.table.index if self.rows is None else self.table.index.take(self.rows)

    @cached_property
    def weights(self) -> Floats | None:
        """Those of the rows used. Sampling weights are not yet scaled."""
        weights = self.arguments.copy_numbers(self.weighting.keyword, self.rows)
        if weights is None or self.weighting.is_sampling:
            return weights
        return self.weighting.check_values(weights, self.index)

    @cached_property
    def trials(self) -> Floats | None:
        return self.arguments.copy_numbers("trials", self.rows)

    @cached_property
    def frequencies(self) -> Floats | None:
        if self.weights is None or self.trials is None:
            return self.trials if self.weights is None else self.weights
        return self.weights * self.trials

    def take_variables(self, names: Iterable[str]) -> dict[str, Values]:
        """Return the values of `names` in the rows used."""
        return {name: take(self.variables[name], self.rows) for name in names}


@dataclass(frozen=True, eq=False)
class RowReader:
    design: DesignSpec
    arguments: Mapping[str, str | VectorColumn]  # by keyword; those that have a value per row
    weight_keyword: str
    imputed: frozenset[str]
    # By name, the factors whose code handles missing values. One that is absent drops no row.
    handlers: Mapping[str, Expression] = field(default_factory=dict)
    uses_all_rows: bool = False  # known from a scan, so that later passes check no row again

    @property
    def variable_names(self) -> list[str]:
        return list(dict.fromkeys(name for spec in self.design.specs for name in spec.variables))

    @property
    def column_names(self) -> list[str]:
        arguments = [x if isinstance(x, str) else x.column for x in self.arguments.values()]
        return [*self.variable_names, *arguments]

    @property
    def outcome_name(self) -> str:
        if self.design.outcome is not None:
            return self.design.outcome.value_name
        name = y if isinstance(y := self.arguments["y"], str) else y.name
        return name if isinstance(name, str) else "y"

    def select_variables(self, names: Collection[str]) -> Self:
        """Return the reader of `names` and the frequencies, for a table whose rows are all used."""
        keywords = self.arguments.keys() & {self.weight_keyword, "trials"}
        design = specify_columns(tuple(sorted(names)))
        arguments = {keyword: self.arguments[keyword] for keyword in keywords}
        return replace(self, design=design, arguments=arguments)

    def resolve_arguments(self, frame: Frame) -> dict[str, Any]:
        """Return each argument as a column name or a Series."""
        return {
            keyword: x if isinstance(x, str) else frame[x.column].rename(x.name)
            for keyword, x in self.arguments.items()
        }

    def read(self, frame: Frame) -> RowInputs:
        """Read a frame that has rows, none of which need be usable."""
        table = read_table(frame, "data")
        arguments = RowArguments(table, self.resolve_arguments(frame))
        variables = table.read_variables(self.variable_names, ())
        selection = RowSelection(None)
        if not self.uses_all_rows:
            selection = select_model_rows(
                self.design.specs,
                variables,
                table.index,
                partial(arguments.select_rows, allows_empty=True),
                self.imputed,
                self._find_unfilled_rows,
            )
        weighting = WeightArgument(self.weight_keyword, None)
        return RowInputs(table, variables, arguments, selection, weighting)

    def _find_unfilled_rows(
        self, spec: FactorSpec, variables: Mapping[str, Values], training: TrainingRows
    ) -> Indices:
        rows = training.get_row_indices()
        rows = rows[np.any([is_missing(variables[x][rows]) for x in spec.variables], axis=0)]
        if spec.name not in self.handlers or not rows.size:
            return rows[:0]
        value = self.handlers[spec.name].evaluate({x: variables[x][rows] for x in spec.variables})
        return rows.compress(np.any([is_missing(x) for x in get_columns(value)], axis=0))
