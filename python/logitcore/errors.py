"""The exception and the warnings that logitcore raises."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected_warnings: ContextVar[list[Warning] | None] = ContextVar("warnings", default=None)


class DataError(ValueError):
    """The input data are invalid. The message names the column or argument, and the cause.

    Examples
    --------
    >>> import logitcore as lc
    >>> try:
    ...     lc.fit("heart ~ height", lc.datasets.heart())
    ... except lc.DataError as error:
    ...     print("height" in str(error))
    True
    """


class UnidentifiedVarianceError(DataError):
    """The data give a random term's variance no finite estimate. Studies handle it in a split."""


class MissingDataWarning(UserWarning):
    """Rows were dropped because a variable of the model has missing values.

    The result is a complete-case analysis.
    """


class SeparationWarning(UserWarning):
    """Complete or quasi-complete separation makes some maximum likelihood estimates infinite.

    Firth's penalty, a ridge penalty or a proper prior gives finite estimates.
    """


class AliasWarning(UserWarning):
    """A column is a linear combination of earlier ones, or an outcome level has no rows."""


class ConvergenceWarning(UserWarning):
    """An optimiser or a sampler did not converge, or a convergence diagnostic is undefined."""


class CrossingWarning(UserWarning):
    """Non-parallel cumulative curves cross at some rows, whose probabilities are undefined."""


class EstimabilityWarning(UserWarning):
    """A prediction, marginal effect, contrast or standard error is not estimable from the data."""


class BiasWarning(UserWarning):
    """Very small groups bias the estimates of a fixed factor, or a Laplace approximation."""


class PriorWarning(UserWarning):
    """The prior of a coefficient conflicts with the data."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the first caller outside the package, unless `collect_warnings` is active."""
    if (collected := _collected_warnings.get()) is not None:
        collected.append(category(message))
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "logitcore":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def collect_warnings() -> Iterator[list[Warning]]:
    """Redirect `warn` to the yielded list. Unlike `warnings.catch_warnings`, it is thread-local."""
    collected: list[Warning] = []
    with _collected_warnings.set(collected):
        yield collected


def wrap_error(context: str, error: Exception) -> Exception:
    """Prefix `error` with `context`.

    A DataError or ValueError keeps that type; any other exception becomes a RuntimeError.
    """
    if isinstance(error, ValueError):
        return (DataError if isinstance(error, DataError) else ValueError)(f"{context}: {error}")
    return RuntimeError(f"{context}: {type(error).__name__}: {error}")
