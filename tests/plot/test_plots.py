"""Agreement of the plotted data with the values in the results."""

import io
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import logitcore as lc

matplotlib.use("Agg")
HEART, FORMULA = lc.datasets.heart(), "heart ~ age + maxrate + angina"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def fit():
    return lc.fit(FORMULA, HEART)


@pytest.fixture(scope="module")
def posterior():
    return lc.mcmc(FORMULA, HEART, seed=0)


@pytest.fixture(scope="module")
def validation():
    return lc.cross_validate(FORMULA, HEART, ["ml", "firth"], seed=0)


@pytest.fixture(scope="module")
def size_study():
    wells = lc.datasets.wells()[::10]
    return lc.sample_size_study("switch ~ arsenic", wells, ["ml", "firth"], halvings=2, seed=0)


@pytest.fixture(scope="module")
def collinearity_study():
    return lc.collinearity_study([0.8, 0.9], [20, 40], 3, replications=4, seed=0, iters=20)


@pytest.fixture
def ax():
    return Figure().subplots()


def get_label_texts(labels):
    return [label.get_text() for label in labels]


def get_data_lines(ax):
    """Return the lines other than reference lines, such as zero or the diagonal."""
    return [line for line in ax.lines if line.get_color() != lc.plot.style.GREY]


def test_importing_logitcore_does_not_import_matplotlib():
    code = (
        "import sys, logitcore as lc; assert not {'matplotlib', 'scipy.stats'} & set(sys.modules);"
        " lc.plot.forest"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_plot_draws_on_the_given_axes(
    fit, posterior, validation, size_study, collinearity_study
):
    arguments = {
        **dict.fromkeys(
            ["trace", "running_mean", "density", "autocorrelation", "bgr"], (posterior,)
        ),
        **dict.fromkeys(["forest", "residuals", "influence", "roc"], (fit,)),
        "calibration": (validation,),
        "decision_curve": (lc.compute_decision_curve([0, 1, 1], [0.2, 0.4, 0.7]),),
        "predictive_check": (posterior,),
        "effect": (posterior, "age", HEART),
        "risk": (posterior, HEART.iloc[0]),
        "stepwise_path": (lc.stepwise(FORMULA, HEART, "p"),),
        "random_effects": (lc.fit("switch ~ (1 | education)", lc.datasets.wells()),),
        "regularization_path": (lc.fit_path(FORMULA, HEART, strengths=5),),
        "cv_curve": (lc.fit(FORMULA, HEART, penalty=lc.Lasso(folds=3)),),
        "sample_size": (size_study,),
        "collinearity": (collinearity_study,),
    }
    assert set(arguments) == set(lc.plot.__all__) - {"inclusion"}
    settings = dict(matplotlib.rcParams)
    for name, args in arguments.items():
        ax = Figure().subplots()
        assert getattr(lc.plot, name)(*args, ax=ax) is ax
        assert ax.lines, name
        assert ax.get_xlabel(), name
    assert not pyplot.get_fignums()
    assert dict(matplotlib.rcParams) == settings


def test_running_mean_has_one_panel_per_coefficient(posterior):
    axes = lc.plot.running_mean(posterior)
    assert [ax.get_title() for ax in axes] == posterior.names
    for ax, means in zip(axes, posterior.draws.mean(axis=1).T, strict=True):
        np.testing.assert_allclose([line.get_ydata()[-1] for line in get_data_lines(ax)], means)
        assert get_data_lines(ax)[0].get_xdata()[-1] == 2500
    axes = Figure().subplots(2)
    assert list(lc.plot.trace(posterior, ["angina", "age"], ax=axes)) == list(axes)


def test_long_trace_is_downsampled_with_extremes(ax):
    draws = np.random.default_rng(0).standard_normal((2, 500_000))
    for line, chain in zip(lc.plot.trace(draws, ax=ax).lines, draws, strict=True):
        values = line.get_ydata()
        assert len(values) < 2000
        assert (values.min(), values.max()) == (chain.min(), chain.max())


def test_density_matches_gamma_and_shades_hpd_interval(ax):
    draws = np.random.default_rng(0).gamma(4, size=(2, 200_000))
    x, y = lc.plot.density(draws, level=0.9, ax=ax).lines[0].get_data()
    np.testing.assert_allclose(y, x**3 * np.exp(-x) / 6, atol=0.01)
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    np.testing.assert_allclose([shaded.min(), shaded.max()], lc.hpd(draws, 0.9))


def test_autocorrelation_matches_direct_sums(posterior, ax):
    chain = posterior.draws[0, :, 1] - posterior.draws[0, :, 1].mean()
    expected = np.correlate(chain, chain, "full")[len(chain) - 1 :][:11] / (chain @ chain)
    lc.plot.autocorrelation(posterior, "age", lags=10, ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), expected, atol=1e-12)


