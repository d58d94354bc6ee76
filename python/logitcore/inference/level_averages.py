"""The levels that `unseen="average"` averages over, if a fit is separated."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from logitcore._utils.array_types import Mask
from logitcore.formula import Encoder
from logitcore.formula.blocks import SparseBlock
from logitcore.formula.level_tables import build_level_table
from logitcore.inference.coefficients import Coefficients
from logitcore.inference.prediction import Prediction
from logitcore.model import Design, ModelSpec


def exclude_separated_levels(spec: ModelSpec, coefficients: Coefficients) -> Encoder:
    """Return the encoder whose level fractions omit the levels with an infinite main effect.

    Otherwise one row of such a level would make each unseen level's probability 0 or 1. If those
    levels hold most observations, the others do not represent the factor, and none is omitted.
    """
    encoder = spec.encoder
    if coefficients.recession_direction is None:
        return encoder
    factors = dict(encoder.factors)
    for name, factor in encoder.categorical_factors.items():
        if (fractions := factor.level_fractions) is not None:
            is_infinite = _find_infinite_levels(spec, coefficients, name, int(fractions.argmax()))
            if (total := fractions[~is_infinite].sum()) > 0.5:
                factors[name] = replace(factor, level_fractions=fractions * ~is_infinite / total)
    return replace(encoder, factors=factors)


def _find_infinite_levels(
    spec: ModelSpec, coefficients: Coefficients, name: str, reference: int
) -> Mask:
    """Mark the levels of the factor `name` whose main effect against `reference` is infinite."""
    factor, specs = spec.encoder.categorical_factors[name], spec.encoder.layout.column_specs
    level_count, width = len(factor.levels), len(specs)
    columns = [j for j, x in enumerate(specs) if len(x) == 1 and x[0][0] == name]
    if not columns:
        return np.zeros(level_count, dtype=bool)
    table = build_level_table([factor], np.array([[specs[j][0][1] for j in columns]]), [False])
    rows = sparse.csr_array(
        (table.values, np.take(columns, table.indices), table.offsets), (level_count, width)
    )
    contrasts = (rows - rows[np.full(level_count, reference)]).sorted_indices()
    block = SparseBlock(width, contrasts.indptr, contrasts.indices, contrasts.data)
    prediction = Prediction(spec, coefficients, Design.view([block], level_count, 1), None)
    return np.asarray(np.isinf(prediction.compute_links(None)[0]).any(axis=1))
