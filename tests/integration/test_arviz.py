"""Export of posteriors to ArviZ."""

import arviz
import numpy as np
import pandas as pd
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import logitcore as lc
from support.monte_carlo import assert_mean
from support.saved_results import load_wells


@pytest.mark.parametrize(
    ("formula", "family"),
    [("switch ~ arsenic + group", "binomial"), ("schooling ~ arsenic", "cumulative")],
)
def test_export_preserves_names_draws_and_diagnostics(formula, family):
    posterior = lc.mcmc(formula, load_wells(), family=family, seed=0)
    data = posterior.to_arviz(log_likelihood=True)
    assert list(data.posterior["coefficient"]) == posterior.names
    assert_array_equal(data.posterior["coef"], posterior.draws)
    assert_allclose(arviz.ess(data)["coef"], posterior.summary()["ess_bulk"], rtol=0.01)
    expected = arviz.loo(data, pointwise=True)
    assert_allclose(expected.pareto_k, posterior.loo().pareto_k, atol=0.1)
    assert not hasattr(posterior.to_arviz(), "log_likelihood")


def test_log_likelihood_of_weighted_counts_matches_scipy():
    x, y, trials, weights = np.arange(4.0)[:, None], [1, 2, 4, 9], [5, 6, 7, 10], [1, 2, 3, 4]
    posterior = lc.mcmc(x, y, trials=trials, weights=weights, seed=0)
    expected = weights * stats.binom.logpmf(y, trials, posterior.predict_draws())
    assert_allclose(posterior.to_arviz(log_likelihood=True).log_likelihood["y"], expected)


def test_export_includes_inclusion_indicators():
    average = lc.rjmcmc("switch ~ arsenic + group", load_wells(), seed=0)
    included = average.to_arviz().posterior["included"]
    assert list(included["term"]) == average.terms
    assert_array_equal(included, average.indicators)


def sample_with_divergences(**options):
    x, successes = np.array([[-2.0], [-1], [1], [2]]), [0, 0, 3, 3]
    options |= {"trials": [3] * 4, "prior": lc.Normal(0, 1000), "sampler": "hmc", "seed": 0}
    with pytest.warns(lc.ConvergenceWarning):
        return lc.mcmc(x, successes, 205, burn=0, **options)


def test_thinning_preserves_divergence_counts():
    full = sample_with_divergences(threads=1)
    diverging = full.to_arviz().sample_stats["diverging"].to_numpy()
    assert diverging.sum() == full.divergences > 0
    has_moved = np.diff(full.draws[..., 0]) != 0
    assert not (diverging[:, 1:] & has_moved).any()

    thinned = sample_with_divergences(thin=10, threads=2).to_arviz().sample_stats
    expected = np.add.reduceat(diverging, range(0, 200, 10), axis=1, dtype=int)
    assert_array_equal(thinned["divergence_count"], expected)
    assert_array_equal(thinned["diverging"], expected > 0)


def test_loaded_result_preserves_divergences(tmp_path):
    posterior = sample_with_divergences()
    posterior.save(tmp_path / "posterior.lc")
    tree = lc.load(tmp_path / "posterior.lc").to_arviz()
    assert set(tree.children) == {"posterior", "sample_stats"}
    assert tree.sample_stats.equals(posterior.to_arviz().sample_stats)
    assert tree.posterior.attrs["divergences"] == posterior.divergences


def test_observed_data_contains_counts_of_complete_rows():
    x, y, trials = np.array([[0], [1], [np.nan], [3]]), [1, 2, 4, 9], [5, 6, 7, 10]
    with pytest.warns(lc.MissingDataWarning):
        tree = lc.mcmc(x, y, trials=trials, weights=[1, 2, 3, 4], seed=0).to_arviz()
    assert tree.observed_data["y"].to_series().to_dict() == {0: 1, 1: 2, 3: 9}
    assert_array_equal(tree.constant_data["trials"], [5, 6, 10])
    assert_array_equal(tree.constant_data["weights"], [1, 2, 4])
    assert not tree.sample_stats["diverging"].any()


@pytest.mark.parametrize("family", ["multinomial", "cumulative", "adjacent"])
@pytest.mark.parametrize("estimator", [lc.mcmc, lc.laplace, lc.rjmcmc])
def test_observed_data_contains_level_codes(estimator, family):
    table = load_wells()
    result = estimator("schooling ~ arsenic", table, family=family, seed=0)
    tree = result.to_arviz()
    assert [result.levels[k] for k in tree.observed_data["y"].values] == list(table["schooling"])
    assert tree.sample_stats["diverging"].shape == result.draws.shape[:2]


