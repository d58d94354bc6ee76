"""Bayesian regression, by sampling or by the Laplace approximation."""

from functools import partial
from typing import Unpack

from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.lazy_value import Lazy
from logitcore._utils.validation import with_formula_keywords
from logitcore.bayes.mixed_run import build_mixed_target, check_mixed_options, sample_mixed
from logitcore.bayes.prior_sampling import (
    check_prior_can_be_sampled,
    sample_mixed_prior,
    sample_prior,
)
from logitcore.bayes.run import SamplingOptions, check_seed, sample
from logitcore.bayes.summary import LaplaceSummary, PosteriorSummary
from logitcore.bayes.target import Target, check_prior
from logitcore.model import (
    MODEL_INPUT_DOC,
    MODEL_OPTIONS_DOC,
    MethodTraits,
    Model,
    ModelOptions,
)
from logitcore.out_of_core.mcmc import check_partitioned_sampler, sample_partitioned
from logitcore.out_of_core.model import PartitionedModel
from logitcore.out_of_core.target import PartitionedTarget, build_target, check_partitioned_prior
from logitcore.partitions import is_partitioned
from logitcore.priors import PriorArgument
from logitcore.priors.covariance import LKJ, CovariancePrior, SdPrior
from logitcore.results.mixed_posterior import MixedPosterior
from logitcore.results.posterior import Posterior
from logitcore.results.posterior_report import (
    build_mixed_report,
    build_prior_report,
    build_report,
    emit_mixed_warnings,
    emit_warnings,
)

_PRIOR_DOC = """
prior : Prior or dict, optional
    The prior of the coefficients, such as `Normal`, `StudentT` or `Jeffreys`. The default is
    Normal(0, 2.5) on each standardised slope, and Normal(0, 10) on the centred intercept. A dict,
    such as ``{"treated": Normal(0, 0.35)}``, gives the named terms or coefficients their own
    priors, in the units of the data, and the others the default.
"""

RUN_DOC = """
chains : int, default=4
    The number of chains.
burn : int, optional
    The number of iterations per chain that are discarded as burn-in. The default is half of
    `iters`, and at most 500 without `eps`.
thin : int, default=1
    The thinning interval.
seed : int, optional
    A seed, which gives the same draws on any number of threads. The default is a random one,
    which the result stores.
progress : bool, optional
    Whether to show a progress bar. By default a long run in a terminal or notebook shows one.
"""


