"""Formula parsing with formulaic, and rejection of input that it would silently misparse."""

import ast
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Factor, Token
from formulaic.transforms.contrasts import Contrasts, CustomContrasts

from logitcore.data.table import Table
from logitcore.errors import DataError
from logitcore.formula import syntax
from logitcore.formula.design_spec import DesignSpec, FactorSpec
from logitcore.formula.operators import check_operators
from logitcore.formula.quoted_names import QuotedNameParser
from logitcore.formula.random_syntax import split_random_terms
from logitcore.formula.random_terms import RandomTermSpec
from logitcore.formula.transforms import NAMESPACE

_DOT_COLUMNS_KEY = "__formulaic_variables_available__"  # the context entry that `.` expands to
_DEFAULT_FUNCTION_HINT = "A formula may use formulaic's transforms, ns() and np"
_BINNING_HINT = "For bins, write C(np.digitize(x, [30, 50])), or compute the column beforehand"
_FUNCTION_HINTS = {
    **dict.fromkeys(["cut", "qcut", "pd.cut", "pd.qcut"], _BINNING_HINT),
    "offset": "offset() must enclose a whole term on the right, with one argument",
    "cbind": "Put the successes on the left, and pass trials=",
    "factor": "Write C() instead",
    "C": "C() must enclose a whole factor",
}
_PARSE_ERROR_HINTS = {
    "Missing operator": "Quote a name that contains spaces with backticks",
    "Unknown operator": "Put a comparison or arithmetic in I()",
}


def specify_model(
    formula: str, table: Table, reserved: Collection[str]
) -> tuple[DesignSpec, list[RandomTermSpec]]:
    """Parse the fixed effects and the random terms. A `.` excludes the grouping variables."""
    if "|" not in formula:
        return specify_formula(formula, table, reserved), []
    reserved = [*reserved, *list_group_variables(formula)]
    fixed, terms = split_random_terms(formula)
    left_side = fixed.partition("~")[0]
    random_specs = [
        RandomTermSpec(
            specify_formula(f"{left_side}~{term.covariates}", table, reserved),
            term.group_variables,
            term.is_correlated,
        )
        for term in terms
    ]
    if any(spec.covariates.offsets for spec in random_specs):
        raise DataError("offset() cannot be inside a random term; add it to the fixed effects")
    return specify_formula(fixed, table, reserved), random_specs


def list_group_variables(formula: str) -> list[str]:
    with _translate_parse_errors(formula):
        return [name for term in split_random_terms(formula)[1] for name in term.group_variables]


def specify_formula(formula: str, table: Table, reserved: Collection[str]) -> DesignSpec:
    """Parse `formula`. Its `.` excludes the `reserved` columns, the outcome and the offsets."""
    # A column shadows a function of the same name, except where that name is called.
    shadowed_names = frozenset(NAMESPACE.keys() & table.index_by_name.keys())
    with _translate_parse_errors(formula):
        names, dotted_names, has_dot = _scan_tokens(formula)
        if name := next((x for x in dotted_names if x in table.index_by_name), None):
            raise DataError(
                f"in a call, Python parses the dot in {name} as an attribute access. Quote the"
                f" column name with backticks: `{name}`"
            )
        dot_columns = table.get_default_predictors(reserved) if has_dot else ()
        if "1" in names or "1" in dot_columns:
            raise DataError("a column named '1' is indistinguishable from the intercept: rename it")
        design = _parse_formula(formula, dot_columns, shadowed_names)
    for name in names:  # A misspelt name after a minus would remove nothing.
        table.get_column_index(name)
    return design


@contextmanager
def _translate_parse_errors(formula: str) -> Iterator[None]:
    try:
        yield
    except (FormulaicError, SyntaxError) as error:
        cause = str(error).partition("\n")[0]
        hint = next((f" {hint}" for key, hint in _PARSE_ERROR_HINTS.items() if key in cause), "")
        raise DataError(f"cannot parse the formula {formula!r}: {cause}{hint}") from None


@lru_cache(maxsize=128)
def _scan_tokens(formula: str) -> tuple[list[str], list[str], bool]:
    """Return the bare names, each a.b in Python code unless called, and whether `.` occurs."""
    tokens = list(tokenize(formula))
    names, dotted_names = [], []
    for token in tokens:
        if token.kind is Token.Kind.NAME and token.token not in (".", "in"):
            names.append(token.token)
        elif token.kind is Token.Kind.PYTHON:
            code = syntax.STRING_OR_QUOTED_NAME.sub("''", token.token)
            for chain, call in re.findall(r"(?<![\w.])([^\W\d][\w.]*)(\s*\()?", code):
                parts = chain.split(".")[: -1 if call else None]
                dotted_names += [".".join(parts[:count]) for count in range(2, len(parts) + 1)]
    return names, dotted_names, any(token.token == "." for token in tokens)


