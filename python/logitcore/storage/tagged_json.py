"""Values as JSON. A type that JSON lacks becomes {"$": its tag, "value": its parts}."""

import datetime
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class _Codec(NamedTuple):
    type: type
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


def _encode_frame(frame: pd.DataFrame) -> list[Any]:
    return [frame.index.tolist(), {name: column.tolist() for name, column in frame.items()}]


# A subclass comes before its base.
_CODECS = {
    "float": _Codec(float, repr, float),
    "tuple": _Codec(tuple, list, tuple),
    "mapping": _Codec(Mapping, lambda x: list(map(list, x.items())), dict),
    "frame": _Codec(pd.DataFrame, _encode_frame, lambda x: pd.DataFrame(x[1], x[0])),
    "series": _Codec(pd.Series, lambda x: x.to_dict(), pd.Series),
    "interval": _Codec(
        pd.Interval, lambda x: [x.left, x.right, x.closed], lambda x: pd.Interval(*x)
    ),
    "period": _Codec(pd.Period, lambda x: [str(x), x.freqstr], lambda x: pd.Period(*x)),
    "timestamp": _Codec(datetime.datetime, lambda x: x.isoformat(), pd.Timestamp),
    "date": _Codec(datetime.date, str, datetime.date.fromisoformat),
    "duration": _Codec(datetime.timedelta, lambda x: pd.Timedelta(x).isoformat(), pd.Timedelta),
    "decimal": _Codec(Decimal, str, Decimal),
    "bytes": _Codec(bytes, bytes.hex, bytes.fromhex),
}


def to_json(value: Any, arrays: list[Any]) -> Any:
    """Encode `value`. A numeric array is appended to `arrays` and replaced by its index."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays.append(value)
        return {"$": "array", "value": len(arrays) - 1}
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, list | range):
        return [to_json(item, arrays) for item in value]
    if isinstance(value, Mapping) and all(type(key) is str and key != "$" for key in value):
        return {key: to_json(item, arrays) for key, item in value.items()}
    for tag, codec in _CODECS.items():
        if isinstance(value, codec.type):
            return {"$": tag, "value": to_json(codec.encode(value), arrays)}
    raise ValueError(
        f"cannot save {value!r}: the format does not support the type {type(value).__name__}. Label"
        " the levels with text or numbers"
    )


def from_json(value: Any, read_array: Callable[[int], Any]) -> Any:
    """Invert `to_json`. `read_array` returns the array at an index."""
    if isinstance(value, list):
        return [from_json(item, read_array) for item in value]
    if not isinstance(value, dict):
        return value
    if "$" not in value:
        return {key: from_json(item, read_array) for key, item in value.items()}
    parts = from_json(value["value"], read_array)
    return read_array(parts) if value["$"] == "array" else _CODECS[value["$"]].decode(parts)
