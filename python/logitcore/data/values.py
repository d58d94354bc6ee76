"""Conversion of a column of any dtype to numeric or categorical values."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from logitcore._utils.array_types import Floats, Indices, Integers, Mask
from logitcore._utils.report import format_values
from logitcore.data import precision
from logitcore.data.factorization import MISSING as MISSING
from logitcore.data.factorization import factorize, translate_codes
from logitcore.errors import DataError

MISSING_LEVEL = "(missing)"  # the label of a missing value under missing="indicator"
FLOAT = np.dtype(np.float64)
# Labels that mean false and true in any letter case.
BOOLEAN_WORDS = (("no", "yes"), ("false", "true"))
BOOLEAN_INITIALS = (("n", "y"), ("f", "t"))

type Levels = tuple[Hashable, ...]


@dataclass(frozen=True, slots=True, eq=False)
class CategoricalColumn:
    """Each row's index in `levels`, or MISSING.

    MISSING indexes the last entry of an array, so a per-level lookup table handles missing
    values with one extra entry.
    """

    codes: Integers
    levels: Levels
    is_declared: bool = False  # the input column has a categorical dtype
    is_ordered: bool = False
    has_mixed_types: bool = False  # the levels were numbers and text, and are all text here

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Indices) -> Self:
        return replace(self, codes=self.codes[rows])

    @property
    def is_boolean(self) -> bool:
        return not self.is_declared and all(isinstance(level, bool) for level in self.levels)

    @property
    def is_numeric(self) -> bool:
        return all(map(_is_number, self.levels))

    def find_present_levels(self) -> Levels:
        counts = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]
        present: list[Any] = list(itertools.compress(self.levels, counts))
        # Missing values cast an integer column to float, which must not change level names.
        if all(isinstance(level, float) and level.is_integer() for level in present):
            return tuple(map(int, present))
        return tuple(present)

    def recode(self, levels: Levels, renamed: Iterable[Hashable] | None = None) -> Self:
        """Code by `levels`, with `renamed` replacing `self.levels`. Other labels become missing."""
        if (old_levels := tuple(renamed or self.levels)) == levels:
            return replace(self, levels=levels)
        code_by_level = {level: code for code, level in enumerate(levels)}
        lookup = [code_by_level.get(old, MISSING) for old in old_levels]
        if lookup == list(range(len(lookup))):
            return replace(self, levels=levels)
        return replace(self, codes=translate_codes(self.codes, lookup, len(levels)), levels=levels)


# Numbers keep their dtype until they are used. Integers beyond 2**53 that no NumPy dtype can store,
# as in a column with missing values, are Python objects.
type Values = NDArray[Any] | CategoricalColumn


def read_values(column: Any, name: str) -> Values:
    """Read a one-dimensional NumPy or pandas array. Numbers in native byte order are not copied."""
    dtype = column.dtype
    if dtype.kind == "c":
        raise DataError(f"{name!r} contains complex numbers")
    if isinstance(column, np.ndarray):
        if dtype.kind in "fiub":
            return column if dtype.isnative else column.astype(dtype.type)
    elif isinstance(column, pd.Categorical):
        codes, levels = column.codes, _read_levels(column.categories)
        return normalize_levels(CategoricalColumn(codes, levels, True, bool(column.ordered)))
    elif isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        return normalize_levels(_read_arrow_dictionary(column.__arrow_array__().combine_chunks()))
    elif dtype.kind == "f":
        return np.asarray(column.to_numpy(getattr(dtype, "numpy_dtype", None), na_value=np.nan))
    elif dtype.kind in "iu":
        if not column.isna().any():
            return np.asarray(column.to_numpy())
        if not precision.has_large_values(floats := column.to_numpy(dtype=FLOAT, na_value=np.nan)):
            return np.asarray(floats)
    try:
        labels = normalize_levels(_factorize_column(column))
    except TypeError as error:
        raise DataError(f"{name!r} must contain one number or label per row: {error}") from None
    return as_exact_numbers(labels, name) if labels.is_numeric and not labels.is_boolean else labels


def read_label(text: str) -> CategoricalColumn:
    """Read a column of one row of text."""
    if label := normalize_label(text):
        return CategoricalColumn(np.zeros(1, dtype=np.int8), (label,))
    return CategoricalColumn(np.full(1, MISSING), ())


def as_exact_numbers(values: Values, name: str) -> NDArray[Any]:
    """Convert to numbers in a dtype that keeps them distinct, with NaN for missing values."""
    if not isinstance(values, CategoricalColumn):
        return values
    floats = as_numbers(values, name)
    if not precision.has_large_values(floats) or any(isinstance(x, float) for x in values.levels):
        return floats
    levels: Sequence[Any] = values.levels
    exact = [int(level) if float(level).is_integer() else float(level) for level in levels]
    return np.asarray(np.array([*exact, np.nan], dtype=object).take(values.codes))


def as_numbers(values: Values, name: str) -> Floats:
    """Convert to native, aligned float64 with NaN for missing values. Copy only if necessary."""
    if not isinstance(values, CategoricalColumn):
        return values if values.dtype is FLOAT and values.flags.aligned else values.astype(FLOAT)
    if invalid := [level for level in values.levels if not _is_number(level)]:
        check_not_bytes(name, values.levels)
        # List the non-numeric strings before the numeric ones.
        invalid.sort(key=lambda level: str(level).lstrip("-").replace(".", "", 1).isdigit())
        raise DataError(f"{name!r} must hold numbers, but it contains {format_values(invalid)}")
    return np.asarray(np.array([*values.levels, np.nan], dtype=FLOAT).take(values.codes))


def as_labels(values: Values) -> CategoricalColumn:
    if isinstance(values, CategoricalColumn):
        return values
    labels = _factorize_column(values)
    return labels.recode(tuple(sorted(cast("Iterable[float]", labels.levels))))


def fill_labels(labels: CategoricalColumn, label: Hashable) -> CategoricalColumn:
    """Replace missing values by `label`, which becomes the last level if it is not one already."""
    levels = tuple(dict.fromkeys((*labels.levels, label)))
    codes = np.where(labels.codes == MISSING, np.int32(levels.index(label)), labels.codes)
    return replace(labels, codes=codes, levels=levels)


def normalize_label(label: Hashable) -> Hashable:
    """Strip whitespace from text, and normalize it to NFC. Other labels are unchanged."""
    return unicodedata.normalize("NFC", str(label).strip()) if isinstance(label, str) else label


def normalize_levels(labels: CategoricalColumn) -> CategoricalColumn:
    """Normalize text, treat blanks as missing, and sort the levels unless they are declared."""
    cleaned: list[Any] = list(labels.levels)
    is_text = [issubclass(kind, str) for kind in set(map(type, cleaned))]
    if any(is_text):
        if not all(is_text):
            labels = replace(labels, has_mixed_types=any(map(_is_number, cleaned)))
            cleaned = [x if isinstance(x, bytes) else _format_label(x) for x in cleaned]
        is_ascii = all(is_text) and "".join(cleaned).isascii()
        cleaned = list(
            map(str.strip, map(str, cleaned)) if is_ascii else map(normalize_label, cleaned)
        )
    levels = [level for level in dict.fromkeys(cleaned) if level != ""]
    if not labels.is_declared:
        levels.sort(key=str if any(is_text) else None)
    return labels.recode(tuple(levels), cleaned)


def find_boolean_words(levels: Levels) -> set[str]:
    """Return the case-insensitive labels. They include initials only if `levels` is such a pair."""
    words = {str(level).casefold() for level in levels} if len(levels) <= 5 else set()
    folded = tuple(sorted(words - {MISSING_LEVEL}))
    return set().union(*BOOLEAN_WORDS, folded if folded in BOOLEAN_INITIALS else ())


def align_levels(labels: Iterable[Hashable], levels: Levels) -> list[Hashable]:
    """Replace each label by its matching level. A label without a unique match is unchanged.

    Another table may store a level in another form: 2 for "2", "YES" for "yes", or a float32.
    """
    known, aligned = set(levels), list(labels)
    if known.issuperset(aligned):
        return aligned
    words = find_boolean_words(levels)
    keys = [_get_match_key(level, words) for level in levels]
    counts = Counter(keys)
    by_key = {key: level for key, level in zip(keys, levels, strict=True) if counts[key] == 1}
    return [x if x in known else by_key.get(_get_match_key(x, words), x) for x in aligned]


def match_levels(values: Values, levels: Levels, name: str) -> CategoricalColumn:
    """Code `values` by the fitted `levels`. Raise DataError for an unseen level."""
    matched, is_unseen = match_known_levels(values, levels, name)
    if is_unseen is not None:
        labels = _read_stored_labels(values, levels, name)[np.flatnonzero(is_unseen)]
        raise DataError(
            f"{name!r} contains the unseen levels {format_values(labels.find_present_levels())}."
            f" The training levels are {format_values(levels)}"
        )
    return matched


def match_known_levels(
    values: Values, levels: Levels, name: str
) -> tuple[CategoricalColumn, Mask | None]:
    """Code `values` by `levels`. Unseen levels become missing; mark their rows, if any exist."""
    labels = _read_stored_labels(values, levels, name)
    matched = code_by_levels(labels, levels)
    if matched.codes is labels.codes:
        return matched, None
    if not (is_unseen := (matched.codes == MISSING) & (labels.codes != MISSING)).any():
        return matched, None
    check_not_bytes(name, labels[np.flatnonzero(is_unseen)].find_present_levels())
    return matched, is_unseen


def code_by_levels(labels: CategoricalColumn, levels: Levels) -> CategoricalColumn:
    """Code `labels` by their matching `levels`. Any other label becomes missing."""
    return labels.recode(
        levels, None if labels.levels == levels else align_levels(labels.levels, levels)
    )


def read_labels(values: Values, name: str) -> CategoricalColumn:
    """Convert a factor's values to labels. Raise DataError for floats too large to be distinct."""
    labels = as_labels(values)
    if not isinstance(values, CategoricalColumn) and values.dtype.kind == "f":
        precision.check_exact_identifiers(np.array(labels.levels, dtype=FLOAT), name)
    return labels


