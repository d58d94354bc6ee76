"""The saved part of a posterior with random effects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from logitcore import diagnostics
from logitcore._utils.array_types import Floats
from logitcore.bayes import convergence
from logitcore.bayes.summary import PosteriorSummary
from logitcore.priors.covariance import CovariancePrior

_MAX_DIVERGENCE_RATE = 0.005


class TermDraws(NamedTuple):
    """A random term in the user's units. The draws of all chains share the first axis."""

    factors: Floats  # F by draw, with F F' the covariance of a group's effects
    effects: Floats | None  # shaped (draw, covariate, level); None if they were not stored
    means: Floats  # of the effects, shaped (level, covariate)

    def compute_sds(self) -> Floats:
        return np.asarray(np.linalg.norm(self.factors, axis=2))

    def compute_correlations(self) -> Floats:
        directions = self.factors / self.compute_sds()[..., None]
        correlations = np.einsum("dab,dcb->dac", directions, directions).clip(-1, 1)
        return np.where(np.eye(directions.shape[1]), 1.0, correlations)


@dataclass(frozen=True, eq=False)
class MixedPosteriorSummary(PosteriorSummary):
    """The inherited fields and methods cover the fixed effects. There is no `mode`."""

    covariance_prior: CovariancePrior
    terms: tuple[TermDraws, ...]

    @cached_property
    def sd_names(self) -> list[str]:
        terms = self.spec.random_terms
        return [f"sd({name} | {term.group})" for term in terms for name in term.names]

    @cached_property
    def correlation_names(self) -> list[str]:
        return [
            f"cor({first}, {second} | {term.group})"
            for term in self.spec.random_terms
            for first, second in combinations(term.names, 2)
        ]

    @property
    def parameter_names(self) -> list[str]:
        return [*self.spec.names, *self.sd_names, *self.correlation_names]

    @cached_property
    def parameter_draws(self) -> Floats:
        """The draws of `parameter_names`, with the axes (chain, draw, parameter)."""
        sds = [term.compute_sds() for term in self.terms]
        correlations = [
            term.compute_correlations()[:, *np.triu_indices(term.factors.shape[1], 1)]
            for term in self.terms
        ]
        pooled = np.ascontiguousarray(np.hstack([self.pooled_draws, *sds, *correlations]))
        return pooled.reshape(*self.draws.value.shape[:2], -1)

    @property
    def covariance_draws(self) -> Floats:
        """The draws of the standard deviations and then of the correlations."""
        return self.parameter_draws[..., len(self.spec.names) :]

    @cached_property
    def basic_diagnostics(self) -> dict[str, Floats]:
        """They cover all of `parameter_names`."""
        return diagnostics.quick_check(self.parameter_draws, self.spec.threads)

    @cached_property
    def convergence_warnings(self) -> Sequence[str]:
        return [] if self.sampling_info.is_prior_only else list(self._collect_warnings())

    def compute_interval_probability(self, index: int, lower: float, upper: float) -> float:
        values = self.parameter_draws[..., index]
        return float(((values >= lower) & (values <= upper)).mean())

    def get_effects(self, feature: str) -> list[Floats]:
        """Return each term's effects, or raise ValueError naming `feature` if it has none."""
        if any(term.effects is None for term in self.terms):
            raise ValueError(
                f"{feature} requires the draws of the groups' effects; run mcmc() without"
                " store_random_effects=False"
            )
        return [term.effects for term in self.terms if term.effects is not None]

    def _collect_warnings(self) -> Iterator[str]:
        """The generic hints about divergences name samplers that do not apply here."""
        info, options = self.sampling_info, replace(self.sampling_info.options, sampler="auto")
        yield from convergence.collect_warnings(
            replace(info, options=options, divergences=0),
            self.parameter_names,
            self.parameter_draws,
            self.spec.threads,
        )
        iteration_count = options.chains * (options.iters - options.burn)
        if info.divergences > _MAX_DIVERGENCE_RATE * iteration_count:
            yield (
                f"{info.divergences} HMC transitions diverged, so part of the posterior may be"
                " missed. Raise burn, or narrow prior= or sd_prior=."
            )
