"""An in-memory approximation to a partitioned table's likelihood. See docs/subsampling.md.

Its accuracy affects only the efficiency of MCMC.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore.model import Likelihood
from logitcore.out_of_core.important_rows import (
    ImportantRows,
    SelectionRule,
    differentiate_rows,
)
from logitcore.out_of_core.likelihood import select_likelihood_rows
from logitcore.out_of_core.model import PartitionedModel

# The surrogate has room for the larger of these row counts, up to a count of dense values.
MIN_ROW_CAPACITY = 10_000
ROWS_PER_PARAMETER = 100
_MAX_DENSE_VALUES = 10**7
# A quadratic replaces a row if the variance of its predictors, times the parameter count, is
# below this. The variance of the log weights that all such rows cause is at most about as large.
MAX_QUADRATIC_VARIANCE = 0.05
# The total squared size of the quadratic's omitted terms, in the metric of the information.
_MAX_OMITTED_SIZE = 0.05
# Added to the relative diagonal of an information, so that it stays positive definite.
_ROUNDING_ERROR = 1e-14
_VAGUE_PRECISION = 1e-4
_CALIBRATION_PENALTY = 0.01  # relative to the information


class Surrogate(NamedTuple):
    density: _core.Density
    row_count: int


def build_surrogate(model: PartitionedModel, centre: Floats, seed: int) -> Surrogate:
    """Take at most one pass. The result nearly matches the table's derivatives at `centre`."""
    template, size = model.retained.likelihood, len(centre)
    _, gradient, information, *_ = model.table_density.compute_sums(centre)
    # The metric omits the prior, which may be narrow at the mode and yet have a long tail.
    metric = information + np.diag(_VAGUE_PRECISION + _ROUNDING_ERROR * information.diagonal())
    factor = _core.Cholesky(metric).compute_inverse_factor()
    dense_count = max(1, int(template.design.find_dense_columns().sum()))
    capacity = min(ROWS_PER_PARAMETER * size, _MAX_DENSE_VALUES // dense_count)
    min_sd = math.sqrt(MAX_QUADRATIC_VARIANCE / size)
    rule = SelectionRule(centre, factor, min_sd, max(MIN_ROW_CAPACITY, capacity), seed)
    # The retained rows include every level and extreme value, so they show if a pass is needed.
    if not rule.compute_importances(template).any():
        return Surrogate(_core.make_surrogate(centre, gradient, information, template.native, 0), 0)
    task = partial(ImportantRows.from_partition, rule=rule)
    sample = model.reduce_likelihoods(task, ImportantRows.merge, "Selecting rows")

    rows = sample.build_likelihood(template) if sample.row_count else template
    quadratic = sample.other_derivatives
    magnitudes = quadratic[1:].diagonal()
    if sample.threshold > 0:
        error = sample.important_derivatives
        if sample.row_count:
            if rows.family.is_binomial:
                rows = _calibrate_offset(rows, sample, centre, metric)
            error = error - differentiate_rows(rows, centre)
        quadratic = quadratic + _omit_negligible_directions(error, metric, factor)
        magnitudes = magnitudes + np.abs(error[1:].diagonal())
    gradient, information = quadratic[0], quadratic[1:] + np.diag(_ROUNDING_ERROR * magnitudes)
    density = _core.make_surrogate(centre, gradient, information, rows.native, sample.row_count)
    return Surrogate(density, sample.row_count)


def _calibrate_offset(
    rows: Likelihood, sample: ImportantRows, centre: Floats, metric: Floats
) -> Likelihood:
    """Shift the predictors of the weighted rows, so that `rows` have the important rows' gradient.

    Where events are rare, a shift rescales a row's weight. That removes the sampling error from
    each level's expected event count, which a quadratic could correct only near `centre`.
    """
    is_weighted = sample.sampling_weights > 1
    if not is_weighted.any():
        return rows
    weighted = select_likelihood_rows(rows, np.flatnonzero(is_weighted))
    error = rows.differentiate(centre).score - sample.important_derivatives[0]
    objective = _core.make_surrogate(
        centre,
        error - weighted.differentiate(centre).score,
        _CALIBRATION_PENALTY * metric,
        weighted.native,
        weighted.design.row_count,
    )
    step = _core.maximize(objective, None, centre, rows.threads).point - centre
    shift = is_weighted * rows.design.matvec(step)
    return replace(rows, offset=shift if rows.offset is None else rows.offset + shift)


def _omit_negligible_directions(error: Floats, metric: Floats, factor: Floats) -> Floats:
    """Zero the smallest components of the sampling `error` of the gradient and the information.

    Extrapolated as a quadratic, they would dominate a long tail, as that of a separated level.
    """
    curvatures, vectors = np.linalg.eigh(factor.T @ error[1:] @ factor)
    slopes = error[0] @ factor @ vectors
    sizes = curvatures**2 + slopes**2
    kept = sizes.argsort()[np.sort(sizes).cumsum() >= _MAX_OMITTED_SIZE]
    normals = metric @ factor @ vectors[:, kept]
    return np.vstack([normals @ slopes[kept], normals * curvatures[kept] @ normals.T])
