"""The rows over which probabilities are averaged: a model's own, or those of another table."""

from collections.abc import Collection, Iterator, Mapping, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, override

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.report import format_list
from logitcore.data.rows import check_no_infinities, find_complete_rows, raise_for_rows
from logitcore.data.table import Table, read_table
from logitcore.data.values import MISSING, CategoricalColumn, Values, as_labels, as_numbers, take
from logitcore.errors import DataError, MissingDataWarning, warn
from logitcore.formula.counterfactual import (
    ColumnValues,
    CounterfactualEncoder,
    append_random_covariates,
    find_variable_columns,
    select_columns,
)
from logitcore.formula.effects import Effect
from logitcore.formula.encoder import Encoder
from logitcore.formula.factors import CategoricalFactor
from logitcore.formula.names import match_name
from logitcore.formula.offsets import sum_offsets
from logitcore.inference.estimand import WeightedRows
from logitcore.inference.scenarios import compute_changed_offset, set_variables
from logitcore.model import Design, Model, ModelSpec

# A column that was restored from its standardised form is exact to this many digits.
_RESTORED_DIGITS = 12


@dataclass(frozen=True, eq=False)
class Population:
    """Rows in which variables can be set. Random covariates follow the fixed columns."""

    encoder: Encoder
    design: Design  # on the original scale
    offset: Floats | None  # A table's excludes the offset() terms of the variables to be set.
    frequencies: Floats | None
    variables: Mapping[str, Values]  # the inputs that the setting of a variable needs
    table: Table  # the input, against which a column argument is read
    rows: Indices | None  # the indices in `table` of the rows used; None for all

    @classmethod
    def from_table(
        cls,
        spec: ModelSpec,
        data: object,
        set_names: Collection[str],
        weights: object,
        offset: object,
    ) -> Self:
        """Read the complete rows of `data`, in which only the variables `set_names` can be set."""
        encoder, _ = append_random_covariates(spec.encoder, spec.random_terms)
        table = read_table(data, "data", encoder.array_names)
        if table.is_array and encoder.array_names is None:
            raise DataError("data must be a frame, not an array: a formula selects columns by name")
        set_columns = find_variable_columns(encoder, set_names)
        kept_columns = sorted(set(range(len(encoder.names))).difference(set_columns))
        kept_encoder = select_columns(encoder, kept_columns)
        set_terms = encoder.find_offset_terms(set_names)
        kept_terms = [term for term in encoder.offset_terms if term not in set_terms]
        kept_encoder = replace(kept_encoder, offset_terms=tuple(kept_terms))
        for name in kept_encoder.all_variables:
            table.get_column_index(name)  # Its error names the argument `data`.
        encoded = kept_encoder.encode(data, offset)
        kept = Design.view(encoded.blocks, len(table.index), spec.threads)
        variables, required = _read_inputs(select_columns(encoder, set_columns), table, set_names)

        frequencies = None if weights is None else _read_weights(table, weights)
        row_sums = kept.matvec(np.zeros(kept.column_count))  # NaN where an input is missing
        for values in (encoded.offset, frequencies):
            row_sums = row_sums if values is None else row_sums + 0 * values
        rows = find_complete_rows(required | {"": row_sums})
        if rows is not None and len(rows):
            warn(
                f"{len(table.index) - len(rows)} of the {len(table.index)} rows of data have a"
                " missing value, and are left out of the average.",
                MissingDataWarning,
            )
        if frequencies is not None:
            rows = np.flatnonzero(frequencies) if rows is None else rows[frequencies[rows] > 0]
        if not len(table.index if rows is None else rows):
            raise DataError("data has no complete row with a positive weight")

        kept = kept.select_rows(rows)
        # The columns that will be set refer to a placeholder.
        order = np.full(len(encoder.names), kept.column_count)
        order[kept_columns] = range(kept.column_count)
        placeholder = Design.gather([np.zeros(kept.row_count)], kept.row_count, spec.threads)
        return cls(
            encoder,
            Design.concatenate([kept, placeholder]).select_columns(order),
            None if encoded.offset is None else take(encoded.offset, rows),
            None if frequencies is None else take(frequencies, rows),
            {name: take(values, rows) for name, values in variables.items()},
            table,
            rows,
        )

    @cached_property
    def counterfactual(self) -> CounterfactualEncoder:
        return CounterfactualEncoder(self.encoder, self.variables, self.design.row_count)

    @cached_property
    def weighted_rows(self) -> WeightedRows:
        row_count = self.design.row_count
        weights = np.ones(row_count) if self.frequencies is None else self.frequencies
        return WeightedRows(self.design, self.offset, weights / weights.sum())

    def build_columns(self, values: ColumnValues) -> Design:
        design = self.design
        return Design.view(values.blocks, design.row_count, design.threads).select_rows(None)

    def substitute_columns(self, values: ColumnValues) -> WeightedRows:
        design = self.design.substitute_columns(values.columns, self.build_columns(values))
        if values.offset_change is None:
            return self.weighted_rows._replace(design=design)
        offset = sum_offsets([self.offset, values.offset_change])
        return self.weighted_rows._replace(design=design, offset=offset)

    def set_variables(self, values: Mapping[str, Values]) -> WeightedRows:
        """Return the rows with `values` in every column and offset() term that uses them."""
        rows = self.substitute_columns(set_variables(self.counterfactual, values))
        if (changed := compute_changed_offset(self.counterfactual, values)) is None:
            return rows
        return rows._replace(offset=sum_offsets([self._compute_kept_offset(values), changed]))

    def _compute_kept_offset(self, set_names: Collection[str]) -> Floats | None:
        """Return the offset without the terms that use the variables `set_names`."""
        return self.offset

    def read_argument(self, value: object, argument: str) -> tuple[str, Values]:
        """Return the name and the values, in the rows used, of a column name or a vector."""
        value = match_name(value, self.table.names) or value
        name, values = self.table.read_argument(value, argument)
        return name, take(values, self.rows)


