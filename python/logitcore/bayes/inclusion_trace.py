"""Inclusion probabilities and diagnostics from the trace of inclusion indicators."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logitcore._utils.array_types import Floats, Mask
from logitcore.bayes.run import SamplingOptions

MAX_CHAIN_DIFFERENCE = 0.1
MAX_MCSE = 0.025
_BATCH_COUNT = 10


@dataclass(frozen=True, eq=False)
class InclusionTrace:
    indicators: Mask  # chain, draw, term

    @cached_property
    def by_chain(self) -> Floats:
        return np.asarray(self._batch_counts.sum(axis=1) / self.indicators.shape[1])

    @cached_property
    def inclusion(self) -> Floats:
        chain_count, draw_count, _ = self.indicators.shape
        return np.asarray(self._batch_counts.sum(axis=(0, 1)) / (chain_count * draw_count))

    @cached_property
    def chain_range(self) -> Floats:
        """The range of each term's inclusion probability across chains."""
        return np.asarray(np.ptp(self.by_chain, axis=0))

    @cached_property
    def mcse(self) -> Floats:
        """The batch-means MCSE, which is defined even for a constant chain.

        It is also computed with whole chains as batches, and the larger value is returned.
        """
        batches = np.concatenate(self._batch_counts / np.diff(self._batch_boundaries)[:, None])
        errors = [
            means.std(axis=0, ddof=1) / math.sqrt(len(means))
            for means in (batches, self.by_chain)
            if len(means) > 1
        ]
        return np.max(errors, axis=0) if errors else np.full(len(self.inclusion), np.nan)

    @cached_property
    def models(self) -> list[tuple[tuple[int, ...], float]]:
        """Each model's term indices and relative frequency, in descending order of frequency."""
        packed = np.concatenate(np.packbits(self.indicators, axis=-1))
        counts = Counter(map(bytes, packed)).most_common()
        return [(_unpack_term_indices(model), count / len(packed)) for model, count in counts]

    def collect_warnings(self, names: Sequence[str], options: SamplingOptions) -> Iterator[str]:
        if not names:
            return
        excess = np.fmax(self.chain_range / MAX_CHAIN_DIFFERENCE, self.mcse / MAX_MCSE)
        if excess[worst_index := int(excess.argmax())] <= 1:
            return
        name, values = names[worst_index], self.by_chain[:, worst_index]
        if self.chain_range[worst_index] > MAX_CHAIN_DIFFERENCE:
            message = (
                f"The chains disagree: the inclusion probability of {name} ranges from"
                f" {values.min():.2f} to {values.max():.2f} (the limit is {MAX_CHAIN_DIFFERENCE})"
            )
        else:
            message = (
                f"The run is too short: the inclusion probability of {name} has a"
                f" Monte Carlo error of {self.mcse[worst_index]:.3f} (the limit is {MAX_MCSE})"
            )
        suggested_iters = options.iters * math.ceil(4 * excess[worst_index] ** 2)
        sampler_hint = ", or use the default sampler" if options.sampler == "walk" else ""
        yield f"{message}. Raise iters to about {suggested_iters:,}{sampler_hint}."

    @property
    def _batch_boundaries(self) -> list[int]:
        draw_count = self.indicators.shape[1]
        return sorted({draw_count * batch // _BATCH_COUNT for batch in range(_BATCH_COUNT + 1)})

    @cached_property
    def _batch_counts(self) -> Floats:
        batches = np.split(self.indicators, self._batch_boundaries[1:-1], axis=1)
        return np.stack([batch.sum(axis=1) for batch in batches], axis=1).astype(float)


def _unpack_term_indices(packed: bytes) -> tuple[int, ...]:
    return tuple(np.flatnonzero(np.unpackbits(np.frombuffer(packed, np.uint8))).tolist())
