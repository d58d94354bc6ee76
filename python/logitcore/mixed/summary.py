"""The part of a mixed model's fit that is saved, besides its `FitSummary`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore._utils.lazy_value import Lazy
from logitcore.inference.summary import FitSummary


class TermEstimate(NamedTuple):
    """A random term in the user's units."""

    factor: Floats  # F, with F F' the covariance of a group's effects
    # Shaped (*F.shape, axis): the rows for F of the fixed effects' covariance factor.
    factor_errors: Floats
    modes: Floats  # shaped (level, covariate)
    mode_errors: Floats

    @property
    def sds(self) -> Floats:
        return np.asarray(np.linalg.norm(self.factor, axis=1))

    @property
    def correlations(self) -> Floats:
        with np.errstate(invalid="ignore"):
            directions = self.factor / self.sds[:, None]
        return np.where(np.eye(len(directions)), 1.0, (directions @ directions.T).clip(-1, 1))


@dataclass(frozen=True, eq=False)
class MixedFitSummary(FitSummary):
    quadrature_points: int
    terms: Lazy[tuple[TermEstimate, ...]]
    sd_limits: Lazy[Floats]  # the 95% profile limits, with a row per standard deviation
