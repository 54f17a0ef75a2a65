"""When the quotes were taken: their `day`, and their `hour` if it is stated."""

import datetime
import re

import numpy as np

from heston_vae.core.checks import Array, Indices
from heston_vae.core.dividends import CashDividends
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.reading import cells, dates, labels, markets
from heston_vae.reading.arguments import Reading, ask
from heston_vae.reading.cells import Cells
from heston_vae.reading.dates import Dates, Moments, as_date
from heston_vae.reading.layouts import Stack
from heston_vae.reading.markets import Market
from heston_vae.reading.rows import Groups, Rows, first_known, ranks, typical
from heston_vae.reading.sources import text_of


class Timing:
    """Reads a table's dates and hours on its market's clock."""

    def __init__(self, stack: Stack, market: Market, reading: Reading) -> None:
        self.stack, self.market, self.reading = stack, market, reading
        self.zone = dates.checked_zone(market.zone)
        self.given_date = cells.as_cells([text_of(reading.date)])
        dated = [
            stack.columns[role] for role in ("date", "time", "expiry") if role in stack.columns
        ]
        self._dates = Dates([*dated, stack.around("stamp")], reading)
        self.zones: set[datetime.tzinfo] = set()  # that the file's stamps state
        self.hour_is_given = False

    def moments(self, column: Cells, places: Indices, role: str = "") -> Moments:
        """A zone in the name of the `role`'s column holds for its cells."""
        words = re.findall("[A-Z]?[a-z]+|[A-Z]+", self.stack.headings.get(role, ""))
        zone = next(filter(None, map(dates.zone_named, words)), None)
        zone = dates.checked_zone(self.reading.timezone) if self.reading.timezone else zone
        around_the_clock = self.market.name == markets.CRYPTO.name and "expiry" not in role
        found = self._dates(column, self.zone, zone, midnight_counts=around_the_clock)
        return Moments(found.day[places], found.hour[places], found.zones)

    def column(self, role: str, rows: Rows) -> Moments:
        if role not in self.stack.columns:
            return Moments(rows.unknown(), rows.unknown(), set())
        return self.moments(self.stack.columns[role], rows["row"], role)

    def around(self, key: str, rows: Rows) -> Moments:
        return self.moments(self.stack.around(key), rows["part"], key)


def filled_down(values: Array) -> Array:
    """A value that is written once, or once for each block, holds for the rows under it."""
    known = np.isfinite(values)
    if known.all() or not known.any():
        return values
    if np.ptp(values[known]) == 0:
        return np.full(len(values), values[known][0])
    if known.mean() > 0.5:
        return values
    return values[np.maximum.accumulate(np.where(known, np.arange(len(values)), 0))]


def last_close(day: Array, hour: Array, market: Market) -> tuple[Array, Array]:
    """In place of each time at which the market's day session is shut."""
    if market.opens is None:
        return day, hour
    closed_day, is_early = day.copy(), hour < market.opens
    for one in np.unique(day[np.isfinite(day + hour)]):
        date = as_date(one)
        is_shut = is_early if market.trades_on(date) else np.isfinite(hour)
        closed_day[(day == one) & is_shut] -= (date - market.trading_day_before(date)).days
    return closed_day, np.where(closed_day < day, market.close, np.minimum(hour, market.close))


def _take(rows: Rows, found: Moments, place: str, timing: Timing) -> None:
    """For the rows that have no date yet, or that have this one and no hour."""
    if np.isfinite(found.day[np.isnan(rows["day"])]).any():
        timing.reading.note(f"The date of the quotes is taken from {place}.")
    rows["day"] = first_known(rows["day"], found.day)
    is_that_day = (found.day == rows["day"]) | np.isnan(found.day)
    rows["hour"] = first_known(rows["hour"], np.where(is_that_day, found.hour, np.nan))
    timing.zones |= found.zones


def _date_from_tenors(rows: Rows) -> Moments:
    """The expiry less the days to it, if all rows agree on that within a day."""
    start, day = rows["expiry_day"] - rows["tenor"], rows.unknown()
    if np.isfinite(start).any() and np.mean(np.abs(start - typical(start)) > 1.5) < 0.1:
        # From the nearest expiry, since the length of a year is a convention.
        nearest = np.nanargmin(np.where(np.isfinite(start), rows["tenor"], np.nan))
        day[:] = np.ceil(start[nearest] - 0.7)  # 1.4 days is tomorrow's close, and 0.73 its open
    return Moments(day, rows.unknown(), set())


