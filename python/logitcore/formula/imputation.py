"""The treatment of missing predictors under `missing="indicator"`. See docs/data.md."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore.data.rows import is_missing
from logitcore.data.sparse import SparseVariables
from logitcore.data.values import (
    MISSING_LEVEL,
    CategoricalColumn,
    Values,
    as_labels,
    as_numbers,
    fill_labels,
    read_labels,
    take,
)
from logitcore.errors import DataError
from logitcore.formula.design_spec import DesignSpec, FactorSpec
from logitcore.formula.expression import TrainingRows
from logitcore.formula.layout import TermGroups
from logitcore.formula.summaries import compute_quantiles

MISSING_CHOICES = ("drop", "indicator")
# A sparse column with a smaller fraction of stored entries has the median 0.
_MIN_STORED_FRACTION = 0.25


@dataclass(frozen=True, slots=True, eq=False)
class Imputation:
    """Completes the input variables before the factors are computed from them."""

    factor_variables: tuple[str, ...]  # Their missing values become the level MISSING_LEVEL.
    fill_values: Mapping[str, Hashable]  # for the other variables
    indicated_variables: tuple[str, ...]  # the filled variables that are incomplete in training

    @classmethod
    def fit(
        cls,
        names: Collection[str],
        specs: Collection[FactorSpec],
        variables: Mapping[str, Values],
        sparse: SparseVariables | None,
        training: TrainingRows,
    ) -> Self:
        """Fit the variables in `names` that `specs` use."""
        used_as_factor: dict[str, set[bool]] = {}
        for spec in specs:
            for name in spec.variables:
                if name in names and name in variables:
                    is_factor = not spec.code and spec.has_levels(variables[name])
                    used_as_factor.setdefault(name, set()).add(is_factor)
        factor_variables, fill_values, indicated = [], {}, []
        for name, uses in used_as_factor.items():
            if uses == {True}:
                factor_variables.append(name)
                continue
            values = take(variables[name], training.rows)
            values = as_labels(values) if True in uses else values
            if training.whole_table is None:
                fill_values[name] = _compute_fill_value(values, name, training.frequencies)
            else:
                fill_values[name] = training.whole_table.get_fill_value(name, values)
            indicated += [name] * bool(is_missing(values).any())
        if sparse is not None:
            if training.rows is not None:
                sparse = replace(sparse, matrix=sparse.matrix[training.rows])
            fill_values |= _compute_sparse_medians(sparse, training.frequencies)
            indicated += sparse.find_incomplete_columns()
        return cls(tuple(factor_variables), fill_values, tuple(indicated))

    @property
    def indicator_names(self) -> dict[str, str]:
        """The name of each variable's missing indicator, which is itself a variable."""
        return {name: f"{name}[missing]" for name in self.indicated_variables}

    def fill_variables(self, variables: Mapping[str, Values]) -> dict[str, Values]:
        """Return `variables` with their fill values and indicators."""
        filled, indicator_names = dict(variables), self.indicator_names
        for name in variables.keys() & self.fill_values.keys():
            values, fill_value = variables[name], self.fill_values[name]
            is_absent = is_missing(values)
            if name in indicator_names:
                filled[indicator_names[name]] = is_absent
            if not is_absent.any():
                continue
            if isinstance(values, CategoricalColumn) and not values.levels:
                values = as_numbers(values, name)
            if isinstance(values, np.ndarray) and isinstance(fill_value, int | float):
                filled[name] = np.where(is_absent, fill_value, values)
            else:
                filled[name] = fill_labels(as_labels(values), fill_value)
        return filled

    def fill_sparse(self, sparse: SparseVariables) -> SparseVariables:
        fill_values = np.array([self.fill_values[name] for name in sparse.names], dtype=float)
        names = self.indicator_names
        return sparse.fill_missing(fill_values, {k: names[k] for k in sparse.names if k in names})

    def add_missing_levels(self, variables: Mapping[str, Values]) -> dict[str, Values]:
        """Return `variables` with MISSING_LEVEL for the missing values of the factors."""
        return dict(variables) | {
            name: fill_labels(read_labels(variables[name], name), MISSING_LEVEL)
            for name in self.factor_variables
            if name in variables and is_missing(variables[name]).any()
        }

    def add_indicators(
        self, design: DesignSpec, groups: TermGroups
    ) -> tuple[DesignSpec, TermGroups]:
        """Add each indicator to its variable's main effect, or else to its simplest term."""
        if not (indicator_names := self.indicator_names):
            return design, groups
        variables_by_factor = {spec.name: spec.variables for spec in design.factors}
        variables_by_term = {
            term: dict.fromkeys(name for factor in term for name in variables_by_factor[factor])
            for term in design.terms
        }
        used = set().union(*variables_by_term.values())
        if duplicate := next(filter(used.__contains__, indicator_names.values()), None):
            raise DataError(
                f"missing='indicator' adds the column {duplicate!r}, which the model already has;"
                " rename that column"
            )
        pending, indicators = dict(indicator_names), {}
        for term, names in sorted(
            variables_by_term.items(), key=lambda item: (len(item[1]), item[0] != tuple(item[1]))
        ):
            indicators[term] = [pending.pop(name) for name in names if name in pending]

        members = {name: list(names) for name, names in groups}
        group_by_member = {member: name for name, names in groups for member in names}
        for term in filter(indicators.get, design.terms):
            name = ":".join(term)
            members.setdefault(group_by_member.get(name, name), [name]).extend(indicators[term])
        terms = [x for term in design.terms for x in (term, *zip(indicators[term], strict=True))]
        specs = {spec.name: spec for spec in design.factors}
        specs |= {name: FactorSpec(name, (name,)) for name in indicator_names.values()}
        factors = {name: specs[name] for term in terms for name in term}
        design = replace(design, terms=tuple(terms), factors=tuple(factors.values()))
        return design, tuple((name, tuple(names)) for name, names in members.items())


def find_imputed_variables(design: DesignSpec) -> frozenset[str]:
    """Return the predictors, except in the outcome, offsets or code that handles missing values."""
    excluded = set(design.outcome.variables if design.outcome else ())
    excluded.update(x for spec in design.factors if spec.optional_variables for x in spec.variables)
    excluded.update(name for spec in design.offsets for name in spec.variables)
    return frozenset(name for spec in design.factors for name in spec.variables) - excluded


def _compute_fill_value(values: Values, name: str, frequencies: Floats | None) -> Any:
    """Return the median of numbers or the most frequent label, or 0 if all are missing."""
    if not (is_present := ~is_missing(values)).any():
        return 0.0
    if frequencies is not None:
        frequencies = frequencies[is_present]
    if isinstance(values, CategoricalColumn):
        return values.levels[np.bincount(values.codes[is_present], frequencies).argmax()]
    if frequencies is not None:  # Weights with a mean below 1 cannot be row counts.
        frequencies = frequencies / min(1.0, float(frequencies.mean()))
    return float(compute_quantiles(as_numbers(values, name)[is_present], 0.5, frequencies))


def _compute_sparse_medians(sparse: SparseVariables, frequencies: Floats | None) -> dict[str, Any]:
    matrix = sparse.matrix
    weights = np.ones(matrix.shape[0]) if frequencies is None else frequencies
    stored = np.bincount(matrix.indices, weights.repeat(np.diff(matrix.indptr)))
    medians = dict.fromkeys(sparse.names, 0.0)
    for index in np.flatnonzero(stored >= _MIN_STORED_FRACTION * weights.sum()).tolist():
        name = sparse.names[index]
        medians[name] = _compute_fill_value(sparse.expand_column(index), name, frequencies)
    return medians
