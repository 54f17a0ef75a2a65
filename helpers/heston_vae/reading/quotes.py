"""`read_quotes` and `read_history`. docs/quotes.md describes the layouts and the rules."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

from heston_vae.core.quotes import Quotes
from heston_vae.reading import (
    cleaning,
    clocks,
    contracts,
    crosschecks,
    expiries,
    layouts,
    markets,
    prices,
    report,
    stamps,
)
from heston_vae.reading.arguments import ByDays, Date, Reading
from heston_vae.reading.rows import Rows
from heston_vae.reading.sources import Source
from heston_vae.reading.stamps import Timing
from heston_vae.reading.underlyings import SeveralUnderlyings

_FEW_DAYS = 3


def read_history(
    source: Source,
    *,
    date: Date | None = None,
    spot: float | None = None,
    forward: ByDays | None = None,
    rate: ByDays | None = None,
    dividend: ByDays | None = None,
    exercise: str | None = None,
    cash_dividends: Mapping[Date | float, float] | None = None,
    option_type: str | None = None,
    expiry: Date | float | Mapping[str, Date] | None = None,
    underlying: str | None = None,
    settlement: str | None = None,
    timezone: str | None = None,
    sheet: str | int | Iterable[str | int] | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | None] | None = None,
    units: Mapping[str, str] | None = None,
) -> list[Quotes]:
    """Option quotes from a file, a DataFrame, or a list or folder of files: one `Quotes` for each date.

    What you give wins over what the table implies. Where it leaves a doubt, the error names the
    argument that settles it, and `quotes.report` says what was read as what.

    date: of the quotes, with its hour if they were taken before the close. Among many, it picks one.
    spot, forward, rate, dividend: all but the spot may be a {days: value} curve. Rates are
        continuously compounded decimals; for a currency, `dividend` is the foreign rate.
    exercise: "american" or "european". American prices become the vols of their European twins.
    cash_dividends: amounts by ex-dividend date, or by days from the quotes.
    option_type: "call" or "put", for rows that do not say.
    expiry: for a table that has none; among many, it picks one. A mapping gives labels their dates.
    underlying: picks one of several, or names the market of a table that does not.
    settlement: the hour at which options expire, as in "15:30 Asia/Kolkata".
    timezone: of stamps that state none; otherwise they are in the market's.
    sheet, separator, encoding: which sheets of a workbook to read, and how a text file is written.
    columns: the column for a role, as in {"strike": "Basispreis"}; or None, to use none.
    units: settles a doubt that an error has named, as in {"dates": "day first"}.
    """
    arguments = {name: value for name, value in locals().items() if name != "source"}
    reading = Reading(**arguments)
    return _read(layouts.stacked(source, reading), reading)


def read_each_underlying(source: Source, **options: Any) -> dict[str, list[Quotes] | ValueError]:
    """As `read_history`, for a source that may hold several. One's refusal does not stop the others."""
    reading = Reading(**options)
    stack = layouts.stacked(source, reading)
    unread, notes = copy(stack), dict(reading.notes)
    stack.columns = dict(unread.columns)  # reading changes them
    try:
        return {"": _read(stack, reading)}
    except SeveralUnderlyings as several:
        found: dict[str, list[Quotes] | ValueError] = {}
        for name, rows in several.rows.items():
            own = replace(reading, notes=dict(notes))
            try:
                found[name] = _read(unread.only(rows, own), own)
            except ValueError as error:
                found[name] = error
        return found


def _arranged(rows: Rows, timing: Timing) -> tuple[Rows, str]:
    """A copy, timed as written and sorted, and the unit of its bids and asks."""
    rows, stack, reading = rows.but(), timing.stack, timing.reading
    expiries.read_expiries(rows, timing)
    stamps.read_stamps(rows, timing)
    expiries.settle_expiries(rows, timing)
    rows = clocks.with_days(rows, (rows["day"], rows["hour"]), timing.market)
    cleaning.drop_unreadable(rows, reading)
    prices.choose_quotes(rows, stack, reading)
    prices.name_sides(rows, reading)
    cleaning.sort(rows)
    crosschecks.check_origins(rows, stack)
    return rows, prices.settle_quotes(rows, stack, reading)


def _day_by_day_if_american(rows: Rows, quotes_in: Callable[[Rows], list[Quotes]]) -> list[Quotes]:
    """Each day then needs its own dividends. European days are quicker read together: this gives none."""
    history: list[Quotes] = []
    refusals: list[ValueError] = []
    for snapshot in rows.snapshots():
        try:
            history += quotes_in(snapshot)
        except ValueError as error:
            refusals.append(error)
        if history and history[0].exercise == "european":
            return []
        if len(refusals) > len(history) + _FEW_DAYS:
            break
    if history and len(refusals) >= len(history):
        raise refusals[0]
    for quotes in history if refusals else []:
        quotes.report += (
            f"\n{len(refusals):,} other dates were left out, the first because {refusals[0]}."
        )
    return history


def _read(stack: layouts.Stack, reading: Reading) -> list[Quotes]:
    typed, market = contracts.typed_rows(stack, reading)
    rows, unit = _arranged(typed, timing := Timing(stack, market, reading))
    if unit == "coin" and not market.name:  # only its prices show which market this is
        market = markets.as_user_says(markets.CRYPTO, reading)
        rows, unit = _arranged(typed, timing := Timing(stack, market, reading))
    rows.cash = stamps.cash_dividends(rows, timing)
    cleaner = cleaning.Cleaner(stack, market, unit)

    def quotes_in(some: Rows) -> list[Quotes]:
        draft = replace(reading, notes=dict(reading.notes))
        cleaned = clocks.on_the_right_clock(some, timing, draft, cleaner.to_vols)
        return report.split_into_quotes(cleaned, market, draft)

    if unit == "price" and rows["snapshot"][0] < rows["snapshot"][-1]:
        return _day_by_day_if_american(rows, quotes_in) or quotes_in(rows)
    return quotes_in(rows)


def read_quotes(source: Source, **options: Any) -> Quotes:
    """The quotes of one time. The options are those of `read_history`.

    >>> import pandas as pd
    >>> matrix = pd.DataFrame({"tenor": ["1M", "1Y"], "90%": [24.0, 22.0], "110%": [18.0, 19.0]})
    >>> read_quotes(matrix)
    Quotes(4, 30.42 to 365 days)
    """
    first, *later = read_history(source, **options)
    if not later:
        return first
    if later[-1].time == first.time:
        raise ValueError(
            f"the table holds a batch of {len(later) + 1:,} surfaces. Use read_history"
        )
    spelling = "%Y-%m-%d %H:%M:%S" if later[-1].date == [first, *later][-2].date else "%Y-%m-%d"
    start, end = (f"{quotes.time:{spelling}}" for quotes in (first, later[-1]))
    doubt = f"the table holds {len(later) + 1:,} sets of quotes, from {start} to {end}. Use read_history, or"
    raise ValueError(f"{doubt} pass date={end!r}")
