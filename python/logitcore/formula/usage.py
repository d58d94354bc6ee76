"""Static analysis of how the Python inside a formula uses each column."""

import ast
from collections.abc import Iterator
from typing import Literal, NamedTuple

# Functions and methods, by name. These test their first operand for missing values, or fill them:
MISSING_HANDLERS = frozenset(
    {"isna", "isnull", "notna", "notnull", "isnan", "isfinite"}
    | {"fillna", "combine_first", "nan_to_num", "fmax", "fmin"}
)
# Given a list of columns, these skip the missing values of each row:
NAN_REDUCTIONS = frozenset(
    {"nanmax", "nanmin", "nanmean", "nanmedian", "nansum", "nanprod", "nanstd", "nanvar"}
)
# These return the missing values of their later operands only in the rows that select them:
SELECTORS = frozenset({"fillna", "combine_first", "where", "mask", "select"})
_ORDER_COMPARISONS = frozenset(
    {"lt", "le", "gt", "ge", "between", "less", "less_equal", "greater", "greater_equal"}
)
_ORDER_FUNCTIONS = _ORDER_COMPARISONS | {"min", "max", "minimum", "maximum", "clip", "cat"}
# These return values of their operands, whose order an enclosing comparison then needs:
_ORDER_PRESERVERS = SELECTORS | {"I", "dropna", "replace", "copy", "array", "asarray", "to_numpy"}
_STEP_FUNCTIONS = _ORDER_COMPARISONS | frozenset(
    {"eq", "ne", "equal", "not_equal", "isin", "map", "replace", "digitize", "searchsorted"}
    | {"floor", "ceil", "trunc", "rint", "round", "around", "sign", "heaviside", "astype"}
    | {"floordiv", "floor_divide", "mod", "remainder"}
)

# The role of an operand in its call. Where a "condition" is missing, so is the result. A
# "handled_condition" is false there, because the branch that it then selects tests for that.
type OperandRole = Literal["receiver", "argument", "condition", "handled_condition"]


class Usage(NamedTuple):
    """The operations that enclose a node of the syntax tree."""

    is_discrete: bool = False  # a comparison or a step function, where the last digit matters
    is_ordered: bool = False  # an operation that needs the order of the values
    is_tested: bool = False  # a test for missing values, or their replacement
    is_alternative: bool = False  # a value that only some rows select
    is_returned: bool = False  # only operations that pass its values on to the result
    is_renamed: bool = False  # a map or a replacement of values


def find_usages(node: ast.AST, usage: Usage) -> Iterator[tuple[ast.AST, Usage]]:
    """Yield each node of a tree with its usage, given the usage of the root."""
    yield node, usage
    if isinstance(node, ast.Call):
        children = _find_operand_usages(node, usage)
    else:
        inner = _get_operator_usage(node, usage)
        children = [(child, inner) for child in ast.iter_child_nodes(node)]
    for child, child_usage in children:
        yield from find_usages(child, child_usage)


def find_optional_columns(occurrences: list[tuple[str, Usage]]) -> frozenset[str]:
    """Return the columns whose missing values the code handles itself.

    Besides those that it tests, these are the alternatives for them, such as z in x.fillna(z).
    """
    tested = {name for name, usage in occurrences if usage.is_tested}
    if not tested:
        return frozenset()
    required = {name for name, usage in occurrences if not usage.is_alternative}
    return frozenset(tested | ({name for name, _ in occurrences} - required))


def split_call(call: ast.Call) -> tuple[str, list[ast.expr]]:
    """Return the name of the function or method, and its operands, beginning with any receiver."""
    operands = [*call.args, *(keyword.value for keyword in call.keywords)]
    match call.func:
        case ast.Name(name) | ast.Attribute(ast.Name("np"), name):
            return name, operands
        case ast.Attribute(receiver, name):
            return name, [receiver, *operands]
    return "", [call.func, *operands]


def find_condition(call: ast.Call) -> tuple[ast.expr | None, ast.expr | None]:
    """Return the condition of a call such as np.where, and the operand selected where false."""
    name, operands = split_call(call)
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    match name, call.func, operands:
        case "where", ast.Attribute(ast.Name("np")), [condition, _, fallback]:
            return condition, fallback
        case "select", _, [condition, *_]:
            return keywords.get("condlist", condition), None
        case "where", _, [_, condition, *others]:
            return keywords.get("cond", condition), keywords.get("other", next(iter(others), None))
        case "mask", _, [receiver, condition, *_]:
            return keywords.get("cond", condition), receiver
    return None, None


def is_self_comparison(node: ast.AST) -> bool:
    """Whether this is x != x or x == x, a test for missing values."""
    match node:
        case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
            return ast.compare(left, right)
    return False


def _get_operator_usage(node: ast.AST, usage: Usage) -> Usage:
    if isinstance(node, ast.Compare | ast.BinOp | ast.UnaryOp):
        usage = usage._replace(is_returned=False)
    match node:
        case ast.Compare() if is_self_comparison(node):
            return usage._replace(is_tested=True)
        case ast.Compare(ops=operators):
            is_equality = all(isinstance(op, ast.Eq | ast.NotEq) for op in operators)
            return usage._replace(is_discrete=True, is_ordered=not is_equality)
        case ast.BinOp(op=operator):
            is_step = isinstance(operator, ast.FloorDiv | ast.Mod)
            return usage._replace(is_discrete=usage.is_discrete or is_step, is_ordered=False)
        case ast.Attribute(attr=name) if name != "values":
            return usage._replace(is_ordered=name in _ORDER_FUNCTIONS, is_returned=False)
    return usage


def _find_operand_usages(call: ast.Call, usage: Usage) -> list[tuple[ast.AST, Usage]]:
    name, operands = split_call(call)
    is_step, is_handler = name in _STEP_FUNCTIONS, name in MISSING_HANDLERS
    is_preserver = name in _ORDER_PRESERVERS
    match name, operands:
        case "astype", [_, ast.Name("float") | ast.Constant("float" | "float64")]:
            is_step = False
        case "astype", [_, ast.Constant("category")]:
            is_preserver = True
        case "replace", [_, ast.Attribute(ast.Name("np"), "nan"), _]:
            is_handler = True
        case _, [ast.List() | ast.Tuple(), *_] if name in NAN_REDUCTIONS:
            is_handler = True
    inner = usage._replace(
        is_discrete=usage.is_discrete or is_step,
        is_ordered=name in _ORDER_FUNCTIONS or (usage.is_ordered and is_preserver),
        is_returned=usage.is_returned and (is_preserver or name == "map"),
        is_renamed=usage.is_renamed or name in ("map", "replace"),
    )
    first = inner._replace(is_tested=usage.is_tested or is_handler)
    later = inner._replace(is_alternative=usage.is_alternative or name in SELECTORS)
    if name in ("fmax", "fmin"):
        later = first
    usages: dict[ast.AST, Usage] = {x: later if i else first for i, x in enumerate(operands)}
    if condition := find_condition(call)[0]:
        usages[condition] = usages[condition]._replace(is_ordered=False, is_returned=False)
    return list(usages.items())
