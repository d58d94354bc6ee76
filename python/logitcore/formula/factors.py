"""The factors of a term, and the fitting of their coding on the training rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
lazy from formulaic.transforms.contrasts import SASContrasts, TreatmentContrasts

from logitcore._utils.array_types import Floats, Mask
from logitcore._utils.memory import check_memory
from logitcore._utils.report import format_values
from logitcore.data import text
from logitcore.data.table import MAX_COLUMNS
from logitcore.data.values import (
    MISSING,
    MISSING_LEVEL,
    CategoricalColumn,
    Levels,
    Values,
    align_levels,
    as_numbers,
    check_not_bytes,
    code_by_levels,
    fill_labels,
    match_levels,
    read_labels,
    take,
)
from logitcore.errors import DataError
from logitcore.formula.design_spec import FactorSpec
from logitcore.formula.expression import Basis, Expression, TrainingRows, fit_expression
from logitcore.formula.layout import FactorCoding
from logitcore.formula.syntax import compile_program

# The number of levels x levels arrays that a contrast matrix and its sparse table take.
_CONTRAST_COPY_COUNT = 8

# A numeric factor's column for each of its parts, or a categorical one's codes in its levels. One
# further level stands for the training mean.
type FactorValue = Sequence[Floats] | CategoricalColumn
# Maps an index in `FactorCoding.part_names` to the factor's column, which is built on demand.
type ColumnGetter = Callable[[int], Floats]


@dataclass(frozen=True, slots=True, eq=False)
class NumericFactor:
    coding: FactorCoding
    expression: Expression | None = None
    sources: tuple[int, ...] = (0,)  # for each part, its column index in the expression's value

    def compute_value(
        self, variables: Mapping[str, Values], is_excluded: Mask | None = None
    ) -> Sequence[Floats]:
        if self.expression is None:
            return self.select_parts(variables[self.coding.name])
        return self.select_parts(self.expression.evaluate(variables, is_excluded))

    def select_parts(self, value: Values | Basis) -> Sequence[Floats]:
        if isinstance(value, Basis):
            return [value.columns[source] for source in self.sources]
        return (as_numbers(value, self.coding.name),)


@dataclass(frozen=True, eq=False)
class CategoricalFactor:
    coding: FactorCoding
    expression: Expression | None
    levels: Levels
    contrasts: Floats | None  # shaped (reduced column, level); None for treatment coding
    reference: int | None  # None unless the contrasts compare each level with a reference level
    level_fractions: Floats | None  # of the training observations; None in format version 1

    def compute_value(self, variables: Mapping[str, Values]) -> CategoricalColumn:
        name, values = self.evaluate_labels(variables)
        return self.match_one_row(values) or match_levels(values, self.levels, name)

    def match_one_row(self, values: Values) -> CategoricalColumn | None:
        """Code a single row that equals a level in O(1). Return None for any other `values`."""
        if len(values) != 1:
            return None
        if isinstance(values, CategoricalColumn):
            label = None if values.codes[0] == MISSING else values.levels[values.codes[0]]
        else:  # A float needs the checks of its precision.
            label = values.item() if values.dtype.kind in "iub" else None
        code = self._code_by_level.get(label)
        return None if code is None else CategoricalColumn(np.array([code]), self.levels)

    @cached_property
    def _code_by_level(self) -> dict[object, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def evaluate_labels(
        self, variables: Mapping[str, Values], is_excluded: Mask | None = None
    ) -> tuple[str, Values]:
        """Return the name for error messages, and each row's label."""
        if self.expression is None:
            return self.coding.variables[0], variables[self.coding.variables[0]]
        value = self.expression.evaluate(variables, is_excluded)
        return self.coding.name, require_single_column(value, self.coding.name)

    def make_column_getter(self, labels: CategoricalColumn) -> ColumnGetter:
        level_count = len(self.levels)

        def build_column(part_index: int) -> Floats:
            by_level = np.zeros(level_count + 1)
            by_level[-1] = np.nan
            if part_index < level_count:
                by_level[part_index] = 1
            elif self.contrasts is None:
                level = part_index - level_count
                by_level[level + (level >= (self.reference or 0))] = 1
            else:
                by_level[:level_count] = self.contrasts[part_index - level_count]
            return np.asarray(by_level.take(labels.codes))

        return build_column


type Factor = NumericFactor | CategoricalFactor


def fit_factor(
    spec: FactorSpec, variables: Mapping[str, Values], training: TrainingRows
) -> tuple[Factor, FactorValue]:
    """Fit a factor's coding on the rows used, and return its value over all rows."""
    expression, value = fit_expression(spec, variables, training)
    if spec.has_levels(value):
        labels = read_labels(require_single_column(value, spec.name), spec.name)
        if MISSING_LEVEL in (spec.levels or ()):  # The list sets its position.
            labels = fill_labels(labels, MISSING_LEVEL)
        coded = code_by_levels(labels, _fit_levels(spec, labels, training))
        if take(coded, training.rows).codes.min() == MISSING:  # Only missing="indicator" keeps one.
            coded = fill_labels(coded, MISSING_LEVEL)
        counts = np.bincount(take(coded, training.rows).codes, training.frequencies)
        fractions = counts / counts.sum()
        categorical = _build_categorical_factor(spec, expression, coded.levels, fractions)
        return categorical, coded
    if expression is None:
        numeric = build_untransformed_factor(spec.name)
    elif isinstance(value, Basis):
        numeric = _build_basis_factor(spec, expression, value)
    else:
        numeric = NumericFactor(FactorCoding(spec.name, spec.variables, (spec.name,)), expression)
    return numeric, numeric.select_parts(value)


