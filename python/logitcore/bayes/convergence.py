"""Convergence and approximation warnings, with hints on the options to change."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.report import format_list
from logitcore.bayes.run import DEFAULT_BURN, SamplingInfo, SamplingOptions
from logitcore.bayes.target import Target
from logitcore.diagnostics.draws import Draws

MAX_RHAT = 1.05
MIN_ESS = 100
_MAX_DIVERGENCE_RATE = 0.005
# Thinned draws that bound the effective sample size: their count in all, and at least per chain.
_THINNED_DRAW_COUNT = 600
_MIN_THINNED_LENGTH = 100
# Maximum fraction of the posterior mass that a Laplace approximation may omit.
_MAX_OMITTED_MASS = 0.01
# Maximum total variation distance between a conditional posterior and its Laplace approximation.
_MAX_GAUSSIAN_DISTANCE = 0.1
# A standardised column with a larger absolute value than this has an extreme outlier.
_OUTLIER_THRESHOLD = 1000


def collect_warnings(
    sampling_info: SamplingInfo, names: Sequence[str], draws: Floats, threads: int
) -> Iterator[str]:
    """Yield warnings about R-hat, the bulk and tail effective sample sizes, and divergences."""
    options = sampling_info.options
    rhat = _core.compute_split_rhat(draws, threads)[0]
    ess = (_bound_min_ess if rhat.max() <= MAX_RHAT else _compute_min_ess)(draws, threads)
    if np.isnan(ess).any() or np.isnan(rhat).any():
        cause = "too few draws were kept" if options.draw_count < 50 else "a chain did not move"
        yield f"Convergence cannot be assessed, as {cause}. {_format_hint(sampling_info, 20)}"
    elif rhat.max() > MAX_RHAT or ess.min() < MIN_ESS:
        max_rhat_index, min_ess_index = int(rhat.argmax()), int(ess.argmin())
        hint = _format_hint(sampling_info, 400 / ess[min_ess_index])
        yield (
            f"The chains have not converged: R-hat is {rhat[max_rhat_index]:.3f} for"
            f" {names[max_rhat_index]} (maximum {MAX_RHAT}) and the effective sample size"
            f" {ess[min_ess_index]:.0f} for {names[min_ess_index]} (minimum {MIN_ESS}). {hint}"
        )
    iteration_count = options.chains * (options.iters - options.burn)
    if sampling_info.divergences > _MAX_DIVERGENCE_RATE * iteration_count:
        yield (
            f"{sampling_info.divergences} HMC transitions diverged, so part of the posterior may"
            f" be missed. {_format_divergence_hint(options)}"
        )


def _compute_min_ess(draws: Floats, threads: int) -> Floats:
    """Return the smaller of each parameter's bulk and tail ESS, ignoring an undefined one."""
    scores = Draws.validate(draws).compute_normal_scores()
    ess: Floats = _core.compute_min_ess(draws, scores, threads)[0]
    return ess


def _bound_min_ess(draws: Floats, threads: int) -> Floats:
    """Return `_compute_min_ess`, or a lower estimate if that is already far above MIN_ESS.

    Thinning does not raise the ESS, so most parameters need only a sort of a few hundred draws.
    """
    chain_count, length, _ = draws.shape
    stride = min(chain_count * length // _THINNED_DRAW_COUNT, length // _MIN_THINNED_LENGTH)
    if stride < 2:
        return _compute_min_ess(draws, threads)
    ess = _compute_min_ess(draws[:, ::stride], threads)
    if (indices := np.flatnonzero(~(ess >= 2 * MIN_ESS))).size:
        ess[indices] = _compute_min_ess(draws[..., indices], threads)
    return ess


def _format_divergence_hint(options: SamplingOptions) -> str:
    if options.sampler != "auto":
        return "Use the default sampler, which changes to slice updates where HMC diverges."
    if options.burn < DEFAULT_BURN:
        return f"Raise burn to {DEFAULT_BURN}."
    return 'Pass sampler="slice", which cannot diverge.'


def collect_laplace_warnings(target: Target) -> Iterator[str]:
    """Yield warnings if the Gaussian approximation at `target.mode` is highly inaccurate."""
    model = target.model
    omitted_mass = 1 - special.softmax([mode.log_mass for mode in target.modes])[0]
    if omitted_mass > _MAX_OMITTED_MASS:
        yield (
            f"The posterior is multimodal, and the Laplace approximation omits the modes that hold"
            f" about {omitted_mass:.0%} of its mass. Use mcmc."
        )
    elif names := [
        model.names[j]
        for j in np.flatnonzero(model.likelihood.column_max_abs > _OUTLIER_THRESHOLD).tolist()
        if _compute_gaussian_distance(target, j) > _MAX_GAUSSIAN_DISTANCE
    ]:
        yield (
            f"An outlying value makes the posterior of {format_list(names)} far from Gaussian, so"
            " the Laplace approximation is inaccurate. Use mcmc."
        )


def _compute_gaussian_distance(target: Target, parameter_index: int) -> float:
    """Return the total variation distance of a conditional posterior from its Gaussian."""
    # A sinh grid of z-scores spans both the outlier's scale and that of the other rows.
    limit = math.asinh(target.model.likelihood.column_max_abs[parameter_index])
    grid = np.arange(-limit, limit, 0.25)
    scores, log_widths = np.sinh(grid), np.log(np.cosh(grid))
    points = np.tile(target.mode, (len(grid), 1))
    points[:, parameter_index] += scores / math.sqrt(
        target.precision[parameter_index, parameter_index]
    )
    exact = special.softmax(target.log_density(points) + log_widths)
    return float(np.abs(exact - special.softmax(log_widths - scores**2 / 2)).sum() / 2)


def _format_hint(sampling_info: SamplingInfo, iteration_factor: float) -> str:
    options = sampling_info.options
    hint = f"raise iters to about {options.iters * max(2, math.ceil(iteration_factor)):,}"
    acceptance_rate = float(sampling_info.acceptance.mean())
    if options.eps is not None:
        if not 0.2 <= acceptance_rate <= 0.7:
            hint = f"{'lower' if acceptance_rate < 0.2 else 'raise'} eps, {hint}"
        return f"The acceptance rate is {acceptance_rate:.0%}: {hint}, or omit eps."
    if options.sampler == "auto":
        return f"Raise burn, or {hint}."
    return f"Use the default sampler, or {hint}."
