"""A model's terms: names, column indices and marginality constraints."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from logitcore._utils.report import format_list
from logitcore.formula import Term
from logitcore.formula.names import match_name

type Terms = frozenset[int]


@dataclass(frozen=True)
class TermStructure:
    """The term-to-parameter map. A "column" is a parameter index, also if polytomous."""

    names: Sequence[str]
    terms: Sequence[Term]
    intercepts: Sequence[int]
    indices_by_column: Mapping[str, Sequence[int]]  # for the design columns of a polytomous model

    @property
    def slopes(self) -> list[int]:
        return sorted(j for term in self.terms for j in term.columns)

    @property
    def all_terms(self) -> Terms:
        return frozenset(range(len(self.terms)))

    def get_column_indices(self, terms: Iterable[int]) -> list[int]:
        """Return the parameter indices of the intercept and of these terms, in ascending order."""
        return sorted([*self.intercepts] + [j for k in terms for j in self.terms[k].columns])

    def with_parents(self, terms: Terms) -> Terms:
        return terms.union(*(self.terms[k].parents for k in terms))

    def list_droppable_terms(self, terms: Terms) -> list[int]:
        """Return the members of `terms` that are not a parent of another member."""
        return sorted(terms.difference(*(self.terms[k].parents for k in terms)))

    def list_addable_terms(self, terms: Terms) -> list[int]:
        """Return the other terms whose parents are all among `terms`."""
        return [
            k for k in sorted(self.all_terms - terms) if terms.issuperset(self.terms[k].parents)
        ]

    def find_term(self, name: object) -> int | None:
        """Return the index of the term that `name` spells, in any way that `match_name` accepts."""
        match = match_name(name, self._index_by_term_name)
        return None if match is None else self._index_by_term_name[match]

    def get_terms_by_name(self, names: str | Iterable[str] | None) -> Terms:
        requested = [names] if isinstance(names, str) else [] if names is None else list(names)
        indices = list(map(self.find_term, requested))
        for name, index in zip(requested, indices, strict=True):
            if index is None and not (self.intercepts and name == "Intercept"):
                known_names = format_list([*self._index_by_term_name])
                raise ValueError(f"the model has no term {name!r}; it has {known_names}")
        return frozenset(index for index in indices if index is not None)

    def resolve_name(self, name: object) -> str:
        """Return the model's own spelling of the coefficient or term `name`."""
        if (match := match_name(name, self._indices_by_name)) is None:
            pattern = re.compile(rf"(?<!\w){re.escape(str(name))}(?!\w)")
            similar_terms = list(filter(pattern.search, self._index_by_term_name))
            hint = f"it has {format_list(self.names)}"
            if similar_terms:  # such as np.log(x) for x
                hint = f"it occurs in {format_list(similar_terms)}"
            raise ValueError(f"the model has no coefficient or term {name!r}; {hint}")
        return match

    def get_indices_by_name(self, name: str) -> list[int]:
        """Return the parameter indices of the coefficient or term `name`."""
        return list(self._indices_by_name[self.resolve_name(name)])

    @cached_property
    def _index_by_term_name(self) -> dict[str, int]:
        return {term.name: k for k, term in enumerate(self.terms)}

    @cached_property
    def _indices_by_name(self) -> dict[str, Sequence[int]]:
        """A coefficient's name takes precedence over a column's, and that over a term's."""
        by_term = {term.name: term.columns for term in self.terms}
        return {**by_term, **self.indices_by_column, **{x: (j,) for j, x in enumerate(self.names)}}
