"""The variables that an effect sets, their values, and the labels of the resulting table."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.report import format_list, format_values
from logitcore.data.rows import find_nonfinite_rows
from logitcore.data.table import read_vector
from logitcore.data.values import CategoricalColumn, Values, align_levels, as_numbers, match_levels
from logitcore.errors import DataError
from logitcore.formula import Encoder
from logitcore.formula.counterfactual import (
    ColumnValues,
    CounterfactualEncoder,
    find_variable_columns,
    select_columns,
)
from logitcore.formula.effects import IndicatorSet
from logitcore.formula.names import match_name

BINARY_VALUES = (0, 1)
_TEXT_DTYPE = pd.Index([""]).dtype


class Axis(NamedTuple):
    """Some levels of a table's index, with the code of each level's label in each entry."""

    names: list[str]
    labels: list[Sequence[Hashable]]
    codes: Indices  # shaped (level, entry)

    @classmethod
    def from_labels(cls, name: str, labels: Sequence[Hashable]) -> Axis:
        return cls([name], [labels], np.arange(len(labels))[None])

    @property
    def size(self) -> int:
        return len(self.codes.T)


def multiply_axes(axes: Iterable[Axis]) -> Axis:
    """Return all combinations of the entries of `axes`. The last varies fastest."""
    product = Axis([], [], np.empty((0, 1), dtype=np.intp))
    for axis in axes:
        codes = [product.codes.repeat(axis.size, axis=1), np.tile(axis.codes, product.size)]
        product = Axis(product.names + axis.names, product.labels + axis.labels, np.vstack(codes))
    return product


def build_index(axes: Sequence[Axis]) -> pd.Index:
    names, labels, codes = multiply_axes(axes) if len(axes) > 1 else axes[0]
    levels: list[Any] = list(map(_build_index_level, names, labels, strict=True))
    if len(levels) == 1:
        return cast("pd.Index", levels[0])
    return pd.MultiIndex(levels, list(codes), names=names, verify_integrity=False)


def _build_index_level(name: str, labels: Sequence[Hashable]) -> pd.Index:
    """pandas takes four times as long if it has to infer the string dtype."""
    dtype: Any = _TEXT_DTYPE if all(isinstance(label, str) for label in labels) else None
    return cast("pd.Index", pd.Index(list(labels), dtype, name=name, tupleize_cols=False))


class Setting(NamedTuple):
    """The values that a variable takes in turn."""

    name: str
    labels: list[Hashable]  # as the caller wrote them
    values: Values
    is_scalar: bool = False  # If so, the table's index has no level for it.

    @classmethod
    def from_labels(cls, name: str, labels: list[Hashable], argument: str) -> Setting:
        if not labels:
            raise ValueError(f"{argument} must hold at least one value")
        values = read_vector(labels, argument)
        if find_nonfinite_rows({name: values}):
            raise ValueError(f"{argument} must not hold a missing or infinite value")
        if len(set(labels)) < len(labels):
            raise ValueError(f"{argument} repeats a value: {format_values(labels)}")
        return cls(name, labels, values)

    @property
    def axis(self) -> Axis:
        return Axis.from_labels(self.name, self.labels)


def list_labels(values: Any) -> list[Hashable]:
    """Return a scalar, or the entries of a vector, as a list of Python objects."""
    if isinstance(values, set | frozenset | Mapping):
        raise ValueError(
            f"values must be a scalar or a sequence, whose order matters, not {values!r}"
        )
    if hasattr(values, "to_numpy"):
        values = values.to_numpy()
    if isinstance(values, np.ndarray):
        values = np.atleast_1d(values.squeeze())
    return list(map(_convert_label, values if pd.api.types.is_list_like(values) else [values]))


def _convert_label(value: Any) -> Hashable:
    if isinstance(value, np.datetime64):
        return pd.Timestamp(value)
    if not isinstance(value, Hashable):
        raise ValueError(f"each value must be a number or a label, not {value!r}")
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


class VariableResolver:
    """Reads the arguments that name a model's variables and their values."""

    def __init__(
        self,
        encoder: Encoder,
        indicator_sets: Sequence[IndicatorSet] | None,
        omitted_names: Collection[str],
    ) -> None:
        """`indicator_sets` is None without the rows. Selection dropped `omitted_names`."""
        self.encoder = encoder
        self._indicator_sets = indicator_sets
        self._omitted_names = omitted_names

    def resolve_name(self, name: object, argument: str) -> str:
        """Return the variable that is named directly, or as a factor such as ``C(g)``."""
        encoder = self.encoder
        if not isinstance(name, str):
            raise ValueError(f"{argument} must be the name of a variable, not {name!r}")
        if variable := match_name(name, encoder.all_variables):
            return variable
        if factor := encoder.factors.get(match_name(name, encoder.factors) or ""):
            if factor.expression is None and factor.coding.variables[0] in encoder.variables:
                return factor.coding.variables[0]
            raise ValueError(
                f"{argument} must be a variable, but {name!r} is a transform. Name one of"
                f" {format_values(factor.coding.variables)}, with values in its own units"
            )
        if match_name(name, self._omitted_names):
            raise ValueError(f"{name!r} was not selected, so it has no effect in this fit")
        raise ValueError(
            f"{argument} must be a variable of the model, not {name!r}; it has"
            f" {format_list(encoder.all_variables) or 'none'}"
        )

    def list_levels(self, name: str) -> Sequence[Hashable] | None:
        """Return a variable's levels, or None if it is numeric."""
        for factor in self.encoder.factors.values():
            if factor.expression is not None:
                if levels := factor.expression.inputs.get(name):
                    return levels
            elif factor.coding.variables == (name,) and hasattr(factor, "levels"):
                return tuple(factor.levels)
        return next((term.inputs[name] for term in self.encoder.find_offset_terms([name])), None)

    def is_transformed(self, name: str) -> bool:
        """Whether a variable is an input of a transform or of an offset() term."""
        expressions = [factor.expression for factor in self.encoder.factors.values()]
        return any(name in x.inputs for x in (*expressions, *self.encoder.offset_terms) if x)

    def read_values(self, name: str, values: object) -> Setting:
        if values is None and (levels := self.list_levels(name)):
            return Setting(
                name, list(levels), CategoricalColumn(np.arange(len(levels)), tuple(levels))
            )
        labels = list_labels(BINARY_VALUES if values is None else values)
        return self._read_setting(name, labels, "values")

    def read_comparison(self, name: str, values: object, reference: object) -> Setting:
        """Return the reference, followed by the values that are compared with it."""
        levels, labels = self.list_levels(name), self.read_values(name, values).labels
        if reference is None:
            if len(labels) == 1 and values is not None:
                known = tuple(levels or BINARY_VALUES)
                if (label := align_levels(labels, known)[0]) == known[0] or not (
                    levels or label == 1
                ):
                    raise ValueError(f"one value of {name!r} needs reference=, to compare it with")
                labels = [known[0], *labels]
        elif len(references := list_labels(reference)) != 1:
            raise ValueError(f"reference must be one value, not {reference!r}")
        else:
            self._read_setting(name, references, "reference")
            if values is None:
                matched = align_levels(references, tuple(labels))
                labels = [label for label in labels if label not in matched]
            labels = references + labels
        if len(labels) < 2:
            raise ValueError(f"{name!r} has only the level {labels[0]!r}, so it has no effect")
        return Setting(name, labels, read_vector(labels, "values"))

    def read_fixed(self, at: object, varied: Collection[str]) -> list[Setting]:
        """Read ``at=``. The variables `varied` cannot be in it."""
        if at is None:
            return []
        if not isinstance(at, Mapping):
            raise ValueError(f"at must be a dict from variables to values, not {at!r}")
        settings: dict[str, Setting] = {}
        for key, values in at.items():
            is_used = match_name(key, self.encoder.all_variables)
            if not is_used and match_name(key, self._omitted_names):
                continue
            if (name := self.resolve_name(key, "a key of at")) in (*varied, *settings):
                raise ValueError(f"at sets {name!r}, whose values are already given")
            setting = self._read_setting(name, list_labels(values), f"at[{key!r}]")
            settings[name] = setting._replace(is_scalar=not pd.api.types.is_list_like(values))
        return list(settings.values())

    def list_interacting(self, names: Collection[str]) -> list[str]:
        """Return the other variables in the columns and offsets that use any of `names`."""
        columns = select_columns(self.encoder, find_variable_columns(self.encoder, names))
        inputs = [name for term in self.encoder.find_offset_terms(names) for name in term.inputs]
        return [name for name in dict.fromkeys([*columns.variables, *inputs]) if name not in names]

    def complete_values(self, values: Mapping[str, Values]) -> dict[str, Values]:
        """Add the variables that `values` imply: exclusive indicators, and missingness."""
        completed = dict(values)
        for group in self._find_indicator_sets(values):
            total = sum(as_numbers(values[name], name) for name in group.names if name in values)
            for name in group.names:
                completed.setdefault(name, (1 - np.asarray(total)) * (name == group.reference))
            if group.reference in values and np.any(total != 1):
                raise ValueError(
                    f"{format_values(group.names)} code one factor, whose level is undefined where"
                    f" {group.reference!r} is 0; set another of them to 1 instead"
                )
        if (imputation := self.encoder.imputation) is None:
            return completed
        return imputation.fill_variables(completed)

    def _read_setting(self, name: str, labels: list[Hashable], argument: str) -> Setting:
        """Check each argument alone: one text label would convert those of another to text."""
        setting = Setting.from_labels(name, labels, argument)
        if levels := self.list_levels(name):
            match_levels(setting.values, tuple(levels), name)
        else:
            as_numbers(setting.values, name)
        return setting

    def _find_indicator_sets(self, names: Collection[str]) -> list[IndicatorSet]:
        if self._indicator_sets is not None:
            return [x for x in self._indicator_sets if not set(x.names).isdisjoint(names)]
        encoder = self.encoder
        for term in encoder.terms:
            members = [encoder.names[j] for j in term.columns] if len(term.columns) > 1 else []
            unset = [name for name in members if name not in names]
            if 0 < len(unset) < len(members) and set(members) <= set(encoder.variables):
                raise ValueError(
                    f"the columns of the term {term.name!r} may code one factor, which a loaded"
                    " result cannot tell, nor that of a partitioned table; give"
                    f" {format_values(unset)} in at="
                )
        return []


def set_variables(encoder: CounterfactualEncoder, values: Mapping[str, Values]) -> ColumnValues:
    """Return the columns that use `values`. Raise DataError if one is undefined there."""
    columns, undefined = encoder.set_variables_checked(values)
    if undefined:
        raise _build_undefined_error(undefined, values)
    return columns


def compute_changed_offset(
    encoder: CounterfactualEncoder, values: Mapping[str, Values]
) -> Floats | None:
    """Return the sum of the offset() terms that use `values`, or None if there are none."""
    if not (terms := encoder.encoder.find_offset_terms(values)):
        return None
    if not np.isfinite(offset := encoder.sum_offset_terms(terms, values)).all():
        raise _build_undefined_error([term.name for term in terms], values)
    return offset


def _build_undefined_error(names: Sequence[str], variables: Iterable[str]) -> DataError:
    return DataError(
        f"{format_values(names)} is undefined or infinite at the requested values of"
        f" {format_values(list(variables))}"
    )
