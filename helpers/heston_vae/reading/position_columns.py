"""Which column of a book's table holds what."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from heston_vae.core import checks
from heston_vae.reading import names
from heston_vae.reading.arguments import Reading, ask, listed
from heston_vae.reading.cells import Cells
from heston_vae.reading.sources import Sheet
from heston_vae.reading.tables import Row, Table

# As in names.py, the first that is present wins.
_SPELLINGS = {
    "quantity": "quantity qty position pos netposition netqty contracts lots size units amount",
    "multiplier": "multiplier mult contractmultiplier contractsize lotsize pointvalue",
    "direction": "direction buysell longshort action bs ls",
    "barrier": "barrier barrierlevel knockout knockin",
}
_SHARED = ("strike", "expiry", *names.DAYS_IN, "type", "symbol", "underlying", "exercise")
ROLES = (*_SPELLINGS, *_SHARED)
_DIRECTIONS = {1.0: "b|buy|bought|bto|l|long|held", -1.0: "s|sell|sold|sto|short|written|write"}


class Columns(NamedTuple):
    by_role: dict[str, Cells]
    unused: dict[str, Cells]
    is_typed: bool  # in a file, and not in a program


def direction_in(text: str) -> float:
    """1 or -1, from "Buy", "Sell to Open" or "Short Put"."""
    word = text.lower().partition(" ")[0]
    return next((sign for sign, words in _DIRECTIONS.items() if re.fullmatch(words, word)), np.nan)


def _holds_directions(words: list[str]) -> bool:
    is_one = (
        np.isfinite(direction_in(word)) and not re.search("call|put", word, re.I) for word in words
    )
    return bool(words) and all(is_one)


def _places(header: Row, sample: list[Row], given: Mapping[str, str | None]) -> dict[str, int]:
    """A column of buys and sells is known by those words, whatever its name."""
    simple = [names.simplified(re.sub(r"\(.*\)", "", name)) for name in header]
    columns, places = [names.recognise(name[:200]) for name in header], {}
    for place, name in enumerate(simple):
        is_ticker = columns[place].role in ("symbol", "underlying")
        if not is_ticker and _holds_directions([row[place] for row in sample if row[place]]):
            places["direction"], columns[place], simple[place] = place, names.Column(), ""
        elif name in ("call", "iscall"):
            columns[place] = names.Column("type", names.GIVEN)
    places |= {role: n for role, n in names.best_places(header, columns).items() if role in _SHARED}
    for role, spellings in _SPELLINGS.items():
        if found := [simple.index(name) for name in spellings.split() if name in simple]:
            places.setdefault(role, found[0])
    for role, named in given.items():
        places.pop(checks.one_of("a role in columns", role, ROLES), None)
        if found := names.places_of(named, header) if named else []:
            places = {other: n for other, n in places.items() if n != found[0]} | {role: found[0]}
    return places


def columns_of(sheet: Sheet, reading: Reading) -> Columns | None:
    given = reading.columns or {}
    for number, header in enumerate(sheet.top):
        places = _places(header, sheet.top[number + 1 :], given)
        if not ("quantity" in places and places.keys() & {"strike", "symbol", "type"}):
            continue
        table = Table(sheet, header, number, number + 1)
        table.check_width()
        for name in filter(None, given.values()):
            if not names.places_of(name, header):
                raise ValueError(f"columns names {name!r}, but the table has {listed(header, 30)}")
        unused = {f"{name} ": n for n, name in enumerate(header) if n not in places.values()}
        if (
            shorts := [name for name in unused if "short" in name.lower()]
        ) and "quantity" not in given:
            doubt = (
                f"the column {shorts[0].strip()!r} may hold positions too; put all in one column"
            )
            raise ask(
                f"{doubt}. If it does not", f"columns={ {'quantity': header[places['quantity']]} }"
            )
        read = ", ".join(f"{header[n]!r} as {role}" for role, n in places.items())
        passed_over = listed(filter(None, map(str.strip, unused)), 30) or "none"
        reading.note(f"Columns were read: {read}. Not used: {passed_over}.")
        used, others = (
            {key: table.column(n) for key, n in one.items()} for one in (places, unused)
        )
        return Columns(used, others, is_typed=bool(sheet.file) or not sheet.is_frame)
    return None