@dataclass(frozen=True, eq=False)
class TrainingPopulation(Population):
    """A model's rows. It holds no table, so a variable is recovered from the design."""

    model: Model

    @classmethod
    def from_model(cls, model: Model, frequencies: Floats | None) -> Self:
        data, design = model.data, model.build_original_design()
        encoder, term_columns = append_random_covariates(data.encoder, model.spec.random_terms)
        variables = dict(data.variables)
        added: dict[int, Floats] = {}
        for term, columns in zip(data.random_terms, term_columns, strict=True):
            variables = {**term.variables, **variables}
            added |= dict(zip(columns, term.covariates.T, strict=True))
        if appended := [added[j] for j in range(design.column_count, len(encoder.names))]:
            appended_design = Design.gather(appended, design.row_count, design.threads)
            design = Design.concatenate([design, appended_design])
        index = data.input_index
        table = Table("the training data", (), [].__getitem__, index, vector_index=index)
        offset = model.likelihood.offset
        return cls(encoder, design, offset, frequencies, variables, table, data.rows, model)

    def generate_effects(self) -> Iterator[Effect]:
        """Yield each variable's derivative or discrete changes."""
        is_indicator = self.model.is_indicator

        def is_binary(index: int) -> bool:
            if index < len(is_indicator):
                return bool(is_indicator[index])
            return bool(np.isin(self.design.get_column(index), (0, 1)).all())

        data = replace(self.model.data, encoder=self.encoder, variables=self.variables)
        return data.generate_effects(is_binary)

    def read_argument(self, value: object, argument: str) -> tuple[str, Values]:
        if isinstance(value, str):
            name = match_name(value, self.encoder.all_variables) or value
            return name, self.restore_variable(name, argument)
        if isinstance(value, Sized) and len(value) == self.design.row_count:
            index = self.model.data.index
            return replace(self.table, index=index, vector_index=index).read_argument(
                value, argument
            )
        return super().read_argument(value, argument)

    def restore_variable(self, name: str, argument: str) -> Values:
        """Return an input variable. It is missing where it was imputed."""
        values, imputation = self._restore_imputed_variable(name, argument), self.encoder.imputation
        if imputation is None or name not in imputation.indicator_names:
            return values
        is_imputed = self._restore_imputed_variable(imputation.indicator_names[name], argument) == 1
        labels = as_labels(values)
        return replace(labels, codes=np.where(is_imputed, MISSING, labels.codes))

    @override
    def _compute_kept_offset(self, set_names: Collection[str]) -> Floats | None:
        terms = self.encoder.find_offset_terms(set_names)
        return sum_offsets([self.offset, -self.counterfactual.sum_offset_terms(terms, {})])

    def _restore_imputed_variable(self, name: str, argument: str) -> Values:
        if name in self.variables:
            return self.variables[name]
        if factors := self.counterfactual.factors_by_variable.get(name):
            # Only an untransformed main effect is not among `variables`.
            factor = factors[0]
            columns = self.counterfactual.indices_by_factor[factor.coding.name]
            if isinstance(factor, CategoricalFactor):
                return self._decode_factor(factor, columns)
            numbers = self.design.get_column(columns[0])
            magnitude = np.log10(np.abs(numbers).max() or 1)
            return np.round(numbers, _RESTORED_DIGITS - int(magnitude)) + 0.0
        for term in self.model.data.random_terms:
            if name in (grouping := term.encoder.grouping).variables:
                k = grouping.variables.index(name)
                codes = grouping.combinations[:, k][term.codes]
                return CategoricalColumn(codes, grouping.variable_levels[k])
        raise ValueError(
            f"{argument}={name!r} is not a variable of the model, which stores only"
            f" {format_list(self.encoder.all_variables)}. Pass the column's values, or data="
        )

    def _decode_factor(self, factor: CategoricalFactor, columns: list[int]) -> CategoricalColumn:
        """Match a generic combination of the factor's columns to its value at each level."""
        levels = CategoricalColumn(np.arange(len(factor.levels)), factor.levels)
        encoder = CounterfactualEncoder(self.encoder, {}, len(levels))
        blocks = encoder.rebuild_columns({factor.coding.name: levels}).blocks
        multipliers = np.sqrt(np.pi + np.arange(len(columns)))
        keys = Design.view(blocks, len(levels), 1).matvec(multipliers)
        order = keys.argsort()
        midpoints = (keys[order[1:]] + keys[order[:-1]]) / 2
        row_keys = self.design.select_columns(columns).matvec(multipliers)
        return CategoricalColumn(order[midpoints.searchsorted(row_keys)], factor.levels)


