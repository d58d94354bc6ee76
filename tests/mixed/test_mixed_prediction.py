import pickle
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import logitcore as lc
from logitcore.results import MixedFit
from support import mixed_models

TABLE = mixed_models.simulate_groups(0, 30, 24, slope_sd=0.8).assign(arm=lambda x: x.index % 2)
FIT = lc.fit("y ~ x + f + (x | g) + (1 | item)", TABLE)
Z = special.ndtri(0.975)


def get_covariance(fit, group):
    sds = fit.variance_components.sd[group].to_numpy()
    return fit.random_correlations[group].to_numpy() * np.outer(sds, sds)


def integrate(eta, variances):
    nodes, weights = special.roots_hermitenorm(80)
    return (
        special.expit(eta[:, None] + np.sqrt(variances)[:, None] * nodes) @ weights / weights.sum()
    )


def shift_fit(fit, step):
    """Return the fit with all its parameters moved by `step`."""
    fitted = fit.get_training_data("a test")
    search = fitted.maximum.search._replace(point=fitted.maximum.search.point + step)
    estimate = replace(fitted.estimate, point=search.point[: len(fitted.estimate.point)])
    maximum = replace(fitted.maximum, search=search)
    return MixedFit.from_mixed_model(replace(fitted, estimate=estimate, maximum=maximum))


def differentiate_by_parameters(fit, function):
    """Return the changes of `function` along the axes of the parameters' covariance factor."""
    axes = 1e-4 * fit.get_training_data("a test").maximum.curvature.basis.T
    return (
        np.array([function(shift_fit(fit, h)) - function(shift_fit(fit, -h)) for h in axes]) / 2e-4
    )


def test_predictions_use_the_modes_of_seen_groups_and_integrate_the_others():
    new = TABLE[:6].assign(g=[0, 1, 99, 99, 2, 3], item=[0, 7, 1, 7, 2, 3])
    eta = FIT.predict(new, "link", random_effects="zero").to_numpy()
    dummies = pd.get_dummies(new.f).reindex(columns=["b", "c"], fill_value=0)
    assert_allclose(eta, np.column_stack([np.ones(6), new.x, dummies]) @ FIT.coef)
    shifts, variances = [], []
    for group, covariates in [("g", np.c_[np.ones(6), new.x]), ("item", np.ones((6, 1)))]:
        shifts.append((FIT.random_effects[group].reindex(new[group]) * covariates).sum(axis=1))
        variances.append((covariates @ get_covariance(FIT, group) * covariates).sum(axis=1))
    is_unseen = np.array([new.g == 99, new.item == 7])
    expected = integrate(eta + np.sum(shifts, axis=0), (variances * is_unseen).sum(axis=0))
    assert_allclose(FIT.predict(new), expected)
    marginal = FIT.predict(new[["x", "f"]], random_effects="marginal")
    assert_allclose(marginal, integrate(eta, np.sum(variances, axis=0)))
    assert_allclose(FIT.predict(), FIT.predict(TABLE))
    assert_allclose(FIT.residuals("response"), TABLE.y - FIT.predict())


def test_one_row_missing_values_and_absent_groups():
    expected = FIT.predict(TABLE[:1], interval=0.9)
    assert_allclose(FIT.predict(TABLE.iloc[0], interval=0.9), expected)
    assert_allclose(FIT.predict(TABLE.iloc[0].to_dict(), interval=0.9), expected)
    new = TABLE[:3].assign(g=[np.nan, 1, 1], x=[0, np.nan, 0])
    assert FIT.predict(new, interval=0.9).isna().all(axis=1).tolist() == [True, True, False]
    assert FIT.predict(TABLE[:0], interval=0.9).empty
    with pytest.raises(lc.DataError, match="random_effects='marginal'"):
        FIT.predict(TABLE.drop(columns="g"))


def test_labels_that_lost_their_leading_zeros_are_refused():
    fit = lc.fit("y ~ x + (1 | g)", TABLE.assign(g=TABLE.g.map("{:03}".format)))
    with pytest.raises(lc.DataError, match="only as a number"):
        fit.predict(TABLE)
    assert_allclose(fit.predict(TABLE.assign(g=-1)), fit.predict(random_effects="marginal"))


@pytest.mark.parametrize("outcome", ["y", "rating"])
def test_marginal_intervals_follow_the_delta_method(outcome):
    family = "binomial" if outcome == "y" else "cumulative"
    fit = lc.fit(f"{outcome} ~ x + (x | g)", TABLE, family=family, link="probit")

    def predict_log_odds(result):
        return special.logit(result.predict(TABLE[:5], random_effects="marginal").to_numpy())

    errors = np.linalg.norm(differentiate_by_parameters(fit, predict_log_odds), axis=0)
    upper = fit.predict(TABLE[:5], interval=0.95, random_effects="marginal")["upper"]
    assert_allclose(special.logit(upper), predict_log_odds(fit) + Z * errors, atol=1e-6)


