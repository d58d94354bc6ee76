"""Decision curves, smooth calibration curves, and the intervals of calibration statistics."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import logitcore as lc
from support import read_data, read_reference

REFERENCE = read_reference("validation")


def simulate_predictions(row_count, rng):
    """Return outcomes, and predictions that are too extreme and too high."""
    eta = rng.normal(-1, 1, row_count)
    return 1 * (rng.random(row_count) < expit(eta)), expit(0.5 + 1.25 * eta)


@pytest.mark.parametrize("entry", REFERENCE.values(), ids=REFERENCE)
@pytest.mark.filterwarnings("ignore::logitcore.MissingDataWarning")
def test_net_benefit_matches_reference(entry):
    data, expected = read_data(entry["data"]), pd.DataFrame(entry["values"]["net_benefit"])
    risks = lc.fit(entry["formula"], data).predict()
    curve = lc.compute_decision_curve(data[entry["formula"].split()[0]], risks, expected.threshold)
    assert_allclose(curve, expected[["model", "treat_all"]], atol=1e-12)


def test_net_benefit_counts_ties_as_treated_and_keeps_the_order():
    curve = lc.compute_decision_curve([1, 0, 1, 0], [0.5, 0.5, 1, 0], [0.5, 0, 0.75, 0.5])
    assert curve.index.tolist() == [0.5, 0, 0.75, 0.5]
    assert_allclose(curve, [[0.25, 0], [0.5, 0.5], [0.25, -1], [0.25, 0]])
    assert len(lc.compute_decision_curve([0, 1], [0.2, 0.6])) == 99


@pytest.mark.parametrize("thresholds", [1, -0.1, [], [np.nan], "0.5", [[0.1]], 20])
def test_invalid_thresholds_are_refused(thresholds):
    with pytest.raises(ValueError, match="thresholds must be"):
        lc.compute_decision_curve([0, 1], [0.2, 0.6], thresholds)


def test_scores_that_are_not_probabilities_are_refused():
    with pytest.raises(lc.DataError, match=r"p must lie in \[0, 1\]"):
        lc.compute_decision_curve([0, 1], [-2, 3])


@pytest.mark.parametrize("keyword", ["weights", "frequency_weights", "sampling_weights"])
def test_weights_give_the_estimates_of_repeated_rows(keyword):
    rng = np.random.default_rng(0)
    (y, p), weights = simulate_predictions(300, rng), rng.integers(0, 4, 300)
    repeated, options = (y.repeat(weights), p.repeat(weights)), {keyword: weights}
    expected_curve = lc.compute_decision_curve(*repeated)
    assert_allclose(lc.compute_decision_curve(y, p, **options), expected_curve, atol=1e-12)
    actual, expected = lc.calibration(y, p, **options), lc.calibration(*repeated)
    columns = ["estimate"] if keyword == "sampling_weights" else slice(None)
    assert_allclose(actual.compute_intervals()[columns], expected.compute_intervals()[columns])
    if keyword != "sampling_weights":
        assert_allclose(actual.compute_smooth_curve(), expected.compute_smooth_curve())


@pytest.mark.parametrize("keyword", ["frequency_weights", "sampling_weights"])
def test_intervals_and_smooth_curve_match_regressions(keyword):
    rng = np.random.default_rng(1)
    (y, p), weights = simulate_predictions(500, rng), rng.uniform(0.5, 4, 500)
    data, options = pd.DataFrame({"y": y, "eta": logit(p)}), {keyword: weights}
    result = lc.calibration(y, p, **options)
    intervals = result.compute_intervals(0.9)
    fits = lc.fit("y ~ 1", data, offset="eta", **options), lc.fit("y ~ eta", data, **options)
    expected = [[fit.coef.iloc[-1], fit.se.iloc[-1]] for fit in fits]
    assert_allclose(intervals[["estimate", "se"]][:2], expected, rtol=1e-6)
    assert_allclose(
        (intervals["upper"] - intervals["estimate"])[:2] / intervals["se"][:2], 1.64485363
    )
    assert_allclose(result.observed_expected_ratio, weights @ y / (weights @ p))

    # Harrell's truncated power basis spans the same natural splines.
    curve = lc.calibration(y, p, **{keyword: np.ones(500)}).compute_smooth_curve()
    knots = np.quantile(data["eta"], [0.05, 0.35, 0.65, 0.95])

    def build_basis(x):
        cubes = np.maximum(x[:, None] - knots, 0) ** 3
        slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return np.column_stack([x, slopes[:, :-1] - slopes[:, -1:]])

    fit = lc.fit(build_basis(logit(p)), y, **{keyword: np.ones(500)})
    expected = fit.predict(build_basis(logit(curve["predicted"].to_numpy())), interval=0.95)
    assert_allclose(curve[["observed", "lower", "upper"]], expected, atol=1e-3)


@pytest.mark.parametrize("has_weights", [False, True])
def test_error_of_observed_expected_ratio_matches_its_sampling_variation(has_weights):
    rng, rows, count = np.random.default_rng(2), [], 200
    for _ in range(count):
        y, p = simulate_predictions(400, rng)
        weights = rng.lognormal(0, 0.7, 400) if has_weights else None
        rows.append(lc.calibration(y, p, sampling_weights=weights).compute_intervals().iloc[-1])
    rows = pd.DataFrame(rows)
    assert abs(np.log(rows["estimate"]).std() / rows["se"].mean() - 1) < 4 / np.sqrt(2 * count)
    assert_allclose(np.log(rows["upper"] / rows["lower"]), 2 * 1.959964 * rows["se"])


@pytest.mark.parametrize(
    ("y", "p", "expected_ends"),
    [
        ([0, 0, 0, 1, 0, 1, 1, 1], [0.1] * 4 + [0.6] * 4, [0.25, 0.75]),
        ([0, 0, 0, 1, 0, 1, 1, 1, 1, 1], [0.1] * 4 + [0.6] * 4 + [0, 1], [0.25, 0.75]),
        ([0, 1, 0, 1], [0.3] * 4, None),
        ([0, 0, 1, 1], [0.1, 0.2, 0.6, 0.7], None),
        ([0, 1], [0, 0], None),
    ],
)
def test_smooth_curve_of_degenerate_predictions(y, p, expected_ends):
    result = lc.calibration(y, p)
    curve = result.compute_smooth_curve()
    assert "observed_expected_ratio" in repr(result)
    if expected_ends is None:
        assert curve.empty
    else:
        assert_allclose(curve["observed"].iloc[[0, -1]], expected_ends)
