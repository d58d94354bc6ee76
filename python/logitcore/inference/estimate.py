"""A maximum of a likelihood, and the interface of the penalties that it may include."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Protocol, Self

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse.linalg import splu

from logitcore import _core
from logitcore._utils.array_types import Floats, Mask
from logitcore._utils.sparse import SparseColumns, SparseRows, filter_entries, list_entry_rows
from logitcore.inference.covariance_factor import CovarianceFactor
from logitcore.inference.rank import ColumnSpace
from logitcore.inference.separation import Separation
from logitcore.model import Likelihood, Model, Scaling


@dataclass(frozen=True, eq=False)
class Estimate:
    """A maximum, in the working coordinates of `likelihood`, whose design has full rank."""

    likelihood: Likelihood
    point: Floats  # under separation, the part that stays finite
    covariance_factor: CovarianceFactor  # of the inverse of the expected information
    value: float  # of the objective, including any penalty
    converged: bool
    iterations: int
    space: ColumnSpace | None = None  # back-transform to the input design, if it differs
    separation: Separation | None = None
    penalty: Penalty | None = None

    @property
    def rank(self) -> int:
        return self.likelihood.parameter_count

    def restrict_likelihood_to_limit(self) -> Likelihood:
        """Return the likelihood that `point` maximises: under separation, the limiting one."""
        return self.separation.restrict(self.likelihood) if self.separation else self.likelihood

    def to_full_basis(self, vectors: Floats) -> Floats:
        """Express a working vector, or columns of them, in the input design's coordinates."""
        return vectors if self.space is None else self.space.basis @ vectors

    def build_coefficient_map(self, scaling: Scaling) -> SparseRows:
        """Return the matrix from working coordinates to the original scale. Aliased rows are 0."""
        transform = scaling.to_sparse()
        if self.space is None:
            return transform
        matrix: SparseRows = transform @ self.space.basis
        aliased = self.space.aliased
        if not (in_aliased_row := aliased[list_entry_rows(matrix)]).any():
            return matrix
        # Standardisation adds an aliased parent to its child terms; remove that component.
        null_basis, used = (
            transform @ self.space.null_basis,
            np.unique(matrix.indices[in_aliased_row]),
        )
        factor = splu(null_basis[aliased].tocsc())
        weights = sparse.csr_array(factor.solve(matrix[aliased][:, used].toarray()))
        matrix -= null_basis @ weights @ sparse.eye_array(self.rank, format="csr")[used]
        return filter_entries(matrix, ~aliased[list_entry_rows(matrix)])

    def rescale_covariance(self, scaling: Scaling) -> CovarianceFactor:
        """Return the covariance factor on the original scale."""
        if self.space is None:
            return self.covariance_factor.rescale(scaling)
        return transform_covariance(self.covariance_factor, self.build_coefficient_map(scaling))


def transform_covariance(
    factor: CovarianceFactor, matrix: SparseRows | SparseColumns
) -> CovarianceFactor:
    return factor.transform(partial(operator.matmul, matrix), partial(_only_scales, matrix))


def _only_scales(matrix: SparseRows | SparseColumns, is_selected: Mask) -> bool:
    """Whether each selected column has one entry, in a later row than that of the one before."""
    columns = matrix.tocsc()
    if (np.diff(columns.indptr)[is_selected] != 1).any():
        return False
    return bool((np.diff(columns.indices[columns.indptr[:-1][is_selected]]) > 0).all())


class GlobalSearch(Protocol):
    """Maximisation of an objective with several local maxima. A failure gives None."""

    def maximize_locally(self, start: Floats) -> tuple[Floats, float] | None:
        """Return the point and the value of the local maximum that `start` leads to."""

    def maximize_globally(self, starts: list[Floats]) -> tuple[Floats, float] | None:
        """Return the point and the value of the highest maximum that is found."""


class Penalty(ABC):
    """A term that is added to the log likelihood. Subclasses are listed in `penalties`."""

    usage: ClassVar[str]  # the form of the `penalty` argument, for error messages
    method_name: ClassVar[str]  # for the report's title

    @classmethod
    @abstractmethod
    def from_argument(cls, argument: object, model: Model) -> Self | None:
        """Return the penalty for `penalty=argument`, or None if that denotes another class."""

    @abstractmethod
    def maximize(self, likelihood: Likelihood) -> Estimate: ...

    @abstractmethod
    def to_native(self, likelihood: Likelihood) -> _core.Prior: ...

    @abstractmethod
    def evaluate(self, estimate: Estimate, scaling: Scaling) -> float:
        """Return the term that `penalized_loglik` adds to the log likelihood."""

    @abstractmethod
    def get_note(self, has_sampling_weights: bool) -> str:
        """Return the report's note on inference under this penalty."""

    def get_header_fields(self, effective_df: float, rank: int) -> dict[str, str]:
        return {}

    def get_constants(self) -> Floats | None:
        """Return the value of `Fit.ridge_constants`, if the penalty has one."""
        return None

    def compute_effective_df(self, estimate: Estimate) -> float:
        return estimate.rank

    def maximize_without(self, estimate: Estimate, indices: Sequence[int]) -> float | None:
        """Return the maximum with the working coefficients `indices` at 0, or NaN on failure.

        None leaves that to a `ProfileLikelihood`, which needs the full covariance.
        """
        return None

    def make_global_search(self, estimate: Estimate, constraints: Floats) -> GlobalSearch | None:
        """Return a search that keeps `constraints @ theta` fixed; None if the maximum is unique."""
        return None
