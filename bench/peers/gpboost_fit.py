"""Fits random intercepts with GPBoost, by the Laplace approximation."""

from functools import partial

import gpboost
import numpy as np

from harness import time_best
from subprocess_peer import run_peer_main


def fit_model(X, y, groups, method):
    model = gpboost.GPModel(
        "bernoulli_logit", groups, matrix_inversion_method=method, num_parallel_threads=1
    )
    model.fit(y, X)
    model.get_coef(std_err=True, format_pandas=False)
    return model


def time_fit(X, y, groups):
    """Use the exact Cholesky method; the default for crossed factors is a stochastic estimate."""
    design = np.column_stack([np.ones(len(y)), X])
    call = partial(fit_model, design, y, groups.astype(int), "cholesky")
    return {"seconds": time_best(call, 0.1, 1), "loglik": -call().get_current_neg_log_likelihood()}


if __name__ == "__main__":
    run_peer_main(time_fit)
