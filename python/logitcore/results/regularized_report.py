"""The warnings and the printed reports of penalised fits and paths."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore._utils.report import Report, format_list, format_number
from logitcore.inference.regularization.regularized_model import RegularizedModel
from logitcore.inference.regularization.summaries import (
    PathSummary,
    RegularizedSummary,
    Selection,
)
from logitcore.model import Model
from logitcore.results.constrained_fit import mark_bounds
from logitcore.results.labels import build_table

_MAX_LISTED_TERMS, _MAX_TABLE_ROWS, _PATH_TABLE_ROWS = 50, 200, 12
_DESCRIPTION_BY_RULE = {
    "min": "the lowest held-out log loss",
    "1se": "the largest within one standard error of the lowest held-out log loss",
}
_BIAS_NOTE = (
    "The estimates are biased towards zero and depend on a selection from these rows, so they have"
    " no standard errors or tests."
)


def build_report(summary: RegularizedSummary, fitted: RegularizedModel) -> Report:
    spec, selection, statistics = summary.spec, summary.selection, summary.statistics.value
    how = "as given"
    if curve := selection.curve:
        how = f"by cross-validation over {curve.description}: {_DESCRIPTION_BY_RULE[curve.rule]}"
    terms = selection.selected_terms
    header_fields = fitted.model.get_header_fields() | {
        "Log likelihood": f"{statistics.loglik:.3f}",
        "Deviance": f"{statistics.deviance:.3f} (null model {summary.null_deviance.value:.3f})",
        "Strength": f"{format_number(selection.strength)}, {how}",
        "Selected terms": f"{len(terms)} of {len(summary.candidates.term_names)}"
        + f": {format_list(terms, _MAX_LISTED_TERMS)}" * bool(terms),
    }
    if summary.active_bounds:
        header_fields["At a bound"] = format_list(list(summary.active_bounds))
    table = mark_bounds(build_table(spec, coef=summary.coefficients.values), summary)
    table, caption = table[table["coef"] != 0], "Nonzero coefficients"
    if len(table) > _MAX_TABLE_ROWS:
        caption += f", the first {_MAX_TABLE_ROWS} of {len(table):,}"
    notes = [*describe_fit_failures(fitted), *_collect_curve_notes(selection), _BIAS_NOTE]
    if fitted.prevalence is not None:
        notes.append(f"The intercept is shifted to a prevalence of {fitted.prevalence:g}.")
    title = f"{spec.family.title} by {_name_penalty(selection.l1_ratio)}"
    title += "" if summary.converged else " (NOT CONVERGED)"
    return Report(title, header_fields, {caption: table[:_MAX_TABLE_ROWS]}, notes)


def build_path_report(summary: PathSummary, model: Model, l1_ratio: float) -> Report:
    strengths, count = summary.strengths, len(summary.strengths)
    header_fields = model.get_header_fields() | {
        "Terms": f"{len(summary.candidates.term_names)}",
        "Strengths": f"{count}, from {format_number(max(strengths))}"
        f" to {format_number(min(strengths))}",
    }
    rows = np.linspace(0, count - 1, min(count, _PATH_TABLE_ROWS)).round().astype(int)
    table = tabulate_path(summary).iloc[rows].reset_index().set_axis(rows)
    caption = "Some of the strengths" if len(rows) < count else ""
    title = f"{summary.spec.family.title}: the path of {_name_penalty(l1_ratio)}"
    notes = list(describe_failures(strengths[~summary.converged], "The solver"))
    return Report(title, header_fields, {caption: table.drop(columns="converged")}, notes)


def tabulate_path(summary: PathSummary) -> pd.DataFrame:
    columns = {"selected_count": summary.selected_counts, "loglik": summary.logliks}
    index = pd.Index(summary.strengths, name="strength")
    return pd.DataFrame(columns | {"converged": summary.converged}, index)


def describe_fit_failures(fitted: RegularizedModel) -> Iterator[str]:
    """Yield a message for each part of the fit that did not converge."""
    selection = fitted.selection
    if not fitted.estimate.converged:
        yield from describe_failures(np.array([selection.strength]), "The fit")
    if curve := selection.curve:
        yield from describe_failures(curve.strengths[~curve.converged], "A cross-validation fold")


def describe_failures(strengths: Floats, subject: str) -> Iterator[str]:
    if len(strengths):
        values = format_list(strengths.tolist(), 4, format_number)
        yield (
            f"{subject} did not converge at the strength {values}, so the estimates there are"
            " unreliable. Use a larger strength, and check the predictors and the offset for"
            " extreme values."
        )


def _collect_curve_notes(selection: Selection) -> Iterator[str]:
    if (curve := selection.curve) is None:
        return
    if curve.skipped_fold_count:
        yield (
            f"Cross-validation left out {curve.skipped_fold_count} fold(s) that held every"
            " observation of an outcome."
        )
    if curve.find_strength("min") == curve.strengths[-1]:
        yield "The held-out loss is lowest at the smallest strength that was tried."


def _name_penalty(l1_ratio: float) -> str:
    names = {0.0: "the ridge", 1.0: "the lasso"}
    return names.get(l1_ratio, f"the elastic net with an L1 ratio of {l1_ratio:g}")
