"""What the other methods and functions do with `strata=`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import logitcore as lc

FORMULA = "case ~ C(spontaneous) + induced"


def test_fitted_probabilities_are_conditional_on_each_set(infert):
    fit = lc.fit(FORMULA, infert, strata="stratum")
    links = fit.predict(infert, "link")
    design = np.c_[infert.spontaneous == 1, infert.spontaneous == 2, infert.induced]
    assert_allclose(links, design @ fit.coef)
    assert_allclose(fit.predict(type="link"), links)
    expected = links.groupby(infert["stratum"]).transform(special.softmax)
    assert_allclose(fit.predict(), expected)
    assert_allclose(fit.residuals("response"), infert["case"] - expected)


def test_fitted_counts_add_up_to_each_sets_events(infert):
    fit = lc.fit(FORMULA, infert, strata="parity", weights=1 + infert.index % 3)
    residuals = fit.residuals("response") * (1 + infert.index % 3)
    assert_allclose(residuals.groupby(infert["parity"]).sum(), 0, atol=1e-10)
    assert residuals @ infert["induced"] == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("function", [lc.fit, lc.stepwise, lc.mcmc, lc.laplace])
def test_results_pickle_save_and_load(function, infert, tmp_path):
    result = function(FORMULA, infert, strata="stratum")
    result.save(tmp_path / "result.lc")
    for copy in (pickle.loads(pickle.dumps(result)), lc.load(tmp_path / "result.lc")):
        assert (str(copy), copy.family, copy.event) == (str(result), "conditional", "1")
        assert copy.odds_ratios().equals(result.odds_ratios())
        assert copy.predict(infert, "link", 0.9).equals(result.predict(infert, "link", 0.9))
        with pytest.raises(ValueError, match=r"strata=.*no absolute"):
            copy.predict(infert)


@pytest.mark.parametrize(
    ("function", "call"),
    [
        (lc.fit, lambda x: x.predict(type="class")),
        (lc.fit, lambda x: x.predict(interval=0.9)),
        (lc.fit, lambda x: x.margins()),
        (lc.fit, lambda x: x.residuals()),
        (lc.fit, lambda x: x.influence()),
        (lc.fit, lambda x: x.with_prevalence(0.1)),
        (lc.fit, lambda x: x.parallel_test()),
        (lc.laplace, lambda x: x.predict()),
        (lc.laplace, lambda x: x.predict_draws()),
        (lc.laplace, lambda x: x.margins()),
    ],
)
def test_methods_that_need_independent_rows_are_refused(function, call, infert):
    with pytest.raises(ValueError, match="strata="):
        call(function(FORMULA, infert, strata="stratum"))


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (lc.fit, {"link": "probit"}),
        (lc.fit, {"family": "multinomial"}),
        (lc.fit, {"sampling_weights": "parity"}),
        (lc.fit, {"frequency_weights": np.full(248, 1.5)}),
        (lc.fit, {"cluster": "age"}),
        (lc.fit, {"cov": "HC0"}),
        (lc.fit, {"penalty": "firth"}),
        (lc.fit, {"penalty": lc.Ridge(1)}),
        (lc.laplace, {"prior": lc.Jeffreys()}),
        (lc.laplace, {"prior": lc.Ridge(1)}),
        (lc.rjmcmc, {}),
        (lc.cross_validate, {"methods": ["ml"]}),
    ],
)
def test_undefined_options_are_refused(function, options, infert):
    with pytest.raises(ValueError, match="strata="):
        function(FORMULA, infert, strata="stratum", **options)


def test_models_without_information_are_refused(infert):
    with pytest.raises(lc.DataError, match="none of the 2 sets"):
        lc.fit(FORMULA, infert, strata="case")
    with pytest.raises(lc.DataError, match="no columns"):
        lc.fit("case ~ 1", infert, strata="stratum")
    with pytest.raises(ValueError, match="family must be"):
        lc.fit(FORMULA, infert, family="conditional")
