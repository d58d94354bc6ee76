"""Degrees of freedom of t and F tests. Contrasts are rows, on the original scale."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.linalg import factorize_semidefinite
from logitcore.inference.covariance_factor import FactorParts
from logitcore.model import Likelihood

# Bounds on the entries of the core's accumulators, and on the operations spent on them.
_MAX_ACCUMULATOR_SIZE = 1 << 22
_MAX_JOINT_OPERATIONS = 4e9

# Maps a covariance factor to the standard errors of functions of the coefficients.
type ComputeErrors = Callable[[FactorParts], Floats]
type HypothesisKey = tuple[int, tuple[int, ...]]  # the constraint count and coefficient indices


class FDistribution(NamedTuple):
    """A Wald statistic of q constraints, times `scale` / q, follows F(q, `denominator_df`)."""

    scale: float
    denominator_df: float


class DegreesOfFreedom(Protocol):
    def compute_each(self, contrasts: Floats) -> Floats:
        """Return the degrees of freedom of each contrast's t test."""

    def compute_joint(self, contrasts: Floats) -> FDistribution:
        """Return the distribution for a joint test of linearly independent contrasts."""

    def approximate(self, compute_errors: ComputeErrors) -> Floats:
        """Return the df of many functions, at a cost that is independent of the rows."""


class DfSource(Protocol):
    def resolve(self, model_factor: Floats, robust_factor: Floats) -> DegreesOfFreedom:
        """Return the df, given the model-based covariance factor and the whitened robust one."""


@dataclass(frozen=True)
class ConstantDf:
    """One df for all contrasts. Infinity gives the normal and chi-square distributions."""

    df: float

    def resolve(self, model_factor: Floats, robust_factor: Floats) -> DegreesOfFreedom:
        return self

    def compute_each(self, contrasts: Floats) -> Floats:
        return np.full(len(contrasts), float(self.df))

    def compute_joint(self, contrasts: Floats) -> FDistribution:
        return FDistribution(1, self.df)

    def approximate(self, compute_errors: ComputeErrors) -> Floats:
        return np.array([self.df], dtype=float)


@dataclass(frozen=True, eq=False)
class LeverageSummary:
    """A summary of the clusters that approximates Satterthwaite's df, usually from below.

    With M the whitened information of a cluster, a unit contrast c gets 1 / (c' B c), where B is
    the sum of M^2 (I - M)^-1. That is exact where equal clusters inform the contrast.
    """

    model_factor: Floats  # of the model-based covariance
    leverage_factor: Floats  # `model_factor` times a factor of B

    def approximate(self, compute_errors: ComputeErrors) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = compute_errors(FactorParts(self.model_factor))
            ratios /= compute_errors(FactorParts(self.leverage_factor))
        return np.asarray(np.fmax(ratios**2, 1))

    def approximate_joint(self, contrasts: Floats) -> float:
        """Return the harmonic mean over an orthonormal basis of the contrasts."""
        r_factor = np.linalg.qr((contrasts @ self.model_factor).T, mode="r")
        loadings = np.linalg.solve(r_factor.T, contrasts @ self.leverage_factor)
        return max(1.0, len(contrasts) / float(np.square(loadings).sum()))


class ClusteredFit(NamedTuple):
    """The leading arguments of the native cluster-sum functions."""

    likelihood: Likelihood
    point: Floats
    covariance_factor: Floats
    clusters: Indices

    def to_native(self) -> tuple[_core.Likelihood, Floats, Floats, Indices, int]:
        return self.likelihood.native, *self[1:], self.likelihood.threads

    def resolve(self, model_factor: Floats, robust_factor: Floats) -> DegreesOfFreedom:
        return SatterthwaiteDf(self, model_factor, robust_factor)


