"""Coordinates in which a ridge is symmetric in the levels of a factor. See docs/comparing.md.

The squared norm of a term's coordinates is the smallest sum of squares of one effect per level,
or per cell, that gives the same model. It therefore depends on no reference level or contrast.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from logitcore._utils.array_types import Floats
from logitcore._utils.memory import check_memory
from logitcore.data.values import CategoricalColumn
from logitcore.formula import Encoder, Term
from logitcore.formula.factors import CategoricalFactor
from logitcore.formula.layout import ColumnSpec
from logitcore.model import Model, Scaling

_MIN_LEVEL_COUNT = 3


class _Signature(NamedTuple):
    """The numeric columns and the factors that a design column multiplies."""

    numeric_parts: frozenset[tuple[str, int]]
    factor_names: frozenset[str]

    def contains(self, other: _Signature) -> bool:
        return self.numeric_parts == other.numeric_parts and self.factor_names >= other.factor_names


def find_centred_terms(model: Model) -> list[Term]:
    """Return the main effects whose standardised coefficients are contrasts with the first level.

    With an unpenalised intercept, a ridge on them needs no basis, whose size is quadratic.
    """
    encoder, factors = model.data.encoder, model.data.encoder.categorical_factors
    if not (factors and encoder.has_intercept and model.family.is_binomial):
        return []
    scales = _compute_standardized_scales(model)

    def is_centred(term: Term) -> bool:
        (name, part), *other_parts = encoder.layout.column_specs[term.columns[0]]
        if other_parts or name not in factors or factors[name].contrasts is not None:
            return False
        is_reduced = _MIN_LEVEL_COUNT <= len(factors[name].levels) == part == len(term.columns) + 1
        return is_reduced and bool((scales[list(term.columns)] == 1).all())

    return [term for term in encoder.terms if term.columns and is_centred(term)]


def build_symmetric_basis(model: Model, skipped_terms: Collection[Term] = ()) -> Scaling | None:
    """Return the triangular map from the stored coefficients, or None if it is the identity."""
    if (basis := _build_column_basis(model, skipped_terms)) is None:
        return model.standardized_basis
    if model.standardized_column_basis is not None:
        basis = basis.compose(model.standardized_column_basis)
    return model.likelihood.layout.expand_scaling(basis)


def _build_column_basis(model: Model, skipped_terms: Collection[Term]) -> Scaling | None:
    """Return the map from the columns' standardised coefficients, or None if it is the identity."""
    encoder = model.data.encoder
    if not (factors := encoder.categorical_factors):
        return None
    skipped_names = {term.name for term in skipped_terms}
    terms = [term for term in encoder.terms if term.name not in skipped_names]
    coded_factors = {
        (j, name)
        for term in terms
        for j in term.columns
        for name, part in encoder.layout.column_specs[j]
        if name in factors and _MIN_LEVEL_COUNT <= len(factors[name].levels) <= part
    }
    if not (coded_columns := {j for j, _ in coded_factors}):
        return None

    signatures = [_get_signature(spec, factors) for spec in encoder.layout.column_specs]
    _check_lower_terms(encoder, signatures, coded_factors)
    groups = list(_group_columns(terms, signatures))
    # Without an intercept, the first term of factors alone has an indicator for every cell.
    indicator_groups = (columns for signature, columns in groups if not signature.numeric_parts)
    constant_columns = [0] if encoder.has_intercept else next(indicator_groups, [])
    groups = [group for group in groups if not coded_columns.isdisjoint(group[1])]
    dense_row_indices = sorted({*constant_columns, *(j for _, columns in groups for j in columns)})
    basis = Scaling.from_diagonal(np.ones(len(signatures)), dense_row_indices)

    def set_block(rows: list[int], columns: list[int], values: Floats) -> None:
        basis.dense_rows[np.ix_(basis.dense_row_indices.searchsorted(rows), columns)] = values

    scales = _compute_standardized_scales(model)
    for signature, columns in groups:
        lower_columns = {j for j, x in enumerate(signatures) if signature.contains(x)} - {*columns}
        cell_factor, cell_count = _factorize_cell_metric(encoder, signature, columns, lower_columns)
        block = cell_factor * scales[columns]
        means, gram = _compute_standardized_moments(model, columns)
        if len(signature.numeric_parts) + len(signature.factor_names) > 1:
            # Scale the cell indicators to a mean variance of 1, as for other product columns.
            covariance, inverse = gram - np.outer(means, means), np.linalg.inv(block)
            block *= np.sqrt((inverse * (covariance @ inverse)).sum() / cell_count) or 1
        set_block(columns, columns, block)
        # The constant refers to the mean row, not the reference level.
        set_block(constant_columns, columns, means)
    basis.diagonal[dense_row_indices] = basis.dense_rows[:, dense_row_indices].diagonal()
    return basis


