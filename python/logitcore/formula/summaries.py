"""Summaries of a column inside a formula, with each row counted by its frequency."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from logitcore._utils.array_types import Floats


def compute_quantiles(x: Floats, probabilities: ArrayLike, frequencies: Floats | None) -> Floats:
    """Return linearly interpolated quantiles of `x`, with each row repeated by its frequency."""
    probabilities = np.asarray(probabilities, dtype=float)
    if frequencies is None:  # A sort is faster than np.quantile.
        fraction, rank = np.modf(probabilities * (len(x) - 1))
        lower, upper = np.sort(x).take(np.array([rank, rank + 1], dtype=np.intp), mode="clip")
    else:
        order = np.argsort(x)
        cumulative_counts = np.cumsum(frequencies[order])
        fraction, rank = np.modf(probabilities * (cumulative_counts[-1] - 1))
        indices = np.searchsorted(cumulative_counts, [rank, rank + 1], side="right")
        lower, upper = x[order.take(indices, mode="clip")]
    quantiles: Floats = lower + fraction * (upper - lower)
    return quantiles


def _compute_variance(x: Floats, frequencies: Floats, *, ddof: float) -> Any:
    deviations = x - np.average(x, weights=frequencies)
    return frequencies @ deviations**2 / (frequencies.sum() - ddof)


def _compute_modes(x: Any, frequencies: Floats) -> Any:
    totals = pd.Series(frequencies).groupby(x).sum()
    return totals.index[totals == totals.max()]


# Each takes the values, their frequencies, and the other arguments of the function of this name.
_WEIGHTED_SUMMARIES: dict[str, Callable[..., Any]] = {
    "mean": lambda x, frequencies: np.average(x, weights=frequencies),
    "median": lambda x, frequencies: compute_quantiles(x, 0.5, frequencies),
    "quantile": lambda x, frequencies, q=0.5: compute_quantiles(x, q, frequencies),
    "percentile": lambda x, frequencies, q: compute_quantiles(x, np.divide(q, 100), frequencies),
    "var": _compute_variance,
    "std": lambda x, frequencies, ddof: np.sqrt(_compute_variance(x, frequencies, ddof=ddof)),
    "mode": _compute_modes,
}


def is_summary_name(name: str) -> bool:
    return name.removeprefix("nan") in (*_WEIGHTED_SUMMARIES, "min", "max")


def apply_frequencies(
    function: Callable[..., Any], name: str, frequencies: Floats | None
) -> Callable[..., Any]:
    """Return the weighted form of a NumPy function or a bound method, such as np.mean or x.mean."""
    name, receiver = name.removeprefix("nan"), getattr(function, "__self__", None)
    if frequencies is None or name not in _WEIGHTED_SUMMARIES:
        return function

    def compute_summary(*arguments: Any, **keywords: Any) -> Any:
        unweighted = function(*arguments, **keywords)
        x, *options = arguments if receiver is None else (receiver, *arguments)
        if isinstance(x, pd.Series) and x.index.dtype.kind == "i":
            row_frequencies = frequencies[x.index]  # A subset keeps its row indices.
        elif np.shape(x) == frequencies.shape:
            row_frequencies = frequencies
        else:
            return unweighted
        if np.any(pd.isna(unweighted)):
            return unweighted
        keywords = {key: value for key, value in keywords.items() if key not in ("axis", "skipna")}
        if unsupported := sorted(keywords.keys() - {"q", "ddof"}):
            raise ValueError(
                f"{name}() does not take {unsupported[0]}= with weights or in a partitioned table"
            )
        if name in ("var", "std"):
            keywords = {"ddof": int(isinstance(receiver, pd.Series))} | keywords
        is_present = np.asarray(pd.notna(x))
        values = np.asarray(x, dtype=None if name == "mode" else float)[is_present]
        weights = row_frequencies[is_present]
        result = _WEIGHTED_SUMMARIES[name](values, weights, *options, **keywords)
        if isinstance(unweighted, pd.Series):
            return pd.Series(result, index=None if name == "mode" else unweighted.index)
        return result

    return compute_summary
