"""A model's design columns, their names, and the hierarchy of its terms."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import pandas as pd
lazy from formulaic import Formula

from logitcore._utils.report import format_values
from logitcore.data.table import check_column_count
from logitcore.errors import DataError
from logitcore.formula.names import match_name

INTERCEPT = "Intercept"
_NO_COLUMNS_MESSAGE = "the model has no columns: add an intercept or a predictor"
# A wider layout is not cached, because it takes about 300 bytes per column.
_MAX_CACHED_NAMES = 20_000

type TermFactors = tuple[str, ...]  # a term as written: the names of the factors that it multiplies
type TermGroups = tuple[tuple[str, tuple[str, ...]], ...]  # `terms=`, as (name, members)
# A column is a product of parts, each a factor's name and an index in its `part_names`.
type ColumnSpec = tuple[tuple[str, int], ...]
# Factors that are multiplied, each with whether its reduced columns are used.
type _Block = tuple[tuple[str, bool], ...]


@dataclass(frozen=True, slots=True)
class Term:
    """Columns that are tested, kept and dropped together."""

    name: str
    columns: tuple[int, ...]  # indices in Encoder.names
    parents: tuple[int, ...]  # indices in Encoder.terms of all its ancestors


class FactorCoding(NamedTuple):
    """The variables and column names of a numeric or categorical factor."""

    name: str
    variables: tuple[str, ...]
    full: tuple[str, ...]  # the names of its columns
    reduced: tuple[str, ...] | None = None  # the reduced-rank names, if `full` spans the intercept
    is_always_reduced: bool = False  # Custom contrasts are the factor's columns in every term.

    @property
    def part_names(self) -> tuple[str, ...]:
        return self.full + (self.reduced or ())

    @property
    def is_transform(self) -> bool:
        return self.variables != (self.name,)

    def get_parts(self, is_reduced: bool) -> list[tuple[str, int]]:
        """Return the `ColumnSpec` entries of the reduced columns, or of the full ones."""
        if is_reduced or self.is_always_reduced:
            return [(self.name, index) for index in range(len(self.full), len(self.part_names))]
        return [(self.name, index) for index in range(len(self.full))]


@dataclass(frozen=True, slots=True)
class Layout:
    names: tuple[str, ...]
    column_specs: tuple[ColumnSpec, ...]  # the intercept's is empty
    terms: tuple[Term, ...]

    def restrict(self, term_indices: Iterable[int]) -> Layout:
        """Return the layout of the intercept and the selected terms."""
        selected = sorted({range(len(self.terms))[index] for index in term_indices})
        terms = [self.terms[index] for index in selected]
        columns = [0] if self.column_specs[:1] == ((),) else []
        columns += sorted(column for term in terms for column in term.columns)
        new_column = {old: new for new, old in enumerate(columns)}
        new_term = {old: new for new, old in enumerate(selected)}
        for index, term in enumerate(terms):
            parents = tuple(new_term[parent] for parent in term.parents if parent in new_term)
            terms[index] = Term(term.name, tuple(new_column[j] for j in term.columns), parents)
        names = tuple(self.names[column] for column in columns)
        return Layout(names, tuple(self.column_specs[column] for column in columns), tuple(terms))

    def drop_intercept(self) -> Layout:
        """Return the layout without its first column, which must be the intercept."""
        terms = [Term(x.name, tuple([j - 1 for j in x.columns]), x.parents) for x in self.terms]
        return Layout(self.names[1:], self.column_specs[1:], tuple(terms))


def build_untransformed_layout(names: tuple[str, ...], has_intercept: bool) -> Layout:
    """Build the layout with one numeric column and one term for each of the distinct `names`."""
    check_column_count(len(names))
    if not (names or has_intercept):
        raise DataError(_NO_COLUMNS_MESSAGE)
    column_specs = [((name, 0),) for name in names]
    terms = tuple([Term(name, (j,), ()) for j, name in enumerate(names, has_intercept)])
    return Layout(
        (INTERCEPT,) * has_intercept + names, (*[()] * has_intercept, *column_specs), terms
    )


def build_layout(
    products: tuple[TermFactors, ...],
    codings: tuple[FactorCoding, ...],
    has_intercept: bool,
    groups: TermGroups,
) -> Layout:
    """Build a model's layout. `codings` are in order of first use in `products`."""
    is_cached = sum([len(coding.full) for coding in codings]) <= _MAX_CACHED_NAMES
    build = _build_layout if is_cached else _build_layout.__wrapped__
    return build(products, codings, has_intercept, groups)


@lru_cache(maxsize=32)
def _build_layout(
    products: tuple[TermFactors, ...],
    codings: tuple[FactorCoding, ...],
    has_intercept: bool,
    groups: TermGroups,
) -> Layout:
    coding_by_name = {coding.name: coding for coding in codings}
    spanning = frozenset(coding.name for coding in codings if coding.reduced is not None)
    blocks_by_term = _build_blocks(products, spanning, has_intercept)
    column_count = sum(
        math.prod(len(coding_by_name[name].get_parts(is_reduced)) for name, is_reduced in block)
        for block in itertools.chain(*blocks_by_term)
    )
    check_column_count(column_count)
    column_specs: list[ColumnSpec] = [()] * has_intercept
    terms, parents_by_term = [], _find_parents(products, coding_by_name)
    for product, blocks, parents in zip(products, blocks_by_term, parents_by_term, strict=True):
        start = len(column_specs)
        for block in blocks:  # The first factor varies fastest.
            axes = [coding_by_name[name].get_parts(is_reduced) for name, is_reduced in block]
            column_specs += [spec[::-1] for spec in itertools.product(*reversed(axes))]
        terms.append(Term(":".join(product), tuple(range(start, len(column_specs))), parents))
    if not column_specs:
        raise DataError(_NO_COLUMNS_MESSAGE)

    names = build_column_names(column_specs, codings)
    _check_unique_names(names, "columns")
    terms = _merge_groups(terms, groups) if groups else terms
    return Layout(tuple(names), tuple(column_specs), tuple(terms))


