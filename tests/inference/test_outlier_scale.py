"""Standardisation excludes gross outliers, and detects none in skewed or sparse columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc
from logitcore.model import Model

FORMULA = "switch ~ arsenic + distance"


def get_scaling(formula, table, **options):
    return Model.build(formula, table, options).scaling.to_matrix()


def get_shift_and_scale(values, **options):
    table = pd.DataFrame({"x": values, "y": np.arange(len(values)) % 2})
    (_, offset), (_, factor) = get_scaling("y ~ x", table, **options)
    return -offset / factor, 1 / factor


def find_inliers_by_enumeration(values):
    distinct = np.unique(values)
    for count in range(2, len(distinct)):
        for low, high in zip(distinct, distinct[count - 1 :], strict=False):
            distances = np.maximum(low - values, values - high)
            outliers = values[distances > 0]
            if (
                len(outliers) <= len(values) / 4
                and distances[distances > 0].min() > 20 * (high - low)
                and len(set(outliers)) <= max(3, count - 1)
            ):
                return values[distances <= 0]
    return values


def make_wells(value):
    """Row 0 is an event, so a large `arsenic` there agrees with the slope of the other rows."""
    wells = lc.datasets.wells()
    wells.loc[0, "arsenic"] = value
    return wells


@pytest.mark.parametrize("seed", range(60))
def test_scale_matches_enumeration_with_weights_shifts_and_units(seed):
    rng = np.random.default_rng(seed)
    row_count = rng.choice([6, 15, 40, 90])
    values = [
        rng.normal(size=row_count),
        rng.integers(0, 2, row_count) * 1.0,
        rng.lognormal(0, 4, row_count) * (rng.random(row_count) < 0.3),
    ][seed % 3]
    code_count = rng.integers(0, row_count // 3)
    values[:code_count] = rng.choice([-9999, 99, 999, 9999, 999_999], code_count)
    values[-2:] = 0, 1
    weights = rng.integers(1, 4, row_count)
    inliers = find_inliers_by_enumeration(np.repeat(values, weights))
    expected = (inliers.mean(), inliers.std(ddof=1))
    if len(set(inliers)) == 2:
        expected = (inliers.min(), np.ptp(inliers))
    assert_allclose(get_shift_and_scale(np.repeat(values, weights)), expected, atol=1e-12)
    shift, scale = get_shift_and_scale((values + 50) * 1e-30, weights=weights)
    assert_allclose([shift * 1e30 - 50, scale * 1e30], expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_skewed_and_sparse_columns_use_mean_and_standard_deviation(seed):
    rng = np.random.default_rng(seed)
    amounts = rng.lognormal(6, 2, 5000)
    mostly_zero = amounts * (rng.random(5000) < 0.01)
    for values in (amounts, np.sort(amounts)[::-1], mostly_zero, np.r_[mostly_zero, 1e-6]):
        assert_allclose(get_shift_and_scale(values), (values.mean(), values.std(ddof=1)))


def test_interaction_with_rare_indicator_has_unit_variance():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=5000), "rare": np.arange(5000) < 5})
    model = Model.build("y ~ x * rare", table.assign(y=np.arange(5000) % 2), {})
    assert model.likelihood.design.matrix[:, -1].std(ddof=1) == pytest.approx(1)


@pytest.mark.parametrize(
    "terms",
    [
        "arsenic + I(arsenic**2)",
        "arsenic * distance",
        "0 + arsenic * distance",
        "distance + arsenic:distance",
    ],
)
def test_child_term_scaling_excludes_outlier_row(terms):
    wells = make_wells(999_999)
    scaling, expected = (get_scaling(f"switch ~ {terms}", table) for table in (wells, wells[1:]))
    for j in range(len(scaling)):  # A parent without an outlier keeps the row.
        assert_allclose(scaling[:, j], expected[:, j], rtol=1e-9 if j == len(scaling) - 1 else 0.02)


@pytest.mark.parametrize("value", [9_999, 999_999, 1e12])
def test_default_prior_and_ridge_are_robust_to_single_outlier(value):
    wells = make_wells(value)
    expected = lc.laplace(FORMULA, wells[1:]).coef
    assert_allclose(lc.laplace(FORMULA, wells).coef, expected, atol=1e-3)
    posterior = lc.mcmc(FORMULA, wells, seed=1)
    assert posterior.coef["arsenic"] == pytest.approx(expected["arsenic"], abs=0.01)
    assert lc.rjmcmc(FORMULA, wells, seed=1).inclusion["arsenic"] > 0.99
    ridge, expected = (lc.fit(FORMULA, table, penalty=lc.Ridge(10)) for table in (wells, wells[1:]))
    assert_allclose(ridge.coef, expected.coef, atol=1e-5)
