"""Orthogonalisation of a term's columns against those of its parents. See docs/methods.md."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Mask
from logitcore.formula import Encoder
from logitcore.model.design import Design

# A column counts as zero if it is within this many times its rounding error.
ROUNDING_ERROR_FACTOR = 16


class Residual(NamedTuple):
    """The transform that replaced a column x by (x - parents @ slopes) / scale."""

    slopes: Floats
    scale: float
    max_abs: float
    inlier_max_abs: float
    rounding_error: float


def generate_descendant_terms(encoder: Encoder) -> Iterator[tuple[Sequence[int], list[int]]]:
    """Yield the columns of each term with parents, and those of the intercept and its parents."""
    terms = encoder.terms
    for term in terms:
        if term.parents:
            parents = [j for k in term.parents for j in terms[k].columns]
            yield term.columns, [0] * encoder.has_intercept + parents


def invert_parent_gram(gram: Floats) -> Floats:
    """Return the pseudoinverse, as the parents may be aliased."""
    return np.linalg.pinv(gram, rtol=1e-13, hermitian=True)


class ParentProjection:
    """Regresses columns on `parents`. Rows outside `is_inlier` do not affect the transforms."""

    def __init__(
        self,
        parents: Design,
        rounding_errors: Floats,
        has_intercept: bool,
        frequencies: Floats | None,
        is_inlier: Mask | None,
    ) -> None:
        self._parents, self._rounding_errors = parents, rounding_errors
        self._has_intercept, self._frequencies = has_intercept, frequencies
        self._is_inlier, self._weights = is_inlier, frequencies
        if is_inlier is not None:
            self._weights = is_inlier * (1.0 if frequencies is None else frequencies)
        self._inverse = invert_parent_gram(parents.compute_gram(self._weights))

    def orthogonalize(self, column: Floats, rounding_error: float) -> Residual:
        """Replace `column` by its standardised residual."""
        slopes = np.zeros(self._parents.column_count)
        for _ in range(2):  # The second pass reorthogonalises against the parents.
            weighted = column if self._weights is None else column * self._weights
            correction = self._inverse @ self._parents.transpose_matvec(weighted)
            column -= self._parents.matvec(correction)
            slopes += correction
        rounding_error += float(np.abs(slopes) @ self._rounding_errors)

        tolerance, is_inlier = ROUNDING_ERROR_FACTOR * rounding_error, self._is_inlier
        values, weights = column, self._frequencies
        if is_inlier is not None and np.abs(column[is_inlier]).max(initial=0) > tolerance:
            values, weights = column[is_inlier], None if weights is None else weights[is_inlier]
        _round_to_levels(values, tolerance)
        shift, scale, inlier_max_abs, *_ = _core.standardize(
            values[:, None], len(values), weights, self._has_intercept, self._parents.threads
        )[:, 0]
        max_abs = inlier_max_abs
        if values is not column:
            column[:] = (column - shift) / scale
            column[is_inlier] = values
            max_abs = np.abs(column).max()
        slopes[0] += shift  # It is 0 unless the first parent is the intercept.
        rounding_error = rounding_error / scale if max_abs else 0
        return Residual(slopes, scale, max_abs, inlier_max_abs, rounding_error)


def _round_to_levels(values: Floats, tolerance: float) -> None:
    """Round `values` in place if they are zero or two-valued within `tolerance`."""
    low, high = values.min(), values.max()
    if max(high, -low) <= tolerance:
        values[:] = 0
    elif np.minimum(values - low, high - values).max() <= tolerance:
        values[:] = np.where(values < (low + high) / 2, low, high)
