"""Values from R and statsmodels, and the figures published for the heart data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from support import read_data, read_reference

pytestmark = pytest.mark.filterwarnings("ignore::logitcore.MissingDataWarning")


def parametrize_entries(topic):
    entries = read_reference(topic)
    return pytest.mark.parametrize("entry", entries.values(), ids=entries)


def fit_entry(entry, method=lc.fit, **extra_options):
    entry_options = entry["options"]
    options = {
        name: entry_options[name] for name in ("link", "trials", "offset") if name in entry_options
    }
    data = read_data(entry["data"])
    return method(
        entry["formula"],
        data,
        weights=entry_options.get("frequency_weights"),
        **options | extra_options,
    )


def assert_close_by_label(actual, expected, rtol=1e-6):
    assert sorted(actual.index) == sorted(expected)
    assert_allclose(actual.loc[list(expected)], list(expected.values()), rtol=rtol, atol=1e-300)


@parametrize_entries("glm")
def test_estimates_and_likelihood_match_reference(entry):
    fit, values = fit_entry(entry), entry["values"]
    assert_close_by_label(fit.coef, values["coef"])
    assert_close_by_label(fit.se, values["se"])
    assert_close_by_label(fit.pvalues, values["p"], rtol=1e-5)
    assert_close_by_label(fit.conf_int(), values["wald_ci"])
    assert_allclose(np.sqrt(np.diag(fit.cov)), fit.se)
    for name in ("df_resid", "deviance", "null_deviance", "loglik", "aic", "bic"):
        assert getattr(fit, name) == pytest.approx(values[name], rel=1e-8), name
    assert fit.lr_test().statistic == pytest.approx(2 * (values["loglik"] - values["null_loglik"]))


@parametrize_entries("glm")
def test_profile_intervals_and_drop1_match_reference(entry):
    fit, values = fit_entry(entry), entry["values"]
    assert_close_by_label(fit.conf_int(method="profile"), values["profile_ci"])
    expected = pd.DataFrame(values["drop1"]).T
    assert sorted(fit.drop1().index) == sorted(expected.index)
    assert_allclose(fit.drop1().loc[expected.index], expected, rtol=1e-6)


@parametrize_entries("glm")
def test_robust_standard_errors_match_reference(entry):
    assert_close_by_label(fit_entry(entry, cov="HC0").se, entry["values"]["se_hc0"])
    if cluster := entry["options"].get("cluster"):
        assert_close_by_label(
            fit_entry(entry, cluster=cluster, cov="HC0").se, entry["values"]["se_cluster_adjusted"]
        )


@pytest.mark.parametrize(
    "entry",
    [
        pytest.param(entry, id=name)
        for name, entry in read_reference("glm").items()
        if "first_rows" in entry["values"] and "frequency_weights" not in entry["options"]
    ],
)
def test_row_diagnostics_match_reference(entry):
    fit = fit_entry(entry)
    link = fit.predict(type="link", interval=0.95).dropna()
    actual = {
        "fitted": fit.predict().dropna(),
        "link": link["estimate"],
        "link_se": (link["upper"] - link["estimate"]) / 1.959963984540054,
        "deviance_residual": fit.residuals(),
        "pearson_residual": fit.residuals("pearson"),
        "hat": fit.influence()["leverage"],
        "cooks_distance": fit.influence()["cooks_distance"],
    }
    for name, expected in entry["values"]["first_rows"].items():
        assert_allclose(actual[name].iloc[:10], expected, rtol=1e-6, err_msg=name)


@parametrize_entries("glm")
def test_vif_and_pseudo_r2_match_reference(entry):
    fit, values = fit_entry(entry), entry["values"]
    assert_close_by_label(fit.vif(), values.get("gvif", dict.fromkeys(fit.terms, 1)))
    if "pseudo_r2" in values:
        assert_close_by_label(
            fit.pseudo_r2().rename({"pearson": "squared_pearson"}), values["pseudo_r2"]
        )


@parametrize_entries("firth")
def test_firth_fit_matches_reference(entry):
    fit, values = fit_entry(entry, penalty="firth"), entry["values"]
    assert_close_by_label(fit.coef, values["coef"])
    assert_close_by_label(fit.se, values["se"])
    assert_close_by_label(fit.conf_int(method="profile"), values["profile_ci"])
    assert_close_by_label(fit.drop1()["p"], {term: values["profile_p"][term] for term in fit.terms})
    assert fit.loglik == pytest.approx(values["loglik"])
    assert fit.penalized_loglik == pytest.approx(values["penalized_loglik"])
    assert_allclose(fit.predict().iloc[:10], values["first_rows"]["fitted"], rtol=1e-6)


@parametrize_entries("firth_links")
def test_firth_fit_matches_reference_for_each_link(entry):
    fit, values = fit_entry(entry, penalty="firth"), entry["values"]["jeffreys"]
    assert_close_by_label(fit.coef, values["coef"])
    assert_close_by_label(fit.se, values["se"])


@parametrize_entries("margins")
def test_marginal_effects_match_reference(entry):
    margins, values = fit_entry(entry).margins(), entry["values"]
    assert_close_by_label(margins["effect"], values["derivative"] | values["discrete_change"])
    assert_close_by_label(margins["se"], values["derivative_se"] | values["discrete_change_se"])


@parametrize_entries("stepwise")
def test_stepwise_matches_reference(entry):
    options, values = entry["options"], entry["values"]
    # direction="both" cannot start from the null model; on these data R's search only adds terms.
    direction = "forward" if options.get("start") == "null" else options["direction"]
    fit = fit_entry(entry, lc.stepwise, criterion=options["criterion"], direction=direction)
    assert (fit.nobs, fit.terms) == (values["n"], values["terms"])
    assert_close_by_label(fit.coef, values["coef"])
    assert getattr(fit, options["criterion"]) == pytest.approx(values["criterion"], rel=1e-9)
    if "path" in values:
        assert list(fit.steps["move"]) == ["start", *values["path"]]
        assert_allclose(fit.steps[options["criterion"]], values["path_criterion"], rtol=1e-9)


def test_heart_fit_matches_published_values():
    heart = lc.datasets.heart()
    fit = lc.fit("heart ~ age + maxrate + angina", heart)
    assert_allclose(fit.coef, [14.49379, -0.12563, -0.06356, 1.77901], atol=5e-6)
    assert_allclose(fit.se, [7.95464, 0.09380, 0.04045, 1.50449], atol=2e-5)
    assert_allclose([fit.deviance, fit.null_deviance, fit.aic], [16.618, 24.435, 24.618], atol=5e-4)
    assert_allclose([fit.lr_test().statistic, fit.lr_test().p], [7.8169, 0.04995], rtol=1e-4)
    r2 = [0.3199108, 0.3235144, 0.4587037, 0.3620991, 0.3472096]
    assert_allclose(fit.pseudo_r2(), r2, atol=1e-7)
    table = lc.confusion(heart["heart"], fit.predict())
    assert (table.tp, table.fn, table.fp, table.tn) == (3, 3, 1, 13)
    assert lc.auc(heart["heart"], fit.predict()) == pytest.approx(0.905, abs=5e-4)
    angina = lc.two_by_two(heart["heart"], heart["angina"])
    assert_allclose([angina.relative_risk, angina.odds_ratio], [3, 6])
