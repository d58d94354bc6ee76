"""The walk's updates of indicators against its general updates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitcore as lc


@pytest.mark.filterwarnings("ignore::logitcore.ConvergenceWarning")
@pytest.mark.parametrize("eps", [0.1, 8.0])
def test_walk_makes_the_same_decisions_with_and_without_the_indicator_path(set_storage, eps):
    """Weights disable the path, and give the same posterior as repeated rows."""
    set_storage("compressed")
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": rng.integers(0, 70, 1600), "x": rng.normal(size=1600)})
    table["h"] = rng.choice(list("abc"), 1600, p=[0.6, 0.399, 0.001])
    table["offset"] = rng.choice([-800, 0, 40], 1600, p=[0.01, 0.98, 0.01])
    table["y"] = table.x + table.offset + rng.logistic(size=1600) > 0
    options = {"eps": eps, "iters": 30, "burn": 0, "offset": "offset", "seed": 0, "threads": 1}
    repeated = lc.mcmc("y ~ C(g) + h + x", pd.concat([table] * 4), **options)
    weighted = lc.mcmc("y ~ C(g) + h + x", table.assign(w=4), frequency_weights="w", **options)
    assert 0 < repeated.acceptance.mean() < 1
    assert_allclose(repeated.draws, weighted.draws, atol=1e-6)
