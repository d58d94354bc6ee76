"""Rubin's rules for the fits to multiply imputed data. See docs/pooling.md."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Never, Self, override

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore._utils.lazy_value import Lazy
from logitcore._utils.linalg import compute_row_norms, compute_triangular_factor
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.covariance_factor import CovarianceFactor, FactorParts
from logitcore.inference.degrees_of_freedom import (
    ComputeErrors,
    ConstantDf,
    DegreesOfFreedom,
    FDistribution,
)
from logitcore.inference.summary import FitSummary
from logitcore.model import ModelSpec


def compute_barnard_rubin_df(
    between_fractions: Floats, complete_df: Floats | float, imputation_count: int
) -> Floats:
    """Return the df of estimates with these fractions of between-imputation variance."""
    with np.errstate(divide="ignore"):
        observed_df = _shrink_df(complete_df) * (1 - between_fractions)
        return np.asarray(1 / (between_fractions**2 / (imputation_count - 1) + 1 / observed_df))


def pool_estimates(
    estimates: Floats, errors: Floats, complete_df: float
) -> tuple[Floats, Floats, Floats]:
    """Return the estimate, standard error and df of each column. A row is an imputation."""
    count = len(estimates)
    between = (1 + 1 / count) * estimates.var(axis=0, ddof=1)
    total = np.square(errors).mean(axis=0) + between
    fractions = between / np.where(total > 0, total, 1)
    df = compute_barnard_rubin_df(fractions, complete_df, count)
    return estimates.mean(axis=0), np.sqrt(total), df


@dataclass(frozen=True, eq=False)
class RubinDf:
    """Barnard and Rubin's df for one contrast, and the distribution of the D1 test for several."""

    within_factor: Floats  # of the mean of the fits' covariances
    between_factor: Floats  # of the covariance of the fits' estimates, times 1 + 1 / m
    complete_sources: tuple[DegreesOfFreedom, ...]  # of each fit

    def compute_each(self, contrasts: Floats) -> Floats:
        fractions = self.compute_between_fractions(
            lambda factor: compute_row_norms(factor.multiply(contrasts))
        )
        complete_df = np.mean([x.compute_each(contrasts) for x in self.complete_sources], axis=0)
        return compute_barnard_rubin_df(fractions, complete_df, len(self.complete_sources))

    def compute_joint(self, contrasts: Floats) -> FDistribution:
        """Return the distribution of the Wald statistic on the within-imputation covariance."""
        r_factor = compute_triangular_factor((contrasts @ self.within_factor).T)
        whitened = np.linalg.solve(r_factor.T, contrasts @ self.between_factor)
        variance_increase = float(np.square(whitened).sum()) / len(contrasts)
        distributions = [x.compute_joint(contrasts) for x in self.complete_sources]
        scale, complete_df = np.mean(distributions, axis=0).tolist()
        df = _compute_d1_df(variance_increase, len(contrasts), complete_df, len(distributions))
        return FDistribution(scale / (1 + variance_increase), df)

    def approximate(self, compute_errors: ComputeErrors) -> Floats:
        complete_df = np.mean([x.approximate(compute_errors) for x in self.complete_sources], 0)
        fractions = self.compute_between_fractions(compute_errors)
        return compute_barnard_rubin_df(fractions, complete_df, len(self.complete_sources))

    def compute_between_fractions(self, compute_errors: ComputeErrors) -> Floats:
        """Return the fraction of each function's total variance that is due to imputation."""
        between = compute_errors(FactorParts(self.between_factor))
        total = np.hypot(between, compute_errors(FactorParts(self.within_factor)))
        return np.asarray(np.square(between / np.where(total > 0, total, 1)))


