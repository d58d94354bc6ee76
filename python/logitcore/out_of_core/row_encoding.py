"""Encoding of any rows of a table, with the whole table's encoder and outcome coding."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore.data.rows import check_defined
from logitcore.data.text import make_spelling_key
from logitcore.data.values import (
    FLOAT,
    CategoricalColumn,
    Values,
    as_numbers,
    match_levels,
    take,
)
from logitcore.formula import Dataset
from logitcore.formula.encoder import Encoder
from logitcore.formula.expression import Expression, scatter_rows
from logitcore.formula.factors import CategoricalFactor, Factor, FactorValue, require_single_column
from logitcore.formula.offsets import evaluate_offset, sum_offsets
from logitcore.out_of_core.level_codes import get_codes, read_level_codes
from logitcore.out_of_core.row_reader import RowInputs, RowReader
from logitcore.partitions import Frame


@dataclass(frozen=True, eq=False)
class RowEncoding:
    """It holds no rows, and is sent to the workers."""

    reader: RowReader
    template: Dataset  # the fields that are the same for all rows
    outcome_expression: Expression | None
    weight_scale: float  # gives sampling weights a mean of 1 in the whole table

    @property
    def encoder(self) -> Encoder:
        return self.template.encoder

    def prepare(self, frame: Frame) -> Dataset | None:
        """Encode the usable rows of `frame`, or return None if it has none.

        The result's `cluster` codes are local to `frame`, and its `variables` are empty.
        """
        if not len(frame) or not len((inputs := self.reader.read(frame)).index):
            return None
        encoder, rows, input_index = self.encoder, inputs.rows, inputs.table.index
        variables: Mapping[str, Values] = inputs.variables
        if (imputation := encoder.imputation) is not None:
            variables = imputation.add_missing_levels(imputation.fill_variables(variables))
        values = {k: _compute_value(x, variables, inputs) for k, x in encoder.factors.items()}
        blocks = encoder.block_plan.build_blocks(values, len(input_index))
        check_defined(encoder.block_plan.select_computed(blocks, encoder.names), rows, input_index)
        offsets = [
            evaluate_offset(term, inputs.take_variables(term.inputs), inputs.index)
            for term in encoder.offset_terms
        ]
        for term, column in zip(encoder.offset_terms, offsets, strict=True):
            check_defined({term.name: column}, None, inputs.index)
        clusters = self.read_clusters(inputs)
        return replace(
            self.template,
            blocks=blocks,
            rows=rows,
            response_values=self._code_outcome(inputs),
            trials=None if inputs.trials is None else np.rint(inputs.trials),
            weights=None if inputs.weights is None else inputs.weights * self.weight_scale,
            offset=sum_offsets([*offsets, inputs.arguments.copy_numbers("offset", rows)]),
            cluster=None if clusters is None else pd.factorize(get_codes(clusters))[0],
            index=inputs.index,
            input_index=input_index,
            dropped_count=inputs.selection.dropped_count,
        )

    def read_clusters(self, inputs: RowInputs) -> Values | None:
        """Return the cluster labels of the rows used, from the result of `reader.read`."""
        named_values = inputs.arguments.named_values.get("cluster")
        return None if named_values is None else take(named_values[1], inputs.rows)

    def _code_outcome(self, inputs: RowInputs) -> Floats:
        name = self.template.outcome
        values = read_outcome(self.reader, self.outcome_expression, inputs)
        if inputs.trials is not None:
            successes = as_numbers(values, name)
            is_proportion = self.template.has_proportion_outcome
            return np.rint(successes * inputs.trials if is_proportion else successes)
        labels = read_level_codes(values, name)
        return match_outcome(labels, self.template).codes.astype(FLOAT)


def match_outcome(labels: CategoricalColumn, template: Dataset) -> CategoricalColumn:
    """Code by the outcome's levels. A binary outcome may spell each in several ways."""
    if template.event:
        levels = template.outcome_labels
        level_by_key = {make_spelling_key(level): level for level in levels}
        renamed = [
            x if x in levels else level_by_key.get(make_spelling_key(x), x) for x in labels.levels
        ]
        labels = labels.recode(tuple(dict.fromkeys(renamed)), renamed)
    return match_levels(labels, template.outcome_labels, template.outcome)


def read_outcome(reader: RowReader, expression: Expression | None, inputs: RowInputs) -> Values:
    """Return the outcome in the rows used. `expression` is that of a computed outcome."""
    if (spec := reader.design.outcome) is None:
        return take(inputs.arguments.named_values["y"][1], inputs.rows)
    variables = inputs.take_variables(spec.variables)
    if expression is None:
        return variables[spec.variables[0]]
    values = require_single_column(expression.evaluate(variables), spec.name)
    check_defined({spec.name: values}, None, inputs.index)
    return values


def _compute_value(
    factor: Factor, variables: Mapping[str, Values], inputs: RowInputs
) -> FactorValue:
    """Evaluate only the rows used: another may have an unseen level, or exceed a spline's range."""
    rows, row_count = inputs.rows, len(inputs.table.index)
    if rows is None or not (factor.expression or isinstance(factor, CategoricalFactor)):
        return factor.compute_value(variables)
    value = factor.compute_value({name: variables[name][rows] for name in factor.coding.variables})
    if isinstance(value, CategoricalColumn):
        return scatter_rows(value, rows, row_count)  # type: ignore[return-value]
    return [scatter_rows(column, rows, row_count) for column in value]  # type: ignore[misc]
