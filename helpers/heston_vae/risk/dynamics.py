"""How a surface and its spot move together, learnt from a history of quotes."""

import math
import warnings
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from heston_vae.core import checks, storage, stored_quotes, tree
from heston_vae.core.blas import one_blas_thread
from heston_vae.core.checks import Array
from heston_vae.core.progress import track
from heston_vae.core.quotes import Quotes
from heston_vae.core.storage import PathLike
from heston_vae.latent import loading
from heston_vae.latent.events import checked_dates
from heston_vae.latent.fit import Fit
from heston_vae.latent.history import checked_history
from heston_vae.latent.model import Model
from heston_vae.risk.process import Process, learnt
from heston_vae.risk.scenarios import Scenarios, stretches_for
from heston_vae.risk.series import LEVEL, SPLIT, Day, Market, Series
from heston_vae.risk.simulation import Simulation
from heston_vae.risk.states import Filter

LEAST_DAYS, MAX_SCENARIOS, MAX_HORIZON, MAX_STEPS = 60, 200_000, 250, 10_000_000
_DOUBTFUL_LEAPS = np.log([1.85, 1.4])  # of the vols, and of the spot


class Dynamics:
    """The result of `fit_dynamics`. `quotes` are today's, and `dropped` says what was left out, by date."""

    def __init__(
        self, model: Model, series: Series, process: Process, quotes: Quotes, events: Any, seed: int
    ) -> None:
        self.model, self.quotes, self.events, self.seed = model, quotes, events, seed
        self._series, self._process = series, process
        self._replay()

    def _replay(self) -> None:
        memories, self._shocks = self._process.through(self._series.days, self._series.market)
        self._memory = memories[-1]

    def __repr__(self) -> str:
        days, left_out = self._series.days, f", {len(self.dropped):,} left out" * bool(self.dropped)
        return f"Dynamics({len(days):,} days from {days[0].clock.now.date()} to {self.quotes.date}{left_out})"

    @property
    def dropped(self) -> dict[str, str]:
        return self._series.dropped

    @cached_property
    def today(self) -> Fit:
        """The refined fit of today's quotes, from which scenarios start."""
        quotes = copy(self.quotes)
        quotes.clock = quotes.clock and self._series.market.of_vols(quotes.clock)
        return self.model.fit(quotes, events=self.events).refine()

    @property
    def cannot_fit(self) -> str:
        """Why today's quotes give no surface; "" if they do."""
        try:
            _ = self.today
        except ValueError as error:
            return f"the quotes of {self.quotes.date} cannot be fitted: {error}"
        return ""

    @property
    def has_split(self) -> bool:
        return self._series.days[-1].why_no_move == SPLIT

    def steps_to(self, quotes: Quotes) -> int:
        """The trading days from today to later quotes."""
        assert quotes.clock
        return self._series.market.steps_between(self._series.days[-1].clock, quotes.clock)

    @cached_property
    def _stretches(self) -> Array:
        with one_blas_thread():
            return stretches_for(self.today.surface)

    @cached_property
    def _events(self) -> Array:
        return self.today.events[["after_days", "days", "move"]].to_numpy()

    def update(self, quotes: Quotes) -> "Dynamics":
        """Make these today's quotes, without training again. It changes this object, and returns it."""
        checks.instance("quotes", quotes, Quotes)
        series = self._series
        if not (quotes.clock and quotes.spot):
            raise ValueError(
                f"quotes must have a date and a spot: pass date= and spot=. Got {quotes}"
            )
        if quotes.clock.now.date() <= (last := series.days[-1].clock.now.date()):
            raise ValueError(f"quotes must be of a day after {last}, got {quotes.date}")
        _check_one_underlying([self.quotes, quotes])
        count = len(series.days)
        with one_blas_thread():
            series.add(quotes)
            if len(series.days) == count:  # yesterday has proved bad
                self._replay()
            else:
                before, today = series.days[-2:]
                self._memory, shock = self._process.observed(
                    self._memory, before, today, series.market
                )
                self._shocks += [] if shock is None else [shock]
        self.quotes = quotes
        for name in ("today", "_stretches", "_events"):
            vars(self).pop(name, None)
        _warn_of_a_leap(series.days[-2:])
        return self

    def scenarios(
        self,
        n: int = 1000,
        days: int = 1,
        seed: int | None = None,
        *,
        spot_move: float | None = None,
    ) -> Scenarios:
        """n returns with their surfaces, so many trading days ahead.

        With `spot_move`, they are those in which the spot ends that much higher: -0.1 is a fall of 10%.
        """
        n, days = checks.whole("n", n, 1, MAX_SCENARIOS), checks.whole("days", days, 1, MAX_HORIZON)
        checks.whole("n × days", n * days, 1, MAX_STEPS)
        rng = np.random.default_rng(checks.random_seed(self.seed if seed is None else seed))
        total = None
        if spot_move is not None:
            total = math.log1p(
                float(checks.within("spot_move, as a decimal,", spot_move, -0.95, 3))
            )

        market, today = self._series.market, self.today
        elapsed = market.days_to_steps(self._series.days[-1].clock, days)
        edges, jumps, shocks = np.append(0, elapsed), np.zeros(days), np.array(self._shocks)
        for start, end, move in self._events:
            jumps += move**2 * np.diff(((edges - start) / (end - start)).clip(0, 1))
        with one_blas_thread():
            simulation = Simulation(self._process, market, self._memory, shocks, jumps, total)
        return Scenarios(today, self._stretches, elapsed, simulation, simulation.draws(n, rng))

    def save(self, path: PathLike) -> None:
        """`load_dynamics` gives it back, with the same scenarios for a seed."""
        series = self._series
        stored = {
            "model": self.model._stored(),
            "quotes": stored_quotes.stored(self.quotes),
            "events": self.events and [str(event) for event in self.events],
            "seed": self.seed,
            "process": self._process,
            "market": series.market,
            "days": [
                day._asdict() | {"clock": stored_quotes.stored_clock(day.clock)}
                for day in series.days
            ],
            "filters": series.filters,
            "dropped": series.dropped,
        }
        storage.write(path, "dynamics", {}, tree.packed(stored))


