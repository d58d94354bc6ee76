import numpy as np
import pytest
from scipy.signal import lfilter


@pytest.fixture
def simulate_ar1():
    """Return a function that simulates seeded AR(1) draws along axis 1."""

    def simulate(correlation, shape, seed=0):
        noise = np.random.default_rng(seed).standard_normal(shape)
        return lfilter([1], [1, -correlation], noise, axis=1)

    return simulate
