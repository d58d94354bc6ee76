"""Validation of arguments that many functions share."""

import math
import os
from collections.abc import Callable, Collection
from functools import wraps
from numbers import Integral, Real

from logitcore._utils import task_context
from logitcore._utils.threads import ThreadCount
from logitcore.errors import DataError

_MAX_THREAD_COUNT = 4 * (os.cpu_count() or 1)


def with_formula_keywords[**Arguments, Value](
    function: Callable[Arguments, Value],
) -> Callable[Arguments, Value]:
    """Let a function of `(X, y)` take them as `formula=` and `data=`, as R and statsmodels do.

    An allocation that fails despite the checks of `check_memory` raises DataError, with a remedy.
    """

    @wraps(function)
    def wrapper(*args: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        for alias, name in (("formula", "X"), ("data", "y")):
            if alias in keywords and name not in keywords:
                keywords[name] = keywords.pop(alias)
        try:
            return function(*args, **keywords)
        except MemoryError as error:
            raise DataError(
                f"{function.__name__}() ran out of memory ({error}); merge levels, drop terms, or"
                " merge equal rows and pass weights="
            ) from None

    return wrapper


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_count(name: str, value: object, minimum: int = 1, maximum: float = math.inf) -> int:
    """Return a whole number, which may be written as a float such as 5e4."""
    is_integer = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_integer or (count := int(value)) < minimum:  # type: ignore[call-overload]
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    if count > maximum:
        raise ValueError(f"{name} may be at most {maximum:,}, not {value!r}")
    return int(count)


def check_positive(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive, finite number, not {value!r}")
    return float(value)


def check_fraction(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}")
    return float(value)


def resolve_thread_count(threads: int | None = None) -> int:
    """Validate `threads=`. None gives the limit of a study's task, or `ThreadCount.DEFAULT`."""
    task_limit = context.threads if (context := task_context.get_current()) else ThreadCount.DEFAULT
    if threads is None or threads is ThreadCount.DEFAULT:
        return task_limit
    return min(check_count("threads", threads), task_limit or _MAX_THREAD_COUNT)
