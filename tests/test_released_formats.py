"""Files that a release wrote must open, whole, in every later one. Never regenerate these."""

import json
from pathlib import Path

import numpy as np
import pytest

import heston_vae as hv

FOLDER = Path(__file__).parent / "stored" / "version_1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def test_a_data_set():
    surfaces = hv.load_surface(FOLDER / "data_set.npz")
    np.testing.assert_array_equal(surfaces.vols[0], np.array(EXPECTED["vols"], float))
    assert surfaces.stderr.shape == (16, 2, 4) and surfaces.settings["paths"] == 4096


@pytest.mark.parametrize("architecture", ["article", "arbitrage-free"])
def test_a_model(architecture):
    model = hv.load_model(FOLDER / f"{architecture}.npz")
    surface = model.decode([0.5, -1.0])
    np.testing.assert_allclose(
        surface.vols, np.array(EXPECTED[architecture]["vols"], float), rtol=1e-9
    )
    np.testing.assert_allclose(model.encode(surface), EXPECTED[architecture]["z"], rtol=1e-7)
    assert model.settings["steps"] == model.history["step"][-1] == 300


@pytest.mark.parametrize("architecture", ["article", "arbitrage-free"])
def test_version_2_holds_the_same_model_and_training_goes_on_from_version_1(architecture):
    old, new = (
        hv.load_model(FOLDER.with_name(v) / f"{architecture}.npz")
        for v in ("version_1", "version_2")
    )
    surfaces = new.sample(16)
    np.testing.assert_allclose(surfaces.vols, old.sample(16).vols, rtol=1e-9)
    np.testing.assert_allclose(new.encode(surfaces), old.encode(surfaces), atol=1e-7)
    tuned = hv.train(surfaces, start=old, steps=100)
    assert tuned.fit(surfaces).rmse.mean() < np.nanstd(surfaces.vols, axis=0)[old.mask].mean() / 5


def test_a_refined_surface():
    """Version 2 keeps its coefficients, on the fine knots and with its clock."""
    surface = hv.load_surface(FOLDER.with_name("version_2") / "refined_surface.npz")
    table = hv.read_quotes(hv.example_chain()).table
    vols = surface.at(table["days"], table["log_moneyness"])
    assert np.mean((table["bid_vol"] <= vols) & (vols <= table["ask_vol"])) > 0.99
    assert surface.at(7, 0.0) < 0.95 * surface.at(4, 0.0) and surface.extrapolated(700, 0.0)


def test_fits():
    fit, fits = (hv.load_fit(FOLDER.with_name("version_2") / f"{n}.npz") for n in ("fit", "fits"))
    put = fit.price(5100, "2026-06-19", False, exercise="american")
    np.testing.assert_allclose(
        [put, fits[0].price(5100, 46)], [213.08945744, 100.50805379], rtol=1e-8
    )
    np.testing.assert_allclose(fit.bands(at=(60, 0.0)), [0.156726, 0.168061], atol=1e-4)
    assert str(fit.events["date"][0].date()) == "2026-04-29" and fit.is_refined
    assert list(fits.failures) == [1] and fits.refine()[0].rmse < fits[0].rmse


def test_dynamics():
    dynamics = hv.load_dynamics(FOLDER.with_name("version_2") / "dynamics.npz")
    today, scenarios = dynamics.today, dynamics.scenarios(1000)
    assert repr(dynamics) == "Dynamics(70 days from 2025-11-25 to 2026-03-02)"
    assert today.quotes.spot == 5220.06
    spots = hv.example_history(70).groupby("date")["spot"].first()
    assert scenarios.returns.std() == pytest.approx(np.diff(np.log(spots)).std(), rel=0.3)
    assert np.median(scenarios.surface.at(46, 0.0)) == pytest.approx(
        today.surface.at(46, 0.0), rel=0.03
    )
