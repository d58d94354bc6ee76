"""Prior densities, tested through the deterministic Laplace approximation, and their interface."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import logitcore as lc
from logitcore.model import Model
from support import read_data
from support.quadrature import sum_log_likelihood

FORMULA, HEART = "heart ~ age + angina", lc.datasets.heart()
NAMES = ["Intercept", "age", "angina"]
DESIGN = np.column_stack([np.ones(20), HEART["age"], HEART["angina"]])
COV = np.array([[25, -0.2, 1], [-0.2, 0.01, 0], [1, 0, 4]])
MEAN_AGE, SD_AGE = HEART["age"].mean(), HEART["age"].std()


def standardize_coefficients(b):
    return np.array([b[0] + b[1] * MEAN_AGE, b[1] * SD_AGE, b[2]])


# Each prior with its log density on the original scale.
PRIORS = {
    "default": (
        None,
        lambda b: (
            stats.norm.logpdf(standardize_coefficients(b), 0, [10, 2.5, 2.5]).sum() + np.log(SD_AGE)
        ),
    ),
    "scalars": (lc.Normal(0.1, 3), lambda b: stats.norm.logpdf(b, 0.1, 3).sum()),
    "arrays": (
        lc.Normal([1, 0, 2], [5, 0.1, 1]),
        lambda b: stats.norm.logpdf(b, [1, 0, 2], [5, 0.1, 1]).sum(),
    ),
    "dicts": (
        lc.Normal({"angina": 2}, {"angina": 1, "age": 0.1}, intercept=lc.StudentT(3, 5)),
        lambda b: stats.norm.logpdf(b[1:], [0, 2], [0.1, 1]).sum() + stats.t.logpdf(b[0], 3, 0, 5),
    ),
    "labelled covariance": (
        lc.Normal([1, 0, 1], cov=pd.DataFrame(COV, NAMES, NAMES).iloc[::-1, [1, 0, 2]]),
        stats.multivariate_normal([1, 0, 1], COV).logpdf,
    ),
    "standardised t": (
        lc.StudentT([1, 4, 7], 2, location=0.5, standardized=True),
        lambda b: (
            stats.t.logpdf(standardize_coefficients(b), [1, 4, 7], 0.5, 2).sum() + np.log(SD_AGE)
        ),
    ),
}


def compute_hessian(function, point, steps):
    def compute_mixed_partial(a, b):
        corners = [function(point + i * a + j * b) * i * j for i in (-1, 1) for j in (-1, 1)]
        return sum(corners) / (4 * a.sum() * b.sum())

    return np.array([[compute_mixed_partial(a, b) for a in np.diag(steps)] for b in np.diag(steps)])


@pytest.mark.parametrize("name", PRIORS)
def test_laplace_mode_sd_and_evidence_match_scipy(name):
    prior, log_prior = PRIORS[name]

    def compute_loss(b):
        return -sum_log_likelihood(DESIGN @ b, HEART["heart"].to_numpy(), 1) - log_prior(b)

    mode = optimize.minimize(compute_loss, np.zeros(3), jac="3-point", tol=1e-9).x
    precision = compute_hessian(compute_loss, mode, [1e-3, 2e-5, 1e-3])
    posterior = lc.laplace(FORMULA, HEART, prior=prior)
    assert_allclose(posterior.coef, mode, rtol=1e-5)
    assert_allclose(posterior.summary()["sd"] ** 2, np.linalg.inv(precision).diagonal(), rtol=1e-4)
    evidence = -compute_loss(mode) - np.linalg.slogdet(precision / (2 * np.pi))[1] / 2
    assert posterior.log_marginal_likelihood() == pytest.approx(evidence, abs=1e-4)
    assert "approximate" in str(posterior)


@pytest.mark.parametrize(("prior", "penalty"), [(lc.Flat(), None), (lc.Jeffreys(), "firth")])
def test_improper_prior_mode_matches_fit_and_has_no_evidence(prior, penalty):
    posterior = lc.laplace(FORMULA, HEART, prior=prior)
    assert_allclose(posterior.coef, lc.fit(FORMULA, HEART, penalty=penalty).coef, rtol=1e-6)
    with pytest.raises(ValueError, match="proper"):
        posterior.log_marginal_likelihood()


def test_improper_posterior_raises_data_error():
    with pytest.raises(lc.DataError, match=r"improper.*separation in NV"):
        lc.mcmc("HG ~ NV + PI + EH", read_data("endometrial.csv"), prior=lc.Flat())
    for prior in (lc.Flat(), lc.Jeffreys()):
        with pytest.raises(lc.DataError, match=r"improper.*aliased.*twice"):
            lc.mcmc("heart ~ age + twice", HEART.assign(twice=2 * HEART["age"]), prior=prior)


def test_unit_prior_on_raw_framingham_warns():
    data = read_data("framingham.csv").dropna()
    with pytest.warns(lc.PriorWarning, match="Intercept"):
        lc.mcmc("TenYearCHD ~ .", data, prior=lc.Normal(0, 1), seed=0)


def test_prior_conflict_warning_names_the_coefficient():
    wells = lc.datasets.wells().iloc[::8]
    prior = lc.Normal({"arsenic": -1}, {"arsenic": 0.1, "distance": 1}, intercept=lc.Flat())
    with pytest.warns(lc.PriorWarning, match=r"for arsenic\."):
        posterior = lc.mcmc("switch ~ arsenic + distance", wells, prior=prior, seed=0)
    assert "conflicts with the data" in str(posterior)


@pytest.mark.parametrize(
    ("make_prior", "message"),
    [
        (lambda: lc.Normal(0), "either sd or cov"),
        (lambda: lc.Normal(0, -1), "sd must be positive"),
        (lambda: lc.Normal(np.nan, 1), "finite numbers"),
        (lambda: lc.Normal(0, "1"), "finite numbers"),
        (lambda: lc.Normal(0, [1, 2]), "each of 3 coefficients"),
        (lambda: lc.Normal(0, {"age": 1}), "no value for Intercept"),
        (lambda: lc.Normal({"height": 1}, 1), "height"),
        (lambda: lc.Normal(0, cov=np.ones((3, 3))), "positive definite"),
        (lambda: lc.Normal(0, cov=np.eye(2)), "shape"),
        (lambda: lc.Normal(0, 1, intercept=lc.Jeffreys()), "intercept must be"),
        (lambda: lc.StudentT(0, 1), "df must be positive"),
        (lambda: lc.Normal(0, 1, standardized="no"), "standardized must be"),
        (lambda: lc.Normal({"Intercept": 1}, 1, intercept=lc.Flat()), "has another prior"),
        (lambda: lc.Flat, "prior must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_prior_raises_value_error(make_prior, message):
    with pytest.raises(ValueError, match=message):
        lc.mcmc(FORMULA, HEART, prior=make_prior())


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        (lc.Flat(), {"is_independent", "is_scale_mixture"}),
        (lc.Jeffreys(), set()),
        (lc.StudentT(1, 1), {"is_proper", "is_independent", "is_scale_mixture"}),
        (lc.Ridge(1), {"is_proper", "is_independent", "is_scale_mixture"}),
        (lc.Ridge("hk"), {"is_proper", "is_data_dependent", "is_scale_mixture"}),
        (lc.Normal(0, 1, intercept=lc.Flat()), {"is_independent", "is_scale_mixture"}),
        (lc.Normal(0, cov=np.eye(3)), {"is_proper", "is_independent", "is_scale_mixture"}),
        (lc.Normal(0, cov=COV), {"is_proper", "is_scale_mixture"}),
        (lc.Normal(0, 1, intercept=lc.Normal(0, cov=COV)), {"is_proper", "is_scale_mixture"}),
    ],
    ids=lambda value: "" if isinstance(value, set) else repr(value),
)
def test_prior_properties(prior, expected):
    names = ["is_proper", "is_independent", "is_data_dependent", "is_scale_mixture"]
    assert {name for name in names if getattr(prior, name)} == expected


@pytest.mark.parametrize(
    "code",
    [
        "Flat()",
        "Jeffreys()",
        "Ridge('hk')",
        "Ridge(0.5)",
        "Normal([1, 2.5], {'age': 0.1})",
        "Normal(0, 2.5, intercept=Normal(0, 10), standardized=True)",
        "StudentT(3, 2)",
        "StudentT(3, 2, location=0.5, intercept=Flat())",
    ],
)
def test_repr_is_the_constructor_call(code):
    assert repr(eval(code, vars(lc).copy())) == code


def test_repr_abbreviates_a_covariance():
    assert repr(lc.Normal(1, cov=COV)) == "Normal(1, cov=...)"


def test_marginal_tails_match_scipy():
    prior = lc.StudentT([2, 2.5], 1, intercept=lc.Normal(0, 1))
    resolved = prior.resolve(Model.build(FORMULA, HEART, {}))
    expected = [2 * stats.norm.sf(1), 2 * stats.t.sf(2, 2), 2 * stats.t.sf(3, 2.5)]
    assert_allclose(resolved.compute_tail_probabilities(np.array([1.0, 2, 3])), expected)
    assert resolved.has_infinite_variance.tolist() == [False, True, False]
