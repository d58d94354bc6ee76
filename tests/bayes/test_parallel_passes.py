"""On a tall table, the threads in excess of the chains share each pass over the rows."""

import multiprocessing
import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import logitcore as lc
from logitcore import _core
from logitcore.model import Model
from support import expect_keyboard_interrupt

pytestmark = pytest.mark.filterwarnings("ignore::logitcore.ConvergenceWarning")

rng = np.random.default_rng(0)
X = rng.standard_normal((50_001, 16))  # four segments
LATENT = X[:, 0] + rng.logistic(size=len(X))
OUTCOMES = {"binomial": LATENT > 0, "cumulative": np.digitize(LATENT, [-1, 0, 1])}


def sample_draws(threads, sampler="hmc", family="binomial", chains=2, iters=12, **options):
    options |= {"sampler": sampler, "family": family, "chains": chains, "threads": threads}
    return lc.mcmc(X, OUTCOMES[family], iters, seed=0, **options).draws


def test_segments_cover_every_row_once():
    likelihood = Model.build(X, OUTCOMES["binomial"], {}).likelihood
    thetas = np.random.default_rng(1).normal(0, 0.1, (3, 17))
    signs = np.where(OUTCOMES["binomial"], 1, -1)
    expected = [
        special.log_expit(signs * likelihood.compute_linear_predictor(theta)).sum()
        for theta in thetas
    ]
    actual = _core.compute_log_posterior(likelihood.native, None, thetas.T, 1)
    assert_allclose(actual, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("sampler", "family"),
    [("hmc", "binomial"), ("independence", "binomial"), ("hmc", "cumulative")],
)
@pytest.mark.parametrize(("chains", "threads"), [(1, 3), (2, 4)])
def test_draws_do_not_depend_on_the_thread_count(sampler, family, chains, threads):
    expected = sample_draws(1, sampler, family, chains)
    assert_array_equal(sample_draws(threads, sampler, family, chains), expected)
    assert len(np.unique(expected[..., 0])) > 2 * chains


@pytest.mark.parametrize("chains", [1, 2])
def test_interrupt_stops_every_thread(chains):
    with expect_keyboard_interrupt():
        sample_draws(4, chains=chains, iters=10**11, thin=10**9)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_child():
    expected = sample_draws(4)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(sample_draws, (4,)).get(timeout=60), expected)
