"""Validation of the arguments of plots, and selection of coefficients by name."""

import re
from collections.abc import Iterable, Sequence

from logitcore._utils.report import format_list
from logitcore.formula.names import match_name

# The level of a factor or the column of a basis, and the logit of a polytomous coefficient.
_COLUMN_SUFFIX = re.compile(r"\[[^][]*\](?=:|$| \()| \([^()]*\)$")

type Names = str | Iterable[str] | None


def check_result_type(name: str, value: object, expected_type: type, functions: str) -> None:
    if not isinstance(value, expected_type):
        raise ValueError(f"{name} must be a result of {functions}, not {type(value).__name__}")


def find_name_indices(all_names: Sequence[str], names: Names) -> list[int]:
    """Return the indices of `names` in `all_names`. A name matches all its levels and logits."""
    if names is None:
        return list(range(len(all_names)))
    indices = []
    for name in [names] if isinstance(names, str) else names:
        matches = [j for j, label in enumerate(all_names) if label == name]
        matches = matches or [j for j, label in enumerate(all_names) if belongs_to(label, name)]
        matches = matches or _find_respelled(all_names, name)
        if not matches:
            known_names = format_list(all_names)
            raise ValueError(f"no coefficient is named {name!r}; the names are {known_names}")
        indices += matches
    if not indices:
        raise ValueError("names must not be empty")
    return indices


def _find_respelled(all_names: Sequence[str], name: str) -> list[int]:
    """Return the indices of the coefficient or the term that `name` spells in another way."""
    for labels in (all_names, [_COLUMN_SUFFIX.sub("", label) for label in all_names]):
        if match := match_name(name, labels):
            return [j for j, label in enumerate(labels) if label == match]
    return []


def belongs_to(label: str, name: str) -> bool:
    """Return whether `label` belongs to the term `name`: "g[T.b]" to "g", but not "g[T.b]:age"."""
    return label.startswith((f"{name}[", f"{name} (")) and "]:" not in label[len(name) :]
