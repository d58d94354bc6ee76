"""Checks that the coefficients of several fits estimate the same parameters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.report import format_list
from logitcore.errors import DataError
from logitcore.formula import Encoder
from logitcore.formula.expression import Expression
from logitcore.inference.summary import FitSummary
from logitcore.model import Model, ModelSpec
from logitcore.model.matched_sets import have_same_sets

_BASIS_HINT = (
    "Fix these constants in the formula, as in ns(x, knots=[40, 60], lower_bound=20,"
    " upper_bound=80), poly(x, 2, raw=True) or I((x - 50) / 10)"
)
_ROWS_HINT = "Impute every variable of the model, and select rows by complete variables"
_PROBE_ROW_COUNT = 1000
# Two imputations share their observed values. Unrelated rows agree only by chance.
_MIN_EXCESS_AGREEMENT = 0.2


class RetainedRows(NamedTuple):
    """The rows of a fit that are in memory, which for a partitioned table can be a sample."""

    model: Model
    sample_indices: Indices  # equal partitions of two tables give the same table rows
    outcome_totals: Floats  # of the whole table
    is_whole_table: bool


def check_poolable(summary: FitSummary, label: str) -> None:
    """Raise DataError unless the fit, called `label`, has a finite maximum in each coefficient."""
    spec, coefficients = summary.spec, summary.coefficients
    if not summary.settings:
        raise DataError(f"{label} was saved by 0.1.0, which omits its method; refit the model")
    if names := format_list(spec.get_names_where(coefficients.separated)):
        raise DataError(
            f"{label} has no finite estimate of {names}, because of separation; merge levels, or"
            ' fit every imputation with penalty="firth"'
        )
    if names := format_list(spec.get_names_where(coefficients.aliased)):
        raise DataError(
            f"{label} has no estimate of {names}, because of aliasing, which changes the meaning of"
            " other coefficients; drop the term, or merge levels"
        )
    if not summary.converged:
        raise DataError(f"{label} did not converge")


def check_same_model(first: FitSummary, other: FitSummary, label: str) -> None:
    """Raise DataError, with the first difference, unless both have the same model and method."""
    actual = _describe_model(other)
    for subject, expected in _describe_model(first).items():
        if expected != actual.get(subject):
            hint = "Pool fits of one model to each completed data set"
            if subject == "terms" and (first.history or other.history):
                hint = "Stepwise selection differs by imputation, so fit one set of terms to all"
            if subject == "number of rows":
                hint = _ROWS_HINT
            raise DataError(
                f"fits[0] and {label} differ in their {subject}: {expected!r} and"
                f" {actual.get(subject)!r}. {hint}"
            )
    for term, other_term in zip(first.spec.random_terms, other.spec.random_terms, strict=True):
        if not term.grouping.labels.equals(other_term.grouping.labels):
            raise DataError(
                f"fits[0] and {label} differ in the labels of {term.group!r}, or in their order;"
                " give each group one label in all imputations"
            )
    for encoders in zip(*map(_list_encoders, (first.spec, other.spec)), strict=True):
        if name := next(_generate_unequal_factors(*encoders), None):
            raise DataError(
                f"{name} is computed with knots, centres or other statistics of each imputation,"
                f" so its coefficients differ in meaning between fits[0] and {label}. {_BASIS_HINT}"
            )
        if not _are_equal(*(x.imputation and x.imputation.fill_values for x in encoders)):
            raise DataError(
                f'fits[0] and {label} differ in the fill values of missing="indicator"; fit the'
                " completed data sets without it"
            )


def check_same_rows(first: Model, other: Model, label: str) -> None:
    """Raise DataError unless the models, which have equally many rows, have the same ones.

    Stacked imputations have disjoint row labels, so those are matched by position.
    """
    index, other_index = first.data.index, other.data.index
    is_shared = index.isin(other_index)
    if is_shared.all() and not index.equals(other_index):  # The rows are only reordered.
        return
    if is_shared.any() and not is_shared.all():
        raise DataError(f"fits[0] and {label} use different rows. {_ROWS_HINT}")
    rows = np.arange(len(index))
    if not _agree_by_position(first, rows, other, rows):
        raise _make_different_rows_error(label, "in the same order")
    for name in ("strata", "cluster"):
        if not have_same_sets(getattr(first.data, name), getattr(other.data, name)):
            raise DataError(f"fits[0] and {label} differ in their {name}=; pass the same groups")


def check_same_retained_rows(first: RetainedRows, other: RetainedRows, label: str) -> None:
    """Like `check_same_rows`, if a table is partitioned. It reads no partition.

    Labels do not identify such rows. Another order or other partitions give another sample, so
    statistics that depend on neither are accepted too.
    """
    rows, other_rows = first.sample_indices, other.sample_indices
    if len(rows) == len(other_rows) and _agree_by_position(
        first.model, rows, other.model, other_rows
    ):
        return
    is_same = _are_equal(first.outcome_totals, other.outcome_totals)
    if is_same and first.is_whole_table and other.is_whole_table:
        is_same = _have_permuted_column(first.model, other.model)
    if not is_same:
        raise _make_different_rows_error(label, "in the same order and partitions")


def build_pooled_spec(specs: Sequence[ModelSpec]) -> ModelSpec:
    """Return the common model, with each factor's level fractions averaged over `specs`."""
    if not (encoder := specs[0].encoder).categorical_factors:
        return specs[0]
    factors = dict(encoder.factors)
    for name, factor in encoder.categorical_factors.items():
        fractions: list[Any] = [x.encoder.categorical_factors[name].level_fractions for x in specs]
        factors[name] = replace(factor, level_fractions=np.mean(fractions, axis=0))
    return replace(specs[0], encoder=replace(encoder, factors=factors))


