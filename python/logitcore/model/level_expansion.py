"""A column for every level of a factor, so that a penalty depends on no reference level.

The model's own columns fall into blocks: products of the same numeric parts, and of the full or the
reduced columns of some factors. The expansion replaces a term's blocks by the indicators of all its
cells. Their coefficients map linearly to the model's, block by block, as a Kronecker product.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
lazy from scipy import sparse

from logitcore._utils.array_types import Indices
from logitcore._utils.sparse import SparseRows
from logitcore.data.table import check_column_count
from logitcore.formula import Encoder, Term
from logitcore.formula.factors import CategoricalFactor
from logitcore.formula.layout import ColumnSpec, Layout, build_column_names

type _Factors = Mapping[str, CategoricalFactor]
type _NumericParts = frozenset[tuple[str, int]]


class _Block(NamedTuple):
    numeric_parts: _NumericParts
    full: frozenset[str]  # the factors with a column per level
    reduced: frozenset[str]

    @property
    def factor_names(self) -> frozenset[str]:
        return self.full | self.reduced


@dataclass(frozen=True, eq=False)
class LevelExpansion:
    layout: Layout  # the intercept and the cells; the other terms have no columns
    replaced_columns: Indices  # of the model
    contrast_map: SparseRows  # from the layout's coefficients to the model's, in original units

    @classmethod
    def from_encoder(cls, encoder: Encoder) -> Self | None:
        """Return None if no term depends on a reference level."""
        if not (factors := _find_expandable_factors(encoder)):
            return None
        columns_by_block, blocks_by_term = _group_columns(encoder, factors)
        specs: list[ColumnSpec] = [()] * encoder.has_intercept
        maps = [sparse.eye_array(len(encoder.names), len(specs), format="csr")]
        terms, replaced = [], []
        for term, blocks in zip(encoder.terms, blocks_by_term, strict=True):
            start = len(specs)
            for largest, members in _group_blocks(blocks).items():
                if not _needs_expansion(encoder, factors, largest, members):
                    continue
                names = sorted(largest.factor_names)
                check_column_count(len(specs) + math.prod(len(factors[k].levels) for k in names))
                axes = [[(k, level) for level in range(len(factors[k].levels))] for k in names]
                specs += [(*sorted(largest.numeric_parts), *x) for x in itertools.product(*axes)]
                maps.append(_map_cells(encoder, factors, columns_by_block, largest))
                replaced += [j for block in members for j in columns_by_block[block]]
            terms.append(Term(term.name, tuple(range(start, len(specs))), term.parents))
        if not replaced:
            return None
        used = dict.fromkeys(name for spec in specs for name, _ in spec)
        names = build_column_names(specs, [encoder.factors[name].coding for name in used])
        layout = Layout(tuple(names), tuple(specs), tuple(terms))
        return cls(layout, np.array(replaced), sparse.hstack(maps, format="csr"))


def _find_expandable_factors(encoder: Encoder) -> _Factors:
    """Contrasts that do not span all differences between the levels count as numeric columns."""

    def spans_levels(factor: CategoricalFactor) -> bool:
        if factor.contrasts is None:
            return True
        columns = np.vstack([np.ones(len(factor.levels)), factor.contrasts])
        return len(columns) == len(factor.levels) == np.linalg.matrix_rank(columns)

    return {name: f for name, f in encoder.categorical_factors.items() if spans_levels(f)}


def _group_columns(
    encoder: Encoder, factors: _Factors
) -> tuple[dict[_Block, list[int]], list[list[_Block]]]:
    """Return the columns of each block, and the blocks of each term that has factors."""
    specs, level_counts = (
        encoder.layout.column_specs,
        {k: len(f.levels) for k, f in factors.items()},
    )
    columns_by_block: dict[_Block, list[int]] = defaultdict(list)
    block_by_column = []
    for j, spec in enumerate(specs):
        block = _Block(
            frozenset([part for part in spec if part[0] not in factors]),
            frozenset([k for k, part in spec if part < level_counts.get(k, 0)]),
            frozenset([k for k, part in spec if part >= level_counts.get(k, math.inf)]),
        )
        columns_by_block[block].append(j)
        block_by_column.append(block)
    blocks_by_term = [
        [*dict.fromkeys(block_by_column[j] for j in term.columns)] for term in encoder.terms
    ]
    return columns_by_block, blocks_by_term


def _group_blocks(blocks: list[_Block]) -> dict[_Block, list[_Block]]:
    """Group a term's blocks by the largest block that contains their factors."""
    largest_first = sorted(blocks, key=lambda block: -len(block.factor_names))
    groups = defaultdict(list)
    for block in blocks:
        containers = (x for x in largest_first if x.numeric_parts == block.numeric_parts)
        groups[next(x for x in containers if x.factor_names >= block.factor_names)].append(block)
    return groups