@dataclass(frozen=True, eq=False)
class SatterthwaiteDf:
    """For CR2: Satterthwaite's t test, and the approximate Hotelling T-squared test (HTZ)."""

    clustered: ClusteredFit
    model_factor: Floats  # of the model-based covariance; it maps contrasts to whitened ones
    robust_factor: Floats  # of the robust covariance, in whitened coordinates

    def compute_each(self, contrasts: Floats) -> Floats:
        whitened = contrasts @ self.model_factor
        whitened /= np.abs(whitened).max(axis=1, keepdims=True)  # Squares could overflow.
        whitened /= np.linalg.norm(whitened, axis=1, keepdims=True)
        within, between = self._sum_single_moments(whitened.T)
        return np.asarray(2 / (within + between))

    def compute_joint(self, contrasts: Floats) -> FDistribution:
        constraint_count, basis = len(contrasts), np.linalg.qr((contrasts @ self.model_factor).T)[0]
        accumulator_size, cluster_count = basis.size**2, self.clustered.clusters.max() + 1
        if constraint_count == 1 or accumulator_size <= min(
            _MAX_ACCUMULATOR_SIZE, _MAX_JOINT_OPERATIONS / cluster_count
        ):
            within, between = self._sum_moments(basis, constraint_count)
            variance = within[0] + between[0]
        else:
            # The sum over pairs of clusters is the smaller term. Its ratio to the other is taken
            # from single contrasts along the principal axes, which no reparametrisation changes.
            basis = basis @ np.linalg.svd(basis.T @ self.robust_factor)[0]
            within, between = self._sum_single_moments(basis)
            joint_within = self._sum_moments(basis, constraint_count, includes_between=False)[0][0]
            variance = joint_within * (1 + between.sum() / within.sum())
        hotelling_df = constraint_count * (constraint_count + 1) / variance
        return _make_hotelling_distribution(hotelling_df, constraint_count)

    def approximate(self, compute_errors: ComputeErrors) -> Floats:
        return self.summary.approximate(compute_errors)

    @cached_property
    def summary(self) -> LeverageSummary:
        products = _core.sum_leverage_products(*self.clustered.to_native())
        return LeverageSummary(
            self.model_factor, self.model_factor @ factorize_semidefinite(products)
        )

    def _sum_single_moments(self, columns: Floats) -> tuple[Floats, Floats]:
        batch_size = max(1, _MAX_ACCUMULATOR_SIZE // len(columns) ** 2)
        batch_moments = [
            self._sum_moments(columns[:, batch_start : batch_start + batch_size], 1)
            for batch_start in range(0, columns.shape[1], batch_size)
        ]
        within, between = np.concatenate(batch_moments, axis=1)
        return within, between

    def _sum_moments(
        self, columns: Floats, hypothesis_size: int, includes_between: bool = True
    ) -> tuple[Floats, Floats]:
        return _core.sum_contrast_moments(
            *self.clustered.to_native(), columns, hypothesis_size, includes_between
        )


@dataclass(frozen=True, eq=False)
class TabulatedDf:
    """Satterthwaite's degrees of freedom as a saved file holds them, without the clusters.

    A hypothesis that is not listed gets the approximation of `summary`.
    """

    by_coefficient: Floats
    denominator_df_by_key: Mapping[HypothesisKey, float]
    summary: LeverageSummary

    def compute_each(self, contrasts: Floats) -> Floats:
        return np.array([self.compute_joint(row[None]).denominator_df for row in contrasts])

    def compute_joint(self, contrasts: Floats) -> FDistribution:
        constraint_count, columns = key = make_hypothesis_key(contrasts)
        if len(columns) == 1:
            hotelling_df = float(self.by_coefficient[columns[0]])
        elif key in self.denominator_df_by_key:
            hotelling_df = self.denominator_df_by_key[key] + constraint_count - 1
        else:
            hotelling_df = self.summary.approximate_joint(contrasts)
        return _make_hotelling_distribution(hotelling_df, constraint_count)

    def approximate(self, compute_errors: ComputeErrors) -> Floats:
        return self.summary.approximate(compute_errors)


def make_hypothesis_key(contrasts: Floats) -> HypothesisKey:
    """Return the key of a hypothesis that spans all testable contrasts of some coefficients."""
    return len(contrasts), tuple(np.flatnonzero(contrasts.any(axis=0)).tolist())


def _make_hotelling_distribution(hotelling_df: float, constraint_count: int) -> FDistribution:
    """Return the F distribution, with NaN parameters if too few clusters inform the test."""
    denominator_df = (
        float(hotelling_df - constraint_count + 1)
        if hotelling_df > constraint_count - 1
        else np.nan
    )
    return FDistribution(denominator_df / float(hotelling_df), denominator_df)