def _describe_model(summary: FitSummary) -> dict[str, object]:
    """Return the properties that must be equal. A cause precedes its consequences."""
    spec, encoder = summary.spec, summary.spec.encoder
    description: dict[str, object] = {
        "outcome": spec.outcome,
        "family": spec.family.name,
        "link": str(spec.family.link),
        "parallel=": spec.family.parallel,
        "event": spec.event,
        "outcome levels": list(spec.family.levels),
        "terms": spec.term_names,
        "random terms": [(x.grouping.variables, x.names) for x in spec.random_terms],
        "offset": encoder.describe_offset(),
        "factors": list(encoder.categorical_factors),
    }
    for name, factor in encoder.categorical_factors.items():
        description[f"reference level of {name}"] = encoder.reference_levels.get(name)
        description[f"levels of {name}"] = list(factor.levels)
    description |= {"coefficients": list(spec.names), "number of rows": spec.nobs}
    return description | dict(summary.settings)


def _list_encoders(spec: ModelSpec) -> list[Encoder]:
    return [spec.encoder, *(term.encoder for term in spec.random_terms)]


def _generate_unequal_factors(first: Encoder, other: Encoder) -> Iterator[str]:
    """Yield the names of the offsets and factors whose fitted state differs."""
    for term, other_term in zip(first.offset_terms, other.offset_terms, strict=True):
        if not _are_equal(_get_state(term), _get_state(other_term)):
            yield term.name
    for name in first.factors:
        states = [
            (getattr(factor, "contrasts", None), _get_state(factor.expression))
            for factor in (first.factors[name], other.factors[name])
        ]
        if not _are_equal(*states):
            yield name


def _get_state(expression: Expression | None) -> object:
    return expression and (expression.summaries, expression.states)


def _are_equal(first: Any, other: Any) -> bool:
    """Compare nested containers of labels, and of numbers up to rounding error."""
    if isinstance(first, Mapping) and isinstance(other, Mapping):
        return first.keys() == other.keys() and all(_are_equal(first[k], other[k]) for k in first)
    if isinstance(first, tuple | list) and isinstance(other, tuple | list):
        return len(first) == len(other) and all(map(_are_equal, first, other, strict=True))
    first, other = np.asarray(first), np.asarray(other)
    if first.shape != other.shape or not first.dtype.kind == other.dtype.kind == "f":
        return np.array_equal(first, other)
    return np.allclose(first, other, rtol=1e-12, atol=0, equal_nan=True)


def _make_different_rows_error(label: str, condition: str) -> DataError:
    return DataError(
        f"fits[0] and {label} use different rows: no variable agrees between them, as the"
        f" observed values of two imputations do. Fit the same rows, {condition}"
    )


def _agree_by_position(first: Model, rows: Indices, other: Model, other_rows: Indices) -> bool:
    """Whether the outcome or a predictor agrees between `rows` and as many `other_rows`."""
    step = max(1, len(rows) // _PROBE_ROW_COUNT)
    probes = (first, rows[::step]), (other, other_rows[::step])
    outcomes = [model.response.values[indices, None] for model, indices in probes]
    return _have_shared_values(*outcomes) or _have_shared_values(*starmap(_copy_predictors, probes))


def _have_permuted_column(first: Model, other: Model) -> bool:
    """Whether a predictor has the same values in both models, in any order."""
    designs = first.build_original_design(), other.build_original_design()
    for j in range(designs[0].column_count):
        values, other_values = (np.sort(design.get_column(j)) for design in designs)
        if (spread := np.ptp(values)) and np.abs(values - other_values).max() <= 1e-9 * spread:
            return True
    return False


def _copy_predictors(model: Model, rows: Indices) -> Floats:
    return model.build_original_design().to_dense(rows)


def _have_shared_values(first: Floats, other: Floats) -> bool:
    """Whether a column agrees in more rows than it does after a shuffle of `other`."""
    if np.array_equal(first, other):
        return True
    shuffled = other[np.random.default_rng(0).permutation(len(other))]
    tolerances = 1e-9 * np.abs(first).max(axis=0)
    mismatches, chance_mismatches = (
        np.count_nonzero(np.abs(first - x) > tolerances, axis=0) for x in (other, shuffled)
    )
    # Three standard deviations of a count keep a chance agreement in a rare level from passing.
    excess = chance_mismatches - mismatches
    is_significant = (excess > 3 * np.sqrt(chance_mismatches)) | (len(first) < 100)
    return bool((is_significant & (excess > _MIN_EXCESS_AGREEMENT * chance_mismatches)).any())
