"""Plots of predictive performance: ROC curves, calibration and decision curves."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from logitcore import evaluation
from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.distributions import (
    compute_critical_value,
    compute_t_quantiles,
    compute_wilson_interval,
)
from logitcore.data import arrow, polars
from logitcore.evaluation import Calibration, Roc
from logitcore.evaluation.calibration_curve import compute_calibration
from logitcore.evaluation.decision_curve import compute_net_benefit
from logitcore.evaluation.design_variance import SampleDesign
from logitcore.evaluation.roc_curve import compute_roc
from logitcore.evaluation.sample import Sample, list_entries
from logitcore.plot import style
from logitcore.plot.docstrings import fill_shared_sections
from logitcore.plot.protocols import CrossValidationLike, SampleSizeStudyLike
from logitcore.results import Fit, Posterior

_MAX_POINTS = 4000


class PairOptions(TypedDict, total=False):
    """The keywords of the evaluation functions that describe a pair of outcomes and scores."""

    weights: ArrayLike | None
    frequency_weights: ArrayLike | None
    sampling_weights: ArrayLike | None
    event: Hashable


class _Pair(NamedTuple):
    y: Any
    scores: Any


@fill_shared_sections
def roc(
    source: Any,
    score: Any = None,
    *,
    method: str | None = None,
    halving: int = 0,
    ax: Axes | None = None,
    **options: Unpack[PairOptions],
) -> Axes:
    """Plot ROC curves, with each AUC in the legend.

    Parameters
    ----------
    source : array_like, tuple, Fit, Posterior, Roc, CrossValidation, SampleSizeStudy or dict
        The outcomes, if `score` is passed. Otherwise a pair ``(y, score)``, a result (which is
        evaluated on its training rows), the return value of `logitcore.roc`, a study (one curve per
        method), or a dict of those by label.
    score : array_like, dict or DataFrame, optional
        The scores for the outcomes in `source`. A dict or a data frame gives one curve per column.
    method : str, optional
        The only method of a study to plot. A sample-size study then has one curve per halving.
    halving : int, default 0
        The index of the halving of a sample-size study to plot, if `method` is None.
    $ax
    $options

    $returns

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> fit = lc.fit("switch ~ arsenic + distance", wells)
    >>> ax = lc.plot.roc({"model": fit, "arsenic": (wells["switch"], wells["arsenic"])})
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['model (AUC 0.646)', 'arsenic (AUC 0.619)']
    """
    curves: dict[object, Roc] = {}
    for label, item in _expand_source(source, score, options).items():
        match item:
            case Roc():
                curves[label] = item
            case _Pair(y, scores):
                curves[label] = evaluation.roc(y, scores, **options)
            case Fit() | Posterior():
                curves[label] = compute_roc(build_fitted_sample(item)[0], "p")
            case SampleSizeStudyLike() if method is not None:
                for index, row_count in enumerate(item.rows):
                    curves[_join_labels(label, f"{row_count} rows")] = item.roc(method, index)
            case SampleSizeStudyLike():
                curves |= {_join_labels(label, m): item.roc(m, halving) for m in item.methods}
            case CrossValidationLike():
                methods = item.methods if method is None else [method]
                curves |= {_join_labels(label, m): item.roc(m) for m in methods}
            case _:
                raise _build_source_error(item, "roc")

    ax, entries = _create_square_axes(ax), {}
    for k, (label, curve) in enumerate(curves.items()):
        fpr, tpr, _ = curve
        if len(fpr) > _MAX_POINTS:  # Uniform downsampling keeps the error below one pixel.
            indices = np.searchsorted(fpr + tpr, np.linspace(0, 2, _MAX_POINTS))
            fpr, tpr = fpr.take(indices, mode="clip"), tpr.take(indices, mode="clip")
        text = _format_legend_label(label, f"AUC {curve.auc:.3f}")
        (entries[text],) = ax.plot(fpr, tpr, linewidth=1.4, **style.get_line_style(k))
    ax.set(xlim=(-0.01, 1.01), xlabel="False positive rate (1 - specificity)")
    ax.set(ylim=(-0.01, 1.01), ylabel="True positive rate (sensitivity)")
    if isinstance(source, SampleSizeStudyLike):
        ax.set_title(style.format_label(method or f"{source.rows[halving]} rows"), size="medium")
    style.add_legend(ax, entries, "lower right")
    return ax


@fill_shared_sections
def calibration(
    source: Any,
    p: Any = None,
    *,
    groups: int = 10,
    smooth: bool = False,
    level: float = 0.95,
    ax: Axes | None = None,
    **options: Unpack[PairOptions],
) -> Axes:
    """Plot observed against predicted event rates in quantile groups, with Wilson intervals.

    The intervals of a fit with ``survey=`` or ``cluster=`` are design-based.

    Parameters
    ----------
    source : array_like, tuple, Fit, Posterior, Calibration, CrossValidation or dict
        The outcomes, if `p` is passed. Otherwise a pair ``(y, p)``, a result (which is evaluated on
        its training rows), the return value of `logitcore.calibration`, a cross-validation (one
        curve per method), or a dict of those by label.
    p : array_like, dict or DataFrame, optional
        The predicted probabilities for the outcomes in `source`. A dict or a data frame gives one
        curve per column.
    groups : int, default 10
        The number of quantile groups. A `Calibration` keeps its own groups.
    smooth : bool, default False
        Whether to draw the smooth calibration curve with its band, and the groups as points.
    $level
    $ax
    $options

    $returns

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> fit = lc.fit("switch ~ arsenic + distance", wells)
    >>> lc.plot.calibration(fit, groups=5).get_ylabel()
    'Observed rate, with 95% interval'
    """
    curves: dict[object, Calibration] = {}
    for label, item in _expand_source(source, p, options).items():
        match item:
            case Calibration():
                curves[label] = item
            case _Pair(y, risks):
                curves[label] = evaluation.calibration(y, risks, groups, **options)
            case Fit() | Posterior():
                curves[label] = compute_calibration(build_fitted_sample(item)[0], "p", groups)
            case CrossValidationLike():
                for method in item.methods:
                    curves[_join_labels(label, method)] = item.calibration(method, groups)
            case _:
                raise _build_source_error(item, "calibration")

    ax, entries, max_value = _create_square_axes(ax), {}, 0.0
    for k, (label, result) in enumerate(curves.items()):
        predicted, observed = result.curve[["predicted", "observed"]].to_numpy(float).T
        text = _format_legend_label(label, f"Brier {result.brier:.4f}")
        marker_style, line_style = style.get_marker_style(k, linewidth=1), style.get_line_style(k)
        if smooth and len(curve := result.compute_smooth_curve(level)):
            grid, rates, lower, upper = curve.to_numpy().T
            ax.fill_between(grid, lower, upper, color=style.get_colour(k), alpha=0.16, linewidth=0)
            (entries[text],) = ax.plot(grid, rates, linewidth=1.4, **line_style)
            ax.plot(predicted, observed, linestyle="none", **marker_style)
            max_value = max(max_value, grid.max(), observed.max())
        else:
            lower, upper = _compute_rate_limits(result.curve, level)
            ax.vlines(predicted, lower, upper, color=style.get_colour(k), linewidth=1, alpha=0.6)
            (entries[text],) = ax.plot(predicted, observed, **(marker_style | line_style))
        max_value = np.nanmax([max_value, *upper, *predicted, *observed])
    limits = -0.015 * max_value, 1.04 * max_value
    ax.set(xlim=limits, ylim=limits, xlabel="Predicted risk")
    ax.set_ylabel(f"Observed rate, with {100 * level:g}% interval")
    style.add_legend(ax, entries, "upper left")
    return ax


@fill_shared_sections
def decision_curve(
    source: Any,
    p: Any = None,
    *,
    thresholds: ArrayLike | None = None,
    ax: Axes | None = None,
    **options: Unpack[PairOptions],
) -> Axes:
    """Plot net benefit against the risk threshold, beside treating all rows and treating none.

    Parameters
    ----------
    source : array_like, tuple, Fit, Posterior, DataFrame, CrossValidation or dict
        The outcomes, if `p` is passed. Otherwise a pair ``(y, p)``, a result (which is evaluated on
        its training rows), the return value of `logitcore.compute_decision_curve`, a
        cross-validation (one curve per method), or a dict of those by label.
    p : array_like, dict or DataFrame, optional
        The predicted probabilities for the outcomes in `source`. A dict or a data frame gives one
        curve per column.
    thresholds : array_like, optional
        The risk thresholds. By default the axis ends where no model treats any row. A computed
        curve keeps its own thresholds.
    $ax
    $options

    $returns

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> fits = {x: lc.fit(f"switch ~ {x}", wells) for x in ["arsenic", "arsenic + distance"]}
    >>> [text.get_text() for text in lc.plot.decision_curve(fits).get_legend().get_texts()]
    ['arsenic', 'arsenic + distance', 'Treat all', 'Treat none']
    """
    curves: dict[object, pd.DataFrame] = {}
    for label, item in _expand_source(source, p, options).items():
        match item:
            case pd.DataFrame() if {"net_benefit", "treat_all"} <= set(item.columns):
                curves[label] = item
            case _Pair(y, risks):
                curves[label] = evaluation.compute_decision_curve(y, risks, thresholds, **options)
            case Fit() | Posterior():
                curves[label] = compute_net_benefit(build_fitted_sample(item)[0], "p", thresholds)
            case CrossValidationLike():
                for method in item.methods:
                    curve = item.compute_decision_curve(method, thresholds)
                    curves[_join_labels(label, method)] = curve
            case _:
                raise _build_source_error(item, "compute_decision_curve")
    curves = {label: curve.sort_index() for label, curve in curves.items()}

    ax, entries = style.resolve_axes(ax), {}
    for k, (label, curve) in enumerate(curves.items()):
        line_style = style.get_line_style(k)
        line_style["marker"] = "o" if len(curve) == 1 else ""
        text = "Model" if label == "" else style.format_label(label, 28)
        (entries[text],) = ax.plot(curve["net_benefit"], linewidth=1.5, zorder=3, **line_style)
    combined = pd.concat(curves.values())
    # Samples with different event rates each have their own line for treating all rows.
    event_rates = combined.index + combined["treat_all"] * (1 - combined.index)
    has_one_rate = np.ptp(event_rates) < 1e-9
    references = {"": combined.sort_index()} if has_one_rate else curves
    for k, (label, curve) in enumerate(references.items()):
        colour = style.GREY if has_one_rate else style.get_colour(k)
        text = style.format_label(_join_labels("Treat all", label), 28)
        (entries[text],) = ax.plot(curve["treat_all"], color=colour, linewidth=0.8)
    entries["Treat none"] = ax.axhline(0, color="black", linewidth=0.8)

    top = max(combined[["net_benefit", "treat_all"]].to_numpy().max(), 0) or 0.01
    ax.set(ylim=(-0.15 * top, 1.06 * top), xlabel="Risk threshold", ylabel="Net benefit")
    is_active = (combined["net_benefit"] != 0) | (combined["treat_all"] > 0)
    if thresholds is None and is_active.any() and not is_active.all():
        ax.set_xlim(0, min(1.1 * combined.index[is_active].max() + 0.01, combined.index.max()))
    style.add_legend(ax, entries, "upper right")
    return ax


def build_fitted_sample(result: Fit | Posterior) -> tuple[Sample, Indices]:
    """Return a sample of the training rows with fitted risks as "p", and each entry's row."""
    result.check_not_prior("a plot of the fitted rows")
    model = result.get_training_data("a plot of the fitted rows").model
    model.family.require_binomial("this plot of one event's risk")
    response, weights = model.likelihood.response, model.likelihood.response.frequency_weights
    risks = result.predict().dropna().to_numpy()
    totals = (weights * [response.trial_counts - response.values, response.values]).T
    sampling_weights = weights if model.data.has_sampling_weights else None
    sample = Sample.from_totals(totals, result.event, {"p": risks}, sampling_weights)
    rows, _ = list_entries(totals)
    return replace(sample, design=SampleDesign.from_dataset(model.data, rows)), rows


