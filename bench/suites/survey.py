"""A survey fit from a formula, with its design and standard errors, on 10 columns."""

import numpy as np
import pandas as pd

import logitcore as lc
from harness import SelfTimedCall, compare_times
from subprocess_peer import make_r_peer

SVYGLM = make_r_peer("survey", "svyglm.R")
# The numbers of rows and strata. A stratum has two or three clusters, as in NHANES.
ROWS = {"small": (2_000, 15), "large": (300_000, 100)}


def simulate_sample(row_count, stratum_count):
    rng = np.random.default_rng(0)
    X, strata = rng.standard_normal((row_count, 10)), rng.integers(0, stratum_count, row_count)
    return X, {
        "y": 1 * (X @ np.linspace(-0.5, 0.5, 10) + rng.logistic(size=row_count) > 0),
        "weight": rng.lognormal(8, 0.7, row_count),
        "stratum": strata,
        "unit": rng.integers(0, 2 + strata % 2),
    }


def compare_with_svyglm(row_count, stratum_count):
    X, columns = simulate_sample(row_count, stratum_count)
    predictors = pd.DataFrame(X).add_prefix("x")
    formula, data = f"y ~ {' + '.join(predictors)}", predictors.assign(**columns)

    def fit_survey():
        fit = lc.fit(formula, data, survey=lc.SurveyDesign("weight", "stratum", "unit"), threads=1)
        return fit.coef, fit.se

    def time_svyglm():
        outputs = SVYGLM.run_script(X=X, **columns)
        expected = np.vstack([outputs["coef"], outputs["se"]])
        np.testing.assert_allclose(fit_survey(), expected, atol=1e-5)
        return outputs["seconds"].item()

    baselines = {"survey::svyglm": SelfTimedCall(time_svyglm)}
    return compare_times(f"{row_count:,} rows in {stratum_count} strata", fit_survey, baselines)


def run_suite(row_names=()):
    if SVYGLM.is_available:
        yield from (compare_with_svyglm(*ROWS[name]) for name in row_names or ROWS)
