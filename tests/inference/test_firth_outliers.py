"""Firth's penalised likelihood where an outlier's row has large values in several columns."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from scipy.special import expit, log_expit

import logitcore as lc
from logitcore.inference.maximum_likelihood import maximize_likelihood
from logitcore.inference.penalties.firth_modes import make_search
from logitcore.model import Model

CRITICAL_DEVIANCE = 3.841459


def simulate_table(outlier, outcome, outlier_count=1):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 150))
    y = 1 * (0.3 * x + 0.5 * z + rng.logistic(size=len(x)) > 0)
    x[:outlier_count], y[0] = outlier, outcome
    return pd.DataFrame({"x": x, "z": z, "y": y})


def compute_objective(beta, outlier_eta, design, y):
    """The determinant lemma adds row 0 to the information without cancellation."""
    eta = np.r_[outlier_eta, design[1:] @ beta]
    weights = expit(eta) * expit(-eta)
    information = design[1:].T * weights[1:] @ design[1:]
    variance = design[0] @ np.linalg.solve(information, design[0])
    penalty = np.linalg.slogdet(information)[1] + np.log1p(weights[0] * variance)
    return log_expit((2 * y - 1) * eta).sum() + penalty / 2


def maximize_reference(table, fixed=()):
    """Return the maximum of `y ~ x*z`, with row 0 saturated or not. `fixed` constrains `x:z`."""
    design = np.c_[np.ones(len(table)), table.x, table.z, table.x * table.z]
    y, start = table.y.to_numpy(), np.zeros(4 - len(fixed))

    def compute_saturated_loss(free):
        return -compute_objective(np.r_[free, fixed], 1e3 * (2 * y[0] - 1), design, y)

    def compute_unsaturated_loss(free):
        beta, outlier_eta = np.r_[free, fixed], free[1]
        beta[1] = 0
        beta[1] = (outlier_eta - design[0] @ beta) / design[0, 1]
        return -compute_objective(beta, outlier_eta, design, y)

    beta = np.r_[optimize.minimize(compute_saturated_loss, start).x, fixed]
    saturated_value = compute_objective(beta, design[0] @ beta, design, y)
    return max(saturated_value, -optimize.minimize(compute_unsaturated_loss, start).fun)


@pytest.mark.parametrize("outcome", [0, 1])
@pytest.mark.parametrize("outlier", [1e4, 1e8, 1e12])
def test_outlier_in_interaction_matches_reference(outlier, outcome):
    table = simulate_table(outlier, outcome)
    fit = lc.fit("y ~ x*z", table, penalty="firth")
    assert fit.converged
    assert fit.penalized_loglik == pytest.approx(maximize_reference(table), abs=1e-3)
    lower, upper = fit.conf_int(method="profile").loc["x:z"]
    for value, deviance in [
        (lower, CRITICAL_DEVIANCE),
        (upper, CRITICAL_DEVIANCE),
        (0, fit.drop1().loc["x:z", "statistic"]),
    ]:
        expected = 2 * (fit.penalized_loglik - maximize_reference(table, [value]))
        assert deviance == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_fit_with_several_outliers_is_invariant_to_column_order(link):
    table = simulate_table(1e8, 1, outlier_count=3)
    fit, reordered = (
        lc.fit(formula, table, link=link, penalty="firth") for formula in ("y ~ x*z", "y ~ z*x")
    )
    assert fit.converged
    assert fit.penalized_loglik == pytest.approx(reordered.penalized_loglik, abs=1e-5)


def test_failed_restart_with_higher_objective_reports_nonconvergence():
    wells = lc.datasets.wells()[:600].copy()
    wells.loc[0, "arsenic"] = 1e7
    wells["group"] = np.where(wells.education > 5, "high", "low")
    likelihood = Model.build("switch ~ arsenic*group", wells, {}).likelihood
    # Understated magnitudes disable the coordinates that isolate the outlier.
    search = make_search(
        replace(likelihood, design_max_abs=likelihood.design_max_abs.clip(max=1e3))
    )
    local_mode = search.find_local_mode(maximize_likelihood(likelihood).point)
    highest = search.find_highest_mode([local_mode], [np.zeros(4)], False)
    assert local_mode.has_converged
    assert highest.value > local_mode.value
    assert not highest.has_converged


@pytest.mark.parametrize("seed", range(12))
def test_nearly_collinear_columns_with_outliers_converge(seed):
    table = simulate_table(1e5, 1, outlier_count=2)
    difference = np.random.default_rng(seed).normal(size=len(table))
    scale = 10 ** -(3 + seed / 12)
    fit, expected = (
        lc.fit("y ~ x + z + w", table.assign(w=w), penalty="firth")
        for w in (table.z + scale * difference, difference)
    )
    assert fit.converged
    np.testing.assert_allclose(fit.predict(), expected.predict(), atol=1e-5)
