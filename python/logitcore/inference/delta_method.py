"""Estimands of a fit, with standard errors from their gradients and the fit's covariance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, override

import numpy as np

from logitcore._utils.array_types import Floats, Mask
from logitcore._utils.distributions import compute_t_quantiles, compute_t_tail
from logitcore._utils.linalg import compute_row_norms
from logitcore.formula.block_operations import make_ones
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.estimability import Functionals
from logitcore.inference.estimand import Estimand, Estimator, Slopes, WeightedRows
from logitcore.inference.prediction import Prediction
from logitcore.model import Design, ModelSpec


class Average(NamedTuple):
    """An average over rows, with a row per output in each field."""

    values: Floats
    gradients: Floats
    is_at_boundary: Mask  # Separation has made the probability 0 or 1 in every row.


@dataclass(frozen=True, eq=False)
class DeltaMethod(Estimator):
    """It needs no training rows, so it also serves a loaded or a pooled fit."""

    spec: ModelSpec
    coefficients: Coefficients

    @property
    @override
    def has_undetermined_quantities(self) -> bool:
        coefficients = self.coefficients
        return coefficients.estimability is not None or coefficients.single_unit_factor.size > 0

    @override
    def require_errors(self) -> None:
        self.coefficients.covariance_factor.check_available()

    @override
    def evaluate_contrasts(self, contrasts: Floats) -> Estimand:
        coefficients = self.coefficients
        values, has_error = contrasts @ coefficients.finite_values, np.ones(len(contrasts), bool)
        if (estimability := coefficients.contrast_estimability) is not None:
            functionals = Functionals.from_matrix(contrasts)
            rows, signs = estimability.compute_limit_signs(functionals)
            values[rows] = signs * np.inf
            values[estimability.null_space.find_nonzero(functionals)] = np.nan
            has_error = np.isfinite(values)
        if coefficients.single_unit_factor.size:
            has_error &= ~np.isnan(coefficients.compute_errors(contrasts))
        gradients = np.where(has_error[:, None], contrasts, np.nan)
        return Estimand(values[:, None], gradients, contrasts[:, :0])

    @override
    def average_probabilities(self, rows: WeightedRows) -> Estimand:
        prediction = self._predict(rows)
        average = self._average_prediction(rows, prediction)
        if prediction.find_undetermined_rows().any():
            average.values[:] = np.nan
        return self._build_estimand(average, rows, [(range(rows.design.column_count), rows.design)])

    @override
    def average_slopes(self, rows: WeightedRows, variables: Sequence[Slopes]) -> list[Estimand]:
        estimands = []
        averages = self._generate_slope_averages(rows, self._predict(rows), variables)
        for slopes, (average, direct_gradients) in zip(variables, averages, strict=True):
            if (estimability := self.coefficients.estimability) is not None:
                is_estimable = estimability.find_estimable(
                    Functionals.from_matrix(direct_gradients)
                )
                average.values[average.is_at_boundary | ~is_estimable] = np.nan
            estimands.append(self._build_estimand(average, rows, slopes.summands))
        return estimands

    @override
    def summarize(
        self, estimand: Estimand, level: float, is_skewed: bool = False
    ) -> dict[str, Floats]:
        coefficients, estimates = self.coefficients, estimand.values[:, 0]
        if coefficients.covariance_factor.unavailable_reason is not None:
            return {"estimate": estimates}
        has_error = np.isfinite(estimates) & np.isfinite(estimand.gradients).all(axis=1)
        if estimand.design_rows.size:
            for logit in np.eye(self.spec.family.logit_count):
                contrasts = self.spec.layout.build_functionals(estimand.design_rows, logit)
                has_error &= ~np.isnan(coefficients.compute_errors(contrasts))
        gradients = np.where(has_error[:, None], estimand.gradients, 0)
        errors = np.where(has_error, compute_row_norms(self._multiply_factor(gradients)), np.nan)
        df = coefficients.compute_df(gradients, errors > 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            p = compute_t_tail(estimates / errors, df)
        half_widths = np.where(errors == 0, 0, compute_t_quantiles(level, df) * errors)
        limits = {"lower": estimates - half_widths, "upper": estimates + half_widths}
        columns = {"estimate": estimates, "se": errors, **limits, "p": p}
        return columns if coefficients.has_normal_reference else columns | {"df": df}

    def _multiply_factor(self, gradients: Floats) -> Floats:
        """Return a factor of the covariance of the quantities that have `gradients`."""
        return gradients @ self.coefficients.covariance_factor

    def _predict(self, rows: WeightedRows) -> Prediction:
        coefficients = self.coefficients
        if coefficients.estimability is not coefficients.contrast_estimability:  # a version 1 file
            coefficients = replace(coefficients, estimability=coefficients.contrast_estimability)
        return Prediction(self.spec, coefficients, rows.design, rows.offset)

    def _average_prediction(self, rows: WeightedRows, prediction: Prediction) -> Average:
        family, logits = self.spec.family, prediction.logits
        is_at_boundary = np.zeros(family.output_count, dtype=bool)
        if logits.infinite_signs is not None:
            jacobian = family.sum_jacobians(logits, build_ones(rows.design), rows.weights)
            is_at_boundary = ~jacobian.any(axis=(1, 2))
        return Average(
            np.einsum("i,io->o", rows.weights, prediction.probabilities),
            self.spec.layout.merge_gradient(
                family.sum_jacobians(logits, rows.design, rows.weights)
            ),
            is_at_boundary,
        )

    def _generate_slope_averages(
        self, rows: WeightedRows, prediction: Prediction, variables: Sequence[Slopes]
    ) -> Iterator[tuple[Average, Floats]]:
        """Yield each mean slope, and the part of its gradient from the variable's own columns."""
        constant_count = sum(slopes.is_constant for slopes in variables)
        return map(_SlopeAverages(prediction, rows.weights, constant_count).compute, variables)

    def _build_estimand(
        self, average: Average, rows: WeightedRows, summands: Sequence[tuple[Sequence[int], Design]]
    ) -> Estimand:
        """The mean of the sum of `summands` is the estimand's design row."""
        values, gradients, is_at_boundary = average
        gradients[is_at_boundary] = np.nan
        design_rows = gradients[:, :0]
        if self.coefficients.single_unit_factor.size:
            design_rows = np.zeros((len(values), rows.design.column_count))
            for columns, design in summands:
                design_rows[:, columns] += design.transpose_matvec(rows.weights)
        return Estimand(values[:, None], gradients, design_rows)


