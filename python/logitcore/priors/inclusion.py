"""The prior over models: the selectable terms and their inclusion probabilities."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.validation import check_fraction, check_positive
from logitcore.model.term_structure import Terms, TermStructure


@dataclass(frozen=True)
class BetaBinomial:
    """Beta-binomial prior over models, for the `inclusion` argument of `rjmcmc`.

    The selectable terms share one inclusion probability, which has a Beta(a, b) prior.

    Parameters
    ----------
    a : float
        The first shape parameter, which is positive. A larger value favours larger models.
    b : float
        The second shape parameter, which is positive. A larger value favours smaller models.

    Notes
    -----
    A model with ``k`` of the ``m`` selectable terms has a prior probability proportional to
    ``B(a + k, b + m - k)``, where ``B`` is the beta function, if it contains the parents of all its
    terms. If no term has a parent, ``BetaBinomial(1, 1)`` makes every model size equally probable.

    Examples
    --------
    >>> import logitcore as lc
    >>> inclusion = lc.BetaBinomial(1, 1)
    >>> formula = "switch ~ arsenic + distance"
    >>> average = lc.rjmcmc(formula, lc.datasets.wells(), inclusion=inclusion, seed=0)
    >>> round(float(average.inclusion["arsenic"]), 2)
    1.0
    """

    a: float
    b: float

    def __post_init__(self) -> None:
        check_positive("BetaBinomial's a", self.a)
        check_positive("BetaBinomial's b", self.b)

    def compute_size_log_odds(self, term_count: int) -> Floats:
        """Return the log prior odds of a model with k + 1 terms against one with k, for each k."""
        sizes = np.arange(term_count)
        return np.log(self.a + sizes) - np.log(self.b + sizes[::-1])


type Inclusion = float | Mapping[str, float] | BetaBinomial


@dataclass(frozen=True, eq=False)
class ModelPrior:
    """A prior over term subsets. Terms in neither `kept` nor `free` are always excluded."""

    term_structure: TermStructure
    kept: Terms
    free: list[int]
    probabilities: Floats  # of the free terms, before marginality constraints
    size_prior: BetaBinomial | None  # with it, every probability is 1/2

    @classmethod
    def bind(
        cls, inclusion: Inclusion, keep: str | Iterable[str], term_structure: TermStructure
    ) -> Self:
        probabilities, size_prior = _parse_inclusion(inclusion, term_structure)
        required_terms = frozenset(np.flatnonzero(probabilities == 1).tolist())
        kept = term_structure.with_parents(term_structure.get_terms_by_name(keep) | required_terms)
        excluded_terms = frozenset(np.flatnonzero(probabilities == 0).tolist())
        if conflict := kept & excluded_terms:
            raise ValueError(
                f"inclusion[{term_structure.terms[min(conflict)].name!r}] is 0, but the term must"
                " stay in every model, as it is required or is the parent of a required term"
            )
        candidates = sorted(term_structure.all_terms - kept - excluded_terms)
        free = [k for k in candidates if excluded_terms.isdisjoint(term_structure.terms[k].parents)]
        return cls(term_structure, kept, free, probabilities[free], size_prior)

    @property
    def expected_column_count(self) -> float:
        """The approximate prior mean of the number of columns.

        A beta-binomial prior counts only the `kept` terms, as it adapts the model size to the data.
        """
        kept_count = len(self.term_structure.get_column_indices(self.kept))
        widths = [len(self.term_structure.terms[k].columns) for k in self.free]
        return kept_count + (0 if self.size_prior else float(self.probabilities @ widths))

    def to_native(self) -> _core.ModelSpace:
        free_index = {k: index for index, k in enumerate(self.free)}
        terms = []
        for k, log_odds in zip(self.free, special.logit(self.probabilities).tolist(), strict=True):
            term = self.term_structure.terms[k]
            parents = [free_index[parent] for parent in term.parents if parent in free_index]
            terms.append(_core.Term(term.columns, parents, log_odds))
        prior, count = self.size_prior, len(terms)
        size_log_odds = prior.compute_size_log_odds(count) if prior else np.zeros(count)
        kept_indices = self.term_structure.get_column_indices(self.kept)
        return _core.ModelSpace(kept_indices, terms, size_log_odds.tolist())

    def describe(self) -> str:
        if self.size_prior:
            return f"BetaBinomial({self.size_prior.a:g}, {self.size_prior.b:g})"
        values = np.unique(self.probabilities)
        if len(values) < 2:
            return f"{values[0]:g} for each term" if len(values) else "no term is free"
        return f"from {values[0]:g} to {values[-1]:g}, by term"


def _parse_inclusion(
    inclusion: Inclusion, term_structure: TermStructure
) -> tuple[Floats, BetaBinomial | None]:
    """Return every term's inclusion probability, and the prior on the model size if any."""
    probabilities = np.full(len(term_structure.terms), 0.5)
    match inclusion:
        case BetaBinomial():
            return probabilities, inclusion
        case Real():
            probabilities[:] = check_fraction("inclusion", inclusion)
        case Mapping() | pd.Series():
            for name, value in inclusion.items():
                if (index := term_structure.find_term(name)) is None:
                    # Raises ValueError for every unknown name except the intercept's.
                    term_structure.get_terms_by_name([name])
                    raise ValueError(f"inclusion has the key {name!r}, which is in every model")
                if not isinstance(value, Real) or not 0 <= float(value) <= 1:
                    raise ValueError(f"inclusion[{name!r}] must be between 0 and 1, not {value!r}")
                probabilities[index] = value
        case _:
            forms = "a number, a dict by term or BetaBinomial(a, b)"
            raise ValueError(f"inclusion must be {forms}, not {inclusion!r}")
    return probabilities, None
