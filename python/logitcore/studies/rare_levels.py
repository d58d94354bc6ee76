"""The limit of a fit in which a level is absent or has one outcome, without a separation test.

Such a level's rows do not affect the other coefficients if the level has its own. One row with both
outcomes replaces them: that coefficient fits it exactly, and is then finite.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from logitcore._utils.array_types import Floats, Indices
from logitcore.model import Likelihood, Model
from logitcore.studies.study_data import StudyData

# A sample omits this many given rows with a probability of about exp(-10).
_MAX_RARE_ROW_COUNT = 10


class RareFactor(NamedTuple):
    """A factor or 0/1 column in no other term, with a level in which an outcome is rare."""

    name: str
    columns: list[int]
    codes: Indices  # by row
    first_rows: Indices  # by level

    def sum_by_level(self, weights: Floats) -> Floats:
        return np.column_stack([np.bincount(self.codes, x) for x in weights.T])


def find_rare_factors(data: StudyData, model: Model, weights: Floats) -> list[RareFactor]:
    encoder, factors = data.encoder, []
    if not encoder.has_intercept:
        return []
    use_counts = Counter(name for x in encoder.factors.values() for name in x.coding.variables)
    columns_by_factor: dict[str, list[int]] = {name: [] for name in encoder.factors}
    for j, column_spec in enumerate(encoder.layout.column_specs):
        for name, _ in column_spec:
            columns_by_factor[name].append(j)
    for name, columns in columns_by_factor.items():
        factor, categorical = encoder.factors[name], encoder.categorical_factors.get(name)
        if (
            factor.expression is not None
            or (variable := factor.coding.variables[0]) not in data.variables
            or use_counts[variable] > 1
            or any(len(encoder.layout.column_specs[j]) > 1 for j in columns)
        ):
            continue
        values: NDArray[Any]
        if categorical is not None and categorical.contrasts is None:
            values = categorical.compute_value(data.variables).codes
        elif categorical is None and model.is_indicator[columns].all():
            values = model.likelihood.design.get_column(columns[0])
        else:
            continue
        _, first_rows, codes = np.unique(values, return_index=True, return_inverse=True)
        candidate = RareFactor(name, columns, codes, first_rows)
        if candidate.sum_by_level(1.0 * (weights > 0)).min() <= _MAX_RARE_ROW_COUNT:
            factors.append(candidate)
    return factors


@dataclass(frozen=True, eq=False)
class LevelLimits:
    weights: Floats  # the non-event and event weights to fit
    signs: Floats  # by row, the sign of an infinite linear predictor, or 0
    # Each factor with an absent level and, by row, a row of the level at which it is predicted.
    substitutions: list[tuple[RareFactor, Indices]]

    @classmethod
    def find(cls, factors: Sequence[RareFactor], weights: Floats) -> Self | None:
        """Return None if a factor or the outcome is constant, or two factors give a row a limit."""
        signs, substitutions, pseudo_rows = np.zeros(len(weights)), [], []
        for factor in factors:
            totals = factor.sum_by_level(weights)
            if totals.all():
                continue
            codes, is_present = factor.codes, totals.any(axis=1)
            if np.count_nonzero(is_present) < 2 or not totals.any(axis=0).all():
                return None
            if not is_present.all():
                codes = np.where(is_present[codes], codes, totals.sum(axis=1).argmax())
                substitutions.append((factor, factor.first_rows[codes]))
            factor_signs = (np.sign(totals[:, 1]) - np.sign(totals[:, 0]))[codes]
            if (signs * factor_signs).any():  # Either coefficient could then be finite.
                return None
            signs += factor_signs
            pseudo_rows += factor.first_rows[~totals.all(axis=1)].tolist()
        if pseudo_rows:
            weights = weights * (signs == 0)[:, None]
            weights[pseudo_rows] = 1
        return cls(weights, signs, substitutions)

    @property
    def problems(self) -> list[str]:
        return ["separated"] * bool(self.signs.any()) + ["unseen_level"] * bool(self.substitutions)

    def compute_linear_predictor(self, likelihood: Likelihood, point: Floats) -> Floats:
        """Return each row's value, given the maximum `point` for `weights`."""
        eta = likelihood.compute_logits(point).values[:, 0]
        for factor, source_rows in self.substitutions:
            part = likelihood.design.select_columns(factor.columns).matvec(point[factor.columns])
            eta = eta + (part[source_rows] - part)
        return np.where(self.signs == 0, eta, np.copysign(np.inf, self.signs))
