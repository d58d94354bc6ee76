"""Tables of odds ratios."""

import ast
from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore._utils.validation import check_positive
from logitcore.formula import Encoder
from logitcore.formula.factors import NumericFactor
from logitcore.formula.syntax import get_column_name, parse_expression
from logitcore.model import ModelSpec
from logitcore.results.labels import get_index

type Steps = float | Mapping[str, float] | None

PER_DOC = """
per : float or dict, optional
    The increase in each predictor that its odds ratio refers to: one step for all slopes, or
    steps by name, such as ``{"age": 10}``. The default is one unit.
"""


def build_odds_ratio_table(
    spec: ModelSpec, estimates: Floats, limits: pd.DataFrame, per: Steps
) -> pd.DataFrame:
    """Exponentiate the coefficients and their `limits`, and drop the rows of basis columns."""
    if (link := spec.family.link) != "logit":
        raise ValueError(f"odds ratios need the logit link, not {link}; see margins()")
    variable_by_column = find_basis_columns(spec.encoder)
    variables = [variable_by_column.get(j) for j in spec.layout.column.tolist()]
    steps = np.ones(len(variables))

    def set_step(name: str, indices: list[int], step: object) -> None:
        steps[indices] = check_positive(name, step)
        if variable := next(filter(None, (variables[j] for j in indices)), None):
            raise make_nonlinear_error(variable)

    if isinstance(per, Mapping | pd.Series):
        for name, step in per.items():
            if name in variables:
                raise make_nonlinear_error(str(name))
            set_step(f"per[{name!r}]", spec.term_structure.get_indices_by_name(str(name)), step)
    elif per is not None:
        set_step("per", spec.term_structure.slopes, per)
    with np.errstate(over="ignore"):
        ratios = np.exp(np.column_stack([estimates, limits.to_numpy()]) * steps[:, None])
    table = pd.DataFrame(ratios, limits.index, get_index(("odds_ratio", *limits)), copy=False)
    return table[[variable is None for variable in variables]] if variable_by_column else table


def find_basis_columns(encoder: Encoder) -> dict[int, str]:
    """Map each column of a polynomial or spline, which cannot change alone, to its variable."""
    variable_by_factor = find_basis_factors(encoder)
    return {
        j: variable_by_factor[name]
        for j, column_spec in enumerate(encoder.layout.column_specs)
        for name, _ in column_spec
        if name in variable_by_factor
    }


def find_basis_factors(encoder: Encoder) -> dict[str, str]:
    """Map the name of each factor that is part of a polynomial or spline to its variable."""
    factors = [f for f in encoder.factors.values() if isinstance(f, NumericFactor)]
    uses = [(factor.coding, name) for factor in factors for name in _list_smooth_variables(factor)]
    use_counts = Counter(name for _, name in uses)
    return {
        coding.name: name
        for coding, name in uses
        if use_counts[name] > 1 or coding.full != (coding.name,)
    }


def _list_smooth_variables(factor: NumericFactor) -> list[str]:
    """List the sole variable of which `factor` is a smooth function, or the bases of its powers."""
    if (expression := factor.expression) is None:
        return list(factor.coding.variables)
    if expression.is_logical:
        return []
    nodes = [parse_expression(expression.code)]
    for node in nodes:  # Skip comparisons: an indicator has its own odds ratio.
        if not isinstance(node, ast.Compare):
            nodes += [x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr)]
    names = [name for name in factor.coding.variables if name in map(get_column_name, nodes)]
    if len(names) < 2 or factor.coding.full != (factor.coding.name,):
        return names
    powers = [x for x in nodes if isinstance(x, ast.BinOp) and isinstance(x.op, ast.Pow)]
    return [name for name in names if any(get_column_name(power.left) == name for power in powers)]


def make_nonlinear_error(variable: str) -> ValueError:
    return ValueError(
        f"per= is not defined for {variable!r}: it has a power or a spline, so its odds ratio"
        " depends on its value. Name only the other variables in per=, and pass values of this one"
        " to estimate_contrast() or format_table()"
    )