def _compute_standardized_scales(model: Model) -> Floats:
    """Return the diagonal of the map from standardised to original column coefficients."""
    scales, basis = model.column_scaling.diagonal, model.standardized_column_basis
    return scales if basis is None else scales / basis.diagonal


def _compute_standardized_moments(model: Model, columns: list[int]) -> tuple[Floats, Floats]:
    """Return the inliers' means of the standardised `columns`, and of their products."""
    if (basis := model.standardized_column_basis) is None:
        return model.compute_inlier_moments(columns)
    sources = sorted({*columns, *basis.dense_row_indices.tolist()})
    combinations = basis.select(sources).invert().to_matrix()[:, np.searchsorted(sources, columns)]
    means, gram = model.compute_inlier_moments(sources)
    return means @ combinations, combinations.T @ gram @ combinations


def _get_signature(column_spec: ColumnSpec, factors: dict[str, CategoricalFactor]) -> _Signature:
    numeric_parts = frozenset(part for part in column_spec if part[0] not in factors)
    return _Signature(numeric_parts, frozenset(name for name, _ in column_spec if name in factors))


def _check_lower_terms(
    encoder: Encoder, signatures: list[_Signature], coded_factors: set[tuple[int, str]]
) -> None:
    """Raise ValueError if no lower-order term or constant absorbs a reference level's effect."""
    known = {*signatures, _Signature(frozenset(), frozenset())}
    for j, name in sorted(coded_factors):
        if signatures[j]._replace(factor_names=signatures[j].factor_names - {name}) not in known:
            missing = ":".join(k for k, _ in encoder.layout.column_specs[j] if k != name)
            raise ValueError(
                f"a ridge that is symmetric in the levels of {name!r} in {encoder.names[j]!r}"
                f" requires the term {missing!r}; add it, which keeps the same column space"
            )


def _group_columns(
    terms: list[Term], signatures: list[_Signature]
) -> Iterator[tuple[_Signature, list[int]]]:
    """Yield each term's columns, grouped by its largest signature that contains their own."""
    for term in terms:
        distinct = dict.fromkeys(signatures[j] for j in term.columns)
        largest_first = sorted(distinct, key=lambda signature: -len(signature.factor_names))
        groups = defaultdict(list)
        for j in term.columns:
            groups[next(s for s in largest_first if s.contains(signatures[j]))].append(j)
        yield from groups.items()


def _factorize_cell_metric(
    encoder: Encoder, signature: _Signature, columns: list[int], lower_columns: set[int]
) -> tuple[Floats, int]:
    """Return an upper triangular R, and the number of cells.

    |R b| is the norm of the cell effects of the coefficients b, after the constant and the
    lower-order columns are projected out.
    """
    names, factors = sorted(signature.factor_names), encoder.categorical_factors
    cell_count = math.prod(len(factors[name].levels) for name in names)
    check_memory(
        4.0 * cell_count * (len(columns) + len(lower_columns)),
        f"a ridge that is symmetric in the {cell_count:,} cells of {':'.join(names)}",
        "merge levels, or drop interactions",
    )
    codes = np.indices([len(factors[name].levels) for name in names]).reshape(len(names), -1)
    parts = {
        name: factors[name].make_column_getter(CategoricalColumn(row, factors[name].levels))
        for name, row in zip(names, codes, strict=True)
    }

    def evaluate_cells(indices: list[int]) -> Floats:
        values = np.ones((cell_count, len(indices)))
        for column, j in zip(values.T, indices, strict=True):
            for name, part in encoder.layout.column_specs[j]:
                column *= parts[name](part) if name in parts else 1
        return values

    lower = np.column_stack([np.ones(cell_count), evaluate_cells(sorted(lower_columns))])
    effects = evaluate_cells(columns)
    effects -= lower @ np.linalg.lstsq(lower, effects)[0]
    return np.linalg.cholesky(effects.T @ effects, upper=True), cell_count
