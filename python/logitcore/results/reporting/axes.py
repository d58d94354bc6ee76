"""The predictors of a table: sets of factors that change together, and the points to compare."""

import ast
import re
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore._utils.report import format_list
from logitcore.data.values import CategoricalColumn
from logitcore.formula import Encoder
from logitcore.formula.factors import CategoricalFactor, Factor, NumericFactor
from logitcore.formula.names import match_name
from logitcore.formula.syntax import get_column_name, parse_expression
from logitcore.results.odds_ratios import find_basis_factors

type Labels = Mapping[Any, str]
type ComparedValues = Mapping[str, Sequence[float]]


@dataclass(frozen=True, eq=False)
class Axis:
    """A factor at its levels, a column at 0 and 1, or a variable at given values.

    A "nonlinear" axis is a variable with a power or a spline and no given values. It has no points.
    """

    name: str
    label: str
    kind: Literal["levels", "slope", "values", "nonlinear"]
    variables: tuple[str, ...]
    point_labels: Sequence[str] = ()
    reference: int = 0
    # Maps a factor's name and the index of one of its parts to that part's value at each point.
    evaluate_part: Callable[[str, int], Floats] = lambda *_: np.arange(2.0)

    @property
    def is_logical(self) -> bool:
        return tuple(self.point_labels[:2]) == ("False", "True")

    def describe_point(self, index: int) -> str:
        return f"{self.label} {'is' if self.is_logical else '='} {self.point_labels[index]}"


def respell_labels(labels: Labels, known_names: Collection[str]) -> Labels:
    """Add each key as `known_names` spell it, which can differ from the user's formula."""
    respelled: dict[Any, str] = {}
    for key, label in labels.items():
        name, *level = key if isinstance(key, tuple) and key else (key,)
        if (match := match_name(name, known_names)) is not None:
            respelled[(match, *level) if level else match] = label
    return respelled | dict(labels)


def build_axes(encoder: Encoder, labels: Labels, values: ComparedValues) -> dict[str, Axis]:
    """Return each factor's axis, by the factor's name."""
    axes: dict[str, Axis] = {}
    for variable, points in values.items():
        axis = _build_value_axis(encoder, variable, str(labels.get(variable, variable)), points)
        axes |= dict.fromkeys(_find_numeric_factors(encoder, variable), axis)
    nonlinear: dict[str, Axis] = {}
    for name, variable in find_basis_factors(encoder).items():
        label = str(labels.get(variable, labels.get(name, variable)))
        axis = Axis(variable, label, "nonlinear", (variable,))
        axes.setdefault(name, nonlinear.setdefault(variable, axis))
    for name, factor in encoder.factors.items():
        if name not in axes:
            axes[name] = _build_factor_axis(factor, labels)
    if (imputation := encoder.imputation) is not None:
        for variable, name in imputation.indicator_names.items():
            if name in axes and name not in labels:
                fill = imputation.fill_values[variable]
                text = f"{fill:.4g}" if isinstance(fill, float) else fill
                label = f"{labels.get(variable, variable)} missing (vs {text})"
                axes[name] = replace(axes[name], label=label)
    return axes


def _find_numeric_factors(encoder: Encoder, variable: str) -> dict[str, NumericFactor]:
    users = {k: f for k, f in encoder.factors.items() if variable in f.coding.variables}
    numeric = {
        name: factor
        for name, factor in users.items()
        if isinstance(factor, NumericFactor) and factor.coding.variables == (variable,)
    }
    if not users:
        known = format_list(encoder.variables)
        raise ValueError(f"values= names {variable!r}, but the model's variables are {known}")
    if others := [name for name in users if name not in numeric]:
        raise ValueError(
            f"values[{variable!r}] needs numeric terms of that variable alone, and the model has"
            f" {format_list(others)}; use estimate_contrast()"
        )
    return numeric


def _build_value_axis(encoder: Encoder, variable: str, label: str, values: Sequence[float]) -> Axis:
    points = np.asarray(values)
    if points.dtype.kind not in "iuf" or points.ndim != 1 or len(set(points)) < max(2, len(points)):
        raise ValueError(
            f"values[{variable!r}] must be at least two distinct numbers, the reference first,"
            f" not {values!r}"
        )
    factors, inputs = _find_numeric_factors(encoder, variable), {variable: points.astype(float)}
    parts = {name: factor.compute_value(inputs) for name, factor in factors.items()}
    if undefined := [name for name in parts if not np.isfinite(parts[name]).all()]:
        raise ValueError(f"{undefined[0]!r} is not finite at all of values[{variable!r}]")
    point_labels = [f"{point:.10g}" for point in points]
    return Axis(variable, label, "values", (variable,), point_labels, 0, lambda k, j: parts[k][j])


def _build_factor_axis(factor: Factor, labels: Labels) -> Axis:
    name, variables = factor.coding.name, factor.coding.variables
    label = _label_factor(factor, labels)
    if not isinstance(factor, CategoricalFactor):
        is_logical = factor.expression is not None and factor.expression.is_logical
        return Axis(
            name, label, "slope", variables, ("False", "True") if is_logical else ("0", "1")
        )

    def label_level(level: Hashable) -> str:
        keys = (name, level), (variables[0], level), f"{name}[T.{level}]", f"{name}[{level}]"
        return str(next((labels[key] for key in keys if key in labels), level))

    levels = factor.levels
    get_part = factor.make_column_getter(CategoricalColumn(np.arange(len(levels)), levels))
    point_labels, reference = list(map(label_level, levels)), factor.reference or 0
    return Axis(name, label, "levels", variables, point_labels, reference, lambda _, j: get_part(j))


def label_unselected_term(name: str, labels: Labels) -> str:
    """Return the user's label, or else `name` without C(). The encoder has no such term."""
    plain_name = re.sub(r"\bC\((\w+)(,[^()]*)?\)", r"\1", name)
    return str(labels.get(name, labels.get(plain_name, plain_name)))


def _label_factor(factor: Factor, labels: Labels) -> str:
    """Return the user's label, or else the factor's code without C() and I()."""
    name, variables = factor.coding.name, factor.coding.variables
    if name in labels:
        return str(labels[name])
    if factor.expression is None:
        return str(labels.get(variables[0], variables[0]))
    tree = parse_expression(factor.expression.code)
    match tree:
        case ast.Call(ast.Name("I"), [argument]):
            tree = argument
    return ast.unparse(_ColumnLabeller({x: str(labels.get(x, x)) for x in variables}).visit(tree))


class _ColumnLabeller(ast.NodeTransformer):
    def __init__(self, label_by_column: Mapping[str | None, str]) -> None:
        self._labels = label_by_column

    def visit(self, node: ast.AST) -> Any:
        label = self._labels.get(get_column_name(node))
        return super().visit(node) if label is None else ast.Name(label)
