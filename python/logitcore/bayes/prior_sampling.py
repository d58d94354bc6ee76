"""Exact, independent draws from the prior."""

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore._utils.lazy_value import Lazy
from logitcore._utils.memory import check_memory
from logitcore.bayes.mixed_run import raise_undefined_mode, unstandardize_rows
from logitcore.bayes.mixed_summary import MixedPosteriorSummary, TermDraws
from logitcore.bayes.run import PRIOR_SAMPLER, SamplingInfo, SamplingOptions
from logitcore.bayes.summary import PosteriorSummary
from logitcore.bayes.target import Target
from logitcore.priors import Prior
from logitcore.priors.covariance import CovariancePrior

# The minimum prior probability that a cumulative model's thresholds are ordered.
_MIN_ORDERED_PROBABILITY = 1e-3
_MIN_REJECTION_BATCH_SIZE = 1000


def check_prior_can_be_sampled(prior: Prior, feature: str) -> None:
    if not prior.is_proper:
        raise ValueError(
            f"{feature} needs a proper, normalised prior, and prior={prior} is not; use Normal,"
            " StudentT or a numeric Ridge"
        )
    if prior.is_data_dependent:
        raise ValueError(
            f"{feature} needs a prior that does not depend on the outcomes, and prior={prior} is"
            " estimated from them; give the prior fixed parameters"
        )


def sample_prior(target: Target, options: SamplingOptions) -> PosteriorSummary:
    """Draw the coefficients, as many times as a run with `options` would."""
    model, prior = target.model, target.prior
    options.check_size(len(model.names))
    theta = _draw_coefficients(target, options.chains * options.draw_count, options.seed)
    draws = np.ascontiguousarray(model.scaling.to_original_scale(theta, out=theta))
    if not np.isfinite(draws).all():
        raise ValueError(f"draws from prior={prior.prior_spec} overflow; raise df, or narrow it")
    location = model.scaling.to_original_scale(prior.from_prior_scale(prior.location, model))
    return PosteriorSummary(
        model.spec,
        prior.prior_spec,
        SamplingInfo(options, PRIOR_SAMPLER, acceptance=np.ones(1), divergences=0),
        Lazy.from_value(draws.reshape(options.chains, options.draw_count, -1)),
        Lazy.from_value(location),
    )


def sample_mixed_prior(
    target: Target,
    covariance_prior: CovariancePrior,
    options: SamplingOptions,
    stores_effects: bool,
) -> MixedPosteriorSummary:
    fixed, terms = sample_prior(target, options), []
    count, random_terms = options.chains * options.draw_count, target.model.random_terms
    generators = np.random.default_rng(options.seed).spawn(len(random_terms))
    for term, generator in zip(random_terms, generators, strict=True):
        width, effects = len(term.scaling), None
        factors = covariance_prior.draw_factors(generator, count, width)
        factors = unstandardize_rows(term.scaling, factors)
        if stores_effects:
            effects = draw_effects(generator, factors, term.level_count)
        terms.append(TermDraws(factors, effects, np.zeros((term.level_count, width))))
    return MixedPosteriorSummary(
        fixed.spec,
        fixed.prior,
        fixed.sampling_info,
        fixed.draws,
        Lazy(raise_undefined_mode),
        covariance_prior,
        tuple(terms),
    )


def draw_effects(generator: np.random.Generator, factors: Floats, level_count: int) -> Floats:
    """Draw new groups' effects for each covariance factor, with axes (draw, covariate, level)."""
    scores = generator.standard_normal((*factors.shape[:2], level_count))
    return np.asarray(np.einsum("dab,dbl->dal", factors, scores))


def _draw_coefficients(target: Target, count: int, seed: int) -> Floats:
    """Return standardised draws. A cumulative model's prior is truncated to ordered thresholds."""
    model, prior, generator = target.model, target.prior, np.random.default_rng(seed)
    check_memory(3 * count * len(model.names), f"{count:,} draws from the prior", "decrease iters")
    thresholds = list(model.term_structure.intercepts) if model.family.is_cumulative else []
    if len(thresholds) < 2 or prior.is_exchangeable(thresholds):
        values = prior.draw_values(generator, count)
        values[:, thresholds] = np.sort(values[:, thresholds])
        return prior.from_prior_scale(values, model)

    batches, accepted_count, batch_size = [], 0, max(count, _MIN_REJECTION_BATCH_SIZE)
    while accepted_count < count:
        theta = prior.from_prior_scale(prior.draw_values(generator, batch_size), model)
        batches.append(theta[(np.diff(theta[:, thresholds]) > 0).all(axis=1)])
        accepted_count += len(batches[-1])
        if accepted_count + 10 < _MIN_ORDERED_PROBABILITY * batch_size * len(batches):
            raise ValueError(
                f"prior={prior.prior_spec} orders the thresholds with a probability below"
                f" {_MIN_ORDERED_PROBABILITY:g}; give them all the same prior, or ascending means"
            )
    return np.concatenate(batches)[:count]