def build_ones(design: Design) -> Design:
    """Return a column of ones for the rows of `design`."""
    row_count = design.row_count
    return Design.gather([make_ones(row_count)], row_count, design.threads)


class _SlopeAverages:
    """Mean derivatives of the probabilities. Arrays have the axes (output, column, logit)."""

    def __init__(self, prediction: Prediction, weights: Floats, constant_count: int) -> None:
        self._design, self._logits, self._weights = prediction.design, prediction.logits, weights
        self._family, self._layout = prediction.spec.family, prediction.spec.layout
        self._beta = self._layout.split_by_logit(prediction.coefficients.finite_values).T
        self._mean_jacobian = self._sum_jacobians(build_ones(self._design))
        self._constant_count = constant_count

    def compute(self, slopes: Slopes) -> tuple[Average, Floats]:
        direct = np.zeros((self._family.output_count, *self._beta.shape))
        indirect: Floats
        if slopes.is_constant:
            columns, _ = slopes.summands[0]
            rates, direct[:, columns] = self._beta[columns], self._mean_jacobian
        else:
            rates = np.zeros_like(self._logits.values)
            for columns, design in slopes.summands:
                rates += design.multiply(self._beta[columns])
                direct[:, columns] += self._sum_jacobians(design)
        values = np.einsum("ojl,jl->o", direct, self._beta)
        if slopes.offset is not None:  # It acts as a coefficient of 1 in every logit.
            rates += slopes.offset.get_column(0)[:, None]
            values += self._sum_jacobians(slopes.offset).sum(axis=(1, 2))
        if slopes.is_constant and (by_rate := self._gradients_by_rate) is not None:
            indirect = by_rate @ rates[0, : by_rate.shape[-1]]
        else:
            indirect = self._sum_jacobians(self._design, rates)
        average = Average(
            values,
            self._layout.merge_gradient(indirect + direct),
            ~self._mean_jacobian.any(axis=(1, 2)),
        )
        return average, self._layout.merge_gradient(direct)

    def _sum_jacobians(self, design: Design, rates: Floats | None = None) -> Floats:
        return self._family.sum_jacobians(self._logits, design, self._weights, rates)

    @cached_property
    def _gradients_by_rate(self) -> Floats | None:
        """The indirect gradients for a basis of constant rates, if fewer than the variables."""
        logit_count = self._family.logit_count
        basis = np.ones((1, logit_count)) if self._family.parallel else np.eye(logit_count)
        if len(basis) > self._constant_count:
            return None
        return np.stack([self._sum_jacobians(self._design, x[None]) for x in basis], axis=-1)
