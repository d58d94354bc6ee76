"""Coding of a binomial outcome. Ambiguous labels require an explicit `event`."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.report import format_values
from logitcore.data.rows import raise_for_rows
from logitcore.data.text import fit_levels, make_spelling_key
from logitcore.data.values import (
    BOOLEAN_INITIALS,
    BOOLEAN_WORDS,
    FLOAT,
    CategoricalColumn,
    Levels,
    Values,
    align_levels,
    as_labels,
    code_by_levels,
)
from logitcore.errors import DataError

# Unambiguous label pairs, as (non-event, event).
_BINARY_LABEL_PAIRS = (("0", "1"), ("-1", "1"), ("0.0", "1.0"), *BOOLEAN_WORDS, *BOOLEAN_INITIALS)
# Tolerance for proportion * trials to count as an integer: float32 rounding error, relative to
# the trials, with an absolute maximum.
_RELATIVE_COUNT_TOLERANCE = 2.0**-22
_MAX_COUNT_TOLERANCE = 0.1
MULTICLASS_HINT = (
    "Recode it, pass family='multinomial', 'cumulative' or 'adjacent' for a polytomous outcome, or"
    " pass trials= if it is a count or a proportion of successes"
)


@dataclass(frozen=True, slots=True, eq=False)
class Outcome:
    """An outcome coded as numbers, with its original labels."""

    values: Floats  # level indices for a polytomous outcome
    event: str  # for reports
    labels: Levels  # the non-event and the event, or the levels
    is_proportion: bool = False  # whether `values` are counts that were read as proportions


def code_classes(
    values: Values, name: str, event: Hashable, hint: str = MULTICLASS_HINT
) -> Outcome:
    """Code non-missing `values`. `hint` ends the error message for more than two classes."""
    if event is None and not isinstance(values, CategoricalColumn):
        # Fast path for a 0/1 outcome.
        is_one = values == 1
        if 0 < np.count_nonzero(is_one) == np.count_nonzero(values != 0) < len(values):
            zero, one = np.array([0, 1], dtype=values.dtype).tolist()
            return Outcome(is_one.astype(FLOAT), "True" if one is True else "1", (zero, one))

    labels = as_labels(values)
    labels = labels if labels.is_declared else _merge_spellings(labels)
    levels = fit_levels(name, labels)
    if not levels:
        raise DataError(f"the outcome {name!r} has no rows")
    if len(levels) == 1:
        raise DataError(f"the outcome {name!r} has only one class, {levels[0]!r}, in the rows used")
    if len(levels) > 2:
        raise DataError(
            f"the outcome {name!r} must be binary, but it has {len(levels)} distinct values:"
            f" {format_values(levels)}. {hint}"
        )
    code = _find_event_index(event, levels, name)
    successes = (code_by_levels(labels, levels).codes == code).astype(FLOAT)
    return Outcome(successes, str(levels[code]), (levels[1 - code], levels[code]))


def code_counts(successes: Floats, trials: Floats, name: str, index: pd.Index) -> Outcome:
    """Validate non-missing `successes`, and round them to integers."""
    subject, rounded = f"the outcome {name!r}", np.rint(successes)
    hint = "With trials=, it must be a count of successes, or in every row a proportion up to 1"
    non_integers = find_non_integers(successes, trials)
    raise_for_rows(non_integers, index, f"{subject} is not a whole number", hint)
    raise_for_rows(np.flatnonzero(rounded < 0), index, f"{subject} is negative")
    if not rounded.any() or np.array_equal(rounded, np.rint(trials)):
        kind = "successes" if rounded.any() else "failures"
        raise DataError(f"{subject} has only one class: all trials are {kind}")
    return Outcome(rounded, "success", (0, 1))


def find_non_integers(counts: Floats, trials: Floats) -> Indices:
    tolerance = np.minimum(_RELATIVE_COUNT_TOLERANCE * trials, _MAX_COUNT_TOLERANCE)
    return np.flatnonzero(np.abs(counts - np.rint(counts)) > tolerance)


def _merge_spellings(labels: CategoricalColumn) -> CategoricalColumn:
    """Keep the levels that occur, each under its first spelling."""
    labels = labels.recode(labels.find_present_levels())
    first: dict[str, Hashable] = {}
    renamed = [first.setdefault(make_spelling_key(level), level) for level in labels.levels]
    return labels.recode(tuple(first.values()), renamed)


def _find_event_index(event: Hashable, levels: Levels, name: str) -> int:
    """Locate `event`, or infer it from the labels only, because category order may be arbitrary."""
    keys = tuple(map(make_spelling_key, levels))
    if event is None:
        if keys in _BINARY_LABEL_PAIRS or keys[::-1] in _BINARY_LABEL_PAIRS:
            return int(keys in _BINARY_LABEL_PAIRS)
        raise DataError(
            f"the outcome {name!r} has the values {format_values(levels)}, so the event is"
            f" ambiguous. Pass event={levels[0]!r} or event={levels[1]!r}"
        )
    if isinstance(event, Hashable):
        if (level := align_levels([event], levels)[0]) in levels:
            return levels.index(level)
        if keys.count(key := make_spelling_key(event)) == 1:
            return keys.index(key)
    raise DataError(f"event={event!r} is not a value of {name!r}: {format_values(levels)}")
