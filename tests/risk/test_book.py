from copy import copy

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import heston_vae as hv

CLEAN = {
    "quantity": [-200, 300, 150],
    "strike": [4800.5, 5200, None],
    "expiry": ["2026-06-19", "2026-12-18", None],
    "call": [False, True, None],
}
FILES = {
    "typed": """Qty,Strike,Expiration,Type
-200,4800.5,19 Jun 2026,P
300,5200,18 Dec 2026,c
150,,,Stock""",
    "european": """Depot

POSITION;Basispreis;Expiry;Call/Put
-200;4.800,5;19.06.2026;Put

300;5.200;18.12.2026;Call
150;;;
250;;;Total""",
    "broker": """Symbol,Side,Quantity,Multiplier
SPXW  260619P04800500,Sell,2,100
SPXW  261218C05200000,Buy,3,100
SPX,Buy,150,""",
}


@pytest.mark.parametrize("name", FILES)
def test_files_as_people_write_them(name, tmp_path):
    (tmp_path / "book.csv").write_text(FILES[name])
    ours, clean = (
        hv.Book(one).table.drop(columns="underlying") for one in (tmp_path / "book.csv", CLEAN)
    )
    pd.testing.assert_frame_equal(ours, clean)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",5000,2026-06-19,call", "a quantity"),
        ("1,,2026-06-19,call", "a positive strike"),
        ("1,5000,,call", "an expiry"),
        ("1,5000,2026-06-19,", "call, put, underlying"),
        ("1,5000,06/07/2026,put", "day or its month first"),
        ("ten,5000,2026-06-19,put", "a plain number as its quantity"),
        ("1,5000,2020-06-19,put", "expire after"),
        ("1,90%,2026-06-19,put", "a plain number as its strike"),
        ("1,5000000,2026-06-19,put", "within a factor"),
        ("1,5000,0.25,put", "days or years"),
        ("-1.000,5000,2026-06-19,put", "units or thousands"),
        ("1,5000,2026-06-19,future", "no strike"),
        ("1,5000,2026-06-19,Digital Put", "a plain call or put"),
    ],
)
def test_no_position_is_dropped_quietly(row, message, tmp_path, dynamics):
    (tmp_path / "book.csv").write_text(
        f"quantity,strike,expiry,type\n1,5000,2026-09-18,put\n{row}\n"
    )
    with pytest.raises(ValueError, match=message):
        hv.Book(tmp_path / "book.csv").value(dynamics.today)


def test_value_and_greeks_add_up(dynamics):
    fit, book = dynamics.today, hv.Book(CLEAN)
    own = fit.greeks(CLEAN["strike"][:2], CLEAN["expiry"][:2], [False, True]).T @ [-200, 300]
    assert book.value(fit) == pytest.approx(own["price"] + 150 * fit.quotes.spot)
    names = ["delta", "gamma", "vega", "theta"]
    np.testing.assert_allclose(book.greeks(fit)[names], own[names] + [150, 0, 0, 0])


@pytest.mark.parametrize("days", [1, 30])
def test_profit_is_blacks_formula_on_each_scenario(dynamics, days):
    scenarios, quotes = dynamics.scenarios(30, days), dynamics.quotes
    strike, elapsed = round(quotes.spot), scenarios.elapsed[-1]
    left, spots = 109 - elapsed, quotes.spot * np.exp(scenarios.returns)
    forwards = spots * np.exp(0.025 * left / 365)
    vols = [
        one.at(left, np.log(strike / f)) for one, f in zip(scenarios.surface, forwards, strict=True)
    ]
    total_vol = np.array(vols) * np.sqrt(left / 365)
    d1 = np.log(forwards / strike) / total_vol + total_vol / 2
    calls = np.exp(-0.04 * left / 365) * (
        forwards * norm.cdf(d1) - strike * norm.cdf(d1 - total_vol)
    )
    book = hv.Book(
        [{"quantity": 2, "strike": strike, "expiry": 109, "call": True}, {"quantity": -1}]
    )
    expected = 2 * calls - spots - book.value(dynamics.today)
    np.testing.assert_allclose(book.profit(scenarios), expected, atol=0.01)


