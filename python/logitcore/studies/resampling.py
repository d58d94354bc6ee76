"""The interface through which folds, halving and the bootstrap divide the observations."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from logitcore._utils.array_types import Indices
from logitcore.model.partition import RowSubset

type SplitKey = tuple[int, ...]  # It identifies a split, and is the spawn key of its fits' seeds.


class Split(NamedTuple):
    training: RowSubset
    test: RowSubset
    is_divided: bool  # If true, the counts of `training` replace its rows' weights and trials.
    has_copies: bool = False  # whether an observation can occur several times in `training`
    copy_indices: Indices | None = None  # per training row, which copy of its cluster it is in


class Resampler(ABC):
    """Generates splits from a seed. Workers recompute them, so a task carries only a key."""

    seed: int

    @abstractmethod
    def generate_split(self, key: SplitKey) -> Split: ...

    @abstractmethod
    def format_label(self, key: SplitKey) -> str:
        """Return the split's name in error messages."""
