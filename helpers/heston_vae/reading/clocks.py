"""What a stamp may mean: live quotes, the last close, or an hour in UTC. The quotes choose."""

import datetime
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from heston_vae.core.checks import Array, Mask
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.reading import crosschecks, markets
from heston_vae.reading.arguments import Reading, ask
from heston_vae.reading.dates import as_date
from heston_vae.reading.markets import Market
from heston_vae.reading.rows import Rows, first_known, typical
from heston_vae.reading.stamps import Timing, last_close

Stamps = tuple[Array, Array]  # days and hours
_MATCH = 0.01  # in the log of a vol
_STILL = 5e-4  # between the first forward's present value and the spot: nothing has traded since
_DIVIDEND_YIELD = 0.03  # what else could lie between those two


class Attempt(NamedTuple):
    stamps: Stamps
    rows: Rows  # with vols
    notes: dict[str, None]


def with_days(rows: Rows, stamps: Stamps, market: Market) -> Rows:
    day, hour = stamps
    by_dates = (
        rows["expiry_day"]
        - day
        + (rows["expiry_hour"] - np.nan_to_num(hour, nan=market.close)) / 24
    )
    return rows.but(day=day, hour=hour, days=first_known(rows["tenor"], by_dates))


def _differ(one: Stamps, other: Stamps) -> bool:
    return not np.array_equal(one, other, equal_nan=True)


def _likely_and_other(stamps: Stamps, market: Market) -> tuple[Stamps, Stamps]:
    """Outside the day session: the last close or a live night session, the likelier first."""
    (day, hour), (closed_day, closed_hour) = stamps, last_close(*stamps, market)
    days, which = np.unique(np.where(np.isfinite(hour), day, np.nan), return_inverse=True)

    def trades(days_later: int) -> Mask:
        found = [np.isfinite(one) and market.trades_on(as_date(one + days_later)) for one in days]
        return np.array(found, bool)[which]

    def live_where(live: Mask) -> Stamps:
        return np.where(live, day, closed_day), np.where(live, hour, closed_hour)

    is_early = (hour < (market.opens or 0)) & trades(0)
    is_night = (hour >= markets.OVERNIGHT_OPENS) & trades(1) & market.overnight
    is_likely_live = is_early & market.overnight
    return live_where(is_likely_live), live_where((is_early | is_night) & ~is_likely_live)


def _from_utc(stamps: Stamps, zone: datetime.tzinfo) -> Stamps:
    day, hour = stamps
    moments = pd.to_datetime(np.round(3600 * (24 * day + hour)), unit="s", utc=True)
    local = moments.tz_convert(zone).tz_localize(None) - pd.Timestamp(0)
    hours = (local / pd.Timedelta(hours=1)).to_numpy()
    return first_known(hours // 24, day), hours % 24


def _check_zone(rows: Rows, timing: Timing) -> None:
    """A market that we do not know keeps New York's hours, unless its stamps are from elsewhere."""
    noon = datetime.datetime.combine(as_date(np.nanmin(rows["day"])), datetime.time(12))
    eastern = [
        zone
        for zone in timing.zones
        if noon.replace(tzinfo=zone) < noon.replace(tzinfo=datetime.UTC)
    ]
    in_session = (rows["hour"] >= markets.US_OPEN) & (rows["hour"] <= timing.market.close + 0.5)
    if eastern and not in_session.any():
        doubt = "the quotes are stamped outside New York's hours, and their market's are not known"
        raise ask(doubt, f"settlement='HH:MM {eastern[0]}'", "settlement='16:00 America/New_York'")


def _forward_has_moved(rows: Rows) -> bool:
    first = rows["days"] == rows.by("snapshot").least(rows["days"])[rows["snapshot"]]
    move = np.log(rows["forward"] * np.nan_to_num(rows["discount"], nan=1) / rows["stated_spot"])
    dividends = _DIVIDEND_YIELD * typical(rows["days"][first]) / DAYS_PER_YEAR
    return abs(typical(move[first])) > _STILL + dividends


def _better(likely: Attempt, other: Attempt) -> tuple[Attempt, str]:
    both = likely, other
    gaps = np.array([crosschecks.gap_to_own_vols(one.rows) for one in both])
    if gaps.min() < gaps.max() / 2:
        return both[gaps.argmin()], "since our vols then match the file's"
    steps = np.array([crosschecks.step_to_second_expiry(one.rows) for one in both])
    if steps.min() < min(steps.max() / 10, _MATCH):
        return both[steps.argmin()], "since the first two expiries then agree"
    if "stated_spot" in likely.rows and (likely.stamps[1] < markets.US_OPEN).any():
        if _forward_has_moved(likely.rows):
            return likely, "since the forward has moved from the spot"
        return other, "since the forward has not moved from the spot"
    return likely, "since nothing says otherwise"


def on_the_right_clock(
    rows: Rows, timing: Timing, reading: Reading, convert: Callable[[Rows, Reading], Rows]
) -> Rows:
    """`convert` makes vols from rows that have their `days`. It runs again for each doubtful clock."""
    market, written = timing.market, (rows["day"], rows["hour"])
    if timing.hour_is_given or np.isnan(rows["hour"]).all():
        return convert(rows, reading)
    if not market.name and reading.settlement is None:
        _check_zone(rows, timing)
    refusals: list[ValueError] = []

    def attempts(*clocks: Stamps) -> list[Attempt]:
        found = []
        for stamps in clocks:
            draft = replace(reading, notes={})
            try:
                found.append(
                    Attempt(stamps, convert(with_days(rows, stamps, market), draft), draft.notes)
                )
            except ValueError as error:
                refusals.append(error)
        return found

    likely, other = _likely_and_other(written, market)
    found = (
        attempts(likely, other) if _differ(likely, other) and "bid" in rows else attempts(likely)
    )
    best, why = _better(*found) if len(found) == 2 else (next(iter(found), None), "")
    is_doubtful = best is None or crosschecks.gap_to_own_vols(best.rows) > 3 * _MATCH
    if is_doubtful and not timing.zones and not reading.timezone:
        in_utc = _from_utc(written, timing.zone)
        stamps = _likely_and_other(in_utc, market)[0]
        for rival in attempts(stamps) if _differ(stamps, likely) else []:
            if crosschecks.gap_to_own_vols(rival.rows) < _MATCH:
                reading.note("The stamps are in UTC, since our vols then match the file's.")
                best, why, written = rival, "", in_utc
    if best is None:
        raise refusals[0]
    if _differ(written, last_close(*written, market)):
        taken = "the last close's" if _differ(best.stamps, written) else "live"
        reading.note(
            f"The stamp is outside trading hours; the quotes are {taken}{why and ', '}{why}."
        )
    reading.notes |= best.notes
    return best.rows
