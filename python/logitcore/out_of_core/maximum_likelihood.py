"""Maximum likelihood on a partitioned table."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats
from logitcore.inference.covariance_factor import CovarianceFactor
from logitcore.inference.estimate import Estimate
from logitcore.out_of_core.density import RowSums, TableDensity
from logitcore.out_of_core.fit_objective import FitObjective, RowStatistics
from logitcore.out_of_core.identification import identify_model
from logitcore.out_of_core.limit import WorkingMap, WorkingRows
from logitcore.out_of_core.model import PartitionedModel
from logitcore.out_of_core.table_likelihood import TableLikelihood

_MAX_SEARCH_COUNT = 20
_MAX_STATIONARY_STEP = 1e-7


class TableEstimate(NamedTuple):
    """A maximum of a table's objective, penalised or not."""

    model: PartitionedModel
    # Its `likelihood` and `separation.signs` are those of the retained rows.
    estimate: Estimate
    working_map: WorkingMap  # to the coordinates of `estimate`
    log_likelihood: float  # without any penalty or binomial coefficients
    statistics: RowStatistics


def maximize_table_likelihood(model: PartitionedModel) -> TableEstimate:
    """Return the equivalent of `maximize_likelihood` on the whole table."""
    return refine_estimate(*identify_model(model))


def refine_estimate(
    model: PartitionedModel, retained: Estimate, penalty: _core.Prior | None = None
) -> TableEstimate:
    """Move the retained rows' estimate to the table's maximum. `penalty` is in its coordinates."""
    return _Search(model, retained, penalty).run()


class _Search:
    """Newton's method from an estimate of the retained rows. The table's maximum must exist."""

    def __init__(
        self, model: PartitionedModel, retained: Estimate, penalty: _core.Prior | None = None
    ) -> None:
        self.model, self._retained, self._penalty = model, retained, penalty
        self._working_map = WorkingMap.from_estimate(model.retained, retained)
        response = model.retained.response
        event_rate = response.event_count / response.observation_count
        self._objective = FitObjective(self._working_map, event_rate)
        # The covariance of a limit spans the parameters that remain identified.
        self._basis = retained.covariance_factor.to_dense() if retained.separation else None
        self._iteration_count = 0
        self._set_start(retained.point)

    def run(self) -> TableEstimate:
        search, converged = self._maximize()
        if search.status is _core.OptimizeStatus.failed:
            self._set_start(self._retained.likelihood.compute_initial_point())
            search, converged = self._maximize()
        sums = self._density.compute_sums(search.point)
        estimate = replace(
            self._retained,
            point=self._rows.expand_point(search.point),
            covariance_factor=self._compute_covariance(search, sums),
            value=search.value,
            converged=converged,
            iterations=self._iteration_count,
        )
        assert sums.statistics is not None
        statistics = RowStatistics(*sums.statistics.tolist())
        return TableEstimate(self.model, estimate, self._working_map, sums.value, statistics)

    def _set_start(self, point: Floats) -> None:
        basis, separation = self._basis, self._retained.separation
        rows = WorkingRows(self._retained.likelihood, separation.signs if separation else None)
        origin = None if basis is None else point
        self._rows = TableLikelihood(self.model, self._objective, rows, origin, basis)
        self._density = TableDensity(self._rows)
        self._start = point if basis is None else np.zeros(basis.shape[1])

    def _maximize(self) -> tuple[_core.OptimizeResult, bool]:
        """Repeat a search that stalls, as near an outlier. Return whether it converged."""
        point, expand = self._start, self._rows.expand_point
        for _ in range(_MAX_SEARCH_COUNT):
            search = self._density.maximize(point, self._penalty)
            self._iteration_count += search.iterations
            if search.status is not _core.OptimizeStatus.stalled:
                break
            tolerances = _MAX_STATIONARY_STEP * np.abs(expand(point)).clip(min=1)
            if (np.abs(expand(search.point) - expand(point)) < tolerances).all():
                return search, self._retained.converged
            point = search.point
        return search, search.status is _core.OptimizeStatus.converged

    def _compute_covariance(self, search: _core.OptimizeResult, sums: RowSums) -> CovarianceFactor:
        information, expected = search.information, sums.expected_information
        # The expected information is undefined if cumulative probabilities cross.
        if expected is not None and not np.isnan(expected).any():
            if self._penalty is not None:
                expected = expected + information.matrix() - sums.information
            information = _core.Cholesky(expected)
        factor = CovarianceFactor.from_cholesky(information, self._retained.likelihood.threads)
        if self._basis is None:
            return factor
        return CovarianceFactor.from_parts(self._basis @ factor.to_dense())
