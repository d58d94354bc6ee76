"""Bounds on coefficients, in the user's units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from logitcore._utils.array_types import Floats, Mask
from logitcore.model import ModelSpec

type BoundsArgument = Mapping[str, tuple[float | None, float | None]] | None

BOUNDS_DOC = """
bounds : dict, optional
    A pair (lower, upper) by the name of a coefficient or a term, in the original units, such as
    ``{"rate": (0, None)}``. None leaves that side unbounded.
"""


@dataclass(frozen=True, eq=False)
class Bounds:
    lower: Floats  # by parameter
    upper: Floats

    @classmethod
    def from_argument(cls, argument: object, spec: ModelSpec) -> Self:
        """Names that overlap, such as a term and one of its coefficients, both apply."""
        if not isinstance(argument, Mapping | None):
            raise ValueError(f"bounds must be a dict from names to pairs, not {argument!r}")
        lower, upper = np.full((2, len(spec.names)), [[-np.inf], [np.inf]])
        index_by_name = {name: j for j, name in enumerate(spec.names)} if argument else {}
        for name, pair in (argument or {}).items():
            low, high = _read_pair(name, pair)
            try:
                index = index_by_name.get(name)
                indices = spec.term_structure.get_indices_by_name(name) if index is None else index
            except ValueError as error:
                raise ValueError(f"bounds= names no coefficient: {error}") from None
            lower[indices], upper[indices] = lower[indices].clip(low), upper[indices].clip(max=high)
        if (is_empty := (lower > upper) | np.isposinf(lower) | np.isneginf(upper)).any():
            j = int(is_empty.argmax())
            raise ValueError(
                f"the bounds of {spec.names[j]!r} cannot be met: no number is at least"
                f" {lower[j]:g} and at most {upper[j]:g}"
            )
        return cls(lower, upper)

    @property
    def is_bounded(self) -> Mask:
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    def find_active(self, values: Floats) -> Mask:
        """Return a mask of the finite `values` that equal a bound."""
        return np.asarray(((values == self.lower) | (values == self.upper)) & np.isfinite(values))

    def describe_active(self, values: Floats, names: Sequence[str]) -> dict[str, str]:
        """Return "lower" or "upper" by the name of each coefficient that is at its bound."""
        indices = np.flatnonzero(self.find_active(values)).tolist()
        return {names[j]: "lower" if values[j] == self.lower[j] else "upper" for j in indices}


def _read_pair(name: object, pair: Any) -> tuple[float, float]:
    def is_limit(value: object) -> bool:
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        return value is None or (is_number and not math.isnan(value))  # type: ignore[arg-type]

    limits = list(pair) if isinstance(pair, tuple | list | np.ndarray) else []
    if len(limits) != 2 or not all(map(is_limit, limits)):
        raise ValueError(
            f"bounds[{name!r}] must be a pair (lower, upper) of numbers or None, not {pair!r}"
        )
    low, high = limits
    return -math.inf if low is None else float(low), math.inf if high is None else float(high)
