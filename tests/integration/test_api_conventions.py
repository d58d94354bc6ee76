"""Calling conventions shared with R and statsmodels, and hints for common errors."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import special

import logitcore as lc

WELLS = lc.datasets.wells()[::10]
FORMULA = "switch ~ arsenic + distance"


@pytest.mark.parametrize("function", [lc.fit, lc.stepwise, lc.laplace, lc.mcmc, lc.rjmcmc])
def test_formula_and_data_are_accepted_as_keywords(function):
    seed = {} if function in (lc.fit, lc.stepwise) else {"seed": 1}
    expected = function(FORMULA, WELLS, **seed).coef
    assert_array_equal(function(FORMULA, data=WELLS, **seed).coef, expected)
    assert_array_equal(function(formula=FORMULA, data=WELLS, **seed).coef, expected)


@pytest.mark.parametrize("study", [lc.cross_validate, lc.sample_size_study])
def test_study_accepts_data_keyword(study):
    options = {"methods": ["ml"], "seed": 1, "threads": 1}
    if study is lc.sample_size_study:
        options["halvings"] = 1
    assert study(FORMULA, data=WELLS, **options).auc.equals(study(FORMULA, WELLS, **options).auc)


def test_report_notes_overdispersed_counts():
    rng = np.random.default_rng(0)
    x, trials = rng.normal(size=(200, 1)), np.full(200, 50)
    binomial_counts, overdispersed_counts = (
        rng.binomial(trials, special.expit(x[:, 0] + rng.normal(0, sd, 200))) for sd in (0, 1)
    )
    fit = lc.fit(x, overdispersed_counts, trials=trials)
    p = fit.predict()
    dispersion = ((overdispersed_counts - trials * p) ** 2 / (trials * p * (1 - p))).sum() / 198
    assert f"overdispersed: they vary {dispersion:.1f} times" in repr(fit)
    assert "overdispersed" not in repr(lc.fit(x, binomial_counts, trials=trials))
    assert "overdispersed" not in repr(lc.fit(x, overdispersed_counts, trials=trials, cov="HC1"))


def test_predict_accepts_series_as_row_or_column():
    fit = lc.fit("switch ~ arsenic + association + C(education > 4)", WELLS)
    assert fit.predict(WELLS.iloc[3]).equals(fit.predict(WELLS[3:4]))
    univariate_fit = lc.fit("switch ~ arsenic", WELLS)
    assert_array_equal(
        univariate_fit.predict(WELLS["arsenic"].rename(index=str)), univariate_fit.predict(WELLS)
    )


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (lambda: lc.fit("arsenic > 1 ~ distance", WELLS), r"in I\(\)"),
        (lambda: lc.fit("switch ~ safe well", WELLS), "backticks"),
        (lambda: lc.fit(FORMULA, "wells.csv"), "read_csv"),
        (lambda: lc.rhat(lc.laplace(FORMULA, WELLS)), r"\.draws"),
        (lambda: lc.auc(WELLS["arsenic"], WELLS["switch"] == "yes"), "outcome comes first"),
    ],
)
def test_invalid_call_raises_data_error_with_hint(call, hint):
    with pytest.raises(lc.DataError, match=hint):
        call()
