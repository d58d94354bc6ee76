"""The caterpillar plot of random effects."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from logitcore._utils.distributions import compute_critical_value
from logitcore._utils.validation import check_choice
from logitcore.plot import style
from logitcore.plot.docstrings import fill_shared_sections

_MAX_LABELLED_ROWS = 60


@fill_shared_sections
def random_effects(
    result: Any,
    group: str | None = None,
    term: str | None = None,
    *,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw a caterpillar plot: each group's effect in ascending order, with its interval.

    The intervals are normal, from ``random_effects`` and ``random_effects_se``. Up to 60 groups are
    labelled.

    Parameters
    ----------
    result : Fit or Posterior
        A model with random terms.
    group : str, optional
        The grouping factor; by default, the first.
    term : str, optional
        The effect, such as ``"Intercept"``; by default, the group's first.
    $level
    $ax

    $returns

    Examples
    --------
    >>> import logitcore as lc
    >>> fit = lc.fit("switch ~ arsenic + (1 | education)", lc.datasets.wells())
    >>> lc.plot.random_effects(fit).get_xlabel()
    'Random effect of Intercept, with 95% interval'
    """
    if not hasattr(result, "random_effects_se"):
        raise ValueError("result must be a model with random terms, such as (1 | g)")
    tables = result.random_effects
    group = next(iter(tables)) if group is None else group
    check_choice("group", group, tables)
    term = tables[group].columns[0] if term is None else term
    check_choice("term", term, list(tables[group].columns))
    effects = tables[group][term]
    order = np.argsort(effects.to_numpy(), kind="stable")
    centres, rows = effects.to_numpy()[order], np.arange(len(order))
    errors = result.random_effects_se[group][term].to_numpy()[order]
    half_widths = compute_critical_value(level) * errors

    is_labelled = len(rows) <= _MAX_LABELLED_ROWS
    ax = style.resolve_axes(ax, 6.4, 1.4 + 0.15 * len(rows) if is_labelled else 6)
    colour, width = style.get_colour(0), 1 if is_labelled else 0.5
    ax.hlines(rows, centres - half_widths, centres + half_widths, colour, lw=width, alpha=0.6)
    ax.plot(centres, rows, "o", color=style.get_colour(1), markersize=3 if is_labelled else 1)
    ax.axvline(0, **style.REFERENCE_LINE)
    if is_labelled:
        style.label_rows(ax, effects.index[order])
    else:
        ax.set_ylim(len(rows), -1)
    ax.set_ylabel(style.format_label(group if is_labelled else f"Rank of {group}", 50))
    label = style.format_label(f"Random effect of {term}", 50)
    ax.set_xlabel(f"{label}, with {100 * level:g}% interval")
    return ax
