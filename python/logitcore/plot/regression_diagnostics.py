"""Plots of a fit's residuals and influence."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.distributions import compute_t_quantiles
from logitcore._utils.validation import check_count
from logitcore.plot import style
from logitcore.plot.arguments import check_result_type
from logitcore.plot.docstrings import fill_shared_sections
from logitcore.plot.performance import build_fitted_sample
from logitcore.results import Fit

_MAX_VECTOR_POINTS = 5000


@fill_shared_sections
def residuals(fit: Fit, type: str = "deviance", *, ax: Axes | None = None) -> Axes:
    """Plot residuals against fitted probabilities, with binned means.

    The residuals of a binary outcome lie on two curves, so the plot adds the mean Pearson residual
    (for "response", the mean response residual) in quantile groups of the fitted probability.
    Under a correctly specified model, about 95% of those means lie within the band. With
    ``survey=`` or ``cluster=``, the band is design-based.

    Parameters
    ----------
    fit : Fit
        A binomial result of `fit` or `stepwise`, with its training data.
    type : str, default "deviance"
        The type of residual, as in `Fit.residuals`.
    $ax

    $returns

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> fit = lc.fit("switch ~ arsenic + distance", wells)
    >>> lc.plot.residuals(fit, "pearson").get_ylabel()
    'Pearson residual'
    """
    check_result_type("fit", fit, Fit, "fit or stepwise")
    fit.spec.family.require_binomial("a residual plot")
    values, fitted = fit.residuals(type).to_numpy(), fit.predict().dropna().to_numpy()
    response = fit.get_training_data("a residual plot").model.likelihood.response
    kind, centred, variances = type, values, fitted * (1 - fitted) / response.trial_counts
    if type != "response":
        kind, centred, variances = "Pearson", fit.residuals("pearson").to_numpy(), 1
    groups = _assign_quantile_groups(fitted)
    weights = response.frequency_weights
    sizes, *sums = (np.bincount(groups, weights * x) for x in (1, fitted, centred, variances))
    centres, means, variance = sums / sizes
    sample, rows = build_fitted_sample(fit)
    errors = np.sqrt(variance * sample.estimate_design_effects(groups[rows], centres) / sizes)
    band_label, margin = "± 2 standard errors", 2 * errors
    if sample.design is not None:
        t_quantiles = compute_t_quantiles(0.95, sample.design.count_group_df(groups[rows]))
        band_label, margin = "design-based 95% band", t_quantiles * errors

    ax = style.resolve_axes(ax)
    entries = {"rows": _draw_scatter(ax, fitted, values)}
    line_style = style.get_marker_style(1, markersize=3, linewidth=1, zorder=3)
    (entries[f"group mean of {kind} residuals"],) = ax.plot(centres, means, **line_style)
    entries[band_label] = ax.fill_between(centres, -margin, margin, color="0.85", lw=0)
    ax.axhline(0, **style.REFERENCE_LINE)
    ax.set(xlabel="Fitted risk", ylabel=f"{type.replace('_', ' ').capitalize()} residual")
    style.add_legend_above(ax, entries)
    return ax


@fill_shared_sections
def influence(fit: Fit, *, labels: int = 5, ax: Axes | None = None) -> Axes:
    """Plot standardised deviance residuals against leverage.

    Parameters
    ----------
    fit : Fit
        A binomial result of `fit` or `stepwise`, with its training data.
    labels : int, default 5
        The number of rows to list in the legend, in decreasing order of Cook's distance.
    $ax

    $returns

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> fit = lc.fit("switch ~ arsenic + distance", wells)
    >>> len(lc.plot.influence(fit, labels=3).get_legend().get_texts())
    3
    """
    check_result_type("fit", fit, Fit, "fit or stepwise")
    table = fit.influence()
    top = table.dropna().nlargest(check_count("labels", labels, minimum=0), "cooks_distance")
    ax, entries = style.resolve_axes(ax), {}
    _draw_scatter(ax, table["leverage"], table["standardized_residual"])
    for k, (name, row) in enumerate(top.iterrows(), start=1):
        line_style = style.get_marker_style(k, markersize=7, linestyle="")
        entry = f"row {style.format_label(name, 20, 1)}: {row['cooks_distance']:.3g}"
        (entries[entry],) = ax.plot(row["leverage"], row["standardized_residual"], **line_style)
    ax.axhline(0, **style.REFERENCE_LINE)
    ax.set(xlabel="Leverage", ylabel="Standardised deviance residual")
    title_options = {"title": "Cook's distance", "title_fontsize": "small"}
    style.add_legend(ax, entries, "upper left", bbox_to_anchor=(1, 1), **title_options)
    return ax


def _draw_scatter(ax: Axes, x: Any, y: Any) -> Any:
    is_large, colour = len(x) > _MAX_VECTOR_POINTS, style.get_colour(0)
    size, alpha = (5, 0.8) if len(x) < 300 else (1.5, 0.2) if is_large else (3, 0.35)
    return ax.plot(x, y, "o", color=colour, ms=size, mew=0, alpha=alpha, rasterized=is_large)[0]


def _assign_quantile_groups(fitted: Floats) -> Indices:
    """Return each row's quantile group.

    Ties share a group, because splitting them would create a spurious pattern in data sorted by
    outcome.
    """
    count = min(25, max(1, round(len(fitted) ** 0.5 / 2)))
    edges = np.quantile(fitted, np.arange(1, count) / count)
    return np.unique(np.searchsorted(edges, fitted), return_inverse=True)[1]
