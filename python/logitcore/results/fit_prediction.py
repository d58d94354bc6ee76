"""A fit's predictions."""

from functools import cached_property
from typing import override

import numpy as np

from logitcore._utils.docstrings import fill_docstring
from logitcore._utils.validation import check_choice
from logitcore.errors import CrossingWarning, warn
from logitcore.formula import Encoder
from logitcore.inference import conditional_rows
from logitcore.inference.level_averages import exclude_separated_levels
from logitcore.inference.prediction import Prediction
from logitcore.model import Design
from logitcore.results import labels
from logitcore.results.fit_estimates import FitEstimates
from logitcore.results.labels import Predictions
from logitcore.results.lazy_prediction import accept_partitioned_rows
from logitcore.results.prediction_rows import (
    PREDICTION_DOC,
    PredictionRows,
    check_prediction_options,
    report_non_estimable,
)


class FitPrediction(FitEstimates):
    """The predictions, with their intervals and estimability."""

    @accept_partitioned_rows
    @fill_docstring(**PREDICTION_DOC)
    def predict(
        self,
        new: object = None,
        type: str = "response",
        interval: float | None = None,
        *,
        offset: object = None,
        unseen: str = "error",
        non_estimable: str = "nan",
    ) -> Predictions:
        """Predict each row's probabilities, linear predictors or outcome.

        With ``strata=``, only the training rows have probabilities, which are conditional on each
        set's number of events. The linear predictor is a log odds ratio within a set.

        Parameters
        ----------
        $new
        $type
        interval : float, optional
            The level of a Wald confidence interval. It is formed on the link scale or, for a
            polytomous probability, on its log odds.
        $offset
        $unseen
        non_estimable : {"nan", "extrapolate"}, default="nan"
            The treatment of a row that the data do not determine after aliasing or separation.
            ``"extrapolate"`` gives it an arbitrary value: aliased coefficients count as 0, and
            infinite ones follow one separating direction.

        Returns
        -------
        $returns

        Examples
        --------
        >>> import logitcore as lc
        >>> fit = lc.fit("switch ~ arsenic", lc.datasets.wells())
        >>> fit.predict({"arsenic": 2}, interval=0.9).round(2).values.tolist()
        [[0.61, 0.6, 0.63]]
        """
        check_prediction_options(type, interval, unseen)
        family, is_default = self.spec.family, new is None and offset is None and interval is None
        if family.is_conditional and type == "response" and is_default:
            fitted = self.get_training_data("prediction without new=")
            parts = [conditional_rows.compute_conditional_probabilities(fitted)[:, None]]
            return labels.label_predictions(family, fitted.model.data.input_index, type, parts)
        rows, prediction = self._predict_rows(new, offset, unseen)
        return self._label_prediction(rows, prediction, new, type, interval, non_estimable)

    def _label_prediction(
        self,
        rows: PredictionRows,
        prediction: Prediction,
        new: object,
        type: str,
        interval: float | None,
        non_estimable: str,
    ) -> Predictions:
        check_choice("non_estimable", non_estimable, ["nan", "extrapolate"])
        if type == "link":
            parts = prediction.compute_links(interval)
        else:
            parts = prediction.compute_probabilities(interval)
            if count := prediction.count_crossing_rows():
                warn(
                    f"The curves cross in {count} of these rows, so they are NaN.", CrossingWarning
                )
        family = self.spec.family
        # An unconditional binomial fit determines each of its training rows.
        needs_check = new is not None or not family.is_binomial or family.is_conditional
        if needs_check and self._summary.coefficients.estimability is not None:
            if type == "link":
                is_undetermined = prediction.find_undetermined_links()
            else:
                is_undetermined = prediction.find_undetermined_rows()[:, None]
            if report_non_estimable(is_undetermined.any(axis=1), non_estimable):
                parts = [np.where(is_undetermined, np.nan, part) for part in parts]
        parts = list(map(rows.scatter_rows, parts))
        return labels.label_predictions(self.spec.family, rows.index, type, parts)

    @override
    def _get_encoder(self, unseen: str) -> Encoder:
        return self._averaging_encoder if unseen == "average" else self.spec.encoder

    @cached_property
    def _averaging_encoder(self) -> Encoder:
        return exclude_separated_levels(self.spec, self._summary.coefficients)

    def _predict_rows(
        self, new: object, offset: object, unseen: str
    ) -> tuple[PredictionRows, Prediction]:
        spec, coefficients = self.spec, self._summary.coefficients
        if (
            offset is None
            and spec.untransformed_encoder
            and (encoded := spec.untransformed_encoder(new))
        ):
            design = Design.view(encoded.blocks, len(encoded.index), spec.threads)
            prediction = Prediction(spec, coefficients, design, None)
            # Missing or infinite inputs propagate, so no separate scan of the input is needed.
            if np.isfinite(prediction.logits.values).all():
                return PredictionRows(design, None, encoded.index), prediction
        rows = self._prepare_prediction_rows(new, offset, unseen)
        return rows, Prediction(spec, coefficients, rows.design, rows.offset)