def _event_dates(events: list[Any] | None) -> list[pd.Timestamp]:
    return [pd.Timestamp(pd.Timestamp(event).date()) for event in events or []]


def load_dynamics(path: PathLike, network: loading.Network | None = None) -> Dynamics:
    """What `dynamics.save` stored. `network` is as for `load_model`."""
    with storage.read(path, "dynamics") as (_, arrays):
        stored = tree.unpacked(arrays)
        model, events = loading.model_from(*stored["model"]), stored["events"]
        days = [
            Day(**day)._replace(clock=stored_quotes.restored_clock(day["clock"]))
            for day in stored["days"]
        ]
        filters = [Filter(**one) for one in stored["filters"]]
        series = Series(
            Market(**stored["market"]), _event_dates(events), days, filters, stored["dropped"]
        )
        quotes = stored_quotes.restored(stored["quotes"])
        with one_blas_thread():
            dynamics = Dynamics(
                model, series, Process(**stored["process"]), quotes, events, stored["seed"]
            )
    if network is not None:
        loading.give_network(model, network, stored["model"][1])
    return dynamics


def _check_one_underlying(history: Sequence[Quotes]) -> None:
    if len(names := {quotes.underlying for quotes in history} - {""}) > 1:
        raise ValueError(f"a history must be of one underlying, got {', '.join(sorted(names))}")


def _warn_of_a_leap(days: list[Day]) -> None:
    """Today's may prove a bad day tomorrow. An earlier one lasted, and still widens the scenarios."""
    for before, day in reversed(list(pairwise(days))):
        leaps = np.array([(day.state - before.state) @ LEVEL, day.log_spot - before.log_spot])
        if (np.abs(leaps) > _DOUBTFUL_LEAPS).any() and (day is days[-1] or not day.why_no_move):
            vols, spot = np.exp(leaps)
            warnings.warn(
                f"Scenarios rest on {day.clock.now.date()}, when the vols are {vols:.3g} times the day "
                f"before's, and the spot {spot:.3g} times: check those quotes",
                stacklevel=3,
            )
            return


def _is_a_copy(before: Quotes, quotes: Quotes) -> bool:
    return before.spot == quotes.spot and np.array_equal(before.column("vol"), quotes.column("vol"))


def daily(history: Sequence[Quotes]) -> tuple[list[Quotes], dict[str, str]]:
    """The last quotes of each date, oldest first; and the dates that are left out, with the reason."""
    history = checked_history(history)
    _check_one_underlying(history)
    if undated := [n for n, quotes in enumerate(history) if quotes.time is None]:
        raise ValueError(f"each day of a history must have its date, and day {undated[0]} has none")
    in_order = [history[n] for n in np.argsort([str(one.time) for one in history], kind="stable")]
    by_date = {quotes.date: quotes for quotes in in_order if quotes.spot}
    dropped = {str(one.date): "it has no spot" for one in in_order if one.date not in by_date}
    if len(dropped) > len(by_date):
        raise ValueError(
            f"a history must have a spot for each day, and {len(dropped):,} have none: add a column 'spot'"
        )
    days = list(by_date.values())
    if len(days) > 2 and len({quotes.spot for quotes in days}) == 1:
        raise ValueError(f"a history must have each day's own spot, got {days[0].spot:g} for all")
    copies = {str(day.date) for before, day in pairwise(days) if _is_a_copy(before, day)}
    dropped |= dict.fromkeys(sorted(copies), "it is a copy of the day before")
    return [day for day in days if str(day.date) not in copies], dropped


def fit_dynamics(
    history: Sequence[Quotes], seed: int = 0, *, events: Any = None, model: Model | None = None
) -> Dynamics:
    """Learn how the surface and the spot move together, from a list of quotes with dates and spots.

    `events` are the dates of earnings, past and to come. `model` fits today's surface, and is the
    market model by default. Learning draws nothing: `seed` is what scenarios take by default.
    """
    seed, events = checks.random_seed(seed), checked_dates(events)
    model = loading.load_model("market") if model is None else model
    if not getattr(model, "is_arbitrage_free", False):
        raise ValueError(f"model must be an arbitrage-free one, got {model!r:.80}")
    days, lacking = daily(history)
    too_short = f"a history must have at least {LEAST_DAYS} usable days to learn from, got"
    if len(days) < LEAST_DAYS:
        raise ValueError(f"{too_short} {len(days)}")
    series = Series(Market.of(days), _event_dates(events), dropped=lacking)
    with one_blas_thread():
        for quotes in track(days, len(days), "Dynamics"):
            series.add(quotes)
        if (usable := sum(not day.why_no_move for day in series.days)) < LEAST_DAYS:
            date, reason = next(iter(series.dropped.items()))
            raise ValueError(f"{too_short} {usable}. The first left out is {date}, since {reason}")
        process = learnt(series.days, series.filters[-1].attention, series.market)
        dynamics = Dynamics(model, series, process, days[-1], events, seed)
    _warn_of_a_leap(series.days[-LEAST_DAYS:])
    return dynamics
