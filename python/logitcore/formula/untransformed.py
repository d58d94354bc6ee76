"""A fast path that bypasses the encoder if a model's columns are untransformed variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import pandas as pd

from logitcore.data import polars
from logitcore.data.table import read_table
from logitcore.data.values import FLOAT, as_numbers
from logitcore.formula.block_operations import make_ones
from logitcore.formula.encoder import EncodedRows, Encoder

# Building an index takes a tenth of a small prediction. Callers return only views of it.
_get_range_index = lru_cache(maxsize=4)(pd.RangeIndex)


@dataclass(frozen=True, slots=True, eq=False)
class UntransformedEncoder:
    names: Sequence[str]
    has_intercept: bool
    array_width: int | None  # None for a formula, which accepts no arrays
    array_indices: Sequence[int]

    @classmethod
    def from_encoder(cls, encoder: Encoder) -> Self | None:
        names = encoder.names[encoder.has_intercept :]
        is_plain = not (encoder.categorical_factors or encoder.block_plan.computed_columns)
        if not is_plain or encoder.describe_offset() or encoder.imputation:
            return None
        if encoder.array_names is None:
            return cls(names, encoder.has_intercept, None, ())
        indices = {name: index for index, name in enumerate(encoder.array_names)}
        return cls(names, encoder.has_intercept, len(indices), [indices[name] for name in names])

    def __call__(self, new: object) -> EncodedRows | None:
        """Encode `new` without a check for infinities. Return None if it needs the encoder."""
        index: pd.Index
        if type(new) is np.ndarray:
            is_compatible = new.shape[1:] == (self.array_width,) and new.dtype is FLOAT
            if not is_compatible or not new.flags.aligned:
                return None
            input_columns, index = list(new.T), _get_range_index(len(new))
            columns = [input_columns[j] for j in self.array_indices]
        elif isinstance(new, pd.DataFrame) or polars.is_frame(new):
            table = read_table(new, "new")
            columns = [as_numbers(table.read(name), name) for name in self.names]
            index = table.index
        else:
            return None
        return EncodedRows([*[make_ones(len(index))] * self.has_intercept, *columns], None, index)
