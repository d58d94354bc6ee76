"""Recovery of the counts of successes from proportions, which may be rounded. See docs/data.md."""

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats, Indices
from logitcore.data.outcome import find_non_integers
from logitcore.data.rows import raise_for_rows

# A count that was computed in floating point is this close to 0 or 1.
_ZERO_TOLERANCE, _ONE_TOLERANCE = 1e-12, 1e-6
_MAX_DIGIT_COUNT = 12


def is_proportion(values: Floats) -> bool:
    """Whether no value exceeds 1, and one lies strictly between 0 and 1."""
    has_fraction = ((values > _ZERO_TOLERANCE) & (values < 1 - _ONE_TOLERANCE)).any()
    return bool(has_fraction and not (values > 1 + _ONE_TOLERANCE).any())


def recover_counts(proportions: Floats, trials: Floats, name: str, index: pd.Index) -> Floats:
    """Return each row's count. Raise DataError unless exactly one count gives its proportion."""
    subject, products = f"the proportion {name!r}", proportions * trials
    raise_for_rows(np.flatnonzero(proportions < 0), index, f"{subject} is negative")
    if not find_non_integers(products, trials).size:
        return np.rint(products)
    for scales in _list_scales(proportions):
        # Half a unit of the last digit, and the error of single precision.
        error = 0.5 * 10.0 ** -_count_digits(proportions / scales)[0] + 2.0**-23
        half_widths = trials * scales * error
        lowest = np.ceil(products - half_widths).clip(min=0)
        highest = np.minimum(np.floor(products + half_widths), np.rint(trials))
        if (lowest <= highest).all():
            break
    raise_for_rows(
        np.flatnonzero(lowest > highest),
        index,
        f"{subject} times trials is not a whole number, even allowing for rounding,",
        "Check that trials= is its denominator, or pass the counts of successes",
    )
    raise_for_rows(
        np.flatnonzero(lowest < highest),
        index,
        f"{subject} has too few digits to determine the count of successes",
        "Pass the counts, or round proportion * trials to accept the approximation",
    )
    return np.asarray(lowest)


def find_decisive_rows(values: Floats, trials: Floats) -> Indices:
    """Return a few rows that `is_proportion`, and the checks of counts, treat like all rows."""
    with np.errstate(invalid="ignore"):  # A dropped row may have any value.
        is_fraction = (values > _ZERO_TOLERANCE) & (values < 1 - _ONE_TOLERANCE)
        scores = [values, -values, is_fraction, np.rint(values) - np.rint(trials)]
        rows: list[int | np.intp] = [
            np.argmax(np.nan_to_num(score, nan=-np.inf)) for score in scores
        ]
        rows += [*find_non_integers(values, trials)[:1], *find_non_integers(trials, trials)[:1]]
        if (values > 1 + _ONE_TOLERANCE).any() or not np.isfinite(values + trials).all():
            return np.array(rows)
    if not is_fraction.any() or trials.min() <= 0:
        return np.array(rows)
    products = values * trials
    rows += [*find_non_integers(products, trials)[:1]]
    errors = np.abs(products - np.rint(products))
    for scales in _list_scales(values):
        # The most digits, the largest distance to a count, and the least to a second count.
        rows += [_count_digits(values / scales)[1], np.argmax(errors / (trials * scales))]
        rows += [np.argmin(np.where(errors > 0, 1 - errors, 1) / (trials * scales))]
    return np.array(rows)


def _list_scales(proportions: Floats) -> tuple[Floats, Floats]:
    """The digits that were kept are either decimal places or significant digits."""
    exponents = np.floor(np.log10(proportions.clip(_ZERO_TOLERANCE, 0.5)) + _ONE_TOLERANCE)
    return np.ones_like(exponents), 10 ** (exponents + 1)


def _count_digits(values: Floats) -> tuple[int, int]:
    """Return the most decimal places that any of `values`, from 0 to 1, uses, and its index."""
    index = 0
    for digit_count in range(1, _MAX_DIGIT_COUNT + 1):
        # Single precision also matches the values that were stored as float32.
        is_close = np.isclose(values.round(digit_count), values, rtol=2.0**-23, atol=0)
        if is_close.all():
            break
        index = int(is_close.argmin())
    return digit_count, index
