"""Plots of the sample-size and collinearity studies."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from logitcore._utils.validation import check_choice
from logitcore.plot import style
from logitcore.plot.arguments import check_result_type
from logitcore.plot.protocols import CollinearityStudyLike, SampleSizeStudyLike
from logitcore.plot.style import AxesArgument, Panels
from logitcore.priors.ridge import RIDGE_RULES

_SYMBOLS = {"rho": "\N{GREEK SMALL LETTER RHO}", "n": "n", "p": "p"}
_AXIS_LABELS = {"rho": "Correlation of the predictors", "n": "Rows"}


def sample_size(study: SampleSizeStudyLike, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """Plot each method's cross-validated AUC against the sample size, with intervals.

    Parameters
    ----------
    study : SampleSizeStudy
        The result of `logitcore.sample_size_study`.
    level : float, default=0.95
        The confidence level of the intervals.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes of the plot.

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> study = lc.sample_size_study("switch ~ arsenic", wells, "ml", halvings=2, seed=1)
    >>> lc.plot.sample_size(study).get_xticks().tolist()
    [3020, 1510, 755]
    """
    check_result_type("study", study, SampleSizeStudyLike, "sample_size_study")
    ax, entries, summary = style.resolve_axes(ax), {}, study.summary(level)
    for k, method in enumerate(study.methods):
        table = summary.iloc[k :: len(study.methods)]
        rows = table["rows"] * 2 ** style.compute_dodge_offset(k, len(study.methods), width=0.3)
        ax.vlines(rows, table["lower"], table["upper"], color=style.get_colour(k), lw=1, alpha=0.6)
        line_style = style.get_line_style(k) | style.get_marker_style(k)
        (entries[style.format_label(method)],) = ax.plot(rows, table["auc"], lw=1.3, **line_style)
    ax.set_xscale("log")
    ax.set_xticks(study.rows, map(str, study.rows))
    ax.xaxis.minorticks_off()
    ax.set_xlabel("Rows in each cross-validation")
    ax.set_ylabel(f"Cross-validated AUC, with {100 * level:g}% interval")
    style.add_legend(ax, entries, "lower right")
    return ax


def collinearity(
    study: CollinearityStudyLike,
    against: str | None = None,
    *,
    rho: float | None = None,
    n: int | None = None,
    p: int | None = None,
    ax: AxesArgument = None,
) -> Panels:
    """Plot each estimator's mean squared error, with bars of two Monte Carlo errors.

    There is a panel per combination of the two settings that are not on the x axis.

    Parameters
    ----------
    study : CollinearityStudy
        The result of `logitcore.collinearity_study`.
    against : {"rho", "n"}, optional
        The setting on the x axis. The default is ``"rho"`` if it has several values.
    rho : float, optional
        Plot only the settings with this correlation.
    n : int, optional
        Plot only the settings with this number of rows.
    p : int, optional
        Plot only the settings with this number of predictors.
    ax : Axes or sequence of Axes, optional
        The axes to draw on. A single one gets the middle panel. By default a new figure is
        created.

    Returns
    -------
    Axes or ndarray of Axes
        The axes of the panels.

    Examples
    --------
    >>> import logitcore as lc
    >>> study = lc.collinearity_study([0.8, 0.99], 50, 3, replications=4, seed=1)
    >>> lc.plot.collinearity(study).get_xlabel()
    'Correlation of the predictors'
    """
    check_result_type("study", study, CollinearityStudyLike, "collinearity_study")
    table = study.mse
    for name, value in {"rho": rho, "n": n, "p": p}.items():
        if value is not None and (table := table[table[name] == value]).empty:
            raise ValueError(f"the study has no {name}={value!r}")
    if against is None:
        against = "rho" if table["rho"].nunique() > 1 else "n"
    check_choice("against", against, _AXIS_LABELS)
    fixed = ["p", "n" if against == "rho" else "rho"]
    groups = list(table.groupby(fixed))
    if isinstance(ax, Axes):
        groups = [groups[(len(groups) - 1) // 2]]

    column_count = 4 if table[fixed[1]].nunique() % 4 == 0 else 3
    axes = style.resolve_panels(ax, len(groups), column_count, height=2.5)
    for panel, (values, group) in zip(axes, groups, strict=True):
        entries = _draw_errors(panel, group, against)
        title = (f"{_SYMBOLS[name]} = {value}" for name, value in zip(fixed, values, strict=True))
        panel.set_title(", ".join(title), fontsize="medium")
        if ax is None and panel is not axes[0]:
            panel.sharey(axes[0])
    axes[0].autoscale()
    y_label = "Mean squared error of the slopes, ± 2 Monte Carlo errors"
    return style.label_panels(axes, _AXIS_LABELS[against], y_label, entries, ax is None)


def _draw_errors(ax: Axes, table: pd.DataFrame, against: str) -> dict[str, Any]:
    """Draw MSE curves, coloured by ridge rule and dashed for Gibbs, with `rho` evenly spaced."""
    values, entries = table[against].unique(), {}
    x = np.arange(len(values)) if against == "rho" else values
    for estimator, rows in table.groupby("estimator", sort=False):
        kind, _, rule = str(estimator).partition("_")
        line_style: dict[str, Any] = {"color": "black", "marker": "x"}
        if rule:
            line_style = style.get_marker_style(RIDGE_RULES.index(rule))
        if kind == "gibbs":
            line_style |= {"linestyle": "--", "markerfacecolor": "white"}
        mse, margin = rows["mse"], 2 * rows["mcse"]
        lower = np.maximum(mse - margin, mse / 10)  # stays positive on the logarithmic axis
        ax.vlines(x, lower, mse + margin, color=line_style["color"], lw=0.7)
        (entries[str(estimator)],) = ax.plot(x, mse, linewidth=1.1, **line_style)
    ax.set(yscale="log", xscale="linear" if against == "rho" else "log")
    ax.set_xticks(x, map(str, values))
    ax.xaxis.minorticks_off()
    return entries
