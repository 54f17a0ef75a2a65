"""Earnings and announcements: variance that arrives at once, counted as business days."""

import datetime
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
        size = self.size * (end - start) / (self.end - self.start)
        return Event(start, end, size, self.is_given, is_measured=True)


def _given(quotes: "Quotes", event: Any) -> Event:
    import pandas as pd

    if np.ndim(event) or isinstance(event, bool):
        raise ValueError(
            f"events must be a list of dates, or of days from the quotes, got {event!r:.80}"
        )
    days = float(checks.within("events", quotes.days_until(event, "events"), -MAX_DAYS, MAX_DAYS))
    is_moment = isinstance(event, str | datetime.date | np.datetime64)
    if not (quotes.clock and is_moment) or pd.Timestamp(event).time() != datetime.time():
        return Event.at(days)
    opens, closes = quotes.clock.session or (quotes.clock.settles,) * 2
    midnight = (pd.Timestamp(pd.Timestamp(event).date()) - quotes.clock.now) / pd.Timedelta(days=1)
    morning, evening = midnight + opens / 24 - MINUTE, midnight + closes / 24 + 2 * MINUTE
    return Event.at(morning, evening) if morning > 0 else Event.at(evening)


def given_events(quotes: "Quotes", events: Any) -> list[Event]:
    """Those still to come, in order. A date alone means before its open, or perhaps after its close."""
    listed = [events] if isinstance(events, str) or not np.iterable(events) else list(events)
    checks.whole("the number of events", len(listed), 0, 100 * MAX_EVENTS)
    found = {event.end: event for event in (_given(quotes, one) for one in listed)}
    coming = [found[days] for days in sorted(found) if days > 0]
    checks.whole("the number of events to come", len(coming), 0, MAX_EVENTS)
    return coming


def merged(known: list[Event], given: list[Event]) -> list[Event]:
    """An event that is given again, or now has its date, keeps the size that was measured."""
    known, events = list(known), []
    for event in given:
        times = event.end, event.evening or event.end
        same = [old for old in known if any(old.start <= t <= old.end + MINUTE / 2 for t in times)]
        if same:
            known.remove(old := same[0])
            event = old if old.is_given else event._replace(size=old.size, is_measured=True)
        events.append(event)
    return sorted(known + events, key=lambda event: event.end)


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
        table.insert(0, "date", (quotes.time + pd.to_timedelta(end, "D")).round("min"))
    return table
