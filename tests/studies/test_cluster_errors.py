"""The standard errors of a study whose formula has random terms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import logitcore as lc

FORMULA, SITE_COUNT = "y ~ x + (1 | site)", 20


@pytest.fixture(scope="module")
def data():
    rng, rows = np.random.default_rng(0), np.arange(800)
    table = pd.DataFrame({"x": rng.normal(size=800), "site": rows % SITE_COUNT, "item": rows // 80})
    intercepts, slopes = rng.normal(0, 1.5, (2, SITE_COUNT))[:, table["site"]]
    latent = intercepts + (1 + slopes) * table["x"] + rng.logistic(size=800)
    latent += rng.normal(size=10)[table["item"]]
    return table.assign(y=1 * (latent > 0), grade=np.digitize(latent, [-1, 1]), ward=rows % 40)


def fit_without_slope(formula, data, **options):
    return lc.fit(formula.replace("x + ", ""), data, **options)


def run_study(formula, data, **options):
    methods = {"full": "ml", "null": fit_without_slope}
    return lc.cross_validate(formula, data, methods, seed=0, threads=1, **options)


def compute_mean_variance(values, groups):
    means = values.groupby(groups).mean()
    return means.var() / len(means)


@pytest.mark.parametrize("formula", [FORMULA, FORMULA + " + (1 | ward)"])
def test_loss_difference_is_the_t_test_of_the_outermost_groups(data, formula):
    result = run_study(formula, data)
    losses = result.predictions.sub(data["y"], axis=0) ** 2
    expected = stats.ttest_1samp((losses["full"] - losses["null"]).groupby(data["site"]).mean(), 0)
    actual = result.differences("brier").iloc[0]
    assert_allclose(actual[["lower", "upper"]], expected.confidence_interval())
    assert_allclose(actual[["p", "df"]], [expected.pvalue, SITE_COUNT - 1])
    assert "clustered by site" in str(result)


def test_crossed_groups_have_the_two_way_variance(data):
    result = run_study(FORMULA + " + (1 | item)", data)
    losses = result.predictions.sub(data["y"], axis=0) ** 2
    site, item, cell = (
        compute_mean_variance(losses["full"] - losses["null"], groups)
        for groups in (data["site"], data["item"], [data["site"], data["item"]])
    )
    actual = result.differences("brier").iloc[0]
    assert_allclose(actual[["se", "df"]], [np.sqrt(max(site + item - cell, site, item)), 9])


def test_auc_error_agrees_with_the_jackknife_over_groups(data):
    result = run_study(FORMULA, data)
    subsets = [data["site"] != site for site in range(SITE_COUNT)]
    aucs = pd.DataFrame(
        {name: lc.auc(data["y"][rows], risks[rows]) for name, risks in result.predictions.items()}
        for rows in subsets
    )
    scale = np.sqrt(SITE_COUNT - 1)
    assert_allclose(result.summary()["se"], scale * aucs.std(ddof=0), rtol=0.1)
    expected = scale * (aucs["full"] - aucs["null"]).std(ddof=0)
    assert_allclose(result.differences()["se"], expected, rtol=0.1)
    independent = lc.auc_interval(data["y"], result.predictions["null"])
    assert result.summary().loc["null", "se"] > 1.2 * independent.se


def test_fold_of_one_group_has_delongs_error(data):
    result = lc.cross_validate(FORMULA, data, "ml", folds="site", threads=1)
    folds = result.by_fold().loc["ml"]
    site = folds["se"].idxmax()
    rows = data["site"] == site
    expected = lc.auc_interval(data["y"][rows], result.predictions["ml"][rows])
    assert_allclose(folds.loc[site, ["se", "lower"]], [expected.se, expected.lower])
    assert_allclose(result.estimate_within_fold_auc()["se"], folds["auc"].sem(), rtol=0.25)


def test_calibration_is_clustered_only_for_new_groups(data):
    known, new = (
        lc.cross_validate(FORMULA, data, "ml", folds=folds, seed=0, threads=1)
        for folds in (5, data["site"] % 5)
    )
    expected = lc.calibration(data["y"], known.predictions["ml"]).compute_intervals()
    assert_allclose(known.calibration("ml").compute_intervals(), expected)
    risks = new.predictions["ml"]
    influences = data["y"] / data["y"].mean() - risks / risks.mean()
    actual = new.calibration("ml").compute_intervals().loc["observed_expected_ratio", "se"]
    assert_allclose(actual, np.sqrt(compute_mean_variance(influences, data["site"])))


def test_ordinal_loss_difference_is_clustered(data):
    result = run_study("grade ~ x + (1 | site)", data, family="cumulative")
    full, null = (
        -np.log(result.predictions[name].to_numpy()[data.index, data["grade"]])
        for name in ("full", "null")
    )
    expected = np.sqrt(compute_mean_variance(pd.Series(full - null), data["site"]))
    assert_allclose(result.differences()["se"], expected)
