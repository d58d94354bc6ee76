"""Seeds, schedules, threads, signals and warnings."""

import multiprocessing
import os
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import logitcore as lc
from support import expect_keyboard_interrupt
from support.monte_carlo import SAMPLERS

HEART = "heart ~ age + maxrate + angina", lc.datasets.heart()
LONG_RUN = {"iters": 10**11, "thin": 10**9}
ignore_convergence = pytest.mark.filterwarnings("ignore::logitcore.ConvergenceWarning")


@ignore_convergence
@pytest.mark.parametrize("prior", [None, lc.StudentT(1, 2.5, standardized=True)], ids=str)
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_draws_do_not_depend_on_the_thread_count(sampler, prior):
    run = partial(lc.mcmc, *HEART, 300, sampler=sampler, prior=prior, chains=7, seed=5)
    expected = run(threads=1).draws
    for threads in (2, 3):
        assert_array_equal(run(threads=threads).draws, expected)
    assert len(np.unique(expected[:, -1, 0])) == 7


def test_reported_seed_reproduces_the_draws(wells):
    run = partial(lc.mcmc, "switch ~ arsenic", wells)
    first = run(threads=1)
    assert_array_equal(run(seed=first.seed, threads=2).draws, first.draws)
    assert not np.array_equal(run().draws, first.draws)


@ignore_convergence
@pytest.mark.parametrize(
    ("options", "draw_count"),
    [
        ({}, 2000),
        ({"iters": 301}, 151),
        ({"iters": 3000, "eps": 1}, 1500),
        ({"iters": 100, "burn": 0, "thin": 7}, 14),
        ({"iters": 1}, 1),
    ],
)
def test_schedule(options, draw_count):
    posterior = lc.mcmc(*HEART, **options)
    assert posterior.draws.shape == (4, draw_count, 4)
    assert f"4 x {draw_count}" in str(posterior)


def test_thinning_keeps_every_nth_draw():
    run = partial(lc.mcmc, *HEART, seed=0)
    assert_array_equal(run(thin=3).draws, run().draws[:, 2::3])


@ignore_convergence
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_any_short_burn_in_runs(sampler):
    for burn in range(0, 40, 3):
        posterior = lc.mcmc(*HEART, burn + 50, burn=burn, chains=1, sampler=sampler, seed=burn)
        assert np.abs(posterior.draws).max() < 1e3


@pytest.mark.parametrize(("eps", "hint"), [(1e-3, "raise eps"), (300, "lower eps")])
def test_unconverged_run_warns_with_hint(eps, hint):
    with pytest.warns(lc.ConvergenceWarning, match=hint):
        posterior = lc.mcmc(*HEART, 1000, eps, seed=0)
    assert not posterior.converged
    assert "NOT REACHED" in str(posterior)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eps": 0}, "eps must be a positive"),
        ({"eps": 0.1, "sampler": "hmc"}, "tunes itself"),
        ({"sampler": "nuts"}, "sampler must be one of"),
        ({"iters": 0}, "iters must be"),
        ({"iters": 100, "burn": 100}, "leaves no draws"),
        ({"iters": 10**10}, "the limit is"),
        ({"chains": 0}, "chains must be"),
        ({"thin": 1.5}, "thin must be"),
        ({"seed": -1}, "seed must be"),
        (
            {"sampler": "gibbs", "link": "probit"},
            "requires the binomial family with the logit link",
        ),
        (
            {"sampler": "gibbs", "prior": lc.Jeffreys()},
            "requires a normal, Student t or flat prior",
        ),
        ({"sampler": "gibbs", "weights": np.full(20, 1e12)}, "observations"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_argument_raises_value_error(options, message):
    with pytest.raises(ValueError, match=message):
        lc.mcmc(*HEART, **options)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_interrupt_from_another_python_thread(sampler):
    with expect_keyboard_interrupt():
        lc.mcmc(*HEART, sampler=sampler, threads=2, **LONG_RUN)


def sample_with_two_threads():
    return lc.mcmc(*HEART, seed=0, threads=2).draws


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_child():
    expected = sample_with_two_threads()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(sample_with_two_threads).get(timeout=60), expected)


def test_progress_bar(capsys):
    lc.mcmc(*HEART, seed=0)
    assert capsys.readouterr() == ("", "")
    lc.mcmc(*HEART, seed=0, progress=True)
    assert "10000/10000" in capsys.readouterr().err
