"""A fitting problem that every library solves, and the search for a library's fastest solver.

The peer interpreter imports this module too, so it must stay valid in Python 3.14.
"""

import ctypes
import re
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from harness import run_timed, time_round

# A log likelihood this close to its maximum puts each coefficient within 0.0015 standard errors.
MAX_OBJECTIVE_GAP = 1e-6
TOLERANCES = tuple(10.0**-exponent for exponent in range(2, 16, 2))
MAX_GRAM_COLUMNS = 2500  # Beyond this, one factorisation outlasts a whole matrix-free fit.
_MAX_COMPARED_SE = 100  # The standard error of a separated level is arbitrary.


class Solution(NamedTuple):
    coef: np.ndarray  # the intercept, then one per column of `Problem.encode_predictors`
    se: np.ndarray | None = None


@dataclass(frozen=True)
class Problem:
    """Maximise the log likelihood minus `ridge` / 2 times the sum of the squared slopes.

    With a ridge, `X` must be on logitcore's standardised scale, apart from centring.
    """

    name: str
    X: pd.DataFrame | sparse.csr_array  # Numeric columns precede categorical ones.
    y: np.ndarray
    ridge: float = 0
    needs_se: bool = False

    @cached_property
    def factor_names(self) -> list[str]:
        return [] if sparse.issparse(self.X) else list(self.X.select_dtypes("category"))

    @cached_property
    def design(self) -> np.ndarray | sparse.csr_array:
        return self.encode_predictors()

    def encode_predictors(self) -> np.ndarray | sparse.csr_array:
        """Encode factors from their codes, which is faster than `OneHotEncoder`.

        Each factor's first level is dropped, unless there is a ridge.
        """
        if not self.factor_names:
            return self.X if sparse.issparse(self.X) else self.X.to_numpy()
        blocks = [sparse.csr_array(self.X.drop(columns=self.factor_names).to_numpy(float))]
        for name in self.factor_names:
            codes = self.X[name].array.codes
            is_stored = codes >= (first_level := 0 if self.ridge else 1)
            indices = codes[is_stored].astype(np.int32) - first_level
            row_starts = np.cumulative_sum(is_stored, dtype=np.int32, include_initial=True)
            shape = len(codes), len(self.X[name].cat.categories) - first_level
            blocks.append(sparse.csr_array((np.ones(len(indices)), indices, row_starts), shape))
        return sparse.hstack(blocks, format="csr")

    def compute_objective(self, coef: np.ndarray) -> float:
        signed_eta = (coef[0] + self.design @ coef[1:]) * (1 - 2 * self.y)
        return -np.logaddexp(0, signed_eta).sum() - self.ridge / 2 * coef[1:] @ coef[1:]

    def is_accurate(self, solution: Solution, expected: Solution) -> bool:
        """Compare with logitcore's solution, which must itself be at the maximum."""
        gap = self.compute_objective(expected.coef) - self.compute_objective(solution.coef)
        assert not gap < -MAX_OBJECTIVE_GAP, f"a peer exceeds logitcore's objective by {-gap}"
        if not gap <= MAX_OBJECTIVE_GAP:
            return False
        if not self.needs_se:
            return True
        is_compared = expected.se < _MAX_COMPARED_SE
        return np.allclose(solution.se[is_compared], expected.se[is_compared], rtol=1e-2)


class Setting(NamedTuple):
    seconds: float
    solver: str
    tolerance: float


class Library:
    """A library's calls on one problem. Subclasses define `list_solvers` and `fit_model`."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def list_solvers(self) -> list[str]:
        """Return the solvers to try, with the one expected to be fastest first."""
        raise NotImplementedError

    def fit_model(self, solver: str, tolerance: float) -> Solution:
        raise NotImplementedError

    def find_fastest_setting(self, expected: Solution, timeout: float) -> Setting | None:
        """Return the fastest accurate setting that takes at most `timeout` seconds."""
        settings = []
        for solver in self.list_solvers():
            with suppress(TimeoutError):
                settings += self._find_loosest_settings(solver, expected, timeout)
            timeout = min([timeout, *(extend_timeout(setting.seconds) for setting in settings)])
        return min(settings, default=None)

    def _find_loosest_settings(
        self, solver: str, expected: Solution, timeout: float
    ) -> Iterator[Setting]:
        """Yield the first accurate one of TOLERANCES, and ten times that if it is accurate."""

        def try_tolerance(tolerance: float) -> Setting | None:
            with _raise_after(timeout), warnings.catch_warnings(action="ignore"):
                solution, seconds = run_timed(partial(self.fit_model, solver, tolerance))
            is_accurate = self.problem.is_accurate(solution, expected)
            return Setting(seconds, solver, tolerance) if is_accurate else None

        if setting := next(filter(None, map(try_tolerance, TOLERANCES)), None):
            yield setting
            if looser := try_tolerance(10 * setting.tolerance):
                yield looser

    def time_setting(self, setting: Setting) -> float:
        with warnings.catch_warnings(action="ignore"):
            return time_round(partial(self.fit_model, setting.solver, setting.tolerance))


class Predictor:
    """A library's predictions and memory use, with its default solver and tolerance."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def fit_default_model(self):
        raise NotImplementedError

    def predict_rows(self, model, rows: pd.DataFrame | dict):
        raise NotImplementedError

    @cached_property
    def model(self):
        return self.fit_default_model()

    def set_new_rows(self, rows: pd.DataFrame | dict) -> np.ndarray:
        """Store the rows for `predict_new_rows`, and return their probabilities."""
        self.predict_new_rows = partial(self.predict_rows, self.model, rows)
        return np.asarray(self.predict_new_rows())

    def time_prediction(self) -> float:
        return time_round(self.predict_new_rows)

    def measure_fit_memory(self) -> float:
        self.model = self.fit_default_model()  # The first call also imports modules.
        return measure_added_megabytes(self.fit_default_model)

    def measure_prediction_memory(self, rows: pd.DataFrame) -> float:
        self.set_new_rows(rows)
        return measure_added_megabytes(self.predict_new_rows)


def extend_timeout(seconds: float) -> float:
    """Return the time after which a run is slower than one of `seconds`, allowing for noise."""
    return 1.3 * seconds + 0.01


@contextmanager
def _raise_after(seconds: float) -> Iterator[None]:
    def raise_timeout(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def get_peak_megabytes() -> float:
    """Return the process's peak resident memory. Unlike ru_maxrss, it is not inherited."""
    return 1.024e-3 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure_added_megabytes(call: Callable[[], object]) -> float:
    """Return the peak resident memory during `call`, less that before it. Requires glibc."""
    ctypes.CDLL(None).malloc_trim(0)  # Reuse of freed pages would hide an allocation.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the current value.
    initial = get_peak_megabytes()
    call()
    return get_peak_megabytes() - initial