def impute_variables(encoder: Encoder, variables: Mapping[str, Values]) -> dict[str, Values]:
    """Complete `variables` as ``missing="indicator"`` does, if the model has that option."""
    if (imputation := encoder.imputation) is None:
        return dict(variables)
    return imputation.add_missing_levels(imputation.fill_variables(variables))


def _read_inputs(
    encoder: Encoder, table: Table, set_names: Collection[str]
) -> tuple[dict[str, Values], dict[str, Values]]:
    """Return the inputs of `encoder` that are not set, and those of them that cannot be missing."""
    offset_inputs = [name for term in encoder.find_offset_terms(set_names) for name in term.inputs]
    names = [name for name in (*encoder.variables, *offset_inputs) if name not in set_names]
    variables = table.read_variables(names, encoder.categorical_factors)
    check_no_infinities(variables, table.index)
    variables = impute_variables(encoder, variables)
    required = set(offset_inputs) | {
        name
        for factor in encoder.factors.values()
        for name in factor.coding.variables
        if not (factor.expression and name in factor.expression.optional_inputs)
    }
    return variables, {name: variables[name] for name in names if name in required}


def _read_weights(table: Table, weights: object) -> Floats:
    name, values = table.read_argument(weights, "weights")
    check_no_infinities({name: values}, table.index)
    numbers = as_numbers(values, name)
    raise_for_rows(np.flatnonzero(numbers < 0), table.index, "weights is negative")
    return numbers
