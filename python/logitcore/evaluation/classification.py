"""The confusion table at a threshold."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from logitcore import _core
from logitcore._utils.report import Report
from logitcore.data.weights import WeightArgument
from logitcore.evaluation.counts import build_count_table, compute_ratio
from logitcore.evaluation.docstrings import fill_shared_sections
from logitcore.evaluation.polytomous_confusion import (
    PolytomousConfusion,
    compute_polytomous_confusion,
)
from logitcore.evaluation.sample import Evaluation, Sample


@fill_shared_sections
@dataclass(frozen=True, repr=False)
class Confusion(Evaluation):
    """The confusion table of a binary outcome, as returned by `confusion`.

    A rate whose denominator is zero is NaN.

    Attributes
    ----------
    tp, fp, fn, tn : float
        The weighted counts of true positives, false positives, false negatives and true negatives.
    threshold : float
        The minimum score that predicts the event.
    $metadata

    Examples
    --------
    >>> import logitcore as lc
    >>> result = lc.confusion([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> result.sensitivity, result.specificity
    (0.5, 1.0)
    """

    tp: float
    fp: float
    fn: float
    tn: float
    threshold: float

    @property
    def sensitivity(self) -> float:
        """The true positive rate (recall), ``tp / (tp + fn)``."""
        return compute_ratio(self.tp, self.tp + self.fn)

    @property
    def specificity(self) -> float:
        """The true negative rate, ``tn / (tn + fp)``."""
        return compute_ratio(self.tn, self.tn + self.fp)

    @property
    def ppv(self) -> float:
        """The positive predictive value (precision), ``tp / (tp + fp)``."""
        return compute_ratio(self.tp, self.tp + self.fp)

    @property
    def npv(self) -> float:
        """The negative predictive value, ``tn / (tn + fn)``."""
        return compute_ratio(self.tn, self.tn + self.fn)

    @property
    def accuracy(self) -> float:
        """The fraction of correct predictions."""
        return 1 - self.error_rate

    @property
    def error_rate(self) -> float:
        """The fraction of incorrect predictions."""
        return (self.fp + self.fn) / (self.tp + self.fp + self.fn + self.tn)

    @property
    def table(self) -> pd.DataFrame:
        """The counts, with predictions in rows and outcomes in columns."""
        return build_count_table(
            {"predicted event": (self.tp, self.fp), "predicted non-event": (self.fn, self.tn)}
        )

    def summary(self) -> pd.DataFrame:
        """Tabulate the rates.

        Returns
        -------
        DataFrame
            The column `estimate`, with rows `sensitivity`, `specificity`, `ppv`, `npv`, `accuracy`
            and `error_rate`.
        """
        names = ["sensitivity", "specificity", "ppv", "npv", "accuracy", "error_rate"]
        return pd.DataFrame({"estimate": [getattr(self, name) for name in names]}, index=names)

    def _report(self) -> Report:
        header = self._build_header({"Predicted event": f"at or above {self.threshold:g}"})
        return Report("Confusion table", header, {"": self.table, "Rates": self.summary()})


@fill_shared_sections
def confusion(
    y: ArrayLike,
    p: ArrayLike,
    threshold: float = 0.5,
    *,
    weights: ArrayLike | None = None,
    frequency_weights: ArrayLike | None = None,
    sampling_weights: ArrayLike | None = None,
    event: Hashable = None,
) -> Confusion | PolytomousConfusion:
    """Compute the confusion table of predicted against observed classes.

    Parameters
    ----------
    $y
    p : array_like of shape (row,) or (row, level)
        Probabilities or scores of the event. With one column per level, as a polytomous model
        predicts, each row predicts its most probable level. The columns of a data frame are named
        after the levels, and those of an array follow the sorted levels of `y`.
    threshold : float, default 0.5
        The minimum value of `p` that predicts the event. Neither it nor `event` applies to one
        column per level.
    $weights_and_event

    Returns
    -------
    Confusion or PolytomousConfusion
        The counts and rates; a `PolytomousConfusion` if `p` has one column per level.

    Examples
    --------
    >>> import logitcore as lc
    >>> heart = lc.datasets.heart()
    >>> lc.confusion(heart["heart"], lc.fit(heart, "heart").predict()).table
                         event  non-event
    predicted event          3          1
    predicted non-event      3         13
    """
    if np.ndim(p) == 2 and np.shape(p)[1] > 1:
        if threshold != 0.5 or event is not None:
            raise ValueError("threshold and event do not apply when p has one column per level")
        weighting = WeightArgument.from_keywords(weights, frequency_weights, sampling_weights)
        return compute_polytomous_confusion(y, p, weighting)
    if not isinstance(threshold, Real) or math.isnan(threshold):
        raise ValueError(f"threshold must be a number, not {threshold!r}")
    sample = Sample.read(y, {"p": p}, event, weights, frequency_weights, sampling_weights)
    counts = _core.compute_confusion(sample.is_event, sample["p"], sample.weights, threshold)
    return Confusion(*sample.get_metadata(), *counts, float(threshold))