def _are_last_trades(rows: Rows, day: Array, stack: Stack, role: str) -> bool:
    """In a history, contracts come again on other dates."""
    name = stack.headings.get(role, "").lower()
    if (
        not ("trade" in name or name == "time")
        or stack.vocabulary.given(role)
        or not ranks(day).any()
    ):
        return False
    contract = ranks(*(rows[key] for key in ("expiry_day", "tenor", rows.axis, "call", "series")))
    return contract.max() == ranks(contract, day).max()


def _as_hour(text: str, largest: float) -> str:
    """A time in figures alone: a share of a day, an hour, 0930, 093000, or milliseconds."""
    if not re.fullmatch(r"\d+(\.\d+)?", text, re.A):
        return text
    if 24 < largest <= 240_000:
        digits = f"{int(float(text)) * (100 if largest <= 2400 else 1):06}"
        return f"{digits[:2]}:{digits[2:4]}:{digits[4:]}"
    seconds = float(text) * (86_400 if largest < 1 else 3600 if largest <= 24 else 1e-3)
    return str(datetime.timedelta(seconds=round(seconds) % 86_400))


def _add_hours(rows: Rows, timing: Timing) -> None:
    """From a column that has no dates. Its zone, if it has one, may move the date."""
    codes, texts = cells.distinct(timing.stack.columns["time"])
    codes, figures = codes[rows["row"]], timing.stack.numbers(cells.as_cells(texts))
    day = first_known(rows["day"], timing.moments(timing.given_date, np.zeros(rows.size, int)).day)
    days = first_known(rows["tenor"], rows["expiry_day"] - day)
    if (
        min(typical(np.abs(figures[codes] * unit - days) / days.clip(1)) for unit in (1, 365))
        < 0.05
    ):
        return  # it is the time to expiry
    _, first, which = np.unique(ranks(day, codes), return_index=True, return_inverse=True)
    largest = np.nanmax(figures, initial=0)
    stamps = (
        f"{as_date(day[n])} {_as_hour(texts[codes[n]], largest)}" if np.isfinite(day[n]) else ""
        for n in first
    )
    found = timing.moments(cells.as_cells(stamps), which, "time")
    is_new = np.isnan(rows["hour"]) & np.isfinite(found.hour)
    rows["day"], rows["hour"] = (
        np.where(is_new, new, rows[name])
        for name, new in (("day", found.day), ("hour", found.hour))
    )
    timing.zones |= found.zones


def _read_stated(rows: Rows, timing: Timing) -> None:
    own = timing.column("date", rows)
    if _are_last_trades(rows, own.day, timing.stack, "date"):
        timing.reading.note(
            f"{timing.stack.headings['date']!r} is each option's last trade, and is not used."
        )
    else:
        _take(rows, own._replace(day=filled_down(own.day)), "its column", timing)
    if "date" in timing.stack.vocabulary.ignored:
        return
    title = timing.around("stamp", rows)
    if not (timing.reading.date and np.array_equal(title.day, rows["expiry_day"])):
        _take(rows, title, "the title", timing)
    times = timing.column("time", rows)
    if not _are_last_trades(rows, times.day, timing.stack, "time"):
        _take(rows, times, "the column of times", timing)
    if timing.reading.date is None and np.isnan(rows["day"]).all():
        _take(rows, _date_from_tenors(rows), "the expiry, less the days to it", timing)

    # One file's name may hold its expiry. Among many it is the date, unless it is all that they list.
    places = {"saved": "the title's date of saving"} if timing.reading.date is None else {}
    if len(set(timing.stack.origins)) > 1:
        places = {"sheet": "the sheets' names", "file": "the files' names"} | places
    for key, place in places.items():
        if np.isnan(rows["day"]).any():
            day, hour, zones = timing.around(key, rows)
            is_expiry = (
                rows.by("part").greatest(np.abs(rows["expiry_day"] - day))[rows["part"]] == 0
            )
            _take(rows, Moments(np.where(is_expiry, np.nan, day), hour, zones), place, timing)
    if "time" in timing.stack.columns and np.isnan(times.day).all():
        _add_hours(rows, timing)


