"""A quadratic form in many coefficients, without its matrix."""

from typing import NamedTuple, Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices


class QuadraticForm(NamedTuple):
    """The matrix P = diag(`diagonal`) + U U' - V V', with U the `updates` and V the `downdates`."""

    diagonal: Floats
    updates: Floats
    downdates: Floats

    def to_native(self) -> _core.QuadraticPenalty:
        """Return the penalty of half this form."""
        return _core.QuadraticPenalty(*self)

    def evaluate(self, theta: Floats) -> float:
        added, subtracted = (np.square(theta @ x).sum() for x in (self.updates, self.downdates))
        return float(self.diagonal @ theta**2 + added - subtracted)

    def select(self, indices: Indices) -> Self:
        """Return the form in the coefficients `indices`, with the others at 0."""
        return type(self)(*(part[indices] for part in self))
