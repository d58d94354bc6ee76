"""A pass that gathers a bounded number of rows, by priority."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore.out_of_core.likelihood import Partition
from logitcore.out_of_core.model import PartitionedModel
from logitcore.partitions import Frame, concat_frames, take_rows

MAX_ROWS_PER_PASS = 2_000

# It returns indices of usable rows, which may repeat, and their priorities. The lowest come first.
type RowSearch = Callable[[Partition], tuple[Indices, Floats]]


class SelectedRows(NamedTuple):
    frame: Frame
    priorities: Floats  # ascending


def gather_rows(
    model: PartitionedModel, search: RowSearch, description: str
) -> SelectedRows | None:
    """Return None if `search` finds no row."""
    task = partial(_select_rows, search, MAX_ROWS_PER_PASS)
    merge = partial(_merge_rows, MAX_ROWS_PER_PASS)
    rows: SelectedRows | None = model.reduce_likelihoods(task, merge, description)
    return rows


def _select_rows(search: RowSearch, max_count: int, partition: Partition) -> SelectedRows | None:
    rows, priorities = search(partition)
    if not len(rows):
        return None
    order = priorities.argsort(kind="stable")
    order = order[np.sort(np.unique(rows[order], return_index=True)[1])[:max_count]]
    rows, usable_rows = rows[order], partition.data.rows
    frame = take_rows(partition.frame, rows if usable_rows is None else usable_rows[rows])
    return SelectedRows(frame, priorities[order])


def _merge_rows(
    max_count: int, first: SelectedRows | None, second: SelectedRows | None
) -> SelectedRows | None:
    if first is None or second is None:
        return first or second
    priorities = np.append(first.priorities, second.priorities)
    order = priorities.argsort(kind="stable")[:max_count]
    frame = concat_frames([first.frame, second.frame])
    return SelectedRows(take_rows(frame, order), priorities[order])
