"""The increase in a numeric predictor that a section's rows refer to."""

import math
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from logitcore._utils.report import format_list
from logitcore._utils.validation import check_positive
from logitcore.formula import Encoder
from logitcore.formula.names import match_name
from logitcore.results.odds_ratios import Steps, make_nonlinear_error
from logitcore.results.reporting.sections import Section


def read_steps(per: Steps, encoder: Encoder, sections: Sequence[Section]) -> dict[str, float]:
    """Validate `per`, and return the steps by name. One number applies to every numeric column."""
    if isinstance(per, Mapping | pd.Series):
        known = {name for section in sections for name in list_section_names(section, encoder)}
        steps = {
            match_name(name, known) or str(name): check_positive(f"per[{name!r}]", step)
            for name, step in per.items()
        }
    elif per is not None:
        step, axes = check_positive("per", per), [x for s in sections for x in s.axes]
        steps = {
            x.name: step for x in axes if x.kind in ("slope", "nonlinear") and not x.is_logical
        }
    else:
        return {}
    for section in sections:
        for name in steps.keys() & list_section_names(section, encoder):
            if nonlinear := [x.name for x in section.axes if x.kind in ("nonlinear", "values")]:
                raise make_nonlinear_error(nonlinear[0])
            if all(axis.kind == "levels" for axis in section.axes):
                raise ValueError(f"per= needs a numeric predictor, and {name!r} is a factor")
    return steps


def check_step_names(steps: Iterable[str], known: set[str]) -> None:
    if unknown := [name for name in steps if match_name(name, known) is None]:
        raise ValueError(
            f"per= names {format_list(unknown, format_item=repr)}, but the model has"
            f" {format_list(sorted(known))}"
        )


def list_section_names(section: Section, encoder: Encoder) -> set[str]:
    """Return the names that select `section`: those of its columns, terms and only axis."""
    names = {encoder.names[j] for j in section.columns}
    terms = [encoder.terms[k] for k in section.terms]
    # A missing indicator shares its variable's term, but not its units.
    names.update(x.name for x in terms if x.name not in encoder.factors or x.name in names)
    if len(section.axes) == 1:
        axis = section.axes[0]
        names.update([axis.name, *axis.variables[: axis.kind == "levels"]])
    return names


def compute_step(section: Section, encoder: Encoder, steps: Mapping[str, float]) -> float:
    """Return the section's own step, or else the product of those of its numeric axes."""
    if not steps or all(axis.kind != "slope" for axis in section.axes):
        return 1.0
    if names := steps.keys() & list_section_names(section, encoder):
        return steps[max(names, key=len)]
    return math.prod(steps.get(axis.name, 1.0) for axis in section.axes if axis.kind == "slope")
