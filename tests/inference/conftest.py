import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture
def make_degenerate_table():
    """Return a factory of small integer tables, which are often separated or aliased."""

    def make_table(seed):
        rng = np.random.default_rng(seed)
        row_count, column_count = rng.choice([12, 25, 60, 150]), rng.integers(2, 7)
        columns = []
        for j in range(column_count):
            candidates = [
                rng.random(row_count) < 0.5,
                rng.random(row_count) < 0.05,
                rng.integers(0, 4, row_count),
                np.round(30 * rng.normal(size=row_count)),
                np.round(5 * rng.standard_cauchy(row_count)).clip(-3000, 3000),
                2 * columns[0] - columns[-1] if j > 1 else rng.integers(-1, 2, row_count),
            ]
            columns.append(candidates[rng.integers(len(candidates))].astype(float))
        X = np.column_stack(columns)
        eta = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9) @ rng.normal(size=column_count)
        y = rng.random(row_count) < expit(rng.choice([0.3, 1, 5]) * eta)
        y[[eta.argmin(), eta.argmax()]] = False, True
        return pd.DataFrame(X).add_prefix("x"), y.astype(int)

    return make_table


@pytest.fixture
def cohort():
    """A full-rank table with a quadratic effect, an interaction and a factor."""
    rng = np.random.default_rng(0)
    n = 500
    table = pd.DataFrame(
        {
            "age": rng.uniform(30, 70, n),
            "dose": rng.normal(size=n),
            "male": rng.integers(0, 2, n),
            "site": rng.choice(["a", "b", "c"], n),
            "noise": rng.normal(size=n),
            "clinic": rng.integers(0, 25, n),
        }
    )
    eta = table.eval("(age - 50) ** 2 / 200 - 1 + dose * (2 * male - 1) + 0.8 * (site == 'c')")
    return table.assign(y=(rng.random(n) < expit(eta)).astype(int))
