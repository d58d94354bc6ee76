"""The families of outcomes with several levels."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.report import format_count
from logitcore.model.design import Design
from logitcore.model.families.family import (
    Family,
    Logits,
    apply_infinite_signs,
)
from logitcore.model.response import Response, ResponseTotals


class Polytomous(Family):
    @property
    def output_count(self) -> int:
        return len(self.levels)

    @property
    def native(self) -> _core.PolytomousModel:
        return self.to_native(parallel=False)

    def to_native(self, parallel: bool) -> _core.PolytomousModel:
        logits = _core.Logits[self.name]
        return _core.PolytomousModel(logits, self.link.native, len(self.levels), parallel)

    def compute_probabilities(self, logits: Logits) -> Floats:
        probabilities = self.native.compute_probabilities(*logits)
        probabilities[np.isnan(probabilities.sum(axis=1))] = np.nan
        return probabilities

    def compute_jacobian(self, logits: Logits, output: int) -> Floats:
        return self.native.compute_jacobian(*logits, output)

    def get_header_fields(self, response: ResponseTotals, event: str) -> dict[str, str]:
        counts = zip(self.levels, response.level_counts, strict=True)
        separator = " < " if self.is_ordinal else ", "
        return {
            "Levels": separator.join(f"{level} ({format_count(count)})" for level, count in counts),
            "Model": self._format_equation("x'b" if self.parallel else "x'b_j"),
        }

    @abstractmethod
    def _format_equation(self, slopes: str) -> str: ...


class Multinomial(Polytomous):
    """Each logit is the log odds of a level against the first."""

    name = "multinomial"
    title_prefix = "multinomial "
    requires_logit = True

    @property
    def logit_labels(self) -> list[Hashable]:
        return super().logit_labels if self.is_ordinal else list(self.levels[1:])

    def sum_jacobians(
        self, logits: Logits, design: Design, weights: Floats, rates: Floats | None = None
    ) -> Floats:
        """By the log odds of level m, probability k has the derivative -p_k p_m for m other than k.

        The derivatives of a probability sum to 0, which gives that for m = k without cancellation.
        """
        p = np.asfortranarray(self.native.compute_probabilities(*logits))
        factors = weights[:, None] * p
        if rates is not None:
            log_odds_rates = np.einsum("il,kl->ik", rates, self.log_odds_matrix)
            factors *= log_odds_rates - np.einsum("ik,ik->i", p, log_odds_rates)[:, None]
        sums = -np.stack([design.transpose_multiply(p * column[:, None]) for column in factors.T])
        if rates is not None:  # The product rule.
            sums += sums.transpose(2, 1, 0)
        levels = np.arange(len(sums))
        sums[levels, :, levels] = 0
        sums[levels, :, levels] = -sums.sum(axis=2)
        return np.asarray(sums @ self.log_odds_matrix)

    def compute_null_intercepts(self, response: Response, offset: Floats | None) -> Floats:
        counts = response.level_counts
        log_odds = np.log(counts[1:] / counts[0])
        intercepts = np.linalg.solve(self.log_odds_matrix[1:], log_odds)
        return np.asarray(intercepts - (0 if offset is None else offset.mean()))

    def compute_infinite_signs(self, rates: Floats, rounding_errors: Floats) -> Floats:
        """Return -1 for each level whose probability vanishes."""
        log_odds: Floats = rates @ self.log_odds_matrix.T
        differences = log_odds.max(axis=1, keepdims=True) - log_odds
        return np.where(differences > rounding_errors.sum(axis=-1, keepdims=True), -1.0, 0.0)

    def list_deciding_contrasts(self, rates: Floats) -> Iterator[tuple[Floats, Indices | None]]:
        """The levels that keep a probability must be the same along every separating direction."""
        matrix = self.log_odds_matrix
        top_levels = (rates @ matrix.T).argmax(axis=1)
        for level in np.unique(top_levels):
            for contrast in matrix[level] - matrix:
                yield contrast, np.flatnonzero(top_levels == level)

    @property
    def log_odds_matrix(self) -> Floats:
        """The (level, logit) map from the logits to the log odds against the first level."""
        return np.eye(len(self.levels), self.logit_count, k=-1)

    def _format_equation(self, slopes: str) -> str:
        return f"log(P(j) / P({self.levels[0]})) = a_j + {slopes}"


class Adjacent(Multinomial):
    """Each logit is the log odds of a level against the previous one."""

    name = "adjacent"
    title_prefix = "adjacent-category "
    is_ordinal = True

    @property
    def log_odds_matrix(self) -> Floats:
        return np.tri(len(self.levels), self.logit_count, k=-1)

    def _format_equation(self, slopes: str) -> str:
        return f"log(P(j + 1) / P(j)) = a_j + {slopes}"


class Cumulative(Polytomous):
    """Each logit is minus the link of the probability of a level or a lower one."""

    name = "cumulative"
    title_prefix = "cumulative "
    is_ordinal = True
    is_cumulative = True
    link_sign = -1

    def sum_jacobians(
        self, logits: Logits, design: Design, weights: Floats, rates: Floats | None = None
    ) -> Floats:
        """A logit moves probability only between the two levels at its threshold."""
        values, signs = logits
        links = -apply_infinite_signs(values, None if signs is None else signs[:, :-1])
        slopes = self.link.inverse(links.ravel("F"), 1 if rates is None else 2)
        multipliers = weights[:, None] if rates is None else weights[:, None] * -rates
        sums = design.transpose_multiply(slopes.reshape(links.shape, order="F") * multipliers)
        shape = self.output_count, self.logit_count
        return (np.eye(*shape, k=-1) - np.eye(*shape))[:, None, :] * sums

    def compute_null_intercepts(self, response: Response, offset: Floats | None) -> Floats:
        counts = response.level_counts
        fractions = (counts.cumsum()[:-1] / counts.sum()).clip(max=1 - 1e-16)
        thresholds = np.array(list(map(self.link, fractions.tolist())))
        return np.asarray(thresholds + (0 if offset is None else offset.mean()))

    def compute_infinite_signs(self, rates: Floats, rounding_errors: Floats) -> Floats:
        """The core takes a column per level, and ignores the last."""
        return np.pad(super().compute_infinite_signs(rates, rounding_errors), [(0, 0), (0, 1)])

    def _format_equation(self, slopes: str) -> str:
        return f"{self.link}(P(Y <= j)) = a_j - {slopes}"
