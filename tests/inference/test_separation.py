"""Separation and aliasing, against linear programs over all rows and NumPy's matrix ranks."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import logitcore as lc
from logitcore.model.links import LINK_NAMES
from support import read_data, read_hard_case
from support.linear_programs import compute_coefficient_limit, find_separable_rows

pytestmark = pytest.mark.filterwarnings(
    "ignore::logitcore.SeparationWarning", "ignore::logitcore.AliasWarning"
)


def find_independent_columns(design):
    ranks = [np.linalg.matrix_rank(design[:, : j + 1]) for j in range(design.shape[1])]
    return np.diff(ranks, prepend=0) > 0


@pytest.mark.parametrize("seed", range(60))
def test_separation_matches_linear_program_at_any_scale(make_degenerate_table, seed):
    X, y = make_degenerate_table(seed)
    design = np.c_[np.ones(len(y)), X]
    is_independent = find_independent_columns(design)
    signed_design = design[:, is_independent] * (2 * y - 1)[:, None]
    is_separable = find_separable_rows(signed_design)
    limits = [
        compute_coefficient_limit(signed_design, j) if is_separable.any() else 0
        for j in range(is_independent.sum())
    ]

    X *= 10.0 ** np.random.default_rng(seed).integers(-12, 12, X.shape[1])
    fit = lc.fit(X, y, link=LINK_NAMES[seed % 3])
    assert fit.converged
    assert fit.aliased == list(fit.coef.index[~is_independent])
    assert_array_equal(fit.coef[is_independent].mask(np.isfinite, 0), limits)
    for eta in (fit.predict(type="link"), fit.predict(X, type="link")):
        assert_array_equal(
            eta.mask(np.isfinite, 0), np.where(is_separable, (2 * y - 1) * np.inf, 0)
        )
    assert np.isfinite(
        lc.fit(X, y, link=LINK_NAMES[seed % 3], penalty="firth").coef[is_independent]
    ).all()


@pytest.mark.parametrize("link", LINK_NAMES)
def test_finite_estimates_match_fit_without_separated_rows(link):
    table = read_hard_case("level_without_events")
    fit = lc.fit("y ~ age + site", table, link=link)
    expected = lc.fit("y ~ age + site", table[table["site"] != "west"], link=link)
    assert_allclose(fit.summary().loc[expected.names], expected.summary(), rtol=1e-7)
    assert fit.deviance == pytest.approx(expected.deviance)
    profile = fit.conf_int(method="profile")
    assert_allclose(profile.loc[expected.names], expected.conf_int(method="profile"), rtol=1e-7)


def test_infinite_estimate_has_one_finite_profile_limit():
    table = read_data("endometrial.csv")
    fit = lc.fit("HG ~ NV + PI + EH", table)
    lower, upper = fit.conf_int(method="profile").loc["NV"]
    constrained_fit = lc.fit("HG ~ PI + EH", table, offset=lower * table["NV"])
    assert (constrained_fit.deviance - fit.deviance, upper) == (pytest.approx(3.841459), np.inf)


@pytest.mark.parametrize("link", LINK_NAMES)
@pytest.mark.parametrize("gap", [1e-2, 1e-6, 1e-10])
def test_minimal_overlap_gives_finite_estimates(link, gap):
    x = np.r_[np.arange(-20.0, 0), gap, -gap, np.arange(1.0, 21)][:, None]
    y = np.arange(42) > 20
    overlapping, separated = lc.fit(x, y, link=link), lc.fit(np.sort(x, axis=0), y, link=link)
    assert (overlapping.converged, overlapping.separated) == (True, [])
    assert overlapping.deviance > 4 * np.log(2)
    assert (separated.coef["x0"], separated.deviance) == (np.inf, 0)


@pytest.mark.parametrize("link", LINK_NAMES)
@pytest.mark.parametrize("distance", [1e3, 1e8, 1e12])
def test_correctly_classified_outlier_does_not_change_estimates(cohort, link, distance):
    cohort = cohort[cohort["male"] == 1]
    with_outlier = pd.concat([cohort, pd.DataFrame({"dose": [distance], "y": [1]})])
    fit, expected = (lc.fit("y ~ dose", table, link=link) for table in (with_outlier, cohort))
    assert_allclose(fit.summary()[["coef", "se"]], expected.summary()[["coef", "se"]], rtol=1e-5)
    assert fit.drop1()["statistic"]["dose"] == pytest.approx(fit.null_deviance - fit.deviance)
    assert lc.stepwise("y ~ dose", with_outlier, link=link).terms == ["dose"]


def test_columns_beyond_row_count_are_aliased():
    X = np.random.default_rng(0).normal(size=(8, 20))
    fit = lc.fit(X, np.arange(8) % 2)
    assert (fit.rank, fit.aliased, fit.deviance) == (8, fit.names[8:], 0)


def test_empty_interaction_cell_is_aliased(cohort):
    table = cohort.query("male == 0 or site != 'c'")
    fit = lc.fit("y ~ site * male", table)
    assert fit.aliased == ["site[T.c]:male"]
    assert_allclose(fit.predict(), table.groupby(["site", "male"])["y"].transform("mean"))
    assert fit.drop1()["df"].tolist() == [1]


def test_nearly_collinear_column_is_not_aliased(cohort):
    table = cohort.assign(near=cohort["dose"] + 1e-8 * cohort["noise"])
    fit, expected = lc.fit("y ~ dose + near", table), lc.fit("y ~ dose + noise", table)
    assert_allclose(
        fit.summary().loc["near", ["z", "p"]],
        expected.summary().loc["noise", ["z", "p"]],
        rtol=1e-5,
    )


def test_cubic_in_calendar_year_matches_centred_fit(cohort):
    cubic = "y ~ t + I(t**2) + I(t**3) + t:male + male"
    years = cohort["age"].round()
    fit, expected = (lc.fit(cubic, cohort.assign(t=years + shift)) for shift in (1950, -50))
    assert_allclose(fit.predict(interval=0.95), expected.predict(interval=0.95), rtol=1e-6)
    assert_allclose(fit.margins(), expected.margins(), rtol=1e-5)


@pytest.mark.parametrize("solution", [None, np.zeros(1000)])
def test_failed_linear_program_raises_data_error(monkeypatch, solution):
    failure = optimize.OptimizeResult(x=solution, status=1, message="Iteration limit reached")
    monkeypatch.setattr(optimize, "linprog", lambda *_, **__: failure)
    # A separated column forces the linear program to classify the other column's extreme rows.
    x = np.r_[np.linspace(-2, 2, 20), 0, 0, -40, 40]
    X = np.column_stack([x, np.arange(24) >= 22, np.arange(24) == 20])
    y = np.r_[np.arange(20) // 2 % 2 | (x[:20] > 0), 1, 0, 0, 1]
    for method in (lc.fit, partial(lc.mcmc, prior=lc.Flat())):
        with pytest.raises(lc.DataError, match=r"linear programme.*Iteration limit"):
            method(X, y)
