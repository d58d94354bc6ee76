"""From the arguments of a model function on a partitioned table to its encoding and its totals."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Mask
from logitcore.data.outcome import MULTICLASS_HINT, code_classes
from logitcore.data.table import Table, read_table
from logitcore.data.values import MISSING_LEVEL, align_levels, as_labels
from logitcore.errors import MissingDataWarning, collect_warnings, warn
from logitcore.formula import Dataset, prepare_dataset
from logitcore.formula.encoder import Encoder
from logitcore.formula.expression import Expression
from logitcore.model.families import Family
from logitcore.model.options import ModelOptions, resolve_options
from logitcore.model.size_limits import MAX_DENSE_COEFFICIENTS, check_model_size
from logitcore.out_of_core.arguments import resolve_arguments
from logitcore.out_of_core.measurement import RetainedRows, measure_table
from logitcore.out_of_core.row_encoding import RowEncoding, read_outcome
from logitcore.out_of_core.table_summary import TableSummary
from logitcore.partitions import Frame, PartitionedTable, take_rows

SAMPLE_ROW_COUNT = 100_000
_MAX_SAMPLE_VALUES = 10_000_000


@dataclass(frozen=True, eq=False)
class ScannedTable:
    table: PartitionedTable  # the columns used
    encoding: RowEncoding
    family: Family
    threads: int
    retained: Frame  # the sample and the witnesses, in table order; all are usable rows
    is_sampled: Mask  # the rows of `retained` that are in the uniform sample
    row_count: int  # of the rows used
    dropped_count: int

    @property
    def sample(self) -> Frame:
        if self.is_sampled.all():
            return self.retained
        return take_rows(self.retained, np.flatnonzero(self.is_sampled))


def scan_table(
    X: object,
    y: object,
    options: ModelOptions,
    cluster: object = None,
    progress: bool | None = None,
) -> ScannedTable:
    """Validate a partitioned `(X, y)` or `(formula, data)`, and fit its encoder."""
    family, threads, coding, data_options = resolve_options(options)
    frame, argument = (y, "data") if isinstance(X, str) else (X, "X")
    source = PartitionedTable.from_frame(frame, argument, threads)
    source.progress = progress
    keywords: dict[str, Any] = {**data_options, "cluster": cluster}
    if isinstance(keywords.get("categorical"), Iterator):  # It is read twice.
        keywords["categorical"] = list(keywords["categorical"])
    table, reader = resolve_arguments(X, y, source, keywords)
    sample_size = min(SAMPLE_ROW_COUNT, _MAX_SAMPLE_VALUES // len(table.names))
    retained, statistics, outcome = measure_table(table, reader, sample_size)
    summary, reader = retained.summary, retained.reader

    keywords |= reader.resolve_arguments(retained.frame)
    columns = _add_unread_columns(read_table(retained.frame, argument), source.header)
    with retained.locate_rows(), collect_warnings() as warnings:
        if coding is None and "trials" not in reader.arguments:
            _check_binary_outcome(retained, outcome, keywords.get("event"))
        data = prepare_dataset(
            *((X, columns) if isinstance(X, str) else (columns, keywords.pop("y"))),
            coding=coding,
            check_width=partial(check_model_size, family, MAX_DENSE_COEFFICIENTS),
            whole_table=statistics,
            **keywords,
        )
    assert not statistics.requests
    for warning in warnings:
        if not isinstance(warning, MissingDataWarning):
            warn(str(warning), type(warning))
    summary.selection.warn_if_rows_dropped(summary.input_row_count)
    template = _remove_rows(data, _set_level_fractions(data.encoder, summary))
    keys = summary.subsets[0].keys
    usable = np.flatnonzero(np.isfinite(keys))
    frame = retained.frame if len(usable) == len(keys) else take_rows(retained.frame, usable)
    return ScannedTable(
        replace(table, cached_frame=frame) if retained.has_all_usable_rows else table,
        RowEncoding(reader, template, outcome, retained.weight_scale),
        family,
        threads,
        frame,
        keys[usable] < summary.max_key,
        summary.row_count,
        summary.dropped_count,
    )


def _check_binary_outcome(
    retained: RetainedRows, expression: Expression | None, event: Any
) -> None:
    """Raise the in-memory error for a third outcome value, with the location of that value."""
    inputs, reader = retained.inputs, retained.reader
    labels = as_labels(read_outcome(reader, expression, inputs))
    codes, first_rows, counts = np.unique(labels.codes, return_index=True, return_counts=True)
    if len(codes) > 2:
        rarest = counts.argmin()
        location = retained.format_row(int(inputs.index[first_rows[rarest]]))
        hint = f"{labels.levels[codes[rarest]]!r} is in row {location}. {MULTICLASS_HINT}"
        code_classes(labels, reader.outcome_name, event, hint)


def _add_unread_columns(table: Table, header: Table) -> Table:
    """Return `table` with all names of `header`, which `y ~ . - id` needs. None gains values."""

    def get_column(index: int) -> Any:
        return table.get_column(table.get_column_index(header.names[index]))

    return replace(table, names=header.names, get_column=get_column)


def _set_level_fractions(encoder: Encoder, summary: TableSummary) -> Encoder:
    factors = dict(encoder.factors)
    fill_values = encoder.imputation.fill_values if encoder.imputation else {}
    for name, factor in encoder.categorical_factors.items():
        column = name if factor.expression else factor.coding.variables[0]
        counts = summary.sum_by_level(column, factor.levels)
        fill_label = align_levels([fill_values.get(column, MISSING_LEVEL)], factor.levels)[0]
        if fill_label in factor.levels:
            counts[factor.levels.index(fill_label)] += summary.frequency_sum - counts.sum()
        factors[name] = replace(factor, level_fractions=counts / counts.sum())
    return replace(encoder, factors=factors)


def _remove_rows(data: Dataset, encoder: Encoder) -> Dataset:
    index = pd.RangeIndex(0)
    return replace(
        data,
        encoder=encoder,
        blocks=[],
        rows=None,
        response_values=np.zeros(0),
        trials=None,
        weights=None,
        offset=None,
        cluster=None,
        index=index,
        input_index=index,
        variables={},
        indicator_sets=(),
    )
