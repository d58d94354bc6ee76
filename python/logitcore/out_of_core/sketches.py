"""Mergeable summaries of a column, from which a short weighted vector can replace that column."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from logitcore._utils.array_types import Floats
from logitcore.out_of_core.level_codes import MAX_LEVELS

_BREAKDOWN_TOLERANCE = 1e-14


class Distribution(NamedTuple):
    values: NDArray[Any]
    frequencies: Floats


class Sketch[Summary](ABC):
    """The plan of one pass over a column."""

    @abstractmethod
    def summarize(self, values: NDArray[Any], frequencies: Floats) -> Summary:
        """Summarise a partition's `values`, none of which is missing. There is at least one."""

    @abstractmethod
    def merge(self, first: Summary, second: Summary) -> Summary: ...

    @abstractmethod
    def finish(self, summary: Summary) -> Distribution | Sketch[Summary]:
        """Return the replacement of the whole column, or the plan of a further pass."""


@dataclass(frozen=True)
class MomentSketch(Sketch[Distribution]):
    """The column's Gaussian quadrature rule, which has its moments up to 2 `node_count` - 1.

    Sums of powers would lose the digits that the Lanczos process keeps.
    """

    node_count: int

    def summarize(self, values: NDArray[Any], frequencies: Floats) -> Distribution:
        values, total = values.astype(float, copy=False), frequencies.sum()
        if len(values) <= self.node_count:
            return Distribution(values.copy(), frequencies.copy())
        if not np.isfinite(center := np.average(values, weights=frequencies)):
            return Distribution(np.array([center]), np.array([total]))
        scale = np.abs(values - center).max() or 1
        deviations, basis = (values - center) / scale, [np.sqrt(frequencies / total)]
        jacobi = np.zeros((self.node_count, self.node_count))
        for k in range(self.node_count):
            residual = deviations * basis[k]
            jacobi[k, k] = residual @ basis[k]
            if k + 1 == self.node_count:
                break
            for vector in basis * 2:  # Orthogonalise twice.
                residual -= (residual @ vector) * vector
            if (norm := np.linalg.norm(residual)) < _BREAKDOWN_TOLERANCE:
                break  # The column has only k + 1 distinct values.
            jacobi[k + 1, k] = norm
            basis.append(residual / norm)
        nodes, vectors = np.linalg.eigh(jacobi[: len(basis), : len(basis)])
        return Distribution(center + scale * nodes, total * vectors[0] ** 2)

    def merge(self, first: Distribution, second: Distribution) -> Distribution:
        return self.summarize(*map(np.concatenate, zip(first, second, strict=True)))

    def finish(self, summary: Distribution) -> Distribution:
        return summary


class FrequencySketch(Sketch[Distribution]):
    """The total frequency of each distinct value."""

    def summarize(self, values: NDArray[Any], frequencies: Floats) -> Distribution:
        codes, distinct = pd.factorize(values)
        if len(distinct) > MAX_LEVELS:
            raise ValueError(
                f"in a partitioned table, the mode is limited to {MAX_LEVELS:,} distinct values"
            )
        return Distribution(
            np.asarray(distinct), np.asarray(np.bincount(codes, frequencies), float)
        )

    def merge(self, first: Distribution, second: Distribution) -> Distribution:
        return self.summarize(*map(np.concatenate, zip(first, second, strict=True)))

    def finish(self, summary: Distribution) -> Distribution:
        return summary
