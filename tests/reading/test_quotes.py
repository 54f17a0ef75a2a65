import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import heston_vae as hv
from heston_vae.reading import example

CHAIN = hv.example_chain(strikes=25)
CLEAN = hv.read_quotes(CHAIN)
DAY = "2026-03-02"
MATRIX = pd.DataFrame(
    [[0.31, 0.27, 0.25], [0.22, 0.215, 0.22], [0.185, 0.19, 0.2]],
    index=pd.Index([4000, 4500, 5000], name="strike"),
    columns=[30, 182, 730],
)


def assert_same(quotes, expected=CLEAN):
    columns = ["days", "log_moneyness", "vol"]
    np.testing.assert_allclose(
        quotes.table[columns], expected.table[columns], rtol=1e-9, atol=1e-12
    )


def from_text(folder, text, **options):
    path = folder / "quotes é.csv"
    path.write_text(text, encoding="utf-8")
    return hv.read_quotes(path, **options)


def side_by_side():
    unique = CHAIN.drop_duplicates().set_index(["expiry", "strike"])
    calls, puts = (unique[unique["type"] == side][["bid", "ask"]] for side in ("call", "put"))
    return calls.add_suffix("_call").join(puts.add_suffix("_put"), how="inner").reset_index()


def test_recovers_the_truth_of_a_synthetic_chain():
    table, years = CLEAN.table, CLEAN.table["days"] / 365
    np.testing.assert_allclose(
        table["forward"],
        example.SPOT * np.exp((example.RATE - example.DIVIDEND) * years),
        rtol=1e-4,
    )
    np.testing.assert_allclose(table["discount"], np.exp(-example.RATE * years), rtol=3e-4)
    truth = example.example_vols(table["days"], table["log_moneyness"])
    assert np.mean((table["bid_vol"] < truth) & (truth < table["ask_vol"])) > 0.98
    assert CLEAN.date == datetime.date(2026, 3, 2)
    assert [CLEAN.dropped[reason] for reason in ("expired", "crossed", "duplicate")] == [2, 3, 4]
    assert len(CLEAN) + sum(CLEAN.dropped.values()) == len(CHAIN)


def test_stale_quotes_do_not_move_the_forward():
    stale = CHAIN.copy()
    stale.loc[stale.sample(frac=0.1, random_state=0).index, ["bid", "ask"]] += 40
    days = np.unique(CLEAN.table["days"])
    np.testing.assert_allclose(hv.read_quotes(stale).forward(days), CLEAN.forward(days), rtol=2e-4)


