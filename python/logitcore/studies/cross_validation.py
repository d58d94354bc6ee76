"""Cross-validation of several methods on the same folds."""

from concurrent.futures import Executor
from functools import cached_property
from itertools import pairwise
from numbers import Number
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from logitcore._utils.report import Report
from logitcore._utils.validation import check_count, with_formula_keywords
from logitcore.bayes.run import check_seed
from logitcore.evaluation.calibration_curve import Calibration, compute_calibration
from logitcore.evaluation.decision_curve import compute_net_benefit
from logitcore.evaluation.roc_curve import Roc, compute_roc
from logitcore.model import Model, ModelOptions
from logitcore.parallel.scheduler import Scheduler
from logitcore.studies.docstrings import fill_study_docstring
from logitcore.studies.folds import FoldJob, FoldSplitter, ReplicateResult
from logitcore.studies.methods import Methods, parse_methods
from logitcore.studies.polytomous_validation import PolytomousCrossValidation
from logitcore.studies.result import FoldComparison, add_auc_interval
from logitcore.studies.row_labels import extract_labels, read_label_codes
from logitcore.studies.scores import HeldOutPredictions, combine_fold_aucs
from logitcore.studies.study_data import StudyData
lazy from logitcore import plot

_MAX_FOLDS_REPORTED = 20


