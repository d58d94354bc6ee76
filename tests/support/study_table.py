import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture
def table():
    """240 rows in which `y` depends on `x` and on level "c" of `group`, but not on `z`."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.standard_normal((240, 2)), 1000 + np.arange(240), ["x", "z"])
    data["group"] = rng.choice(["a", "b", "c"], 240)
    risk = expit(1.2 * data["x"] + (data["group"] == "c") - 0.8)
    return data.assign(y=(rng.random(240) < risk).astype(int))
