"""Plots of a regularisation path and of the cross-validation of a penalty's strength."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from logitcore.plot import style
from logitcore.plot.arguments import Names, check_result_type, find_name_indices
from logitcore.plot.docstrings import fill_shared_sections
from logitcore.results import RegularizationPath, RegularizedFit

_MAX_LABELLED_COUNT = 10


@fill_shared_sections
def regularization_path(
    path: RegularizationPath, names: Names = None, *, ax: Axes | None = None
) -> Axes:
    """Plot each slope against the penalty's strength.

    The slopes are standardised, so that their sizes are comparable. The ten with the largest mean
    magnitude over the path are labelled.

    Parameters
    ----------
    path : RegularizationPath
        The result of `logitcore.fit_path`.
    names : str or iterable of str, optional
        The coefficients to plot; by default, every slope that is nonzero at some strength.
    $ax

    $returns

    Examples
    --------
    >>> import logitcore as lc
    >>> path = lc.fit_path("switch ~ arsenic + distance", lc.datasets.wells())
    >>> lc.plot.regularization_path(path).get_xscale()
    'log'
    """
    check_result_type("path", path, RegularizationPath, "fit_path")
    summary, spec = path.get_summary(), path.spec
    if not len(rows := np.flatnonzero(summary.strengths > 0)):
        raise ValueError("the plot needs a positive strength, as its axis is logarithmic")
    rows = rows[summary.strengths[rows].argsort()]
    indices = spec.term_structure.slopes if names is None else find_name_indices(spec.names, names)
    strengths = summary.strengths[rows]
    curves = (summary.coefficients[rows][:, indices].toarray() * summary.scales[indices]).T
    order = np.argsort(-np.abs(curves).mean(axis=1), kind="stable")
    ax, entries = style.resolve_axes(ax), {}
    others = [np.column_stack([strengths, x]) for x in curves[order[_MAX_LABELLED_COUNT:]]]
    ax.add_collection(LineCollection(others, colors="0.75", linewidths=0.6, zorder=1))
    for k, index in enumerate(order[:_MAX_LABELLED_COUNT]):
        label = style.format_label(spec.names[indices[index]], lines=1)
        (entries[label],) = ax.plot(strengths, curves[index], lw=1.4, **style.get_line_style(k))
    ax.axhline(0, **style.REFERENCE_LINE)
    ax.set(xscale="log", xlabel="Strength of the penalty", ylabel="Standardised coefficient")
    style.add_legend(ax, entries, "center left", bbox_to_anchor=(1, 0.5))
    return ax


@fill_shared_sections
def cv_curve(fit: RegularizedFit, *, ax: Axes | None = None) -> Axes:
    """Plot the held-out log loss against the penalty's strength, with a band of one error.

    Parameters
    ----------
    fit : RegularizedFit
        A fit whose strength was chosen by cross-validation.
    $ax

    $returns

    Examples
    --------
    >>> import logitcore as lc
    >>> fit = lc.fit("switch ~ arsenic + distance", lc.datasets.wells(), penalty=lc.Lasso())
    >>> lc.plot.cv_curve(fit).get_xlabel()
    'Strength of the penalty'
    """
    if not (isinstance(fit, RegularizedFit) and hasattr(fit, "cv_results")):
        raise ValueError("fit must be a result of fit() whose penalty has the strength 'cv'")
    table, ax, colour = fit.cv_results, style.resolve_axes(ax), style.get_colour(0)
    strengths, losses, errors = table["strength"], table["log_loss"], table["se"]
    ax.fill_between(strengths, losses - errors, losses + errors, color=colour, alpha=0.2, lw=0)
    ax.plot(strengths, losses, color=colour, lw=1.4)
    chosen = ax.axvline(fit.strength, lw=1.2, **style.get_line_style(1))
    ax.set(xscale="log", xlabel="Strength of the penalty", ylabel="Held-out log loss ± 1 SE")
    label = f"Chosen: {fit.strength:.3g}, with {len(fit.selected)} of {len(fit.terms)} terms"
    style.add_legend(ax, {label: chosen})
    return ax
