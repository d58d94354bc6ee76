"""The rows whose outcomes are simulated: their design, observation counts and groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore._utils.memory import check_memory
from logitcore.data.rows import raise_for_rows
from logitcore.data.values import as_numbers
from logitcore.formula.grouping import UNSEEN_GROUP, Grouping
from logitcore.formula.random_terms import RandomTermEncoder
from logitcore.mixed.new_rows import encode_new_rows, read_new_table
from logitcore.model import Design, Model, ModelSpec
from logitcore.model.matched_sets import count_by_set

_MAX_COUNT = 2**53  # A double holds every whole number up to this one.


class GroupRows(NamedTuple):
    """A random term's rows. Codes from `known_count` on are new groups, whose effects are drawn."""

    codes: Indices
    known_count: int
    covariates: Floats


@dataclass(frozen=True, eq=False)
class SimulationRows:
    design: Design  # in the user's units
    offset: Floats | None
    counts: Floats | None  # each simulated row's observations; None means 1
    terms: Sequence[GroupRows]  # empty if the random effects are absent or zero
    strata: Indices | None = None
    set_events: Floats | None = None  # by code in `strata`
    sources: Indices | None = None  # each simulated row's index in `design`; None is the identity

    @classmethod
    def from_model(cls, model: Model, random_effects: str, expands_weights: bool) -> Self:
        """Return the rows used. With `expands_weights`, each is repeated by its frequency."""
        data, response = model.data, model.response
        if response.weights is not None:
            message = "outcomes are simulated for whole observations, but a weight is fractional"
            hint = "Pass the rows as new=, for one observation each"
            raise_for_rows(np.flatnonzero(response.weights % 1), data.index, message, hint)
        terms = [
            GroupRows(
                x.codes,
                x.encoder.grouping.level_count * (random_effects == "conditional"),
                x.covariates,
            )
            for x in data.random_terms
            if random_effects != "zero"
        ]
        counts, strata = response.frequencies, data.strata
        if counts is not None and not model.family.is_binomial and (counts == 1).all():
            counts = None
        events = None if strata is None else count_by_set(strata, response)[0]
        design = model.build_original_design().select_rows(None)
        rows = cls(design, data.offset, counts, terms, strata, events)
        if not expands_weights or (sources := list_source_rows(model)) is None:
            return rows
        strata = None if strata is None else strata[sources]
        trials = response.select_rows(sources).trials
        return replace(rows, counts=trials, strata=strata, sources=sources)

    @classmethod
    def from_new_rows(
        cls,
        spec: ModelSpec,
        new: object,
        design: Design,
        offset: Floats | None,
        *,
        trials: object,
        random_effects: str,
        unseen: str,
    ) -> Self:
        """`design` and `offset` are the encoding of `new`."""
        terms, counts = [], None
        if trials is not None:
            spec.family.require_binomial("trials=")
            counts = _read_trials(trials, spec, new, design.row_count)
        if spec.random_terms and random_effects != "zero":
            is_conditional = random_effects == "conditional"
            terms = [_code_groups(term, new, unseen, is_conditional) for term in spec.random_terms]
        return cls(design.select_rows(None), offset, counts, terms)

    @property
    def row_count(self) -> int:
        return self.design.row_count if self.sources is None else len(self.sources)

    @cached_property
    def is_missing(self) -> Mask:
        """A mask of the rows of `design` that have a missing input."""
        values = self.design.matvec(np.ones(self.design.column_count))
        parts = [self.offset, *[term.covariates.sum(axis=1) for term in self.terms]]
        parts += [self.counts] if self.sources is None else []
        return np.asarray(np.isnan(sum((x for x in parts if x is not None), values)))


def list_source_rows(model: Model) -> Indices | None:
    """Return each row's index, repeated by its whole-number frequency; None without weights."""
    if (weights := model.response.weights) is None or (weights == 1).all():
        return None
    subject = f"a row for each of {weights.sum():,.0f} observations"
    check_memory(
        8 * model.response.weight_sum, subject, "use simulate_outcomes(), which returns counts"
    )
    return np.arange(len(weights)).repeat(weights.astype(np.intp))


def _read_trials(trials: object, spec: ModelSpec, new: object, row_count: int) -> Floats:
    index: pd.Index
    if isinstance(trials, Real):
        counts, index = np.full(row_count, float(trials)), pd.RangeIndex(row_count)
    else:
        table = read_new_table(new, spec.encoder.array_names)
        name, values = table.read_argument(trials, "trials")
        counts, index = np.array(as_numbers(values, name)), table.index
    is_invalid = (counts < 0) | (counts > _MAX_COUNT) | (np.floor(counts) < counts)
    raise_for_rows(
        np.flatnonzero(is_invalid), index, "trials is not a whole number from 0 to 2**53"
    )
    return counts


def _code_groups(
    term: RandomTermEncoder, new: object, unseen: str, is_conditional: bool
) -> GroupRows:
    """New rows share a new group's effects if they share its label. Without labels, none do."""
    table, names = read_new_table(new, None), term.grouping.variables
    has_labels = is_conditional or all(name in table.index_by_name for name in names)
    [(codes, covariates)] = encode_new_rows([term], new, unseen, has_labels)
    if not has_labels:
        return GroupRows(np.arange(len(codes)), 0, covariates)
    codes, known_count = codes.copy(), term.grouping.level_count * is_conditional
    is_missing = np.isnan(covariates).any(axis=1)
    is_new = ~is_missing & ((codes == UNSEEN_GROUP) | (not is_conditional))
    if len(rows := np.flatnonzero(is_new)):
        codes[rows] = known_count + Grouping.fit(names, table.read_variables(names, names), rows)[1]
    codes[is_missing] = known_count
    return GroupRows(codes, known_count, covariates)
