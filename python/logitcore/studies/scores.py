"""Scoring out-of-fold predictions under the weights and trials of their rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices
from logitcore.data.factorization import is_nested
from logitcore.evaluation.delong import (
    compute_auc_influences,
    compute_outcome_fractions,
    count_disjoint_pairs,
    estimate_auc,
    estimate_auc_difference,
)
from logitcore.evaluation.design_variance import SampleDesign
from logitcore.evaluation.sample import Sample, list_entries
from logitcore.studies.cluster_errors import Clusters, StandardError, adjust_mean_error

LOSSES = ("log_loss", "brier")


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """The predictions of one replicate. An entry is the portion of a row in one fold."""

    rows: Indices  # the row index of each entry
    weights: Floats  # each entry's non-event and event weights
    risks: Mapping[str, Floats]  # by method label
    event: str
    sampling_weights: Floats | None  # per entry; each entry is then a whole row
    clusters: Clusters | None = None  # per entry; None without random terms

    def __getitem__(self, key: slice) -> Self:
        risks = {method: values[key] for method, values in self.risks.items()}
        sampling_weights = None if self.sampling_weights is None else self.sampling_weights[key]
        rows, weights, clusters = self.rows[key], self.weights[key], self.clusters
        clusters = None if clusters is None else clusters[key]
        return type(self)(rows, weights, risks, self.event, sampling_weights, clusters)

    @cached_property
    def sample(self) -> Sample:
        """The evaluation sample, with a risk column per method."""
        return Sample.from_totals(self.weights, self.event, self.risks, self.sampling_weights)

    def build_calibration_sample(self, fold_bounds: Indices) -> Sample:
        """Return `sample`, clustered by the first factor whose groups are held out whole.

        The predictions for other groups include their effects, so the residuals do not.
        """
        if (clusters := self.sample_clusters) is not None:
            folds = fold_bounds.searchsorted(list_entries(self.weights)[0], side="right")
            for codes in clusters.codes.T:
                if is_nested(codes, folds):
                    return replace(self.sample, design=SampleDesign.from_clusters(codes))
        return self.sample

    @cached_property
    def sample_clusters(self) -> Clusters | None:
        """The clusters of the entries of `sample`."""
        return None if self.clusters is None else self.clusters[list_entries(self.weights)[0]]

    def average_by_row(self) -> Floats:
        """Return risks shaped (row, method), averaged over each row's entries by weight."""
        return average_entries(self.rows, self.weights, list(self.risks.values()))

    def compute_auc(self, method: str) -> float:
        if not self.weights.sum(axis=0).all():
            return math.nan
        return _core.compute_auc(self.sample.is_event, self.sample[method], self.sample.weights, 1)

    def compute_scores(self, method: str) -> dict[str, float]:
        """Return the AUC with the inputs of its interval, the log loss and the Brier score."""
        if self._has_two_per_class:
            auc, se = estimate_auc(self.sample, method)
            error, pair_count = (
                self._adjust_auc_error(se, method),
                count_disjoint_pairs(self.sample),
            )
        else:
            auc, error, pair_count = self.compute_auc(method), StandardError(math.nan), math.nan
        losses = {name: self._compute_mean(self._compute_losses(name, method)) for name in LOSSES}
        return {"auc": auc, **error._asdict(), "pair_count": pair_count, **losses}

    def estimate_difference(self, score: str, a: str, b: str) -> tuple[float, float, float]:
        """Return the `score` of method `a` minus that of `b`, its paired error and the df."""
        if score in LOSSES:
            losses_a, losses_b = self._compute_losses(score, a), self._compute_losses(score, b)
            with np.errstate(invalid="ignore", divide="ignore"):  # A log loss can be infinite.
                differences = losses_a - losses_b
                mean, se = self._estimate_mean(differences)
                weights, clusters = self.sample.weights, self.sample_clusters
                return mean, *adjust_mean_error(clusters, differences - mean, weights, se)
        error = StandardError(math.nan)
        if self._has_two_per_class:
            *_, se = estimate_auc_difference(self.sample, a, b, threads=1)
            error = self._adjust_auc_error(se, a, b)
        return self.compute_auc(a) - self.compute_auc(b), *error

    @property
    def _has_two_per_class(self) -> bool:
        return min(self.sample.count_outcomes()) >= 2

    def _adjust_auc_error(self, se: float, method: str, other: str | None = None) -> StandardError:
        """Adjust DeLong's `se` of the AUC of `method`, minus that of `other`, for the clusters."""
        if (clusters := self.sample_clusters) is None:
            return StandardError(se)
        influences = compute_auc_influences(self.sample, method)[1]
        if other is not None:
            influences -= compute_auc_influences(self.sample, other)[1]
        return clusters.estimate_error(influences, compute_outcome_fractions(self.sample), se)

    def _compute_losses(self, name: str, method: str) -> Floats:
        risks, is_event = self.sample[method], self.sample.is_event
        if name == "brier":
            return (is_event - risks) ** 2
        with np.errstate(divide="ignore"):
            return -np.where(is_event, np.log(risks), np.log1p(-risks))

    def _compute_mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.sample.weights))

    def _estimate_mean(self, values: Floats) -> tuple[float, float]:
        """Return the weighted mean and its standard error."""
        weights, units, mean = self.sample.weights, self.sample.units, self._compute_mean(values)
        if units is None:
            variance = self._compute_mean((values - mean) ** 2) / (weights.sum() - 1)
            return mean, float(np.sqrt(variance))
        return mean, math.sqrt(units.estimate_variance(weights * (values - mean) / weights.sum()))


