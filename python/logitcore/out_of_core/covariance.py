"""Robust covariances of a fit to a partitioned table, from one more pass."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.memory import check_memory
from logitcore.data.values import CategoricalColumn
from logitcore.errors import DataError
from logitcore.inference.covariance import RobustCovariance, check_covariance_kind
from logitcore.inference.covariance.cluster import build_cluster_covariance
from logitcore.inference.covariance.heteroskedastic import ScoreSums
from logitcore.inference.covariance_factor import CovarianceFactor
from logitcore.inference.estimate import Estimate
from logitcore.inference.separation import Separation
from logitcore.out_of_core.clusters import ClusterTotals, build_equivalent_fit
from logitcore.out_of_core.likelihood import Partition
from logitcore.out_of_core.limit import WorkingMap
from logitcore.out_of_core.maximum_likelihood import TableEstimate
from logitcore.out_of_core.model import PartitionedModel
from logitcore.out_of_core.row_encoding import RowEncoding

# Limits on clusters times coefficients, and on clusters times their square.
MAX_SCORE_VALUES = 50_000_000
MAX_INFORMATION_VALUES = 10_000_000
# The information of a cluster that determines a direction has an eigenvalue of 1.
_MIN_DETERMINING_TRACE = 0.999
_DESCRIPTION = "Estimating the covariance"


def check_table_covariance(model: PartitionedModel, kind: str | None) -> None:
    """Raise the errors of `cov=kind` that the retained rows show."""
    data = model.retained.data
    check_covariance_kind(kind, data)
    if kind in ("HC2", "HC3"):
        model.retained.family.require_binomial(f"cov={kind!r}")
    if data.cluster is not None:
        _check_cluster_count(int(data.cluster.max()) + 1, len(model.spec.names), kind)


def estimate_table_covariance(fit: TableEstimate, kind: str | None) -> RobustCovariance | None:
    """Return the equivalent of `estimate_covariance` on the whole table."""
    model, data = fit.model, fit.model.retained.data
    if data.cluster is not None:
        return _estimate_cluster_covariance(fit, kind or "CR2")
    if kind is None and not data.has_sampling_weights:
        return None
    task = partial(_sum_row_scores, _Maximum.from_fit(fit), kind)
    sums = model.reduce_likelihoods(task, ScoreSums.merge, _DESCRIPTION)
    dropped_count = model.scan.dropped_count
    return sums.build_covariance(fit.estimate.rank, kind, data.has_sampling_weights, dropped_count)


@dataclass(frozen=True, eq=False)
class _Maximum:
    """The table's estimate without rows, which is sent to the workers."""

    working_map: WorkingMap
    point: Floats
    covariance_factor: Floats
    separation: Separation | None

    @classmethod
    def from_fit(cls, fit: TableEstimate) -> Self:
        estimate, separation = fit.estimate, fit.estimate.separation
        if separation is not None:
            separation = replace(separation, signs=np.empty(0), cone=separation.cone[:0])
        factor = estimate.covariance_factor.to_dense("a robust covariance")
        return cls(fit.working_map, estimate.point, factor, separation)

    def build_estimate(self, partition: Partition) -> Estimate:
        """Return the estimate with the rows of `partition`."""
        likelihood, signs = self.working_map.apply(partition.build_chunk())
        separation = None
        if self.separation is not None and signs is not None:
            separation = replace(self.separation, signs=signs)
        factor = CovarianceFactor.from_parts(self.covariance_factor)
        return Estimate(likelihood, self.point, factor, np.nan, True, 0, separation=separation)


def _sum_row_scores(maximum: _Maximum, kind: str | None, partition: Partition) -> ScoreSums:
    estimate = maximum.build_estimate(partition)
    return ScoreSums.from_estimate(estimate, kind, partition.data.has_sampling_weights)


def _estimate_cluster_covariance(fit: TableEstimate, kind: str) -> RobustCovariance:
    """CR2 needs each cluster's information; HC0 and HC1 only where it may determine a direction."""
    model, maximum, is_cr2 = fit.model, _Maximum.from_fit(fit), kind == "CR2"
    rank = maximum.covariance_factor.shape[1]
    sum_clusters = partial(_sum_clusters, maximum, model.scan.encoding, kind)
    merge = partial(_merge_clusters, len(model.spec.names), kind)
    totals = model.reduce_likelihoods(partial(sum_clusters, None), merge, _DESCRIPTION)
    labels, scores, traces = totals.labels, totals.values[:, :rank], totals.values[:, rank]
    codes = np.flatnonzero(is_cr2 | (traces > _MIN_DETERMINING_TRACE))
    if len(codes) and not is_cr2:
        check_memory(4.0 * len(codes) * rank**2, "cluster= on a partitioned table", "drop terms")
        task = partial(sum_clusters, labels[codes])
        totals = model.reduce_likelihoods(task, ClusterTotals.merge, _DESCRIPTION)
        codes = labels.get_indexer(totals.labels)
    information = totals.values[: len(codes), rank + 1 :].reshape(len(codes), rank, rank)
    clustered = build_equivalent_fit(scores, information, codes)
    weight_sum = model.totals.weight_sum
    return build_cluster_covariance(clustered, kind, len(labels), weight_sum, fit.estimate.rank)


def _sum_clusters(
    maximum: _Maximum,
    encoding: RowEncoding,
    kind: str,
    selected: pd.Index | None,
    partition: Partition,
) -> ClusterTotals:
    """Return the totals of the `selected` clusters, or of all."""
    codes, labels = _read_clusters(encoding, partition)
    estimate = maximum.build_estimate(partition)
    if selected is None:
        _check_cluster_count(len(labels), estimate.rank, kind)
        return ClusterTotals.from_estimate(estimate, codes, labels, kind == "CR2")
    labels = labels[is_selected := labels.isin(selected)]
    # The other clusters are merged into one more, which is discarded.
    codes = np.where(is_selected, is_selected.cumsum() - 1, len(labels))[codes]
    totals = ClusterTotals.from_estimate(estimate, codes, pd.RangeIndex(len(labels) + 1), True)
    return ClusterTotals(labels, totals.values[:-1])


def _read_clusters(encoding: RowEncoding, partition: Partition) -> tuple[Indices, pd.Index]:
    """Return each usable row's code, and the label of each code."""
    codes = partition.data.cluster
    values = encoding.read_clusters(encoding.reader.read(partition.frame))
    assert codes is not None
    assert values is not None
    rows = np.empty(codes.max() + 1, dtype=np.intp)
    rows[codes] = np.arange(len(codes))
    if isinstance(values, CategoricalColumn):
        return codes, pd.Index(values.levels, tupleize_cols=False)[values.codes[rows]]
    return codes, pd.Index(values[rows])


def _merge_clusters(
    coefficient_count: int, kind: str | None, first: ClusterTotals, second: ClusterTotals
) -> ClusterTotals:
    totals = first.merge(second)
    _check_cluster_count(len(totals.labels), coefficient_count, kind)
    return totals


def _check_cluster_count(cluster_count: int, coefficient_count: int, kind: str | None) -> None:
    if kind in (None, "CR2"):
        kind, limit = "CR2", MAX_INFORMATION_VALUES // coefficient_count**2
        hint = 'pass cov="HC1", which needs only their scores'
    else:
        limit, hint = MAX_SCORE_VALUES // coefficient_count, "merge clusters, or drop terms"
    if cluster_count > limit:
        raise DataError(
            f"cluster= has at least {cluster_count:,} clusters, and the limit for {kind} with"
            f" {coefficient_count:,} coefficients on a partitioned table is {limit:,}; {hint}"
        )
