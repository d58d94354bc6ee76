import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture(scope="module")
def data():
    """600 rows with factors, a skewed amount, weights, groups and three kinds of outcome."""
    rng, count = np.random.default_rng(0), 600
    table = pd.DataFrame(
        {
            "age": rng.uniform(20, 80, count),
            "dose": rng.lognormal(0, 2, count),
            "z": rng.normal(size=count),
            "smoker": rng.integers(0, 2, count),
            "g": rng.choice(["a", "b", "c"], count),
            "sex": rng.choice(["F", "M"], count),
            "site": rng.integers(0, 20, count),
            "w": rng.integers(1, 4, count),
            "trials": rng.integers(1, 6, count),
        },
        index=1000 + np.arange(count),
    )
    eta = 0.03 * (table["age"] - 50) + 0.7 * table["smoker"] + (table["g"] == "c") - 1
    eta += 0.5 * np.sin(table["site"])
    latent = eta + rng.logistic(size=count)
    successes = rng.binomial(table["trials"], expit(eta))
    return table.assign(y=1 * (latent > 0), grade=np.digitize(latent, [-1, 1]), successes=successes)