def _needs_expansion(
    encoder: Encoder, factors: _Factors, largest: _Block, members: list[_Block]
) -> bool:
    if not any(block.reduced for block in members):
        return False
    # The unpenalised intercept absorbs the reference level of a main effect with two levels.
    first, *others = largest.factor_names
    is_main_effect = not (others or largest.numeric_parts)
    return not (is_main_effect and encoder.has_intercept and len(factors[first].levels) == 2)


def _map_cells(
    encoder: Encoder, factors: _Factors, columns_by_block: Mapping[_Block, list[int]], cells: _Block
) -> SparseRows:
    """Express the indicator of each of `cells`, times its numeric parts, in the model's columns."""
    sources = [
        block
        for block in columns_by_block
        if block.numeric_parts == cells.numeric_parts and block.reduced <= cells.factor_names
    ]
    # A block covers the contrasts of its reduced factors with any subset of its full ones.
    if sum(2 ** len(x.full & cells.factor_names) for x in sources) != 2 ** len(cells.factor_names):
        name = encoder.names[columns_by_block[cells][0]]
        raise ValueError(
            f"a penalty that treats the levels in {name!r} alike requires all lower-order terms of"
            " that interaction, and the intercept; add them, or use the default contrasts"
        )
    parts = list(_generate_block_maps(encoder, factors, columns_by_block, cells, sources))
    rows = np.concatenate([columns_by_block[block] for block in sources])
    entries = sparse.vstack(parts, format="coo")
    shape = len(encoder.names), entries.shape[1]
    return sparse.csr_array((entries.data, (rows[entries.row], entries.col)), shape=shape)


def _generate_block_maps(
    encoder: Encoder,
    factors: _Factors,
    columns_by_block: Mapping[_Block, list[int]],
    cells: _Block,
    sources: list[_Block],
) -> Iterator[SparseRows]:
    """Yield a matrix per block of `sources`, with a row per column and a column per cell."""
    specs = encoder.layout.column_specs
    for block in sources:
        matrices, row_indices = [], np.zeros(len(columns_by_block[block]), dtype=np.intp)
        for name in sorted(block.factor_names | cells.factor_names):
            level_count = len(factors[name].levels)
            if name not in cells.factor_names:
                matrix = sparse.csr_array(np.ones((level_count, 1)))
            elif name in block.full:
                matrix = sparse.eye_array(level_count, format="csr")
            else:
                inverse = _invert_coding(factors[name])
                matrix = inverse[1:] if name in block.reduced else inverse[:1]
            if name in block.factor_names:
                parts = np.array([dict(specs[j])[name] for j in columns_by_block[block]])
                row_indices = row_indices * matrix.shape[0] + parts % level_count
            matrices.append(matrix)
        yield reduce(lambda a, b: sparse.kron(a, b, format="csr"), matrices)[row_indices]


def _invert_coding(factor: CategoricalFactor) -> SparseRows:
    """Return the map from the levels' effects to the constant and the reduced coefficients."""
    count = len(factor.levels)
    if factor.contrasts is not None:
        inverse = np.linalg.inv(np.vstack([np.ones(count), factor.contrasts]).T)
        return sparse.csr_array(
            np.where(np.abs(inverse) < 1e-14 * np.abs(inverse).max(), 0, inverse)
        )
    reference, rows = factor.reference or 0, np.arange(count)
    columns = np.concatenate([np.full(count, reference), np.delete(rows, reference)])
    values = np.concatenate([[1], -np.ones(count - 1), np.ones(count - 1)])
    return sparse.csr_array((values, (np.append(rows, rows[1:]), columns)), shape=(count, count))
