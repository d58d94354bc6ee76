"""Standardised risks and effects with standard errors, on tables with factors and splines."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import logitcore as lc
from harness import Comparison, pin_to_one_core, run_timed, time_best, time_once
from peer_process import start_remote_object
from subprocess_peer import make_python_peer

PEER = make_python_peer("marginaleffects", "marginaleffects_library.py")
ROWS = ("small", "large", "posterior")
# Literal knots give patsy and logitcore the same spline. The peer cannot vary its variable.
FORMULA = (
    "y ~ treated * bs(age, knots=(45, 60), lower_bound=20, upper_bound=90)"
    " + region + stage + male + np.log(income) + bmi"
)


def simulate_cohort(row_count):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "treated": rng.integers(0, 2, row_count),
            "age": rng.uniform(25, 85, row_count),
            "region": pd.Categorical(rng.choice([f"r{k}" for k in range(10)], row_count)),
            "stage": pd.Categorical(rng.choice(["I", "II", "III", "IV"], row_count)),
            "male": rng.integers(0, 2, row_count),
            "income": rng.lognormal(3, 1, row_count),
            "bmi": rng.normal(26, 4, row_count),
        }
    )
    eta = table.eval("((age - 50) / 25) ** 2 - 1 - 0.5 * treated + 0.3 * male + (stage == 'IV')")
    return table.assign(y=(rng.random(row_count) < expit(eta.astype(float))).astype(int))


def list_calls(fit):
    """Return, by label, logitcore's call and the peer's function name and keywords."""
    treated = {"variables": {"treated": [0, 1]}}
    return {
        "risk difference": (partial(fit.estimate_effect, "treated"), "avg_comparisons", treated),
        "risk ratio": (
            partial(fit.estimate_effect, "income", [10, 50], scale="ratio"),
            "avg_comparisons",
            {"variables": {"income": [10, 50]}, "comparison": "lnratioavg"},
        ),
        "risk difference by 4 subgroups": (
            partial(fit.estimate_effect, "treated", by="stage"),
            "avg_comparisons",
            treated | {"by": "stage"},
        ),
        "risks at 4 levels": (
            partial(fit.estimate_risks, "stage"),
            "avg_predictions",
            {"variables": "stage", "by": "stage"},
        ),
    }


def compare_with_marginaleffects(row_count, repeat_count):
    """The peer's time is the better of finite differences and JAX, which compiles once."""
    table = simulate_cohort(row_count)
    fit = lc.fit(FORMULA, table, threads=1)
    columns = {name: column.tolist() for name, column in table.items()}
    class_name = "peers.marginaleffects_library:MarginalEffects"
    with start_remote_object(PEER.interpreter, class_name, FORMULA, columns) as peer:
        for name, (call, *request) in list_calls(fit).items():
            runs = [
                peer.call_method("time_call", *request, uses_autodiff, repeat_count + uses_autodiff)
                for uses_autodiff in (False, True)
            ]
            peer_seconds, errors = min(runs, key=lambda run: run[0])
            np.testing.assert_allclose(np.sort(call()["se"]), errors, rtol=1e-2)
            with pin_to_one_core():
                milliseconds = 1e3 * time_best(call)
            label = f"{name}, {row_count:,} rows"
            yield Comparison(label, milliseconds, "marginaleffects", 1e3 * peer_seconds, "ms")


def compare_posterior_with_sampling(name, formula):
    """Measure effects over 8,000 draws of 2,000 rows, against the time that the draws took."""
    table = simulate_cohort(2000).assign(clinic=np.arange(2000) % 60)
    with pin_to_one_core():
        posterior, seconds = run_timed(partial(lc.mcmc, formula, table, seed=0, threads=1))
        times = {
            "risk difference": time_once(partial(posterior.estimate_effect, "treated")),
            "margins": time_once(posterior.margins),
        }
    for label, call_seconds in times.items():
        yield Comparison(f"{name}, {label}", 1e3 * call_seconds, "mcmc", 1e3 * seconds, "ms")


def run_suite(row_names=ROWS):
    if "small" in row_names and PEER.is_available:
        yield from compare_with_marginaleffects(2000, repeat_count=5)
    if "large" in row_names and PEER.is_available:
        yield from compare_with_marginaleffects(300_000, repeat_count=1)
    if "posterior" in row_names:
        yield from compare_posterior_with_sampling("posterior", FORMULA)
        yield from compare_posterior_with_sampling("mixed posterior", f"{FORMULA} + (1 | clinic)")