@lru_cache(maxsize=128)
def _parse_formula(
    formula: str, dot_columns: tuple[str, ...], shadowed_names: frozenset[str]
) -> DesignSpec:
    if tree := QuotedNameParser().get_ast(formula, context={_DOT_COLUMNS_KEY: dot_columns}):
        check_operators(tree, dot_term_count=len(dot_columns))
    left, right = _parse_sides(formula, dot_columns)
    outcome = _specify_factor(left, shadowed_names)
    offsets = _specify_offsets(formula, right, shadowed_names)
    # formulaic does not always detect which columns a computed outcome uses.
    used = {name for spec in (outcome, *offsets) for name in spec.variables}
    _, right = _parse_sides(formula, tuple(x for x in dot_columns if x not in used))

    has_intercept, offset_names = "1" in map(str, right), {spec.name for spec in offsets}
    terms = [x for x in right if str(x) != "1" and x.factors[0].expr not in offset_names]
    factor_by_code = {factor.expr: factor for term in terms for factor in term.factors}
    factors = tuple(_specify_factor(factor, shadowed_names) for factor in factor_by_code.values())
    if outcome.name in factor_by_code:
        raise DataError(f"the outcome {outcome.name!r} is also among the formula's predictors")
    products = tuple(tuple(factor.expr for factor in term.factors) for term in terms)
    return DesignSpec(products, factors, has_intercept, outcome, offsets)


def _specify_offsets(
    formula: str, right: SimpleFormula, shadowed_names: frozenset[str]
) -> tuple[FactorSpec, ...]:
    offsets = []
    for term in right:
        for factor in term.factors:
            is_code = factor.eval_method is Factor.EvalMethod.PYTHON
            if not is_code or (values := _parse_offset_argument(factor.expr)) is None:
                continue
            if len(term.factors) > 1:
                raise DataError(f"{factor.expr} cannot be in an interaction; add it with +")
            offsets.append(_specify_values(factor.expr, values, shadowed_names))
    for token in tokenize(formula) if "offset" in formula else ():
        if token.kind is Token.Kind.PYTHON and _parse_offset_argument(token.token) is not None:
            # formulaic normalizes the token's spelling, and would ignore its subtraction.
            name = _parse_sides(f"{token.token} ~ 1", ())[0].expr
            if name.startswith("offset(") and all(spec.name != name for spec in offsets):
                raise DataError(f"{name} cannot be subtracted; put the minus sign inside it")
    return tuple(offsets)


def _parse_offset_argument(code: str) -> ast.expr | None:
    """Return the argument if `code` is offset(argument), and None otherwise."""
    match syntax.parse_expression(code) if code.startswith("offset") else None:
        case ast.Call(ast.Name("offset"), [values], []):
            return values
    return None


def _parse_sides(formula: str, dot_columns: tuple[str, ...]) -> tuple[Factor, SimpleFormula]:
    context = {_DOT_COLUMNS_KEY: dot_columns}
    parsed = Formula.from_spec(formula, parser=QuotedNameParser(), context=context)
    left, right = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    if not isinstance(left, SimpleFormula) or not isinstance(right, SimpleFormula):
        raise DataError(f"the formula {formula!r} must have the form 'outcome ~ predictors'")
    factors = [factor for term in left for factor in term.factors]
    if len(factors) != 1:
        raise DataError(
            f"the formula {formula!r} must have one outcome on its left. "
            "For counts, put the successes there and pass trials="
        )
    return factors[0], right


def _specify_factor(factor: Factor, shadowed_names: frozenset[str]) -> FactorSpec:
    name = factor.expr
    if factor.eval_method is Factor.EvalMethod.LOOKUP:
        return FactorSpec(name, (name,))
    if factor.eval_method is Factor.EvalMethod.LITERAL:
        raise DataError(f"the formula has the constant {name} in a term. Put arithmetic in I()")
    match syntax.parse_expression(name):
        case ast.Call(ast.Name("C"), [values, *arguments], keywords):
            spec = _specify_values(name, values, shadowed_names)
            if (column := syntax.get_column_name(values)) is not None:
                spec = FactorSpec(name, (column,))
            return _apply_coding_arguments(spec, arguments, keywords)
        case values:
            return _specify_values(name, values, shadowed_names)


def _specify_values(name: str, values: ast.expr, shadowed_names: frozenset[str]) -> FactorSpec:
    code = ast.unparse(values)
    program = syntax.compile_program(code)
    for function in (*program.functions, *re.findall(r"\bpd\.q?cut(?=\()", code)):
        if function not in NAMESPACE:
            hint = _FUNCTION_HINTS.get(function, _DEFAULT_FUNCTION_HINT)
            raise DataError(f"a formula cannot call {function}(), as {name!r} does. {hint}")
    variables = tuple(x for x in program.names if x in shadowed_names or x not in NAMESPACE)
    if not variables and syntax.get_column_name(values) is None:
        raise DataError(f"{name!r} in the formula uses no column of the data")
    return FactorSpec(name, variables or program.names, code)


def _apply_coding_arguments(
    spec: FactorSpec, arguments: list[ast.expr], keywords: list[ast.keyword]
) -> FactorSpec:
    """Evaluate the arguments after `values` in C(values, contrasts, levels=...)."""

    def apply_options(contrasts: Any = None, *, levels: Any = None) -> FactorSpec:
        if isinstance(contrasts, type):
            contrasts = contrasts()
        if contrasts is not None and not isinstance(contrasts, Contrasts):
            contrasts = CustomContrasts(contrasts)
        listed = None if levels is None else tuple(levels)
        return spec._replace(is_categorical=True, contrasts=contrasts, levels=listed)

    call = ast.unparse(ast.Call(ast.Name("C"), arguments, keywords))
    try:
        coded: FactorSpec = eval(call, NAMESPACE | {"__builtins__": {}, "C": apply_options})
    except Exception as error:  # The user's code may raise any exception.
        message = f"cannot evaluate the contrasts or levels of {spec.name!r}: {error}"
        raise DataError(message) from error
    return coded
