"""Cluster-robust sandwich estimators: CR2, and CR0 and CR1 under the names HC0 and HC1."""

import math

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Indices
from logitcore._utils.linalg import compute_range_basis, factorize_semidefinite
from logitcore.formula import Dataset
from logitcore.inference.covariance.estimator import (
    CovarianceEstimator,
    RobustCovariance,
    compute_hc1_factor,
)
from logitcore.inference.degrees_of_freedom import ClusteredFit, ConstantDf
from logitcore.inference.estimate import Estimate


class ClusterEstimator(CovarianceEstimator):
    kinds = ("CR2", "HC0", "HC1")
    condition = "with cluster="

    def applies_to(self, data: Dataset, kind: str | None) -> bool:
        return data.cluster is not None

    def estimate(self, estimate: Estimate, data: Dataset, kind: str | None) -> RobustCovariance:
        assert data.cluster is not None
        clustered = build_clustered_fit(estimate, data.cluster)
        weight_sum, cluster_count = (
            estimate.likelihood.response.weight_sum,
            int(data.cluster.max()) + 1,
        )
        return build_cluster_covariance(clustered, kind, cluster_count, weight_sum, estimate.rank)


def build_clustered_fit(estimate: Estimate, clusters: Indices) -> ClusteredFit:
    """Omit the separated rows, and renumber the clusters of the others in the same order."""
    model_factor = estimate.covariance_factor.to_dense("cluster=")
    if estimate.separation is not None:
        row_indices = estimate.likelihood.select_limit_rows(estimate.separation.signs)
        clusters = np.unique(clusters[row_indices], return_inverse=True)[1]
    likelihood = estimate.restrict_likelihood_to_limit()
    return ClusteredFit(likelihood, estimate.point, model_factor, clusters)


def build_cluster_covariance(
    clustered: ClusteredFit, kind: str | None, cluster_count: int, weight_sum: float, rank: int
) -> RobustCovariance:
    kind = kind or "CR2"
    label, normal = f"cluster-robust ({kind}, {cluster_count} clusters)", ConstantDf(math.inf)
    if not clustered.covariance_factor.size:  # Under complete separation no variance is finite.
        return RobustCovariance(kind, label, np.empty((0, 0)), np.empty((0, 0)), normal)
    meat, projector = _core.sum_cluster_scores(*clustered.to_native(), kind == "CR2")
    if kind != "CR2":
        meat *= cluster_count / (cluster_count - 1)
    if kind == "HC1":
        meat *= compute_hc1_factor(weight_sum, rank, lost_df=1)
    factor, basis = factorize_semidefinite(meat), compute_range_basis(projector)
    return RobustCovariance(kind, label, factor, basis, clustered if kind == "CR2" else normal)
