"""The result of pooling fits with random terms."""

from collections.abc import Sequence
from typing import cast, override

from logitcore.inference.pooling import PooledSummary
from logitcore.inference.summary import FitSummary
from logitcore.mixed.new_rows import TermRows
from logitcore.mixed.pooling import PooledMixedPrediction, PooledMixedSummary
from logitcore.mixed.prediction import MixedPrediction
from logitcore.mixed.search import MarginalMaximum
from logitcore.mixed.summary import MixedFitSummary
from logitcore.results.mixed_prediction import CONDITIONAL_INTERVAL, MixedFitPrediction, get_maximum
from logitcore.results.pooled_fit import PooledFit
from logitcore.results.prediction_rows import PredictionRows


class PooledMixedFit(PooledFit, MixedFitPrediction):
    """A `PooledFit` whose `predict` pools the predictions of each imputation's random effects."""

    _summary: PooledMixedSummary

    @staticmethod
    @override
    def _extend_summary(summary: PooledSummary, summaries: Sequence[FitSummary]) -> PooledSummary:
        terms = tuple(cast("MixedFitSummary", x).terms.value for x in summaries)
        return PooledMixedSummary(**vars(summary), imputation_terms=terms)

    @override
    def _build_prediction(
        self, rows: PredictionRows, term_rows: Sequence[TermRows], needs_maximum: bool
    ) -> PooledMixedPrediction:
        spec, summary = self.spec, self._summary
        maxima: Sequence[MarginalMaximum | None] = [None] * self.imputation_count
        if needs_maximum:
            maxima = list(map(get_maximum, self.get_fits(CONDITIONAL_INTERVAL)))
        parts = zip(summary.imputations, summary.imputation_terms, maxima, strict=True)
        imputations = [
            MixedPrediction(spec, coefficients, rows.design, rows.offset, terms, term_rows, maximum)
            for coefficients, terms, maximum in parts
        ]
        return PooledMixedPrediction(
            spec, summary.coefficients, rows.design, rows.offset, imputations
        )
