"""Business time: variance accrues while a market trades, and hardly at all while it is shut."""

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.target import Target

if TYPE_CHECKING:
    from heston_vae.core.clock import Clock

HORIZON = 53 * 7  # days; later than this, a weekend moves a vol by a few bp
TRADING_DAY = DAYS_PER_YEAR / 252  # in business days
# Of a trading day's variance. Set by SPX's morning and afternoon expiries.
_BEFORE_THE_OPEN, _AFTER_THE_CLOSE = 0.24, 0.06
# QuantLib's calendar for the exchange in each zone, and its market if it has several.
_EXCHANGES = {
    "America/New_York": ("UnitedStates", "NYSE"),
    "America/Chicago": ("UnitedStates", "NYSE"),
    "America/Sao_Paulo": ("Brazil", "Exchange"),
    "America/Toronto": ("Canada", "TSX"),
    "Asia/Hong_Kong": ("HongKong",),
    "Asia/Kolkata": ("India",),
    "Asia/Seoul": ("SouthKorea", "KRX"),
    "Asia/Shanghai": ("China", "SSE"),
    "Asia/Taipei": ("Taiwan",),
    "Asia/Tokyo": ("Japan",),
    "Australia/Sydney": ("Australia",),
    "Europe/Amsterdam": ("TARGET",),
    "Europe/Berlin": ("Germany", "Eurex"),
    "Europe/London": ("UnitedKingdom", "Exchange"),
    "Europe/Paris": ("TARGET",),
    "Europe/Zurich": ("Switzerland",),
}


class BusinessTime(NamedTuple):
    """Business days by calendar days, both from 0. It is linear between nodes, and keeps pace after them.

    A year has about 365 of either, so a weekday is more than one business day.
    """

    days: Array
    business: Array
    settlement: float = 0.0  # the days to one of its daily settlements

    def at(self, days: Array) -> Array:
        return np.interp(days, self.days, self.business) + np.maximum(days - self.days[-1], 0)

    def inverse(self) -> "BusinessTime":
        return BusinessTime(self.business, self.days)

    def pace(self, days: Array) -> Array:
        """Business days a day, from the settlement before each time to the next.

        By the hour, it would miss events, and a daily grid would see only the busy hour of the close.
        """
        end = self.settlement + np.ceil(days - self.settlement - 1e-9)
        start, end = np.maximum(end - 1, 0), np.maximum(end, days)
        return (self.at(end) - self.at(start)) / (end - start)

    def after(self, days: float) -> "BusinessTime":
        """The same clock, as it stands so many days later."""
        later = np.append(days, self.days[self.days > days])
        business = self.at(later)
        return BusinessTime(later - days, business - business[0], self.settlement - days)

    def restated(self, target: Target) -> Target:
        """The same option prices, as business days and vols over those."""
        days = self.at(target.days)
        scale = np.sqrt(target.days / days)
        return target._replace(
            days=days, vol=target.vol * scale, uncertainty=target.uncertainty * scale
        )


CALENDAR_TIME = BusinessTime(np.zeros(1), np.zeros(1))


@cache
def holidays(zone: str, year: int) -> Array:
    """The weekdays on which the exchange in a zone is shut; none if that is not known."""
    import QuantLib as ql

    found = []
    if zone in _EXCHANGES and ql.Date.minDate().year() < year < ql.Date.maxDate().year():
        country, *markets = _EXCHANGES[zone]
        calendar = getattr(ql, country)
        exchange = calendar(*(getattr(calendar, market) for market in markets))
        found = exchange.holidayList(ql.Date(1, 1, year), ql.Date(31, 12, year))
    return np.array([date.ISO() for date in found], "datetime64[D]")


def trading_time(clock: "Clock | None") -> BusinessTime:
    """Counts trading days alone, by the hour. For a market that never shuts, that is calendar time."""
    if clock is None:
        return CALENDAR_TIME
    since_midnight = (clock.now - clock.now.normalize()).total_seconds() / 86_400
    if not clock.has_weekends:
        return CALENDAR_TIME._replace(settlement=clock.settles / 24 - since_midnight)
    dates = np.datetime64(clock.now.date()) + np.arange(HORIZON + 1)
    years = range(clock.now.year, clock.now.year + 3) if clock.has_holidays else ()
    shut = [date for year in years for date in holidays(clock.zone, year)]
    is_open = np.is_busday(dates, holidays=shut)

    hours, shares = [24.0], [1.0]
    if clock.session:
        hours = [*clock.session, 24.0]
        shares = [_BEFORE_THE_OPEN, 1 - _BEFORE_THE_OPEN - _AFTER_THE_CLOSE, _AFTER_THE_CLOSE]
    ends = np.arange(len(dates))[:, None] + np.divide(hours, 24)
    accrued = np.cumsum(np.outer(is_open, shares)) * TRADING_DAY
    from_midnight = BusinessTime(np.append(0, ends), np.append(0, accrued), clock.settles / 24)
    return from_midnight.after(since_midnight)
