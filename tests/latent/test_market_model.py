import numpy as np
import pandas as pd
import pytest

import heston_vae as hv
from heston_vae.latent.loading import WEIGHTS
from heston_vae.reading import example


@pytest.fixture(scope="module")
def fit(market):
    return market.fit(hv.read_quotes(hv.example_chain()))


@pytest.mark.parametrize(("vol", "rho"), [(0.05, -0.7), (0.2, 0.6), (0.5, 0.0), (1.5, -0.4)])
def test_the_market_model_spans_levels_and_skews(market, vol, rho):
    days = np.geomspace(2, 1825, 12)
    params = hv.Heston(vol**2, 2.0, vol**2, 2 * min(vol, vol**0.5 / 2), rho)
    smiles = [
        hv.fourier_surface(params, hv.Grid([d], np.linspace(-2, 2, 9) * vol * np.sqrt(d / 365)))
        for d in days
    ]
    fit = market.fit(hv.Quotes(pd.concat(smile.to_frame() for smile in smiles)))
    assert fit.in_range and fit.rmse < 0.02 * vol
    assert (WEIGHTS / "market.npz").stat().st_size < 5e6


def test_quotes_beyond_the_range_are_reported(market, fit):
    far = pd.DataFrame({"days": [30, 4000], "log_moneyness": [-2.0, 0.0], "vol": 0.2})
    wider = market.fit(hv.Quotes(pd.concat([far, fit.quotes.table[list(far)]])))
    assert np.flatnonzero(wider.outside).tolist() == [0, 1]
    assert wider.rmse == pytest.approx(fit.rmse)


def test_refining_finds_the_truth_between_quotes(fit):
    refined, days = fit.refine(), np.array([[30], [150], [400]])
    k = np.linspace(-2, 1, 20) * 0.2 * np.sqrt(days / 365)
    assert np.abs(refined.surface.at(days, k) - example.example_vols(days, k)).max() < 30e-4
    low, high = refined.bands(at=(days, k), n=20)
    assert ((low < refined.surface.at(days, k)) & (refined.surface.at(days, k) < high)).all()


def test_prices_are_in_the_chains_currency_and_dates(fit):
    chain = hv.example_chain().query("expiry > date and ask > bid")
    prices = fit.refine().price(chain["strike"], chain["expiry"], call=chain["type"] == "call")
    assert np.mean((chain["bid"] <= prices) & (prices <= chain["ask"])) > 0.97
    assert fit.price(5000, "2026-06-19") == fit.price(5000, 109)
