"""Deferred fields of immutable objects."""

from collections.abc import Callable
from functools import cached_property, partial


class Lazy[Value]:
    """A value that is computed on first access. It is picklable if `compute` is."""

    def __init__(self, compute: Callable[[], Value]) -> None:
        self._compute = compute

    @classmethod
    def from_value(cls, value: Value) -> Lazy[Value]:
        return cls(partial(_return_argument, value))

    @cached_property
    def value(self) -> Value:
        return self._compute()


def _return_argument[Value](value: Value) -> Value:
    return value
