"""The choice of a penalty's strength by cross-validation."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from logitcore._utils.array_types import Floats, Indices
from logitcore._utils.progress import progress_bar
from logitcore.errors import DataError
from logitcore.inference.regularization.penalties import SeparablePenalty
from logitcore.inference.regularization.problem import PathProblem
from logitcore.inference.regularization.summaries import ValidationCurve
from logitcore.model import Model
from logitcore.model.partition import Observations, Partition, RowSubset
from logitcore.model.resample_partition import partition_sources

type _Fold = tuple[Indices, Floats]  # the held-out rows and their weights

_STRENGTH_COUNT = 100
# The smallest strengths of a wide design nearly separate the outcome, and take most of the time. A
# fold ends once its held-out loss is this multiple of its first, if the total's ratio confirms it.
_MAX_FOLD_LOSS_RATIO, _MIN_TOTAL_LOSS_RATIO = 1.5, 1.25


def cross_validate_strengths(problem: PathProblem, penalty: SeparablePenalty) -> ValidationCurve:
    model = problem.model
    if not problem.column_factors.any():
        raise ValueError("strength='cv' needs a penalised term, but the model has none")
    all_folds = list(_generate_folds(model, penalty))
    folds = [fold for fold in all_folds if fold is not None]
    if len(folds) < 2:
        raise DataError(
            "cross-validation needs at least two folds whose training rows have every outcome, but"
            f" there are {len(folds)}; use other folds, or pass a number as the strength"
        )
    strengths = problem.compute_strengths(_STRENGTH_COUNT, None)
    weights = np.array([held_out.sum() for _, held_out in folds])
    log_likelihoods, selected_counts, _, converged = _validate_folds(problem, strengths, folds)
    losses = -log_likelihoods / weights[:, None]
    means = np.average(losses, axis=0, weights=weights)
    errors = np.sqrt(np.average((losses - means) ** 2, axis=0, weights=weights) / (len(folds) - 1))
    source = f"seed {penalty.seed}" if model.data.folds is None else "the given labels"
    return ValidationCurve(
        strengths[: len(means)],
        means,
        errors,
        selected_counts.mean(axis=0),
        converged.all(axis=0),
        penalty.rule,
        f"{len(all_folds)} folds from {source}",
        len(all_folds) - len(folds),
    )


def _validate_folds(problem: PathProblem, strengths: Floats, folds: list[_Fold]) -> Floats:
    """Return the core's statistics by fold, for the leading strengths that all folds reached."""

    def solve_folds(selected: list[_Fold], max_loss_ratio: float) -> list[Floats]:
        total = len(selected) * len(strengths)
        with progress_bar(None, total, "Cross-validating") as on_progress:
            results = problem.native.cross_validate(
                strengths.tolist(),
                problem.path_tolerance,
                max_loss_ratio,
                selected,
                problem.columns.gap_factors,
                problem.model.data.has_sampling_weights,
                problem.columns.design.threads,
                on_progress,
            )
        return [np.array(statistics) for statistics in results]

    results = solve_folds(folds, np.inf if problem.is_small else _MAX_FOLD_LOSS_RATIO)
    count = min(statistics.shape[1] for statistics in results)
    first_loss, last_loss = -np.sum([statistics[0, [0, count - 1]] for statistics in results], 0)
    if count < len(strengths) and last_loss < _MIN_TOTAL_LOSS_RATIO * first_loss:
        # Only some folds overfit, so the minimum may lie further along the path.
        count = len(strengths)
        stopped = [k for k, statistics in enumerate(results) if statistics.shape[1] < count]
        for k, result in zip(
            stopped, solve_folds([folds[k] for k in stopped], np.inf), strict=True
        ):
            results[k] = result
    return np.stack([statistics[:, :count] for statistics in results], axis=1)


def _generate_folds(model: Model, penalty: SeparablePenalty) -> Iterator[_Fold | None]:
    """Yield each fold's rows and their weights, or None if it holds all of an outcome."""
    data, family = model.data, model.family
    observations = Observations.from_response(
        model.likelihood.response, data.has_sampling_weights, len(family.levels)
    )
    if data.folds is None:
        if data.survey is not None and data.has_clusters:
            raise ValueError(
                "random folds would split the clusters of survey=; pass each row's fold label as"
                " the penalty's folds=, with every cluster in one fold, or a number as the strength"
            )
        draw = partial(_draw_partition, fold_count=int(penalty.folds), seed=int(penalty.seed))  # type: ignore[call-overload]
        partition = partition_sources(observations, data, draw)
    else:
        partition = Partition.build(observations.all_rows, data.folds, 1, int(data.folds.max()) + 1)
    totals = observations.all_rows.counts.sum(axis=0)
    for index in range(partition.fold_count):
        if not len(held_out := partition.select_held_out(index)):
            continue
        if (held_out.counts.sum(axis=0) == totals).any():
            yield None
            continue
        weights = observations.compute_weighted_counts(held_out)
        yield held_out.rows, weights if family.is_binomial else weights.sum(axis=1, keepdims=True)


def _draw_partition(observations: Observations, fold_count: int, seed: int) -> Partition:
    if fold_count == SeparablePenalty.folds:  # The default becomes leave-one-out on a tiny table.
        fold_count = min(fold_count, observations.total)
    if fold_count > observations.total:
        raise DataError(
            f"folds={fold_count} exceeds the {observations.total} observations; use fewer folds, or"
            " pass a number as the strength"
        )
    # The strata are in order of appearance, so that the outcome's coding does not change the folds.
    rows, counts = observations.all_rows.rows, observations.all_rows.counts
    order = np.lexsort((counts.sum(axis=0), (counts > 0).argmax(axis=0)))
    reordered = replace(observations, all_rows=RowSubset(rows, counts[:, order]))
    partition = reordered.assign_folds(1, fold_count, True, np.random.default_rng(seed))
    entries = partition.entries
    return replace(partition, entries=RowSubset(entries.rows, entries.counts[:, order.argsort()]))
