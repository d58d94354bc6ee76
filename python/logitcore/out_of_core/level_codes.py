"""The levels of a column in one partition, and the limit on their number."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from logitcore.data import text
from logitcore.data.factorization import get_code_dtype
from logitcore.data.values import CategoricalColumn, Values, read_labels
from logitcore.errors import DataError

MAX_LEVELS = 10_001  # The information matrix of a partitioned table is dense.
_MAX_INTEGER_RANGE = 100


def read_level_codes(values: Values, name: str) -> CategoricalColumn:
    """Return the labels of non-empty `values`. Some of the levels may not occur."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biu":
        # A subtraction is several times as fast as a hash table.
        low, high = values.min(), values.max()
        if values.dtype.kind == "b":
            return CategoricalColumn(values.view(np.int8), (False, True))
        if int(high) - int(low) < _MAX_INTEGER_RANGE:
            codes = (values - low).astype(get_code_dtype(_MAX_INTEGER_RANGE))
            return CategoricalColumn(codes, tuple(range(int(low), int(high) + 1)))
    return read_labels(values, name)


def get_codes(values: Values) -> NDArray[Any]:
    """Return numbers that are equal where `values` are."""
    return values.codes if isinstance(values, CategoricalColumn) else values


def check_level_count(labels: CategoricalColumn, name: str) -> None:
    if (
        len(labels.levels) <= MAX_LEVELS
        or len(levels := labels.find_present_levels()) <= MAX_LEVELS
    ):
        return
    # Words sort before or after numbers.
    probe = CategoricalColumn(
        labels.codes[:0], (*levels[:1000], *levels[-1000:]), labels.is_declared
    )
    text.check_not_numeric_text(name, probe, "Or drop it")
    raise DataError(
        f"{name!r} has at least {len(levels):,} distinct values, and the limit for a factor or an"
        f" outcome of a partitioned table is {MAX_LEVELS:,}. Drop it if it is an identifier, or"
        " merge levels"
    )
