"""Folds that are sites or groups: the within-fold AUC, and variances without an estimate."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc


@pytest.mark.parametrize("keyword", [None, "weights", "frequency_weights", "sampling_weights"])
def test_within_fold_auc_counts_only_pairs_in_one_fold(table, keyword):
    sites = np.minimum(np.arange(240) // 70, 2) + (np.arange(240) > 232) + (np.arange(240) > 236)
    table.loc[1233:, "y"] = [0, 1, 0, 0, 0, 0, 0]  # One site has one event, and another has none.
    weights = np.ones(240) if keyword is None else 1.0 + np.arange(240) % 3
    options = {} if keyword is None else {keyword: weights}
    result = lc.cross_validate("y ~ x", table, "ml", folds=sites, **options)
    y, p = table["y"].to_numpy(), result.predictions["ml"].to_numpy()
    pair_weights = np.outer(weights * y, weights * (1 - y)) * (sites[:, None] == sites)
    expected = np.average((1 + np.sign(p[:, None] - p)) / 2, weights=pair_weights)
    actual = result.estimate_within_fold_auc().loc["ml"]
    assert_allclose(actual["auc"], expected)
    assert actual["lower"] < expected < actual["upper"]
    assert "AUC within the folds" in repr(result)


def test_within_fold_auc_has_the_error_of_independent_sites(table):
    result = lc.cross_validate("y ~ x", table, "ml", folds=4, seed=1)
    pair_counts = result.held_out.groupby("fold")[["events", "non_events"]].sum().prod(axis=1)
    expected = np.linalg.norm(pair_counts * result.by_fold().loc["ml", "se"]) / pair_counts.sum()
    assert_allclose(result.estimate_within_fold_auc()["se"], expected)
    without_pairs = lc.cross_validate("y ~ x", table[:20], "firth", folds=np.arange(20))
    assert without_pairs.estimate_within_fold_auc().isna().all(axis=None)


def test_out_of_fold_curves_match_the_evaluation_functions(table):
    result = lc.cross_validate("y ~ x", table, "ml", seed=1)
    y, p = table["y"], result.predictions["ml"]
    assert_allclose(result.compute_decision_curve("ml"), lc.compute_decision_curve(y, p))
    expected = lc.calibration(y, p).compute_intervals()
    assert_allclose(result.calibration("ml").compute_intervals(), expected)


@pytest.fixture
def pairs():
    """Twelve groups of four rows, of which only group 0 has both outcomes."""
    groups = np.arange(48) // 4
    y = np.where(groups == 0, np.arange(48) % 2, groups // 3 % 2)
    return pd.DataFrame({"x": np.random.default_rng(0).normal(y), "g": groups, "y": y})


@pytest.mark.parametrize("method", ["ml", partial(lc.fit, quadrature_points=1)])
@pytest.mark.filterwarnings("ignore::logitcore.ConvergenceWarning")
def test_fold_whose_groups_each_have_one_outcome_uses_the_fixed_effects(pairs, method):
    folds = pairs["g"].to_numpy() % 3
    with pytest.warns(lc.EstimabilityWarning, match="random terms were omitted.* 1 of 3 folds"):
        result = lc.cross_validate("y ~ . + (1 | g)", pairs, {"m": method}, folds=folds)
    expected = lc.fit("y ~ x", pairs[folds > 0]).predict(pairs[folds == 0])
    assert_allclose(result.predictions["m"][folds == 0], expected)
    assert result.problems.loc["m", "unidentified_variance"] == 1


@pytest.mark.filterwarnings("ignore::logitcore.ConvergenceWarning")
def test_other_splits_without_a_finite_variance_are_predicted(pairs, table):
    table["g"] = np.arange(240) % 2
    with pytest.warns(lc.EstimabilityWarning, match="2 of 2 folds"):  # one group remains
        lc.cross_validate("y ~ x + (1 | g)", table, "ml", folds="g")
    with pytest.warns(lc.EstimabilityWarning, match=r"omitted.* \d of 8 replicates"):
        result = lc.bootstrap_validate("y ~ x + (1 | g)", pairs, replicates=8, seed=1)
    assert not result.failures


def test_infinite_variance_in_the_whole_table_is_still_an_error(pairs):
    with pytest.raises(lc.DataError, match="constant within each level of 'g'"):
        lc.cross_validate("y ~ x + (1 | g)", pairs[4:], "ml", seed=1)