@settings(max_examples=30)
@given(
    marks=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", ".")]),
    dates=st.sampled_from(
        ["%Y-%m-%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%Y", "%a %b %d %Y"]
    ),
    case=st.sampled_from([str.upper, str.lower, str.title]),
    title=st.sampled_from(["", "\ufeff", "Index options\n\n"]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    seed=st.integers(0, 99),
)
def test_spelling_and_order_do_not_matter(
    tmp_path_factory, marks, dates, case, title, ending, seed
):
    shuffled = CHAIN.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    text = shuffled.to_csv(
        index=False, sep=marks[0], decimal=marks[1], date_format=dates, lineterminator=ending
    )
    assert_same(from_text(tmp_path_factory.getbasetemp(), title + case(text)))


def test_optionmetrics_layout():
    table = {
        "date": 20260302,
        "exdate": CHAIN["expiry"].dt.strftime("%Y%m%d").astype(int),
        "cp_flag": CHAIN["type"].str[0].str.upper(),
        "strike_price": 1000 * CHAIN["strike"],
        "best_bid": CHAIN["bid"],
        "best_offer": CHAIN["ask"],
        "impl_volatility": 0.99,
    }
    assert_same(hv.read_quotes(pd.DataFrame(table)))
    assert_same(hv.read_quotes(pd.DataFrame(table | {"strike_price": CHAIN["strike"]})))


def test_calls_beside_puts(tmp_path):
    wide = side_by_side()
    assert_same(hv.read_quotes(wide, date=DAY))
    cboe = wide[["expiry", "bid_call", "ask_call", "strike", "bid_put", "ask_put"]]
    text = cboe.to_csv(
        index=False, header=["Expiration Date", "Bid", "Ask", "Strike", "Bid", "Ask"]
    )
    assert_same(
        from_text(tmp_path, f'\nIndex,Last: 5000.0\n"Date: March 2 2026, 8:09 PM EST"\n{text}')
    )
    assert_same(hv.read_quotes(pd.read_csv(tmp_path / "quotes é.csv", skiprows=3), date=DAY))


def test_morning_and_afternoon_expiries_are_not_duplicates():
    one = CHAIN[CHAIN["expiry"] == "2026-03-20"]
    tail = "260320" + one["type"].str[0].str.upper() + "05000000"
    both = pd.concat(
        one.drop(columns="type").assign(contractSymbol=root + tail) for root in ("SPX", "SPXW")
    )
    assert np.unique(hv.read_quotes(both).table["days"]) == pytest.approx([18 - 6.5 / 24, 18])


def test_a_workbook_with_sheets_of_calls_and_puts(tmp_path):
    with pd.ExcelWriter(tmp_path / "chain.xlsx") as book:
        for side, rows in CHAIN.groupby("type"):
            rows.drop(columns="type").to_excel(book, sheet_name=f"{side}s", index=False, startrow=2)
    assert_same(hv.read_quotes(tmp_path / "chain.xlsx"))


@pytest.mark.parametrize(
    "change",
    [
        lambda m: m.T,
        lambda m: 100 * m,
        lambda m: m.map("{:.1%}".format),
        lambda m: m.rename(columns=lambda days: days / 365),
        lambda m: m.rename(columns=lambda days: f"{days}D"),
        lambda m: m.rename(columns=lambda days: pd.Timestamp(DAY) + pd.Timedelta(days=days)),
        lambda m: m.rename(index=lambda strike: f"{strike / 50:g}%").rename_axis(None).T,
        lambda m: m.rename(index=lambda strike: strike / 5000).rename_axis("moneyness"),
        lambda m: m.rename(index="{:,.2f}".format),
    ],
)
def test_matrices_either_way_round(change, tmp_path):
    days, strike = np.meshgrid(MATRIX.columns, MATRIX.index, indexing="ij")
    k = np.log(strike / 5000) - 0.03 * days / 365
    expected = hv.Quotes(
        {"days": days.ravel(), "log_moneyness": k.ravel(), "vol": MATRIX.T.to_numpy().ravel()}
    )
    options = {"spot": 5000, "rate": 0.03, "date": DAY}
    assert_same(hv.read_quotes(change(MATRIX), **options), expected)
    assert_same(from_text(tmp_path, "Vols\n" + change(MATRIX).to_csv(), **options), expected)


def test_deltas_become_strikes():
    quotes = hv.read_quotes(
        pd.DataFrame({"tenor": ["1Y"], "25P": [11.0], "ATM": [10.0], "10C": [9.5]})
    )
    k, vol = quotes.table["log_moneyness"], quotes.table["vol"]
    np.testing.assert_allclose(norm.cdf(-k / vol + vol / 2), [0.75, 0.5, 0.1])


def test_own_column_names_either_way_round():
    german = CHAIN.rename(columns={"strike": "Basispreis", "bid": "Geld", "ask": "Brief"})
    assert_same(
        hv.read_quotes(german, columns={"strike": "Basispreis", "Geld": "bid", "ask": "Brief"})
    )


def test_a_saved_surface_reads_back(model, tmp_path):
    surface = model.sample(1)[0]
    surface.to_csv(tmp_path / "surface.csv")
    np.testing.assert_allclose(
        hv.read_quotes(tmp_path / "surface.csv").table["vol"], surface.vols.ravel()
    )


def test_a_history_splits_by_date():
    week = pd.Timedelta(days=7)
    both = pd.concat(
        [CHAIN.assign(date=CHAIN["date"] + week, expiry=CHAIN["expiry"] + week), CHAIN]
    )
    history = hv.read_history(both)
    assert [day.date.day for day in history] == [2, 9] and history[1].dropped == CLEAN.dropped
    assert_same(history[1])
    assert_same(hv.read_quotes(both, date=DAY))
    with pytest.raises(ValueError, match="read_history"):
        hv.read_quotes(both)


CALLS = CHAIN[CHAIN["type"] == "call"].drop(columns="type")
LONG = pd.DataFrame({"expiry": [1, 2], "moneyness": 1.0, "vol": 0.2})


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (CHAIN.drop(columns="date"), {}, "date="),
        (CALLS, {}, "option_type="),
        (CALLS, {"option_type": "call"}, "spot="),
        (CALLS, {"option_type": "put", "spot": 5000}, "check option_type"),
        (CHAIN, {"rate": 4.0}, "rate, as a decimal"),
        (CHAIN, {"columns": {"strike": "K2"}}, "K2"),
        (CHAIN.drop(columns="expiry"), {}, "no maturity"),
        (CHAIN.assign(bid=0), {}, "zero bid"),
        (CHAIN.assign(ticker=np.resize(["A", "B"], len(CHAIN))), {}, "one underlying"),
        (LONG, {}, "days or years"),
        (LONG.assign(expiry="1Y", vol=3.0), {}, "percent or decimal"),
        (LONG.assign(expiry="03/04/2027"), {"date": DAY}, "day or its month first"),
        (MATRIX.set_axis([10, 25, 75]), {}, "strikes, moneyness or deltas"),
        (MATRIX.mul([2000, 500, 30], axis=0), {"spot": 4500}, "like prices"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), {}, "no header"),
        (42, {}, "path or a DataFrame"),
    ],
)
def test_a_doubt_is_named(source, options, message):
    with pytest.raises(ValueError, match=message):
        hv.read_quotes(source, **options)


