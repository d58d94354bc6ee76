"""The predictions of a fit with random terms, which may be pooled."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import cast, override

from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.validation import check_choice
from logitcore.inference.prediction import Prediction
from logitcore.mixed import new_rows
from logitcore.mixed.fitted_model import FittedMixedModel
from logitcore.mixed.search import MarginalMaximum
from logitcore.results.fit import Fit
from logitcore.results.labels import Predictions
from logitcore.results.lazy_prediction import accept_partitioned_rows
from logitcore.results.prediction_rows import (
    PREDICTION_DOC,
    PredictionRows,
    check_prediction_options,
)

CONDITIONAL_INTERVAL = "the interval of a conditional prediction"


class MixedFitPrediction(Fit):
    """A fit whose `predict` takes ``random_effects``."""

    @accept_partitioned_rows
    @fill_docstring(**PREDICTION_DOC, random_effects=new_rows.RANDOM_EFFECTS_DOC)
    @override
    def predict(
        self,
        new: object = None,
        type: str = "response",
        interval: float | None = None,
        *,
        random_effects: str = "conditional",
        offset: object = None,
        unseen: str = "error",
        non_estimable: str = "nan",
    ) -> Predictions:
        """Predict each row's probabilities, linear predictors or outcome.

        Parameters
        ----------
        $new
        $type
        interval : float, optional
            The level of a Wald confidence interval. A conditional one includes the uncertainty of
            the group's effects, and needs the training data.
        $random_effects
        $offset
        $unseen
        non_estimable : {"nan", "extrapolate"}, default="nan"
            As for `Fit.predict`.

        Returns
        -------
        $returns

        Examples
        --------
        >>> import logitcore as lc
        >>> fit = lc.fit("switch ~ arsenic + (1 | education)", lc.datasets.wells())
        >>> fit.predict({"arsenic": 2}, random_effects="marginal").round(1).tolist()
        [0.6]
        """
        check_choice("random_effects", random_effects, new_rows.RANDOM_EFFECTS_CHOICES)
        if random_effects == "zero":
            return super().predict(
                new, type, interval, offset=offset, unseen=unseen, non_estimable=non_estimable
            )
        check_prediction_options(type, interval, unseen)
        rows, is_conditional = (
            self._prepare_prediction_rows(new, offset, unseen),
            random_effects == "conditional",
        )
        if new is None:
            term_rows = new_rows.get_training_rows(self.get_training_data("").model, is_conditional)
        else:
            term_rows = new_rows.encode_new_rows(
                self.spec.random_terms, new, unseen, is_conditional
            )
        prediction = self._build_prediction(
            rows, term_rows, is_conditional and interval is not None
        )
        return self._label_prediction(rows, prediction, new, type, interval, non_estimable)

    @abstractmethod
    def _build_prediction(
        self, rows: PredictionRows, term_rows: Sequence[new_rows.TermRows], needs_maximum: bool
    ) -> Prediction:
        """`needs_maximum` is true for the intervals of seen groups."""


def get_maximum(fit: Fit) -> MarginalMaximum:
    """Return the maximum of the marginal likelihood. Raise ValueError if `fit` was loaded."""
    return cast("FittedMixedModel", fit.get_training_data(CONDITIONAL_INTERVAL)).maximum
