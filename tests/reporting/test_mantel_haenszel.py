"""Mantel-Haenszel estimates and tests, against R, statsmodels and closed forms."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.contingency_tables import StratifiedTable

import logitcore as lc
from support import read_data


def analyze_cells(cells, keyword="weights"):
    """`cells` has axes (stratum, exposed or not, event or not)."""
    strata, unexposed, non_event = np.indices(np.shape(cells)).reshape(3, -1)
    return lc.two_by_two(1 - non_event, 1 - unexposed, strata=strata, **{keyword: np.ravel(cells)})


def test_admissions_match_mantelhaen_test():
    """The values are those of R's mantelhaen.test(aperm(UCBAdmissions, c(2, 1, 3)))."""
    data = read_data("ucb_admissions.csv")
    result = lc.two_by_two(
        data["Admit"], data["Gender"], strata=data["Dept"], weights=data["Freq"], exposure="Male"
    )
    expected = [0.904696828259, 0.771907361759, 1.060329764437]
    assert_allclose([result.odds_ratio, *result.odds_ratio_interval], expected)
    assert_allclose([result.test.statistic, result.test.p], [1.524606660443, 0.216923697056])
    assert result.corrected_test.p == pytest.approx(0.232263462817)
    assert result.table.loc["A", "exposed"].tolist() == [512, 313]
    assert result.summary().loc["odds_ratio", "crude"] == pytest.approx(1198 * 1278 / (1493 * 557))
    assert "Breslow-Day" in repr(result)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


@pytest.mark.parametrize("seed", range(5))
def test_random_tables_match_statsmodels(seed):
    cells = np.random.default_rng(seed).integers(1, 40, (2 + seed, 2, 2))
    result, expected = analyze_cells(cells), StratifiedTable(list(cells))
    assert_allclose(result.odds_ratio, expected.oddsratio_pooled)
    assert_allclose(result.odds_ratio_interval, expected.oddsratio_pooled_confint())
    assert_allclose(result.relative_risk, expected.riskratio_pooled)
    assert_allclose(result.test.statistic, expected.test_null_odds().statistic)
    assert_allclose(result.homogeneity_test.statistic, expected.test_equal_odds(True).statistic)
    assert result.homogeneity_test.df == len(cells) - 1


def test_intervals_match_metafor():
    """The values are those of metafor's rma.mh(add=0, drop00=FALSE), with RR, OR and RD."""
    cells = [[10, 30, 5, 42], [4, 9, 6, 20], [0, 6, 2, 11], [7, 1, 0, 3], [25, 40, 11, 70]]
    expected = [
        [2.42660482117, 1.51374622357, 3.88995914007],
        [3.07583143544, 1.74275609951, 5.42860760718],
        [0.1930507308333, 0.0959625948781, 0.2901388667885],
    ]
    assert_allclose(analyze_cells(np.reshape(cells, (5, 2, 2))).summary().iloc[:, :3], expected)


def test_one_stratum_gives_the_unstratified_wald_intervals():
    result = analyze_cells([[[12, 18], [5, 35]]])
    crude = lc.two_by_two([1, 0, 1, 0], [1, 1, 0, 0], weights=[12, 18, 5, 35])
    assert_allclose(result.summary().iloc[:2, :3], crude.summary()[:2])
    margin = 1.959963985 * math.sqrt(12 * 18 / 30**3 + 5 * 35 / 40**3)
    assert_allclose(result.risk_difference_interval, [0.275 - margin, 0.275 + margin])
    assert math.isnan(result.homogeneity_test.p)


def test_matched_pairs_give_the_closed_forms():
    """Pairs of an exposed and an unexposed row: both, only the exposed, only the other, neither."""
    both, first, second, neither = counts = 7, 20, 8, 15
    pairs = [[[1, 0], [1, 0]], [[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, 1], [0, 1]]]
    result, total = analyze_cells(np.repeat(pairs, counts, axis=0)), both + first + second + neither
    z = np.array([-1, 1]) * 1.959963985
    se = math.sqrt(1 / first + 1 / second)
    assert_allclose(result.odds_ratio_interval, first / second * np.exp(z * se))
    se = math.sqrt((first + second) / ((both + first) * (both + second)))
    assert_allclose(
        result.relative_risk_interval, (both + first) / (both + second) * np.exp(z * se)
    )
    se = math.sqrt(first + second - (first - second) ** 2 / total) / total
    assert_allclose(result.risk_difference_interval, (first - second) / total + z * se)
    assert result.test.statistic == pytest.approx((first - second) ** 2 / (first + second))
    assert "unreliable" in repr(result)


def test_strata_with_one_exposure_group_change_nothing():
    cells = [[[12, 18], [5, 35]], [[3, 9], [4, 30]]]
    expected, result = analyze_cells(cells), analyze_cells([*cells, [[1, 0], [0, 0]]])
    assert_allclose(result.summary().iloc[:, :3], expected.summary().iloc[:, :3])
    assert result.homogeneity_test == expected.homogeneity_test


def test_infinite_ratio_has_a_test_but_no_interval():
    result = analyze_cells([[[4, 6], [0, 9]], [[3, 3], [0, 5]]])
    assert result.odds_ratio == result.relative_risk_interval[1] == math.inf
    assert math.isnan(result.odds_ratio_interval[0])
    assert result.test.p < 0.01
    assert "has no interval" in repr(result)


def test_missing_stratum_drops_its_row():
    with pytest.warns(lc.MissingDataWarning):
        result = lc.two_by_two([1, 0, 1, 0, 1], [1, 1, 0, 0, 1], strata=[*"aaaa", None])
    assert (result.nobs, result.odds_ratio) == (4, 1)


def test_undefined_analyses_are_refused():
    with pytest.raises(ValueError, match="sampling_weights"):
        analyze_cells(np.ones((2, 2, 2)), "sampling_weights")
    with pytest.raises(lc.DataError, match="at most 1"):
        analyze_cells(np.full((2, 2, 2), 0.1), "frequency_weights")
    with pytest.raises(lc.DataError, match="both exposed and unexposed"):
        analyze_cells([[[3, 4], [0, 0]], [[0, 0], [2, 5]]])
