"""The plot of a prior or posterior predictive check."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from logitcore._utils.array_types import Floats
from logitcore._utils.validation import check_count
from logitcore.bayes.check_groups import MAX_GROUP_COUNT, RowGroups, group_by_variable
from logitcore.bayes.predictive_checks import CheckSeries, PredictiveCheck, Statistic
from logitcore.bayes.summary import compute_tail_probabilities
from logitcore.plot import style
from logitcore.plot.arguments import check_result_type
from logitcore.plot.docstrings import fill_shared_sections
from logitcore.results import Posterior

_MAX_HISTOGRAM_BIN_COUNT = 30
_AXIS_CHARACTER_COUNT = 50  # of horizontal tick labels
_MAX_LABEL_COUNT = 70


@fill_shared_sections
def predictive_check(
    posterior: Posterior,
    by: object = None,
    *,
    data: object = None,
    bins: int = 10,
    statistic: Statistic | None = None,
    random_effects: str = "conditional",
    replicates: int = 1000,
    level: float = 0.95,
    seed: int | None = 0,
    ax: Axes | None = None,
) -> Axes:
    """Compare the observed outcomes with replicates from the predictive distribution.

    Each group of rows shows its observed proportion of events, or of each level, on the central
    50% and `level` intervals of the replicates. A single group shows their histogram.

    Parameters
    ----------
    posterior : Posterior
        A posterior, or the prior from ``mcmc(prior_only=True)``.
    by : str or array_like, optional
        The variable whose levels or bins are the groups: a name, or a value per row of the training
        data. By default the groups are bins of the fixed effects' prediction, or with `statistic`
        or for a prior, all rows together.
    data : DataFrame, optional
        The training data, if `by` names a column that the model does not use.
    bins : int, default 10
        The maximum number of bins of a numeric variable. They have about equal frequencies.
    statistic : callable, optional
        A function from an array of outcomes to a number, which replaces the proportion. The array
        has the rows used, each repeated by its frequency weight, and holds numbers of events or
        indices of levels.
    random_effects : {"conditional", "marginal", "zero"}, default "conditional"
        As in `Posterior.simulate_outcomes`.
    replicates : int, default 1000
        The number of simulated data sets.
    $level
    seed : int or None, default 0
        The seed of the simulation.
    $ax

    $returns

    Examples
    --------
    >>> import logitcore as lc
    >>> posterior = lc.mcmc("switch ~ arsenic + distance", lc.datasets.wells(), seed=0)
    >>> lc.plot.predictive_check(posterior, "arsenic").get_ylabel()
    'Proportion of switch = yes'
    """
    check_result_type("posterior", posterior, Posterior, "mcmc, laplace or rjmcmc")
    if statistic is not None and not callable(statistic):
        raise ValueError(f"statistic must be a function of the outcomes, not {statistic!r}")
    if data is not None and by is None:
        raise ValueError("data= only supplies the column by=; pass by= too")
    bins = check_count("bins", bins, maximum=MAX_GROUP_COUNT)
    probabilities = compute_tail_probabilities(level)
    simulator = posterior.build_simulator("predictive_check()", random_effects, bool(statistic))
    model = posterior.get_training_data("predictive_check()").model
    replicates = check_count("replicates", replicates, minimum=2, maximum=10**6)
    check, family = PredictiveCheck(model, simulator, replicates, seed), model.family

    name, groups = "", [RowGroups(np.zeros(posterior.nobs, np.intp), None, ["all rows"])]
    if by is not None:
        name, groups[0] = group_by_variable(model, by, data, check.frequencies, bins)
    groups *= family.output_count
    if by is None and statistic is None and (family.is_conditional or not posterior.prior_only):
        name, groups = _format_prediction_label(posterior), check.bin_predictions(bins)
    if statistic is None:
        series = check.compare_proportions(groups)
        quantity = _format_proportion_label(posterior)
    else:
        series = [check.compare_statistic(statistic, groups[0])]
        function_name = getattr(statistic, "__name__", "")
        quantity = function_name if function_name.isidentifier() else "Statistic"

    ax, source = style.resolve_axes(ax), "Prior" if posterior.prior_only else "Posterior"
    if all(x.groups.group_count == 1 for x in series):
        entries = _draw_histograms(ax, series, f"{source} predictive")
        ax.set_xlabel(style.format_label(quantity, 70))
    else:
        label = f"{source} predictive, 50% and {100 * level:g}%"
        entries = _draw_intervals(ax, series, probabilities, label)
        ax.set(xlabel=style.format_label(name, 70), ylabel=style.format_label(quantity, 50))
    if len(series) == 1:
        style.add_legend_above(ax, entries)
        return ax
    for k, outcome in enumerate(posterior.levels):
        entries[style.format_label(outcome, 14)] = Patch(color=style.get_colour(k))
    columns = min(-(-len(entries) // 2), 4)
    style.add_legend(ax, entries, "lower center", bbox_to_anchor=(0.5, 1), ncols=columns)
    return ax


def _format_prediction_label(posterior: Posterior) -> str:
    if posterior.spec.family.is_conditional:
        if posterior.prior_only:
            raise ValueError(
                "matched sets keep their numbers of events, so the check of a prior needs by= or"
                " statistic="
            )
        return "Predicted log odds, centred within each set"
    return "Predicted probability" + ", without random effects" * bool(posterior.spec.random_terms)


def _format_proportion_label(posterior: Posterior) -> str:
    spec = posterior.spec
    if not spec.family.is_binomial:
        return f"Proportion of each level of {spec.outcome}"
    return f"Proportion of {spec.outcome} = {spec.event}"


def _draw_intervals(
    ax: Axes, series: Sequence[CheckSeries], probabilities: list[float], label: str
) -> dict[str, Any]:
    """Return the legend's entries."""
    is_single, first_groups = len(series) == 1, series[0].groups
    width = float(np.clip(150 / (len(series) * first_groups.group_count), 1.5, 7))
    has_shared_groups = all(x.groups is first_groups for x in series)
    for k, (groups, observed, replicated) in enumerate(series):
        x, spacing = np.arange(groups.group_count, dtype=float), 1.0
        if groups.centres is not None:
            x, spacing = groups.centres, float(np.diff(groups.centres).min(initial=np.inf))
        if has_shared_groups:
            x = x + spacing * style.compute_dodge_offset(k, len(series), width=0.6)
        lower, upper, q1, q3 = np.quantile(replicated, [*probabilities, 0.25, 0.75], axis=0)
        colour = style.get_colour(k)
        ax.vlines(x, lower, upper, colour, lw=width, alpha=0.3)
        ax.vlines(x, q1, q3, colour, lw=width, alpha=0.6)
        fill, size = "black" if is_single else colour, min(width + 1.5, 5.5)
        ax.plot(x, observed, "o", color=fill, markersize=size, markeredgecolor="black")
    if first_groups.centres is None:
        _label_levels(ax, first_groups)
    elif np.allclose(first_groups.centres, first_groups.centres.round()):
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    colour = style.get_colour(0) if is_single else style.GREY
    return {
        "Observed": Line2D([], [], marker="o", linestyle="", color="black", markersize=5),
        label: Line2D([], [], color=colour, linewidth=6, alpha=0.5),
    }


