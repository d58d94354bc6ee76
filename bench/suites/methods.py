"""The methods of a fitted model, and the functions that no other suite times, on real tables."""

import tempfile
from functools import partial
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from formulaic import model_matrix

import logitcore as lc
from harness import SelfTimedCall, compare_times
from subprocess_peer import make_r_peer
from tables import load_flights, load_loans

LOAN_FACTORS = ["homeownership", "verified_income"]
TABLES = {
    "small": partial(load_loans, 300, LOAN_FACTORS),
    "medium": partial(load_loans, None, LOAN_FACTORS),
    "large": partial(load_flights, None, ["distance", "day", "minute", "origin", "month"]),
}
ROWS = [*TABLES, "draws"]
MAX_R_ROW_COUNT = 10_000


def generate_fit_cases(table, directory):
    formula, data = table.build_formula_input()
    fit, baseline = lc.fit(formula, data, threads=1), smf.logit(formula, data).fit(disp=False)
    name, spec = data.columns[0], model_matrix(formula, data).model_spec.rhs

    def format_baseline_table():
        ratios = np.exp(baseline.conf_int().assign(x=baseline.params)).map("{:.2f}".format)
        counts = [data.groupby(x)["y"].agg(["sum", "size"]) for x in data.select_dtypes("category")]
        return ratios, counts, baseline.wald_test_terms(scalar=True)

    fit.save(path := directory / "fit.json")
    baseline.save(baseline_path := directory / "fit.pickle")
    cases = {
        "odds_ratios": (
            fit.odds_ratios,
            lambda: np.exp(baseline.conf_int().assign(x=baseline.params)),
        ),
        "wald_test": (fit.wald_test, partial(baseline.wald_test_terms, scalar=True)),
        "estimate_contrast": (
            partial(fit.estimate_contrast, name, 1, reference=0),
            lambda: baseline.t_test(f"{name} = 0").summary_frame(),
        ),
        "format_table": (fit.format_table, format_baseline_table),
        "save": (partial(fit.save, path), partial(baseline.save, baseline_path)),
        "load": (partial(lc.load, path), partial(sm.load, baseline_path)),
    }
    for label, (call, baseline_call) in cases.items():
        yield label, call, {"statsmodels": baseline_call}
    encode_baseline = partial(spec.get_model_matrix, data)
    yield "encode_rows", partial(fit.encode_rows, data), {"formulaic": encode_baseline}


def generate_evaluation_cases(table):
    y, p = table.y, lc.fit(table.predictors, table.y).predict().to_numpy()
    exposed, strata = table.X[:, 0] > 0, table.predictors.iloc[:, -1]
    frame = pd.DataFrame({"exposed": exposed, "y": y, "stratum": strata})
    thresholds = np.arange(1, 100) / 100

    def compute_net_benefits():
        treated = (y[p >= t] for t in thresholds)
        counts = np.array([(x.sum(), len(x) - x.sum()) for x in treated]).T
        return (counts[0] - counts[1] * thresholds / (1 - thresholds)) / len(y)

    def tabulate_strata():
        return sm.stats.StratifiedTable.from_data("exposed", "y", "stratum", frame).summary()

    yield (
        "compute_decision_curve",
        partial(lc.compute_decision_curve, y, p, thresholds),
        {"NumPy": compute_net_benefits},
    )
    yield (
        "two_by_two",
        partial(lc.two_by_two, y, exposed),
        {"statsmodels": lambda: sm.stats.Table2x2.from_data(frame[["exposed", "y"]]).summary()},
    )
    yield (
        "two_by_two with strata",
        partial(lc.two_by_two, y, exposed, strata=strata),
        {"statsmodels": tabulate_strata},
    )


def generate_r_cases(table):
    fit_model = partial(lc.fit, table.predictors, table.y, threads=1)
    fits = [fit_model() for _ in range(5)]
    inputs = {"X": table.X, "y": table.y, "p": fits[0].predict().to_numpy()}
    cases = {
        "fit and profile intervals": (
            "stats",
            "profile",
            lambda: fit_model().conf_int(method="profile"),
        ),
        "auc_interval": ("pROC", "delong", partial(lc.auc_interval, table.y, inputs["p"])),
        "pool_fits": ("mice", "pool", lambda: lc.pool_fits(fits).summary()),
    }
    for label, (package, task, call) in cases.items():
        if (peer := make_r_peer(package, "summaries.R")).is_available:
            seconds = peer.run_script(task, **inputs)["seconds"].item()
            yield label, call, {f"R, {package}": SelfTimedCall(partial(float, seconds))}


def compare_diagnostics():
    draws = lc.mcmc(*TABLES["small"]().build_formula_input(), seed=0).draws
    dataset = az.from_dict({"posterior": {"beta": draws}})
    for function, baseline in {
        lc.rhat: az.rhat,
        lc.ess: az.ess,
        lc.mcse: az.mcse,
        lc.hpd: az.hdi,
    }.items():
        label = f"{function.__name__}, {' x '.join(f'{size:,}' for size in draws.shape)} draws"
        call = partial(function, draws, threads=1)
        yield compare_times(label, call, {"ArviZ": partial(baseline, dataset)})


def compare_methods(table):
    with tempfile.TemporaryDirectory() as directory:
        cases = [*generate_fit_cases(table, Path(directory)), *generate_evaluation_cases(table)]
        if len(table.y) <= MAX_R_ROW_COUNT:
            cases += generate_r_cases(table)
        for label, call, baselines in cases:
            yield compare_times(f"{label}, {table.name}", call, baselines)


def run_suite(row_names=ROWS):
    for name in row_names:
        yield from compare_diagnostics() if name == "draws" else compare_methods(TABLES[name]())
