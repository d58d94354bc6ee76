"""The rows that an evaluation uses, read by the same rules as a model's data."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore._utils.report import Reportable
from logitcore.data.outcome import code_classes
from logitcore.data.rows import check_frequencies, select_rows
from logitcore.data.table import read_table, read_vector
from logitcore.data.values import Values, as_numbers, take
from logitcore.data.weights import WeightArgument
from logitcore.errors import DataError
from logitcore.evaluation.design_variance import SampleDesign
from logitcore.evaluation.linearization import SamplingUnits


@dataclass(frozen=True)
class Sample:
    """The complete rows of positive weight. Both outcomes occur."""

    is_event: Mask
    event: str
    columns: Mapping[str, Values]
    weights: Floats  # empty for unit weights
    units: SamplingUnits | None = None  # None unless the weights are sampling weights
    design: SampleDesign | None = None  # only under survey=, cluster= or a study's random terms

    @classmethod
    def read(
        cls, y: object, columns: Mapping[str, object], event: Hashable, *weight_arguments: object
    ) -> Self:
        """Read the arguments of a public function, its three weight keywords last."""
        weighting = WeightArgument.from_keywords(*weight_arguments)
        used, weights = read_complete_rows(y, columns, weighting)
        hint = (
            "The outcome comes first in the arguments. For a polytomous y, compare one level with"
            " the others, or pass one probability column per level to confusion()"
        )
        outcome = code_classes(used.pop("y"), "y", event, hint)
        units = SamplingUnits(weights, np.arange(len(weights))) if weighting.is_sampling else None
        return cls(outcome.values > 0, outcome.event, used, weights, units)

    @classmethod
    def from_totals(
        cls,
        totals: Floats,
        event: str,
        columns: Mapping[str, Floats],
        sampling_weights: Floats | None,
    ) -> Self:
        """Build an entry per row and outcome from `totals`, the non-event and event weights."""
        rows, outcomes = list_entries(totals)
        units = None if sampling_weights is None else SamplingUnits(sampling_weights, rows)
        entries = {name: values[rows] for name, values in columns.items()}
        return cls(outcomes == 1, event, entries, totals[rows, outcomes], units)

    def __getitem__(self, name: str) -> Floats:
        """Return the column `name` as floats. It must be numeric."""
        return np.ascontiguousarray(as_numbers(self.columns[name], name))

    def read_probabilities(self, name: str) -> Floats:
        """Return the column `name`, which must lie in [0, 1]."""
        risks = self[name]
        if (low := risks.min()) < 0 or risks.max() > 1:
            raise DataError(f"p must lie in [0, 1], but ranges from {low:g} to {risks.max():g}")
        return risks

    @property
    def nobs(self) -> float:
        if self.units is not None:
            return len(self.units)
        return float(self.weights.sum()) if self.weights.size else len(self.is_event)

    def get_metadata(self) -> tuple[str, float, bool]:
        """Return the fields of `Evaluation`."""
        return self.event, self.nobs, self.units is not None

    def count_outcomes(self) -> tuple[float, float]:
        """Count the non-events and events, using frequency weights but not sampling weights."""
        if self.units is None and self.weights.size:
            non_events, events = np.bincount(self.is_event, self.weights, 2)
            return float(non_events), float(events)
        event_count = int(np.count_nonzero(self.is_event))
        return len(self.is_event) - event_count, event_count

    def estimate_design_effects(self, groups: Indices, rates: Floats | None = None) -> Floats:
        """See `SamplingUnits.estimate_design_effects`. Independent observations give 1."""
        arguments = self.is_event, self.weights, groups
        observed_effects: Floats = np.ones(groups.max() + 1)
        effects = observed_effects
        if self.units is not None:
            effects = observed_effects = self.units.estimate_design_effects(*arguments)
            if rates is not None:
                effects = self.units.estimate_design_effects(*arguments, rates)
        if self.design is None:
            return effects
        return effects * self.design.estimate_variance_ratios(*arguments, observed_effects)


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Reportable):
    """The base class of the results for a binary outcome."""

    event: str
    nobs: float
    has_sampling_weights: bool

    def _build_header(self, fields: Mapping[str, str]) -> dict[str, str]:
        observations = format_observations(self.nobs, self.has_sampling_weights)
        return {"Event": self.event, "Observations": observations, **fields}


def list_entries(totals: Floats) -> tuple[Indices, Indices]:
    """Return the row and the outcome of each entry of `Sample.from_totals`."""
    return np.divmod(np.flatnonzero(totals), 2)


def format_observations(nobs: float, has_sampling_weights: bool) -> str:
    return f"{nobs:.15g}" + ", with sampling weights scaled to mean 1" * has_sampling_weights


def read_complete_rows(
    y: object, columns: Mapping[str, object], weighting: WeightArgument
) -> tuple[dict[str, Values], Floats]:
    """Return the vectors by name and the weights, without incomplete or zero-weight rows."""
    keyword, is_weighted = weighting.keyword, weighting.value is not None
    arguments = {"y": y, **columns} | ({keyword: weighting.value} if is_weighted else {})
    vectors, index = _read_aligned_vectors(arguments)
    is_excluded = None
    if is_weighted:
        is_excluded = check_frequencies(as_numbers(vectors[keyword], keyword), keyword, index)
    selection = select_rows(vectors, index, is_excluded)
    used = {name: take(values, selection.rows) for name, values in vectors.items()}
    weights: Floats = np.empty(0)
    if is_weighted:
        labels = index if selection.rows is None else index.take(selection.rows)
        weights = np.ascontiguousarray(as_numbers(used.pop(keyword), keyword))
        weights = weighting.check_values(weights, labels)
    selection.warn_if_rows_dropped(len(index))
    return used, weights


def _read_aligned_vectors(arguments: Mapping[str, object]) -> tuple[dict[str, Values], pd.Index]:
    """Return the vectors, which must match `y` in length and index, and their row labels."""
    for name, vector in arguments.items():
        if isinstance(vector, str):
            raise DataError(f"{name} must have one value per row, not the column name {vector!r}")
    length = len(read_vector(arguments["y"], "y"))
    if not length:
        raise DataError("y has no rows")
    table = read_table(np.empty((length, 0)), "y")
    vectors = {name: table.read_argument(vector, name)[1] for name, vector in arguments.items()}
    return vectors, table.index if table.vector_index is None else table.vector_index
