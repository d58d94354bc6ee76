"""Retention of the rows with an outlier in a design column.

The witnesses include only each variable's minimum and maximum. Another outlier would cost hundreds
of step halvings, and would be missing from the columns' magnitudes, which scale the stopping rule.
"""

import re
from functools import partial
from itertools import pairwise

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore.model import Design, Likelihood
from logitcore.out_of_core.likelihood import Partition
from logitcore.out_of_core.model import PartitionedModel
from logitcore.out_of_core.row_selection import gather_rows

# A column's scale is the largest distance from its median, after omitting this many retained rows.
_TRIMMED_COUNT = 10
_MIN_OUTLIER_RATIO, _MIN_EXTREME_RATIO = 30, 2  # to that scale
_MAX_ORDINARY_MAGNITUDE = 7  # of a standardised column
_DIVISION = re.compile(r"/\s*[^\s\d.]")  # by anything except a number


def retain_outliers(model: PartitionedModel) -> PartitionedModel:
    """Take a pass if the table may have outliers that `model` does not retain."""
    if model.is_fully_sampled:
        return model
    likelihood = model.retained.likelihood
    skewed = _find_outlying_columns(likelihood)
    if not (len(skewed) or _has_unbounded_code(model) or _has_outlier_and_interaction(model)):
        return model
    (centres, scales), classes = (
        _summarize_columns(likelihood.design),
        _classify_outcomes(likelihood),
    )
    centres, scales = (
        np.tile(x, (max(3, len(likelihood.family.levels)), 1)) for x in (centres, scales)
    )
    # A rare outcome's largest values constrain a slope, although the other rows exceed them.
    for k in np.unique(classes):
        rows = likelihood.design.select_columns(skewed).select_rows(np.flatnonzero(classes == k))
        centres[k, skewed], scales[k, skewed] = _summarize_columns(rows)
    search = partial(_find_extreme_rows, centres, _MIN_EXTREME_RATIO * scales)
    outliers = gather_rows(model, search, "Finding outliers")
    return model if outliers is None else model.retain_rows(outliers.frame)


def _has_unbounded_code(model: PartitionedModel) -> bool:
    """Whether a computed column, such as a ratio, can be extreme where no variable is."""
    categorical = model.spec.encoder.categorical_factors
    return any(
        x.name not in categorical and (len(x.variables) > 1 or _DIVISION.search(x.code))
        for x in model.scan.encoding.reader.design.factors
    )


def _has_outlier_and_interaction(model: PartitionedModel) -> bool:
    """A frequent fill value is in the sample, but may be missing from a rare level's rows there."""
    has_interaction = any(len(x) > 1 for x in model.spec.encoder.layout.column_specs)
    return has_interaction and model.retained.likelihood.outlier_name is not None


def _find_outlying_columns(likelihood: Likelihood) -> Indices:
    columns = np.flatnonzero(likelihood.design_max_abs > _MAX_ORDINARY_MAGNITUDE)
    _, scales = _summarize_columns(likelihood.design.select_columns(columns))
    return np.extract(likelihood.design_max_abs[columns] > _MIN_OUTLIER_RATIO * scales, columns)


def _classify_outcomes(likelihood: Likelihood) -> Indices:
    """Return each row's level, or whether none, some or all of its trials are successes."""
    response = likelihood.response
    if not likelihood.family.is_binomial:
        return response.values.astype(np.intp)
    return np.asarray(1 * (response.values > 0) + (response.values == response.trial_counts))


def _summarize_columns(design: Design) -> Floats:
    """Return the median of each column's nonzero entries, and their scale, as two rows."""
    summary = np.zeros((2, design.column_count))
    matrix = design.to_sparse().tocsc()
    for j, (start, stop) in enumerate(pairwise(matrix.indptr)):
        if len(values := matrix.data[start:stop]):
            centre, index = np.median(values), -1 - min(_TRIMMED_COUNT, len(values) // 2)
            summary[:, j] = centre, np.partition(np.abs(values - centre), index)[index]
    return summary


def _find_extreme_rows(
    centres: Floats, limits: Floats, partition: Partition
) -> tuple[Indices, Floats]:
    """Rank the rows by column and outcome, so that no such group displaces another's outliers."""
    inverse_limits, found, start = 1 / limits.clip(min=np.finfo(float).eps), [], 0
    for likelihood, _ in partition.generate_chunks():
        entries = likelihood.design.to_sparse().tocoo()
        classes = _classify_outcomes(likelihood)[entries.row]
        groups = np.ravel_multi_index((classes, entries.col), limits.shape)
        ratios = np.abs(entries.data - centres.ravel()[groups]) * inverse_limits.ravel()[groups]
        found.append([x[ratios > 1] for x in (start + entries.row, groups, ratios)])
        start += likelihood.response.row_count
    rows, groups, ratios = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort([-ratios, groups])
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return rows[order], ranks + 1 / ratios[order]
