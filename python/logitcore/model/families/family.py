"""The interface of all families. A binomial model is the case of one logit and one output."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices
from logitcore.model.design import Design
from logitcore.model.links import Link
from logitcore.model.parameter_layout import ParameterLayout, build_parameter_layout
from logitcore.model.response import Response, ResponseTotals


class Logits(NamedTuple):
    """Linear predictors, which increase with the probability of higher levels."""

    values: Floats  # with axes (row, logit); under separation, the finite part
    infinite_signs: Floats | None = None  # from `Family.compute_infinite_signs`


@dataclass(frozen=True)
class Family(ABC):
    link: Link
    parallel: bool  # whether all logits share their slopes
    levels: tuple[Hashable, ...]

    name: ClassVar[str]
    title_prefix: ClassVar[str] = ""
    is_binomial: ClassVar[bool] = False
    is_conditional: ClassVar[bool] = False
    is_ordinal: ClassVar[bool] = False
    is_cumulative: ClassVar[bool] = False
    requires_logit: ClassVar[bool] = False
    link_sign: ClassVar[int] = 1  # converts a logit to the left side of the model's equation

    @property
    @abstractmethod
    def output_count(self) -> int:
        """The number of probabilities per row."""

    @property
    @abstractmethod
    def native(self) -> _core.Link | _core.PolytomousModel: ...

    @abstractmethod
    def compute_probabilities(self, logits: Logits) -> Floats:
        """Return the (row, output) probabilities, with NaN in rows where they are undefined."""

    @abstractmethod
    def compute_jacobian(self, logits: Logits, output: int) -> Floats:
        """Return the (row, logit) derivatives of one output probability."""

    @abstractmethod
    def sum_jacobians(
        self, logits: Logits, design: Design, weights: Floats, rates: Floats | None = None
    ) -> Floats:
        """Return the weighted sum over rows of each column times each entry of the Jacobian.

        The axes are (output, column, logit). With (row, logit) `rates`, the Jacobian is replaced by
        its directional derivative as the logits change at those rates.
        """

    @abstractmethod
    def compute_null_intercepts(self, response: Response, offset: Floats | None) -> Floats:
        """Return each logit's intercept that, with `offset`, fits the overall outcome rates."""

    @abstractmethod
    def get_header_fields(self, response: ResponseTotals, event: str) -> dict[str, str]:
        """Return the report header's label-value pairs for the outcome."""

    def compute_infinite_signs(self, rates: Floats, rounding_errors: Floats) -> Floats:
        """Encode which logits become infinite as they diverge at the (row, logit) `rates`."""
        return np.where(np.abs(rates) > rounding_errors, np.sign(rates), 0)

    def list_deciding_contrasts(self, rates: Floats) -> Iterator[tuple[Floats, Indices | None]]:
        """Yield each logit contrast that decides limiting probabilities, and its rows (or all)."""
        for unit_vector in np.eye(self.logit_count):
            yield unit_vector, None

    @property
    def is_canonical(self) -> bool:
        """Whether the observed information equals the expected information."""
        return self.link == "logit" and not self.is_cumulative

    @property
    def can_cross(self) -> bool:
        """Whether some coefficients would give some row a negative probability."""
        return self.is_cumulative and not self.parallel and self.logit_count > 1

    @property
    def logit_count(self) -> int:
        return len(self.levels) - 1

    @property
    def logit_labels(self) -> list[Hashable]:
        return [f"{lower}|{upper}" for lower, upper in pairwise(self.levels)]

    @property
    def title(self) -> str:
        return f"{self.title_prefix}{self.link.description} regression".capitalize()

    def __str__(self) -> str:
        slopes = ("parallel " if self.parallel else "non-parallel ") * self.is_ordinal
        return f"{slopes}{self.name} {self.link}"

    def build_layout(self, column_count: int) -> ParameterLayout:
        """Return the parameter layout with every design column in every logit."""
        return build_parameter_layout(column_count, self.logit_count, self.parallel, self.link_sign)

    def contains(self, other: Family) -> bool:
        """Whether `other` is a special case of this family, on the same columns."""
        is_compatible = self.name == other.name or (self.requires_logit and other.requires_logit)
        return is_compatible and self.link == other.link and self.parallel <= other.parallel

    def require_binomial(self, feature: str) -> None:
        if not self.is_binomial:
            raise self.make_unsupported_error(feature)

    def check_no_crossing(self, feature: str) -> None:
        if self.can_cross:
            raise ValueError(
                f"non-parallel cumulative curves can cross, so only fit() supports them, not"
                f" {feature}; use parallel=True, or family='adjacent'"
            )

    def make_unsupported_error(self, feature: str) -> ValueError:
        return ValueError(f"{feature} is not defined for the {self.name} family")


def apply_infinite_signs(values: Floats, signs: Floats | None) -> Floats:
    """Return `values`, infinite where `signs` is nonzero. NaN stays NaN."""
    return values if signs is None else values + np.where(signs, np.copysign(np.inf, signs), 0)
