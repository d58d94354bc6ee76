"""Decision curve analysis: the net benefit of acting on predicted risks."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from logitcore._utils.array_types import Floats
from logitcore.evaluation.docstrings import fill_shared_sections
from logitcore.evaluation.sample import Sample


@fill_shared_sections
def compute_decision_curve(
    y: ArrayLike,
    p: ArrayLike,
    thresholds: ArrayLike | None = None,
    *,
    weights: ArrayLike | None = None,
    frequency_weights: ArrayLike | None = None,
    sampling_weights: ArrayLike | None = None,
    event: Hashable = None,
) -> pd.DataFrame:
    """Compute the net benefit of treating the rows whose risk is at or above each threshold.

    Parameters
    ----------
    $y
    p : array_like of shape (row,)
        The predicted probabilities of the event.
    thresholds : float or array_like, optional
        Risk thresholds, at least 0 and below 1. The default is 0.01 to 0.99 in steps of 0.01.
    $weights_and_event

    Returns
    -------
    DataFrame
        By threshold t, ``net_benefit`` is (true positives - false positives * t / (1 - t)) / n, and
        ``treat_all`` is the net benefit of treating every row. That of treating none is 0.

    Raises
    ------
    DataError
        If a value of `p` is outside [0, 1].

    Examples
    --------
    >>> import logitcore as lc
    >>> lc.compute_decision_curve([0, 0, 1, 1], [0.1, 0.4, 0.3, 0.8], [0.2, 0.5])
               net_benefit  treat_all
    threshold
    0.2             0.4375      0.375
    0.5             0.2500      0.000
    """
    sample = Sample.read(y, {"p": p}, event, weights, frequency_weights, sampling_weights)
    return compute_net_benefit(sample, "p", thresholds)


def compute_net_benefit(sample: Sample, column: str, thresholds: ArrayLike | None) -> pd.DataFrame:
    values = _read_thresholds(thresholds)
    distinct, indices = np.unique(values, return_inverse=True)
    bins = distinct.searchsorted(sample.read_probabilities(column), side="right")
    weights = sample.weights if sample.weights.size else None
    counts = np.bincount(2 * bins + sample.is_event, weights, 2 * len(distinct) + 2).reshape(-1, 2)
    # Row k + 1 has the non-events and events at or above threshold k, and row 0 has all of them.
    fractions = counts[::-1].cumsum(axis=0)[::-1] / counts.sum()
    odds, positive = values / (1 - values), fractions[indices + 1]
    columns = {
        "net_benefit": positive[:, 1] - odds * positive[:, 0],
        "treat_all": fractions[0, 1] - odds * fractions[0, 0],
    }
    return pd.DataFrame(columns, pd.Index(values, name="threshold"))


def _read_thresholds(thresholds: ArrayLike | None) -> Floats:
    if thresholds is None:
        return np.arange(1, 100) / 100
    values = np.atleast_1d(np.asarray(thresholds))
    is_vector = values.dtype.kind in "iuf" and values.ndim == 1 and len(values) > 0
    if not (is_vector and ((values >= 0) & (values < 1)).all()):
        raise ValueError(
            f"thresholds must be one or more numbers, at least 0 and below 1, not {thresholds!r}"
        )
    return values.astype(float)
