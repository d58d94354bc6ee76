"""Sampling options, and invocation of the native MCMC samplers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from logitcore import _core
from logitcore._utils import task_context
from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.progress import progress_bar
from logitcore._utils.validation import check_choice, check_count, check_positive
from logitcore.bayes.target import Target

SAMPLERS = tuple(_core.MCMC_SAMPLERS)
SAMPLER_DESCRIPTIONS: Mapping[str, str] = _core.MCMC_SAMPLERS | _core.SELECTION_SAMPLERS
PRIOR_SAMPLER = "prior"
DEFAULT_BURN = 500
MAX_VALUES = 10**9
MAX_CHAINS = 1000
MAX_ITERATIONS = 10**12


@dataclass(frozen=True)
class SamplingOptions:
    """The validated arguments of a sampling run."""

    sampler: str
    eps: float | None
    chains: int
    iters: int
    burn: int
    thin: int
    seed: int

    @classmethod
    def check(
        cls,
        sampler: str | None,
        eps: float | None,
        chains: int,
        iters: int,
        burn: int | None,
        thin: int,
        seed: int | None,
    ) -> Self:
        if sampler is None:
            sampler = "auto" if eps is None else "walk"
        check_choice("sampler", sampler, SAMPLERS)
        if eps is not None:
            eps = check_positive("eps", eps)
            if sampler != "walk":
                raise ValueError(
                    f"eps={eps} sets a random-walk step, but the {sampler!r} sampler tunes itself;"
                    " omit eps or sampler"
                )
        iters = check_count("iters", iters, maximum=MAX_ITERATIONS)
        if burn is None:
            burn = iters // 2 if eps is not None else min(iters // 2, DEFAULT_BURN)
        options = cls(
            sampler,
            eps,
            check_count("chains", chains, maximum=MAX_CHAINS),
            iters,
            check_count("burn", burn, minimum=0),
            check_count("thin", thin),
            check_seed(seed),
        )
        if options.draw_count < 1:
            raise ValueError(
                f"iters={iters} leaves no draws after burn={burn} and thin={thin}; increase iters"
            )
        return options

    @property
    def draw_count(self) -> int:
        return (self.iters - self.burn) // self.thin

    def to_native(self, screen: bool) -> _core.SamplingOptions:
        return _core.SamplingOptions(
            sampler=self.sampler,
            width=self.eps,
            chains=self.chains,
            iterations=self.iters,
            burn=self.burn,
            thin=self.thin,
            seed=int(np.random.SeedSequence(self.seed).generate_state(1, np.uint64)[0]),
            screen=screen,
        )

    def check_size(self, parameter_count: int) -> None:
        if (value_count := self.chains * self.draw_count * parameter_count) > MAX_VALUES:
            raise ValueError(
                f"the run would store {value_count:,} values (chains x draws x parameters), and the"
                f" limit is {MAX_VALUES:,}; increase thin, or decrease iters"
            )


@dataclass(frozen=True, eq=False)
class SamplingInfo:
    """The options of a run, and its sampler statistics after burn-in."""

    options: SamplingOptions
    sampler: str
    acceptance: Floats  # by standardised coefficient
    divergences: int
    # One entry per divergence: the index of the next kept draw, or of the chain's last, among the
    # draws of all chains. None if that is unknown.
    divergent_draws: Indices | None = None
    # Why the "auto" policy chose `sampler`. Empty if the caller named the sampler.
    reason: str = ""

    @property
    def is_prior_only(self) -> bool:
        """Whether the draws are from the prior, and so ignore the outcomes."""
        return self.sampler == PRIOR_SAMPLER

    def count_divergences_by_draw(self) -> Indices | None:
        """Return divergence counts of shape (chain, draw), or None if they were not recorded."""
        shape = self.options.chains, self.options.draw_count
        if self.divergent_draws is None:
            return None if self.divergences else np.zeros(shape, dtype=np.intp)
        return np.bincount(self.divergent_draws, minlength=shape[0] * shape[1]).reshape(shape)


def check_output_size(feature: str, value_count: int, hint: str) -> None:
    if value_count > MAX_VALUES:
        raise ValueError(
            f"{feature} would return {value_count:,} values; the limit is {MAX_VALUES:,}, so {hint}"
        )


def check_seed(seed: int | None) -> int:
    """Return the validated `seed`, or generate one if it is None."""
    if seed is None:
        task = task_context.get_current()
        return task.next_seed() if task else int(np.random.default_rng().integers(2**63))
    return check_count("seed", seed, minimum=0)


def sample(
    target: Target,
    options: SamplingOptions,
    progress: bool | None,
    screen: bool = True,
    density: _core.Density | None = None,
) -> tuple[Floats, SamplingInfo]:
    """Sample draws of shape (chain, draw, parameter) on the standardised scale.

    A `density` replaces the target's likelihood.
    """
    likelihood = target.model.likelihood
    draws = np.empty((options.chains, options.draw_count, likelihood.parameter_count))
    with progress_bar(progress, options.chains * options.iters) as on_progress:
        sampler_name, reason, acceptance, divergence_counts = _core.run_mcmc(
            density or likelihood.density,
            target.native_prior,
            target.mode,
            target.precision,
            options.to_native(screen),
            draws.reshape(-1, likelihood.parameter_count).T,
            likelihood.threads,
            on_progress,
        )
    indices = np.flatnonzero(divergence_counts)
    divergent_draws = np.repeat(indices, divergence_counts[indices])
    return draws, SamplingInfo(
        options, sampler_name, acceptance, len(divergent_draws), divergent_draws, reason
    )
