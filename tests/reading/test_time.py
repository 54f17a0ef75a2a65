import datetime

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import heston_vae as hv
from synthetic import DATE, answers, assert_true, chain, symbols, written

NEAR = (98.5, 99.0, 99.5, 100.0, 100.5, 101.0, 101.5)
EXPIRIES = {"2025-03-04": 0, "2025-03-05": 1, "2025-03-07": 3}


def at(hour, expiries=EXPIRIES, **options):
    days = {expiry: whole + (16 - hour) / 24 for expiry, whole in expiries.items()}
    return chain(days, strikes=NEAR, **options), {
        "days": list(days.values()),
        "count": 7 * len(days),
    }


def cboe(folder, title, table, root="SPXW", with_vols=False):
    table = table.assign(symbol=symbols(table, root))
    own = ["symbol", "bid", "ask", *["true_vol"] * with_vols]
    calls, puts = (table[table["type"] == side].reset_index() for side in "CP")
    wide = pd.concat([calls[["expiry", *own, "strike"]], puts[own]], axis=1)
    header = (
        f"Expiration Date,Calls,Bid,Ask,{'IV,' * with_vols}Strike,Puts,Bid,Ask{',IV' * with_vols}"
    )
    return written(folder, f"{title}\n{header}\n{wide.to_csv(index=False, header=False)}")


STAMPS = [
    "2025-03-04 11:00",
    "2025-03-04T11:00:00.000-05:00",
    "2025-03-04T16:00:00Z",
    "2025-03-05 01:00+09:00",
    "4 March 2025 17:00 CET",
    "Mar 4, 2025 10:00 AM CST",
    "04.03.2025 11:00:00",
    "20250304 11am",
    "2025-03-04 16:00 Europe/London",
    1741104000,
    1741104000000,
    45720 + 11 / 24,
    datetime.datetime(2025, 3, 4, 11),
    pd.Timestamp("2025-03-04 08:00", tz="America/Los_Angeles"),
]


@pytest.mark.parametrize("stamp", STAMPS, ids=str)
def test_a_stamp_in_any_spelling(stamp):
    table, truth = at(11)
    assert_true(hv.read_quotes(table.assign(date=stamp)), **truth)
    assert_true(hv.read_quotes(table, date=stamp), **truth)


@pytest.mark.parametrize(
    "title",
    [
        "^SPX (Standard & Poors 500 Index),100.00,-1.88\nMar 04 2025 @ 11:00 ET,Bid,99.9,Ask,100.1",
        '\nS&P 500 INDEX,Last: 100.0,Change:  1.1\n"Date: March 4, 2025 at 11:00 AM EST",Bid: 99.9',
        'S&P 500,Last: 100\n"Date: 4. März 2025 um 17:00 MEZ",Bid: 99.9',
        'S&P 500,Last: 100\n"Date: 4 de março de 2025 às 13:00 GMT-3",Bid: 99.9',
        "Spot,100\nAs of,2025-03-04,11:00",
    ],
)
def test_a_stamp_in_a_title(title, tmp_path):
    table, truth = at(11)
    quotes = hv.read_quotes(cboe(tmp_path, title, table))
    assert_true(quotes, **truth)
    assert (quotes.spot, str(quotes.time)) == (100, "2025-03-04 11:00:00")


def test_a_stamp_beside_the_date_in_a_footer_or_in_utc(tmp_path):
    table, truth = at(11)
    assert_true(hv.read_quotes(table.assign(time="11:00:00")), **truth)
    footer = '"Downloaded from Barchart.com as of 03-04-2025 10:00am CST"'
    path = written(tmp_path, table.drop(columns="date").to_csv(index=False) + footer)
    assert_true(hv.read_quotes(path, units={"dates": "month first"}), **truth)
    in_utc = table.assign(date="2025-03-04 16:00")
    assert_true(hv.read_quotes(in_utc, timezone="UTC"), **truth)
    assert_true(hv.read_quotes(in_utc.rename(columns={"date": "snapshot_utc"})), **truth)
    assert_true(hv.read_quotes(in_utc.rename(columns={"true_vol": "iv"})), **truth)
    counted = table.assign(date=f"{DATE} 11:00", dte=table["expiry"].map(EXPIRIES))
    assert_true(hv.read_quotes(counted.drop(columns="expiry")), **truth)


