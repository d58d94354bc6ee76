import pytest

from support import read_data


@pytest.fixture
def infert():
    return read_data("infert.csv")
