"""Estimands of a posterior with random effects, over which its probabilities are integrated."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import override

import numpy as np
from scipy import special

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore.bayes.estimator import PosteriorEstimator, code_equal_rows, sum_outputs
from logitcore.bayes.mixed_predictive import VALUES_PER_BATCH
from logitcore.bayes.mixed_summary import MixedPosteriorSummary
from logitcore.inference.delta_method import build_ones
from logitcore.inference.estimand import Estimand, Slopes, WeightedRows
from logitcore.mixed.mixture import NormalMixture, stack_factors
from logitcore.model import Design, Logits
from logitcore.model.links import Link

_NODE_COUNTS = (4, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64)
# The error of a probability and of its slope, under the draw with the largest variance.
_QUADRATURE_TOLERANCE = 1e-6
# With fewer rows per distinct variance, integrating each row separately is faster.
_MIN_ROWS_PER_VARIANCE = 16


class MixedPosteriorEstimator(PosteriorEstimator):
    """Where rows share their random covariates, each quadrature node is an ordinary posterior with
    a shifted intercept. Otherwise `NormalMixture` integrates each row under each draw.

    Arrays have the axes (row or column, draw, logit or effect).
    """

    def __init__(self, summary: MixedPosteriorSummary) -> None:
        super().__init__(summary)
        factors = [term.factors.transpose(1, 2, 0) for term in summary.terms]
        self._factors = stack_factors(self.spec, factors).swapaxes(1, 2)
        self._factor_scales = np.abs(self._factors).mean(axis=(1, 2))
        appended_count = len(self._factors) - self._by_logit.shape[2]
        self._by_logit = np.pad(self._by_logit, [(0, 0), (0, 0), (0, appended_count)])
        self._coefficients = self._by_logit.transpose(2, 0, 1)

    @override
    def average_probabilities(self, rows: WeightedRows) -> Estimand:
        if self._has_few_variances(rows):
            return super().average_probabilities(rows)
        rows = self._merge_equal_rows(rows)
        batches = [
            mixture.convert_to_probabilities(_average_rows(rows, mixture.compute_derivatives(0)[0]))
            for _, mixture, _ in self._generate_batches(rows)
        ]
        return Estimand.from_draws(np.concatenate(batches).T)

    @override
    def average_slopes(self, rows: WeightedRows, variables: Sequence[Slopes]) -> list[Estimand]:
        """The derivative of a curve by the variance is half its second derivative by the logit."""
        changed = [j for x in variables for columns, _ in x.summands for j in columns]
        if not self._factor_scales[changed].any() and self._has_few_variances(rows):
            return super().average_slopes(rows, variables)
        values = np.zeros((len(variables), len(self._draws), self.spec.family.output_count))
        for draws, mixture, loadings in self._generate_batches(rows):
            _, first, second = mixture.compute_derivatives(2)
            for by_draw, slopes in zip(values, variables, strict=True):
                curves = np.zeros_like(first)
                if slopes.offset is not None:
                    rates = slopes.offset.get_column(0).repeat(draws.stop - draws.start)
                    curves += first * rates[:, None]
                for columns, design in slopes.summands:
                    rates = _multiply_first_axis(design, self._coefficients[columns, draws, :1])
                    curves += first * rates.reshape(-1, 1)
                    if (factors := self._factors[columns, draws]).any():
                        half_rates = np.einsum(
                            "idb,idb->id", loadings, _multiply_first_axis(design, factors)
                        )
                        curves += second * half_rates.reshape(-1, 1)
                by_draw[draws] = _average_rows(rows, curves) @ mixture.output_map
        return [Estimand.from_draws(by_draw.T) for by_draw in values]

    @cached_property
    @override
    def _column_scales(self) -> Floats:
        return np.asarray(super()._column_scales + self._factor_scales)

    def _has_few_variances(self, rows: WeightedRows) -> bool:
        codes = code_equal_rows(rows.design, self._factor_scales)
        return bool(codes.max() * _MIN_ROWS_PER_VARIANCE < len(codes))

    @override
    def _average(
        self, rows: WeightedRows, transform: _core.PredictorTransform, multipliers: Design
    ) -> Floats:
        codes, on_progress = code_equal_rows(rows.design, self._factor_scales), self._start_pass()
        by_logit = np.pad(self._by_logit, [(0, 0), (0, 0), (0, 1)])  # The last column is the shift.
        rows = rows._replace(design=Design.concatenate([rows.design, build_ones(rows.design)]))
        total, completed_count = np.zeros(1), 0.0
        for code in range(codes.max() + 1):
            indices = np.flatnonzero(codes == code)
            subset = rows.select(indices)._replace(weights=rows.weights[indices])
            subset_multipliers = multipliers.select_rows(indices)
            covariates = rows.design.to_dense(indices[:1])[0, :-1]
            sds = np.linalg.norm(np.tensordot(covariates, self._factors, 1), axis=1)
            nodes, node_weights = _choose_quadrature(self.spec.family.link, float(sds.max()))
            for node, weight in zip(nodes, node_weights, strict=True):
                by_logit[..., -1] = node * sds[:, None]
                total = total + weight * sum_outputs(
                    subset, by_logit, transform, subset_multipliers
                )
                completed_count += len(sds) * len(indices) / (len(codes) * len(nodes))
                if on_progress:
                    on_progress(int(completed_count))
        return total

    def _generate_batches(
        self, rows: WeightedRows
    ) -> Iterator[tuple[slice, NormalMixture, Floats]]:
        """Yield some draws, the mixture of each row and draw, and the rows' loadings."""
        spec, design, on_progress = self.spec, rows.design, self._start_pass()
        batch_size = max(1, VALUES_PER_BATCH // (design.row_count * spec.family.logit_count))
        for start in range(0, len(self._draws), batch_size):
            draws = slice(start, min(start + batch_size, len(self._draws)))
            logits = _multiply_first_axis(design, self._coefficients[:, draws])
            loadings = _multiply_first_axis(design, self._factors[:, draws])
            if rows.offset is not None:
                logits = logits + rows.offset[:, None, None]
            sds = np.sqrt(np.einsum("idb,idb->id", loadings, loadings)).ravel()
            flat_logits = Logits(logits.reshape(len(sds), -1))
            yield draws, NormalMixture(spec.family, flat_logits, sds, spec.threads), loadings
            if on_progress:
                on_progress(draws.stop)


def _choose_quadrature(link: Link, sd: float) -> tuple[Floats, Floats]:
    """Return the standard normal nodes and weights of the shortest rule that is accurate at `sd`.

    That is a Gauss-Hermite rule or, for a large `sd`, the trapezoidal rule of `NormalMixture`.
    """
    means = np.linspace(-1, 1, 129) * (4 + 2 * sd)
    expected = _core.compute_mixture_moments(link.native, means, np.full_like(means, sd), 1, 1)
    for count in _NODE_COUNTS:
        nodes, weights = special.roots_hermitenorm(count)
        weights, logits = weights / weights.sum(), (means[:, None] + sd * nodes).ravel()
        moments = [link.inverse(logits, order).reshape(-1, count) @ weights for order in (0, 1)]
        if np.abs(np.transpose(moments) - expected).max() < _QUADRATURE_TOLERANCE:
            return nodes, weights
    nodes = np.linspace(-6.5, 6.5, max(_NODE_COUNTS[-1], int(26 * sd)))
    return nodes, special.softmax(-(nodes**2) / 2)


def _average_rows(rows: WeightedRows, curves: Floats) -> Floats:
    """Return the (draw, logit) means of `curves`, whose rows are pairs of a row and a draw."""
    by_row = curves.reshape(len(rows.weights), -1, curves.shape[-1])
    return np.asarray(np.einsum("i,idk->dk", rows.weights, by_row))


def _multiply_first_axis(design: Design, values: Floats) -> Floats:
    """Multiply by the first axis of `values`."""
    return design.multiply(values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
