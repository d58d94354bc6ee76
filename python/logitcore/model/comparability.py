"""The check that two models' likelihoods are comparable."""

import pandas as pd

from logitcore.errors import DataError
from logitcore.model.matched_sets import have_same_sets
from logitcore.model.model import Model


def check_same_rows(model: Model, other: Model) -> None:
    """Raise DataError unless the models have the same observations."""
    first, second = model.data, other.data
    # Array rows have no labels, so their indices are not comparable with another table's.
    compares_labels = first.input_index.equals(second.input_index) or not any(
        index.equals(pd.RangeIndex(len(index))) for index in (first.input_index, second.input_index)
    )
    has_equal_length = len(first.index) == len(second.index)
    if not has_equal_length or (compares_labels and not first.index.equals(second.index)):
        hint = "drop the rows with a missing value in either model"
        if has_equal_length and first.index.isin(second.index).all():
            hint = "their row labels are in a different order, so sort the tables alike"
        raise DataError(
            f"the models were fitted to different rows ({len(first.index)} and"
            f" {len(second.index)} used); {hint}, then refit both"
        )
    if not model.response.equals(other.response):
        raise DataError("the models' rows differ in their outcomes, trials or weights")
    if not have_same_sets(first.strata, second.strata):
        raise DataError("the models differ in strata=, so their likelihoods are not comparable")
