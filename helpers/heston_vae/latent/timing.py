"""How fast variance accrues: the part of a fit that is not the code.

Business time is trading time, mixed with a little calendar time for weekends. Between two quoted
expiries it has a pace of its own, and each event adds some days at once. These unknowns are scaled to
have a standard normal prior, as the code is: the weekend's, then the paces, then the events'.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from heston_vae.core.calendar import BusinessTime
from heston_vae.core.checks import Array, Mask
from heston_vae.latent.events import MAX_EVENTS, Event

MAX_PACES = 80
_INSTANT = 1e-9  # days: nodes this close differ by rounding alone
# The logit of calendar time's share: as US options show it, and where the calendar is only a guess.
WEEKENDS, _WEEKEND_STD = (-1.4, -0.4), 1.3
_DAILY_STD, _LASTING_STD = 0.3, 0.04  # of the log of a pace, from SPX chains
_KNOWN_PACE = 0.25  # of that, is new since an earlier fit
# Of the log of an event's size: what all share, its own part, and what is new since an earlier fit.
_SHARED_STD, _OWN_STD, _KNOWN_STD = 1.2, 0.7, 0.15
# A pace is an event if it is this unlikely, and adds so many days to an interval this short.
_SURPRISE, _LEAST_SIZE, _LONGEST_WINDOW = 3.5, 1.5, 100.0


def knots_for(days: Array) -> Array:
    """The ends of the intervals that have a pace."""
    days = np.unique(days)
    return days[np.linspace(0, len(days) - 1, min(len(days), MAX_PACES)).round().astype(int)]


def _variance(business_days: Array) -> Array:
    """Of the business time that passes in an interval, given how much usually does."""
    return (
        _DAILY_STD**2 * business_days * np.minimum(business_days, 1)
        + (_LASTING_STD * business_days) ** 2
    )


@dataclass(frozen=True)
class Timing:
    """`usual` is trading time. With no `weekend`, it is an earlier fit's business time, less events."""

    usual: BusinessTime
    knots: Array
    events: list[Event]
    weekend: float | None = WEEKENDS[0]

    @property
    def size(self) -> int:
        return 2 + len(self.knots) + len(self.events)

    @cached_property
    def _usual_spans(self) -> Array:
        edges = np.append(0.0, self.knots)
        return np.diff(self.usual.at(edges)) + self._weekend(0.0)[0] * np.diff(edges)

    @cached_property
    def _pace_stds(self) -> Array:
        stds = np.sqrt(_variance(self._usual_spans)) / self._usual_spans
        return stds * (_KNOWN_PACE if self.weekend is None else 1)

    @cached_property
    def _event_root(self) -> Array:
        """Log sizes by the unknowns: (events, 1 + events). One beyond the quotes follows the others."""
        is_new = np.array([not event.is_measured for event in self.events], bool)
        is_given = np.array([event.is_given for event in self.events], bool)
        own = np.where(is_new, _OWN_STD, _KNOWN_STD)
        return np.column_stack([_SHARED_STD * (is_new & is_given), np.diag(own)])

    def _weekend(self, unknown: float) -> tuple[float, float]:
        """Calendar time's share, and its slope."""
        if self.weekend is None:
            return 0.0, 0.0
        share = 0.5 + 0.5 * np.tanh((self.weekend + _WEEKEND_STD * unknown) / 2)
        share = max(share, 1e-3)  # or two expiries of one weekend would have the same business time
        return share, _WEEKEND_STD * share * (1 - share)

    def _paces(self, x: Array) -> Array:
        return np.exp((self._pace_stds * x[1 : 1 + len(self.knots)]).clip(-9, 9))

    def _sizes(self, x: Array) -> Array:
        logs = self._event_root @ x[1 + len(self.knots) :]
        return np.array([event.size for event in self.events]) * np.exp(logs.clip(-9, 9))

    def business_days(self, days: Array) -> Callable[[Array], tuple[Array, Array]]:
        """A function of the unknowns: the business time at `days`, and its Jacobian."""
        edges = np.r_[0, self.knots, np.inf]
        calendar = np.diff(np.minimum(edges, days[:, None]))
        trading = np.diff(np.minimum(self.usual.at(edges), self.usual.at(days)[:, None]))
        start, end = np.reshape([event[:2] for event in self.events], (-1, 2)).T
        passed = ((days[:, None] - start) / (end - start)).clip(0, 1)

        def at(x: Array) -> tuple[Array, Array]:
            (share, slope), paces = self._weekend(x[0]), np.append(self._paces(x), 1.0)
            spans, jumps = (trading + share * (calendar - trading)) * paces, passed * self._sizes(x)
            by_weekend = slope * (calendar - trading) @ paces
            slopes = by_weekend, spans[:, :-1] * self._pace_stds, jumps @ self._event_root
            return spans.sum(axis=1) + jumps.sum(axis=1), np.column_stack(slopes)

        return at

    def clock(self, x: Array, with_events: bool = True) -> BusinessTime:
        moments = [moment for event in self.events for moment in event[:2]]
        days = np.unique(np.r_[self.usual.days, self.knots, moments])
        days = days[np.diff(days, prepend=-1) > _INSTANT]
        timing = self if with_events else replace(self, events=[])
        return BusinessTime(
            days, timing.business_days(days)(x[: timing.size])[0], self.usual.settlement
        )

    def sized_events(self, x: Array) -> list[Event]:
        sized = zip(self.events, self._sizes(x), strict=True)
        events = (event._replace(size=float(size)) for event, size in sized)
        return sorted(events, key=lambda event: event.end)

    def unknown_variance(self, x: Array, days: Array, times_usual: float) -> Array:
        """Of the business time at `days`, from not knowing how it passes between knots and after them."""
        edges = np.r_[0, self.knots, np.inf]
        interval = np.searchsorted(self.knots, days)
        before, after = (
            _variance(np.abs(self.usual.at(days) - self.usual.at(edges[side])) + 1e-9)
            for side in (interval, interval + 1)
        )
        variance = times_usual / (1 / before + 1 / after)
        for start, end, size, *_ in self.sized_events(x):
            passed = ((days - start) / (end - start)).clip(0, 1)
            variance += size**2 * passed * (1 - passed)
        return variance

    def _stands_out(self, x: Array, vols: Array) -> Mask:
        """Whether more variance accrues in an interval than in those around it, events aside.

        A high pace alone may only make up for a code that has bent to follow the smiles.
        """
        passed = np.array([event.end for event in self.events]) <= self.knots[:, None]
        spans = self._usual_spans + np.diff(passed @ self._sizes(x), prepend=0)
        rates = np.diff(vols**2 * self.knots, prepend=0) / spans
        around = [np.r_[rates[max(n - 2, 0) : n], rates[n + 1 : n + 3]] for n in range(len(rates))]
        usual = np.array([np.median(others) if others.size else np.inf for others in around])
        return rates > usual * np.exp(_SURPRISE * self._pace_stds)

    def with_next_event(self, x: Array, at_the_money: Callable[[Array], Array]) -> "Timing | None":
        """With an event in place of the pace that is most surprising, if any is."""
        starts, ends = np.append(0, self.knots[:-1]), self.knots
        surprise, excess = x[1 : 1 + len(ends)], self._usual_spans * (self._paces(x) - 1)
        is_jump = (
            (surprise > _SURPRISE) & (excess > _LEAST_SIZE) & (ends - starts < _LONGEST_WINDOW)
        )
        for event in self.events:
            is_jump &= (event.end <= starts) | (event.end > ends)
        if is_jump.any():
            is_jump &= self._stands_out(x, at_the_money(self.knots))
        if not is_jump.any() or len(self.events) >= MAX_EVENTS:
            return None
        jump = np.argmax(surprise * is_jump)
        start, end = float(starts[jump]), float(ends[jump])
        events = [
            Event.at(event.evening) if event.evening and start < event.evening <= end else event
            for event in self.events
        ]
        if events == self.events:
            events.append(Event(start, end, float(excess[jump]), is_given=False))
        return replace(self, events=events)
