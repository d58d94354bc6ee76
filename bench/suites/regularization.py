"""The lasso's path, its cross-validation and one strength, in CPU time on one core.

A peer gets the standardised columns, with an indicator per level, and the same strengths.
logitcore's times include its own encoding and standardisation.
"""

import sys
import time
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

import logitcore as lc
import tables
from harness import Comparison, compare_thread_counts, pin_to_one_core
from subprocess_peer import make_python_peer, make_r_peer

LASSO_PYTHON_VARIABLE = "LOGITCORE_LASSO_PYTHON"
# logitcore's objective may exceed a peer's by this relative error.
OBJECTIVE_TOLERANCE = 1e-9
MAX_GLUM_COLUMNS = 2500  # It forms the Hessian of all columns.


make_lasso_peer = partial(
    make_python_peer, script_name="lasso_solvers.py", variable=LASSO_PYTHON_VARIABLE
)
PATH_PEERS = make_r_peer("glmnet", "glmnet.R"), make_lasso_peer("adelie")
SINGLE_PEERS = (
    make_lasso_peer("sklearn"),
    make_lasso_peer("skglm"),
    make_python_peer("glum", "lasso_solvers.py"),
)


@dataclass(frozen=True)
class Problem:
    name: str
    predictors: np.ndarray | sparse.csr_array | pd.DataFrame
    y: np.ndarray

    @cached_property
    def standardized(self):
        """The peers' matrix. Simulated columns are standardised already."""
        if not isinstance(self.predictors, pd.DataFrame):
            return self.predictors
        numbers = self.predictors.select_dtypes("number")
        indicators = pd.get_dummies(self.predictors.drop(columns=list(numbers)), sparse=True)
        return sparse.hstack([numbers.to_numpy(), indicators.sparse.to_coo()], "csc", dtype=float)

    @cached_property
    def folds(self):
        return np.random.default_rng(0).permutation(len(self.y)) % 10

    @cached_property
    def path(self):
        return self.fit_path()

    def fit_path(self):
        return lc.fit_path(self.predictors, self.y, threads=1)

    def fit_model(self, strength="cv", threads=1):
        penalty = lc.Lasso(strength, folds=self.folds)
        return lc.fit(self.predictors, self.y, penalty=penalty, threads=threads)

    def compute_objectives(self, coef, strengths):
        """The objective of each row of a peer's coefficients."""
        X, signs = self.standardized, 1 - 2 * self.y
        losses = [np.logaddexp(0, signs * (X @ row[1:] + row[0])).mean() for row in coef]
        return losses + strengths[: len(coef)] * np.abs(coef[:, 1:]).sum(axis=1)

    def compute_path_objectives(self):
        """The smallest sum of a factor's absolute effects is that about their median."""
        coef, encoder = self.path.coef, self.path.spec.encoder
        norms = coef.iloc[:, 1:].abs().sum(axis=1)
        for name in encoder.categorical_factors:
            contrasts = coef.filter(like=f"{name}[T.")
            effects = contrasts.assign(reference=0.0)
            norms += effects.sub(effects.median(axis=1), axis=0).abs().sum(axis=1)
            norms -= contrasts.abs().sum(axis=1)
        losses = -self.path.summary()["loglik"] / len(self.y)
        return (losses + self.path.strengths * norms).to_numpy()

    def run_peer(self, peer, task, strengths, objectives):
        """Return the peer's time, after a check that its objectives are not lower."""
        X, inputs = self.standardized, {"X": self.standardized}
        if sparse.issparse(X):
            X = X.tocsc()
            inputs = {"values": X.data, "indices": X.indices, "offsets": X.indptr}
        inputs |= {"y": self.y, "strengths": strengths, "folds": self.folds}
        arguments = [task] if peer.package == "glmnet" else [peer.package, task]
        outputs = peer.run_script(*arguments, **inputs, objective=objectives[0])
        solved = objectives[: len(outputs["coef"])]
        excesses = self.compute_objectives(outputs["coef"], strengths) / solved - 1
        print(
            f"{peer.package}, {task}, {self.name}: {float(outputs['seconds']):.3g} s; at"
            f" {len(solved)} strengths its objective is higher by {excesses.min():.1e} to"
            f" {excesses.max():.1e}",
            file=sys.stderr,
        )
        assert excesses.min() > -OBJECTIVE_TOLERANCE
        return float(outputs["seconds"])


