"""The covariance of an estimate, in factored form and computed on first use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Mask
from logitcore._utils.linalg import compute_row_norms
from logitcore._utils.memory import check_memory
from logitcore.errors import DataError
from logitcore.model import Design, Scaling

type LinearMap = Callable[[Floats], Floats]  # of a vector, or of each column of a matrix


class FactorParts(NamedTuple):
    """The covariance is `shared` `shared`' + diag(`independent_sds`)^2."""

    shared: Floats  # a row per coefficient, and a column per coefficient that is not eliminated
    independent_sds: Floats | None = None  # 0 except at the eliminated coefficients

    def to_dense(self, feature: str) -> Floats:
        shared, sds = self
        if sds is None:
            return shared
        rows = np.flatnonzero(sds)
        shape = len(shared), shared.shape[1] + len(rows)
        check_covariance_memory(len(shared), feature)
        dense = np.zeros(shape)
        dense[:, : shared.shape[1]] = shared
        dense[rows, range(shared.shape[1], shape[1])] = sds[rows]
        return dense

    def compute_errors(self) -> Floats:
        """Return the coefficients' standard errors."""
        errors = compute_row_norms(self.shared)
        return errors if self.independent_sds is None else np.hypot(errors, self.independent_sds)

    def multiply(self, contrasts: Floats) -> Floats:
        """Return `contrasts` times the dense factor, without the columns that none involves."""
        shared, sds = self
        if sds is None:
            return np.asarray(contrasts @ shared)
        columns = np.flatnonzero(contrasts.any(axis=0) & (sds != 0))
        return np.hstack([contrasts @ shared, contrasts[:, columns] * sds[columns]])

    def compute_row_variances(self, design: Design) -> Floats:
        """Return the variance of each row's linear predictor."""
        variances = design.compute_row_variances(self.shared)
        if self.independent_sds is not None:
            variances += compute_independent_variances(design, self.independent_sds)
        return variances


@dataclass(frozen=True, eq=False)
class CovarianceFactor:
    """A matrix F, with F F' the covariance. It is picklable if `compute_parts` is.

    Given the other coefficients, those of the factor that the solver eliminated are independent.
    So F has few dense columns, and only `to_dense` needs memory for a square matrix.
    """

    compute_parts: Callable[[], FactorParts]
    unavailable_reason: str | None = None  # if set, the message of the error that any use raises

    __array_ufunc__ = None  # NumPy then leaves `array @ self` to `__rmatmul__`.

    @classmethod
    def from_parts(cls, shared: Floats, independent_sds: Floats | None = None) -> Self:
        return cls(partial(FactorParts, shared, independent_sds))

    @classmethod
    def from_cholesky(cls, information: _core.Cholesky, threads: int) -> Self:
        """Return the factor of the inverse of `information`."""
        return cls(_CholeskyInverse(information, threads))

    @classmethod
    def make_unavailable(cls, reason: str) -> Self:
        return cls(partial(FactorParts, np.empty((0, 0))), reason)

    @cached_property
    def parts(self) -> FactorParts:
        self.check_available()
        return self.compute_parts()

    def check_available(self) -> None:
        if self.unavailable_reason is not None:
            raise DataError(self.unavailable_reason)

    def to_dense(self, feature: str = "this computation") -> Floats:
        """Return F, or raise DataError naming `feature` if it does not fit in memory."""
        return self.parts.to_dense(feature)

    def __rmatmul__(self, contrasts: Floats) -> Floats:
        """Return a factor of the covariance of `contrasts`."""
        return self.parts.multiply(contrasts)

    def transform(
        self, linear_map: LinearMap, is_separable: Callable[[Mask], bool] | None = None
    ) -> Self:
        """Return the factor of the coefficients under `linear_map`.

        It is dense unless `is_separable` holds for the mask of the eliminated coefficients, which
        means that the map only scales and reorders them. Either way, its `to_dense` equals the map
        of this factor's, if their order is kept.
        """
        compute_parts = partial(self._transform_parts, linear_map, is_separable)
        return type(self)(compute_parts, self.unavailable_reason)

    def rescale(self, scaling: Scaling) -> Self:
        """Return the factor on the original scale of `scaling`."""
        return self.transform(partial(_scale_columns, scaling), partial(_is_diagonal_on, scaling))

    def _transform_parts(
        self, linear_map: LinearMap, is_separable: Callable[[Mask], bool] | None
    ) -> FactorParts:
        shared, sds = self.parts
        if sds is not None and is_separable and is_separable(sds != 0):
            return FactorParts(linear_map(shared), linear_map(sds))
        return FactorParts(linear_map(self.to_dense()))


def compute_independent_variances(design: Design, sds: Floats) -> Floats:
    """Return the variance of each row's linear predictor under independent coefficients."""
    columns = np.flatnonzero(sds)
    native = design.select_columns(columns).native
    return _core.compute_independent_variances(native, sds[columns], design.threads)


def check_covariance_memory(coefficient_count: int, feature: str) -> None:
    """Raise DataError unless the square matrices that `feature` needs fit in memory."""
    check_memory(
        3.0 * coefficient_count**2,
        f"{feature}, with the full covariance of {coefficient_count:,} coefficients,",
        "merge levels, or use the model-based se, conf_int() and wald_test() of a few coefficients",
    )


@dataclass(frozen=True)
class _CholeskyInverse:
    information: _core.Cholesky
    threads: int

    def __call__(self) -> FactorParts:
        size, dense_size = self.information.size, self.information.dense_size
        check_memory(
            2.0 * size * dense_size,
            f"the covariance factor of {size:,} coefficients",
            "merge the levels of the second largest factor, or drop terms",
        )
        return FactorParts(*self.information.compute_covariance_factor(self.threads))

    def __reduce__(self) -> tuple[object, ...]:
        return partial, (FactorParts, *self())  # The native factor is not picklable.


def _scale_columns(scaling: Scaling, columns: Floats) -> Floats:
    return scaling.to_original_scale(columns.T).T


def _is_diagonal_on(scaling: Scaling, is_selected: Mask) -> bool:
    """Whether the selected columns of `scaling` hold only their diagonal entries."""
    rows, columns = np.nonzero(scaling.dense_rows)
    return not (is_selected[columns] & (scaling.dense_row_indices[rows] != columns)).any()
