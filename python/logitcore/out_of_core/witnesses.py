"""Witness rows: the few rows on which a check of the table gives the whole table's result.

They are the first row of each level with each outcome, and the extremes of each numeric column.
The witnesses of a union of rows are among the witnesses of its parts.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from logitcore._utils.array_types import Indices, Integers, Mask
from logitcore.data.proportions import find_decisive_rows
from logitcore.data.rows import check_defined
from logitcore.data.values import MISSING, CategoricalColumn, Values, as_numbers, take
from logitcore.formula.expression import Expression
from logitcore.formula.factors import require_single_column
from logitcore.formula.imputation import Imputation
from logitcore.out_of_core.level_codes import check_level_count, get_codes, read_level_codes
from logitcore.out_of_core.row_encoding import read_outcome
from logitcore.out_of_core.row_reader import RowInputs, RowReader

_PROBE_ROW_COUNT = 4096
_MAX_CLASSES = 128  # Further outcome values share a class; no family accepts that many.


@dataclass(frozen=True, eq=False)
class ComputedLabels:
    """The fitted code of the outcome and of the factors, once a first scan has provided it."""

    outcome: Expression | None = None
    factors: Mapping[str, Expression] = field(default_factory=dict)
    imputation: Imputation | None = None


@dataclass(frozen=True, eq=False)
class WitnessSearch:
    """The search in one frame."""

    reader: RowReader
    computed: ComputedLabels
    inputs: RowInputs

    @cached_property
    def labels(self) -> dict[str, CategoricalColumn]:
        """The categorical variables and the computed factors, in the rows used."""
        inputs, computed = self.inputs, self.computed
        factors = self.reader.design.factors
        declared = {x.variables[0] for x in factors if x.is_categorical and not x.code}
        values = inputs.take_variables(
            name
            for name, x in inputs.variables.items()
            if name in declared or isinstance(x, CategoricalColumn) or x.dtype.kind == "b"
        )
        for name, expression in computed.factors.items():
            variables = inputs.take_variables(expression.inputs)
            if computed.imputation is not None:
                variables = computed.imputation.fill_variables(variables)
            values[name] = require_single_column(expression.evaluate(variables), name)
            check_defined({name: values[name]}, None, inputs.index)
        labels = {name: read_level_codes(x, name) for name, x in values.items()}
        for name, column in labels.items():
            check_level_count(column, name)
        return labels

    def find_rows(self) -> Indices:
        """Return the sorted indices of the witnesses in the frame. Some may be unusable rows."""
        found = [np.zeros(0, dtype=np.intp), *self._generate_input_rows()]
        if len(self.inputs.index):
            used = np.concatenate(list(self._generate_used_rows()), dtype=np.intp)
            found.append(used if self.inputs.rows is None else self.inputs.rows[used])
        return np.unique(np.concatenate(found, dtype=np.intp))

    @cached_property
    def _outcome(self) -> Values | None:
        """The outcome in the rows used, or None if its code is not yet fitted."""
        spec = self.reader.design.outcome
        if spec is not None and spec.code and self.computed.outcome is None:
            return None
        return read_outcome(self.reader, self.computed.outcome, self.inputs)

    def _generate_input_rows(self) -> Iterator[ArrayLike]:
        """Yield the rows for the checks that also cover the dropped rows."""
        inputs = self.inputs
        for name, values in inputs.variables.items() if inputs.rows is not None else ():
            if isinstance(values, CategoricalColumn) and not values.is_declared:
                check_level_count(values, name)
                yield _find_first_rows(values.codes + np.intp(1))
        spec = self.reader.design.outcome
        if (trials := inputs.arguments.copy_numbers("trials")) is None or (spec and spec.code):
            return
        outcome = (
            inputs.arguments.named_values["y"][1]
            if spec is None
            else inputs.variables[spec.variables[0]]
        )
        yield find_decisive_rows(as_numbers(outcome, self.reader.outcome_name), trials)

    def _generate_used_rows(self) -> Iterator[ArrayLike]:
        inputs, name = self.inputs, self.reader.outcome_name
        if (outcome := self._outcome) is None:
            classes: Integers = np.zeros(len(inputs.index), dtype=np.int8)
        elif inputs.trials is None:
            check_level_count(outcome_labels := read_level_codes(outcome, name), name)
            classes = outcome_labels.codes
        else:  # It is not yet known whether 1 is a count or a proportion.
            successes, trials = as_numbers(outcome, name), inputs.trials
            yield find_decisive_rows(successes, trials)
            classes = np.select([successes == 0, successes == trials, successes == 1], [0, 1, 2], 3)
        yield (class_rows := _find_first_rows(classes))
        classes = np.minimum(classes, np.int8(_MAX_CLASSES - 1))
        cells = _CellSearch(classes, len(np.unique(classes[class_rows])))
        for labels in self.labels.values():
            yield cells.find_level_rows(labels)
        for name, values in inputs.variables.items():
            if name not in self.labels:
                yield from cells.generate_extreme_rows(take(values, inputs.rows), name)
        for keyword, (name, values) in inputs.arguments.named_values.items():
            values = take(values, inputs.rows)
            if keyword == "cluster":  # two distinct ones
                yield [0, int(np.argmax(get_codes(values) != get_codes(values)[0]))]
            elif keyword != "y":
                yield from cells.generate_extreme_rows(values, name)


@dataclass(frozen=True, eq=False)
class _CellSearch:
    """Finds the first row of each outcome class. Most searches end within the first rows."""

    classes: Integers
    class_count: int  # of those that occur

    def find_level_rows(self, labels: CategoricalColumn) -> Indices:
        cell_count = (len(labels.levels) + (labels.codes.min() == MISSING)) * self.class_count
        for rows in (slice(_PROBE_ROW_COUNT), slice(None)):
            cells = (labels.codes[rows] + np.intp(1)) * _MAX_CLASSES + self.classes[rows]
            if len(first_rows := _find_first_rows(cells)) == cell_count:
                break
        return first_rows

    def generate_extreme_rows(self, values: Values, name: str) -> Iterator[ArrayLike]:
        """Yield the minimum and the maximum, for each class if a value is whole or missing."""
        numbers = values
        if isinstance(numbers, CategoricalColumn) or numbers.dtype.kind == "O":
            numbers = as_numbers(numbers, name)
        extreme_rows = [int(numbers.argmin()), int(numbers.argmax())]
        if np.isnan(numbers[extreme_rows[0]]):
            yield self._find_class_rows(is_absent := np.isnan(numbers))
            if is_absent.all():
                return
            extreme_rows = [int(np.nanargmin(numbers)), int(np.nanargmax(numbers))]
        for row in extreme_rows:
            is_whole = float(numbers[row]).is_integer()
            yield self._find_class_rows(numbers == numbers[row]) if is_whole else [row]

    def _find_class_rows(self, mask: Mask) -> Indices:
        for stop in (_PROBE_ROW_COUNT, None):
            rows = np.flatnonzero(mask[:stop])
            if len(rows := rows[_find_first_rows(self.classes[rows])]) == self.class_count:
                break
        return rows


def _find_first_rows(codes: Integers) -> Indices:
    """Return the first row of each of the non-negative `codes`."""
    found, rows = np.unique(codes[:_PROBE_ROW_COUNT], return_index=True)
    if len(codes) <= _PROBE_ROW_COUNT or len(found) > (max_code := int(codes.max())):
        return rows
    is_new = np.ones(max_code + 1, dtype=bool)
    is_new[found] = False
    later_rows = np.flatnonzero(is_new.take(codes))
    return np.append(rows, later_rows[np.unique(codes[later_rows], return_index=True)[1]])
