import pytest

from support.optimality import simulate_table


@pytest.fixture
def table():
    return simulate_table()