def test_bgr_matches_statistic_of_chain_prefixes(posterior, ax):
    x, y = lc.plot.bgr(posterior, "age", ax=ax).lines[0].get_data()
    for k in (0, 50, -1):
        assert y[k] == pytest.approx(lc.bgr(posterior.draws[:, : x[k] - 500, 1]))


def test_bgr_labels_the_five_largest_final_values(ax):
    draws = np.random.default_rng(0).standard_normal((2, 400, 7))
    draws[0] += np.arange(7)
    labels = get_label_texts(lc.plot.bgr(draws, ax=ax).get_legend().get_texts())
    assert labels[:6] == ["x6", "x5", "x4", "x3", "x2", "2 more"]


def test_constant_draws_can_be_plotted():
    for plot in (lc.plot.density, lc.plot.autocorrelation, lc.plot.bgr):
        assert plot(np.ones((2, 50))).lines


def test_forest_aligns_results_by_name(fit, posterior, ax):
    smaller = lc.fit("heart ~ angina", HEART)
    results = {"smaller": smaller, "posterior": posterior}
    lc.plot.forest(results, odds_ratios=True, per={"age": 10}, ax=ax)
    assert get_label_texts(ax.get_yticklabels()) == ["angina", "age, per 10", "maxrate"]
    assert get_label_texts(ax.get_legend().get_texts()) == list(results)
    bars = [line for line in get_data_lines(ax) if len(line.get_xdata()) == 2]
    assert [round(bar.get_ydata()[0]) for bar in bars] == [0, 0, 1, 2]
    np.testing.assert_allclose(bars[0].get_xdata(), np.exp(smaller.conf_int().loc["angina"]))
    np.testing.assert_allclose(bars[2].get_xdata(), np.exp(10 * posterior.interval().loc["age"]))

    ratio = lc.plot.forest(posterior, names="angina", odds_ratios=True).lines[1].get_xdata()
    assert ratio == pytest.approx(posterior.odds_ratios().loc["angina", "odds_ratio"])

    per_sd = lc.plot.forest(fit, names="age", per="sd")
    assert per_sd.lines[1].get_xdata() == pytest.approx(fit.coef["age"] * HEART["age"].std())


def test_forest_marks_infinite_and_missing_estimates(ax):
    data = HEART.assign(sign=HEART["heart"] * HEART["angina"], duplicate=HEART["age"])
    with pytest.warns((lc.SeparationWarning, lc.AliasWarning)):
        fit = lc.fit("heart ~ age + duplicate + sign", data)
    lc.plot.forest(fit, ax=ax)
    assert get_label_texts(ax.texts) == ["no estimate"]
    assert ">" in [line.get_marker() for line in ax.lines]


def test_labels_are_escaped_and_truncated():
    names = {"age": r"$\notacommand$", "maxrate": "_hidden", "angina": "long " * 60 + "end"}
    data = HEART.rename(columns=names)
    posterior = lc.mcmc(data, "heart", seed=0)
    validation = lc.cross_validate(data, "heart", dict.fromkeys(names.values(), "ml"))
    for ax in (lc.plot.forest(posterior), lc.plot.bgr(posterior), validation.plot()):
        ax.figure.savefig(io.BytesIO(), dpi=30)
        labels = get_label_texts(
            ax.get_legend().get_texts() if ax.get_legend() else ax.get_yticklabels()
        )
        assert any(label.startswith("_hidden") for label in labels)
        assert any("end" in label and len(label) < 90 for label in labels)


def test_roc_curves_match_evaluation(fit, validation, size_study, ax):
    expected = lc.roc(HEART["heart"], fit.predict())
    for args in [(fit,), (expected,), (HEART["heart"], fit.predict()), ({"ml": fit},)]:
        (line,) = get_data_lines(lc.plot.roc(*args, ax=Figure().subplots()))
        np.testing.assert_allclose(line.get_data(), [expected.fpr, expected.tpr])
    labels = get_label_texts(validation.plot(ax).get_legend().get_texts())
    assert labels == [f"{name} (AUC {area:.3f})" for name, area in validation.auc.items()]
    labels = get_label_texts(lc.plot.roc(size_study, method="ml").get_legend().get_texts())
    assert labels[2] == f"75 rows (AUC {size_study.auc.loc[2, 'ml']:.3f})"


