"""What the user says wins, a doubt is never settled in silence, and each error's advice works."""

import numpy as np
import pandas as pd
import pytest

import heston_vae as hv
from synthetic import DATE, answers, assert_true, chain, smile, symbols, vols, written

CHAIN = chain()
VOLS = vols().rename(columns={"true_forward": "forward"})
MID = (CHAIN["bid"] + CHAIN["ask"]) / 2
STALE = MID * np.where(CHAIN["type"] == "C", 1.3, 0.8)
CALLS = CHAIN.query("type == 'C'")


def test_a_given_rate_forward_or_dividend_wins_over_parity():
    assert hv.read_quotes(CHAIN, rate=0.01).discount(108) == pytest.approx(
        np.exp(-0.01 * 108 / 365)
    )
    given = hv.read_quotes(CHAIN, forward={45: 100.3, 108: 101.0})
    assert given.forward([45, 108]) == pytest.approx([100.3, 101.0])
    assert "from parity's" in hv.read_quotes(CHAIN, forward=102).report
    paying = hv.read_quotes(CHAIN, spot=100, rate=0.04, dividend=0.01)
    assert paying.forward(108) == pytest.approx(100 * np.exp(0.03 * 108 / 365))
    assert hv.read_quotes(CHAIN.assign(spot=101), spot=100).spot == 100


def test_a_named_column_wins():
    off = CHAIN.assign(bid=1.1 * CHAIN["bid"], ask=1.1 * CHAIN["ask"])
    assert_true(hv.read_quotes(off.assign(theo=MID), columns={"price": "theo"}))
    own = hv.read_quotes(CHAIN.assign(mine=CHAIN["true_vol"] + 0.03), columns={"vol": "mine"})
    assert_true(own, level=0.03)
    assert_true(hv.read_quotes(CHAIN.assign(days=7), columns={"expiry": "expiry"}))


@pytest.mark.parametrize(
    "names",
    [
        "Bid Px,Ask Px",
        "PX_BID,PX_ASK",
        "Best Bid (USD),Best Offer (USD)",
        "Geld,Brief",
        "bidPrice1,askPrice1",
        "closing_bid,closing_ask",
        "bid_1545,ask_1545",
    ],
)
def test_bids_and_asks_by_any_name(names):
    renamed = CHAIN.rename(columns=dict(zip(("bid", "ask"), names.split(","), strict=True)))
    assert_true(hv.read_quotes(renamed.assign(last=STALE, bid_size=3, underlying_ask=100.1)))


@pytest.mark.parametrize("spelling", ["¥{}", "R$ {}", "{} USD", "EUR{}", "US${}", "{}€", "{} kr"])
def test_prices_in_any_currency(spelling):
    cells = {name: CHAIN[name].map("{:.5f}".format).map(spelling.format) for name in ("bid", "ask")}
    assert_true(hv.read_quotes(CHAIN.assign(**cells, last=STALE)))


@pytest.mark.parametrize(
    ("name", "days"),
    [
        ("Months", 365 / 12),
        ("Maturity (months)", 365 / 12),
        ("Tenor (yrs)", 365),
        ("weeks_to_expiry", 7),
        ("T [years]", 365),
        ("Expiry (days)", 1),
    ],
)
def test_a_maturity_in_the_unit_that_its_name_gives(name, days):
    table = pd.DataFrame({name: [3, 36], "log_moneyness": 0.0, "iv": 0.2})
    assert hv.read_quotes(table).table["days"].tolist() == pytest.approx([3 * days, 36 * days])


def test_percent_signs_in_names_and_in_some_cells():
    low = hv.read_quotes(
        pd.DataFrame({"days": [365], "strike": 100, "spot": 100, "IV (%)": 1.2, "Rate (%)": 0.25})
    )
    assert (low.table["vol"][0], low.discount(365)) == pytest.approx((0.012, np.exp(-0.0025)))
    spellings = np.resize(["{:.4%}", "{:.6f}", "percent"], len(VOLS))
    cells = [
        f"{100 * v:.4f}" if s == "percent" else s.format(v)
        for s, v in zip(spellings, VOLS["iv"], strict=True)
    ]
    assert_true(hv.read_quotes(VOLS.assign(iv=cells)))


def test_vol_as_a_volume():
    volume = np.resize([0, 3, 250, 1200, 17], len(CHAIN))
    assert_true(hv.read_quotes(CHAIN.assign(Vol=volume)))
    assert_true(hv.read_quotes(VOLS.assign(Vol=volume[:14])))
    answers(VOLS.drop(columns="iv").assign(Vol=volume[:14]), "volume")


@pytest.mark.parametrize("column", ["symbol", "underlying", "Ticker", "root", "contractSymbol"])
def test_two_underlyings(column):
    both = []
    for name, table in {"AAA": CHAIN, "BBB": chain(spot=104, level=0.1)}.items():
        both.append(
            table.assign(**{column: symbols(table, name) if "contract" in column else name})
        )
    first, second = answers(pd.concat(both), "one underlying")
    assert_true(hv.read_quotes(pd.concat(both), **first))
    assert_true(hv.read_quotes(pd.concat(both), **second), level=0.1)