@dataclass(frozen=True, eq=False)
class PooledCoefficients(Coefficients):
    """The mean estimate with the total covariance. It counts as robust: it has no likelihood."""

    degrees_of_freedom: RubinDf

    @classmethod
    def from_imputations(cls, imputations: Sequence[Coefficients], df_resid: float) -> Self:
        """Pool finite estimates. `df_resid` is the complete-data df of those without their own."""
        count, values = len(imputations), np.array([x.finite_values for x in imputations])
        means = values.mean(axis=0)
        between = (values - means).T * math.sqrt((1 + 1 / count) / (count - 1))
        within: Floats = np.empty((len(means), 0))
        for imputation in imputations:
            factor = imputation.covariance_factor.to_dense("pool_fits()") / math.sqrt(count)
            within = compute_triangular_factor(np.hstack([within, factor]).T).T
        default_df = ConstantDf(df_resid if df_resid >= 1 else math.inf)
        sources = [
            default_df if x.has_normal_reference else x.degrees_of_freedom for x in imputations
        ]
        return replace(
            cls.from_values(means, CovarianceFactor.from_parts(np.hstack([within, between]))),
            single_unit_factor=np.hstack([x.single_unit_factor for x in imputations]),
            degrees_of_freedom=RubinDf(within, between, tuple(sources)),
            is_robust=True,
        )

    @property
    @override
    def joint_test_factor(self) -> CovarianceFactor:
        return CovarianceFactor.from_parts(self.degrees_of_freedom.within_factor)

    def compute_minimum_complete_df(self) -> float:
        """Return the lowest complete-data df of a coefficient that has a standard error."""
        contrasts = np.eye(len(self.values))[np.isfinite(self.standard_errors)]
        if not len(contrasts):
            return math.nan
        sources = self.degrees_of_freedom.complete_sources
        return float(np.mean([x.compute_each(contrasts) for x in sources], axis=0).min())

    def decompose_variance(self) -> dict[str, Floats]:
        """Return the columns of `PooledFit.summarize_variance`."""
        source, is_unknown = self.degrees_of_freedom, np.isnan(self.standard_errors)
        fractions = source.compute_between_fractions(FactorParts.compute_errors)
        fractions[is_unknown], count = np.nan, len(source.complete_sources)
        with np.errstate(over="ignore", divide="ignore"):
            total = self.standard_errors**2
            return {
                "within": total * (1 - fractions),
                "between": total * fractions / (1 + 1 / count),
                "total": total,
                "riv": fractions / (1 - fractions),
                "lambda": fractions,
                "fmi": fractions + (1 - fractions) * 2 / (self.df + 3),
            }


@dataclass(frozen=True, eq=False)
class PooledSummary(FitSummary):
    """The statistics of a likelihood raise ValueError."""

    coefficients: PooledCoefficients
    imputations: tuple[Coefficients, ...]
    df_resid: float  # of one fit
    design_df: int | None

    @classmethod
    def from_imputations(
        cls,
        spec: ModelSpec,
        imputations: Sequence[Coefficients],
        df_resid: float,
        design_df: int | None,
    ) -> Self:
        coefficients = PooledCoefficients.from_imputations(imputations, df_resid)
        return cls(
            spec,
            coefficients,
            converged=True,
            iterations=0,
            rank=len(spec.names),
            history=None,
            separated_variable_count=0,
            statistics=Lazy(partial(_raise_undefined, "log likelihood")),
            criteria=Lazy(partial(_raise_undefined, "information criteria")),
            null_deviance=Lazy(partial(_raise_undefined, "deviance")),
            pseudo_r2=Lazy(partial(_raise_undefined, "pseudo R²")),
            null_test=Lazy.from_value(None),
            imputations=tuple(imputations),
            df_resid=df_resid,
            design_df=design_df,
        )


def _raise_undefined(statistic: str) -> Never:
    raise ValueError(
        f"a pooled fit has no {statistic}, as Rubin's rules pool only estimates; use each"
        " imputation's fit"
    )


def _shrink_df[Df: Floats | float](complete_df: Df) -> Df:
    """Return df (df + 1) / (df + 3), also for an infinite df."""
    return complete_df * (1 - 2 / (complete_df + 3))  # type: ignore[return-value]


def _compute_d1_df(
    variance_increase: float, constraint_count: int, complete_df: float, imputation_count: int
) -> float:
    """Return Reiter's (2007) denominator df. Outside its range, scale Barnard and Rubin's."""
    between_df, shrunken_df = constraint_count * (imputation_count - 1), _shrink_df(complete_df)
    if constraint_count > 1 and between_df > 4:
        a = variance_increase * between_df / (between_df - 2)
        if math.isinf(complete_df):
            return 4 + (between_df - 4) * (1 + 1 / a) ** 2 if a else math.inf
        c1, c2 = shrunken_df - 2 * (1 + a), shrunken_df - 4 * (1 + a)
        if c2 > 0:
            terms = c1 / (1 + a) ** 2 + 8 * c1 / ((1 + a) * c2) + 4 / (1 + a)
            terms += 4 / c1 + 16 * c1 / c2**2 + 8 / c2
            return 4 + c2 / (1 + a**2 * terms / (between_df - 4))
    fraction = np.array(variance_increase / (1 + variance_increase))
    single_df = compute_barnard_rubin_df(fraction, complete_df, imputation_count)
    return float(np.minimum((constraint_count + 1) / 2 * single_df, complete_df))
