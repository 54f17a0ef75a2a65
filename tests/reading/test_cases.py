from pathlib import Path

import numpy as np
import pytest

import heston_vae as hv
from synthetic import DATE, answers, assert_true

CHINESE = {
    "date": "日期",
    "expiry": "到期日",
    "strike": "行权价",
    "type": "类型",
    "price": "收盘价",
}
ONE_EXPIRY, INTRADAY = {"days": [45], "count": 7}, {"days": [1.208, 3.208], "tolerance": 5e-4}


def case(number):
    return next((Path(__file__).parent / "cases").glob(f"{number}_*"))


@pytest.mark.parametrize(
    ("number", "options", "truth"),
    [
        ("01a", {"date": DATE}, {"level": 0.5, "tolerance": 2e-3}),
        ("01b", {}, {"level": 0.5, "tolerance": 2e-3}),
        ("02a", {}, INTRADAY),
        ("02a", {"date": DATE}, INTRADAY),
        ("02a", {"date": f"{DATE} 11:00"}, INTRADAY),
        ("02b", {}, INTRADAY),
        ("04", {}, {}),
        ("06", {}, {"days": [1, 30, 182, 730], "count": 28}),
        ("07", {}, {}),
        ("08", {}, {}),
        ("09a", {"columns": CHINESE}, {}),
        ("09b", {"columns": {"vol": "隐含波动率"}}, {}),
        ("10a", {"date": DATE}, ONE_EXPIRY),
        ("10b", {"date": DATE, "expiry": "2025-04-18"}, ONE_EXPIRY),
        ("11", {}, ONE_EXPIRY),
        ("12", {}, {"days": [44.729, 108], "tolerance": 1e-3}),
        ("13", {"columns": {"price": "lastPrice"}}, {}),
        ("14", {}, {}),
        ("14b", {"date": DATE}, {}),
    ],
)
def test_the_truth_is_recovered(number, options, truth):
    assert_true(hv.read_quotes(case(number), **options), **truth)


def test_other_contracts_are_counted_and_reported():
    adjusted, split = hv.read_quotes(case("07")), hv.read_quotes(case("08"))
    assert (adjusted.dropped["adjusted contract"], split.dropped["other contract"]) == (20, 12)
    assert "20 adjusted contract" in adjusted.report
    assert hv.read_quotes(case("07"), underlying="XYZ1", columns={"spot": None}).forward(108) > 170


def test_the_report_names_the_columns():
    assert "'bid_eod' as bid, 'ask_eod' as ask" in hv.read_quotes(case("04")).report


def test_whose_deltas_is_asked():
    by_delta = {"strike": "delta"}
    assert {"units": by_delta} in answers(case("05"), "deltas")
    assert answers(case("05"), "calls or of puts", units=by_delta)[1] == {"units": {"delta": "put"}}
    for whose, slope in (("put", 1), ("call", -1)):
        table = hv.read_quotes(case("05"), units={"delta": whose}).table
        assert (slope * table.groupby("days")["vol"].diff().dropna() > 0).all()


def test_zero_bids_do_not_give_way_to_last_trades():
    (answer,) = answers(case("13"), "zero bid")
    assert_true(hv.read_quotes(case("13"), **answer))


def test_a_wide_history():
    history = hv.read_history(case("15"))
    assert [len(day) for day in history] == [9] * 30
    at_the_money = [day.table.query("log_moneyness == 0")["vol"] for day in history]
    np.testing.assert_allclose(at_the_money, np.tile(0.2 + 0.001 * np.arange(30), (3, 1)).T)


@pytest.mark.parametrize("number", ["16a", "16b", "16c", "16d"])
def test_closes(number):
    columns = {"date": "Data", "close": "Zamkniecie"} if number == "16c" else None
    assert hv.read_closes(case(number), columns=columns).tolist() == [100, 101.005] * 30
