"""The parts of penalised and bounded results that are saved. They hold no training rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore._utils.sparse import SparseRows
from logitcore.inference.summary import FitSummary
from logitcore.model import Family, ModelSpec


class ValidationCurve(NamedTuple):
    """The held-out loss at each of the descending `strengths`."""

    strengths: Floats
    log_losses: Floats
    standard_errors: Floats
    selected_counts: Floats  # the mean over the folds
    converged: Mask  # in every fold
    rule: str
    description: str  # of the folds
    skipped_fold_count: int

    def find_strength(self, rule: str) -> float:
        """Return the largest strength whose loss meets `rule`."""
        best = int(self.log_losses.argmin())
        limit = self.log_losses[best] + (self.standard_errors[best] if rule == "1se" else 0)
        return float(self.strengths[np.argmax(self.log_losses <= limit)])


class Candidates(NamedTuple):
    """The names in the whole model. A result's `spec` keeps only its nonzero terms."""

    column_names: tuple[str, ...]
    term_names: tuple[str, ...]

    def list_parameter_names(self, family: Family) -> tuple[str, ...]:
        names = self.column_names
        if family.is_binomial:
            return names
        return tuple([f"{name} ({label})" for label in family.logit_labels for name in names])


class Selection(NamedTuple):
    strength: float
    l1_ratio: float
    selected_terms: tuple[str, ...]
    curve: ValidationCurve | None


@dataclass(frozen=True, eq=False)
class BoundedSummary(FitSummary):
    active_bounds: Mapping[str, str]  # "lower" or "upper", by the name of a coefficient


@dataclass(frozen=True, eq=False)
class RegularizedSummary(BoundedSummary):
    candidates: Candidates
    selection: Selection


@dataclass(frozen=True, eq=False)
class PathSummary:
    """Arrays have a row or an entry per strength."""

    spec: ModelSpec
    candidates: Candidates
    strengths: Floats
    coefficients: SparseRows  # of `spec`
    scales: Floats  # by coefficient, the divisor of its standardised column
    logliks: Floats
    selected_counts: Indices
    converged: Mask
