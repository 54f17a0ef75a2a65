import numpy as np
import pandas as pd
import pytest
from babel.dates import format_date

import heston_vae as hv
from synthetic import answers, written

CLOSES = pd.Series(
    1400.0 + np.arange(300) / 4, pd.bdate_range("2023-01-02", periods=300, name="Date")
)


def assert_same(found, expected=CLOSES):
    assert (list(found.index), found.tolist()) == (list(expected.index), expected.tolist())


def yfinance(*tickers):
    columns = {
        (field, ticker): CLOSES * (n + 1) + (field != "Close")
        for field in ("Close", "High")
        for n, ticker in enumerate(tickers)
    }
    return pd.DataFrame(columns).rename_axis(columns=["Price", "Ticker"])


def test_a_series_and_yfinances_frames(tmp_path):
    assert_same(hv.read_closes(CLOSES))
    assert_same(hv.read_closes(CLOSES.tz_localize("Asia/Tokyo").rename_axis(None).rename("Open")))
    assert_same(hv.read_closes(yfinance("SPY")))
    two = yfinance("SPY", "QQQ")
    for source in (two, written(tmp_path, two.to_csv())):
        assert_same(hv.read_closes(source, **answers(source, "Close QQQ", hv.read_closes)[0]))
        assert_same(hv.read_closes(source, underlying="QQQ"), 2 * CLOSES)
    long = two["Close"].stack().rename("Close").reset_index()
    assert_same(hv.read_closes(long, **answers(long, "one underlying", hv.read_closes)[1]))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("timestamp,open,close,adjusted_close,volume\n", "{date:%Y-%m-%d},1,2,{close},30000"),
        ("date,1. open,4. close,5. adjusted close\n", "{date:%Y-%m-%d},1,2,{close}"),
        (
            '"Date","Price","Open","Vol.","Change %"\n',
            '"{date:%m/%d/%Y}","{close:,}","1","2.1M","0.1%"',
        ),
        ("Date,Close/Last,Volume\n", "{date:%m/%d/%y},${close},5"),
        ("Closes as of 2025-01-01, 5 years\n\nDay;Schluss\n", "{date:%d.%m.%Y};{close}"),
        ("<TICKER>,<DATE>,<TIME>,<CLOSE>\n", "SPY,{date:%Y%m%d},000000,{close}"),
        ("", "{date:%d %b %Y},{close}"),
    ],
)
def test_each_vendors_layout(header, row, tmp_path):
    rows = (row.format(date=date, close=close) for date, close in CLOSES[::-1].items())
    assert_same(hv.read_closes(written(tmp_path, header + "\n".join(rows))))


@pytest.mark.parametrize("language", ["de", "fr", "es", "it", "pt", "nl", "pl"])
@pytest.mark.parametrize("pattern", ["d. MMMM y", "dd-MMM-yy"])
def test_months_in_other_languages(language, pattern):
    names = [format_date(date, pattern, language) for date in CLOSES.index]
    assert_same(hv.read_closes(pd.DataFrame({"Datum": names, "Close": CLOSES.to_numpy()})))


def test_what_is_dropped_is_counted(tmp_path):
    text = "DATE,SP500\n12/25/69,.\n12/30/69,91.6\n12/31/69,92.06\n12/31/69,92.06\n01/01/70,\n"
    text += "01/02/70,93\nTotal,276"
    closes = hv.read_closes(written(tmp_path, text))
    assert closes.index.year.tolist() == [1969, 1969, 1970]
    assert closes.attrs["dropped"] == {"no date": 1, "no close": 2, "duplicate": 1}


def test_a_number_split_at_its_comma_is_refused(tmp_path):
    rows = "".join(f"{date:%Y-%m-%d},{close - 450:,.2f}\n" for date, close in CLOSES.items())
    with pytest.raises(ValueError, match="more cells than the header"):
        hv.read_closes(written(tmp_path, f"Date,Close\n{rows}"))


def test_monthly_closes():
    table = pd.DataFrame({"Month": ["2020-01", "2020-02", "2020-03"], "Index": [3.0, 4.0, 5.0]})
    assert hv.read_closes(table).index.month.tolist() == [1, 2, 3]


def test_days_and_months_that_a_spreadsheet_swapped():
    swapped = [
        f"{day:%Y-%d-%m}" if day.day <= 12 else f"{day:%Y-%m-%d}" for day in CLOSES.index[:250]
    ]
    with pytest.raises(ValueError, match="swapped days and months"):
        hv.read_closes(pd.DataFrame({"Date": swapped, "Close": CLOSES.to_numpy()[:250]}))
