"""Matching of a name in an argument to a model's terms, columns or variables."""

import ast
import math
import re
from collections.abc import Collection, Iterator
from functools import lru_cache

from logitcore.formula.syntax import STRING_OR_QUOTED_NAME, get_column_name, parse_expression

_TOKEN = re.compile(rf"{STRING_OR_QUOTED_NAME.pattern}|[][(){{}}:]")
_LEVEL_SUFFIX = re.compile(r"(?s)(.+?[)`\w])\s*\[([^][]*)\]")


def match_name(name: object, known_names: Collection[str]) -> str | None:
    """Return the one of `known_names` that `name` spells, or None.

    Spacing, quotes and the order of an interaction's factors are ignored. Unless that is ambiguous,
    ``g`` and ``C(g)`` also match each other, and ``C(g)`` with any contrasts or levels.
    """
    if not isinstance(name, str):
        return None
    if name in known_names:
        return name
    # Contrasts in `name` are never ignored, because they change what a coefficient means.
    for name_limit, known_limit in ((0, 0), (1, math.inf)):
        key = _build_key(name, name_limit)
        if matches := {known for known in known_names if _build_key(known, known_limit) == key}:
            return matches.pop() if len(matches) == 1 else None
    return None


def _build_key(name: str, max_argument_count: float) -> list[str]:
    """Return the normalised factors, without each C() that has at most so many arguments."""
    if name.isidentifier():
        return [name]
    return sorted(_normalize_factor(x.strip(), max_argument_count) for x in _split_factors(name))


def _split_factors(name: str) -> Iterator[str]:
    """Split at the colons outside quotes and brackets."""
    depth = start = 0
    for token in _TOKEN.finditer(name):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == ":" and not depth:
            yield name[start : token.start()]
            start = token.end()
    yield name[start:]


@lru_cache(maxsize=1024)
def _normalize_factor(code: str, max_argument_count: float) -> str:
    if match := _LEVEL_SUFFIX.fullmatch(code):  # one column of a factor, such as g[T.b]
        return f"{_normalize_factor(match[1], max_argument_count)}[{match[2]}]"
    if code.startswith("{") and code.endswith("}"):
        code = code[1:-1].strip()
    try:
        tree = parse_expression(code)
    except SyntaxError, ValueError, RecursionError, MemoryError:  # a column with any other name
        return code
    match tree:
        case ast.Call(ast.Name("C"), [values, *arguments], keywords):
            if 1 + len(arguments) + len(keywords) <= max_argument_count:
                tree = values
    return get_column_name(tree) or ast.unparse(_QuoteRemover().visit(tree))


class _QuoteRemover(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = get_column_name(node)
        return self.generic_visit(node) if name is None else ast.Name(name)
