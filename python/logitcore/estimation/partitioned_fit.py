"""`fit` on a partitioned table."""

from logitcore.model import ModelOptions
from logitcore.out_of_core.covariance import check_table_covariance, estimate_table_covariance
from logitcore.out_of_core.fitted_model import FittedPartitionedModel
from logitcore.out_of_core.maximum_likelihood import maximize_table_likelihood
from logitcore.out_of_core.model import PartitionedModel, make_refusal
from logitcore.out_of_core.ridge import maximize_table_ridge
from logitcore.priors import Ridge


def fit_partitioned_table(
    X: object,
    y: object,
    penalty: object,
    bounds: object,
    cov: str | None,
    cluster: object,
    quadrature_points: int | None,
    options: ModelOptions,
) -> FittedPartitionedModel:
    """Refuse unsupported arguments before the first pass, and fit."""
    if not (penalty is None or (isinstance(penalty, Ridge) and penalty.k != "cv")):
        raise make_refusal(f"penalty={penalty!r}")
    for name, value in {"bounds": bounds, "quadrature_points": quadrature_points}.items():
        if value is not None:
            raise make_refusal(f"{name}=")
    model = PartitionedModel.build(X, y, options, cluster)
    check_table_covariance(model, cov)
    estimate = (
        maximize_table_likelihood(model)
        if penalty is None
        else maximize_table_ridge(model, penalty)
    )
    return FittedPartitionedModel.from_estimate(estimate, estimate_table_covariance(estimate, cov))
