"""Coefficient estimates and their covariance on the original scale, without training data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from logitcore._utils.array_types import Floats, Mask
from logitcore._utils.distributions import compute_t_quantiles, compute_t_tail
from logitcore._utils.linalg import compute_row_norms
from logitcore._utils.memory import check_memory
from logitcore._utils.sparse import SparseRows, sum_row_magnitudes
from logitcore.inference.covariance import RobustCovariance
from logitcore.inference.covariance_factor import CovarianceFactor, FactorParts
from logitcore.inference.degrees_of_freedom import ComputeErrors, ConstantDf, DegreesOfFreedom
from logitcore.inference.estimability import Estimability, Functionals, Subspace
from logitcore.inference.estimate import Estimate, transform_covariance
from logitcore.inference.separation import Separation
from logitcore.model import Scaling

# A standard error is NaN if its single-cluster component exceeds this fraction of it.
_MAX_SINGLE_UNIT_RATIO = 1e-3
# A coefficient is finite if its entries in the separating directions are relatively this small.
_MAX_SPAN_RESIDUE = 1e-9
_NORMAL = ConstantDf(math.inf)


@dataclass(frozen=True, eq=False)
class RecessionDirection:
    """Direction of recession of the log likelihood under separation, on the original scale."""

    direction: Floats
    error_scales: Floats  # per-entry scale factor of the working direction's rounding error
    length: float  # Euclidean norm of the working direction

    def bound_rounding_error(self, row_scales: Floats) -> Floats:
        """Bound the rounding error of a row's eta rate, given `abs(row) @ error_scales`."""
        return 1e-13 * self.length * (1 + row_scales)


