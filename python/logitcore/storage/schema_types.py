"""The building blocks of a schema, and validation and conversion by a schema.

A schema is a type, a tuple of alternatives, a one-item list for a sequence, a dict with exactly
the keys of an object, or a predicate.
"""

from collections.abc import Callable, Mapping
from itertools import starmap
from typing import Any

import numpy as np

type Predicate = Callable[[Any], bool]


class ClassSchema(dict[str, Any]):
    """A dict schema whose values are attributes, and constructor arguments, of `cls`.

    `renamed` maps a key to its attribute where the names differ. The keys are literals, so that a
    change to the class cannot change the format unnoticed.
    """

    def __init__(self, cls: type, fields: dict[str, Any], **renamed: str) -> None:
        super().__init__(fields)
        self.cls, self.attribute_by_key = cls, {key: key for key in fields} | renamed


def encode_value(schema: Any, value: Any) -> Any:
    """Convert the instances in `value` to records, and its sequences to lists."""
    match schema:
        case ClassSchema(attribute_by_key=names) if value is not None:
            return {key: encode_value(schema[key], getattr(value, names[key])) for key in schema}
        case (_, ClassSchema() as optional):
            return encode_value(optional, value)
        case [item_schema]:
            return [encode_value(item_schema, item) for item in value]
    return value


def decode_value(schema: Any, value: Any, **overrides: Any) -> Any:
    """Invert `encode_value`, with sequences as tuples. `overrides` are constructor arguments."""
    match schema:
        case ClassSchema(attribute_by_key=names) if value is not None:
            arguments = {names[key]: decode_value(schema[key], value[key]) for key in schema}
            return schema.cls(**(arguments | overrides))
        case (_, ClassSchema() as optional):
            return decode_value(optional, value)
        case [item_schema]:
            return tuple(decode_value(item_schema, item) for item in value)
    return value


def make_array_predicate(kinds: str, ndim: int, is_finite: bool = True) -> Predicate:
    def is_valid(value: Any) -> bool:
        if not isinstance(value, np.ndarray) or value.ndim != ndim or value.dtype.kind not in kinds:
            return False
        has_valid_values = not is_finite or bool(np.isfinite(value).all())
        return has_valid_values and (kinds != "f" or value.itemsize == 8)

    return is_valid


def make_mapping_predicate(key_schema: Any, value_schema: Any) -> Predicate:
    def is_valid_item(key: Any, item: Any) -> bool:
        return find_mismatch(key, key_schema) is None and find_mismatch(item, value_schema) is None

    return lambda value: isinstance(value, dict) and all(starmap(is_valid_item, value.items()))


def find_mismatch(value: Any, schema: Any) -> str | None:
    """Return the path of the first part of `value` that does not match `schema`, or None."""
    match schema:
        case type():
            return None if type(value) is schema else ""
        case tuple():
            paths = [find_mismatch(value, alternative) for alternative in schema]
            return None if None in paths else max(map(str, paths), key=len)
        case [item_schema] if isinstance(value, list | tuple):
            parts = [(index, item, item_schema) for index, item in enumerate(value)]
        case dict() if isinstance(value, Mapping) and value.keys() == schema.keys():
            parts = [(key, value[key], item_schema) for key, item_schema in schema.items()]
        case _:
            return None if callable(schema) and schema(value) else ""
    for key, item, item_schema in parts:
        if (path := find_mismatch(item, item_schema)) is not None:
            return f"[{key!r}]{path}"
    return None
