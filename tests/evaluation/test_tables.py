"""The confusion table and the two-by-two table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats.contingency import odds_ratio, relative_risk

from logitcore.errors import DataError
from logitcore.evaluation import confusion, two_by_two
from support import read_data, read_reference


def evaluate_cells(*cells):
    return two_by_two([1, 0, 1, 0], [1, 1, 0, 0], frequency_weights=cells)


def test_confusion_table_matches_published_values(load_fitted_values):
    y, risks, _ = load_fitted_values(read_reference("glm")["heart_logit"])
    result = confusion(y, risks)
    assert (result.tp, result.fn, result.fp, result.tn) == (3, 3, 1, 13)
    assert result.table.to_numpy().tolist() == [[3, 1], [3, 13]]
    assert result.summary()["estimate"].to_dict() == pytest.approx(
        {
            "sensitivity": 3 / 6,
            "specificity": 13 / 14,
            "ppv": 3 / 4,
            "npv": 13 / 16,
            "accuracy": 0.8,
            "error_rate": 0.2,
        }
    )


def test_score_equal_to_threshold_predicts_event():
    assert confusion([0, 1], [0.1, 0.3], threshold=0.3).tp == 1


def test_rate_with_zero_denominator_is_nan():
    assert np.isnan(confusion([0, 1], [0.1, 0.3]).ppv)


@pytest.mark.parametrize("threshold", [np.nan, "0.5", None])
def test_non_numeric_threshold_raises_value_error(threshold):
    with pytest.raises(ValueError, match="threshold"):
        confusion([0, 1], [0.1, 0.3], threshold)


def test_association_measures_match_published_values():
    heart = read_data("heart.csv")
    result = two_by_two(heart["heart"], heart["angina"])
    assert_allclose([result.relative_risk, result.odds_ratio, result.risk_difference], [3, 6, 0.4])


def test_ratio_intervals_match_scipy():
    result = evaluate_cells(27, 95, 44, 443)
    risks = relative_risk(27, 122, 44, 487)
    odds = odds_ratio([[27, 95], [44, 443]], kind="sample")
    expected = [
        [risks.relative_risk, *risks.confidence_interval()],
        [odds.statistic, *odds.confidence_interval()],
    ]
    assert_allclose(result.summary().loc[["relative_risk", "odds_ratio"]], expected)


@pytest.mark.parametrize(
    ("cells", "interval"),
    [
        ((56, 14, 48, 32), (0.0524, 0.3339)),
        ((5, 51, 0, 29), (-0.0381, 0.1926)),
        ((10, 0, 0, 20), (0.6791, 1)),
    ],
)
def test_risk_difference_matches_the_newcombe_method_of_statsmodels(cells, interval):
    assert_allclose(evaluate_cells(*cells).risk_difference_interval, interval, atol=5e-5)


def test_empty_cell_correction_changes_only_intervals():
    result, corrected = evaluate_cells(5, 51, 0, 29), evaluate_cells(5.5, 51.5, 0.5, 29.5)
    assert result.relative_risk == result.odds_ratio == np.inf
    assert result.odds_ratio_interval == (corrected.odds_ratio_interval[0], np.inf)
    assert result.relative_risk_interval == (corrected.relative_risk_interval[0], np.inf)
    assert "0.5 to every cell" in str(result)
    reverse = evaluate_cells(0, 29, 5, 51)
    assert_allclose(reverse.odds_ratio_interval, [0, 1 / result.odds_ratio_interval[0]])


def test_ambiguous_labels_require_exposure_argument():
    y, group = [1, 1, 0, 1, 0, 0], ["smoker"] * 3 + ["never"] * 3
    assert two_by_two(y, group, exposure="smoker").relative_risk == 2
    with pytest.raises(DataError, match="exposure= must name"):
        two_by_two(y, group)
    with pytest.raises(DataError, match="exposed must have two values"):
        two_by_two(y, [1] * 6)
