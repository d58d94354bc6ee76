"""The rows of a forest plot: those of `format_table`, with a row per logit."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from logitcore._utils.report import format_list
from logitcore._utils.validation import check_choice
from logitcore.formula import Encoder
from logitcore.formula.names import match_name
from logitcore.model import Model
from logitcore.plot.arguments import Names
from logitcore.results import Fit, Posterior
from logitcore.results.reporting.axes import ComparedValues, Labels
from logitcore.results.reporting.cells import list_logit_labels
from logitcore.results.reporting.estimators import Interval
from logitcore.results.reporting.sections import Contrast, Row, Section, build_sections
from logitcore.results.reporting.steps import (
    check_step_names,
    compute_step,
    list_section_names,
    read_steps,
)
from logitcore.results.reporting.table import describe_section, expand_contrast

_MAX_ROWS = 200
_ROUNDING_TOLERANCE = 1e-12  # relative, in a column rebuilt from the standardised design

type Result = Fit | Posterior


class ForestOptions(NamedTuple):
    names: Names
    level: float
    per: object
    odds_ratios: bool
    labels: Labels
    values: ComparedValues
    method: str


class ForestRow(NamedTuple):
    key: tuple[object, ...]  # equal for the same quantity in several results
    label: str
    names: set[str]  # those that select it
    contrast: Contrast | None  # of the parameters; None for a reference row
    step: float


def estimate_forest_rows(
    results: Sequence[Result], options: ForestOptions
) -> tuple[list[str], list[dict[int, tuple[Interval | None, float]]]]:
    """Return the rows' labels and, for each result, its interval and step by row index."""
    values, encoders = options.values, [result.spec.encoder for result in results]
    if unknown := [name for name in values if not any(name in x.variables for x in encoders)]:
        raise ValueError(f"values= names {format_list(unknown)}, which no result uses")
    sections = [
        build_sections(x, options.labels, {k: values[k] for k in values if k in x.variables})
        for x in encoders
    ]
    steps = _resolve_steps(results, sections, options.per)
    candidates = [
        _make_keys_unique(_generate_rows(result, x, steps, options.odds_ratios))
        for result, x in zip(results, sections, strict=True)
    ]
    all_rows = [row for rows in candidates for row in rows]
    keys = _select_keys(all_rows, options.names)
    index_by_key = {key: index for index, key in enumerate(keys)}
    series = []
    for result, rows in zip(results, candidates, strict=True):
        shown = [row for row in rows if row.key in index_by_key]
        estimator = result.build_table_estimator(
            options.level, options.method, uses_mean=not options.odds_ratios
        )
        contrasts = [row.contrast for row in shown if row.contrast is not None]
        intervals = estimator.estimate_contrasts(contrasts, checks_estimability=options.odds_ratios)
        remaining = iter(intervals)
        series.append(
            {
                index_by_key[x.key]: (None if x.contrast is None else next(remaining), x.step)
                for x in shown
            }
        )
    label_by_key = {row.key: row.label for row in all_rows}
    return [label_by_key[key] for key in keys], series


def _generate_rows(
    result: Result, sections: list[Section], steps: Mapping[str, float], as_odds: bool
) -> Iterator[ForestRow]:
    """A key's first item is its group of adjacent rows, or None if the row cannot be drawn."""
    spec, encoder = result.spec, result.spec.encoder
    for j in spec.term_structure.intercepts:
        yield ForestRow(("", spec.names[j]), spec.names[j], {"Intercept", spec.names[j]}, {j: 1}, 1)
    logits = list_logit_labels(spec.family)
    for section in sections:
        names = list_section_names(section, encoder)
        if not section.rows and as_odds:
            yield ForestRow((None, section.label), section.label, names, None, 1)
            continue
        shared_names = names - {encoder.names[j] for j in section.columns}
        shared_names.update(axis.name for axis in section.axes if section.is_main_effect)
        if not section.rows:  # A basis has coefficients, though no odds ratios.
            rows = [Row(encoder.names[j], {j: 1.0}) for j in section.columns]
            section = replace(section, label="", rows=rows, condition="")
        group = tuple(axis.label for axis in section.axes)
        description = describe_section(section, as_odds) if section.label else ""
        for row in section.rows:
            step = (
                compute_step(section, encoder, steps) if section.label else steps.get(row.label, 1)
            )
            text = ": ".join(filter(None, [section.label, row.label]))
            suffix = f", per {step:.3g}" * (step != 1) + f" ({description})" * bool(description)
            if row.contrast is None:
                yield ForestRow((group, text, description), text + suffix, shared_names, None, 1)
                continue
            own = [j for j in section.columns if j in row.contrast]
            for k, contrast in enumerate(expand_contrast(spec, row.contrast)):
                parameters = spec.layout.index_table[own, k].tolist()
                own_names = {*(encoder.names[j] for j in own), *(spec.names[j] for j in parameters)}
                label = text + f" ({logits[k]})" * bool(logits[k])
                key = group, label, description
                yield ForestRow(key, label + suffix, shared_names | own_names, contrast, step)


