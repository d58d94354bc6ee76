"""The numbers that `plot.predictive_check` draws."""

import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import logitcore as lc
from support.saved_results import load_wells

WELLS = load_wells().assign(weight=lambda x: x.index % 3 + 1, site=lambda x: x.index % 7)
check = lc.plot.predictive_check


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def get_limits(ax, series_index=0):
    """Return the outer intervals, with axes (group, end)."""
    return np.array(ax.collections[2 * series_index].get_segments())[..., 1]


def compute_proportions(events, groups):
    totals = WELLS["weight"].groupby(groups)
    return (events * WELLS["weight"]).groupby(groups).sum() / totals.sum()


def test_intervals_are_binomial_quantiles_under_a_fixed_risk():
    prior = lc.mcmc(
        "switch ~ 1", WELLS, weights="weight", prior=lc.Normal(0, 1e-9), prior_only=True
    )
    ax = check(prior, "group", data=WELLS, replicates=4000, level=0.9)
    assert_allclose(ax.lines[0].get_ydata(), compute_proportions(WELLS.switch, WELLS.group))
    counts = WELLS.groupby("group")["weight"].sum().to_numpy()[:, None]
    assert_allclose(get_limits(ax) * counts, stats.binom.ppf([0.05, 0.95], counts, 0.5), atol=2)


@pytest.mark.parametrize(
    ("formula", "by"),
    [
        ("switch ~ group + arsenic", "group"),
        ("switch ~ association + arsenic", "association"),
        ("switch ~ C(site, contr.sum)", "site"),
        ("switch ~ site * arsenic", "site"),
        ("switch ~ schooling - 1", "schooling"),
        ("switch ~ arsenic + (1 | site)", "site"),
    ],
)
def test_variable_is_restored_from_the_model(formula, by):
    posterior = lc.mcmc(formula, WELLS, weights="weight", prior_only=True, seed=0)
    expected = compute_proportions(WELLS["switch"], WELLS[by])
    assert_allclose(check(posterior, by, replicates=10).lines[0].get_ydata(), expected)


def test_bins_reveal_an_omitted_curve():
    wells = lc.datasets.wells()
    for formula, is_inside in ("switch ~ arsenic", False), ("switch ~ ns(arsenic, 5)", True):
        ax = check(lc.laplace(formula, wells), "arsenic", level=0.99)
        observed, (lower, upper) = ax.lines[0].get_ydata(), get_limits(ax).T
        assert len(observed) == 10
        assert ((lower < observed) & (observed < upper)).all() == is_inside


def test_dropped_rows_are_omitted_from_by():
    table = WELLS.assign(arsenic=WELLS["arsenic"].where(WELLS.index % 5 > 0))
    with pytest.warns(lc.MissingDataWarning):
        posterior = lc.laplace("switch ~ arsenic", table)
    expected = table.dropna(subset="arsenic").groupby("group")["switch"].mean()
    for ax in check(posterior, table["group"]), check(posterior, "group", data=table):
        assert_allclose(ax.lines[0].get_ydata(), expected)


def test_imputed_rows_form_their_own_group():
    table = WELLS.assign(arsenic=WELLS["arsenic"].where(WELLS.index % 5 > 0))
    ax = check(lc.laplace("switch ~ arsenic", table, missing="indicator"), "arsenic", bins=3)
    assert [x.get_text() for x in ax.get_xticklabels()][3:] == ["(missing)"]
    assert ax.lines[0].get_ydata()[3] == pytest.approx(table["switch"][::5].mean())


@pytest.mark.parametrize("weights", [None, "weight"])
def test_each_level_has_a_series(weights):
    posterior = lc.laplace("schooling ~ group", WELLS, family="multinomial", weights=weights)
    ax = check(posterior, "group")
    counts = WELLS[weights] if weights else 1 + 0 * WELLS["weight"]
    expected = pd.crosstab(WELLS.group, WELLS.schooling, counts, aggfunc="sum", normalize="index")
    for k, level in enumerate(posterior.levels):
        assert_allclose(ax.lines[k].get_ydata(), expected[level])
        assert_allclose(get_limits(ax, k).mean(axis=1), expected[level], atol=0.02)
    assert len(check(posterior).lines) == len(posterior.levels)


def test_statistic_sees_rows_repeated_by_weight():
    posterior, lengths = lc.laplace("switch ~ arsenic", WELLS, weights="weight"), []

    def count_events(y):
        lengths.append(len(y))
        return y.sum()

    ax = check(posterior, statistic=count_events, replicates=20)
    assert lengths == [WELLS["weight"].sum()] * 21
    assert ax.lines[0].get_xdata()[0] == WELLS["switch"] @ WELLS["weight"]
    assert ax.get_xlabel() == "count_events"


def test_matched_replicates_keep_the_sets_events():
    posterior = lc.laplace("switch ~ arsenic", WELLS, strata="site", weights="weight")
    ax = check(posterior, WELLS["site"], replicates=20)
    assert_allclose(get_limits(ax).T, [compute_proportions(WELLS.switch, WELLS.site)] * 2)
    assert "20 of 20" in str(check(posterior, statistic=np.sum, replicates=20).legend_.texts[0])
    assert "within each set" in check(posterior, replicates=20).get_xlabel()


def test_memory_does_not_grow_with_the_replicates():
    rng = np.random.default_rng(0)
    posterior = lc.laplace(rng.normal(size=(20_000, 1)), rng.integers(2, size=20_000))
    _, ax = plt.subplots()
    tracemalloc.start()
    check(posterior, ax=ax)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 1000  # One byte per simulated outcome.


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "distance"}, "data="),
        ({"by": "distance", "data": WELLS[::-1]}, "same order"),
        ({"by": [1, 2]}, "by has 2 values"),
        ({"by": WELLS["distance"][::-1]}, "index of by"),
        ({"by": WELLS["distance"].where(WELLS.index > 0, np.inf)}, "infinite"),
        ({"by": [f"level {k}" for k in WELLS.index]}, "limit is 200"),
        ({"data": WELLS}, "pass by="),
        ({"statistic": "mean"}, "must be a function"),
        ({"statistic": np.cumsum}, "one finite number"),
        ({"random_effects": "marginal"}, "random terms"),
        ({"bins": 0}, "bins"),
    ],
)
def test_invalid_option_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        check(lc.laplace("switch ~ arsenic", WELLS), **options)


def test_fit_is_refused():
    with pytest.raises(ValueError, match="mcmc, laplace or rjmcmc"):
        check(lc.fit("switch ~ arsenic", WELLS))
