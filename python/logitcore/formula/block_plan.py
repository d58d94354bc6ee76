"""The division of a model's columns into runs, each of which is encoded as column blocks."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import cast

import numpy as np

from logitcore._utils.array_types import Floats, Indices, Integers
from logitcore._utils.memory import check_memory
from logitcore.data.factorization import get_code_dtype
from logitcore.data.sparse import SparseVariables
from logitcore.data.values import MISSING, CategoricalColumn, Values
from logitcore.formula.block_operations import find_entry_rows, gather_rows, make_ones
from logitcore.formula.blocks import CodedBlock, ColumnBlock, SparseBlock
from logitcore.formula.factors import CategoricalFactor, Factor, FactorValue
from logitcore.formula.layout import ColumnSpec
from logitcore.formula.level_tables import build_level_table

type FactorValues = Mapping[str, FactorValue]


class BlockPlan:
    """Builds the columns of `column_specs` as blocks, from the values of their factors.

    A factor that is not in `factors` is an untransformed numeric variable.
    The plan is independent of the rows, so `build_blocks` does no work per level in Python.
    """

    def __init__(self, column_specs: Sequence[ColumnSpec], factors: Mapping[str, Factor]) -> None:
        self._runs = list(_generate_runs(column_specs, factors))
        # The block index of each product or transform, by the index of the block's first column.
        self.computed_columns: dict[int, int] = {}
        block_index = column_index = 0
        for run in self._runs:
            self.computed_columns |= {
                column_index + k: block_index + k for k in run.find_computed()
            }
            block_index, column_index = block_index + run.block_count, column_index + run.width

    def build_blocks(
        self, values: FactorValues, row_count: int, sparse: SparseVariables | None = None
    ) -> list[ColumnBlock]:
        """Return the blocks in column order. A missing factor value makes its row NaN.

        If given, `sparse` holds the numeric factors, which are all untransformed main effects.
        """
        if count := len(self.computed_columns):
            subject = f"computing {count:,} interactions and transforms of {row_count:,} rows"
            check_memory(count * row_count, subject, "drop interactions, or use fewer rows")
        blocks: list[ColumnBlock] = []
        for run in self._runs:
            if sparse is not None and isinstance(run, _NumericRun):
                blocks += run.select_sparse_blocks(sparse, row_count)
            else:
                blocks += run.build_blocks(values, row_count)
        return blocks

    def select_computed(
        self, blocks: Sequence[ColumnBlock], names: Sequence[str]
    ) -> dict[str, Values]:
        """Return the products and transforms, which can overflow or be undefined, for validation.

        A block is represented under its first column's name, by values that are finite where it is.
        """
        return {names[j]: _summarize_block(blocks[k]) for j, k in self.computed_columns.items()}


@dataclass(frozen=True, eq=False)
class _NumericRun:
    """Columns without a categorical factor. Each is an array."""

    column_specs: Sequence[ColumnSpec]
    factors: Mapping[str, Factor]

    @property
    def width(self) -> int:
        return len(self.column_specs)

    block_count = width

    def find_computed(self) -> list[int]:
        return [j for j, spec in enumerate(self.column_specs) if _is_computed(spec, self.factors)]

    def build_blocks(self, values: FactorValues, row_count: int) -> list[ColumnBlock]:
        columns = cast("Mapping[str, Sequence[Floats]]", values)
        return [  # A call per column would be a tenth of a wide lasso's time.
            columns[x[0][0]][x[0][1]] if len(x) == 1 else _multiply_parts(x, values, row_count)
            for x in self.column_specs
        ]

    def select_sparse_blocks(self, sparse: SparseVariables, row_count: int) -> list[ColumnBlock]:
        blocks: list[ColumnBlock] = [make_ones(row_count)] * (() in self.column_specs[:1])
        if names := self._factor_names:
            matrix = sparse.select(names).matrix
            offsets, indices = map(np.ascontiguousarray, (matrix.indptr, matrix.indices))
            values = np.require(matrix.data, np.float64, ["C", "A"])
            blocks.append(SparseBlock(len(names), offsets, indices, values))
        return blocks

    @cached_property
    def _factor_names(self) -> tuple[str, ...]:
        return tuple([spec[0][0] for spec in self.column_specs if spec])


@dataclass(frozen=True, slots=True, eq=False)
class _CodedRun:
    """Columns that multiply the same categorical factors, and perhaps numeric parts. One block."""

    factors: Sequence[CategoricalFactor]
    parts: Indices  # with a row per categorical factor, and a column per design column
    multipliers: Sequence[ColumnSpec]  # the distinct products of numeric parts
    multiplier_indices: Indices  # for each column
    tables: dict[tuple[bool, ...], SparseBlock] = field(default_factory=dict)  # by has_averages
    block_count = 1

    @property
    def width(self) -> int:
        return len(self.multiplier_indices)

    def find_computed(self) -> list[int]:
        is_product = len(self.factors) > 1 or any(self.multipliers)
        return [0] if is_product or self.factors[0].expression else []

    def build_blocks(self, values: FactorValues, row_count: int) -> list[ColumnBlock]:
        labels = [cast("CategoricalColumn", values[factor.coding.name]) for factor in self.factors]
        pairs = zip(labels, self.factors, strict=True)
        has_averages = tuple([len(x.levels) > len(factor.levels) for x, factor in pairs])
        if (table := self.tables.get(has_averages)) is None:
            table = build_level_table(self.factors, self.parts, has_averages)
            self.tables[has_averages] = table
        codes = _combine_codes(labels)
        if not self.multipliers[0]:
            return [CodedBlock(codes, table)]
        multipliers = [_multiply_parts(spec, values, row_count) for spec in self.multipliers]
        if len(multipliers) > 1:
            return [self._interleave_multipliers(codes, table, np.array(multipliers))]
        if (is_missing := np.isnan(multipliers[0])).any():
            codes = np.where(is_missing, MISSING, codes)
        return [CodedBlock(codes, table, multipliers[0])]

    def _interleave_multipliers(
        self, codes: Integers, table: SparseBlock, multipliers: Floats
    ) -> SparseBlock:
        # MISSING selects the appended row, which holds one NaN.
        offsets = np.append(table.offsets, table.offsets[-1] + 1)
        indices, entries = np.append(table.indices, 0), np.append(table.values, np.nan)
        codes = np.where(np.isfinite(multipliers).all(axis=0), codes, MISSING)
        block = gather_rows(SparseBlock(table.width, offsets, indices, entries), codes)
        scales = multipliers[self.multiplier_indices[block.indices], find_entry_rows(block)]
        with np.errstate(all="ignore"):
            return replace(block, values=block.values * scales)


def _is_computed(column_spec: ColumnSpec, factors: Mapping[str, Factor]) -> bool:
    """Whether the column is a product or a transform."""
    if len(column_spec) != 1:
        return bool(column_spec)
    return (factor := factors.get(column_spec[0][0])) is not None and factor.expression is not None


def _multiply_columns(columns: Sequence[Floats], row_count: int) -> Floats:
    if len(columns) <= 1:
        return columns[0] if columns else make_ones(row_count)
    # Unused rows may contain any value. The callers validate the used rows.
    with np.errstate(all="ignore"):
        return reduce(np.multiply, columns)


def _generate_runs(
    column_specs: Sequence[ColumnSpec], factors: Mapping[str, Factor]
) -> Iterator[_NumericRun | _CodedRun]:
    categorical = {name: f for name, f in factors.items() if isinstance(f, CategoricalFactor)}
    if not categorical:
        yield _NumericRun(column_specs, factors)
        return

    def get_run_key(column_spec: ColumnSpec) -> list[str]:
        names = [name for name, _ in column_spec]
        return [] if categorical.keys().isdisjoint(names) else names

    for names, specs in itertools.groupby(column_specs, get_run_key):
        if names:
            parts = np.array([part for spec in specs for _, part in spec])
            yield from _generate_coded_runs(names, parts.reshape(-1, len(names)).T, categorical)
        else:
            yield _NumericRun(list(specs), factors)


def _generate_coded_runs(
    names: Sequence[str], parts: Indices, categorical: Mapping[str, CategoricalFactor]
) -> Iterator[_CodedRun]:
    """Yield a run per product of numeric parts or, if those alternate with the levels, one run."""
    is_categorical = np.array([name in categorical for name in names])
    factors = [categorical[name] for name in names if name in categorical]
    level_parts, width = parts[is_categorical], parts.shape[1]
    if not (numeric_names := [name for name in names if name not in categorical]):
        yield _CodedRun(factors, level_parts, [()], np.zeros(width, dtype=np.intp))
        return
    distinct, indices = np.unique(parts[~is_categorical], axis=1, return_inverse=True)
    multipliers = [tuple(zip(numeric_names, row, strict=True)) for row in distinct.T.tolist()]
    bounds = [0, *np.flatnonzero(np.diff(indices)) + 1, width]
    if len(bounds) - 1 > len(multipliers):
        yield _CodedRun(factors, level_parts, multipliers, indices)
        return
    for start, stop in itertools.pairwise(bounds):
        zeros = np.zeros(stop - start, dtype=np.intp)
        yield _CodedRun(factors, level_parts[:, start:stop], [multipliers[indices[start]]], zeros)


def _multiply_parts(column_spec: ColumnSpec, values: FactorValues, row_count: int) -> Floats:
    columns = cast("Mapping[str, Sequence[Floats]]", values)
    return _multiply_columns([columns[name][part] for name, part in column_spec], row_count)


def _combine_codes(labels: Sequence[CategoricalColumn]) -> Integers:
    """Return the index of each row's combination of levels, or MISSING."""
    if len(labels) == 1:
        return np.ascontiguousarray(labels[0].codes)
    cell_count = math.prod(len(column.levels) for column in labels)
    codes: Integers = labels[0].codes.astype(get_code_dtype(cell_count))
    for column in labels[1:]:
        codes *= len(column.levels)
        codes += column.codes
    for column in labels:
        if column.codes.min(initial=0) == MISSING:
            codes[column.codes == MISSING] = MISSING
    return codes


def _summarize_block(block: ColumnBlock) -> Values:
    if isinstance(block, np.ndarray):
        return block
    if isinstance(block, SparseBlock):
        rows = find_entry_rows(block)
        return np.bincount(rows, block.values / block.width, len(block.offsets) - 1)
    if block.values is None:
        return CategoricalColumn(block.codes, ())
    return np.where(block.codes == MISSING, np.nan, block.values)
