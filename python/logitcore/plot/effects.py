"""Plots of predicted risks and of odds ratios."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from logitcore._utils.array_types import Floats
from logitcore._utils.report import format_number
from logitcore._utils.validation import check_fraction
from logitcore.data.sparse import is_sparse
from logitcore.data.table import read_table
from logitcore.data.values import CategoricalColumn, Values, as_labels, as_numbers
from logitcore.formula import Encoder
from logitcore.formula.counterfactual import append_random_covariates
from logitcore.formula.factors import CategoricalFactor
from logitcore.inference.scenarios import VariableResolver, list_labels
from logitcore.plot import style
from logitcore.plot.arguments import check_result_type
from logitcore.plot.docstrings import fill_shared_sections
from logitcore.plot.kernel_density import draw_density
from logitcore.results import Fit, Posterior, RegularizedFit

_CURVE_POINTS = 150
_MAX_FIXED_VALUES_LISTED = 4
_MAX_SUBGROUP_COUNT = 12
_MAX_DISCRETE_VALUES = 5  # A numeric `by` with more values is shown at its quartiles.


class _Curve(NamedTuple):
    label: str
    estimate: Floats
    lower: Floats
    upper: Floats


@fill_shared_sections
def effect(
    result: Fit | Posterior,
    variable: str,
    data: object,
    *,
    at: Mapping[str, object] | None = None,
    by: str | None = None,
    range: tuple[float, float] | None = None,
    reference: object = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Plot the probability or the odds ratio against one variable, with pointwise intervals.

    The other variables are fixed at their median or most frequent level. An offset that is not a
    column of `data` is fixed at zero. A polytomous model has one curve per level. Random
    effects are integrated out of a probability, and are 0 in an odds ratio.

    Parameters
    ----------
    result : Fit or Posterior
        The fitted model.
    variable : str
        The name of the variable on the x axis.
    data : DataFrame, dict or array_like
        The rows that define the range of `variable` and the values of the other variables.
    at : dict, optional
        Values at which to fix other variables, by name. That of `by` may be a list.
    by : str, optional
        A variable of the model, with a curve for each of its levels. A numeric one with more than
        five values is shown at its quartiles.
    range : (float, float), optional
        The range of a numeric `variable`. The default is that of `data`.
    reference : scalar, optional
        A value of `variable`. If given, the plot shows the conditional odds ratio against it, from
        ``estimate_contrast``, on a logarithmic axis.
    $level
    $ax

    $returns

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> fit = lc.fit("switch ~ arsenic + distance", wells)
    >>> print(lc.plot.effect(fit, "arsenic", wells, at={"distance": 50}).get_xlabel())
    arsenic
    at distance = 50
    """
    spec = result.spec
    encoder, _ = append_random_covariates(spec.encoder, spec.random_terms)
    resolver = VariableResolver(encoder, (), set(result.terms).difference(spec.term_names))
    variable = resolver.resolve_name(variable, "variable")
    by = by if by is None else resolver.resolve_name(by, "by")
    if by == variable:
        raise ValueError(f"by must differ from variable, but both are {by!r}")
    table = read_table(data, "data", encoder.array_names)
    names = [*encoder.all_variables, *filter(None, [encoder.offset_name])]
    columns = {name: _coerce_variable(table.read(name), name, encoder) for name in names}
    given, subgroups = _read_fixed_values(resolver, at, variable, by)
    values = columns.pop(variable)
    grid = _build_grid(values, variable, range)
    fixed_values = {name: _compute_reference_value(x) for name, x in columns.items()} | given
    if reference is not None:
        interacting = VariableResolver(spec.encoder, (), ()).list_interacting([variable])
        fixed_values = {name: fixed_values[name] for name in interacting}

    settings: dict[str, dict[str, object]] = {"": {}}
    if by is not None:
        fixed_values.pop(by, None)
        subgroups = subgroups or _list_subgroups(columns[by], by)
        settings = {_format_setting(by, value): {by: value} for value in subgroups}
    curves = []
    for label, setting in settings.items():
        if reference is None:
            parts = _predict_curves(result, fixed_values | setting | {variable: grid}, level)
        else:
            parts = _compute_odds_ratios(
                result, variable, grid, reference, fixed_values | setting, level
            )
        for curve in parts:
            prefix = f"{spec.outcome} = " if label and curve.label else ""
            curves.append(
                curve._replace(label=", ".join(filter(None, [label, prefix + curve.label])))
            )

    ax = style.resolve_axes(ax)
    lines = _draw_curves(ax, grid, curves, len(curves) // len(settings))
    if not isinstance(values, CategoricalColumn):
        probabilities = np.linspace(0, 1, min(len(values), 400))
        ticks = np.nanquantile(values, probabilities, method="nearest")
        style.draw_rug(ax, ticks[(ticks >= grid[0]) & (ticks <= grid[-1])])
    notes = ["population-averaged"] * bool(spec.random_terms and reference is None)
    notes += [f"with {100 * level:g}% interval"] * (not isinstance(result, RegularizedFit))
    if reference is None:
        ax.set_ylim(bottom=0)
        title = _format_risk_label(result)
    else:
        ax.axhline(1, **style.REFERENCE_LINE)
        _mark_infinite_odds_ratios(ax, lines)
        style.set_plain_log_scale(ax, "y")
        title = style.format_label(f"Odds ratio against {_format_setting(variable, reference)}", 50)
    ax.set_xlabel(style.format_label(variable, 70) + _format_fixed_values(fixed_values, given))
    ax.set_ylabel(",\n".join([title, ", ".join(notes)]) if notes else title)
    if len(lines) > 1 or by is not None:
        labels = [style.format_label(curve.label) for curve in curves]
        style.add_legend_above(ax, dict(zip(labels, lines, strict=True)))
    return ax


@fill_shared_sections
def risk(
    posterior: Posterior,
    row: Any,
    *,
    level: float = 0.95,
    offset: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the posterior density of one row's event probability, with its median and HPD interval.

    A polytomous model has one density per level. Random effects are those of the row's groups, or
    are integrated out if the row has no grouping variable.

    Parameters
    ----------
    posterior : Posterior
        A result of `mcmc`, `laplace` or `rjmcmc`.
    row : dict, Series, DataFrame or array_like
        The predictor values of one row.
    $level
    offset : float, optional
        The offset of the row, for a model that has one.
    $ax

    $returns

    Examples
    --------
    >>> import logitcore as lc
    >>> posterior = lc.mcmc(lc.datasets.heart(), "heart", seed=0)
    >>> lc.plot.risk(posterior, {"age": 50, "maxrate": 140, "angina": 1}).get_xlabel()
    'Probability that heart is 1'
    """
    level = check_fraction("level", level)
    check_result_type("posterior", posterior, Posterior, "mcmc, laplace or rjmcmc")
    if isinstance(row, Mapping | pd.Series):
        row = pd.DataFrame({k: [v] if np.ndim(v) == 0 else v for k, v in row.items()})
    elif not hasattr(row, "columns") and not is_sparse(row):
        row = np.atleast_2d(row)
    if (row_count := row.shape[0]) != 1:
        raise ValueError(f"row must be one row, not {row_count}")
    options, label = {}, _format_risk_label(posterior)
    if terms := posterior.spec.random_terms:
        columns = getattr(row, "columns", ())
        has_groups = any(name in columns for term in terms for name in term.grouping.variables)
        options["random_effects"] = "conditional" if has_groups else "marginal"
        label += ", conditional on its groups" if has_groups else ", marginal over groups"
    draws = posterior.predict_draws(row, offset=None if offset is None else [offset], **options)
    if np.isnan(draws).any():
        raise ValueError("row has a missing value in a variable of the model")

    ax, entries = style.resolve_axes(ax), {}
    by_level = draws.reshape(-1, draws[0, 0].size).T
    for k, risks in enumerate(by_level):
        area, limits = draw_density(ax, risks, level, style.get_colour(k))
        median = float(np.median(risks))
        ax.axvline(median, color=style.get_colour(k), linestyle="--", linewidth=1)
        name = f"{style.format_label(posterior.levels[k], 20, 1)}: " if len(by_level) > 1 else ""
        interval = f"{100 * level:g}% HPD {' to '.join(map(format_number, limits))}"
        entries[f"{name}median {format_number(median)}, {interval}"] = area
    ax.set(xlabel=label, ylabel="Density")
    style.add_legend_above(ax, entries)
    return ax


def _read_fixed_values(
    resolver: VariableResolver, at: object, variable: str, by: str | None
) -> tuple[dict[str, object], list[Any]]:
    """Return the one value of each variable in `at`, and the values of `by` if it has them."""
    given: dict[str, object] = {}
    subgroups = []
    offset_name = resolver.encoder.offset_name
    if isinstance(at, Mapping) and offset_name not in (None, *resolver.encoder.all_variables):
        given = {name: value for name, value in at.items() if name == offset_name}
        at = {name: value for name, value in at.items() if name not in given}
    for setting in resolver.read_fixed(at, [variable]):
        if setting.name == by:
            subgroups = setting.labels
        elif len(setting.labels) == 1:
            given[setting.name] = setting.labels[0]
        else:
            raise ValueError(f"at has several values of {setting.name!r}; pass by={setting.name!r}")
    return given, subgroups


def _build_grid(values: Values, variable: str, limits: Any) -> Any:
    """Return a factor's levels as a list, or an array of points."""
    if isinstance(values, CategoricalColumn):
        if limits is not None:
            raise ValueError(f"range= needs a numeric variable, and {variable!r} has levels")
        return list(values.find_present_levels())
    if limits is None:
        return np.unique(np.linspace(np.nanmin(values), np.nanmax(values), _CURVE_POINTS))
    pair = np.asarray(list_labels(limits))
    if (
        pair.shape != (2,)
        or pair.dtype.kind not in "iuf"
        or not -np.inf < pair[0] < pair[1] < np.inf
    ):
        raise ValueError(f"range must be two finite numbers in ascending order, not {limits!r}")
    return np.linspace(pair[0], pair[1], _CURVE_POINTS)


def _list_subgroups(values: Values, by: str) -> list[Any]:
    levels = as_labels(values).find_present_levels()
    if not isinstance(values, CategoricalColumn) and len(levels) > _MAX_DISCRETE_VALUES:
        return list_labels(np.unique(np.nanquantile(values, [0.25, 0.5, 0.75], method="nearest")))
    if len(levels) > _MAX_SUBGROUP_COUNT:
        raise ValueError(
            f"by={by!r} has {len(levels)} levels, and the limit is {_MAX_SUBGROUP_COUNT}; list"
            " some of them in at="
        )
    return list(levels)


def _predict_curves(result: Fit | Posterior, columns: dict[str, Any], level: float) -> list[_Curve]:
    encoder, new = result.spec.encoder, pd.DataFrame(columns)
    offset = np.zeros(len(new)) if encoder.has_offset and not encoder.offset_name else None
    options: dict[str, Any] = {"random_effects": "marginal"} if result.spec.random_terms else {}
    if isinstance(result, RegularizedFit):  # It has no intervals.
        parts = [result.predict(new, offset=offset)] * 3
    else:
        predicted = result.predict(new, interval=level, offset=offset, **options)
        parts = [predicted[name] for name in ("estimate", "lower", "upper")]
    estimates, lower, upper = (np.array(pd.DataFrame(part)).T for part in parts)
    # A separated fit's risk of 0 or 1 has no Wald interval, so its band is set to [0, 1].
    for limits, bound in ((lower, 0), (upper, 1)):
        limits[np.isnan(limits) & ~np.isnan(estimates)] = bound
    labels = [""] if result.spec.family.is_binomial else list(map(str, result.levels))
    return list(map(_Curve, labels, estimates, lower, upper, strict=True))


def _compute_odds_ratios(
    result: Fit | Posterior,
    variable: str,
    grid: Any,
    reference: object,
    at: Mapping[str, object],
    level: float,
) -> list[_Curve]:
    table = result.estimate_contrast(variable, grid, reference=reference, at=at, level=level)
    parts = [table.get(name, table["estimate"]) for name in ("estimate", "lower", "upper")]
    estimates, lower, upper = np.reshape(parts, (3, len(grid), -1)).transpose(0, 2, 1)
    family = result.spec.family
    suffix = "" if family.is_ordinal else f" against {family.levels[0]}"
    labels = [""] if len(estimates) == 1 else [f"{x}{suffix}" for x in family.logit_labels]
    return list(map(_Curve, labels, estimates, lower, upper, strict=True))


def _draw_curves(ax: Axes, grid: Any, curves: list[_Curve], level_count: int) -> list[Any]:
    """Draw lines with bands or, if `grid` lists levels, points with bars. Return their handles.

    With subgroups and outcome levels, the colour shows the level, and the pattern the subgroup.
    """
    lines, is_crossed = [], 1 < level_count < len(curves)
    for k, (_, estimate, lower, upper) in enumerate(curves):
        pattern, colour_index = divmod(k, level_count) if is_crossed else (k, k)
        colour = style.get_colour(colour_index)
        if isinstance(grid, list):
            x = np.arange(len(grid)) + style.compute_dodge_offset(k, len(curves), width=0.5)
            ax.vlines(x, lower, upper, color=colour)
            lines += ax.plot(
                x, estimate, linestyle="", **style.get_marker_style(pattern, color=colour)
            )
        else:
            ax.fill_between(grid, lower, upper, color=colour, alpha=0.2, linewidth=0)
            dashes = style.get_line_style(pattern)["linestyle"]
            lines += ax.plot(grid, estimate, color=colour, linestyle=dashes)
    if isinstance(grid, list):
        labels = [style.format_label(label, max(6, 60 // len(grid)), 3) for label in grid]
        ax.set_xticks(range(len(grid)), labels)
        ax.set_xlim(-0.5, len(grid) - 0.5)
    return lines


def _mark_infinite_odds_ratios(ax: Axes, lines: list[Any]) -> None:
    """Mark the odds ratios of 0 and infinity at the edge of the logarithmic axis."""
    for line in lines:
        x, estimates = map(np.asarray, line.get_data())
        for limit, height, marker in ((0, 0.02, "v"), (np.inf, 0.98, "^")):
            if len(positions := x[estimates == limit]):
                heights, transform = np.full(len(positions), height), ax.get_xaxis_transform()
                ax.plot(positions, heights, marker, color=line.get_color(), transform=transform)


def _format_setting(name: str, value: object) -> str:
    return f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}"


def _format_risk_label(result: Fit | Posterior) -> str:
    outcome = result.spec.outcome
    if result.family == "binomial":
        return style.format_label(f"Probability that {outcome} is {result.event}", 50)
    return style.format_label(f"Probability of each level of {outcome}", 50)


def _format_fixed_values(fixed_values: Mapping[str, object], at: Mapping[str, object]) -> str:
    """Format the axis label's suffix. With many variables, only those in `at` are listed."""
    is_short = len(fixed_values) <= _MAX_FIXED_VALUES_LISTED
    listed = [name for name in fixed_values if is_short or name in at]
    parts = [_format_setting(name, fixed_values[name]) for name in listed]
    if len(listed) < len(fixed_values):
        parts.append("the other variables' median or most frequent level")
    return "\n" + style.format_label(f"at {', '.join(parts)}", 70) if parts else ""


def _coerce_variable(values: Values, name: str, encoder: Encoder) -> Values:
    """Return `values` as labels if the variable is categorical or binary, else as numbers."""
    is_factor = any(
        isinstance(factor, CategoricalFactor) and factor.coding.variables == (name,)
        for factor in encoder.factors.values()
        if factor.expression is None
    )
    if is_factor or isinstance(values, CategoricalColumn):
        return as_labels(values)
    numbers = as_numbers(values, name)
    return as_labels(values) if np.isin(numbers[~np.isnan(numbers)], (0, 1)).all() else numbers


def _compute_reference_value(values: Values) -> object:
    if isinstance(values, CategoricalColumn):
        return values.levels[np.bincount(values.codes[values.codes >= 0]).argmax()]
    return np.nanmedian(values)
