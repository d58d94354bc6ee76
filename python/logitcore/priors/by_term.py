"""Priors for the named terms, with the default prior for the other coefficients."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from logitcore._utils.report import format_list
from logitcore.model import Model
from logitcore.priors.base import ComposablePrior, Prior, PriorBlock, ResolvedPrior
from logitcore.priors.normal import DEFAULT
from logitcore.priors.registry import register_prior

type PriorArgument = Prior | Mapping[str, Prior] | None


@register_prior("ByTerm", "names", "priors")
@dataclass(frozen=True, repr=False, eq=False)
class PriorByTerm(Prior):
    """The dict form of `prior=`. Each of `priors` has the scale that it would have on its own."""

    names: tuple[str, ...]
    priors: tuple[ComposablePrior, ...]

    @classmethod
    def from_mapping(cls, priors: Mapping[str, Any]) -> Self:
        return cls(tuple(priors), tuple(priors.values()))

    def __post_init__(self) -> None:
        for name, prior in zip(self.names, self.priors, strict=True):
            if not isinstance(name, str):
                raise ValueError(
                    f"a key of prior= must be the name of a term or a coefficient, not {name!r}"
                )
            if not isinstance(prior, ComposablePrior):
                raise ValueError(
                    f"prior[{name!r}] must be a prior on individual coefficients, such as Normal,"
                    f" StudentT or Flat, not {prior!r}"
                )
            if prior.get_params().get("intercept") is not None:
                raise ValueError(
                    f"prior[{name!r}] has intercept=, but it covers only {name!r}; use the key"
                    " 'Intercept'"
                )

    @property
    def is_proper(self) -> bool:
        return all(prior.is_proper for prior in self.priors)

    @property
    def is_independent(self) -> bool:
        return all(prior.is_independent for prior in self.priors)

    @property
    def requires_full_rank(self) -> bool:
        return any(prior.requires_full_rank for prior in self.priors)

    @property
    def requires_finite_mle(self) -> bool:
        return any(prior.requires_finite_mle for prior in self.priors)

    def resolve(self, model: Model) -> ResolvedPrior:
        blocks = [*DEFAULT.resolve_blocks(model), *self._resolve_entries(model).values()]
        return ResolvedPrior.from_blocks(self, model, blocks)

    def describe(self, model: Model) -> str:
        """Format each entry with its scale, for a report. This method is internal."""
        blocks, parts = self._resolve_entries(model), []
        for name, prior in zip(self.names, self.priors, strict=True):
            is_in_data_units = prior.is_proper and not blocks[name].standardized
            parts.append(f"{name}: {prior}{' in the units of the data' * is_in_data_units}")
        if len({j for block in blocks.values() for j in block.indices}) < len(model.names):
            parts.append(f"the other coefficients: {DEFAULT} (the default)")
        return "; ".join(parts)

    def collect_notes(self, model: Model) -> Iterator[str]:
        """Yield a note per entry whose term has descendants. This method is internal."""
        terms = model.term_structure.terms
        term_by_index = {j: k for k, term in enumerate(terms) for j in term.columns}
        for name, block in self._resolve_entries(model).items():
            term_index = term_by_index.get(block.indices[0])
            descendants = [term.name for term in terms if term_index in term.parents]
            if descendants and not block.standardized:
                yield (
                    f"The prior of {name} is on the reported coefficient, which excludes"
                    f" {format_list(descendants)}: it is the effect where the other variables of"
                    " those terms are 0 or at their reference level."
                )

    def _resolve_entries(self, model: Model) -> dict[str, PriorBlock]:
        """Return the blocks by key. A term precedes its coefficients, which override it."""
        blocks = {
            name: prior.resolve_block(model, model.term_structure.get_indices_by_name(name))
            for name, prior in zip(self.names, self.priors, strict=True)
        }
        blocks = dict(sorted(blocks.items(), key=lambda item: -len(item[1].indices)))
        name_by_index: dict[int, str] = {}
        for name, block in blocks.items():
            for other in {name_by_index[j] for j in block.indices if j in name_by_index}:
                if len(blocks[other].indices) == len(block.indices):
                    raise ValueError(
                        f"the keys {other!r} and {name!r} of prior= name the same coefficients"
                    )
                if blocks[other].whitening is not None:
                    raise ValueError(
                        f"prior[{other!r}] has cov=, so prior[{name!r}] cannot replace a part of it"
                    )
            name_by_index |= dict.fromkeys(block.indices, name)
        return blocks

    def __repr__(self) -> str:
        return repr(dict(zip(self.names, self.priors, strict=True)))
