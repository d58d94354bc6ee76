"""A simulated stratified cluster sample."""

import numpy as np
import pandas as pd
from scipy import special


def simulate_sample(seed, row_count=600):
    """Stratum h of 8 has 2 + h % 4 units, whose labels repeat across the strata."""
    rng = np.random.default_rng(seed)
    strata = rng.integers(0, 8, row_count)
    units = rng.integers(0, 2 + strata % 4)
    x, group = rng.normal(size=row_count), rng.choice(["a", "b", "c"], row_count)
    eta = 0.7 * x + 0.5 * (group == "c") + 0.5 * rng.normal(size=(8, 5))[strata, units]
    return pd.DataFrame(
        {
            "y": rng.binomial(1, special.expit(eta)),
            "grade": np.digitize(eta + rng.logistic(size=row_count), [-0.5, 1]),
            "x": x,
            "group": group,
            "stratum": strata,
            "unit": units,
            "weight": rng.lognormal(3, 0.7, row_count),
            "is_adult": (rng.random(row_count) < 0.8) & ((strata != 3) | (units == 0)),
            "population_size": 150 + 40 * strata,
        }
    )


def impute_sample(seed, imputation_count=5):
    """Return copies of a sample in which a fifth of `x` and of `group` is drawn at random."""
    data, rng = simulate_sample(seed), np.random.default_rng(seed)
    is_missing = rng.random((2, len(data))) < 0.2
    return [
        data.assign(
            x=data["x"].mask(is_missing[0], rng.normal(size=len(data))),
            group=data["group"].mask(is_missing[1], rng.permutation(data["group"])),
        )
        for _ in range(imputation_count)
    ]
