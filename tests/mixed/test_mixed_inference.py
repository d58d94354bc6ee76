import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import logitcore as lc
from support import expect_keyboard_interrupt, mixed_models, read_data

TABLE = mixed_models.simulate_groups(0, 40, 12, slope_sd=0.7)
CRITICAL_DEVIANCE = stats.chi2.ppf(0.95, 1)


def assert_same_fit(actual, expected):
    names = expected.names
    assert_allclose(actual.summary().loc[names], expected.summary(), rtol=2e-4, atol=1e-5)
    assert_allclose(actual.variance_components, expected.variance_components, atol=1e-4)


@pytest.mark.parametrize("terms", ["(1 | g)", "(x | g) + (1 | item)"])
def test_weights_and_counts_equal_repeated_rows(terms):
    table = TABLE.assign(x=TABLE.x.round())
    expected, keys = lc.fit(f"y ~ x + {terms}", table), ["x", "g", "item"]
    cells = table.groupby([*keys, "y"]).size().reset_index(name="n")
    assert_same_fit(lc.fit(f"y ~ x + {terms}", cells, weights="n"), expected)
    counts = table.groupby(keys).y.agg(y="sum", n="size").reset_index()
    assert_same_fit(lc.fit(f"y ~ x + {terms}", counts, trials="n"), expected)


def test_huge_counts_give_the_variance_of_the_observed_log_odds():
    log_odds = np.random.default_rng(0).normal(-1, 0.8, 50)
    table = pd.DataFrame({"g": range(50), "n": 1e9, "y": np.round(1e9 * special.expit(log_odds))})
    for points in (1, None):
        fit = lc.fit("y ~ (1 | g)", table, trials="n", quadrature_points=points)
        actual = fit.coef.iloc[0], fit.se.iloc[0], fit.variance_components.sd.iloc[0]
        assert_allclose(actual, [log_odds.mean(), log_odds.std() / 50**0.5, log_odds.std()], 1e-4)


def test_fit_does_not_depend_on_units_row_order_threads_or_storage(storage):
    formula = "y ~ x + f + (x | g)"
    expected = lc.fit(formula, TABLE, threads=1)
    shuffled = TABLE.sample(frac=1, random_state=0)
    assert_same_fit(lc.fit(formula, shuffled.assign(g=shuffled.g.map("id {}".format))), expected)
    rescaled = lc.fit(formula, TABLE.assign(x=1e6 * TABLE.x + 2e9))
    assert_allclose(rescaled.loglik, expected.loglik, rtol=1e-10)
    slopes = [x.variance_components.loc[("g", "x")] for x in (rescaled, expected)]
    assert_allclose(1e6 * slopes[0], slopes[1], atol=1e-4)
    large = mixed_models.simulate_groups(0, 500, 40)
    first, second = (lc.fit(formula, large, threads=count) for count in (1, 2))
    pd.testing.assert_frame_equal(first.summary(), second.summary(), check_exact=True)


def test_profile_limits_have_the_critical_deviance():
    table = mixed_models.simulate_groups(1, 15, 10, sd=1.5)
    fit = lc.fit("y ~ x + (1 | g)", table)
    by_row, x = mixed_models.make_row_log_likelihood(table.y, "logit"), table.x.to_numpy()
    estimate = np.append(fit.coef, fit.variance_components.sd)
    limits = [fit.conf_int(method="profile").loc["x"], fit.variance_components.iloc[0, 1:]]
    for index, limit in [(1 + j, limit) for j in range(2) for limit in limits[j]]:

        def compute_value(free, index=index, limit=limit):
            p = np.insert(free, index, limit)
            return mixed_models.integrate_intercepts(by_row, p[0] + p[1] * x, table.g, p[2])

        value, _ = mixed_models.maximize(compute_value, np.delete(estimate, index))
        assert_allclose(2 * (fit.loglik - value), CRITICAL_DEVIANCE, atol=2e-3)


def test_profile_limit_of_a_correlated_effect_has_the_critical_deviance():
    table = mixed_models.simulate_groups(3, 12, 20, slope_sd=1)
    fit = lc.fit("y ~ 1 + (x | g)", table)
    by_row = mixed_models.make_row_log_likelihood(table.y, "logit")
    covariates = np.column_stack([np.ones(len(table)), table.x])
    limit = fit.variance_components.upper["g", "Intercept"]

    def compute_value(p):
        loadings = mixed_models.build_loadings([(table.g, covariates, [[limit, 0], p[1:]])])
        return mixed_models.approximate_laplace(by_row, p[0], loadings)[0]

    value, _ = mixed_models.maximize(compute_value, [fit.coef.iloc[0], 0.1, 1])
    assert_allclose(2 * (fit.loglik - value), CRITICAL_DEVIANCE, atol=2e-3)


