"""Values that a cast to float64 distorts: float16, float32, and integers beyond 2**53."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logitcore._utils.array_types import Floats
from logitcore.errors import DataError

# From this magnitude on, float64 cannot represent every integer.
MAX_EXACT_INTEGER = 2**53


def is_narrow_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" and dtype.itemsize < 8


def has_large_values(numbers: NDArray[Any], limit: int = MAX_EXACT_INTEGER) -> bool:
    """Whether a finite value has a magnitude of at least `limit`."""
    floats = np.asarray(numbers, dtype=float)
    return bool(np.isfinite(floats[np.abs(floats) >= limit]).any())


def widen_as_decimals(numbers: NDArray[Any]) -> Floats:
    """Convert narrow floats to their shortest decimal representation: float32 0.3 becomes 0.3.

    A cast gives 0.30000001192..., and a conversion through text is 20 times as slow.
    """
    widened = numbers.astype(float)
    pending = np.flatnonzero(np.isfinite(numbers) & (numbers != np.rint(numbers)))
    precision = np.finfo(numbers.dtype).precision
    scales = 10.0 ** (precision - 1 - np.floor(np.log10(np.abs(widened[pending]))))
    for _ in range(4):  # Three digits beyond the precision identify any value.
        decimals = np.rint(widened[pending] * scales) / scales
        is_same = decimals.astype(numbers.dtype) == numbers[pending]
        widened[pending[is_same]] = decimals[is_same]
        pending, scales = pending[~is_same], 10 * scales[~is_same]
    return widened


def restore_float_levels(levels: Sequence[Any]) -> list[Any]:
    """Format version 1 stores integral floats as integers. Convert the large ones back.

    Prediction rounds its labels to float64 for such levels only. If float64 cannot represent one of
    the levels, the fit read exact integers, and they are unchanged.
    """
    large = {x for x in levels if isinstance(x, int) and abs(x) >= MAX_EXACT_INTEGER}
    if any(x.bit_length() > 1023 or float(x) != x for x in large):
        return list(levels)
    return [float(x) if x in large else x for x in levels]


def check_exact_identifiers(numbers: NDArray[Any], name: str) -> None:
    """Raise DataError if float labels are so large that rounding may have merged distinct ones."""
    if numbers.dtype.kind != "f":
        return
    bit_count = np.finfo(numbers.dtype).nmant + 1
    if has_large_values(numbers, 2**bit_count):
        raise DataError(
            f"{name!r} contains labels of 2**{bit_count} or more as {numbers.dtype.name}, which"
            " rounds such integers. Read the column as integers (dtype='Int64') or as text"
        )
