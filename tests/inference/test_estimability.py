"""Predictions, margins and contrasts after aliasing or separation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog

import logitcore as lc
from support.polytomous import MCMC_SPECS, add_intercept, parametrize_specs

pytestmark = pytest.mark.filterwarnings(
    "ignore::logitcore.SeparationWarning",
    "ignore::logitcore.AliasWarning",
    "ignore::logitcore.EstimabilityWarning",
)
# Site c has no treated rows.
CELLS = pd.DataFrame(
    {"site": list("aabbc"), "treated": [0, 1, 0, 1, 0], "cured": [10, 30, 28, 20, 12], "n": 40}
)
GRID = pd.DataFrame({"site": list("aabbcc"), "treated": [0, 1] * 3})


def save_and_load(fit, tmp_path):
    fit.save(tmp_path / "fit.lc")
    return lc.load(tmp_path / "fit.lc")


def find_possible_signs(constraints, functional):
    """Return whether `functional` can be positive, and negative, where `constraints @ d >= 0`."""
    zeros, unit = np.zeros(len(constraints)), functional / (np.abs(functional).max() or 1)
    return [
        linprog(sign * unit, -constraints, zeros, bounds=(-1, 1)).fun < -1e-8 for sign in (-1, 1)
    ]


@pytest.mark.parametrize(
    "formula", ["site * treated", "C(site, contr.treatment('c')) * treated", "C(treated) * site"]
)
@pytest.mark.parametrize("penalty", [None, "firth"])
def test_prediction_for_empty_cell_is_nan(formula, penalty, tmp_path):
    fit = lc.fit(f"cured ~ {formula}", CELLS, trials="n", penalty=penalty)
    correction = 0.5 if penalty else 0
    expected = [*(CELLS["cured"] + correction) / (40 + 2 * correction), np.nan]
    for result in (fit, save_and_load(fit, tmp_path)):
        with pytest.warns(lc.EstimabilityWarning, match="1 of these 6 predictions"):
            table = result.predict(GRID, interval=0.95)
        assert_allclose(table["estimate"], expected)
        assert table.isna().sum(axis=1).tolist() == [0] * 5 + [3]
        assert result.predict(GRID, "class").isna().sum() == 1
        with pytest.warns(lc.EstimabilityWarning, match="extrapolated"):
            assert result.predict(GRID, non_estimable="extrapolate").notna().all()


def test_marginal_effect_over_empty_cell_is_nan():
    with pytest.warns(lc.EstimabilityWarning, match=r"margin of site\[T.c\], treated"):
        margins = lc.fit("cured ~ site * treated", CELLS, trials="n").margins()
    assert margins.isna().all(axis=1).tolist() == [False, True, True]
    assert margins.loc["site[T.b]", "effect"] == pytest.approx((3 * 18 - 2 * 10) / 5 / 40)


def test_aliased_total_reports_only_estimable_effects(cohort):
    table = cohort.assign(total=cohort["age"] + cohort["dose"])
    fit = lc.fit("y ~ age + dose + total + noise", table)
    expected = lc.fit("y ~ age + dose + noise", table)
    assert fit.margins()["effect"].isna().tolist() == [True, True, True, False]
    assert_allclose(fit.margins().loc["noise"], expected.margins().loc["noise"])
    assert np.isnan(fit.wald_test("age").p)
    assert fit.wald_test({"age": 1, "total": 1}).p == pytest.approx(expected.pvalues["age"])
    assert fit.wald_test().p == pytest.approx(expected.wald_test().p)
    assert_allclose(fit.predict(table), expected.predict())
    assert fit.predict(table.assign(total=table["total"] + 1e-3)).isna().all()
    consistent = lc.fit("y ~ age + I(2 * age)", table).margins()
    assert_allclose(consistent, lc.fit("y ~ age", table).margins(), rtol=1e-6)


def test_contrast_is_estimable_with_separated_reference_level(tmp_path):
    table = pd.DataFrame({"grade": list("abc"), "bad": [0, 20, 40], "n": [3, 100, 100]})
    fit = lc.fit("bad ~ grade", table, trials="n")
    expected = np.log((40 / 60) / (20 / 80)) ** 2 / (1 / 20 + 1 / 80 + 1 / 40 + 1 / 60)
    for result in (fit, save_and_load(fit, tmp_path)):
        assert result.wald_test({"grade[T.c]": 1, "grade[T.b]": -1}).statistic == pytest.approx(
            expected
        )
        assert_allclose(result.predict(table), [0, 0.2, 0.4])
        with pytest.warns(lc.EstimabilityWarning, match="no finite estimate"):
            assert np.isnan(result.wald_test("grade[T.b]").p)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_marginal_effect_has_standard_error_when_other_level_is_separated(family):
    table = pd.DataFrame({"site": list("aabbc"), "bad": [0, 1, 0, 1, 0], "n": [80, 20, 60, 40, 3]})
    margins = lc.fit("bad ~ site", table, weights="n", family=family).margins()
    assert_allclose(margins.loc["site[T.b]", "se"], np.sqrt((0.2 * 0.8 + 0.4 * 0.6) / 100))
    assert_allclose(np.abs(margins.loc["site[T.c]", "effect"]), 0.2)
    assert np.isnan(margins.loc["site[T.c]", "se"]).all()


def test_prediction_inside_separation_gap_is_nan(tmp_path):
    x = np.r_[np.linspace(0, 4, 400), np.linspace(6, 10, 400)][:, None]
    fit, new_rows = lc.fit(x, x[:, 0] > 5), np.array([[-50, 4, 4.1, 5, 5.9, 6, 50]]).T
    loaded = save_and_load(fit, tmp_path)
    for result in (fit, loaded):
        assert_array_equal(result.predict(new_rows), [0, 0, np.nan, np.nan, np.nan, 1, 1])
    assert loaded._summary.coefficients.estimability.constraint_normals.shape[0] == 2


def test_completely_separated_fit_saves_no_rows(tmp_path):
    X = np.random.default_rng(0).normal(size=(40, 4))
    fit = lc.fit(X, X[:, 0] > 0)
    loaded = save_and_load(fit, tmp_path)
    assert_array_equal(fit.predict(X), X[:, 0] > 0)
    assert loaded._summary.coefficients.estimability.constraint_normals.size == 0
    assert loaded.predict(X).isna().all()
    assert_array_equal(loaded.predict(X, non_estimable="extrapolate"), X[:, 0] > 0)


@pytest.mark.parametrize("seed", range(40))
def test_binary_predictions_match_linear_programs(make_degenerate_table, seed):
    X, y = make_degenerate_table(seed)
    fit, rng = lc.fit(X, y), np.random.default_rng(seed)
    assert_allclose(fit.predict(X), fit.predict(), atol=1e-7)
    new_rows = pd.DataFrame({name: rng.choice(column, 6) for name, column in X.items()})
    constraints = add_intercept(X) * (2 * y - 1)[:, None]
    for row, eta in zip(add_intercept(new_rows), fit.predict(new_rows, "link"), strict=True):
        can_increase, can_decrease = find_possible_signs(constraints, row)
        expected = [[0, -np.inf], [np.inf, np.nan]][int(can_increase)][int(can_decrease)]
        assert_array_equal(0 if np.isfinite(eta) else eta, expected)


@parametrize_specs(MCMC_SPECS)
@pytest.mark.parametrize("seed", range(4))
def test_polytomous_predictions_are_invariant_to_contrast_coding(spec, seed, tmp_path):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"g": rng.choice(list("abcd"), 24), "h": rng.choice(list("uv"), 24), "y": np.arange(24) % 3}
    )
    table = table[(table["g"] != "d") | (table["h"] == "u")]
    grid = pd.MultiIndex.from_product(
        [np.unique(table["g"]), list("uv")], names=["g", "h"]
    ).to_frame(index=False)
    first, second = (
        spec.fit(f"y ~ {terms}", table)
        for terms in ("g * h", "C(h, contr.treatment('v')) * C(g, contr.sum)")
    )
    predicted = first.predict(grid)
    assert_allclose(second.predict(grid), predicted, atol=1e-6)
    assert_allclose(save_and_load(first, tmp_path).predict(grid), predicted)
    is_observed = grid.sum(axis=1).isin(table["g"] + table["h"])
    assert_array_equal(predicted.notna().all(axis=1), is_observed)


def test_multinomial_prediction_with_two_infinite_logits_is_nan():
    # Only level 1 occurs with a, and only level 2 with b, so a row with both is not estimable.
    table = pd.DataFrame({"a": [0, 0, 0, 1, 0], "b": [0, 0, 0, 0, 1], "y": [0, 1, 2, 1, 2]})
    predicted = lc.fit("y ~ a + b", table, family="multinomial").predict(
        pd.DataFrame({"a": [1, 0, 1], "b": [0, 1, 1]})
    )
    assert_array_equal(predicted, [[0, 1, 0], [0, 0, 1], [np.nan] * 3])