def test_intervals_cover_the_true_values():
    replicate_count, covered = 200, []
    for seed in range(replicate_count):
        fit = lc.fit("y ~ x + f + (1 | g)", mixed_models.simulate_groups(seed, 100, 4, sd=1.5))
        limits = np.vstack([fit.conf_int()[:2], fit.variance_components[["lower", "upper"]]])
        covered.append((limits[:, 0] < [-0.8, 0.6, 1.5]) & (limits[:, 1] > [-0.8, 0.6, 1.5]))
    error = np.sqrt(0.95 * 0.05 / replicate_count)
    assert_allclose(np.mean(covered, axis=0), 0.95, atol=3.5 * error)


def test_one_variance_is_tested_against_the_boundary_mixture():
    fixed, intercept = lc.fit("y ~ x", TABLE), lc.fit("y ~ x + (1 | g)", TABLE)
    test = intercept.lr_test(fixed)
    assert_allclose(test.statistic, 2 * (intercept.loglik - fixed.loglik))
    assert_allclose(test.p, stats.chi2.sf(test.statistic, 1) / 2)
    assert_allclose(intercept.drop1().loc["sd(Intercept | g)"], [1, test.statistic, test.p])

    # The smaller model is refitted by the Laplace approximation, which the larger one uses.
    slope = lc.fit("y ~ x + (x | g)", TABLE)
    statistic = 2 * (slope.loglik - lc.fit("y ~ x + (1 | g)", TABLE, quadrature_points=1).loglik)
    expected = [2, statistic, stats.chi2.sf(statistic, [1, 2]).mean()]
    test = slope.lr_test(intercept)
    assert_allclose([test.df, test.statistic, test.p], expected)
    assert_allclose(slope.drop1().loc["sd(x | g)"], expected)


def test_fixed_effects_and_correlations_are_tested_against_the_chi_square():
    larger, uncorrelated = (lc.fit(f"y ~ x + f + (x {bar} g)", TABLE) for bar in ("|", "||"))
    smaller = lc.fit("y ~ x + (x | g)", TABLE)
    for nested, df in [(smaller, 2), (uncorrelated, 1)]:
        statistic, test = 2 * (larger.loglik - nested.loglik), larger.lr_test(nested)
        assert_allclose([test.df, test.p], [df, stats.chi2.sf(statistic, df)])
    assert_allclose(larger.drop1().statistic["f"], 2 * (larger.loglik - smaller.loglik))
    null = lc.fit("y ~ (x | g)", TABLE)
    assert_allclose(larger.lr_test().statistic, 2 * (larger.loglik - null.loglik))
    assert_allclose(larger.aic, 2 * 7 - 2 * larger.loglik)


@pytest.mark.parametrize(
    ("larger", "smaller"),
    [("x", "(1 | g)"), ("x + (1 | g)", "(1 | item)"), ("x + (x || g)", "(x | g)")],
)
def test_models_that_are_not_nested_are_refused(larger, smaller):
    with pytest.raises(ValueError, match="not nested"):
        lc.fit(f"y ~ {larger}", TABLE).lr_test(lc.fit(f"y ~ {smaller}", TABLE))


def test_intraclass_correlation_and_median_odds_ratio_match_their_formulas():
    for link, errors in mixed_models.LATENT_ERRORS.items():
        fit = lc.fit("y ~ x + (1 | g) + (1 | item)", TABLE, link=link)
        variances = fit.variance_components.sd.to_numpy() ** 2
        assert_allclose(fit.intraclass_correlation, variances / (variances.sum() + errors.var()))
    fit = lc.fit("y ~ x + (1 | g)", TABLE)
    expected = np.exp(np.sqrt(2) * special.ndtri(0.75) * fit.variance_components.sd.iloc[0])
    assert_allclose(fit.median_odds_ratio["g"], expected)
    with pytest.raises(AttributeError, match="depends on the covariates"):
        _ = lc.fit("y ~ x + (x | g)", TABLE).intraclass_correlation


def test_boundary_estimates_are_stated_without_a_warning():
    zero = lc.fit("case ~ induced + (1 | stratum)", read_data("infert.csv"))
    assert "is estimated as 0" in " ".join(str(zero).split())
    assert not zero.random_effects["stratum"].any(axis=None)
    assert zero.variance_components.upper.iloc[0] > 0
    # Each group repeats one table, so that the effects vary in a single direction.
    rows = pd.DataFrame({"g": np.arange(8).repeat(3), "x": np.tile([0, 1, 2], 8), "n": 100})
    rows["y"] = np.round(100 * special.expit((rows.g - 3.5) * (0.2 + 0.1 * rows.x)))
    singular = lc.fit("y ~ x + (x | g)", rows, trials="n")
    assert_allclose(singular.random_correlations["g"], 1)
    assert "correlation of 1" in " ".join(str(singular).split())


