"""The rows, arguments and results of a survey fit, and the functions that refuse a design."""

import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import logitcore as lc
from support.survey_sample import simulate_sample

FORMULA = "y ~ x + group"
DESIGN = lc.SurveyDesign("weight", "stratum", "unit")
DOMAIN_DESIGN = lc.SurveyDesign("weight", "stratum", "unit", "is_adult")


@pytest.fixture
def data():
    return simulate_sample(0)


def test_domain_zero_weights_and_missing_values_keep_their_units(data):
    expected = lc.fit(FORMULA, data, survey=DOMAIN_DESIGN).summary()
    is_adult = data["is_adult"]
    incomplete = data.assign(x=data["x"].where(is_adult), y=data["y"].where(is_adult, 9))
    assert_allclose(lc.fit(FORMULA, incomplete, survey=DOMAIN_DESIGN).summary(), expected)
    zero_weights = incomplete.assign(weight=data["weight"] * is_adult)
    assert_allclose(lc.fit(FORMULA, zero_weights, survey=DESIGN).summary(), expected)
    unknown_domain = data.assign(is_adult=is_adult.astype("boolean").where(is_adult))
    unknown_weights = data.assign(weight=data["weight"].where(is_adult))
    for table, design in (
        (incomplete, DESIGN),
        (unknown_domain, DOMAIN_DESIGN),
        (unknown_weights, DESIGN),
    ):
        with pytest.warns(lc.MissingDataWarning):
            assert_allclose(lc.fit(FORMULA, table, survey=design).summary(), expected)


def test_counts_outside_the_domain_are_not_validated(data):
    expected = lc.fit(FORMULA, data, survey=DOMAIN_DESIGN).summary()
    table = data.assign(y=data["y"].where(data["is_adult"], 99), n=1)
    assert_allclose(lc.fit(FORMULA, table, trials="n", survey=DOMAIN_DESIGN).summary(), expected)


def test_results_do_not_depend_on_labels_row_order_or_weight_scale(data):
    expected = lc.fit(FORMULA, data, survey=DESIGN).summary()
    shuffled = data.sample(frac=1, random_state=0)
    design = lc.SurveyDesign(
        1e200 * shuffled["weight"],
        shuffled["stratum"].map("region {}".format),
        (10 * shuffled["stratum"] + shuffled["unit"]).to_numpy(),
    )
    assert_allclose(lc.fit(FORMULA, shuffled, survey=design).summary(), expected, rtol=1e-8)


def test_unsampled_rows_need_no_labels(data):
    unsampled = data.head(5).assign(weight=0, stratum=np.nan, unit=np.nan)
    fit = lc.fit(FORMULA, pd.concat([unsampled, data]), survey=DESIGN)
    assert_allclose(fit.summary(), lc.fit(FORMULA, data, survey=DESIGN).summary())


def test_design_columns_are_not_predictors(data):
    table = data[["y", "x", "weight", "stratum", "unit", "is_adult"]]
    assert lc.fit("y ~ .", table, survey=DOMAIN_DESIGN).terms == ["x"]
    assert lc.fit(table, "y", survey=DOMAIN_DESIGN).terms == ["x"]


def test_single_unit_stratum_is_named(data):
    data["stratum"] = data["stratum"].map("abcdefgh".__getitem__)
    data.loc[data["stratum"] == "c", "unit"] = 0
    with pytest.raises(lc.DataError, match="stratum 'c' of 'stratum' has only one sampling unit"):
        lc.fit(FORMULA, data, survey=DESIGN)
    with pytest.raises(lc.DataError, match="stratum 'c'"):
        lc.fit(FORMULA, data, survey=replace(DESIGN, population_size=np.full(len(data), 50)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"domain": "x"}, r"survey.domain \('x'\) is not boolean"),
        ({"domain": "group"}, "must be boolean"),
        ({"domain": np.zeros(600, dtype=bool)}, "true in no row"),
        ({"weights": "x"}, "negative"),
        ({"weights": [1, 2]}, "survey.weights has 2 values"),
        ({"strata": "region"}, "no column 'region'"),
        ({"cluster": np.full(600, np.nan)}, "survey.cluster is missing"),
        ({"cluster": np.ones(600)}, "the sample has only one sampling unit"),
        ({"population_size": 0.1}, "not a fraction"),
        ({"strata": "stratum", "population_size": 5000}, "the total or each stratum's size"),
        ({"population_size": "population_size"}, "more than one population_size"),
    ],
)
def test_invalid_design_is_rejected(data, arguments, message):
    with pytest.raises(lc.DataError, match=message):
        lc.fit(FORMULA, data, survey=lc.SurveyDesign(**{"weights": "weight"} | arguments))


@pytest.mark.parametrize(
    "options",
    [
        {"cov": "HC0"},
        {"cluster": "unit"},
        {"weights": "unit"},
        {"sampling_weights": "weight"},
        {"strata": "stratum"},
        {"penalty": "firth"},
        {"penalty": lc.Lasso()},
    ],
    ids=str,
)
def test_undefined_options_are_rejected(data, options):
    with pytest.raises(ValueError, match="survey="):
        lc.fit(FORMULA, data, survey=DESIGN, **options)


@pytest.mark.parametrize(
    "function",
    [
        lc.mcmc,
        lc.laplace,
        lc.rjmcmc,
        lc.bootstrap_validate,
        partial(lc.cross_validate, methods=["ml"]),
        partial(lc.sample_size_study, methods=["ml"]),
    ],
)
def test_functions_without_design_based_inference_refuse(data, function):
    with pytest.raises(ValueError, match="survey="):
        function(FORMULA, data, survey=DESIGN)


