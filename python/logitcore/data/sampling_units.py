"""The strata and sampling units of a survey design, counted over all rows of the table."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore._utils.report import format_values
from logitcore.data.factorization import remove_unused_codes
from logitcore.data.rows import is_missing, raise_for_rows
from logitcore.data.survey_design import DOMAIN_ARGUMENT, SurveyDesign
from logitcore.data.table import Table
from logitcore.data.text import code_groups
from logitcore.data.values import CategoricalColumn, Values, as_labels, as_numbers, take
from logitcore.errors import DataError


@dataclass(frozen=True, eq=False)
class SamplingUnits:
    """`strata` and `clusters` hold a code for each row that the model uses."""

    strata: Indices
    clusters: Indices | None  # nested in the strata; None if each row is a unit
    unit_counts: Indices  # by stratum, with the units that have no row in the model
    sampling_fractions: Floats | None  # by stratum; None for sampling with replacement
    has_domain: bool
    uses_design_df: bool

    @cached_property
    def design_df(self) -> int:
        """The number of units minus the number of strata, among those with a row in the model."""
        clusters = self.clusters
        unit_count = len(self.strata) if clusters is None else _count_distinct(clusters)
        return unit_count - _count_distinct(self.strata)

    def compute_residual_df(self, rank: int) -> int:
        return self.design_df + 1 - rank

    def compute_test_df(self, rank: int) -> int:
        return self.design_df if self.uses_design_df else self.compute_residual_df(rank)

    def compute_variance_scales(self) -> Floats:
        """Return each stratum's multiplier of the centred cross product of its units' totals."""
        scales = self.unit_counts / np.maximum(self.unit_counts - 1, 1)
        return scales if self.sampling_fractions is None else scales * (1 - self.sampling_fractions)

    def format_description(self) -> str:
        stratum_count = len(self.unit_counts)
        text = f"{self.unit_counts.sum()} {'rows' if self.clusters is None else 'clusters'}"
        text += f" in {stratum_count} strata" if stratum_count > 1 else " without strata"
        if self.sampling_fractions is None:
            text += ", sampled with replacement"
        else:
            text += ", with the finite population correction"
        return f"{text}; {self.design_df} design df" + " in the domain" * self.has_domain


def check_domain(name: str, values: Values, index: pd.Index) -> None:
    """Raise DataError unless `values` are booleans, or 0 and 1, and select a row."""
    subject = DOMAIN_ARGUMENT if name == DOMAIN_ARGUMENT else f"{DOMAIN_ARGUMENT} ({name!r})"
    hint = "Pass a comparison, such as data['age'] >= 18"
    if isinstance(values, CategoricalColumn) and not values.is_numeric:
        raise DataError(f"{subject} must be boolean, not {format_values(values.levels)}. {hint}")
    numbers = as_numbers(values, name)
    is_invalid = (numbers != 0) & (numbers != 1) & ~np.isnan(numbers)
    raise_for_rows(np.flatnonzero(is_invalid), index, f"{subject} is not boolean", hint)
    if not (numbers == 1).any():
        raise DataError(f"{subject} is true in no row")


def read_sampling_units(
    survey: SurveyDesign, table: Table, weights: Floats | None, rows: Indices | None
) -> SamplingUnits:
    """Read the design of all rows of `table`, which have `weights`, and select `rows`."""
    arguments = {"strata": survey.strata, "cluster": survey.cluster}
    sizes = survey.population_size
    arguments["population_size"] = (
        np.full(len(table.index), float(sizes)) if isinstance(sizes, Real) else sizes
    )
    columns = {
        argument: table.read_argument(value, f"survey.{argument}")[::-1]
        for argument, value in arguments.items()
        if value is not None
    }
    index = table.index
    if (is_unlabelled := _find_unlabelled_rows(columns, weights, index)).any():
        kept_rows = np.flatnonzero(~is_unlabelled)
        columns = {key: (values[kept_rows], name) for key, (values, name) in columns.items()}
        index, rows = index.take(kept_rows), None if rows is None else kept_rows.searchsorted(rows)

    strata = np.zeros(len(index), dtype=np.intp)
    if "strata" in columns:
        strata = _code_labels(*columns["strata"])
    clusters, stratum_by_unit = None, strata
    if "cluster" in columns:
        labels = _code_labels(*columns["cluster"])
        clusters = remove_unused_codes(strata * (labels.max() + 1) + labels)
        stratum_by_unit = find_group_strata(clusters, strata)
    unit_counts = np.bincount(stratum_by_unit)

    def raise_for_strata(is_invalid: Mask, problem: str, hint: str) -> None:
        if not is_invalid.any():
            return
        subject = "the sample"
        if "strata" in columns:
            values, name = columns["strata"]
            invalid = as_labels(values[np.flatnonzero(is_invalid[strata])]).find_present_levels()
            subject = "stratum" if len(invalid) == 1 else "each of the strata"
            subject += f" {format_values(invalid)} of {name!r}"
        raise DataError(f"{subject} has {problem}. {hint}")

    fractions, is_single = None, unit_counts == 1
    if "population_size" in columns:
        row_sizes = as_numbers(*columns["population_size"])
        stratum_sizes = np.empty(len(unit_counts))
        stratum_sizes[strata] = row_sizes
        hint = "Pass the number of sampling units in the stratum's population, not a fraction"
        varies = np.bincount(strata, row_sizes != stratum_sizes[strata]) > 0
        raise_for_strata(varies, "more than one population_size", hint)
        problem = "a population_size below its number of sampled units"
        raise_for_strata(stratum_sizes < unit_counts, problem, hint)
        if isinstance(sizes, Real) and len(unit_counts) > 1:
            raise DataError(
                f"with strata, population_size={sizes} could be the total or each stratum's size."
                " Pass a column with the size of each row's stratum"
            )
        fractions = unit_counts / stratum_sizes
        is_single &= fractions < 1
    raise_for_strata(
        is_single,
        "only one sampling unit, so its variance cannot be estimated",
        "Merge it with a similar stratum, or give it a population_size of 1 if it was sampled with"
        " certainty. To analyse a subpopulation, keep all rows and pass domain=",
    )
    return SamplingUnits(
        take(strata, rows),
        None if clusters is None else take(clusters, rows),
        unit_counts,
        fractions,
        has_domain=survey.domain is not None,
        uses_design_df=survey.df == "design",
    )


def find_group_strata(groups: Indices, strata: Indices) -> Indices:
    """Return the stratum of each group, given both codes of each row."""
    group_strata = np.empty(groups.max() + 1, dtype=np.intp)
    group_strata[groups] = strata
    return group_strata


def _code_labels(values: Values, name: str) -> Indices:
    if isinstance(values, np.ndarray) and values.dtype.kind == "i" and values.min() >= 0:
        return remove_unused_codes(values.astype(np.intp))  # This is faster than hashing.
    return code_groups(values, name)


def _find_unlabelled_rows(
    columns: dict[str, tuple[Values, str]], weights: Floats | None, index: pd.Index
) -> Mask:
    """Return the rows that belong to no unit. Raise DataError if one has a positive weight."""
    is_unlabelled = np.zeros(len(index), dtype=bool)
    for argument, (values, name) in columns.items():
        if not (is_absent := is_missing(values)).any():
            continue
        subject = name if name == f"survey.{argument}" else f"survey.{argument} ({name!r})"
        rows = np.flatnonzero(is_absent if weights is None else is_absent & (weights > 0))
        raise_for_rows(rows, index, f"{subject} is missing", "Every sampled row needs a value")
        is_unlabelled |= is_absent
    return is_unlabelled


def _count_distinct(codes: Indices) -> int:
    return int(np.count_nonzero(np.bincount(codes)))
