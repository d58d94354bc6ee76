"""Survey fits against R's survey package, and against a direct linearisation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import logitcore as lc
from support import read_data, read_reference
from support.survey_sample import simulate_sample

pytestmark = pytest.mark.filterwarnings("ignore::logitcore.MissingDataWarning")
ENTRIES, OPTION_ENTRIES = read_reference("survey"), read_reference("survey_options")


@pytest.mark.parametrize("name", ENTRIES)
def test_nhanes_matches_svyglm(name):
    entry = ENTRIES[name]
    data, options, values = read_data(entry["data"]), entry["options"], entry["values"]
    domain = next((data[k] == value for k, value in options.get("domain", {}).items()), None)
    arguments = "weight", options.get("strata"), options.get("psu"), domain
    fit = lc.fit(entry["formula"], data, survey=lc.SurveyDesign(*arguments))
    expected = pd.DataFrame({key: values[key] for key in ("coef", "se", "p")})
    assert_allclose(fit.summary().loc[expected.index, expected.columns], expected, rtol=1e-6)
    counts = fit.nobs, fit.design_df, fit.df_resid
    assert counts == (values["n"], values["design_df"], values["df_resid"])
    test = fit.wald_test(options["test_term"])
    actual = [test.statistic, test.df, test.denominator_df, test.p]
    expected_test = [values["wald_test"][key] for key in ("f", "df", "denominator_df", "p")]
    assert_allclose(actual, expected_test, rtol=1e-6)
    assert_allclose(fit.drop1().loc[options["test_term"], "p"], test.p)

    fit = lc.fit(entry["formula"], data, survey=lc.SurveyDesign(*arguments, df="design"))
    expected_p = pd.Series(values["p_design_df"])
    assert_allclose(fit.pvalues[expected_p.index], expected_p, rtol=1e-6)


@pytest.mark.parametrize("name", OPTION_ENTRIES)
def test_design_options_match_svyglm(name):
    entry = OPTION_ENTRIES[name]
    data = read_data("survey_sample.csv")
    design = lc.SurveyDesign(**entry["design"])
    fit = lc.fit(entry["formula"], data, survey=design, **entry["options"])
    values = entry["values"]
    assert_allclose(fit.coef, values["coef"], rtol=1e-6)
    assert_allclose(fit.se, values["se"], rtol=1e-6)
    assert fit.df_resid == values["df_resid"]
    limits = fit.predict(data.head(1), "link", interval=0.9).iloc[0]
    quantile = special.stdtrit(fit.df_resid, 0.95)
    assert_allclose(limits["upper"] - limits["estimate"], quantile * values["link_se"], 1e-6)


def compute_probabilities(family, logits):
    if family == "cumulative":
        return np.diff(special.expit(logits), prepend=0, append=1)
    scores = logits.cumsum(axis=1) if family == "adjacent" else logits
    return special.softmax(np.pad(scores, [(0, 0), (1, 0)]), axis=1)


@pytest.mark.parametrize("family", ["multinomial", "cumulative", "adjacent"])
@pytest.mark.parametrize("cluster", ["unit", None])
def test_polytomous_covariance_matches_direct_linearization(family, cluster, storage):
    data = simulate_sample(1)
    design = lc.SurveyDesign("weight", "stratum", cluster, "is_adult", "population_size")
    fit = lc.fit("grade ~ x + group", data, survey=design, family=family)
    X = np.column_stack([np.ones(len(data)), data["x"], data["group"] == "b", data["group"] == "c"])
    signs = np.where(np.arange(4) > 0, -1, 1) if family == "cumulative" else np.ones(4)

    def compute_log_probabilities(theta):
        logits = X * signs @ theta[fit.spec.layout.index_table]
        return np.log(compute_probabilities(family, logits))

    theta = fit.summary()["coef"].to_numpy()
    probabilities = np.exp(compute_log_probabilities(theta))
    assert_allclose(probabilities, fit.predict(data), rtol=1e-9)
    gradients = np.array(
        [
            (compute_log_probabilities(theta + step) - compute_log_probabilities(theta - step))
            / 2e-6
            for step in 1e-6 * np.eye(len(theta))
        ]
    )
    weights = (data["weight"] * data["is_adult"]).to_numpy()
    information = np.einsum("i,ik,aik,bik->ab", weights, probabilities, gradients, gradients)
    scores = pd.DataFrame((gradients[:, data.index, data["grade"]] * weights).T)
    meat = 0
    for _, rows in data.groupby("stratum"):
        totals = scores.loc[rows.index].groupby(rows[cluster] if cluster else rows.index).sum()
        meat += len(totals) * (1 - len(totals) / rows["population_size"].iloc[0]) * totals.cov()
    bread = np.linalg.inv(information)
    assert_allclose(fit.cov, bread @ meat.to_numpy() @ bread, rtol=1e-5, atol=1e-9)


def test_intervals_have_nominal_coverage_under_cluster_sampling():
    rng, replicate_count, miss_count = np.random.default_rng(0), 500, 0
    units = np.arange(600) // 10
    design = lc.SurveyDesign(rng.uniform(1, 3, 600), units // 3, units % 3)
    for _ in range(replicate_count):
        x, shift = rng.normal(size=(2, 60))[:, units]
        fit = lc.fit(x[:, None], rng.random(600) < special.expit(shift), survey=design)
        miss_count += fit.pvalues["x0"] < 0.05
    assert abs(miss_count / replicate_count - 0.05) < 3.5 * np.sqrt(0.05 * 0.95 / replicate_count)
