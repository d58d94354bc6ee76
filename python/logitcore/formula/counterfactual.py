"""The design columns of rows in which some variables are set to other values."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple, cast

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore.data.rows import find_nonfinite_rows
from logitcore.data.values import CategoricalColumn, Values, as_numbers
from logitcore.formula.block_plan import BlockPlan
from logitcore.formula.blocks import ColumnBlock
from logitcore.formula.encoder import Encoder
from logitcore.formula.expression import Expression
from logitcore.formula.factors import Factor, FactorValue
from logitcore.formula.imputation import Imputation
from logitcore.formula.layout import Layout
from logitcore.formula.random_terms import RandomTermEncoder


class ColumnValues(NamedTuple):
    """Values for some of the design's columns."""

    columns: list[int]
    blocks: list[ColumnBlock]
    offset_change: Floats | None = None  # by row, if the same setting changes an offset() term


class CounterfactualEncoder:
    """Recomputes the columns that use some variables.

    `variables` needs only the inputs of the products and transforms among those columns.
    """

    def __init__(self, encoder: Encoder, variables: Mapping[str, Values], row_count: int) -> None:
        self.encoder = encoder
        self.variables = variables
        self.row_count = row_count
        self.indices_by_factor: dict[str, list[int]] = defaultdict(list)
        for index, column_spec in enumerate(encoder.layout.column_specs):
            for name, _ in column_spec:
                self.indices_by_factor[name].append(index)
        self.factors_by_variable: dict[str, list[Factor]] = {}
        for factor in encoder.factors.values():
            for variable in factor.coding.variables:
                self.factors_by_variable.setdefault(variable, []).append(factor)
        self._evaluate_factor = cache(lambda name: encoder.factors[name].compute_value(variables))
        self._plans = encoder.partial_plans

    def set_variables(self, values: Mapping[str, Values]) -> ColumnValues:
        """Return the columns that use `values`, each of which has one row or all rows."""
        return self.rebuild_columns(self._compute_factors(values))

    def set_variables_checked(self, values: Mapping[str, Values]) -> tuple[ColumnValues, list[str]]:
        """Like `set_variables`, but also list the columns that are not finite in some row."""
        replaced = self._compute_factors(values)
        columns, plan, _ = self._get_plan(frozenset(replaced))
        rebuilt = self.rebuild_columns(replaced)
        if not plan.computed_columns:
            return rebuilt, []
        names = [self.encoder.names[j] for j in columns]
        return rebuilt, list(find_nonfinite_rows(plan.select_computed(rebuilt.blocks, names)))

    def rebuild_columns(self, replaced: Mapping[str, FactorValue]) -> ColumnValues:
        """Return the columns that use the factors in `replaced`, at those values."""
        columns, plan, others = self._get_plan(frozenset(replaced))
        values = {name: self._evaluate_factor(name) for name in others} | dict(replaced)
        return ColumnValues(columns, plan.build_blocks(values, self.row_count))

    def sum_offset_terms(self, terms: Sequence[Expression], values: Mapping[str, Values]) -> Floats:
        """Return the sum of the offset() `terms`, with `values` in place of those variables."""
        total = np.zeros(self.row_count)
        for term in terms:
            inputs = {
                k: self._broadcast(x) for k, x in self._select_inputs(term.inputs, values).items()
            }
            total += as_numbers(cast("Values", term.evaluate(inputs)), term.name)
        return total

    def compute_offset_change(self, values: Mapping[str, Values]) -> Floats | None:
        """Return the change that `values` make to the offset() terms, or None if none uses them."""
        if not (terms := self.encoder.find_offset_terms(values)):
            return None
        return self.sum_offset_terms(terms, values) - self.sum_offset_terms(terms, {})

    def _select_inputs(
        self, names: Iterable[str], values: Mapping[str, Values]
    ) -> dict[str, Values]:
        return {k: values[k] if k in values else self.variables[k] for k in names}

    def _compute_factors(self, values: Mapping[str, Values]) -> dict[str, FactorValue]:
        factors = {x.coding.name: x for k in values for x in self.factors_by_variable.get(k, ())}
        return {name: self._compute_factor(factor, values) for name, factor in factors.items()}

    def _compute_factor(self, factor: Factor, values: Mapping[str, Values]) -> FactorValue:
        """A factor of constants is computed once, and not for each row."""
        inputs = self._select_inputs(factor.coding.variables, values)
        if any(len(column) != 1 for column in inputs.values()):
            return factor.compute_value({k: self._broadcast(x) for k, x in inputs.items()})
        value = factor.compute_value(inputs)
        if isinstance(value, CategoricalColumn):
            return self._broadcast(value)
        return list(map(self._broadcast, value))

    def _broadcast[AnyValues: Values](self, values: AnyValues) -> AnyValues:
        if len(values) == self.row_count:
            return values
        if isinstance(values, CategoricalColumn):
            return replace(values, codes=values.codes.repeat(self.row_count))
        return np.broadcast_to(values, self.row_count)  # type: ignore[return-value]

    def _get_plan(self, names: frozenset[str]) -> tuple[list[int], BlockPlan, set[str]]:
        """Return the columns that use the factors `names`, their plan, and their other factors."""
        if names not in self._plans:
            columns = sorted({index for name in names for index in self.indices_by_factor[name]})
            specs = [self.encoder.layout.column_specs[index] for index in columns]
            others = {name for spec in specs for name, _ in spec} - names
            plan = BlockPlan(specs, {k: self.encoder.factors[k] for k in names | others})
            self._plans[names] = columns, plan, others
        return self._plans[names]


