"""The three weight keywords and their validation. See docs/data.md."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore.data.outcome import find_non_integers
from logitcore.data.rows import raise_for_rows
from logitcore.data.survey_design import WEIGHTS_ARGUMENT

WEIGHT_KEYWORDS = ("weights", "frequency_weights", "sampling_weights")
_FRACTION_HINT = (
    "Pass survey, inverse-probability or undersampling weights as sampling_weights=, which gives"
    " design-based standard errors. Pass fractional counts of observations as frequency_weights="
)


@dataclass(frozen=True, slots=True, eq=False)
class WeightArgument:
    """The one weight keyword that a call uses. `value` is None if the rows are unweighted."""

    keyword: str
    value: object

    @classmethod
    def from_keywords(
        cls, weights: object, frequency_weights: object, sampling_weights: object
    ) -> Self:
        pairs = zip(WEIGHT_KEYWORDS, (weights, frequency_weights, sampling_weights), strict=True)
        used = [cls(keyword, value) for keyword, value in pairs if value is not None]
        if len(used) > 1:
            first, second = used[0].keyword, used[1].keyword
            raise ValueError(f"{first}= and {second}= cannot be combined; pass one of them")
        return used[0] if used else cls("weights", None)

    @property
    def is_sampling(self) -> bool:
        return self.keyword in ("sampling_weights", WEIGHTS_ARGUMENT)

    def check_values(self, values: Floats, index: pd.Index) -> Floats:
        """Validate the positive weights of the rows used. Sampling weights are scaled to mean 1."""
        if self.is_sampling:
            relative = values / values.max()  # The sum of the raw weights can overflow.
            return np.asarray(relative / relative.mean())
        if self.keyword == "frequency_weights":
            return values
        counts = np.rint(values)
        description = "weights= takes whole-number frequencies, but has a fraction"
        raise_for_rows(find_non_integers(values, counts), index, description, _FRACTION_HINT)
        return counts
