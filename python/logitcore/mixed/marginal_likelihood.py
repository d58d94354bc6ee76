"""The likelihood with the random effects integrated out. See cpp/mixed/marginal_likelihood.hpp."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.memory import check_memory
from logitcore.errors import DataError
from logitcore.inference.estimate import Estimate
from logitcore.model import Design, Family
from logitcore.model.random_terms import RandomTerm
from logitcore.model.response import Response


class SearchResult(NamedTuple):
    point: Floats  # the fixed effects in working coordinates, then each term's factor entries
    value: float
    gradient: Floats
    modes: Floats  # of the spherical effects, from which nearby searches start
    has_converged: bool
    iteration_count: int


class ConditionalEffects(NamedTuple):
    """A term's effects given the outcomes, in the user's units."""

    modes: Floats  # shaped (level, covariate)
    errors: Floats


@dataclass(frozen=True, eq=False)
class MarginalLikelihood:
    """Each term has a lower triangular factor of the covariance of its standardised effects."""

    family: Family
    design: Design  # without the column of cumulative thresholds
    offset: Floats | None
    response: Response
    infinite_signs: Floats | None  # as in `Separation.signs`
    terms: tuple[RandomTerm, ...]
    node_count: int = 1  # of the quadrature; 1 is the Laplace approximation

    @classmethod
    def from_estimate(cls, estimate: Estimate, terms: Sequence[RandomTerm]) -> Self:
        """Add `terms` to a fit without them, whose aliasing and separation they do not change."""
        likelihood, design = estimate.likelihood, estimate.likelihood.design
        if likelihood.family.is_cumulative:
            design = design.select_columns(range(1, design.column_count))
        signs = estimate.separation.signs if estimate.separation else None
        response = likelihood.response
        return cls(likelihood.family, design, likelihood.offset, response, signs, tuple(terms))

    def with_node_count(self, node_count: int) -> Self:
        """Return the same model under another quadrature rule, without rebuilding it."""
        result = object.__new__(type(self))
        vars(result).update(vars(self), native=self.native, node_count=node_count)
        return result

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "native"}

    @cached_property
    def native(self) -> _core.MixedModel:
        covariate_count, row_count = sum(self.term_sizes), self.design.row_count
        subject = f"{covariate_count} random effects in each of {row_count:,} rows"
        check_memory(row_count * covariate_count * (covariate_count + 14) / 4, subject, "drop some")
        try:
            return self._build_native()
        except OverflowError:
            raise DataError(
                "the grouping factors are crossed, and all but the largest have more than"
                f" {_core.MAX_CROSSED_EFFECTS:,} effects in total, which is the limit for fit();"
                " drop a random term, or use mcmc()"
            ) from None

    @cached_property
    def term_sizes(self) -> list[int]:
        return [term.covariates.shape[1] for term in self.terms]

    @cached_property
    def fixed_count(self) -> int:
        return self.design.column_count + self.family.is_cumulative * self.family.logit_count

    @cached_property
    def diagonal_indices(self) -> list[int]:
        """The indices in a point of the factors' diagonal entries."""
        is_diagonal = [a == b for k in self.term_sizes for a in range(k) for b in range(a + 1)]
        return [self.fixed_count + j for j, is_selected in enumerate(is_diagonal) if is_selected]

    @property
    def effect_count(self) -> int:
        return sum(term.level_count * term.covariates.shape[1] for term in self.terms)

    def unpack_factors(self, points: Floats) -> list[Floats]:
        """Return each term's factor. Any further axes of `points` follow its two."""
        factors: list[Floats] = []
        start = self.fixed_count
        for size in self.term_sizes:
            stop = start + size * (size + 1) // 2
            factors.append(np.zeros((size, size, *points.shape[1:])))
            factors[-1][np.tri(size, dtype=bool)], start = points[start:stop], stop
        return factors

    def pack_point(self, fixed: Floats, factors: Sequence[Floats]) -> Floats:
        return np.concatenate([fixed, *[x[np.tri(len(x), dtype=bool)] for x in factors]])

    def maximize(
        self, origin: Floats, modes: Floats, basis: Floats, tolerance: float
    ) -> SearchResult:
        """Search along the columns of `basis`, which should be about one standard error long."""
        rule, threads = _build_rule(self.node_count), self.design.threads
        return SearchResult(*self.native.maximize(rule, origin, modes, basis, tolerance, threads))

    def evaluate(self, point: Floats, modes: Floats) -> SearchResult:
        return self.maximize(point, modes, np.empty((len(point), 0)), math.inf)

    def compute_information(self, at: SearchResult, basis: Floats) -> Floats:
        """Return minus the Hessian between the columns of `basis`."""
        rule, threads = _build_rule(self.node_count), self.design.threads
        return self.native.compute_information(rule, at.point, at.modes, basis, threads)

    def approximate_information(self, point: Floats, basis: Floats) -> tuple[Floats, Floats]:
        """Return a binomial model's average information, and the modes at `point`."""
        modes = np.zeros(self.effect_count)
        return self.native.approximate_information(point, modes, basis, self.design.threads)

    def summarize_effects(
        self, point: Floats, modes: Floats
    ) -> tuple[list[ConditionalEffects], Floats]:
        """Return each term's effects, and the conditional variance of each row's predictor."""
        tables, row_variances = self.native.summarize_effects(point, modes, self.design.threads)
        effects = []
        for term, factor, table in zip(self.terms, self.unpack_factors(point), tables, strict=True):
            size, factor_in_units = len(factor), term.scaling @ factor
            products = np.einsum("ja,jb->jab", factor_in_units, factor_in_units).reshape(size, -1)
            errors = np.sqrt(np.maximum(products @ table[size:], 0))
            effects.append(ConditionalEffects((factor_in_units @ table[:size]).T, errors.T))
        return effects, row_variances[: self.design.row_count]

    def _build_native(self) -> _core.MixedModel:
        response, signs, link = self.response, self.infinite_signs, self.family.link.native
        arguments = self.design.native, self.offset, [x.to_native() for x in self.terms], link
        weights = response.frequency_weights
        if self.family.is_binomial:
            weights = weights if signs is None else weights * (signs == 0)
            failures = response.trial_counts - response.values
            return _core.MixedModel.make_binomial(
                *arguments, weights * response.values, weights * failures
            )
        levels, count = response.values.astype(np.intp), self.family.logit_count
        lower, upper = levels - 1, np.where(levels == count, -1, levels)
        if signs is not None:
            rows = np.arange(len(levels))
            lower, upper = (np.where(signs[rows, x] == 0, x, -1) for x in (lower, upper))
        return _core.MixedModel.make_cumulative(*arguments, count, lower, upper, weights)


@cache
def _build_rule(node_count: int) -> tuple[Floats, Floats]:
    nodes, weights = special.roots_hermitenorm(node_count)
    return nodes, np.log(weights / weights.sum()) + nodes**2 / 2
