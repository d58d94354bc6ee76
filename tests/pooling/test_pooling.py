"""Rubin's rules against R's mice, and against the formulas for each kind of fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import logitcore as lc
from support import read_data, read_reference
from support.survey_sample import impute_sample

ENTRIES = read_reference("pooling")
FORMULA = "y ~ x + group"
OPTIONS_BY_KIND = {
    "plain": {},
    "firth": {"penalty": "firth"},
    "robust": {"cov": "HC1"},
    "cluster": {"cluster": "stratum"},
    "survey": {"survey": lc.SurveyDesign("weight", "stratum", "unit", "is_adult")},
    "conditional": {"strata": "stratum"},
    "multinomial": {"formula": "grade ~ x + group", "family": "multinomial"},
    "cumulative": {"formula": "grade ~ x + group", "family": "cumulative", "link": "probit"},
    "mixed": {"formula": FORMULA + " + (1 | stratum)"},
}


def fit_imputations(data, formula, **options):
    return [lc.fit(formula, table, **options) for _, table in data.groupby("imputation")]


@pytest.fixture(scope="module", params=OPTIONS_BY_KIND)
def fits(request):
    options = {"formula": FORMULA} | OPTIONS_BY_KIND[request.param]
    return [lc.fit(data=table, **options) for table in impute_sample(0)]


@pytest.mark.parametrize("name", ENTRIES)
def test_coefficients_match_mice(name):
    entry = ENTRIES[name]
    values, data = entry["values"], read_data(entry["data"])
    pooled = lc.pool_fits(fit_imputations(data, entry["formula"], **entry["options"]))
    actual = pooled.summary().join(pooled.summarize_variance().drop(columns="fmi"))
    actual = actual.rename(columns={"within": "within_variance", "between": "between_variance"})
    expected = pd.DataFrame({key: x for key, x in values.items() if isinstance(x, dict)})
    assert_allclose(actual.loc[expected.index, expected.columns], expected, rtol=1e-5)
    counts = pooled.nobs, pooled.imputation_count, pooled.df_resid
    assert counts == (values["n"], values["n_imputations"], values["complete_df"])


@pytest.mark.parametrize(
    ("row_count", "terms", "expected"),
    [
        (418, ["chol", "copper", "platelet"], [10.75434326, 37.01208822, 3.185052569e-05]),
        (418, ["C(stage)"], [9.181159481, 327.9535227, 7.538210824e-06]),
        (40, ["chol", "copper", "platelet"], [0.3570906761, 20.70999429, 0.7845380391]),
    ],
)
def test_joint_test_matches_mice_d1(row_count, terms, expected):
    data = read_data("pbc_imputed.csv").groupby("imputation").tail(row_count)
    test = lc.pool_fits(fit_imputations(data, " + ".join(["died ~ age", *terms]))).wald_test(terms)
    assert_allclose([test.statistic, test.denominator_df, test.p], expected, rtol=1e-5)


def test_each_kind_follows_rubins_rules(fits):
    pooled, count = lc.pool_fits(fits), len(fits)
    tables = [fit.summary() for fit in fits]
    estimates = np.array([table["coef"] for table in tables])
    between = (1 + 1 / count) * np.cov(estimates.T)
    total = np.mean([fit.cov for fit in fits], axis=0) + between
    assert_allclose(pooled.cov, total, atol=1e-12)
    fractions = between.diagonal() / total.diagonal()
    complete_df = np.mean([table.get("df", fits[0].df_resid) for table in tables], axis=0)
    observed_df = (complete_df + 1) / (complete_df + 3) * complete_df * (1 - fractions)
    df = 1 / (fractions**2 / (count - 1) + 1 / observed_df)
    upper = estimates.mean(axis=0) + special.stdtrit(df, 0.95) * np.sqrt(total.diagonal())
    assert_allclose(pooled.summary(0.9)[["df", "upper"]].T, [df, upper])
    name = pooled.names[-1]
    assert_allclose(pooled.wald_test({name: 1}).p, pooled.summary().loc[name, "p"])
    assert_allclose(lc.pool_fits(fits[::-1]).drop1(), pooled.drop1())


def test_each_kind_prints_pickles_and_saves(fits, tmp_path):
    pooled, path = lc.pool_fits(fits), tmp_path / "fit.lc"
    pooled.save(path)
    for restored in (lc.load(path), pickle.loads(pickle.dumps(pooled))):
        assert isinstance(restored, lc.PooledFit)
        assert str(restored) == str(pooled)
        assert_allclose(restored.summary(), pooled.summary())
        assert_allclose(restored.drop1(), pooled.drop1())
    assert "5 imputations" in str(pooled)
    with pytest.raises(ValueError, match="requires the training data"):
        lc.load(path).margins()
    loaded_fits = [fit.copy_without_training_data() for fit in fits]
    assert_allclose(lc.pool_fits(loaded_fits).summary(), pooled.summary())


def test_predictions_and_margins_pool_those_of_the_imputations():
    tables = impute_sample(0)
    fits = [lc.fit(FORMULA, table) for table in tables]
    pooled, new = lc.pool_fits(fits), tables[0].head(1)
    links = pooled.predict(new, "link", interval=0.95).iloc[0]
    assert_allclose(links["estimate"], np.mean([fit.predict(new, "link") for fit in fits]))
    contrast = [1, new["x"][0], *(new["group"][0] == np.array(["b", "c"]))]
    assert_allclose(pooled.wald_test([contrast], links["upper"]).p, 0.05)

    effects, errors = np.array([fit.margins()[["effect", "se"]] for fit in fits]).T
    se = np.sqrt((errors**2).mean(axis=1) + 1.2 * effects.var(axis=1, ddof=1))
    assert_allclose(pooled.margins()[["effect", "se"]].T, [effects.mean(axis=1), se])


def test_joint_test_with_two_imputations_uses_scaled_df():
    fits = [lc.fit(FORMULA, table) for table in impute_sample(0)[:2]]
    names = fits[0].names[1:]
    estimates = np.array([fit.coef[names] for fit in fits])
    precision = np.linalg.inv(np.mean([fit.cov.loc[names, names] for fit in fits], axis=0))
    increase = 1.5 * np.trace(np.cov(estimates.T) @ precision) / 3
    means, fraction = estimates.mean(axis=0), increase / (1 + increase)
    df = 2 / (fraction**2 + 599 / (597 * 596 * (1 - fraction)))
    test = lc.pool_fits(fits).wald_test()
    expected = means @ precision @ means / (3 * (1 + increase)), min(df, 596)
    assert_allclose([test.statistic, test.denominator_df], expected)


@pytest.mark.parametrize("formula", [FORMULA, FORMULA + " + (1 | stratum)"])
def test_risks_and_their_ratios_pool_those_of_the_imputations(formula):
    tables = impute_sample(0)
    fits = [lc.fit(formula, table) for table in tables]
    pooled = lc.pool_fits(fits)
    risks = np.mean([fit.estimate_risks("group")["estimate"] for fit in fits], axis=0)
    assert_allclose(pooled.estimate_risks("group")["estimate"], risks)

    ratios = [fit.estimate_effect("group", scale="ratio") for fit in fits]
    logarithms, errors = (
        np.log([x["estimate"] for x in ratios]),
        np.array([x["se"] for x in ratios]),
    )
    se = np.sqrt((errors**2).mean(axis=0) + 1.2 * logarithms.var(axis=0, ddof=1))
    actual = pooled.estimate_effect("group", scale="ratio", level=0.9)
    upper = np.exp(logarithms.mean(axis=0) + special.stdtrit(actual["df"], 0.95) * se)
    assert_allclose(actual["upper"], upper)

    # The delta method on the pooled coefficients agrees to first order.
    differences = [fit.estimate_effect("x", data=tables[0])["estimate"] for fit in fits]
    actual = pooled.estimate_effect("x", data=tables[0])
    assert_allclose(actual["estimate"], np.mean(differences), rtol=0.01)
    contrast = pooled.estimate_contrast("x")[["estimate", "lower", "upper"]]
    assert_allclose(contrast, pooled.odds_ratios().loc[["x"]])
