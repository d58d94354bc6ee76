"""Kernel density plot of draws, with their HPD interval."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from logitcore._utils.array_types import Floats
from logitcore.diagnostics import hpd

_BIN_COUNT = 400


def draw_density(ax: Axes, draws: Floats, level: float, colour: str) -> tuple[Any, Floats]:
    """Draw the density of `draws`, and return the shaded HPD region and its limits."""
    limits = hpd(draws, level)
    if draws.min() == draws.max():
        return ax.axvline(draws[0], color=colour), limits
    grid, heights = _estimate_density(draws)
    ax.plot(grid, heights, color=colour, linewidth=1.3)
    x = np.linspace(limits[0], limits[1], _BIN_COUNT // 2)
    area = ax.fill_between(x, np.interp(x, grid, heights), color=colour, alpha=0.25, lw=0)
    ax.set_ylim(0, max(1.25 * float(heights.max()), ax.get_ylim()[1] * (len(ax.lines) > 1)))
    return area, limits


def _estimate_density(draws: Floats) -> tuple[Floats, Floats]:
    """Return a binned Gaussian kernel density estimate, reflected at the ends of its range.

    The range excludes extreme quantiles, so that a heavy tail does not dominate the axis.
    """
    sample = draws[:: max(1, len(draws) // 50_000)]
    low, first_quartile, third_quartile, high = np.quantile(sample, [0.0005, 0.25, 0.75, 0.9995])
    if not low < high:
        low, high = draws.min(), draws.max()
    counts, edges = np.histogram(draws, _BIN_COUNT, (low, high))
    bin_width = edges[1] - edges[0]
    spread = min(sample.std(), (third_quartile - first_quartile) / 1.34) or sample.std()
    bandwidth = max(0.9 * spread * len(sample) ** -0.2 / bin_width, 1)  # Silverman's rule, in bins
    radius = min(int(4 * bandwidth), _BIN_COUNT)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / bandwidth) ** 2)
    smoothed = np.convolve(np.pad(counts, radius, "symmetric"), kernel / kernel.sum(), "valid")
    return edges[:-1] + bin_width / 2, smoothed / (len(draws) * bin_width)
