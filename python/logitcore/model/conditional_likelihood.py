"""The likelihood of matched sets, given each set's number of events. See docs/matched.md."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NoReturn, Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore.model.binomial_likelihood import build_native_binomial
from logitcore.model.design import Design
from logitcore.model.families.conditional import Conditional
from logitcore.model.likelihood import Likelihood
from logitcore.model.matched_sets import MatchedSets
from logitcore.model.response import Response
from logitcore.model.standardization import compute_zero_tolerance


class ConditionalResponse(Response):
    @cached_property
    def saturated_log_likelihood(self) -> float:
        """The value at which each set's outcomes have probability 1."""
        return -self.log_constant


@dataclass(frozen=True, eq=False)
class ConditionalLikelihood(Likelihood):
    """Its rows are `sets.rows`. Its columns and offset are differences from one row of each set."""

    sets: MatchedSets = field(kw_only=True)

    @classmethod
    def from_unconditional(
        cls, source: Likelihood, sets: MatchedSets, is_two_valued: Mask
    ) -> tuple[Self, Floats]:
        """Drop the intercept of `source`. Also return the divisor of each remaining column.

        That is its standard deviation within the sets, if it is below 1 and `is_two_valued` is
        false. The variation between sets then sets neither a prior's scale nor the conditioning.
        """
        rows, slopes = sets.rows, np.arange(1, source.design.column_count)
        selected = source.response.select_rows(rows)
        response = ConditionalResponse(selected.values, selected.trials, selected.weights)
        matrix = source.design.select_columns(slopes).copy_padded(rows)
        frequencies = np.ones(len(rows)) if response.frequencies is None else response.frequencies
        max_abs, squares = _core.difference_within_sets(matrix, sets.offsets, frequencies)
        errors = source.design_rounding_errors[slopes]
        is_constant = max_abs <= compute_zero_tolerance(np.ones(1), errors[:, None])
        matrix[:, is_constant] = max_abs[is_constant] = 0
        sds = np.sqrt(squares / (response.observation_count - len(sets.codes)))
        scales = np.where(is_constant | is_two_valued[slopes], 1, np.minimum(sds, 1))
        matrix /= scales

        if (offset := source.offset) is not None:
            offset = offset[rows]
            _core.difference_within_sets(offset[:, None], sets.offsets, frequencies)
        family = Conditional(source.family.link, False, source.family.levels)
        likelihood = cls(
            Design.from_padded(matrix, len(rows), source.threads),
            max_abs / scales,
            errors / scales,
            False,
            family,
            family.build_layout(len(slopes)),
            response,
            offset,
            source.outlier_name,
            sets=sets,
        )
        return likelihood, scales

    @cached_property
    def density(self) -> _core.ConditionalLikelihood:
        return _core.ConditionalLikelihood(build_native_binomial(self), self.sets.offsets)

    @property
    def native(self) -> NoReturn:
        raise self.family.make_unsupported_error("this method")

    def compute_row_log_likelihoods(self, theta: Floats) -> NoReturn:
        raise self.family.make_unsupported_error("a row's log likelihood")

    def sum_score_products(self, theta: Floats, weights: Floats) -> NoReturn:
        raise self.family.make_unsupported_error("cov=")

    def compute_loo(self, draws: _core.PredictorDraws, relative_ess: float) -> NoReturn:
        raise self.family.make_unsupported_error("leaving out a row")

    def align_reference_rows(self, design: Design) -> tuple[Design, Floats]:
        """Return all columns as differences from the same rows, and their largest magnitudes."""
        matrix, weights = design.copy_padded(), np.ones(design.row_count)
        max_abs, _ = _core.difference_within_sets(matrix, self.sets.offsets, weights)
        return Design.from_padded(matrix, design.row_count, design.threads), max_abs

    def compute_set_log_constants(self) -> Floats:
        """Return each set's sum of log binomial coefficients."""
        response = self.response
        constants = response.frequency_weights * response.compute_log_binomial_coefficients()
        return self.sets.sum_by_set(constants)

    def restrict_to_limit(self, signs: Floats) -> Self:
        indices = self.select_limit_rows(signs)
        return replace(
            self,
            design=self.design.select_rows(indices),
            response=self.response.select_rows(indices),
            offset=None if self.offset is None else self.offset[indices],
            sets=self.sets.select_rows(indices),
        )

    def select_limit_rows(self, signs: Floats) -> Indices:
        return np.flatnonzero(signs == 0)
