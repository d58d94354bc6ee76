"""Reference implementations of the multinomial, adjacent-category and cumulative models."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import special

import logitcore as lc

CDF = {"logit": special.expit, "probit": special.ndtr, "cloglog": lambda x: -np.expm1(-np.exp(x))}


@dataclass(frozen=True)
class ModelSpec:
    """Parameters are in the order of a result's `names`. Designs start with a column of ones."""

    family: str
    parallel: bool = False
    link: str = "logit"

    def __str__(self):
        return f"{self.family}-{'parallel' if self.parallel else 'free'}-{self.link}"

    @property
    def options(self):
        return vars(self)

    def count_parameters(self, column_count, level_count):
        return column_count + level_count - 2 if self.parallel else column_count * (level_count - 1)

    def compute_links(self, theta, design):
        """Return linear predictors of shape (..., row, logit) for `theta` of (..., parameter)."""
        slope_count, sign = design.shape[1] - 1, -1 if self.family == "cumulative" else 1
        if self.parallel:
            shared = theta[..., :slope_count] @ design[:, 1:].T
            return theta[..., None, slope_count:] + sign * shared[..., None]
        table = theta.reshape(*theta.shape[:-1], -1, slope_count + 1).swapaxes(-1, -2)
        return table[..., :1, :] + sign * design[:, 1:] @ table[..., 1:, :]

    def compute_probabilities(self, theta, design):
        links = self.compute_links(theta, design)
        if self.family == "cumulative":
            return np.diff(CDF[self.link](links), prepend=0, append=1)
        log_odds = links.cumsum(axis=-1) if self.family == "adjacent" else links
        return special.softmax(np.insert(log_odds, 0, 0, axis=-1), axis=-1)

    def compute_row_log_likelihoods(self, theta, design, y):
        with np.errstate(divide="ignore"):
            return np.log(
                self.compute_probabilities(theta, design)[..., range(len(y)), y].clip(min=0)
            )

    def compute_log_likelihood(self, theta, design, y):
        return self.compute_row_log_likelihoods(theta, design, y).sum(axis=-1)

    def fit(self, X, y, **options):
        return lc.fit(X, y, **self.options, **options)


MULTINOMIAL, CUMULATIVE = ModelSpec("multinomial"), ModelSpec("cumulative", True)
CUMULATIVE_SPECS = [
    CUMULATIVE,
    ModelSpec("cumulative", True, "probit"),
    ModelSpec("cumulative", True, "cloglog"),
]
MCMC_SPECS = [MULTINOMIAL, ModelSpec("adjacent"), ModelSpec("adjacent", True), *CUMULATIVE_SPECS]
ALL_SPECS = [*MCMC_SPECS, ModelSpec("cumulative")]


def parametrize_specs(specs):
    return pytest.mark.parametrize("spec", specs, ids=str)


def add_intercept(X):
    return np.column_stack([np.ones(len(X)), X])


def draw_levels(probabilities, rng):
    return (probabilities.cumsum(axis=1)[:, :-1] < rng.random((len(probabilities), 1))).sum(axis=1)


def simulate_ordinal(row_count=400, level_count=4, seed=0):
    """Return X (two numeric columns and an indicator) and y. `noise` has no effect."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.uniform(30, 70, row_count),
            "noise": rng.uniform(-1, 1, row_count),
            "treated": rng.integers(0, 2, row_count),
        }
    )
    latent = (X["age"] - 50) / 15 - X["treated"] + 0.5 + rng.logistic(size=row_count)
    return X, np.digitize(latent, np.linspace(-1.5, 1.5, level_count - 1))


def compute_jacobian(function, point, steps):
    """Return central differences, with the parameters along the last axis."""
    perturbations = np.diag(steps)
    differences = [
        (function(point + perturbation) - function(point - perturbation)) / 2
        for perturbation in perturbations
    ]
    return np.stack(differences, axis=-1) / steps
