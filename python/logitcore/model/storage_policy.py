"""The choice between dense and compressed storage for a model's columns."""

from collections.abc import Sequence

import numpy as np

from logitcore._utils.array_types import Mask
from logitcore.formula.blocks import CodedBlock, ColumnBlock, get_width

# The dense kernels use SIMD, and so are faster on a block that is this narrow or this full.
MAX_DENSE_BLOCK_WIDTH = 4
MIN_DENSE_BLOCK_FILL = 1 / 3
# The samplers' single-precision kernels are also faster on a design that fits in the cache.
MAX_SMALL_DESIGN_WIDTH = 64
MAX_SMALL_DESIGN_SIZE = 1 << 20


def choose_compressed_columns(blocks: Sequence[ColumnBlock], shape: tuple[int, int]) -> Mask | None:
    """Return a mask of the columns that stay coded or sparse, or None if there is none."""
    row_count, column_count = shape
    if column_count <= MAX_SMALL_DESIGN_WIDTH and row_count * column_count <= MAX_SMALL_DESIGN_SIZE:
        return None
    is_compressed = list(map(_is_worth_compressing, blocks))
    return np.repeat(is_compressed, list(map(get_width, blocks))) if any(is_compressed) else None


def _is_worth_compressing(block: ColumnBlock) -> bool:
    if isinstance(block, np.ndarray) or block.width <= MAX_DENSE_BLOCK_WIDTH:
        return False
    table = block.table if isinstance(block, CodedBlock) else block
    return len(table.values) < MIN_DENSE_BLOCK_FILL * table.width * (len(table.offsets) - 1)