ROW_INDEXES = {
    "multi": pd.MultiIndex.from_product([list("abc"), range(4)]),
    "text": pd.Index([f"é/{k}" for k in range(12)]),
    "duplicates": pd.Index([1, 2] * 6),
    "mixed": pd.Index([None, "a", (1, 2), 2.5] * 3),
    "naive": pd.date_range("2020", periods=12),
    "zoned": pd.date_range("2020", periods=12, tz="UTC"),
    "period": pd.period_range("2020", periods=12, freq="M"),
    "interval": pd.interval_range(0, 12),
    "categorical": pd.CategoricalIndex(list("abc") * 4),
    "nullable": pd.Index([*range(11), None], dtype="Int64"),
}


@pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")  # on importing netCDF4
@pytest.mark.parametrize("engine", ["netcdf4", "zarr"])
@pytest.mark.parametrize("name", ROW_INDEXES)
def test_export_round_trips_with_any_row_index(name, engine, tmp_path):
    table = pd.DataFrame({"x": np.arange(12.0), "y": [0, 1, 1] * 4}, index=ROW_INDEXES[name])
    estimator = lc.rjmcmc if name == "multi" else lc.laplace
    tree = estimator("y ~ x", table, seed=0).to_arviz(log_likelihood=True)
    options = {"consolidated": False} if engine == "zarr" else {}
    (tree.to_zarr if engine == "zarr" else tree.to_netcdf)(tmp_path / "tree", **options)
    with xarray.open_datatree(tmp_path / "tree", engine=engine, **options) as stored:
        assert stored.equals(tree)
        assert_array_equal(stored.observed_data["y"], table["y"])


@pytest.mark.filterwarnings("ignore::UserWarning:arviz_base", "ignore:.*look binary")
def test_predictive_groups_work_in_arviz_plots():
    posterior = lc.mcmc("switch ~ arsenic", load_wells()[:80], prior=lc.Normal(0, 1), seed=0)
    tree = posterior.to_arviz(True, predictive=True, prior=True, thin=4)
    assert_array_equal(tree.posterior["coef"], posterior.draws[:, ::4])
    assert tree.log_likelihood["y"].shape == tree.prior_predictive["y"].shape == (4, 500, 80)
    assert stats.kstest(tree.prior["coef"].values.ravel(), "norm").pvalue > 1e-6
    assert_mean(tree.posterior_predictive["y"].values - posterior.predict_draws()[:, ::4], 0)
    assert_mean(tree.prior_predictive["y"].values, 0.5)
    arviz.plot_ppc_pava(tree, backend="none")
    arviz.plot_ppc_tstat(tree, group="prior_predictive", t_stat="mean", backend="none")
    arviz.plot_prior_posterior(tree, backend="none")


def test_predictive_export_repeats_rows_by_weight():
    table = pd.DataFrame({"x": [0, 1, 2], "y": [1, 2, 4], "n": [5, 6, 7]}, index=list("abc"))
    posterior = lc.laplace("y ~ x", table, trials="n", weights=[2, 1, 3])
    tree, rows = posterior.to_arviz(True, predictive=True), [0, 0, 1, 2, 2, 2]
    assert "".join(tree.constant_data["source_row"].values) == "aabccc"
    y, trials = table[["y", "n"]].to_numpy()[rows].T
    risks = posterior.predict_draws()[..., rows]
    assert_array_equal(tree.observed_data["y"], y)
    assert_allclose(tree.log_likelihood["y"], stats.binom.logpmf(y, trials, risks))
    assert_mean(tree.posterior_predictive["y"].values - trials * risks, 0)


def test_prior_group_covers_random_effects():
    formula, table = "switch ~ arsenic + (1 | education)", load_wells()
    tree = lc.mcmc(formula, table, seed=0).to_arviz(prior=True)
    assert set(tree.prior) == set(tree.posterior) == {"coef", "sd", "Intercept | education"}
    prior = lc.mcmc(formula, table, 100, prior_only=True).to_arviz(predictive=True, prior=True)
    assert set(prior.children) == {"prior", "prior_predictive", "observed_data"}


def test_undefined_prior_group_is_refused():
    formula, table = "switch ~ arsenic", load_wells()
    with pytest.raises(ValueError, match="proper, normalised"):
        lc.laplace(formula, table, prior=lc.Flat()).to_arviz(prior=True)
    with pytest.raises(ValueError, match="not available for rjmcmc"):
        lc.rjmcmc(formula, table, seed=0).to_arviz(prior=True)