def check_not_bytes(name: str, levels: Levels) -> None:
    if encoded := [level for level in levels if isinstance(level, bytes)]:
        raise DataError(
            f"{name!r} contains bytes, such as {encoded[-1]!r}. Read the file with encoding=, or"
            " convert the column with .str.decode(encoding)"
        )


def take[AnyValues: Values](values: AnyValues, rows: Indices | None) -> AnyValues:
    return values if rows is None else cast("AnyValues", values[rows])


def _read_stored_labels(values: Values, levels: Levels, name: str) -> CategoricalColumn:
    """Read labels in the form of `levels`, which format version 1 obtained by a cast to float64."""
    is_numeric = not isinstance(values, CategoricalColumn) or values.is_numeric
    magnitudes = (abs(level) for level in levels if isinstance(level, float))
    if is_numeric and any(x >= precision.MAX_EXACT_INTEGER for x in magnitudes):
        return as_labels(as_numbers(values, name))
    if not isinstance(values, CategoricalColumn) and values.dtype == np.float16:
        labels = as_labels(as_numbers(values, name))
        if set(levels).issuperset(labels.levels):
            return labels
    return read_labels(values, name)


def _is_number(value: object) -> bool:
    return isinstance(value, Real | Decimal)


def _format_label(label: Hashable) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _get_match_key(label: Hashable, boolean_words: set[str]) -> Hashable:
    if isinstance(label, float | Decimal) and not float(label).is_integer():
        with np.errstate(over="ignore"):
            label = float(str(np.float32(label)))
    elif not isinstance(label, str | Real | Decimal):
        return label
    text = re.sub(r"^(-?\d+)\.0+$", r"\1", str(normalize_label(_format_label(label))))
    return text.casefold() if text.casefold() in boolean_words else text


