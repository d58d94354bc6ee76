"""The base classes and table helpers for `cross_validate` and `sample_size_study` results."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations
from operator import itemgetter

import numpy as np
import pandas as pd

from logitcore._utils.array_types import Floats
from logitcore._utils.distributions import compute_t_quantiles, compute_t_tail
from logitcore._utils.report import Report, Reportable
from logitcore._utils.validation import check_choice, check_fraction
from logitcore.evaluation.delong import compute_auc_limits
from logitcore.model import Model
from logitcore.studies.folds import FoldJob, ReplicateResult, sum_problem_counts
from logitcore.studies.problems import NOTE_BY_PROBLEM, list_problem_notes
from logitcore.studies.scores import LOSSES


class MethodComparison(Reportable):
    """A study result. It retains the predictions, but not the data or the callables."""

    def __init__(self, model: Model, job: FoldJob, results: Sequence[ReplicateResult]) -> None:
        self.methods = [method.label for method in job.methods]
        self.event = model.data.event
        self.seed = job.splitter.seed
        self._results = results
        self._method_labels = pd.Index(self.methods, name="method")
        self._pairs = list(combinations(self.methods, 2))
        self._fold_labels = list(job.splitter.labels)
        self._row_labels = model.data.index
        self._terms = [term.name for term in model.data.encoder.terms]
        self._header_fields = build_header_fields(model)
        if model.random_terms:
            self._header_fields["Predictions"] = (
                "conditional on a group's effects if it has training rows, and otherwise marginal"
            )
        if (clusters := job.data.clusters) is not None:
            self._header_fields["Standard errors"] = f"clustered by {' and '.join(clusters.names)}"
        if model.data.has_sampling_weights:
            self._header_fields["Standard errors"] = "design-based, with each row a sampling unit"

    def _check_method(self, method: str) -> str:
        if method not in self.methods:  # A label need not be a string.
            check_choice("method", method, self.methods)
        return method

    def _estimate_differences(self, score: str) -> Floats:
        """Return differences, standard errors and df, shaped (3, replicate, pair of methods)."""
        check_choice("score", score, ["auc", *LOSSES])
        results, pairs = self._results, self._pairs
        values = [r.held_out.estimate_difference(score, *pair) for r in results for pair in pairs]
        return np.transpose(values).reshape(3, len(results), len(pairs))

    def _count_problems(self, results: Sequence[ReplicateResult]) -> pd.DataFrame:
        columns = ["folds", *NOTE_BY_PROBLEM]
        rows = [itemgetter(*columns)(counts) for counts in sum_problem_counts(results).values()]
        return pd.DataFrame(rows, self._method_labels, columns)

    def _compute_selection_rates(self, results: Sequence[ReplicateResult]) -> pd.DataFrame:
        """Return selection rates, with a row per term and a column per selecting method."""
        rates = {}
        for method in self.methods:
            if selections := [terms for result in results for terms in result.terms[method]]:
                rates[method] = compute_selection_rates(self._terms, selections)
        table = pd.DataFrame(rates, dtype=float).fillna(0)
        return table.rename_axis(index="term", columns="method")

    def _report_problems(self, problems: pd.DataFrame) -> tuple[dict[str, pd.DataFrame], list[str]]:
        """Return the report table and notes for the problems that occurred."""
        occurred = [name for name in NOTE_BY_PROBLEM if problems[name].any()]
        table = problems.loc[problems[occurred].any(axis=1), ["folds", *occurred]]
        notes = list_problem_notes(sum_problem_counts(self._results))
        return {"Folds with problems": table} if occurred else {}, notes


class FoldComparison(MethodComparison):
    """The result of one cross-validation, in any family."""

    def __init__(self, model: Model, job: FoldJob, results: Sequence[ReplicateResult]) -> None:
        super().__init__(model, job, results)
        self._bounds = results[0].bounds
        self._is_stratified = job.splitter.fixed_fold_indices is None

    @cached_property
    def selection(self) -> pd.DataFrame:
        """The fraction of folds that selected each term, or its mean inclusion probability."""
        return self._compute_selection_rates(self._results)

    @cached_property
    def problems(self) -> pd.DataFrame:
        """The number of folds with each type of problem, such as separation, by method."""
        return self._count_problems(self._results)

    def _tabulate_differences(self, score: str, level: float) -> pd.DataFrame:
        difference, se, df = self._estimate_differences(score)[:, 0]
        index = pd.MultiIndex.from_tuples(self._pairs, names=["a", "b"])
        return build_difference_table(difference, se, df, level, index)

    def _build_report(self, tables: dict[str, pd.DataFrame]) -> Report:
        kind = "stratified" if self._is_stratified else "user-specified"
        fields = {"Folds": f"{len(self._fold_labels)}, {kind}", "Seed": str(self.seed)}
        problems, notes = self._report_problems(self.problems)
        notes.insert(0, "Standard errors exclude the variation from refitting.")
        return Report("Cross-validation", self._header_fields | fields, tables | problems, notes)


def build_header_fields(model: Model) -> dict[str, str]:
    fields = model.get_header_fields()
    fields.pop("Reference levels", None)
    return fields


def compute_selection_rates(
    terms: Sequence[str], selections: Sequence[Mapping[str, float]]
) -> dict[str, float]:
    """Return each term's mean inclusion probability; nothing if `selections` is empty."""
    totals = Counter(dict.fromkeys(terms if selections else (), 0))
    for selection in selections:
        totals.update(selection)
    return {term: total / len(selections) for term, total in totals.items()}


def build_difference_table(
    difference: Floats, se: Floats, df: Floats, level: float, index: pd.Index
) -> pd.DataFrame:
    """The table has the column `df` if that is finite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.where(se == 0, np.where(difference == 0, 0, np.nan), difference / se)
        p, margin = compute_t_tail(z, df), compute_t_quantiles(level, df) * se
        limits = {"lower": difference - margin, "upper": difference + margin}
    table = pd.DataFrame({"difference": difference, "se": se, **limits, "p": p}, index)
    return table.assign(df=df) if np.isfinite(df).any() else table


def add_auc_interval(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """Replace the columns `pair_count` and `df` by `lower` and `upper`, which follow `se`."""
    level = check_fraction("level", level)
    inputs = zip(table["auc"], table["se"], table.pop("pair_count"), table.pop("df"), strict=True)
    lower, upper = np.transpose(
        [compute_auc_limits(auc, se, count, level, df) for auc, se, count, df in inputs]
    )
    insert_index = list(table.columns).index("se") + 1
    table.insert(insert_index, "upper", upper)
    table.insert(insert_index, "lower", lower)
    return table
