"""Plots of MCMC draws."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.report import format_number
from logitcore._utils.validation import check_count, check_fraction, resolve_thread_count
from logitcore.diagnostics.draws import Draws
from logitcore.plot import style
from logitcore.plot.arguments import Names, find_name_indices
from logitcore.plot.docstrings import fill_shared_sections
from logitcore.plot.kernel_density import draw_density
from logitcore.plot.style import AxesArgument, Panels
from logitcore.results import Fit, ModelAverage, Posterior

type DrawCallback = Callable[[Axes, Floats, str | None], None]
_POINTS_PER_CHAIN = 600  # exceeds the width of a panel in pixels
_MAX_BGR_LABELS = 5
_MIN_DENSITY_DRAWS = 50


@dataclass(frozen=True, eq=False)
class _Chains:
    """The draws (chain, draw, parameter) of the selected coefficients."""

    draws: Floats
    names: list[str]
    iterations: Indices

    @classmethod
    def read(cls, source: Any, names: Names) -> Self:
        if isinstance(source, Fit):
            raise ValueError("posterior must have draws, as a result of mcmc has; a Fit has none")
        if isinstance(source, Posterior):
            draws, all_names = Draws.validate(source.draws, min_length=2).values, source.names
            burn, thin = source.sampling_info.options.burn, source.sampling_info.options.thin
        else:
            draws, burn, thin = Draws.validate(source, min_length=2).values, 0, 1
            all_names = [f"x{j}" for j in range(draws.shape[2])]
        indices = {all_names[j]: j for j in find_name_indices(all_names, names)}
        selected = draws if names is None else draws[..., list(indices.values())]
        return cls(selected, list(indices), burn + thin * np.arange(1, draws.shape[1] + 1))

    def plot(
        self, ax: AxesArgument, x: str, y: str, draw_panel: DrawCallback, pools_chains: bool = False
    ) -> Panels:
        """Call `draw_panel` per coefficient, with its draws and a colour if chains share one."""
        is_overlaid = isinstance(ax, Axes) and len(self.names) > 1
        axes = style.resolve_panels(ax, 1 if is_overlaid else len(self.names))
        for k, name in enumerate(self.names):
            panel, values = axes[0 if is_overlaid else k], np.ascontiguousarray(self.draws[..., k])
            draw_panel(panel, values, style.get_colour(k) if is_overlaid else None)
            panel.locator_params(nbins=5)
            if not is_overlaid:
                panel.set_title(style.format_label(name), fontsize="medium")
        labels = [style.format_label(name) for name in self.names if is_overlaid]
        if not (is_overlaid or pools_chains) and 1 < len(self.draws) <= len(style.COLOURS):
            labels = [f"chain {index}" for index in range(len(self.draws))]
        entries = {text: Line2D([], [], color=style.get_colour(k)) for k, text in enumerate(labels)}
        return style.label_panels(axes, x, y, entries, ax is None)


@fill_shared_sections
def trace(posterior: object, names: Names = None, *, ax: AxesArgument = None) -> Panels:
    """Plot each chain's draws against the iteration.

    A long chain is downsampled to the minimum and maximum of each bin, which preserves outliers.

    Parameters
    ----------
    $posterior_and_names
    $panels_and_returns

    Examples
    --------
    >>> import logitcore as lc
    >>> posterior = lc.mcmc(lc.datasets.heart(), "heart", seed=0)
    >>> [ax.get_title() for ax in lc.plot.trace(posterior, ["age", "angina"])]
    ['age', 'angina']
    """
    chains = _Chains.read(posterior, names)

    def draw_panel(panel: Axes, values: Floats, colour: str | None) -> None:
        for chain_index, chain in enumerate(values):
            x, y = _compute_envelope(chains.iterations, chain)
            panel.plot(x, y, color=colour or style.get_colour(chain_index), lw=0.5, alpha=0.55)

    return chains.plot(ax, "Iteration", "Value", draw_panel)


@fill_shared_sections
def running_mean(posterior: object, names: Names = None, *, ax: AxesArgument = None) -> Panels:
    """Plot each chain's running mean against the iteration.

    The curves start at 1% of the chain length. A dotted line marks the mean of all draws.

    Parameters
    ----------
    $posterior_and_names
    $panels_and_returns

    Examples
    --------
    >>> import logitcore as lc
    >>> posterior = lc.mcmc(lc.datasets.heart(), "heart", seed=0)
    >>> lc.plot.running_mean(posterior, "age").get_ylabel()
    'Running mean'
    """
    chains = _Chains.read(posterior, names)
    lengths = _compute_prefix_lengths(len(chains.iterations), _POINTS_PER_CHAIN, min_length=1)

    def draw_panel(panel: Axes, values: Floats, colour: str | None) -> None:
        for chain_index, chain in enumerate(values):
            x, means = chains.iterations[lengths - 1], chain.cumsum()[lengths - 1] / lengths
            panel.plot(x, means, color=colour or style.get_colour(chain_index), lw=1)
        panel.axhline(float(values.mean()), **style.REFERENCE_LINE)

    return chains.plot(ax, "Iteration", "Running mean", draw_panel)


@fill_shared_sections
def density(
    posterior: object, names: Names = None, *, level: float = 0.95, ax: AxesArgument = None
) -> Panels:
    """Plot marginal posterior densities, with their HPD intervals shaded.

    For a result of `rjmcmc`, each density is conditional on inclusion. A term that is included in
    fewer than 50 draws is shown as a rug plot.

    Parameters
    ----------
    $posterior_and_names
    $level
    $panels_and_returns

    Examples
    --------
    >>> import logitcore as lc
    >>> posterior = lc.mcmc(lc.datasets.heart(), "heart", seed=0)
    >>> lc.plot.density(posterior, "age", level=0.9).get_xlabel()
    'Value, with the 90% HPD interval shaded'
    """
    level, is_averaged = check_fraction("level", level), isinstance(posterior, ModelAverage)

    def draw_panel(panel: Axes, values: Floats, colour: str | None) -> None:
        included = values[values != 0] if is_averaged else values.ravel()
        if included.size < min(values.size, _MIN_DENSITY_DRAWS):
            style.draw_rug(panel, included, colour or style.get_colour(0), height=0.3)
            panel.yaxis.set_visible(colour is not None)
            note = f"in only {included.size} of {values.size:,} draws"
        else:
            _, limits = draw_density(panel, included, level, colour or style.get_colour(0))
            note = " to ".join(map(format_number, limits))
            if included.size < values.size:
                note += f", in {included.size / values.size:.1%} of draws"
            if included.min() < 0 < included.max():
                panel.axvline(0, ymax=0.82, **style.REFERENCE_LINE)
        if colour is None:
            text_style: dict[str, Any] = {"size": "small", "color": "0.25", "ha": "center"}
            panel.text(0.5, 0.99, note, transform=panel.transAxes, va="top", **text_style)

    x = f"Value{' given inclusion' * is_averaged}, with the {100 * level:g}% HPD interval shaded"
    return _Chains.read(posterior, names).plot(ax, x, "Density", draw_panel, pools_chains=True)


@fill_shared_sections
def autocorrelation(
    posterior: object, names: Names = None, *, lags: int = 40, ax: AxesArgument = None
) -> Panels:
    """Plot each chain's autocorrelation function.

    Parameters
    ----------
    $posterior_and_names
    lags : int, default 40
        The maximum lag, counted in draws after thinning.
    $panels_and_returns

    Examples
    --------
    >>> import logitcore as lc
    >>> posterior = lc.mcmc(lc.datasets.heart(), "heart", seed=0)
    >>> ax = lc.plot.autocorrelation(posterior, "age", lags=10)
    >>> len(ax.lines[0].get_ydata())
    11
    """
    chains = _Chains.read(posterior, names)
    lags = min(check_count("lags", lags), len(chains.iterations) - 1)

    def draw_panel(panel: Axes, values: Floats, colour: str | None) -> None:
        curves = _core.compute_autocorrelation(values[..., np.newaxis], lags, 1)[..., 0]
        for chain_index, curve in enumerate(curves):
            panel.plot(curve, color=colour or style.get_colour(chain_index), lw=1)
        panel.axhline(0, **style.REFERENCE_LINE)
        panel.update_datalim([(0, -0.1), (lags, 1)])

    return chains.plot(ax, "Lag", "Autocorrelation", draw_panel)


@fill_shared_sections
def bgr(posterior: object, names: Names = None, *, ax: Axes | None = None) -> Axes:
    """Plot the Brooks-Gelman-Rubin statistic of the draws up to each iteration.

    The values are those of `logitcore.bgr`, so a curve starts once no chain is constant. The five
    coefficients with the largest final values are labelled.

    Parameters
    ----------
    $posterior_and_names
    $ax

    $returns

    Raises
    ------
    ValueError
        If there is only one chain.

    Examples
    --------
    >>> import logitcore as lc
    >>> posterior = lc.mcmc(lc.datasets.heart(), "heart", seed=0)
    >>> lc.plot.bgr(posterior).get_ylabel()
    'BGR'
    """
    chains = _Chains.read(posterior, names)
    if len(chains.draws) < 2:
        raise ValueError("bgr requires at least two chains, but posterior has one")
    lengths = _compute_prefix_lengths(len(chains.iterations), 200, min_length=2)
    curves = _core.compute_bgr(chains.draws, lengths.tolist(), resolve_thread_count())
    order = np.argsort(-np.nan_to_num(curves[-1]), kind="stable")

    ax, entries, x = style.resolve_axes(ax), {}, chains.iterations[lengths - 1]
    for k, j in enumerate(order[:_MAX_BGR_LABELS]):
        label = style.format_label(chains.names[j])
        (entries[label],) = ax.plot(x, curves[:, j], **style.get_line_style(k), zorder=3)
    if len(others := order[_MAX_BGR_LABELS:]):
        entries[f"{len(others)} more"] = ax.plot(x, curves[:, others], color="0.75", lw=0.7)[0]
    entries["1.1, the usual limit"] = ax.axhline(1.1, **style.REFERENCE_LINE)
    ax.set(xlabel="Iteration", ylabel="BGR")
    if ax.get_ylim()[1] > 4:
        style.set_plain_log_scale(ax, "y")
    style.add_legend(ax, entries)
    return ax


def _compute_envelope(x: Indices, y: Floats) -> tuple[Indices, Floats]:
    """Downsample `y` to the minimum and maximum of each bin, which renders identically."""
    if len(y) <= 2 * _POINTS_PER_CHAIN:
        return x, y
    starts = np.arange(_POINTS_PER_CHAIN) * len(y) // _POINTS_PER_CHAIN
    extremes = [np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)]
    return x[starts].repeat(2), np.column_stack(extremes).ravel()


def _compute_prefix_lengths(length: int, count: int, min_length: int) -> Indices:
    """Return draw counts to evaluate at. The first 1% is skipped, as it would dominate the axis."""
    start = max(min_length, length // 100)
    return np.unique(np.linspace(start, length, count).round().astype(np.intp))
