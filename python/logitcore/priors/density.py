"""Scalar densities of a coefficient's z-score, (value - location) / scale."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from logitcore._utils.array_types import Floats


class Density(ABC):
    """The Python side of a C++ `ScalarDensity`.

    A subclass is a frozen dataclass, whose fields are the arguments of the C++ constructor.
    """

    native_name: ClassVar[str]  # the key in cpp/bindings/priors.cpp
    is_smooth: ClassVar[bool]  # False if the log density has a kink at 0

    @property
    @abstractmethod
    def has_finite_variance(self) -> bool: ...

    @abstractmethod
    def compute_tail_probability(self, distance: float) -> float:
        """Return P(|z| > distance)."""

    @abstractmethod
    def draw_scores(self, generator: np.random.Generator, count: int) -> Floats:
        """Return `count` independent draws of z."""

    def to_native(self) -> tuple[str, list[float]]:
        return self.native_name, list(vars(self).values())


@dataclass(frozen=True)
class NormalDensity(Density):
    native_name = "normal"
    is_smooth = has_finite_variance = True

    def compute_tail_probability(self, distance: float) -> float:
        return float(2 * special.ndtr(-distance))

    def draw_scores(self, generator: np.random.Generator, count: int) -> Floats:
        return generator.standard_normal(count)


STANDARD_NORMAL = NormalDensity()
