"""Plots and studies either support a polytomous outcome or raise ValueError."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn import metrics

import logitcore as lc

FORMULA = "grade ~ x + group"
SCORES = metrics.log_loss, metrics.brier_score_loss


@pytest.fixture
def ordinal_table(table):
    noise = np.random.default_rng(1).logistic(size=len(table))
    return table.assign(grade=np.digitize(table["x"] + noise, [-0.7, 0.7]))


@pytest.fixture(params=["multinomial", "cumulative"])
def family(request):
    return request.param


def fit_without_group(formula, data, **options):
    return lc.fit("grade ~ x", data, **options)


def create_axes():
    return Figure().subplots()


def test_forest_groups_logits_by_column(ordinal_table, family):
    fit = lc.fit(FORMULA, ordinal_table, family=family)
    ax = lc.plot.forest(fit, per="sd", ax=create_axes())
    labels = [label.get_text().partition(",")[0] for label in ax.get_yticklabels()]
    x_labels = ["x (1 vs 0)", "x (2 vs 0)"] if family == "multinomial" else ["x"]
    assert labels[: len(x_labels)] == x_labels
    assert len(labels) == 3 * len(x_labels) + 1
    slope = fit.coef.loc["x"].iloc[0]
    assert ax.lines[1].get_xdata() == pytest.approx(slope * ordinal_table["x"].std())


def test_plots_of_draws_and_risks(ordinal_table, family):
    posterior = lc.mcmc(FORMULA, ordinal_table, family=family, seed=0)
    for plot in (lc.plot.trace, lc.plot.density, lc.plot.running_mean, lc.plot.bgr):
        assert plot(posterior, "x", ax=create_axes()).lines
    ax = lc.plot.risk(posterior, ordinal_table[:1], ax=create_axes())
    medians = [line.get_xdata()[0] for line in ax.lines[1::2]]
    np.testing.assert_allclose(medians, posterior.predict(ordinal_table[:1], stat="median").iloc[0])


def test_effect_plot_has_a_curve_per_level(ordinal_table, family):
    fit = lc.fit(FORMULA, ordinal_table, family=family)
    ax = lc.plot.effect(fit, "x", ordinal_table, at={"group": "b"}, ax=create_axes())
    expected = fit.predict({"x": ax.lines[0].get_xdata(), "group": "b"})
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], expected.T)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["0", "1", "2"]


@pytest.mark.parametrize("keyword", [None, "weights", "sampling_weights"])
def test_cross_validation_scores_all_levels(ordinal_table, family, keyword):
    table = ordinal_table.assign(fold=np.arange(len(ordinal_table)) % 3)
    weights = 1 + np.arange(len(table)) % 2 if keyword else np.ones(len(table))
    options = {"family": family} | ({keyword: "w"} if keyword else {})
    table, methods = table.assign(w=weights), {"all": "ml", "small": fit_without_group}
    result = lc.cross_validate(FORMULA, table, methods, folds="fold", threads=1, **options)
    losses = {}
    for label, formula in {"all": FORMULA, "small": "grade ~ x"}.items():
        folds = [rows for _, rows in table.groupby("fold")]
        p = pd.concat(lc.fit(formula, table.drop(x.index), **options).predict(x) for x in folds)
        p = p.loc[table.index]
        np.testing.assert_allclose(result.predictions[label], p)
        expected = [score(table["grade"], p, sample_weight=weights) for score in SCORES]
        np.testing.assert_allclose(result.summary().loc[label], expected)
        losses[label] = -np.log(p.to_numpy()[np.arange(len(p)), table["grade"]])
    differences = losses["all"] - losses["small"]
    if keyword != "sampling_weights":
        expected_se = stats.sem(differences.repeat(weights.astype(int)))
        assert result.differences()["se"].iloc[0] == pytest.approx(expected_se)
    assert result.by_fold().shape == (6, 2)
    assert "Differences in log loss" in repr(result)


def test_random_folds_divide_weighted_polytomous_rows(ordinal_table):
    counts = 1 + np.arange(len(ordinal_table)) % 3
    repeated = ordinal_table.loc[ordinal_table.index.repeat(counts)].reset_index(drop=True)
    options = {"family": "multinomial", "seed": 0, "folds": 2, "threads": 1}
    result = lc.cross_validate(FORMULA, ordinal_table, ["ml", "lasso"], weights=counts, **options)
    expected = lc.cross_validate(FORMULA, repeated, ["ml", "lasso"], **options)
    np.testing.assert_allclose(result.summary(), expected.summary(), rtol=1e-6)
    assert result.selection.loc["x", "lasso"] == 1


def test_binomial_only_functions_raise_value_error(ordinal_table, family):
    fit = lc.fit(FORMULA, ordinal_table, family=family)
    for plot in (lc.plot.roc, lc.plot.calibration, lc.plot.residuals, lc.plot.influence):
        with pytest.raises(ValueError, match=family):
            plot(fit)
    with pytest.raises(ValueError, match=family):
        lc.sample_size_study(FORMULA, ordinal_table, "ml", family=family)
    with pytest.raises(ValueError, match=family):
        lc.cross_validate(FORMULA, ordinal_table, "ml", family=family).plot()
    with pytest.raises(ValueError, match=family):
        lc.cross_validate("y ~ x", ordinal_table, {"m": partial(lc.fit, family=family)})
