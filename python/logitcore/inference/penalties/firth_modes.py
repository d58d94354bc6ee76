"""The search for the highest maximum of Firth's penalised likelihood. See cpp/firth."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse.linalg import spsolve

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.linalg import compute_triangular_factor
from logitcore._utils.sparse import SparseColumns
from logitcore.inference.covariance_factor import FactorParts
from logitcore.inference.maximum_likelihood import (
    fit_initial_point,
    is_well_conditioned_optimum,
    run_full_rank_newton,
)
from logitcore.inference.rank import ColumnSpace, compute_min_safe_pivot
from logitcore.model import BinomialLikelihood
from logitcore.model.standardization import ROUNDING

_VALUE_TOLERANCE = 1e-7
_MAX_SEPARATED_START = 10.0  # the largest standardised coefficient of a start that separates
_MAX_QUICK_SEARCH_SHIFT = 1.0  # A smaller maximum change in eta selects the quick search.
_MAX_ORDINARY_VARIANCE = 8.0  # of a linear predictor; that of a level's only row is at most 16/3


class FirstMode(NamedTuple):
    """The first local maximum, and the other starts. Without any, the search is a quick one."""

    likelihood: BinomialLikelihood  # of full rank, if the mode is reliable
    space: ColumnSpace | None
    search: _core.FirthSearch
    mode: _core.FirthMode
    other_starts: list[Floats]


def find_highest_mode(
    likelihood: BinomialLikelihood,
) -> tuple[BinomialLikelihood, ColumnSpace | None, _core.FirthMode]:
    """Return a full-rank likelihood, its back-transform and the highest mode that is found.

    An outlier creates a mode near zero, where its row has weight in the determinant. Another mode
    lies towards the unpenalised maximum, or along the separating direction.
    """
    first = _find_first_mode_directly(likelihood) or _find_first_mode_at_full_rank(likelihood)
    working, starts = first.likelihood, first.other_starts
    mode = first.search.find_highest_mode([first.mode], starts, not starts)
    if mode.is_reliable or not working.design.find_dense_columns().any():
        return working, first.space, mode

    # Nearly collinear columns can leave too much rounding error in the penalty's gradient.
    working, basis = _whiten_inliers(working)
    starts = [spsolve(basis, mode.point), fit_initial_point(working)]
    mode = make_search(working).find_highest_mode([], starts, False)
    if first.space is not None:
        return working, replace(first.space, basis=first.space.basis @ basis), mode
    size = likelihood.parameter_count
    aliased, null_basis = np.zeros(size, dtype=bool), sparse.csc_array((size, 0))
    return working, ColumnSpace(aliased, basis, null_basis, likelihood.rounding_errors), mode


def make_search(likelihood: BinomialLikelihood, plane: Floats | None = None) -> _core.FirthSearch:
    """Points move along the orthonormal columns of `plane`, or freely if it is None."""
    value_tolerance = _VALUE_TOLERANCE + ROUNDING * float(likelihood.column_max_abs.max(initial=0))
    min_pivot = compute_min_safe_pivot(likelihood)
    return _core.FirthSearch(
        likelihood.native, plane, min_pivot, value_tolerance, likelihood.threads
    )


@dataclass(frozen=True, eq=False)
class SubspaceSearch:
    """A `GlobalSearch` on an affine subspace."""

    native: _core.FirthSearch

    def maximize_locally(self, start: Floats) -> tuple[Floats, float] | None:
        mode = self.native.find_local_mode(start)
        return (mode.point, mode.value) if mode.has_converged else None

    def maximize_globally(self, starts: list[Floats]) -> tuple[Floats, float] | None:
        mode = self.native.find_highest_mode([], starts, False)
        return (mode.point, mode.value) if mode.has_converged else None


def _find_first_mode_directly(likelihood: BinomialLikelihood) -> FirstMode | None:
    """Use a rough unpenalised estimate, or return None if the data need an exact one.

    A reliable mode proves that the rank is full.
    """
    if _has_outlier(likelihood) or likelihood.parameter_count > likelihood.design.row_count:
        return None
    search = make_search(likelihood)
    start, has_maximum = search.approach_unpenalized_maximum(likelihood.compute_initial_point())
    if has_maximum:
        first = _find_first_mode(likelihood, None, search, start, has_maximum)
        return first if first.mode.is_reliable else None
    if likelihood.design.is_dense:
        return None
    # From separated levels the search is slow, as their rows have no weight.
    mode = search.find_local_mode(_compute_null_point(likelihood))
    if mode.is_reliable and _differs_only_in_levels(likelihood, mode, start):
        return FirstMode(likelihood, None, search, mode, [])
    return None


def _differs_only_in_levels(
    likelihood: BinomialLikelihood, mode: _core.FirthMode, unpenalized: Floats
) -> bool:
    """Whether the penalty moves only the indicators' coefficients, and no row is extreme."""
    design, is_numeric = likelihood.design, likelihood.column_max_abs != 1
    shift = np.abs(design.matvec(is_numeric * (mode.point - unpenalized))).max()
    variances = FactorParts(*mode.covariance_parts).compute_row_variances(design)
    return bool(shift < _MAX_QUICK_SEARCH_SHIFT and variances.max() < _MAX_ORDINARY_VARIANCE)


