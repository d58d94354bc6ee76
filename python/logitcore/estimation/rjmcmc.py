"""Bayesian selection of terms, and averaging over models."""

from collections.abc import Iterable
from functools import partial
from typing import Unpack

from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.lazy_value import Lazy
from logitcore._utils.validation import check_choice, with_formula_keywords
from logitcore.bayes.run import SamplingOptions
from logitcore.bayes.selection import build_selection_target, sample_models
from logitcore.bayes.summary import ModelAverageSummary
from logitcore.estimation.mcmc import RUN_DOC
from logitcore.model import (
    MODEL_INPUT_DOC,
    MODEL_OPTIONS_DOC,
    MatrixUse,
    MethodTraits,
    Model,
    ModelOptions,
)
from logitcore.priors import Inclusion, ModelPrior, PriorArgument
from logitcore.results.model_average import ModelAverage
from logitcore.results.posterior_report import build_model_average_report, emit_warnings

# Each sampler is accepted by its own name or by the name of its counterpart in mcmc.
_SAMPLERS = {"auto": "auto", "guided": "auto", "walk": "walk", "birth-death": "walk"}


@with_formula_keywords
@fill_docstring(model_input=MODEL_INPUT_DOC, model_options=MODEL_OPTIONS_DOC, run=RUN_DOC)
def rjmcmc(
    X: object,
    y: object,
    iters: int = 2500,
    eps: float | None = None,
    *,
    inclusion: Inclusion = 0.5,
    keep: str | Iterable[str] = (),
    prior: PriorArgument = None,
    sampler: str | None = None,
    chains: int = 4,
    burn: int | None = None,
    thin: int = 1,
    seed: int | None = None,
    progress: bool | None = None,
    **options: Unpack[ModelOptions],
) -> ModelAverage:
    """Select terms and average over models by reversible-jump Markov chain Monte Carlo.

    A term is in a model only together with its parents (marginality).

    Parameters
    ----------
    $model_input
    iters : int, default=2500
        The number of iterations per chain, including burn-in.
    eps : float, optional
        If given, each iteration is a sweep of births from the prior, deaths, and random-walk
        updates by U(-eps, eps). The default sampler is also exact, and mixes far better.
    inclusion : float, dict or BetaBinomial, default=0.5
        Each term's prior inclusion probability: one for all terms, a dict by term name, or a
        beta-binomial prior on the model's size.
    keep : str or sequence of str, default=()
        Terms that are in every model, with their parents.
    prior : Prior or dict, optional
        A proper prior under which the terms are independent, such as `Normal` or `StudentT`, or a
        dict of such priors by term. The default is that of `mcmc`.
    sampler : {"guided", "birth-death"}, optional
        The default is ``"guided"``, or ``"birth-death"`` if `eps` is given.
    $run
    $model_options

    Returns
    -------
    ModelAverage
        The inclusion probabilities, the visited models and the model-averaged draws.

    Examples
    --------
    >>> import logitcore as lc
    >>> lc.rjmcmc(lc.datasets.wells(), "switch", seed=0).median_model
    ['arsenic', 'distance', 'education']
    """
    if sampler is not None:
        check_choice("sampler", sampler, _SAMPLERS)
    sampling_options = SamplingOptions.check(
        sampler and _SAMPLERS[sampler], eps, chains, iters, burn, thin, seed
    )
    model = Model.build(X, y, options, MethodTraits(matrix_use=MatrixUse.NEVER))
    sampling_options.check_size(len(model.names))
    model_prior = ModelPrior.bind(inclusion, keep, model.term_structure)
    target = build_selection_target(model, prior)
    theta, info = sample_models(target, model_prior, sampling_options, progress)
    summary = ModelAverageSummary.from_draws(target, theta, info)
    has_parameters = model.term_structure.get_column_indices(summary.median_terms)
    warnings = emit_warnings(
        summary, target.restrict(summary.median_terms) if has_parameters else None
    )
    report = partial(build_model_average_report, summary, target, model_prior, warnings)
    return ModelAverage(summary, Lazy(report), target)
