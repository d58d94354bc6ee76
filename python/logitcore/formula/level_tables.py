"""The tables of coded blocks: the value of each design column at each combination of levels."""

from collections.abc import Sequence

import numpy as np

from logitcore._utils.array_types import Indices
from logitcore.formula.block_operations import gather_rows
from logitcore.formula.blocks import SparseBlock
from logitcore.formula.factors import CategoricalFactor


def build_level_table(
    factors: Sequence[CategoricalFactor], parts: Indices, has_averages: Sequence[bool]
) -> SparseBlock:
    """Return a row per combination of levels, in which the last factor's level varies fastest.

    `parts` has a row per factor, with each column's index in that factor's `part_names`. A factor
    in `has_averages` has one more level, whose values are the training means.
    """
    width = parts.shape[1]
    columns, cells, values = np.arange(width), np.zeros(width, dtype=np.intp), np.ones(width)
    cell_count = 1
    for factor, factor_parts, has_average in zip(factors, parts, has_averages, strict=True):
        by_part = _build_part_values(factor, has_average)
        entries = gather_rows(by_part, factor_parts[columns])
        counts = np.diff(entries.offsets)
        columns, values = columns.repeat(counts), values.repeat(counts) * entries.values
        cells = cells.repeat(counts) * by_part.width + entries.indices
        cell_count *= by_part.width
    order = np.argsort(cells, kind="stable")
    offsets = np.bincount(cells + 1, minlength=cell_count + 1).cumsum()
    return SparseBlock(width, offsets, columns[order], values[order])


def _build_part_values(factor: CategoricalFactor, has_average: bool) -> SparseBlock:
    """Return a row per part and a column per level. Treatment coding takes O(levels)."""
    level_count, part_count = len(factor.levels), len(factor.coding.part_names)
    indicators = np.arange(level_count)
    if factor.contrasts is None:
        levels = np.concatenate([indicators, indicators[indicators != factor.reference]])
        parts, values = np.arange(part_count), np.ones(part_count)
    else:
        reduced_parts, reduced_levels = factor.contrasts.nonzero()
        parts = np.concatenate([indicators, level_count + reduced_parts])
        levels = np.concatenate([indicators, reduced_levels])
        values = np.append(np.ones(level_count), factor.contrasts[reduced_parts, reduced_levels])
    if has_average and (fractions := factor.level_fractions) is not None:
        means = np.bincount(parts, values * fractions[levels], part_count)
        order = np.argsort(parts := np.append(parts, np.arange(part_count)), kind="stable")
        levels = np.append(levels, np.full(part_count, level_count))[order]
        values = np.append(values, means)[order]
    offsets = np.bincount(parts + 1, minlength=part_count + 1).cumsum()
    return SparseBlock(level_count + has_average, offsets, levels, values)
