"""A table's log likelihood as a density for the core's solvers. See docs/partitioned.md."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from logitcore import _core
from logitcore._utils.array_types import Floats

# The largest predicted relative error of an information that is extrapolated without a pass. That
# of a standard error is about a third of it. A small table affords another pass.
_MAX_ERROR, _MAX_LARGE_TABLE_ERROR = 1e-7, 3e-6
_MAX_SMALL_ROW_COUNT = 1_000_000
_MIN_ERROR_RATE = 1e-5
# Newton's method needs no extrapolation once a step changes no linear predictor by more than this.
_MAX_FINAL_STEP = 1e-3
_MAX_EXTRAPOLATION_COUNT = 10
# The successive searches of an extrapolation: the damping, relative to the information, and the
# limit on evaluations. The first is often unbounded, and the others may need to pass an outlier.
_SEARCHES = (0, 40), (0.1, 300), (1, 300)


class RowSums(NamedTuple):
    """Sums over rows at one point. Each is a smooth function of that point."""

    value: float
    gradient: Floats
    information: Floats  # observed
    expected_information: Floats | None  # None if it equals the observed one
    statistics: Floats | None  # for the caller

    @property
    def is_complete(self) -> bool:
        """If not, the last two fields are None, since Newton's method does not need them."""
        return self.statistics is not None

    def add(self, other: RowSums, factor: float = 1) -> Self:
        pairs = zip(self, other, strict=True)
        with np.errstate(all="ignore"):  # The solver rejects a point whose sums are not finite.
            return type(self)(*(None if a is None else a + factor * b for a, b in pairs))  # type: ignore[arg-type, operator]

    def get_expected_information(self) -> Floats:
        return self.information if self.expected_information is None else self.expected_information


type SumFunction = Callable[[Floats, bool], RowSums]  # of a point and `is_complete`


class SummedRows(Protocol):
    """A table, and its retained rows."""

    @property
    def parameter_count(self) -> int: ...
    @property
    def row_count(self) -> int: ...
    @property
    def observation_count(self) -> float: ...
    @property
    def design_max_abs(self) -> float: ...
    @property
    def is_fully_sampled(self) -> bool:
        """Whether the sample is the whole table."""

    def sum_table(self, point: Floats, is_complete: bool) -> RowSums: ...
    def build_approximation(self, point: Floats, sums: RowSums) -> tuple[SumFunction, RowSums]:
        """Weight the retained rows to resemble `sums`. Also return their own sums at `point`."""

    def evaluate(self, points: Floats) -> Floats: ...
    def bound_eta_change(self, step: Floats, point: Floats) -> tuple[float, float]: ...


@dataclass(frozen=True, eq=False)
class Extrapolation:
    """The table's sums near `centre`: the retained rows', plus a Taylor series of the rest."""

    rows: SummedRows
    sum_retained: SumFunction
    centre: Floats
    sums: RowSums  # the table's, at `centre`
    residual: RowSums  # those minus the weighted retained rows'
    error_rate: float  # the information's relative error per unit of `measure_distance`

    def compute_sums(self, point: Floats) -> RowSums:
        if not (step := point - self.centre).any():
            return self.sums
        value, gradient, information, *others = self.residual
        change = np.einsum("jk,k->j", information, step)
        value += np.einsum("j,j", step, gradient - change / 2)
        series = RowSums(value, gradient - change, information, *others)
        return series.add(self.sum_retained(point, series.is_complete))

    def maximize(
        self, prior: _core.Prior | None, start: Floats, damping: float, max_count: int
    ) -> _core.OptimizeResult:
        """The Taylor series may be unbounded; `damping` penalises the distance from `centre`."""
        information = self.residual.information + damping * self.sums.information
        damped = replace(self, residual=self.residual._replace(information=information))
        counter = itertools.count()

        def compute_sums(point: Floats) -> RowSums:
            if next(counter) < max_count:
                return damped.compute_sums(point)
            return self.sums._replace(value=np.nan)  # The search then fails.

        return _core.maximize(_make_density(self.rows, compute_sums), prior, start, 1)

    def measure_distance(self, point: Floats) -> float:
        return self.rows.bound_eta_change(point - self.centre, self.centre)[0]

    def is_accurate(self, point: Floats) -> bool:
        is_large = self.rows.row_count > _MAX_SMALL_ROW_COUNT
        max_error = _MAX_LARGE_TABLE_ERROR if is_large else _MAX_ERROR
        return self.error_rate * self.measure_distance(point) <= max_error

    def measure_error_rate(self, point: Floats, sums: RowSums) -> float:
        """Return the rate that the table's `sums` at `point` show. No rate exceeds about 1."""
        factor = _core.Cholesky(sums.information).compute_inverse_factor()
        errors = factor.T @ (self.compute_sums(point).information - sums.information) @ factor
        rate = np.abs(errors).max(initial=0) / np.minimum(1, self.measure_distance(point))
        return float(max(rate, _MIN_ERROR_RATE)) if rate < 1 else 1


