"""Validation of an array of draws, and reshaping of results to match it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from logitcore._utils.array_types import Floats
from logitcore._utils.report import format_list
from logitcore.errors import ConvergenceWarning, DataError, warn

_SHAPES = "(draw,), (chain, draw) or (chain, draw, parameter)"


@dataclass(frozen=True)
class Draws:
    """Finite draws as (chain, draw, parameter), and the `ndim` of the input array."""

    values: Floats
    input_ndim: int

    @classmethod
    def validate(cls, draws: ArrayLike, min_length: int = 1) -> Self:
        array = _convert_to_floats(draws)
        if not 1 <= array.ndim <= 3:
            raise DataError(f"draws must be shaped {_SHAPES}, not {array.shape}")
        values = array if array.ndim == 3 else np.atleast_2d(array)[:, :, np.newaxis]
        chain_count, length, _ = values.shape
        if chain_count == 0 or length < min_length:
            raise DataError(
                f"draws must have at least {min_length} draws per chain, but its shape "
                f"{array.shape} means {chain_count} chains of {length}; the shapes are {_SHAPES}"
            )
        if not (is_finite := np.isfinite(array)).all():
            index = np.argwhere(~is_finite)[0].tolist()
            raise DataError(f"draws must be finite, but draws{index} is {array[*index]}")
        return cls(values, array.ndim)

    def compute_normal_scores(self) -> Floats:
        """Return Blom's scores for ranks 1, 1.5, ..., S of the S draws in the chains' halves."""
        chain_count, length, _ = self.values.shape
        count = chain_count * (length - length % 2)
        lower_half = ndtri((1 + np.arange(count) / 2 - 3 / 8) / (count + 1 / 4))
        return np.concatenate([lower_half, -lower_half[-2::-1]])

    def finalize_statistic(self, name: str, values: Floats) -> float | Floats:
        """Warn of NaN in `values`, and drop their last (parameter) axis if the input had none."""
        if nan_indices := np.unique(np.isnan(values).nonzero()[-1]).tolist():
            location = f" for parameter {format_list(nan_indices, 10)}" * (self.input_ndim == 3)
            warn(
                f"{name} is NaN{location}: a chain is constant for all or much of its length. "
                "Unless the parameter is fixed, the sampler is not mixing.",
                ConvergenceWarning,
            )
        return self.match_input_shape(values)

    def match_input_shape(self, values: Floats) -> float | Floats:
        """Drop the last (parameter) axis of `values` if the input had none."""
        if self.input_ndim == 3:
            return values
        return float(values[0]) if values.ndim == 1 else values[:, 0]


def _convert_to_floats(draws: ArrayLike) -> Floats:
    if hasattr(draws, "columns"):
        raise DataError(f"draws must be an array shaped {_SHAPES}, not a DataFrame")
    if hasattr(draws, "draws"):
        raise DataError(f"draws must be an array, not a {type(draws).__name__}; pass its .draws")
    if np.ma.is_masked(draws):
        raise DataError("draws must not have masked values")
    try:
        array = np.asarray(draws)
        if array.dtype.kind in "biufO":
            return np.require(array, np.float64, "A")
    except (TypeError, ValueError) as error:
        raise DataError(f"draws must be numbers in chains of equal length: {error}") from None
    raise DataError(f"draws must be real numbers, not {array.dtype}")
