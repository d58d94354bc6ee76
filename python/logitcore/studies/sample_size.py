"""Tissing's halving design: each method's performance as the sample size decreases."""

from concurrent.futures import Executor
from functools import cached_property
from itertools import batched
from typing import Unpack

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from logitcore._utils.array_types import Floats
from logitcore._utils.report import Report
from logitcore._utils.validation import check_count, with_formula_keywords
from logitcore.bayes.run import check_seed
from logitcore.evaluation.roc_curve import Roc, compute_roc
from logitcore.model import Model, ModelOptions
from logitcore.parallel.scheduler import Scheduler
from logitcore.studies.docstrings import fill_study_docstring
from logitcore.studies.folds import FoldJob, FoldSplitter, ReplicateResult
from logitcore.studies.methods import Methods, parse_methods
from logitcore.studies.result import MethodComparison, add_auc_interval, build_difference_table
from logitcore.studies.study_data import StudyData
lazy from logitcore import plot


@fill_study_docstring
class SampleSizeStudy(MethodComparison):
    """The result of `sample_size_study`, which prints as a report.

    Attributes
    ----------
    auc : DataFrame
        The pooled out-of-fold AUC by halving and method, averaged over the repeats.
    rows : Series
        The number of observations in a part, by halving.
    repeats : int
        The number of shuffles.
    $attributes

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> study = lc.sample_size_study("switch ~ arsenic", wells, "ml", halvings=2, seed=1)
    >>> study.rows.tolist()
    [3020, 1510, 755]
    """

    def __init__(
        self, model: Model, job: FoldJob, results: list[ReplicateResult], repeats: int
    ) -> None:
        super().__init__(model, job, results)
        self.repeats = repeats
        self._by_halving = list(batched(results, repeats, strict=True))
        self._halvings = pd.RangeIndex(len(self._by_halving), name="halving")
        total = job.data.observations.total
        self.rows = pd.Series([total >> h for h in self._halvings], self._halvings, name="rows")
        auc_values = [r.held_out.compute_auc(method) for r in results for method in self.methods]
        self._auc_values = np.reshape(auc_values, (len(self._halvings), repeats, len(self.methods)))
        self.auc = pd.DataFrame(self._auc_values.mean(axis=1), self._halvings, self._method_labels)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Out-of-fold risks by halving, repeat and row; for a weighted row, its copies' mean."""
        values = np.vstack([result.held_out.average_by_row() for result in self._results])
        levels = [self._halvings, pd.RangeIndex(self.repeats), self._row_labels.to_flat_index()]
        index = pd.MultiIndex.from_product(levels, names=["halving", "repeat", "row"])
        return pd.DataFrame(values, index, self._method_labels)

    @cached_property
    def auc_by_repeat(self) -> pd.DataFrame:
        """The AUC of each method, by halving and repeat."""
        levels = [self._halvings, pd.RangeIndex(self.repeats)]
        index = pd.MultiIndex.from_product(levels, names=["halving", "repeat"])
        return pd.DataFrame(self._auc_values.reshape(len(index), -1), index, self._method_labels)

    @cached_property
    def selection(self) -> pd.DataFrame:
        """The selection frequency or the mean inclusion probability, by halving and term."""
        return pd.concat(map(self._compute_selection_rates, self._by_halving), keys=self._halvings)

    @cached_property
    def problems(self) -> pd.DataFrame:
        """The number of folds with each type of problem, by halving and method."""
        return pd.concat(map(self._count_problems, self._by_halving), keys=self._halvings)

    @fill_study_docstring
    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Score each method at each sample size, averaged over the repeats.

        Parameters
        ----------
        $level

        Returns
        -------
        DataFrame
            By halving and method: ``rows``, ``auc``, ``mcse``, ``se``, ``lower``, ``upper``,
            ``log_loss`` and ``brier``. ``mcse`` is the AUC's Monte Carlo error over the shuffles,
            which needs two repeats. ``se`` combines it with DeLong's error, and gives the interval.
        """
        records = [
            {"halving": k // self.repeats, "method": method, **r.held_out.compute_scores(method)}
            for k, r in enumerate(self._results)
            for method in self.methods
        ]
        table = pd.DataFrame(records).groupby(["halving", "method"], sort=False).mean()
        mcse = _compute_standard_error(self._auc_values, axis=1).ravel()
        table["se"] = np.hypot(table["se"], np.nan_to_num(mcse))
        table.insert(1, "mcse", mcse)
        table.insert(0, "rows", self.rows.to_numpy().repeat(len(self.methods)))
        return add_auc_interval(table, level)

    @fill_study_docstring
    def differences(self, score: str = "auc", level: float = 0.95) -> pd.DataFrame:
        """Compare each pair of methods on the same rows, at each sample size.

        Parameters
        ----------
        $score
        $level

        Returns
        -------
        DataFrame
            By halving and pair ``(a, b)``: ``difference``, which is a's score minus b's, ``se``,
            ``lower``, ``upper`` and the two-sided ``p``. ``se`` combines the paired error with
            the Monte Carlo error over the shuffles.
        """
        shape = 3, len(self._halvings), self.repeats, len(self._pairs)
        differences, errors, df = self._estimate_differences(score).reshape(shape)
        with np.errstate(invalid="ignore"):  # A log loss can be infinite.
            difference = differences.mean(axis=1)
            mcse = np.nan_to_num(_compute_standard_error(differences, axis=1))
        labels = [(halving, *pair) for halving in self._halvings for pair in self._pairs]
        index = pd.MultiIndex.from_tuples(labels, names=["halving", "a", "b"])
        se = np.hypot(errors.mean(axis=1), mcse)
        return build_difference_table(
            difference.ravel(), se.ravel(), df.min(axis=1).ravel(), level, index
        )

    def by_method(self) -> pd.DataFrame:
        """Summarise each method over all sample sizes.

        Returns
        -------
        DataFrame
            By method: ``mean_auc`` over the sizes, and ``loss_per_halving``, the mean decrease in
            AUC from the first size to the last. ``mean_auc_mcse`` and ``loss_mcse`` are their
            Monte Carlo errors over the shuffles.
        """
        mean = self._auc_values.mean(axis=0)
        loss = (self._auc_values[0] - self._auc_values[-1]) / (len(self._auc_values) - 1 or np.nan)
        columns = {
            "mean_auc": mean.mean(axis=0),
            "mean_auc_mcse": _compute_standard_error(mean, axis=0),
            "loss_per_halving": loss.mean(axis=0),
            "loss_mcse": _compute_standard_error(loss, axis=0),
        }
        return pd.DataFrame(columns, self._method_labels)

    @fill_study_docstring
    def roc(self, method: str, halving: int = 0, repeat: int = 0) -> Roc:
        """Compute the ROC curve of a method's out-of-fold predictions.

        Parameters
        ----------
        $method
        halving : int, default=0
            The number of times that the sample is halved.
        repeat : int, default=0
            The index of the shuffle.

        Returns
        -------
        Roc
            The curve, as from `logitcore.roc`.
        """
        results = self._by_halving[check_count("halving", halving, 0, len(self._halvings) - 1)]
        result = results[check_count("repeat", repeat, 0, self.repeats - 1)]
        return compute_roc(result.held_out.sample, self._check_method(method))

    @fill_study_docstring
    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot each method's AUC against the sample size.

        Parameters
        ----------
        $ax

        Returns
        -------
        Axes
            The axes of the plot.
        """
        return plot.sample_size(self, ax=ax)

    def _report(self) -> Report:
        last_halving = self._halvings[-1]
        header_fields = self._header_fields | {
            "Design": f"{len(self._fold_labels)}-fold cross-validation inside 1 to"
            f" {2**last_halving} disjoint parts",
            "Shuffles": f"{self.repeats}; seed {self.seed}",
        }
        errors = self.summary()["se"].to_numpy().reshape(self.auc.shape)
        index = pd.MultiIndex.from_arrays([self._halvings, self.rows])
        tables = {
            "AUC over all out-of-fold predictions": self.auc.set_axis(index),
            "Standard error of the AUC": pd.DataFrame(errors, index, self._method_labels),
            "Over all sizes": self.by_method().dropna(axis=1, how="all"),
        }
        if not self.selection.empty:
            by_size = {self.rows[h]: self.selection.loc[h] for h in (0, last_halving)}
            caption = "Percent of folds that selected each term, by the rows in a part"
            tables[caption] = (100 * pd.concat(by_size, axis=1).fillna(0)).round().astype(int)
        problems, notes = self._report_problems(self.problems)
        if len(self.methods) > 1:
            notes.insert(0, "To compare two methods, use the paired errors of differences().")
        if self.repeats == 1:
            notes.insert(0, "With repeats=1, the errors exclude the variation between shuffles.")
        return Report("Sample-size study", header_fields, tables | problems, notes)


