"""The style shared by all plots. It does not modify matplotlib's global settings."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from numpy.typing import NDArray
lazy from matplotlib import pyplot

# Okabe and Ito's palette for colour-blind readers, without its faint yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^DvPX*"
DASHES = ("-", "--", "-.", ":")
GREY = "0.45"
REFERENCE_LINE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": ":", "zorder": 1}

type Panels = Axes | NDArray[Any]
type AxesArgument = Panels | Sequence[Axes] | None
_MAX_PANELS = 60


def get_colour(series_index: int) -> str:
    return COLOURS[series_index % len(COLOURS)]


def get_line_style(series_index: int) -> dict[str, Any]:
    """Return a colour and a dash pattern, so that series remain distinct in greyscale."""
    return {"color": get_colour(series_index), "linestyle": DASHES[series_index % len(DASHES)]}


def get_marker_style(series_index: int, **overrides: Any) -> dict[str, Any]:
    marker = MARKERS[series_index % len(MARKERS)]
    return {"color": get_colour(series_index), "marker": marker, "markersize": 4.5} | overrides


def format_label(name: object, width: int = 36, lines: int = 2) -> str:
    """Wrap `name` and escape it so that matplotlib does not parse it as mathtext.

    A name that is too long is truncated in the middle, because its end often contains a level.
    """
    text = " ".join(map(str, name)) if isinstance(name, tuple) else str(name)
    text = " ".join(text.split())
    if len(text) > (max_length := width * lines):
        text = f"{text[: max_length // 2]}…{text[1 - max_length + max_length // 2 :]}"
    wrapped = textwrap.wrap(text, width)
    if len(wrapped) > lines:
        wrapped = [text[start : start + width] for start in range(0, len(text), width)]
    return "\n".join(wrapped).replace("$", r"\$")


def resolve_axes(ax: Axes | None, width: float = 6.4, height: float = 4.4) -> Axes:
    if ax is None:
        return _create_grid(1, 1, width, height)[0]
    if not isinstance(ax, Axes):
        raise ValueError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax


def resolve_panels(
    ax: AxesArgument, count: int, columns: int = 3, height: float = 1.75
) -> list[Axes]:
    """Return `count` axes from `ax`, or from a new grid if `ax` is None."""
    if ax is not None:
        axes = list(np.ravel(np.asarray(ax, dtype=object)))
        if len(axes) < count or not all(isinstance(item, Axes) for item in axes):
            raise ValueError(f"ax must be one matplotlib Axes, or at least {count} of them")
        return axes[:count]
    if count > _MAX_PANELS:
        raise ValueError(f"the plot would have {count} panels; select at most {_MAX_PANELS}")
    if count == 1:
        return [resolve_axes(None)]
    columns = 2 if count == 4 else min(count, columns)
    rows = math.ceil(count / columns)
    grid = _create_grid(rows, columns, 3.6 * columns, max(height * rows, 2.4) + 0.7)
    for unused_ax in grid[count:]:
        unused_ax.remove()
    return grid[:count]


def label_panels(
    axes: Sequence[Axes], x: str, y: str, entries: Mapping[str, Any], is_own_figure: bool
) -> Panels:
    """Label a new figure once, or else each of `axes`, and return the axes."""
    if is_own_figure and len(axes) > 1:
        figure = axes[0].figure
        figure.supxlabel(x, fontsize="medium")
        figure.supylabel(y, fontsize="medium")
        if entries:
            columns = min(len(entries), 8)
            handles, labels = list(entries.values()), list(entries)
            figure.legend(handles, labels, loc="outside upper center", ncols=columns, frameon=False)
    else:
        for ax in axes:
            ax.set(xlabel=x, ylabel=y)
        add_legend(axes[0], entries)
    return axes[0] if len(axes) == 1 else np.array(axes, dtype=object)


def add_legend(ax: Axes, entries: Mapping[str, Any], loc: Any = "best", **options: Any) -> None:
    if entries:
        handles, labels = list(entries.values()), list(entries)
        ax.legend(handles, labels, loc=loc, fontsize="small", edgecolor="none", **options)


def add_legend_above(ax: Axes, entries: Mapping[str, Any]) -> None:
    """Add the legend above the axes, where it cannot overlap the data."""
    widths = [len(label) + 6 for label in entries]
    columns = len(entries) if sum(widths) <= 72 else max(1, 64 // max(widths))
    add_legend(ax, entries, "lower center", bbox_to_anchor=(0.5, 1), ncols=columns)


def label_rows(ax: Axes, names: Iterable[object]) -> None:
    """Label the y axis with a row per name, the first at the top, and shade alternate rows."""
    labels = [format_label(name) for name in names]
    ax.set_yticks(range(len(labels)), labels, fontsize="small")
    ax.tick_params(axis="y", length=0)
    for row in range(0, len(labels), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.955", linewidth=0, zorder=0)
    ax.set_ylim(len(labels) - 0.5, -0.5)


def draw_rug(ax: Axes, values: NDArray[Any], colour: str = GREY, height: float = 0.025) -> None:
    ax.vlines(values, 0, height, transform=ax.get_xaxis_transform(), color=colour, linewidth=0.5)


def set_plain_log_scale(ax: Axes, axis_name: Literal["x", "y"]) -> None:
    """Set a logarithmic scale with decimal tick labels (0.5, 1, 2)."""
    ax.set(**{f"{axis_name}scale": "log"})
    axis = ax.xaxis if axis_name == "x" else ax.yaxis
    low, high = axis.get_view_interval()
    if high / low < 6:  # The range may contain only one of the ticks below.
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    elif high / low < 3000:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def compute_dodge_offset(series_index: int, series_count: int, width: float = 0.7) -> float:
    """Return the offset that keeps a series from overlapping the others."""
    return width * (series_index - (series_count - 1) / 2) / series_count


def _create_grid(rows: int, columns: int, width: float, height: float) -> list[Axes]:
    figure = pyplot.figure(figsize=(width, height), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        if rows * columns > 1:
            ax.tick_params(labelsize="small")
    return axes
