"""Summaries and predictions of an `rjmcmc` result."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import logitcore as lc
from support.selection_assertions import assert_batch_mean, both_samplers


@pytest.fixture
def result(table):
    return lc.rjmcmc("y ~ a + b + g", table, prior=lc.Normal(0, 1), seed=0)


def test_indicators_match_nonzero_coefficients(result):
    assert result.terms == ["a", "b", "g"]
    assert result.indicators.shape == (4, 2000, 3)
    np.testing.assert_array_equal(result.draws[..., 1:] != 0, result.indicators[..., [0, 1, 2, 2]])
    np.testing.assert_allclose(result.inclusion, result.indicators.mean(axis=(0, 1)))


def test_spline_and_group_columns_share_one_indicator(table):
    spline = lc.rjmcmc("y ~ ns(a, 3)", table, seed=0)
    group = lc.rjmcmc(table[["a", "b"]], table["y"], terms={"both": ["a", "b"]}, seed=0)
    for result in (spline, group):
        assert 0 < result.inclusion.item() < 1
        assert ((result.draws[..., 1:] != 0) == result.indicators).all()


def test_inclusion_summary_has_one_column_per_chain(result):
    chains = result.inclusion_summary().filter(like="chain_")
    np.testing.assert_allclose(chains.T, result.indicators.mean(axis=1))


def test_mcse_matches_standard_deviation_across_seeds(table):
    tables = [
        lc.rjmcmc("y ~ a + b", table, 1000, seed=seed).inclusion_summary() for seed in range(40)
    ]
    values = pd.concat(tables).groupby(level=0)
    assert (values["mcse"].mean() / values["inclusion"].std()).between(0.65, 1.7).all()


def test_model_probabilities_are_sorted_and_sum_to_inclusion(result):
    models = result.models()
    assert models["probability"].is_monotonic_decreasing
    assert models["size"].tolist() == [len(terms) for terms in models["terms"]]
    totals = models.explode("terms").groupby("terms")["probability"].sum()
    np.testing.assert_allclose(totals[result.terms], result.inclusion)
    pd.testing.assert_frame_equal(result.models(2), models[:2])
    assert result.median_model == result.inclusion[result.inclusion >= 0.5].index.tolist()


def test_averaged_coefficients_equal_inclusion_times_conditional_mean(result):
    summary, conditional = result.summary(), result.given_inclusion()
    np.testing.assert_allclose(summary["inclusion"] * conditional["mean"], result.coef)
    assert result.prob("b", 0, 0) == pytest.approx(1 - result.inclusion["b"])
    assert result.prob("b", 0) + result.prob("b", None, 0) == pytest.approx(result.inclusion["b"])


def test_given_inclusion_matches_full_model_posterior(table):
    result = lc.rjmcmc("y ~ a + b", table, keep="a", inclusion=0.8, seed=0)
    expected = (
        lc.mcmc("y ~ a + b", table, seed=0).summary().loc["b", ["mean", "sd", "lower", "upper"]]
    )
    np.testing.assert_allclose(
        result.given_inclusion().loc["b"], expected, atol=0.2 * expected["sd"]
    )


def test_keeping_all_terms_matches_mcmc(table):
    result = lc.rjmcmc("y ~ a * b", table, keep="a:b", seed=0)
    assert result.models()["terms"].tolist() == [("a", "b", "a:b")]
    assert_batch_mean(result.draws - lc.mcmc("y ~ a * b", table, seed=1).draws, 0)


def test_predictions_average_over_models(table, result):
    design = np.column_stack([np.ones(90), table[["a", "b"]], *(table["g"] == g for g in "vw")])
    np.testing.assert_allclose(result.predict(table), expit(result.draws @ design.T).mean((0, 1)))
    assert result.margins().loc["a", "effect"] > 0
    assert np.isfinite(result.loo().elpd)


def test_mode_matches_most_probable_model(table, result):
    best_formula = " + ".join(["y ~ 1", *result.models()["terms"][0]])
    mode = lc.mcmc(best_formula, table, prior=lc.Normal(0, 1), seed=0).estimate("0-1")
    np.testing.assert_allclose(result.estimate("0-1"), mode.reindex(result.names, fill_value=0))


def test_forced_and_excluded_terms_do_not_warn(table):
    result = lc.rjmcmc("y ~ a * b + g", table, inclusion={"g": 1, "b": 0}, seed=0)
    assert result.inclusion[["g", "b", "a:b"]].tolist() == [1, 0, 0]
    assert result.given_inclusion().loc["b"].isna().all()
    assert result.summary().loc["b", "mean"] == 0
    assert "Convergence" in str(result)


def test_html_report_escapes_names(table):
    result = lc.rjmcmc(table[["a", "b"]].add_prefix("<b>"), table["y"], seed=0)
    assert all(text in str(result) for text in ("<b>a", "Median model", "chain_3"))
    assert "<b>a" not in result._repr_html_()


@both_samplers
def test_seeded_draws_are_independent_of_thread_count(table, eps):
    serial, threaded, reseeded = (
        lc.rjmcmc("y ~ a * b + g", table, 20_000 if eps else 2500, eps, seed=seed, threads=threads)
        for seed, threads in [(0, 1), (0, 2), (1, 1)]
    )
    np.testing.assert_array_equal(serial.draws, threaded.draws)
    assert not np.array_equal(serial.draws, reseeded.draws)


def test_pickle_preserves_report_and_predictions(table, result):
    unpickled = pickle.loads(pickle.dumps(result))
    assert str(unpickled) == str(result)
    pd.testing.assert_series_equal(unpickled.predict(table), result.predict(table))
