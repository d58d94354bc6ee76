"""A model's penalty and bounds, in the coordinates of the core's solver.

A coordinate is the standardised coefficient of a penalised column in a predictor; a multinomial
model has a predictor per level. The user's coefficients are linear in the coordinates. A bound on
one that involves several, such as a contrast or the intercept, adds a slack coordinate, which a
constraint ties to that coefficient. See cpp/regularization/problem.hpp.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
lazy from scipy import sparse

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore._utils.progress import ProgressCallback
from logitcore._utils.report import format_list
from logitcore._utils.sparse import SparseRows, read_rows, write_rows
from logitcore.errors import AliasWarning, DataError, warn
from logitcore.inference.maximum_likelihood import maximize_likelihood
from logitcore.inference.regularization.bounds import Bounds
from logitcore.model import Model
from logitcore.model.penalized_columns import PenalizedColumns
from logitcore.model.size_limits import MAX_DENSE_COEFFICIENTS

# Tolerances of the optimality conditions on the standardised scale. Only a path on a design with
# many entries uses the second.
TOLERANCE, _LARGE_PATH_TOLERANCE = 1e-10, 1e-6
_MAX_SMALL_ENTRY_COUNT = 500_000
# A ridge has no strength at which its slopes are 0, so its path starts as at this ratio.
_MIN_GRID_L1_RATIO = 1e-3


class Solutions(NamedTuple):
    """Each field has a row or an entry per strength."""

    coordinates: SparseRows
    coefficients: SparseRows  # the model's parameters, in original units
    log_likelihoods: Floats
    selected_counts: Indices  # of the terms
    iteration_counts: Indices
    converged: Mask


class _BoundedCoordinates(NamedTuple):
    """Each of `parameters` is its coordinate times its scale."""

    parameters: Indices
    coordinates: Indices
    scales: Floats
    constraints: SparseRows


@dataclass(frozen=True, eq=False)
class PathProblem:
    model: Model
    columns: PenalizedColumns
    column_factors: Floats
    l1_ratio: float
    bounds: Bounds
    has_reference_level: bool  # whether the first predictor of a multinomial model is fixed at 0

    @classmethod
    def from_penalty(
        cls, model: Model, l1_ratio: float, factors: Mapping[str, float] | None, bounds: object
    ) -> Self:
        columns = PenalizedColumns.from_expanded_model(model)
        model = _release_factor_values(model)
        term_factors = np.append(np.ones(len(model.data.encoder.terms)), 0)
        for name, factor in (factors or {}).items():
            if (index := model.term_structure.find_term(name)) is None:
                raise ValueError(
                    f"factors= names {name!r}, which is not a term; the model has"
                    f" {format_list(model.spec.term_names)}"
                )
            term_factors[index] = factor
        limits = Bounds.from_argument(bounds, model.spec)
        return cls(model, columns, term_factors[columns.term_indices], l1_ratio, limits, False)

    @classmethod
    def from_bounds(cls, model: Model, bounds: object) -> Self:
        """Return the problem of maximum likelihood, to be solved at the strength 0."""
        columns, limits = (
            PenalizedColumns.from_model(model),
            Bounds.from_argument(bounds, model.spec),
        )
        factors = np.zeros(columns.design.column_count)
        return cls(_release_factor_values(model), columns, factors, 1, limits, True)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "native"}

    @property
    def predictor_count(self) -> int:
        return 1 if self.model.family.is_binomial else len(self.model.family.levels)

    @property
    def is_small(self) -> bool:
        return self.columns.design.native.entry_count <= _MAX_SMALL_ENTRY_COUNT

    @property
    def path_tolerance(self) -> float:
        has_constraints = self._bounded.constraints.shape[0] > 0
        return TOLERANCE if self.is_small or has_constraints else _LARGE_PATH_TOLERANCE

    @cached_property
    def native(self) -> _core.PathProblem:
        likelihood, family = self.model.likelihood, self.model.family
        response = likelihood.response
        weights, levels = response.frequency_weights[:, None], response.values
        if family.is_binomial:
            outcomes = np.array([response.trial_counts - response.values, response.values]).T
            weights, levels = outcomes * weights, np.empty(0)
        return _core.PathProblem(
            self.columns.design.native,
            self.columns.term_indices,
            likelihood.has_intercept,
            likelihood.offset,
            family.link.native,
            weights,
            levels,
            0 if family.is_binomial else self.predictor_count,
            self.l1_ratio,
            self._tabulate_coordinates(),
            write_rows(self._bounded.constraints),
        )

    def compute_strengths(self, count: int, min_ratio: float | None) -> Floats:
        """Return a geometric sequence from the strength at which no penalised slope is nonzero."""
        design, l1_ratio = self.columns.design, max(self.l1_ratio, _MIN_GRID_L1_RATIO)
        max_strength, *_ = self.native.solve([], TOLERANCE, design.threads, None)
        if min_ratio is None:
            min_ratio = 1e-4 if design.row_count > design.column_count else 1e-2
            min_ratio *= min(1, 10 * l1_ratio)  # The start is far above a ridge's useful range.
            # Only an outlier or a tiny factor puts it above the reciprocal of the typical factor.
            if (factors := self.column_factors[self.column_factors > 0]).size:
                min_ratio /= max(1, max_strength * float(np.median(factors)))
        # If no gradient exceeds the tolerance, every strength has the same solution.
        start = max_strength / l1_ratio if max_strength > TOLERANCE else 1
        return np.asarray(start * np.geomspace(1, min_ratio, count))

    def solve(
        self, strengths: Floats, tolerance: float, on_progress: ProgressCallback | None = None
    ) -> Solutions:
        """Solve at each of `strengths`, which may be in any order."""
        descending, order = np.unique(-strengths, return_inverse=True)
        threads = self.columns.design.threads
        _, table, statistics = self.native.solve(
            (-descending).tolist(), tolerance, threads, on_progress
        )
        coordinates = read_rows(table)[order]
        log_likelihoods, counts, iterations, converged = (np.array(x)[order] for x in statistics)
        coefficients = self._convert_coordinates(coordinates)
        return Solutions(coordinates, coefficients, log_likelihoods, counts, iterations, converged)

    def find_selected_terms(self, solutions: Solutions) -> list[int]:
        """Return the terms that have a nonzero coordinate in any of `solutions`."""
        indices = solutions.coordinates.indices
        columns = indices[indices < self._coefficient_map.shape[1]] % len(self.column_factors)
        terms = self.columns.term_indices[columns]
        return np.flatnonzero(np.bincount(terms[terms >= 0])).tolist()

    def check_finite_solution(self, solutions: Solutions, strengths: Floats) -> None:
        """Raise DataError if the unpenalised terms separate the outcome, within their bounds.

        Warn if they are aliased.
        """
        model, term_indices = self.model, self.columns.term_indices
        is_unpenalized = (self.column_factors == 0) | (strengths.min() == 0)
        terms = np.unique(term_indices[is_unpenalized & (term_indices >= 0)]).tolist()
        if not terms:
            return
        # A coefficient that has reached a bound, or lies between two, cannot diverge.
        values = solutions.coefficients[[int(strengths.argmin())]].toarray()[0]
        cannot_diverge = self.bounds.find_active(values)
        cannot_diverge |= np.isfinite(self.bounds.upper - self.bounds.lower)
        layout = model.spec.layout
        indices = np.array(model.term_structure.get_column_indices(terms))
        indices = indices[np.isin(layout.column[indices], layout.column[~cannot_diverge])]
        if not 0 < len(indices) <= MAX_DENSE_COEFFICIENTS:
            return
        estimate = maximize_likelihood(model.likelihood.select_parameters(indices.tolist()))
        if estimate.space is not None and (aliased := indices[estimate.space.aliased]).size:
            warn(
                f"{format_list([model.names[j] for j in aliased])} and other unpenalised columns"
                " are linearly dependent, so the division of their effect is arbitrary.",
                AliasWarning,
            )
        if estimate.separation is None:
            return
        is_diverging = estimate.to_full_basis(estimate.separation.direction) != 0
        is_slope = layout.column[indices] >= model.data.encoder.has_intercept
        if (is_diverging & is_slope & ~cannot_diverge[indices]).any():
            names = [model.data.encoder.terms[k].name for k in terms]
            raise DataError(
                f"the unpenalised terms ({format_list(names)}) separate the outcome, so the"
                " estimate is infinite; use a positive strength and positive penalty factors"
            )

    @cached_property
    def _coefficient_map(self) -> SparseRows:
        """The map from the coordinates without the slack ones to the model's parameters."""
        if (count := self.predictor_count) == 1:
            return self.columns.coefficient_map
        contrasts = np.eye(count)[1:]
        contrasts[:, 0] = 0 if self.has_reference_level else -1
        return sparse.kron(sparse.csr_array(contrasts), self.columns.coefficient_map, format="csr")

    @property
    def coefficient_factors(self) -> Floats:
        return np.tile(self.column_factors, self.predictor_count)

    @cached_property
    def _bounded(self) -> _BoundedCoordinates:
        parameters, width = np.flatnonzero(self.bounds.is_bounded), self._coefficient_map.shape[1]
        if not len(parameters):
            return _BoundedCoordinates(
                parameters, parameters, np.empty(0), sparse.csr_array((0, width))
            )
        rows = self._coefficient_map[parameters]
        rows.eliminate_zeros()
        starts = rows.indptr[:-1]
        needs_slack = (np.diff(rows.indptr) > 1) | (rows.data[starts] < 0)
        scales = np.hypot.reduceat(np.abs(rows.data), starts)
        coordinates = np.where(needs_slack, width + needs_slack.cumsum() - 1, rows.indices[starts])
        unit_rows = (sparse.diags_array(1 / scales) @ rows)[np.flatnonzero(needs_slack)]
        constraints = sparse.hstack(
            [unit_rows, -sparse.eye_array(unit_rows.shape[0])], format="csr"
        )
        return _BoundedCoordinates(parameters, coordinates, scales, constraints)

    def _tabulate_coordinates(self) -> Floats:
        """Return each coordinate's penalty factor, lower bound, upper bound and start."""
        parameters, coordinates, scales, constraints = self._bounded
        table = np.zeros((constraints.shape[1], 4), order="F")
        factors, lower, upper, start = table.T
        factors[: self._coefficient_map.shape[1]] = self.coefficient_factors
        lower[:], upper[:] = -np.inf, np.inf
        lower[coordinates] = self.bounds.lower[parameters] / scales
        upper[coordinates] = self.bounds.upper[parameters] / scales
        likelihood, width = self.model.likelihood, len(self.column_factors)
        if self.has_reference_level and self.predictor_count > 1:
            lower[:width] = upper[:width] = 0
        if likelihood.has_intercept:
            family = likelihood.family
            intercepts = family.compute_null_intercepts(likelihood.response, likelihood.offset)
            start[width * np.arange(self.predictor_count)[-len(intercepts) :]] = intercepts
        return table

    def _convert_coordinates(self, coordinates: SparseRows) -> SparseRows:
        """Return the model's parameters. Those at a bound equal it exactly."""
        width = self._coefficient_map.shape[1]
        coefficients: SparseRows = (self._coefficient_map @ coordinates[:, :width].T).T.tocsr()
        parameters, indices, scales, _ = self._bounded
        if len(parameters):
            lower, upper = self.bounds.lower[parameters], self.bounds.upper[parameters]
            scaled, values = (
                coordinates[:, indices].toarray(),
                coefficients[:, parameters].toarray(),
            )
            exact = np.select(
                [scaled == lower / scales, scaled == upper / scales],
                [lower, upper],
                values.clip(lower, upper),
            )
            scatter = sparse.eye_array(coefficients.shape[1], format="csr")[parameters]
            removed, added = (sparse.csr_array(x) @ scatter for x in (values, exact))
            coefficients = coefficients - removed + added
        coefficients.eliminate_zeros()
        return coefficients


def _release_factor_values(model: Model) -> Model:
    return replace(model, data=replace(model.data, factor_values=None))
