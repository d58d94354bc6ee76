"""The printed report of a pooled fit."""

from collections.abc import Iterator, Sequence

import pandas as pd

from logitcore._utils.report import Report
from logitcore.inference.pooling import PooledSummary
from logitcore.inference.summary import FitSummary
from logitcore.inference.wald import run_zero_test
from logitcore.results.labels import build_wald_table


def build_coefficient_table(summary: PooledSummary, level: float) -> pd.DataFrame:
    table = build_wald_table(summary.spec, summary.coefficients, level)
    return table.assign(fmi=summary.coefficients.decompose_variance()["fmi"])


def build_report(summary: PooledSummary, fit_summaries: Sequence[FitSummary]) -> Report:
    spec, encoder = summary.spec, summary.spec.encoder
    header_fields = {"Outcome": spec.outcome}
    if spec.family.is_binomial:
        header_fields["Event"] = spec.event
    else:
        header_fields["Levels"] = ", ".join(map(str, spec.family.levels))
    header_fields["Rows"] = f"{spec.nobs} used in each of {len(fit_summaries)} imputations"
    if levels := encoder.reference_levels:
        header_fields["Reference levels"] = ", ".join(f"{k} = {v}" for k, v in levels.items())
    if offset := encoder.describe_offset():
        header_fields["Offset"] = offset
    settings = fit_summaries[0].settings
    header_fields |= {key.capitalize(): value for key, value in settings.items() if value != "none"}
    if slopes := spec.term_structure.slopes:
        test = run_zero_test(summary.coefficients, slopes)
        if test.df == len(slopes) and test.p >= 0:
            header_fields["Against the null"] = f"Wald F (D1) {test}"
    table = build_coefficient_table(summary, 0.95)
    return Report(
        f"{spec.family.title}, pooled by Rubin's rules",
        header_fields,
        {"Coefficients, with 95% Wald intervals": table},
        list(_collect_notes(fit_summaries, table["fmi"].max())),
    )


def _collect_notes(fit_summaries: Sequence[FitSummary], max_fmi: float) -> Iterator[str]:
    if fit_summaries[0].spec.random_terms:
        yield "Only the fixed effects are pooled. They are conditional on the random effects."
    if any(summary.history for summary in fit_summaries):
        yield (
            "The terms were selected on these rows, so the p-values are optimistic and the"
            " intervals too narrow."
        )
    if 100 * max_fmi > len(fit_summaries):
        yield (
            f"The largest fraction of missing information is {max_fmi:.2f}. Reproducible errors"
            f" and p-values need about {100 * max_fmi:.0f} imputations."
        )
