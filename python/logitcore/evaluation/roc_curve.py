"""The ROC curve and the area under it."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import pandas as pd
from numpy.typing import ArrayLike

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.report import Report, format_number
from logitcore._utils.validation import resolve_thread_count
from logitcore.evaluation.docstrings import fill_shared_sections
from logitcore.evaluation.sample import Evaluation, Sample


@fill_shared_sections
def auc(
    y: ArrayLike,
    score: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    frequency_weights: ArrayLike | None = None,
    sampling_weights: ArrayLike | None = None,
    event: Hashable = None,
    threads: int | None = None,
) -> float:
    """Compute the area under the ROC curve (AUC), also called the c-statistic.

    It is the probability that an event has a higher score than a non-event, with ties counted as
    1/2. A value below 0.5 means that the ranking is reversed; the score is never negated.

    Parameters
    ----------
    $y
    $score
    $weights_and_event
    $threads

    Returns
    -------
    float
        The AUC.

    Raises
    ------
    DataError
        If `y` does not have two classes, a score is infinite, a weight is negative, or the
        arguments differ in length or index.

    Examples
    --------
    >>> import logitcore as lc
    >>> lc.auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    sample = Sample.read(y, {"score": score}, event, weights, frequency_weights, sampling_weights)
    thread_count = resolve_thread_count(threads)
    return _core.compute_auc(sample.is_event, sample["score"], sample.weights, thread_count)


@fill_shared_sections
@dataclass(frozen=True, repr=False, eq=False)
class Roc(Evaluation):
    """A ROC curve, as returned by `roc`. It unpacks as ``fpr, tpr, thresholds``.

    Attributes
    ----------
    fpr, tpr : ndarray of shape (threshold,)
        The false and true positive rates when scores at or above each threshold predict the event.
    thresholds : ndarray of shape (threshold,)
        Infinity, followed by the distinct scores in decreasing order.
    auc : float
        The area under the curve.
    $metadata

    Examples
    --------
    >>> import logitcore as lc
    >>> lc.roc([0, 1], [0.2, 0.7]).summary()
       threshold  fpr  tpr
    0        inf  0.0  0.0
    1        0.7  0.0  1.0
    2        0.2  1.0  1.0
    """

    fpr: Floats
    tpr: Floats
    thresholds: Floats
    auc: float

    @property
    def sensitivity(self) -> Floats:
        """The true positive rate at each threshold, which equals `tpr`."""
        return self.tpr

    @property
    def specificity(self) -> Floats:
        """The true negative rate at each threshold, which equals ``1 - fpr``."""
        return 1 - self.fpr

    def summary(self) -> pd.DataFrame:
        """Tabulate the curve.

        Returns
        -------
        DataFrame
            One row per threshold, with columns `threshold`, `fpr` and `tpr`.
        """
        return pd.DataFrame({"threshold": self.thresholds, "fpr": self.fpr, "tpr": self.tpr})

    def __iter__(self) -> Iterator[Floats]:
        return iter((self.fpr, self.tpr, self.thresholds))

    def _report(self) -> Report:
        fields = {"AUC": format_number(self.auc), "Points": str(len(self.thresholds))}
        return Report("ROC curve", self._build_header(fields))


@fill_shared_sections
def roc(
    y: ArrayLike,
    score: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    frequency_weights: ArrayLike | None = None,
    sampling_weights: ArrayLike | None = None,
    event: Hashable = None,
    threads: int | None = None,
) -> Roc:
    """Compute the receiver operating characteristic (ROC) curve.

    Parameters
    ----------
    $y
    $score
    $weights_and_event
    $threads

    Returns
    -------
    Roc
        The curve from (0, 0) to (1, 1) and its AUC. It unpacks as ``fpr, tpr, thresholds``.

    Examples
    --------
    >>> import logitcore as lc
    >>> fpr, tpr, thresholds = lc.roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> tpr
    array([0. , 0.5, 0.5, 1. , 1. ])
    """
    sample = Sample.read(y, {"score": score}, event, weights, frequency_weights, sampling_weights)
    return compute_roc(sample, "score", threads)


def compute_roc(sample: Sample, column: str, threads: int | None = None) -> Roc:
    fpr, tpr, thresholds, area = _core.compute_roc(
        sample.is_event, sample[column], sample.weights, resolve_thread_count(threads)
    )
    return Roc(*sample.get_metadata(), fpr, tpr, thresholds, area)
