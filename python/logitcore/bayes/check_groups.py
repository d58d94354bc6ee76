"""The groups of rows that a predictive check compares: levels, or bins of equal frequency."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore.data import text
from logitcore.data.rows import check_no_infinities
from logitcore.data.table import read_table
from logitcore.data.values import (
    MISSING,
    CategoricalColumn,
    Values,
    as_numbers,
    code_by_levels,
    read_labels,
    take,
)
from logitcore.errors import DataError
from logitcore.inference.population import TrainingPopulation
from logitcore.model import Model

MAX_GROUP_COUNT = 200
_MISSING_LABEL = "(missing)"


class RowGroups(NamedTuple):
    codes: Indices  # of the rows used, from 0 with none unused
    centres: Floats | None  # each bin's median; None for levels
    labels: Sequence[Hashable] = ()  # of the levels

    @property
    def group_count(self) -> int:
        return len(self.labels if self.centres is None else self.centres)


def bin_values(values: Floats, frequencies: Floats, bin_count: int) -> RowGroups:
    """Cut `values` into bins of about equal frequency, or one per value if there are few."""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= bin_count:
        return RowGroups(codes, distinct)
    totals = np.bincount(codes, frequencies)
    ends = totals.cumsum()
    bins = np.unique(((ends - totals / 2) / ends[-1] * bin_count).astype(int), return_inverse=True)[
        1
    ]
    bin_totals = np.bincount(bins, totals)
    return RowGroups(bins[codes], distinct[ends.searchsorted(bin_totals.cumsum() - bin_totals / 2)])


def group_by_variable(
    model: Model, by: object, data: object, frequencies: Floats, bin_count: int
) -> tuple[str, RowGroups]:
    """Return the name and the groups of `by`, a vector or a variable of `data` or of `model`."""
    name, values = _read_variable(model, by, data)
    if isinstance(values, CategoricalColumn):
        is_numeric = values.is_numeric and not (values.is_declared or values.is_boolean)
    else:
        is_numeric = values.dtype.kind != "b"
    if is_numeric and name not in _list_categorical_variables(model):
        numbers = as_numbers(values, name)
        check_no_infinities({name: numbers}, model.data.index)
        if (is_present := ~np.isnan(numbers)).all():
            return name, bin_values(numbers, frequencies, bin_count)
        if is_present.any():  # A missing value has no position, so the bins become levels.
            bins = bin_values(numbers[is_present], frequencies[is_present], bin_count)
            codes = np.full(len(numbers), bins.group_count)
            codes[is_present] = bins.codes
            medians = [f"{x:.4g}" for x in np.asarray(bins.centres)]
            return name, RowGroups(codes, None, [*medians, _MISSING_LABEL])
    labels = read_labels(values, name)
    levels = text.fit_levels(name, labels, is_declared=True)
    codes = code_by_levels(labels, levels).codes.astype(np.intp)
    if (is_missing := codes == MISSING).any():
        codes, levels = np.where(is_missing, len(levels), codes), (*levels, _MISSING_LABEL)
    if len(levels) > MAX_GROUP_COUNT:
        raise DataError(
            f"by= ({name!r}) has {len(levels):,} levels, and the limit is {MAX_GROUP_COUNT}; merge"
            " levels, or summarise them with statistic="
        )
    return name, RowGroups(codes, None, levels)


def _list_categorical_variables(model: Model) -> set[str]:
    factors = model.spec.encoder.categorical_factors.values()
    names = {x.coding.variables[0] for x in factors if x.expression is None}
    return names.union(*(term.grouping.variables for term in model.spec.random_terms))


def _read_variable(model: Model, by: object, data: object) -> tuple[str, Values]:
    if data is None:
        return TrainingPopulation.from_model(model, None).read_argument(by, "by")
    table, index = read_table(data, "data", model.spec.encoder.array_names), model.data.input_index
    has_labels = table.vector_index is not None
    if len(table.index) != len(index) or (has_labels and not table.index.equals(index)):
        raise DataError("data must have the rows that the model was fitted to, in the same order")
    name, values = table.read_argument(by, "by")
    return name, take(values, model.data.rows)
