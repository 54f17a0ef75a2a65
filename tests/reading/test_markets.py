import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import heston_vae as hv
from synthetic import DATE, answers, assert_true, chain, vols, written

SPOT, DOMESTIC, FOREIGN = 1.1, 0.05, 0.03
TENORS = {"1M": 365 / 12, "1Y": 365, "5Y": 1825}
FX = pd.DataFrame({"tenor": list(TENORS), "ATM": [8.0, 9.0, 12.0]})
FX = FX.assign(**{"25D RR": -0.8, "25D BF": 0.25, "10D RR": -1.5, "10D BF": 0.9})
WINGS = {"10P": 1.65, "25P": 0.65, "ATM": 0, "25C": -0.15, "10C": 0.15}  # over the at-the-money vol
CARRY = {"spot": SPOT, "rate": DOMESTIC, "dividend": FOREIGN}
TYPES = ql.DeltaVolQuote
CONVENTIONS = {"forward": TYPES.Fwd, "spot": TYPES.Spot}
CONVENTIONS |= {"forward with premium": TYPES.PaFwd, "spot with premium": TYPES.PaSpot}


def assert_quantlibs(quotes, delta_types, at_the_money=TYPES.AtmDeltaNeutral):
    expected = []
    for days, level, delta_type in zip(TENORS.values(), FX["ATM"], delta_types, strict=True):
        for label, excess in WINGS.items():
            years, vol, side = days / 365, (level + excess) / 100, -1 if "P" in label else 1
            discounts = np.exp(-DOMESTIC * years), np.exp(-FOREIGN * years)
            formula = ql.BlackDeltaCalculator(side, delta_type, SPOT, *discounts, vol * years**0.5)
            is_atm = label == "ATM"
            strike = (
                formula.atmStrike(at_the_money)
                if is_atm
                else formula.strikeFromDelta(side * int(label[:2]) / 100)
            )
            expected.append((strike, vol))
    np.testing.assert_allclose(quotes.table[["strike", "vol"]], expected, rtol=1e-7)


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_fx_deltas_match_quantlib(convention):
    answer = {"units": {"delta_convention": convention}}
    assert answer in answers(FX, "by spot or by forward", **CARRY)
    assert_quantlibs(hv.read_quotes(FX, **CARRY, **answer), [CONVENTIONS[convention]] * 3)
    forward = hv.read_quotes(FX, **CARRY, units={"delta_convention": convention, "atm": "forward"})
    assert_quantlibs(forward, [CONVENTIONS[convention]] * 3, TYPES.AtmFwd)


@pytest.mark.parametrize(
    ("title", "types"),
    [
        ("EURUSD", [TYPES.Spot, TYPES.Spot, TYPES.Fwd]),
        ("USD/JPY vols", [TYPES.PaSpot, TYPES.PaSpot, TYPES.PaFwd]),
        ("USD,BRL", [TYPES.PaFwd] * 3),
        ("Spot delta; premium-adjusted", [TYPES.PaSpot] * 3),
        ("EURUSD forward delta", [TYPES.Fwd] * 3),
    ],
)
def test_a_title_gives_the_convention(title, types, tmp_path):
    assert_quantlibs(
        hv.read_quotes(written(tmp_path, f"{title}\n{FX.to_csv(index=False)}"), **CARRY), types
    )


@pytest.mark.parametrize("fields", [{"Mid": 0, "Spread": None}, {"Bid": -0.1, "Ask": 0.1}])
@pytest.mark.parametrize("kind", ["frame", "csv", "xlsx"])
def test_two_rows_of_header(fields, kind, tmp_path):
    columns = {
        (label.replace("P", "D Put EUR").replace("C", "D Call EUR"), field): 0.2
        if shift is None
        else FX["ATM"].to_numpy() + excess + shift
        for label, excess in WINGS.items()
        for field, shift in fields.items()
    }
    source = frame = pd.DataFrame(columns, pd.Index(TENORS, name="Tenor"))
    if kind != "frame":
        source = tmp_path / f"vols.{kind}"
        (frame.to_csv if kind == "csv" else frame.to_excel)(source)
    quotes = hv.read_quotes(source, underlying="EURUSD", **CARRY)
    assert_quantlibs(quotes, [TYPES.Spot, TYPES.Spot, TYPES.Fwd])
    np.testing.assert_allclose(quotes.table["ask_vol"] - quotes.table["bid_vol"], 0.002)


