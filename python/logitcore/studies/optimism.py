"""Fit a method to each bootstrap sample, and score it there and on the original sample."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Mask
from logitcore.errors import DataError
from logitcore.evaluation.recalibration import Recalibration
from logitcore.studies.bootstrap_samples import ORIGINAL_KEY, BootstrapResampler
from logitcore.studies.methods import Method
from logitcore.studies.refitting import Refit, Refitter
from logitcore.studies.resampling import Split, SplitKey
from logitcore.studies.reweighted_fit import ReweightedFitter
from logitcore.studies.study_data import StudyData

SCORES = ("auc", "calibration_slope", "brier")
EXTREME_RISK = 1e-4  # about where an iterative fit without a separation test stops
_SCORE_TOLERANCE, _RISK_TOLERANCE = 1e-10, 1e-8


class ReplicateScores(NamedTuple):
    training: Floats  # `SCORES` on the bootstrap sample
    test: Floats  # on the original sample
    problem_counts: Counter[str]
    terms: dict[str, float] | None
    failure: str | None = None  # the message of a DataError, after which the scores are NaN


class BootstrapJob:
    """The state shared by the replicates."""

    def __init__(
        self, data: StudyData, method: Method, resampler: BootstrapResampler, stat: str
    ) -> None:
        self.method, self.resampler = method, resampler
        self._original_refitter = self._refitter = Refitter.build(data, [method], resampler, stat)
        if resampler.draws_counts:  # The drawn counts include any fractional weights.
            data.check_divisible()
            data = self._refitter.data
            data = replace(data, observations=replace(data.observations, weights=None))
            self._refitter = replace(self._refitter, data=data)
        self._fitters: list[ReweightedFitter | None] = []  # filled once in each process

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_fitters": []}

    def score_original(self, threads: int) -> tuple[Floats, Refit]:
        """Return the apparent scores, and the fit to the original sample."""
        split = self.resampler.generate_split(ORIGINAL_KEY)
        with self._refitter.label_errors(self.method, ORIGINAL_KEY):
            refit = self._original_refitter.fit_and_predict(
                self.method, split, ORIGINAL_KEY, threads
            )
        return compute_scores(self.resampler.original_weights, refit.risks, threads), refit

    def __call__(self, key: SplitKey, threads: int) -> ReplicateScores:
        split = self.resampler.generate_split(key)
        weights = self.resampler.compute_training_weights(split)
        try:
            with self._refitter.label_errors(self.method, key):
                refit = self._reweight_design(split, weights, threads)
                refit = refit or self._refitter.fit_and_predict(self.method, split, key, threads)
        except DataError as error:
            missing = np.full(len(SCORES), np.nan)
            return ReplicateScores(missing, missing, Counter(failed=1), None, str(error))
        risks, original_weights = refit.risks, self.resampler.original_weights
        training, test = (compute_scores(x, risks, threads) for x in (weights, original_weights))
        problems = {
            "constant_risk": _is_constant(risks),
            "extreme_error": original_weights[risks == 0, 1].any()
            or original_weights[risks == 1, 0].any(),
            "undefined_slope": np.isnan(training - test).any(),
        }
        counts = refit.problem_counts + Counter(name for name in problems if problems[name])
        return ReplicateScores(training, test, counts, refit.terms)

    def _reweight_design(self, split: Split, weights: Floats, threads: int) -> Refit | None:
        if not self._fitters:
            data = self._original_refitter.data
            self._fitters = [ReweightedFitter.build(data, self.method, threads)]
        fitter = self._fitters[0]
        return None if fitter is None else fitter.fit_and_predict(split, weights, threads)


def compute_scores(weights: Floats, risks: Floats, threads: int) -> Floats:
    """Return `SCORES` for the rows' non-event and event `weights`, which may be 0.

    The slope omits correct predictions of exactly 0 or 1, and is 1 if the others are all equal. One
    wrong such prediction would make it 0, so they then count as large finite log odds. It stays 0
    if that gives no finite slope.
    """
    entries = np.flatnonzero(weights.ravel() > 0)
    is_event, risks, weights = entries & 1 == 1, risks[entries >> 1], weights.take(entries)
    brier = (weights * (is_event - risks) ** 2).sum() / weights.sum()
    if is_event.all() or not is_event.any():
        return np.array([0.5, 1.0, brier])
    auc = _core.compute_auc(is_event, risks, weights, threads)
    if not (is_inner := (risks > 0) & (risks < 1)).all():
        inner = risks[is_inner]
        if (risks != is_event)[~is_inner].any():
            risks = risks.clip(inner.min(initial=EXTREME_RISK), inner.max(initial=1 - EXTREME_RISK))
            slope = _estimate_slope(is_event, risks, weights, threads)
            return np.array([auc, np.nan_to_num(slope), brier])
        is_event, risks, weights = is_event[is_inner], inner, weights[is_inner]
    if not len(risks) or _is_constant(risks):
        return np.array([auc, 1.0, brier])
    return np.array([auc, _estimate_slope(is_event, risks, weights, threads), brier])


def _is_constant(risks: Floats) -> bool:
    """Whether `risks` differ by no more than a fit's convergence error."""
    low, high = risks.min(), risks.max()
    return bool(high - low <= _RISK_TOLERANCE * min(low, 1 - high))


def _estimate_slope(is_event: Mask, risks: Floats, weights: Floats, threads: int) -> float:
    """Return NaN if the slope is infinite."""
    log_odds, residuals = np.log(risks / (1 - risks)), weights * (is_event - risks)
    # A maximum likelihood fit solves the score equations of the slope 1 on its own sample.
    centred = log_odds - log_odds[0]
    if all(
        abs(x.sum()) < _SCORE_TOLERANCE * abs(x).sum() for x in (residuals, residuals * centred)
    ):
        return 1.0
    regression = Recalibration(is_event, log_odds, weights, None, threads)
    slope = regression.estimate_slope(computes_error=False).value
    return slope if np.isfinite(slope) else np.nan
