"""Fitting many subsets of a model's terms on the same rows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.report import format_list
from logitcore.errors import ConvergenceWarning, warn
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.covariance import estimate_covariance
from logitcore.inference.covariance_factor import CovarianceFactor
from logitcore.inference.estimate import Estimate
from logitcore.inference.maximum_likelihood import maximize_likelihood
from logitcore.inference.rank import reduce_to_full_rank
from logitcore.model import Model
from logitcore.model.term_structure import Terms

# Bounds need dense matrices over the parameters. Beyond this many, fitting every move is faster.
_MAX_BOUNDED_WIDTH = 500


@dataclass(frozen=True, eq=False, slots=True)
class Submodel:
    terms: Terms
    columns: list[int]  # without those that are zero in every row
    value: float  # the largest or limiting log likelihood, less the binomial coefficients
    rank: int
    point: Floats | None = None  # over all the model's columns; None unless a regular maximum
    information: _core.Cholesky | None = None  # the observed one at `point`, if known


class Candidate(NamedTuple):
    """A subset of terms that is not yet fitted, with a bound on its log likelihood."""

    terms: Terms
    start: Floats  # over all the model's columns
    upper_bound: float  # its value is at most this


class Submodels:
    """Fits subsets of terms and caches the results."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._likelihood = likelihood = model.likelihood
        self._term_structure = term_structure = model.term_structure
        self._initial_point = likelihood.compute_initial_point()
        self._native = likelihood.build_native_model()
        # Rare indicators often vanish in small samples, and would make every fit singular.
        column_max_abs = likelihood.column_max_abs.tolist()
        self._columns = [
            [j for j in term.columns if column_max_abs[j]] for term in term_structure.terms
        ]
        self._intercept_indices = term_structure.get_column_indices([])
        self._fitted: dict[Terms, Submodel] = {}
        self._effective_df: dict[Terms, float] = {}

    def fit_one(self, terms: Terms, start: Floats | None = None) -> Submodel:
        start = self._initial_point if start is None else start
        return self.fit([Candidate(terms, start, math.inf)])[0]

    def fit(self, candidates: Sequence[Candidate]) -> list[Submodel]:
        """Fit in one call to the core."""
        unfitted = [candidate for candidate in candidates if candidate.terms not in self._fitted]
        columns = [self._get_column_indices(candidate.terms) for candidate in unfitted]
        starts, threads = [candidate.start for candidate in unfitted], self._likelihood.threads
        fits = self._native.fit_subsets(columns, self._initial_point, starts, threads)
        for (terms, *_), indices, fit in zip(unfitted, columns, fits, strict=True):
            self._fitted[terms] = self._build_submodel(terms, indices, fit)
        return [self._fitted[candidate.terms] for candidate in candidates]

    def list_neighbours(self, current: Submodel, moves: Sequence[int]) -> list[Candidate]:
        """Return the subsets that drop or add each of the terms `moves`."""
        starts: Iterable[Floats]
        width = len(current.columns) + sum(
            len(self._columns[k]) for k in set(moves) - current.terms
        )
        is_conditional = self._likelihood.family.is_conditional  # The bounds need independent rows.
        if current.point is None or not moves or width > _MAX_BOUNDED_WIDTH or is_conditional:
            start = current.point if is_conditional else None
            starts = [self._initial_point if start is None else start] * len(moves)
            max_increases = [0 if k in current.terms else math.inf for k in moves]
        else:
            starts, max_increases = _core.compute_submodel_bounds(
                self._likelihood.native,
                current.columns,
                current.point,
                [self._columns[k] for k in moves],
                self._likelihood.threads,
            )
        return [
            Candidate(current.terms ^ {k}, start, current.value + max_increase)
            for k, start, max_increase in zip(moves, starts, max_increases, strict=True)
        ]

    def get_max_rank(self, term: int) -> int:
        """Return the maximum rank increase from adding `term`."""
        return len(self._columns[term])

    def get_covariance_factor(self, submodel: Submodel) -> CovarianceFactor | None:
        """Return the factor for the stored columns; None if robust or a variance is not finite."""
        if submodel.point is None or self._model.data.has_sampling_weights:
            return None
        if self._likelihood.family.is_canonical and submodel.information is not None:
            return CovarianceFactor.from_cholesky(submodel.information, self._likelihood.threads)
        likelihood = self._likelihood.select_parameters(submodel.columns)
        return maximize_likelihood(likelihood, submodel.point[submodel.columns]).covariance_factor

    def compute_coefficients(self, submodel: Submodel) -> Coefficients:
        """Return the coefficients of all columns of the terms in `submodel`."""
        model, estimate = self._model, self.compute_estimate(submodel)
        columns = self._term_structure.get_column_indices(submodel.terms)
        robust = estimate_covariance(estimate, model.data)
        coefficients = Coefficients.from_estimate(estimate, model.scaling.select(columns))
        return coefficients.apply_covariance(robust)

    def compute_effective_df(self, submodel: Submodel) -> float:
        """Return the number of parameters that AIC and BIC count."""
        if not self._model.data.has_sampling_weights:
            return submodel.rank
        if submodel.terms not in self._effective_df:
            estimate = self.compute_estimate(submodel)
            robust = estimate_covariance(estimate, self._model.data)
            assert robust is not None
            self._effective_df[submodel.terms] = robust.compute_effective_df(estimate.rank)
        return self._effective_df[submodel.terms]

    def compute_estimate(self, submodel: Submodel) -> Estimate:
        """Return the estimate over all the columns of the submodel's terms."""
        columns = self._term_structure.get_column_indices(submodel.terms)
        start = None if submodel.point is None else submodel.point[columns]
        return maximize_likelihood(self._likelihood.select_parameters(columns), start)

    @cached_property
    def are_of_full_rank(self) -> bool:
        """Whether the rank of every subset is the number of its columns."""
        columns = self._get_column_indices(self._term_structure.all_terms)
        likelihood = self._likelihood.select_parameters(columns)
        return not likelihood.family.can_cross and reduce_to_full_rank(likelihood)[1] is None

    def _get_column_indices(self, terms: Terms) -> list[int]:
        return sorted(self._intercept_indices + [j for k in terms for j in self._columns[k]])

    def _build_submodel(
        self, terms: Terms, columns: list[int], fit: _core.SubsetFit | None
    ) -> Submodel:
        if fit is None:
            estimate = maximize_likelihood(self._likelihood.select_parameters(columns))
            if not estimate.converged:
                names = format_list([self._model.names[j] for j in columns])
                warn(f"the fit on {names} did not converge", ConvergenceWarning)
            return Submodel(terms, columns, estimate.value, estimate.rank)
        value, rank, search = fit
        if search is None:
            return Submodel(terms, columns, value, rank)
        point = np.zeros(self._likelihood.parameter_count)
        point[columns] = search.point
        return Submodel(terms, columns, value, rank, point, search.information)
