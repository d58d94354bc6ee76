"""Maximum likelihood on a bootstrap sample, as a reweighting of the original rows.

It equals the public call on the repeated rows. Where it cannot prove that, it returns None, and the
caller makes that call.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from logitcore import _core, errors
from logitcore._utils.array_types import Floats
from logitcore._utils.task_context import enter_task_context
from logitcore.estimation.fit import fit
from logitcore.formula.expression import Basis, TrainingRows
from logitcore.formula.factors import FactorValue, NumericFactor
from logitcore.inference.maximum_likelihood import is_well_conditioned_optimum
from logitcore.model import Design, Likelihood, Model
from logitcore.model.response import Response
from logitcore.model.standardization import Standardization
from logitcore.studies.methods import Method
from logitcore.studies.rare_levels import LevelLimits, RareFactor, find_rare_factors
from logitcore.studies.refitting import Refit
from logitcore.studies.resampling import Split
from logitcore.studies.study_data import StudyData


@dataclass(frozen=True, eq=False)
class ReweightedFitter:
    data: StudyData
    model: Model  # of the original sample
    start: Floats
    rare_factors: list[RareFactor]
    stateful_factors: Mapping[str, NumericFactor]  # those with a knot, a scale or a summary
    fixed_values: Mapping[str, FactorValue]  # of the other factors, if any is stateful

    @classmethod
    def build(cls, data: StudyData, method: Method, threads: int) -> Self | None:
        """Return None unless `method` is plain maximum likelihood on a supported design."""
        encoder, all_rows = data.encoder, data.observations.all_rows
        stateful: dict[str, Any] = {
            name: x
            for name, x in encoder.factors.items()
            if x.expression and x.expression.has_state
        }
        if (
            method.call is not fit
            or data.random_encoders
            or not stateful.keys().isdisjoint(encoder.categorical_factors)
            or any(x.has_state for x in encoder.offset_terms)
            or (encoder.imputation and encoder.imputation.indicated_variables)
        ):
            return None
        X, y, options = data.select_training(Split(all_rows, all_rows, False), {})
        with enter_task_context(threads, np.random.SeedSequence(0)), errors.collect_warnings():
            model = Model.build(X, y, options)  # type: ignore[arg-type]
            names = encoder.factors.keys() - stateful.keys() if stateful else ()
            values = {x: encoder.factors[x].compute_value(data.variables) for x in names}
        weights = data.observations.compute_weighted_counts(all_rows)
        rare_factors = find_rare_factors(data, model, weights)
        if (limits := LevelLimits.find(rare_factors, weights)) is None:
            return None
        likelihood = model.likelihood
        start = _maximize_reweighted(
            likelihood, limits.weights, likelihood.compute_initial_point(), threads
        )
        return None if start is None else cls(data, model, start, rare_factors, stateful, values)

    def fit_and_predict(self, split: Split, weights: Floats, threads: int) -> Refit | None:
        """Fit the non-event and event `weights` that `split` gives each original row."""
        rows, handled = split.training.rows, {x.name for x in self.rare_factors}
        if not handled.issuperset(self.data.list_incomplete_factors(rows)):
            return None
        limits = LevelLimits.find(self.rare_factors, weights)
        if (
            limits is None
            or (likelihood := self._build_likelihood(split, weights, threads)) is None
        ):
            return None
        if (point := _maximize_reweighted(likelihood, limits.weights, self.start, threads)) is None:
            return None
        risks = likelihood.family.link.inverse(limits.compute_linear_predictor(likelihood, point))
        return Refit(risks, Counter(limits.problems), None)

    def _build_likelihood(self, split: Split, weights: Floats, threads: int) -> Likelihood | None:
        """Fit the stateful factors to the sample, and encode the original rows with them."""
        model, encoder, values = self.model, self.data.encoder, dict(self.fixed_values)
        if not self.stateful_factors:
            return model.likelihood
        training = TrainingRows(
            split.training.rows, model.data.index, self._compute_frequencies(split, weights)
        )
        try:
            with enter_task_context(threads, np.random.SeedSequence(0)):
                for name, factor in self.stateful_factors.items():
                    assert factor.expression is not None
                    value = factor.expression.evaluate_refitted(self.data.variables, training)
                    if _count_columns(value) != len(factor.coding.full):
                        return None
                    values[name] = factor.select_parts(value)
            blocks = encoder.block_plan.build_blocks(values, len(weights))
            source = Design.view(blocks, len(weights), threads)
            is_compressed = None if model.compressed is None else model.compressed.mask
            columns = Standardization(
                source, None, is_compressed, encoder, model.response.frequencies
            )
        except errors.DataError:
            return None
        return replace(
            model.likelihood,
            design=columns.design,
            design_max_abs=columns.column_max_abs,
            design_rounding_errors=np.maximum(
                columns.rounding_errors, model.likelihood.design_rounding_errors
            ),
        )

    def _compute_frequencies(self, split: Split, weights: Floats) -> Floats | None:
        """Return the frequencies of the sample's rows, as `prepare_dataset` would compute them."""
        response, rows = self.model.response, split.training.rows
        if split.is_divided:
            return np.asarray(weights[rows, 0] + weights[rows, 1])
        if response.frequencies is None:
            return None
        if self.model.data.has_sampling_weights:
            return np.asarray(response.frequencies[rows] / response.frequency_weights[rows].mean())
        return response.frequencies[rows]


def _count_columns(value: object) -> int:
    return len(value.columns) if isinstance(value, Basis) else 1


def _maximize_reweighted(
    likelihood: Likelihood, weights: Floats, start: Floats, threads: int
) -> Floats | None:
    """Return None unless the maximum is finite and unique."""
    likelihood = replace(
        likelihood,
        design=replace(likelihood.design, threads=threads),
        response=Response(weights[:, 1].copy(), weights[:, 0] + weights[:, 1], None),
    )
    search = _core.maximize(likelihood.native, None, start, threads)
    return search.point if is_well_conditioned_optimum(search, likelihood) else None
