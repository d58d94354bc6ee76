"""Checks that a text column contains categories, and not numbers, identifiers or misspellings."""

import re
import unicodedata
from collections.abc import Collection, Hashable

import pandas as pd

from logitcore._utils.array_types import Indices
from logitcore._utils.report import format_values
from logitcore.data.precision import check_exact_identifiers
from logitcore.data.values import (
    CategoricalColumn,
    Levels,
    Values,
    check_not_bytes,
    code_by_levels,
    find_boolean_words,
)
from logitcore.errors import DataError

# Up to this many levels are accepted even if they are digits or each has few rows.
MAX_UNCHECKED_LEVELS = 10
# A count with a range at its end, such as 0 to 11 and "12+", may have this many integers.
MAX_COUNT_LEVELS = 20
MAX_DATE_LEVELS = 100

# Matched case-insensitively. "NA" is a marker only in upper case.
MISSING_MARKERS = frozenset(
    {"?", ".", "n/a", "n.a.", "#n/a", "nan", "<na>", "null", "\\n", "#value!", "#div/0!", "#null!"}
)
# A formatted number, with optional separators, a sign, a currency, a percent or an exponent.
FORMATTED_NUMBER = re.compile(
    r"[-+\u2212('$€£¥ ]*[.,]?\d[\d.,'\u2019\s]*(e[-+]?\d+)?[-%)$€£¥\s]*", re.IGNORECASE
)
# A range of numbers, such as "<5", "5-9", "10+", "3 or more", "5more" or "over 4".
NUMBER_RANGE = re.compile(
    r"([<>≤≥]=?|over|under|(more|less|fewer) than) ?[\d.,]+|more"
    r"|[\d.,]+ ?(\+\d?|plus|more|[-\u2013] ?[\d.,]+|(or|and|to)[ _]?\w+)",
    re.IGNORECASE,
)
# A subdivision of a numbered class, such as "4a" or "1B2".
SUBCLASS = re.compile(r"\d{1,2}([a-e])\d?", re.IGNORECASE)
DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}([ T].*)?")


def make_spelling_key(level: Hashable, is_case_sensitive: bool = False) -> str:
    """Normalize a label's case, whitespace, non-printable characters and trailing punctuation."""
    if (text := str(level)).isascii() and text.isalnum():
        return text if is_case_sensitive else text.lower()
    text = unicodedata.normalize("NFKC", text)
    spaced = " ".join((text if is_case_sensitive else text.casefold()).split())
    visible = spaced if spaced.isprintable() else "".join(filter(str.isprintable, spaced))
    return visible.rstrip(".,;") or visible


def fit_levels(
    name: str, labels: CategoricalColumn, is_declared: bool = False, literals: Collection[str] = ()
) -> Levels:
    """Return the validated levels that occur in `labels`. Code the rows with `code_by_levels`.

    `is_declared` is true if the call, rather than the dtype, declares the column categorical.
    `literals` are the strings in the formula, which are valid spellings and not missing markers.
    """
    present = labels.find_present_levels()
    check_not_bytes(name, present)
    if not labels.is_declared:
        _check_missing_markers(name, [level for level in present if level not in literals])
    levels = merge_boolean_spellings(present, literals)
    if len(levels) < len(present) and not labels.is_declared:
        levels = tuple(sorted(levels, key=make_spelling_key))
    _check_spelling(name, levels, is_declared or labels.is_declared)
    return levels


def merge_boolean_spellings(levels: Levels, preferred: Collection[str] = ()) -> Levels:
    """Keep one spelling of yes, no and the like: a preferred one, or else the first."""
    words = find_boolean_words(levels)
    spellings: dict[str, str] = {}
    for level in (*preferred, *levels):
        if isinstance(level, str) and level.casefold() in words:
            spellings.setdefault(level.casefold(), level)
    if not spellings:
        return levels
    merged = (spellings.get(x.casefold(), x) if isinstance(x, str) else x for x in levels)
    return tuple(dict.fromkeys(merged))


def code_groups(values: Values, name: str) -> Indices:
    """Code the groups in `values`, none of which is missing, as consecutive integers from 0."""
    if isinstance(values, CategoricalColumn):
        values = code_by_levels(values, fit_levels(name, values)).codes
    check_exact_identifiers(values, name)
    return pd.factorize(values)[0]