def _group_snapshots(rows: Rows) -> None:
    """A chain takes a while to download. Its rows are one snapshot, at their latest time.

    A new snapshot starts after a pause of half the time in which contracts come round again.
    """
    day = ranks(rows["day"])
    if ranks(day, rows["hour"]).max() == day.max():
        return
    latest_hour = Groups(day, day.max() + 1).greatest(rows["hour"])[day]
    stamp = 24 * rows["day"] + first_known(rows["hour"], latest_hour)
    keys = ("day", "expiry_day", "tenor", rows.axis, "call", "series", "kind", "field")
    contract = ranks(*(rows[key] for key in keys))
    order = np.lexsort((stamp, contract))
    rounds = np.diff(stamp[order])[np.diff(contract[order]) == 0]
    pause = typical(rounds[rounds > 0]) / 2 if np.sum(rounds > 0) > rows.size / 4 else 24

    moments, which = np.unique(stamp, return_inverse=True)
    continues = (np.diff(moments) <= pause) & (np.diff(moments // 24) == 0)
    starts = np.append(True, ~continues)
    latest = np.maximum.reduceat(moments, np.flatnonzero(starts))[starts.cumsum() - 1][which]
    rows["hour"] = np.round(3600 * (latest - 24 * rows["day"])) / 3600
    rows["age"] = latest - stamp


def _use_given_date(rows: Rows, timing: Timing) -> None:
    """It picks one of the table's dates, or else is every row's."""
    given = timing.reading.date
    (day,), (hour,), _ = timing.moments(timing.given_date, np.zeros(1, int))
    if np.isnan(day):
        raise ValueError(f"date must be such as '2026-01-30' or '2026-01-30 11:00', got {given!r}")
    if np.isnan(rows["day"]).all():
        rows["day"] = np.full(rows.size, day)
    stated = np.unique(rows["day"][np.isfinite(rows["day"])])
    if day not in stated:  # a file saved at night or at a weekend may hold the last close
        rows["day"], rows["hour"] = last_close(rows["day"], rows["hour"], timing.market)
    chosen = rows["day"] == day
    if not chosen.any():
        first, last = as_date(stated[0]), as_date(stated[-1])
        doubt = f"date={given!r}, but the table's quotes are of {first}"
        if len(stated) > 1:
            raise ask(f"{doubt} to {last}, and none is of that day", f"date='{last}'")
        raise ask(doubt, f"date='{first}'", "columns={'date': None}")
    if np.isfinite(hour) and len(np.unique(rows["hour"][chosen])) > 1:
        distance = np.abs(rows["hour"] - hour)
        chosen &= distance == distance[chosen].min()
    elif np.isfinite(hour):
        rows["hour"], timing.hour_is_given = np.full(rows.size, hour), True
    if not chosen.all():
        timing.reading.note(f"{np.sum(~chosen):,} rows are of other times, and were left out.")
    rows.keep(np.flatnonzero(chosen))


def read_stamps(rows: Rows, timing: Timing) -> None:
    _read_stated(rows, timing)
    _group_snapshots(rows)
    if timing.reading.date is not None:
        _use_given_date(rows, timing)
    if np.isnan(rows["day"]).all() and np.isnan(rows["tenor"]).all():
        doubt = "the table has expiry dates but no date for its quotes"
        raise ask(doubt, "date='YYYY-MM-DD'", "date='YYYY-MM-DD HH:MM' if taken before the close")


def cash_dividends(rows: Rows, timing: Timing) -> CashDividends:
    """The user's, in years since 1970; or since the quotes, if those have no date."""
    today = np.nanmin(rows["day"], initial=np.inf)

    def years_to(times: list[object]) -> Array:
        texts = cells.as_cells(map(text_of, times))
        day = timing.moments(texts, np.arange(len(times)), "expiry of dividends").day
        if np.isinf(today) and np.isfinite(day).any():
            raise ask("cash_dividends have dates, and the quotes have none", "date='YYYY-MM-DD'")
        days = [labels.tenor_days(t) or labels.tenor_days(f"{t}d") for t in texts.to_pylist()]
        day = first_known(day, np.array(days, float) + (0 if np.isinf(today) else today))
        if np.isnan(day).any():
            wrong = times[np.isnan(day).argmax()]
            raise ValueError(
                f"cash_dividends must be by date, or by days from the quotes; got {wrong!r}"
            )
        return day / DAYS_PER_YEAR

    return CashDividends.checked(timing.reading.cash_dividends, years_to)