@fill_study_docstring
@with_formula_keywords
def sample_size_study(
    X: object,
    y: object,
    methods: Methods,
    *,
    halvings: int = 5,
    folds: int = 5,
    repeats: int = 1,
    seed: int | None = None,
    executor: Executor | None = None,
    stat: str = "median",
    progress: bool | None = None,
    **options: Unpack[ModelOptions],
) -> SampleSizeStudy:
    """Compare methods by cross-validation on successively halved samples.

    For h from 0 to `halvings`, the shuffled rows are split into ``2**h`` disjoint parts. Each
    part is cross-validated separately, and one AUC is computed over all rows.

    Parameters
    ----------
    $model_input
    $methods
    halvings : int, default=5
        The number of times that the sample is halved.
    folds : int, default=5
        The number of folds in each part.
    repeats : int, default=1
        The number of shuffles. Monte Carlo errors need at least two.
    $seed
    $executor
    $stat
    $progress
    $model_options

    Returns
    -------
    SampleSizeStudy
        The predictions and their scores, by sample size and method.

    $fold_errors

    See Also
    --------
    cross_validate : Cross-validation on the whole sample.

    Notes
    -----
    The folds are not stratified, because that would leak each part's prevalence into its training
    rows.

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> study = lc.sample_size_study("switch ~ .", wells, "ml", halvings=3, seed=1)
    >>> study.auc["ml"].round(2).tolist()
    [0.64, 0.64, 0.64, 0.63]
    """
    parsed_methods, seed = parse_methods(methods), check_seed(seed)
    scheduler = Scheduler.build(executor, options.get("threads"), progress)
    halvings = check_count("halvings", halvings, minimum=0)
    folds, repeats = check_count("folds", folds, minimum=2), check_count("repeats", repeats)
    if (family := options.get("family", "binomial")) != "binomial":
        raise ValueError(f"the AUC is undefined for family={family!r}; use cross_validate()")
    data, model = StudyData.build(X, y, options)
    if (min_part_size := data.observations.total >> halvings) < folds:
        raise ValueError(
            f"halvings={halvings} leaves parts of {min_part_size} rows, too few for folds={folds}"
        )
    splitter = FoldSplitter(data.observations, range(1, folds + 1), seed, uses_halving=True)
    job = FoldJob(data, parsed_methods, splitter, stat)
    results = job.run_replicates(scheduler, halvings + 1, repeats)
    return SampleSizeStudy(model, job, results, repeats)


def _compute_standard_error(values: Floats, axis: int) -> Floats:
    """Return the standard error of the mean along `axis`, or NaN for a single value."""
    count = values.shape[axis]
    return np.asarray(values.std(axis=axis) / np.sqrt(count - 1 or np.nan))
