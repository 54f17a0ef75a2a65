"""Earnings and announcements: variance that arrives at once, counted as business days."""

import datetime
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core import checks
from heston_vae.core.grid import DAYS_PER_YEAR, MAX_DAYS

if TYPE_CHECKING:
    from pandas import DataFrame

    from heston_vae.core.quotes import Quotes

MAX_EVENTS = 200
MINUTE = 1 / 1440
_NEAR, _MOVED = 10, 30  # days: to an expiry that shows an event, and by which one may be put off
_MOMENT = str, datetime.date, np.datetime64
USUAL_SIZE = 4.0  # business days: between an index's announcement and a stock's earnings


class Event(NamedTuple):
    """It falls between `start` and `end`, in days. Those are a minute apart if it was given."""

    start: float
    end: float
    size: float = USUAL_SIZE  # in business days
    is_given: bool = True
    is_measured: bool = False  # by an earlier fit
    evening: float | None = None  # the other time that a date alone may mean

    @classmethod
    def at(cls, days: float, evening: float | None = None) -> "Event":
        return cls(max(days - MINUTE, days / 2), days, evening=evening)

    def after(self, days: float) -> "Event":
        """As it stands so many days later. One of unknown date may have passed by then, in part."""
        start, end = max(self.start - days, 0.0), self.end - days
        size = self.size * max(end - start, 0) / (self.end - self.start)
        return Event(start, end, size, self.is_given, is_measured=True)


def _listed(events: Any) -> list[Any]:
    """Dates with sizes beside them are refused, or the sizes would pass for days."""
    import pandas as pd

    has_sizes = (
        isinstance(events, pd.Series)
        and events.index.inferred_type != "integer"
        and events.dtype.kind in "iuf"
    )
    listed = [events] if isinstance(events, str) or not np.iterable(events) else list(events)
    is_odd = (
        np.ndim(one)
        or isinstance(one, bool)
        or (isinstance(one, str) and len(one) < len("20260429"))
        for one in listed
    )
    if has_sizes or isinstance(events, Mapping | pd.DataFrame) or any(is_odd):
        allowed = "a list of whole dates, or of days from the quotes; the quotes give their sizes"
        raise ValueError(f"events must be {allowed}. Got {events!r:.80}")
    checks.whole("the number of events", len(listed), 0, 100 * MAX_EVENTS)
    return listed


def checked_dates(events: Any) -> list[Any] | None:
    """For a history, in which a number of days would move with each day's quotes."""
    dates = None if events is None else _listed(events)
    if not all(isinstance(date, _MOMENT) for date in dates or []):
        raise ValueError(f"events of a history must be dates, got {events!r:.80}")
    return dates


def _placed(quotes: "Quotes", event: Any) -> Event:
    """A date alone means before its open, or perhaps after its close."""
    import pandas as pd

    days = float(checks.within("events", quotes.days_until(event, "events"), -MAX_DAYS, MAX_DAYS))
    is_moment = isinstance(event, _MOMENT)
    if not (quotes.clock and is_moment) or pd.Timestamp(event).time() != datetime.time():
        return Event.at(days)
    opens, closes = quotes.clock.session or (quotes.clock.settles,) * 2
    midnight = (pd.Timestamp(pd.Timestamp(event).date()) - quotes.clock.now) / pd.Timedelta(days=1)
    return Event.at(midnight + opens / 24 - MINUTE, midnight + closes / 24 + 2 * MINUTE)


def _todays(event: Event, evening: float, known: list[Event], quotes: "Quotes") -> Event:
    """Today's date may mean this morning, which is past. An earlier fit or a near expiry can tell."""
    if any(abs(old.end - event.end) < MINUTE for old in known):
        return event
    is_known = any(abs(old.end - evening) < MINUTE for old in known)
    if not is_known and quotes.table["days"].min() > _NEAR:
        raise ValueError(
            f"events has today's date, and no quote expires within {_NEAR} days to show whether it is "
            f"still to come. Give its hour, as in '{quotes.date} 16:30'"
        )
    return Event.at(evening)


def coming_events(quotes: "Quotes", events: Any, known: list[Event]) -> list[Event]:
    """`known` are an earlier fit's. A list of `events` replaces those of them that were given.

    One that is given again, moved, or now has its date keeps the size that was measured.
    """
    coming = [old for old in known if old.end > 0]
    if events is None:
        return coming
    placed = {one.end: one for one in (_placed(quotes, event) for event in _listed(events))}
    given = [
        _todays(one, one.evening, known, quotes)
        if one.evening and one.end <= 0 < one.evening
        else one
        for one in placed.values()
    ]
    given = [one for one in given if one.end > 0]
    checks.whole("the number of events to come", len(given), 0, MAX_EVENTS)

    pairs = [(_apart(one, old), n, old) for n, one in enumerate(given) for old in coming]
    for apart, n, old in sorted(pairs, key=lambda pair: pair[0]):
        if apart <= _MOVED * old.is_given and old in coming and not given[n].is_measured:
            coming.remove(old)
            is_same = old.is_given and apart == 0
            given[n] = old if is_same else given[n]._replace(size=old.size, is_measured=True)
    return sorted(given + [old for old in coming if not old.is_given], key=lambda one: one.end)


def _apart(event: Event, old: Event) -> float:
    """The days from either time that it may mean to the window of the old one."""
    times = event.end, event.evening or event.end
    return min(max(old.start - time, time - old.end - MINUTE / 2, 0) for time in times)


def event_table(
    events: list[Event], surface: ArbitrageFreeSurface, quotes: "Quotes"
) -> "DataFrame":
    """`move` is the standard deviation of the log return that each adds at the money."""
    import pandas as pd

    start, end, size = np.reshape([event[:3] for event in events], (-1, 3)).T
    after = surface.clock.at(end)
    times = np.maximum(surface.clock.inverse().at(np.array([after - size, after])), 1e-9)
    variance = surface.at(times, 0.0) ** 2 * times / DAYS_PER_YEAR
    table = pd.DataFrame(
        {
            "after_days": start,
            "days": end,
            "move": np.sqrt(np.maximum(variance[1] - variance[0], 0)),
            "given": np.array([event.is_given for event in events], bool),
            "extrapolated": start >= quotes.table["days"].max(),
        }
    )
    if quotes.time is not None:
        table.insert(0, "date", quotes.expiries(end))
    return table
