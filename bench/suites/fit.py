"""`fit` with standard errors, against the fastest of statsmodels, scikit-learn and glum."""

from functools import partial

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression

import logitcore as lc
from harness import SelfTimedCall, compare_thread_counts, compare_times
from subprocess_peer import make_python_peer
from tables import load_framingham, load_loans, simulate_binary

TOLERANCES = (1e-4, 1e-5, 1e-6, 1e-8, 1e-10)
GLUM = make_python_peer("glum", "glum_fit.py")


def fit_logitcore(X, y, threads=1):
    result = lc.fit(X, y, threads=threads)
    return {"coef": result.coef, "se": result.se}


def fit_statsmodels(design, y, tolerance):
    result = sm.Logit(y, design, check_rank=False).fit(tol=tolerance, disp=False)
    return {"coef": result.params, "se": result.bse}


# scikit-learn and glum do not compute standard errors here.
def fit_scikit_learn(X, y, tolerance):
    result = LogisticRegression(alpha=0, solver="newton-cholesky", tol=tolerance).fit(X, y)
    return {"coef": np.append(result.intercept_, result.coef_)}


def fit_glum(X, y, tolerance):
    return GLUM.run_script(X=X, y=y, tolerance=tolerance)


def bind_loosest_tolerance(fit_peer, expected):
    """Bind `fit_peer` to the largest of TOLERANCES that reproduces `expected` to six digits."""
    max_error = 1e-6 * np.maximum(np.abs(expected["coef"]), expected["se"])
    for tolerance in TOLERANCES:
        if (np.abs(fit_peer(tolerance)["coef"] - expected["coef"]) <= max_error).all():
            return partial(fit_peer, tolerance)
    raise AssertionError(
        f"{fit_peer.func.__name__} differs from logitcore at tolerance {tolerance}"
    )


def compare_fit(table):
    X, y = table.X, table.y
    expected = fit_logitcore(table.predictors, y)
    peers = {
        "statsmodels": partial(fit_statsmodels, sm.add_constant(X), y),
        "scikit-learn": partial(fit_scikit_learn, X, y),
    }
    baselines = {name: bind_loosest_tolerance(peer, expected) for name, peer in peers.items()}
    if GLUM.is_available:
        run_glum = bind_loosest_tolerance(partial(fit_glum, X, y), expected)
        baselines["glum"] = SelfTimedCall(lambda: run_glum()["seconds"].item())
    return compare_times(table.name, partial(fit_logitcore, table.predictors, y), baselines)


def run_suite():
    large_table = simulate_binary(1_000_000, 50)
    tables = (
        load_framingham(),
        load_loans(),
        simulate_binary(100_000, 30),
        large_table,
        simulate_binary(5000, 500),
    )
    yield from map(compare_fit, tables)
    call = partial(fit_logitcore, large_table.X, large_table.y)
    yield compare_thread_counts(large_table.name, call)
