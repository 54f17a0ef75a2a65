"""What an option's symbol says: its root, expiry, type and strike."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from heston_vae.core.checks import Array
from heston_vae.reading import cells
from heston_vae.reading.cells import Cells

_ROOT, _SIDE = r"(?P<root>[A-Z][A-Z.]*\d?)", r"(?P<side>[CP])"
_STRIKE, _YYMMDD = r"(?P<strike>\d+(?:[.D]\d+)?)", r"(?P<expiry>\d{6})"
_OCC = re.compile(rf"(?:O:|[-.^_$])?{_ROOT}[ _]*{_YYMMDD}{_SIDE}{_STRIKE}?(?:-\w+)?")
_SPELLINGS = [
    _OCC,  # SPXW  250418C05000000, or a broker's .SPY250418C500
    *map(
        re.compile,
        (
            # BTC-18APR25-35000-C, BTC-USD-250418-35000-C
            rf"(?:[CP]-)?{_ROOT}(?:[-_]USD\w*)?-(?P<expiry>\d\d?[A-Z]{{3}}\d\d|\d{{6}}|\d{{8}})-{_STRIKE}-{_SIDE}(?:-\w+)?",
            # XYZ|20250418|90.00C, with a W before the type for a weekly
            rf"[$^]?{_ROOT}\|(?P<expiry>\d{{8}})\|{_STRIKE}(?P<weekly>W?){_SIDE}",
            # 13 Dec 125.00 (IBM1327L125-E): the year, the day, and a letter for the month and type
            rf".*\({_ROOT}(?P<year>\d\d)(?P<day>\d\d)(?P<letter>[A-X]){_STRIKE}(?:-\w+)?\)",
            # SPX US 04/18/25 C5000 Index, and SPY 04/18/2025 500.00 C
            rf"{_ROOT}(?: [A-Z]{{1,2}})? (?P<expiry>\d\d?/\d\d?/\d+) {_SIDE}{_STRIKE}(?: \w+)?",
            rf"{_ROOT} (?P<expiry>\d\d?/\d\d?/\d+|\d\d?[A-Z]{{3}}\d\d) {_STRIKE} {_SIDE}(?:ALL|UT)?",
        ),
    ),
]


class Symbol(NamedTuple):
    root: str = ""  # the whole text, if it is not an option's symbol
    expiry: str = ""
    call: float = np.nan
    strike: float = np.nan
    is_us: bool = False


def parse(written: str) -> Symbol:
    text = written.upper()[:100]
    found = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if not found:
        return Symbol(text)
    parts, digits = found.groupdict(), found["strike"] or "nan"
    strike = float(digits.replace("D", ".")) / (1000 if re.fullmatch(r"\d{8}", digits) else 1)
    if "letter" in parts:
        is_put, month = divmod(ord(parts["letter"]) - ord("A"), 12)
        expiry = f"20{parts['year']}-{month + 1}-{parts['day']}"
        return Symbol(parts["root"], expiry, 1.0 - is_put, strike, True)
    expiry = parts["expiry"]
    if "/" in expiry:  # these vendors write the month first, wherever the user is
        month, day, year = map(int, expiry.split("/"))
        expiry = f"{year % 100:02}{month:02}{day:02}"
    expiry = f"20{expiry}" if len(expiry) == 6 and expiry.isdigit() else expiry
    root = parts["root"] + parts.get("weekly", "") * (parts["root"] in ("SPX", "RUT", "VIX"))
    return Symbol(root, expiry, float(parts["side"] == "C"), strike, found.re is _OCC)


class Symbols:
    """A column's symbols, and each row's place among them. Without their strikes, a chain has few."""

    def __init__(self, column: Cells, with_strikes: bool) -> None:
        if not with_strikes and _OCC.fullmatch(str(column[0]).strip().upper()):
            column = pc.ascii_rtrim(column, "0123456789. ")
        self.codes, texts = cells.distinct(column)
        self.found = list(map(parse, texts))
        self.are_options = any(symbol.expiry for symbol in self.found)
        self.are_us = any(symbol.is_us for symbol in self.found)

    def each(self, name: str) -> Array:
        return np.array([getattr(symbol, name) for symbol in self.found])[self.codes]
