import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import heston_vae as hv
from heston_vae.core.calendar import holidays, trading_time
from heston_vae.core.clock import Clock

A_DAY = 365 / 252


@pytest.mark.parametrize("date", ["2023-02-15", "2025-12-23", "2026-07-02"])
def test_trading_time_counts_the_exchanges_days(date):
    exchange, today = ql.UnitedStates(ql.UnitedStates.NYSE), ql.DateParser.parseISO(date)
    days = np.arange(1, 360)
    counted = [exchange.businessDaysBetween(today, today + int(d), False, True) for d in days]
    closes = np.array([exchange.isBusinessDay(today + int(d)) for d in days])
    found = trading_time(Clock.at(date)).at(days) / A_DAY
    np.testing.assert_allclose(found[closes], np.array(counted)[closes], atol=1e-9)


def test_hours_count_and_the_session_holds_most_of_a_day():
    morning, close = trading_time(Clock.at("2026-03-03")).at(np.array([17.5 / 24, 1])) / A_DAY
    assert 0.2 < morning < 0.4 and close == pytest.approx(1)
    at_noon = trading_time(Clock.at("2026-03-03 12:45")).at(np.array(3.25 / 24)) / A_DAY
    assert at_noon == pytest.approx((1 - morning) / 2)


@pytest.mark.parametrize(("underlying", "weekend"), [("BTC", 2), ("EURUSD", 0), ("SPX", 0)])
def test_only_crypto_has_no_weekend(underlying, weekend):
    table = pd.DataFrame({"days": 30, "log_moneyness": [-0.1, 0, 0.1], "vol": 0.3})
    quotes = hv.read_quotes(table, date="2026-03-06 00:01", underlying=underlying)
    saturday = (pd.Timestamp("2026-03-07") - quotes.time) / pd.Timedelta(days=1)
    passed = np.diff(trading_time(quotes.clock).at(saturday + np.array([0, 2])))
    assert passed == pytest.approx(weekend, abs=1e-9)


def test_every_listed_exchange_has_holidays():
    from heston_vae.core.calendar import _EXCHANGES

    assert all(len(holidays(zone, 2024)) >= 4 for zone in _EXCHANGES)
    assert not len(holidays("Pacific/Fiji", 2024)) and not len(holidays("Asia/Tokyo", 1850))
