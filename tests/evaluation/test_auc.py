"""The AUC, the ROC curve and DeLong's inference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import mannwhitneyu

from logitcore.errors import DataError
from logitcore.evaluation import auc, auc_interval, compare_auc, roc
from support import read_data, read_reference

ENTRIES = {name: entry for name, entry in read_reference("glm").items() if "auc" in entry["values"]}


@pytest.mark.parametrize("name", ENTRIES)
def test_auc_and_its_interval_match_proc(load_fitted_values, name):
    y, risks, weights = load_fitted_values(ENTRIES[name])
    expected = ENTRIES[name]["values"]["auc"]
    interval = auc_interval(y, risks, weights=weights)
    assert auc(y, risks, weights=weights) == interval.auc == pytest.approx(expected["value"], 1e-10)
    assert_allclose([interval.se, *interval], [expected["se"], *expected["ci"]], rtol=1e-10)


@pytest.mark.parametrize("name", ["heart_logit", "heart_probit", "heart_cloglog"])
def test_paired_test_matches_proc(load_fitted_values, name):
    y, risks, _ = load_fitted_values(ENTRIES[name])
    expected = ENTRIES[name]["values"]["delong_test"]
    # The smaller model has one predictor, with a negative slope, and only its ranks matter.
    result = compare_auc(y, risks, -read_data("heart.csv")["maxrate"])
    assert_allclose([result.auc_b, result.z, result.p], list(expected.values()), rtol=1e-10)


SCORES = {
    "uniform": lambda rng, n: rng.random(n),
    "normal": lambda rng, n: rng.standard_normal(n),
    "tied": lambda rng, n: rng.integers(0, 5, n),
    "signed_zeros": lambda rng, n: rng.choice([-1.0, -0.0, 0.0, 1.0], n),
    "skewed": lambda rng, n: np.exp(20 * rng.standard_normal(n)),
    "saturated": lambda rng, n: expit(30 * rng.standard_normal(n)),
    "extreme": lambda rng, n: rng.uniform(-1, 1, n) * np.finfo(float).max,
    "subnormal": lambda rng, n: rng.integers(-9, 9, n) * 5e-324,
    "single_precision": lambda rng, n: rng.random(n, np.float32),
}


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("size", [12, 200, 20_000])
def test_auc_is_the_mann_whitney_statistic(kind, size):
    rng = np.random.default_rng(size)
    y, score = rng.permutation(size) < size // 3, SCORES[kind](rng, size)
    test = mannwhitneyu(score[y].astype(float), score[~y].astype(float), method="asymptotic")
    expected = pytest.approx(test.statistic / (y.sum() * (~y).sum()), rel=1e-13)
    assert auc(y, score) == expected
    assert auc(y, score, frequency_weights=np.full(size, 0.25)) == expected


def test_auc_keeps_score_direction_and_counts_ties_as_half():
    assert auc([0, 0, 1, 1], [4, 3, 2, 1]) == 0
    assert auc([0, 1, 0, 1], [7, 7, 7, 7]) == 0.5
    assert auc([0, 0, 1], [1, 2, 2]) == 0.75


def test_auc_does_not_depend_on_thread_count(simulate_scores):
    y, a, _, _ = simulate_scores(450_000)
    assert auc(y, a, threads=1) == auc(y, a, threads=2)


def test_roc_has_the_rates_at_every_threshold(simulate_scores):
    y, score, _, _ = simulate_scores()
    fpr, tpr, thresholds = curve = roc(y, score)
    assert_array_equal(thresholds, [np.inf, *np.unique(score)[::-1]])
    is_positive = score >= thresholds[:, np.newaxis]
    assert_allclose(tpr, is_positive[:, y == 1].mean(axis=1))
    assert_allclose(fpr, is_positive[:, y == 0].mean(axis=1))
    assert_allclose([curve.specificity, curve.sensitivity], [1 - fpr, tpr])
    assert curve.auc == auc(y, score) == pytest.approx(np.trapezoid(tpr, fpr))


def test_paired_variance_matches_all_pairs(simulate_scores):
    y, a, b, _ = simulate_scores()
    concordance_a, concordance_b = (
        np.sign(np.subtract.outer(s[y == 1], s[y == 0])) / 2 for s in (a, b)
    )
    placements = [(concordance_a - concordance_b).mean(axis) for axis in (0, 1)]
    se = np.sqrt(sum(part.var(ddof=1) / part.size for part in placements))
    difference = placements[0].mean()
    result = compare_auc(y, a, b, level=0.9)
    assert_allclose([result.difference, result.se], [difference, se])
    assert_allclose([result.lower, result.upper], difference + np.array([-1, 1]) * 1.64485363 * se)


def test_zero_variance_is_reported(simulate_scores):
    y, a, _, _ = simulate_scores()
    same = compare_auc(y, a, np.exp(a))
    assert (same.difference, same.z, same.p) == (0, 0, 1)
    assert np.isnan(compare_auc(y, y, -y).p)
    assert "variance is zero" in str(auc_interval(y, y))


def test_variance_requires_two_rows_per_outcome():
    with pytest.raises(DataError, match="two of each"):
        auc_interval([0, 0, 1], [1, 2, 3])
    with pytest.raises(DataError, match="two of each"):
        compare_auc([0, 0, 1, 1], [1, 2, 3, 4], [1, 3, 2, 4], frequency_weights=[0.25] * 4)


@pytest.mark.parametrize("options", [{}, {"sampling_weights": np.repeat([0.3, 7], [30, 6])}])
def test_perfect_ranking_has_exact_bound(options):
    y, bound = np.repeat([0, 1], [30, 6]), 0.025 ** (1 / 6)
    assert_allclose(list(auc_interval(y, np.arange(36), **options)), [bound, 1])
    assert_allclose(list(auc_interval(y, -np.arange(36), **options)), [0, 1 - bound])
