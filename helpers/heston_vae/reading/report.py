"""The rows of each snapshot become `Quotes`, with an account of how they were read."""

import datetime
import itertools

import numpy as np
import pandas as pd

from heston_vae.core.checks import Array
from heston_vae.core.clock import Clock
from heston_vae.core.curves import Terms
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.implied import is_american
from heston_vae.core.quotes import Quotes
from heston_vae.reading.arguments import Reading, counted
from heston_vae.reading.dates import EPOCH, as_date
from heston_vae.reading.markets import CRYPTO, FX, Market, is_pair
from heston_vae.reading.rows import Rows, first_known, ranks, typical


def _hour(hour: float) -> str:
    return f"{EPOCH + datetime.timedelta(hours=hour):%H:%M}"


def _dropped(rows: Rows, snapshots: Array) -> list[dict[str, int]]:
    if len(snapshots) == 1:
        return [rows.counts()]
    counts: list[dict[str, int]] = [{} for _ in snapshots]
    for reason, dropped in rows.dropped:
        totals = np.bincount(dropped, minlength=snapshots.max() + 1)[snapshots]
        for n in np.flatnonzero(totals):
            counts[n][reason] = counts[n].get(reason, 0) + int(totals[n])
    return counts


def _clock(rows: Rows, market: Market) -> Clock | None:
    day, hour = rows["day"][0], rows["hour"][0]
    if np.isnan(day):
        return None
    seconds = round(3600 * (24 * day + (market.close if np.isnan(hour) else hour)))
    expiries = np.flatnonzero(np.diff(rows["days"], prepend=0) * np.isfinite(rows["expiry_day"]))
    quoted = {  # of two settlements on one date, the later stands for it
        as_date(rows[name][n]): float(rows["days"][n])
        for n in expiries
        for name in ("written_expiry", "expiry_day")
    }
    return Clock(
        pd.Timestamp(seconds, unit="s"),
        market.zone,
        market.settles,
        quoted,
        session=None if market.opens is None else (market.opens, market.close),
        has_weekends=market.name != CRYPTO.name,
        has_holidays=market.name != FX.name,
        is_guess=not market.name,
    )


def _lacking(quotes: Quotes, market: Market) -> str:
    needed = {
        "spot=": not quotes.has_currency,
        "rate=": "discount" not in quotes.table,
        "dividend=": "forward" not in quotes.table and is_pair(market.underlying),
    }
    return " and ".join(name for name, is_needed in needed.items() if is_needed)


def _summary(rows: Rows, quotes: Quotes, market: Market, reading: Reading) -> list[str]:
    lines, days = [], rows["days"]
    if quotes.time is not None and np.isfinite(rows["expiry_day"]).any():
        unstated = ", since no hour is stated" * bool(np.isnan(rows["hour"][0]))
        settles = " or ".join(map(_hour, np.unique(rows["expiry_hour"])[:4]))
        whose = f"as for {market.name}" if market.name else "since the market is not known"
        whose = "as given" if reading.settlement else whose
        lines.append(f"The quotes are of {quotes.time:%Y-%m-%d %H:%M}{unstated}.")
        lines.append(f"Options expire at {settles}, on the clock of {market.zone}, {whose}.")
    if quotes.spot and "forward" in quotes.table:
        origin = "" if np.isfinite(rows["stated_spot"][0]) else ", from the first forward"
        forwards = f"{rows['forward'][0]:.6g} to {rows['forward'][-1]:.6g}"
        lines.append(f"The spot is {quotes.spot:.6g}{origin}, and forwards run from {forwards}.")
        if (implied := quotes.terms.implied_spot) and implied != quotes.spot:
            lines.append(
                f"The first forward puts the spot at {implied:.6g} when the quotes were taken. "
                "Greeks and early exercise use that."
            )
    if "discount" in quotes.table:
        rates = -np.log(rows["discount"]) * DAYS_PER_YEAR / days + 0.0
        lines.append(f"Rates run from {rates[0]:.2%} to {rates[-1]:.2%}.")
    if quotes.lacks:
        lines.append(f"The vols can be fitted, but prices need {quotes.lacks}.")
    lines.append(
        f"Kept: {len(days):,} quotes at {np.count_nonzero(np.diff(days)) + 1:,} maturities, from "
        f"{days[0]:.4g} to {days[-1]:.4g} days. Left out: {counted(quotes.dropped)}."
    )
    return lines


def _table(rows: Rows) -> pd.DataFrame:
    """A spread may be known for some quotes only. Any other column is whole, or is left out."""
    spreads = [name for name in ("bid_vol", "ask_vol") if np.isfinite(rows[name]).any()]
    others = [
        name
        for name in ("weight", "strike", "forward", "discount")
        if np.isfinite(rows[name]).all()
    ]
    columns = ["days", "log_moneyness", "vol", *spreads, *others]
    return pd.DataFrame(np.column_stack([rows[name] for name in columns]), columns=columns)


def _quotes(rows: Rows, dropped: dict[str, int], given: Terms, market: Market) -> Quotes:
    """Of one snapshot."""
    spot, implied_spot = (
        float(rows[name][0]) if rows[name][0] > 0 else None for name in ("spot", "implied_spot")
    )
    quotes = Quotes(_table(rows), _clock(rows, market), spot, dropped)
    quotes.exercise = "american" if (rows["american"] == 1).any() else "european"
    cash = given.cash.after(np.nan_to_num(rows["day"][0]) / DAYS_PER_YEAR)
    if market.name == CRYPTO.name:  # it has futures, but Greeks are by the coin
        implied_spot = spot
    quotes.terms = given._replace(cash=cash, implied_spot=implied_spot)
    quotes.lacks, quotes.underlying = _lacking(quotes, market), market.underlying
    return quotes


def split_into_quotes(rows: Rows, market: Market, reading: Reading) -> list[Quotes]:
    rows["strike"] = first_known(rows["strike"], rows["forward"] * np.exp(rows["log_moneyness"]))
    rows["weight"] = np.nan_to_num(rows["weight"], nan=typical(rows["weight"]))
    if not ((np.diff(rows["smile"]) > 0) | (np.diff(rows["log_moneyness"]) >= 0)).all():
        rows.keep(np.argsort(ranks(rows["smile"], rows["log_moneyness"]), kind="stable"))
    if reading.exercise:  # vols need no style, but a book on them does
        rows["american"] = np.full(rows.size, float(is_american(reading.exercise)))
    snapshots, starts = np.unique(rows["snapshot"], return_index=True)
    seen = {
        n for reason, dropped in rows.dropped if reason != "unreadable" for n in np.unique(dropped)
    }
    if lost := seen - set(snapshots):
        reading.note(f"{len(lost):,} of the dates have no usable quote, and were left out.")
    rate, dividend, forward = map(reading.curve, ("rate", "dividend", "forward"))
    given = Terms(rate, dividend, forward, rows.cash, on_futures="implied_spot" not in rows)

    history, spans = [], itertools.pairwise([*starts, rows.size])
    for span, dropped in zip(spans, _dropped(rows, snapshots), strict=True):
        own = Rows({name: column[slice(*span)] for name, column in rows.items()})
        history.append(quotes := _quotes(own, dropped, given, market))
        quotes.report = "\n".join([*reading.notes, *_summary(own, quotes, market, reading)])
    return history
