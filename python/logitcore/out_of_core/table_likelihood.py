"""The sums of an objective over a table's partitions, and over its weighted retained rows."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Protocol

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore.out_of_core.density import RowSums, SumFunction
from logitcore.out_of_core.fit_objective import FitObjective
from logitcore.out_of_core.likelihood import Partition
from logitcore.out_of_core.limit import WorkingRows
from logitcore.out_of_core.scan import ScannedTable

# The weights are calibrated if the information in some direction is off by more than this factor.
_MAX_INFORMATION_RATIO = 1.5
_MIN_WEIGHT_FACTOR, _MAX_WEIGHT_FACTOR = 1e-6, 1e6
_RIDGE = 1e-10  # relative to the diagonal; a direction without information has a ratio of 1


class PartitionedRows(Protocol):
    """The members of `PartitionedModel` that a density needs."""

    @property
    def scan(self) -> ScannedTable: ...
    @property
    def is_fully_sampled(self) -> bool: ...
    @property
    def sampling_weights(self) -> Floats: ...
    def reduce_likelihoods[T](
        self, task: Callable[[Partition], T], merge: Callable[[T, T], T], description: str
    ) -> T: ...


@dataclass(frozen=True, eq=False)
class TableLikelihood:
    """The `SummedRows` of `objective`, on all its parameters or on an affine subspace."""

    model: PartitionedRows
    objective: FitObjective
    retained: WorkingRows
    origin: Floats | None = None
    basis: Floats | None = None  # given with `origin`

    @property
    def parameter_count(self) -> int:
        basis = self.basis
        return self.retained.likelihood.parameter_count if basis is None else basis.shape[1]

    @property
    def row_count(self) -> int:
        return self.model.scan.row_count

    @property
    def is_fully_sampled(self) -> bool:
        return self.model.is_fully_sampled

    @cached_property
    def observation_count(self) -> float:
        """An estimate, which suffices to scale rounding errors."""
        weighted = self.retained.reweight(self.model.sampling_weights)
        return weighted.likelihood.response.observation_count

    @property
    def design_max_abs(self) -> float:
        return float(self.retained.likelihood.design_max_abs.max(initial=1))

    def expand_point(self, point: Floats) -> Floats:
        """Convert a point of the subspace to the objective's coordinates."""
        return point if self.origin is None else self.origin + self._expand_step(point)

    def sum_table(self, point: Floats, is_complete: bool) -> RowSums:
        task = partial(_sum_partition, self.objective, self.expand_point(point), is_complete)
        return self._project(self.model.reduce_likelihoods(task, RowSums.add, "Fitting"))

    def build_approximation(self, point: Floats, sums: RowSums) -> tuple[SumFunction, RowSums]:
        weights = self.model.sampling_weights
        sum_retained = partial(self._sum_retained, self.retained.reweight(weights))
        retained_sums = sum_retained(point, sums.is_complete)
        factors = self._calibrate_weights(retained_sums.information, sums.information)
        if factors is None:
            return sum_retained, retained_sums
        sum_retained = partial(self._sum_retained, self.retained.reweight(weights * factors))
        return sum_retained, sum_retained(point, sums.is_complete)

    def evaluate(self, points: Floats) -> Floats:
        task = partial(_evaluate_partition, self.objective, list(map(self.expand_point, points.T)))
        return self.model.reduce_likelihoods(task, operator.add, "Evaluating")

    def bound_eta_change(self, step: Floats, point: Floats) -> tuple[float, float]:
        step, point = self._expand_step(step), self.expand_point(point)
        return _core.bound_eta_change(self.retained.likelihood.density, step, point)

    def _sum_retained(self, rows: WorkingRows, point: Floats, is_complete: bool) -> RowSums:
        return self._project(self.objective.sum_rows(rows, self.expand_point(point), is_complete))

    def _calibrate_weights(self, information: Floats, table_information: Floats) -> Floats | None:
        """Return each retained row's ratio of the two informations, in that row's direction.

        The few retained rows of a rare level then represent all its rows, and a sampled outlier
        only itself. Return None if the informations already agree.
        """
        if not len(information) or not np.isfinite(information + table_information).all():
            return None
        ridge = np.diag(_RIDGE * (1 + np.abs(information.diagonal())))
        factor = _core.Cholesky(information + ridge).compute_inverse_factor()
        ratios, vectors = np.linalg.eigh(factor.T @ (table_information + ridge) @ factor)
        ratios = ratios.clip(_MIN_WEIGHT_FACTOR, _MAX_WEIGHT_FACTOR)
        if np.abs(np.log(ratios)).max() < np.log(_MAX_INFORMATION_RATIO):
            return None
        likelihood, directions = self.retained.likelihood, self._expand_step(factor @ vectors)
        variances, scaled_variances = (
            sum(
                likelihood.design.compute_row_variances(by_logit.T)
                for by_logit in likelihood.layout.split_by_logit(x.T).swapaxes(0, 1)
            )
            for x in (directions, directions * np.sqrt(ratios))
        )
        return np.asarray(np.nan_to_num(scaled_variances / variances, nan=1))

    def _expand_step(self, step: Floats) -> Floats:
        return step if self.basis is None else self.basis @ step

    def _project(self, sums: RowSums) -> RowSums:
        if (basis := self.basis) is None:
            return sums
        value, gradient, observed, expected, statistics = sums
        with np.errstate(all="ignore"):  # as in `RowSums.add`
            gradient, observed = gradient @ basis, basis.T @ observed @ basis
            expected = None if expected is None else basis.T @ expected @ basis
        return RowSums(value, gradient, observed, expected, statistics)


def _sum_partition(
    objective: FitObjective, point: Floats, is_complete: bool, partition: Partition
) -> RowSums:
    chunks = map(objective.working_map.apply, partition.generate_chunks())
    return reduce(RowSums.add, (objective.sum_rows(rows, point, is_complete) for rows in chunks))


def _evaluate_partition(
    objective: FitObjective, points: list[Floats], partition: Partition
) -> Floats:
    likelihood = objective.working_map.apply(partition.build_chunk()).restrict_to_limit()
    return _core.compute_log_posterior(likelihood.density, None, np.transpose(points), 1)
