"""The convergence warning uses the bulk and the tail effective sample size."""

import numpy as np
import pytest
from scipy import signal

import logitcore as lc
from logitcore.bayes.convergence import MAX_RHAT, MIN_ESS, collect_warnings
from logitcore.bayes.run import SamplingInfo, SamplingOptions

SHAPE = 4, 2000
INFO = SamplingInfo(SamplingOptions("auto", None, 4, 2500, 500, 1, 0), "hmc", np.ones(1), 0)


def simulate_ar1(correlation, rng):
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=SHAPE))


def simulate_slow_bulk(rng):
    """Rare independent outliers dominate the variance, and so hide the autocorrelation."""
    return simulate_ar1(0.995, rng) + 1000 * rng.normal(size=SHAPE) * (rng.random(SHAPE) < 0.01)


def simulate_slow_tail(rng):
    """The signs are independent, but the scale mixes slowly."""
    return np.exp(3 * simulate_ar1(0.999, rng)) * rng.normal(size=SHAPE)


def list_warnings(values, rng):
    draws = np.dstack([rng.normal(size=SHAPE), values])
    return list(collect_warnings(INFO, ["a", "b"], draws, threads=1))


@pytest.mark.parametrize(
    ("simulate", "kind"), [(simulate_slow_bulk, "bulk"), (simulate_slow_tail, "tail")]
)
def test_low_ess_warns_although_the_mean_mixes(simulate, kind):
    rng = np.random.default_rng(0)
    values = simulate(rng)
    assert lc.ess(values, "mean") > 2 * MIN_ESS
    assert lc.diagnostics.quick_check(values)["rhat"] < MAX_RHAT
    (message,) = list_warnings(values, rng)
    assert f"sample size {lc.ess(values, kind):.0f} for b" in message


@pytest.mark.parametrize("correlation", [-0.9, 0, 0.95])
def test_sufficient_ess_does_not_warn(correlation):
    rng = np.random.default_rng(0)
    assert list_warnings(simulate_ar1(correlation, rng), rng) == []