def test_fx_in_long_and_in_wide_form():
    long = FX.melt("tenor", var_name="delta", value_name="vol")
    labels = long["tenor"] + " " + long["delta"].str.replace("D ", "")
    wide = pd.DataFrame([long["vol"].to_numpy()] * 2, ["2025-03-03", DATE], labels.rename(None))
    for quotes in (
        hv.read_history(table, underlying="EURUSD", **CARRY)[-1] for table in (long, wide)
    ):
        assert_quantlibs(quotes, [TYPES.Spot, TYPES.Spot, TYPES.Fwd])


@pytest.mark.parametrize("stated", ["forward", "spot", "nothing"])
def test_prices_in_coin(stated):
    days = {"2025-03-07": 2.5, "2025-06-20": 107.5}
    forwards = {"2025-03-07": 60_030.0, "2025-06-20": 61_700.0}
    table = chain(days, 60_000, 0, forwards, level=0.2, date=f"{DATE}T20:00Z")
    table[["bid", "ask"]] = table[["bid", "ask"]].div(table["true_forward"], axis=0)
    extra = {
        "forward": {"underlying_price": table["true_forward"]},
        "spot": {"index_price": 60_000},
    }
    quotes = hv.read_quotes(table.assign(**extra.get(stated, {})))
    assert_true(quotes, list(days.values()), level=0.2)
    assert quotes.forward(list(days.values())) == pytest.approx(list(forwards.values()))


@pytest.mark.parametrize("name", ["Futures Price", "underlying_price", "Underlying"])
def test_options_on_futures(name):
    table = chain(forwards={"2025-04-18": 104.0, "2025-06-20": 96.0})
    table = table.assign(**{name: table["true_forward"]}, ticker=np.repeat(["CLK5", "CLN5"], 14))
    assert_true(hv.read_quotes(table))
    assert_true(hv.read_quotes(table.query("type == 'P'"), rate=0.04, exercise="european"))


@pytest.mark.parametrize(
    "label", ["{d}d_{m}", "IV {m}% {d}D", "SPX_{d}DAY_IMPVOL_{m}.0%MNY", "k{m}_{d}d", "levels"]
)
def test_histories_in_wide_form(label):
    dates = pd.bdate_range(DATE, periods=3)
    columns = {
        (d, m): 0.2 + d / 1e4 - (m - 100) / 500 + np.arange(3) / 100
        for d in (30, 91)
        for m in (90, 100, 110)
    }
    names = [
        (f"{d}D", f"{m}%") if label == "levels" else label.format(d=d, m=m) for d, m in columns
    ]
    history = hv.read_history(pd.DataFrame(dict(zip(names, columns.values(), strict=True)), dates))
    assert [day.date for day in history] == list(dates.date)
    expected = [(d, np.log(m / 100), values[2]) for (d, m), values in columns.items()]
    np.testing.assert_allclose(history[2].table, expected)


def test_vols_beside_the_underlyings_close():
    assert_true(hv.read_quotes(vols().assign(close=100.0), rate=0.04))


def test_a_currency_pair_needs_its_foreign_rate_or_its_forward_points():
    options = {"underlying": "EURUSD", "spot": SPOT, "rate": DOMESTIC}
    with pytest.raises(ValueError, match="pass dividend="):
        hv.read_quotes(FX, **options).forward(365)
    points = 1e4 * SPOT * np.expm1((DOMESTIC - FOREIGN) * np.array(list(TENORS.values())) / 365)
    quotes = hv.read_quotes(FX.assign(**{"Fwd Pts": points}), **options)
    assert_quantlibs(quotes, [TYPES.Spot, TYPES.Spot, TYPES.Fwd])
    answers(FX.assign(ATM=1.9), "percent or decimal", underlying="USDHKD")
