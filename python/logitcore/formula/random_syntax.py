"""Extraction of lme4's random-effect terms, such as `(1 + x | g)`, from a formula."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from formulaic.parser.algos import tokenize
from formulaic.parser.types import Token

from logitcore.errors import DataError

_BARS = ("|", "||")
_CATEGORICAL_CALL = re.compile(r"C\((\w+)\)")


class RandomTermSyntax(NamedTuple):
    covariates: str  # the right side of a formula
    group_variables: tuple[str, ...]  # whose combinations are the groups
    is_correlated: bool


@lru_cache(maxsize=128)
def split_random_terms(formula: str) -> tuple[str, tuple[RandomTermSyntax, ...]]:
    """Return the formula of the fixed effects, and the random terms, with `a/b` expanded."""
    tokens = list(tokenize(formula))
    terms: list[RandomTermSyntax] = []
    fixed_parts, position = [], 0
    for first, bar, last in _find_random_terms(tokens):
        source = formula[tokens[first].source_start : tokens[last].source_end + 1]
        before = tokens[first - 1] if first else None
        after = tokens[last + 1].token if last + 1 < len(tokens) else "+"
        if before is None or before.token not in ("+", "~") or after[0] not in "+-":
            raise DataError(f"the random term {source} must be added to the predictors with +")
        covariates = formula[tokens[first].source_end + 1 : tokens[bar].source_start]
        if covariates.replace(" ", "") in ("", "0", "-1"):
            raise DataError(f"the random term {source} needs 1 or a covariate before its bar")
        terms += [
            RandomTermSyntax(covariates, variables, tokens[bar].token == "|")
            for variables in _expand_groups(tokens[bar + 1 : last], source)
        ]
        fixed_parts.append(formula[position : before.source_start] + "~ 1" * (before.token == "~"))
        position = tokens[last].source_end + 1
    return "".join([*fixed_parts, formula[position:]]), tuple(terms)


def _find_random_terms(tokens: Sequence[Token]) -> Iterator[tuple[int, int, int]]:
    """Yield the indices of the parentheses and the bar of each outermost `( ... | ... )`."""
    depth, first, bar = 0, 0, None
    for index, token in enumerate(tokens):
        if token.kind is Token.Kind.CONTEXT:
            first = first if depth else index
            depth += 1 if token.token in "([" else -1
            if depth == 0 and bar is not None:
                yield first, bar, index
                bar = None
        elif token.kind is Token.Kind.OPERATOR and token.token in _BARS:
            if depth != 1 or bar is not None:
                raise DataError("put each random term in its own parentheses: y ~ x + (1 | g)")
            bar = index


def _expand_groups(tokens: Sequence[Token], source: str) -> list[tuple[str, ...]]:
    """Expand `a/b` to `a` and `b:a`, as lme4 names them."""
    names = [_read_group_variable(token) for token in tokens[::2]]
    operators = ["/", *[token.token for token in tokens[1::2]]]
    if len(names) != len(operators) or not all(names) or not set(operators) <= {"/", ":"}:
        raise DataError(
            f"the groups of {source} must be a column name, or names joined by / for nested groups"
            " or : for combinations. Write crossed groups as (1 | a) + (1 | b)"
        )
    if len(set(names)) < len(names):
        raise DataError(f"the groups of {source} name a column twice")
    parts: list[list[str]] = []
    for operator, name in zip(operators, names, strict=True):
        if operator == "/":
            parts.append([])
        parts[-1].append(name)
    return [tuple(x for part in parts[k::-1] for x in part) for k in range(len(parts))]


def _read_group_variable(token: Token) -> str:
    """Return the column name in `g` or `C(g)`, or an empty string for any other token."""
    if token.kind is Token.Kind.PYTHON and (match := _CATEGORICAL_CALL.fullmatch(token.token)):
        return match[1]
    return str(token.token) if token.kind is Token.Kind.NAME else ""
