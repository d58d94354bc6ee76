"""CR2 standard errors and Satterthwaite tests, against clubSandwich and dense-matrix formulas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import logitcore as lc
from logitcore.inference import degrees_of_freedom
from support import read_data, read_reference
from support.polytomous import (
    ALL_SPECS,
    add_intercept,
    compute_jacobian,
    parametrize_specs,
    simulate_ordinal,
)

ENTRIES = read_reference("cluster")


def simulate_clusters(rng, cluster_count, exposed_count, cluster_size=40):
    cluster = np.repeat(np.arange(cluster_count), cluster_size)
    y = rng.normal(0, 0.5, cluster_count)[cluster] + rng.logistic(size=len(cluster)) > 0
    return (cluster < exposed_count)[:, None] * 1.0, y, cluster


class DenseCr2:
    """CR2 of a least-squares problem, computed with dense n x n matrices."""

    def __init__(self, design, residuals, cluster):
        bread = np.linalg.inv(design.T @ design)
        annihilator = np.eye(len(design)) - design @ bread @ design.T
        scores, self.loadings = [], []
        for label in np.unique(cluster):
            rows = cluster == label
            values, vectors = np.linalg.eigh(annihilator[np.ix_(rows, rows)])
            inverse_roots = np.where(values > 1e-9, values, np.inf) ** -0.5
            adjusted = vectors * inverse_roots @ vectors.T @ design[rows] @ bread
            scores.append(residuals[rows] @ adjusted)
            self.loadings.append(annihilator[:, rows] @ adjusted)
        self.cov = np.transpose(scores) @ scores
        self.bread = bread

    @classmethod
    def from_logit(cls, fit, design, y, cluster):
        p = special.expit(design @ fit.coef)
        sd = np.sqrt(p * (1 - p))
        return cls(design * sd[:, None], np.asarray(y - p) / sd, np.asarray(cluster))

    def compute_hotelling_df(self, contrasts):
        contrasts = np.atleast_2d(contrasts)
        whitening = np.linalg.inv(np.linalg.cholesky(contrasts @ self.bread @ contrasts.T))
        loadings = np.array(self.loadings) @ (whitening @ contrasts).T
        products = np.einsum("gis,hit->ghst", loadings, loadings)
        variance = np.einsum("ghst,ghts", products, products)
        variance += np.einsum("ghss,ghtt", products, products)
        return len(contrasts) * (len(contrasts) + 1) / variance


@pytest.mark.parametrize("entry", ENTRIES.values(), ids=ENTRIES)
def test_cluster_robust_errors_match_clubsandwich(entry):
    fit = lc.fit(entry["formula"], read_data(entry["data"]), **entry["options"])
    expected = pd.DataFrame(entry["values"]["cr2_pearson"])
    assert_allclose(fit.summary().loc[expected.index, expected.columns], expected, rtol=1e-6)
    cr1_fit = lc.fit(entry["formula"], read_data(entry["data"]), cov="HC0", **entry["options"])
    assert_allclose(cr1_fit.se[expected.index], pd.Series(entry["values"]["cr1"]["se"]), rtol=1e-6)


@pytest.mark.parametrize("cluster_count", [7, 25, 150])
def test_wald_tests_and_intervals_match_dense_formulas(cohort, cluster_count):
    cluster = (cluster_count * np.random.default_rng(0).random(500) ** 2).astype(int)
    fit = lc.fit("y ~ age + dose + site", cohort, cluster=cluster)
    design = np.c_[
        add_intercept(cohort[["age", "dose"]]), pd.get_dummies(cohort["site"])[["b", "c"]]
    ]
    dense = DenseCr2.from_logit(fit, design, cohort["y"], cluster)
    assert_allclose(fit.cov, dense.cov, rtol=1e-7)
    df = [dense.compute_hotelling_df(basis_vector) for basis_vector in np.eye(5)]
    assert_allclose(fit.summary()["df"], df, rtol=1e-7)
    assert_allclose(fit.conf_int(0.9)["upper"], fit.coef + stats.t.ppf(0.95, df) * fit.se)

    for contrasts in (np.eye(5)[3:], np.array([[0, 0, 1, 1, -1]]), np.eye(5)[1:]):
        contrast_count, estimates = len(contrasts), contrasts @ fit.coef
        hotelling_df = dense.compute_hotelling_df(contrasts)
        chi_square = estimates @ np.linalg.solve(contrasts @ dense.cov @ contrasts.T, estimates)
        test = fit.wald_test(contrasts)
        assert test.denominator_df == pytest.approx(hotelling_df - contrast_count + 1)
        if test.denominator_df > 0:
            statistic = chi_square / contrast_count * test.denominator_df / hotelling_df
            assert test.p == pytest.approx(
                stats.f.sf(statistic, contrast_count, test.denominator_df)
            )
    assert fit.drop1().loc["site", "p"] == pytest.approx(fit.wald_test("site").p)
    assert fit.drop1().loc["age", "p"] == pytest.approx(fit.pvalues["age"])


@parametrize_specs(ALL_SPECS)
def test_polytomous_families_match_dense_formulas(spec):
    X, y = simulate_ordinal(row_count=200, level_count=3)
    cluster, design = np.arange(200) % 40 // 3, add_intercept(X)
    fit = spec.fit(X, y, cluster=cluster)
    theta = fit.summary()["coef"].to_numpy()
    p = spec.compute_probabilities(theta, design)
    derivatives = compute_jacobian(
        lambda t: spec.compute_probabilities(t, design), theta, np.full(len(theta), 1e-6)
    )
    whitened = (derivatives / np.sqrt(p)[..., None]).reshape(600, -1)
    dense = DenseCr2(whitened, ((np.eye(3)[y] - p) / np.sqrt(p)).ravel(), cluster.repeat(3))
    assert_allclose(fit.cov, dense.cov, rtol=1e-4, atol=1e-8)
    df = [dense.compute_hotelling_df(basis_vector) for basis_vector in np.eye(len(theta))]
    assert_allclose(fit.summary()["df"], df, rtol=1e-5)


def test_approximate_df_is_accurate_and_invariant_to_reference_level(cohort, monkeypatch):
    def compute_df(reference_level):
        formula = f"y ~ dose + C(age // 10, contr.treatment({reference_level}))"
        return lc.fit(formula, cohort, cluster="clinic").drop1()["denominator_df"].iloc[1]

    exact = compute_df(3)
    monkeypatch.setattr(degrees_of_freedom, "_MAX_JOINT_OPERATIONS", 0)
    assert compute_df(3) == pytest.approx(exact, rel=0.01)
    assert compute_df(3) == pytest.approx(compute_df(5))


@pytest.mark.parametrize("is_weighted", [False, True])
def test_type_i_error_is_nominal_with_six_clusters(is_weighted):
    rng, replicate_count, rejection_count = np.random.default_rng(0), 600, 0
    for _ in range(replicate_count):
        X, y, cluster = simulate_clusters(rng, 6, 3)
        weights = rng.lognormal(0, 0.7, len(y)) if is_weighted else None
        rejection_count += (
            lc.fit(X, y, cluster=cluster, sampling_weights=weights).pvalues["x0"] < 0.05
        )
    assert abs(rejection_count / replicate_count - 0.05) < 3.5 * np.sqrt(
        0.05 * 0.95 / replicate_count
    )


@pytest.mark.parametrize("cov", [None, "HC0"])
@pytest.mark.parametrize("cluster_count", [2, 50])
def test_single_exposed_cluster_gives_nan_standard_error(cluster_count, cov):
    X, y, cluster = simulate_clusters(np.random.default_rng(0), cluster_count, 1)
    with pytest.warns(lc.EstimabilityWarning, match="single cluster determines.* x0"):
        fit = lc.fit(X, y, cluster=cluster, cov=cov)
    assert fit.summary().loc["x0"].drop("coef").isna().all()
    assert np.isnan(fit.se["Intercept"]) == (cluster_count == 2)
    limits = fit.predict(np.array([[0.0], [1.0]]), interval=0.95)["lower"]
    assert limits.isna().tolist() == [cluster_count == 2, True]
    for get_p_value in (
        lambda: fit.wald_test("x0").p,
        lambda: fit.margins()["p"],
        lambda: fit.drop1()["p"],
    ):
        with pytest.warns(lc.EstimabilityWarning):
            assert np.isnan(get_p_value()).all()


def test_within_cluster_slope_has_standard_error_with_cluster_intercepts(cohort):
    with pytest.warns(lc.EstimabilityWarning):
        fit = lc.fit("y ~ age + C(clinic)", cohort, cluster="clinic")
    design = np.c_[
        add_intercept(cohort[["age"]]), pd.get_dummies(cohort["clinic"], drop_first=True)
    ]
    dense = DenseCr2.from_logit(fit, design, cohort["y"], cohort["clinic"])
    assert fit.se.dropna().to_dict() == {"age": pytest.approx(np.sqrt(dense.cov[1, 1]))}
    assert fit.summary().loc["age", "df"] == pytest.approx(
        dense.compute_hotelling_df(np.eye(26)[1])
    )
    with pytest.warns(lc.EstimabilityWarning):
        assert fit.margins()["se"].dropna().index.tolist() == ["age"]


def test_saturated_binomial_row_gives_nan_robust_standard_error():
    table = pd.DataFrame({"g": list("aaab"), "y": [10, 14, 20, 30], "n": 50})
    with pytest.warns(lc.EstimabilityWarning, match="single row"):
        assert lc.fit("y ~ g", table, trials="n", cov="HC0").se.isna().tolist() == [False, True]


@pytest.mark.filterwarnings("ignore::logitcore.SeparationWarning", "ignore::logitcore.AliasWarning")
def test_separated_rows_and_aliased_columns_do_not_change_estimates(cohort):
    table = cohort.assign(rare=1 * ((cohort["clinic"] == 3) & (cohort["y"] == 1)))
    fit = lc.fit("y ~ age + dose + rare + I(2 * dose)", table, cluster="clinic")
    expected = lc.fit("y ~ age + dose", table[table["rare"] == 0], cluster="clinic")
    assert_allclose(fit.summary()[:3], expected.summary(), rtol=1e-6)
    separated = lc.fit("I(dose > 0) ~ dose", table, cluster="clinic")
    assert separated.summary()["p"].isna().all()


def test_frequency_weights_match_repeated_rows(cohort):
    weights = np.random.default_rng(0).integers(0, 4, 500)
    weighted = lc.fit("y ~ age + site", cohort, cluster="clinic", weights=weights, link="probit")
    repeated = cohort.iloc[np.arange(500).repeat(weights)]
    expected = lc.fit("y ~ age + site", repeated, cluster="clinic", link="probit")
    assert_allclose(weighted.summary(), expected.summary(), rtol=1e-6)
    assert_allclose(weighted.margins(), expected.margins(), rtol=1e-6)


def test_loaded_fit_preserves_degrees_of_freedom(cohort, tmp_path):
    fit = lc.fit("y ~ age + dose + site", cohort, cluster="clinic")
    fit.save(tmp_path / "fit.lc")
    loaded = lc.load(tmp_path / "fit.lc")
    for call in (lc.Fit.summary, lc.Fit.drop1, lambda f: f.predict(cohort, interval=0.9)):
        assert_allclose(call(loaded), call(fit))
    assert loaded.wald_test().p == pytest.approx(fit.wald_test().p)
    exact, approximate = (f.wald_test({"age": 1, "dose": 1}).denominator_df for f in (fit, loaded))
    assert exact / 2 < approximate <= exact


@pytest.mark.filterwarnings(
    "ignore::logitcore.AliasWarning",
    "ignore::logitcore.SeparationWarning",
    "ignore::logitcore.EstimabilityWarning",
)
def test_loaded_fit_preserves_wald_tests_of_estimable_contrasts(cohort, tmp_path):
    table = cohort.assign(y=cohort["y"] * (cohort["site"] != "a"))
    fit = lc.fit("y ~ site + age + dose + I(age + dose)", table, cluster="clinic")
    fit.save(tmp_path / "fit.lc")
    for call in (
        lambda f: f.wald_test().p,
        lambda f: f.wald_test({"site[T.b]": 1, "site[T.c]": -1}).p,
    ):
        assert call(lc.load(tmp_path / "fit.lc")) == pytest.approx(call(fit))
    assert fit.predict(table[table["site"] == "b"], interval=0.9).notna().all(axis=None)


@pytest.mark.parametrize("reference_level", "ab")
def test_prediction_df_is_invariant_to_reference_level(reference_level):
    cluster = np.arange(22).repeat(30)
    table = pd.DataFrame({"g": np.repeat(list("abc"), [60, 300, 300]), "cluster": cluster})
    table["y"] = np.random.default_rng(0).random(660) < 0.4
    fit = lc.fit(f"y ~ C(g, contr.treatment('{reference_level}'))", table, cluster="cluster")
    expected = lc.fit("y ~ 0 + g", table, cluster="cluster")
    assert_allclose(expected.summary()["df"], [1, 9, 9])
    limits = fit.predict(pd.DataFrame({"g": list("abc")}), "link", interval=0.95)
    assert_allclose(limits[["lower", "upper"]], expected.conf_int(), rtol=1e-6)


@pytest.mark.parametrize(
    "options", [{"cluster": "clinic"}, {"cov": "HC1"}, {"sampling_weights": "age"}]
)
def test_lr_test_with_robust_covariance_raises_value_error(cohort, options):
    fit, model_based_fit = lc.fit("y ~ dose + site", cohort, **options), lc.fit("y ~ dose", cohort)
    for call in (
        fit.lr_test,
        lambda: fit.lr_test(model_based_fit),
        lambda: model_based_fit.lr_test(fit),
    ):
        with pytest.raises(ValueError, match="wald_test"):
            call()
    assert "likelihood ratio" not in repr(fit)
    assert f"{fit.wald_test()}" in repr(fit)


def test_parallel_test_uses_robust_covariance():
    X, y = simulate_ordinal(level_count=3)
    options = {"family": "adjacent", "cluster": np.arange(400) % 30}
    fit, nonparallel_fit = lc.fit(X, y, **options), lc.fit(X, y, parallel=False, **options)
    expected = nonparallel_fit.wald_test(np.c_[np.eye(4), -np.eye(4)][1:])
    assert fit.parallel_test("wald").p == pytest.approx(expected.p)
    with pytest.raises(ValueError, match="ignores robust"):
        fit.parallel_test("lr")


def test_robust_parallel_test_has_nominal_type_i_error():
    rng, replicate_count, rejection_count = np.random.default_rng(0), 400, 0
    for seed in range(replicate_count):
        X, y = simulate_ordinal(seed=seed)
        fit = lc.fit(X, y, family="cumulative", sampling_weights=rng.lognormal(0, 0.5, 400))
        rejection_count += fit.parallel_test().p < 0.05
    assert abs(rejection_count / replicate_count - 0.05) < 3 * np.sqrt(
        0.05 * 0.95 / replicate_count
    )
