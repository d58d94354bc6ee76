"""Likelihood maximisation, including aliasing and separation. See cpp/fitting/fit_model.hpp."""

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.sparse import read_columns
from logitcore.errors import DataError
from logitcore.inference.covariance_factor import CovarianceFactor
from logitcore.inference.estimate import Estimate, transform_covariance
from logitcore.inference.rank import (
    ColumnSpace,
    is_well_conditioned,
    read_column_space,
    reduce_to_full_rank,
)
from logitcore.inference.separation import Separation, solve_cone
from logitcore.model import BinomialLikelihood, Likelihood


def maximize_likelihood(likelihood: Likelihood, warm_start: Floats | None = None) -> Estimate:
    """Maximise `likelihood`, which has every design column in every logit."""
    search, converged, native_space, limit = likelihood.build_native_model().fit(
        likelihood.compute_initial_point(),
        warm_start,
        not likelihood.family.is_canonical,
        solve_cone,
        likelihood.threads,
    )
    if (
        not converged
        and likelihood.outlier_name
        and likelihood.column_max_abs.max(initial=0) > _core.EXTREME_OUTLIER_THRESHOLD
    ):
        raise DataError(
            f"the fit cannot converge in double precision, as {likelihood.outlier_name!r} has an"
            " extreme outlier; if it is a fill value, replace it with NaN"
        )
    working, space = read_column_space(likelihood, native_space)
    factor = CovarianceFactor.from_cholesky(search.information, likelihood.threads)
    separation = None
    if limit is not None:
        factor = transform_covariance(factor, read_columns(limit.basis))
        separation = Separation.from_native(limit, working)
    return Estimate(
        working, search.point, factor, search.value, converged, search.iterations, space, separation
    )


def is_well_conditioned_optimum(result: _core.OptimizeResult, likelihood: Likelihood) -> bool:
    """Whether a search has proved that the maximum exists, and found it accurately."""
    has_converged = result.status is _core.OptimizeStatus.converged
    return has_converged and is_well_conditioned(result.information, likelihood)


def run_full_rank_newton(
    likelihood: BinomialLikelihood,
) -> tuple[BinomialLikelihood, ColumnSpace | None, _core.OptimizeResult]:
    """Return a full-rank likelihood, its back-transform, and one search, which may stall."""
    working, space = reduce_to_full_rank(likelihood)
    start = fit_initial_point(working)
    return working, space, _core.maximize(working.native, None, start, working.threads)


def fit_initial_point(likelihood: BinomialLikelihood) -> Floats:
    """Return a point that fits the null intercept minus the offset by least squares."""
    return likelihood.build_native_model().fit_initial_point(likelihood.threads)
