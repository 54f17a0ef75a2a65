import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import heston_vae as hv


@pytest.fixture(scope="module", params=["latent", "refined"])
def either(request, market):
    fit = market.fit(hv.read_quotes(hv.example_chain()))
    return fit if request.param == "latent" else fit.refine()


@pytest.fixture
def process(either):
    with ql.SavedSettings():
        ql.Settings.instance().evaluationDate = ql.Date.from_date(either.quotes.date)
        yield hv.to_quantlib_process(either)


def test_quantlib_reprices_vanillas(either, process):
    rng, today = np.random.default_rng(0), ql.Settings.instance().evaluationDate
    for days in [1, 4, 109, 655, 3650, 6000, 30_000, *rng.integers(2, 2100, 60).tolist()]:
        k = rng.uniform(-3, 2) * 0.2 * np.sqrt(min(days, 2100) / 365)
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
    days = days[(days < 21) | (days > 371)]  # in between, QuantLib's is averaged over each week
    k = rng.uniform(-8, 6, len(days)) * 0.2 * np.sqrt(days / 365)
    theirs = [
        local.localVol(d / 365, float(s), True)
        for d, s in zip(days, either.quotes.forward(days) * np.exp(k), strict=True)
    ]
    assert np.median(np.abs(theirs / either.surface.local_vol(days, k) - 1)) < 0.03

    expiry = ql.EuropeanExercise(ql.Settings.instance().evaluationDate + 291)
    option = ql.VanillaOption(ql.PlainVanillaPayoff(ql.Option.Put, 4500), expiry)
    for steps, tolerance in (200, 0.01), (42, 0.04):  # the second lands on one weekday throughout
        scheme = ql.FdmSchemeDesc.Douglas()
        option.setPricingEngine(
            ql.FdBlackScholesVanillaEngine(process, steps, 400, 2, scheme, True)
        )
        assert option.NPV() == pytest.approx(either.price(4500, 291, call=False), rel=tolerance)


def test_posterior_draws_have_a_local_vol_everywhere(market):
    quotes = hv.read_quotes(hv.example_chain())
    few = market.fit(hv.Quotes(quotes.table.sample(6, random_state=0), quotes.clock, quotes.spot))
    for draw in few.sample(5):
        local = hv.to_quantlib_process(few, draw).localVolatility()
        spots = np.geomspace(500, 30_000, 200)
        assert min(local.localVol(t, s, True) for t in (0.001, 0.01, 0.5) for s in spots) > 0


def engine_errors(fit, days):
    """Of a put and a call, each one standard deviation out of the money, as fractions of the price."""
    expiry = fit.quotes.date + datetime.timedelta(days)
    with ql.SavedSettings():
        today = ql.Settings.instance().evaluationDate = ql.Date.from_date(fit.quotes.date)
        engine, total_vol = (
            hv.to_quantlib_engine(fit, expiry),
            fit.surface.at(days, 0) * np.sqrt(days / 365),
        )
        for side in ql.Option.Put, ql.Option.Call:
            strike = float(fit.quotes.forward(days) * np.exp(side * total_vol))
            option = ql.VanillaOption(
                ql.PlainVanillaPayoff(side, strike), ql.EuropeanExercise(today + days)
            )
            option.setPricingEngine(engine)
            yield abs(option.NPV() / fit.price(strike, expiry, side == ql.Option.Call) - 1)


@pytest.mark.parametrize("days", [8, 9, 44, 500])
def test_our_engine_counts_weekends_and_earnings(market, days):
    quotes = hv.read_quotes(
        Path(__file__).parents[1] / "reading" / "cases" / "20_european_twin.csv"
    )
    assert max(engine_errors(market.fit(quotes, events=["2026-03-11"]).refine(), days)) < 0.002


@pytest.mark.parametrize("name", ["spx_2026-08-11", "meta_2026-04-16"])
def test_our_engine_reprices_real_chains(shared, market, name):
    fit = market.fit(hv.read_quotes(shared / "chains" / f"{name}.csv.gz")).refine()
    assert max(max(engine_errors(fit, days)) for days in (1, 6, 43, 365)) < 0.002
    with pytest.raises(ValueError, match="expiry"):
        hv.to_quantlib_engine(fit, "2026-04-01")


def test_our_engine_exercises_into_the_expirys_own_future(market, tmp_path):
    futures = {44: 80.0, 106: 75.0, 289: 68.0}
    rows = [(days, strike, futures[days], 0.35) for days in futures for strike in range(50, 105, 5)]
    table = pd.DataFrame(rows, columns=["days", "strike", "forward", "vol"])
    options = {"date": "2026-03-02", "rate": 0.05, "units": {"underlying": "future"}}
    fit = market.fit(hv.read_quotes(table, **options)).refine()
    fit.to_csv(tmp_path / "fit.csv")
    read_back = market.fit(hv.read_quotes(tmp_path / "fit.csv")).refine()
    with ql.SavedSettings():
        today = ql.Settings.instance().evaluationDate = ql.Date.from_date(fit.quotes.date)
        engine, payoff = hv.to_quantlib_engine(fit, 106), ql.PlainVanillaPayoff(ql.Option.Call, 75)
        own, later = (
            ql.VanillaOption(payoff, ql.AmericanExercise(today, today + d)) for d in (106, 107)
        )
        own.setPricingEngine(engine)
        for one in fit, read_back:
            assert own.NPV() == pytest.approx(one.price(75, 106, exercise="american"), rel=0.002)
        later.setPricingEngine(engine)
        with pytest.raises(RuntimeError, match="past max"):
            later.NPV()
        ql.Settings.instance().evaluationDate = today + 200
        with pytest.warns(UserWarning, match="evaluation date"):
            hv.to_quantlib_engine(fit, 106)
