import warnings

import numpy as np
import pandas as pd
import pytest
from torch import nn

import heston_vae as hv
from chains import MONDAY, chain, heston_with_a_jump
from heston_vae.core import processes, storage, tree


@pytest.fixture
def again(tmp_path):
    def saved_and_loaded(fit, **options):
        fit.save(tmp_path / "fit.npz")
        return hv.load_fit(tmp_path / "fit.npz", **options)

    return saved_and_loaded


@pytest.fixture(scope="module")
def history():
    dates = pd.bdate_range(MONDAY, periods=5)
    return [
        chain(heston_with_a_jump(0.2 + n / 50), (9, 44, 200), date) for n, date in enumerate(dates)
    ]


@pytest.mark.parametrize("is_refined", [False, True])
def test_a_fit_comes_back_whole(market, again, is_refined):
    quotes = hv.read_quotes(
        hv.example_chain(), rate={30: 0.04, 700: 0.041}, cash_dividends={"2026-05-01": 2.0}
    )
    quotes.table["desk"] = "=rates"
    earlier = market.fit(hv.Quotes(quotes.table[::9], "2026-02-27"), events=["2026-04-29"])
    fit = market.fit(quotes, previous=earlier)
    fit = fit.refine() if is_refined else fit
    loaded = again(again(fit))
    terms = [[3000], [5100]], ["2026-03-04", "2026-06-19", "2045-01-01"], False
    for ask in (
        lambda one: one.price(*terms),
        lambda one: one.greeks(*terms, exercise="american"),
        lambda one: one.bands(),
        lambda one: one.sample(1).vols,
        lambda one: one.refine().vols,
        lambda one: one.decode(0 * one.z).vols,
        lambda one: market.fit(hv.Quotes(quotes.table[::20], "2026-03-03"), previous=one).z,
    ):
        np.testing.assert_array_equal(ask(loaded), ask(fit))
    pd.testing.assert_frame_equal(loaded.to_frame(), fit.to_frame())
    pd.testing.assert_frame_equal(loaded.events, fit.events)
    assert (loaded.quotes.clock, loaded.quotes.report) == (quotes.clock, quotes.report)
    assert repr(loaded) == repr(fit) and loaded.is_refined == is_refined


def test_fits_to_surfaces_come_back(model, article, again, lattice_surfaces):
    for fit in model.fit(lattice_surfaces[:3]), article.fit(lattice_surfaces[0]):
        loaded = again(fit)
        np.testing.assert_array_equal(loaded.surface.vols, fit.surface.vols)
        np.testing.assert_array_equal(loaded.sample(2).vols, fit.sample(2).vols)


def test_prices_need_no_network_of_the_users(again, history):
    def network(inputs, outputs, latents):
        decoder = nn.Sequential(nn.Linear(latents, 8), nn.Tanh(), nn.Linear(8, outputs))
        return hv.VAE(nn.Linear(inputs, 2 * latents), decoder)

    grid = hv.Grid([9, 44, 200], np.linspace(-0.2, 0.2, 5))
    data = hv.fourier_surface(hv.Box.article().sample(32), grid)
    fit = hv.train(data, network=network, steps=300).fit(history[0]).refine()
    assert again(fit).price(1.0, 30) == fit.price(1.0, 30)
    with pytest.raises(ValueError, match="network="):
        again(fit).bands()
    np.testing.assert_allclose(again(fit, network=network).bands(), fit.bands(), rtol=1e-6)


def test_a_fit_whose_parts_disagree_is_refused(market, history, tmp_path):
    whole = market.fit(history[0])._stored() | {"model": market._stored()}
    whole["solutions"][0]["mode"]["x"] = np.zeros(3)
    storage.write(tmp_path / "fit.npz", "fit", {}, tree.packed(whole))
    with pytest.raises(ValueError, match=r"damaged.*3 unknowns"):
        hv.load_fit(tmp_path / "fit.npz")
    with pytest.raises(ValueError, match="holds a fit"):
        hv.load_model(tmp_path / "fit.npz")


def test_a_history_is_fitted_day_by_day_in_processes(market, history, again, monkeypatch):
    monkeypatch.setattr(processes, "_WORTH_IT", 0.0)
    monkeypatch.setattr(processes, "thread_count", lambda: 2)
    bad = hv.Quotes({"days": [30_000], "log_moneyness": [0.0], "vol": [0.2]}, "2026-03-09")
    with pytest.warns(UserWarning, match="1 of 6 days .* day 3, .*2026-03-09.*point in range"):
        fits = market.fit([*history[:3], bad, *history[3:]])
    with warnings.catch_warnings(action="error"):
        refined = again(fits.refine())
    assert len(refined) == 6 and refined[3] is None and list(refined.failures) == [3]
    assert np.isnan(fits.rmse[3]) and fits.summary()["in_range"].tolist().count(False) == 1

    alone = market.fit(history[-1])
    np.testing.assert_array_equal(fits.z[-1], alone.z)
    np.testing.assert_array_equal(refined["2026-03-06"].vols, alone.refine().vols)
    assert len(fits[:3]["2026-03-03":]) == len(fits[["2026-03-02", -1]]) == 2
    with pytest.raises(ValueError, match="is_fitted"):
        _ = refined.surface
    vols = refined[refined.is_fitted].surface.at(9, 0.0)
    np.testing.assert_allclose(vols, 0.2 + np.arange(5) / 50, atol=0.004)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"events": [30]}, "must be dates"), ({"noise": -1}, "noise"), ({"previous": 1}, "in a loop")],
)
def test_what_a_history_cannot_take(market, history, options, message):
    with pytest.raises(ValueError, match=message):
        market.fit(history, **options)