def _make_keys_unique(rows: Iterable[ForestRow]) -> list[ForestRow]:
    """Number the rows that have equal labels."""
    counters: dict[object, Iterator[int]] = defaultdict(itertools.count)
    return [row._replace(key=(*row.key, next(counters[row.key]))) for row in rows]


def _select_keys(rows: list[ForestRow], names: Names) -> list[tuple[object, ...]]:
    if names is None:
        selected = (
            [row for row in rows if row.key[0]] or [x for x in rows if x.key[0] is None] or rows
        )
    else:
        selected, known_names = [], {x for row in rows for x in row.names}
        for name in [names] if isinstance(names, str) else names:
            match = match_name(name, known_names)
            if not (matches := [row for row in rows if match in row.names]):
                known = format_list(sorted(known_names))
                raise ValueError(f"no coefficient is named {name!r}; the names are {known}")
            selected += [row for row in matches if row.key[0] is not None] or matches
        if not selected:
            raise ValueError("names must not be empty")
    if omitted := [row.label for row in selected if row.key[0] is None]:
        raise ValueError(
            "a variable with a power or a spline has no single odds ratio"
            f" ({format_list(omitted)}); pass values=, use plot.effect, or odds_ratios=False"
        )
    groups: dict[object, dict[tuple[object, ...], None]] = {}
    for row in selected:
        groups.setdefault(row.key[0], {})[row.key] = None
    keys = [key for group in groups.values() for key in group]
    if len(keys) > _MAX_ROWS:
        raise ValueError(f"the plot would have {len(keys)} rows; pass at most {_MAX_ROWS} names")
    return keys


def _resolve_steps(
    results: Sequence[Result], sections: Sequence[list[Section]], per: Any
) -> dict[str, float]:
    """Return the number of units that each estimate is multiplied by, by name."""
    steps: dict[str, float] = {}
    if isinstance(per, Mapping):
        known: set[str] = set()
        for result, own in zip(results, sections, strict=True):
            steps |= read_steps(per, result.spec.encoder, own)
            known.update(*(list_section_names(x, result.spec.encoder) for x in own))
            known.update(result.terms)
        check_step_names(steps, known)
    elif per is not None:
        check_choice("per, if not a dict,", per, ["sd"])
        for result in reversed(results):  # The first result takes precedence.
            steps |= _compute_sd_steps(result.get_training_data("forest(per='sd')").model)
    return steps


def _compute_sd_steps(model: Model) -> dict[str, float]:
    """Return each numeric column's standard deviation, or its range if it has two values."""
    steps, encoder = {}, model.spec.encoder
    frequencies, total = model.response.frequencies, model.response.observation_count
    design = model.build_original_design()
    for j in _list_numeric_columns(encoder):
        column, name = design.get_column(j), encoder.names[j]
        low, width = column.min(), np.ptp(column)
        tolerance = _ROUNDING_TOLERANCE * np.abs(column).max()
        if width <= tolerance:
            steps[name] = 1.0
        elif np.minimum(column - low, low + width - column).max() <= tolerance:
            steps[name] = 1.0 if abs(width - 1) <= tolerance else float(width)
        else:
            deviations = column - np.average(column, weights=frequencies)
            variance = np.average(deviations**2, weights=frequencies)
            steps[name] = float(np.sqrt(variance * total / (total - 1) if total > 1 else variance))
    return steps


def _list_numeric_columns(encoder: Encoder) -> list[int]:
    specs, factors = encoder.layout.column_specs, encoder.categorical_factors
    return [j for j, spec in enumerate(specs) if spec and not any(k in factors for k, _ in spec)]
