"""The interface of covariance estimators, and their result."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore.errors import DataError
from logitcore.formula import Dataset
from logitcore.inference.degrees_of_freedom import DfSource
from logitcore.inference.estimate import Estimate


@dataclass(frozen=True, eq=False)
class RobustCovariance:
    """A sandwich in whitened coordinates, where the model-based covariance is the identity."""

    kind: str | None  # the `cov` argument
    label: str
    factor: Floats  # F, with F F' the covariance
    # Orthonormal directions that one cluster or row determines. Its residuals vanish along them,
    # so the sandwich cannot estimate their variance.
    single_unit_basis: Floats
    df_source: DfSource
    warning: str | None = None

    def compute_effective_df(self, rank: int) -> float:
        """Return the sum of the design effects, with 1 for each that is not estimable."""
        unestimated_count = rank - len(self.factor) + self.single_unit_basis.shape[1]
        return float(np.square(self.factor).sum() + unestimated_count)


class CovarianceEstimator(ABC):
    kinds: ClassVar[tuple[str, ...]]  # the values of `cov` that it accepts
    condition: ClassVar[str]  # when it applies, for error messages

    @abstractmethod
    def applies_to(self, data: Dataset, kind: str | None) -> bool: ...

    @abstractmethod
    def estimate(self, estimate: Estimate, data: Dataset, kind: str | None) -> RobustCovariance: ...


def compute_hc1_factor(weight_sum: float, rank: int, lost_df: int) -> float:
    if weight_sum <= rank:
        raise DataError(f"cov='HC1' needs more rows than coefficients ({rank})")
    return (weight_sum - lost_df) / (weight_sum - rank)