def test_units_settle_a_doubt():
    assert hv.read_quotes(LONG, units={"maturity": "years"}).table["days"].tolist() == [365, 730]


@settings(max_examples=150)
@given(
    st.lists(
        st.lists(
            st.sampled_from(
                [
                    "",
                    "strike",
                    "vol",
                    "bid",
                    "ask",
                    "days",
                    "1M",
                    "0.2",
                    "90%",
                    "4,5",
                    "-1",
                    "inf",
                    '"',
                    DAY,
                ]
            ),
            max_size=4,
        ),
        max_size=5,
    )
)
def test_any_scrap_of_a_table_reads_or_is_refused(tmp_path_factory, rows):
    try:
        quotes = from_text(tmp_path_factory.getbasetemp(), "\n".join(map(";".join, rows)), spot=4.0)
    except ValueError as error:
        assert (
            " must " in str(error)
            or "pass " in str(error)
            or "no " in str(error)
            or "not " in str(error)
        )
    else:
        assert (quotes.table["vol"] > 0).all()


def test_closes_in_any_spelling(tmp_path):
    (tmp_path / "closes.csv").write_text(
        "Prices\nDATE;Close\n14.01.2020;3.283,15\n\n13.01.2020;3.288,13\n"
    )
    assert hv.read_closes(tmp_path / "closes.csv").tolist() == [3288.13, 3283.15]


@pytest.mark.parametrize(
    "row",
    [
        "4355;0,2",
        "4.355;0,2",
        "4 355,0;2E-1",
        "4,355.00;20%",
        "4,355;0.2",
        "４３５５;0.2",
        "$4355.0;0,2",
    ],
)
def test_numbers_however_they_are_written(tmp_path, row):
    table = from_text(tmp_path, f"days;strike;vol\n30;{row}", spot=4400).table
    assert table.loc[0, ["strike", "vol"]].tolist() == [4355, 0.2]


def test_a_total_row_and_a_spot_written_once(tmp_path):
    rows = "".join(f"{90 + n},{'' if n else 100},365,0.2,0.04\n" for n in range(20))
    quotes = from_text(tmp_path, f"strike,spot,days,vol,rate\n{rows}Total,,7300,4,0.8")
    np.testing.assert_allclose(quotes.table["forward"], [100 * np.exp(0.04)] * 20)
