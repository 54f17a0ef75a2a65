"""The time of a market's quotes, and the days from then to any expiry."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

NEW_YORK, US_OPEN, US_CLOSE = "America/New_York", 9.5, 16.0
_DAY, _HOUR = pd.Timedelta(days=1), pd.Timedelta(hours=1)


@dataclass(frozen=True)
class Clock:
    """Time is counted on the market's wall clock, so a change to summer time adds no hour.

    now: the time of the quotes, without a zone.
    settles: the hour at which options expire, unless `quoted` has their date.
    quoted: the days to each expiry date that was read.
    session: the hours of the open and the close; None if it trades all day.
    has_weekends, has_holidays: whether it shuts then; the holidays are those of the zone's exchange.
    is_guess: whether those are assumed, because the market is not known.
    """

    now: pd.Timestamp
    zone: str = NEW_YORK
    settles: float = US_CLOSE
    quoted: Mapping[datetime.date, float] = field(default_factory=dict)
    session: tuple[float, float] | None = (US_OPEN, US_CLOSE)
    has_weekends: bool = True
    has_holidays: bool = True
    is_guess: bool = True

    @classmethod
    def at(cls, date: datetime.date | str) -> "Clock":
        """New York's clock; at its close, unless `date` has an hour."""
        return cls(_wall_time(pd.Timestamp(date), NEW_YORK, US_CLOSE))

    @property
    def is_at_the_close(self) -> bool:
        hour = (self.now - self.now.normalize()) / _HOUR
        return hour == (self.session[1] if self.session else self.settles)

    def days_until(self, expiry: pd.Timestamp) -> float:
        """To the hour that `expiry` states, or else to the settlement on its date."""
        if expiry == expiry.normalize() and expiry.date() in self.quoted:
            return self.quoted[expiry.date()]
        return (_wall_time(expiry, self.zone, self.settles) - self.now) / _DAY


def _wall_time(moment: pd.Timestamp, zone: str, usual_hour: float) -> pd.Timestamp:
    if moment == moment.normalize():  # midnight stands for the date alone
        return moment.tz_localize(None) + usual_hour * _HOUR
    return moment.tz_convert(zone).tz_localize(None) if moment.tzinfo else moment
