import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import heston_vae as hv
from heston_vae.latent.loading import WEIGHTS
from heston_vae.pricing import two_factor
from heston_vae.reading import example


@pytest.fixture(scope="module")
def fit(market):
    return market.fit(hv.read_quotes(hv.example_chain()))


@pytest.fixture(scope="module", params=["latent", "refined"])
def either(request, fit):
    return fit if request.param == "latent" else fit.refine()


@pytest.fixture
def process(either):
    with ql.SavedSettings():
        ql.Settings.instance().evaluationDate = ql.Date.from_date(either.quotes.date)
        yield hv.to_quantlib_process(either)


def test_the_family_is_heston_mixed_over_its_jumps():
    """Two factors with one kappa, sigma and rho add up to one Heston model."""
    rates, sizes, strikes = (
        np.array([0.6, 0.3, 0.05]),
        np.array([-0.12, 0.05, -0.5]),
        np.array([0.7, 1, 1.2]),
    )
    row = np.r_[
        0.01, 2, 0.03, 0.6, -0.6, 0.03, 2, 0.02, 0.6, -0.6, np.column_stack([rates, sizes]).ravel()
    ]
    vols = two_factor.total_vols(row, np.ones(1), np.log(strikes)[None])[0]

    rng = np.random.default_rng(0)
    growth = np.exp(
        rng.gamma(rng.poisson(rates, (100_000, 3))) @ sizes - rates @ (sizes / (1 - sizes))
    )
    growth /= growth.mean()  # an error in the sample forward would swamp the rest
    puts = hv.price(
        hv.Heston(0.04, 2, 0.05, 0.6, -0.6), strikes[:, None], 1, spot=growth, call=False
    )
    np.testing.assert_allclose(
        vols, hv.implied_vol(puts.mean(axis=1), strikes, 1, call=False), atol=1e-3
    )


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


def test_quantlib_reprices_vanillas(either, process):
    rng, today = np.random.default_rng(0), ql.Settings.instance().evaluationDate
    for days in [1, 4, 109, 655, *rng.integers(2, 2100, 60).tolist()]:
        k = rng.uniform(-3, 2) * 0.2 * np.sqrt(days / 365)
        strike = float(either.quotes.forward(days) * np.exp(k))
        assert process.blackVolatility().blackVol(today + days, strike) == pytest.approx(
            either.surface.at(days, k), abs=1e-4
        )
        option = ql.VanillaOption(
            ql.PlainVanillaPayoff(ql.Option.Put, strike), ql.EuropeanExercise(today + days)
        )
        option.setPricingEngine(ql.AnalyticEuropeanEngine(process))
        assert option.NPV() == pytest.approx(
            either.price(strike, days, call=False), abs=1e-4 * option.vega() + 1e-9
        )


def test_quantlib_can_use_the_local_vol(either, process):
    local, rng = process.localVolatility(), np.random.default_rng(1)
    days = np.exp(rng.uniform(np.log(0.1), np.log(1800), 4000))
    k = rng.uniform(-8, 6, 4000) * 0.2 * np.sqrt(days / 365)
    theirs = [
        local.localVol(d / 365, float(s), True)
        for d, s in zip(days, either.quotes.forward(days) * np.exp(k), strict=True)
    ]
    assert np.median(np.abs(theirs / either.surface.local_vol(days, k) - 1)) < 0.03

    expiry = ql.EuropeanExercise(ql.Settings.instance().evaluationDate + 291)
    option = ql.VanillaOption(ql.PlainVanillaPayoff(ql.Option.Put, 4500), expiry)
    option.setPricingEngine(
        ql.FdBlackScholesVanillaEngine(process, 200, 400, 2, ql.FdmSchemeDesc.Douglas(), True)
    )
    assert option.NPV() == pytest.approx(either.price(4500, 291, call=False), rel=0.01)