def test_an_option_that_expires_on_the_way_is_settled_on_its_day(dynamics):
    scenarios, spot = dynamics.scenarios(30, 10), dynamics.quotes.spot
    book = hv.Book({"quantity": [1], "strike": [spot], "expiry": ["2026-03-06"], "type": ["put"]})
    payoff = np.maximum(spot - spot * np.exp(scenarios.paths[:, 3]), 0)
    np.testing.assert_allclose(book.profit(scenarios), payoff - book.value(dynamics.today))


def test_a_stocks_options_are_american_and_its_dividend_is_no_loss(table, market):
    vols = table[table["date"] > "2025-11-20"].drop(columns="forward")
    options = {"exercise": "american", "cash_dividends": {"2026-03-03": 100}}
    dynamics = hv.fit_dynamics(hv.read_history(vols, **options), model=market)
    still, spot = dynamics.scenarios(20, spot_move=0), dynamics.quotes.spot
    assert hv.Book({"quantity": [1], "type": ["stock"]}).profit(still) == pytest.approx(0, abs=1e-9)
    put = {"quantity": [1], "strike": [2 * spot], "expiry": [300], "type": ["put"]}
    american, european = hv.Book(put), hv.Book(put | {"exercise": ["European"]})
    assert american.value(dynamics.today) > european.value(dynamics.today) + 100
    np.testing.assert_allclose(american.value(dynamics.today) + american.profit(still), spot + 100)


def test_risk_figures(dynamics):
    scenarios, book = dynamics.scenarios(1000), hv.Book(CLEAN)
    losses = np.sort(-book.profit(scenarios))[::-1]
    assert losses[10] <= book.value_at_risk(scenarios) <= losses[9]
    assert book.expected_shortfall(scenarios) == pytest.approx(losses[:25].mean())
    with pytest.raises(ValueError, match="more scenarios"):
        book.value_at_risk(scenarios, 0.9999)

    call = hv.Book(
        {"quantity": [1], "strike": [dynamics.quotes.spot], "expiry": [109], "call": [True]}
    )
    deltas = call.minimum_variance_delta(scenarios), call.greeks(dynamics.today)["delta"]
    moves = dynamics.quotes.spot * np.expm1(scenarios.returns)
    ours, blacks = (np.var(call.profit(scenarios) - delta * moves) for delta in deltas)
    assert ours < blacks


def test_another_underlyings_book_is_refused(dynamics):
    fit = copy(dynamics.today)
    fit.quotes = copy(fit.quotes)
    fit.quotes.underlying = "NDX"
    book = {"symbol": ["SPXW  260619P04800000", "AAPL  260619C00200000"], "quantity": [1, 1]}
    with pytest.raises(ValueError, match="underlying='AAPL'"):
        hv.Book(book)
    with pytest.raises(ValueError, match="on SPX, and the quotes on NDX"):
        hv.Book(book, underlying="SPX").value(fit)


@pytest.mark.parametrize(
    "text",
    [
        "quantity,strike,expiry,type,Way\n5,100,30,P,Sell to Open",
        "quantity,strike,expiry,type,L/S\n5,100,30,P,S",
        "qty,strike,expiry,type,Position\n5,100,30,P,Short",
        "quantity,strike,expiry,type\n5,100,30,Short Put",
        "name,quantity,strike,expiry,type\nmine,-5,100,30,P\nNet,-5,,,",
    ],
)
def test_a_short_is_a_short(text, tmp_path):
    (tmp_path / "book.csv").write_text(text)
    assert hv.Book(tmp_path / "book.csv").table["quantity"].tolist() == [-5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Symbol,Quantity\nXYZ Sep 19 2025 100 Put,-5", "an option's symbol"),
        ("Symbol,Quantity\nNIFTY25SEP100PE,-5", "an option's symbol"),
        ("Symbol,Quantity\nAAPL,100\nSPAXX,5000", "one underlying"),
        (
            "name,quantity,strike,expiry,type\nmine,1,100,30,P\nCash USD,25000,,,",
            "type 'underlying'",
        ),
        ("quantity,strike,expiry,type\n-4,100,30,P\n-6,100,30,C\n-10,,,", "type 'underlying'"),
        ("quantity,short quantity,strike,expiry,type\n0,5,100,30,P", "may hold positions"),
        ("quantity,strike,expiry,type,mult\n1,100,30,P,100\n1,100,30,C,", "multiplier"),
    ],
)
def test_nothing_else_passes_for_the_underlying(text, message, tmp_path):
    (tmp_path / "book.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        hv.Book(tmp_path / "book.csv")
