"""The standardisation of random terms."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.linalg import stack_columns
from logitcore.data.factorization import is_nested
from logitcore.formula.layout import INTERCEPT
from logitcore.formula.random_terms import RandomTermEncoder, RandomTermRows
from logitcore.formula.summaries import compute_quantiles

# Of a value's distance from the median to the median distance. For normal data it is 6.7 SDs.
_MAX_DISTANCE_RATIO = 10

type NativeRandomTerm = tuple[Indices, int, Floats]


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """A term whose covariates have a mean square of 1, and are centred if it has an intercept.

    Those moments are winsorised, so that outliers set neither a prior nor a start.
    """

    encoder: RandomTermEncoder
    codes: Indices
    covariates: Floats  # shaped (row, covariate)
    scaling: Floats  # effects in the user's units are `scaling @` the standardised effects

    @classmethod
    def standardize(cls, rows: RandomTermRows, frequencies: Floats | None) -> Self:
        covariates, names = rows.covariates, rows.encoder.names
        scaling = np.eye(len(names))
        if names == (INTERCEPT,):
            return cls(rows.encoder, rows.codes, covariates, scaling)
        clipped = stack_columns([_clip_outliers(x, frequencies) for x in covariates.T])
        centres = np.zeros(len(names))
        if names[0] == INTERCEPT:
            # The first row is subtracted first, so that a constant column becomes exactly 0.
            centres[1:] = (clipped[0] + np.average(clipped - clipped[0], 0, frequencies))[1:]
            scaling[0] -= centres
        scales = np.sqrt(np.average((clipped - centres) ** 2, 0, frequencies))
        scales[scales == 0] = 1
        covariates = np.asfortranarray((covariates - centres) / scales)
        return cls(rows.encoder, rows.codes, covariates, scaling / scales)

    @property
    def level_count(self) -> int:
        return self.encoder.grouping.level_count

    def to_native(self) -> NativeRandomTerm:
        return self.codes, self.level_count, self.covariates


def has_same_groups(first: RandomTerm, second: RandomTerm) -> bool:
    return first.level_count == second.level_count and is_nested(first.codes, second.codes)


def _clip_outliers(column: Floats, frequencies: Floats | None) -> Floats:
    """Winsorise around the median. Rows at the median do not count towards the typical distance."""
    median = compute_quantiles(column, [0.5], frequencies)[0]
    if not (differs := column != median).any():
        return column
    weights = None if frequencies is None else frequencies[differs]
    limit = (
        _MAX_DISTANCE_RATIO * compute_quantiles(abs(column[differs] - median), [0.5], weights)[0]
    )
    return np.asarray(column.clip(median - limit, median + limit))
