"""The family of binary outcomes and of counts out of trials."""

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore._utils.report import format_count
from logitcore.model.design import Design
from logitcore.model.families.family import Family, Logits, apply_infinite_signs
from logitcore.model.response import Response, ResponseTotals

_MIN_EVENT_RATE = 1e-9


class Binomial(Family):
    name = "binomial"
    is_binomial = True

    @property
    def output_count(self) -> int:
        return 1

    @property
    def native(self) -> _core.Link:
        return self.link.native

    def compute_probabilities(self, logits: Logits) -> Floats:
        return self._evaluate_inverse_link(logits, derivative=0)

    def compute_jacobian(self, logits: Logits, output: int) -> Floats:
        return self._evaluate_inverse_link(logits, derivative=1)

    def sum_jacobians(
        self, logits: Logits, design: Design, weights: Floats, rates: Floats | None = None
    ) -> Floats:
        values = self._evaluate_inverse_link(logits, derivative=1 if rates is None else 2)
        values *= weights[:, None] if rates is None else weights[:, None] * rates
        return design.transpose_multiply(values)[None]

    def compute_null_intercepts(self, response: Response, offset: Floats | None) -> Floats:
        event_rate = response.event_count / response.observation_count
        intercept = self.link(min(max(event_rate, _MIN_EVENT_RATE), 1 - _MIN_EVENT_RATE))
        return np.array([intercept - (0 if offset is None else self.link.average_offset(offset))])

    def get_header_fields(self, response: ResponseTotals, event: str) -> dict[str, str]:
        counts = (
            f"{format_count(response.event_count)} of {format_count(response.observation_count)}"
        )
        return {"Event": f"{event} ({counts}{' trials' * response.has_trials})"}

    def _evaluate_inverse_link(self, logits: Logits, derivative: int) -> Floats:
        return self.link.inverse(apply_infinite_signs(*logits)[:, 0], derivative)[:, None]
