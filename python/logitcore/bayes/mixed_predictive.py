"""Rows under each draw of a posterior with random effects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.progress import progress_bar
from logitcore.bayes.mixed_summary import MixedPosteriorSummary
from logitcore.formula.grouping import UNSEEN_GROUP
from logitcore.mixed.mixture import NormalMixture
from logitcore.mixed.new_rows import TermRows
from logitcore.model import Design, Likelihood, Logits

VALUES_PER_BATCH = 1 << 19
_MAX_BATCH_ROW_COUNT = 256


@dataclass(frozen=True, eq=False)
class MixedPredictor:
    """A seen group adds its effects to a row's logits, and an unseen one its variance."""

    summary: MixedPosteriorSummary
    design: Design  # in the user's units
    offset: Floats | None
    term_rows: Sequence[TermRows]
    feature: str  # for the error if the effects were not stored

    def summarize(self, type: str, probabilities: list[float]) -> Floats:
        """Return the mean and then each quantile, with axes (statistic, row, output or logit)."""
        family = self.summary.spec.family
        width = family.logit_count if type == "link" else family.output_count
        table = np.empty((1 + len(probabilities), self.design.row_count, width))
        for rows in self._generate_batches("Predicting"):
            if type == "link":
                values = family.link_sign * self._compute_logits(rows)
            else:
                values = self._compute_probabilities(rows)
            table[0, rows] = values.mean(axis=1)
            if probabilities:
                table[1:, rows] = np.quantile(values, probabilities, axis=1)
        return table

    def compute_probabilities(self) -> Floats:
        """Return the probabilities with axes (row, draw, output)."""
        output_count = self.summary.spec.family.output_count
        values = np.empty((self.design.row_count, self._draw_count, output_count))
        for rows in self._generate_batches("Predicting"):
            values[rows] = self._compute_probabilities(rows)
        return values

    def compute_loo(self, likelihood: Likelihood, relative_ess: float) -> Floats:
        """Return each training row's leave-one-out elpd, lpd and Pareto k."""
        results = []
        for rows in self._generate_batches("Cross-validating"):
            # Under an identity design, each row's coefficients are its logits.
            identity = Design.gather(list(np.eye(len(rows))), len(rows), likelihood.threads)
            logits = self._compute_logits(rows).transpose(1, 2, 0)
            batch = replace(likelihood, response=likelihood.response.select_rows(rows))
            draws = identity.build_predictor_draws(None, logits, None)
            results.append(batch.compute_loo(draws, relative_ess))
        return np.hstack(results)

    def compute_row_log_likelihoods(self, likelihood: Likelihood) -> Floats:
        """Return the training rows' weighted log likelihoods, by draw and row."""
        response, family = likelihood.response, likelihood.family
        values = np.empty((self._draw_count, self.design.row_count))
        for rows in self._generate_batches("Evaluating"):
            batch = response.select_rows(rows.repeat(self._draw_count))
            if family.is_binomial:
                logits = self._compute_logits(rows).ravel()
                design = Design.gather([], len(logits), likelihood.threads)
                outcomes = family.link.native, batch.values, batch.trials, None
                native = _core.Likelihood(design.native, np.empty(0), None, *outcomes)
                by_row = native.compute_row_terms(logits)[: len(logits), 0]
            else:
                probabilities = self._compute_probabilities(rows).reshape(len(batch.values), -1)
                by_row = np.log(
                    probabilities[np.arange(len(batch.values)), batch.values.astype(int)]
                )
            values[:, rows] = by_row.reshape(len(rows), -1).T
        values += response.compute_log_binomial_coefficients()
        values *= response.frequency_weights
        return values

    @property
    def _draw_count(self) -> int:
        return len(self.summary.pooled_draws)

    @cached_property
    def _coefficients(self) -> Floats:
        """A column for each logit of the first draw, then of the second, and so on."""
        by_logit = self.summary.spec.layout.split_by_logit(self.summary.pooled_draws)
        return by_logit.reshape(-1, self.design.column_count).T

    def _generate_batches(self, label: str) -> Iterator[Indices]:
        count = self.design.row_count
        size = int(
            np.clip(VALUES_PER_BATCH // self._coefficients.shape[1], 16, _MAX_BATCH_ROW_COUNT)
        )
        with progress_bar(None, count, label) as on_progress:
            for start in range(0, count, size):
                yield np.arange(start, end := min(start + size, count))
                if on_progress:
                    on_progress(end)

    def _compute_logits(self, rows: Indices) -> Floats:
        """Return the logits with axes (row, draw, logit)."""
        shifts = np.zeros((len(rows), self._draw_count))
        if self.offset is not None:
            shifts += self.offset[rows, None]
        for index, (codes, covariates) in enumerate(self.term_rows):
            is_seen = codes[rows] != UNSEEN_GROUP
            multipliers = covariates[rows] * is_seen[:, None]
            if not is_seen.any():
                shifts += multipliers.sum(axis=1, keepdims=True)  # 0, or NaN for a missing value
                continue
            effects = self.summary.get_effects(self.feature)[index]
            shifts += np.einsum("ia,dai->id", multipliers, effects[:, :, codes[rows]])
        fixed = self.design.select_rows(rows).multiply(self._coefficients)
        return np.asarray(fixed.reshape(*shifts.shape, -1) + shifts[..., None])

    def _compute_probabilities(self, rows: Indices) -> Floats:
        spec, logits = self.summary.spec, self._compute_logits(rows)
        variances = np.zeros(logits.shape[:2])
        for term, (codes, covariates) in zip(self.summary.terms, self.term_rows, strict=True):
            if (is_unseen := codes[rows] == UNSEEN_GROUP).any():
                loadings = np.einsum("ia,dab->idb", covariates[rows[is_unseen]], term.factors)
                variances[is_unseen] += np.einsum("idb,idb->id", loadings, loadings)
        flat_logits, sds = logits.reshape(variances.size, -1), np.sqrt(variances.ravel())
        probabilities = spec.family.compute_probabilities(Logits(flat_logits))
        if (is_mixture := sds > 0).any():
            mixture = NormalMixture(
                spec.family, Logits(flat_logits[is_mixture]), sds[is_mixture], spec.threads
            )
            probabilities[is_mixture] = mixture.compute_probabilities()
        return probabilities.reshape(*variances.shape, -1)
