"""Static checks that a saved expression has a bounded cost and all its stored summaries.

An expression that passes does a bounded amount of work per row for each node of its syntax tree.
"""

import ast
import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from logitcore.errors import DataError
from logitcore.formula.expression import Expression
from logitcore.formula.summaries import is_summary_name
from logitcore.formula.syntax import assign_node_keys, get_column_name, parse_expression
from logitcore.formula.usage import split_call
lazy from logitcore.formula.transforms import BASES, MAX_BASIS_COLUMNS

MAX_CODE_LENGTH = 100_000
_MAX_MACHINE_INTEGER = 2**63
# These return some of their operands' values, so text passes through them.
_SELECTORS = frozenset(
    {"I", "clip", "combine_first", "dropna", "fillna", "mask", "maximum", "minimum", "nan_to_num"}
    | {"replace", "where", "abs", "absolute", "fmax", "fmin"}
)
_NUMERIC_DTYPE = re.compile(r"(?i)(bool|boolean|u?int|float|double|[fiu](?=\d))\d{0,2}")
_ARITHMETIC: dict[type[ast.operator], Callable[[float, float], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: max,
    ast.BitOr: operator.add,  # an upper bound
}


@dataclass(frozen=True)
class _StaticValue:
    """The statically known properties of a node's value."""

    is_per_row: bool = False
    # Text, lists and Python's integers can grow without bound under * and **; floats cannot.
    is_object: bool = False
    is_basis: bool = False
    constant: float | None = None  # the value, if it is a known number
    is_integer: bool = False  # Such a constant may be one of Python's integers.


def check_cost(expression: Expression) -> None:
    tree = parse_expression(expression.code)
    if not _CostAnalyzer(expression, assign_node_keys(tree)).visit(tree).is_per_row:
        raise _make_error(tree, "uses no column")


def _make_error(node: ast.expr, problem: str) -> DataError:
    return DataError(
        f"in a saved formula, {ast.unparse(node)[:80]!r} {problem}; compute it as a column of the"
        " table, and fit again"
    )


@dataclass(frozen=True)
class _CostAnalyzer:
    expression: Expression
    keys: dict[ast.expr, int]
    values: dict[ast.expr, _StaticValue] = field(default_factory=dict)

    def visit(self, node: ast.expr) -> _StaticValue:
        if node not in self.values:
            self.values[node] = self._analyze_node(node)
        return self.values[node]

    def _analyze_node(self, node: ast.expr) -> _StaticValue:
        if (name := get_column_name(node)) is not None:
            inputs = self.expression.inputs
            return _StaticValue(name in inputs, is_object=inputs.get(name) is not None)
        if (key := self.keys.get(node)) in self.expression.summaries:  # The code is not run.
            return _analyze_constant(self.expression.summaries[key])
        match node:
            case ast.Constant(literal):
                return _analyze_constant(literal)
            case ast.Attribute():  # a constant of NumPy
                return _StaticValue()
            case ast.UnaryOp(op, operand):
                value = self.visit(operand)
                is_negated = isinstance(op, ast.USub) and value.constant is not None
                return replace(value, constant=-(value.constant or 0)) if is_negated else value
            case ast.BinOp():
                return self._visit_arithmetic(node)
            case ast.Compare(left, _, others):
                return _StaticValue(self._is_any_per_row([left, *others]))
            case ast.List(items) | ast.Tuple(items):
                if any(isinstance(item, ast.List | ast.Tuple) for item in items):
                    raise _make_error(node, "has nested lists")
                return _StaticValue(self._is_any_per_row(items), is_object=True)
            case ast.Call():
                return self._visit_call(node)
        raise _make_error(node, "selects rows outside a summary")

    def _is_any_per_row(self, nodes: list[ast.expr]) -> bool:
        values = [self.visit(node) for node in nodes]  # Every node must be checked.
        return any(value.is_per_row for value in values)

    def _visit_arithmetic(self, node: ast.BinOp) -> _StaticValue:
        left, right = self.visit(node.left), self.visit(node.right)
        is_object = left.is_object or right.is_object
        if type(node.op) not in _ARITHMETIC or (is_object and not isinstance(node.op, ast.Add)):
            raise _make_error(node, "is not arithmetic on numbers")
        if left.constant is None or right.constant is None:
            is_per_row = left.is_per_row or right.is_per_row
            return _StaticValue(is_per_row, is_object, left.is_basis or right.is_basis)
        try:
            constant = float(_ARITHMETIC[type(node.op)](left.constant, right.constant))
        except ArithmeticError, TypeError:
            constant = math.inf
        if not math.isfinite(constant):
            raise _make_error(node, "is not a finite number")
        return _StaticValue(constant=constant, is_integer=left.is_integer and right.is_integer)

    def _visit_call(self, node: ast.Call) -> _StaticValue:
        name, operands = split_call(node)
        arguments = operands[: len(operands) - len(node.keywords)]
        keywords = {keyword.arg: keyword.value for keyword in node.keywords}
        if name == "isin":  # Its candidates may be tuples, and are never broadcast.
            arguments[1:] = [x for x in arguments[1:] if not _is_literal(x)]
        values = [self.visit(x) for x in (*arguments, *keywords.values())]
        if not any(value.is_per_row for value in values):
            raise _make_error(node, "has no stored summary")

        if name in BASES:
            widths = [keywords.get("df"), keywords.get("degree"), *arguments[1:2]]
            widths += arguments[3:4] if name == "bs" else []
            if any(x and (self.visit(x).constant or 0) > MAX_BASIS_COLUMNS for x in widths):
                raise _make_error(node, f"has more than {MAX_BASIS_COLUMNS} columns")
            if any(value.is_basis for value in values):
                raise _make_error(node, "applies a basis to another basis")
            return _StaticValue(True, is_basis=True)
        if is_summary_name(name) or name.removeprefix("nan") in ("max", "min", "mode"):
            # Only a summary across columns has a value per row.
            is_row_wise = isinstance(arguments[0], ast.List | ast.Tuple) or "axis" in keywords
            if not is_row_wise or "keepdims" in keywords or any(v.is_per_row for v in values[1:]):
                raise _make_error(node, "has no stored summary")
            items = getattr(arguments[0], "elts", arguments[:1])
            return _StaticValue(True, any(self.visit(item).is_object for item in items))
        if name == "astype":
            dtype = ast.unparse([*arguments, *keywords.values()][-1]).strip("'")
            if not re.fullmatch(r"[A-Za-z]+\d{0,2}", dtype):
                raise _make_error(node, "casts to an unsupported dtype")
            return _StaticValue(True, not _NUMERIC_DTYPE.fullmatch(dtype), values[0].is_basis)
        is_object = any(
            v.is_object or v.is_integer * abs(v.constant or 0) >= _MAX_MACHINE_INTEGER
            for v in values
        )
        if name in ("power", "square") and any(v.is_object for v in values):
            raise _make_error(node, "is not arithmetic on numbers")
        return _StaticValue(True, is_object and name in _SELECTORS, any(v.is_basis for v in values))


def _analyze_constant(value: object) -> _StaticValue:
    if isinstance(value, int | float | np.number | np.bool_):
        return _StaticValue(constant=float(value), is_integer=not isinstance(value, float))
    is_numeric_array = isinstance(value, np.ndarray | pd.Series) and value.dtype.kind in "biuf"
    return _StaticValue(is_object=value is not None and not is_numeric_array)


def _is_literal(node: ast.expr) -> bool:
    return set(map(type, ast.walk(node))) <= {ast.Constant, ast.List, ast.Tuple, ast.Load}
