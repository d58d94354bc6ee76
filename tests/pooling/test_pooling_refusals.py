"""The fits that cannot be pooled, and the methods that a pooled fit lacks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from support.survey_sample import impute_sample, simulate_sample

FORMULA = "y ~ x + C(group)"


@pytest.fixture(scope="module")
def tables():
    return impute_sample(0)


@pytest.mark.parametrize(
    ("options", "subject"),
    [
        ({"formula": "y ~ x"}, "terms"),
        ({"formula": FORMULA + " - 1"}, "reference level"),
        ({"formula": "is_adult ~ x + C(group)"}, "outcome"),
        ({"formula": FORMULA + " + (1 | stratum)"}, "random terms"),
        ({"formula": FORMULA + " + offset(x)"}, "offset"),
        ({"link": "probit"}, "link"),
        ({"event": 0}, "event"),
        ({"strata": "stratum"}, "family"),
        ({"penalty": "firth"}, "penalty"),
        ({"cov": "HC0"}, "standard errors"),
        ({"sampling_weights": "weight"}, "weights"),
        ({"frequency_weights": "weight"}, "weights"),
    ],
    ids=str,
)
def test_different_models_are_refused(tables, options, subject):
    fits = lc.fit(FORMULA, tables[0]), lc.fit(data=tables[1], **{"formula": FORMULA} | options)
    with pytest.raises(lc.DataError, match=rf"fits\[1\] differ in their {subject}"):
        lc.pool_fits(fits)


@pytest.mark.parametrize(
    ("labels", "subject"), [({"a": "z"}, "reference level"), ({"c": "b"}, "levels of")]
)
def test_different_levels_are_refused(tables, labels, subject):
    fits = lc.fit(FORMULA, tables[0]), lc.fit(FORMULA, tables[1].replace({"group": labels}))
    with pytest.raises(lc.DataError, match=subject):
        lc.pool_fits(fits)


@pytest.mark.parametrize(
    ("keyword", "columns"),
    [("strata", ["stratum", "unit"]), ("weights", ["unit", "population_size"])],
)
def test_different_sets_and_frequencies_are_refused(tables, keyword, columns):
    table = tables[0].assign(unit=tables[0]["unit"] + 1)
    with pytest.raises(lc.DataError, match=f"differ in their {keyword}"):
        lc.pool_fits(lc.fit(FORMULA, table, **{keyword: column}) for column in columns)


def test_rows_must_be_the_same(tables):
    first, second = (table.head(300) for table in tables[:2])
    fit = lc.fit(FORMULA, first)
    for table in (second.head(299), tables[1][1:301], tables[1][300:], simulate_sample(5, 300)):
        with pytest.raises(lc.DataError, match="rows"):
            lc.pool_fits([fit, lc.fit(FORMULA, table)])
    with pytest.raises(lc.DataError, match="select rows by complete variables"):
        lc.pool_fits(lc.fit(FORMULA, table[table["x"] > 0]) for table in tables)
    expected = lc.pool_fits([fit, lc.fit(FORMULA, second)]).summary()
    for table in (second.sample(frac=1, random_state=0), second.set_axis(range(300, 600))):
        assert_allclose(lc.pool_fits([fit, lc.fit(FORMULA, table)]).summary(), expected)
    imputed_outcome = second.assign(y=np.random.default_rng(0).integers(0, 2, 300))
    assert lc.pool_fits([fit, lc.fit(FORMULA, imputed_outcome)]).nobs == 300


@pytest.mark.parametrize(
    "term",
    [
        "ns(x, 3)",
        "bs(x, 5)",
        "cr(x, 3) - 1",
        "poly(x, 2)",
        "center(x)",
        "scale(x)",
        "I(x > x.median())",
        "C(x > x.mean())",
        "x + offset(center(x))",
    ],
)
def test_constants_learned_from_imputed_values_are_refused(tables, term):
    with pytest.raises(lc.DataError, match="statistics of each imputation"):
        lc.pool_fits(lc.fit(f"y ~ {term}", table) for table in tables)


@pytest.mark.parametrize(
    "term",
    [
        "ns(x, knots=[0], lower_bound=-2, upper_bound=2)",
        "poly(x, 2, raw=True)",
        "x + ns(weight, 3)",
    ],
)
def test_fixed_constants_are_pooled(tables, term):
    fits = [lc.fit(f"y ~ {term}", table) for table in tables]
    expected = np.mean([fit.predict(tables[0], "link") for fit in fits], axis=0)
    assert_allclose(lc.pool_fits(fits).predict(tables[0], "link"), expected, atol=1e-12)


def test_separated_and_aliased_fits_are_refused(tables):
    fit, table = lc.fit(FORMULA, tables[0]), tables[1]
    with pytest.warns(lc.SeparationWarning):
        separated = lc.fit(FORMULA, table.assign(y=table["y"] | (table["group"] == "c")))
    with pytest.warns(lc.AliasWarning):
        aliased = lc.fit(FORMULA, table.assign(x=1))
    for other, message in ((separated, "separation"), (aliased, "aliasing")):
        with pytest.raises(lc.DataError, match=rf"fits\[1\].*{message}"):
            lc.pool_fits([fit, other])


def test_stepwise_selections_must_agree(tables):
    fits = [lc.stepwise("y ~ x + weight", tables[0], "bic", keep=keep) for keep in ("x", "weight")]
    with pytest.raises(lc.DataError, match="Stepwise selection differs"):
        lc.pool_fits(fits)
    assert "terms were selected" in str(lc.pool_fits([fits[0], lc.fit("y ~ x", tables[1])]))


def test_other_results_are_refused(tables):
    fit = lc.fit(FORMULA, tables[0])
    for options in (
        {"penalty": lc.Ridge(1)},
        {"penalty": lc.Lasso(0.01)},
        {"bounds": {"x": (0, 9)}},
    ):
        with pytest.raises(ValueError, match="bounds or a shrinkage penalty"):
            lc.pool_fits([lc.fit(FORMULA, table, **options) for table in tables[:2]])
    for fits in (fit, [fit], [fit, lc.laplace(FORMULA, tables[1])], [lc.pool_fits([fit, fit])] * 2):
        with pytest.raises(ValueError, match="must"):
            lc.pool_fits(fits)


def test_methods_that_need_a_likelihood_or_rows_refuse(tables):
    pooled = lc.pool_fits({k: lc.fit(FORMULA, table) for k, table in enumerate(tables)})
    for name in (
        "loglik",
        "deviance",
        "null_deviance",
        "aic",
        "pseudo_r2",
        "lr_test",
        "predict",
        "residuals",
        "influence",
        "vif",
    ):
        with pytest.raises(ValueError, match="pooled fit"):
            getattr(pooled, name)()
    with pytest.raises(ValueError, match="pooled fit"):
        pooled.odds_ratios(method="profile")
