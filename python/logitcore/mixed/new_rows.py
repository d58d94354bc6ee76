"""The groups and covariates of the rows to predict."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats, Indices
from logitcore.data.table import Table, read_table
from logitcore.errors import DataError
from logitcore.formula.grouping import UNSEEN_GROUP
from logitcore.formula.random_terms import RandomTermEncoder
from logitcore.model import Model

RANDOM_EFFECTS_CHOICES = ("conditional", "marginal", "zero")
RANDOM_EFFECTS_DOC = """
random_effects : {"conditional", "marginal", "zero"}, default="conditional"
    ``"conditional"`` uses each group's estimated effects, and integrates over those of a group that
    the fit never saw. ``"marginal"`` integrates over all effects, which gives population-averaged
    probabilities. ``"zero"`` sets them to 0. On the link scale an integrated effect is 0.
"""


class TermRows(NamedTuple):
    codes: Indices  # UNSEEN_GROUP where the effects are integrated out
    covariates: Floats  # in the user's units; NaN where a covariate or the group is missing


def get_training_rows(model: Model, is_conditional: bool) -> list[TermRows]:
    return [
        TermRows(x.codes if is_conditional else np.full_like(x.codes, UNSEEN_GROUP), x.covariates)
        for x in model.data.random_terms
    ]


def encode_new_rows(
    terms: Sequence[RandomTermEncoder], new: object, unseen: str, is_conditional: bool
) -> list[TermRows]:
    """The grouping variables are read only if `is_conditional`."""
    new = _wrap_row(new)
    table, rows = read_table(new, "new"), []
    for term in terms:
        covariates, names = term.encode_covariates(new, unseen), term.grouping.variables
        codes = np.full(len(covariates), UNSEEN_GROUP)
        if is_conditional:
            if absent := [name for name in names if name not in table.index_by_name]:
                raise DataError(
                    f"new has no column {absent[0]!r}, which conditional predictions need; add it,"
                    " or pass random_effects='marginal'"
                )
            codes, is_missing = term.grouping.encode(table.read_variables(names, names))
            covariates = np.where(is_missing[:, None], np.nan, covariates)
        rows.append(TermRows(codes, covariates))
    return rows


def read_new_table(new: object, names: tuple[str, ...] | None) -> Table:
    return read_table(_wrap_row(new), "new", names)


def _wrap_row(new: object) -> object:
    """Return a Series that is indexed by names as a frame of one row."""
    if isinstance(new, pd.Series) and new.index.inferred_type == "string":
        return new.to_frame().T.infer_objects()
    return new
