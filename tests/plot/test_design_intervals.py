"""The intervals in plots of a fit with `survey=` or `cluster=`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit

import logitcore as lc
from logitcore.evaluation.calibration_curve import compute_calibration
from logitcore.plot.performance import build_fitted_sample


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    clusters = np.arange(1200) % 24
    table = pd.DataFrame({"cluster": clusters, "stratum": clusters % 4, "size": 30})
    table = table.assign(x=rng.integers(3, size=1200), weight=rng.uniform(1, 3, 1200))
    risks = expit(table["x"] - 1 + 1.5 * rng.normal(size=24)[clusters])
    return table.assign(y=rng.binomial(1, risks)).sample(frac=1, random_state=0)


def build_options(kind, domain=None):
    if kind == "cluster":
        return {"cluster": "cluster", "cov": "HC1"}
    return {"survey": lc.SurveyDesign("weight", "stratum", "cluster", domain, "size")}


def get_limits(ax):
    return np.array(ax.collections[0].get_segments())[:, :, 1]


def test_group_intervals_use_the_variance_of_a_domain_mean(table):
    limits = get_limits(lc.plot.calibration(lc.fit("y ~ C(x)", table, **build_options("survey"))))
    for x, actual in enumerate(limits):
        mean = lc.fit("y ~ 1", table, **build_options("survey", table["x"] == x))
        rate, se = expit(mean.coef.item()), mean.se.item()
        # Wilson's limits solve (rate - limit)² = t² limit (1 - limit) / effective size.
        effective_size, t = 1 / (se**2 * rate * (1 - rate)), stats.t.ppf(0.975, mean.design_df)
        assert_allclose((rate - actual) ** 2, t**2 * actual * (1 - actual) / effective_size, 1e-6)


def test_recalibration_error_equals_that_of_a_survey_fit(table):
    options = build_options("survey")
    fit = lc.fit("y ~ x", table, **options)
    result = compute_calibration(build_fitted_sample(fit)[0], "p", 10)
    expected = lc.fit("y ~ z", table.assign(z=logit(fit.predict())), **options)
    assert_allclose(result.compute_intervals().loc["slope", "se"], expected.se["z"], 1e-6)


@pytest.mark.parametrize("kind", ["cluster", "survey"])
def test_copies_within_a_cluster_change_no_interval(table, kind):
    table = table.assign(x=table["x"] + table["cluster"] % 5 / 10)
    copies = pd.concat([table] * 3, ignore_index=True)
    fits = [lc.fit("y ~ x", x, **build_options(kind)) for x in (table, copies)]
    assert_allclose(*[get_limits(lc.plot.calibration(x, groups=3)) for x in fits], 1e-6)
    bands = [lc.plot.calibration(x, smooth=True).collections[0].get_paths()[0] for x in fits]
    assert_allclose(bands[0].vertices, bands[1].vertices, atol=1e-6)


def test_residual_band_widens_with_the_design_effect(table):
    def compute_band_height(**options):
        ax = lc.plot.residuals(lc.fit("y ~ x", table, **options))
        return ax.collections[0].get_paths()[0].vertices[:, 1].max()

    assert compute_band_height(cluster="cluster") > 1.8 * compute_band_height()


def test_group_within_one_cluster_has_no_interval(table):
    with pytest.warns(lc.EstimabilityWarning, match="single cluster"):
        fit = lc.fit("y ~ x", table.assign(x=table["cluster"].clip(0, 1)), cluster="cluster")
    segments = lc.plot.calibration(fit, groups=100).collections[0].get_segments()
    assert sorted(len(x) for x in segments) == [0, 2]
    assert np.isfinite(lc.plot.residuals(fit).get_ylim()).all()