@pytest.mark.parametrize("outcome", ["y", "rating"])
def test_separation_and_aliasing_give_the_fit_of_the_other_rows(outcome, storage):
    is_separated = (TABLE.rating == 0) & (TABLE.index < 40)
    table = TABLE.assign(rare=1 * is_separated, copy=2 * TABLE.x)
    options = {"family": "binomial" if outcome == "y" else "cumulative"}
    with pytest.warns(lc.SeparationWarning, match="rare"), pytest.warns(lc.AliasWarning):
        fit = lc.fit(f"{outcome} ~ x + copy + rare + (1 | g)", table, **options)
    assert (fit.separated, fit.aliased) == (["rare"], ["copy"])
    expected = lc.fit(f"{outcome} ~ x + (1 | g)", table[~is_separated], **options)
    assert_same_fit(fit, expected)
    limits = [x.conf_int(method="profile").loc["x"] for x in (fit, expected)]
    assert_allclose(*limits, atol=1e-4)
    with pytest.warns(lc.EstimabilityWarning):
        assert np.isnan(fit.margins().se["copy"]).all()


def test_separated_coefficient_has_one_finite_profile_limit():
    table = TABLE.assign(rare=(TABLE.y == 0) & (TABLE.index < 30))
    with pytest.warns(lc.SeparationWarning):
        fit = lc.fit("y ~ x + rare + (1 | g)", table)
    lower, upper = fit.conf_int(method="profile").loc["rare"]
    restricted = lc.fit("y ~ x + (1 | g)", table, offset=upper * table.rare)
    assert lower == -np.inf
    assert_allclose(2 * (fit.loglik - restricted.loglik), CRITICAL_DEVIANCE, atol=2e-3)


def test_default_laplace_fit_warns_of_a_large_bias():
    table = mixed_models.simulate_groups(0, 1200, 2, sd=2.5)
    with pytest.warns(lc.BiasWarning, match="groups of g are too small"):
        fit = lc.fit("y ~ x + (1 | g) + (1 | item)", table)
    exact = lc.fit("y ~ x + (1 | g)", table).variance_components.sd.iloc[0]
    assert fit.variance_components.sd["g"].iloc[0] < 0.85 * exact
    lc.fit("y ~ x + (1 | g) + (1 | item)", table, quadrature_points=1)


def test_an_outlier_sets_neither_the_scale_of_a_slope_nor_its_prior():
    table = mixed_models.simulate_groups(0, 40, 50, slope_sd=0.5)
    table.loc[0, ["x", "y"]] = 9999, 1
    fit, posterior = lc.fit("y ~ x + (x | g)", table), lc.mcmc("y ~ x + (x | g)", table, seed=0)
    _, lower, upper = fit.variance_components.loc[("g", "x")]
    assert lower < posterior.variance_components.sd["g", "x"] < upper


def test_an_unbounded_or_undetermined_variance_is_named():
    with pytest.raises(lc.DataError, match="constant within each level of 'g'"):
        lc.fit("y ~ x + (1 | g)", TABLE.assign(y=TABLE.g % 2))
    determined = TABLE.assign(y=1 * (TABLE.x > TABLE.g / 20))
    with pytest.warns(lc.ConvergenceWarning, match="nearly determined within groups"):
        lc.fit("y ~ x + (1 | g)", determined)
    table = mixed_models.simulate_groups(0, 60, 60).eval("arm = x > 1")
    table["y"] = np.where(table.arm & (table.g % 3 == 0), 1 - table.y, table.y)
    with pytest.warns(lc.EstimabilityWarning, match="flat"):
        lc.fit("y ~ x + (1 | g) + (0 + C(arm) | g)", table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": "firth"}, "penalty= cannot"),
        ({"cluster": "parent"}, "cluster= cannot"),
        ({"cov": "HC0"}, "cov= cannot"),
        ({"sampling_weights": "item"}, "sampling_weights= is not defined"),
        ({"family": "multinomial"}, "binomial family"),
        ({"strata": "parent"}, "strata="),
        ({"quadrature_points": 5}, "single random term"),
        ({"quadrature_points": 0}, "quadrature_points"),
    ],
)
def test_undefined_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        lc.fit("y ~ x + (x | g)", TABLE, **options)


def test_undefined_methods_are_refused():
    fit = lc.fit("y ~ x + (1 | g)", TABLE)
    calls = fit.influence, fit.parallel_test, lambda: fit.with_prevalence(0.1)
    for call in (*calls, lambda: fit.residuals("standardized_pearson")):
        with pytest.raises(ValueError, match="not defined for a model with random effects"):
            call()


def test_large_crossed_factors_are_refused_or_interruptible():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, [2, 8000, 8000], (200_000, 3)), columns=["y", "a", "b"])
    with pytest.raises(lc.DataError, match="5,000 effects"):
        lc.fit("y ~ (1 | a) + (1 | b)", table)
    with expect_keyboard_interrupt():
        lc.fit("y ~ (1 | a) + (1 | b)", table.assign(b=table.b % 3000))
