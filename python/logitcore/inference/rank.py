"""Reduction of a likelihood to its identifiable parameters. See cpp/fitting/full_rank.hpp."""

from dataclasses import dataclass, replace

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Mask
from logitcore._utils.sparse import SparseColumns, read_columns
from logitcore.model import Design, Likelihood


@dataclass(frozen=True, eq=False)
class ColumnSpace:
    aliased: Mask
    basis: SparseColumns  # the design times this has full rank
    null_basis: SparseColumns  # a column per aliased one: a combination that vanishes in every row
    rounding_errors: Floats  # of the input columns


def compute_min_safe_pivot(likelihood: Likelihood) -> float:
    return _core.compute_min_safe_pivot(likelihood.rounding_errors)


def is_well_conditioned(factor: _core.Cholesky, likelihood: Likelihood) -> bool:
    return factor.min_pivot > compute_min_safe_pivot(likelihood)


def reduce_to_full_rank[L: Likelihood](likelihood: L) -> tuple[L, ColumnSpace | None]:
    """Return an equivalent full-rank likelihood and its back-transform (None if unchanged)."""
    space = likelihood.build_native_model().reduce_to_full_rank(likelihood.threads)
    return read_column_space(likelihood, space)


def read_column_space[L: Likelihood](
    likelihood: L, native: _core.ColumnSpace | None
) -> tuple[L, ColumnSpace | None]:
    """Return the likelihood in the working coordinates of `native`, and its back-transform."""
    if native is None:
        return likelihood, None
    columns = native.columns
    design = Design(columns.design, likelihood.threads)
    working = replace(
        likelihood,
        design=design.replace_columns({0: 1}) if likelihood.family.is_cumulative else design,
        design_max_abs=columns.max_abs,
        design_rounding_errors=columns.rounding_errors,
        has_intercept=columns.has_intercept,
        layout=likelihood.family.build_layout(design.column_count),
        term_groups=None,
    )
    if len(parameters := native.parameters) < working.parameter_count:
        working = working.select_parameters(parameters.tolist())
    aliased = np.ones(likelihood.parameter_count, dtype=bool)
    aliased[native.retained] = False
    basis, null_basis = map(read_columns, (native.basis, native.null_vectors))
    return working, ColumnSpace(aliased, basis, null_basis, likelihood.rounding_errors)
