"""Searches over subsets of terms. Each keeps a term only with its parents."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from logitcore.inference.coefficients import Coefficients
from logitcore.inference.factor_wald import compute_chi_square, compute_limiting_chi_square
from logitcore.inference.submodels import Submodel, Submodels
from logitcore.inference.wald import run_contrast_test
from logitcore.model import Model
from logitcore.model.response import compute_criterion
from logitcore.model.term_structure import Terms

# Criteria closer than this are tied. A tie goes to the smaller model, then to the earlier term.
_TIE_TOLERANCE = 1e-7
# A term with more columns is tested without a matrix of contrasts, if the covariance allows.
_MAX_CONTRAST_COUNT = 200


class Step(NamedTuple):
    submodel: Submodel
    term: int | None = None  # index of the added or dropped term
    p: float = math.nan


class _RankKey(NamedTuple):
    score: float
    precedence: tuple[int, ...]  # decides a tie

    def is_better_than(self, other: Self) -> bool:
        score_difference = other.score - self.score
        return score_difference > _TIE_TOLERANCE or (
            score_difference > -_TIE_TOLERANCE and self.precedence < other.precedence
        )


class _TermTest(NamedTuple):
    p: float
    has_aliased_column: bool = False  # Among redundant terms, these are dropped first.


@dataclass(eq=False)
class StepwiseSearch:
    model: Model
    submodels: Submodels
    kept_terms: Terms
    criterion: str
    direction: str
    alpha: float
    _latest_drops: dict[int, Submodel] = field(default_factory=dict)

    def run(self) -> list[Step]:
        """Return the path from the initial model to the selected one."""
        all_terms = self.model.term_structure.all_terms
        initial = self.submodels.fit_one(
            self.kept_terms if self.direction == "forward" else all_terms
        )
        steps = [Step(initial)]
        while step := self._find_step(steps[-1].submodel, {x.submodel.terms for x in steps}):
            steps.append(step)
        if self.direction == "exhaustive":
            candidates, best = sorted(all_terms - self.kept_terms), steps[-1].submodel
            return [steps[0], Step(self._search_branch(initial, candidates, initial, best))]
        return steps

    def compute_score(self, submodel: Submodel) -> float:
        response, df = self.model.likelihood.response, self.submodels.compute_effective_df(submodel)
        return compute_criterion(response, self.criterion, submodel.value, df)

    def _compute_score_bound(self, max_value: float, min_rank: int) -> float:
        # Design effects can be arbitrarily small, so a rank does not bound their sum.
        min_df = 0 if self.model.data.has_sampling_weights else min_rank
        return compute_criterion(self.model.likelihood.response, self.criterion, max_value, min_df)

    def _find_step(self, current: Submodel, visited: set[Terms]) -> Step | None:
        structure, terms = self.model.term_structure, current.terms
        drops = [] if self.direction == "forward" else structure.list_droppable_terms(terms)
        drops = [k for k in drops if k not in self.kept_terms and terms - {k} not in visited]
        additions = [] if self.direction == "backward" else structure.list_addable_terms(terms)
        additions = [k for k in additions if terms | {k} not in visited]
        if self.criterion == "p":
            return self._drop_by_p(current, drops) or self._add_by_p(current, additions)
        return self._find_best_move(current, drops + additions)

    def _search_branch(
        self, node: Submodel, undecided_terms: list[int], full: Submodel, best: Submodel
    ) -> Submodel:
        """Return the better of `best` and the subsets of `node` that drop `undecided_terms`.

        This is branch and bound: a subset's log likelihood is at most its superset's.
        """
        structure, submodels = self.model.term_structure, self.submodels

        def make_rank_key(submodel: Submodel) -> _RankKey:
            column_count = len(structure.get_column_indices(submodel.terms))
            return _RankKey(self.compute_score(submodel), (column_count, *sorted(submodel.terms)))

        def can_improve(terms: Terms, upper_bound: float, droppable_terms: list[int]) -> bool:
            fixed = structure.with_parents(terms.difference(droppable_terms))
            min_rank = full.rank - sum(map(submodels.get_max_rank, full.terms - fixed))
            bound = self._compute_score_bound(upper_bound, min_rank)
            return fixed <= terms and bound <= self.compute_score(best) + _TIE_TOLERANCE

        if structure.with_parents(node.terms) == node.terms:
            best = node if make_rank_key(node).is_better_than(make_rank_key(best)) else best
        if not can_improve(node.terms, node.value, undecided_terms):
            return best
        # The term with the largest loss gets the largest branch, which is most likely pruned.
        children = zip(
            submodels.list_neighbours(node, undecided_terms), undecided_terms, strict=True
        )
        later_terms: list[int] = []
        for child, term in sorted(children, key=lambda pair: -pair[0].upper_bound):
            if can_improve(child.terms, child.upper_bound, later_terms):
                best = self._search_branch(
                    submodels.fit([child])[0], later_terms.copy(), full, best
                )
            later_terms.append(term)
        return best

    def _find_best_move(self, current: Submodel, moves: list[int]) -> Step | None:
        """Fit `moves` in order of their score bounds, skipping those that cannot improve."""
        submodels = self.submodels
        queue = []
        for k, candidate in zip(moves, submodels.list_neighbours(current, moves), strict=True):
            upper_bound, width = (
                candidate.upper_bound,
                len(self.model.term_structure.terms[k].columns),
            )
            if k in current.terms:
                min_rank, width = current.rank - submodels.get_max_rank(k), -width
                if (earlier := self._latest_drops.get(k)) and candidate.terms <= earlier.terms:
                    upper_bound = min(upper_bound, earlier.value)
            else:
                min_rank = current.rank + submodels.get_max_rank(k) * submodels.are_of_full_rank
            bound = self._compute_score_bound(upper_bound, min_rank)
            queue.append((_RankKey(bound, (width, k)), k, candidate))
        queue.sort()

        best, best_key = None, _RankKey(self.compute_score(current), (0,))
        batch_size = 1  # Batch sizes double, independently of the thread count.
        while queue := [entry for entry in queue if entry[0].is_better_than(best_key)]:
            batch, queue, batch_size = queue[:batch_size], queue[batch_size:], 2 * batch_size
            fitted = submodels.fit([candidate for *_, candidate in batch])
            for (bound_key, k, _), submodel in zip(batch, fitted, strict=True):
                if k in current.terms:
                    self._latest_drops[k] = submodel
                rank_key = _RankKey(self.compute_score(submodel), bound_key.precedence)
                if rank_key.is_better_than(best_key):
                    best, best_key = Step(submodel, k), rank_key
        return best

    def _fit_moves(self, current: Submodel, moves: list[int]) -> list[Submodel]:
        return self.submodels.fit(self.submodels.list_neighbours(current, moves))

    def _drop_by_p(self, current: Submodel, moves: list[int]) -> Step | None:
        if not moves or (worst := max(tests := self._test_terms(current, moves))).p <= self.alpha:
            return None
        term = moves[tests.index(worst)]
        return Step(self._fit_moves(current, [term])[0], term, worst.p)

    def _add_by_p(self, current: Submodel, moves: list[int]) -> Step | None:
        steps = [
            Step(submodel, k, self._test_terms(submodel, [k])[0].p)
            for k, submodel in zip(moves, self._fit_moves(current, moves), strict=True)
        ]
        # Very small p-values all underflow to zero, and then the likelihood decides.
        best = min(steps, key=lambda step: (step.p, -step.submodel.value), default=None)
        return best if best and best.p < self.alpha else None

    def _test_terms(self, submodel: Submodel, terms: list[int]) -> list[_TermTest]:
        """Return the joint Wald test of each of `terms`, none of which is a parent."""
        structure = self.model.term_structure
        if (factor := self.submodels.get_covariance_factor(submodel)) is None:
            coefficients = self.submodels.compute_coefficients(submodel)
            columns = structure.get_column_indices(submodel.terms)
            by_term = (np.searchsorted(columns, structure.terms[k].columns) for k in terms)
            return [_test_limiting_term(coefficients, indices.tolist()) for indices in by_term]

        # A term that is no parent has the same statistic on the standardised scale.
        assert submodel.point is not None
        point = submodel.point[submodel.columns]
        lookup = {j: i for i, j in enumerate(submodel.columns)}
        shared, sds = parts = factor.parts
        squared_z = np.square(point / parts.compute_errors()).tolist()

        def compute_statistic(indices: list[int]) -> float:
            if len(indices) < 2:
                return squared_z[indices[0]] if indices else 0
            independent_sds = np.zeros(len(indices)) if sds is None else sds[indices]
            no_directions = np.empty((len(indices), 0))
            return compute_chi_square(
                point[indices], shared[indices], independent_sds, no_directions
            )

        indices = [[lookup[j] for j in structure.terms[k].columns if j in lookup] for k in terms]
        pvalues = special.chdtrc(list(map(len, indices)), list(map(compute_statistic, indices)))
        pairs = zip(np.nan_to_num(pvalues, nan=1).tolist(), indices, strict=True)
        return [_TermTest(p if used else 1, not used) for p, used in pairs]


def _test_limiting_term(coefficients: Coefficients, columns: list[int]) -> _TermTest:
    """A separated direction keeps its degree of freedom and adds 0, which is its Wald limit."""
    has_aliased_column = bool(coefficients.aliased[columns].any())
    has_factor = coefficients.covariance_factor.parts.independent_sds is not None
    if has_factor and not coefficients.is_robust and len(columns) > _MAX_CONTRAST_COUNT:
        statistic, df = compute_limiting_chi_square(coefficients, columns)
        return _TermTest(float(special.chdtrc(df, statistic)) if df else 1, has_aliased_column)
    contrasts = coefficients.build_zero_contrasts(columns)
    if (estimability := coefficients.estimability) is not None:
        contrasts = estimability.null_space.restrict_contrasts(contrasts)
    test = run_contrast_test(coefficients, coefficients.restrict_to_testable(contrasts))
    p = test.p
    if 0 < test.df < (df := len(contrasts)):
        scale = 1 if coefficients.has_normal_reference else test.df / df
        p = replace(test, statistic=scale * test.statistic, df=df).p
    return _TermTest(1 if math.isnan(p) else p, has_aliased_column)
