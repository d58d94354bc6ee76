"""The warnings and the printed report of a fit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from logitcore._utils.report import Report, format_list, format_number
from logitcore.errors import (
    AliasWarning,
    BiasWarning,
    ConvergenceWarning,
    CrossingWarning,
    EstimabilityWarning,
    SeparationWarning,
    warn,
)
from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.summary import FitSummary
from logitcore.inference.wald import run_zero_test
from logitcore.model import ConditionalLikelihood
from logitcore.model.matched_sets import collect_weight_notes
from logitcore.results.labels import build_wald_table

_DISPERSION_THRESHOLD = 1.5
# An intercept per m observations inflates the slopes by a factor of about m / (m - 1). With fewer
# levels than the minimum, that bias is smaller than a standard error.
_LEVEL_SIZES_FOR_WARNING, _LEVEL_SIZES_FOR_NOTE = (0, 5), (5, 12)
_MIN_SMALL_LEVEL_COUNT = 15


def emit_warnings(fitted: FittedModel) -> None:
    for message, category in collect_warnings(fitted):
        warn(message, category)


def warn_if_crossing(fitted: FittedModel) -> None:
    for note in _collect_crossing_notes(fitted):
        warn(note, CrossingWarning)


def describe_missing_covariance(reason: str) -> str:
    return f"The table has only the coefficients: {reason}."


def build_report(summary: FitSummary, fitted: FittedModel) -> Report:
    notes = list(_collect_notes(fitted, summary.criteria.value.df_resid))
    return replace(build_report_body(summary, fitted), notes=notes)


def build_report_body(summary: FitSummary, fitted: FittedModel) -> Report:
    """Return the report without its notes."""
    spec, coefficients, statistics = summary.spec, summary.coefficients, summary.statistics.value
    criteria = summary.criteria.value
    has_covariance = coefficients.covariance_factor.unavailable_reason is None
    df_text = f" on {round(criteria.df_resid, 3):.10g} df" if has_covariance else ""
    header_fields = fitted.get_header_fields() | {
        "Log likelihood": f"{statistics.loglik:.3f}",
        "Deviance": f"{statistics.deviance:.3f}{df_text}"
        f" (null model {summary.null_deviance.value:.3f})",
    }
    if has_covariance:
        header_fields["AIC, BIC"] = f"{criteria.aic:.3f}, {criteria.bic:.3f}"
    if slopes := spec.term_structure.slopes:
        if null_test := summary.null_test.value:
            header_fields["Against the null"] = f"likelihood ratio {null_test}"
        elif (test := run_zero_test(coefficients, slopes)).df == len(slopes) and test.p >= 0:
            statistic = "chi-square" if coefficients.has_normal_reference else "F"
            header_fields["Against the null"] = f"Wald {statistic} {test}"
    caption = "Coefficients, with 95% Wald intervals" if has_covariance else "Coefficients"
    tables = {caption: build_wald_table(spec, coefficients, 0.95)}
    if fitted.robust is not None:
        header_fields["Standard errors"] = fitted.robust.label
    if penalty := fitted.estimate.penalty:
        header_fields |= penalty.get_header_fields(criteria.effective_df, summary.rank)
    if summary.history is not None:
        header_fields["Selection"] = summary.history.description
        tables["Steps"] = steps = pd.DataFrame(summary.history.steps)
        for name in {"deviance", "aic", "bic"}.intersection(steps.columns):
            steps[name] = steps[name].map("{:.3f}".format)  # Steps may differ only in decimals.
    method = penalty.method_name if penalty else "maximum likelihood"
    title = f"{spec.family.title} by {method}{'' if summary.converged else ' (NOT CONVERGED)'}"
    return Report(title, header_fields, tables)


def collect_warnings(fitted: FittedModel) -> Iterator[tuple[str, type[Warning]]]:
    spec, estimate, coefficients = fitted.spec, fitted.estimate, fitted.coefficients
    if estimate.space is not None:
        yield from ((message, AliasWarning) for message in _describe_aliasing(fitted))
    if estimate.separation is not None:
        names = format_list(spec.get_names_where(coefficients.separated))
        description, hint = "some levels can be ruled out", "mcmc"
        if spec.family.is_binomial:
            row_count = fitted.count_separated_rows()
            description = f"{row_count} of {spec.nobs} rows can be predicted"
            if spec.family.is_conditional:
                description = f"within their sets, {description}"
            else:
                hint = 'penalty="firth" or mcmc'
        yield (
            f"Separation: {description} perfectly, so the estimate is infinite for {names}."
            f" The other values are limits. For finite estimates use {hint}.",
            SeparationWarning,
        )
    if fitted.robust is not None and fitted.robust.warning:
        yield fitted.robust.warning, EstimabilityWarning
    if coefficients.single_unit_factor.size:
        is_unestimated = np.isnan(coefficients.standard_errors) & ~coefficients.aliased
        unit = "cluster" if fitted.model.data.has_clusters else "row"
        if names := format_list(spec.get_names_where(is_unestimated)):
            yield (
                f"A single {unit} determines {names}, so the variation between {unit}s cannot be"
                " estimated there, and the robust error is NaN.",
                EstimabilityWarning,
            )
    yield from ((x, BiasWarning) for x in _describe_small_levels(fitted, *_LEVEL_SIZES_FOR_WARNING))
    if not estimate.converged:
        yield (
            f"The fit did not converge in {estimate.iterations} iterations, so its estimates are"
            " unreliable. Check the predictors and the offset for extreme values.",
            ConvergenceWarning,
        )


def _describe_aliasing(fitted: FittedModel) -> Iterator[str]:
    spec, aliased = fitted.spec, fitted.coefficients.aliased
    is_constant = aliased & fitted.model.find_constant_within_sets()
    if names := format_list(spec.get_names_where(is_constant)):
        yield (
            "Constant within every informative set, and so left out with a NaN coefficient:"
            f" {names}. The matching already adjusts for them."
        )
    if names := format_list(spec.get_names_where(aliased & ~is_constant)):
        scope = " within the sets" * spec.family.is_conditional
        yield (
            f"Aliased with earlier columns{scope}, and so left out with a NaN coefficient: {names}."
        )


def _describe_small_levels(fitted: FittedModel, min_size: int, max_size: int) -> Iterator[str]:
    """Yield a message for each factor whose levels are incidental parameters."""
    model, encoder = fitted.model, fitted.model.data.encoder
    if fitted.estimate.penalty or len(encoder.terms) < 2 or not encoder.categorical_factors:
        return
    family, observation_count = model.family, fitted.totals.observation_count
    for term, parameters in zip(encoder.terms, model.term_structure.terms, strict=True):
        if len(term.columns) < _MIN_SMALL_LEVEL_COUNT - 1:
            continue
        names = [name for name, _ in encoder.layout.column_specs[term.columns[0]]]
        if not encoder.categorical_factors.keys() >= set(names):
            continue
        is_aliased = fitted.coefficients.aliased[list(parameters.columns)]
        level_count = round(len(term.columns) * (1 - is_aliased.mean())) + 1
        size = observation_count / level_count
        if level_count < _MIN_SMALL_LEVEL_COUNT or not min_size < size <= max_size:
            continue
        variables = [x for name in names for x in encoder.factors[name].coding.variables]
        label = repr(variables[0]) if len(variables) == 1 else ""
        remedy = (
            f"if they are a sample of groups, replace the term with (1 | {':'.join(variables)})"
        )
        if family.is_conditional:
            remedy = "merge levels, or use mcmc"
        elif family.is_binomial:
            remedy = f"if they are matched sets, replace the term with strata={label}; {remedy}"
        yield (
            f"{term.name} has {level_count} levels with a mean of {size:.1f} observations each. A"
            " coefficient per level then biases the other coefficients away from 0, however many"
            f" levels there are. To avoid that: {remedy}."
        )


def _collect_notes(fitted: FittedModel, df_resid: float) -> Iterator[str]:
    has_sampling_weights = fitted.model.data.has_sampling_weights
    yield from (message for message, _ in collect_warnings(fitted))
    yield from _describe_small_levels(fitted, *_LEVEL_SIZES_FOR_NOTE)
    if has_sampling_weights:
        yield (
            "The log likelihood and deviance use the sampling weights scaled to a mean of 1. AIC"
            " and BIC count the sum of the design effects in place of the rank."
        )
    elif fitted.robust is not None:
        yield "AIC and BIC do not use the robust errors."
    elif isinstance(likelihood := fitted.model.likelihood, ConditionalLikelihood):
        yield from collect_weight_notes(likelihood.response, likelihood.sets)
    else:
        yield from _collect_dispersion_notes(fitted, df_resid)
    if reason := fitted.estimate.covariance_factor.unavailable_reason:
        yield describe_missing_covariance(reason)
    elif fitted.estimate.penalty:
        yield fitted.estimate.penalty.get_note(has_sampling_weights)
    if fitted.prevalence is not None:
        response = fitted.totals
        yield (
            "The intercept is shifted from the sample's prevalence of"
            f" {format_number(response.event_count / response.observation_count)} to"
            f" {fitted.prevalence:g}. Its standard error is the sample's, which is too large if the"
            " prevalence is exact."
        )
    if fitted.history is not None:
        yield (
            "The terms were selected on these rows, so the p-values are optimistic and the"
            " intervals too narrow."
        )
    yield from _collect_crossing_notes(fitted)


def _collect_dispersion_notes(fitted: FittedModel, df_resid: float) -> Iterator[str]:
    """Yield a note on overdispersion, which is detectable only in grouped binomial data."""
    response = fitted.totals
    if response.observation_count < 2 * response.weight_sum or df_resid < 1:
        return
    pearson = fitted.compute_pearson_statistic()
    if pearson >= _DISPERSION_THRESHOLD * df_resid and special.chdtrc(df_resid, pearson) <= 0.001:
        yield (
            f"The counts are overdispersed: they vary {pearson / df_resid:.1f} times as much as the"
            " model allows (Pearson's chi-square over its df), so the standard errors are too"
            " small. Look for missing terms, or use cov='HC1'."
        )


def _collect_crossing_notes(fitted: FittedModel) -> Iterator[str]:
    if row_count := fitted.count_crossing_rows():
        yield (
            f"The curves cross in {row_count} of the {fitted.spec.nobs} rows used, which"
            " therefore have no probabilities. That leaves some margins NaN, and inflates the"
            " likelihood, so tests and criteria favour this model too much. Use parallel=True, or"
            " family='adjacent'."
        )
