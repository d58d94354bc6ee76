"""Conditional odds ratios, additive interaction, standardised risks and their comparisons."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from scipy import special

from logitcore._utils.array_types import Floats, Indices, Integers
from logitcore._utils.memory import check_memory
from logitcore._utils.report import format_list, format_values
from logitcore.data import polars
from logitcore.data.values import MISSING, MISSING_LEVEL, Values, as_labels, fill_labels
from logitcore.errors import EstimabilityWarning, warn
from logitcore.formula.counterfactual import CounterfactualEncoder
from logitcore.formula.names import match_name
from logitcore.inference.estimand import Estimand, Estimator, Transform
from logitcore.inference.population import Population
from logitcore.inference.scenarios import (
    Axis,
    Setting,
    VariableResolver,
    build_index,
    compute_changed_offset,
    multiply_axes,
    set_variables,
)
from logitcore.model import Design

_MAX_SUBGROUP_COUNT = 10_000
_EXCESS_RATIO = Transform(np.expm1, np.exp)


class Scale(NamedTuple):
    """Two risks are compared by the difference of their transforms."""

    title: str
    transform: Transform | None  # If there is one, the difference is the logarithm of a ratio.


SCALES = {
    "difference": Scale("risk difference", None),
    "ratio": Scale("risk ratio", Transform(np.log, np.reciprocal)),
    "odds_ratio": Scale("marginal odds ratio", Transform(special.logit, lambda p: 1 / p / (1 - p))),
}


class LabelledEstimand(NamedTuple):
    """An estimand with the axes (*outer, value, *inner), where value is that of a setting."""

    estimand: Estimand
    outer: list[Axis]
    inner: list[Axis]  # the logits or the outcome's levels, in a polytomous model

    def select_values(self, indices: Sequence[int]) -> Estimand:
        outer_size, inner_size = (multiply_axes(axes).size for axes in (self.outer, self.inner))
        rows = np.arange(len(self.estimand.values)).reshape(outer_size, -1, inner_size)
        return self.estimand[rows[:, indices].ravel()]


def estimate_contrast(
    estimator: Estimator, resolver: VariableResolver, setting: Setting, at: object, level: float
) -> pd.DataFrame:
    """`setting` starts with the reference."""
    log_odds = _compute_log_odds_ratios(estimator, resolver, {setting.name: setting.values}, at)
    axes = [*log_odds.outer, Axis.from_labels(setting.name, setting.labels[1:]), *log_odds.inner]
    title = f"odds ratio against {setting.labels[0]}"
    return _tabulate_estimand(estimator, log_odds.estimand, axes, title, level, is_logarithm=True)


def estimate_reri(
    estimator: Estimator, resolver: VariableResolver, exposures: object, at: object, level: float
) -> pd.DataFrame:
    if not isinstance(exposures, Mapping) or len(exposures) != 2:
        raise ValueError(
            "exposures must be a dict of two variables, each with its (unexposed, exposed) values,"
            f" not {exposures!r}"
        )
    cells: dict[str, Values] = {}
    for (key, pair), codes in zip(exposures.items(), ([0, 1, 0, 1], [0, 0, 1, 1]), strict=True):
        setting = resolver.read_values(resolver.resolve_name(key, "a key of exposures"), pair)
        if len(setting.labels) != 2 or setting.name in cells:
            raise ValueError(
                f"exposures[{key!r}] must be the (unexposed, exposed) values of a distinct"
                f" variable, not {pair!r}"
            )
        cells[setting.name] = setting.values[np.array(codes)]
    log_odds = _compute_log_odds_ratios(estimator, resolver, cells, at)
    first, second, joint = (log_odds.select_values([k]).apply(_EXCESS_RATIO) for k in range(3))
    axes = [*log_odds.outer, *log_odds.inner] or [Axis.from_labels("exposures", [":".join(cells)])]
    return _tabulate_estimand(
        estimator, joint - first - second, axes, "RERI", level, is_skewed=True
    )


def estimate_risks(
    estimator: Estimator, risks: LabelledEstimand, setting: Setting, level: float
) -> pd.DataFrame:
    axes = [*risks.outer, setting.axis, *risks.inner]
    return _tabulate_estimand(estimator, risks.estimand, axes, "risk", level, bounds=(0, 1))


def compare_risks(
    estimator: Estimator, risks: LabelledEstimand, setting: Setting, scale: Scale, level: float
) -> pd.DataFrame:
    """`setting` starts with the reference."""
    if scale.transform:
        risks = risks._replace(estimand=risks.estimand.apply(scale.transform))
    reference, *labels = setting.labels
    effects = risks.select_values(range(1, 1 + len(labels))) - risks.select_values(
        [0] * len(labels)
    )
    axes = [*risks.outer, Axis.from_labels(setting.name, labels), *risks.inner]
    title = f"{scale.title} against {reference}"
    return _tabulate_estimand(
        estimator, effects, axes, title, level, is_logarithm=bool(scale.transform)
    )


def standardize_risks(
    estimator: Estimator,
    resolver: VariableResolver,
    population: Population,
    settings: Sequence[Setting],
    by: object,
) -> LabelledEstimand:
    """Average over each subgroup, at each combination of `settings`. The last is the exposure."""
    family, grid = estimator.spec.family, multiply_axes([setting.axis for setting in settings])
    groups, rows_by_group = _find_subgroups(population, by, [x.name for x in settings])
    count = grid.size * len(rows_by_group)
    subject = f"the gradients of {count:,} risks"
    value_count = 5.0 * count * family.output_count * len(estimator.spec.names)
    check_memory(value_count, subject, "pass fewer values or subgroups")

    def generate_risks(codes: Indices) -> Iterator[Estimand]:
        values = {x.name: x.values[codes[k : k + 1]] for k, x in enumerate(settings)}
        rows = population.set_variables(resolver.complete_values(values))
        for indices in rows_by_group:
            yield estimator.average_probabilities(rows if indices is None else rows.select(indices))

    with estimator.track_progress(count):
        by_setting = [list(generate_risks(codes)) for codes in grid.codes.T]
    risks = Estimand.concatenate(
        [x for by_group in zip(*by_setting, strict=True) for x in by_group]
    )
    inner = [] if family.is_binomial else [Axis.from_labels("level", family.levels)]
    return LabelledEstimand(risks, [*groups, *_list_varying_axes(settings[:-1])], inner)


def _compute_log_odds_ratios(
    estimator: Estimator, resolver: VariableResolver, cells: Mapping[str, Values], at: object
) -> LabelledEstimand:
    """Compare each later row of `cells` with the first, at each combination of `at`."""
    spec, family = estimator.spec, estimator.spec.family
    if family.link != "logit":
        raise ValueError(
            f"conditional odds ratios need the logit link, not {family.link}; estimate_effect()"
            " compares risks under any link"
        )
    fixed, cell_count = resolver.read_fixed(at, cells), len(next(iter(cells.values())))
    grid = multiply_axes([*[x.axis for x in fixed], Axis.from_labels("", range(cell_count))])
    row_count = grid.size
    constants = {x.name: x.values[codes] for x, codes in zip(fixed, grid.codes, strict=False)}
    values = {name: column[grid.codes[-1]] for name, column in cells.items()}
    completed = resolver.complete_values(values | constants)
    varied = {name: column for name, column in completed.items() if name not in constants}
    if absent := [name for name in resolver.list_interacting(varied) if name not in completed]:
        raise ValueError(
            f"the odds ratio of {format_list(list(cells))} depends on {format_values(absent)}, so"
            f" pass at={{{', '.join(f'{name!r}: ...' for name in absent[:6])}}}; or use"
            " estimate_effect(), which averages over the rows"
        )
    subject = f"{row_count:,} contrasts of {len(spec.names):,} coefficients"
    check_memory(
        5.0 * row_count * family.logit_count * len(spec.names), subject, "pass fewer values"
    )
    encoder = CounterfactualEncoder(resolver.encoder, completed, row_count)
    columns, blocks, _ = set_variables(encoder, varied)
    rows = np.zeros((row_count, len(resolver.encoder.names)))
    rows[:, columns] = Design.view(blocks, row_count, 1).to_dense()
    changes = _subtract_first_cell(rows, cell_count)
    has_logit_axis = not (family.is_binomial or family.parallel)
    logits = np.eye(family.logit_count)[: None if has_logit_axis else 1]
    contrasts = np.stack([spec.layout.build_functionals(changes, x) for x in logits], axis=1)
    estimand = estimator.evaluate_contrasts(contrasts.reshape(-1, len(spec.names)))
    if (offset := compute_changed_offset(encoder, varied)) is not None:  # There is one logit.
        shifts = _subtract_first_cell(offset[:, None], cell_count)
        estimand = replace(estimand, values=estimand.values + shifts)
    return LabelledEstimand(
        estimand,
        _list_varying_axes(fixed),
        [Axis.from_labels("logit", family.logit_labels)] * has_logit_axis,
    )


def _subtract_first_cell(rows: Floats, cell_count: int) -> Floats:
    """Return the later rows of each run of `cell_count` rows, minus the first."""
    by_cell = rows.reshape(-1, cell_count, rows.shape[1])
    return np.reshape(by_cell[:, 1:] - by_cell[:, :1], (-1, rows.shape[1]))


def _list_varying_axes(settings: Sequence[Setting]) -> list[Axis]:
    return [setting.axis for setting in settings if not setting.is_scalar]


def _split_by_argument(population: Population, by: object) -> Sequence[object]:
    """Return the column names and the vectors in `by`. A list of labels is one vector."""
    if isinstance(by, pd.DataFrame):
        return [column for _, column in by.items()]
    if polars.is_frame(by):
        return list(cast("Any", by).get_columns())
    if not isinstance(by, list | tuple):
        return [by]
    if len(by) not in (population.design.row_count, len(population.table.index)):
        return by if all(isinstance(x, str) or pd.api.types.is_list_like(x) for x in by) else [by]
    names = population.table.names or population.encoder.all_variables
    is_columns = all(pd.api.types.is_list_like(x) or match_name(x, names) for x in by)
    return by if is_columns else [by]


def _find_subgroups(
    population: Population, by: object, set_names: Sequence[str]
) -> tuple[list[Axis], list[Indices | None]]:
    """Return the labels and the rows of each combination of the columns `by` that occurs."""
    if by is None:
        return [], [None]
    names: list[str] = []
    labels: list[Sequence[Hashable]] = []
    columns: list[Integers] = []
    group_codes = np.zeros(population.design.row_count, dtype=np.intp)
    for argument in _split_by_argument(population, by):
        name, values = population.read_argument(argument, "by")
        column = as_labels(values)
        if column.codes.min() == MISSING:
            column = fill_labels(column, MISSING_LEVEL)
        column = column.recode(column.find_present_levels())
        group_codes = group_codes * len(column.levels) + column.codes
        if columns:
            group_codes = pd.factorize(group_codes, sort=True)[0]
        names.append(f"observed {name}" if name in set_names else name)
        labels.append(column.levels)
        columns.append(column.codes)
    if len(sizes := np.bincount(group_codes)) > _MAX_SUBGROUP_COUNT:
        raise ValueError(
            f"by has {len(sizes):,} subgroups, and the limit is {_MAX_SUBGROUP_COUNT:,}; bin it"
        )
    order, ends = group_codes.astype(np.int16).argsort(kind="stable"), sizes.cumsum()
    codes = np.array([column[order[ends - 1]] for column in columns], dtype=np.intp)
    return [Axis(names, labels, codes)] * bool(names), [*np.split(order, ends[:-1])]


@cache
def _build_column_index(names: tuple[str, ...]) -> pd.Index:
    """Building a string index takes a tenth of the time of an effect on a small table."""
    return pd.Index(names)


def _tabulate_estimand(
    estimator: Estimator,
    estimand: Estimand,
    axes: list[Axis],
    title: str,
    level: float,
    *,
    is_logarithm: bool = False,
    is_skewed: bool = False,
    bounds: tuple[float, float] | None = None,
) -> pd.DataFrame:
    """Summarise `estimand`, and warn about the rows that lack a value or a standard error."""
    columns = estimator.summarize(estimand, level, is_logarithm or is_skewed)
    for name in columns.keys() & {"estimate", "lower", "upper"}:
        with np.errstate(over="ignore"):
            values = np.exp(columns[name]) if is_logarithm else columns[name]
        columns[name] = values.clip(*bounds) if bounds else values
    index = build_index(axes)
    if (is_undetermined := np.isnan(columns.get("se", columns["estimate"]))).any():
        warn(
            f"The data do not determine the {title}, or its standard error, at"
            f" {format_values(index[is_undetermined].tolist())}, so that is NaN. The causes are"
            " aliasing, separation, a coefficient that one cluster or a bound determines, and"
            " cumulative curves that cross.",
            EstimabilityWarning,
        )
    names = _build_column_index(tuple(columns)).rename(title)
    return pd.DataFrame(np.column_stack(list(columns.values())), index, names, copy=False)
