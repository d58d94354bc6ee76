"""The standardised columns whose coefficients a lasso or an elastic net penalises."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
lazy from scipy import sparse

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.sparse import SparseRows
from logitcore.formula import Encoder
from logitcore.formula.block_plan import BlockPlan
from logitcore.model.design import Design
from logitcore.model.level_expansion import LevelExpansion
from logitcore.model.model import Model
from logitcore.model.orthogonalization import generate_descendant_terms
from logitcore.model.standardization import Standardization, compute_gap_factors
from logitcore.model.storage_policy import choose_compressed_columns


@dataclass(frozen=True, eq=False)
class PenalizedColumns:
    """The columns of a model that was built without orthogonalisation, or their expansion."""

    design: Design  # with any intercept first
    coefficient_map: SparseRows  # from these coefficients to the model's, in original units
    term_indices: Indices  # by column; -1 for the intercept
    gap_factors: Floats

    @classmethod
    def from_model(cls, model: Model) -> Self:
        design, scaling = model.likelihood.design, model.column_scaling
        return cls(design, scaling.to_sparse(), *_describe_columns(model.data.encoder))

    @classmethod
    def from_expanded_model(cls, model: Model) -> Self:
        """Give every level of a factor its own column."""
        own, data = cls.from_model(model), model.data
        if (expansion := LevelExpansion.from_encoder(data.encoder)) is None:
            return own
        assert data.factor_values is not None
        layout, first = expansion.layout, int(data.encoder.has_intercept)
        plan = BlockPlan(layout.column_specs, data.encoder.factors)
        blocks = plan.build_blocks(data.factor_values, len(data.input_index))
        encoder = replace(data.encoder, layout=layout)
        cells = Standardization(
            Design.view(blocks, len(data.input_index), own.design.threads),
            data.rows,
            choose_compressed_columns(blocks, (len(data.index), len(layout.names))),
            encoder,
            model.likelihood.response.frequencies,
            orthogonalize=False,
        )
        kept = np.delete(np.arange(own.design.column_count), expansion.replaced_columns)
        added = np.arange(first, len(layout.names))
        cell_map = expansion.contrast_map @ cells.scaling.to_sparse()
        term_indices, gap_factors = _describe_columns(encoder)
        parts = [own.design.select_columns(kept), cells.design.select_columns(added)]
        return cls(
            Design.concatenate(parts),
            sparse.hstack([own.coefficient_map[:, kept], cell_map[:, added]], format="csr"),
            np.append(own.term_indices[kept], term_indices[added]),
            np.append(own.gap_factors[kept], gap_factors[added]),
        )


def _describe_columns(encoder: Encoder) -> tuple[Indices, Floats]:
    """Return each column's term index and gap factor."""
    count, terms = len(encoder.names), encoder.terms
    term_indices = np.full(count, -1)
    columns = [j for term in terms for j in term.columns]
    term_indices[columns] = np.arange(len(terms)).repeat([len(term.columns) for term in terms])
    return term_indices, compute_gap_factors(count, generate_descendant_terms(encoder))
