"""Encoding of rows as design columns, using the state fitted on the training rows."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore.data.rows import (
    check_defined,
    check_no_infinities,
    find_complete_rows,
    raise_for_infinities,
)
from logitcore.data.sparse import SparseVariables
from logitcore.data.table import Table, read_table
from logitcore.data.values import Values, as_numbers
from logitcore.errors import DataError
from logitcore.formula.block_plan import BlockPlan
from logitcore.formula.blocks import ColumnBlock
from logitcore.formula.expression import Expression
from logitcore.formula.factors import CategoricalFactor, Factor
from logitcore.formula.imputation import Imputation
from logitcore.formula.layout import Layout, Term
from logitcore.formula.offsets import evaluate_offset, sum_offsets
from logitcore.formula.unseen_levels import evaluate_factors


@dataclass(frozen=True, slots=True, eq=False)
class EncodedRows:
    """One row per input row, with NaN in the blocks whose input is missing."""

    blocks: list[ColumnBlock]
    offset: Floats | None
    index: pd.Index


@dataclass(frozen=True, eq=False)
class Encoder:
    """A model's columns and terms, and the state that computes them. It stores no training rows."""

    layout: Layout
    factors: Mapping[str, Factor]
    array_names: tuple[str, ...] | None  # the names of an array's columns; None for a formula
    has_offset: bool  # from the argument offset=
    offset_name: str | None
    imputation: Imputation | None = None
    offset_terms: tuple[Expression, ...] = ()  # from the formula; they add to that argument

    @property
    def names(self) -> tuple[str, ...]:
        return self.layout.names

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.layout.terms

    @property
    def has_intercept(self) -> bool:
        return self.layout.column_specs[:1] == ((),)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The input columns that the terms use."""
        used = [name for factor in self.factors.values() for name in factor.coding.variables]
        derived = set(self.imputation.indicator_names.values() if self.imputation else ())
        return tuple([name for name in dict.fromkeys(used) if name not in derived])

    @property
    def offset_variables(self) -> tuple[str, ...]:
        """The input columns of the formula's offset() terms."""
        return tuple(dict.fromkeys(name for term in self.offset_terms for name in term.inputs))

    @property
    def all_variables(self) -> tuple[str, ...]:
        """`variables`, followed by the other inputs of the offset() terms."""
        return tuple(dict.fromkeys(self.variables + self.offset_variables))

    def find_offset_terms(self, names: Collection[str]) -> list[Expression]:
        """Return the offset() terms that use any of the variables `names`."""
        return [term for term in self.offset_terms if any(name in term.inputs for name in names)]

    def describe_offset(self) -> str:
        """Return the sum of the offset's parts as text, which is empty without an offset."""
        parts = [term.name.removeprefix("offset(")[:-1] for term in self.offset_terms]
        return " + ".join(parts + [self.offset_name or "an array"] * self.has_offset)

    @cached_property
    def block_plan(self) -> BlockPlan:
        return BlockPlan(self.layout.column_specs, self.factors)

    @cached_property
    def partial_plans(self) -> dict[frozenset[str], tuple[list[int], BlockPlan, set[str]]]:
        """The cache of `CounterfactualEncoder`'s plans, by the names of the factors that change."""
        return {}

    @cached_property
    def categorical_factors(self) -> dict[str, CategoricalFactor]:
        return {name: f for name, f in self.factors.items() if isinstance(f, CategoricalFactor)}

    @property
    def reference_levels(self) -> Mapping[str, str]:
        """The reference level of each treatment-coded factor."""
        parts = {part for column_spec in self.layout.column_specs for part in column_spec}
        return {
            name: str(factor.levels[factor.reference])
            for name, factor in self.categorical_factors.items()
            # This part is the first of its reduced columns.
            if factor.reference is not None and (name, len(factor.levels)) in parts
        }

    def encode(self, new: object, offset: object = None, unseen: str = "error") -> EncodedRows:
        """Encode new rows. A frame's columns are matched by name, and an array's by position."""
        if isinstance(new, pd.Series) and new.index.inferred_type == "string":
            is_row = new.name not in self.variables and set(self.variables) <= set(new.index)
            new = new.to_frame().T.infer_objects() if is_row else new
        table = read_table(new, "new", self.array_names)
        if table.is_array and self.array_names is None:
            raise DataError("new must be a frame, not an array: a formula selects columns by name")
        variables, sparse = self._read_variables(table)
        factors = self.factors if sparse is None else self.categorical_factors
        values, is_unknown = evaluate_factors(factors, variables, unseen)
        blocks = self.block_plan.build_blocks(values, len(table.index), sparse)
        if computed := self.block_plan.select_computed(blocks, self.names):
            rows = find_complete_rows(variables)
            if is_unknown is not None:
                rows = np.flatnonzero(~is_unknown) if rows is None else rows[~is_unknown[rows]]
            check_defined(computed, rows, table.index)
            check_no_infinities(computed, table.index)
        return EncodedRows(blocks, self._read_offset(table, offset), table.index)

    def restrict(self, term_indices: Iterable[int]) -> Encoder:
        """Return the encoder of the intercept and the selected terms, with unchanged coding."""
        layout = self.layout.restrict(term_indices)
        factors = {name: self.factors[name] for spec in layout.column_specs for name, _ in spec}
        return replace(self, layout=layout, factors=factors)

    def find_computed_variables(self) -> set[str]:
        """Return the inputs of the products and transforms."""
        specs = self.layout.column_specs
        factors = {name for j in self.block_plan.computed_columns for name, _ in specs[j]}
        return {name for factor in factors for name in self.factors[factor].coding.variables}

    @cached_property
    def _numeric_variables(self) -> tuple[str, ...]:
        return tuple([name for name in self.variables if name not in self.categorical_factors])

    def _read_variables(self, table: Table) -> tuple[Mapping[str, Values], SparseVariables | None]:
        """Return the imputed inputs. Those of a sparse table stay sparse, except factors."""
        sparse, categorical = table.sparse, self.categorical_factors
        variables = table.read_variables(
            self.variables if sparse is None else categorical, categorical
        )
        if not table.is_finite:
            check_no_infinities(variables, table.index)
        if sparse is not None:
            sparse = sparse.select(self._numeric_variables)
            raise_for_infinities(sparse.find_nonfinite_entries(), table.index)
        if (imputation := self.imputation) is not None:
            variables = imputation.add_missing_levels(imputation.fill_variables(variables))
            sparse = sparse and imputation.fill_sparse(sparse)
        return variables, sparse

    def _read_offset(self, table: Table, offset: object) -> Floats | None:
        argument = self._read_offset_argument(table, offset)
        if not self.offset_terms:
            return argument
        variables = table.read_variables(self.offset_variables, ())
        check_no_infinities(variables, table.index)
        columns = [evaluate_offset(term, variables, table.index) for term in self.offset_terms]
        return sum_offsets([*columns, argument])

    def _read_offset_argument(self, table: Table, offset: object) -> Floats | None:
        if not self.has_offset:
            if offset is not None and self.offset_terms:
                raise DataError("offset= was passed, but the formula computes the offset from new")
            if offset is not None:
                raise DataError("offset= was passed, but the model was fitted without one")
            return None
        if offset is None and (table.is_array or self.offset_name is None):
            raise DataError("the model has an offset, so pass offset= for the new rows too")
        name, values = table.read_argument(self.offset_name if offset is None else offset, "offset")
        check_no_infinities({name: values}, table.index)
        return np.array(as_numbers(values, name))