@dataclass(frozen=True, eq=False)
class Coefficients:
    """The inputs of Wald inference and of prediction."""

    values: Floats  # infinite where separated, and NaN where aliased or of undetermined sign
    finite_values: Floats  # for prediction: 0 where aliased, the finite part where separated
    covariance_factor: CovarianceFactor
    single_unit_factor: Floats  # covariance factor of the part that a sandwich cannot estimate
    aliased: Mask
    separated: Mask
    recession_direction: RecessionDirection | None
    estimability: Estimability | None  # None without aliasing and separation
    degrees_of_freedom: DegreesOfFreedom
    is_robust: bool

    @classmethod
    def from_estimate(cls, estimate: Estimate, scaling: Scaling) -> Self:
        """Convert `estimate`, with its model-based covariance, to the original scale."""
        space, separation = estimate.space, estimate.separation
        if space is None and separation is None:
            values = scaling.to_original_scale(estimate.point)
            return cls.from_values(values, estimate.covariance_factor.rescale(scaling))
        matrix = estimate.build_coefficient_map(scaling)
        factor = transform_covariance(estimate.covariance_factor, matrix)
        coefficients = cls.from_values(matrix @ estimate.point, factor)
        if space is not None and space.aliased.any():
            coefficients = replace(
                coefficients,
                values=np.where(space.aliased, np.nan, coefficients.values),
                aliased=space.aliased,
                estimability=Estimability.from_column_space(space, scaling),
            )
        return coefficients.add_separation(separation, matrix) if separation else coefficients

    @classmethod
    def from_values(cls, values: Floats, factor: CovarianceFactor) -> Self:
        mask, no_columns = np.zeros(len(values), dtype=bool), np.empty((len(values), 0))
        return cls(
            values.copy(), values, factor, no_columns, mask, mask, None, None, _NORMAL, False
        )

    def add_separation(self, separation: Separation, matrix: SparseRows) -> Self:
        """Add `separation`, whose coordinates `matrix` maps to the original scale."""
        span = Subspace.from_inexact_basis(
            matrix @ separation.span, sum_row_magnitudes(matrix), _MAX_SPAN_RESIDUE
        )
        null_space = (
            self.estimability.null_space if self.estimability else Subspace.from_mask(self.aliased)
        )
        estimability = Estimability.from_separation(separation, span, null_space)
        separated = span.error_bounds > 0
        values = np.where(separated, np.nan, self.values)
        rows, signs = estimability.compute_limit_signs(Functionals.from_mask(separated))
        values[np.flatnonzero(separated)[rows]] = signs * np.inf
        length = float(np.linalg.norm(separation.direction))
        recession = RecessionDirection(span.basis @ separation.interior, span.error_bounds, length)
        return replace(
            self,
            values=values,
            separated=separated,
            recession_direction=recession,
            estimability=estimability,
        )

    def apply_covariance(self, robust: RobustCovariance | None) -> Self:
        """Replace the model-based covariance by `robust`, unless that is None."""
        if robust is None:
            return self
        model_factor = self.covariance_factor.to_dense()
        return replace(
            self,
            covariance_factor=CovarianceFactor.from_parts(model_factor @ robust.factor),
            single_unit_factor=model_factor @ robust.single_unit_basis,
            degrees_of_freedom=robust.df_source.resolve(model_factor, robust.factor),
            is_robust=True,
        )

    def shift_intercept(self, shift: float) -> Self:
        shifts = np.eye(1, len(self.values))[0] * shift
        return replace(self, values=self.values + shifts, finite_values=self.finite_values + shifts)

    @cached_property
    def standard_errors(self) -> Floats:
        errors = self._propagate_covariance(FactorParts.compute_errors)
        errors[self.separated] = np.inf
        errors[self.aliased] = np.nan
        return errors

    @cached_property
    def contrast_estimability(self) -> Estimability | None:
        """`estimability`, or a strict substitute for a version 1 file, which lacks it."""
        is_undetermined = self.aliased | self.separated
        if self.estimability is None and is_undetermined.any():
            return Estimability.from_mask(is_undetermined)
        return self.estimability

    @property
    def joint_test_factor(self) -> CovarianceFactor:
        """The covariance of the Wald statistic that `degrees_of_freedom.compute_joint` scales."""
        return self.covariance_factor

    @property
    def has_normal_reference(self) -> bool:
        return self.degrees_of_freedom == _NORMAL

    @cached_property
    def df(self) -> Floats:
        """The df of each coefficient's t test; infinite for the normal distribution."""
        if self.has_normal_reference:
            return np.full(len(self.values), np.inf)
        return self.compute_df(np.eye(len(self.values)), np.isfinite(self.standard_errors))

    def compute_df(self, contrasts: Floats, has_error: Mask) -> Floats:
        """Return the df of each contrast's t test; NaN where `has_error` is False."""
        df = np.full(len(contrasts), np.nan)
        if has_error.any():
            df[has_error] = self.degrees_of_freedom.compute_each(contrasts[has_error])
        return df

    def compute_errors(self, contrasts: Floats) -> Floats:
        """Return the standard errors of estimable `contrasts`."""
        return self._propagate_covariance(lambda x: compute_row_norms(x.multiply(contrasts)))

    def compute_wald_limits(self, level: float) -> tuple[Floats, Floats]:
        half_widths = compute_t_quantiles(level, self.df) * self.standard_errors
        half_widths[self.separated] = np.inf
        return self.finite_values - half_widths, self.finite_values + half_widths

    def compute_z(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):  # A robust error can be zero.
            return np.where(self.separated, np.nan, self.finite_values / self.standard_errors)

    def compute_pvalues(self) -> Floats:
        return compute_t_tail(self.compute_z(), self.df)

    def compute_half_widths(self, level: float, compute_errors: ComputeErrors) -> Floats:
        """Return Wald interval half-widths for functions of the coefficients."""
        errors = self._propagate_covariance(compute_errors)
        errors *= compute_t_quantiles(level, self.degrees_of_freedom.approximate(compute_errors))
        return errors

    def build_zero_contrasts(self, indices: Sequence[int]) -> Floats:
        """Return contrasts that are all zero if and only if the coefficients `indices` are."""
        check_memory(
            5.0 * len(indices) * len(self.values),
            f"a Wald test of {len(indices):,} of {len(self.values):,} coefficients",
            "test fewer coefficients, or use drop1() or lr_test()",
        )
        contrasts = np.zeros((len(indices), len(self.values)))
        contrasts[range(len(indices)), indices] = 1
        return contrasts

    def restrict_to_testable(self, contrasts: Floats) -> Floats:
        """Return the combinations of `contrasts` that have an estimate and a standard error."""
        if self.contrast_estimability is not None:
            contrasts = self.contrast_estimability.restrict_contrasts(contrasts)
        if (has_error := ~np.isnan(self.compute_errors(contrasts))).all():
            return contrasts
        single_unit = contrasts[~has_error] @ self.single_unit_factor
        norms = compute_row_norms(single_unit)[:, None]
        candidates = np.linalg.svd(single_unit / norms)[0].T @ (contrasts[~has_error] / norms)
        is_usable = ~np.isnan(self.compute_errors(candidates))
        return np.vstack([contrasts[has_error], candidates[is_usable]])

    def _propagate_covariance(self, compute_errors: ComputeErrors) -> Floats:
        """Return standard errors, with NaN where a single cluster or row determines a component."""
        errors = compute_errors(self.covariance_factor.parts)
        if self.single_unit_factor.size:
            single_unit_errors = compute_errors(FactorParts(self.single_unit_factor))
            errors[single_unit_errors > _MAX_SINGLE_UNIT_RATIO * errors] = np.nan
        return errors
