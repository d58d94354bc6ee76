"""The estimates of a table from fits to multiply imputed data."""

from collections.abc import Iterator, Sequence
from typing import override

from logitcore.inference.fitted_model import FittedModel
from logitcore.inference.pooling import PooledSummary
from logitcore.results.reporting.estimators import FitTableEstimator, refit_terms


class PooledTableEstimator(FitTableEstimator):
    def __init__(
        self, summary: PooledSummary, members: Sequence[FittedModel], level: float, method: str
    ) -> None:
        if method == "profile":
            raise ValueError("a pooled fit has no likelihood for method='profile'")
        super().__init__(summary, None, level, method)
        self._members, self._imputation_count = members, len(summary.imputations)

    @override
    def fit_crude_model(self, terms: Sequence[int]) -> FitTableEstimator | None:
        summaries = [refit_terms(fitted, terms).summarize() for fitted in self._members]
        if not all(x.converged and x.coefficients.estimability is None for x in summaries):
            return None
        criteria = [summary.criteria.value for summary in summaries]
        pooled = PooledSummary.from_imputations(
            summaries[0].spec,
            [summary.coefficients for summary in summaries],
            min(x.df_resid for x in criteria),
            criteria[0].design_df,
        )
        return PooledTableEstimator(pooled, (), self.level, "wald")

    @override
    def generate_notes(self) -> Iterator[str]:
        yield f"The estimates pool {self._imputation_count} imputations by Rubin's rules."

    @override
    def _classify_penalty(self) -> tuple[bool, bool]:
        return False, False
