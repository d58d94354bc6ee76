"""Derivatives and discrete changes of the design columns, for marginal effects."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore.data.text import merge_boolean_spellings
from logitcore.data.values import CategoricalColumn, Levels, Values, as_numbers, take
from logitcore.formula.block_operations import DenseColumns, make_ones
from logitcore.formula.counterfactual import ColumnValues, CounterfactualEncoder
from logitcore.formula.encoder import Encoder
from logitcore.formula.factors import CategoricalFactor, Factor, FactorValue, NumericFactor
from logitcore.formula.finite_differences import differentiate

type Effect = Derivative | DiscreteChanges


@dataclass(frozen=True, slots=True, eq=False)
class Derivative:
    """The slopes of the columns that use a numeric variable: the sum of `summands`."""

    label: str
    summands: list[ColumnValues]
    is_constant: bool = False  # whether the variable is itself the only such column
    offset_slopes: Floats | None = None  # by row, if an offset() term uses the variable

    @property
    def labels(self) -> list[str]:
        return [self.label]


@dataclass(frozen=True, slots=True, eq=False)
class DiscreteChanges:
    """The changes of a variable from its reference level to each other level."""

    level_labels: Sequence[str]
    reference: int
    set_level: Callable[[int], ColumnValues]  # the columns that use it, with all rows at a level

    @property
    def codes(self) -> list[int]:
        return [code for code in range(len(self.level_labels)) if code != self.reference]

    @property
    def labels(self) -> list[str]:
        return [self.level_labels[code] for code in self.codes]


@dataclass(frozen=True, slots=True)
class IndicatorSet:
    """The mutually exclusive 0/1 variables of one term, which code a factor."""

    names: tuple[str, ...]
    reference: str | None  # None if the reference level is all zeros


def find_indicator_sets(
    encoder: Encoder, columns: DenseColumns, rows: Indices | None
) -> tuple[IndicatorSet, ...]:
    indicator_sets = []
    for term in encoder.terms:
        names = tuple(encoder.names[index] for index in term.columns)
        factors = map(encoder.factors.get, names)
        if len(names) < 2 or not all(f is not None and f.expression is None for f in factors):
            continue
        indicators = [take(columns[index], rows) for index in term.columns]
        if all(map(_is_binary, indicators)) and (totals := np.sum(indicators, axis=0)).max() <= 1:
            indicator_sets.append(IndicatorSet(names, names[0] if totals.all() else None))
    return tuple(indicator_sets)


class DesignDifferentiator(CounterfactualEncoder):
    """Sets or perturbs one variable at a time."""

    def __init__(
        self,
        encoder: Encoder,
        variables: Mapping[str, Values],
        row_count: int,
        is_binary: Callable[[int], bool],
        indicator_sets: Iterable[IndicatorSet],
    ) -> None:
        super().__init__(encoder, variables, row_count)
        self.is_binary = is_binary
        self.indicator_sets = {name: group for group in indicator_sets for name in group.names}

    def generate_effects(self) -> Iterator[Effect]:
        discrete_variables = set()
        for variable, factors in self.factors_by_variable.items():
            for effect in self._build_variable_effects(variable, factors):
                if isinstance(effect, DiscreteChanges):
                    discrete_variables.add(variable)
                yield effect
        # A step function such as I(age > 50) has no slope, so it is reported as a discrete change.
        for factor in filter(_is_step_function, self.encoder.factors.values()):
            if not discrete_variables.issuperset(factor.coding.variables):
                yield self._build_factor_changes(factor, partial(self._set_factor, factor))

    def _build_variable_effects(self, variable: str, factors: list[Factor]) -> Iterable[Effect]:
        if not (direct := [factor for factor in factors if not _is_step_function(factor)]):
            return []
        if group := self.indicator_sets.get(variable):
            if variable == group.reference:
                return []
            actives = group.reference, variable
            codes = [{name: int(name == active) for name in group.names} for active in actives]
            return [_build_change(variable, lambda k: self._set_levels(codes[k], (0, 1)))]
        if variable not in self.variables and all(isinstance(f, NumericFactor) for f in factors):
            columns, ones = self.indices_by_factor[variable], make_ones(self.row_count)
            if not self.is_binary(columns[0]):
                return [Derivative(variable, [ColumnValues(columns, [ones])], is_constant=True)]
            return [_build_change(variable, lambda k: ColumnValues(columns, [k * ones]))]

        def set_level(levels: Levels, code: int) -> ColumnValues:
            return self._set_levels({variable: code}, levels)

        for factor in direct:
            if isinstance(factor, CategoricalFactor):
                return [self._build_factor_changes(factor, partial(set_level, factor.levels))]
        values = self.variables[variable]
        if isinstance(values, CategoricalColumn) and not values.is_numeric:
            levels = merge_boolean_spellings(values.find_present_levels())
            labels = [f"{variable}[T.{level}]" for level in levels]
            return [DiscreteChanges(labels, 0, partial(set_level, levels))]
        numbers = as_numbers(values, variable)
        if _is_binary(numbers[~np.isnan(numbers)]):
            return [_build_change(variable, partial(set_level, (0, 1)))]
        summands = [  # The product rule: replace each factor by its slope, and add.
            self.rebuild_columns({x.coding.name: self._differentiate_factor(x, variable)})
            for x in direct
        ]
        return [Derivative(variable, summands, offset_slopes=self._differentiate_offset(variable))]

    def _build_factor_changes(
        self, factor: Factor, set_level: Callable[[int], ColumnValues]
    ) -> DiscreteChanges:
        name = factor.coding.name
        if isinstance(factor, NumericFactor):
            return _build_change(name, set_level)
        column_names = set(self.encoder.names)
        labels = [  # Without an intercept, a level's own column has no "T." in its name.
            indicator if indicator in column_names else f"{name}[T.{level}]"
            for level, indicator in zip(factor.levels, factor.coding.full, strict=True)
        ]
        return DiscreteChanges(labels, factor.reference or 0, set_level)

    def _set_factor(self, factor: Factor, code: int) -> ColumnValues:
        """Return the columns that use a step function, with every row at one of its values."""
        value: FactorValue = [code * make_ones(self.row_count)]
        if isinstance(factor, CategoricalFactor):
            value = CategoricalColumn(np.full(self.row_count, code), factor.levels)
        return self.rebuild_columns({factor.coding.name: value})

    def _set_levels(self, codes: Mapping[str, int], levels: Levels) -> ColumnValues:
        """Return the columns that use the variables in `codes`, with every row at those levels."""
        first_code = np.zeros(1, np.int8)
        values = {k: CategoricalColumn(first_code, (levels[code],)) for k, code in codes.items()}
        return self.set_variables(values)._replace(offset_change=self.compute_offset_change(values))

    def _differentiate_offset(self, variable: str) -> Floats | None:
        if not (terms := self.encoder.find_offset_terms([variable])):
            return None

        def evaluate(points: Floats, rows: Indices) -> Floats:
            inputs = {name: self.variables[name][rows] for term in terms for name in term.inputs}
            encoder = CounterfactualEncoder(self.encoder, inputs, len(rows))
            return encoder.sum_offset_terms(terms, {variable: points})[None]

        return np.asarray(
            differentiate(evaluate, as_numbers(self.variables[variable], variable))[0]
        )

    def _differentiate_factor(self, factor: Factor, variable: str) -> Sequence[Floats]:
        if factor.expression is None:
            return [make_ones(self.row_count)]
        part_count = len(factor.coding.part_names)
        numbers = as_numbers(self.variables[variable], variable)
        present = np.flatnonzero(~np.isnan(numbers))

        def evaluate(points: Floats, rows: Indices) -> Floats:
            inputs = {name: self.variables[name][present[rows]] for name in factor.coding.variables}
            return np.array(factor.compute_value(inputs | {variable: points}))

        slopes = np.zeros((part_count, len(numbers)))  # A filled value is constant.
        slopes[:, present] = differentiate(evaluate, numbers[present])
        return list(slopes)


def _is_binary(numbers: Floats) -> bool:
    return bool(np.all((numbers == 0) | (numbers == 1)))


def _is_step_function(factor: Factor) -> bool:
    is_categorical = isinstance(factor, CategoricalFactor)
    return factor.expression is not None and (is_categorical or factor.expression.is_logical)


def _build_change(label: str, set_level: Callable[[int], ColumnValues]) -> DiscreteChanges:
    """Return the change from 0 to 1."""
    return DiscreteChanges(("", label), 0, set_level)