def by_moneyness(over):
    """With smiles that differ by expiry, so that the vols cannot say what it is over."""
    table = VOLS.assign(spot=100.0, iv=VOLS["iv"] + np.repeat([0, 0.03], 7))
    return table.assign(moneyness=table["strike"] / table[over]).drop(columns="strike")


@pytest.mark.parametrize("over", ["spot", "forward"])
def test_moneyness_is_over_what_is_said(over):
    table = by_moneyness(over)
    assert {"units": {"moneyness": over}} in answers(table, "over the spot or over the forward")
    named = table.rename(columns={"moneyness": f"Moneyness (K/{over[0].upper()})"})
    for quotes in hv.read_quotes(table, units={"moneyness": over}), hv.read_quotes(named):
        np.testing.assert_allclose(quotes.table["strike"], VOLS["strike"])


def test_what_depends_on_a_missing_rate_or_spot_asks(market):
    table = VOLS.drop(columns="forward")
    fit = market.fit(hv.read_quotes(table, spot=100))
    for use in (
        lambda: fit.price(100, 45),
        lambda: fit.quotes.forward(45),
        lambda: hv.to_quantlib(fit),
    ):
        with pytest.raises(ValueError, match="pass rate="):
            use()
    refined = market.fit(hv.read_quotes(table, spot=100, rate=0.04)).refine()
    assert refined.price(CALLS["strike"], CALLS["expiry"]) == pytest.approx(
        MID[CALLS.index], abs=0.01
    )

    bare = fit.quotes.table[["days", "log_moneyness", "vol"]]
    for quotes in hv.read_quotes(bare), hv.Quotes(bare):
        with pytest.raises(ValueError, match="spot="):
            market.fit(quotes).price(2800, 45)
    answers(CALLS, "rate=", spot=100)
    assert_true(hv.read_quotes(CALLS, spot=100, rate=0.04))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (CHAIN, {"date": "2025-03-05"}, "quotes are of 2025-03-04"),
        (CHAIN, {"expiry": "2025-05-16"}, "none of the table's own"),
        (CHAIN, {"spot": 50}, "first forward is 100.49"),
        (CHAIN.assign(spot=4500), {}, "the spot is 4500"),
        (CHAIN.assign(dte=np.repeat([20, 83], 14)), {}, "45 days apart|108 days apart"),
        (CHAIN.assign(iv=2 * CHAIN["true_vol"]), {}, "0.50 times those in 'iv'"),
        (CHAIN.rename(columns={"bid": "ask", "ask": "bid"}), {}, "bids are above"),
        (CHAIN.assign(bid="12 1/2", ask="12 3/4", last=MID), {}, "must hold numbers"),
        (CHAIN.assign(last=MID).drop(columns="ask"), {}, "no column of asks"),
        (CHAIN.rename(columns={"bid": "bid_a"}).assign(bid_b=0), {}, "could be any of"),
        (CHAIN.assign(strike=100 * CHAIN["strike"]), {}, "not in one currency"),
        (CALLS.drop(columns="type"), {"spot": 100, "rate": 0.04}, "no option type"),
        (
            CALLS.drop(columns="type"),
            {"spot": 100, "rate": 0.04, "option_type": "put"},
            "must fall",
        ),
        (VOLS.rename(columns={"iv": "IV (%)"}), {}, "look like decimals"),
        (VOLS.assign(rate=0.25), {}, "rates around 0.25"),
        (CHAIN.assign(date="03/04/2025"), {}, "day or its month first"),
    ],
)
def test_some_answer_to_each_doubt_gives_the_truth(table, options, message):
    errors = []
    for answer in answers(table, message, **options):
        try:
            return assert_true(hv.read_quotes(table, **options | answer))
        except (ValueError, AssertionError) as error:
            errors.append(error)
    pytest.fail(f"no answer worked: {errors}")


def test_a_stated_date_or_expiry_can_be_overruled():
    late = CHAIN.assign(date="2025-03-10")
    assert_true(hv.read_quotes(late, date=DATE, **answers(late, "2025-03-10", date=DATE)[1]))
    wrong = CHAIN.head(14).assign(expiry="2025-04-01")
    options = {"expiry": "2025-04-18"}
    assert_true(hv.read_quotes(wrong, **options, **answers(wrong, "own", **options)[1]), [45], 7)
    assert_true(hv.read_quotes(CHAIN, expiry="2025-06-20"), [108], 7)


def test_months_without_a_day_are_asked_for():
    labels = {"Apr-25": "2025-04-18", "Jun 2025": "2025-06-20"}
    table = CHAIN.assign(expiry=np.repeat(list(labels), 14))
    answers(table, "must each name a day")
    assert_true(hv.read_quotes(table, expiry=labels))
    months = pd.DataFrame({"maturity": [1, 3, 12, 36], "log_moneyness": 0.0, "iv": 0.2})
    assert {"units": {"maturity": "months"}} in answers(months, "or months")


def test_an_implausible_rate_is_refused():
    answers(chain(rate=-0.4), "a rate of -40%")
    assert_true(hv.read_quotes(chain(rate=0.45), rate=0.45))


