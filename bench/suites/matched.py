"""Conditional logistic regression with standard errors, on 10 columns."""

import numpy as np

import logitcore as lc
from harness import Comparison, SelfTimedCall, compare_times, pin_to_one_core, time_best
from subprocess_peer import make_r_peer

CLOGIT = make_r_peer("survival", "clogit.R")
# The numbers of sets, and of each set's cases and controls.
ROWS = {"small": (20_000, 1, 4), "medium": (200, 20, 30), "large": (10, 100, 150)}
LARGE_SETS = [(100, 400, 600), (1, 40_000, 60_000)]


def simulate_sets(set_count, case_count, control_count):
    rng, size = np.random.default_rng(0), case_count + control_count
    X = rng.standard_normal((set_count * size, 10))
    scores = (X @ np.linspace(-0.5, 0.5, 10) + rng.logistic(size=len(X))).reshape(-1, size)
    y = (scores >= np.sort(scores)[:, [-case_count]]).ravel()
    return X, y, np.arange(len(X)) // size


def fit_sets(X, y, strata):
    fit = lc.fit(X, y, strata=strata, threads=1)
    return fit.coef, fit.se


def format_label(set_count, case_count, control_count):
    return f"{set_count:,} sets of {case_count:,}:{control_count:,}"


def compare_with_clogit(shape):
    X, y, strata = simulate_sets(*shape)

    def time_clogit():
        outputs = CLOGIT.run_script(X=X, y=y, set=strata)
        expected = np.vstack([outputs["coef"], outputs["se"]])
        np.testing.assert_allclose(fit_sets(X, y, strata), expected, atol=1e-6)
        return outputs["seconds"].item()

    baselines = {"survival::clogit": SelfTimedCall(time_clogit)}
    return compare_times(format_label(*shape), lambda: fit_sets(X, y, strata), baselines)


def compare_with_ordinary_fit(shape):
    """Measure the cost of conditioning, against the fit that ignores the sets."""
    X, y, strata = simulate_sets(*shape)
    with pin_to_one_core():
        seconds = time_best(lambda: fit_sets(X, y, strata))
        baseline_seconds = time_best(lambda: lc.fit(X, y, threads=1).se)
    label = format_label(*shape)
    return Comparison(label, 1e3 * seconds, "fit without strata", 1e3 * baseline_seconds, "ms")


def run_suite(row_names=()):
    if CLOGIT.is_available:
        yield from (compare_with_clogit(ROWS[name]) for name in row_names or ROWS)
    if not row_names:
        yield from map(compare_with_ordinary_fit, LARGE_SETS)
