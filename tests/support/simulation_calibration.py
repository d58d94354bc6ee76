"""Simulation-based calibration (Talts and others, 2018), for any family and sampler.

If the true parameters are drawn from the prior and the data from the model, they are a posterior
draw, so their rank among a correct sampler's draws is uniform. The log likelihood is ranked too,
as the parameters alone would pass a sampler that ignores the data (Modrák and others, 2023).

LOGITCORE_EFFORT=20 makes every test that repeats a run do so 20 times as often.
"""

import os
import warnings

import numpy as np

import logitcore as lc
from support.monte_carlo import TOLERANCE

EFFORT = int(os.environ.get("LOGITCORE_EFFORT", "1"))


def assert_calibrated(experiment, replications=250):
    """`experiment(rng)` simulates one data set and samples its posterior.

    It returns the true parameters, the draws, and a function that gives the log likelihood at each
    row of a matrix of parameters.
    """
    rng = np.random.default_rng(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lc.ConvergenceWarning)
        warnings.simplefilter("ignore", lc.PriorWarning)
        ranks = np.array([_compute_ranks(*experiment(rng)) for _ in range(replications * EFFORT)])
    # Orthonormal polynomials of a uniform rank, which detect bias and incorrect dispersion.
    centred = 2 * ranks - 1
    scores = np.array([3**0.5 * centred, 5**0.5 * (3 * centred**2 - 1) / 2])
    z = scores.sum(axis=1) / np.sqrt(len(ranks))
    assert np.abs(z).max() < TOLERANCE - 1, z


def _compute_ranks(true_parameters, draws, log_likelihood):
    points = np.vstack([true_parameters, draws.reshape(-1, len(true_parameters))])
    quantities = np.column_stack([points, log_likelihood(points)])
    return (quantities[1:] < quantities[0]).mean(axis=0)
