"""Functions of a model's parameters, and the interface of their estimation.

An effect is written once, as arithmetic on `Estimand`. An `Estimator` supplies the operands, with
gradients for the delta method or with a value per posterior draw, and summarises the result.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore.model import Design, ModelSpec


class Transform(NamedTuple):
    function: Callable[[Floats], Floats]
    derivative: Callable[[Floats], Floats]


@dataclass(frozen=True, slots=True, eq=False)
class Estimand:
    """Each field has a row per quantity. A posterior's last two fields have no columns."""

    values: Floats  # a column per draw, or one for a fit; NaN if not estimable
    gradients: Floats  # by parameter; NaN if the quantity has no standard error
    # The mean design row, or its change. The quantity has a standard error only if this row's
    # linear predictors do. Coefficients that cancel in it, such as clusters' intercepts, need none.
    design_rows: Floats

    @staticmethod
    def from_draws(draws: Floats) -> Estimand:
        return Estimand(draws, draws[:, :0], draws[:, :0])

    @staticmethod
    def concatenate(parts: Sequence[Estimand]) -> Estimand:
        return Estimand(*map(np.concatenate, zip(*[part.fields for part in parts], strict=True)))

    @property
    def fields(self) -> tuple[Floats, Floats, Floats]:
        return self.values, self.gradients, self.design_rows

    def __getitem__(self, rows: slice | Indices) -> Estimand:
        return Estimand(*[field[rows] for field in self.fields])

    def __sub__(self, other: Estimand) -> Estimand:
        with np.errstate(invalid="ignore"):
            return Estimand(*map(np.subtract, self.fields, other.fields, strict=True))

    def apply(self, transform: Transform) -> Estimand:
        with np.errstate(all="ignore"):
            gradients = self.gradients * transform.derivative(self.values[:, :1])
            return Estimand(transform.function(self.values), gradients, self.design_rows)


class WeightedRows(NamedTuple):
    """The rows of an average. The design's random covariates follow its fixed columns."""

    design: Design  # on the original scale
    offset: Floats | None
    weights: Floats  # with a sum of 1

    def select(self, indices: Indices) -> WeightedRows:
        weights, offset = self.weights[indices], self.offset
        design = self.design.select_rows(indices)
        return WeightedRows(
            design, None if offset is None else offset[indices], weights / weights.sum()
        )


class Slopes(NamedTuple):
    """The derivatives of the design by one variable: the sum over `summands`."""

    summands: list[tuple[list[int], Design]]  # column indices, and those columns' derivatives
    is_constant: bool  # whether the only summand is one column of ones
    offset: Design | None = None  # the offset's derivative as one column; never if `is_constant`


class Estimator(ABC):
    """The estimates of a model's parameters, with their uncertainty."""

    spec: ModelSpec

    @abstractmethod
    def evaluate_contrasts(self, contrasts: Floats) -> Estimand:
        """Return the linear function of the parameters in each row of `contrasts`."""

    @abstractmethod
    def average_probabilities(self, rows: WeightedRows) -> Estimand:
        """Return each output's mean probability."""

    @abstractmethod
    def average_slopes(self, rows: WeightedRows, variables: Sequence[Slopes]) -> list[Estimand]:
        """Return, for each variable, the mean derivative of each output's probability."""

    @abstractmethod
    def summarize(
        self, estimand: Estimand, level: float, is_skewed: bool = False
    ) -> dict[str, Floats]:
        """Return ``estimate`` and, where they exist, ``se``, ``lower``, ``upper``, ``p``, ``df``.

        If `is_skewed`, a posterior's estimate is the median, and otherwise the mean.
        """

    @property
    def has_undetermined_quantities(self) -> bool:
        """Whether some function of the parameters has no estimate or no standard error."""
        return False

    def require_errors(self) -> None:  # noqa: B027
        """Raise DataError if there are only point estimates."""

    def track_progress(self, pass_count: int) -> AbstractContextManager[object]:
        """Return a context that reports the progress of `pass_count` averages, if they are slow."""
        return nullcontext()