def build_column_names(specs: Sequence[ColumnSpec], codings: Iterable[FactorCoding]) -> list[str]:
    part_names = {coding.name: coding.part_names for coding in codings}
    names = [":".join([part_names[name][part] for name, part in spec]) for spec in specs]
    return [INTERCEPT, *names[1:]] if specs and not specs[0] else names


@lru_cache(maxsize=32)
def _build_blocks(
    products: tuple[TermFactors, ...], spanning: frozenset[str], has_intercept: bool
) -> list[list[_Block]]:
    """Return, for each term, the blocks of columns that add its span to that of earlier terms.

    `spanning` names the factors whose full columns span the intercept.
    """
    if all(len(product) == 1 or spanning.isdisjoint(product) for product in products):
        # Without an intercept, the first factor that spans one is coded at full rank.
        full_rank = [] if has_intercept else [p[0] for p in products if p[0] in spanning][:1]
        reduced = spanning.difference(full_rank)
        return [[tuple((name, name in reduced) for name in product)] for product in products]

    # For interactions of such factors, use formulaic's coding of the same terms on two rows.
    aliases = {k: f"f{j}" for j, k in enumerate(dict.fromkeys(itertools.chain(*products)))}
    names = {alias: name for name, alias in aliases.items()}
    table = pd.DataFrame(
        {k: pd.Categorical(["a", "b"]) if name in spanning else [0, 1] for k, name in names.items()}
    )
    terms = ["1"] * has_intercept + [":".join(aliases[name] for name in p) for p in products]
    matrix = Formula.from_spec(terms, ordering="none").get_model_matrix(table)
    return [
        [tuple((names[x.factor.expr], x.reduced) for x in s.factors) for s in term.scoped_terms]
        for term in matrix.model_spec.structure[has_intercept:]
    ]


def _find_parents(
    products: Sequence[TermFactors], coding_by_name: Mapping[str, FactorCoding]
) -> list[tuple[int, ...]]:
    """Return each term's ancestors: the terms whose factors it contains, perhaps transformed.

    So x is a parent of x:z and of I(x**2), and x:z is a parent of I(x**2):z. The relation is
    transitive, and it has no cycles because a transform descends only from earlier factors.
    """
    rank = {name: index for index, name in enumerate(coding_by_name)}

    def is_derived_from(factor: str, source: str) -> bool:
        coding = coding_by_name[factor]
        is_later = coding.is_transform and rank[source] < rank[factor]
        return is_later and set(coding_by_name[source].variables) <= set(coding.variables)

    def is_descendant(term: TermFactors, other: TermFactors) -> bool:
        unmatched = [name for name in other if name not in term]
        candidates = [k for k in term if k not in other and coding_by_name[k].is_transform]
        matchings = itertools.permutations(candidates, len(unmatched))
        return any(all(map(is_derived_from, m, unmatched, strict=True)) for m in matchings)

    variables = [{v for name in term for v in coding_by_name[name].variables} for term in products]

    def find_term_parents(term: TermFactors, term_variables: set[str]) -> tuple[int, ...]:
        if len(term) == 1 and not coding_by_name[term[0]].is_transform:
            return ()
        within = itertools.compress(enumerate(products), map(term_variables.issuperset, variables))
        return tuple(index for index, x in within if x != term and is_descendant(term, x))

    return list(map(find_term_parents, products, variables, strict=True))


def _merge_groups(terms: Sequence[Term], groups: TermGroups) -> list[Term]:
    """Merge the members of each group in `terms=`. A group takes its first member's index."""
    known = dict.fromkeys(term.name for term in terms)
    groups = tuple((k, tuple(match_name(x, known) or x for x in names)) for k, names in groups)
    members = [member for _, names in groups for member in names]
    if unknown := format_values([member for member in members if member not in known]):
        raise DataError(f"terms= lists {unknown}, but the model has {format_values([*known])}")
    if repeated := [member for member, count in Counter(members).items() if count > 1]:
        raise DataError(f"terms= lists {format_values(repeated)} more than once")
    group_by_member = {member: group for group, names in groups for member in names}
    _check_unique_names([*dict(groups), *(x for x in known if x not in group_by_member)], "terms")

    group_names = [group_by_member.get(name, name) for name in known]
    columns: dict[str, list[int]] = {group: [] for group in group_names}
    ancestors: dict[str, set[str]] = {group: set() for group in group_names}
    for term, group in zip(terms, group_names, strict=True):
        columns[group] += term.columns
        ancestors[group] |= {group_names[parent] for parent in term.parents} - {group}
    try:
        for group in TopologicalSorter(ancestors).static_order():
            ancestors[group] = ancestors[group].union(*map(ancestors.__getitem__, ancestors[group]))
    except CycleError as error:
        cycle = format_values(error.args[1][1:])
        raise DataError(f"terms= makes {cycle} parents of each other: merge them") from None
    term_indices = {group: index for index, group in enumerate(columns)}
    return [
        Term(group, tuple(columns[group]), tuple(sorted(term_indices[a] for a in ancestors[group])))
        for group in columns
    ]


def _check_unique_names(names: Sequence[str], kind: str) -> None:
    if len(set(names)) < len(names):
        repeated = format_values([name for name, count in Counter(names).items() if count > 1])
        raise DataError(f"the model would have two {kind} named {repeated}: rename one")
