import numpy as np
import pandas as pd
import pytest

from logitcore.formula.block_operations import DenseColumns
from logitcore.formula.blocks import get_width


def expand_blocks(blocks):
    """Return every column as a dense array."""
    columns = DenseColumns(blocks)
    return [columns[index] for index in range(sum(map(get_width, blocks)))]


@pytest.fixture
def table():
    """Sixty complete rows with a column of each common kind."""
    rng = np.random.default_rng(0)
    n = 60
    return pd.DataFrame(
        {
            "y": rng.integers(0, 2, n),
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 9, n),
            "age": rng.integers(30, 70, n),
            "male": rng.integers(0, 2, n),
            "flag": rng.random(n) < 0.5,
            "g": rng.choice(["a", "b", "c"], n),
            "h": rng.choice(["u", "v"], n),
            "k": rng.integers(1, 5, n),
            "my var": rng.normal(size=n),
        }
    )


@pytest.fixture
def matrix():
    """A function from a Dataset or EncodedRows to its design matrix."""

    def stack_columns(prepared):
        stacked = np.column_stack(expand_blocks(prepared.blocks))
        rows = getattr(prepared, "rows", None)
        return stacked if rows is None else stacked[rows]

    return stack_columns
