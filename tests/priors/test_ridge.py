"""Ridge fits and priors against NumPy and SciPy."""

import pickle

import numpy as np
import pytest
from scipy import optimize, special

import logitcore as lc

RULES = ["hk", "la", "fa"]
INVERSE_LINKS = {
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
}


def make_collinear_data(seed, row_count=80):
    """Return three correlated columns with different scales, a binary column, and outcomes."""
    rng = np.random.default_rng(seed)
    z = 0.4 * rng.standard_normal((row_count, 3)) + rng.standard_normal((row_count, 1))
    X = np.column_stack([z * [1, 30, 0.01] + [0, 200, -3], rng.random(row_count) < 0.3])
    return X, (rng.random(row_count) < special.expit(0.4 * z.sum(axis=1) - 0.5)).astype(int)


def standardize_design(X):
    """Return the design, and the matrix that maps its coefficients to the original scale."""
    is_binary = np.isin(X, (0, 1)).all(axis=0)
    centre = np.where(is_binary, 0, X.mean(axis=0))
    scale = np.where(is_binary, 1, X.std(axis=0, ddof=1))
    to_original_scale = np.diag([1, *1 / scale])
    to_original_scale[0, 1:] = -centre / scale
    return np.column_stack([np.ones(len(X)), (X - centre) / scale]), to_original_scale


def solve_penalized_score(design, y, precision, link="logit"):
    """Return the root of the penalised score, and the expected information there."""

    def evaluate_link(theta):
        eta = design @ theta
        p = INVERSE_LINKS[link](eta)
        slope = {
            "logit": p * (1 - p),
            "probit": np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi),
            "cloglog": np.exp(eta - np.exp(eta)),
        }[link]
        return p, slope, slope / (p * (1 - p))

    def compute_score(theta):
        p, _, ratio = evaluate_link(theta)
        return design.T @ ((y - p) * ratio) - precision @ theta

    theta = optimize.root(compute_score, np.zeros(design.shape[1]), tol=1e-13).x
    assert np.abs(compute_score(theta)).max() < 1e-7
    _, slope, ratio = evaluate_link(theta)
    return theta, design.T * (slope * ratio) @ design


def compute_rule_precision(design, y, rule):
    """Return the constants and the precision matrix, which is 0 for the intercept."""
    size = design.shape[1]
    pilot, _ = solve_penalized_score(design, y, np.diag([1 / 10**2] + [1 / 2.5**2] * (size - 1)))
    p = special.expit(design @ pilot)
    weights = p * (1 - p)
    centred = design[:, 1:] - np.average(design[:, 1:], axis=0, weights=weights)
    eigenvalues, eigenvectors = np.linalg.eigh(centred.T * weights @ centred)
    alpha = eigenvectors.T @ pilot[1:]
    constants = {
        "hk": 1 / alpha**2,
        "la": 1 / (eigenvalues * alpha**2),
        "fa": np.full(
            size - 1, np.sqrt(eigenvalues[0] ** 2 / 4 + 6 * eigenvalues[0]) - eigenvalues[0] / 2
        ),
    }[rule].clip(1e-6, 1e6)
    precision = np.zeros((size, size))
    precision[1:, 1:] = eigenvectors * constants @ eigenvectors.T
    return constants, precision


@pytest.mark.parametrize("link", INVERSE_LINKS)
@pytest.mark.parametrize("k", [0.01, 3, 500])
def test_fixed_constant_matches_independent_solver(k, link):
    X, y = make_collinear_data(0)
    design, to_original_scale = standardize_design(X)
    precision = np.diag([0, k, k, k, k])
    theta, information = solve_penalized_score(design, y, precision, link)
    covariance = np.linalg.inv(information + precision)

    fit = lc.fit(X, y, penalty=lc.Ridge(k), link=link)
    np.testing.assert_allclose(fit.coef, to_original_scale @ theta, rtol=1e-7)
    np.testing.assert_allclose(
        fit.cov, to_original_scale @ covariance @ to_original_scale.T, rtol=1e-5
    )
    p = INVERSE_LINKS[link](design @ theta)
    loglik, df = np.log(np.where(y, p, 1 - p)).sum(), np.trace(covariance @ information)
    assert fit.loglik == pytest.approx(loglik)
    assert fit.penalized_loglik == pytest.approx(loglik - theta @ precision @ theta / 2)
    assert fit.aic == pytest.approx(2 * df - 2 * loglik)
    assert fit.influence()["leverage"].sum() == pytest.approx(df)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rule", RULES)
def test_each_rule_matches_numpy(rule, seed):
    X, y = make_collinear_data(seed)
    design, to_original_scale = standardize_design(X)
    constants, precision = compute_rule_precision(design, y, rule)
    fit = lc.fit(X, y, penalty=lc.Ridge(rule))
    np.testing.assert_allclose(fit.ridge_constants, constants, rtol=1e-5)
    np.testing.assert_allclose(
        fit.coef, to_original_scale @ solve_penalized_score(design, y, precision)[0], rtol=1e-5
    )


