"""Internal validation by the bootstrap estimate of optimism."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Unpack

import pandas as pd

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.report import Report, Reportable
from logitcore._utils.threads import get_default_thread_count
from logitcore._utils.validation import check_choice, check_count, with_formula_keywords
from logitcore.bayes.run import check_seed
from logitcore.data.factorization import is_nested
from logitcore.data.weights import WEIGHT_KEYWORDS
from logitcore.errors import DataError, EstimabilityWarning, warn
from logitcore.model import Model, ModelOptions
from logitcore.parallel.scheduler import Scheduler
from logitcore.studies.bootstrap_samples import BootstrapResampler, find_outermost_groups
from logitcore.studies.docstrings import fill_study_docstring
from logitcore.studies.methods import METHODS_BY_NAME, FitFunction, Method
from logitcore.studies.optimism import EXTREME_RISK, SCORES, BootstrapJob, ReplicateScores
from logitcore.studies.problems import NOTE_BY_PROBLEM, list_problem_notes, reissue_warnings
from logitcore.studies.result import build_header_fields, compute_selection_rates
from logitcore.studies.row_labels import extract_labels, read_label_codes
from logitcore.studies.study_data import StudyData

_MAX_REPLICATES = 10**6
_MAX_FAILED_FRACTION = 0.1
_NOTE_BY_SCORING_PROBLEM = {
    "constant_risk": "A model without predictors has an AUC of 0.5, and counts with a slope of 1.",
    "extreme_error": "A wrong prediction of exactly 0 or 1 counts in the calibration slope as at"
    f" most {EXTREME_RISK:g} from that value. A penalty or a prior avoids such predictions.",
    "undefined_slope": "Predictions that separate the outcomes have no finite calibration slope, so"
    " their replicates are excluded from its optimism.",
    "failed": "A replicate whose fit raises DataError is excluded; `failures` has the messages.",
}


class BootstrapValidation(Reportable):
    """The result of `bootstrap_validate`, which prints as a report. It holds no training rows.

    Attributes
    ----------
    mcse : Series
        The Monte Carlo standard error of each score's optimism, and so of its corrected value.
    replicates : DataFrame
        By replicate, each score on the bootstrap sample (``training``) and on the original sample
        (``test``).
    selection : Series
        The fraction of replicates that selected each term, or its mean inclusion probability. It
        is empty if the method does not select.
    problems : Series
        The number of replicates with each type of problem, such as separation.
    failures : dict
        The error message of each replicate that failed.
    method : str
        The name of the method.
    event : str
        The outcome label whose probability is predicted.
    seed : int
        The seed that reproduces the run.

    Examples
    --------
    >>> import logitcore as lc
    >>> wells = lc.datasets.wells()
    >>> result = lc.bootstrap_validate("switch ~ arsenic", wells, "bic", replicates=20, seed=1)
    >>> result.selection.to_dict()
    {'arsenic': 1.0}
    """

    def __init__(
        self, model: Model, job: BootstrapJob, apparent: Floats, results: Sequence[ReplicateScores]
    ) -> None:
        self.method, self.event, self.seed = job.method.label, model.data.event, job.resampler.seed
        index = pd.RangeIndex(1, len(results) + 1, name="replicate")
        columns = pd.MultiIndex.from_product([["training", "test"], list(SCORES)])
        self.replicates = pd.DataFrame([[*x.training, *x.test] for x in results], index, columns)
        self._apparent = pd.Series(apparent, list(SCORES))
        self._differences = pd.DataFrame([x.training - x.test for x in results], columns=SCORES)
        self.mcse = self._differences.sem().rename("mcse")
        names = [term.name for term in model.data.encoder.terms]
        rates = compute_selection_rates(names, [x.terms for x in results if x.terms is not None])
        self.selection = pd.Series(rates, dtype=float, name="selected").rename_axis("term")
        self._counts = _sum_problem_counts(results)
        problem_names = [*NOTE_BY_PROBLEM, *_NOTE_BY_SCORING_PROBLEM]
        self.problems = pd.Series({x: self._counts[x] for x in problem_names}, name="replicates")
        self.failures = {k: x.failure for k, x in enumerate(results, 1) if x.failure is not None}
        self._header_fields = build_header_fields(model) | _describe_design(model, job, len(index))

    def summary(self) -> pd.DataFrame:
        """Tabulate the scores before and after the correction.

        Returns
        -------
        DataFrame
            The rows are ``auc``, ``calibration_slope`` and ``brier``. ``apparent`` is the score of
            the model on its own training data. ``optimism`` is the mean, over the replicates, of a
            refit's score on its bootstrap sample minus that on the original sample. ``corrected``
            is ``apparent`` minus ``optimism``.
        """
        table = pd.DataFrame({"apparent": self._apparent, "optimism": self._differences.mean()})
        return table.assign(corrected=table["apparent"] - table["optimism"])

    def _report(self) -> Report:
        summary = self.summary().assign(mcse=self.mcse, replicates=self._differences.count())
        tables = {"": summary}
        if len(self.selection):
            tables["Fraction of replicates that selected each term"] = self.selection.to_frame()
        if self.problems.any():
            tables["Replicates with problems"] = self.problems[self.problems > 0].to_frame()
        notes = ["mcse is the Monte Carlo error of the correction, not the score's sampling error."]
        notes += list_problem_notes({self.method: self._counts})
        notes += [note for name, note in _NOTE_BY_SCORING_PROBLEM.items() if self._counts[name]]
        return Report("Bootstrap validation", self._header_fields, tables, notes)


@fill_study_docstring
@with_formula_keywords
def bootstrap_validate(
    X: object,
    y: object,
    method: str | FitFunction = "ml",
    *,
    replicates: int = 200,
    seed: int | None = None,
    executor: Executor | None = None,
    cluster: object = None,
    stat: str = "median",
    progress: bool | None = None,
    **options: Unpack[ModelOptions],
) -> BootstrapValidation:
    """Correct a model's apparent performance for overfitting, by the bootstrap.

    Each replicate repeats the whole method, including its knots, selection and tuning.

    Parameters
    ----------
    $model_input
    method : str or callable, default="ml"
        One of the `methods` of `cross_validate`: a name such as ``"aic"`` or ``"lasso"``, or a
        callable such as ``partial(lc.stepwise, criterion="p", alpha=0.157)``.
    replicates : int, default=200
        The number of bootstrap samples.
    $seed
    $executor
    cluster : array-like or str, optional
        Each row's cluster label. Whole clusters are then resampled. The default for a formula with
        random terms is their outermost groups.
    $stat
    $progress
    $model_options

    Returns
    -------
    BootstrapValidation
        The apparent and the corrected AUC, calibration slope and Brier score.

    Raises
    ------
    DataError
        If the method raises DataError in the original sample, or in over 10% of the replicates.
    ValueError
        If an argument is invalid, or the method raises another ValueError. Any other exception in
        the method becomes a RuntimeError. The message names the replicate.

    Warns
    -----
    EstimabilityWarning
        If a replicate is excluded from a score, because it failed or has no finite slope.
    ConvergenceWarning, PriorWarning
        Once per call, if any replicate raises it.

    See Also
    --------
    cross_validate : Out-of-fold predictions, which compare several methods.

    Notes
    -----
    Frequency weights and trials are resampled by observation, and rows with sampling weights by
    row. A model with random terms is scored by its marginal predictions, as for a new group.

    Examples
    --------
    >>> import logitcore as lc
    >>> result = lc.bootstrap_validate("switch ~ arsenic + distance", lc.datasets.wells(), seed=1)
    >>> result.summary().loc["auc"].round(2).to_dict()
    {'apparent': 0.65, 'optimism': 0.0, 'corrected': 0.65}
    """
    parsed_method, seed = _parse_method(method, cluster is not None), check_seed(seed)
    replicates = check_count("replicates", replicates, maximum=_MAX_REPLICATES)
    scheduler = Scheduler.build(executor, options.get("threads"), progress)
    if (family := options.get("family", "binomial")) != "binomial":
        raise ValueError(f"the AUC is undefined for family={family!r}; use cross_validate()")
    labels = None
    if cluster is not None:
        X, y, labels = extract_labels(X, y, cluster, "cluster", can_be_named=True)
    data, model = StudyData.build(X, y, options)
    clusters = None if labels is None else read_label_codes(labels, model, "cluster")[1]
    if model.random_terms:
        clusters, data = _resolve_clusters(model, clusters), data.code_group_labels()
    resampler = BootstrapResampler(data.observations, clusters, seed)
    if resampler.unit_count < 2:
        raise DataError(
            "frequency_weights must sum to at least 2 observations; pass relative weights as"
            " sampling_weights="
        )
    job = BootstrapJob(data, parsed_method, resampler, stat)
    apparent, original = job.score_original(scheduler.threads or get_default_thread_count())
    for warning in original.warnings:
        warn(str(warning), type(warning))
    keys = [(replicate,) for replicate in range(1, replicates + 1)]
    results = scheduler.run_tasks(job, keys, parsed_method.is_builtin, parsed_method.cost_rank > 0)
    _report_exclusions(results)
    reissue_warnings({parsed_method.label: _sum_problem_counts(results)}, "replicates")
    return BootstrapValidation(model, job, apparent, results)


def _parse_method(method: str | FitFunction, has_cluster: bool) -> Method:
    if not callable(method):
        check_choice("a method that is not a callable", method, METHODS_BY_NAME)
        return Method(method, METHODS_BY_NAME[method])
    function = method.func if isinstance(method, partial) else method
    parsed = Method(getattr(function, "__name__", type(function).__name__), method)
    fixed = {key: value for key, value in parsed.fixed_keywords.items() if value is not None}
    if "survey" in fixed or "strata" in fixed or ("cluster" in fixed and not has_cluster):
        raise ValueError(
            "the method's survey=, strata= or cluster= declares dependent rows, which the samples"
            " would ignore; pass cluster= and sampling_weights= to bootstrap_validate instead"
        )
    per_row = {key: fixed.get(key) for key in (*WEIGHT_KEYWORDS, "trials", "offset", "cluster")}
    per_row["folds"] = getattr(fixed.get("penalty"), "fold_labels", None)
    for key, value in per_row.items():
        if not isinstance(value, str | None):  # A sample can have the same length, in other rows.
            raise ValueError(
                f"the method's {key}= is a vector, which would not be resampled with the rows; pass"
                " a column name"
            )
    return parsed


def _resolve_clusters(model: Model, clusters: Indices | None) -> Indices:
    if clusters is None:
        return find_outermost_groups(model.random_terms).codes
    for term in model.random_terms:
        if not is_nested(term.codes, clusters):
            raise DataError(f"cluster must not divide a group of {term.encoder.group!r}")
    return clusters


def _sum_problem_counts(results: Sequence[ReplicateScores]) -> Counter[str]:
    return sum((x.problem_counts for x in results), Counter(replicates=len(results)))


def _report_exclusions(results: Sequence[ReplicateScores]) -> None:
    counts, total = _sum_problem_counts(results), len(results)
    if failure := next((x.failure for x in results if x.failure is not None), None):
        message = f"{counts['failed']} of {total} replicates failed"
        if counts["failed"] > _MAX_FAILED_FRACTION * total:
            raise DataError(f"{message}, too many to exclude. For example, {failure}")
        warn(f"{message}, and are excluded. For example, {failure}", EstimabilityWarning)
    if count := counts["undefined_slope"]:
        warn(
            f"In {count} of {total} replicates the predictions separate the outcomes, so the"
            " calibration slope is not finite. They are excluded from its optimism.",
            EstimabilityWarning,
        )


def _describe_design(model: Model, job: BootstrapJob, replicate_count: int) -> dict[str, str]:
    resampler = job.resampler
    unit = "observations" if resampler.draws_counts else "rows"
    unit = unit if resampler.clusters is None else "clusters"
    fields = {
        "Method": job.method.label,
        "Replicates": f"{replicate_count}, each of {resampler.unit_count} {unit}",
        "Seed": str(resampler.seed),
    }
    return fields | ({"Predictions": "marginal, as for a new group"} if model.random_terms else {})
