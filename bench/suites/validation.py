"""Bootstrap validation of maximum likelihood, with 200 replicates."""

from functools import partial

import numpy as np
import pandas as pd

import logitcore as lc
from harness import Comparison, pin_to_one_core, run_timed, time_best
from subprocess_peer import make_r_peer
from tables import LOAN_FACTORS, load_loans, simulate_binary

RMS = make_r_peer("rms", "rms_validate.R")
REPLICATE_COUNT = 200
# The table, its number of splines, and the peer's number of replicates, whose time is scaled to
# `REPLICATE_COUNT`. The peer keeps its four knots fixed, whereas our replicates refit them.
ROWS = {
    "small": (partial(simulate_binary, 2000, 10, 3), 0, 200),
    "splines": (partial(simulate_binary, 2000, 10, 3), 2, 200),
    "loans": (partial(load_loans, 2000, LOAN_FACTORS[:2]), 0, 200),
    "large": (partial(simulate_binary, 300_000, 10, 3), 0, 10),
    "large-splines": (partial(simulate_binary, 300_000, 10, 3), 2, 10),
}


def compare_with_rms(table, spline_count, peer_count):
    arguments = table.predictors, table.y
    if spline_count:
        data = pd.DataFrame(table.X).add_prefix("x")
        terms = [
            f"ns({x}, 3)" if j >= data.shape[1] - spline_count else x for j, x in enumerate(data)
        ]
        arguments = f"y ~ {' + '.join(terms)}", data.assign(y=table.y)
    call = partial(lc.bootstrap_validate, *arguments, replicates=REPLICATE_COUNT, seed=0)
    with pin_to_one_core():
        result, seconds = run_timed(partial(call, threads=1))
        seconds = seconds if seconds > 5 else time_best(partial(call, threads=1))
    outputs = RMS.run_script(X=table.X, y=table.y, replicates=peer_count, spline_count=spline_count)
    tolerance = 4 * result.mcse * np.sqrt(1 + REPLICATE_COUNT / peer_count)
    assert (abs(result.summary()["optimism"] - outputs["optimism"][0]) < tolerance).all()
    # The peer also fits the original sample once.
    peer_seconds = outputs["seconds"].item() * (REPLICATE_COUNT + 1) / (peer_count + 1)
    name = "rms::validate" + f", scaled from {peer_count}" * (peer_count < REPLICATE_COUNT)
    title = table.name + f", {spline_count} splines" * bool(spline_count)
    return Comparison(title, seconds, name, peer_seconds, "s")


def run_suite(row_names=()):
    for name in (row_names or ROWS) if RMS.is_available else ():
        load_table, *counts = ROWS[name]
        yield compare_with_rms(load_table(), *counts)