def test_conditional_intervals_include_the_uncertainty_of_the_effects():
    new = TABLE[:8].assign(item=(TABLE.item[:8] + 1) % 5, x=np.linspace(-1, 3, 8))
    both = pd.concat([TABLE, new])
    terms = [
        (both.g, np.c_[np.ones(len(both)), both.x], np.linalg.cholesky(get_covariance(FIT, "g"))),
        (both.item, np.ones((len(both), 1)), np.sqrt(get_covariance(FIT, "item"))),
    ]
    loadings = mixed_models.build_loadings(terms)
    eta = FIT.predict(type="link", random_effects="zero").to_numpy()
    by_row = mixed_models.make_row_log_likelihood(TABLE.y, "logit")
    covariance = np.linalg.inv(mixed_models.approximate_laplace(by_row, eta, loadings[:-8])[2])
    changes = differentiate_by_parameters(FIT, lambda x: x.predict(new, "link").to_numpy())
    variances = (loadings[-8:] @ covariance * loadings[-8:]).sum(axis=1) + (changes**2).sum(axis=0)
    limits = FIT.predict(new, "link", 0.95)
    assert_allclose(limits.upper - limits.estimate, Z * np.sqrt(variances), rtol=1e-4)
    assert_allclose(FIT.predict(new, interval=0.95), special.expit(limits))
    item_variances = covariance.diagonal()[-5:] * get_covariance(FIT, "item")[0]
    assert_allclose(FIT.random_effects_se["item"].Intercept ** 2, item_variances, rtol=1e-5)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x * arm + f + (x | g)", "binomial"),
        ("y ~ 0 + f + x + C(arm) + (1 | g) + (0 + I(x**2) + arm | item)", "binomial"),
        ("rating ~ x + arm + f + (x || g)", "cumulative"),
    ],
)
def test_margins_are_differences_of_marginal_predictions(formula, family):
    fit = lc.fit(formula, TABLE, family=family, offset=TABLE.parent / 10)
    labels = [x for x in fit.margins().index.unique(0) if x == "x" or "arm" in x or "c]" in x]

    def compute_effects(result):
        def average(**values):
            options = {"random_effects": "marginal", "offset": TABLE.parent / 10}
            return np.ravel(result.predict(TABLE.assign(**values), **options).mean())

        slope = (average(x=TABLE.x + 1e-3) - average(x=TABLE.x - 1e-3)) / 2e-3
        effects = {"x": slope, "a": average(arm=1) - average(arm=0)}
        effects["C"], effects["f"] = effects["a"], average(f="c") - average(f="a")
        return np.concatenate([effects[label[0]] for label in labels])

    margins = fit.margins().loc[labels]
    assert len(labels) == 3
    assert_allclose(margins.effect, compute_effects(fit), atol=1e-6)
    errors = np.linalg.norm(differentiate_by_parameters(fit, compute_effects), axis=0)
    assert_allclose(margins.se, errors, rtol=1e-4)


@pytest.mark.parametrize("family", ["binomial", "cumulative"])
def test_fit_survives_pickling_and_saving(family, tmp_path):
    table = TABLE.assign(g=TABLE.g.map("<b>{}</b>".format))
    fit = lc.fit("y ~ x + (scale(x) || g) + (1 | f:item)", table, family=family)
    copy = pickle.loads(pickle.dumps(fit))
    fit.save(tmp_path / "fit.lc")
    new = table[:9].assign(item=np.arange(9))
    for result in (copy, loaded := lc.load(tmp_path / "fit.lc")):
        assert str(result) == str(fit)
        pd.testing.assert_frame_equal(result.variance_components, fit.variance_components)
        pd.testing.assert_frame_equal(result.random_effects["g"], fit.random_effects["g"])
        assert_allclose(result.predict(new), fit.predict(new))
        options = {"interval": 0.9, "random_effects": "marginal"}
        assert_allclose(result.predict(new, **options), fit.predict(new, **options))
    with pytest.raises(ValueError, match="requires the training data"):
        loaded.predict(new, interval=0.9)


def test_cross_validation_refits_the_model_in_each_fold():
    formula = "y ~ x + (1 | g) + (1 | parent)"
    for folds, labels in [("parent", TABLE.parent), (TABLE.arm, TABLE.arm)]:
        result = lc.cross_validate(formula, TABLE, "ml", folds=folds)
        expected = lc.fit(formula, TABLE[labels != 0]).predict(TABLE[labels == 0])
        assert_allclose(result.predictions["ml"][expected.index], expected, atol=1e-6)
        assert "conditional on a group's effects" in str(result)


def test_plots_show_sorted_effects_and_marginal_curves():
    (points, _) = lc.plot.random_effects(FIT, "g", "x").lines
    assert_allclose(points.get_xdata(), np.sort(FIT.random_effects["g"].x))
    grid, curve = lc.plot.effect(FIT, "x", TABLE, at={"f": "a"}).lines[0].get_data()
    assert_allclose(curve, FIT.predict({"x": grid, "f": "a"}, random_effects="marginal"))
    with pytest.raises(ValueError, match="random terms"):
        lc.plot.random_effects(lc.fit("y ~ x", TABLE))
    plt.close("all")
