"""Unusual memory layouts, extreme values, and calls from several threads."""

import contextlib
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import logitcore as lc

RNG = np.random.default_rng(0)
X = RNG.normal(size=(45, 3))
Y = 1.0 * (RNG.random(45) < 0.5)
WEIGHTS = 1.0 + RNG.integers(0, 3, 45)
DRAWS = RNG.normal(size=(2, 60, 3))
SAMPLING_OPTIONS = {"iters": 60, "chains": 2, "seed": 0}
pytestmark = pytest.mark.filterwarnings("ignore::logitcore.ConvergenceWarning")

CALLS = {
    "fit": lambda X, y, w, _: lc.fit(X, y, weights=w, cov="HC3").predict(X, interval=0.9),
    "offset": lambda X, y, w, _: lc.fit(X, y, offset=w, link="cloglog").margins(),
    "firth": lambda X, y, w, _: lc.fit(X, y, trials=w, penalty="firth").coef,
    "stepwise": lambda X, y, w, _: lc.stepwise(X, y, weights=w).coef,
    "multinomial": lambda X, _, w, __: lc.fit(X, w, family="multinomial").predict(X),
    "cumulative": lambda X, _, w, __: lc.mcmc(
        X, w, family="cumulative", **SAMPLING_OPTIONS
    ).predict(X),
    "walk": lambda X, y, w, _: lc.mcmc(X, y, eps=0.3, **SAMPLING_OPTIONS).predict(X, interval=0.9),
    "auto": lambda X, y, w, _: lc.mcmc(X, y, weights=w, **SAMPLING_OPTIONS).summary(),
    "gibbs": lambda X, y, w, _: lc.mcmc(X, y, sampler="gibbs", **SAMPLING_OPTIONS).draws,
    "rjmcmc": lambda X, y, w, _: lc.rjmcmc(X, y, **SAMPLING_OPTIONS).draws,
    "auc": lambda X, y, w, _: lc.auc(y, X[:, 0], weights=w),
    "delong": lambda X, y, w, _: lc.compare_auc(y, X[:, 0], X[:, 1]).p,
    "confusion": lambda X, y, w, _: lc.confusion(y, X[:, 0], weights=w).table,
    "diagnostics": lambda *a: [f(a[3]) for f in (lc.bgr, lc.rhat, lc.ess, lc.mcse)],
    "hpd": lambda *a: lc.hpd(a[3]),
    "geweke": lambda *a: lc.geweke(a[3]),
}


def make_read_only(array):
    return np.broadcast_to(array, array.shape)


def make_unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def swap_bytes(array):
    return array.astype(array.dtype.newbyteorder())


def reverse_strides(array):
    return np.flip(np.flip(array).copy())


def embed_in_records(array):
    records = np.zeros(array.shape, [("flag", "u1"), ("value", "f8")])
    records["value"] = array
    return records["value"]


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_result_does_not_depend_on_memory_layout(call):
    expected = call(X, Y, WEIGHTS, DRAWS)
    converters = [
        make_read_only,
        make_unaligned,
        swap_bytes,
        reverse_strides,
        embed_in_records,
        np.asfortranarray,
    ]
    for convert in converters:
        actual = call(*map(convert, (X, Y, WEIGHTS, DRAWS)))
        assert_allclose(actual, expected, rtol=1e-12, err_msg=convert.__name__)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_extreme_values_return_or_raise_value_error(call):
    expected, rng = call(X, Y, WEIGHTS, DRAWS), np.random.default_rng(1)
    for value in (np.nan, np.inf, -np.inf, 1e308, -1e150, 1e18, 5e-324, 0.0):
        for row_count in (0, 1, 2, 17, 45):
            arrays = [
                X[:row_count].copy(),
                Y[:row_count].copy(),
                WEIGHTS[:row_count].copy(),
                DRAWS[:, :row_count].copy(),
            ]
            for corrupted in (arrays[rng.integers(3)], arrays[3]):
                corrupted[rng.random(corrupted.shape) < rng.choice([0.05, 1])] = value
            with warnings.catch_warnings(action="ignore"), contextlib.suppress(ValueError):
                call(*arrays)
    assert_array_equal(call(X, Y, WEIGHTS, DRAWS), expected)


def test_threads_share_inputs_and_results():
    wells = lc.datasets.wells()
    fit, posterior = (f("switch ~ ns(arsenic, 2) + distance", wells) for f in (lc.fit, lc.laplace))
    tasks = [lambda call=call: call(X, Y, WEIGHTS, DRAWS) for call in CALLS.values()]
    tasks += [
        fit.drop1,
        fit.margins,
        lambda: fit.predict(wells),
        lambda: posterior.predict(wells[:99]),
    ]
    with ThreadPoolExecutor(6) as pool:
        concurrent_results = list(pool.map(lambda task: task(), tasks * 4))
    for actual, expected in zip(concurrent_results, [task() for task in tasks] * 4, strict=True):
        assert_array_equal(actual, expected)