@dataclass(eq=False)
class TableDensity:
    """Takes a pass per point, unless the previous pass determines the sums at that point."""

    rows: SummedRows
    _latest: Extrapolation | None = field(default=None, init=False)

    @property
    def native(self) -> _core.Density:
        return _make_density(self.rows, self._compute_derivatives)

    @property
    def extrapolation(self) -> _core.Density:
        """The approximation from the latest pass, whose derivatives take no pass."""
        assert self._latest is not None
        return _make_density(self.rows, self._latest.compute_sums)

    def compute_sums(self, point: Floats, is_complete: bool = True) -> RowSums:
        latest = self._latest
        if latest and latest.sums.is_complete >= is_complete and latest.is_accurate(point):
            return latest.compute_sums(point)
        self.store_sums(point, sums := self.rows.sum_table(point, is_complete))
        return sums

    def store_sums(self, point: Floats, sums: RowSums) -> None:
        """Extrapolate from the table's `sums` at `point` from now on."""
        latest, rows = self._latest, self.rows
        if np.isfinite(sums.value):
            with np.errstate(all="ignore"):
                rate = 1 if latest is None else latest.measure_error_rate(point, sums)
                sum_retained, retained_sums = rows.build_approximation(point, sums)
            residual = sums.add(retained_sums, -1)
            self._latest = Extrapolation(rows, sum_retained, point.copy(), sums, residual, rate)

    def maximize(self, start: Floats, prior: _core.Prior | None = None) -> _core.OptimizeResult:
        """Alternate passes with maximisations of their extrapolation, then run Newton's method.

        The first such maximum is so near the table's that a second pass is usually the last.
        """
        may_be_maximum = self.rows.is_fully_sampled or not len(start)
        is_finite = np.isfinite(self.compute_sums(start, is_complete=may_be_maximum).value)
        for _ in range(_MAX_EXTRAPOLATION_COUNT if is_finite else 0):
            latest = self._latest
            assert latest is not None
            for damping, max_count in _SEARCHES:
                search = latest.maximize(prior, start, damping, max_count)
                if search.status is _core.OptimizeStatus.converged:
                    break
            else:
                break
            if not damping and latest.sums.is_complete and latest.is_accurate(search.point):
                return search
            if not self._is_plausible(search.point):
                break
            step, start = search.point - start, search.point
            if self.rows.bound_eta_change(step, start)[1] < _MAX_FINAL_STEP:
                break
        return _core.maximize(self.native, prior, start, 1)

    def improve_start(self, start: Floats, prior: _core.Prior) -> Floats:
        """Return the nearest maximum of the latest extrapolation, which takes no pass."""
        if self._latest is None:
            return start
        search = self._latest.maximize(prior, start, *_SEARCHES[0])
        return search.point if search.status is _core.OptimizeStatus.converged else start

    def _compute_derivatives(self, point: Floats) -> RowSums:
        """Any new pass is complete, since it may be the last."""
        is_centre = self._latest is not None and np.array_equal(point, self._latest.centre)
        return self.compute_sums(point, is_complete=not is_centre)

    def _is_plausible(self, point: Floats) -> bool:
        """Take the pass at `point`, and compare its value with the extrapolated one."""
        latest = self._latest
        assert latest is not None
        predicted_value = latest.compute_sums(point).value
        tolerance = 1 + abs(predicted_value - latest.sums.value)
        if self.compute_sums(point).value >= predicted_value - tolerance:
            return True
        self._latest = latest
        return False


def _make_density(rows: SummedRows, compute_sums: Callable[[Floats], RowSums]) -> _core.Density:
    return _core.CallbackDensity(_Source(rows, compute_sums))


class _Source:
    """The `DensitySource` of `rows`, with derivatives from `compute_sums`."""

    def __init__(self, rows: SummedRows, compute_sums: Callable[[Floats], RowSums]) -> None:
        self.parameter_count, self.row_count = rows.parameter_count, rows.row_count
        self.observation_count, self.design_max_abs = rows.observation_count, rows.design_max_abs
        self.evaluate, self.bound_eta_change = rows.evaluate, rows.bound_eta_change
        self._compute_sums = compute_sums

    def differentiate(self, point: Floats) -> tuple[float, Floats, Floats]:
        return self._compute_sums(point)[:3]