def find_variable_columns(encoder: Encoder, variables: Iterable[str]) -> list[int]:
    """Return the indices of the columns that use any of `variables`."""
    names = set(variables)
    factors = {k for k, x in encoder.factors.items() if not names.isdisjoint(x.coding.variables)}
    specs = encoder.layout.column_specs
    return [j for j, spec in enumerate(specs) if any(name in factors for name, _ in spec)]


def select_columns(encoder: Encoder, columns: Sequence[int]) -> Encoder:
    """Return the encoder of `columns` alone. It has no terms."""
    specs = tuple([encoder.layout.column_specs[j] for j in columns])
    layout = Layout(tuple([encoder.names[j] for j in columns]), specs, ())
    factors = {name: encoder.factors[name] for spec in specs for name, _ in spec}
    return replace(encoder, layout=layout, factors=factors)


def append_random_covariates(
    encoder: Encoder, terms: Sequence[RandomTermEncoder]
) -> tuple[Encoder, list[list[int]]]:
    """Append the random covariates that are not fixed columns, and list each term's columns.

    A variable that is set then changes in both parts of the model.
    """
    if not terms:
        return encoder, []
    index_by_spec = {spec: j for j, spec in enumerate(encoder.layout.column_specs)}
    names, factors, term_columns = list(encoder.names), dict(encoder.factors), []
    imputation = encoder.imputation
    for term in terms:
        factors = {**term.encoder.factors, **factors}
        imputation = _merge_imputations(imputation, term.encoder.imputation)
        specs = [term.encoder.layout.column_specs[j] for j in term.columns]
        for spec, name in zip(specs, term.names, strict=True):
            if index_by_spec.setdefault(spec, len(names)) == len(names):
                names.append(name)
        term_columns.append([index_by_spec[spec] for spec in specs])
    layout = replace(encoder.layout, names=tuple(names), column_specs=tuple(index_by_spec))
    return replace(encoder, layout=layout, factors=factors, imputation=imputation), term_columns


def _merge_imputations(first: Imputation | None, second: Imputation | None) -> Imputation | None:
    if first is None or second is None:
        return first or second
    return Imputation(
        tuple(dict.fromkeys(first.factor_variables + second.factor_variables)),
        {**second.fill_values, **first.fill_values},
        tuple(dict.fromkeys(first.indicated_variables + second.indicated_variables)),
    )