@pytest.mark.parametrize("study", [lc.cross_validate, lc.sample_size_study])
@pytest.mark.parametrize(("keyword", "value"), [("survey", DESIGN), ("cluster", "stratum")])
def test_studies_refuse_a_method_with_a_design(data, study, keyword, value):
    with pytest.raises(ValueError, match=f"method 'a' has {keyword}="):
        study(FORMULA, data, {"a": partial(lc.fit, **{keyword: value})})


def test_random_terms_and_other_types_are_rejected(data):
    with pytest.raises(ValueError, match="survey= is not defined with random terms"):
        lc.fit("y ~ x + (1 | stratum)", data, survey=DESIGN)
    with pytest.raises(ValueError, match="must be a SurveyDesign"):
        lc.fit(FORMULA, data, survey="weight")


def test_other_estimators_use_the_design(data):
    fit = lc.fit(FORMULA, data, survey=DOMAIN_DESIGN)
    selected = lc.stepwise(FORMULA, data, "p", keep=["x", "group"], survey=DOMAIN_DESIGN)
    assert_allclose(selected.summary(), fit.summary(), rtol=1e-6)
    for options in ({"bounds": {"x": (-9, 9)}}, {"penalty": lc.Ridge(1e-9)}):
        other = lc.fit(FORMULA, data, survey=DOMAIN_DESIGN, **options)
        assert_allclose(other.conf_int(), fit.conf_int(), rtol=1e-4)
        assert (other.design_df, other.df_resid) == (fit.design_df, fit.df_resid)
    penalty = lc.Lasso(folds="stratum")
    expected = lc.fit(FORMULA, data[data["is_adult"]], sampling_weights="weight", penalty=penalty)
    assert_allclose(
        lc.fit(FORMULA, data, survey=DOMAIN_DESIGN, penalty=penalty).coef, expected.coef
    )


def test_margins_use_the_design_covariance_and_df(data):
    fit = lc.fit("y ~ x", data, survey=DESIGN)

    def compute_margin(theta):
        risks = special.expit(theta[0] + theta[1] * data["x"])
        return theta[1] * np.average(risks * (1 - risks), weights=data["weight"])

    theta = fit.coef.to_numpy()
    gradient = (
        np.array([compute_margin(theta + h) - compute_margin(theta - h) for h in 1e-6 * np.eye(2)])
        / 2e-6
    )
    se = np.sqrt(gradient @ fit.cov @ gradient)
    upper = compute_margin(theta) + special.stdtrit(fit.df_resid, 0.975) * se
    assert_allclose(fit.margins().loc["x", ["se", "upper"]], [se, upper], rtol=1e-6)


def test_model_without_residual_df_keeps_its_errors(data, tmp_path):
    table = data[data["stratum"].isin([0, 1])]
    with pytest.warns(lc.EstimabilityWarning, match="has 3 df"):
        fit = lc.fit(FORMULA, table, survey=DESIGN)
    assert fit.df_resid == 0
    assert fit.summary()[["p", "lower", "upper"]].isna().all(axis=None)
    fit.save(tmp_path / "fit.lc")
    assert_allclose(lc.load(tmp_path / "fit.lc").summary(), fit.summary())
    liberal = lc.fit(
        FORMULA, table, survey=lc.SurveyDesign("weight", "stratum", "unit", df="design")
    )
    assert_allclose(liberal.se, fit.se)
    assert liberal.pvalues.notna().all()
    with pytest.raises(ValueError, match="no residual df"):
        lc.stepwise(FORMULA, table, "p", survey=DESIGN)


def test_joint_test_beyond_design_df_is_nan(data):
    design = lc.SurveyDesign("weight", "stratum", "unit", df="design")
    fit = lc.fit(FORMULA, data[data["stratum"].isin([0, 4])], survey=design)
    with pytest.warns(lc.EstimabilityWarning, match="Too few clusters"):
        assert np.isnan(fit.wald_test().p)


def test_level_within_one_unit_has_no_error(data):
    data.loc[(data["stratum"] == 0) & (data["unit"] == 0), "group"] = "d"
    with pytest.warns(lc.EstimabilityWarning, match="single cluster"):
        fit = lc.fit(FORMULA, data, survey=DESIGN)
    assert fit.se.isna().tolist() == [False, False, False, False, True]


@pytest.mark.parametrize("cluster", ["unit", None])
def test_separated_rows_keep_their_units(data, cluster):
    data.loc[data["group"] == "c", "y"] = 1
    with pytest.warns(lc.SeparationWarning):
        fit = lc.fit(FORMULA, data, survey=lc.SurveyDesign("weight", "stratum", cluster))
    design = lc.SurveyDesign("weight", "stratum", cluster, data["group"] != "c")
    expected = lc.fit(FORMULA, data, survey=design).se
    assert_allclose(fit.se[expected.index], expected, rtol=1e-6)


def test_saved_fit_keeps_results_and_no_rows(data, tmp_path):
    fit = lc.fit(FORMULA, data, survey=DOMAIN_DESIGN)
    assert "28 clusters in 8 strata" in str(fit)
    fit.save(tmp_path / "fit.lc")
    for restored in (lc.load(tmp_path / "fit.lc"), pickle.loads(pickle.dumps(fit))):
        assert (str(restored), restored.design_df) == (str(fit), fit.design_df)
        assert_allclose(restored.drop1(), fit.drop1())
        assert_allclose(restored.predict(data, interval=0.9), fit.predict(data, interval=0.9))
    lc.fit(FORMULA, simulate_sample(0, 20_000), survey=DESIGN).save(tmp_path / "large.lc")
    assert (tmp_path / "large.lc").stat().st_size < 1.1 * (tmp_path / "fit.lc").stat().st_size
    assert not hasattr(lc.fit(FORMULA, data), "design_df")
