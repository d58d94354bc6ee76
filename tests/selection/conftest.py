import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture
def table():
    """Weak effects on uncentred columns, so that no model has negligible probability."""
    rng = np.random.default_rng(3)
    row_count = 90
    a, b = rng.normal(2, 1, row_count), rng.normal(-1, 0.7, row_count)
    y = rng.random(row_count) < expit(0.5 * a + 0.4 * b - 0.7)
    return pd.DataFrame({"y": y.astype(int), "a": a, "b": b, "g": rng.choice([*"uvw"], row_count)})
