import numpy as np
import pytest
from formulaic import model_matrix
from scipy.special import expit, ndtr

from support import read_data

INVERSE_LINKS = {"logit": expit, "probit": ndtr, "cloglog": lambda eta: -np.expm1(-np.exp(eta))}


@pytest.fixture
def load_fitted_values():
    """Return a function from an entry of glm.json to its outcome, fitted values and weights."""

    def load_entry(entry):
        options, coef = entry["options"], entry["values"]["coef"]
        data = read_data(entry["data"])
        if "education" in entry["formula"]:
            data = data.dropna().astype({"education": int})
        y, X = model_matrix(entry["formula"], data)
        data = data.loc[X.index]
        offset = data[options["offset"]].to_numpy() if "offset" in options else 0
        eta = X[list(coef)].to_numpy(float) @ list(coef.values()) + offset
        # Rounding keeps identical rows tied.
        risks = INVERSE_LINKS[options["link"]](eta).round(12)
        return y.iloc[:, -1].to_numpy(), risks, data.get(options.get("frequency_weights"))

    return load_entry


@pytest.fixture
def simulate_scores():
    """Return a function that simulates outcomes, two probabilities with ties, and weights 0-3."""

    def simulate(size=300, seed=0):
        rng = np.random.default_rng(seed)
        eta = rng.standard_normal(size)
        y = (rng.random(size) < expit(eta)).astype(int)
        other = expit(eta + rng.standard_normal(size)).round(1)
        return y, expit(eta).round(2), other, rng.integers(0, 4, size)

    return simulate