@pytest.mark.parametrize("sampler", ["gibbs", "auto", "walk"])
@pytest.mark.parametrize("k", [*RULES, 2.0])
def test_posterior_means_match_importance_sampling(k, sampler):
    X, y = make_collinear_data(1, row_count=40)
    design, to_original_scale = standardize_design(X)
    precision = compute_rule_precision(design, y, k)[1] if k in RULES else k * np.eye(5)
    precision[0, 0] = 1 / 10**2
    mode, information = solve_penalized_score(design, y, precision)
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((40_000, 5))
    points = mode + 1.3 * noise @ np.linalg.inv(np.linalg.cholesky(information + precision))
    log_weights = -np.logaddexp(0, (1 - 2 * y) * (points @ design.T)).sum(axis=1)
    log_weights += ((noise**2).sum(axis=1) - (points @ precision * points).sum(axis=1)) / 2
    weights, values = special.softmax(log_weights), points @ to_original_scale.T
    mean = weights @ values
    error = np.sqrt(weights**2 @ (values - mean) ** 2)

    iters = 40_000 if sampler == "walk" else 2500
    table = lc.mcmc(X, y, iters, prior=lc.Ridge(k), sampler=sampler, seed=1).summary()
    assert (abs(table["mean"] - mean) < 4.5 * np.hypot(table["mcse"], error)).all()


@pytest.mark.parametrize("k", [*RULES, 1.5])
def test_weights_equal_repeated_rows(k):
    X, y = make_collinear_data(2, row_count=30)
    weights = np.arange(30) % 3 + 1
    weighted = lc.fit(X, y, penalty=lc.Ridge(k), weights=weights)
    repeated = lc.fit(X.repeat(weights, axis=0), y.repeat(weights), penalty=lc.Ridge(k))
    np.testing.assert_allclose(weighted.summary(), repeated.summary(), rtol=1e-6)


@pytest.mark.parametrize("k", [*RULES, 1e-6, 1.0])
def test_separation_aliasing_and_wide_tables_have_finite_estimates(k):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((12, 20))
    X[:, 1], X[:, 2] = X[:, 0], 7
    fit = lc.fit(X, X[:, 0] > 0, penalty=lc.Ridge(k))
    assert fit.converged
    assert np.isfinite(fit.summary()).all(axis=None)
    assert fit.coef["x0"] == pytest.approx(fit.coef["x1"], rel=1e-5)
    assert fit.coef["x2"] == pytest.approx(0, abs=1e-7)


def test_without_an_intercept_every_coefficient_is_shrunk():
    X, y = make_collinear_data(0)
    assert (
        lc.fit(X, y, penalty=lc.Ridge(1e9), intercept=False).predict().sub(0.5).abs().max() < 1e-3
    )


@pytest.mark.parametrize("k", [*RULES, 1.0])
def test_intercept_only_model_is_not_shrunk(k):
    fit = lc.fit("heart ~ 1", lc.datasets.heart(), penalty=lc.Ridge(k))
    assert fit.coef.iloc[0] == pytest.approx(special.logit(0.3))
    assert "Penalty" in str(fit)


def test_profile_limits_and_tests_use_the_penalty():
    X, y = make_collinear_data(0)
    design, _ = standardize_design(X)
    fit = lc.fit(X, y, penalty=lc.Ridge(3))

    def compute_lr_statistic(last_coefficient):
        def compute_loss(other_coefficients):
            theta = np.append(other_coefficients, last_coefficient)
            return (
                np.logaddexp(0, (1 - 2 * y) * (design @ theta)).sum() + 1.5 * theta[1:] @ theta[1:]
            )

        return 2 * (optimize.minimize(compute_loss, np.zeros(4)).fun + fit.penalized_loglik)

    for limit in fit.conf_int(method="profile").loc["x3"]:
        assert compute_lr_statistic(limit) == pytest.approx(special.ndtri(0.975) ** 2, abs=1e-6)
    assert fit.drop1().loc["x3", "statistic"] == pytest.approx(compute_lr_statistic(0), abs=1e-6)


def test_report_describes_ridge_standard_errors():
    fit = pickle.loads(pickle.dumps(lc.fit(*make_collinear_data(0), penalty=lc.Ridge("hk"))))
    text = " ".join(str(fit).split())
    assert "Ridge('hk')" in text
    assert "not sampling errors" in text
    assert "Firth" not in text


def test_only_a_fixed_constant_has_a_marginal_likelihood():
    X, y = make_collinear_data(0)
    with pytest.raises(ValueError, match="from the data"):
        lc.laplace(X, y, prior=lc.Ridge("fa")).log_marginal_likelihood()
    normal = lc.Normal(0, 0.5, intercept=lc.Normal(0, 10), standardized=True)
    ridge_evidence, normal_evidence = (
        lc.laplace(X, y, prior=p).log_marginal_likelihood() for p in (lc.Ridge(4), normal)
    )
    assert ridge_evidence == pytest.approx(normal_evidence)


@pytest.mark.parametrize("k", [0, -1, np.inf, np.nan, True, None, "HK", [1, 2]])
def test_invalid_constant_raises_value_error(k):
    with pytest.raises(ValueError, match="ridge"):
        lc.Ridge(k)
