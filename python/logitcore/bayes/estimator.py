"""Estimands of a posterior, with a value for each draw."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import override

import numpy as np
import pandas as pd

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.progress import ProgressCallback, progress_bar
from logitcore.bayes.summary import PosteriorSummary, compute_tail_probabilities
from logitcore.inference.delta_method import build_ones
from logitcore.inference.estimand import Estimand, Estimator, Slopes, WeightedRows
from logitcore.model import Design


class PosteriorEstimator(Estimator):
    def __init__(self, summary: PosteriorSummary) -> None:
        self.spec, self._draws = summary.spec, summary.pooled_draws
        self._by_logit = self.spec.layout.split_by_logit(self._draws)  # (draw, logit, column)
        self._on_progress: ProgressCallback | None = None
        self._pass_count = 0

    @override
    def evaluate_contrasts(self, contrasts: Floats) -> Estimand:
        used = np.flatnonzero(contrasts.any(axis=0))
        return Estimand.from_draws(contrasts[:, used] @ self._draws[:, used].T)

    @override
    def average_probabilities(self, rows: WeightedRows) -> Estimand:
        transform = _core.PredictorTransform.probabilities(self.spec.family.native)
        rows = self._merge_equal_rows(rows)
        return Estimand.from_draws(self._average(rows, transform, build_ones(rows.design))[0])

    @override
    def average_slopes(self, rows: WeightedRows, variables: Sequence[Slopes]) -> list[Estimand]:
        """One pass serves all the variables."""
        family, draw_count = self.spec.family, len(self._draws)
        designs = [design for x in variables if not x.is_constant for _, design in x.summands]
        offsets = [x.offset for x in variables if x.offset is not None]
        rows = rows if designs else self._merge_equal_rows(rows)
        multipliers = Design.concatenate([build_ones(rows.design), *designs, *offsets])
        sums = self._average(rows, _core.PredictorTransform.slopes(family.native), multipliers)
        mean_jacobian, *others = sums.reshape(len(sums), family.output_count, -1, draw_count)
        jacobians, estimands = iter(others), []
        offset_jacobians = iter(others[len(others) - len(offsets) :])
        for summands, is_constant, offset in variables:
            values = np.zeros((family.output_count, draw_count))
            if offset is not None:
                values += next(offset_jacobians).sum(axis=1)
            for j in (j for columns, _ in summands for j in columns):
                jacobian = mean_jacobian if is_constant else next(jacobians)
                values += np.einsum("okd,dk->od", jacobian, self._by_logit[..., j])
            estimands.append(Estimand.from_draws(values))
        return estimands

    @override
    def summarize(
        self, estimand: Estimand, level: float, is_skewed: bool = False
    ) -> dict[str, Floats]:
        draws = estimand.values
        with np.errstate(invalid="ignore"):  # A ratio is infinite where a risk underflows.
            median, lower, upper = np.quantile(draws, [0.5, *compute_tail_probabilities(level)], 1)
            estimates, errors = median if is_skewed else draws.mean(axis=1), draws.std(axis=1)
        return {"estimate": estimates, "se": errors, "lower": lower, "upper": upper}

    @override
    @contextmanager
    def track_progress(self, pass_count: int) -> Iterator[None]:
        self._pass_count = 0
        with progress_bar(None, pass_count * len(self._draws), "Averaging") as self._on_progress:
            yield

    @cached_property
    def _column_scales(self) -> Floats:
        """The typical magnitude of each design column's coefficients."""
        return np.asarray(np.abs(self._by_logit).mean(axis=(0, 1)))

    def _merge_equal_rows(self, rows: WeightedRows) -> WeightedRows:
        """A table of factors has few distinct rows, and each costs a pass over the draws."""
        codes = code_equal_rows(rows.design, self._column_scales, rows.offset)
        if (count := codes.max() + 1) == len(codes):
            return rows
        representatives = np.empty(count, dtype=np.intp)
        representatives[codes] = np.arange(len(codes))
        return rows.select(representatives)._replace(weights=np.bincount(codes, rows.weights))

    def _start_pass(self) -> ProgressCallback | None:
        """Return the callback that takes the number of draws that one average has completed."""
        start, on_progress = self._pass_count * len(self._draws), self._on_progress
        self._pass_count += 1
        return on_progress and (lambda count: on_progress(start + count))

    def _average(
        self, rows: WeightedRows, transform: _core.PredictorTransform, multipliers: Design
    ) -> Floats:
        """Return the mean of each of `multipliers` times each output: (column, output, draw)."""
        return sum_outputs(rows, self._by_logit, transform, multipliers, self._start_pass())


def sum_outputs(
    rows: WeightedRows,
    by_logit: Floats,
    transform: _core.PredictorTransform,
    multipliers: Design,
    on_progress: ProgressCallback | None = None,
) -> Floats:
    """Return the weighted (column, output, draw) sums of `multipliers` times each output."""
    draws = rows.design.build_predictor_draws(rows.offset, by_logit, on_progress)
    sums = draws.compute_weighted_sums(transform, multipliers.native, rows.weights)
    return sums.reshape(multipliers.column_count, -1, len(by_logit), order="F")


def code_equal_rows(design: Design, scales: Floats, offset: Floats | None = None) -> Indices:
    """Give equal rows one code. A column whose entry of `scales` is 0 is ignored.

    Rows count as equal if two generic linear predictors, of about those scales, agree exactly.
    """
    multipliers = np.random.default_rng(0).uniform(1, 2, (len(scales), 2))
    predictors = design.multiply(scales[:, None] * multipliers)
    if offset is not None:
        predictors += offset[:, None]
    return pd.factorize(predictors[:, 0] + 1j * predictors[:, 1], use_na_sentinel=False)[0]