def _find_first_mode_at_full_rank(likelihood: BinomialLikelihood) -> FirstMode:
    working, space, unpenalized = run_full_rank_newton(likelihood)
    start, has_maximum = unpenalized.point, is_well_conditioned_optimum(unpenalized, working)
    return _find_first_mode(working, space, make_search(working), start, has_maximum)


def _find_first_mode(
    likelihood: BinomialLikelihood,
    space: ColumnSpace | None,
    search: _core.FirthSearch,
    start: Floats,
    has_maximum: bool,
) -> FirstMode:
    excess = 1 if has_maximum else np.abs(start / _MAX_SEPARATED_START).max(initial=1)
    mode = search.find_local_mode(start / excess)
    is_near = (
        has_maximum
        and mode.is_reliable
        and np.abs(likelihood.design.matvec(mode.point - start)).max() < _MAX_QUICK_SEARCH_SHIFT
    )
    starts = [] if is_near else [_compute_null_point(likelihood)]
    return FirstMode(likelihood, space, search, mode, starts)


def _compute_null_point(likelihood: BinomialLikelihood) -> Floats:
    if likelihood.offset is None:
        return np.zeros(likelihood.parameter_count)
    return fit_initial_point(likelihood)


def _has_outlier(likelihood: BinomialLikelihood) -> bool:
    return bool(likelihood.column_max_abs.max(initial=0) > _core.firth_outlier_threshold)


def _whiten_inliers(likelihood: BinomialLikelihood) -> tuple[BinomialLikelihood, SparseColumns]:
    """Make the dense columns orthogonal outside the outliers' rows, and return the basis too."""
    design, size = likelihood.design, likelihood.parameter_count
    indices = np.flatnonzero(design.find_dense_columns())
    dense = design.select_columns(indices)
    matrix = dense.to_dense()
    r_factor = compute_triangular_factor(matrix / np.abs(matrix).max(1, initial=1, keepdims=True))
    block = np.linalg.inv(r_factor) * np.sqrt(design.row_count)
    whitened, max_abs = dense.transform(block), likelihood.design_max_abs.copy()
    max_abs[indices] = np.abs(whitened.to_dense()).max(axis=0)
    basis = sparse.eye_array(size, format="lil")
    basis[np.ix_(indices, indices)] = block
    design = design.substitute_columns(indices, whitened)
    working = replace(
        likelihood, design=design, design_max_abs=max_abs, has_intercept=False, term_groups=None
    )
    return working, basis.tocsc()
