"""Plots with a row per coefficient, term or step."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from logitcore._utils.array_types import Floats
from logitcore.plot import style
from logitcore.plot.arguments import Names, check_result_type
from logitcore.plot.docstrings import fill_shared_sections
from logitcore.plot.forest_rows import ForestOptions, estimate_forest_rows
from logitcore.results import Fit, ModelAverage, Posterior
from logitcore.results.reporting.axes import ComparedValues, Labels
from logitcore.results.reporting.cells import format_interval
from logitcore.results.reporting.methods import read_mapping

Result = Fit | Posterior
_MAX_TERMS = 40
_DODGE_WIDTH = 0.9  # of a row, which leaves each result a line of text


@fill_shared_sections
def forest(
    *results: Any,
    names: Names = None,
    level: float = 0.95,
    per: Mapping[str, float] | Literal["sd"] | None = None,
    odds_ratios: bool = False,
    labels: Labels | None = None,
    values: ComparedValues | None = None,
    method: str = "auto",
    numbers: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw a forest plot of coefficients or odds ratios, with their intervals.

    The rows and intervals are those of ``format_table()``, but a posterior's coefficients are its
    means. A hollow marker is a reference level, and an arrow an infinite estimate.

    Parameters
    ----------
    *results : Fit, Posterior or dict
        One or more results, or one dict of results by label. Their rows are aligned by name.
    names : str or iterable of str, optional
        The coefficients to plot; by default, all but the intercepts. The name of a term selects all
        its levels.
    $level
    per : dict of str to float, or "sd", optional
        The units that a coefficient refers to, as in ``per={"age": 10}``. "sd" uses each column's
        standard deviation, or its range if it has two values, and requires the training data.
    odds_ratios : bool, default False
        Whether to plot odds ratios, on a logarithmic axis. It requires the logit link.
    labels, values : dict, optional
        Plain labels, and the values of numeric variables to compare, as for `Fit.format_table`.
    method : {"auto", "wald", "profile"}, default "auto"
        A fit's kind of interval, likewise.
    numbers : bool, default True
        Whether to print each estimate and interval to the right of the plot.
    $ax

    $returns

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> fit = lc.fit("switch ~ arsenic + distance", wells)
    >>> ax = lc.plot.forest(fit, odds_ratios=True, per={"distance": 100})
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['arsenic', 'distance, per 100']
    """
    labelled = _label_results(results)
    if odds_ratios and (links := {result.link for result in labelled.values()} - {"logit"}):
        raise ValueError(f"odds_ratios=True requires the logit link, not {min(links)!r}")
    labels, values = read_mapping("labels", labels), read_mapping("values", values)
    options = ForestOptions(names, level, per, odds_ratios, labels, values, method)
    row_labels, series = estimate_forest_rows(list(labelled.values()), options)

    row_height = max(0.32, 0.1 + 0.17 * len(series))
    ax = style.resolve_axes(ax, 8 if numbers else 7, 1.2 + len(row_labels) * row_height)
    entries, text_by_y = {}, {}
    for k, (label, rows) in enumerate(zip(labelled, series, strict=True)):
        for row, (interval, step) in sorted(rows.items()):
            y = row + style.compute_dodge_offset(k, len(series), _DODGE_WIDTH)
            if interval is None:
                x, marker = int(odds_ratios), style.get_marker_style(k)["marker"]
                ax.scatter([x], [y], 20, "white", marker=marker, ec=style.get_colour(k), zorder=2)
                text_by_y[y] = "Reference"
            else:
                _draw_interval(ax, y, step * np.array(interval[:3]), k, odds_ratios)
                text_by_y[y] = format_interval(interval, step, odds_ratios)
        entries[style.format_label(label)] = Line2D([], [], **style.get_marker_style(k))
    ax.axvline(int(odds_ratios), **style.REFERENCE_LINE)
    style.label_rows(ax, row_labels)
    if numbers:
        column = ax.secondary_yaxis("right")
        column.set_yticks(list(text_by_y), list(text_by_y.values()), fontsize="small")
        column.tick_params(length=0)
        column.spines["right"].set_visible(False)
    if odds_ratios:
        style.set_plain_log_scale(ax, "x")
    quantity = "Odds ratio" if odds_ratios else "Coefficient"
    ax.set_xlabel(f"{quantity}, with {100 * level:g}% interval")
    if len(series) > 1:
        style.add_legend_above(ax, entries)
    return ax


