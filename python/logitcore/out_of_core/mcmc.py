"""Exact MCMC on a partitioned table, in up to two passes after the mode.

See docs/subsampling.md.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices
from logitcore.bayes.run import SamplingInfo, SamplingOptions, sample
from logitcore.out_of_core.likelihood import Partition
from logitcore.out_of_core.surrogate import build_surrogate
from logitcore.out_of_core.target import PartitionedTarget

_AUTOMATIC_SAMPLERS = "auto", "subsample"
_SAMPLERS = *_AUTOMATIC_SAMPLERS, "hmc", "independence", "slice"
# Each chain's first proposals estimate the mean weight, and are discarded.
_PILOT_COUNT = 100
# The proposals per draw. Those beyond 1 cover the variation of a chain's total weight.
_PROPOSAL_RATIO = 1.1
# A proposal beyond this multiple of the median distance from the mode is evaluated on every row.
_MAX_RELATIVE_DISTANCE = 300
_MAX_TAIL_INDEX = 0.5  # Beyond it, the weights have no finite variance.


def check_partitioned_sampler(options: SamplingOptions) -> None:
    if options.sampler not in _SAMPLERS:
        feature = f"sampler={options.sampler!r}" if options.eps is None else "eps="
        raise ValueError(
            f"{feature} would read a Dask DataFrame or polars LazyFrame once per step; omit it, or"
            " load the table into memory"
        )


def sample_partitioned(
    target: PartitionedTarget, options: SamplingOptions, progress: bool | None
) -> tuple[Floats, SamplingInfo]:
    """Return the same as `sample`, from a surrogate's chains and their importance weights."""
    seeds = np.random.SeedSequence(options.seed, spawn_key=[0]).generate_state(3, np.uint64)
    row_seed, weight_seed, phase_seed = map(int, seeds)
    surrogate = build_surrogate(target.partitioned_model, target.mode, row_seed)

    is_automatic = options.sampler in _AUTOMATIC_SAMPLERS
    proposal_count = _PILOT_COUNT + int(_PROPOSAL_RATIO * options.draw_count)
    proposal_options = replace(
        options,
        sampler="auto" if is_automatic else options.sampler,
        iters=options.burn + proposal_count * options.thin,
    )
    proposals, info = sample(target, proposal_options, progress, density=surrogate.density)

    points = proposals.reshape(-1, len(target.mode))
    threads = target.model.spec.threads
    log_weights = _estimate_log_likelihoods(target, points, weight_seed)
    log_weights -= _core.compute_log_posterior(surrogate.density, None, points.T, threads)
    _check_weights(log_weights, surrogate.row_count)
    weights = np.exp(log_weights - log_weights.max()).reshape(options.chains, -1)
    indices = select_draws(weights, options.draw_count, np.random.default_rng(phase_seed))

    reason = (
        f"the surrogate keeps {surrogate.row_count} rows, and its importance weights have an"
        f" efficiency of {weights.mean() ** 2 / np.mean(weights**2):.1%}"
    )
    if is_automatic:
        reason += f"; {info.sampler} proposes the moves: {info.reason}"
    assert info.divergent_draws is not None
    divergent_draws = _reindex_divergences(info.divergent_draws, indices, proposal_count)
    return np.take_along_axis(proposals, indices[..., None], axis=1), SamplingInfo(
        options,
        "subsample" if is_automatic else info.sampler,
        info.acceptance,
        len(divergent_draws),
        divergent_draws,
        reason,
    )


def select_draws(weights: Floats, draw_count: int, generator: np.random.Generator) -> Indices:
    """Return the index of each draw among its chain's proposals, with axes (chain, draw).

    A process that stays at each proposal for as long as its weight is stationary for the
    posterior. The draws are its states at equal intervals, the pilot's mean weight.
    """
    mean_weight, indices = weights[:, :_PILOT_COUNT].mean(), []
    for end_times in weights[:, _PILOT_COUNT:].cumsum(axis=1):
        interval = min(mean_weight, end_times[-1] / draw_count)
        times = interval * (np.arange(draw_count) + generator.random())
        indices.append(_PILOT_COUNT + np.searchsorted(end_times[:-1], times, side="right"))
    return np.array(indices)


def _estimate_log_likelihoods(target: PartitionedTarget, points: Floats, seed: int) -> Floats:
    """Take one pass. The bounds use the second moments of `points`, which cover skewed tails."""
    steps = points - target.mode
    squared_distances = np.vecdot(steps @ target.precision, steps)
    steps = steps[squared_distances < _MAX_RELATIVE_DISTANCE**2 * np.median(squared_distances)]
    size, factor = len(target.mode), _core.Cholesky(target.precision).compute_inverse_factor()
    moments = (steps.T @ steps + size * factor @ factor.T) / (len(steps) + size)
    factor = _core.Cholesky(moments).compute_inverse_factor()
    radius = 1.01 * np.linalg.norm(steps @ factor, axis=1).max(initial=0)
    task = partial(
        _estimate_partition,
        points=points,
        centre=target.mode,
        precision=factor @ factor.T,
        radius=radius,
        seed=seed,
    )
    return target.partitioned_model.reduce_likelihoods(task, np.add, "Weighting draws")


def _estimate_partition(
    partition: Partition,
    points: Floats,
    centre: Floats,
    precision: Floats,
    radius: float,
    seed: int,
) -> Floats:
    stream = int(np.random.SeedSequence([seed, partition.index]).generate_state(1, np.uint64)[0])
    likelihood = partition.likelihood
    return _core.estimate_log_likelihoods(
        likelihood.native, points.T, centre, precision, radius, stream, likelihood.threads
    )


def _check_weights(log_weights: Floats, row_count: int) -> None:
    """Reject a surrogate whose chains would miss a tail, by Hill's estimate of the tail index."""
    largest = np.sort(log_weights)[-3 * math.isqrt(len(log_weights)) :]
    with np.errstate(invalid="ignore"):
        tail_index = np.mean(largest[1:] - largest[0])
    if not tail_index < _MAX_TAIL_INDEX:
        raise ValueError(
            f"mcmc on a partitioned table keeps {row_count:,} rows in memory, and they approximate"
            f" this posterior too poorly: the importance weights have a tail index of"
            f" {tail_index:.2f} (maximum {_MAX_TAIL_INDEX}). Merge levels with few events, use a"
            " normal prior, or load the table into memory"
        )


def _reindex_divergences(divergent: Indices, indices: Indices, proposal_count: int) -> Indices:
    """Map flat indices of proposals to those of the next draws, and omit the unused proposals."""
    chains, proposals = np.divmod(divergent, proposal_count)
    is_used = (proposals >= _PILOT_COUNT) & (proposals <= indices[chains, -1])
    flat_indices = indices + proposal_count * np.arange(len(indices))[:, None]
    return np.asarray(np.searchsorted(flat_indices.ravel(), divergent[is_used]))
