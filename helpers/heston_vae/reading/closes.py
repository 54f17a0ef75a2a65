"""A series of closing prices, for the stochastic-volatility model."""

import datetime
import re
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from heston_vae.core import checks
from heston_vae.core.checks import Mask
from heston_vae.reading import cells, dates, names
from heston_vae.reading.arguments import Reading, ask, counted, listed
from heston_vae.reading.cells import Numbers
from heston_vae.reading.dates import Dates
from heston_vae.reading.sources import TOP_ROWS, Sheet, Source, sheets_of
from heston_vae.reading.tables import Row, Table

MAX_CLOSES = 2_000_000
# As in names.py, the first that is present wins.
_CLOSES = [
    *("adjclose", "adjustedclose", "closeadj", "adjusted", "close", "closing", "last", "latest"),
    *(
        "settle",
        "settlement",
        "schluss",
        "schlusskurs",
        "clôture",
        "cierre",
        "fechamento",
        "price",
        "value",
    ),
]
_NEVER_CLOSES = {
    "open",
    "high",
    "low",
    "volume",
    "change",
    "return",
    "dividend",
    "split",
    "prev",
    "previous",
}
_JUMP = 0.4  # in a log return: more likely a split or a typo than a market


def _is_dated(text: str) -> bool:
    is_count = re.fullmatch(r"[2-6]\d{4}(\.0)?|\d{9,19}", text)  # Excel's days, or Unix time
    return bool(is_count or dates.find_date(text) or dates.is_month(text))


def _is_data(row: Row) -> bool:
    """A date that fills its cell, not one in a title; and a number, or a mark for none."""
    dated = [text for text in row if _is_dated(text) and len(re.findall(r"[^\W\d]{3,}", text)) < 4]
    return bool(dated) and any(cells.is_number(text) for text in row if text is not dated[0])


def _find_table(sheet: Sheet) -> Table | None:
    """The header is the row above the dates, or yfinance's three: Price, Ticker and Date."""
    top = sheet.top
    first = next(
        (n for n in range(len(top)) if _is_data(top[n]) and any(map(_is_data, top[n + 1 : n + 9]))),
        None,
    )
    if first is None:
        return None
    filled = [n for n in range(first) if any(top[n]) and not any(map(_is_dated, top[n]))]
    names_a_close = (
        n for n in filled[-3:] if min(map(_rank, top[n])) < len(_CLOSES) and all(top[n][1:3])
    )
    start = next(names_a_close, filled[-1] if filled else None)
    if start is None or sum(map(bool, top[start])) + 1 < min(sum(map(bool, top[first])), 3):
        header = [f"column {n + 1}" if cell else "" for n, cell in enumerate(top[first])]
        return Table(sheet, header, 0, first)
    if start and (sheet.is_frame or top[start - 1][0] == "Ticker") and all(top[start - 1][1:]):
        start -= 1
    levels = zip(*top[start : filled[-1] + 1], strict=True)
    header = [" ".join(filter(None, parts)).removeprefix("Price Ticker ") for parts in levels]
    numbered = (
        f"{name} {n + 1}" if name and header.count(name) > 1 else name
        for n, name in enumerate(header)
    )
    return Table(sheet, list(numbered), 0, filled[-1] + 1)


def _named_places(role: str, header: Row, reading: Reading) -> list[int]:
    """By the whole name, or by one of its words."""
    if (name := (reading.columns or {}).get(role)) is None:
        return []
    by_word = [n for n, text in enumerate(header) if str(name).lower() in text.lower().split()]
    if places := names.places_of(str(name).strip(), header) or by_word:
        return places
    raise ValueError(
        f"columns names {name!r}, but the table has {listed(filter(None, header), 60)}"
    )


def _rank(name: str) -> int:
    """Of a name such as "Close", "4. close", "SPY.Adjusted" or "Close SPY". An unknown one may still do."""
    words = re.findall(r"[^\W\d_]+", name.casefold())[:3]
    if _NEVER_CLOSES & set(words):
        return len(_CLOSES) + 1
    spans = (
        "".join(words[start : start + length]) for start in range(len(words)) for length in (1, 2)
    )
    known = (
        _CLOSES.index(span)
        for span in spans
        for span in {span, span.removesuffix("price")}
        if span in _CLOSES
    )
    return min(known, default=len(_CLOSES))


def _places(table: Table, reading: Reading) -> tuple[int, int]:
    """Of the dates and of the closes."""
    header, sample = table.header, table.sheet.top[table.first_row :]

    def those_with(test: Callable[[str], bool]) -> list[int]:
        columns = (
            [text for text in column if not cells.is_blank(text)]
            for column in zip(*sample, strict=True)
        )
        return [n for n, texts in enumerate(columns) if 2 * sum(map(test, texts)) > len(texts)]

    numeric = those_with(cells.is_number)
    is_unnamed = [names.recognise(name).role not in ("date", "time") for name in header]
    dated = sorted(those_with(_is_dated), key=lambda n: (is_unnamed[n], n in numeric))
    dated = _named_places("date", header, reading) or dated
    numeric = [n for n in numeric if header[n] and n not in dated[:1]]
    best = min((_rank(header[n]) for n in numeric), default=0)
    closes = [n for n in numeric if _rank(header[n]) == best <= len(_CLOSES)]
    closes = _named_places("close", header, reading) or closes
    of_underlying = [
        n for n in closes if str(reading.underlying).lower() in header[n].lower().split()
    ]
    closes = of_underlying or closes
    if dated and len(closes) == 1:
        return dated[0], closes[0]
    answers = [f"columns={ {'close': header[n]} }" for n in (closes or numeric)[:8] if dated]
    doubt = f"the table needs a column of dates and one of closes, and has {listed(filter(None, header), 30)}"
    raise ask(doubt, *answers or ["columns={'date': ..., 'close': ...}"])


