"""The table's likelihood without its aliased columns and its separated observations."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from logitcore._utils.array_types import Floats
from logitcore.inference.estimate import Estimate
from logitcore.model import Likelihood, Model
from logitcore.out_of_core.constraints import Degeneracy
from logitcore.out_of_core.coordinates import ColumnMap
from logitcore.out_of_core.likelihood import Chunk, remove_rows


class WorkingRows(NamedTuple):
    """A partition's equivalents of an `Estimate`'s `likelihood` and `separation.signs`."""

    likelihood: Likelihood
    signs: Floats | None

    def restrict_to_limit(self) -> Likelihood:
        likelihood, signs = self
        return likelihood if signs is None else likelihood.restrict_to_limit(signs)

    def reweight(self, factors: Floats) -> Self:
        response = self.likelihood.response
        response = replace(response, weights=factors * response.frequency_weights)
        return type(self)(replace(self.likelihood, response=response), self.signs)


@dataclass(frozen=True, eq=False)
class WorkingMap:
    """Converts a partition to the working coordinates of the retained rows' estimate."""

    template: Likelihood
    column_map: ColumnMap | None  # None if those are the stored coordinates
    degeneracy: Degeneracy | None  # None without separation

    @classmethod
    def from_estimate(cls, model: Model, estimate: Estimate) -> Self:
        space, column_map = estimate.space, None
        if space is not None:
            column_map = ColumnMap.from_basis(space.basis, model.likelihood, estimate.likelihood)
        degeneracy = Degeneracy.from_estimate(model, estimate) if estimate.separation else None
        return cls(remove_rows(estimate.likelihood), column_map, degeneracy)

    def apply(self, chunk: Chunk) -> WorkingRows:
        likelihood, degeneracy = chunk.likelihood, self.degeneracy
        if self.column_map is not None:
            design = self.column_map.apply(likelihood.design)
            if likelihood.family.is_cumulative:
                design = design.replace_columns({0: 1})
            rows = {"response": likelihood.response, "offset": likelihood.offset}
            likelihood = replace(self.template, design=design, **rows)  # type: ignore[arg-type]
        if degeneracy is None:
            return WorkingRows(likelihood, None)
        return WorkingRows(
            likelihood,
            degeneracy.compute_infinite_signs(chunk.original_design, likelihood.response),
        )