@pytest.mark.parametrize("name", ["roc", "calibration"])
def test_performance_plots_take_every_listed_source(fit, posterior, validation, name):
    plot, evaluate = getattr(lc.plot, name), getattr(lc, name)
    y, p = HEART["heart"], fit.predict()
    (expected,) = get_data_lines(plot(y, p))
    labels = np.where(y, "case", "control")
    for ax in [
        plot((y, p)),
        plot([y.tolist(), p.tolist()]),
        plot(y, p.to_frame()),
        plot({"pair": (y, p), "fit": fit, "value": evaluate(y, p)}),
        plot({"pair": (labels, {"a": p, "b": p})}, event="case"),
    ]:
        assert len(get_data_lines(ax)) == len(ax.get_legend().get_texts()) > 0
        for line in get_data_lines(ax):
            np.testing.assert_allclose(line.get_xydata(), expected.get_xydata())
    legend = plot({"own": posterior, "cv": validation}).get_legend()
    assert [t.split(" (")[0] for t in get_label_texts(legend.get_texts())] == [
        "own",
        "cv: ml",
        "cv: firth",
    ]
    with pytest.raises(ValueError, match="sampling_weights= applies to outcomes"):
        plot(fit, sampling_weights=np.ones(20))
    with pytest.raises(ValueError, match="empty"):
        plot({})


def test_forest_steps_are_standard_deviations_of_the_columns(table, ax):
    table.loc[1000, "z"] = 40
    fit = lc.fit("y ~ x * z + group", table)
    lc.plot.forest(fit, per="sd", ax=ax)
    steps = table[["x", "z"]].assign(**{"x:z": table["x"] * table["z"]}).std()
    expected = [
        f"x, per {steps['x']:.3g} (where z = 0)",
        f"z, per {steps['z']:.3g} (where x = 0)",
        *(f"group: {level}" for level in "abc"),
        f"x \N{MULTIPLICATION SIGN} z, per {steps['x:z']:.3g} (interaction)",
    ]
    assert get_label_texts(ax.get_yticklabels()) == expected


@pytest.mark.parametrize("terms", ["ns(x, 3)", "x + I(x**2)", "poly(x, 2)"])
def test_forest_omits_basis_columns_from_odds_ratios(table, terms, ax):
    fit = lc.fit(f"y ~ {terms} + z", table)
    lc.plot.forest(fit, odds_ratios=True, per="sd", ax=ax)
    assert get_label_texts(ax.get_yticklabels()) == [f"z, per {table['z'].std():.3g}"]
    expected = fit.odds_ratios(per={"z": table["z"].std()}).loc["z", ["lower", "upper"]]
    np.testing.assert_allclose(ax.lines[0].get_xdata(), expected)
    low, high = ax.get_xlim()
    assert sum(low <= tick <= high for tick in ax.get_xticks()) >= 3
    assert len(lc.plot.forest(fit).get_yticklabels()) == len(fit.names) - 1
    for options in [{"per": {"x": 2}}, {"names": fit.names[1], "odds_ratios": True}]:
        with pytest.raises(ValueError, match="power or a spline"):
            lc.plot.forest(fit, **options)


def test_calibration_counts_weighted_rows(ax):
    weights = np.arange(20) % 3
    fit = lc.fit("heart ~ age", HEART, weights=weights)
    used = weights > 0
    curve = lc.calibration(
        HEART["heart"][used], fit.predict()[used], 3, weights=weights[used]
    ).curve
    (line,) = get_data_lines(lc.plot.calibration(fit, groups=3, ax=ax))
    np.testing.assert_allclose(line.get_xydata(), curve[["predicted", "observed"]])


def test_effect_fixes_other_variables(table):
    fit = lc.fit("y ~ ns(x, 2) + z + group", table)
    x, y = lc.plot.effect(fit, "x", table, at={"group": "c"}).lines[0].get_data()
    np.testing.assert_allclose(y, fit.predict({"x": x, "z": table["z"].median(), "group": "c"}))
    ax = lc.plot.effect(fit, "group", table, at={"z": table["z"].median()})
    assert f"x = {table['x'].median():.4g}" in ax.get_xlabel()
    assert get_label_texts(ax.get_xticklabels()) == ["a", "b", "c"]
    reference_rows = pd.DataFrame({"group": ["a", "b", "c"], **table[["x", "z"]].median()})
    np.testing.assert_allclose(ax.lines[0].get_ydata(), fit.predict(reference_rows))

    X = table[["x", "z"]].to_numpy()
    fit = lc.fit(X, table["y"], offset=np.ones(240))
    x, y = lc.plot.effect(fit, "x1", X).lines[0].get_data()
    new = np.column_stack([np.full(len(x), np.median(X[:, 0])), x])
    np.testing.assert_allclose(y, fit.predict(new, offset=0 * x))


def test_effect_interval_of_separated_level_is_unit_interval(table):
    table.loc[table["group"] == "c", "y"] = 1
    with pytest.warns(lc.SeparationWarning):
        fit = lc.fit("y ~ group", table)
    bars = lc.plot.effect(fit, "group", table).collections[0].get_segments()
    np.testing.assert_allclose(bars[2][:, 1], [0, 1])
    assert np.ptp(bars[0][:, 1]) < 0.5


