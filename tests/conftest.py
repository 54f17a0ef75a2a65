from pathlib import Path

import hypothesis
import matplotlib
import pytest

import heston_vae as hv

matplotlib.use("Agg")
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, default=1, help="how many seeds each training test tries")


def pytest_generate_tests(metafunc):
    if "training_seed" in metafunc.fixturenames:
        seeds = range(metafunc.config.getoption("seeds"))
        metafunc.parametrize("training_seed", seeds, scope="session")


@pytest.fixture(scope="session")
def shared():
    """Outside data, whose terms keep it out of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def grid():
    return hv.Grid.article()


@pytest.fixture(scope="session")
def params():
    return hv.Heston(v0=0.05, kappa=0.5, theta=0.0325, sigma=0.3, rho=-0.5)


@pytest.fixture(scope="session")
def model():
    return hv.load_model("heston")


@pytest.fixture(scope="session")
def market():
    return hv.load_model("market")


@pytest.fixture(scope="session")
def lattice_surfaces(grid):
    return hv.monte_carlo_surface(hv.Box.article().lattice(3), grid, paths=2**15, steps_per_day=1)


@pytest.fixture(scope="session")
def article(lattice_surfaces, training_seed):
    return hv.train(lattice_surfaces, training_seed, architecture="article", steps=500)
