"""Estimates, standard errors and marginal effects, against the model equations."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import logitcore as lc
from support.polytomous import (
    ALL_SPECS,
    CUMULATIVE,
    MCMC_SPECS,
    add_intercept,
    compute_jacobian,
    parametrize_specs,
    simulate_ordinal,
)

X, y = simulate_ordinal()
DESIGN = add_intercept(X)


def get_parameters_and_steps(fit):
    """Return the parameters and their finite-difference step sizes."""
    table = fit.summary()
    return table["coef"].to_numpy(), 1e-4 * table["se"].to_numpy()


@parametrize_specs(ALL_SPECS)
def test_estimates_and_covariances_match_definitions(spec):
    fit = spec.fit(X, y)
    theta, steps = get_parameters_and_steps(fit)
    p = spec.compute_probabilities(theta, DESIGN)
    assert_allclose(fit.predict(), p, rtol=1e-9)
    assert_allclose(fit.predict(X, type="link"), spec.compute_links(theta, DESIGN), atol=1e-10)
    assert_allclose(fit.predict(type="class"), p.argmax(axis=1))

    level_scores = compute_jacobian(
        lambda t: np.log(spec.compute_probabilities(t, DESIGN)), theta, steps
    )
    scores = level_scores[range(len(y)), y]
    assert_allclose(scores.sum(axis=0) * steps * 1e4, 0, atol=1e-5)
    cov = np.linalg.inv(np.einsum("ik,ika,ikb->ab", p, level_scores, level_scores))
    assert_allclose(fit.cov, cov, rtol=1e-4, atol=1e-8)

    robust = cov @ scores.T @ scores @ cov
    assert_allclose(spec.fit(X, y, cov="HC0").cov, robust, rtol=1e-4, atol=1e-8)
    groups = np.arange(len(y)) % 25
    cluster_scores = pd.DataFrame(scores).groupby(groups).sum().to_numpy()
    clustered = cov @ cluster_scores.T @ cluster_scores @ cov * 25 / 24
    assert_allclose(spec.fit(X, y, cluster=groups, cov="HC0").cov, clustered, rtol=1e-4, atol=1e-8)


@parametrize_specs(ALL_SPECS)
def test_prediction_intervals_match_delta_method(spec):
    fit, z = spec.fit(X, y), special.ndtri(0.95)
    theta, steps = get_parameters_and_steps(fit)
    scales = {
        "link": (lambda t: spec.compute_links(t, DESIGN[:9]), lambda x: x),
        "response": (
            lambda t: special.logit(spec.compute_probabilities(t, DESIGN[:9])),
            special.expit,
        ),
    }
    for prediction_type, (transform, inverse_transform) in scales.items():
        gradient = compute_jacobian(transform, theta, steps)
        standard_error = np.sqrt(np.einsum("ika,ab,ikb->ik", gradient, fit.cov, gradient))
        table = fit.predict(X[:9], prediction_type, interval=0.9)
        assert_allclose(
            table["lower"], inverse_transform(transform(theta) - z * standard_error), rtol=1e-5
        )
        assert_allclose(
            table["upper"], inverse_transform(transform(theta) + z * standard_error), rtol=1e-5
        )


@parametrize_specs(MCMC_SPECS)
def test_marginal_effects_with_interaction_match_finite_differences(spec):
    fit = spec.fit("y ~ age * treated", X.assign(y=y))
    theta, steps = get_parameters_and_steps(fit)

    def compute_mean_probabilities(t, age=X["age"], treated=X["treated"]):
        design = add_intercept(np.column_stack(np.broadcast_arrays(age, treated, age * treated)))
        return spec.compute_probabilities(t, design).mean(axis=0)

    def compute_effects(t):
        slope = (
            compute_mean_probabilities(t, age=X["age"] + 0.01)
            - compute_mean_probabilities(t, age=X["age"] - 0.01)
        ) / 0.02
        return np.append(
            slope,
            compute_mean_probabilities(t, treated=1) - compute_mean_probabilities(t, treated=0),
        )

    gradient, table = compute_jacobian(compute_effects, theta, steps), fit.margins()
    assert list(table.index) == list(itertools.product(["age", "treated"], range(4)))
    assert_allclose(table["effect"], compute_effects(theta), rtol=1e-4)
    assert_allclose(table["se"], np.sqrt(np.diag(gradient @ fit.cov @ gradient.T)), rtol=1e-4)


@parametrize_specs([MCMC_SPECS[0], CUMULATIVE])
def test_deviance_at_profile_limits_equals_critical_value(spec):
    fit = spec.fit(X[["treated"]], y)
    theta, design = get_parameters_and_steps(fit)[0], add_intercept(X["treated"])
    for j, limits in enumerate(fit.conf_int(method="profile").to_numpy()):
        for limit in limits:

            def compute_deviance(free_parameters, j=j, limit=limit):
                return -2 * spec.compute_log_likelihood(
                    np.insert(free_parameters, j, limit), design, y
                )

            with np.errstate(invalid="ignore"):
                minimum = optimize.minimize(
                    compute_deviance, np.delete(theta, j), method="SLSQP", tol=1e-10
                )
            assert minimum.fun - fit.deviance == pytest.approx(3.841459, abs=1e-4)


@parametrize_specs(ALL_SPECS)
def test_drop1_matches_refits(spec):
    fit = spec.fit(X, y)
    for name, row in fit.drop1().iterrows():
        test = fit.lr_test(spec.fit(X.drop(columns=name), y))
        assert tuple(row) == pytest.approx((1 if spec.parallel else 3, test.statistic, test.p))


@parametrize_specs(ALL_SPECS)
def test_weighted_fit_matches_rescaled_permuted_and_repeated_rows(spec):
    rng = np.random.default_rng(1)
    weights = rng.integers(0, 4, len(y))
    rows = rng.permutation(np.repeat(range(len(y)), weights))
    rescaled = X.assign(age=1.7e12 + 3e10 * X["age"], noise=1e-12 * X["noise"])
    weighted = spec.fit(X, y, weights=weights, cov="HC1")
    repeated = spec.fit(rescaled.iloc[rows], y[rows], cov="HC1")
    assert repeated.bic == pytest.approx(weighted.bic)
    assert_allclose(repeated.pvalues[1:], weighted.pvalues[1:], rtol=1e-5)
    assert_allclose(repeated.predict(rescaled), weighted.predict(X), rtol=1e-6)


@parametrize_specs([spec for spec in ALL_SPECS if spec.parallel])
def test_offset_reduces_slope_by_one(spec):
    base_fit, offset_fit = spec.fit(X, y), spec.fit(X, y, offset=X["treated"])
    assert_allclose(offset_fit.coef.loc["treated"], base_fit.coef.loc["treated"] - 1, rtol=1e-7)
    assert_allclose(offset_fit.predict(X, offset=X["treated"]), base_fit.predict(), rtol=1e-7)


def test_odds_ratios_scale_with_per_argument():
    fit = MCMC_SPECS[0].fit(X, y)
    ratios = fit.odds_ratios(per={"age": 10})["odds_ratio"]
    assert ratios["age (2)"] == pytest.approx(np.exp(10 * fit.coef.loc["age", 2]))
    assert ratios["noise (2)"] == pytest.approx(np.exp(fit.coef.loc["noise", 2]))


@parametrize_specs(MCMC_SPECS)
@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_stepwise_finds_best_subset(spec, criterion):
    subsets = [list(c) for size in range(4) for c in itertools.combinations(X, size)]
    best = min((spec.fit(X[subset], y) for subset in subsets), key=lambda f: getattr(f, criterion))
    for direction in ("both", "forward", "exhaustive"):
        selected = lc.stepwise(X, y, criterion, direction=direction, **spec.options)
        assert selected.terms == best.terms
        assert_allclose(selected.predict(X), best.predict(), rtol=1e-6)


@parametrize_specs(MCMC_SPECS)
def test_stepwise_by_p_value_retains_significant_terms(spec):
    selected = lc.stepwise(X, y, "p", **spec.options)
    assert "age" in selected.terms
    assert (selected.pvalues[1:].min(axis=1) < 0.05).all()


def test_confusion_matrix_matches_crosstab():
    p = CUMULATIVE.fit(X, y).predict()
    expected = pd.crosstab(p.idxmax(axis=1), y).reindex(range(4), fill_value=0)
    for result in (lc.confusion(y, p), lc.confusion(y, p.to_numpy())):
        assert_allclose(result.table, expected)
        assert result.accuracy == pytest.approx((p.idxmax(axis=1) == y).mean())
        assert_allclose(result.summary()["sensitivity"], np.diag(expected) / expected.sum())
    assert lc.confusion(y, p, weights=np.full(len(y), 2)).nobs == 2 * len(y)
    with pytest.raises(lc.DataError, match="one column for each level"):
        lc.confusion(y, p.iloc[:, 1:])
