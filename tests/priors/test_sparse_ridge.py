"""Ridge fits of factors and sparse columns, against dense fits and explicit penalties."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

import logitcore as lc
from logitcore import _core
from logitcore.inference.penalties.ridge import RidgePenalty
from logitcore.model import Model
from logitcore.priors.ridge import Shrinkage


def make_table(level_counts=(12, 5), row_count=600):
    rng = np.random.default_rng(0)
    g, h = (rng.permutation(row_count) % count for count in level_counts)
    x = rng.standard_normal(row_count)
    y = rng.random(row_count) < special.expit(x + np.sin(g) - 1)
    return pd.DataFrame({"y": y, "x": 5 + 2 * x, "g": pd.Categorical(g), "h": pd.Categorical(h)})


def make_counts(row_count, column_count, outcome_level_count=2):
    """Return skewed word frequencies, and outcomes that depend on them."""
    rng = np.random.default_rng(0)
    rows = np.arange(row_count).repeat(20)
    columns = (column_count * rng.random(len(rows)) ** 2).astype(int)
    X = sparse.csr_array((0.5 + rng.random(len(rows)), (rows, columns)), (row_count, column_count))
    latent = X @ rng.normal(0, 0.5, column_count) + rng.logistic(size=row_count)
    return X, np.digitize(latent, [0, 1][: outcome_level_count - 1])


@pytest.mark.parametrize("k", [2.0, "la"])
@pytest.mark.parametrize(
    "formula",
    [
        "x + g + h",
        "g * x + h",
        "g * h",
        "0 + g + h + x",
        "C(g, contr.treatment(3)) + C(h, contr.sum)",
    ],
)
def test_storage_does_not_change_a_ridge_fit(formula, k, set_storage):
    table, fits = make_table(), []
    for storage in "dense", "compressed":
        set_storage(storage)
        fits.append(lc.fit(f"y ~ {formula}", table, penalty=lc.Ridge(k), link="probit"))
    expected, fit = fits
    np.testing.assert_allclose(fit.summary(), expected.summary(), atol=1e-6)
    np.testing.assert_allclose(fit.drop1(), expected.drop1(), atol=1e-6)
    assert fit.effective_df == pytest.approx(expected.effective_df)
    assert fit.penalized_loglik == pytest.approx(expected.penalized_loglik)


@pytest.mark.parametrize("level_counts", [(60, 7), (300, 280)])
def test_ridge_equals_one_penalised_effect_per_level(level_counts):
    table, k = make_table(level_counts, 900), 0.7
    fit = lc.fit("y ~ g + h", table, penalty=lc.Ridge(k))
    design = pd.get_dummies(table[["g", "h"]].assign(one=1.0), dtype=float).to_numpy()
    precision, theta = np.diag([0] + [k] * sum(level_counts)), np.zeros(design.shape[1])
    for _ in range(7):
        p = special.expit(design @ theta)
        information = design.T * (p * (1 - p)) @ design
        score = design.T @ (table["y"] - p) - precision @ theta
        theta += np.linalg.solve(information + precision, score)
    variances = (design * np.linalg.solve(information + precision, design.T).T).sum(axis=1)

    links = fit.predict(type="link", interval=special.erf(0.5**0.5))
    np.testing.assert_allclose(links["estimate"], design @ theta, atol=1e-5)
    np.testing.assert_allclose((links["upper"] - links["estimate"]) ** 2, variances, rtol=1e-5)
    assert fit.effective_df == pytest.approx(p * (1 - p) @ variances)


def test_ridge_prior_on_a_wide_factor_has_the_mode_of_the_penalty():
    table = make_table((40, 5))
    fit = lc.fit("y ~ g + x", table, penalty=lc.Ridge(3))
    posterior = lc.laplace("y ~ g + x", table, prior=lc.Ridge(3))
    # They differ only in the weak prior on the intercept.
    np.testing.assert_allclose(posterior.summary()["sd"], fit.se, rtol=1e-3)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "cumulative"])
def test_matrix_free_solver_matches_newton_under_the_default_prior(family):
    X, y = make_counts(500, 200, 2 if family == "binomial" else 3)
    model = Model.build(X, y, {"family": family})
    likelihood, penalty = model.likelihood, Shrinkage.from_default_prior(model).precision
    arguments = likelihood.native, penalty.to_native(), likelihood.compute_initial_point()
    serial, parallel = (_core.maximize_matrix_free(*arguments, 5000, count) for count in (1, 3))
    assert serial.status is _core.OptimizeStatus.converged
    np.testing.assert_allclose(serial.point, _core.maximize(*arguments, 1).point, atol=1e-5)
    np.testing.assert_array_equal(serial.point, parallel.point)

    dense = Model.build(X.toarray(), y, {"family": family})
    expected = RidgePenalty(Shrinkage.from_default_prior(dense)).maximize(dense.likelihood)
    np.testing.assert_allclose(
        model.scaling.to_original_scale(serial.point),
        dense.scaling.to_original_scale(expected.point),
        atol=1e-3,
    )


@pytest.mark.parametrize("k", [1e-5, 100])
def test_sparse_fit_matches_the_dense_fit(k):
    X, y = make_counts(400, 500)
    fit, expected = (lc.fit(x, y, penalty=lc.Ridge(k)) for x in (X, X.toarray()))
    assert fit.converged
    np.testing.assert_allclose((fit.coef - expected.coef) / expected.se, 0, atol=1e-5)
    np.testing.assert_allclose(fit.se, expected.se, rtol=1e-3)
    assert fit.aic == pytest.approx(expected.aic)


def test_fit_beyond_the_dense_limit_has_no_covariance(tmp_path):
    X, y = make_counts(1500, 10_500)
    fit = lc.fit(X, y, penalty=lc.Ridge(50))
    residuals = y - fit.predict().to_numpy()
    scales = np.sqrt(((X**2).mean(axis=0) - X.mean(axis=0) ** 2) * 1500 / 1499)
    is_scaled = np.diff(X.tocsc().indptr) > 1  # Other columns have at most two values.
    expected = (residuals @ X)[is_scaled] / (50 * scales[is_scaled] ** 2)
    np.testing.assert_allclose(fit.coef.to_numpy()[1:][is_scaled], expected, atol=1e-3)

    fit.save(tmp_path / "fit")
    for result in pickle.loads(pickle.dumps(fit)), lc.load(tmp_path / "fit"):
        np.testing.assert_allclose(result.predict(X), y - residuals)
        assert result.loglik == fit.loglik
        with pytest.warns(lc.EstimabilityWarning, match="only the coefficients"):
            assert list(result.summary()) == ["coef"]
        for name in "se", "cov", "pvalues", "aic", "effective_df":
            with pytest.raises(lc.DataError, match=r"10,501 x 10,501 matrix \(0\.9 GB\)"):
                getattr(result, name)
    assert "AIC and BIC are unavailable" in " ".join(str(fit).split())
    with pytest.raises(lc.DataError, match=r"limit for Ridge\('hk'\)"):
        lc.fit(X, y, penalty=lc.Ridge("hk"))
