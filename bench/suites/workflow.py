"""Stepwise selection, Firth fits, model options and predictions. Fits include standard errors."""

from functools import partial

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf
from firthmodels import FirthLogisticRegression

import logitcore as lc
from harness import compare_times
from tables import load_framingham, load_loans, simulate_binary

Binomial, links = sm.families.Binomial, sm.families.links


def compute_standard_errors(X, y, **options):
    return lc.fit(X, y, threads=1, **options).se


def fit_statsmodels(design, y, **options):
    return sm.Logit(y, design, check_rank=False).fit(disp=False, **options)


def select_backward_by_aic(design, y):
    """Return the column indices that statsmodels retains, with warm starts as in `stepwise`."""
    indices, current = list(range(design.shape[1])), fit_statsmodels(design, y)
    while len(indices) > 1:
        candidates = [
            fit_statsmodels(
                design[:, np.delete(indices, k)], y, start_params=np.delete(current.params, k)
            )
            for k in range(1, len(indices))
        ]
        best_index = int(np.argmin([candidate.aic for candidate in candidates]))
        if candidates[best_index].aic >= current.aic:
            break
        current = candidates[best_index]
        del indices[best_index + 1]
    return indices


def compare_selection(table):
    call = partial(lc.stepwise, table.X, table.y, "aic", direction="backward", threads=1)
    baseline = partial(select_backward_by_aic, table.build_standardized_design()[0], table.y)
    assert call().terms == [f"x{j - 1}" for j in baseline()[1:]]
    return compare_times(f"backward AIC, {table.name}", call, {"statsmodels": baseline})


def compare_firth(table):
    """firthmodels receives the encoded matrix, and keeps its default tolerances of 1e-4."""

    def fit_firthmodels(backend):
        return FirthLogisticRegression(backend=backend, max_iter=500).fit(table.X, table.y).coef_

    call = partial(compute_standard_errors, table.predictors, table.y, penalty="firth")
    coef = lc.fit(table.predictors, table.y, penalty="firth").coef
    baselines = {}
    for backend in "numpy", "numba":
        np.testing.assert_allclose(fit_firthmodels(backend), coef[1:], atol=1e-3)
        baselines[f"firthmodels, {backend}"] = partial(fit_firthmodels, backend)
    return compare_times(f"Firth, {table.name}", call, baselines)


def compare_model_options(table):
    X, y, design = table.X, table.y, sm.add_constant(table.X)
    rng = np.random.default_rng(0)
    trials, groups = rng.integers(1, 20, len(y)), rng.integers(0, 100, len(y))
    fit, baseline_fit = lc.fit(X, y, threads=1), fit_statsmodels(design, y)
    successes = rng.binomial(trials, fit.predict())
    counts = np.column_stack([successes, trials - successes])
    formula, data = table.build_formula_input()
    formula_fit = lc.fit(formula, data, threads=1)
    baseline_formula_fit = smf.logit(formula, data).fit(disp=False)

    def compute_glm_errors(outcome, link):
        return sm.GLM(outcome, design, Binomial(link)).fit(method="newton", max_start_irls=0).bse

    cases = {
        "probit": (
            partial(compute_standard_errors, X, y, link="probit"),
            lambda: sm.Probit(y, design, check_rank=False).fit(disp=False).bse,
        ),
        "cloglog": (
            partial(compute_standard_errors, X, y, link="cloglog"),
            partial(compute_glm_errors, y, links.CLogLog()),
        ),
        "grouped binomial": (
            partial(compute_standard_errors, X, successes, trials=trials),
            partial(compute_glm_errors, counts, links.Logit()),
        ),
        "HC0 standard errors": (
            partial(compute_standard_errors, X, y, cov="HC0"),
            lambda: fit_statsmodels(design, y, cov_type="HC0").bse,
        ),
        # logitcore computes CR2; statsmodels offers only the cheaper CR1.
        "cluster-robust standard errors": (
            partial(compute_standard_errors, X, y, cluster=groups),
            lambda: fit_statsmodels(design, y, cov_type="cluster", cov_kwds={"groups": groups}).bse,
        ),
        "marginal effects": (fit.margins, lambda: baseline_fit.get_margeff(dummy=True).margeff_se),
        "formula": (
            partial(compute_standard_errors, formula, data),
            lambda: smf.logit(formula, data).fit(disp=False).bse,
        ),
        "predict, formula": (
            partial(formula_fit.predict, data),
            partial(baseline_formula_fit.predict, data),
        ),
        "predict, array": (partial(fit.predict, X), partial(baseline_fit.predict, design)),
        "predict, intervals": (
            partial(fit.predict, X, interval=0.95),
            lambda: baseline_fit.get_prediction(design).conf_int(),
        ),
    }
    for name, (call, baseline) in cases.items():
        yield compare_times(f"{name}, {table.name}", call, {"statsmodels": baseline})


def run_suite():
    framingham = load_framingham()
    yield from map(compare_selection, (framingham, simulate_binary(8000, 30, indicator_count=8)))
    small_tables = load_framingham(114), simulate_binary(500, 17, indicator_count=8)
    yield from map(compare_firth, (*small_tables, framingham, simulate_binary(100_000, 30)))
    yield compare_firth(load_loans())
    for table in (framingham, simulate_binary(100_000, 30, indicator_count=8)):
        yield from compare_model_options(table)
