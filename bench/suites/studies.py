"""Method-comparison studies: against statsmodels, and on two threads against one."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import logitcore as lc
from harness import Comparison, pin_to_one_core, run_timed, time_best, time_once
from logitcore.parallel import process_pool
from peers import statsmodels_selection
from tables import load_framingham, load_loans, simulate_binary

CRITERIA = ["aic", "bic", "p"]
ALL_METHODS = [*CRITERIA, "mcmc", "rjmcmc"]


def record_splits(table, halving_count):
    """Return, for each halving, the training and test row indices of `sample_size_study`."""
    splits = [[] for _ in range(halving_count + 1)]

    def fit_recorder(X, y):
        def record_split(new):
            halving_index = round(np.log2(len(table.y) / (len(X) + len(new))))
            splits[halving_index].append((X.index.to_numpy(), new.index.to_numpy()))
            return np.zeros(len(new))

        return SimpleNamespace(predict=record_split)

    X, methods = pd.DataFrame(table.X), {"recorder": fit_recorder}
    lc.sample_size_study(X, table.y, methods, halvings=halving_count, seed=0, threads=1)
    return splits


def run_statsmodels_study(table, splits):
    """Return the cross-validated AUCs, indexed by halving and criterion."""
    design, y = table.build_standardized_design()[0], table.y

    def compute_auc(criterion, folds):
        probabilities = np.empty(len(y))
        for train_indices, test_indices in folds:
            probabilities[test_indices] = statsmodels_selection.select_and_predict(
                criterion, design[train_indices], y[train_indices], design[test_indices]
            )
        return roc_auc_score(y, probabilities)

    return np.array([[compute_auc(criterion, folds) for criterion in CRITERIA] for folds in splits])


def compare_with_statsmodels(table, halving_count):
    run_study = partial(
        lc.sample_size_study, table.X, table.y, CRITERIA, halvings=halving_count, seed=0, threads=1
    )
    with pin_to_one_core():
        splits = record_splits(table, halving_count)
        baseline_aucs, baseline_seconds = run_timed(partial(run_statsmodels_study, table, splits))
        seconds = time_best(run_study)
    # The selections differ only in folds with separation, which the full sample does not have.
    aucs = run_study().auc
    np.testing.assert_allclose(baseline_aucs[0], aucs.loc[0], atol=1e-6)
    np.testing.assert_allclose(baseline_aucs, aucs, atol=0.02)
    label = f"AIC, BIC and p by size, {table.name}"
    return Comparison(label, seconds, "statsmodels", baseline_seconds, "s")


def time_first_call(call):
    """Return the wall time of `call` in a new interpreter, whose worker pool is cold."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as interpreter:
        return interpreter.submit(time_once, call).result()


def start_worker_pool():
    with process_pool.acquire_executor(2) as executor:
        list(executor.map(time.sleep, [1, 1]))


def compare_study_threads(label, call, is_short):
    """Yield the comparison with a warm pool and, for a short study, with a cold one."""
    calls = [partial(call, seed=0, threads=thread_count) for thread_count in (2, 1)]
    if is_short:
        cold_seconds, serial_seconds = map(time_first_call, calls)
        yield Comparison(f"{label}, cold pool", cold_seconds, "one thread", serial_seconds, "s")
    start_worker_pool()
    warm_seconds, serial_seconds = map(time_best if is_short else time_once, calls)
    yield Comparison(f"{label}, warm pool", warm_seconds, "one thread", serial_seconds, "s")


def compare_thread_rows(is_short):
    table, loans = load_framingham(), load_loans()
    validate = partial(lc.cross_validate, table.X, table.y)
    vary_size = partial(lc.sample_size_study, table.X, table.y)
    short_calls = {
        "cross_validate, ml": partial(validate, "ml"),
        "cross_validate, five methods": partial(validate, ALL_METHODS),
        f"cross_validate, aic, {loans.name}": partial(
            lc.cross_validate, loans.predictors, loans.y, "aic"
        ),
        "ml by size": partial(vary_size, "ml", halvings=4),
        "AIC, BIC and p by size": partial(vary_size, CRITERIA),
    }
    long_calls = {
        "five methods by size": partial(vary_size, ALL_METHODS),
        "the collinearity grid": lc.collinearity_study,
    }
    for label, call in (short_calls if is_short else long_calls).items():
        yield from compare_study_threads(f"{label}, two threads", call, is_short)


ROWS = {
    "framingham": lambda: [compare_with_statsmodels(load_framingham(), halving_count=5)],
    "simulated": lambda: [compare_with_statsmodels(simulate_binary(2000, 10, 3), halving_count=3)],
    "short-threads": partial(compare_thread_rows, is_short=True),
    "long-threads": partial(compare_thread_rows, is_short=False),
}


def run_suite(row_names=ROWS):
    for name in row_names:
        yield from ROWS[name]()
