"""Access to the rows and columns of column blocks."""

import bisect
import itertools
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from logitcore._utils.array_types import Floats, Integers, Mask
from logitcore.formula.blocks import CodedBlock, ColumnBlock, SparseBlock, get_width


class DenseColumns:
    """The columns of `blocks` by index. Each is expanded when it is accessed."""

    def __init__(self, blocks: Sequence[ColumnBlock]) -> None:
        self._blocks = blocks
        self._starts = [0, *itertools.accumulate(map(get_width, blocks))]

    def __getitem__(self, index: int) -> Floats:
        block, index = self._locate(index)
        if isinstance(block, np.ndarray):
            return block
        if isinstance(block, SparseBlock):
            return _expand_column(block, index)
        column: Floats = np.append(_expand_column(block.table, index), np.nan).take(block.codes)
        with np.errstate(all="ignore"):
            return column if block.values is None else column * block.values

    def get_narrow_column(self, index: int) -> Floats | Mask:
        """Return a level's indicator as a mask, which is faster. No code may be missing."""
        block, block_column = self._locate(index)
        if isinstance(block, CodedBlock) and block.values is None:
            values = _expand_column(block.table, block_column)
            if np.count_nonzero(values) == 1 and values.max() == 1:
                return np.asarray(block.codes == int(values.argmax()))
        return self[index]

    def _locate(self, index: int) -> tuple[ColumnBlock, int]:
        block_index = bisect.bisect_right(self._starts, index) - 1
        return self._blocks[block_index], index - self._starts[block_index]


def gather_rows(block: SparseBlock, rows: Integers) -> SparseBlock:
    """Return the given rows, which may repeat. The index -1 denotes the last row."""
    counts = np.diff(block.offsets).take(rows)
    offsets = np.zeros(len(rows) + 1, dtype=np.intp)
    np.cumsum(counts, out=offsets[1:])
    entries = (block.offsets[:-1].take(rows) - offsets[:-1]).repeat(counts)
    entries += np.arange(len(entries))
    return SparseBlock(block.width, offsets, block.indices[entries], block.values[entries])


def select_rows(block: ColumnBlock, rows: Integers | slice) -> ColumnBlock:
    """Return the given rows. A slice copies no dense column and no codes."""
    if isinstance(block, np.ndarray):
        return block[rows]
    if isinstance(block, SparseBlock):
        return gather_rows(block, np.r_[rows])
    values = None if block.values is None else block.values[rows]
    return CodedBlock(block.codes[rows], block.table, values)


def find_entry_rows(block: SparseBlock) -> Integers:
    """Return the row index of each stored entry."""
    return np.arange(len(block.offsets) - 1).repeat(np.diff(block.offsets))


@lru_cache(maxsize=16)
def make_ones(row_count: int) -> Floats:
    """Return a read-only, zero-stride vector of ones."""
    return np.broadcast_to(1.0, row_count)


def _expand_column(block: SparseBlock, index: int) -> Floats:
    column, entries = np.zeros(len(block.offsets) - 1), np.flatnonzero(block.indices == index)
    column[np.searchsorted(block.offsets, entries, side="right") - 1] = block.values[entries]
    return column
