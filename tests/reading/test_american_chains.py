from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import heston_vae as hv
import quantlib_american as peer
from heston_vae.arbitrage_free import refine
from reachable import inside, reachable
from synthetic import answers, assert_true, chain, symbols

CASES = Path(__file__).parent / "cases"
# Of 2026-03-02, with a spot of 100, a rate of 5%, and earnings on day 9.
PAYING = pd.read_csv(CASES / "20_american_dividends_earnings.csv")
DAYS_PAID = np.arange(24, 800, 91)
DIVIDENDS = {pd.Timestamp("2026-03-02") + pd.Timedelta(days=day): 1.0 for day in DAYS_PAID}
FLAT = pd.read_csv(CASES / "03_american.csv")  # a vol of 15%, at a rate of 5%


def rmse_against_the_twin(quotes):
    twin = hv.read_quotes(CASES / "20_european_twin.csv")
    vols = [one.table.set_index(["days", "strike"])["vol"] for one in (quotes, twin)]
    return np.sqrt(np.nanmean((vols[0] - vols[1]) ** 2))


def true_forwards(days):
    paid = np.array([np.exp(-0.05 * DAYS_PAID[day >= DAYS_PAID] / 365).sum() for day in days])
    return (100 - paid) * np.exp(0.05 * np.array(days) / 365)


def test_with_the_rate_and_dividends_given():
    quotes = hv.read_quotes(PAYING, rate=0.05, cash_dividends=DIVIDENDS)
    assert rmse_against_the_twin(quotes) < 10e-4
    days = [*np.unique(quotes.table["days"]), 23, 24, 114, 116, 760]
    np.testing.assert_allclose(quotes.forward(days), true_forwards(days), rtol=5e-4)
    assert quotes.carry()["borrow"].loc[40:].abs().max() < 1e-3


@pytest.mark.parametrize("table", [PAYING, PAYING.drop(columns="exercise_style")])
def test_with_neither(table):
    quotes = hv.read_quotes(table)
    assert quotes.exercise == "american" and rmse_against_the_twin(quotes) < 25e-4
    assert np.abs(quotes.carry()["rate"] - 0.05).max() < 0.005
    assert quotes.terms.cash.amounts == pytest.approx([1] * 8, abs=0.03)


@pytest.mark.parametrize("options", [{}, {"rate": 0.05}])
def test_the_prices_alone_show_the_style(options):
    quotes = hv.read_quotes(FLAT, **options)
    np.testing.assert_allclose(quotes.table["vol"], 0.15, atol=1e-4)
    assert quotes.forward([45, 365]) == pytest.approx([100.618, 105.127], rel=5e-5)
    assert "American, as the prices show" in quotes.report
    assert hv.read_quotes(FLAT, exercise="european", **options).table["vol"].max() > 0.152


def test_a_root_gives_the_style_unless_the_prices_disagree():
    puts = FLAT.query("type == 'P' and strike <= 100")
    quotes = hv.read_quotes(puts.assign(symbol=symbols(puts, "AAPL")), rate=0.05)
    np.testing.assert_allclose(quotes.table["vol"], 0.15, atol=1e-4)
    assert hv.read_quotes(puts.assign(ticker="SPX"), rate=0.05).exercise == "european"
    european = hv.read_quotes(chain().assign(ticker="AAPL"))
    assert european.exercise == "european"
    assert_true(european)


def priced_by_quantlib(spots, dividend, is_early=lambda call: True):
    rows = []
    with ql.SavedSettings():
        ql.Settings.instance().evaluationDate = peer.TODAY
        for days, spot in spots.items():
            for strike, call in np.ndindex(9, 2):
                option = peer.Option(spot, 80.0 + 5 * strike, days, call, 0.05, dividend)
                forward, discount = (
                    spot * np.exp((0.05 - dividend) * days / 365),
                    np.exp(-0.05 * days / 365),
                )
                price = ql.blackFormula(
                    2 * call - 1, option.strike, forward, 0.3 * (days / 365) ** 0.5, discount
                )
                price = peer.precise_price(option, 0.3) if is_early(call) else price
                rows.append(
                    (
                        days,
                        option.strike,
                        "PC"[call],
                        price - 0.005,
                        price + 0.005,
                        spot,
                        "EA"[is_early(call)],
                    )
                )
    return pd.DataFrame(
        rows, columns=["days", "strike", "type", "bid", "ask", "underlying_price", "style"]
    )


