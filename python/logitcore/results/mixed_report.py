"""The warnings and the printed report of a mixed model's fit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from logitcore._utils.report import Report, format_list
from logitcore.errors import BiasWarning, ConvergenceWarning, EstimabilityWarning, warn
from logitcore.mixed import tables
from logitcore.mixed.comparison import BoundaryTest, compare_with_fixed_effects
from logitcore.mixed.fitted_model import FittedMixedModel
from logitcore.mixed.laplace_error import LaplaceError, estimate_laplace_errors
from logitcore.mixed.summary import MixedFitSummary
from logitcore.results import fit_report

# Above this standardised standard deviation, nearly every group's probability is 0 or 1.
_MAX_PLAUSIBLE_SD = 10
# The Laplace approximation's error gives a note from this many standard errors, and a warning from
# one if it also changes a standard deviation by this fraction.
_MIN_NOTED_DISTANCE = 0.5
_MAX_RELATIVE_BIAS = 0.15
CONDITIONAL_NOTE = (
    "The coefficients and odds ratios are conditional: they compare rows with the same random"
    " effects. margins() is averaged over the population of groups."
)


def emit_warnings(fitted: FittedMixedModel) -> None:
    for message, category in _collect_warnings(fitted):
        warn(message, category)


def build_report(summary: MixedFitSummary, fitted: FittedMixedModel) -> Report:
    report, spec = fit_report.build_report_body(summary, fitted), summary.spec
    terms, estimates = spec.random_terms, summary.terms.value
    test, node_count = compare_with_fixed_effects(fitted), summary.quadrature_points
    reference = "boundary mixture" if isinstance(test, BoundaryTest) else "conservative"
    header_fields = {
        **report.header_fields,
        "Groups": tables.format_group_counts(terms),
        "Approximation": "Laplace"
        if node_count == 1
        else f"adaptive Gauss-Hermite quadrature with {node_count} points",
        "Against no groups": f"likelihood ratio {test} ({reference})",
    }
    sds, (lower, upper) = np.concatenate([x.sds for x in estimates]), summary.sd_limits.value.T
    columns = {"sd": sds, "lower": lower, "upper": upper}
    if tables.has_only_intercepts(terms):
        columns["ICC"] = tables.compute_intraclass_correlations(sds, spec.family.link)
        if spec.family.link == "logit":
            columns["median OR"] = tables.compute_median_odds_ratios(sds)
    components = tables.build_component_table(terms, **columns)
    components.index = [f"{name} | {group}" for group, name in components.index]
    added = {"Random effects, with 95% profile intervals": components}
    correlations = tables.build_correlation_tables(terms, [x.correlations for x in estimates])
    for group in dict.fromkeys(term.group for term in terms if len(term.names) > 1):
        added[f"Correlations for {group}"] = correlations[group]
    return replace(
        report,
        title=report.title.replace(" by ", " with random effects, by ", 1),
        header_fields=header_fields,
        tables={**report.tables, **added},
        notes=list(_collect_notes(fitted)),
    )


def _collect_warnings(fitted: FittedMixedModel) -> Iterator[tuple[str, type[Warning]]]:
    maximum = fitted.maximum
    factors = maximum.likelihood.unpack_factors(maximum.search.point)
    is_extreme = max(np.abs(factor).max() for factor in factors) > _MAX_PLAUSIBLE_SD
    needs_own_message = is_extreme or not maximum.is_rule_converged
    for message, category in fit_report.collect_warnings(fitted):
        if category is not ConvergenceWarning or not needs_own_message:
            yield message.replace('penalty="firth" or ', ""), category
    if needs_own_message:
        yield (
            "A variance is so large that the outcome is nearly determined within groups. Its"
            " estimate may be infinite, and the likelihood's approximation is unreliable. Use"
            " mcmc(), or strata= for the effects within groups.",
            ConvergenceWarning,
        )
    elif maximum.curvature.is_flat and all(factor.diagonal().all() for factor in factors):
        yield (
            "The likelihood is flat in a combination of the variances and correlations, so the data"
            " do not determine them all. Drop a random effect.",
            EstimabilityWarning,
        )
    if fitted.is_laplace_by_default and not needs_own_message:
        for error in filter(_is_severe, estimate_laplace_errors(fitted)):
            yield _describe_laplace_error(error), BiasWarning


def _is_severe(error: LaplaceError) -> bool:
    return error.distance > 1 and abs(error.relative_change) > _MAX_RELATIVE_BIAS


def _describe_laplace_error(error: LaplaceError) -> str:
    return (
        f"The groups of {error.group} are too small for the Laplace approximation: the exact"
        f" likelihood would move the estimates by roughly {error.distance:.1f} standard errors, and"
        f" that term's standard deviation by {error.relative_change:+.0%}. mcmc() is exact."
    )


def _collect_notes(fitted: FittedMixedModel) -> Iterator[str]:
    yield from (message for message, _ in _collect_warnings(fitted))
    likelihood, point = fitted.maximum.likelihood, fitted.maximum.search.point
    parts = likelihood.terms, likelihood.unpack_factors(point), fitted.term_estimates
    for term, factor, estimate in zip(*parts, strict=True):
        names, group = term.encoder.names, term.encoder.group
        if zeros := [name for name, sd in zip(names, estimate.sds, strict=True) if sd == 0]:
            yield (
                f"The variance of {format_list(zeros)} between the levels of {group} is estimated"
                " as 0: they differ no more than chance allows. See its upper limit."
            )
        if np.linalg.matrix_rank(factor) < len(names) - len(zeros):
            boundary = "a correlation of 1 or -1" if len(names) == 2 else "a singular covariance"
            yield (
                f"The effects of {format_list(names)} for {group} are estimated to have {boundary},"
                " which is the boundary of the model. The data may not support them all."
            )
    if fitted.is_laplace_by_default:
        for error in estimate_laplace_errors(fitted):
            if error.distance > _MIN_NOTED_DISTANCE and not _is_severe(error):
                yield _describe_laplace_error(error)
        yield (
            "To compare this log likelihood or AIC with that of a single random intercept, fit that"
            " model with quadrature_points=1. lr_test() does so itself."
        )
    yield CONDITIONAL_NOTE
