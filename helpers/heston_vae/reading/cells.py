"""Columns of text, and the numbers in them as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heston_vae.core.checks import Array, Indices, Mask
from heston_vae.reading.arguments import Reading

type Cells = Any  # a pyarrow array of strings, in which a blank is "" or null
# In the order in which one of a pair is chosen to pay an FX option's premium.
CURRENCIES = [
    "USD",
    "EUR",
    "GBP",
    "AUD",
    "NZD",
    "CAD",
    "CHF",
    "NOK",
    "SEK",
    "DKK",
    "CZK",
    "PLN",
    "HUF",
    "TRY",
    "MXN",
    "ZAR",
    "BRL",
    "RUB",
    "ILS",
    "SGD",
    "HKD",
    "CNH",
    "CNY",
    "TWD",
    "KRW",
    "INR",
    "THB",
    "JPY",
    "XAU",
    "XAG",
]
_MONEY = rf"(?:[a-z]{{0,2}}\$|[¢£¥€₹₩₽₺₿円元원]|{'|'.join(CURRENCIES)}|usdt|usdc|btc|eth|rmb|kr|zł|rs|fr)\.?"
_DRESSING = re.compile(
    rf"^([-+]?)\s*{_MONEY}|{_MONEY}$|[\s'’](?=\d{{3}}(?!\d))|\s+(?=%)|(?<=\d)s$", re.I
)
_NUMBER = re.compile(
    r"[-+]?(\d+[.,]?\d*|[.,]\d+|\d{1,3}(,\d{2,3})*,\d{3}(\.\d*)?|\d{1,3}(\.\d{3})+(,\d*)?)"
    r"(e[-+]?\d{1,3})?%*",
    re.I | re.A,
)
_DOUBTFUL = r"[-+]?[1-9]\d{0,2}[.,]\d{3}%*"
_BLANK = re.compile(r"[-–—.?*\s]*|#?n/?a!?.*|nan|nat|<na>|null|none|nil|#\w+(/0)?[!?]", re.I)


def as_cells(texts: Iterable[str]) -> Cells:
    return pa.array(list(texts), pa.string())


def distinct(cells: Cells) -> tuple[Indices, list[str]]:
    """Each cell's place in a list of the texts. Cells repeat a lot, so each text is read once."""
    coded = cells.fill_null("").dictionary_encode()
    texts = coded.dictionary.to_pylist()
    return coded.indices.to_numpy(), [unicodedata.normalize("NFKC", text).strip() for text in texts]


def read_each(cells: Cells, read: Callable[[str], Any], dtype: type = float) -> Array:
    codes, texts = distinct(cells)
    return np.array([read(text) for text in texts], dtype)[codes]


def is_blank(text: str) -> bool:
    return bool(_BLANK.fullmatch(text))


def _bare(text: str) -> str:
    """Without a currency, spaces between thousands, or the "s" that marks a settlement price."""
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    if text[:1] == "(" and text[-1:] == ")":
        text = f"-{text[1:-1]}"
    return _DRESSING.sub(lambda found: found[1] or "", text).replace("- ", "-").strip()


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(_bare(text)))


def has_percent_sign(cells: Cells) -> Mask:
    return pc.ends_with(pc.utf8_rtrim_whitespace(cells), "%").fill_null(False).to_numpy(False)


def _own_mark(number: str) -> str:
    """The last mark is the decimal one, unless it is repeated, as in 1,234,567."""
    marks = re.findall("[.,]", number)
    if not marks:
        return ""
    return "comma" if (marks[-1] == ",") == (marks.count(marks[-1]) == 1) else "point"


def plain_floats(cells: Cells) -> Array | None:
    """At Arrow's speed, if all are blank or written as Python writes them."""
    with suppress(pa.ArrowInvalid):
        cells = pc.ascii_trim(cells, " %")
        values = pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64()).to_numpy(False)
        return np.where(np.isinf(values), np.nan, values)
    return None


class Numbers:
    """Reads one table's numbers. Its decimal mark holds throughout."""

    def __init__(self, columns: Iterable[Cells], reading: Reading) -> None:
        self._columns, self._reading = list(columns), reading

    @cached_property
    def _decimal_mark(self) -> str:
        """For numbers such as 4,355: the mark that the table's other numbers show to be decimal."""
        if said := self._reading.said("decimal"):
            return said
        has_commas = any(b"," in bytes(cells.buffers()[2] or b"") for cells in self._columns)
        if not has_commas and not self._points_may_separate_thousands():
            return "point"
        texts = (_bare(text) for cells in self._columns for text in distinct(cells)[1])
        numbers = list(filter(_NUMBER.fullmatch, texts))
        doubtful = set(filter(re.compile(_DOUBTFUL).fullmatch, numbers))
        shown = {_own_mark(number) for number in numbers if number not in doubtful} - {""}
        if not doubtful or len(shown) == 2:
            return "either"
        doubt = f"in {min(doubtful)!r}, the mark could be decimal or separate thousands"
        return self._reading.settle("decimal", shown.pop() if shown else None, doubt)

    def _points_may_separate_thousands(self) -> bool:
        """As in 850 and 9.347 and 114.000, and never 9.35."""

        def count(cells: Cells, pattern: str) -> int:
            return pc.sum(pc.match_substring_regex(cells, pattern)).as_py() or 0

        grouped, samples = r"^[1-9]\d{0,2}(\.\d{3})+$", [cells[:2000] for cells in self._columns]
        if any(count(cells, r"\d\.\d") > count(cells, grouped) for cells in samples):
            return False
        return any(count(cells, grouped) > 2 and count(cells, r"^\d{3}$") for cells in samples)

    def including(self, cells: Cells) -> "Numbers":
        return Numbers([*self._columns, cells], self._reading)

    def one(self, text: str) -> float:
        text = _bare(text)
        if not _NUMBER.fullmatch(text):
            return np.nan
        doubtful = re.fullmatch(_DOUBTFUL, text) and self._decimal_mark != "either"
        mark = self._decimal_mark if doubtful else _own_mark(text)
        text = text.replace(".", "").replace(",", ".") if mark == "comma" else text.replace(",", "")
        value = float(text.rstrip("%"))
        return value if np.isfinite(value) else np.nan

    def __call__(self, cells: Cells) -> Array:
        """As written, whatever their percent signs. NaN where a cell holds no finite number."""
        values = None if self._decimal_mark == "comma" else plain_floats(cells)
        return read_each(cells, self.one) if values is None else values