def test_futures_borrow_and_mixed_styles(market):
    for table in (
        priced_by_quantlib({90: 103.0, 365: 97.0}, 0.05),
        priced_by_quantlib({90: 100.0, 365: 100.0}, 0.15),
        priced_by_quantlib({90: 100.0, 365: 100.0}, 0.0, is_early=bool),
    ):
        quotes = hv.read_quotes(table)
        np.testing.assert_allclose(quotes.table["vol"], 0.3, atol=1e-4)
        early = table.query("style == 'A'")
        prices = (
            market.fit(quotes)
            .refine()
            .price(early["strike"], early["days"], early["type"] == "C", exercise="american")
        )
        np.testing.assert_allclose(prices, early["bid"] + 0.005, atol=0.006)


def test_it_asks_only_if_the_vols_depend_on_a_rate_that_the_prices_do_not_give():
    table = priced_by_quantlib({730: 100.0}, 0.0).query("90 <= strike <= 110")
    noise = np.where(table["strike"] % 10, 0.25, -0.25) * (table["type"] == "C")
    stale = table.assign(bid=table["bid"] + noise, ask=table["ask"] + noise)
    answers(stale, "vols depend on the rate")
    assert (
        "only to about"
        in hv.read_quotes(stale.assign(bid=stale["bid"] - 1, ask=stale["ask"] + 1)).report
    )


@pytest.mark.parametrize("options", [{}, {"rate": 0.05, "cash_dividends": DIVIDENDS}])
def test_american_prices_come_back_inside_the_spread(market, options):
    refined = market.fit(hv.read_quotes(PAYING, **options)).refine()
    table = PAYING.query("bid > 0 and (type == 'call') == (strike > 100)")
    terms = table["strike"], table["expiry"], table["type"] == "call"
    prices = refined.price(*terms, exercise="american")
    assert np.mean((table["bid"] <= prices) & (prices <= table["ask"])) > 0.98
    assert (prices >= refined.price(*terms) - 1e-9).all()
    assert refined.price(400, 365, call=False, exercise="american") == pytest.approx(300, abs=0.02)


def test_given_curves_hold_past_the_last_expiry():
    near = chain({"2025-03-07": 3}, strikes=(99, 99.5, 100, 100.5, 101))
    quotes = hv.read_quotes(near, rate={30: 0.04, 365: 0.03}, dividend=0.01, spot=100)
    assert (quotes.discount(365), quotes.forward(365)) == pytest.approx(
        (np.exp(-0.03), 100 * np.exp(0.02))
    )
    quotes = hv.read_quotes(near, rate=0.04, forward={3: 100.03, 365: 107}, dividend=0.01)
    assert quotes.forward([365, 730]) == pytest.approx([107, 107 * np.exp(0.03)])
    # Three days' noise in the spot is no yield.
    assert hv.read_quotes(near, rate=0.04, spot=100.2).forward(365) == pytest.approx(
        100 * np.exp(0.04)
    )
    paying = hv.read_quotes(
        chain(
            forwards={
                "2025-04-18": 100 * np.exp(0.01 * 45 / 365),
                "2025-06-20": 100 * np.exp(0.01 * 108 / 365),
            }
        )
    )
    assert paying.forward(730) == pytest.approx(100 * np.exp(0.02))


def test_the_carry_as_a_table_and_a_picture():
    quotes = hv.read_quotes(hv.example_chain().assign(spot=5000))
    carry = quotes.carry().loc[100:]
    np.testing.assert_allclose(carry[["rate", "yield"]], [[0.04, 0.015]] * len(carry), atol=1e-3)
    drawn = hv.plot_carry(quotes).axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(drawn, 100 * quotes.carry()["rate"])


def test_spy_against_the_same_moments_spx(shared, market):
    spy, spx = (
        market.fit(hv.read_quotes(shared / "chains" / f"{name}_2026-08-12.csv.gz")).refine()
        for name in ("spy", "spx")
    )
    rates = spy.quotes.carry()["rate"]
    assert np.abs(rates + np.log(spx.quotes.discount(rates.index)) * 365 / rates.index).max() < 0.01
    days = rates.loc[30:365].index.to_numpy()[:, None]
    k = np.linspace(-1, 1, 5) * 0.15 * np.sqrt(days / 365)
    assert np.abs(spy.surface.at(days, k) - spx.surface.at(days, k)).mean() < 7e-4
    assert inside(spy) > reachable(spy.quotes) - 0.02