@fill_study_docstring
class CrossValidation(FoldComparison):
    """The result of `cross_validate`, which prints as a report.

    Attributes
    ----------
    auc : Series
        Each method's AUC, pooled over all out-of-fold predictions.
    $attributes

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> result = lc.cross_validate("switch ~ arsenic + distance", wells, "bic", seed=1)
    >>> result.selection["bic"].to_dict()
    {'arsenic': 1.0, 'distance': 1.0}
    """

    def __init__(self, model: Model, job: FoldJob, results: list[ReplicateResult]) -> None:
        super().__init__(model, job, results)
        self._held_out: HeldOutPredictions = results[0].held_out
        auc_values = [self._held_out.compute_auc(method) for method in self.methods]
        self.auc = pd.Series(auc_values, self._method_labels, name="auc")

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The out-of-fold risk by row and method; for a weighted row, the mean over its copies."""
        return pd.DataFrame(self._held_out.average_by_row(), self._row_labels, self._method_labels)

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """The scored outcomes and predictions, indexed by fold and row."""
        held_out = self._held_out
        folds = pd.Index(self._fold_labels).repeat(np.diff(self._bounds))
        rows = self._row_labels[held_out.rows]
        index = pd.MultiIndex.from_arrays([folds, rows], names=["fold", "row"])
        values = np.column_stack([held_out.weights, *held_out.risks.values()])
        return pd.DataFrame(values, index, ["non_events", "events", *self.methods])

    @fill_study_docstring
    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Score each method's pooled out-of-fold predictions.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            By method: ``auc`` with DeLong's ``se``, ``lower`` and ``upper``, then ``log_loss``
            and ``brier``.
        """
        rows = [self._held_out.compute_scores(method) for method in self.methods]
        return add_auc_interval(pd.DataFrame(rows, self._method_labels), level)

    @fill_study_docstring
    def by_fold(self, level: float = 0.95) -> pd.DataFrame:
        """Score each method within each fold.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            The columns of `summary`, by method and fold. The AUC of a fold with one class is NaN.
        """
        folds = [self._held_out[start:end] for start, end in pairwise(self._bounds)]
        rows = [fold.compute_scores(method) for method in self.methods for fold in folds]
        levels: Any = [self.methods, self._fold_labels]
        index = pd.MultiIndex.from_product(levels, names=["method", "fold"])
        return add_auc_interval(pd.DataFrame(rows, index), level)

    @fill_study_docstring
    def estimate_within_fold_auc(self, level: float = 0.95) -> pd.DataFrame:
        """Estimate the AUC over the pairs of an event and a non-event in the same fold.

        If the folds are sites, it is the discrimination within a site. The pooled AUC also
        compares rows across sites, and so depends on the differences between their event rates.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            By method: ``auc``, the mean of the folds' AUCs weighted by their numbers of pairs,
            with ``se``, ``lower`` and ``upper``. It is NaN if no fold has both outcomes.
        """
        folds = [self._held_out[start:end] for start, end in pairwise(self._bounds)]
        rows = [combine_fold_aucs(folds, method) for method in self.methods]
        return add_auc_interval(pd.DataFrame(rows, self._method_labels), level)

    @fill_study_docstring
    def differences(self, score: str = "auc", level: float = 0.95) -> pd.DataFrame:
        """Compare each pair of methods on the same rows.

        Parameters
        ----------
        $score
        $level

        Returns
        -------
        DataFrame
            By pair ``(a, b)``: ``difference``, which is a's score minus b's, its paired ``se``,
            ``lower``, ``upper`` and the two-sided ``p``.
        """
        return self._tabulate_differences(score, level)

    @fill_study_docstring
    def roc(self, method: str) -> Roc:
        """Compute the ROC curve of a method's out-of-fold predictions.

        Parameters
        ----------
        $method

        Returns
        -------
        Roc
            The curve, as from `logitcore.roc`.
        """
        return compute_roc(self._held_out.sample, self._check_method(method))

    @fill_study_docstring
    def calibration(self, method: str, groups: int = 10) -> Calibration:
        """Compute the calibration of a method's out-of-fold predictions.

        Parameters
        ----------
        $method
        groups : int, default=10
            The number of risk groups.

        Returns
        -------
        Calibration
            The curve and its statistics, as from `logitcore.calibration`. Every row also trains the
            other folds, so the Hosmer-Lemeshow test has the degrees of freedom of fitted values.
        """
        sample = self._held_out.build_calibration_sample(self._bounds)
        return compute_calibration(sample, self._check_method(method), groups)

    @fill_study_docstring
    def compute_decision_curve(
        self, method: str, thresholds: ArrayLike | None = None
    ) -> pd.DataFrame:
        """Compute the net benefit of a method's out-of-fold predictions.

        Parameters
        ----------
        $method
        thresholds : float or array-like, optional
            The risk thresholds; by default 0.01 to 0.99.

        Returns
        -------
        DataFrame
            The curve, as from `logitcore.compute_decision_curve`.
        """
        return compute_net_benefit(self._held_out.sample, self._check_method(method), thresholds)

    @fill_study_docstring
    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the ROC curve of each method.

        Parameters
        ----------
        $ax

        Returns
        -------
        Axes
            The axes of the plot.
        """
        return plot.roc(self, ax=ax)

    def _report(self) -> Report:
        tables = {"Pooled over the folds, with 95% intervals for the AUC": self.summary()}
        if not self._is_stratified:
            within = self.estimate_within_fold_auc().dropna(how="all")
            tables |= {"AUC within the folds": within} if len(within) else {}
        if len(self.methods) > 1:
            tables["Differences in AUC, a minus b"] = self.differences()
        if len(self._fold_labels) <= _MAX_FOLDS_REPORTED:
            auc_values = self.by_fold()["auc"].to_numpy().reshape(len(self.methods), -1)
            tables["AUC by fold"] = pd.DataFrame(auc_values, self._method_labels, self._fold_labels)
        return self._build_report(tables)


@fill_study_docstring
@with_formula_keywords
def cross_validate(
    X: object,
    y: object,
    methods: Methods,
    *,
    folds: object = 5,
    seed: int | None = None,
    executor: Executor | None = None,
    stat: str = "median",
    progress: bool | None = None,
    **options: Unpack[ModelOptions],
) -> CrossValidation | PolytomousCrossValidation:
    """Compare methods by their out-of-fold predictions.

    All methods use the same rows and folds. Each estimates its scales, knots, terms and ridge
    constants from its training rows alone.

    Parameters
    ----------
    $model_input
    $methods
    folds : int, array-like or str, default=5
        The number of folds, which are stratified by the outcome; or a fold label per row; or
        the name of a column of such labels.
    $seed
    $executor
    $stat
    $progress
    $model_options

    Returns
    -------
    CrossValidation
        The predictions, their scores and the paired differences between methods. For a polytomous
        family the scores are the log loss and the Brier score, of posterior means if Bayesian.

    $fold_errors

    See Also
    --------
    sample_size_study : Cross-validation on successively halved samples.

    Notes
    -----
    Standard errors treat the predictions as fixed, so they exclude the variation from refitting.
    With random terms they are clustered by the outermost groups, and otherwise the rows count as
    independent.

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> result = lc.cross_validate("switch ~ arsenic + distance", wells, ["ml", "firth"], seed=1)
    >>> result.auc.round(2).to_dict()
    {'ml': 0.64, 'firth': 0.64}
    """
    parsed_methods, seed = parse_methods(methods), check_seed(seed)
    scheduler = Scheduler.build(executor, options.get("threads"), progress)
    if isinstance(folds, Number) or folds is None:
        data, model = StudyData.build(X, y, options)
        fold_count = check_count("folds", folds, 2, maximum=data.observations.total)
        splitter = FoldSplitter(data.observations, range(1, fold_count + 1), seed)
        splitter.keep_copies_together(model.data)
    else:
        X, y, labels = extract_labels(X, y, folds, "folds")
        data, model = StudyData.build(X, y, options)
        levels, codes = read_label_codes(labels, model, "folds")
        splitter = FoldSplitter(data.observations, levels, seed, fixed_fold_indices=codes)
    job = FoldJob(data, parsed_methods, splitter, stat)
    result_class = PolytomousCrossValidation if data.levels else CrossValidation
    return result_class(model, job, job.run_replicates(scheduler))
