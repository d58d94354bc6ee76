"""Robust and design-based covariance estimators. See docs/robust-errors.md."""

from logitcore._utils.validation import check_choice
from logitcore.formula import Dataset
from logitcore.inference.covariance.cluster import ClusterEstimator
from logitcore.inference.covariance.estimator import CovarianceEstimator, RobustCovariance
from logitcore.inference.covariance.heteroskedastic import HeteroskedasticEstimator
from logitcore.inference.covariance.survey import SurveyEstimator
from logitcore.inference.estimate import Estimate

__all__ = ["RobustCovariance", "check_covariance_kind", "estimate_covariance"]

# The first estimator that applies is used.
_ESTIMATORS: tuple[CovarianceEstimator, ...] = (
    SurveyEstimator(),
    ClusterEstimator(),
    HeteroskedasticEstimator(),
)


def check_covariance_kind(kind: str | None, data: Dataset) -> None:
    """Raise ValueError unless `cov=kind` is defined for `data`."""
    if kind is None:
        return
    check_choice("cov", kind, sorted({x for estimator in _ESTIMATORS for x in estimator.kinds}))
    estimator = next(x for x in _ESTIMATORS if x.applies_to(data, kind))
    if not estimator.kinds:
        raise ValueError(f"{estimator.condition}, the design sets the covariance, so omit cov=")
    if kind not in estimator.kinds:
        choices = ", ".join(map(repr, estimator.kinds))
        raise ValueError(f"{estimator.condition}, cov must be one of {choices}, not {kind!r}")


def estimate_covariance(
    estimate: Estimate, data: Dataset, kind: str | None = None
) -> RobustCovariance | None:
    """Estimate the covariance that `kind` and `data` call for; None means model-based."""
    estimator = next((x for x in _ESTIMATORS if x.applies_to(data, kind)), None)
    return estimator.estimate(estimate, data, kind) if estimator else None
