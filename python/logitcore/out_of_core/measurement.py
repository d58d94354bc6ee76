"""The passes that precede a fit. A formula of plain columns and row-wise code needs only the first.

1. The scan.
2. The scan again, if code that handles missing values decides which rows are usable.
3. The passes for statistics of whole columns.
4. The scan again, for the levels of a computed factor or outcome.
"""

from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from logitcore.data import text
from logitcore.data.rows import format_rows_with, is_missing
from logitcore.data.values import CategoricalColumn, Values
from logitcore.errors import DataError
from logitcore.formula.expression import (
    Expression,
    TrainingRows,
    fit_expression,
    fit_inputs,
    fit_missing_handler,
)
from logitcore.formula.imputation import Imputation
from logitcore.out_of_core.column_statistics import ColumnStatistics
from logitcore.out_of_core.row_reader import RowInputs, RowReader
from logitcore.out_of_core.stateful_calls import check_summaries
from logitcore.out_of_core.table_summary import TableScanner, TableSummary
from logitcore.out_of_core.witnesses import ComputedLabels
from logitcore.partitions import Frame, PartitionedTable


@dataclass(frozen=True, eq=False)
class RetainedRows:
    """The result of a scan. Its rows include the unusable witnesses."""

    table: PartitionedTable
    reader: RowReader
    summary: TableSummary

    @classmethod
    def scan(
        cls, table: PartitionedTable, reader: RowReader, computed: ComputedLabels, sample_size: int
    ) -> Self:
        scanner = TableScanner(reader, computed, sample_size, table.source.partition_count)
        summary = scanner.scan(table)
        uses_all_rows = summary.row_count == summary.input_row_count
        return cls(table, replace(reader, uses_all_rows=uses_all_rows), summary)

    @cached_property
    def frame(self) -> Frame:
        frame = self.summary.subsets[0].frame
        return frame.reset_index(drop=True) if isinstance(frame, pd.DataFrame) else frame

    @cached_property
    def inputs(self) -> RowInputs:
        return self.reader.read(self.frame)

    @property
    def has_all_usable_rows(self) -> bool:
        return len(self.inputs.index) == self.summary.row_count

    @property
    def weight_scale(self) -> float:
        """The factor that gives sampling weights a mean of 1; it is 1 for other weights."""
        is_sampling = self.inputs.weighting.is_sampling
        return self.summary.row_count / self.summary.weight_sum if is_sampling else 1

    def build_training_rows(self, statistics: ColumnStatistics | None) -> TrainingRows:
        inputs = self.inputs
        return TrainingRows(inputs.rows, inputs.table.index, inputs.frequencies, statistics)

    def format_row(self, row: Any) -> str:
        """Describe the location in the user's table of the row at index `row` in `frame`."""
        subset = self.summary.subsets[0]
        label: Hashable = subset.labels[[row]].tolist()[0]
        return self.table.source.row_formatter(label, int(subset.partition_indices[row]))

    def locate_rows(self) -> AbstractContextManager[Any]:
        """Return the context in which errors about rows of `frame` give their locations."""
        return format_rows_with(self.format_row)


def measure_table(
    table: PartitionedTable, reader: RowReader, sample_size: int
) -> tuple[RetainedRows, ColumnStatistics, Expression | None]:
    """Return the retained rows, all statistics of the encoder, and a computed outcome's code."""
    retained = RetainedRows.scan(table, reader, ComputedLabels(), sample_size)
    _check_consistent_types(retained)
    if handlers := _fit_row_dropping_handlers(retained):
        reader = replace(reader, handlers=handlers)
        retained = RetainedRows.scan(table, reader, ComputedLabels(), sample_size)
    statistics = ColumnStatistics(retained.summary, retained.weight_scale)
    with retained.locate_rows():
        computed = _compute_statistics(retained, statistics)
    if computed.outcome or computed.factors:
        retained = RetainedRows.scan(table, reader, computed, sample_size)
    return retained, statistics, computed.outcome


def _check_consistent_types(retained: RetainedRows) -> None:
    summary = retained.summary
    for name, level in summary.level_totals:
        if name in summary.numeric_names and not isinstance(level, bool):
            if isinstance(labels := retained.inputs.variables[name], CategoricalColumn):
                text.check_not_numeric_text(name, labels, "Give it one dtype in all partitions")
            raise DataError(
                f"{name!r} holds numbers in some partitions, and labels such as {level!r} in"
                " others. Give it one dtype in all partitions"
            )


def _fit_row_dropping_handlers(retained: RetainedRows) -> dict[str, Expression]:
    """Fit the code that handles missing values, if its own value may be missing in some row."""
    inputs, handlers = retained.inputs, {}
    for spec in retained.reader.design.specs:
        optional = inputs.take_variables(spec.optional_variables.intersection(spec.variables))
        if not any(is_missing(values).any() for values in optional.values()):
            continue
        training = retained.build_training_rows(None)
        expression, _ = fit_missing_handler(spec, inputs.variables, training)
        # With a single variable, the witness of a missing value stands for all such rows.
        reader = replace(retained.reader, handlers={spec.name: expression}, uses_all_rows=False)
        if spec.variables[1:] or len(reader.read(retained.frame).index) < len(inputs.index):
            handlers[spec.name] = expression
    return handlers


def _compute_statistics(retained: RetainedRows, statistics: ColumnStatistics) -> ComputedLabels:
    """Fit the imputation and then the code, each again after a pass until it requests nothing."""
    reader, training = retained.reader, retained.build_training_rows(statistics)
    design, imputation = reader.design, None
    variables: Mapping[str, Values] = retained.inputs.variables
    while reader.imputed and (imputation is None or statistics.requests):
        _run_statistics_pass(retained, statistics, {}, None)
        imputation = Imputation.fit(reader.imputed, design.factors, variables, None, training)
    variables = variables if imputation is None else imputation.fill_variables(variables)
    specs = [spec for spec in design.specs if spec.code]
    unfitted = {spec.code: fit_inputs(spec, variables, training)[0] for spec in specs}
    while True:
        outcome, factors = None, {}
        for spec in specs:
            try:
                is_outcome = spec is design.outcome
                coded = spec._replace(is_categorical=False) if is_outcome else spec
                expression, value = fit_expression(coded, variables, training)
            except DataError:
                if any(site.code == spec.code for site in statistics.requests):
                    continue  # Its state is provisional.
                raise
            assert expression is not None
            check_summaries(expression, statistics.find_keys(spec.code))
            if is_outcome:
                outcome = expression
            elif spec in design.factors and spec.has_levels(value):
                factors[spec.name] = expression
        if not statistics.requests:
            return ComputedLabels(outcome, factors, imputation)
        _run_statistics_pass(retained, statistics, unfitted, imputation)


def _run_statistics_pass(
    retained: RetainedRows,
    statistics: ColumnStatistics,
    expressions: Mapping[str, Expression],
    imputation: Imputation | None,
) -> None:
    if not statistics.requests:
        return
    plan, table = statistics.plan_pass(retained.reader, expressions, imputation), retained.table
    variables = retained.inputs.take_variables(plan.variable_names)
    plan.check_row_wise(variables if imputation is None else imputation.fill_variables(variables))
    if retained.has_all_usable_rows:
        table = replace(table, cached_frame=retained.frame)
    elif retained.reader.uses_all_rows:
        plan = replace(plan, reader=plan.reader.select_variables(plan.variable_names))
        table = table.select(plan.reader.column_names)
    summaries = table.reduce(plan.summarize_partition, plan.merge_summaries, "Measuring columns")
    statistics.store_results(plan, summaries)
