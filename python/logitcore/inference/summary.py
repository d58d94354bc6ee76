"""The part of a fit that is saved. Its values hold no training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from logitcore._utils.array_types import Floats
from logitcore._utils.lazy_value import Lazy
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.hypothesis_test import HypothesisTest
from logitcore.model import ModelSpec


class StepwiseHistory(NamedTuple):
    description: str
    steps: Mapping[str, Sequence[object]]  # by column


class FitStatistics(NamedTuple):
    """The values of the attributes of `Fit` with these names."""

    loglik: float
    deviance: float
    penalized_loglik: float | None
    ridge_constants: Floats | None


class FitCriteria(NamedTuple):
    """Likewise. Under a ridge they need the covariance, and are NaN if that is unavailable."""

    effective_df: float
    df_resid: float
    aic: float
    bic: float
    design_df: int | None = None  # of a survey design


@dataclass(frozen=True, eq=False)
class FitSummary:
    """The fields that cost a pass over the rows, or another fit, are lazy. Until they are
    evaluated they refer to the training data.
    """

    spec: ModelSpec
    coefficients: Coefficients
    converged: bool
    iterations: int
    rank: int
    history: StepwiseHistory | None
    separated_variable_count: int  # see `Estimability.remove_training_rows`
    statistics: Lazy[FitStatistics]
    criteria: Lazy[FitCriteria]
    null_deviance: Lazy[float]
    pseudo_r2: Lazy[dict[str, float]]
    null_test: Lazy[HypothesisTest | None]  # None under a robust covariance
    # The weights, covariance and penalty as text, by subject. A version 1 file has none.
    settings: Mapping[str, str] = field(default_factory=dict, kw_only=True)
