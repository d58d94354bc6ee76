"""Translation of a factor's fitted code to plain NumPy, with its training state as constants."""

import ast
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore.formula.expression import Expression
from logitcore.formula.piecewise_polynomials import (
    PiecewiseBasis,
    convert_polynomial,
    convert_spline,
)
from logitcore.formula.syntax import assign_node_keys, get_column_name, parse_expression
lazy from logitcore.formula import transforms

_NUMPY_FUNCTIONS = ("abs", "exp", "exp2", "log", "log2", "log10", "round", "sqrt")
_SCALING_FUNCTIONS = ("center", "scale", "standardize")
_LOGICAL_OPERATORS = (ast.BitAnd, ast.BitOr, ast.Invert)


def format_literal(value: object) -> str:
    """Return Python source for a number, a string or a container of them."""
    match value:
        case pd.Series():
            return f"pd.Series({format_literal(value.tolist())}, {format_literal([*value.index])})"
        case np.ndarray() if value.ndim:
            return f"np.array({format_literal(value.tolist())})"
        case np.ndarray() | np.generic():
            return format_literal(value.item())
        case list() | tuple():
            return f"[{', '.join(map(format_literal, value))}]"
        case float() if not np.isfinite(value):
            return f"{'-' * (value < 0)}np.{abs(value)}"
        case pd.Interval():
            return f"pd.Interval({format_literal([value.left, value.right, value.closed])[1:-1]})"
        case pd.Timestamp() | pd.Timedelta() | pd.Period():
            return f"pd.{value!r}"
    return repr(value)


class SourceTranslator(ast.NodeTransformer):
    """Translates one expression. `get_identifier` gives the identifier of an input column."""

    def __init__(self, expression: Expression, get_identifier: Callable[[str], str]) -> None:
        self._expression, self._get_identifier = expression, get_identifier
        tree = parse_expression(expression.code)
        self._keys = assign_node_keys(tree)
        while _get_function_name(tree) == "I":
            assert isinstance(tree, ast.Call)
            tree = tree.args[0]
        self._tree = tree

    @property
    def is_basis(self) -> bool:
        return _get_function_name(self._tree) in transforms.BASES

    def translate(self) -> str:
        """Return the source of a single column, in parentheses unless it needs none."""
        return _format_operand(self.visit(self._tree))

    def translate_basis(self) -> tuple[str, PiecewiseBasis]:
        """Return the source of a basis's argument, and the basis."""
        call, name = self._tree, _get_function_name(self._tree)
        assert isinstance(call, ast.Call)
        state = self._expression.states.get(self._keys[call], {})
        arguments = list(map(self._evaluate_constant, call.args[1:]))
        keywords = {str(x.arg): self._evaluate_constant(x.value) for x in call.keywords}
        signature = inspect.signature(transforms.NAMESPACE[name])
        options = signature.bind_partial(None, *arguments).arguments | keywords
        transform = transforms.bind_state(name, state, None)

        def evaluate(points: Floats) -> Floats:
            basis = transforms.split_columns(transform(points, *arguments, **keywords))
            assert basis is not None
            return np.column_stack(basis[1])

        argument = _format_operand(self.visit(call.args[0]))
        if name == "poly":
            return argument, convert_polynomial(state, int(options.get("degree", 1)))
        return argument, convert_spline(name, evaluate, state, options)

    def visit(self, node: ast.AST) -> Any:
        if not isinstance(node, ast.expr):
            return super().visit(node)
        if (key := self._keys.get(node)) in self._expression.summaries:
            assert key is not None
            return _parse_source(format_literal(self._expression.summaries[key]))
        if (name := get_column_name(node)) in self._expression.inputs:
            assert name is not None
            return ast.Name(self._get_identifier(name))
        return super().visit(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = _get_function_name(node)
        if name in transforms.BASES:
            raise make_unprintable_error(self._expression.name)
        if not name:
            node.func = self.visit(node.func)
        node.args = list(map(self.visit, node.args))
        node.keywords = list(map(self.visit, node.keywords))
        if name == "I":
            return node.args[0]
        if name == "exp10":
            return ast.BinOp(ast.Constant(10.0), ast.Pow(), node.args[0])
        if name in _NUMPY_FUNCTIONS:
            node.func = ast.Attribute(ast.Name("np"), name)
        if name not in _SCALING_FUNCTIONS:
            return node
        result, state = node.args[0], self._expression.states[self._keys[node]]
        for operator, constant in (ast.Sub(), state["center"]), (ast.Div(), state["scale"]):
            if constant is not None:
                result = ast.BinOp(result, operator, _parse_source(format_literal(constant)))
        return result

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        convert = _as_boolean if isinstance(node.op, _LOGICAL_OPERATORS) else _as_number
        return ast.BinOp(convert(self.visit(node.left)), node.op, convert(self.visit(node.right)))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        convert = _as_boolean if isinstance(node.op, _LOGICAL_OPERATORS) else _as_number
        return ast.UnaryOp(node.op, convert(self.visit(node.operand)))

    def _evaluate_constant(self, node: ast.expr) -> Any:
        scope = transforms.NAMESPACE | {"__builtins__": {}, "pd": pd}
        return eval(ast.unparse(self.visit(node)), scope)  # as `Expression.evaluate` does


def make_unprintable_error(factor_name: str) -> ValueError:
    return ValueError(
        f"format_equation() cannot print {factor_name!r}: a value of several columns must be a"
        " single call such as ns(log(x), 3). Multiply encode_rows(new) by coef instead"
    )


def has_comparison(expression: Expression) -> bool:
    nodes = ast.walk(parse_expression(expression.code))
    return any(isinstance(x, ast.expr) and _is_boolean(x) for x in nodes)


def has_arithmetic(expression: Expression) -> bool:
    """Whether the code does more than compare its inputs."""
    nodes = ast.walk(parse_expression(expression.code))
    operations = [x for x in nodes if isinstance(x, ast.BinOp | ast.UnaryOp | ast.Call)]
    return not all(_is_boolean(x) or _get_function_name(x) == "I" for x in operations)


def _parse_source(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def _format_operand(node: ast.expr) -> str:
    is_atom = isinstance(node, ast.Name | ast.Call | ast.Attribute | ast.Subscript)
    return ast.unparse(node) if is_atom else f"({ast.unparse(node)})"


def _get_function_name(node: ast.expr) -> str:
    """Return the name if `node` calls a function by a bare name, and "" otherwise."""
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""


def _is_boolean(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(op=operator) | ast.UnaryOp(op=operator):
            return isinstance(operator, _LOGICAL_OPERATORS)
        case ast.Call(ast.Attribute(_, name)):
            comparisons = "between", "eq", "ne", "lt", "le", "gt", "ge", "notna", "notnull"
            return name.startswith("is") or name in comparisons
    return isinstance(node, ast.Compare)


def _as_number(node: ast.expr) -> ast.expr:
    """A formula adds booleans as numbers, whereas NumPy would take their logical or."""
    return ast.BinOp(ast.Constant(1.0), ast.Mult(), node) if _is_boolean(node) else node


def _as_boolean(node: ast.expr) -> ast.expr:
    return node if _is_boolean(node) else ast.Compare(node, [ast.NotEq()], [ast.Constant(0)])
