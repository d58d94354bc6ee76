"""Prior and posterior predictive draws, in batches of bounded memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.memory import check_memory
from logitcore._utils.progress import progress_bar
from logitcore.bayes.mixed_summary import MixedPosteriorSummary
from logitcore.bayes.prior_sampling import draw_effects
from logitcore.bayes.run import check_output_size, check_seed
from logitcore.bayes.set_simulation import SetSimulator
from logitcore.bayes.simulation_rows import SimulationRows
from logitcore.bayes.summary import PosteriorSummary
from logitcore.model import Logits

_VALUES_PER_BATCH = 1 << 16  # A batch's temporary arrays fit in the L2 cache.
# Up to this many draws share a pass over the design, within a limit on their values.
_DRAWS_PER_PASS, _MAX_VALUES_PER_PASS = 12, 1 << 22


@dataclass(frozen=True, eq=False)
class OutcomeSimulator:
    """An outcome is a number of events, a level's index or, with counts, a number per level."""

    summary: PosteriorSummary
    rows: SimulationRows

    @property
    def level_shape(self) -> tuple[int, ...]:
        """The shape of one row's outcome."""
        family = self.summary.spec.family
        return () if family.is_binomial or self.rows.counts is None else (family.output_count,)

    def generate_batches(self, draws: Indices, seed: int | None) -> Iterator[NDArray[Any]]:
        """Yield the outcomes for successive `draws` of all chains, with axes (draw, row, ...)."""
        # Another algorithm than that of the prior's draws, which can have the same seed.
        generator = np.random.Generator(np.random.SFC64(check_seed(seed)))
        width = max(self.rows.row_count, 1) * self.summary.spec.family.output_count
        batch_size = max(1, _VALUES_PER_BATCH // width)
        pass_size = max(batch_size, min(_DRAWS_PER_PASS, _MAX_VALUES_PER_PASS // width))
        with progress_bar(None, len(draws), "Simulating") as on_progress:
            for start in range(0, len(draws), pass_size):
                indices = draws[start : start + pass_size]
                logits = self._compute_logits(generator, indices)
                for first in range(0, logits.shape[1], batch_size):
                    batch = slice(first, first + batch_size)
                    yield self._draw_outcomes(generator, logits[:, batch], indices[batch])
                if on_progress:
                    on_progress(start + logits.shape[1])

    def simulate(
        self,
        thin: int,
        seed: int | None,
        dtype: DTypeLike = float,
        is_used: NDArray[np.bool_] | None = None,
    ) -> NDArray[Any]:
        """Return the outcomes with axes (chain, draw, row, ...). Those not `is_used` are NaN."""
        chain_count, length, _ = self.summary.draws.value.shape
        draws = np.arange(chain_count * length).reshape(chain_count, length)[:, ::thin]
        row_count = self.rows.row_count if is_used is None else len(is_used)
        shape, hint = (row_count, *self.level_shape), "increase thin, or use fewer rows"
        check_output_size("the simulation", value_count := draws.size * math.prod(shape), hint)
        check_memory(value_count, f"a simulation of {value_count:,} outcomes", hint)
        outcomes, start = np.empty((draws.size, *shape), dtype), 0
        used_rows = slice(None) if is_used is None else np.flatnonzero(is_used)
        missing_rows = np.flatnonzero(self.rows.is_missing if is_used is None else ~is_used)
        for batch in self.generate_batches(draws.ravel(), seed):
            target = outcomes[start : (start := start + len(batch))]
            target[:, used_rows] = batch
            if len(missing_rows):
                target[:, missing_rows] = np.nan
        return outcomes.reshape(*draws.shape, *shape)

    @cached_property
    def _set_simulator(self) -> SetSimulator | None:
        rows = self.rows
        if rows.strata is None or rows.set_events is None:
            return None
        return SetSimulator(rows.strata, rows.set_events, rows.counts)

    @cached_property
    def _counts(self) -> NDArray[np.int64] | None:
        counts = self.rows.counts
        return None if counts is None else np.nan_to_num(counts).astype(np.int64)

    @property
    def _uses_thresholds(self) -> bool:
        """Whether each row has one observation, which its first logit and the intercepts decide."""
        family = self.summary.spec.family
        return self.rows.counts is None and (family.is_binomial or family.is_cumulative)

    def _compute_logits(self, generator: np.random.Generator, draws: Indices) -> Floats:
        """Return the logits with axes (logit, draw, row). A row with a missing input has 0."""
        rows, summary = self.rows, self.summary
        by_logit = summary.spec.layout.split_by_logit(summary.pooled_draws[draws]).swapaxes(0, 1)
        by_logit = by_logit[:1] if self._uses_thresholds else by_logit
        product = rows.design.multiply(by_logit.reshape(-1, rows.design.column_count).T)
        logits = product.T.reshape(*by_logit.shape[:2], rows.design.row_count)
        if rows.offset is not None:
            logits += rows.offset
        for index, (codes, _, covariates) in enumerate(rows.terms):
            effects = self._collect_effects(generator, draws, index)
            for column, by_level in zip(covariates.T, effects.swapaxes(0, 1), strict=True):
                logits += by_level.take(codes, axis=1) * column
        if rows.is_missing.any():
            logits[..., rows.is_missing] = 0
        return logits if rows.sources is None else logits.take(rows.sources, axis=2)

    def _collect_effects(
        self, generator: np.random.Generator, draws: Indices, index: int
    ) -> Floats:
        """Return a term's effects for its known groups and then for its new ones."""
        summary, (codes, known_count, _) = self.summary, self.rows.terms[index]
        assert isinstance(summary, MixedPosteriorSummary)
        factors = summary.terms[index].factors[draws]
        new = draw_effects(generator, factors, max(int(codes.max(initial=0)) + 1 - known_count, 0))
        if (codes < known_count).any():
            known = summary.get_effects("a conditional simulation")[index][draws]
        else:
            known = np.zeros((*factors.shape[:2], known_count))
        return np.concatenate([known, new], axis=2)

    def _draw_outcomes(
        self, generator: np.random.Generator, logits: Floats, draws: Indices
    ) -> NDArray[Any]:
        spec, shape, counts = self.summary.spec, logits.shape[1:], self._counts
        family = spec.family
        if self._set_simulator is not None:
            return self._set_simulator.draw_events(generator, logits[0])
        if self._uses_thresholds:
            seed, link = int(generator.integers(2**63)), family.link.native
            if family.is_binomial:
                return _core.draw_threshold_counts(link, logits[0].T, np.zeros((1, shape[0])), seed)
            thresholds = self.summary.pooled_draws[np.ix_(draws, spec.term_structure.intercepts)]
            shifts = (thresholds - thresholds[:, :1]).T
            return family.logit_count - _core.draw_threshold_counts(
                link, -logits[0].T, shifts, seed
            )
        probabilities = family.compute_probabilities(Logits(logits.reshape(len(logits), -1).T))
        if counts is not None and family.is_binomial:
            return generator.binomial(counts, probabilities.reshape(shape))
        if counts is not None:
            return generator.multinomial(counts, probabilities.reshape(*shape, family.output_count))
        remainders = generator.random(len(probabilities))
        codes = np.zeros(len(probabilities), np.uint16)
        for column in probabilities.T[:-1]:
            remainders -= column
            codes += remainders >= 0
        return codes.reshape(shape)