def check_implicit_factor(name: str, labels: CategoricalColumn, observation_count: float) -> None:
    """Raise DataError if a non-numeric column appears to contain numbers, dates or identifiers."""
    hint = f"If it is categorical, use categorical=[{name!r}] or C() in a formula"
    check_not_numeric_text(name, labels, hint)
    if labels.is_declared:
        return
    check_not_bytes(name, labels.levels)
    texts = [level for level in labels.levels if isinstance(level, str)]
    if len(texts) < len(labels.levels):
        kind = type(labels.levels[0]).__name__
        raise DataError(f"{name!r} contains values of type {kind}. Convert it to numbers. {hint}")
    is_date = len(texts) > MAX_DATE_LEVELS and all(map(DATE.fullmatch, texts))
    if is_date or len(texts) > max(MAX_UNCHECKED_LEVELS, observation_count / 2):
        raise DataError(
            f"{name!r} is text with {len(texts)} distinct values ({format_values(texts, 3)}), so"
            f" it is probably an identifier or a date. Drop it. {hint}"
        )


def check_not_numeric_text(name: str, labels: CategoricalColumn, hint: str) -> None:
    """Raise DataError if a numeric column was read as text, or as partly labelled categories."""
    if labels.is_declared and not labels.has_mixed_types:
        return
    texts = [level for level in labels.levels if isinstance(level, str)]
    numbers = list(filter(FORMATTED_NUMBER.fullmatch, texts))
    words = [text for text in texts if not FORMATTED_NUMBER.fullmatch(text)]
    if _is_numbered_factor(numbers, words):
        return
    if labels.is_declared:
        raise DataError(
            f"the categories of {name!r} mix numbers with {format_values(words)}. Read a Stata file"
            f" with convert_categoricals=False, and set the codes of missing values to NaN. {hint}"
        )
    if len(words) > len(numbers):
        return
    if words:
        cause = (
            f"it contains {format_values(words)}. Correct these entries or, if they mark missing"
            f" values, {_format_missing_hint(words[:6])}"
        )
    elif formatted := [text for text in texts if not re.fullmatch(r"-?\d*\.?\d*", text)]:
        cause = (
            f"it contains {format_values(formatted, 3)}. For decimal commas or separators, read the"
            " file with decimal= or thousands= (decimal_comma= in polars). Remove any symbols"
        )
    else:
        cause = "convert it with pandas.to_numeric, or cast() in polars or PyArrow"
    raise DataError(f"{name!r} looks numeric but is text: {cause}. {hint}")


def _is_numbered_factor(numbers: list[str], words: list[str]) -> bool:
    """Whether the labels are a few integers, with ranges or subclasses among them."""
    max_count = MAX_COUNT_LEVELS if words else MAX_UNCHECKED_LEVELS
    if len(numbers) > max_count or not all(map(str.isdigit, numbers)):
        return False
    letters = set()
    for word in words:
        if (subclass := SUBCLASS.fullmatch(word)) and all(len(x) <= 2 for x in numbers):
            letters.add(subclass[1].lower())
        elif not NUMBER_RANGE.fullmatch(word):
            return False
    return not letters or min(letters) <= "c"  # Without a-c, the "d" in "4d" is a unit.


def _check_spelling(name: str, levels: Levels, is_case_sensitive: bool) -> None:
    seen: dict[str, str] = {}
    for level in (x for x in levels if isinstance(x, str)):
        if (first := seen.setdefault(make_spelling_key(level, is_case_sensitive), level)) != level:
            raise DataError(
                f"{name!r} has the labels {first!r} and {level!r}, which differ only in case,"
                " spacing or punctuation. Use one spelling. If they are distinct levels, rename one"
                " or, for case-sensitive labels, use a categorical dtype"
            )


def _check_missing_markers(name: str, levels: list[Hashable]) -> None:
    if markers := [x for x in levels if x == "NA" or str(x).casefold() in MISSING_MARKERS]:
        raise DataError(
            f"{name!r} contains {format_values(markers)}, a common marker of missing values. If it"
            f" is a level, use a categorical dtype. Otherwise {_format_missing_hint(markers)}"
        )


def _format_missing_hint(markers: Collection[Hashable]) -> str:
    return f"read the file with na_values={markers!r} in pandas, or null_values= in polars"
