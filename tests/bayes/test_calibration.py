import numpy as np
import pytest

import logitcore as lc
from support.monte_carlo import SAMPLERS
from support.quadrature import LOG_PROBABILITIES, sum_log_likelihood
from support.simulation_calibration import assert_calibrated

X = np.column_stack([np.linspace(-1, 2, 12), np.arange(12) % 4 == 0])
DESIGN = np.column_stack([np.ones(len(X)), X])


def make_binomial_experiment(link="logit", trials=1, df=None, iters=500, **options):
    prior = lc.Normal(0, 1.5) if df is None else lc.StudentT(df, 1.5)
    trial_counts = np.full(len(X), trials)

    def simulate(rng):
        """Reject single-class outcomes; selection on the data does not change the posterior."""
        while True:
            coefficients = 1.5 * (rng.standard_normal(3) if df is None else rng.standard_t(df, 3))
            y = rng.binomial(trials, np.exp(LOG_PROBABILITIES[link](DESIGN @ coefficients)[0]))
            if 0 < y.sum() < trial_counts.sum():
                return coefficients, y

    def run_experiment(rng):
        coefficients, y = simulate(rng)
        model = {"link": link, "prior": prior, "trials": trial_counts if trials > 1 else None}
        run_options = {"chains": 1, "burn": 200, "seed": int(rng.integers(2**32)), "threads": 1}
        draws = lc.mcmc(X, y, iters, **model, **run_options, **options).draws
        return (
            coefficients,
            draws,
            lambda points: sum_log_likelihood(points @ DESIGN.T, y, trial_counts, link),
        )

    return run_experiment


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_each_sampler(sampler):
    thin = {"walk": 5, "block": 5}.get(sampler, 1)
    assert_calibrated(make_binomial_experiment(sampler=sampler, iters=200 + 300 * thin, thin=thin))


@pytest.mark.parametrize(
    "options",
    [
        {"eps": 2.0, "iters": 1100, "thin": 3},
        {"df": 1},
        {"df": 4, "sampler": "gibbs", "trials": 3, "iters": 1100, "thin": 3},
        {"link": "cloglog", "trials": 20},
    ],
    ids=str,
)
def test_other_links_priors_and_counts(options):
    assert_calibrated(make_binomial_experiment(**options))
