"""Average marginal effects on the probability scale."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from logitcore._utils.memory import check_memory
from logitcore._utils.report import format_list
from logitcore.errors import EstimabilityWarning, warn
from logitcore.formula import Derivative, DiscreteChanges
from logitcore.formula.effects import Effect
from logitcore.inference.delta_method import build_ones
from logitcore.inference.estimand import Estimand, Estimator, Slopes
from logitcore.inference.population import TrainingPopulation
from logitcore.model import Design


def compute_margins(
    estimator: Estimator, population: TrainingPopulation, level: float
) -> pd.DataFrame:
    """Tabulate an effect for each variable and output: the event, or each level in turn."""
    estimator.require_errors()
    effects, family = list(population.generate_effects()), estimator.spec.family
    labels = [label for effect in effects for label in effect.labels]
    index = pd.Index(labels)
    if not family.is_binomial:  # Ascending codes keep slicing fast for any label order.
        codes = np.indices((len(labels), family.output_count)).reshape(2, -1).tolist()
        index = pd.MultiIndex([labels, family.levels], codes, names=["variable", "level"])
    parameter_count = len(estimator.spec.names)
    subject = f"the gradients of {len(index):,} marginal effects"
    check_memory(5 * len(index) * parameter_count, subject, "merge levels")

    changes = [effect for effect in effects if isinstance(effect, DiscreteChanges)]
    pass_count = (len(changes) < len(effects)) + sum(len(x.level_labels) for x in changes)
    with estimator.track_progress(pass_count):
        parts = list(_generate_margins(estimator, population, effects))
    parts = parts or [estimator.evaluate_contrasts(np.empty((0, parameter_count)))]
    columns = estimator.summarize(Estimand.concatenate(parts), level)
    if estimator.has_undetermined_quantities and (is_nan := np.isnan(columns["se"])).any():
        warn(
            f"The data do not determine the margin of {format_list(list(index[is_nan].unique(0)))},"
            " or its standard error, which is therefore NaN.",
            EstimabilityWarning,
        )
    names = [name for name in ("estimate", "se", "p", "lower", "upper") if name in columns]
    values = np.column_stack([columns[name] for name in names])
    return pd.DataFrame(values, index, ["effect", *names[1:]])


def _generate_margins(
    estimator: Estimator, population: TrainingPopulation, effects: list[Effect]
) -> Iterator[Estimand]:
    ones = build_ones(population.design)

    def build_slopes(effect: Derivative) -> Slopes:
        summands = [
            (x.columns, ones if effect.is_constant else population.build_columns(x))
            for x in effect.summands
        ]
        if effect.offset_slopes is None:
            return Slopes(summands, effect.is_constant)
        offset = Design.gather([effect.offset_slopes], ones.row_count, ones.threads)
        return Slopes(summands, effect.is_constant, offset)

    def average_at_level(changes: DiscreteChanges, code: int) -> Estimand:
        rows = population.substitute_columns(changes.set_level(code))
        return estimator.average_probabilities(rows)

    variables = [build_slopes(effect) for effect in effects if isinstance(effect, Derivative)]
    slopes = iter(
        estimator.average_slopes(population.weighted_rows, variables) if variables else []
    )
    for effect in effects:
        if isinstance(effect, Derivative):
            yield next(slopes)
        else:
            reference = average_at_level(effect, effect.reference)
            yield from (average_at_level(effect, code) - reference for code in effect.codes)