def _label_levels(ax: Axes, groups: RowGroups) -> None:
    count = groups.group_count
    words = " ".join(map(str, groups.labels)).split()
    is_vertical = max(map(len, words), default=0) > _AXIS_CHARACTER_COUNT // count
    width, lines = (20, 1) if is_vertical else (max(1, _AXIS_CHARACTER_COUNT // count), 3)
    step = -(-count // _MAX_LABEL_COUNT)
    labels = [style.format_label(label, width, lines) for label in groups.labels[::step]]
    ax.set_xticks(range(0, count, step), labels, rotation=90 * is_vertical)
    if is_vertical:
        ax.tick_params(axis="x", labelsize=min(8, 380 / len(labels)))
    ax.set_xlim(-0.6, count - 0.4)


def _draw_histograms(ax: Axes, series: Sequence[CheckSeries], label: str) -> dict[str, Any]:
    """Return the legend's entries."""
    is_single, observed_label = len(series) == 1, "Observed"
    for k, (_, observed, replicated) in enumerate(series):
        values, colour = replicated[:, 0], style.get_colour(k)
        counts, edges = np.histogram(values, _choose_bin_edges(values))
        alpha = 0.5 if is_single else 1
        ax.stairs(
            counts, edges, color=colour, alpha=alpha, fill=is_single, lw=0 if is_single else 1
        )
        ax.axvline(observed[0], color="black" if is_single else colour, lw=1.5, linestyle="--")
        if is_single:
            observed_label += (
                f"; {(values >= observed[0]).sum():,} of {len(values):,} replicates are as large"
            )
    ax.set_ylabel("Number of replicates")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    colour = style.get_colour(0) if is_single else style.GREY
    return {
        observed_label: Line2D([], [], color="black", linewidth=1.5, linestyle="--"),
        label: Line2D([], [], color=colour, linewidth=6, alpha=0.5),
    }


def _choose_bin_edges(values: Floats) -> list[float]:
    """Give each bin equally many points of a discrete statistic's lattice, against aliasing."""
    distinct = np.unique(values)
    span, gaps = float(distinct[-1] - distinct[0]), np.diff(distinct)
    step = float(gaps[gaps > 1e-9 * span].min()) if span else max(abs(distinct[0]), 1) / 100
    point_count = round(span / step) + 1
    points_per_bin = -(-point_count // _MAX_HISTOGRAM_BIN_COUNT)
    offsets = np.arange(0, point_count + points_per_bin, points_per_bin) - 0.5
    return list(distinct[0] + step * offsets)