def _of_one_underlying(table: Table, reading: Reading) -> Mask | bool:
    roles = [names.recognise(name).role for name in table.header]
    place = next((roles.index(role) for role in ("underlying", "symbol") if role in roles), None)
    codes, texts = cells.distinct(table.column(place)) if place is not None else (0, [])
    if len(choices := sorted(filter(None, texts))) < 2:
        return True
    is_wanted = np.array([text.upper() == str(reading.underlying).upper() for text in texts])
    if not is_wanted.any():
        doubt = f"the table must hold one underlying, and has {listed(choices, 20)}"
        raise ask(doubt, *(f"underlying={name!r}" for name in choices[:3]))
    return is_wanted[codes]


def _closes_by_day(table: Table, reading: Reading) -> pd.Series:
    """NaN for a date or a close that cannot be read."""
    table.check_width()
    date, close = _places(table, reading)
    reading.note(
        f"Dates are read from {table.header[date]!r}, and closes from {table.header[close]!r}."
    )
    codes, texts = cells.distinct(table.column(date))
    written = cells.as_cells(dates.first_of_month(t) if dates.is_month(t) else t for t in texts)
    days = Dates([written], reading, last_year=datetime.date.today().year)(written).day[codes]
    prices = table.column(close)
    values = Numbers([prices], reading)(prices)
    is_a_row = np.array(texts, bool)[codes] | np.isfinite(values)
    return pd.Series(values, days)[is_a_row & _of_one_underlying(table, reading)]


def _cleaned(closes: pd.Series) -> tuple[pd.Series, dict[str, int]]:
    if (closes < 0).mean() > 0.05:
        raise ValueError(f"closes must be positive, got {closes.min():g}: these may be returns")
    dated = closes[closes.index.notna()]
    steps, weekends = np.sign(np.diff(dated.index)), np.mean(dated.index % 7 // 2 == 1)
    if len(dated) > 40 and abs(steps.mean()) < 0.9 and 0.03 < weekends < 0.2:
        raise ValueError(
            "the dates must be in one spelling, but they are out of order and some fall on weekends: "
            "a spreadsheet may have swapped days and months"
        )
    known = dated[dated > 0].sort_index(kind="stable")
    repeated = known.index.duplicated()
    if (clash := repeated & (known.diff() != 0)).any():
        date = dates.as_date(known.index[clash][0])
        raise ValueError(f"the table must have one close for each date, got several on {date}")
    counts = {
        "no date": len(closes) - len(dated),
        "no close": len(dated) - len(known),
        "duplicate": repeated.sum(),
    }
    return known[~repeated], {reason: int(count) for reason, count in counts.items() if count}


def read_closes(
    source: Source,
    units: Mapping[str, str] | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    underlying: str | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> pd.Series:
    """Closes by date, oldest first, from a file, a DataFrame or a Series. Adjusted closes are preferred.

    `columns` names the "date" or the "close"; the other arguments are those of `read_history`.
    `closes.attrs["dropped"]` counts the rows left out, and `closes.attrs["report"]` says what was read.
    """
    reading = Reading(
        units=units,
        columns=columns,
        underlying=underlying,
        sheet=sheet,
        separator=separator,
        encoding=encoding,
    )
    pairs = ((a, b) if a in ("date", "close") else (b, a) for a, b in (columns or {}).items())
    reading.columns = {
        checks.one_of("a role in columns", role, ("date", "close")): name for role, name in pairs
    }
    if isinstance(source, pd.Series):
        source = source.rename("close")
    tables = list(filter(None, map(_find_table, sheets_of(source, reading))))
    if not tables:
        raise ValueError(
            f"the table must have two rows with a date and a close in its first {TOP_ROWS}, "
            "with each date in one cell, such as 2025-03-04"
        )
    sheets = [
        table.sheet.name
        for table in tables
        if table.sheet.name and table.sheet.file == tables[0].sheet.file
    ]
    if len(sheets) > 1:
        doubt = f"the sheets {listed(sheets)} all hold dates and prices"
        raise ask(doubt, *(f"sheet={name!r}" for name in sheets[:3]))

    closes, dropped = _cleaned(pd.concat([_closes_by_day(table, reading) for table in tables]))
    checks.whole(f"the number of closes ({counted(dropped)} left out)", len(closes), 2, MAX_CLOSES)
    closes.index = pd.DatetimeIndex(pd.to_datetime(closes.index, unit="D"), name="date").as_unit(
        "s"
    )
    moves = np.log(closes).diff().abs()
    if moves.max() > _JUMP:
        factor, date = np.exp(moves.max()), moves.idxmax().date()
        reading.note(
            f"The close changes by a factor of {factor:.3g} on {date}: check for a split or a typo."
        )
    start, end = closes.index[[0, -1]].date
    reading.note(
        f"Kept: {len(closes):,} closes, from {start} to {end}. Left out: {counted(dropped)}."
    )
    closes.attrs = {"dropped": dropped, "report": "\n".join(reading.notes)}
    return closes.rename("close")
