"""The link functions by name. They are defined in cpp/kernels/simd/links.hpp."""

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats

LINK_NAMES = tuple(_core.LINKS)


class Link(str):
    """A link function, equal to its name."""

    @property
    def native(self) -> _core.Link:
        return _core.LINKS[self]

    @property
    def description(self) -> str:
        return self.native.description

    def __call__(self, probability: float) -> float:
        return self.native.forward(probability)

    def inverse(self, eta: Floats, derivative: int = 0) -> Floats:
        """Return the probability, or its first or second derivative by the linear predictor."""
        return self.native.inverse(eta, derivative)

    def average_offset(self, offset: Floats) -> float:
        """Return the constant offset that is equivalent to `offset` in an initial point."""
        if (tilt := self.native.offset_tilt) == 0:
            return float(offset.mean())
        tilted = tilt * offset
        return float(tilted.max() + np.log(np.exp(tilted - tilted.max()).mean())) / tilt
