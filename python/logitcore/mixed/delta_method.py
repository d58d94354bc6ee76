"""Estimands of a mixed model's fit. Its probabilities are integrated over the random effects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore.inference.delta_method import Average, DeltaMethod
from logitcore.inference.estimand import Slopes, WeightedRows
from logitcore.inference.prediction import Prediction
from logitcore.mixed.mixture import NormalMixture, stack_factors
from logitcore.mixed.summary import TermEstimate
from logitcore.model import Design


@dataclass(frozen=True, eq=False)
class MixedDeltaMethod(DeltaMethod):
    """The gradient of an average continues with the change that the variance components add along
    each axis of the covariance factor.
    """

    terms: Sequence[TermEstimate]

    @override
    def _multiply_factor(self, gradients: Floats) -> Floats:
        by_coefficient, by_axis = np.hsplit(gradients, [len(self.spec.names)])
        changes = super()._multiply_factor(by_coefficient)
        return changes + by_axis if by_axis.shape[1] else changes

    @override
    def _predict(self, rows: WeightedRows) -> Prediction:
        fixed = rows.design.select_columns(range(self.spec.layout.column_count))
        return super()._predict(rows._replace(design=fixed))

    @override
    def _average_prediction(self, rows: WeightedRows, prediction: Prediction) -> Average:
        mixture, loadings = self._build_mixture(rows.design, prediction)
        curves, first, second = rows.weights[:, None] * mixture.compute_derivatives(2)
        by_coefficient = self._merge_gradient(mixture, rows.design.transpose_multiply(first))
        by_axis = self._convert_to_axes(mixture, _sum_products(rows.design, second, loadings))
        return Average(
            mixture.convert_to_probabilities(curves.sum(axis=0, keepdims=True))[0],
            np.hstack([by_coefficient, by_axis]),
            ~(first.any(axis=0) @ (mixture.output_map != 0)),
        )

    @override
    def _generate_slope_averages(
        self, rows: WeightedRows, prediction: Prediction, variables: Sequence[Slopes]
    ) -> Iterator[tuple[Average, Floats]]:
        """A slope is a curve's first derivative times that of the logit, plus its second
        derivative times half that of the variance.
        """
        design, layout = rows.design, self.spec.layout
        mixture, loadings = self._build_mixture(design, prediction)
        _, first, second = mixture.compute_derivatives(2)
        derivatives = first, second, *mixture.compute_higher_derivatives(second)
        first, second, third, fourth = rows.weights[:, None] * np.array(derivatives)
        is_at_boundary = ~(first.any(axis=0) @ (mixture.output_map != 0))
        beta = np.zeros((design.column_count, 1))
        beta[: layout.column_count, 0] = layout.split_by_logit(self.coefficients.finite_values)[0]
        for summands, _, offset in variables:
            rates = sum(x.multiply(beta[columns]) for columns, x in summands)
            if offset is not None:
                rates += offset.get_column(0)[:, None]
            loading_rates = sum(x.multiply(self._factor[columns]) for columns, x in summands)
            variance_rates = np.einsum("ib,ib->i", loadings, loading_rates)[:, None]
            indirect = design.transpose_multiply(second * rates + third * variance_rates)
            by_factor = _sum_products(design, third * rates + fourth * variance_rates, loadings)
            by_factor += _sum_products(design, second, np.asarray(loading_rates))
            direct = np.zeros_like(indirect)
            for columns, x in summands:
                direct[columns] += x.transpose_multiply(first)
                by_factor[:, columns] += _sum_products(x, second, loadings)
            values = (first * rates + second * variance_rates).sum(axis=0) @ mixture.output_map
            by_coefficient = self._merge_gradient(mixture, indirect + direct)
            gradients = np.hstack([by_coefficient, self._convert_to_axes(mixture, by_factor)])
            yield Average(values, gradients, is_at_boundary), self._merge_gradient(mixture, direct)

    @cached_property
    def _factor(self) -> Floats:
        return stack_factors(self.spec, [term.factor for term in self.terms])

    @cached_property
    def _factor_errors(self) -> Floats:
        return stack_factors(self.spec, [term.factor_errors for term in self.terms])

    def _build_mixture(self, design: Design, fixed: Prediction) -> tuple[NormalMixture, Floats]:
        loadings = design.multiply(self._factor)
        sds = np.linalg.norm(loadings, axis=1)
        return NormalMixture(self.spec.family, fixed.logits, sds, self.spec.threads), loadings

    def _merge_gradient(self, mixture: NormalMixture, by_curve: Floats) -> Floats:
        """Convert the curves' (column, logit) gradients to the outputs' gradients by parameter."""
        layout = self.spec.layout
        by_column = np.einsum("jk,ko->ojk", by_curve[: layout.column_count], mixture.output_map)
        return layout.merge_gradient(by_column)

    def _convert_to_axes(self, mixture: NormalMixture, by_factor: Floats) -> Floats:
        """Convert the curves' (logit, column, effect) gradients to the outputs' changes by axis."""
        return mixture.output_map.T @ np.tensordot(by_factor, self._factor_errors)


def _sum_products(design: Design, by_logit: Floats, loadings: Floats) -> Floats:
    """Return the (logit, column, effect) sums over rows of the products of the three."""
    return np.array([design.transpose_multiply(x[:, None] * loadings) for x in by_logit.T])
