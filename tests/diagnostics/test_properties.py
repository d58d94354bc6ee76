"""Agreement with direct computations and with theoretical values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtri
from scipy.stats import rankdata

from logitcore import _core, diagnostics


def split_chains(draws):
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def compute_normal_scores(draws):
    return ndtri((rankdata(draws).reshape(draws.shape) - 3 / 8) / (draws.size + 1 / 4))


def compute_reference_rhat(chains):
    n = chains.shape[1]
    within = chains.var(axis=1, ddof=1).mean()
    return np.sqrt(((n - 1) / n * within + chains.mean(axis=1).var(ddof=1)) / within)


def compute_reference_ess(chains):
    n = chains.shape[1]
    centred = chains - chains.mean(axis=1, keepdims=True)
    covariance = np.mean([np.correlate(c, c, "full")[n - 1 :] / n for c in centred], axis=0)
    total = covariance[0] + chains.mean(axis=1).var(ddof=1)
    rho = np.r_[1, 1 - (covariance[0] * n / (n - 1) - covariance[1:]) / total]
    pairs = rho[0 : n - 1 : 2] + rho[1::2]
    stop = next(k for k, pair in enumerate(pairs) if pair <= 0 or 2 * k >= n - 5)
    last = rho[2 * stop] if pairs[stop] >= 0 else max(rho[2 * stop], 0)
    time = 2 * np.minimum.accumulate(pairs[:stop]).sum() - 1 + last
    return chains.size / max(time, 1 / np.log10(chains.size))


@pytest.mark.parametrize("shape", [(1, 400), (2, 13), (3, 333), (4, 1025)])
@pytest.mark.parametrize("correlation", [-0.8, 0, 0.7, 0.995])
@pytest.mark.parametrize("decimals", [1, 15], ids=["tied", "distinct"])
def test_rank_statistics_match_a_direct_computation(simulate_ar1, shape, correlation, decimals):
    draws = simulate_ar1(correlation, shape).round(decimals)
    bulk = compute_normal_scores(split_chains(draws))
    folded = compute_normal_scores(split_chains(np.abs(draws - np.median(draws))))
    tails = [split_chains(draws <= quantile) * 1.0 for quantile in np.quantile(draws, [0.05, 0.95])]
    assert_allclose(
        diagnostics.rhat(draws), max(compute_reference_rhat(bulk), compute_reference_rhat(folded))
    )
    assert_allclose(diagnostics.ess(draws), compute_reference_ess(bulk))
    assert_allclose(diagnostics.ess(draws, "mean"), compute_reference_ess(split_chains(draws)))
    assert_allclose(diagnostics.ess(draws, "tail"), min(map(compute_reference_ess, tails)))


@pytest.mark.parametrize("correlation", [-0.3, 0.5, 0.99])
def test_ess_matches_the_theory_of_an_autoregression(simulate_ar1, correlation):
    draws = simulate_ar1(correlation, (4, 100_000))
    expected = draws.size * (1 - correlation) / (1 + correlation)
    assert diagnostics.ess(draws, "mean") == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("length", [2, 9, 61, 400, 1013])
@pytest.mark.parametrize("correlation", [0, 0.9, 0.999])
def test_autocorrelation_matches_direct_sums_at_every_lag(simulate_ar1, length, correlation):
    """The lengths give odd and even FFT sizes; large lags require a second, longer FFT."""
    draws = simulate_ar1(correlation, (3, length, 1))
    centred = (draws - draws.mean(axis=1, keepdims=True))[..., 0]
    expected = [np.correlate(c, c, "full")[length - 1 :] / (c @ c) for c in centred]
    actual = _core.compute_autocorrelation(draws, length - 1, 1)[..., 0]
    assert_allclose(actual, expected, atol=1e-13)


SAMPLES = {
    "normal": lambda rng, n: rng.standard_normal(n),
    "tied": lambda rng, n: rng.integers(-2, 3, n) * rng.choice([-1.0, 1.0], n),
    "every_magnitude": lambda rng, n: rng.standard_normal(n) * 10.0 ** rng.integers(-320, 300, n),
    "adjacent_doubles": lambda rng, n: 1 + rng.integers(0, 50, n) * 2.0**-52,
    "one_outlier": lambda rng, n: np.r_[1e300, 1 + 1e-9 * rng.random(n - 1)],
    "descending": lambda rng, n: -np.arange(n),
}


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize("interval_count", [1, 16, 32, 1024, 2**17])
def test_quantiles_recover_every_order_statistic(kind, interval_count):
    sample = SAMPLES[kind](np.random.default_rng(interval_count), interval_count + 1)
    actual = diagnostics.quantiles(sample, np.arange(interval_count + 1) / interval_count)
    assert_array_equal(actual[:, 0], np.sort(sample))


def test_quantiles_interpolate_as_numpy_does(simulate_ar1):
    draws, probabilities = simulate_ar1(0, (3, 17, 4)), [0, 0.013, 0.5, 0.9, 1]
    expected = np.quantile(draws, probabilities, axis=(0, 1))
    assert_allclose(diagnostics.quantiles(draws, probabilities), expected, strict=True)


def test_hpd_of_decreasing_density_starts_at_minimum():
    draws = -np.log1p(-np.arange(10_000) / 10_000)
    assert_allclose(diagnostics.hpd(draws, 0.9), [0, np.log(10)])


def test_statistics_are_invariant_to_affine_transformation(simulate_ar1):
    draws = simulate_ar1(0.6, (4, 501, 2))
    for statistic in (diagnostics.bgr, diagnostics.ess, diagnostics.geweke):
        assert_allclose(statistic(1e-3 * draws + 1e3), statistic(draws), rtol=1e-6)


def test_results_do_not_depend_on_thread_count(simulate_ar1):
    draws = simulate_ar1(0.9, (4, 10_000, 5))
    serial, parallel = (diagnostics.summarize_draws(draws, 0.9, threads) for threads in (1, 3))
    assert_array_equal(list(serial.values()), list(parallel.values()))
