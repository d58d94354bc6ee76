"""Checks on a formula's operators, made before its terms are expanded."""

import math
from collections.abc import Sequence

from formulaic.parser.types import ASTNode, Token

from logitcore.errors import DataError

_MAX_NAMES = 5000
_MAX_CROSSED_TERMS = 10_000
_MAX_PRODUCTS = 10**6  # formulaic forms every ordered product of a power


def check_operators(root: ASTNode | Token, dot_term_count: int) -> None:
    nodes = [root]
    for node in nodes:  # A long sum is a deep tree, which would exceed the recursion limit.
        nodes += node.args if isinstance(node, ASTNode) else ()
    if (name_count := sum(isinstance(node, Token) for node in nodes)) > _MAX_NAMES:
        raise DataError(
            f"the formula lists {name_count:,} names, and the limit is {_MAX_NAMES:,}; write"
            " . for the other columns, or pass (X, y)"
        )
    term_counts: dict[int, float] = {}  # by node id; a token is one term
    for node in reversed(nodes):
        if isinstance(node, ASTNode):
            operands = [term_counts.get(id(argument), 1) for argument in node.args]
            is_dot = node.operator.symbol == "."
            term_counts[id(node)] = dot_term_count if is_dot else _count_max_terms(node, operands)


def _count_max_terms(node: ASTNode, operands: Sequence[float]) -> float:
    match node.operator.symbol, operands:
        case ":", [left, right]:
            term_count = left * right
        case "*", [left, right]:
            term_count = left + right + left * right
        case "^" | "**", [base, _]:
            term_count = _count_power_terms(node, int(base))
        case "-", [left, _]:
            return left
        case _:
            return sum(operands)
    if term_count > _MAX_CROSSED_TERMS:
        raise DataError(
            f"the formula's {node.operator.symbol} expands beyond the limit of"
            f" {_MAX_CROSSED_TERMS:,} terms; cross fewer terms, or lower the power"
        )
    return term_count


def _count_power_terms(node: ASTNode, base_term_count: int) -> float:
    (base, exponent), symbol = node.args, node.operator.symbol
    if base_term_count == 1:
        term = base if isinstance(base, Token) else "x"
        raise DataError(
            f"in a formula, {term}{symbol}{exponent} crosses a term with itself and has no"
            f" effect. Write I({term}**{exponent}) for a power"
        )
    if not isinstance(exponent, Token) or not exponent.token.isdecimal():
        raise DataError(f"in a formula, {symbol} needs an integer exponent, not {exponent}")
    power = int(exponent.token)
    if power > math.log(_MAX_PRODUCTS, max(base_term_count, 2)):
        raise DataError(
            f"crossing {base_term_count:,} terms to the power {power} exceeds the limit of"
            f" {_MAX_PRODUCTS:,} products; lower the power, or write a * b * c"
        )
    return sum(math.comb(base_term_count, size) for size in range(1, power + 1))
