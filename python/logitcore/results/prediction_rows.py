"""The arguments of `predict`: its options, and the rows on the original scale."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from logitcore._utils import task_context
from logitcore._utils.array_types import Floats, Indices, Mask
from logitcore._utils.validation import check_choice, check_fraction
from logitcore.errors import EstimabilityWarning, warn
from logitcore.formula.unseen_levels import UNSEEN_CHOICES
from logitcore.model import Design

PREDICTION_DOC = {
    "new": """
        new : array-like or DataFrame, optional
            Rows with the model's variables. The default is the training data. A row with a
            missing value is predicted as NaN. `predict` is lazy for a Dask DataFrame or a polars
            LazyFrame.
    """,
    "type": """
        type : {"response", "link", "class"}, default="response"
            Whether to return probabilities, linear predictors, or the most probable outcome.
    """,
    "offset": """
        offset : array-like or str, optional
            The offset of `new`. The default is the column that held it in the fit.
    """,
    "unseen": """
        unseen : {"error", "nan", "average"}, default="error"
            The treatment of a factor level that the training data lack. ``"average"`` gives it the
            training rows' mean contribution of that factor to the linear predictor.
    """,
    "returns": """
        Series or DataFrame
            A value per row, or for a polytomous family a column per level (per logit if `type`
            is ``"link"``). With `interval`, the columns are ``estimate``, ``lower`` and ``upper``.
    """,
}


@dataclass(frozen=True, eq=False)
class PredictionRows:
    design: Design
    offset: Floats | None
    index: pd.Index  # of the output
    row_indices: Indices | None = None  # the rows' indices in the output; None means all

    def scatter_rows(self, values: Floats) -> Floats:
        """Expand the first axis of `values` to one entry per input row, with NaN if dropped."""
        if self.row_indices is None:
            return values
        scattered = np.full((len(self.index), *values.shape[1:]), np.nan)
        scattered[self.row_indices] = values
        return scattered


def check_prediction_options(type: str, interval: float | None, unseen: str) -> None:
    check_choice("unseen", unseen, UNSEEN_CHOICES)
    check_choice("type", type, ["response", "link", "class"])
    if interval is not None:
        check_fraction("interval", interval)
        if type == "class":
            raise ValueError("interval= is not defined for type='class'; use type='response'")


def report_non_estimable(is_undetermined: Mask, non_estimable: str) -> bool:
    """Report the number of non-estimable rows, and return whether to set them to NaN.

    A study must score every row, so within its tasks they are extrapolated and counted.
    """
    if not (undetermined_count := int(np.count_nonzero(is_undetermined))):
        return False
    if task := task_context.get_current():
        task.non_estimable_rows += undetermined_count
        return False
    treatment = "NaN" if non_estimable == "nan" else "extrapolated arbitrarily"
    warn(
        f"After aliasing or separation, the fit does not determine {undetermined_count} of these"
        f" {len(is_undetermined)} predictions, so they are {treatment}. A penalty or a prior"
        " determines every row.",
        EstimabilityWarning,
    )
    return non_estimable == "nan"
