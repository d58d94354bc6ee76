"""The test of other rows against the aliasing and separation of the retained rows.

A constraint is a contrast of a row's logits in which its likelihood is non-decreasing. The whole
table has the null space and the separating cone of the retained rows if every constraint vanishes
on that null space, and is non-negative on that cone.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.estimability import Estimability, Functionals
from logitcore.inference.estimate import Estimate
from logitcore.model import Design, Family, Model, ModelSpec
from logitcore.model.families.polytomous import Multinomial
from logitcore.model.response import Response

# A row's priority is the cosine between a constraint and the separating direction, or this value.
_ALIASING_PRIORITY = -2.0


class Constraint(NamedTuple):
    rows: Indices
    alternative: int  # the level or logit that the outcome is compared with
    functionals: Functionals  # one per row


@dataclass(frozen=True, eq=False)
class Degeneracy:
    """The aliasing and separation of a fit, on the original scale."""

    spec: ModelSpec
    estimability: Estimability

    @classmethod
    def from_estimate(cls, model: Model, estimate: Estimate) -> Self | None:
        """Return None if there is neither."""
        estimability = Coefficients.from_estimate(estimate, model.scaling).estimability
        return None if estimability is None else cls(model.spec, estimability)

    def find_violations(
        self, design: Design, response: Response, max_count: int
    ) -> tuple[Indices, Floats]:
        """Return rows that shrink the null space or the cone, and their priorities.

        The rows that refute the estimate precede those that only narrow its cone. The search of
        each constraint ends once it has found `max_count` rows.
        """
        rows: list[Indices] = [np.empty(0, np.intp)]
        priorities: list[Floats] = [np.empty(0)]
        for constraint in self._generate_constraints(design, response):
            is_nonzero = self.estimability.null_space.find_nonzero(constraint.functionals)
            rows.append(constraint.rows[is_nonzero])
            # Random priorities spread the rows over the null vectors of a sorted table.
            priorities.append(_ALIASING_PRIORITY - np.random.default_rng(0).random(len(rows[-1])))
            for indices, cosines in self._search_cone(constraint.functionals, max_count):
                rows.append(constraint.rows[indices])
                priorities.append(cosines)
        return np.concatenate(rows), np.concatenate(priorities)

    def compute_infinite_signs(self, design: Design, response: Response) -> Floats:
        """Return the argument of `Likelihood.restrict_to_limit` for rows without violations."""
        family, space = self.spec.family, self.estimability.separating_space
        if isinstance(family, Multinomial):
            signs: Floats = np.zeros((design.row_count, family.output_count))
            for rows, level, functionals in self._generate_constraints(design, response):
                signs[rows[space.find_nonzero(functionals)], level] = -1
            return signs
        rates = design.multiply(self.spec.layout.split_by_logit(self._direction).T)
        for column, contrast in zip(rates.T, np.eye(family.logit_count), strict=True):
            column *= space.find_nonzero(self._build_functionals(design, contrast))
        signs = family.compute_infinite_signs(rates, np.zeros(1))
        return signs[:, 0] if family.is_binomial else signs

    @property
    def _direction(self) -> Floats:
        return np.asarray(self.estimability.separating_space.basis @ self.estimability.interior)

    def _search_cone(
        self, functionals: Functionals, max_count: int
    ) -> Iterator[tuple[Indices, Floats]]:
        """Yield the functionals that are negative somewhere on the cone, with their cosines."""
        design, space = functionals.design, self.estimability.separating_space
        if not len(moved := np.flatnonzero(space.find_nonzero(functionals))):
            return

        def sum_by_column(values: Floats) -> Floats:
            return np.bincount(functionals.columns, values, design.column_count).astype(float)

        rates = design.matvec(sum_by_column(functionals.weights * self._direction))
        magnitudes = np.abs(functionals.weights) * (abs(space.basis) @ self._interior_magnitudes)
        cosines = rates[moved] / design.multiply_magnitudes(sum_by_column(magnitudes))[moved]
        order, start, count = cosines.argsort(kind="stable"), 0, 0
        while start < len(order) and count < max_count:  # A violation costs most to prove.
            batch = order[start : 4 * start + max_count]
            selected = design.select_rows(moved[batch])
            subset = Functionals(selected, functionals.columns, functionals.weights)
            indices, signs = self.estimability.compute_limit_signs(subset)
            violations = batch[indices[signs != 1]]
            yield moved[violations], cosines[violations]
            start, count = start + len(batch), count + len(violations)

    @property
    def _interior_magnitudes(self) -> Floats:
        magnitudes = np.abs(self.estimability.interior)
        return np.asarray(magnitudes + magnitudes.mean())

    def _generate_constraints(self, design: Design, response: Response) -> Iterator[Constraint]:
        family = self.spec.family
        for level in range(len(family.levels)):
            rows = _find_rows_with_level(family, response, level)
            if not len(rows):
                continue
            selected = design.select_rows(rows)
            for alternative, contrast in _list_contrasts(family, level):
                yield Constraint(rows, alternative, self._build_functionals(selected, contrast))

    def _build_functionals(self, design: Design, contrast: Floats) -> Functionals:
        layout = self.spec.layout
        return Functionals(design, layout.column, contrast @ layout.constraint_matrix)


def _find_rows_with_level(family: Family, response: Response, level: int) -> Indices:
    if not family.is_binomial:
        return np.flatnonzero(response.values == level)
    return np.flatnonzero(response.values if level else response.trial_counts - response.values)


def _list_contrasts(family: Family, level: int) -> list[tuple[int, Floats]]:
    """Return the contrasts of the logits in which the probability of `level` is non-decreasing."""
    if isinstance(family, Multinomial):
        contrasts = family.log_odds_matrix[level] - family.log_odds_matrix
        return [(k, contrast) for k, contrast in enumerate(contrasts) if k != level]
    units = np.eye(family.logit_count)
    return [
        (k, sign * units[k]) for k, sign in ((level - 1, 1), (level, -1)) if 0 <= k < len(units)
    ]
