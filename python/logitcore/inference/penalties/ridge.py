"""The ridge penalty: a quadratic form in the standardised coefficients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore.inference.covariance_factor import CovarianceFactor, FactorParts
from logitcore.inference.estimate import Estimate, Penalty
from logitcore.model import Likelihood, Model, Scaling
from logitcore.model.size_limits import MAX_DENSE_COEFFICIENTS
from logitcore.priors import Ridge
from logitcore.priors.quadratic_form import QuadraticForm
from logitcore.priors.ridge import Shrinkage

# Costs are in gradients. The matrix-free solver is tried if one factorisation costs more than this.
_MAX_FACTORIZATION_COST = 25
_TYPICAL_FACTORIZATION_COUNT = 4
_MAX_GRADIENT_COUNT = 20_000


@dataclass(frozen=True, eq=False)
class RidgePenalty(Penalty):
    shrinkage: Shrinkage

    usage = "a Ridge(...)"
    method_name = "ridge-penalised likelihood"

    @classmethod
    def from_argument(cls, argument: object, model: Model) -> Self | None:
        if not isinstance(argument, Ridge):
            return None
        model.family.require_binomial(f"penalty={argument!r}")
        return cls(Shrinkage.from_ridge(argument, model))

    def maximize(self, likelihood: Likelihood) -> Estimate:
        precision = self.shrinkage.precision
        result, dense_size = _maximize_penalized(likelihood, precision)
        converged = result.status is _core.OptimizeStatus.converged
        if dense_size > MAX_DENSE_COEFFICIENTS + 1:
            factor = CovarianceFactor.make_unavailable(_describe_excess(dense_size))
        elif result.information.size and likelihood.family.is_canonical:
            factor = CovarianceFactor.from_cholesky(result.information, likelihood.threads)
        else:  # The search used the observed information, or no matrix.
            factor = CovarianceFactor(
                partial(_invert_information, likelihood, precision, result.point)
            )
        return Estimate(
            likelihood,
            result.point,
            factor,
            result.value,
            converged and not result.information.is_singular,
            result.iterations,
            penalty=self,
        )

    def maximize_without(self, estimate: Estimate, indices: Sequence[int]) -> float:
        kept = np.delete(np.arange(estimate.rank), indices)
        likelihood = estimate.likelihood.select_parameters(kept.tolist())
        result, _ = _maximize_penalized(likelihood, self.shrinkage.precision.select(kept))
        return math.nan if result.status is _core.OptimizeStatus.failed else result.value

    def to_native(self, likelihood: Likelihood) -> _core.Prior:
        return self.shrinkage.precision.to_native()

    def evaluate(self, estimate: Estimate, scaling: Scaling) -> float:
        return -self.shrinkage.precision.evaluate(estimate.point) / 2

    def compute_effective_df(self, estimate: Estimate) -> float:
        """Return the trace of the hat matrix, or NaN if the covariance is unavailable."""
        factor, (diagonal, *vectors) = estimate.covariance_factor, self.shrinkage.precision
        if factor.unavailable_reason is not None:
            return math.nan
        added, subtracted = (np.square(x.T @ factor).sum() for x in vectors)
        return estimate.rank - float(
            diagonal @ factor.parts.compute_errors() ** 2 + added - subtracted
        )

    def get_constants(self) -> Floats:
        return self.shrinkage.constants

    def get_header_fields(self, effective_df: float, rank: int) -> dict[str, str]:
        fields = {"Penalty": self.shrinkage.description}
        if not math.isnan(effective_df):
            fields["Effective df"] = f"{effective_df:.3f} of {rank}; AIC and BIC use it"
        return fields

    def get_note(self, has_sampling_weights: bool) -> str:
        meaning = (
            "omit that bias"
            if has_sampling_weights
            else "come from the curvature of the penalised likelihood: they are posterior standard"
            " deviations if the penalty is read as a prior with fixed constants. They are not"
            " sampling errors"
        )
        return (
            f"Ridge estimates are biased towards zero. Their standard errors {meaning}, so the"
            " intervals and p-values do not have their nominal coverage."
        )


def _maximize_penalized(
    likelihood: Likelihood, precision: QuadraticForm
) -> tuple[_core.OptimizeResult, int]:
    """Return the result of the cheaper solver, and the size of the information's dense part."""
    native, penalty, threads = likelihood.native, precision.to_native(), likelihood.threads
    start = likelihood.compute_initial_point()
    dense_size, cost = _core.estimate_factorization(native, penalty)
    if dense_size > MAX_DENSE_COEFFICIENTS + 1:
        result = _core.maximize_matrix_free(native, penalty, start, _MAX_GRADIENT_COUNT, threads)
        return result, dense_size
    # A ridge rule's precision has no diagonal part, by which that solver could bound its error.
    if (
        cost > _MAX_FACTORIZATION_COST
        and precision.diagonal.any()
        and not likelihood.design.is_dense
    ):
        # The budget bounds the time that an ill-conditioned problem can waste.
        budget = min(_MAX_GRADIENT_COUNT, int(_TYPICAL_FACTORIZATION_COUNT * cost))
        result = _core.maximize_matrix_free(native, penalty, start, budget, threads)
        if result.status is _core.OptimizeStatus.converged:
            return result, dense_size
        start = result.point
    return _core.maximize(native, penalty, start, threads), dense_size


def _invert_information(
    likelihood: Likelihood, precision: QuadraticForm, point: Floats
) -> FactorParts:
    native, threads = likelihood.native, likelihood.threads
    information = _core.factorize_information(native, precision.to_native(), point, threads)
    return CovarianceFactor.from_cholesky(information, threads).parts


def _describe_excess(dense_size: int) -> str:
    return (
        "standard errors, intervals, effective_df, AIC and BIC are unavailable, as they need a"
        f" {dense_size:,} x {dense_size:,} matrix ({8e-9 * dense_size**2:,.1f} GB), and the limit"
        f" is {MAX_DENSE_COEFFICIENTS:,} coefficients; use fewer columns, or cross-validate"
    )