def _factorize_column(column: Any) -> CategoricalColumn:
    codes, distinct = factorize(column)
    return CategoricalColumn(codes, _read_levels(distinct))


def _read_arrow_dictionary(array: Any) -> CategoricalColumn:
    """Read a DictionaryArray, whose indices and whose dictionary can both contain nulls."""
    codes = array.indices.cast("int64").fill_null(MISSING).to_numpy()
    categories = array.dictionary.to_pandas(integer_object_nulls=True)
    labels = CategoricalColumn(codes, _read_levels(categories), True, array.type.ordered)
    return labels.recode(_read_levels(categories.dropna()))


def _read_levels(distinct: Any) -> Levels:
    """Convert distinct values to Python objects, and narrow floats to their shortest decimals."""
    dtype = getattr(distinct.dtype, "numpy_dtype", distinct.dtype)
    if isinstance(dtype, np.dtype) and precision.is_narrow_float(dtype):
        return tuple(precision.widen_as_decimals(np.asarray(distinct, dtype=dtype)).tolist())
    if dtype.kind in "mM":  # NumPy's tolist() gives integers for nanoseconds.
        distinct = pd.Index(distinct)
    if not pd.api.types.is_object_dtype(dtype):
        return tuple(distinct.tolist())
    return tuple(_read_scalar(x) if isinstance(x, np.generic) else x for x in distinct.tolist())


def _read_scalar(scalar: np.generic) -> Any:
    is_narrow = precision.is_narrow_float(scalar.dtype)
    return _read_levels(np.array([scalar]))[0] if is_narrow else scalar.item()
