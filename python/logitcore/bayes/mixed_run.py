"""Invocation of the native sampler for a model with random effects."""

from functools import partial
from typing import Never

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.lazy_value import Lazy
from logitcore._utils.memory import check_memory
from logitcore._utils.progress import progress_bar
from logitcore.bayes.mixed_summary import MixedPosteriorSummary, TermDraws
from logitcore.bayes.run import MAX_VALUES, SamplingInfo, SamplingOptions
from logitcore.bayes.target import Target, check_prior
from logitcore.model import Model
from logitcore.priors import PriorArgument
from logitcore.priors.covariance import CovariancePrior

_REASON = "random effects, whitened given their variances"
# The core's copies of the matrix between the random and the fixed effects.
_COUPLING_COPY_COUNT = 5


def build_mixed_target(model: Model, prior: PriorArgument) -> Target:
    """Return the posterior without the random terms, whose mode is the sampler's start."""
    prior = check_prior(prior)
    if prior.is_data_dependent or not prior.is_scale_mixture:
        raise ValueError(
            f"prior={prior} is computed from the model without its random terms, so it is not"
            " defined with them; use Normal, StudentT, Flat or a numeric Ridge"
        )
    target = Target.build(model, prior)
    likelihood, native_prior = model.likelihood, target.prior.to_native(model)
    if _core.find_bimodal_rows(likelihood.native, native_prior, target.mode, likelihood.threads):
        raise ValueError(
            f"prior={prior} is narrow and conflicts with the data, so the posterior may have"
            " several modes, which the sampler for random terms cannot connect; widen the prior"
        )
    return target


def check_mixed_options(model: Model, options: SamplingOptions, stores_effects: bool) -> None:
    """Raise if the sampler does not apply, or if the run would exceed the memory limits."""
    if options.sampler not in ("auto", "hmc"):
        argument = f"sampler={options.sampler!r}" if options.eps is None else f"eps={options.eps}"
        raise ValueError(
            f"{argument} does not support random terms, whose effects and variances must move"
            " together; omit it"
        )
    sizes = [(len(term.scaling), term.level_count) for term in model.random_terms]
    effect_count = sum(width * level_count for width, level_count in sizes)
    parameter_count = len(model.names) + sum(width * (width + 1) // 2 for width, _ in sizes)
    options.check_size(parameter_count)
    check_memory(
        _COUPLING_COPY_COUNT * effect_count * len(model.names),
        f"the sampler for {effect_count:,} random and {len(model.names):,} fixed effects",
        "make a factor with many levels a random term",
    )
    if not stores_effects:
        return
    value_count = options.chains * options.draw_count * (parameter_count + effect_count)
    hint = "pass store_random_effects=False to keep only the effects' means, or increase thin"
    if value_count > MAX_VALUES:
        raise ValueError(
            f"with {effect_count:,} random effects, the run would store {value_count:,} values"
            f" (chains x draws x parameters), and the limit is {MAX_VALUES:,}; {hint}"
        )
    check_memory(value_count, f"the draws of {effect_count:,} random effects", hint)


def sample_mixed(
    target: Target,
    covariance_prior: CovariancePrior,
    options: SamplingOptions,
    stores_effects: bool,
    progress: bool | None,
) -> MixedPosteriorSummary:
    model = target.model
    with progress_bar(progress, options.chains * options.iters) as on_progress:
        draws, means, fixed_indices, effect_starts, acceptance, counts = _core.run_hierarchical(
            model.likelihood.native,
            target.prior.to_native(model),
            [term.to_native() for term in model.random_terms],
            covariance_prior.to_native(),
            target.mode,
            options.to_native(screen=True),
            stores_effects,
            model.likelihood.threads,
            on_progress,
        )
    terms, factor_start = [], 0
    for term, start in zip(model.random_terms, effect_starts, strict=True):
        shape = width, level_count = len(term.scaling), term.level_count
        factors, (rows, columns) = np.zeros((len(draws), width, width)), np.tril_indices(width)
        factors[:, rows, columns] = draws[:, factor_start : factor_start + len(rows)]
        factor_start += len(rows)
        indices = slice(start, start + width * level_count)
        unstandardize = partial(unstandardize_rows, term.scaling)
        effects = unstandardize(draws[:, indices].reshape(-1, *shape)) if stores_effects else None
        term_means = unstandardize(means[indices].reshape(1, *shape))[0].T
        terms.append(TermDraws(unstandardize(factors), effects, term_means))

    fixed_draws = model.scaling.to_original_scale(draws.take(fixed_indices, axis=1))
    divergent_draws = np.arange(len(counts)).repeat(counts)
    reason = _REASON if options.sampler == "auto" else ""
    info = SamplingInfo(
        options, "hmc", np.array([acceptance]), len(divergent_draws), divergent_draws, reason
    )
    return MixedPosteriorSummary(
        model.spec,
        target.prior.prior_spec,
        info,
        Lazy.from_value(fixed_draws.reshape(options.chains, options.draw_count, -1)),
        Lazy(raise_undefined_mode),
        covariance_prior,
        tuple(terms),
    )


def raise_undefined_mode() -> Never:
    raise ValueError(
        "a model with random effects has no joint mode, as the density grows without bound when a"
        " variance and its effects approach 0; use another loss"
    )


def unstandardize_rows(scaling: Floats, matrices: Floats) -> Floats:
    """Multiply each of `matrices` by the upper triangular `scaling`, in place."""
    for i, row in enumerate(scaling):
        if row[i] != 1:
            matrices[:, i] *= row[i]
        for j in np.flatnonzero(row[i + 1 :]) + i + 1:
            matrices[:, i] += row[j] * matrices[:, j]
    return matrices
