"""Fit each method to each training set and collect its out-of-fold predictions."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from logitcore._utils import task_context
from logitcore._utils.array_types import Indices
from logitcore.formula import Dataset
from logitcore.model.partition import Observations, Partition
from logitcore.model.resample_partition import partition_sources
from logitcore.parallel.scheduler import Scheduler
from logitcore.studies.methods import Method
from logitcore.studies.polytomous_scores import HeldOutProbabilities
from logitcore.studies.problems import reissue_warnings
from logitcore.studies.refitting import Refit, Refitter
from logitcore.studies.resampling import Resampler, Split, SplitKey
from logitcore.studies.scores import HeldOutPredictions
from logitcore.studies.study_data import StudyData

_MAX_FITS, _MAX_PREDICTIONS = 10**7, 10**9


class Replicate(NamedTuple):
    """One pass that predicts every row once, within 2 ** halving parts."""

    halving: int
    repeat: int


class Task(NamedTuple):
    replicate: Replicate
    fold_index: int
    method_index: int


class ReplicateResult(NamedTuple):
    held_out: Any  # HeldOutPredictions or, for a polytomous outcome, HeldOutProbabilities
    bounds: Indices  # each fold's start offset in `held_out`, then the end offset
    problem_counts: dict[str, Counter[str]]  # by method, the sums over folds, and "folds"
    terms: dict[str, list[dict[str, float]]]  # by method, the selected terms of each fold


@dataclass(eq=False)
class FoldSplitter(Resampler):
    """Assigns observations to folds. A key is the halving, the repeat and the fold index."""

    observations: Observations
    labels: Sequence[Hashable]
    seed: int
    uses_halving: bool = False  # If False, random folds are stratified.
    fixed_fold_indices: Indices | None = None  # per row, for user-specified folds
    _cached: tuple[Replicate, Partition] | None = field(default=None, init=False)

    @property
    def is_divided(self) -> bool:
        return self.fixed_fold_indices is None and self.observations.is_divisible

    def generate_split(self, key: SplitKey) -> Split:
        halving, repeat, fold_index = key
        partition = self.get_partition(Replicate(halving, repeat))
        training = partition.select_training(fold_index)
        return Split(training, partition.select_held_out(fold_index), self.is_divided)

    def format_label(self, key: SplitKey) -> str:
        halving, repeat, fold_index = key
        part, fold = divmod(fold_index, len(self.labels))
        suffix = f" of part {part + 1} (halving {halving}, repeat {repeat})"
        return f"fold {self.labels[fold]!r}{suffix * self.uses_halving}"

    def get_partition(self, replicate: Replicate) -> Partition:
        cached = self._cached  # read once, as another thread may replace it
        if cached is None or cached[0] != replicate:
            self._cached = cached = replicate, self._build_partition(replicate, self.observations)
        return cached[1]

    def keep_copies_together(self, data: Dataset) -> None:
        """Inside a bootstrap replicate, fix folds in which all copies of a row are together."""
        if (context := task_context.get_current()) and context.origin:
            draw = partial(self._build_partition, replicate := Replicate(0, 0))
            self._cached = replicate, partition_sources(self.observations, data, draw)

    def _build_partition(self, replicate: Replicate, observations: Observations) -> Partition:
        fold_count = len(self.labels)
        if self.fixed_fold_indices is not None:
            return Partition.build(observations.all_rows, self.fixed_fold_indices, 1, fold_count)
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=[replicate.repeat]))
        stratify = not self.uses_halving
        return observations.assign_folds(2**replicate.halving, fold_count, stratify, rng)


class FoldJob:
    """The state shared by the tasks of a study."""

    def __init__(
        self, data: StudyData, methods: Sequence[Method], splitter: FoldSplitter, stat: str
    ) -> None:
        self._refitter = Refitter.build(data, methods, splitter, stat)
        self.data, self.methods, self.splitter = self._refitter.data, methods, splitter
        if splitter.is_divided:
            data.check_divisible()

    def run_replicates(
        self, scheduler: Scheduler, size_count: int = 1, repeats: int = 1
    ) -> list[ReplicateResult]:
        """Return a result per halving and repeat, in that order."""
        methods, fold_count = self.methods, len(self.splitter.labels)
        fit_count = (2**size_count - 1) * fold_count * repeats * len(methods)
        prediction_count = size_count * repeats * self.data.table.shape[0] * len(methods)
        if fit_count > _MAX_FITS or prediction_count > _MAX_PREDICTIONS:
            raise ValueError(
                f"the study needs {fit_count:,} fits and {prediction_count:,} predictions; the"
                f" limits are {_MAX_FITS:,} and {_MAX_PREDICTIONS:,}. Reduce folds or repeats"
            )
        # Slow methods are scheduled first, to balance the load across workers.
        order = sorted(range(len(methods)), key=lambda index: -methods[index].cost_rank)
        tasks = [
            Task(replicate, fold_index, method_index)
            for replicate in map(Replicate._make, np.ndindex(size_count, repeats))
            for method_index in order
            for fold_index in range(fold_count * 2**replicate.halving)
        ]
        is_builtin = all(method.is_builtin for method in methods)
        values = scheduler.run_tasks(self, tasks, is_builtin, methods[order[0]].cost_rank > 0)
        grouped: dict[Replicate, list[list[Refit]]] = defaultdict(lambda: [[] for _ in order])
        for task, value in zip(tasks, values, strict=True):
            grouped[task.replicate][task.method_index].append(value)
        results = [self._merge_results(*item) for item in grouped.items()]
        reissue_warnings(sum_problem_counts(results), "folds")
        return results

    def __call__(self, task: Task, threads: int) -> Refit:
        method, key = self.methods[task.method_index], (*task.replicate, task.fold_index)
        with self._refitter.label_errors(method, key):
            split = self.splitter.generate_split(key)
            return self._refitter.fit_and_predict(method, split, key, threads)._replace(warnings=())

    def _merge_results(self, replicate: Replicate, by_method: list[list[Refit]]) -> ReplicateResult:
        risks, problem_counts, terms = {}, {}, {}
        for method, folds in zip(self.methods, by_method, strict=True):
            label, fold_count = method.label, Counter(folds=len(folds))
            risks[label] = np.concatenate([fold.risks for fold in folds])
            problem_counts[label] = sum((fold.problem_counts for fold in folds), fold_count)
            terms[label] = [fold.terms for fold in folds if fold.terms is not None]
        partition, observations = self.splitter.get_partition(replicate), self.data.observations
        rows = partition.entries.rows
        weights = observations.compute_weighted_counts(partition.entries)
        sampling_weights = observations.get_sampling_weights(rows)
        clusters = None if self.data.clusters is None else self.data.clusters[rows]
        held_out = (
            HeldOutProbabilities(rows, weights, risks, sampling_weights is not None, clusters)
            if self.data.levels
            else HeldOutPredictions(
                rows, weights, risks, self.data.event, sampling_weights, clusters
            )
        )
        return ReplicateResult(held_out, partition.bounds, problem_counts, terms)


def sum_problem_counts(results: Sequence[ReplicateResult]) -> dict[str, Counter[str]]:
    """Return each method's problem counts, summed over `results`."""
    methods = results[0].problem_counts
    return {m: sum((result.problem_counts[m] for result in results), Counter()) for m in methods}
