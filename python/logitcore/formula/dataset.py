"""The encoded data of one model, as passed to the C++ core."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from logitcore._utils.array_types import Floats, Indices
from logitcore.data.sampling_units import SamplingUnits
from logitcore.data.values import Levels, Values
from logitcore.formula.block_plan import FactorValues
from logitcore.formula.blocks import ColumnBlock
from logitcore.formula.effects import DesignDifferentiator, Effect, IndicatorSet
from logitcore.formula.encoder import Encoder
from logitcore.formula.random_terms import RandomTermRows


@dataclass(frozen=True, slots=True, eq=False)
class Dataset:
    """Only `blocks` may share memory with the user's data. Other data cover the rows used."""

    encoder: Encoder
    blocks: list[ColumnBlock]  # a column per name, with a value for every input row
    rows: Indices | None  # the row indices into `blocks`; None for all
    response_values: Floats
    trials: Floats | None
    weights: Floats | None
    has_sampling_weights: bool  # If so, `weights` has mean 1; otherwise they are frequencies.
    offset: Floats | None
    cluster: Indices | None  # codes from 0, with none unused
    strata: Indices | None  # likewise, in order of first use
    stratum_labels: Values | None  # by code
    random_terms: tuple[RandomTermRows, ...]
    index: pd.Index  # of the rows used
    input_index: pd.Index
    outcome: str
    event: str
    outcome_labels: Levels  # the original non-event and event, or levels
    dropped_count: int  # the number of rows with missing values
    variables: Mapping[str, Values]  # copies of the inputs of products, transforms and offsets
    indicator_sets: tuple[IndicatorSet, ...]
    folds: Indices | None = None  # of a penalty's cross-validation, coded like `cluster`
    factor_values: FactorValues | None = None  # kept on request; they may share memory too
    has_proportion_outcome: bool = False  # `response_values` are counts in any case.
    survey: SamplingUnits | None = None  # If set, `has_sampling_weights` is true.

    @property
    def sampling_keyword(self) -> str:
        """The keyword that passed the sampling weights, for error messages."""
        return "sampling_weights=" if self.survey is None else "survey="

    @property
    def has_clusters(self) -> bool:
        return (self.cluster if self.survey is None else self.survey.clusters) is not None

    def generate_effects(self, is_binary: Callable[[int], bool]) -> Iterator[Effect]:
        """Yield each variable's derivative or discrete changes.

        `is_binary` tells whether the column at an index contains only 0 and 1, because a model
        releases `blocks`.
        """
        arguments = self.encoder, self.variables, len(self.index), is_binary, self.indicator_sets
        return DesignDifferentiator(*arguments).generate_effects()

    def restrict(self, term_indices: Iterable[int]) -> Dataset:
        """Return the dataset with the intercept and the selected terms, without blocks."""
        encoder = self.encoder.restrict(term_indices)
        variables = {k: self.variables[k] for k in encoder.all_variables if k in self.variables}
        return replace(self, encoder=encoder, blocks=[], variables=variables)
