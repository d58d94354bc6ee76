"""Factors, rare levels and sparse text, against each peer's fastest accurate solver.

statsmodels needs a dense design, and runs only in the dense rows.
"""

import sys
from contextlib import ExitStack
from functools import partial

import numpy as np
import pandas as pd

import logitcore as lc
import tables
from harness import Comparison, SelfTimedCall, compare_times, pin_to_one_core
from libraries import Logitcore, ScikitLearn, Statsmodels
from peer_process import LocalObject, start_remote_object
from problem import Problem, extend_timeout
from suites.fit import GLUM

MAX_PEER_SECONDS = 60


def start_glum(problem):
    return start_remote_object(GLUM.interpreter, "peers.glum_library:Glum", problem)


def find_baselines(problem, stack):
    """Return each competitive peer's fastest accurate call. `stack` owns the peers' processes.

    Each peer's time limits the next one's search, so the usual winner runs first.
    """
    peers = {"scikit-learn": LocalObject(ScikitLearn(problem))}
    if GLUM.is_available:
        glum = {"glum": stack.enter_context(start_glum(problem))}
        peers = peers | glum if problem.ridge else glum | peers
    peers["statsmodels"] = LocalObject(Statsmodels(problem))
    stack.enter_context(pin_to_one_core())
    expected, timeout, settings = Logitcore(problem).compute_reference(), MAX_PEER_SECONDS, {}
    for name, peer in peers.items():
        if setting := peer.call_method("find_fastest_setting", expected, timeout):
            settings[name], timeout = setting, min(timeout, extend_timeout(setting.seconds))
    assert settings, f"no peer reaches logitcore's solution of {problem.name}"
    return {
        f"{name}, {setting.solver}": SelfTimedCall(
            partial(peers[name].call_method, "time_setting", setting)
        )
        for name, setting in settings.items()
        if setting.seconds <= timeout
    }


def compare_fit(problem):
    with ExitStack() as stack:
        baselines = find_baselines(problem, stack)
        yield compare_times(problem.name, Logitcore(problem).fit_model, baselines)


def make_level_problem(is_separated=False):
    X, y = tables.simulate_factor(100_000, 300, separated_row_count=5 * is_separated)
    name = f"100,000 rows, 300 levels{', separated' * is_separated}"
    return Problem(f"fit and se, {name}", X, y, needs_se=True)


def make_flights_problem():
    table = tables.load_flights()
    return Problem(f"fit and se, {table.name}", table.predictors, table.y, needs_se=True)


def make_aircraft_problem(row_count, aircraft_count):
    columns = ["distance", "carrier", "origin", "tailnum"]
    table = tables.load_flights(row_count, columns, aircraft_count)
    return Problem(f"ridge, {table.name}", table.predictors, table.y, ridge=1)


def make_text_problem(row_count, column_count):
    """The strength equals scikit-learn's default for a TF-IDF column of average variance."""
    X, y = tables.load_reviews(row_count, column_count)
    return Problem(f"ridge, TF-IDF, {row_count:,} x {column_count:,}", X, y, ridge=column_count)


def make_dense_problem(row_count, column_count):
    table = tables.simulate_binary(row_count, column_count)
    return Problem(f"fit, dense, {table.name}", pd.DataFrame(table.X).add_prefix("x"), table.y)


def compare_firth(load_table, *arguments):
    from suites import workflow  # Only these rows need firthmodels.

    yield workflow.compare_firth(load_table(*arguments))


def make_new_rows(problem):
    return problem.X.sample(1_000_000, replace=True, random_state=0, ignore_index=True)


def compare_predictions():
    if not GLUM.is_available:
        return
    problem = make_flights_problem()
    logitcore = Logitcore(problem)
    with start_glum(problem) as glum:
        for label, rows in {
            "1,000,000 flights": make_new_rows(problem),
            "one dict": problem.X.iloc[0].to_dict(),
        }.items():
            probabilities = glum.call_method("set_new_rows", rows)
            np.testing.assert_allclose(probabilities, logitcore.set_new_rows(rows), atol=0.01)
            baselines = {"glum": SelfTimedCall(partial(glum.call_method, "time_prediction"))}
            yield compare_times(f"predict, {label}", logitcore.predict_new_rows, baselines)


def compare_memory():
    if not GLUM.is_available or sys.platform != "linux":
        return
    flights = make_flights_problem()
    for problem in make_level_problem(), flights, make_aircraft_problem(100_000, 1000):
        with (
            start_remote_object(sys.executable, "libraries:Logitcore", problem) as logitcore,
            start_glum(problem) as glum,
        ):
            requests = {problem.name.replace(" and se", ""): ("measure_fit_memory",)}
            if problem is flights:
                request = "measure_prediction_memory", make_new_rows(problem)
                requests["predict, 1,000,000 flights"] = request
            for label, request in requests.items():
                value, baseline_value = (x.call_method(*request) for x in (logitcore, glum))
                yield Comparison(f"memory, {label}", value, "glum", baseline_value, "MB")


def compare_margins(family):
    """The Jacobian of the effects by the coefficients grows with the square of the level count."""
    rows = []
    for level_count in 10, 30:
        table = tables.simulate_ordinal(2000, 5, level_count)
        fit_model = partial(lc.fit, table.X, table.y, family=family, threads=1)
        label = f"margins, {family}, {table.name}"
        rows.append(compare_times(label, fit_model().margins, {"its fit": fit_model}))
    yield from rows
    yield Comparison(label, rows[1].value, "9 x 10 levels", 9 * rows[0].value, "ms")


ROWS = {
    "levels": lambda: compare_fit(make_level_problem()),
    "levels-separated": lambda: compare_fit(make_level_problem(is_separated=True)),
    "flights": lambda: compare_fit(make_flights_problem()),
    "ridge-1000": lambda: compare_fit(make_aircraft_problem(100_000, 1000)),
    "ridge-4037": lambda: compare_fit(make_aircraft_problem(None, None)),
    "text-small": lambda: compare_fit(make_text_problem(4000, 2000)),
    "text-large": lambda: compare_fit(make_text_problem(50_000, 20_000)),
    "dense-small": lambda: compare_fit(make_dense_problem(100_000, 30)),
    "dense-large": lambda: compare_fit(make_dense_problem(1_000_000, 50)),
    "firth-flights": partial(compare_firth, tables.load_flights, 15_000, tables.FLIGHT_COLUMNS),
    "firth-framingham": partial(compare_firth, tables.load_framingham),
    "firth-framingham-114": partial(compare_firth, tables.load_framingham, 114),
    "predict": compare_predictions,
    "memory": compare_memory,
    "margins-multinomial": partial(compare_margins, "multinomial"),
    "margins-cumulative": partial(compare_margins, "cumulative"),
}


def run_suite(row_names=ROWS):
    for name in row_names:
        yield from ROWS[name]()
