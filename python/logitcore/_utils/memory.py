"""Early rejection of requests that do not fit in memory."""

import numpy as np

from logitcore.errors import DataError

_MIN_CHECKED_VALUE_COUNT = 1 << 22


def check_memory(value_count: float, subject: str, remedy: str) -> None:
    """Raise DataError if the operating system refuses memory for `value_count` doubles.

    The memory is reserved but never written, so the check takes microseconds.
    """
    if value_count < _MIN_CHECKED_VALUE_COUNT:
        return
    try:
        np.empty(int(value_count))
    except MemoryError, ValueError:
        raise build_memory_error(value_count, subject, remedy) from None


def build_memory_error(value_count: float, subject: str, remedy: str) -> DataError:
    size = f"{8e-9 * value_count:,.1f} GB"
    return DataError(f"{subject} needs {size}, which does not fit in memory; {remedy}")
