"""Model metadata without the training rows, sufficient for labelling and prediction."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from logitcore._utils.array_types import Mask
from logitcore.formula.encoder import Encoder
from logitcore.formula.random_terms import RandomTermEncoder
from logitcore.formula.untransformed import UntransformedEncoder
from logitcore.model.families import Family
from logitcore.model.parameter_layout import ParameterLayout
from logitcore.model.term_structure import TermStructure


@dataclass(frozen=True, eq=False)
class ModelSpec:
    encoder: Encoder
    family: Family
    outcome: str
    event: str
    nobs: int
    threads: int
    random_terms: tuple[RandomTermEncoder, ...] = ()

    @cached_property
    def layout(self) -> ParameterLayout:
        return self.family.build_layout(len(self.encoder.names))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The parameters' names: those of their columns, with the logit where each has its own."""
        names = self.encoder.names
        if self.family.is_binomial:
            return names
        labels = self.family.logit_labels
        index_pairs = zip(self.layout.column, self.layout.logit, strict=True)
        return tuple(names[j] if k < 0 else f"{names[j]} ({labels[k]})" for j, k in index_pairs)

    @property
    def term_names(self) -> list[str]:
        return [term.name for term in self.encoder.terms]

    @cached_property
    def term_structure(self) -> TermStructure:
        encoder = self.encoder
        intercepts = [0] * encoder.has_intercept
        if self.names is encoder.names:
            return TermStructure(self.names, encoder.terms, intercepts, {})
        get_indices = self.layout.get_parameter_indices
        terms = [replace(term, columns=tuple(get_indices(term.columns))) for term in encoder.terms]
        indices_by_column = {name: get_indices([j]) for j, name in enumerate(encoder.names)}
        return TermStructure(self.names, terms, get_indices(intercepts), indices_by_column)

    @cached_property
    def untransformed_encoder(self) -> UntransformedEncoder | None:
        return UntransformedEncoder.from_encoder(self.encoder)

    def get_names_where(self, mask: Mask) -> list[str]:
        """Return the names of the parameters in `mask`."""
        return [self.names[j] for j in np.flatnonzero(mask)]

    def get_column_names_where(self, mask: Mask) -> list[str]:
        """Return the names of the design columns that have a parameter in `mask`."""
        return [self.encoder.names[j] for j in np.unique(self.layout.column[mask])]