def simulate_problem(row_count, column_count, density=1.0):
    """Simulate independent columns of unit variance, of which 20, or 200 if sparse, matter."""
    rng = np.random.default_rng(0)
    if density == 1:
        X = rng.standard_normal((row_count, column_count))
        X = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    else:
        X = sparse.random_array((row_count, column_count), density=density, format="csr", rng=rng)
        X.data += 0.5
        variances = ((X**2).mean(axis=0) - X.mean(axis=0) ** 2) * row_count / (row_count - 1)
        X.data /= np.sqrt(variances)[X.indices]
    slope_count = 20 if density == 1 else 200
    eta = X[:, :slope_count] @ rng.normal(0, 2 / np.sqrt(slope_count), slope_count)
    name = f"{'sparse ' * (density < 1)}{row_count:,} x {column_count:,}"
    return Problem(name, X, 1.0 * (rng.random(row_count) < expit(eta)))


def load_flights_problem():
    table = tables.load_flights(columns=tables.FLIGHT_COLUMNS)
    return Problem(table.name, table.predictors, table.y)


PROBLEMS = {
    "tall": cache(partial(simulate_problem, 5000, 500)),
    "wide": cache(partial(simulate_problem, 500, 20_000)),
    "sparse": cache(partial(simulate_problem, 50_000, 20_000, 0.001)),
    "flights": cache(load_flights_problem),
}


def measure_cpu_seconds(call):
    """Return the shortest CPU time of up to three calls."""
    times = []
    with pin_to_one_core():
        while len(times) < 3 and sum(times) < 2:
            start = time.process_time()
            call()
            times.append(time.process_time() - start)
    return min(times)


def compare_paths(task, problem):
    seconds = measure_cpu_seconds(problem.fit_model if task == "cv" else problem.fit_path)
    label = f"{'10-fold cross-validation' if task == 'cv' else 'path'}, {problem.name}"
    strengths, objectives = problem.path.strengths, problem.compute_path_objectives()
    for peer in (peer for peer in PATH_PEERS if peer.is_available):
        peer_seconds = problem.run_peer(peer, task, strengths, objectives)
        yield Comparison(label, 1e3 * seconds, peer.package, 1e3 * peer_seconds, "ms")


def compare_single_strength(problem):
    strength = lc.fit_path(problem.predictors, problem.y, strengths=1).strengths[0]
    strength *= 0.2 if len(problem.y) < problem.standardized.shape[1] else 0.05
    seconds = measure_cpu_seconds(partial(problem.fit_model, strength))
    objective = -problem.fit_model(strength).penalized_loglik / len(problem.y)
    arguments = "single", np.array([strength]), np.array([objective])
    is_wide = problem.standardized.shape[1] > MAX_GLUM_COLUMNS
    peers = [x for x in SINGLE_PEERS if x.is_available and not (is_wide and x.package == "glum")]
    times = {x.package: problem.run_peer(x, *arguments) for x in peers}
    if times:
        name = min(times, key=times.get)
        yield Comparison(
            f"one strength, {problem.name}", 1e3 * seconds, name, 1e3 * times[name], "ms"
        )


def compare_threads(problem):
    label = f"cross-validation, {problem.name}"
    yield compare_thread_counts(label, problem.fit_model, round_count=2)


TASKS = {
    "path": partial(compare_paths, "path"),
    "cv": partial(compare_paths, "cv"),
    "single": compare_single_strength,
    "threads": compare_threads,
}
ROWS = [f"{task}_{name}" for task in TASKS for name in PROBLEMS]


def run_suite(row_names=ROWS):
    for task, name in (row_name.split("_") for row_name in row_names):
        yield from TASKS[task](PROBLEMS[name]())
