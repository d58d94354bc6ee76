"""Jeffreys' invariant prior."""

from dataclasses import dataclass

from logitcore import _core
from logitcore.model import Model
from logitcore.priors.base import Prior, ResolvedPrior
from logitcore.priors.registry import register_prior


@register_prior("Jeffreys")
@dataclass(frozen=True)
class Jeffreys(Prior):
    """Jeffreys' invariant prior, whose posterior mode is Firth's estimate.

    Notes
    -----
    The density is proportional to ``sqrt(det(X'WX))``, where ``X'WX`` is the Fisher information.
    The posterior is proper under separation, but not with aliased columns, which raise
    `DataError`. The prior needs a binomial outcome. It is not normalised, so it has no marginal
    likelihood. `rjmcmc` and ``sampler="gibbs"`` reject it.

    Examples
    --------
    >>> import logitcore as lc
    >>> posterior = lc.laplace("heart ~ age", lc.datasets.heart(), prior=lc.Jeffreys())
    >>> round(float(posterior.coef["age"]), 3)
    -0.065
    """

    is_proper = is_independent = is_scale_mixture = False
    requires_full_rank = True

    def resolve(self, model: Model) -> ResolvedPrior:
        model.family.require_binomial(f"prior={self}")
        return _ResolvedJeffreys.from_blocks(self, model, [])


class _ResolvedJeffreys(ResolvedPrior):
    """Its marginals have no closed form, so diagnostics treat them as flat."""

    def to_native(self, model: Model) -> _core.Prior:
        return _core.Jeffreys(model.likelihood.native)
