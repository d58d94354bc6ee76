"""The storage formats of design columns. A design is a list of blocks, in column order."""

from dataclasses import dataclass

import numpy as np

from logitcore._utils.array_types import Floats, Integers


@dataclass(frozen=True, slots=True, eq=False)
class SparseBlock:
    """Columns in compressed sparse row (CSR) form, with ascending `indices` within each row."""

    width: int
    offsets: Integers
    indices: Integers
    values: Floats


@dataclass(frozen=True, slots=True, eq=False)
class CodedBlock:
    """Columns whose row i is row `codes[i]` of `table`, times `values[i]` if there are any.

    The code -1 denotes a missing value, and makes every product with that row NaN.
    """

    codes: Integers
    table: SparseBlock
    values: Floats | None = None

    @property
    def width(self) -> int:
        return self.table.width


# An array is one dense column, of any stride.
type ColumnBlock = Floats | SparseBlock | CodedBlock


def get_width(block: ColumnBlock) -> int:
    return 1 if isinstance(block, np.ndarray) else block.width
