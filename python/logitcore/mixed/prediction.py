"""Predictions of a mixed model's fit, with delta-method intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.distributions import compute_critical_value
from logitcore.formula.grouping import UNSEEN_GROUP
from logitcore.inference.prediction import Prediction
from logitcore.mixed.marginal_likelihood import MarginalLikelihood
from logitcore.mixed.mixture import NormalMixture
from logitcore.mixed.new_rows import TermRows
from logitcore.mixed.search import MarginalMaximum
from logitcore.mixed.summary import TermEstimate
from logitcore.model import Logits

_VALUES_PER_BATCH = 1 << 20
_DIFFERENCE_STEP = 1e-4  # in standard errors


@dataclass(frozen=True, eq=False)
class MixedPrediction(Prediction):
    """A seen group adds its conditional modes to the logits, and an unseen one its variance."""

    terms: Sequence[TermEstimate]
    rows: Sequence[TermRows]
    maximum: MarginalMaximum | None  # Only the intervals of seen groups need it.

    @cached_property
    def logits(self) -> Logits:
        values, signs = super().logits
        for term, (codes, covariates) in zip(self.terms, self.rows, strict=True):
            values += np.einsum("ij,ij->i", covariates, _gather_levels(term.modes, codes))[:, None]
        return Logits(values, signs)

    @cached_property
    def probabilities(self) -> Floats:
        probabilities = self.spec.family.compute_probabilities(self.logits)
        if (rows := np.flatnonzero(self._sds > 0)).size:
            probabilities[rows] = self._build_mixture(rows).compute_probabilities()
        return probabilities

    def compute_links(self, level: float | None) -> list[Floats]:
        (links,) = super().compute_links(None)
        if level is None:
            return [links]
        half_widths = compute_critical_value(level) * self.compute_errors(is_link=True)
        half_widths[np.isinf(links)] = np.nan
        return [links, links - half_widths, links + half_widths]

    def compute_probabilities(self, level: float | None) -> list[Floats]:
        """The limits are symmetric in each probability's log odds."""
        p = self.probabilities
        if level is None:
            return [p]
        half_widths = compute_critical_value(level) * self.compute_errors(is_link=False)
        return [p, *compute_log_odds_limits(p, half_widths)]

    @cached_property
    def _loadings(self) -> list[Floats]:
        """Each term's covariates times its factor, or 0 in a row of a seen group."""
        return [
            np.einsum("ia,ab->ib", covariates * (codes == UNSEEN_GROUP)[:, None], term.factor)
            for term, (codes, covariates) in zip(self.terms, self.rows, strict=True)
        ]

    @cached_property
    def _sds(self) -> Floats:
        return np.asarray(np.sqrt(sum(np.einsum("ib,ib->i", x, x) for x in self._loadings)))

    def _build_mixture(self, rows: Indices) -> NormalMixture:
        values, signs = self.logits
        logits = Logits(values[rows], None if signs is None else signs[rows])
        return NormalMixture(self.spec.family, logits, self._sds[rows], self.spec.threads)

    def compute_errors(self, is_link: bool) -> Floats:
        """Each row has a change per axis of the covariance factor, and its effects' own error."""
        by_logit = self.spec.layout.split_by_logit(self.coefficients.covariance_factor.to_dense().T)
        axis_count, logit_count, _ = by_logit.shape
        sensitivities, effect_sds = self._compute_effect_errors()
        batch_size, errors = max(1, _VALUES_PER_BATCH // (axis_count * logit_count)), []
        for start in range(0, self.design.row_count, batch_size):
            rows = np.arange(start, min(start + batch_size, self.design.row_count))
            design = self.design.select_rows(rows)
            changes = np.stack([design.multiply(x.T) for x in by_logit.swapaxes(0, 1)], axis=1)
            for by_level, (codes, covariates) in zip(sensitivities, self.rows, strict=False):
                by_row = _gather_levels(by_level, codes[rows])
                changes += np.einsum("ia,iar->ir", covariates[rows], by_row)[:, None]
            changes = np.dstack([changes, np.tile(effect_sds[rows, None], logit_count)])
            if not is_link:
                changes = self._convert_to_probability_changes(changes, rows)
            errors.append(np.linalg.norm(changes, axis=2))
        return np.concatenate(errors) if errors else np.empty_like(self.logits.values[:, :1])

    def _convert_to_probability_changes(self, changes: Floats, rows: Indices) -> Floats:
        mixture = self._build_mixture(rows)
        _, slopes, curvatures = mixture.compute_derivatives(2)
        changes = slopes[..., None] * changes
        for term, x, loadings in zip(self.terms, self.rows, self._loadings, strict=True):
            half_variance_changes = np.einsum(
                "ia,ib,abr->ir", x.covariates[rows], loadings[rows], term.factor_errors
            )
            changes[..., :-1] += curvatures[..., None] * half_variance_changes[:, None]
        return np.asarray(np.einsum("ikr,ko->ior", changes, mixture.output_map))

    def _compute_effect_errors(self) -> tuple[list[Floats], Floats]:
        """Return the modes' changes by (level, covariate, axis), and each row's conditional sd."""
        if self.maximum is None:
            return [], np.zeros(self.design.row_count)
        likelihood, (point, _, _, modes, *_) = self.maximum.likelihood, self.maximum.search
        shifted = [
            likelihood.summarize_effects(point + _DIFFERENCE_STEP * axis, modes)[0]
            for axis in self.maximum.curvature.basis.T
        ]
        sensitivities: list[Floats] = [
            np.dstack([effects[k].modes - term.modes for effects in shifted]) / _DIFFERENCE_STEP
            for k, term in enumerate(self.terms)
        ]
        variances = _append_rows(likelihood, self.rows).summarize_effects(point, modes)[1]
        return sensitivities, np.sqrt(variances[likelihood.design.row_count :].clip(min=0))


def compute_log_odds_limits(p: Floats, half_widths: Floats) -> list[Floats]:
    """Return limits that are symmetric in the log odds, given `half_widths` on the scale of `p`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        centres, half_widths = special.logit(p), half_widths / (p * (1 - p))
        return [special.expit(centres - half_widths), special.expit(centres + half_widths)]


def _gather_levels(by_level: Floats, codes: Indices) -> Floats:
    """Return each row's values, which are 0 for UNSEEN_GROUP."""
    return np.concatenate([by_level, np.zeros_like(by_level[:1])])[codes]


def _append_rows(likelihood: MarginalLikelihood, rows: Sequence[TermRows]) -> MarginalLikelihood:
    """Return the same likelihood with further rows of weight 0, whose variances it then reports."""
    count, new_count = likelihood.design.row_count, len(rows[0].codes)
    sources = np.append(np.arange(count), np.zeros(new_count, dtype=np.intp))
    terms = []
    for term, (codes, covariates) in zip(likelihood.terms, rows, strict=True):
        seen = np.nan_to_num(covariates) * (codes != UNSEEN_GROUP)[:, None]
        covariates = np.vstack([term.covariates, np.einsum("ia,ab->ib", seen, term.scaling)])
        codes = np.append(term.codes, codes.clip(min=0))
        terms.append(replace(term, codes=codes, covariates=covariates))
    response, offset, signs = likelihood.response, likelihood.offset, likelihood.infinite_signs
    weights = np.append(response.frequency_weights, np.zeros(new_count))
    return replace(
        likelihood,
        design=likelihood.design.select_rows(sources),
        offset=None if offset is None else offset[sources],
        response=replace(response.select_rows(sources), weights=weights),
        infinite_signs=None if signs is None else signs[sources],
        terms=tuple(terms),
    )
