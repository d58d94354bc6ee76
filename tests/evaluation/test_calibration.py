"""The calibration curve, the scores and the Hosmer-Lemeshow test."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import logitcore as lc
from logitcore.errors import DataError
from logitcore.evaluation import calibration
from support import read_reference

ENTRIES = {
    name: entry
    for name, entry in read_reference("glm").items()
    if "hosmer_lemeshow" in entry["values"]
}


@pytest.mark.parametrize("name", ENTRIES)
def test_hosmer_lemeshow_and_scores_match_r(load_fitted_values, name):
    y, risks, _ = load_fitted_values(ENTRIES[name])
    values = ENTRIES[name]["values"]
    test = values["hosmer_lemeshow"]
    result = calibration(y, risks, groups=ENTRIES[name]["options"]["hosmer_lemeshow_groups"])
    assert_allclose(result.hosmer_lemeshow, [test["statistic"], test["df"], test["p"]])
    assert_allclose(
        result.curve[["n", "events", "expected"]].T,
        [test["size"], test["observed"], test["expected"]],
    )
    assert_allclose(result.log_loss, -values["loglik"] / values["n"])
    assert_allclose(result.brier, np.mean((y - risks) ** 2))


@pytest.mark.parametrize("groups", [1, 4, 16])
def test_groups_are_cut_at_quantiles_without_splitting_ties(simulate_scores, groups):
    y, _, p, _ = simulate_scores()
    cuts = np.quantile(p, np.arange(1, groups) / groups)
    by_group = pd.DataFrame({"y": y, "p": p}).groupby(np.searchsorted(cuts, p))
    expected = by_group.agg({"p": ["min", "max", "size", "mean"], "y": "mean"})
    result = calibration(y, p, groups)
    assert_allclose(result.curve[["lowest", "highest", "n", "predicted", "observed"]], expected)
    assert result.hosmer_lemeshow.df == max(len(expected) - 2, 0)


def test_probabilities_of_zero_and_one_are_not_clipped():
    correct = calibration([0, 0, 1, 0, 1, 1], [0, 0, 0.5, 0.5, 1, 1])
    assert correct.log_loss == pytest.approx(np.log(2) / 3)
    assert correct.hosmer_lemeshow == (0, 1, 1)
    incorrect = calibration([0, 1, 1, 0, 1, 1], [0, 0, 0.5, 0.5, 1, 1])
    assert incorrect.log_loss == incorrect.hosmer_lemeshow.statistic == np.inf


def test_constant_prediction_has_nan_p_value():
    result = calibration([0, 0, 0, 1], [0.25] * 4)
    assert result.brier == 3 / 16
    assert np.isnan(result.hosmer_lemeshow.p)


def test_invalid_input_raises_error():
    with pytest.raises(DataError, match=r"p must lie in \[0, 1\]"):
        calibration([0, 1], [-2, 3])
    with pytest.raises(DataError, match="weights must sum to at least 2"):
        calibration([0, 1], [0.2, 0.3], frequency_weights=[0.5, 0.5])
    with pytest.raises(ValueError, match="groups"):
        calibration([0, 1], [0.2, 0.3], groups=0)


def test_slope_and_intercept_invert_affine_change_of_log_odds():
    heart = lc.datasets.heart()
    y, eta = heart["heart"], lc.fit("heart ~ age + maxrate", heart).predict(type="link")
    assert lc.calibration(y, expit(2 * eta + 1)).slope == pytest.approx(0.5)
    shifted = lc.calibration(y, expit(eta - 0.7))
    assert (shifted.intercept, shifted.slope) == pytest.approx((0.7, 1))


def test_slope_and_intercept_of_degenerate_predictions():
    y, p, weights = [0, 1, 0, 1, 1, 0], [0.2, 0.2, 0.5, 0.5, 1, 0], [4, 1, 1, 1, 2, 3]
    exact = lc.calibration(y, p, weights=weights)
    assert (exact.intercept, exact.slope) == pytest.approx((0, 1), abs=1e-9)
    assert np.isnan(lc.calibration(y, [*p[:-1], 1]).slope)
    assert np.isnan(lc.calibration(y, [0.5] * 6).slope)
    assert lc.calibration([0, 1], [0.4, 0.6]).slope == np.inf
