"""The rows that tables and forest plots share. Each is a contrast of the design columns.

A row is a difference of the linear predictor between points of its axes, with every interacting
axis at its reference point. Its meaning therefore does not depend on the coding of the factors.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore._utils.report import format_list
from logitcore.formula import Encoder
from logitcore.formula.layout import ColumnSpec
from logitcore.results.reporting.axes import (
    Axis,
    ComparedValues,
    Labels,
    build_axes,
    respell_labels,
)

TIMES = " \N{MULTIPLICATION SIGN} "

type Contrast = Mapping[int, float]  # the nonzero weights, by index


class Row(NamedTuple):
    label: str  # empty for a slope
    contrast: Contrast | None  # None for a reference row


class _Roles(NamedTuple):
    """The axes whose points are compared, and the factors within whose levels they are."""

    compared: tuple[Axis, ...]
    nesting: tuple[Axis, ...] = ()


@dataclass(frozen=True, eq=False)
class Section:
    """A main effect or an interaction."""

    label: str
    axes: tuple[Axis, ...]  # the compared ones
    is_nested: bool  # within the levels of other factors
    columns: list[int]  # its own design columns
    terms: list[int]  # those that own `columns`
    rows: list[Row]  # empty if an involved axis is nonlinear
    condition: str  # under which the rows hold, or the reason why there are none
    tested_columns: list[int]  # all that its rows can depend on

    @property
    def is_main_effect(self) -> bool:
        return len(self.axes) == 1 and not self.is_nested


def build_sections(encoder: Encoder, labels: Labels, values: ComparedValues) -> list[Section]:
    labels = respell_labels(labels, {*encoder.factors, *(term.name for term in encoder.terms)})
    builder = _SectionBuilder(encoder, build_axes(encoder, labels, values), labels)
    return list(builder.generate_sections())


class _SectionBuilder:
    def __init__(self, encoder: Encoder, axes: Mapping[str, Axis], labels: Labels) -> None:
        self._labels = labels
        self._encoder, self._axes, self._specs = encoder, axes, encoder.layout.column_specs
        self._column_axes = [dict.fromkeys(axes[name] for name, _ in x) for x in self._specs]
        self._columns_by_axis: dict[Axis, list[int]] = defaultdict(list)
        for j, column_axes in enumerate(self._column_axes):
            for axis in column_axes:
                self._columns_by_axis[axis].append(j)
        self._axes_by_variable: dict[str, list[Axis]] = defaultdict(list)
        for axis in self._columns_by_axis:
            for variable in axis.variables:
                self._axes_by_variable[variable].append(axis)

    def generate_sections(self) -> Iterator[Section]:
        term_by_column = {j: k for k, term in enumerate(self._encoder.terms) for j in term.columns}
        groups: dict[object, tuple[_Roles, list[int]]] = {}
        for j in term_by_column:
            for roles in self._assign_roles(self._specs[j]):
                groups.setdefault(tuple(map(frozenset, roles)), (roles, []))[1].append(j)
        for roles, columns in groups.values():
            yield self._build_section(roles, columns, sorted({term_by_column[j] for j in columns}))

    def _assign_roles(self, spec: ColumnSpec) -> list[_Roles]:
        """A factor that has a column for each of its levels nests the others."""
        factors = self._encoder.categorical_factors
        nesting = tuple(
            self._axes[k] for k, part in spec if k in factors and part < len(factors[k].levels)
        )
        axes = dict.fromkeys(self._axes[name] for name, _ in spec)
        if compared := tuple(axis for axis in axes if axis not in nesting):
            return [_Roles(compared, nesting)]
        # Without an intercept, the columns are the cells' own intercepts.
        return [_Roles((axis,), nesting[:index]) for index, axis in enumerate(nesting)]

    def _build_section(self, roles: _Roles, columns: list[int], terms: list[int]) -> Section:
        compared, nesting = roles
        own = (*compared, *nesting)
        involved = [
            j
            for j in min((self._columns_by_axis[axis] for axis in compared), key=len)
            if all(axis in self._column_axes[j] for axis in compared)
        ]
        partners = list({x: 0 for j in involved for x in self._column_axes[j] if x not in own})
        label = TIMES.join(axis.label for axis in compared)
        if nesting:
            label += f" within {TIMES.join(axis.label for axis in nesting)}"
        if len(own) > 1 and ":" in (name := self._encoder.terms[terms[0]].name):
            label = str(self._labels.get(name, label))
        if any(axis.kind == "nonlinear" for axis in (*compared, *partners)):
            reasons = ["nonlinear"] * any(axis.kind == "nonlinear" for axis in compared)
            reasons += [f"varies with {format_list([x.label for x in partners])}"] * bool(partners)
            rows, condition, tested = [], ", ".join(reasons), involved
        else:
            rows = self._build_rows(roles, involved)
            condition = self._describe_condition(own, partners)
            tested = sorted({*columns, *(j for row in rows for j in row.contrast or ())})
        return Section(label, compared, bool(nesting), columns, terms, rows, condition, tested)

    def _describe_condition(self, own: Sequence[Axis], partners: Sequence[Axis]) -> str:
        """Name the interacting axes' points, and the other functions of the same variables."""
        related = {
            other: None
            for variable in dict.fromkeys(name for axis in own for name in axis.variables)
            for other in self._axes_by_variable[variable]
            if other not in own and other not in partners
        }
        conditions = [axis.describe_point(axis.reference) for axis in partners]
        conditions += [f"{axis.label} is fixed" for axis in related]
        return f"where {format_list(conditions)}" if conditions else ""

    def _build_rows(self, roles: _Roles, involved: list[int]) -> list[Row]:
        compared, nesting = roles
        own = (*nesting, *compared)
        contrasts: dict[tuple[int, ...], dict[int, float]] = defaultdict(dict)
        for j in involved:
            vectors = self._evaluate_column(j)
            weight = math.prod(v[axis.reference] for axis, v in vectors.items() if axis not in own)
            if not weight:
                continue
            changes = [vectors.get(axis, np.ones(len(axis.point_labels))) for axis in nesting]
            changes += [vectors[axis] - vectors[axis][axis.reference] for axis in compared]
            for point in itertools.product(*(np.flatnonzero(x).tolist() for x in changes)):
                factors = map(np.ndarray.item, changes, point, strict=True)
                contrasts[point][j] = weight * math.prod(factors)

        has_reference_row = len(own) == 1 and own[0].kind != "slope"
        rows = []
        for point in itertools.product(*(range(len(axis.point_labels)) for axis in own)):
            indices = dict(zip(own, point, strict=True))
            is_reference = any(indices[axis] == axis.reference for axis in compared)
            if has_reference_row or not is_reference:
                contrast = None if is_reference else contrasts[point]
                rows.append(Row(_label_point(roles, indices), contrast))
        return rows

    def _evaluate_column(self, index: int) -> dict[Axis, Floats]:
        """Return, for each axis of a column, the product of its parts at each of its points."""
        vectors: dict[Axis, Floats] = {}
        for name, part in self._specs[index]:
            axis = self._axes[name]
            vectors[axis] = vectors.get(axis, 1.0) * axis.evaluate_part(name, part)
        return vectors


def _label_point(roles: _Roles, indices: Mapping[Axis, int]) -> str:
    def label_level(axis: Axis) -> str:
        reference = f" vs {axis.point_labels[axis.reference]}" if roles.nesting else ""
        return axis.point_labels[indices[axis]] + reference

    levels = TIMES.join(label_level(axis) for axis in roles.compared if axis.kind != "slope")
    groups = [axis.describe_point(indices[axis]) for axis in roles.nesting]
    return ", ".join(filter(None, [levels, *groups]))
