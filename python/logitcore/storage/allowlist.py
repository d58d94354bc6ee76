"""The allowlist of operations in a saved formula, checked before its code is evaluated."""

import ast
from collections.abc import Collection

from logitcore.errors import DataError
from logitcore.formula.syntax import get_column_name, parse_expression

_FUNCTIONS = frozenset(
    {"I", "abs", "exp", "exp2", "exp10", "log", "log2", "log10", "round", "sqrt"}
    | {"bs", "cc", "center", "cr", "cs", "ns", "poly", "scale", "standardize"}
)
_SUMMARIES = {"max", "mean", "median", "min", "quantile", "std", "var"}
_NUMPY_FUNCTIONS = frozenset(
    {"abs", "absolute", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "power"}
    | {"sqrt", "square", "sin", "cos", "tan", "arcsin", "arctan", "arcsinh", "tanh", "sign"}
    | {"ceil", "clip", "digitize", "floor", "isin", "maximum", "minimum", "round", "where"}
    | _SUMMARIES
    | {"percentile", "isfinite", "isnan", "nan_to_num", "fmax", "fmin"}
    | {f"nan{name}" for name in (*_SUMMARIES, "percentile")}
)
_NUMPY_CONSTANTS = frozenset({"e", "inf", "nan", "pi"})
_METHODS = frozenset(
    {"abs", "astype", "between", "clip", "isin", "round", "eq", "ne", "lt", "le", "gt", "ge"}
    | {"isna", "isnull", "notna", "notnull", "fillna", "combine_first", "dropna", "mask", "where"}
    | _SUMMARIES
    | {"mode"}
)
_TYPES = ("bool", "float", "int")


def check_transform(code: str, variables: Collection[str]) -> None:
    """Raise DataError if `code` uses anything but `variables` and the allowlisted operations."""
    stack = [parse_expression(code)]
    while stack:
        name = get_column_name(node := stack.pop())
        if name is None and (operands := _get_allowed_operands(node)) is not None:
            stack += reversed(operands)
        elif name not in variables and name not in _TYPES:
            raise DataError(
                f"a saved formula may use only listed transforms, and {code!r} has"
                f" {ast.unparse(node)!r}; compute it as a column of the table, and fit again"
            )


def _get_allowed_operands(node: ast.expr) -> list[ast.expr] | None:
    """Return the operands of `node`, or None if its operation is not in the allowlist."""
    match node:
        case ast.Constant():
            return []
        case ast.Attribute(ast.Name("np"), name) if name in _NUMPY_CONSTANTS:
            return []
        case ast.UnaryOp(_, operand):
            return [operand]
        case ast.BinOp(left, _, right):
            return [left, right]
        case ast.Compare(left, _, others):
            return [left, *others]
        case ast.List(items) | ast.Tuple(items):
            return items
        # check_cost allows a subscript only inside a stored summary.
        case ast.Subscript(ast.Attribute(value, "iloc" | "iat" | "loc" | "values") | value, index):
            return [value, index]
        case ast.Call(ast.Attribute(receiver, "replace"), [old, new], []):  # no regular expressions
            return [receiver, old, new]
        case ast.Call(function, arguments, keywords):
            operands = arguments + [keyword.value for keyword in keywords]
            match function:
                case ast.Name(name) if name in _FUNCTIONS:
                    return operands
                case ast.Attribute(ast.Name("np"), name):
                    return operands if name in _NUMPY_FUNCTIONS else None
                case ast.Attribute(receiver, name) if name in _METHODS:
                    return [receiver, *operands]
    return None
