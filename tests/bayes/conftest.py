import pytest

import logitcore as lc


@pytest.fixture(scope="session")
def wells():
    return lc.datasets.wells().iloc[::8]


@pytest.fixture(scope="session")
def posterior(wells):
    return lc.mcmc("switch ~ arsenic + distance", wells, seed=0)
