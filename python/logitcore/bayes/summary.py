"""The parts of a posterior that hold no training data, and are therefore saved.

Draws have the axes (chain, draw, parameter), and are on the original scale.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from logitcore import _core, diagnostics
from logitcore._utils.array_types import Floats
from logitcore._utils.lazy_value import Lazy
from logitcore._utils.linalg import compute_row_norms
from logitcore._utils.validation import check_fraction
from logitcore.bayes import convergence, evidence
from logitcore.bayes.inclusion_trace import InclusionTrace
from logitcore.bayes.run import SamplingInfo, SamplingOptions
from logitcore.bayes.target import Target
from logitcore.model import ModelSpec
from logitcore.priors import Prior

_LAPLACE_DRAW_COUNT = 4000


@dataclass(frozen=True, eq=False)
class PosteriorSummary:
    spec: ModelSpec
    prior: Prior
    sampling_info: SamplingInfo
    draws: Lazy[Floats]
    mode: Lazy[Floats]

    @classmethod
    def from_draws(cls, target: Target, theta: Floats, info: SamplingInfo) -> Self:
        """Take ownership of the standardised draws `theta`."""
        draws, mode = _unstandardize_draws(target, theta), _unstandardize_maximum(target)
        spec, prior = target.model.spec, target.prior.prior_spec
        return cls(spec, prior, info, Lazy.from_value(draws), Lazy.from_value(mode))

    @property
    def pooled_draws(self) -> Floats:
        return self.draws.value.reshape(-1, len(self.spec.names))

    @cached_property
    def basic_diagnostics(self) -> dict[str, Floats]:
        return diagnostics.quick_check(self.draws.value, self.spec.threads)

    @cached_property
    def convergence_warnings(self) -> Sequence[str]:
        spec, info = self.spec, self.sampling_info
        if info.is_prior_only:
            return []
        return list(convergence.collect_warnings(info, spec.names, self.draws.value, spec.threads))

    def compute_means(self) -> Floats:
        return np.asarray(self.pooled_draws.mean(axis=0))

    def compute_quantiles(self, probabilities: list[float]) -> Floats:
        return diagnostics.quantiles(self.draws.value, probabilities, self.spec.threads)

    def compute_hpd(self, level: float) -> Floats:
        return np.asarray(diagnostics.hpd(self.draws.value, level, threads=self.spec.threads).T)

    def compute_interval_probability(self, index: int, lower: float, upper: float) -> float:
        values = self.draws.value[..., index]
        return float(((values >= lower) & (values <= upper)).mean())

    def compute_statistics(self, level: float) -> dict[str, Floats]:
        """Return the columns of `Posterior.summary`."""
        return diagnostics.summarize_draws(self.draws.value, level, self.spec.threads)

    def standardize_draws(self, target: Target) -> Floats:
        return target.model.scaling.to_standardized_scale(self.draws.value)

    def estimate_log_evidence(self, target: Target) -> tuple[float, float]:
        """Return the log marginal likelihood and its Monte Carlo standard error."""
        theta, seed = self.standardize_draws(target), self.sampling_info.options.seed
        return evidence.estimate_log_marginal_likelihood(target, theta, seed)


@dataclass(frozen=True, eq=False)
class LaplaceSummary(PosteriorSummary):
    """Closed-form marginals, and independent Gaussian draws for everything else."""

    mean: Floats
    sd: Floats
    approximation_warnings: Sequence[str]

    @classmethod
    def from_target(cls, target: Target, seed: int) -> Self:
        factor, scaling = _factorize_covariance(target), target.model.scaling
        options = SamplingOptions("laplace", None, 1, _LAPLACE_DRAW_COUNT, 0, 1, seed)
        return cls(
            target.model.spec,
            target.prior.prior_spec,
            SamplingInfo(options, "laplace", acceptance=np.ones(1), divergences=0),
            Lazy(partial(_draw_gaussian, target, factor, seed)),
            Lazy.from_value(_unstandardize_maximum(target)),
            scaling.to_original_scale(target.mode),
            compute_row_norms(scaling.to_original_scale(factor.T).T),
            list(convergence.collect_laplace_warnings(target)),
        )

    @cached_property
    def convergence_warnings(self) -> Sequence[str]:
        return self.approximation_warnings

    def compute_means(self) -> Floats:
        return self.mean

    def compute_quantiles(self, probabilities: list[float]) -> Floats:
        return np.asarray(self.mean + np.outer(special.ndtri(probabilities), self.sd))

    def compute_hpd(self, level: float) -> Floats:
        return self.compute_quantiles(compute_tail_probabilities(level))

    def compute_interval_probability(self, index: int, lower: float, upper: float) -> float:
        z_scores = (np.array([lower, upper]) - self.mean[index]) / self.sd[index]
        return float(np.diff(special.ndtr(z_scores))[0])

    def compute_statistics(self, level: float) -> dict[str, Floats]:
        lower, upper = self.compute_hpd(level)
        moments = {"mean": self.mean, "sd": self.sd, "median": self.mean}
        limits = {"lower": lower, "upper": upper, "hpd_lower": lower, "hpd_upper": upper}
        undefined = dict.fromkeys(["mcse", "ess_bulk", "ess_tail", "rhat"], self.sd * np.nan)
        return moments | limits | undefined

    def estimate_log_evidence(self, target: Target) -> tuple[float, float]:
        if messages := self.approximation_warnings:
            raise ValueError(f"this result has no marginal likelihood. {messages[0]}")
        widths = math.sqrt(2 * math.pi) * _factorize_covariance(target).diagonal()
        return target.log_density(target.mode[None])[0] + np.log(widths).sum(), math.nan


@dataclass(frozen=True, eq=False)
class ModelAverageSummary(PosteriorSummary):
    """A coefficient is exactly zero in the draws that exclude its term."""

    trace: InclusionTrace

    @classmethod
    def from_draws(cls, target: Target, theta: Floats, info: SamplingInfo) -> Self:
        first_indices = [term.columns[0] for term in target.model.term_structure.terms]
        trace = InclusionTrace((theta != 0).take(first_indices, axis=-1))
        draws = Lazy.from_value(_unstandardize_draws(target, theta))
        mode = Lazy(partial(_find_top_model_mode, target, trace))
        return cls(target.model.spec, target.prior.prior_spec, info, draws, mode, trace)

    @property
    def median_terms(self) -> list[int]:
        return [int(k) for k in np.flatnonzero(self.trace.inclusion >= 0.5)]

    @cached_property
    def parameter_inclusion(self) -> Floats:
        values = np.ones(len(self.spec.names))
        for term, value in zip(self.spec.term_structure.terms, self.trace.inclusion, strict=True):
            values.put(term.columns, value)
        return values

    @cached_property
    def convergence_warnings(self) -> Sequence[str]:
        """Inclusion warnings or, if there are none, those for the median model's coefficients."""
        spec, info = self.spec, self.sampling_info
        messages = list(self.trace.collect_warnings(spec.term_names, info.options))
        indices = spec.term_structure.get_column_indices(self.median_terms)
        if messages or not indices:
            return messages
        draws = self.draws.value.take(indices, axis=-1)
        names = [spec.names[j] for j in indices]
        return list(convergence.collect_warnings(info, names, draws, spec.threads))

    def compute_interval_probability(self, index: int, lower: float, upper: float) -> float:
        """Use the open interval, so that a limit of zero omits the draws without the term."""
        values = self.draws.value[..., index]
        is_inside = values == lower if lower == upper else (values > lower) & (values < upper)
        return float(is_inside.mean())

    def compute_statistics(self, level: float) -> dict[str, Floats]:
        return {"inclusion": self.parameter_inclusion} | super().compute_statistics(level)

    def tabulate_inclusion(self) -> pd.DataFrame:
        trace = self.trace
        chains = {f"chain_{index}": values for index, values in enumerate(trace.by_chain)}
        columns = {"inclusion": trace.inclusion, "mcse": trace.mcse} | chains
        return pd.DataFrame(columns, self.spec.term_names)

    def tabulate_models(self, max_count: int | None) -> pd.DataFrame:
        names = self.spec.term_names
        rows = [
            (tuple(names[k] for k in terms), len(terms), probability)
            for terms, probability in self.trace.models[:max_count]
        ]
        return pd.DataFrame(rows, columns=["terms", "size", "probability"])

    def tabulate_given_inclusion(self, indices: Sequence[int], level: float) -> pd.DataFrame:
        probabilities, rows = compute_tail_probabilities(level), np.full((len(indices), 4), np.nan)
        for row, index in zip(rows, indices, strict=True):
            if self.parameter_inclusion[index]:
                values = self.pooled_draws[:, index]
                values = values[values != 0]
                row[:] = values.mean(), values.std(), *np.quantile(values, probabilities)
        names = [self.spec.names[j] for j in indices]
        return pd.DataFrame(rows, names, ["mean", "sd", "lower", "upper"])


