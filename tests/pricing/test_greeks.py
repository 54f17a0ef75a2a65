import numpy as np
import pytest
import QuantLib as ql

import heston_vae as hv
import quantlib_american as peer

DIVIDENDS = {20: 30.0, 111: 30.0}
CONTRACTS = [(4300, 40, False), (5000, 9, True), (5250, 200, False), (4600, 130, True)]


@pytest.fixture(autouse=True)
def today():
    with ql.SavedSettings():
        ql.Settings.instance().evaluationDate = peer.TODAY
        yield


def fit_with(market, spot=5000.0, **carry):
    """The same vols by moneyness, at any spot."""
    table = hv.read_quotes(hv.example_chain()).table[["days", "log_moneyness", "vol"]]
    return market.fit(hv.read_quotes(table, date="2026-03-02", spot=spot, rate=0.05, **carry))


@pytest.mark.parametrize(("strike", "days", "call"), CONTRACTS)
def test_european_greeks_are_quantlibs(market, strike, days, call):
    ours = fit_with(market, dividend=0.03).greeks(strike, days, call).iloc[0]
    payoff = ql.PlainVanillaPayoff(1 if call else -1, strike)
    option = ql.VanillaOption(payoff, ql.EuropeanExercise(peer.TODAY + days))
    process = peer.Option(5000, strike, days, call, 0.05, 0.03).process(ours["vol"])
    option.setPricingEngine(ql.AnalyticEuropeanEngine(process))
    theirs = option.NPV(), option.delta(), option.gamma(), option.vega(), option.theta()
    np.testing.assert_allclose(
        ours[["price", "delta", "gamma", "vega", "theta"]], theirs, rtol=1e-9
    )


@pytest.mark.parametrize("cash", [{}, DIVIDENDS], ids=["yield", "cash"])
@pytest.mark.parametrize(("strike", "days", "call"), CONTRACTS)
def test_american_greeks_are_differences_of_quantlibs_prices(market, strike, days, call, cash):
    dividend = 0.0 if cash else 0.07
    fit = fit_with(market, dividend=dividend, cash_dividends=cash)
    ours = fit.greeks(strike, days, call, exercise="american").iloc[0]

    def price(spot=0.0, vol=0.0, later=0):
        option = peer.Option(5000 + spot, strike, days - later, call, 0.05, dividend)
        if not cash:
            return peer.precise_price(option, ours["vol"] + vol)
        due = {day - later: amount for day, amount in cash.items()}
        return peer.grid_price(option, ours["vol"] + vol, due, steps=400)

    here, down, up = price(), price(-15), price(15)
    vega, theta = (
        (price(vol=0.002) - price(vol=-0.002)) / 0.004,
        (price(later=1) - price(later=-1)) * 365 / 2,
    )
    assert ours["price"] == fit.price(strike, days, call, exercise="american")
    np.testing.assert_allclose(ours[["price", "delta"]], [here, (up - down) / 30], rtol=2e-3)
    theirs = (up + down - 2 * here) / 15**2, vega, theta
    np.testing.assert_allclose(ours[["gamma", "vega", "theta"]], theirs, rtol=0.01)


def test_an_exercised_put_is_a_short_share(market):
    ours = fit_with(market, dividend=0).greeks(9000, 300, False, exercise="american").iloc[0]
    assert ours.drop("vol").tolist() == pytest.approx([4000, -1, 0, 0, 0, -1])


@pytest.mark.parametrize("exercise", ["european", "american"])
def test_the_smile_delta_is_that_of_a_market_that_moved(market, exercise):
    down, here, up = (fit_with(market, 5000 + move, dividend=0.02) for move in (-1, 0, 1))
    terms = tuple(zip(*CONTRACTS, strict=True))
    moved = (up.price(*terms, exercise=exercise) - down.price(*terms, exercise=exercise)) / 2
    ours = here.greeks(*terms, exercise=exercise)
    np.testing.assert_allclose(ours["smile_delta"], moved, atol=3e-4)
    assert (ours["smile_delta"] - ours["delta"]).min() > 0.005  # the smile slopes down


def test_options_on_futures_have_blacks_delta(market):
    chain = hv.read_quotes(hv.example_chain()).table[["days", "strike", "forward", "vol"]]
    fit = market.fit(hv.read_quotes(chain, rate=0.04, units={"underlying": "future"}))
    ours, forward = fit.greeks(5100, 291).iloc[0], float(fit.quotes.forward(291))
    payoff, years = ql.PlainVanillaPayoff(1, 5100), 291 / 365
    black = ql.BlackCalculator(payoff, forward, ours["vol"] * years**0.5, np.exp(-0.04 * years))
    assert ours["delta"] == pytest.approx(black.deltaForward())
