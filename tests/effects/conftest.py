import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture(scope="session")
def table():
    """A skewed amount, factors, clusters, matched sets, weights, and four kinds of outcome."""
    rng, n = np.random.default_rng(0), 360
    table = pd.DataFrame(
        {
            "x": rng.lognormal(0, 0.7, n),
            "z": rng.normal(size=n),
            "t": rng.integers(0, 2, n),
            "g": rng.choice(["a", "b", "c"], n, p=[0.5, 0.35, 0.15]),
            "dose": rng.choice([0.1, 2.5, 70], n),
            "clinic": np.arange(n) % 18,
            "w": rng.integers(1, 4, n),
            "o": rng.normal(0, 0.3, n),
            "n": rng.integers(1, 5, n),
        },
        index=np.arange(n)[::-1] * 2,
    )
    clinic_effects = rng.normal(size=(2, 18))[:, table["clinic"]]
    eta = table.eval("0.5 * log(x) + 0.4 * z * t + 0.7 * t - 0.6 * (g == 'b') - 0.3").astype(float)
    eta += 0.8 * clinic_effects[0] + 0.6 * clinic_effects[1] * table["z"]
    latent = eta + rng.logistic(size=n)
    return table.assign(
        is_eligible=table["z"] > -1,
        y=(latent > 0).astype(int),
        count=rng.binomial(table["n"], expit(eta)),
        rating=np.digitize(latent, [-0.8, 0.8]),
    )
