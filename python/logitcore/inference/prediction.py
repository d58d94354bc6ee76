"""Predictions of a maximum likelihood fit for rows on the original scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore._utils.linalg import stack_columns
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.covariance_factor import FactorParts, compute_independent_variances
from logitcore.inference.estimability import Functionals
from logitcore.model import Design, Logits, ModelSpec
from logitcore.model.families.family import apply_infinite_signs

_VALUES_PER_BATCH = 1 << 20


@dataclass(frozen=True, eq=False)
class Prediction:
    """Arrays have the axes (row, logit) on the link scale, and otherwise (row, output)."""

    spec: ModelSpec
    coefficients: Coefficients
    design: Design
    offset: Floats | None

    @cached_property
    def logits(self) -> Logits:
        values = self._multiply(self.coefficients.finite_values)
        if self.offset is not None:
            values += self.offset[:, None]
        rates = self._recession_rates
        return Logits(values, rates and self.spec.family.compute_infinite_signs(*rates))

    @cached_property
    def probabilities(self) -> Floats:
        return self.spec.family.compute_probabilities(self.logits)

    def count_crossing_rows(self) -> int:
        """Count the rows that have no probabilities because cumulative curves cross."""
        if not self.spec.family.is_cumulative:
            return 0
        return int((np.isnan(self.probabilities[:, 0]) & ~np.isnan(self.logits.values[:, 0])).sum())

    def compute_links(self, level: float | None) -> list[Floats]:
        """Return the left sides of the model's equation and, given `level`, their Wald limits."""
        links = self.logits.values
        if self._recession_rates is not None:
            rates, rounding_errors = self._recession_rates
            links = apply_infinite_signs(links, np.where(abs(rates) > rounding_errors, rates, 0))
        if self.spec.family.link_sign < 0:
            links = -links
        if level is None:
            return [links]
        half_widths = self.coefficients.compute_half_widths(level, self._compute_link_errors)
        half_widths[np.isinf(links)] = np.nan
        return [links, links - half_widths, links + half_widths]

    def compute_probabilities(self, level: float | None) -> list[Floats]:
        """Return the probabilities and, given `level`, their Wald limits."""
        family, p = self.spec.family, self.probabilities
        if level is None:
            return [p]
        if family.output_count == 1:  # The probability is monotone in the only logit.
            limits = self.compute_links(level)[1:]
            return [p, *(family.compute_probabilities(Logits(limit)) for limit in limits)]
        # Use the delta method on each level's log odds.
        half_widths = self.coefficients.compute_half_widths(level, self._compute_probability_errors)
        complement = p @ (1 - np.eye(p.shape[1]))  # This avoids the cancellation in 1 - p.
        with np.errstate(divide="ignore", invalid="ignore"):
            centres, half_widths = np.log(p / complement), half_widths / (p * complement)
            return [p, special.expit(centres - half_widths), special.expit(centres + half_widths)]

    def find_undetermined_links(self) -> Mask:
        """Return a (row, logit) mask of the link values that the data do not determine."""
        unit_vectors = np.eye(self.spec.family.logit_count)
        return np.column_stack([self._find_undetermined(unit, None) for unit in unit_vectors])

    def find_undetermined_rows(self) -> Mask:
        """Return a mask of the rows whose probabilities the data do not determine."""
        is_undetermined = np.zeros(self.design.row_count, dtype=bool)
        if self.coefficients.estimability is None:
            return is_undetermined
        if self._recession_rates is None:
            return np.asarray(self.find_undetermined_links().any(axis=1))
        for contrast, rows in self.spec.family.list_deciding_contrasts(self._recession_rates[0]):
            is_undetermined[... if rows is None else rows] |= self._find_undetermined(
                contrast, rows
            )
        return is_undetermined

    def _find_undetermined(self, contrast: Floats, rows: Indices | None) -> Mask:
        if (estimability := self.coefficients.estimability) is None:
            return np.zeros(self.design.row_count if rows is None else len(rows), dtype=bool)
        design, layout = (
            self.design if rows is None else self.design.select_rows(rows),
            self.spec.layout,
        )
        functionals = Functionals(design, layout.column, contrast @ layout.constraint_matrix)
        return estimability.find_undetermined(functionals)

    def _compute_link_errors(self, factor: FactorParts) -> Floats:
        shared = self.spec.layout.split_by_logit(factor.shared.T).transpose(1, 2, 0)
        variances = stack_columns(list(map(self.design.compute_row_variances, shared)))
        if factor.independent_sds is not None:
            variances += self._compute_independent_variances(factor.independent_sds)
        return np.sqrt(variances)

    def _compute_independent_variances(self, sds: Floats) -> Floats:
        by_logit = self.spec.layout.split_by_logit(sds)
        return stack_columns([compute_independent_variances(self.design, x) for x in by_logit])

    def _compute_probability_errors(self, factor: FactorParts) -> Floats:
        family, (values, signs), sds = self.spec.family, self.logits, factor.independent_sds
        link_sds = None if sds is None else np.sqrt(self._compute_independent_variances(sds))
        by_logit = self.spec.layout.split_by_logit(factor.shared.T)
        axis_count, logit_count, column_count = by_logit.shape
        flat = by_logit.T.reshape(column_count, logit_count * axis_count)
        errors = np.empty_like(self.probabilities)
        batch_size = max(1, _VALUES_PER_BATCH // max(flat.shape[1], logit_count**2))
        for start in range(0, len(values), batch_size):
            rows = slice(start, start + batch_size)
            logits = Logits(values[rows], None if signs is None else signs[rows])
            jacobians = [family.compute_jacobian(logits, k) for k in range(family.output_count)]
            batch = self.design.select_rows(np.arange(start, start + len(logits.values)))
            loadings = batch.multiply(flat).reshape(batch.row_count, logit_count, axis_count)
            # The eliminated coefficients belong to one logit or to all, so they add one axis.
            if link_sds is not None:
                loadings = np.dstack([loadings, link_sds[rows]])
            errors[rows] = np.linalg.norm(np.stack(jacobians, axis=1) @ loadings, axis=2)
        return errors

    @cached_property
    def _recession_rates(self) -> tuple[Floats, Floats] | None:
        """The logits' rates of change along the direction of recession, and their errors."""
        if (recession := self.coefficients.recession_direction) is None:
            return None
        signs = self.spec.layout.constraint_matrix.sum(axis=0).clip(-1, 1)
        scales = self.spec.layout.split_by_logit(signs * recession.error_scales)
        row_scales = stack_columns(list(map(self.design.multiply_magnitudes, scales)))
        return self._multiply(recession.direction), recession.bound_rounding_error(row_scales)

    def _multiply(self, theta: Floats) -> Floats:
        return self.design.multiply(self.spec.layout.split_by_logit(theta).T)
