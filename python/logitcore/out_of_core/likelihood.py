"""The likelihood of one partition, in the coordinates of the retained rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices
from logitcore.formula import Dataset
from logitcore.formula.block_operations import DenseColumns, select_rows
from logitcore.model import Design, Likelihood, Model
from logitcore.model.response import Response
from logitcore.out_of_core.coordinates import ColumnMap
from logitcore.out_of_core.density import RowSums
from logitcore.out_of_core.row_encoding import RowEncoding
from logitcore.partitions import Frame

# The columns of a chunk stay in the cache, and their memory is reused without page faults.
CHUNK_ROW_COUNT = 2**16


@dataclass(frozen=True, eq=False)
class Partition:
    """A partition's usable rows, of which there is at least one."""

    data: Dataset
    frame: Frame
    index: int
    builder: PartitionBuilder

    @cached_property
    def response(self) -> Response:
        return Response(self.data.response_values, self.data.trials, self.data.weights)

    @cached_property
    def likelihood(self) -> Likelihood:
        """Its `design_max_abs` and rounding errors are those of the retained rows."""
        return self.build_chunk().likelihood

    def build_original_design(self) -> Design:
        return self._view_blocks(slice(0, self.response.row_count))[0]

    def build_chunk(self, rows: slice | None = None, buffer: Floats | None = None) -> Chunk:
        """Return a range of the usable rows, or all. `buffer` is that of `ColumnMap.apply`."""
        builder, rows = self.builder, rows or slice(0, self.response.row_count)
        original, inputs = self._view_blocks(rows)
        likelihood = replace(
            builder.template,
            design=builder.column_map.apply(
                original, lambda j: inputs.get_narrow_column(builder.columns[j]), buffer
            ),
            response=self.response.select_rows(rows),
            offset=None if self.data.offset is None else self.data.offset[rows],
        )
        return Chunk(likelihood, original)

    def generate_chunks(self) -> Iterator[Chunk]:
        """Yield ranges of the usable rows. Each overwrites the design of the one before."""
        row_count, builder = self.response.row_count, self.builder
        # Each chunk also costs a square matrix.
        max_size = max(CHUNK_ROW_COUNT, builder.template.parameter_count**2)
        size = row_count // math.ceil(row_count / max_size)  # It leaves a remainder of few rows.
        buffer = builder.column_map.allocate_buffer(size)
        for start in range(0, row_count, size):
            stop = min(start + size, row_count)
            yield self.build_chunk(slice(start, stop), buffer if stop - start == size else None)

    def _view_blocks(self, rows: slice) -> tuple[Design, DenseColumns]:
        data = self.data
        blocks = [
            select_rows(x, rows if data.rows is None else data.rows[rows]) for x in data.blocks
        ]
        # Dask runs the partitions in parallel, so each has one thread.
        design = Design.view(blocks, rows.stop - rows.start, threads=1)
        return design.select_columns(self.builder.columns), DenseColumns(blocks)


class Chunk(NamedTuple):
    """Some usable rows of a partition."""

    likelihood: Likelihood
    original_design: Design


@dataclass(frozen=True, eq=False)
class PartitionBuilder:
    """Encodes and standardises a frame. It holds no rows, as each task receives a copy."""

    encoding: RowEncoding
    columns: Indices  # the model's, among those of `encoding`
    column_map: ColumnMap
    template: Likelihood

    @classmethod
    def from_model(cls, encoding: RowEncoding, columns: Indices, model: Model) -> Self:
        return cls(encoding, columns, ColumnMap.from_model(model), remove_rows(model.likelihood))

    def build_partition(self, frame: Frame, index: int) -> Partition | None:
        """Return None if `frame` has no usable row."""
        if (data := self.encoding.prepare(frame)) is None:
            return None
        return Partition(data, frame, index, self)


def select_likelihood_rows(likelihood: Likelihood, rows: Indices) -> Likelihood:
    return replace(
        likelihood,
        design=likelihood.design.select_rows(rows),
        response=likelihood.response.select_rows(rows),
        offset=None if likelihood.offset is None else likelihood.offset[rows],
    )


def remove_rows(likelihood: Likelihood) -> Likelihood:
    no_rows = np.empty(0, dtype=np.intp)
    design = Design.view([], 0, 1)
    return replace(
        likelihood, design=design, response=likelihood.response.select_rows(no_rows), offset=None
    )


def sum_derivatives(likelihood: Likelihood, point: Floats, statistics: Floats | None) -> RowSums:
    """Omit the expected information if `statistics` is None."""
    differentiate, kinds = likelihood.native.differentiate, _core.Information
    threads = likelihood.threads
    value, gradient, information = differentiate(point, kinds.observed, threads)
    needs_expected = statistics is not None and not likelihood.family.is_canonical
    expected = differentiate(point, kinds.expected, threads)[2] if needs_expected else None
    return RowSums(value, gradient, information, expected, statistics)
