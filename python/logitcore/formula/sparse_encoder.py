"""The encoder of a sparse array, which can have so many columns that an object for each is slow."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache

from logitcore.formula.block_plan import BlockPlan
from logitcore.formula.encoder import Encoder
from logitcore.formula.factors import CategoricalFactor, Factor, build_untransformed_factor
from logitcore.formula.layout import build_untransformed_layout


@lru_cache(maxsize=2)
def build_sparse_encoder(
    names: tuple[str, ...],
    has_intercept: bool,
    array_names: tuple[str, ...] | None,
    has_offset: bool,
    offset_name: str | None,
) -> Encoder:
    """Return the encoder with one untransformed numeric term for each of `names`."""
    layout = build_untransformed_layout(names, has_intercept)
    return _SparseEncoder(layout, _LazyFactors(names), array_names, has_offset, offset_name)


class _SparseEncoder(Encoder):
    """An encoder that does not iterate over its factors, since all are alike."""

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return self.names[self.has_intercept :]

    @cached_property
    def block_plan(self) -> BlockPlan:
        return BlockPlan(self.layout.column_specs, {})

    @cached_property
    def categorical_factors(self) -> dict[str, CategoricalFactor]:
        return {}

    def restrict(self, term_indices: Iterable[int]) -> Encoder:
        names = tuple([self.variables[k] for k in sorted(set(term_indices))])
        input_fields = self.array_names, self.has_offset, self.offset_name
        return build_sparse_encoder.__wrapped__(names, self.has_intercept, *input_fields)


class _LazyFactors(Mapping[str, Factor]):
    """Untransformed numeric factors, which are built when the first is accessed."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names

    def __getitem__(self, name: str) -> Factor:
        return self._factors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    @cached_property
    def _factors(self) -> dict[str, Factor]:
        return {name: build_untransformed_factor(name) for name in self._names}