@pytest.mark.parametrize("evidence", ["vols", "neighbours", "spot"])
@pytest.mark.parametrize("is_live", [True, False])
def test_before_the_open_the_quotes_say_which_time_it_is(is_live, evidence, tmp_path):
    expiries = EXPIRIES if evidence == "neighbours" else {"2025-03-05": 1}
    table, truth = at(6 if is_live else -8, expiries)
    last = 100.6 if is_live and evidence == "spot" else 100
    title = f'SPX,Last: {last}\n"Date: March 4, 2025 at 6:00 AM EST"'
    quotes = hv.read_quotes(cboe(tmp_path, title, table, with_vols=evidence == "vols"))
    assert_true(quotes, **truth)
    assert str(quotes.date) == (DATE if is_live else "2025-03-03")


@pytest.mark.parametrize(
    "saved", ["Apr 17 2025 @ 19:06", "Apr 18 2025 @ 11:00", "Apr 20 2025 @ 12:00"]
)
def test_an_evening_a_holiday_or_a_weekend_is_the_last_close(saved, tmp_path):
    path = cboe(tmp_path, f"{saved} ET", chain({"2025-05-16": 29}))
    assert_true(hv.read_quotes(path), [29], 7)
    assert_true(hv.read_quotes(path, date="2025-04-17"), [29], 7)


def test_snapshots_within_a_day():
    (early, truth), (late, later_truth) = at(11), at(14, level=0.05)
    seconds = pd.to_timedelta(np.arange(len(early))[::-1], "s")  # a download takes a while
    both = pd.concat(
        table.assign(date=pd.Timestamp(f"{DATE} {hour}:00") - seconds)
        for table, hour in ((early, 11), (late, 14))
    )
    assert_true(hv.read_history(both)[0], **truth)
    (answer,) = answers(both, "2 sets of quotes", hv.read_quotes)
    assert_true(hv.read_quotes(both, **answer), **later_truth, level=0.05)


@pytest.mark.parametrize(
    "spell",
    [
        lambda day, side, k: f"XYZ   {day:%y%m%d}{side}{1000 * k:08.0f}",
        lambda day, side, k: f"O:XYZ{day:%y%m%d}{side}{1000 * k:08.0f}",
        lambda day, side, k: f".XYZ{day:%y%m%d}{side}{k:g}",
        lambda day, side, k: f"XYZ|{day:%Y%m%d}|{k:.2f}{side}",
        lambda day, side, k: f"XYZ US {day:%m/%d/%y} {side}{k:g} Equity",
        lambda day, side, k: f"XYZ {day:%m/%d/%Y} {k:.2f} {side}",
        lambda day, side, k: f"SOL_USDC-{day:%d%b%y}-{k:g}-{side}",
        lambda day, side, k: f"SOL-USD-{day:%y%m%d}-{k:g}-{side}",
        lambda day, side, k: (
            f"{day:%y %b} {k:.2f} (XYZ{day:%y%d}{chr(64 + day.month + 12 * (side == 'P'))}{k:g}-E)"
        ),
    ],
)
def test_a_symbol_gives_the_whole_contract(spell):
    table = chain()
    names = list(map(spell, pd.to_datetime(table["expiry"]), table["type"], table["strike"]))
    assert_true(hv.read_quotes(table[["date", "bid", "ask"]].assign(symbol=names)))


@pytest.mark.parametrize(
    ("options", "stamp", "days"),
    [
        ({"root": "SPX"}, DATE, 45 - 6.5 / 24),
        ({"root": "VIXW"}, DATE, 45 - 6.5 / 24),
        ({"root": "SPXW"}, DATE, 45),
        ({"underlying": "BTC"}, f"{DATE} 20:00", 44.5),
        ({"underlying": "NIFTY"}, f"{DATE} 09:30", 45.25),
    ],
)
def test_each_market_has_its_hour_of_settlement(options, stamp, days):
    assert_true(
        hv.read_quotes(chain({"2025-04-18": days}, date=stamp).assign(**options)), [days], 7
    )