@fill_shared_sections
def inclusion(posterior: ModelAverage, *, ax: Axes | None = None) -> Axes:
    """Plot the posterior inclusion probability of each term, overall and by chain.

    At most the 40 most probable terms are shown.

    Parameters
    ----------
    posterior : ModelAverage
        A result of `rjmcmc`.
    $ax

    $returns

    Examples
    --------
    >>> import logitcore as lc
    >>> average = lc.rjmcmc(lc.datasets.heart(), "heart", seed=0)
    >>> lc.plot.inclusion(average).get_xlabel()
    'Inclusion probability'
    """
    check_result_type("posterior", posterior, ModelAverage, "rjmcmc")
    overall = posterior.inclusion.to_numpy()
    order = np.argsort(-overall, kind="stable")[:_MAX_TERMS]
    by_chain = posterior.indicators[..., order].mean(axis=1)

    ax, rows = style.resolve_axes(ax, 7, 1.4 + 0.34 * len(order)), np.arange(len(order))
    entries: dict[str, Any] = {"all chains": ax.barh(rows, overall[order], 0.8, color="0.8")}
    for k, probabilities in enumerate(by_chain):
        y = rows + style.compute_dodge_offset(k, len(by_chain))
        (markers,) = ax.plot(probabilities, y, ls="", clip_on=False, **style.get_marker_style(k))
        if len(by_chain) <= len(style.COLOURS):
            entries[f"chain {k}"] = markers
    ax.axvline(0.5, **style.REFERENCE_LINE)
    style.label_rows(ax, posterior.inclusion.index[order])
    suffix = f" (the top {len(order)} of {len(overall)} terms)" * (len(order) < len(overall))
    ax.set(xlim=(0, 1), xlabel=f"Inclusion probability{suffix}")
    style.add_legend_above(ax, entries)
    return ax


@fill_shared_sections
def stepwise_path(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Plot the criterion after each step of a stepwise selection.

    For selection by p-value, it plots the p-value of the term that was added or removed.

    Parameters
    ----------
    fit : Fit
        A result of `stepwise`.
    $ax

    $returns

    Examples
    --------
    >>> import logitcore as lc
    >>> fit = lc.stepwise(lc.datasets.heart(), "heart", "bic")
    >>> lc.plot.stepwise_path(fit).get_xlabel()
    'BIC'
    """
    if not hasattr(fit, "steps"):
        raise ValueError("fit must be a result of stepwise, which records its steps")
    steps = fit.steps
    criterion = next(name for name in ("aic", "bic", "p") if name in steps)
    ax = style.resolve_axes(ax, 6.4, max(2.4, 1 + 0.32 * len(steps)))
    ax.plot(steps[criterion], range(len(steps)), **style.get_marker_style(0))
    style.label_rows(ax, steps["move"])
    ax.ticklabel_format(axis="x", useOffset=False)
    label = "p-value of the term moved" if criterion == "p" else criterion.upper()
    ax.set(xlabel=label, ylabel="Move")
    return ax


def _label_results(results: tuple[Any, ...]) -> dict[object, Result]:
    labelled = results[0] if len(results) == 1 and not isinstance(results[0], Result) else results
    if isinstance(labelled, list | tuple):
        kinds = [
            "fit"
            if isinstance(x, Fit)
            else "prior"
            if getattr(x, "prior_only", False)
            else "posterior"
            for x in labelled
        ]
        labelled = {f"{k + 1}: {kinds[k]}": result for k, result in enumerate(labelled)}
    values = labelled.values() if isinstance(labelled, Mapping) else ()
    if not values or not all(isinstance(value, Result) for value in values):
        raise ValueError("results must be results of the model functions, or a dict of them")
    return dict(labelled)


def _draw_interval(ax: Axes, y: float, values: Floats, series_index: int, as_odds: bool) -> None:
    colour = style.get_colour(series_index)
    transform = ax.get_yaxis_transform()  # x runs from 0 to 1 over the axes
    if np.isnan(values[0]):
        ax.text(0.01, y, "no estimate", transform=transform, va="center", size="x-small", c=colour)
    elif np.isinf(values[0]):
        x, marker = (0.98, ">") if values[0] > 0 else (0.02, "<")
        ax.plot([x], [y], transform=transform, color=colour, marker=marker, markersize=7)
    else:
        estimate, lower, upper = np.exp(values.clip(-200, 200)) if as_odds else values
        ax.plot([lower, upper], [y, y], color=colour, linewidth=1.4)
        ax.plot([estimate], [y], **style.get_marker_style(series_index))
