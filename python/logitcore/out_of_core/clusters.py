"""Each cluster's whitened score and information, which add over partitions."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices
from logitcore.inference.covariance.cluster import build_clustered_fit
from logitcore.inference.degrees_of_freedom import ClusteredFit
from logitcore.inference.estimate import Estimate
from logitcore.model import BinomialLikelihood, Design
from logitcore.model.families import make_family
from logitcore.model.response import Response

_SATURATED_OFFSET = -1e3  # It gives an event a score of 1 and no information.
_MIN_EIGENVALUE = 1e-15  # The clusters' information matrices add up to the identity.


class ClusterTotals(NamedTuple):
    labels: pd.Index
    # A row per cluster, in the layout of `_core.compute_cluster_totals`: the score, the trace of
    # the information, and optionally the information.
    values: Floats

    @classmethod
    def from_estimate(
        cls, estimate: Estimate, codes: Indices, labels: pd.Index, includes_information: bool
    ) -> Self:
        """`codes` holds each row's index in `labels`."""
        clustered = build_clustered_fit(estimate, codes)
        rank = clustered.covariance_factor.shape[1]
        values = np.zeros((len(labels), rank + 1 + rank**2 * includes_information))
        if rank and len(clustered.clusters):
            if (separation := estimate.separation) is not None:
                codes = codes[estimate.likelihood.select_limit_rows(separation.signs)]
            totals = _core.compute_cluster_totals(*clustered.to_native(), includes_information)
            values[np.flatnonzero(np.bincount(codes))] = totals.T
        return cls(labels, values)

    def merge(self, other: Self) -> Self:
        indices = self.labels.get_indexer(other.labels)
        labels = self.labels.append(other.labels[is_new := indices < 0])
        values = np.concatenate([self.values, other.values[is_new]])
        values[indices[~is_new]] += other.values[~is_new]
        return type(self)(labels, values)


def build_equivalent_fit(
    scores: Floats, information: Floats, information_codes: Indices
) -> ClusteredFit:
    """Return binomial rows whose clusters have these whitened totals, for the in-memory estimator.

    `information` has a matrix for each cluster of `information_codes`; the others have none. A
    cluster gets one row for its score, and one with a score of 0 per eigenvector.
    """
    cluster_count, rank = scores.shape
    eigenvalues, eigenvectors = np.linalg.eigh(information)
    matrices, axes = np.nonzero(eigenvalues > _MIN_EIGENVALUE)
    rows = np.concatenate([scores, eigenvectors[matrices, :, axes]])
    counts = cluster_count, len(axes)
    # One event in two trials, at a probability of 1/2, has an information of 1/2.
    weights: Floats = np.concatenate([np.ones(cluster_count), 2 * eigenvalues[matrices, axes]])
    family = replace(make_family("binomial", "logit", True), levels=(0, 1))
    likelihood = BinomialLikelihood(
        Design.gather(list(rows.T), len(rows), 1),
        np.abs(rows).max(axis=0),
        np.zeros(rank),
        False,
        family,
        family.build_layout(rank),
        Response(np.ones(len(rows)), np.repeat([1.0, 2.0], counts), weights),
        np.repeat([_SATURATED_OFFSET, 0], counts),
    )
    codes = np.append(np.arange(cluster_count), information_codes[matrices])
    return ClusteredFit(likelihood, np.zeros(rank), np.eye(rank), codes)