def compute_tail_probabilities(level: float) -> list[float]:
    level = check_fraction("level", level)
    return [(1 - level) / 2, (1 + level) / 2]


def _unstandardize_draws(target: Target, theta: Floats) -> Floats:
    """Convert `theta` in place."""
    return target.model.scaling.to_original_scale(theta, out=theta)


def _unstandardize_maximum(target: Target) -> Floats:
    """Return the local maximum with the highest density, on the original scale."""
    maximum = max(target.modes, key=lambda mode: mode.log_density)
    return target.model.scaling.to_original_scale(maximum.point)


def _factorize_covariance(target: Target) -> Floats:
    cholesky = _core.Cholesky(target.compute_exact_precision())
    if not target.found_mode or cholesky.is_singular:
        raise ValueError("the posterior has no well-defined mode to approximate; use mcmc")
    return cholesky.compute_inverse_factor()


def _draw_gaussian(target: Target, covariance_factor: Floats, seed: int) -> Floats:
    shape = 1, _LAPLACE_DRAW_COUNT, len(target.mode)
    theta = target.mode + np.random.default_rng(seed).standard_normal(shape) @ covariance_factor.T
    if target.model.family.is_cumulative:  # A Gaussian does not keep the thresholds in order.
        indices = list(target.model.term_structure.intercepts)
        theta[..., indices] = np.sort(theta[..., indices])
    return _unstandardize_draws(target, theta)


def _find_top_model_mode(target: Target, trace: InclusionTrace) -> Floats:
    (terms, _), mode = trace.models[0], np.zeros(len(target.model.names))
    if indices := target.model.term_structure.get_column_indices(terms):
        mode[indices] = target.restrict(terms).mode
    return target.model.scaling.to_original_scale(mode)
