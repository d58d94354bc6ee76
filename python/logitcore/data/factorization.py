"""Fast conversion of a column to integer codes, and of codes to other codes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices, Integers

MISSING = -1
# By default pandas sizes its hash table for one level per row, which is slow and takes 30 MB.
_INITIAL_TABLE_SIZE = 1024
_PROBE_ROW_COUNT = 4096
_COUNTED_ROW_COUNT = 8000
_MAX_CODES_PER_ROW = 4  # With more, sorting the rows is faster than counting each code.


def factorize(column: Any) -> tuple[Integers, Any]:
    """Return each row's index in the distinct values, or MISSING, and the distinct values."""
    if isinstance(column.dtype, pd.StringDtype) and column.dtype.storage == "python":
        column = np.asarray(column)
    elif isinstance(column.dtype, pd.StringDtype) and (result := _factorize_arrow_text(column)):
        return result
    if type(column) is np.ndarray and column.dtype == object and len(column) > _PROBE_ROW_COUNT:
        return _factorize_objects(column)
    try:
        codes, distinct = pd.factorize(column, size_hint=_INITIAL_TABLE_SIZE)
    except NotImplementedError:  # Arrow cannot hash some types, such as decimal32 and lists.
        codes, distinct = pd.factorize(np.fromiter(column, dtype=object))
    return codes.astype(get_code_dtype(len(distinct))), distinct


def remove_unused_codes(codes: Indices) -> Indices:
    """Renumber non-negative `codes` consecutively, in the same order."""
    if codes.max() > _MAX_CODES_PER_ROW * len(codes):
        return np.unique(codes, return_inverse=True)[1]
    return np.asarray((np.cumsum(np.bincount(codes) > 0) - 1)[codes])


def count_codes(codes: Integers, level_count: int, weights: Floats | None = None) -> Floats:
    """Return each code's count, or its sum of `weights`. MISSING is not counted."""
    totals = np.zeros(level_count + 1)
    # `bincount` widens the codes, and a short copy causes no page faults.
    for start in range(0, len(codes), _COUNTED_ROW_COUNT):
        rows = slice(start, start + _COUNTED_ROW_COUNT)
        row_weights = None if weights is None else weights[rows]
        totals += np.bincount(codes[rows] + np.intp(1), row_weights, len(totals))
    return totals[1:]


def translate_codes(codes: Integers, lookup: Sequence[int], level_count: int) -> Integers:
    """Return `lookup[code]` for each code, in the narrowest dtype. MISSING stays MISSING."""
    table = np.array([*lookup, MISSING], dtype=get_code_dtype(level_count))
    if codes.itemsize == table.itemsize == 1 and len(table) <= 256:
        # `take` would first widen the codes to 8 bytes.
        byte_table = table.tobytes().ljust(256, b"\xff")
        return np.frombuffer(codes.tobytes().translate(byte_table), dtype=np.int8)
    return np.asarray(table.take(codes))


def get_code_dtype(level_count: int) -> np.dtype[Any]:
    """Return the narrowest signed integer dtype that holds `level_count`."""
    return np.min_scalar_type(-level_count - 1)


def _factorize_arrow_text(column: Any) -> tuple[Integers, Any] | None:
    """Take half the time of Arrow's hash table. Return None for few rows or many levels."""
    if len(column) <= _PROBE_ROW_COUNT:
        return None
    chunks = column.__arrow_array__()
    array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    if array.type != "large_string":
        return None
    _, offsets, text = array.buffers()
    codes, first_rows = _core.code_text(
        np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1],
        np.frombuffer(text or b"", np.uint8),
        column.isna() if array.null_count else None,
    )
    return None if first_rows is None else (codes, column.take(np.array(first_rows, np.intp)))


def _factorize_objects(column: NDArray[Any]) -> tuple[Integers, Any]:
    """Group by identity first if rows share their objects, as the text that parsers read does."""
    column = np.ascontiguousarray(column)
    identities = np.frombuffer(column.data, dtype=np.intp)
    if len(pd.unique(identities[:_PROBE_ROW_COUNT])) > _PROBE_ROW_COUNT // 2:
        codes, distinct = pd.factorize(column, size_hint=_INITIAL_TABLE_SIZE)
        return codes.astype(get_code_dtype(len(distinct))), distinct
    object_codes, objects = pd.factorize(identities, size_hint=_INITIAL_TABLE_SIZE)
    example_rows = np.empty(len(objects), dtype=np.intp)
    example_rows[object_codes] = np.arange(len(column))
    codes, distinct = pd.factorize(column[example_rows])
    return codes.astype(get_code_dtype(len(distinct))).take(object_codes), distinct


def is_nested(inner_codes: Indices, outer_codes: Indices) -> bool:
    """Return whether rows with equal `inner_codes` have equal `outer_codes`."""
    outer_by_inner = np.empty(inner_codes.max() + 1, dtype=np.intp)
    outer_by_inner[inner_codes] = outer_codes
    return np.array_equal(outer_by_inner[inner_codes], outer_codes)
