"""The directions along which a likelihood has no maximum. See cpp/fitting/separation.hpp."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy from scipy import optimize, sparse

from logitcore import _core
from logitcore._utils.array_types import Floats, Mask
from logitcore._utils.sparse import SparseColumns, SparseRows, read_columns, read_rows
from logitcore.errors import DataError
from logitcore.model import Likelihood


@dataclass(frozen=True, eq=False)
class Separation:
    signs: Floats  # as in `Logits.infinite_signs`; for a binomial family, one per row
    span: SparseColumns  # of every separating direction; each column's largest magnitude is 1
    cone: SparseRows  # a direction `span @ c` separates, weakly, if and only if `cone @ c >= 0`
    interior: Floats  # a `c` that takes every separated row to its limit
    rounding_error: float  # bounds a non-separated row's product with a column of `span`

    @classmethod
    def from_native(cls, limit: _core.Limit, likelihood: Likelihood) -> Self:
        signs = limit.infinite_signs[: likelihood.design.row_count]
        return cls(
            signs[:, 0] if likelihood.family.is_binomial else signs,
            read_columns(limit.span),
            read_rows(limit.cone),
            limit.interior,
            limit.tolerance,
        )

    @cached_property
    def direction(self) -> Floats:
        return np.asarray(self.span @ self.interior)

    def restrict[L: Likelihood](self, likelihood: L) -> L:
        """Return the likelihood of the observations that are not separated."""
        return likelihood.restrict_to_limit(self.signs)


def solve_cone(table: _core.TableArrays) -> tuple[Floats, Mask]:
    """Return a `c` with `table @ c >= 0`, and the most rows in which that can be strict."""
    normals = read_rows(table)
    constraint_count, dimension = normals.shape
    # Maximise sum(t) subject to normals @ c >= t and 0 <= t <= 1. The scale of c is unbounded, so
    # each optimal t is 0 or 1.
    constraints: Any = sparse.hstack([-normals, sparse.eye_array(constraint_count)])
    result = optimize.linprog(
        np.concatenate([np.zeros(dimension), -np.ones(constraint_count)]),
        A_ub=constraints,
        b_ub=np.zeros(constraint_count),
        bounds=[(None, None)] * dimension + [(0, 1)] * constraint_count,
    )
    if result.status != 0 or result.x is None:
        raise DataError(
            "the likelihood may have no maximum, and the linear programme that tests for separation"
            f" failed: {result.message}; use penalty='firth', or a proper prior"
        )
    return result.x[:dimension], result.x[dimension:] > 0.5
