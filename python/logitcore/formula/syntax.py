"""Compiling the Python inside a formula, with hooks that override the default evaluation."""

import ast
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import Any

from logitcore.errors import DataError
from logitcore.formula.summaries import is_summary_name
from logitcore.formula.usage import (
    OperandRole,
    Usage,
    find_condition,
    find_optional_columns,
    find_usages,
    is_self_comparison,
    split_call,
)

STRING_OR_QUOTED_NAME = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`([^`]*)`""")


@dataclass(frozen=True, slots=True)
class Program:
    """Compiled code, which calls these hooks:

    _get_column(name, is_discrete, is_ordered, is_comparand)  for a variable
    _cast_comparand(value, *names)   for an operand of a comparison with the variables `names`
    _bind_state(function_name, key)  for a function that may be a stateful transform
    _apply_frequencies(function, name, key)  for a summary statistic
    _bind_fillna(value)              for value.fillna
    _cache_summary(key, compute)     for a node that may reduce the rows to a summary
    _run_operation(name, compute, is_ordered)  for a call or a comparison; `compute` takes the
                                     hook _convert_operand(value, role)
    _as_float(value), _as_boolean(value)  for an arithmetic operand, and a logical one
    """

    code: CodeType
    names: tuple[str, ...]  # those that may be columns
    functions: tuple[str, ...]
    uses_methods: bool
    optional_names: frozenset[str]  # the columns whose missing values the code handles
    ordered_names: frozenset[str]  # the columns whose order it uses
    literals: tuple[str, ...]  # its strings
    returned_names: Mapping[str, bool]  # the columns whose values it returns: are they renamed?


def parse_expression(code: str) -> ast.expr:
    """Parse Python in which a column's name may be quoted with backticks.

    Other strings are normalized to Unicode's composed form, as labels are.
    """
    python = STRING_OR_QUOTED_NAME.sub(
        lambda match: match[0] if match[1] is None else f"Q({match[1]!r})", code
    )
    tree = ast.parse(python, mode="eval").body
    for literal in _find_literals(tree):
        literal.value = unicodedata.normalize("NFC", str(literal.value))
    return tree


def _find_literals(node: ast.AST) -> Iterator[ast.Constant]:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node
    elif get_column_name(node) is None:
        for child in ast.iter_child_nodes(node):
            yield from _find_literals(child)


def get_column_name(node: ast.AST) -> str | None:
    """Return the name if `node` is a bare or quoted name, and None otherwise."""
    match node:
        case ast.Name(id=name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
            return name
    return None


@lru_cache(maxsize=1024)
def compile_program(code: str) -> Program:
    tree = parse_expression(code)
    literals = tuple(str(literal.value) for literal in _find_literals(tree))
    rewriter = _Rewriter(code, tree)
    rewritten = ast.fix_missing_locations(ast.Expression(rewriter.visit(tree)))
    return Program(
        compile(rewritten, "<formula>", "eval"),
        tuple(dict.fromkeys(name for name, _ in rewriter.occurrences)),
        tuple(rewriter.functions),
        rewriter.uses_methods,
        find_optional_columns(rewriter.occurrences),
        frozenset(name for name, usage in rewriter.occurrences if usage.is_ordered),
        literals,
        {name: usage.is_renamed for name, usage in rewriter.occurrences if usage.is_returned},
    )


def assign_node_keys(tree: ast.expr) -> dict[ast.expr, int]:
    """Index the nodes that may have state. The keys are saved, so they must not vary by Python."""
    nodes = (n for n in ast.walk(tree) if isinstance(n, ast.Call | ast.Attribute | ast.Subscript))
    return {node: key for key, node in enumerate(nodes)}


def _call_hook(name: str, *arguments: ast.expr | str | int) -> ast.expr:
    """Build the node of a call to the hook `name`."""
    nodes = [x if isinstance(x, ast.expr) else ast.Constant(x) for x in arguments]
    return ast.Call(ast.Name(name), nodes)


def _is_in_module(node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name) and node.id in ("np", "contr")


def _find_columns(tree: ast.expr, is_tested: bool) -> set[str]:
    """Return the names that occur inside a test for missing values, or those outside one."""
    usages = find_usages(tree, Usage())
    return {k for x, usage in usages if usage.is_tested == is_tested and (k := get_column_name(x))}


class _Rewriter(ast.NodeTransformer):
    def __init__(self, code: str, tree: ast.expr) -> None:
        self.code = code
        self.usages = dict(find_usages(tree, Usage(is_returned=True)))
        self.roles: dict[ast.AST, OperandRole] = {}
        self.comparands: set[ast.expr] = set()
        self.occurrences: list[tuple[str, Usage]] = []
        self.functions: dict[str, None] = {}
        self.uses_methods = False
        nodes = list(ast.walk(tree))
        self.keys = assign_node_keys(tree)
        self.local_names = {x.arg for x in nodes if isinstance(x, ast.arg)} | {
            x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)
        }
        # A node that uses a lambda's or a comprehension's variable has no single value to cache.
        self.uncacheable = {
            node
            for scope in nodes
            if isinstance(scope, ast.Lambda | ast.ListComp | ast.GeneratorExp | ast.DictComp)
            for node in ast.walk(scope)
        }

    def visit(self, node: ast.AST) -> Any:
        rewritten = super().visit(node)
        if role := self.roles.get(node):
            return _call_hook("_convert_operand", rewritten, role)
        return rewritten

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return node if node.id in self.local_names else self._rewrite_column(node.id, node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if (quoted := get_column_name(node)) is not None:
            return self._rewrite_column(quoted, node)
        self._assign_roles(node)
        match node.func:
            case ast.Name(name):
                self.functions[name] = None
                function = _call_hook("_bind_state", name, self.keys[node])
            case ast.Attribute(receiver, "fillna"):
                self.uses_methods = True
                function = _call_hook("_bind_fillna", self.visit(receiver))
            case ast.Attribute(_, name) if is_summary_name(name):
                function = _call_hook(
                    "_apply_frequencies", self.visit(node.func), name, self.keys[node]
                )
            case _:
                function = self.visit(node.func)
        call = ast.Call(function, [*map(self.visit, node.args)], [*map(self.visit, node.keywords)])
        return self._wrap_summary(node, self._wrap_operation(split_call(node)[0], node, call))

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript) -> ast.expr:
        if _is_in_module(node):
            return node
        self.uses_methods = True
        self.generic_visit(node)
        return self._wrap_summary(node, node)

    # A subset also needs a Series, whose row indices select the frequencies of its summaries.
    visit_Subscript = visit_Attribute

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        operands = [node.left, *node.comparators]
        names = {x: name for x in operands if (name := get_column_name(x)) is not None}
        self.comparands.update(names)
        if not is_self_comparison(node):
            self.roles |= dict.fromkeys(operands, "argument")
        casts = [_call_hook("_cast_comparand", self.visit(x), *names.values()) for x in operands]
        return self._wrap_operation("", node, ast.Compare(casts[0], node.ops, casts[1:]))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        if isinstance(node.op, ast.BitXor):
            raise DataError(f"in {self.code!r}, ^ is Python's exclusive or. Write ** for a power")
        hook = "_as_boolean" if isinstance(node.op, ast.BitAnd | ast.BitOr) else "_as_float"
        left, right = (_call_hook(hook, self.visit(side)) for side in (node.left, node.right))
        return ast.BinOp(left, node.op, right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        hook = "_as_boolean" if isinstance(node.op, ast.Invert) else "_as_float"
        return ast.UnaryOp(node.op, _call_hook(hook, self.visit(node.operand)))

    def _assign_roles(self, call: ast.Call) -> None:
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        self.roles |= {x: "argument" for x in arguments if not isinstance(x, ast.Starred)}
        match call.func:
            case ast.Attribute(ast.Attribute(receiver, "str")) | ast.Attribute(receiver):
                if not _is_in_module(receiver):
                    self.roles[receiver] = "receiver"
        condition, fallback = find_condition(call)
        if condition in self.roles:
            tested = _find_columns(fallback, is_tested=True) if fallback else set()
            is_handled = tested & _find_columns(condition, is_tested=False)
            self.roles[condition] = "handled_condition" if is_handled else "condition"

    def _rewrite_column(self, name: str, node: ast.expr) -> ast.expr:
        usage = self.usages[node]
        self.occurrences.append((name, usage))
        is_comparand = node in self.comparands
        return _call_hook("_get_column", name, usage.is_discrete, usage.is_ordered, is_comparand)

    def _wrap_operation(self, name: str, original: ast.expr, rewritten: ast.expr) -> ast.expr:
        compute = ast.Lambda(ast.arguments(args=[ast.arg("_convert_operand")]), rewritten)
        return _call_hook("_run_operation", name, compute, self.usages[original].is_ordered)

    def _wrap_summary(self, original: ast.expr, rewritten: ast.expr) -> ast.expr:
        if original in self.uncacheable:
            return rewritten
        compute = ast.Lambda(ast.arguments(), rewritten)
        return _call_hook("_cache_summary", self.keys[original], compute)
