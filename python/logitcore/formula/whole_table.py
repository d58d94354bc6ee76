"""The statistics of a table of which an encoder's training rows are only a part."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, Protocol

from logitcore._utils.array_types import Floats
from logitcore.data.values import Values

type Hooks = Mapping[str, Callable[..., Any]]  # by their names in `Program`


class WholeTable(Protocol):
    @property
    def observation_count(self) -> float: ...

    def get_fill_value(self, name: str, values: Values) -> Hashable:
        """Return the median or the most frequent label of a variable that has `values` here."""

    def build_hooks(
        self, code: str, states: dict[int, dict[str, Any]], frequencies: Floats
    ) -> Hooks:
        """Return the `_bind_state` and `_apply_frequencies` hooks of `Program` for `code`."""
