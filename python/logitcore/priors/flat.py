"""The improper uniform prior."""

from collections.abc import Sequence
from dataclasses import dataclass

from logitcore.model import Model
from logitcore.priors.base import ComposablePrior, PriorBlock
from logitcore.priors.registry import register_prior


@register_prior("Flat")
@dataclass(frozen=True)
class Flat(ComposablePrior):
    """Improper uniform prior, whose posterior mode is the maximum likelihood estimate.

    Notes
    -----
    Separation or aliased columns make the posterior improper, so `mcmc` and `laplace` then raise
    `DataError`. The prior has no marginal likelihood, and `rjmcmc` rejects it.

    Examples
    --------
    >>> import logitcore as lc
    >>> posterior = lc.laplace("heart ~ age", lc.datasets.heart(), prior=lc.Flat())
    >>> round(float(posterior.coef["age"]), 3)
    -0.08
    """

    is_proper = False
    is_independent = requires_full_rank = requires_finite_mle = True

    def resolve_block(self, model: Model, indices: Sequence[int]) -> PriorBlock:
        return PriorBlock(indices)
