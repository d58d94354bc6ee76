"""Checks that a model supports random terms, and that its data identify them."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from logitcore._utils.report import format_list
from logitcore.errors import UnidentifiedVarianceError
from logitcore.formula import Dataset
from logitcore.formula.layout import INTERCEPT
from logitcore.model.design import Design
from logitcore.model.families import Family
from logitcore.model.random_terms import RandomTerm, has_same_groups
from logitcore.model.response import Response

# Covariates are collinear if their correlation matrix has an eigenvalue below this.
_MIN_EIGENVALUE = 1e-10


def check_random_term_options(data: Dataset, family: Family) -> None:
    if not (family.is_binomial or (family.is_cumulative and family.parallel)):
        raise ValueError(
            "random terms need the binomial family, or the cumulative one with parallel=True"
        )
    if data.has_sampling_weights:
        raise ValueError(
            f"{data.sampling_keyword} is not defined with random terms, which would need a weight"
            " for each level of the design; drop the random terms and pass cluster="
        )
    if data.strata is not None:
        raise ValueError("strata= cannot be combined with random terms")


def check_identification(terms: Sequence[RandomTerm], response: Response, threads: int) -> None:
    """Raise an error if the data cannot identify the terms' variances."""
    for term in terms:
        _check_group_sizes(term, response)
        _check_covariates([term], threads)
        _check_group_level_covariates(term)
    for first, second in combinations(terms, 2):
        if has_same_groups(first, second):
            _check_distinct_terms(first, second, threads)


def has_constant_outcomes(term: RandomTerm, response: Response) -> bool:
    """Whether each group has one outcome, which makes a random intercept's variance infinite."""
    outcomes = response.values if response.trials is None else response.values / response.trials
    example_outcomes = np.empty(term.level_count)
    example_outcomes[term.codes] = outcomes
    is_constant = np.array_equal(example_outcomes[term.codes], outcomes)
    return INTERCEPT in term.encoder.names and is_constant and not (outcomes % 1).any()


def _check_group_sizes(term: RandomTerm, response: Response) -> None:
    group = term.encoder.group
    if term.level_count == 1:
        raise UnidentifiedVarianceError(
            f"a random term needs at least two groups, but {group!r} has one"
        )
    if term.level_count == len(term.codes) and response.trial_counts.max() == 1:
        raise UnidentifiedVarianceError(
            f"{group!r} has a group per row, and a single outcome does not identify the variance"
            " of its group's effect. Use a grouping factor with several rows per group"
        )


def _check_covariates(terms: Sequence[RandomTerm], threads: int) -> None:
    names = [name for term in terms for name in term.encoder.names]
    if names == [INTERCEPT]:
        return
    columns = [column for term in terms for column in term.covariates.T]
    gram = Design.gather(columns, len(terms[0].codes), threads).compute_gram()
    norms = np.sqrt(gram.diagonal())
    if not norms.all() or np.linalg.eigvalsh(gram / np.outer(norms, norms))[0] < _MIN_EIGENVALUE:
        raise UnidentifiedVarianceError(
            f"the random effects of {format_list(names)} for {terms[0].encoder.group!r} are not"
            " identified, as these covariates are constant, repeated or collinear. Drop one"
        )


def _check_group_level_covariates(term: RandomTerm) -> None:
    """Covariates z that are constant within groups reveal only each group's variance z' S z."""
    if term.covariates.shape[1] == 1:
        return
    by_level = np.empty((term.level_count, term.covariates.shape[1]))
    by_level[term.codes] = term.covariates
    columns = np.flatnonzero((by_level[term.codes] == term.covariates).all(axis=0))
    first, second = (by_level[:, columns[x]] for x in np.tril_indices(len(columns)))
    if len(columns) > 1 and np.linalg.matrix_rank(first * second) < first.shape[1]:
        names, group = [term.encoder.names[j] for j in columns], term.encoder.group
        raise UnidentifiedVarianceError(
            f"the covariance of the random effects of {format_list(names)} is not identified, as"
            f" these are constant within each level of {group!r}. Drop the slope or, for a variance"
            f" per level of a factor f, write (0 + C(f) || {group})"
        )


def _check_distinct_terms(first: RandomTerm, second: RandomTerm, threads: int) -> None:
    groups = first.encoder.group, second.encoder.group
    if groups[0] != groups[1] and set(first.encoder.names) & set(second.encoder.names):
        raise UnidentifiedVarianceError(
            f"{groups[0]!r} and {groups[1]!r} divide the rows into the same groups, so their"
            " variances cannot be distinguished. Drop one"
        )
    if set(first.encoder.names) & set(second.encoder.names):
        raise UnidentifiedVarianceError(
            f"two random terms for {groups[0]!r} share a covariate. Each term has an intercept"
            f" unless it starts with 0, as in (1 | {groups[0]}) + (0 + x | {groups[0]})"
        )
    if first.covariates.shape[1] == second.covariates.shape[1] == 1:
        _check_covariates([first, second], threads)