def _compute_rate_limits(curve: pd.DataFrame, level: float) -> Floats:
    """Return the groups' lower and upper Wilson limits, with t quantiles if they have df."""
    sizes = curve["effective_n" if "effective_n" in curve else "n"].to_numpy(float)
    if "df" in curve:
        t_quantiles = compute_t_quantiles(level, curve["df"].to_numpy())
        sizes = sizes * (compute_critical_value(level) / t_quantiles) ** 2
    pairs = zip(curve["observed"], sizes, strict=True)
    return np.array([compute_wilson_interval(rate, size, level) for rate, size in pairs]).T


def _expand_source(source: Any, scores: Any, options: PairOptions) -> dict[object, object]:
    """Return the items to plot by label, with a `_Pair` for each column of scores."""
    if unknown := sorted(options.keys() - PairOptions.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    if scores is not None:
        source = (source, scores)
    items: dict[object, object] = {}
    for label, item in (source if isinstance(source, Mapping) else {"": source}).items():
        if isinstance(item, list | tuple) and len(item) == 2:
            y, columns = item[0], arrow.as_pandas(item[1])
            columns = columns.to_dict() if polars.is_frame(columns) else columns
            if not isinstance(columns, Mapping | pd.DataFrame):
                columns = {"": columns}
            for name, values in columns.items():
                items[_join_labels(label, name)] = _Pair(y, values)
        elif keywords := [keyword for keyword, value in options.items() if value is not None]:
            raise ValueError(f"{keywords[0]}= applies to outcomes, not to a {type(item).__name__}")
        else:
            items[label] = item
    if not items:
        raise ValueError("the dict of sources or of scores must not be empty")
    return items


def _join_labels(outer: object, inner: object) -> object:
    return inner if outer == "" else outer if inner == "" else f"{outer}: {inner}"


def _build_source_error(item: object, function: str) -> ValueError:
    return ValueError(
        f"source must be outcomes with their scores, a result, the return value of {function}(), a"
        f" cross-validation, or a dict of those, not a {type(item).__name__}"
    )


def _format_legend_label(label: object, metric_text: str) -> str:
    return metric_text if label == "" else f"{style.format_label(label, 28)} ({metric_text})"


def _create_square_axes(ax: Axes | None) -> Axes:
    ax = style.resolve_axes(ax, 5.2, 5.2)
    ax.axline((0, 0), slope=1, **style.REFERENCE_LINE)
    ax.set_aspect("equal")
    return ax
