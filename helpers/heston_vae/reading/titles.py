"""What is said around a table: in its title and footer, and in the names of its sheet and file."""

import re
from collections.abc import Iterator

from heston_vae.reading import cells, dates, labels, names
from heston_vae.reading.tables import Row, Table

_STATED = ("spot", "forward", "rate", "dividend", "underlying")
_SPOT = re.compile(
    r"\b(?:last|spot|underlying)(?: price| value)?\W+(\d[\d.,]*\d)(?![-/\d:]| ?%)", re.I
)
_EXPIRY = re.compile(r"\b(expir|maturity|exp\b)", re.I)
_QUOTED = re.compile(r"\b(date|as ?o[fn]|asof|quotes?|close|valuation|snapshot)\b", re.I)
_SAVED = re.compile(r"export|generat|print|download|creat|saved|report", re.I)
_PAIR = re.compile(
    r"(?<![a-z])({0})[-/_ ,]*(?!\1)({0})(?![a-uw-z])".format("|".join(cells.CURRENCIES)), re.I
)


def _keyed(row: Row) -> Iterator[tuple[str, str]]:
    """From "Spot: 100" in one cell, or in two."""
    for cell, following in zip(row, [*row[1:], ""], strict=False):
        key, *value = re.split(r"\s*[:=]\s*", cell[:200], maxsplit=1)
        yield names.recognise(key).role, "".join(value) or following


def _dates_in(line: str) -> Iterator[tuple[str, str]]:
    """Each date with its hour, and the words before it."""
    while found := dates.find_date(line):
        before, after = line[: found.start()], line[found.end() :]
        following = dates.find_date(after)
        own = after[: following.start() if following else 40]
        yield before, found[0] + (own if dates.find_time(own) else "")
        line = after


def stated_around(table: Table) -> dict[str, str]:
    """By role. The date is "stamp", or "saved" if it may only be when the file was written."""
    footer = [row for row in table.sheet.footer() if any(row) and not any(row[1:])]
    rows = [list(filter(None, row)) for row in table.title + footer]
    stated: dict[str, str] = {}
    unlabelled = set()
    for row in rows:
        line = ", ".join(row)
        for role, value in _keyed(row):
            if role in _STATED and value and cells.is_number(value) != (role == "underlying"):
                stated.setdefault(role, value)
            elif role in ("price", "underlying_price") and cells.is_number(value):
                stated.setdefault("spot", value)
        if found := _SPOT.search(line):
            stated.setdefault("spot", found[1])
        if len(row) == 3 and row[0].endswith(")") and all(map(cells.is_number, row[1:])):
            stated.setdefault("spot", row[1])  # Cboe's "SPX (S&P 500 INDEX),2750.79,-16.34"
        for before, date in _dates_in(line):
            if _EXPIRY.search(before):
                stated.setdefault("expiry", date)
            elif _QUOTED.search(before):
                stated.setdefault("stamp", date)
            elif _SAVED.search(before):
                stated.setdefault("saved", date)
            else:
                unlabelled.add(date)
    if len(unlabelled) == 1:
        stated.setdefault("stamp", unlabelled.pop())

    words = [*(cell for row in rows for cell in row), *table.header, table.sheet.name]
    words.append(table.convention)
    stated["words"] = "|".join(re.sub(r"[^\w/%]+|_", " ", text) for text in words).casefold()
    if pair := _PAIR.search(" ".join([*words, table.sheet.file])):
        stated.setdefault("underlying", pair[1] + pair[2])
    if dates.find_date(table.sheet.name) or labels.tenor_days(table.sheet.name):
        stated["sheet"] = table.sheet.name
    for _, date in _dates_in(dates.with_colons(table.sheet.file)):
        stated.setdefault("file", date)
    return stated