def test_readings_that_the_file_itself_corrects(tmp_path):
    assert_true(hv.read_quotes(CHAIN.assign(bid=100 * CHAIN["bid"], ask=100 * CHAIN["ask"])))
    assert_true(hv.read_quotes(CHAIN.assign(strike=1000 * CHAIN["strike"])))
    assert_true(hv.read_quotes(CHAIN.assign(type=CHAIN["type"].map({"C": "Kauf", "P": "Verkauf"}))))
    assert_true(hv.read_quotes(CHAIN.assign(type=CHAIN["type"].map({"C": 0, "P": 1}))))
    wide = CHAIN.pivot(
        index=["expiry", "strike"], columns="type", values=["bid", "ask"]
    ).reset_index()
    puts_first = wide.iloc[:, [0, 3, 5, 1, 2, 4]].to_csv(index=False, header=False)
    path = written(tmp_path, f"Expiry,Bid,Ask,Strike,Bid,Ask\n{puts_first}")
    assert_true(hv.read_quotes(path, date=DATE))


@pytest.mark.parametrize(
    ("ratio", "sides"), [(1.5, "CP"), (4, "CP"), (0.1, "CP"), (4, "C"), (10, "C")]
)
def test_strikes_from_before_a_split(ratio, sides):
    old = chain({"2025-06-20": 108}, spot=100 * ratio).query(f"type in {list(sides)}")
    quotes = hv.read_quotes(pd.concat([CHAIN, old]))
    assert_true(quotes)
    assert quotes.dropped["other contract"] == len(old)


def test_an_expiry_unlike_its_neighbours():
    table = vols(days={"2025-04-18": 45, "2025-05-16": 73, "2025-06-20": 108})
    table.loc[7:13, "iv"] *= 5
    quotes = hv.read_quotes(table, spot=100, rate=0.04)
    assert_true(quotes)
    assert quotes.dropped == {"unlike other expiries": 7}


def test_rows_that_an_unread_column_tells_apart():
    other = chain(level=0.2).assign(Basiswert="B")
    both = pd.concat([CHAIN.assign(Basiswert="A"), other])
    answers(both, "repeat an expiry and strike")
    assert_true(hv.read_quotes(both, columns={"underlying": "Basiswert"}, underlying="A"))


def test_moneyness_as_an_offset():
    table = pd.DataFrame(
        {"days": 30, "moneyness": [-10, 0, 10], "iv": smile(np.log([0.9, 1, 1.1]))}
    )
    assert_true(hv.read_quotes(table, **answers(table, "negative")[1]), [30], 3)


def test_points_between_thousands(tmp_path):
    table = chain(spot=123_000).round().drop(columns=["true_vol", "true_forward"])
    path = written(
        tmp_path,
        table.to_csv(sep=";", index=False, float_format=lambda x: f"{x:,.0f}".replace(",", ".")),
    )
    assert_true(hv.read_quotes(path, **answers(path, "thousands")[1]))


def test_a_matrix_of_prices_is_not_vols():
    calls = chain({"2025-03-14": 10, "2026-03-04": 365}, spot=3000, strikes=(98, 100, 102))
    matrix = calls.query("type == 'C'").pivot(index="strike", columns="expiry", values="ask")
    answers(matrix, "like prices", date=DATE, spot=3000)


def test_a_matrix_counts_its_unread_rows_and_knows_offsets():
    ratios = np.array([0.9, 1, 1.1])
    matrix = pd.DataFrame(
        [smile(np.log(ratios))] * 3, ["1M", "1J", "soon"], ["ATM-10%", "ATM", "ATM+10%"]
    )
    quotes = hv.read_quotes(matrix, **answers(matrix, "labels")[1])
    assert_true(quotes, [365 / 12, 365], 6)
    assert quotes.dropped == {"unreadable": 3}


@pytest.mark.parametrize("seed", range(6))
def test_a_vague_parity_gives_way_to_the_files_rate(seed):
    table = chain({"2025-04-18": 45, "2025-12-19": 290}, spot=24)
    noise = np.random.default_rng(seed).uniform(0, 0.08, (2, len(table)))
    table["bid"] = np.floor(20 * table["bid"] * (1 - noise[0])) / 20
    table["ask"] = np.ceil(20 * table["ask"] * (1 + noise[1])) / 20
    assert hv.read_quotes(table.assign(rate=0.04)).discount(290) == pytest.approx(
        np.exp(-0.04 * 290 / 365)
    )
    assert "only to about" in hv.read_quotes(table).report


def test_the_date_of_each_last_trade_is_not_the_quotes():
    table = CHAIN.drop(columns="date").assign(
        trade_date=np.resize([DATE, "2025-02-19", "2025-03-03"], 28)
    )
    answers(table, "no date for its quotes")
    assert_true(hv.read_quotes(table, date=DATE))


def test_a_spot_of_zero_is_a_blank_and_a_wrong_one_is_named_for_shares_too():
    assert_true(hv.read_quotes(CHAIN.assign(spot=0, forward=0)))
    answers(CHAIN.assign(spot=50, style="American"), "the spot is 50")
