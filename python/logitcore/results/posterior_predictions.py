"""Predicted probabilities under a posterior."""

import math
from collections.abc import Callable
from functools import partial

from logitcore._utils.array_types import Floats
from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.validation import check_choice
from logitcore.bayes import predictive
from logitcore.bayes.run import check_output_size
from logitcore.bayes.summary import PosteriorSummary, compute_tail_probabilities
from logitcore.results import labels
from logitcore.results.labels import Predictions
from logitcore.results.lazy_prediction import accept_partitioned_rows
from logitcore.results.posterior_base import PosteriorBase
from logitcore.results.prediction_rows import (
    PREDICTION_DOC,
    PredictionRows,
    check_prediction_options,
)

POSTERIOR_PREDICTION_DOC = PREDICTION_DOC | {
    "interval": """
        interval : float, optional
            The level of an equal-tailed credible interval.
    """,
    "stat": """
        stat : {"mean", "median"}, default="mean"
            The posterior summary to use as the estimate.
    """,
}


class PosteriorPredictions[S: PosteriorSummary](PosteriorBase[S]):
    """The methods of `Posterior` that predict probabilities."""

    @accept_partitioned_rows
    @fill_docstring(**POSTERIOR_PREDICTION_DOC)
    def predict(
        self,
        new: object = None,
        type: str = "response",
        interval: float | None = None,
        *,
        stat: str = "mean",
        offset: object = None,
        unseen: str = "error",
    ) -> Predictions:
        """Summarise the posterior of each row's probabilities or linear predictors.

        Parameters
        ----------
        $new
        $type
        $interval
        $stat
        $offset
        $unseen

        Returns
        -------
        $returns

        Examples
        --------
        >>> import logitcore as lc
        >>> wells = lc.datasets.wells()
        >>> posterior = lc.laplace("switch ~ arsenic", wells)
        >>> posterior.predict({"arsenic": 2}, interval=0.9).round(2).values.tolist()
        [[0.61, 0.6, 0.63]]
        """
        probabilities = self._list_quantile_probabilities(type, interval, stat, unseen)
        rows = self._prepare_prediction_rows(new, offset, unseen)
        table = predictive.summarize_predictions(
            self.spec, self._summary.pooled_draws, rows.design, rows.offset, type, probabilities
        )
        return self._label_summaries(table, rows, type, stat)

    @fill_docstring(**PREDICTION_DOC)
    def predict_draws(
        self, new: object = None, *, offset: object = None, unseen: str = "error"
    ) -> Floats:
        """Compute each row's probability under each draw.

        Parameters
        ----------
        $new
        $offset
        $unseen

        Returns
        -------
        ndarray
            The probabilities with axes (chain, draw, row), and level for a polytomous family.
        """
        check_prediction_options("response", None, unseen)
        spec, draws = self.spec, self._summary.pooled_draws
        rows = self._prepare_prediction_rows(new, offset, unseen)
        compute = partial(predictive.compute_probabilities, spec, draws, rows.design, rows.offset)
        return self._arrange_probabilities(rows, compute)

    @staticmethod
    def _list_quantile_probabilities(
        type: str, interval: float | None, stat: str, unseen: str
    ) -> list[float]:
        """Validate the options of `predict`, and list the quantiles that they need."""
        check_prediction_options(type, interval, unseen)
        check_choice("stat", stat, ["mean", "median"])
        return [0.5] * (stat == "median") + (
            compute_tail_probabilities(interval) if interval else []
        )

    def _label_summaries(
        self, table: Floats, rows: PredictionRows, type: str, stat: str
    ) -> Predictions:
        """`table` has the mean, and then those quantiles."""
        parts = list(map(rows.scatter_rows, table[int(stat == "median") :]))
        return labels.label_predictions(self.spec.family, rows.index, type, parts)

    def _arrange_probabilities(self, rows: PredictionRows, compute: Callable[[], Floats]) -> Floats:
        """Check the size, then call `compute` for the axes (row, draw, output)."""
        family = self.spec.family
        shape = *self.draws.shape[:2], len(rows.index), family.output_count
        check_output_size("predict_draws()", math.prod(shape), "pass fewer rows, or use predict()")
        by_draw = rows.scatter_rows(compute()).swapaxes(0, 1)
        return by_draw.reshape(shape[:3] if family.is_binomial else shape)