def average_entries(rows: Indices, weights: Floats, columns: Sequence[Floats]) -> Floats:
    """Average each of `columns` over each row's entries, by their (entry, outcome) `weights`."""
    sizes = weights.sum(axis=1)
    fractions = sizes / np.bincount(rows, sizes)[rows]
    return np.column_stack([np.bincount(rows, fractions * x) for x in columns])


def combine_fold_aucs(folds: Sequence[HeldOutPredictions], method: str) -> dict[str, float]:
    """Return the AUC over the pairs within folds, with the inputs of its interval."""
    if not (folds := [fold for fold in folds if fold.weights.sum(axis=0).all()]):
        return dict.fromkeys(["auc", "se", "df", "pair_count"], math.nan)
    pair_weights = np.array([fold.weights.sum(axis=0).prod() for fold in folds])
    scores = [replace(fold, clusters=None).compute_scores(method) for fold in folds]
    auc = float(np.average([x["auc"] for x in scores], weights=pair_weights))
    variances = np.array([x["se"] ** 2 for x in scores])
    pair_counts = np.array([count_disjoint_pairs(fold.sample) for fold in folds])
    # DeLong's variance needs two rows of each class. Otherwise this upper bound replaces it.
    variances = np.where(np.isnan(variances), auc * (1 - auc) / pair_counts, variances)
    se = math.sqrt((pair_weights**2 * variances).sum()) / pair_weights.sum()
    error = _adjust_combined_error(folds, pair_weights / pair_weights.sum(), method, auc, float(se))
    return {"auc": auc, **error._asdict(), "pair_count": float(pair_counts.sum())}


def _adjust_combined_error(
    folds: Sequence[HeldOutPredictions], fold_weights: Floats, method: str, auc: float, se: float
) -> StandardError:
    """Adjust the `se` of `auc`, the weighted mean of the folds' AUCs, for the clusters."""
    influences, weights, codes = [], [], []
    for fold, fold_weight in zip(folds, fold_weights, strict=True):
        if (clusters := fold.sample_clusters) is None:
            return StandardError(se)
        fold_auc, fold_influences = compute_auc_influences(fold.sample, method)
        weights.append(fold_weight * compute_outcome_fractions(fold.sample) / 2)
        influences.append(fold_weight * fold_influences + weights[-1] * (fold_auc - auc))
        codes.append(clusters.codes)
    combined = Clusters((), np.concatenate(codes))
    return combined.estimate_error(np.concatenate(influences), np.concatenate(weights), se)
