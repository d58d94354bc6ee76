"""Invariance of the estimates under transformations of the data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import logitcore as lc
from logitcore.model.links import LINK_NAMES

pytestmark = [
    pytest.mark.parametrize("link", LINK_NAMES),
    pytest.mark.parametrize("penalty", [None, "firth"]),
]


@pytest.fixture(params=range(2))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def sample(rng):
    X = np.column_stack([rng.normal(size=(150, 3)), rng.random(150) < 0.4])
    return X, (rng.random(150) < special.expit(X @ [1, -0.5, 0, 0.7] - 0.4)).astype(int)


def assert_same_fit(fit, other, order=slice(None), scale=1, is_robust=False):
    assert_allclose(other.coef * scale, fit.coef.iloc[order], rtol=1e-6)
    assert_allclose(other.se * np.abs(scale), fit.se.iloc[order], rtol=1e-6)
    get_test = lc.Fit.wald_test if is_robust else lc.Fit.lr_test
    assert get_test(other).statistic == pytest.approx(get_test(fit).statistic)


def test_fit_is_equivariant_to_column_scale(sample, rng, link, penalty):
    X, y = sample
    scale = 10.0 ** rng.integers(-100, 100, 4) * rng.choice([-1, 1], 4)
    fit, other = (lc.fit(Z, y, link=link, penalty=penalty) for Z in (X, X * scale))
    assert_same_fit(fit, other, scale=np.r_[1, scale])
    assert_allclose(other.predict(X * scale, interval=0.9), fit.predict(X, interval=0.9), rtol=1e-6)


def test_fit_is_invariant_to_column_shift(sample, link, penalty):
    X, y = sample
    shifted = X + np.array([1e6, -2000, 0.5, 1e9])
    fit, other = (lc.fit(Z, y, link=link, penalty=penalty) for Z in (X, shifted))
    assert_allclose(other.summary()[1:], fit.summary()[1:], rtol=1e-6)
    assert_allclose(other.predict(shifted, interval=0.9), fit.predict(interval=0.9), rtol=1e-5)


def test_fit_is_invariant_to_row_and_column_order(sample, rng, link, penalty):
    X, y = sample
    rows, columns = rng.permutation(len(y)), rng.permutation(4)
    other = lc.fit(X[rows][:, columns], y[rows], link=link, penalty=penalty)
    assert_same_fit(lc.fit(X, y, link=link, penalty=penalty), other, np.r_[0, columns + 1])


def test_frequency_weights_match_repeated_rows(sample, rng, link, penalty):
    X, y = sample
    weights = rng.integers(0, 4, len(y))
    rows = np.repeat(range(len(y)), weights)
    for cov in [None] if penalty else [None, "HC0", "HC1", "HC2", "HC3"]:
        fit = lc.fit(X[rows], y[rows], link=link, penalty=penalty, cov=cov)
        other = lc.fit(X, y, weights=weights, link=link, penalty=penalty, cov=cov)
        assert_same_fit(fit, other, is_robust=cov is not None)
    assert_allclose([other.deviance, other.aic, other.bic], [fit.deviance, fit.aic, fit.bic])
    for method in (lc.Fit.margins, lc.Fit.pseudo_r2, lc.Fit.vif, lc.Fit.drop1):
        assert_allclose(method(other), method(fit), rtol=1e-5)
    assert_allclose(other.influence().loc[rows], fit.influence(), rtol=1e-5)


def test_binomial_counts_match_expanded_rows(sample, rng, link, penalty):
    X, _ = sample
    trials = rng.integers(1, 6, len(X))
    successes = rng.binomial(trials, special.expit(X[:, 0]))
    y = np.concatenate([np.arange(n) < k for n, k in zip(trials, successes, strict=True)])
    fit = lc.fit(np.repeat(X, trials, axis=0), y, link=link, penalty=penalty)
    other = lc.fit(X, successes, trials=trials, link=link, penalty=penalty)
    assert_same_fit(fit, other)
    for method in (lc.Fit.margins, lc.Fit.pseudo_r2, lc.Fit.drop1):
        assert_allclose(method(other), method(fit), rtol=1e-5)


def test_linear_offset_shifts_coefficients(sample, link, penalty):
    X, y = sample
    fit = lc.fit(X, y, link=link, penalty=penalty)
    other = lc.fit(X, y, offset=30 + 5 * X[:, 0], link=link, penalty=penalty)
    assert_allclose(other.coef + np.array([30, 5, 0, 0, 0]), fit.coef, rtol=1e-6)
    assert_allclose(other.se, fit.se, rtol=1e-6)


def test_reference_gradient_is_zero_at_estimate(sample, link, penalty):
    X, y = sample
    inverse_link = {"logit": special.expit, "probit": special.ndtr}.get(
        link, lambda eta: -np.expm1(-np.exp(eta))
    )
    fit = lc.fit(X, y, link=link, penalty=penalty, intercept=False)

    def compute_information(beta):
        eta = X @ beta
        slope = (inverse_link(eta + 1e-4) - inverse_link(eta - 1e-4)) / 2e-4
        return X.T * (slope**2 / (inverse_link(eta) * (1 - inverse_link(eta)) + 1e-300)) @ X

    def compute_objective(beta):
        p = inverse_link(X @ beta)
        value = np.log(np.where(y, p, 1 - p)).sum()
        return value + np.linalg.slogdet(compute_information(beta))[1] / 2 if penalty else value

    beta = fit.coef.to_numpy()
    gradient = [
        (compute_objective(beta + h) - compute_objective(beta - h)) / 2e-4 for h in 1e-4 * np.eye(4)
    ]
    assert_allclose(gradient, 0, atol=1e-5)
    assert_allclose(fit.cov @ compute_information(beta), np.eye(4), atol=1e-6)
    assert compute_objective(beta) == pytest.approx(fit.penalized_loglik if penalty else fit.loglik)
