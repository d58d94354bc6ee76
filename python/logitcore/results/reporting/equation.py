"""A model's prediction formula, as NumPy source code."""

import re
import textwrap
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore._utils.report import format_list
from logitcore.formula.predictor_source import PredictorSource, join_summands
from logitcore.inference.coefficients import Coefficients
from logitcore.model import Family, ModelSpec

_INVERSE_LINKS = {
    "logit": "1 / (1 + np.exp(-{}))",
    "probit": "ndtr({})",
    "cloglog": "-np.expm1(-np.exp({}))",
}
_IMPORTS = {
    r"\bdatetime\.": "import datetime",
    r"\bunicodedata\.": "import unicodedata",
    r"\bnp\.": "import numpy as np",
    r"\bpd\.": "import pandas as pd",
    r"\bndtr\(": "from scipy.special import ndtr  # the standard normal distribution function",
}
_COMMENT_WIDTH = 88


def format_equation(
    spec: ModelSpec, values: Floats, notes: Sequence[str], digits: int | None
) -> str:
    """Return the statements that compute ``eta`` and ``p`` from the coefficients `values`."""
    family, encoder = spec.family, spec.encoder
    count = family.logit_count
    names = ["eta"] if family.is_binomial else [f"eta_{k}" for k in range(1, count + 1)]
    outputs = ["p"] if family.is_binomial else [f"p_{k}" for k in range(count + 1)]
    source = PredictorSource(encoder, [*names, *outputs, "total", "ndtr", "datetime"], digits)
    predictors = []
    for name, row in zip(names, spec.layout.split_by_logit(values), strict=True):
        summands = source.format_summands(family.link_sign * row)
        summands += [f"{'+' if family.link_sign > 0 else '-'} {x}" for x in source.offsets]
        predictors.append(f"{name} = (\n    {join_summands(summands, '\n    ')}\n)")
    body = "\n".join([*source.list_statements(), *predictors, *_list_probabilities(family, names)])
    comments = [
        textwrap.fill(note, _COMMENT_WIDTH, initial_indent="# ", subsequent_indent="# ")
        for note in (_describe_model(spec), *notes)
    ]
    imports = [line for pattern, line in _IMPORTS.items() if re.search(pattern, body)]
    return "\n".join([*comments, *imports, "", body])


def get_printable_values(spec: ModelSpec, coefficients: Coefficients) -> Floats:
    """Return the coefficients, with 0 if aliased. Only that of a single level may be infinite."""
    values, separated = (
        np.where(coefficients.aliased, 0, coefficients.values),
        coefficients.separated,
    )
    if not separated.any():
        return values
    factors, estimability = spec.encoder.categorical_factors, coefficients.estimability
    column_specs = [spec.encoder.layout.column_specs[j] for j in spec.layout.column[separated]]
    if (
        spec.family.is_binomial
        and estimability is not None
        and estimability.separating_space.basis.shape[1] == len(column_specs)
        and np.isinf(values[separated]).all()
        and all(column_specs)
        and all(k in factors and factors[k].contrasts is None for x in column_specs for k, _ in x)
    ):
        return values
    raise ValueError(
        f"the model has no equation, as separation leaves no finite estimate of"
        f" {format_list(spec.get_names_where(separated))}; refit with penalty='firth', or use mcmc"
    )


def _describe_model(spec: ModelSpec) -> str:
    family = spec.family
    if family.is_conditional:
        output = "eta is a log odds ratio within a set, which gives no probability"
    elif family.is_binomial:
        output = f"p is the probability of {spec.event!r}"
    else:
        output = ", ".join(f"p_{k} is P({level!r})" for k, level in enumerate(family.levels))
    return f"{family.title} of {spec.outcome!r}: {output}."


def _list_probabilities(family: Family, names: list[str]) -> list[str]:
    if family.is_conditional:
        return []
    inverse = _INVERSE_LINKS.get(family.link, f"inverse_{family.link}({{}})")
    if family.is_binomial:
        return [f"p = {inverse.format('eta')}"]
    if family.is_cumulative:
        cumulative = list(map(inverse.format, names))
        differences = [f"{upper} - {lower}" for lower, upper in pairwise([*cumulative, "1"])]
        return [f"p_{k} = {value}" for k, value in enumerate([cumulative[0], *differences])]
    log_odds = (
        [" + ".join(names[: k + 1]) for k in range(len(names))] if family.is_ordinal else names
    )
    odds = ["1", *(f"np.exp({value})" for value in log_odds)]
    return [f"total = {' + '.join(odds)}", *(f"p_{k} = {x} / total" for k, x in enumerate(odds))]
