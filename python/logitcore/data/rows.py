"""Row selection: a model uses the complete rows that have nonzero weights and trials."""

from collections.abc import Callable, Hashable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore.data.values import MISSING, CategoricalColumn, Values
from logitcore.errors import DataError, MissingDataWarning, warn

# Rows per chunk. Strided columns share cache lines, so one chunk of all columns must fit in the
# cache; for contiguous columns the chunk only bounds the size of the temporary array.
_STRIDED_CHUNK_ROWS = 4096
_CONTIGUOUS_CHUNK_ROWS = 1 << 17

# For each column, the rows that are not finite, and which of those are missing and not infinite.
type NonfiniteEntries = Mapping[str, tuple[Indices, Mask]]

_row_formatter: ContextVar[Callable[[Hashable], str]] = ContextVar("row_formatter", default=repr)
# A context manager. It sets how errors describe a row's label, as a location in a larger table.
format_rows_with = _row_formatter.set


@dataclass(frozen=True, slots=True)
class RowSelection:
    rows: Indices | None  # None selects all rows
    dropped_count: int = 0  # rows with missing values
    missing_counts: Mapping[str, int] = field(default_factory=dict)  # by column

    def check_not_empty(self) -> None:
        if self.rows is None or self.rows.size:
            return
        if not self.dropped_count:
            raise DataError("no rows are left: every row has zero weights or zero trials")
        raise DataError(f"no rows are left: each has a missing value ({self._format_counts()})")

    def warn_if_rows_dropped(self, row_count: int) -> None:
        if self.dropped_count:
            message = f"Dropped {self.dropped_count} of {row_count} rows with missing values"
            warn(f"{message} ({self._format_counts()})", MissingDataWarning)

    def _format_counts(self) -> str:
        return ", ".join(f"{name}: {count}" for name, count in self.missing_counts.items())


def select_rows(
    columns: Mapping[str, Values],
    index: pd.Index,
    is_excluded: Mask | None = None,
    sparse_entries: NonfiniteEntries | None = None,
    allows_empty: bool = False,
) -> RowSelection:
    """Drop excluded and incomplete rows. Raise DataError for an infinity in any other row."""
    entries = {**(sparse_entries or {}), **find_nonfinite_entries(columns)}
    if not entries and is_excluded is None:
        return RowSelection(None)
    is_candidate = np.ones(len(index), dtype=bool) if is_excluded is None else ~is_excluded
    is_used, counts = is_candidate.copy(), {}
    for name, (rows, is_absent) in entries.items():
        if (missing := rows[is_absent & is_candidate[rows]]).size:
            is_used[missing] = False
            counts[name] = missing.size
    for name, (rows, _) in entries.items():
        raise_for_rows(rows[is_used[rows]], index, f"{name!r} is infinite")
    used_rows = is_used.nonzero()[0]
    selection = RowSelection(
        used_rows, int(np.count_nonzero(is_candidate)) - used_rows.size, counts
    )
    if not allows_empty:
        selection.check_not_empty()
    return selection


def find_complete_rows(columns: Mapping[str, Values]) -> Indices | None:
    """Return the indices of the rows with no missing or infinite value, or None for all rows."""
    if not (nonfinite_rows := find_nonfinite_rows(columns)):
        return None
    row_count = len(next(iter(columns.values())))
    return np.delete(np.arange(row_count), np.concatenate(list(nonfinite_rows.values())))


def check_no_infinities(columns: Mapping[str, Values], index: pd.Index) -> None:
    numbers = {k: x for k, x in columns.items() if not isinstance(x, CategoricalColumn)}
    raise_for_infinities(find_nonfinite_entries(numbers), index)


def raise_for_infinities(entries: NonfiniteEntries, index: pd.Index) -> None:
    for name, (rows, is_absent) in entries.items():
        raise_for_rows(rows[~is_absent], index, f"{name!r} is infinite")


def check_defined(computed: Mapping[str, Values], used: Indices | None, index: pd.Index) -> None:
    """Raise DataError if a `computed` column is missing or infinite in a `used` row."""
    hint = "Change the formula, or drop these rows"
    for name, rows in find_nonfinite_rows(computed).items():
        invalid_rows = rows if used is None else rows[np.isin(rows, used, kind="table")]
        raise_for_rows(invalid_rows, index, f"{name!r} is undefined or infinite", hint)


def raise_for_rows(rows: Indices, index: pd.Index, description: str, hint: str = "") -> None:
    """If `rows` is not empty, raise DataError with the first row's label and the row count."""
    if rows.size:
        label = _row_formatter.get()(index[rows[:1]].tolist()[0])
        others = f" and {rows.size - 1} more" if rows.size > 1 else ""
        raise DataError(f"{description} in row {label}{others}{hint and '. '}{hint}")


def check_frequencies(counts: Floats, description: str, index: pd.Index) -> Mask | None:
    """Raise DataError for negative `counts`. Return the mask of zeros, or None if it is empty."""
    if counts.min() > 0:
        return None
    raise_for_rows(np.flatnonzero(counts < 0), index, f"{description} is negative")
    is_zero: Mask = counts == 0
    return is_zero if is_zero.any() else None


def find_nonfinite_entries(columns: Mapping[str, Values]) -> NonfiniteEntries:
    rows_by_name = find_nonfinite_rows(columns)
    return {name: (rows, is_missing(columns[name][rows])) for name, rows in rows_by_name.items()}


def find_nonfinite_rows(columns: Mapping[str, Values]) -> dict[str, Indices]:
    """Return the indices of the missing or infinite values of each column that has any."""
    row_chunks: dict[str, list[Indices]] = {}
    float_columns = {}
    row_count, chunk_rows = 0, _CONTIGUOUS_CHUNK_ROWS
    for name, values in columns.items():
        if isinstance(values, CategoricalColumn):
            if (rows := (values.codes == MISSING).nonzero()[0]).size:
                row_chunks[name] = [rows]
        elif values.dtype.kind in "fO":
            float_columns[name] = values if values.dtype.kind == "f" else values.astype(float)
            row_count = len(values)
            chunk_rows = chunk_rows if values.flags.c_contiguous else _STRIDED_CHUNK_ROWS
    for start in range(0, row_count, chunk_rows):
        for name, numbers in float_columns.items():
            is_finite = np.isfinite(numbers[start : start + chunk_rows])
            if np.count_nonzero(is_finite) < len(is_finite):
                row_chunks.setdefault(name, []).append((~is_finite).nonzero()[0] + start)
    return {name: np.concatenate(row_chunks[name]) for name in columns if name in row_chunks}


def is_missing(values: Values) -> Mask:
    mask = values.codes == MISSING if isinstance(values, CategoricalColumn) else pd.isna(values)
    return np.asarray(mask)
