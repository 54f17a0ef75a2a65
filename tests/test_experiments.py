"""The notebooks, changed as a reader would change them. Each runs to its end, or asks clearly."""

import re

import jupytext
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import heston_vae as hv
from heston_vae import cli
from heston_vae.pricing.device import cuda_problem

pytestmark = [pytest.mark.experiment, pytest.mark.filterwarnings("ignore:.*non-interactive")]
SCRIPTS = {path.name[:2]: path.with_suffix(".py") for path in cli.bundled_notebooks()}
OTHER_BOX = {
    "box, grid = hv.Box.article()": "box, grid = hv.Box((0.02, 0.2), 3.0, (0.04, 0.1), 0.6, -0.7)"
}


def offered(name):
    """(notebook, value) for each value that a parameters cell's comment offers for `name`."""
    for number, script in SCRIPTS.items():
        for comment in re.findall(rf"^{name} = .*# or (.*)", script.read_text("utf-8"), re.M):
            yield from ((number, value) for value in re.findall(r'"(.*?)"', comment))


@pytest.fixture(scope="module")
def shared_outputs(tmp_path_factory):
    return tmp_path_factory.mktemp("outputs")


@pytest.fixture
def run(shared_outputs):
    """Runs a notebook's cells as papermill would, and returns its variables."""

    def execute(number, edits=(), **parameters):
        text, names = SCRIPTS[number].read_text("utf-8"), {"__name__": "__main__"}
        for old, new in dict(edits).items():
            assert old in text
            text = text.replace(old, new, 1)
        for cell in jupytext.reads(text, "py:percent").cells:
            if cell.cell_type == "code":
                exec(cell.source, names)
            if "parameters" in cell.metadata.get("tags", []):
                names |= {"PRESET": "quick", "OUTPUTS": str(shared_outputs)} | parameters
        return names

    with plt.rc_context():
        yield execute
    plt.close("all")


@pytest.mark.parametrize(("number", "name"), list(offered("MODEL")))
def test_every_model_on_offer(run, number, name):
    assert run(number, MODEL=name)["model"].latent_dims == (24 if name == "market" else 4)


@pytest.mark.parametrize("number", ["06", "07", "08", "09"])
def test_a_models_path(run, number, tmp_path, model):
    model.save(tmp_path / "mine.npz")
    assert run(number, MODEL=str(tmp_path / "mine.npz"))["model"].error == model.error


@pytest.mark.parametrize("number", SCRIPTS)
def test_another_seed_on_the_cpu(run, number):
    assert run(number, SEED=3, DEVICE="cpu")["study"].seed == 3


def test_cuda_runs_or_says_why_not(run):
    if cuda_problem():
        with pytest.raises(ValueError, match="cannot run, because"):
            run("01", DEVICE="cuda")
    else:
        assert run("01", DEVICE="cuda")["surface"].settings["device"] == "cuda"


@pytest.mark.parametrize("number", ["01", "04"])
def test_a_higher_vol_stays_in_view(run, number):
    run(number, {"v0=0.05": "v0=0.2"})
    axes = [ax for n in plt.get_fignums() for ax in plt.figure(n).axes]
    limits = [ax.get_ylim() for ax in axes if "implied" in ax.get_ylabel()]
    assert limits and all(low < 100 * 0.2**0.5 < high for low, high in limits)


def test_another_box_gives_its_own_surfaces(run):
    names = run("02", OTHER_BOX)
    exact = hv.fourier_surface(names["lattice"], names["grid"])
    assert np.nanmedian(np.abs(names["surfaces"].vols - exact.vols)) < 0.003


def test_later_notebooks_get_the_model_of_another_box(run, tmp_path):
    trained = run("05", OTHER_BOX, OUTPUTS=tmp_path)["model"]
    for number in ("06", "08", "07"):
        names = run(number, MODEL="arbitrage-free", OUTPUTS=tmp_path)
        assert (names["model"].latent_dims, names["model"].error) == (2, trained.error)
    assert names["params"].kappa == 3 and names["fit"].rmse < 0.006


def test_later_notebooks_get_the_articles_network_as_it_was_changed(run, tmp_path):
    edits = {"lattice(5)": "lattice(2)", '"article", steps,': '"article", 50, latent_dims=2,'}
    run("03", edits, OUTPUTS=tmp_path)
    assert run("08", MODEL="article", OUTPUTS=tmp_path)["model"].latent_dims == 2


def test_no_vol_of_vol(run):
    names = run("01", {"sigma=0.3": "sigma=0"})
    exact = hv.fourier_surface(names["params"], names["grid"])
    assert np.nanmax(np.abs(names["exact"].vols - exact.vols)) < 1e-4


def test_a_coarse_grid(run, tmp_path):
    coarse = "hv.Box.article(), hv.Grid([30, 91, 365], np.linspace(-0.6, 0.6, 5))"
    names = run("05", {"hv.Box.article(), hv.Grid.article()": coarse}, OUTPUTS=tmp_path)
    assert names["model"].grid.shape == (3, 5)


@pytest.mark.parametrize(
    ("number", "edit"),
    [
        ("03", {"beta * kl": "100 * kl"}),
        ("03", {"nn.Linear(32, 64), nn.LeakyReLU()": "nn.Linear(32, 64), nn.Tanh()"}),
        ("05", {"1.0, len(box.free)": "0.0, 2"}),
    ],
)
def test_a_changed_network_or_loss_gives_another_model(run, number, edit):
    assert run(number, edit)["model"].error != run(number)["model"].error


def test_a_shorter_step(run):
    walk = run("06", {"step_size = 0.2": "step_size = 0.1"})["walk"]
    np.testing.assert_allclose(np.linalg.norm(np.diff(walk, axis=0), axis=1), 0.1)


@pytest.mark.parametrize("kind", ["call", "put"])
def test_a_file_that_needs_every_answer(run, kind, tmp_path):
    chain = hv.example_chain().query("type == @kind and expiry > date")
    chain = chain.assign(expiry=chain["expiry"].dt.strftime("%d/%m/%Y"), Basispreis=chain["strike"])
    chain[["expiry", "Basispreis", "bid", "ask"]].to_csv(tmp_path / "chain.csv", index=False)
    answers = {"DATE": "2026-03-02", "RATE": 0.04, "OPTION_TYPE": kind}
    answers |= {"COLUMNS": {"strike": "Basispreis"}, "UNITS": {"dates": "day first"}}
    forwards = {days: 5000 * np.exp(0.025 * days / 365) for days in range(1, 700)}
    answers |= {"SPOT": 5000, "DIVIDEND": 0.015} if kind == "call" else {"FORWARD": forwards}
    quotes = run("09", QUOTES=str(tmp_path / "chain.csv"), **answers)["quotes"]
    assert quotes.forward(109) == pytest.approx(forwards[109], rel=1e-6)


def test_a_file_of_weekly_closes(run, tmp_path):
    steps = np.random.default_rng(0).normal(0, 0.12 / np.sqrt(52), 600)
    weeks = pd.date_range("2010-01-01", periods=600, freq="7D")
    pd.DataFrame({"Tag": weeks, "A": 1, "B": np.exp(steps.cumsum())}).to_csv(
        tmp_path / "closes.csv"
    )
    found = run("11", CLOSES=str(tmp_path / "closes.csv"), COLUMNS={"close": "B"})
    assert found["middle"].median() == pytest.approx(0.12, rel=0.08)
