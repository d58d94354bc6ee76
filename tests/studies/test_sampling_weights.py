"""Studies and plots under the three kinds of weight."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit

import logitcore as lc
from logitcore._utils.distributions import compute_wilson_interval

STUDIES = [lc.cross_validate, partial(lc.sample_size_study, halvings=1)]


@pytest.fixture
def survey(table):
    """Integer weights that depend on the outcome."""
    return table.assign(w=np.where(table["y"], 1, 8) * (np.arange(240) % 3 + 1))


@pytest.mark.parametrize("study", STUDIES)
def test_scores_are_invariant_to_weight_scale(survey, study):
    run = partial(study, "y ~ x + z", survey, ["ml", "p"], seed=0)
    unscaled, scaled = run(sampling_weights="w"), run(sampling_weights=survey["w"] / 7e5)
    pd.testing.assert_frame_equal(unscaled.summary(), scaled.summary())
    pd.testing.assert_frame_equal(unscaled.differences("brier"), scaled.differences("brier"))
    assert "design-based" in str(unscaled)


@pytest.mark.parametrize("study", STUDIES)
def test_integer_frequency_weights_equal_weights(survey, study):
    run = partial(study, "y ~ x", survey, "ml", seed=0)
    pd.testing.assert_frame_equal(run(frequency_weights="w").summary(), run(weights="w").summary())


@pytest.mark.parametrize("keyword", ["weights", "frequency_weights", "sampling_weights"])
def test_methods_receive_the_keyword(survey, keyword):
    keywords = []

    def record_keywords(formula, data, **options):
        keywords.extend(options)
        return lc.fit(formula, data, **options)

    lc.cross_validate("y ~ x", survey, {"m": record_keywords}, **{keyword: "w"})
    assert keywords == [keyword] * 5


def test_method_can_override_weights(survey):
    methods = {"unweighted": partial(lc.laplace, weights=None)}
    result = lc.cross_validate(survey, "y", methods, sampling_weights="w", seed=0)
    expected = lc.cross_validate(survey.drop(columns="w"), "y", methods, seed=0)
    pd.testing.assert_frame_equal(result.predictions, expected.predictions)
    with pytest.raises(ValueError, match=r"'laplace' failed.*sampling_weights"):
        lc.cross_validate(survey, "y", "laplace", sampling_weights="w")


def test_scores_match_evaluation_functions(survey):
    methods = {"ml": "ml", "probit": partial(lc.fit, link="probit")}
    result = lc.cross_validate("y ~ x + z", survey, methods, sampling_weights="w", seed=0)
    assert len(result.held_out) == 240
    y, options = survey["y"], {"sampling_weights": survey["w"]}
    a, b = result.predictions["ml"], result.predictions["probit"]
    assert_allclose(result.summary()["se"].iloc[0], lc.auc_interval(y, a, **options).se)
    assert_allclose(result.differences()["se"], lc.compare_auc(y, a, b, **options).se)
    assert_allclose(result.calibration("ml").curve, lc.calibration(y, a, **options).curve)


def test_row_with_trials_is_one_sampling_unit():
    """The rows are overdispersed, so treating their trials as independent understates errors."""
    rng, row_count = np.random.default_rng(0), 300
    x, noise = rng.standard_normal((2, row_count))
    weights, events = rng.integers(1, 5, row_count), rng.binomial(20, expit(x + 1.5 * noise))
    data = pd.DataFrame({"x": x, "y": events, "n": 20, "w": weights})
    methods = {"ml": "ml", "ridge": partial(lc.fit, penalty=lc.Ridge(2000))}
    result = lc.cross_validate("y ~ x", data, methods, trials="n", sampling_weights="w", seed=0)
    assert len(result.held_out) == row_count

    y, risks = np.repeat([0, 1], row_count), np.tile(result.predictions.T, 2)
    replicates = []
    for row in range(row_count):
        totals = np.ravel([20 - events, events] * weights * (np.arange(row_count) != row))
        brier = np.average((y - risks) ** 2, axis=1, weights=totals)
        replicates.append([lc.auc(y, risks[0], weights=totals), brier[0] - brier[1]])
    errors = [result.summary()["se"].iloc[0], result.differences("brier")["se"].item()]
    assert_allclose(errors, np.sqrt((row_count - 1) * np.var(replicates, axis=0)), rtol=0.02)

    curve = result.calibration("ml", groups=1).curve.iloc[0]
    influences = weights * (events - 20 * curve["observed"]) / (20 * weights.sum())
    variance = curve["observed"] * (1 - curve["observed"]) / curve["effective_n"]
    assert_allclose(variance, row_count * influences.var(ddof=1))


def test_calibration_plot_uses_effective_sizes(survey):
    fit = lc.fit("y ~ x", survey, sampling_weights="w")
    pair, options = (survey["y"], fit.predict()), {"sampling_weights": survey["w"]}
    curve = lc.calibration(*pair, 4, **options).curve
    expected = np.vectorize(compute_wilson_interval)(curve["observed"], curve["effective_n"], 0.95)
    for source, keywords in [(fit, {}), ({"pair": pair}, options)]:
        ax = lc.plot.calibration(source, groups=4, ax=Figure().subplots(), **keywords)
        assert_allclose(np.array(ax.collections[0].get_segments())[..., 1].T, expected)


def test_residual_band_uses_the_design_effect(survey):
    """With one risk for all rows, the band is two linearised errors of the weighted mean."""
    fit = lc.fit("y ~ 1", survey, sampling_weights="w")
    ax = lc.plot.residuals(fit, "response", ax=Figure().subplots())
    influences = survey["w"] * (survey["y"] - fit.predict()) / survey["w"].sum()
    margin = ax.collections[0].get_paths()[0].vertices[:, 1].max()
    assert_allclose(margin, 2 * np.sqrt(240 * influences.var()), rtol=0.01)
