"""Aliasing and separation among factor levels, against linear programs and reduced tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from scipy.special import expit

import logitcore as lc
from logitcore.inference import stepwise
from logitcore.model import Model
from support.linear_programs import compute_coefficient_limit, find_separable_rows

pytestmark = pytest.mark.filterwarnings(
    "ignore::logitcore.SeparationWarning",
    "ignore::logitcore.AliasWarning",
    "ignore::logitcore.EstimabilityWarning",
)

TERMS = [
    "a + b + x",
    "a * b",
    "group + a + b",
    "a + group + x",
    "size + a + b",
    "C(a, contr.sum) + b",
    "0 + a + b + x",
    "a + a:x",
]


def make_rare_table(seed, row_count=50):
    """`a` is nested in `group`, and `size` is constant within the levels of `a`."""
    rng = np.random.default_rng(seed)
    a, b = (rng.choice(k, row_count, p=rng.dirichlet(np.ones(k))) for k in (9, 4))
    x = rng.integers(-4, 5, row_count)
    eta = 1.5 * rng.normal(size=9)[a] + rng.normal(size=4)[b] + 0.3 * x
    table = pd.DataFrame({"a": a, "b": b, "group": a % 3}).astype(str)
    y = np.r_[0, 1, rng.random(row_count - 2) < expit(eta[2:])]
    return table.assign(x=x, size=rng.integers(0, 5, 9)[a], y=y)


def make_wide_table(level_count, rows_per_level):
    """The reference level has no events."""
    rng = np.random.default_rng(0)
    codes = np.arange(level_count).repeat(rows_per_level)
    x, noise = rng.normal(size=(2, len(codes)))
    y = (rng.random(len(codes)) < expit(x - 1)) & (codes > 0)
    table = pd.DataFrame({"level": codes, "group": codes % 7}).astype("category")
    return table.assign(x=x, noise=noise, y=y)


@pytest.mark.parametrize("seed", range(24))
def test_factor_limits_match_linear_program(storage, seed):
    table, formula = make_rare_table(seed), f"y ~ {TERMS[seed % len(TERMS)]}"
    fit = lc.fit(formula, table)
    design = Model.build(formula, table, {}).build_original_design().to_dense().round(9)
    ranks = [np.linalg.matrix_rank(design[:, : j + 1]) for j in range(design.shape[1])]
    is_independent = np.diff(ranks, prepend=0) > 0
    assert fit.converged
    assert fit.aliased == list(fit.coef.index[~is_independent])

    signs = 2 * table["y"].to_numpy() - 1
    signed_design = design[:, is_independent] * signs[:, None]
    limits = [compute_coefficient_limit(signed_design, j) for j in range(ranks[-1])]
    assert_array_equal(fit.coef[is_independent].mask(np.isfinite, 0), limits)
    is_separable, eta = find_separable_rows(signed_design), fit.predict(table, type="link")
    assert_array_equal(eta.mask(np.isfinite, 0), np.where(is_separable, signs * np.inf, 0))
    assert_allclose((table["y"] - expit(eta)) @ design, 0, atol=1e-7)


@pytest.mark.parametrize("terms", ["a + b", "a * b", "C(a, contr.sum) + b"])
@pytest.mark.parametrize("family", ["binomial", "multinomial", "cumulative"])
@pytest.mark.parametrize("level", ["p", "r"])
def test_pure_level_needs_no_stalled_search(storage, monkeypatch, terms, family, level):
    monkeypatch.delattr(optimize, "linprog")
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.choice(list("pqr"), 600), "b": rng.choice(list("uv"), 600)})
    table["y"] = rng.integers(0, 2 if family == "binomial" else 3, 600) * (table["a"] != level)
    fit = lc.fit(f"y ~ {terms}", table, family=family)
    expected = lc.fit(f"y ~ {terms}", table[table["a"] != level], family=family)
    assert fit.separated
    assert fit.iterations < 10
    assert fit.loglik == pytest.approx(expected.loglik)


def test_removed_rows_empty_further_levels(storage):
    # Level v has events, but for its rows in level c, which has none.
    table = pd.DataFrame(
        {"a": list("aabbccc"), "b": list("uvuvuvv"), "y": [3, 9, 5, 9, 0, 0, 0], "n": 9}
    )
    fit = lc.fit("y ~ a + b", table, trials="n")
    assert fit.iterations < 10
    assert_allclose(fit.coef, [np.log(3 / 6), np.log(5 / 4 * 6 / 3), -np.inf, np.inf])
    assert_allclose(fit.predict(table), table["y"] / 9)


def test_level_inside_separated_level_has_undetermined_sign(storage):
    table = pd.DataFrame({"a": list("abb"), "b": list("uuv"), "y": [4, 0, 0], "n": 9})
    assert_allclose(lc.fit("y ~ a + b", table, trials="n").coef, [np.log(4 / 5), -np.inf, np.nan])


@pytest.mark.filterwarnings("ignore::logitcore.BiasWarning")
def test_wide_factor_matches_fit_without_separated_levels(tmp_path):
    table = make_wide_table(6000, 5)
    rates = table.groupby("level")["y"].transform("mean")
    is_mixed = rates.between(0, 1, "neither")
    fit = lc.fit("y ~ group + level + x", table)
    reduced = table[is_mixed].assign(
        level=lambda rows: rows["level"].cat.remove_unused_categories()
    )
    expected = lc.fit("y ~ level + x", reduced)
    # The last level of each group, but for the reference group.
    assert fit.aliased == [f"level[T.{k}]" for k in range(5993, 6000) if k % 7]
    assert (fit.converged, fit.rank) == (True, 6001)
    assert_allclose(fit.summary().loc["x"], expected.summary().loc["x"], rtol=1e-7)

    fit.save(tmp_path / "fit.lc")
    assert (tmp_path / "fit.lc").stat().st_size < 500 * 6000
    for result in (fit, lc.load(tmp_path / "fit.lc")):
        predicted = result.predict(table)
        assert_array_equal(predicted[~is_mixed], rates[~is_mixed])
        assert_allclose(predicted[is_mixed], expected.predict(), rtol=1e-7)


def test_wide_factor_can_separate_every_row():
    codes = np.arange(20_000) % 5000
    fit = lc.fit("y ~ C(level)", {"level": codes, "y": codes % 2})
    assert_array_equal(fit.coef, [-np.inf, *np.tile([np.inf, np.nan], 2500)[:-1]])
    assert fit.deviance == 0


def test_slope_is_undetermined_if_every_level_is_separated():
    codes = np.arange(5000) % 500
    table = {"level": codes, "x": np.random.default_rng(0).normal(size=5000), "y": codes % 2}
    fit = lc.fit("y ~ C(level) + x", table)
    assert np.isnan(fit.coef["x"])
    assert_array_equal(fit.predict(table), table["y"])


@pytest.mark.filterwarnings("ignore::logitcore.BiasWarning")
def test_wide_factor_supports_likelihood_ratio_tests():
    table = make_wide_table(6000, 5)
    fit, smaller = (lc.fit(f"y ~ level + {terms}", table) for terms in ("x + noise", "x"))
    statistic = smaller.deviance - fit.deviance
    assert fit.lr_test(smaller).statistic == pytest.approx(statistic)
    dropped = fit.drop1()
    assert dropped["df"].tolist() == [5999, 1, 1]
    assert dropped["statistic"]["noise"] == pytest.approx(statistic)
    assert lc.stepwise("y ~ level + x + noise", table, "bic").terms == ["x"]
    with pytest.raises(ValueError, match="not nested"):
        smaller.lr_test(lc.fit("y ~ level + noise", table))


@pytest.mark.parametrize("terms", ["level + x", "group + level + x"])
def test_wald_test_of_wide_factor_matches_explicit_contrasts(monkeypatch, terms):
    table = make_wide_table(240, 6)
    table["y"] |= (table["level"].cat.codes % 3 == 1) & (table["noise"] > -0.5)

    def run_search():
        return lc.stepwise(f"y ~ {terms}", table, "p", direction="backward", alpha=1e-30).steps

    steps = run_search()
    monkeypatch.setattr(stepwise, "_MAX_CONTRAST_COUNT", 240)
    pd.testing.assert_frame_equal(steps, run_search(), rtol=1e-6, atol=0)
    assert 0 < steps["p"][steps["move"] == "- level"].item() < 1


def test_nearly_collinear_column_leaves_factor_coded():
    table = make_wide_table(100, 40)
    table["near"] = table["x"] + 1e-9 * table["noise"]
    fit, expected = (lc.fit(f"y ~ level + x + {name}", table) for name in ("near", "noise"))
    assert_allclose(fit.summary().loc["near", "z"], expected.summary().loc["noise", "z"], rtol=1e-5)
    design = fit.get_training_data("a test").estimate.likelihood.design
    assert design.find_dense_columns().sum() == 3


@pytest.mark.parametrize("gap", [1e-6, 1e-10])
def test_minimal_overlap_beside_factor_is_finite(storage, gap):
    x = np.r_[np.arange(-20.0, 0), gap, -gap, np.arange(1.0, 21)]
    single = pd.DataFrame({"x": x, "y": np.arange(42) > 20})
    table = pd.concat([single.assign(level=level) for level in "abcdef"], ignore_index=True)
    fit, expected = lc.fit("y ~ x + level", table), lc.fit("y ~ x", single)
    assert (fit.converged, fit.separated) == (True, [])
    assert fit.coef["x"] == pytest.approx(expected.coef["x"], rel=1e-4)
