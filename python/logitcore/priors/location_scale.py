"""The base of priors with a location and a scale per coefficient."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from logitcore.model import Model
from logitcore.priors.base import ComposablePrior, PriorBlock, ResolvedPrior

SHARED_PARAMETERS = """
    intercept : Normal, StudentT or Flat, optional
        A separate prior for the intercept, or for each intercept of a polytomous model. The other
        arguments then cover only the slopes. By default they cover the intercept too.
    standardized : bool, default=False
        Whether the prior, `intercept` included, is on the standardised coefficients instead of
        those in the units of the data.
"""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LocationScalePrior(ComposablePrior):
    """Handles `intercept`, `standardized` and the repr. Subclasses define `resolve_block`."""

    intercept: ComposablePrior | None = None
    standardized: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.intercept, ComposablePrior | None):
            raise ValueError(
                "intercept must be a prior on individual coefficients, such as Normal, StudentT or"
                f" Flat, not {self.intercept!r}"
            )
        if not isinstance(self.standardized, int | np.bool_):
            raise ValueError(f"standardized must be True or False, not {self.standardized!r}")

    @property
    def is_proper(self) -> bool:
        return self.intercept is None or self.intercept.is_proper

    @property
    def is_independent(self) -> bool:
        return self.intercept is None or self.intercept.is_independent

    def resolve(self, model: Model) -> ResolvedPrior:
        return ResolvedPrior.from_blocks(self, model, self.resolve_blocks(model))

    def resolve_blocks(self, model: Model) -> list[PriorBlock]:
        """Match the prior to all of `model`'s coefficients. This method is internal."""
        structure = model.term_structure
        parts: list[tuple[ComposablePrior, Sequence[int]]] = [(self, range(len(model.names)))]
        if self.intercept is not None and structure.intercepts:
            parts = [(self.intercept, structure.intercepts), (self, structure.slopes)]
        blocks = [prior.resolve_block(model, indices) for prior, indices in parts]
        if self.standardized:
            blocks = [block._replace(standardized=True) for block in blocks]
        return blocks

    def __repr__(self) -> str:
        arguments = []
        shared_count, all_fields = len(fields(LocationScalePrior)), fields(self)
        for field in all_fields[shared_count:] + all_fields[:shared_count]:
            text = _format_argument(getattr(self, field.name))
            if not field.kw_only and text != "None":
                arguments.append(text)
            elif text != _format_argument(field.default):
                arguments.append(f"{field.name}={text}")
        return f"{type(self).__name__}({', '.join(arguments)})"


def _format_argument(value: Any) -> str:
    if isinstance(value, Mapping):
        return repr(dict(value))
    if (array := np.asarray(value)).dtype.kind not in "iuf":
        return str(value)
    if array.ndim > 1:
        return "..."
    return np.array2string(array, separator=", ", threshold=8, formatter={"all": "{:g}".format})
