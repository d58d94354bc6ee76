"""Per-task settings for a model function that runs inside a study.

The settings are a context variable rather than arguments, so they are thread-local and also apply
to a model function called from a user's callable.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Indices


class ResampleOrigin(NamedTuple):
    """The rows of the bootstrap sample that a task passes to its method."""

    labels: pd.Index
    source_rows: Indices  # in the original sample
    # The source rows' counts of each outcome, if the sample draws from these instead of whole rows.
    source_counts: Indices | None


@dataclass
class TaskContext:
    """While a context is active, progress bars are disabled."""

    threads: int
    seeds: np.random.SeedSequence  # replaces operating-system entropy
    # Rows predicted although the data do not determine them. Outside a task they are NaN.
    non_estimable_rows: int = 0
    origin: ResampleOrigin | None = None

    def next_seed(self) -> int:
        return int(self.seeds.spawn(1)[0].generate_state(1)[0])


_current: ContextVar[TaskContext | None] = ContextVar("task_context", default=None)
get_current = _current.get


@contextmanager
def enter_task_context(threads: int, seeds: np.random.SeedSequence) -> Iterator[TaskContext]:
    with _current.set(context := TaskContext(threads, seeds)):
        yield context