@with_formula_keywords
@fill_docstring(
    model_input=MODEL_INPUT_DOC, model_options=MODEL_OPTIONS_DOC, prior=_PRIOR_DOC, run=RUN_DOC
)
def mcmc(
    X: object,
    y: object,
    iters: int = 2500,
    eps: float | None = None,
    *,
    prior: PriorArgument = None,
    prior_only: bool = False,
    sampler: str | None = None,
    chains: int = 4,
    burn: int | None = None,
    thin: int = 1,
    seed: int | None = None,
    progress: bool | None = None,
    sd_prior: SdPrior | None = None,
    correlation_prior: LKJ | None = None,
    store_random_effects: bool = True,
    **options: Unpack[ModelOptions],
) -> Posterior:
    """Sample the posterior of a Bayesian logistic regression by Markov chain Monte Carlo.

    Parameters
    ----------
    $model_input
    iters : int, default=2500
        The number of iterations per chain, including burn-in.
    eps : float, optional
        If given, the sampler is component-wise random-walk Metropolis: each iteration proposes a
        U(-eps, eps) step for each standardised coefficient in turn.
    $prior
    prior_only : bool, default=False
        Whether to ignore the outcomes, and return as many independent draws from the prior, which
        must be proper. Their `simulate_outcomes` gives the prior predictive distribution.
    sampler : str, optional
        One of ``"auto"``, ``"walk"``, ``"block"``, ``"gibbs"``, ``"hmc"``, ``"independence"``,
        ``"slice"`` and ``"subsample"``, which are all exact. The default without `eps` is
        ``"auto"``, which selects and tunes a sampler, and states its reason in the report.
        Random terms accept only ``"auto"`` and ``"hmc"``. A partitioned table accepts neither
        `eps` nor ``"walk"``, ``"block"`` and ``"gibbs"``.
    $run
    sd_prior : HalfNormal or Exponential, optional
        For a formula with random terms, the prior of their standard deviations, on the
        standardised scale. The default is ``HalfNormal(2.5)``.
    correlation_prior : LKJ, optional
        The prior of each random term's correlation matrix. The default is ``LKJ(2)``.
    store_random_effects : bool, default=True
        Whether to keep the draws of the groups' effects, which conditional predictions and `loo`
        need. If False, only their means are kept.
    $model_options

    Returns
    -------
    Posterior
        The draws on the scale of the original columns, with their summaries. With random terms it
        is a `MixedPosterior`.

    Warns
    -----
    ConvergenceWarning
        If R-hat, the effective sample size or the divergences show that the run is unreliable.
    PriorWarning
        If the prior conflicts with the data.

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> posterior = lc.mcmc(wells[["arsenic"]], wells["switch"], 5000, 0.1, seed=0)
    >>> posterior.coef.round(1).tolist()
    [-0.3, 0.4]
    """
    sampling_options = SamplingOptions.check(sampler, eps, chains, iters, burn, thin, seed)
    covariance_prior = CovariancePrior.check(sd_prior, correlation_prior)
    for name, value in {
        "prior_only": prior_only,
        "store_random_effects": store_random_effects,
    }.items():
        if not isinstance(value, bool):
            raise ValueError(f"{name} must be True or False, not {value!r}")
    if prior_only:
        check_prior_can_be_sampled(check_prior(prior), "prior_only=True")
        if sampling_options.sampler != "auto":
            raise ValueError("prior_only=True draws from the prior directly; omit sampler and eps")
    has_random_options = bool(sd_prior or correlation_prior or not store_random_effects)
    if is_partitioned(y if isinstance(X, str) else X):
        check_partitioned_sampler(sampling_options)
        check_partitioned_prior(prior)
        _check_no_random_options(has_random_options)
        partitioned = PartitionedModel.build(X, y, options, progress=progress)
        sampling_options.check_size(len(partitioned.spec.names))
        return _sample_target(
            build_target(partitioned, prior), sampling_options, prior_only, progress
        )
    model = Model.build(X, y, options, MethodTraits(allows_random_terms=True, allows_strata=True))
    if model.random_terms:
        check_mixed_options(model, sampling_options, store_random_effects)
        if prior_only:
            target = Target.build(model, prior)
            summary = sample_mixed_prior(
                target, covariance_prior, sampling_options, store_random_effects
            )
            return MixedPosterior(
                summary, Lazy(partial(build_prior_report, summary, target)), target
            )
        target = build_mixed_target(model, prior)
        summary = sample_mixed(
            target, covariance_prior, sampling_options, store_random_effects, progress
        )
        report = partial(build_mixed_report, summary, target, emit_mixed_warnings(summary, target))
        return MixedPosterior(summary, Lazy(report), target)
    _check_no_random_options(has_random_options)
    sampling_options.check_size(len(model.names))
    return _sample_target(Target.build(model, prior), sampling_options, prior_only, progress)


@with_formula_keywords
@fill_docstring(model_input=MODEL_INPUT_DOC, model_options=MODEL_OPTIONS_DOC, prior=_PRIOR_DOC)
def laplace(
    X: object,
    y: object,
    *,
    prior: PriorArgument = None,
    seed: int | None = 0,
    **options: Unpack[ModelOptions],
) -> Posterior:
    """Approximate the posterior by a Gaussian at its mode (the Laplace approximation).

    Parameters
    ----------
    $model_input
    $prior
    seed : int or None, default=0
        The seed of the Gaussian draws that predictions and margins use.
    $model_options

    Returns
    -------
    Posterior
        The approximation. It is inaccurate for a skewed posterior, as with few events.

    Examples
    --------
    >>> import logitcore as lc
    >>> lc.laplace("switch ~ arsenic", lc.datasets.wells()).interval().round(2)
               lower  upper
    Intercept  -0.44  -0.17
    arsenic     0.30   0.45
    """
    seed = check_seed(seed)
    if is_partitioned(y if isinstance(X, str) else X):
        check_partitioned_prior(prior)
        target: Target = build_target(PartitionedModel.build(X, y, options), prior)
    else:
        target = Target.build(Model.build(X, y, options, MethodTraits(allows_strata=True)), prior)
    return _build_posterior(LaplaceSummary.from_target(target, seed), target)


def _check_no_random_options(has_random_options: bool) -> None:
    if has_random_options:
        raise ValueError(
            "sd_prior=, correlation_prior= and store_random_effects= need a formula with a random"
            " term, such as (1 | group)"
        )


def _sample_target(
    target: Target, options: SamplingOptions, prior_only: bool, progress: bool | None
) -> Posterior:
    if prior_only:
        summary = sample_prior(target, options)
        return Posterior(summary, Lazy(partial(build_prior_report, summary, target)), target)
    if isinstance(target, PartitionedTarget):
        theta, info = sample_partitioned(target, options, progress)
    else:
        theta, info = sample(target, options, progress)
    return _build_posterior(PosteriorSummary.from_draws(target, theta, info), target)


def _build_posterior(summary: PosteriorSummary, target: Target) -> Posterior:
    report = partial(build_report, summary, target, emit_warnings(summary, target))
    return Posterior(summary, Lazy(report), target)
