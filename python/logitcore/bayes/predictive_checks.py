"""Statistics of the observed outcomes, and of replicates from the predictive distribution."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from logitcore._utils.array_types import Floats
from logitcore.bayes.check_groups import RowGroups, bin_values
from logitcore.bayes.simulation import OutcomeSimulator
from logitcore.model import Logits, Model

type Statistic = Callable[[Floats], object]


class CheckSeries(NamedTuple):
    groups: RowGroups
    observed: Floats  # by group
    replicated: Floats  # by replicate and group


@dataclass(frozen=True, eq=False)
class PredictiveCheck:
    """It holds one batch of simulated outcomes at a time."""

    model: Model
    simulator: OutcomeSimulator
    replicate_count: int
    seed: int | None

    @property
    def frequencies(self) -> Floats:
        response = self.model.response
        return response.trial_counts * response.frequency_weights

    def bin_predictions(self, bin_count: int) -> list[RowGroups]:
        """Bin the rows by each output's probability, or by their log odds within a matched set.

        These are at the mean of the fixed effects. The random effects are omitted, because bins
        that depend on each group's own outcomes would make a correct model appear to misfit.
        """
        summary, rows, frequencies = self.simulator.summary, self.simulator.rows, self.frequencies
        logits = rows.design.multiply(summary.spec.layout.split_by_logit(summary.compute_means()).T)
        if rows.offset is not None:
            logits += rows.offset[:, None]
        if (strata := self.model.data.strata) is None:
            values = self.model.family.compute_probabilities(Logits(logits))
        else:
            means = np.bincount(strata, logits[:, 0] * frequencies) / np.bincount(
                strata, frequencies
            )
            values = logits - means[strata, None]
        return [bin_values(column, frequencies, bin_count) for column in values.T]

    def compare_proportions(self, groups: Sequence[RowGroups]) -> list[CheckSeries]:
        """Return the proportion of events, or of each level, in that output's `groups`."""
        response, family = self.model.response, self.model.family
        orders = [x.codes.argsort(kind="stable") for x in groups]
        starts = [np.bincount(x.codes).cumsum() - np.bincount(x.codes) for x in groups]

        def count_by_group(outcomes: NDArray[Any]) -> Iterator[Floats]:
            for k, (order, indices) in enumerate(zip(orders, starts, strict=True)):
                counts = outcomes
                if not family.is_binomial:
                    counts = outcomes[..., k] if outcomes.ndim == 3 else outcomes == k
                yield np.add.reduceat(counts.take(order, axis=1), indices, axis=1, dtype=float)

        observed: Floats = response.values * response.frequency_weights
        if not family.is_binomial:
            is_level = response.values[:, None] == np.arange(family.output_count)
            observed = is_level * response.frequency_weights[:, None]
        batches = [list(count_by_group(observed[None]))]
        batches += [list(count_by_group(x)) for x in self._generate_batches()]
        tables = [
            np.vstack(parts) / np.bincount(x.codes, self.frequencies)
            for x, parts in zip(groups, zip(*batches, strict=True), strict=True)
        ]
        return [
            CheckSeries(x, table[0], table[1:]) for x, table in zip(groups, tables, strict=True)
        ]

    def compare_statistic(self, statistic: Statistic, groups: RowGroups) -> CheckSeries:
        """Return `statistic` of each group's outcomes. The simulator must expand the weights."""
        codes, observed = groups.codes, self.model.response.values
        if (sources := self.simulator.rows.sources) is not None:
            codes, observed = codes[sources], observed[sources]
        row_lists = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])

        def evaluate_groups(outcomes: NDArray[Any]) -> list[float]:
            values = [statistic(outcomes.take(rows).astype(float)) for rows in row_lists]
            return list(map(_check_statistic_value, values))

        observed_values = np.array(evaluate_groups(observed))
        table = [evaluate_groups(x) for batch in self._generate_batches() for x in batch]
        return CheckSeries(groups, observed_values, np.array(table))

    def _generate_batches(self) -> Iterator[NDArray[Any]]:
        """The replicates use evenly spaced draws."""
        draw_count, count = len(self.simulator.summary.pooled_draws), self.replicate_count
        return self.simulator.generate_batches(np.arange(count) * draw_count // count, self.seed)


def _check_statistic_value(value: object) -> float:
    if not isinstance(value, Real | np.bool_) or not np.isfinite(float(value)):
        raise ValueError(f"statistic must return one finite number, not {value!r:.60}")
    return float(value)
