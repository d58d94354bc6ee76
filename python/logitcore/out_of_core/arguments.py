"""Resolution of a model function's arguments against the column names of a partitioned table."""

from collections.abc import Mapping
from typing import Any

from logitcore._utils.validation import check_choice
from logitcore.data.lazy_frames import is_dask_frame, is_dask_series
from logitcore.data.weights import WEIGHT_KEYWORDS, WeightArgument
from logitcore.errors import DataError
from logitcore.formula.imputation import MISSING_CHOICES, find_imputed_variables
from logitcore.formula.preparation import specify_design
from logitcore.out_of_core.row_reader import RowReader, VectorColumn
from logitcore.partitions import PartitionedTable


def resolve_arguments(
    X: object, y: object, table: PartitionedTable, options: Mapping[str, Any]
) -> tuple[PartitionedTable, RowReader]:
    """Return the table of the columns used, and their reader. No row is read."""
    for keyword in ("survey", "strata"):
        if options.get(keyword) is not None:
            raise _make_unsupported_error(f"{keyword}=", table)
    check_choice("missing", missing := options.get("missing", "drop"), MISSING_CHOICES)
    weighting = WeightArgument.from_keywords(*map(options.get, WEIGHT_KEYWORDS))
    keywords = (weighting.keyword, "cluster", "trials", "offset")
    values = {k: options[k] for k in keywords if options.get(k) is not None}
    values |= {} if isinstance(X, str) else {"y": y}
    arguments = {k: _resolve_row_argument(k, value, table) for k, value in values.items()}
    reserved = [value for value in values.values() if isinstance(value, str)]
    design, random_specs, _ = specify_design(X, table.header, reserved, options.get("categorical"))
    if random_specs:
        raise _make_unsupported_error("a random term", table)
    imputed = find_imputed_variables(design) if missing == "indicator" else frozenset()
    reader = RowReader(design, arguments, weighting.keyword, imputed)
    if vectors := {x.column: values[k] for k, x in arguments.items() if not isinstance(x, str)}:
        table = table.append_vectors(vectors)
    return table.select(reader.column_names), reader


def _resolve_row_argument(keyword: str, value: Any, table: PartitionedTable) -> str | VectorColumn:
    if isinstance(value, str):
        return value
    is_dask = is_dask_frame(table.source.frame)
    if is_dask and is_dask_series(value):
        return VectorColumn(f"the argument {keyword}", value.name)
    alternative = " or a Dask Series with the same partitions" if is_dask else ""
    raise DataError(
        f"{table.argument} is partitioned, so {keyword} must be the name of one of its"
        f" columns{alternative}, not a value of type {type(value).__name__}"
    )


def _make_unsupported_error(feature: str, table: PartitionedTable) -> DataError:
    method = "compute" if is_dask_frame(table.source.frame) else "collect"
    return DataError(
        f"{feature} needs all rows at once, but {table.argument} is partitioned; pass"
        f" {table.argument}.{method}()"
    )
