"""The matched sets of a conditional model, and the options that are defined for them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore.data.rows import raise_for_rows
from logitcore.errors import DataError
from logitcore.formula import Dataset
from logitcore.model.families import Family
from logitcore.model.response import Response


@dataclass(frozen=True, eq=False)
class MatchedSets:
    """The sets that have both outcomes. The others add nothing to the conditional likelihood."""

    rows: Indices  # among the rows used, sorted by set
    offsets: Indices  # where each set starts in `rows`, followed by the length of that
    codes: Indices  # each set's code in `Dataset.strata`

    @classmethod
    def find_informative(cls, strata: Indices, response: Response) -> Self:
        events, totals = count_by_set(strata, response)
        codes = np.flatnonzero(is_informative := (events > 0) & (events < totals))
        if not len(codes):
            raise DataError(
                f"none of the {len(totals):,} sets in strata= has both an event and a non-event,"
                " so the conditional likelihood is constant"
            )
        rows = np.flatnonzero(is_informative[strata])
        if (strata[1:] < strata[:-1]).any():
            # Distinct keys need no stable sort, which takes several times as long.
            rows = np.sort(strata[rows] * len(strata) + rows) % len(strata)
        return cls(rows, np.append(0, np.bincount(strata)[codes].cumsum()), codes)

    @property
    def sizes(self) -> Indices:
        return np.diff(self.offsets)

    def select_rows(self, indices: Indices) -> Self:
        """Keep the ascending `indices` in `rows`, and drop the sets that lose all rows."""
        offsets = indices.searchsorted(self.offsets)
        return type(self)(self.rows[indices], np.unique(offsets), self.codes[np.diff(offsets) > 0])

    def sum_by_set(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.offsets[:-1])


def count_by_set(strata: Indices, response: Response) -> tuple[Floats, Floats]:
    """Return each set's numbers of events and of observations."""
    events = response.values if response.weights is None else response.values * response.weights
    return np.bincount(strata, events), np.bincount(strata, response.frequencies).astype(float)


def have_same_sets(first: Indices | None, second: Indices | None) -> bool:
    """Whether two values of `Dataset.strata`, whose codes are in order of first use, agree."""
    if first is None or second is None:
        return first is second
    return np.array_equal(first, second)


def describe_sets(strata: Indices, response: Response, sets: MatchedSets) -> dict[str, str]:
    """Return the report header's label-value pairs."""
    events, totals = (counts[sets.codes] for counts in count_by_set(strata, response))
    set_count, row_count = int(strata.max()) + 1 - len(sets.codes), len(strata) - len(sets.rows)

    def format_range(counts: Floats) -> str:
        return " to ".join(f"{x:.0f}" for x in np.unique([counts.min(), counts.max()]))

    sizes = f"events {format_range(events)}, non-events {format_range(totals - events)}"
    uninformative = f"{set_count}, with a single outcome value in their {row_count} rows"
    return {
        "Matched sets": f"{len(sets.codes)} informative (per set: {sizes})",
        "Uninformative sets": uninformative if set_count else "0",
    }


def collect_weight_notes(response: Response, sets: MatchedSets) -> Iterator[str]:
    """Yield a note if the weights could be meant as counts of whole sets."""
    if (weights := response.weights) is None or (weights == 1).all():
        return
    if np.array_equal(weights, np.repeat(weights[sets.offsets[:-1]], sets.sizes)):
        yield (
            "The weights are constant within each set. They repeat rows within their set; to"
            " repeat whole sets, repeat their rows under new strata labels."
        )


def check_strata_options(data: Dataset, family: Family) -> None:
    """Raise ValueError unless the conditional likelihood is defined for `data` and `family`."""
    if not family.is_binomial or family.link != "logit":
        raise ValueError(
            "strata= needs the binomial family with the logit link, for which conditioning"
            f" removes the sets' intercepts, not a {family} model"
        )
    if data.has_sampling_weights:
        raise ValueError(
            "sampling_weights= is not defined with strata=, as the conditional likelihood has no"
            " term per row to weight"
        )
    if data.cluster is not None:
        raise ValueError(
            "cluster= is not supported with strata=, as its estimators need a term per row;"
            " conditioning already accounts for the dependence within a set"
        )
    if data.weights is not None:
        message = (
            "strata= needs whole-number frequency weights, as it conditions on each set's number"
            " of events, but a weight is fractional"
        )
        raise_for_rows(np.flatnonzero(data.weights % 1), data.index, message)
    if not data.encoder.terms:
        raise DataError("the model has no columns: with strata= it has no intercept")
