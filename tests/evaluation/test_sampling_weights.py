"""Design-based errors under sampling weights, against a jackknife and by simulation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit, ndtr, ndtri

import logitcore as lc

Z = ndtri(0.975)


def sample_by_outcome(rng, population_size=4000):
    """Keep every event and a fifth of the non-events; where x > 0.5, half of those."""
    x = rng.standard_normal((population_size, 2))
    p = expit(-2 + x[:, 0] + 0.5 * x[:, 1])
    y = rng.random(population_size) < p
    inclusion = np.where(y, 1, 0.2) * np.where(x[:, 0] > 0.5, 0.5, 1)
    is_sampled = rng.random(population_size) < inclusion
    return x[is_sampled], y[is_sampled], p[is_sampled], 1 / inclusion[is_sampled]


def compute_jackknife_se(statistic, weights):
    """`statistic` takes the weights, in which a deleted row has 0."""
    row_count = len(weights)
    values = [statistic(weights * (np.arange(row_count) != i)) for i in range(row_count)]
    return np.sqrt((row_count - 1) * np.var(values, axis=0))


def assert_rate(outcomes, expected):
    assert_allclose(
        np.mean(outcomes, axis=0),
        expected,
        atol=4 * np.sqrt(expected * (1 - expected) / len(outcomes)),
    )


def evaluate_all(y, p, **weights):
    other = (9 * p) % 1
    calibration = lc.calibration(y, p, **weights)
    comparison = lc.compare_auc(y, p, other, **weights)
    levels = lc.confusion(y + (other > 0.5), np.column_stack([1 - p, p, other]), **weights)
    values = [
        lc.auc(y, p, **weights),
        lc.roc(y, p, **weights).tpr,
        list(lc.auc_interval(y, p, **weights)),
        [comparison.difference, comparison.se],
        lc.confusion(y, p, **weights).table,
        levels.table,
        levels.summary(),
        calibration.curve,
        [calibration.nobs, calibration.slope, *calibration.hosmer_lemeshow],
        lc.two_by_two(y, other > 0.5, **weights).summary(),
    ]
    return np.concatenate([np.ravel(value) for value in values])


@pytest.mark.parametrize("scale", [1e-300, 0.37, 1e300])
def test_results_are_invariant_to_weight_scale(simulate_scores, scale):
    y, p, _, weights = simulate_scores()
    expected = evaluate_all(y, p, sampling_weights=weights)
    assert_allclose(evaluate_all(y, p, sampling_weights=scale * weights), expected)


def test_integer_frequency_weights_equal_weights(simulate_scores):
    y, p, _, weights = simulate_scores()
    expected = evaluate_all(y, p, weights=weights)
    assert_allclose(evaluate_all(y, p, frequency_weights=weights), expected)


def test_invalid_weights_raise_error():
    y, p = [0, 0, 0, 1], [0.1, 0.2, 0.4, 0.3]
    with pytest.raises(lc.DataError, match="sampling_weights="):
        lc.auc(y, p, weights=[1, 1.5, 1, 1])
    with pytest.raises(lc.DataError, match="sampling_weights is negative"):
        lc.roc(y, p, sampling_weights=[1, -1, 1, 1])
    with pytest.raises(ValueError, match="cannot be combined"):
        lc.confusion(y, p, weights=[1] * 4, sampling_weights=[1] * 4)
    with pytest.raises(lc.DataError, match="two of each"):
        lc.auc_interval(y, p, sampling_weights=[1, 1, 1, 100])


def test_equal_weights_give_the_unweighted_results(simulate_scores):
    y, a, b, _ = simulate_scores()
    equal = {"sampling_weights": np.full(len(y), 250)}
    assert_allclose(lc.auc_interval(y, a, **equal).se, lc.auc_interval(y, a).se)
    assert_allclose(lc.compare_auc(y, a, b, **equal).p, lc.compare_auc(y, a, b).p)
    statistic = lc.calibration(y, a, **equal).hosmer_lemeshow.statistic
    assert_allclose(statistic, lc.calibration(y, a).hosmer_lemeshow.statistic * 299 / 300)
    assert "300, with sampling weights" in str(lc.roc(y, a, **equal))


def test_standard_errors_match_the_jackknife():
    x, y, _, weights = sample_by_outcome(np.random.default_rng(0), 2000)
    a, b, exposed = x[:, 0].round(1), x[:, 1], x[:, 1] > 0

    def compute_estimates(w):
        first, second = (lc.auc(y, score, frequency_weights=w) for score in (a, b))
        risks = [np.average(y[rows], weights=w[rows]) for rows in (exposed, ~exposed)]
        return first, first - second, *(f(risks[0]) - f(risks[1]) for f in (np.log, logit))

    table = lc.two_by_two(y, exposed, sampling_weights=weights)
    errors = [
        lc.auc_interval(y, a, sampling_weights=weights).se,
        lc.compare_auc(y, a, b, sampling_weights=weights).se,
        np.ptp(np.log(table.relative_risk_interval)) / (2 * Z),
        np.ptp(np.log(table.odds_ratio_interval)) / (2 * Z),
    ]
    assert_allclose(errors, compute_jackknife_se(compute_estimates, weights), rtol=0.015)


def test_odds_ratio_interval_matches_the_sandwich_estimator():
    x, y, _, weights = sample_by_outcome(np.random.default_rng(1))
    exposed = x[:, 0] > 0
    design = np.column_stack([np.ones(len(y)), exposed])
    fitted = np.where(exposed, *(np.average(y[r], weights=weights[r]) for r in (exposed, ~exposed)))
    information = design.T * (weights * fitted * (1 - fitted)) @ design
    influences = np.linalg.solve(information, design.T * (weights * (y - fitted)))[1]
    interval = lc.two_by_two(y, exposed, sampling_weights=weights).odds_ratio_interval
    assert_allclose(np.ptp(np.log(interval)) / (2 * Z), np.sqrt(len(y) * influences.var(ddof=1)))


def test_empty_cell_correction_uses_effective_sample_size():
    y, exposed = np.repeat([1, 0, 0], [5, 15, 20]), np.repeat([1, 0], 20)
    weighted = lc.two_by_two(y, exposed, sampling_weights=np.where(exposed, 1, 1000))
    expected = lc.two_by_two(y, exposed, frequency_weights=np.full(40, 39 / 40))
    pd.testing.assert_frame_equal(weighted.summary(), expected.summary())


def test_intervals_cover_population_values():
    """Scores are binormal, and the exposure has risks of 0.4 and 0.2."""
    rng, is_covered = np.random.default_rng(0), []
    areas = ndtr(np.array([1, 0.5]) / np.sqrt(2))
    for _ in range(500):
        exposed = rng.random(3000) < 0.5
        y = rng.random(3000) < np.where(exposed, 0.4, 0.2)
        a, b = rng.standard_normal((2, 3000)) + np.outer([1, 0.5], y)
        inclusion = np.where(y, 0.3, 0.1) * np.where(a > 0.5, 2.5, 1)
        options = {"sampling_weights": (rng.random(3000) < inclusion) / inclusion}
        comparison = lc.compare_auc(y, a, b, **options)
        lower, upper = np.transpose(
            [
                tuple(lc.auc_interval(y, a, **options)),
                (comparison.lower, comparison.upper),
                *lc.two_by_two(y, exposed, **options).summary().to_numpy()[:, 1:],
            ]
        )
        expected = np.array([areas[0], areas[0] - areas[1], 2, 8 / 3, 0.2])
        is_covered.append((lower < expected) & (expected < upper))
    assert_rate(is_covered, 0.95)


def test_hosmer_lemeshow_has_nominal_size_and_power():
    rng, p_values = np.random.default_rng(0), []
    for _ in range(300):
        x, y, p, weights = sample_by_outcome(rng)
        fitted = lc.fit(x, y, frequency_weights=weights).predict()
        results = [
            lc.calibration(y, fitted, sampling_weights=weights),
            lc.calibration(y, p, sampling_weights=weights, out_of_sample=True),
        ]
        p_values.append([result.hosmer_lemeshow.p for result in results])
    assert_rate(np.less(p_values, 0.05), 0.05)
    assert_rate(np.less(p_values, 0.5), 0.5)
    assert lc.calibration(y, p**1.5, sampling_weights=weights).hosmer_lemeshow.p < 1e-6
