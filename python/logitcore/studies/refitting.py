"""The step that all resampling studies share: fit a method to a split, and predict its test set."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logitcore import errors
from logitcore._utils.array_types import Floats
from logitcore._utils.task_context import ResampleOrigin, enter_task_context
from logitcore._utils.validation import check_choice
from logitcore.studies.methods import Method, get_selected_terms, predict_levels, predict_risks
from logitcore.studies.problems import PROBLEM_BY_WARNING
from logitcore.studies.resampling import Resampler, Split, SplitKey
from logitcore.studies.study_data import StudyData
from logitcore.studies.used_columns import select_used_columns


class Refit(NamedTuple):
    risks: Floats  # of the test rows
    problem_counts: Counter[str]  # 1 per type of problem that occurred, and "non_estimable_rows"
    terms: dict[str, float] | None
    warnings: Sequence[Warning] = ()


@dataclass(frozen=True, eq=False)
class Refitter:
    """Runs methods through their public calls, so that they repeat every step of a fit."""

    data: StudyData
    resampler: Resampler
    stat: str

    @classmethod
    def build(
        cls, data: StudyData, methods: Sequence[Method], resampler: Resampler, stat: str
    ) -> Refitter:
        check_choice("stat", stat, ["median", "mean"])
        return cls(select_used_columns(data, methods), resampler, stat)

    @contextmanager
    def label_errors(self, method: Method, key: SplitKey) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # A user's callable can raise any type.
            context = f"method {method.label!r} failed in {self.resampler.format_label(key)}"
            raise errors.wrap_error(context, error) from error

    def fit_and_predict(self, method: Method, split: Split, key: SplitKey, threads: int) -> Refit:
        data, training, rows = self.data, split.training, split.test.rows
        totals = data.observations.compute_weighted_counts(training).sum(axis=0)
        if not totals.all():
            rates = np.tile((totals + 0.5) / (totals.sum() + len(totals) / 2), (len(rows), 1))
            return Refit(rates if data.levels else rates[:, 1], Counter(one_class=1), None)

        new, keywords, has_unseen_level = data.select_held_out(rows, training)
        seeds = np.random.SeedSequence(self.resampler.seed, spawn_key=key)
        with enter_task_context(threads, seeds) as context, errors.collect_warnings() as warnings:
            context.origin = self._describe_origin(split)
            result, problems = self._fit_method(method, split)
            if data.levels:
                risks = predict_levels(result, new, keywords, data.levels)
            else:
                risks = predict_risks(
                    result, new, keywords, self.stat, data.event, data.event_label
                )
        by_category = {type(warning): warning for warning in warnings}
        if warning := by_category.get(errors.MissingDataWarning):
            raise errors.DataError(f"all methods must use the same rows. {warning}")
        problems += [name for kind, name in PROBLEM_BY_WARNING.items() if kind in by_category]
        problems += ["unseen_level"] * has_unseen_level
        problems += ["constant_column"] * data.has_constant_column(training.rows)
        problems += ["non_estimable"] * (context.non_estimable_rows > 0)
        problem_counts = Counter(problems) + Counter(non_estimable_rows=context.non_estimable_rows)
        return Refit(risks, problem_counts, get_selected_terms(result), warnings)

    def _fit_method(self, method: Method, split: Split) -> tuple[Any, list[str]]:
        """Return the result, and the problems that changed its model."""
        data = self.data
        try:
            return method.fit(*data.select_training(split, method.fixed_keywords)), []
        except errors.UnidentifiedVarianceError:
            if not data.has_finite_variances:  # The cause is then the model, and not the split.
                raise
        X, y, options = data.select_training(split, method.fixed_keywords)
        result = method.drop_random_keywords().fit(*data.drop_random_terms(X, y), options)
        return result, ["unidentified_variance"]

    def _describe_origin(self, split: Split) -> ResampleOrigin | None:
        if not split.has_copies:
            return None
        rows, all_rows = split.training.rows, self.data.observations.all_rows
        source_counts = all_rows.counts[rows] if split.is_divided else None
        return ResampleOrigin(self.data.get_row_labels(rows), rows, source_counts)
