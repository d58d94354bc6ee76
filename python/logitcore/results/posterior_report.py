"""The warnings and the printed reports of posteriors."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from logitcore import diagnostics
from logitcore._utils.report import Report, format_list
from logitcore.bayes import prior_conflict
from logitcore.bayes.mixed_summary import MixedPosteriorSummary
from logitcore.bayes.run import SAMPLER_DESCRIPTIONS, SamplingInfo
from logitcore.bayes.summary import LaplaceSummary, ModelAverageSummary, PosteriorSummary
from logitcore.bayes.target import Target
from logitcore.errors import ConvergenceWarning, PriorWarning, warn
from logitcore.mixed.tables import format_group_counts
from logitcore.model import ConditionalLikelihood
from logitcore.model.matched_sets import collect_weight_notes
from logitcore.priors import DEFAULT, ModelPrior, PriorByTerm
from logitcore.results.labels import build_table
from logitcore.results.mixed_report import CONDITIONAL_NOTE

_MAX_REPORTED_TERMS = 30
_MAX_REPORTED_MODELS = 5
# The prior probability above a posterior median standard deviation that indicates a conflict.
_SD_CONFLICT_ALPHA = 0.002


def emit_warnings(summary: PosteriorSummary, target: Target | None) -> list[str]:
    """Warn about convergence and about the prior of `target`, and return the messages."""
    for message in (messages := list(summary.convergence_warnings)):
        warn(message, ConvergenceWarning)
    if target and (
        names := target.model.spec.get_names_where(prior_conflict.find_prior_conflicts(target))
    ):
        hint = "Give a wider prior"
        is_by_term = isinstance(target.prior.prior_spec, PriorByTerm)
        if not (is_by_term or target.prior.standardized.all()):
            hint = "A prior is in your units and covers the intercept: widen it, or leave it out"
        messages.append(f"The prior conflicts with the data for {format_list(names)}. {hint}.")
        warn(messages[-1], PriorWarning)
    return messages


def build_report(summary: PosteriorSummary, target: Target, warnings: Sequence[str]) -> Report:
    spec, notes = summary.spec, list(warnings)
    table = build_table(spec, **summary.compute_statistics(0.95))
    notes += _collect_prior_notes(target)
    if isinstance(likelihood := target.model.likelihood, ConditionalLikelihood):
        notes += collect_weight_notes(likelihood.response, likelihood.sets)
    if summary.prior.is_data_dependent:
        notes.append("The prior was estimated from these rows, and the intervals take it as given.")
    header_fields = _get_model_header_fields(target) | _get_method_header_fields(summary, table)
    table = table.drop(columns=["median", "lower", "upper"]).dropna(axis=1, how="all")
    tables = {"Coefficients, with 95% HPD intervals": table}
    return Report(f"Bayesian {spec.family.title.lower()}", header_fields, tables, notes)


def emit_mixed_warnings(summary: MixedPosteriorSummary, target: Target) -> list[str]:
    """The same as `emit_warnings`, and a warning if a standard deviation exceeds its prior."""
    messages, sd_prior = emit_warnings(summary, target), summary.covariance_prior.sd
    sds = [
        np.median(np.linalg.norm(np.linalg.inv(term.scaling) @ draws.factors, axis=2), axis=0)
        for term, draws in zip(target.model.random_terms, summary.terms, strict=True)
    ]
    tails = map(sd_prior.compute_tail_probability, np.concatenate(sds))
    if names := [x for x, p in zip(summary.sd_names, tails, strict=True) if p < _SD_CONFLICT_ALPHA]:
        messages.append(
            f"The prior conflicts with the data for {format_list(names)}. Give a wider sd_prior."
        )
        warn(messages[-1], PriorWarning)
    return messages


def build_mixed_report(
    summary: MixedPosteriorSummary, target: Target, warnings: Sequence[str]
) -> Report:
    spec = summary.spec
    statistics = diagnostics.summarize_draws(summary.parameter_draws, 0.95, spec.threads)
    table, fixed_count = pd.DataFrame(statistics, summary.parameter_names), len(spec.names)
    header_fields = _get_model_header_fields(target) | _get_random_header_fields(summary)
    header_fields |= _get_method_header_fields(summary, table)
    table = table.drop(columns=["median", "lower", "upper"]).dropna(axis=1, how="all")
    tables = {
        "Fixed effects, with 95% HPD intervals": table[:fixed_count],
        "Random effects, with 95% HPD intervals": table[fixed_count:],
    }
    notes = [*warnings, *_collect_prior_notes(target), CONDITIONAL_NOTE]
    title = f"Bayesian {spec.family.title.lower()} with random effects"
    return Report(title, header_fields, tables, notes)


def build_prior_report(summary: PosteriorSummary, target: Target) -> Report:
    spec, options = summary.spec, summary.sampling_info.options
    header_fields = _get_model_header_fields(target)
    draws, names = summary.draws.value, list(spec.names)
    if isinstance(summary, MixedPosteriorSummary):
        header_fields |= _get_random_header_fields(summary)
        draws, names = summary.parameter_draws, summary.parameter_names
    header_fields["Draws"] = (
        f"{options.chains} x {options.draw_count}, independent and exact; seed {options.seed}"
    )
    quantiles = diagnostics.quantiles(draws, [0.5, 0.025, 0.975], spec.threads)
    table = pd.DataFrame(quantiles.T, names, ["median", "lower", "upper"])
    notes = [
        "These draws are from the prior, not from a posterior: they ignore the outcomes.",
        *target.prior.prior_spec.collect_notes(target.model),
    ]
    tables = {"Prior medians, with 95% equal-tailed intervals": table}
    return Report(f"Prior of a Bayesian {spec.family.title.lower()}", header_fields, tables, notes)


def build_model_average_report(
    summary: ModelAverageSummary, target: Target, model_prior: ModelPrior, warnings: Sequence[str]
) -> Report:
    spec, trace, inclusion = summary.spec, summary.trace, summary.tabulate_inclusion()
    header_fields = _get_model_header_fields(target) | {"Prior inclusion": model_prior.describe()}
    if model_prior.kept:
        header_fields["Kept"] = format_list(list(inclusion.index[sorted(model_prior.kept)]))
    status = _format_status(summary)
    if summary.sampling_info.options.chains > 1:
        status += (
            f": the chains' inclusion differs by at most {trace.chain_range.max(initial=0):.3f}"
        )
    median_model = list(inclusion.index[summary.median_terms])
    header_fields |= _get_run_header_fields(summary.sampling_info) | {
        "Convergence": status,
        "Models visited": f"{len(trace.models):,}, of mean size {trace.inclusion.sum():.1f}",
        "Median model": format_list(median_model, _MAX_REPORTED_TERMS) or "no terms",
    }

    terms = sorted(np.argsort(-trace.inclusion, kind="stable")[:_MAX_REPORTED_TERMS].tolist())
    suffix = f", for {len(terms)} of {len(inclusion)} terms" * (len(terms) < len(inclusion))
    indices = spec.term_structure.get_column_indices(terms)
    coefficients = summary.tabulate_given_inclusion(indices, 0.95)
    coefficients.insert(0, "averaged", summary.pooled_draws[:, indices].mean(axis=0))
    models = summary.tabulate_models(_MAX_REPORTED_MODELS)
    models.index = pd.Index([format_list(names, 8) or "no terms" for names in models.pop("terms")])
    tables = {
        f"Inclusion probabilities{suffix}": inclusion.iloc[terms, :10],
        "Most probable models": models,
        "Coefficients averaged over models, then given inclusion with 95% intervals": coefficients,
    }
    title = f"Bayesian {spec.family.title.lower()}, averaged over models"
    notes = [*warnings, *summary.prior.collect_notes(target.model)]
    return Report(title, header_fields, tables, notes)


def _collect_prior_notes(target: Target) -> Iterator[str]:
    yield from target.prior.prior_spec.collect_notes(target.model)
    is_prior_dominated = prior_conflict.find_prior_dominated(target)
    if names := target.model.spec.get_names_where(is_prior_dominated):
        yield f"Determined by the prior more than by the data: {format_list(names)}."
    if target.prior.has_infinite_variance[is_prior_dominated].any():
        yield "Under so heavy a tail their mean or sd may not exist; use medians."


def _get_model_header_fields(target: Target) -> dict[str, str]:
    prior = target.prior.prior_spec
    suffix = " (the default)" if repr(prior) == repr(DEFAULT) else ""
    return target.model.get_header_fields() | {"Prior": prior.describe(target.model) + suffix}


def _get_random_header_fields(summary: MixedPosteriorSummary) -> dict[str, str]:
    sd_prior, correlation_prior = summary.covariance_prior
    return {
        "Prior of the sds": str(sd_prior),
        **({"Prior of correlations": str(correlation_prior)} if summary.correlation_names else {}),
        "Groups": format_group_counts(summary.spec.random_terms),
    }


def _get_method_header_fields(summary: PosteriorSummary, table: pd.DataFrame) -> dict[str, str]:
    if isinstance(summary, LaplaceSummary):
        return {
            "Method": "approximate: a Gaussian at the mode (Laplace). Skewed posteriors, as with"
            " few events, need mcmc."
        }
    has_chains = summary.sampling_info.options.chains > 1
    bgr = f", largest BGR {summary.basic_diagnostics['bgr'].max():.3f}" if has_chains else ""
    min_ess = table[["ess_bulk", "ess_tail"]].to_numpy().min()
    return _get_run_header_fields(summary.sampling_info) | {
        "Convergence": f"{_format_status(summary)}: largest R-hat {table['rhat'].max():.3f}{bgr},"
        f" smallest ESS {min_ess:.0f}",
    }


def _get_run_header_fields(info: SamplingInfo) -> dict[str, str]:
    options = info.options
    step = "" if options.eps is None else f", eps = {options.eps:g}"
    choice = ", chosen automatically" if options.sampler == "auto" else ""
    reason = info.reason and f": {info.reason}"
    thinning = "" if options.thin == 1 else f", thinned by {options.thin}"
    divergent = f", {info.divergences} divergent" if info.sampler == "hmc" else ""
    return {
        "Sampler": f"{info.sampler} ({SAMPLER_DESCRIPTIONS[info.sampler]}){step}{choice}{reason}",
        "Draws": f"{options.chains} x {options.draw_count}, after a burn-in of"
        f" {options.burn}{thinning}; seed {options.seed}",
        "Acceptance": f"{info.acceptance.mean():.1%}{divergent}",
    }


def _format_status(summary: PosteriorSummary) -> str:
    return "NOT REACHED" if summary.convergence_warnings else "reached"
