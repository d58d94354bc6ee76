"""Simulated tables, and the optimality conditions of the elastic net in plain NumPy."""

import numpy as np
import pandas as pd
from scipy import special, stats


def compute_scales(X, weights=None):
    """The range of a column with two values, and otherwise its standard deviation."""
    weights = np.ones(len(X)) if weights is None else weights
    deviations = X - np.average(X, axis=0, weights=weights)
    sds = np.sqrt(weights @ deviations**2 / (weights.sum() - 1))
    is_two_valued = ((X.min(axis=0) == X) | (X.max(axis=0) == X)).all(axis=0)
    return np.where(is_two_valued, np.ptp(X, axis=0), sds)


def compute_scores(y, eta, link):
    """The derivative of each row's log likelihood by its linear predictor."""
    if link == "logit":
        return y - special.expit(eta)
    if link == "probit":
        signs = 2 * y - 1
        return signs * np.exp(stats.norm.logpdf(eta) - stats.norm.logcdf(signs * eta))
    hazards = np.exp(eta.clip(-300, 6))
    return np.where(y == 1, hazards / np.expm1(hazards), -hazards)


def compute_violation(
    X,
    y,
    coef,
    strength,
    l1_ratio=1,
    *,
    link="logit",
    weights=None,
    offset=0,
    factors=1,
    bounds=None,
):
    """The largest violation of the KKT conditions. `coef` and `bounds` start with the intercept."""
    weights = np.ones(len(y)) if weights is None else weights
    coef, scales = np.asarray(coef), np.append(1, compute_scales(X, weights))
    scales[scales == 0] = np.inf  # A constant column has no condition.
    design = np.column_stack([np.ones(len(y)), X])
    gradient = -(weights * compute_scores(y, design @ coef + offset, link)) @ design / weights.sum()
    strengths = strength * np.append(0, np.broadcast_to(factors, X.shape[1]))
    smooth = gradient / scales + strengths * (1 - l1_ratio) * coef * scales.clip(max=1e300) * (
        scales < np.inf
    )
    lower, upper = (-np.inf, np.inf) if bounds is None else bounds
    assert ((lower <= coef) & (coef <= upper)).all()
    right = smooth + strengths * l1_ratio * np.where(coef >= 0, 1, -1)
    left = smooth + strengths * l1_ratio * np.where(coef > 0, 1, -1)
    return max(0, -right[coef < upper].min(initial=0), left[coef > lower].max(initial=0))


def simulate_outcome(X, rng, signal=1.0):
    slopes = rng.normal(size=X.shape[1]) * (np.arange(X.shape[1]) < 5)
    eta = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9) @ slopes
    y = 1.0 * (signal * eta + rng.logistic(size=len(X)) > 0)
    y[[eta.argmin(), eta.argmax()]] = 0, 1
    return y


def simulate_table(row_count=400, seed=0):
    """Numeric columns, factors of 2, 4 and 7 levels, a binary `y` and a three-level `vote`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": rng.normal(50, 10, row_count),
            "z": rng.normal(size=row_count),
            "noise": rng.lognormal(size=row_count),
            "sex": rng.choice(["f", "m"], row_count),
            "g": rng.choice(list("abcd"), row_count),
            "h": rng.choice(list("pqrstuv"), row_count, p=[0.3, 0.2, 0.2, 0.1, 0.1, 0.07, 0.03]),
        }
    )
    eta = table.eval("(x - 50) / 10 + z * (g == 'a') + 1.2 * (g == 'a') - 0.8 * (h == 'q') - 0.5")
    utilities = np.column_stack([0 * eta, eta, -table["z"]]) + rng.gumbel(size=(row_count, 3))
    return table.assign(
        y=1 * (eta + rng.logistic(size=row_count) > 0),
        vote=np.array(["left", "mid", "right"])[utilities.argmax(axis=1)],
    )
