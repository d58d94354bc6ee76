"""Fixtures that all test directories share."""

import math

import pytest

from logitcore.model import storage_policy

LIMITS_BY_STORAGE = {
    "dense": {"MAX_DENSE_BLOCK_WIDTH": math.inf},
    "compressed": {
        "MAX_DENSE_BLOCK_WIDTH": 0,
        "MIN_DENSE_BLOCK_FILL": math.inf,
        "MAX_SMALL_DESIGN_WIDTH": 0,
    },
}


def pytest_addoption(parser):
    parser.addoption("--storage", choices=LIMITS_BY_STORAGE, help="force one storage format")


@pytest.fixture
def set_storage(monkeypatch):
    """Return a function that makes later models store their factors and sparse columns one way."""

    def set_limits(storage):
        for name, value in LIMITS_BY_STORAGE[storage].items():
            monkeypatch.setattr(storage_policy, name, value)

    return set_limits


@pytest.fixture(params=LIMITS_BY_STORAGE)
def storage(request, set_storage):
    """Run a test with each storage format."""
    set_storage(request.param)
    return request.param


@pytest.fixture(autouse=True)
def _apply_storage_option(request):
    if storage := request.config.getoption("--storage"):
        request.getfixturevalue("set_storage")(storage)