def test_an_unknown_market_is_asked_for_its_hour():
    table = chain({"2025-04-18": 45.25}, date=f"{DATE}T10:00+08:00")
    answers(table, "outside New York's hours")
    assert_true(hv.read_quotes(table, settlement="16:00 Asia/Hong_Kong"), [45.25], 7)
    assert_true(hv.read_quotes(table, settlement="16:00 UTC+08:00"), [45.25], 7)
    assert_true(hv.read_quotes(chain({"2025-04-18": 44.75}), settlement="10:00"), [44.75], 7)


def test_us_monthlies_were_dated_on_saturdays():
    table = chain(
        {"2014-03-22": 17, "2014-04-19": 44}, date="2014-03-04"
    )  # the second after Good Friday
    quotes = hv.read_quotes(table)
    assert_true(quotes, [17, 44])
    assert quotes.days_until(["2014-03-22", "2014-03-21"]).tolist() == [17, 17]


def test_prices_use_the_clock_of_the_reading(market):
    table, _ = at(10, {"2025-03-04": 0, "2025-03-05": 1, "2025-03-21": 17 - 6.5 / 24})
    table["root"] = np.where(table["expiry"] == "2025-03-21", "SPX", "SPXW")
    refined = market.fit(hv.read_quotes(table, date=f"{DATE} 10:00")).refine()
    prices = refined.price(table["strike"], table["expiry"], table["type"] == "C")
    np.testing.assert_allclose(prices, (table["bid"] + table["ask"]) / 2, atol=4e-3)

    morning = refined.price(100, 1 - 0.5 / 24)
    for spelling in (
        "2025-03-05T09:30",
        "2025-03-05T14:30Z",
        pd.Timestamp("2025-03-05 15:30", tz="CET"),
    ):
        assert refined.price(100, spelling) == pytest.approx(morning, rel=1e-12)
    variance = hv.to_quantlib(refined).blackVariance(
        ql.Date(5, 3, 2025), float(refined.quotes.forward(1.25))
    )
    assert variance == pytest.approx(refined.surface.at(1.25, 0) ** 2 * 1.25 / 365, rel=1e-6)


@pytest.mark.parametrize(
    "time",
    [
        {"time": 1100},
        {"time": 110000},
        {"time": 11 / 24},
        {"hour": 11},
        {"ms_of_day": 39_600_000},
        {"Time (UTC)": "16:00"},
        {"Time CT": "10:00"},
        {"timestamp": 20250304110000},
        {"timestamp": "04MAR2025:11:00:00"},
    ],
    ids=str,
)
def test_a_column_of_times_in_any_spelling(time):
    table, truth = at(11)
    assert_true(hv.read_quotes(table.assign(**time)), **truth)


def test_a_time_to_expiry_is_no_hour():
    assert_true(hv.read_quotes(chain().assign(time=np.repeat([45, 108], 14) / 365)))


def test_midnight_is_an_hour_only_where_it_is_meant():
    table, truth = at(10)
    assert_true(hv.read_quotes(table, date="2025-03-05 00:00+09:00"), **truth)
    for stamp in (f"{DATE} 00:00:00-05:00", "4 Mar 2025 0:00", 1741064400):
        assert_true(hv.read_quotes(chain(date=stamp)))
    coin = chain({"2025-03-05": 4 / 3}, strikes=NEAR, date=f"{DATE}T00:00:00Z")
    assert_true(hv.read_quotes(coin, underlying="BTC"), [4 / 3], 7)
    assert_true(hv.read_quotes(chain(date=45720), underlying="BTC"))


def test_the_order_of_a_dates_figures():
    table = chain().assign(date="25/03/04", expiry=np.repeat(["25/04/18", "25/06/20"], 14))
    assert_true(hv.read_quotes(table, **answers(table, "first")[2]))
    assert_true(hv.read_quotes(chain(date="3/4/25"), date=DATE))


def test_expiries_in_rows_of_their_own(tmp_path):
    blocks = (
        f"{pd.Timestamp(expiry):%B %d %Y}\n"
        + rows[["type", "strike", "bid", "ask"]].to_csv(index=False, header=False)
        for expiry, rows in chain().groupby("expiry")
    )
    assert_true(
        hv.read_quotes(written(tmp_path, "type,strike,bid,ask\n" + "".join(blocks)), date=DATE)
    )