def require_single_column(value: Values | Basis, name: str) -> Values:
    if isinstance(value, Basis):
        raise DataError(f"{name!r} must be a single column, as an outcome or a categorical factor")
    return value


@lru_cache(maxsize=4096)
def build_untransformed_factor(name: str) -> NumericFactor:
    return NumericFactor(FactorCoding(name, (name,), (name,)))


def _build_basis_factor(spec: FactorSpec, expression: Expression, basis: Basis) -> NumericFactor:
    full = tuple(f"{spec.name}[{field}]" for field in basis.fields)
    reduced = full[1:] if basis.spans_intercept else None
    sources = (*range(len(full)), *range(1, len(reduced or ()) + 1))
    coding = FactorCoding(spec.name, spec.variables, full, reduced)
    return NumericFactor(coding, expression, sources)


def _fit_levels(spec: FactorSpec, labels: CategoricalColumn, training: TrainingRows) -> Levels:
    name, used = spec.value_name, take(labels, training.rows)
    if (
        len(labels.levels) > MAX_COLUMNS
        and (count := len(used.find_present_levels())) > MAX_COLUMNS
    ):
        raise DataError(
            f"{name!r} has {count:,} levels, and the limit is {MAX_COLUMNS:,}. Merge levels"
        )
    if spec.levels is not None:
        check_not_bytes(name, used.find_present_levels())
        listed = dict.fromkeys(spec.levels)
        present = dict.fromkeys(align_levels(used.find_present_levels(), tuple(listed)))
        if unlisted := format_values([level for level in present if level not in listed]):
            raise DataError(f"{name!r} contains {unlisted}, which its levels= does not list")
        return tuple(level for level in listed if level in present)
    if not spec.is_categorical:
        # Check all rows: a non-numeric entry in a dropped row also makes the column text.
        text.check_implicit_factor(name, labels, training.count_observations())
    literals = compile_program(spec.code).literals if spec.code else ()
    return text.fit_levels(name, used, spec.is_categorical, literals)


def _build_categorical_factor(
    spec: FactorSpec, expression: Expression | None, levels: Levels, level_fractions: Floats
) -> CategoricalFactor:
    name = spec.name
    reference: int | None = 0
    contrasts: Floats | None = None
    is_always_reduced = False
    if len(levels) == 1:
        # The level against itself: a column of zeros, which is reported as aliased.
        reduced, contrasts = [f"{name}[T.{levels[0]}]"], np.zeros((1, 1))
    elif spec.contrasts is None or type(spec.contrasts) in (TreatmentContrasts, SASContrasts):
        base = 0 if spec.contrasts is None else _find_reference(spec, levels)
        reduced = [f"{name}[T.{level}]" for level in (*levels[:base], *levels[base + 1 :])]
        reference = base
    else:
        subject = f"the contrast matrix of the {len(levels):,} levels of {name!r}"
        remedy = "use contr.treatment() or the default coding, or merge levels"
        check_memory(_CONTRAST_COPY_COUNT * len(levels) ** 2, subject, remedy)
        try:
            matrix = spec.contrasts.get_coding_matrix(list(levels), reduced_rank=True)
        except ValueError as error:
            raise _make_contrast_error(name, levels, error) from None
        template = spec.contrasts.get_factor_format(list(levels), reduced_rank=True)
        reduced = [template.format(name=name, field=field) for field in matrix.columns]
        contrasts = np.array(matrix, dtype=float).T
        uncoded = np.flatnonzero(~contrasts.any(axis=0))
        reference = int(uncoded[0]) if len(uncoded) == 1 else None
        is_always_reduced = not spec.contrasts.get_spans_intercept(levels, reduced_rank=False)
    full = tuple(f"{name}[{level}]" for level in levels)
    coding = FactorCoding(name, spec.variables, full, tuple(reduced), is_always_reduced)
    return CategoricalFactor(coding, expression, levels, contrasts, reference, level_fractions)


def _find_reference(spec: FactorSpec, levels: Levels) -> int:
    """Return the index of the reference level of treatment contrasts, without their matrix."""
    try:
        spec.contrasts.get_coding_column_names(levels)  # This validates the reference level.
    except ValueError as error:
        raise _make_contrast_error(spec.name, levels, error) from None
    return levels.index(spec.contrasts.get_drop_field(levels, reduced_rank=False))


def _make_contrast_error(name: str, levels: Levels, error: ValueError) -> DataError:
    problem = f"do not match its levels {format_values(levels)}: {error}"
    return DataError(f"the contrasts of {name!r} {problem}")
