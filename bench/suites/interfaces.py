"""The public functions for each input type, on 10 columns or a real table, against peers."""

from functools import partial

import numpy as np
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn import calibration, metrics
from sklearn.linear_model import LogisticRegression
from statsmodels.stats.outliers_influence import variance_inflation_factor

import logitcore as lc
from harness import compare_times
from logitcore.sklearn import LogitClassifier
from tables import load_loans, simulate_binary

ROW_COUNTS = (100, 10_000, 1_000_000)


def fit_scikit_learn(X, y, **options):
    return LogisticRegression(**{"alpha": 0, "solver": "newton-cholesky"} | options).fit(X, y)


def fit_statsmodels(design, y):
    return sm.Logit(y, design, check_rank=False).fit(disp=False)


def generate_matrix_cases(input_type, X, y, design):
    """`design` is `X` with an intercept for statsmodels, or None if it rejects `input_type`."""
    fit = lc.fit(X, y, threads=1)
    fit_baselines = {"scikit-learn": partial(fit_scikit_learn, X, y)}
    predict_baselines = {"scikit-learn": partial(fit_scikit_learn(X, y).predict_proba, X)}
    if design is not None:
        fit_baselines["statsmodels"] = lambda: fit_statsmodels(design, y).bse
        predict_baselines["statsmodels"] = partial(fit_statsmodels(design, y).predict, design)
    yield f"fit, {input_type}", lambda: lc.fit(X, y, threads=1).se, fit_baselines
    yield f"predict, {input_type}", partial(fit.predict, X), predict_baselines


def generate_input_cases(table):
    _, data = table.build_formula_input()
    X, y = data.drop(columns="y"), data["y"]
    yield from generate_matrix_cases("array", table.X, table.y, sm.add_constant(table.X))
    yield from generate_matrix_cases("pandas", X, y, sm.add_constant(X))
    polars_frame = pl.from_numpy(table.X, list(X))
    yield from generate_matrix_cases("polars", polars_frame, pl.Series(table.y), None)
    yield from generate_formula_cases(table)
    yield from generate_classifier_cases(table)


def generate_formula_cases(table):
    formula, data = table.build_formula_input()

    def fit_formula_baseline():
        return smf.logit(formula, data).fit(disp=False)

    fit_formula = partial(lc.fit, formula, data, threads=1)
    yield (
        "fit, formula",
        lambda: fit_formula().se,
        {"statsmodels": lambda: fit_formula_baseline().bse},
    )
    yield (
        "predict, formula",
        partial(fit_formula().predict, data),
        {"statsmodels": partial(fit_formula_baseline().predict, data)},
    )


def generate_classifier_cases(table):
    fit_classifier = partial(LogitClassifier(threads=1).fit, table.X, table.y)
    fit_classifier_baseline = partial(fit_scikit_learn, table.X, table.y)
    yield "fit, classifier", fit_classifier, {"scikit-learn": fit_classifier_baseline}
    yield (
        "predict, classifier",
        partial(fit_classifier().predict_proba, table.X),
        {"scikit-learn": partial(fit_classifier_baseline().predict_proba, table.X)},
    )


def generate_result_cases(table):
    """Each call includes its fit, because both libraries cache statistics on the result."""
    X, y, design = table.X, table.y, sm.add_constant(table.X)
    fit_model, fit_baseline = partial(lc.fit, X, y, threads=1), partial(fit_statsmodels, design, y)
    slope_indices = range(1, design.shape[1])
    cases = {
        "report": (lambda: repr(fit_model()), lambda: str(fit_baseline().summary())),
        "residuals": (lambda: fit_model().residuals(), lambda: fit_baseline().resid_dev),
        "influence": (
            lambda: fit_model().influence(),
            lambda: fit_baseline().get_influence().cooks_distance,
        ),
        "marginal effects": (
            lambda: fit_model().margins(),
            lambda: fit_baseline().get_margeff(dummy=True).margeff_se,
        ),
        "vif": (
            lambda: fit_model().vif(),
            lambda: [variance_inflation_factor(design, j) for j in slope_indices],
        ),
        "drop1": (
            lambda: fit_model().drop1(),
            lambda: [fit_statsmodels(np.delete(design, j, 1), y).llf for j in slope_indices],
        ),
    }
    for name, (call, baseline) in cases.items():
        yield f"fit and {name}", call, {"statsmodels": baseline}
    ridge_baselines = {"scikit-learn": partial(fit_scikit_learn, X, y, alpha=1)}
    yield "ridge", partial(fit_model, penalty=lc.Ridge(1)), ridge_baselines
    yield "laplace (baseline: mode only)", partial(lc.laplace, X, y, threads=1), ridge_baselines


def generate_evaluation_cases(table):
    y, p = table.y, lc.fit(table.X, table.y).predict().to_numpy()

    def compute_calibration():
        curve = calibration.calibration_curve(y, p, n_bins=10, strategy="quantile")
        slope_fit = fit_scikit_learn(np.log(p / (1 - p))[:, None], y)
        return curve, slope_fit, metrics.brier_score_loss(y, p), metrics.log_loss(y, p)

    baselines = {
        lc.auc: partial(metrics.roc_auc_score, y, p),
        lc.roc: partial(metrics.roc_curve, y, p),
        lc.confusion: lambda: metrics.confusion_matrix(y, p >= 0.5),
        lc.calibration: compute_calibration,
    }
    for function, baseline in baselines.items():
        yield function.__name__, partial(function, y, p), {"scikit-learn": baseline}


def run_suite():
    for row_count in ROW_COUNTS:
        table = simulate_binary(row_count, 10, indicator_count=2)
        for generate_cases in (
            generate_input_cases,
            generate_result_cases,
            generate_evaluation_cases,
        ):
            for name, call, baselines in generate_cases(table):
                yield compare_times(f"{name}, {row_count:,} rows", call, baselines)
    table = load_loans()
    for name, call, baselines in generate_formula_cases(table):
        yield compare_times(f"{name}, {table.name}", call, baselines)
