"""The result of cross-validation for an outcome with several levels."""

from functools import cached_property
from itertools import pairwise
from typing import Any, NoReturn

import pandas as pd

from logitcore._utils.report import Report
from logitcore._utils.validation import check_choice
from logitcore.model import Model
from logitcore.studies.docstrings import fill_study_docstring
from logitcore.studies.folds import FoldJob, ReplicateResult
from logitcore.studies.polytomous_scores import HeldOutProbabilities
from logitcore.studies.result import FoldComparison
from logitcore.studies.scores import LOSSES


class PolytomousCrossValidation(FoldComparison):
    """The result of `cross_validate` for a polytomous family, which prints as a report.

    Its scores are the log loss, and the Brier score: the sum of the squared errors of the levels'
    probabilities. It has no AUC.

    Attributes
    ----------
    methods : list of str
        The labels of the methods.
    levels : list
        The outcome's levels.
    seed : int
        The seed that reproduces the run.
    """

    def __init__(self, model: Model, job: FoldJob, results: list[ReplicateResult]) -> None:
        super().__init__(model, job, results)
        self.levels = list(model.family.levels)
        self._held_out: HeldOutProbabilities = results[0].held_out
        self._family_name = model.family.name

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The out-of-fold probabilities by row, with a column per method and level."""
        levels: Any = [self.methods, self.levels]
        columns = pd.MultiIndex.from_product(levels, names=["method", "level"])
        return pd.DataFrame(self._held_out.average_by_row(), self._row_labels, columns)

    def summary(self) -> pd.DataFrame:
        """Score each method's pooled out-of-fold predictions.

        Returns
        -------
        DataFrame
            By method, ``log_loss`` and ``brier``.
        """
        return pd.DataFrame(map(self._held_out.compute_scores, self.methods), self._method_labels)

    def by_fold(self) -> pd.DataFrame:
        """Score each method within each fold.

        Returns
        -------
        DataFrame
            The columns of `summary`, by method and fold.
        """
        folds = [self._held_out[start:end] for start, end in pairwise(self._bounds)]
        rows = [fold.compute_scores(method) for method in self.methods for fold in folds]
        levels: Any = [self.methods, self._fold_labels]
        return pd.DataFrame(rows, pd.MultiIndex.from_product(levels, names=["method", "fold"]))

    @fill_study_docstring
    def differences(self, score: str = "log_loss", level: float = 0.95) -> pd.DataFrame:
        """Compare each pair of methods on the same rows.

        Parameters
        ----------
        score : {"log_loss", "brier"}, default="log_loss"
            The score to compare.
        $level

        Returns
        -------
        DataFrame
            By pair ``(a, b)``: ``difference``, which is a's score minus b's, its paired ``se``,
            ``lower``, ``upper`` and the two-sided ``p``.
        """
        check_choice("score", score, LOSSES)
        return self._tabulate_differences(score, level)

    def roc(self, *args: object, **keywords: object) -> NoReturn:
        """Raise ValueError, as the other curves and the AUC do: they need a binomial outcome."""
        raise ValueError(
            f"the AUC, decision curves, and ROC and calibration curves are not defined for the"
            f" {self._family_name} family; use summary() and differences()"
        )

    calibration = plot = compute_decision_curve = estimate_within_fold_auc = roc

    def _report(self) -> Report:
        tables = {"Pooled over the folds": self.summary()}
        if len(self.methods) > 1:
            tables["Differences in log loss, a minus b"] = self.differences()
        return self._build_report(tables)