def test_risk_influence_and_residuals_match_results(fit, posterior):
    median = posterior.predict(HEART[:1], stat="median").item()
    for row in (HEART[:1], HEART.iloc[0], HEART.iloc[0].to_dict(), HEART[:1].to_dict("list")):
        assert lc.plot.risk(posterior, row).lines[1].get_xdata()[0] == pytest.approx(median)
    most_influential = fit.influence()["cooks_distance"].idxmax()
    assert get_label_texts(lc.plot.influence(fit).get_legend().get_texts())[0].startswith(
        f"row {most_influential}:"
    )
    np.testing.assert_allclose(lc.plot.residuals(fit).lines[0].get_ydata(), fit.residuals())


@pytest.mark.parametrize("type", ["deviance", "response"])
def test_residual_groups_never_split_rows_of_equal_risk(table, type):
    """The model is saturated, so every true group's mean is zero."""
    table = table.sort_values("y")
    ax = lc.plot.residuals(lc.fit("y ~ group", table), type)
    rates = table.groupby("group")["y"].agg(["mean", "size"]).sort_values("mean")
    np.testing.assert_allclose(ax.lines[1].get_xydata(), rates[["mean"]].assign(y=0), atol=1e-7)
    variances = rates["mean"] * (1 - rates["mean"]) if type == "response" else 1
    top = ax.collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx(2 * np.sqrt(variances / rates["size"]).max())


def test_rarely_included_term_has_no_density_curve(table):
    average = lc.rjmcmc("y ~ z + x", table, inclusion={"z": 1e-4}, seed=0)
    ax, count = lc.plot.density(average, "z"), np.count_nonzero(average.draws[..., 1])
    assert not ax.lines
    assert get_label_texts(ax.texts) == [f"in only {count} of 8,000 draws"]


def test_term_name_selects_levels_but_not_interactions(table):
    ax = lc.plot.forest(lc.fit("y ~ group * x", table), names="group")
    assert get_label_texts(ax.get_yticklabels()) == [f"group: {x} (where x = 0)" for x in "abc"]


def test_inclusion_matches_summary_by_chain(table, ax):
    average = lc.rjmcmc("y ~ z + x + group", table, seed=0)
    ranked = average.inclusion_summary().sort_values("inclusion", ascending=False)
    assert lc.plot.inclusion(average, ax=ax) is ax
    assert get_label_texts(ax.get_yticklabels()) == list(ranked.index)
    np.testing.assert_allclose([bar.get_width() for bar in ax.containers[0]], ranked["inclusion"])
    np.testing.assert_allclose(
        [line.get_xdata() for line in get_data_lines(ax)], ranked.iloc[:, 2:].T
    )
    (note,) = get_label_texts(lc.plot.density(average, "z").texts)
    assert note.endswith(f"in {average.inclusion['z']:.1%} of draws")


def test_study_plots_match_summaries(size_study, collinearity_study):
    np.testing.assert_allclose(
        [line.get_ydata() for line in size_study.plot().lines], size_study.auc.T
    )
    axes = collinearity_study.plot(against="n")
    assert len(axes) == 2
    expected = collinearity_study.summary().xs(0.9, level="rho").T
    np.testing.assert_allclose([line.get_ydata() for line in axes[1].lines], expected)


def test_invalid_arguments_raise_value_error(fit, posterior, collinearity_study):
    for call, message in [
        (lambda: lc.plot.trace(fit), "must have draws"),
        (lambda: lc.plot.trace(posterior, "height"), "'height'"),
        (lambda: lc.plot.trace(posterior, ax=Figure().subplots(2)), "at least 4"),
        (lambda: lc.plot.trace(np.zeros((1, 2, 500))), "500 panels"),
        (lambda: lc.plot.bgr(posterior.draws[:1]), "two"),
        (lambda: lc.plot.forest(HEART), "results"),
        (lambda: lc.plot.forest(lc.fit(FORMULA, HEART, link="probit"), odds_ratios=True), "logit"),
        (lambda: lc.plot.roc(HEART["heart"]), "scores"),
        (lambda: lc.plot.effect(fit, "height", HEART), "'height'"),
        (lambda: lc.plot.risk(posterior, HEART), "one row"),
        (lambda: lc.plot.residuals(posterior), "fit or stepwise"),
        (lambda: lc.plot.inclusion(posterior), "rjmcmc"),
        (lambda: lc.plot.stepwise_path(fit), "stepwise"),
        (lambda: collinearity_study.plot(n=7), "n=7"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
