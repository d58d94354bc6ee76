"""Recognition of Dask and polars lazy collections, without an import of either library."""

import inspect
import sys

from logitcore.errors import DataError


def is_dask_frame(value: object) -> bool:
    return is_instance(value, "dask.dataframe", "DataFrame")


def is_dask_series(value: object) -> bool:
    return is_instance(value, "dask.dataframe", "Series")


def is_partitioned(data: object) -> bool:
    """Whether `data` is a Dask DataFrame or a polars LazyFrame."""
    return is_instance(data, "polars", "LazyFrame") or is_dask_frame(data)


def check_in_memory(value: object, argument: str) -> None:
    """Raise DataError for a lazy collection, which would otherwise be loaded without notice."""
    if is_instance(value, "polars", "LazyFrame"):
        kind, method = "LazyFrame", "collect"
    elif is_dask_frame(value) or is_dask_series(value):
        kind, method = f"Dask {type(value).__name__}", "compute"
    else:
        return
    raise DataError(
        f"{argument} is a {kind}; pass {argument}.{method}(), as this call of"
        f" {_find_public_function()} needs it in memory"
    )


def is_instance(value: object, module_name: str, class_name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module_name), class_name, ()))


def _find_public_function() -> str:
    """Return the name of the package's function that the user called."""
    frame, name = inspect.currentframe(), "the function"
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "logitcore":
        if "<locals>" not in frame.f_code.co_qualname:  # not a decorator's wrapper
            name = frame.f_code.co_name
        frame = frame.f_back
    return name