@pytest.mark.parametrize("name", ["aapl", "nvda", "iwm"])
def test_smoothness_gives_way_on_a_noisy_feed_but_arbitrage_does_not(
    shared, market, name, monkeypatch
):
    fit = market.fit(hv.read_quotes(shared / "chains" / f"{name}_2026-04-16.csv.gz"))
    refined, most = fit.refine(), reachable(fit.quotes)
    monkeypatch.setattr(refine, "_ROUGH_STAGES", ())
    assert most - inside(refined) < (most - inside(market.fit(fit.quotes).refine())) / 2
    dense = hv.Grid(np.geomspace(0.5, 200, 80), np.linspace(-1, 1, 900))
    assert hv.check_arbitrage(
        hv.Surface(dense, refined.surface.at(dense.days[:, None], dense.log_moneyness))
    )


def test_a_real_discount_curve_is_smooth(shared):
    forward_rates = hv.read_quotes(shared / "quotes" / "spx_2022_cboe.csv").carry()["forward_rate"]
    assert forward_rates.between(0, 0.03).all()


def paying(dividends, borrow=0.0, vol=0.25):
    """From QuantLib's grid, at a rate of 5%."""
    rows = []
    with ql.SavedSettings():
        ql.Settings.instance().evaluationDate = peer.TODAY
        for days in (10, 38, 73, 199, 381):
            forward = 100 * np.exp(-borrow * days / 365) - sum(
                x for day, x in dividends.items() if day < days
            )
            for place, call in np.ndindex(9, 2):
                strike = round(forward * np.exp((place - 4) * vol * (days / 365) ** 0.5 / 3), 1)
                option = peer.Option(100.0, strike, days, call, 0.05, borrow)
                price = (
                    peer.grid_price(option, vol, dividends, 60)
                    if dividends
                    else peer.precise_price(option, vol)
                )
                rows.append((days, strike, "PC"[call], price - 0.02, price + 0.02))
    return pd.DataFrame(rows, columns=["days", "strike", "type", "bid", "ask"]).assign(
        spot=100.0, ticker="KO"
    )


@pytest.mark.parametrize(
    "dividends",
    [{3: 6.0}, {50: 15.0}, dict.fromkeys(range(3, 381, 91), 1.0)],
    ids=["soon", "special", "quarterly"],
)
def test_large_dividends_given_or_not(dividends):
    table = paying(dividends)
    for options, allowed in (({"cash_dividends": dividends}, 10e-4), ({}, 40e-4)):
        quotes = hv.read_quotes(table, rate=0.05, **options)
        assert quotes.exercise == "american"
        assert np.sqrt(np.mean((quotes.table["vol"] - 0.25) ** 2)) < allowed


def test_a_share_that_is_hard_to_borrow():
    quotes = hv.read_quotes(paying({}, borrow=0.9, vol=1.2), rate=0.05)
    assert quotes.forward(381) == pytest.approx(100 * np.exp(-0.85 * 381 / 365), rel=1e-3)
    np.testing.assert_allclose(quotes.table["vol"], 1.2, atol=30e-4)


def test_puts_alone_and_a_futures_root():
    puts = priced_by_quantlib({90: 80.0, 365: 80.0}, 0.0).query("type == 'P'").drop(columns="style")
    assert hv.read_quotes(puts, rate=0.05).exercise == "american"
    table = priced_by_quantlib({90: 103.0, 365: 97.0}, 0.05).drop(
        columns=["style", "underlying_price"]
    )
    for options in ({"underlying": "CL"}, {"units": {"underlying": "future"}}):
        assert hv.read_quotes(table, **options).forward([365, 900]) == pytest.approx(97, rel=1e-4)
    assert hv.read_quotes(table, forward=100).forward([90, 200, 900]) == pytest.approx(100)


def test_a_history_finds_each_days_dividends():
    dates = {
        name: pd.to_datetime(PAYING[name]) + pd.Timedelta(days=7) for name in ("date", "expiry")
    }
    week_later = PAYING.assign(
        **{name: days.dt.strftime("%Y-%m-%d") for name, days in dates.items()}
    )
    alone = hv.read_quotes(PAYING)
    for quotes in hv.read_history([PAYING, week_later]):
        np.testing.assert_allclose(quotes.table, alone.table, rtol=1e-5, atol=1e-7)
        assert quotes.dropped == alone.dropped
