"""Coding of a polytomous outcome. The order of text levels is never inferred."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from logitcore import _core
from logitcore._utils.report import format_values
from logitcore.data import text
from logitcore.data.outcome import Outcome
from logitcore.data.values import (
    FLOAT,
    CategoricalColumn,
    Levels,
    Values,
    align_levels,
    as_labels,
    check_not_bytes,
    code_by_levels,
)
from logitcore.errors import AliasWarning, DataError, warn


@dataclass(frozen=True)
class PolytomousCoding:
    """The `family=` and `levels=` arguments, which determine the order of the levels."""

    family: str
    levels: Iterable[Hashable] | None

    def encode(self, values: Values, name: str) -> Outcome:
        """Code `values`, none of which is missing, as level indices from 0."""
        labels = as_labels(values)
        if self.levels is None:
            present = text.fit_levels(name, labels)
        else:
            present = text.merge_boolean_spellings(labels.find_present_levels())
            check_not_bytes(name, present)
        subject, limit = f"the outcome {name!r}", f"the limit is {_core.MAX_LEVELS} levels"
        if (count := len(present)) > _core.MAX_LEVELS:
            raise DataError(f"{subject} has {count:,} distinct values, and {limit}; group them")
        if count < 2:
            raise DataError(f"{subject} has only one level, {present[0]!r}, in the rows used")
        if self.levels is None:
            levels = self._infer_order(labels, present, name)
            self._check_empty_levels(labels, present, name)
        else:
            levels = _apply_order(self.levels, present, name)
        return Outcome(code_by_levels(labels, levels).codes.astype(FLOAT), "", levels)

    def _infer_order(self, labels: CategoricalColumn, present: Levels, name: str) -> Levels:
        hint = "If it is categorical, list its levels in levels="
        text.check_not_numeric_text(name, labels.recode(present), hint)
        if self.family == "multinomial" or labels.is_ordered:
            return present
        if labels.is_numeric:
            return tuple(sorted(present, key=float))  # type: ignore[arg-type]
        raise DataError(
            f"family={self.family!r} needs the order of the levels {format_values(present)} of"
            f" {name!r}. Pass levels=[lowest, ..., highest], or use an ordered categorical dtype"
        )

    def _check_empty_levels(self, labels: CategoricalColumn, present: Levels, name: str) -> None:
        levels = labels.levels
        empty = [level for level in align_levels(levels, present) if level not in present]
        if not labels.is_declared or not empty:
            return
        between = levels[levels.index(present[0]) : levels.index(present[-1])]
        if self.family == "adjacent" and (inner := [level for level in empty if level in between]):
            raise DataError(
                f"{name!r} has no rows at {format_values(inner)}, and dropping an inner level makes"
                " its neighbours adjacent. If that is intended, list the other levels in levels="
            )
        message = f"{name!r} has no rows at {format_values(empty)}; empty levels are dropped"
        warn(message, AliasWarning)


def _apply_order(order: Iterable[Hashable], present: Levels, name: str) -> Levels:
    """Validate `order`, and return the `present` levels sorted by it."""
    try:
        listed = align_levels(order, present)
        is_valid = len(set(listed)) == len(listed) and not isinstance(order, str | set | frozenset)
    except TypeError:
        is_valid = False
    if not is_valid:
        raise ValueError(f"levels must list each level once, in order, not {order!r}")
    if unlisted := [level for level in present if level not in listed]:
        raise DataError(f"{name!r} contains {format_values(unlisted)}, which levels= does not list")
    if empty := [level for level in listed if level not in present]:
        raise DataError(
            f"{name!r} has no rows at {format_values(empty)}, and an empty level is not estimable."
            " Remove it from levels="
        )
    return tuple(sorted(present, key=listed.index))
