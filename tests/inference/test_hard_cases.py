"""Ill-conditioned and invalid inputs, against 80-digit fits and exact ranks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from support import read_hard_case, read_hard_cases

pytestmark = pytest.mark.filterwarnings("ignore::logitcore.MissingDataWarning")


def parametrize_cases(*outcomes):
    selected_cases = {
        name: case for name, case in read_hard_cases().items() if case["expect"] in outcomes
    }
    return pytest.mark.parametrize("case", selected_cases.values(), ids=selected_cases)


def fit_case(case, method=lc.fit, **extra_options):
    keywords = ("link", "weights", "trials", "offset")
    options = {name: case[name] for name in keywords if name in case}
    return method(case["formula"], read_hard_case(case["name"]), **options, **extra_options)


@parametrize_cases("fit")
def test_finite_estimate_matches_reference_without_warning(case):
    fit = fit_case(case)
    assert (fit.names, fit.nobs, fit.converged) == (list(case["coef"]), case["nobs"], True)
    assert_allclose(fit.coef, list(case["coef"].values()), rtol=case["rtol"])
    assert_allclose(fit.se, list(case["se"].values()), rtol=case["rtol"])
    assert fit.deviance == pytest.approx(case["deviance"], rel=case["rtol"])


@parametrize_cases("separation")
def test_separation_reports_infinite_columns(case):
    with pytest.warns(lc.SeparationWarning, match='penalty="firth" or mcmc'):
        fit = fit_case(case)
    assert fit.separated == case["terms"]
    assert list(fit.coef.index[~np.isfinite(fit.coef)]) == case["terms"]


@parametrize_cases("aliased")
def test_last_dependent_column_is_aliased(case):
    with pytest.warns(lc.AliasWarning):
        fit = fit_case(case)
    assert (fit.rank, fit.aliased) == (case["rank"], fit.names[-1:])
    assert fit.deviance == pytest.approx(case["deviance"])


@parametrize_cases("error")
def test_invalid_input_raises_data_error_with_column_name(case):
    with pytest.raises(lc.DataError, match=case["mentions"]):
        fit_case(case)


@parametrize_cases("fit", "separation")
def test_profile_intervals_contain_estimate(case):
    for penalty in ["firth"] if case["expect"] == "separation" else ["firth", None]:
        fit = fit_case(case, penalty=penalty)
        limits = fit.conf_int(method="profile")
        assert np.isfinite(limits).all(axis=None)
        assert ((limits["lower"] < fit.coef) & (fit.coef < limits["upper"])).all()


@parametrize_cases("fit", "separation", "aliased")
@pytest.mark.filterwarnings("ignore::logitcore.SeparationWarning", "ignore::logitcore.AliasWarning")
@pytest.mark.filterwarnings("ignore:.*margin:logitcore.EstimabilityWarning")
def test_post_estimation_methods_return_consistent_results(case):
    fit = fit_case(case)
    assert np.square(fit.residuals()).sum() <= fit.deviance + 1e-6
    assert fit.predict().dropna().between(0, 1).all()
    assert_allclose(
        fit.predict(read_hard_case(case["name"])).dropna()[fit.residuals().index],
        fit.predict().dropna(),
        atol=1e-7,
    )
    assert (fit.drop1()["statistic"] >= 0).all()
    assert not np.isinf(fit.margins()).any(axis=None)
    assert fit_case(case, lc.stepwise).aic <= fit.aic + 1e-6
    assert all(name in str(fit) for name in fit.names)
