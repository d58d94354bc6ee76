"""Standard errors of held-out scores, if the rows share the groups of random terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats, Indices
from logitcore.data.factorization import is_nested
from logitcore.model.random_terms import RandomTerm


class StandardError(NamedTuple):
    se: float
    df: float = math.inf  # of the t distribution for intervals and tests


@dataclass(frozen=True, eq=False)
class Clusters:
    """The grouping factors that are nested in no other. Several of them are crossed."""

    names: tuple[str, ...]
    codes: Indices  # shaped (entry, factor)

    @classmethod
    def from_terms(cls, terms: Sequence[RandomTerm]) -> Self | None:
        """Return an entry per row, with the factor of fewest groups first; None without `terms`."""
        outermost: list[RandomTerm] = []
        for term in sorted(terms, key=lambda term: term.level_count):
            if not any(is_nested(term.codes, outer.codes) for outer in outermost):
                outermost.append(term)
        if not outermost:
            return None
        names = tuple(term.encoder.group for term in outermost)
        return cls(names, np.column_stack([term.codes for term in outermost]))

    def __getitem__(self, entries: slice | Indices) -> Self:
        return type(self)(self.names, self.codes[entries])

    def estimate_error(
        self, influences: Floats, weights: Floats, independent_se: float
    ) -> StandardError:
        """Return the cluster-robust error, which is at least `independent_se`.

        `influences` holds each entry's weighted influence on the estimate, and `weights` its
        relative contribution. The error is conditional on a factor that has only one group.
        """
        fractions = weights / weights.sum()
        factors = [x for x in self.codes.T if np.ptp(x[fractions > 0])]
        if not factors or not math.isfinite(independent_se):
            return StandardError(independent_se)
        variances = [_estimate_variance(x, influences, fractions) for x in factors]
        if len(factors) > 1:  # Each factor's variance includes that within the cells.
            cells = pd.MultiIndex.from_arrays(factors).factorize()[0]
            overlap = (len(factors) - 1) * _estimate_variance(cells, influences, fractions)
            variances.append(sum(variances) - overlap)
        df = min(_compute_df(np.bincount(x, fractions)) for x in factors)
        return StandardError(max(independent_se, math.sqrt(max(variances))), df)


def adjust_mean_error(
    clusters: Clusters | None, deviations: Floats, weights: Floats, independent_se: float
) -> StandardError:
    """Return the error of a weighted mean, given each entry's deviation from it."""
    if clusters is None:
        return StandardError(independent_se)
    return clusters.estimate_error(weights * deviations / weights.sum(), weights, independent_se)


def _estimate_variance(codes: Indices, influences: Floats, fractions: Floats) -> float:
    """Return the CR2 variance of a mean, in which a group's leverage is its weight fraction."""
    return float((np.bincount(codes, influences) ** 2 / (1 - np.bincount(codes, fractions))).sum())


def _compute_df(leverages: Floats) -> float:
    """Return the Satterthwaite df of that variance. For G equal groups it is G - 1."""
    ratios = leverages**2 / (1 - leverages)
    return float(1 / (np.square(leverages).sum() + (ratios * (ratios.sum() - ratios)).sum()))
