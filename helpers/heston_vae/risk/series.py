"""A history as a series of states, without its bad days.

A state is the log vols of `states`, and then the log of the forward over the spot at a few maturities.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from heston_vae.core.calendar import TRADING_DAY, trading_time
from heston_vae.core.checks import Array
from heston_vae.core.clock import Clock
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.quotes import Quotes
from heston_vae.core.target import as_targets
from heston_vae.risk import states
from heston_vae.risk.states import Filter

CARRY_DAYS = np.array([30.0, 91.0, 182.0, 365.0])
SIZE = states.SIZE + len(CARRY_DAYS)
# Gives the log of the month's at-the-money vol from a state.
LEVEL = np.append(states.design(np.array([30.0]), np.zeros(1)), 0 * CARRY_DAYS)
_WEEKEND = 0.3  # of a trading day's variance, as fits find it
_WEEKEND_DATES = 0.1  # a market with more of them never shuts
# A day is bad if its level or spot leaps by this much, and all but a share of that is undone the next day.
_LEVEL_LEAP, _SPOT_LEAP, _LEFT = 0.3, 8.0, 0.3  # in log vol; in implied standard deviations
# A split moves the spot by a ratio such as 3 to 2, within some deviations, and leaves the vols calm.
_SPLIT, _SPLIT_DEVIATIONS, _SPLIT_CALM = 0.35, 3.0, 0.15
SPLIT = "its spot leaps and its vols do not, as after a split"
LONGEST_GAP = 12  # trading days


class Market(NamedTuple):
    """What a history shows of its market's calendar."""

    has_weekends: bool
    is_grid: bool  # its maturities are the same each day, so its vols show no weekends

    @classmethod
    def of(cls, history: list[Quotes]) -> "Market":
        clocks = [quotes.clock for quotes in history if quotes.clock]
        on_weekends = np.mean([clock.now.weekday() >= 5 for clock in clocks]) > _WEEKEND_DATES
        nearest = [quotes.column("days").min() for quotes in history]
        is_grid = np.mean(np.diff(nearest) == 0) > 0.5
        return cls(clocks[-1].has_weekends and not on_weekends, bool(is_grid))

    @property
    def step(self) -> float:
        """A trading day, in business days."""
        return TRADING_DAY if self.has_weekends else 1.0

    def of_trading(self, clock: Clock) -> Clock:
        return replace(clock, has_weekends=self.has_weekends)

    def of_vols(self, clock: Clock) -> Clock:
        return replace(clock, has_weekends=self.has_weekends and not self.is_grid)

    def steps_between(self, earlier: Clock, later: Clock) -> int:
        days = np.array((later.now - earlier.now) / pd.Timedelta(days=1))
        return max(round(float(trading_time(self.of_trading(earlier)).at(days)) / self.step), 1)

    def days_to_steps(self, clock: Clock, steps: int) -> Array:
        """The calendar days to the same hour on each of the next trading days."""
        business = self.step * np.arange(1, steps + 1) - 1e-9
        return np.round(trading_time(self.of_trading(clock)).inverse().at(business), 6)

    def daily_vol(self, state: Array) -> Array:
        return np.exp(state @ LEVEL) * np.sqrt(self.step / DAYS_PER_YEAR)


class Day(NamedTuple):
    clock: Clock
    log_spot: float
    state: Array
    steps: int  # trading days since the one before
    why_no_move: str = ""  # why the change since then is no move of the market


def _carry(quotes: Quotes, spot: float) -> Array:
    if "forward" not in quotes.table:
        return 0 * CARRY_DAYS
    days, first = np.unique(quotes.column("days"), return_index=True)
    dividends = quotes.terms.cash.paid_within(days / DAYS_PER_YEAR)  # these are known, and no risk
    logs = np.log((quotes.column("forward")[first] + dividends) / spot)
    inside = np.interp(CARRY_DAYS, np.append(0, days), np.append(0, logs))
    return inside * np.maximum(CARRY_DAYS / max(days[-1], CARRY_DAYS[0]), 1)


def _comes_back(values: list[float], leap: float) -> bool:
    there, back = np.diff(values)
    size = min(abs(there), abs(back))
    return bool(size > leap and abs(there + back) < _LEFT * size)


@dataclass
class Series:
    """`events` are dates across which a change is left out. `dropped` has what was, and why."""

    market: Market
    events: list[pd.Timestamp]
    days: list[Day] = field(default_factory=list)
    filters: list[Filter] = field(default_factory=list)  # after each of the last two days
    dropped: dict[str, str] = field(default_factory=dict)

    def add(self, quotes: Quotes) -> None:
        """A day is known to be bad only on the next, which then takes its place."""
        day, after = self._next(quotes)
        if len(self.filters) == 2 and (reason := self._spike(*self.days[-2:], day)):
            self.dropped[str(self.days.pop().clock.now.date())] = reason
            self.filters.pop()
            day, after = self._next(quotes)
        if day.why_no_move:
            self.dropped[str(quotes.date)] = day.why_no_move
        self.days.append(day)
        self.filters = [*self.filters[-1:], after]

    def _next(self, quotes: Quotes) -> tuple[Day, Filter]:
        assert quotes.clock and quotes.spot
        clock, spot = replace(quotes.clock, quoted={}), quotes.terms.implied_spot or quotes.spot
        trading = trading_time(self.market.of_vols(clock))
        usual = trading._replace(
            business=trading.business + _WEEKEND * (trading.days - trading.business)
        )
        target = usual.restated(as_targets(quotes)[0][0])
        after = (self.filters[-1] if self.filters else Filter.before(target)).after(target)
        day = Day(clock, float(np.log(spot)), np.append(after.state, _carry(quotes, spot)), 1)
        if self.days:
            day = day._replace(steps=self.market.steps_between(self.days[-1].clock, clock))
            day = day._replace(why_no_move=self._break(self.days[-1], day))
        return day, after

    def _spike(self, *three: Day) -> str:
        if _comes_back([day.state @ LEVEL for day in three], _LEVEL_LEAP):
            return "its vols leap, and come back the next day"
        leap = _SPOT_LEAP * float(self.market.daily_vol(three[0].state))
        if _comes_back([day.log_spot for day in three], leap):
            return "its spot leaps, and comes back the next day"
        return ""

    def _break(self, before: Day, day: Day) -> str:
        move = abs(day.log_spot - before.log_spot)
        usual = float(self.market.daily_vol(before.state)) * np.sqrt(day.steps)
        is_calm = abs((day.state - before.state) @ LEVEL) < _SPLIT_CALM
        halves = max(round(2 * np.exp(move)), 3)
        is_a_ratio = abs(move - np.log(halves / 2)) < _SPLIT_DEVIATIONS * usual
        if move > _SPLIT and is_a_ratio and is_calm:
            return SPLIT
        if day.steps > LONGEST_GAP:
            return f"it follows a gap of {day.steps} trading days"
        # A date alone may mean its morning or its evening.
        first, last = before.clock.now.normalize(), day.clock.now.normalize()
        return "it is next to an event" * any(first <= event <= last for event in self.events)
