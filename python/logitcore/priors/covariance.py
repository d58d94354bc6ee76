"""The priors of the random effects' standard deviations and correlations."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore._utils.validation import check_positive


@dataclass(frozen=True)
class SdPrior(ABC):
    """A density proportional to exp(-(sd / scale)**power / power)."""

    @abstractmethod
    def to_native(self) -> tuple[float, float]:
        """Return the scale and the power. This method is internal."""

    @abstractmethod
    def compute_tail_probability(self, sd: float) -> float:
        """Return the probability of a value above `sd`. This method is internal."""


@dataclass(frozen=True)
class HalfNormal(SdPrior):
    """Half-normal prior of the random effects' standard deviations, for `mcmc`.

    Parameters
    ----------
    scale : float, default=2.5
        The standard deviation of the normal distribution that is folded at zero. For a random
        slope it applies per unit of the standardised covariate.

    Examples
    --------
    >>> import logitcore as lc
    >>> formula, wells = "switch ~ arsenic + (1 | education)", lc.datasets.wells()
    >>> lc.mcmc(formula, wells, sd_prior=lc.HalfNormal(1), seed=0).sd_prior
    HalfNormal(scale=1.0)
    """

    scale: float = 2.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", _check_magnitude("scale", self.scale))

    def to_native(self) -> tuple[float, float]:
        """Return the scale and the power. This method is internal."""
        return self.scale, 2

    def compute_tail_probability(self, sd: float) -> float:
        """Return the probability of a value above `sd`. This method is internal."""
        return math.erfc(sd / self.scale / math.sqrt(2))


@dataclass(frozen=True)
class Exponential(SdPrior):
    """Exponential prior of the random effects' standard deviations, for `mcmc`.

    Parameters
    ----------
    rate : float, default=1
        The reciprocal of the prior mean. For a random slope it applies per unit of the
        standardised covariate.

    Examples
    --------
    >>> import logitcore as lc
    >>> formula, wells = "switch ~ arsenic + (1 | education)", lc.datasets.wells()
    >>> lc.mcmc(formula, wells, sd_prior=lc.Exponential(2), seed=0).sd_prior
    Exponential(rate=2.0)
    """

    rate: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "rate", _check_magnitude("rate", self.rate))

    def to_native(self) -> tuple[float, float]:
        """Return the scale and the power. This method is internal."""
        return 1 / self.rate, 1

    def compute_tail_probability(self, sd: float) -> float:
        """Return the probability of a value above `sd`. This method is internal."""
        return math.exp(-self.rate * sd)


@dataclass(frozen=True)
class LKJ:
    """The Lewandowski-Kurowicka-Joe prior of a random term's correlation matrix, for `mcmc`.

    Parameters
    ----------
    eta : float, default=2
        The density is proportional to the determinant to the power ``eta - 1``. A value of 1 is
        uniform, and larger values favour small correlations. It must be at least 0.5. The
        correlations are those for centred covariates.

    Examples
    --------
    >>> import logitcore as lc
    >>> formula, wells = "switch ~ arsenic + (1 + arsenic | education)", lc.datasets.wells()
    >>> lc.mcmc(formula, wells, correlation_prior=lc.LKJ(4), seed=0).correlation_prior
    LKJ(eta=4.0)
    """

    eta: float = 2.0

    def __post_init__(self) -> None:
        # Below 0.5, correlations that round to 1 or -1 have a noticeable probability.
        object.__setattr__(self, "eta", _check_magnitude("eta", self.eta, minimum=0.5))


class CovariancePrior(NamedTuple):
    sd: SdPrior
    correlation: LKJ

    @classmethod
    def check(cls, sd_prior: object, correlation_prior: object) -> Self:
        """Validate the arguments of `mcmc`. None gives the default."""
        if not isinstance(sd_prior, SdPrior | None):
            raise ValueError(f"sd_prior must be a HalfNormal or an Exponential, not {sd_prior!r}")
        if not isinstance(correlation_prior, LKJ | None):
            raise ValueError(f"correlation_prior must be an LKJ, not {correlation_prior!r}")
        return cls(sd_prior or HalfNormal(), correlation_prior or LKJ())

    def to_native(self) -> tuple[float, float, float]:
        return *self.sd.to_native(), self.correlation.eta

    def draw_factors(self, generator: np.random.Generator, count: int, width: int) -> Floats:
        """Draw `count` lower Cholesky factors of a standardised covariance matrix."""
        factors = np.zeros((count, width, width))
        factors[:, 0, 0] = 1
        for i in range(1, width):
            # Under LKJ the rows are independent: normalised normal scores and a chi variable.
            factors[:, i, :i] = generator.standard_normal((count, i))
            df = 2 * self.correlation.eta + width - 1 - i
            factors[:, i, i] = np.sqrt(generator.chisquare(df, count))
        scale, power = self.sd.to_native()
        sds = scale * generator.gamma(1 / power, power, (count, width, 1)) ** (1 / power)
        return np.asarray(sds * factors / np.linalg.norm(factors, axis=2, keepdims=True))


def _check_magnitude(name: str, value: object, minimum: float = 1e-8) -> float:
    maximum = 1e8
    if not minimum <= (number := check_positive(name, value)) <= maximum:
        raise ValueError(f"{name} must lie between {minimum:g} and {maximum:g}, not {value!r}")
    return number
