"""Input validation and invocation of the native reversible-jump samplers."""

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.progress import progress_bar
from logitcore.bayes.run import SamplingInfo, SamplingOptions
from logitcore.bayes.target import Target, check_prior
from logitcore.errors import DataError
from logitcore.model import Model
from logitcore.model.size_limits import MAX_DENSE_COEFFICIENTS
from logitcore.priors import ModelPrior, PriorArgument

# A sweep costs O(columns^2) per term. The prior's expected column count may exceed this limit only
# if it does not exceed the row count.
_MAX_EXPECTED_COLUMNS = 250
# Maximum |location| / scale of a prior. Log odds between models are differences of its square.
_MAX_LOCATION_TO_SCALE = 1e5


def build_selection_target(model: Model, prior: PriorArgument) -> Target:
    """Build the full model's target, checking that the prior is valid for every submodel."""
    prior, hint = check_prior(prior), "use independent Normal or StudentT priors"
    if not (prior.is_proper and prior.is_scale_mixture):
        raise ValueError(
            "rjmcmc needs a proper prior that is a normalised scale mixture of normals, not"
            f" prior={prior}; {hint}"
        )
    if prior.is_data_dependent:
        raise ValueError(
            f"prior={prior} is estimated from the data, so it does not define posterior model"
            f" probabilities; {hint}"
        )
    _check_term_sizes(model)
    target = Target.build(model, prior)
    resolved = target.prior
    # Without an intercept, `basis` couples the first factor's levels with the other factors.
    if not prior.is_independent or not (resolved.basis is None or model.likelihood.has_intercept):
        raise ValueError(
            f"prior={prior} ties coefficients together, and rjmcmc needs terms that are"
            f" independent a priori; {hint}"
        )
    is_extreme = np.abs(resolved.location) > _MAX_LOCATION_TO_SCALE * resolved.scale
    if names := model.spec.get_names_where(is_extreme):
        raise ValueError(
            f"the prior of {names[0]!r} has |location| / scale above"
            f" {_MAX_LOCATION_TO_SCALE:,.0f}; make that effect an offset"
        )
    return target


def _check_term_sizes(model: Model) -> None:
    """A jump proposes all coefficients of a term together, from their dense curvature."""
    for term in model.term_structure.terms:
        if (count := len(term.columns)) > MAX_DENSE_COEFFICIENTS:
            raise DataError(
                f"the term {term.name!r} has {count:,} coefficients, and the limit for rjmcmc is"
                f" {MAX_DENSE_COEFFICIENTS:,}, as it needs a square matrix of"
                f" {8e-9 * count**2:,.1f} GB; merge levels, or drop the term"
            )


def sample_models(
    target: Target, model_prior: ModelPrior, options: SamplingOptions, progress: bool | None
) -> tuple[Floats, SamplingInfo]:
    """Sample standardised draws of shape (chain, draw, parameter); excluded terms are zero."""
    likelihood = target.model.likelihood
    row_count, column_count = likelihood.design.row_count, model_prior.expected_column_count
    if column_count > max(row_count, _MAX_EXPECTED_COLUMNS):
        raise ValueError(
            f"the prior mean of the column count is about {column_count:,.0f}, and the limit is"
            f" the larger of {_MAX_EXPECTED_COLUMNS} and the row count, {row_count:,}; lower"
            " inclusion to the expected fraction of non-zero terms, or use BetaBinomial"
        )
    draws = np.empty((options.chains, options.draw_count, likelihood.parameter_count))
    with progress_bar(progress, options.chains * options.iters) as on_progress:
        sampler_name, acceptance = _core.run_reversible_jump(
            likelihood.native,
            target.native_prior,
            model_prior.to_native(),
            likelihood.compute_initial_point(),
            options.to_native(True),
            draws.reshape(-1, likelihood.parameter_count).T,
            likelihood.threads,
            on_progress,
        )
    return draws, SamplingInfo(options, sampler_name, np.array([acceptance]), divergences=0)
