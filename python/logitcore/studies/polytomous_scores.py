"""Scoring out-of-fold predictions of an outcome with several levels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore.studies.cluster_errors import Clusters, adjust_mean_error
from logitcore.studies.scores import LOSSES, average_entries


@dataclass(frozen=True, eq=False)
class HeldOutProbabilities:
    """The predictions of one replicate. An entry is the portion of a row in one fold."""

    rows: Indices  # the row index of each entry
    weights: Floats  # shaped (entry, level), with one nonzero value per entry
    risks: Mapping[str, Floats]  # by method label, shaped like `weights`
    has_sampling_weights: bool
    clusters: Clusters | None  # per entry; None without random terms

    def __getitem__(self, key: slice) -> Self:
        risks = {method: values[key] for method, values in self.risks.items()}
        clusters = None if self.clusters is None else self.clusters[key]
        return type(self)(
            self.rows[key], self.weights[key], risks, self.has_sampling_weights, clusters
        )

    def average_by_row(self) -> Floats:
        """Return a column per method and level, averaged over each row's entries by weight."""
        columns = [column for values in self.risks.values() for column in values.T]
        return average_entries(self.rows, self.weights, columns)

    def compute_scores(self, method: str) -> dict[str, float]:
        sizes = self.weights.sum(axis=1)
        return {
            x: float(np.average(self._compute_losses(x, method), weights=sizes)) for x in LOSSES
        }

    def estimate_difference(self, score: str, a: str, b: str) -> tuple[float, float, float]:
        """Return the `score` of method `a` minus that of `b`, its paired error and the df."""
        sizes = self.weights.sum(axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):  # A log loss can be infinite.
            differences = self._compute_losses(score, a) - self._compute_losses(score, b)
            mean = float(np.average(differences, weights=sizes))
            if self.has_sampling_weights:  # Each entry is a sampling unit.
                influences = sizes * (differences - mean) / sizes.sum()
                variance = np.square(influences).sum() * len(sizes) / (len(sizes) - 1)
            else:
                variance = np.average((differences - mean) ** 2, weights=sizes) / (sizes.sum() - 1)
            se = math.sqrt(variance) if variance >= 0 else math.nan
            return mean, *adjust_mean_error(self.clusters, differences - mean, sizes, se)

    def _compute_losses(self, name: str, method: str) -> Floats:
        risks, is_observed = self.risks[method], self.weights > 0
        if name == "brier":
            return np.asarray(np.square(is_observed - risks).sum(axis=1))
        with np.errstate(divide="ignore"):
            return -np.log(risks[is_observed])
