import pytest

import heston_vae as hv


@pytest.fixture(scope="session")
def table():
    return hv.example_history(320, seed=5)


@pytest.fixture(scope="session")
def history(table):
    return hv.read_history(table)


@pytest.fixture(scope="session")
def dynamics(history, market):
    return hv.fit_dynamics(history, model=market)
