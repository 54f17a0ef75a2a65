"""Numbers, dates and tenors, as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heston_vae.core import checks
from heston_vae.core.checks import Array, Indices

Cells: TypeAlias = pd.Series | list[Any]
UNITS = {
    "vol": ("decimal", "percent"),
    "strike": ("strike", "moneyness", "log_moneyness", "delta"),
    "maturity": ("days", "years"),
    "quotes": ("price", "vol"),
    "dates": ("day first", "month first"),
    "decimal": ("point", "comma"),
}
_TENOR = re.compile(
    r"(\d+(?:[.,]\d+)?)\s*(?:(d)(?:ays?)?|(w)(?:k|eeks?)?|(m)(?:o|ths?|onths?)?|(y)(?:rs?|ears?)?)",
    re.I,
)
_NUMBER = re.compile(
    r"[-+]?(\d+[.,]?\d*|[.,]\d+|\d{1,3}(,\d{3})+(\.\d*)?|\d{1,3}(\.\d{3})+(,\d*)?)(e[-+]?\d\d?)?%?",
    re.I,
)
_DOUBTFUL = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}%?")
_TENOR_DAYS = (1, 7, 365 / 12, 365)
_NUMERIC_DATE = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d{2})\b")
_DATE = re.compile(
    r"\d{4}[-/.]\d{1,2}[-/.]\d|(19|20)\d{6}(\.0)?$|.*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d",
    re.I,
)
_EXCEL_DAYS, _EXCEL_EPOCH = (30_000, 70_000), pd.Timestamp("1899-12-30")


class Units:
    """What the user has said about a file, where the file alone leaves a doubt."""

    def __init__(self, units: Mapping[str, str] | None) -> None:
        self.given = dict(units or {})
        for key, value in self.given.items():
            checks.one_of(f"units[{key!r}]", value, UNITS[checks.one_of("units' key", key, UNITS)])

    def settle(self, key: str, evidence: str | None, doubt: str) -> str:
        """The user's word, else what the file shows, else a refusal that names the doubt."""
        if answer := self.given.get(key, evidence):
            return answer
        options = " or ".join(f"units={{{key!r}: {option!r}}}" for option in UNITS[key])
        raise ValueError(f"{doubt}: pass {options}")


def _distinct(cells: Cells) -> tuple[Indices, list[str]]:
    """Cells repeat a lot, so each text is read once. Code -1, a blank, is the last text."""
    codes, values = pd.factorize(pd.Series(cells, dtype=object))
    return codes, [*(unicodedata.normalize("NFKC", str(value)).strip() for value in values), ""]


def _bare(text: str) -> str:
    return re.sub(r"[\s'’$€£]", "", unicodedata.normalize("NFKC", text)).replace("−", "-")


def _own_mark(number: str) -> str:
    """The last mark is the decimal one, unless it is repeated, as in 1,234,567."""
    marks = re.findall("[.,]", number)
    if not marks:
        return ""
    return "comma" if (marks[-1] == ",") == (marks.count(marks[-1]) == 1) else "point"


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(_bare(text)))


def is_tenor(text: str) -> bool:
    return bool(_TENOR.fullmatch(text))


def is_date(text: str) -> bool:
    return bool(_DATE.match(text) or _NUMERIC_DATE.match(text))


class Reader:
    """Reads one table's cells. Its decimal mark and its order of day and month hold throughout."""

    def __init__(self, numeric: Iterable[Cells], dated: Iterable[Cells], units: Units) -> None:
        self.units = units
        self._numeric, self._dated = list(numeric), list(dated)

    @cached_property
    def _decimal_mark(self) -> str:
        """For numbers such as 4,355: the mark that the table's other numbers show to be decimal."""
        text = "\n".join("\n".join(_distinct(cells)[1]) for cells in self._numeric)
        if not re.search(r"\d,\d", text):
            return self.units.given.get("decimal", "point")
        numbers = [found for found in map(_bare, text.splitlines()) if _NUMBER.fullmatch(found)]
        doubtful = [found for found in numbers if _DOUBTFUL.fullmatch(found)]
        shown = {_own_mark(found) for found in numbers if not _DOUBTFUL.fullmatch(found)} - {""}
        if not doubtful or len(shown) == 2:
            return "either"
        doubt = f"in {doubtful[0]!r}, the mark could be decimal or separate thousands"
        return self.units.settle("decimal", shown.pop() if shown else None, doubt)

    def _number(self, cell: str) -> float:
        text = _bare(cell)
        if not _NUMBER.fullmatch(text):
            return np.nan
        doubtful = _DOUBTFUL.fullmatch(text) and self._decimal_mark != "either"
        mark = self._decimal_mark if doubtful else _own_mark(text)
        text = text.replace(".", "").replace(",", ".") if mark == "comma" else text.replace(",", "")
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)

    def numbers(self, cells: Cells) -> Array:
        """NaN where a cell holds no finite number. A percent sign divides by 100."""
        if self._decimal_mark == "point":
            with suppress(TypeError, ValueError):
                values = np.array(cells, dtype=float)
                return np.where(np.isinf(values), np.nan, values)
        codes, texts = _distinct(cells)
        return np.array([self._number(text) for text in texts])[codes]

    @cached_property
    def _day_first(self) -> bool:
        found = [_NUMERIC_DATE.match(text) for cells in self._dated for text in _distinct(cells)[1]]
        parts = [(int(match[1]), match[2], int(match[3])) for match in found if match]
        orders = {"day first" for first, mark, _ in parts if first > 12 or mark == "."}
        orders |= {"month first" for *_, second in parts if second > 12}
        doubt = f"the date {next(filter(None, found))[0]!r} could have its day or its month first"
        return (
            self.units.settle("dates", orders.pop() if len(orders) == 1 else None, doubt)
            == "day first"
        )

    def _date(self, text: str) -> pd.Timestamp:
        if text.removesuffix(".0").isdigit() and _EXCEL_DAYS[0] < float(text) < _EXCEL_DAYS[1]:
            return _EXCEL_EPOCH + pd.Timedelta(days=float(text))
        if match := _NUMERIC_DATE.match(text):
            first, second, year = int(match[1]), int(match[3]), int(match[4])
            day, month = (first, second) if first == second or self._day_first else (second, first)
            text = f"{year if year > 99 else 1970 + (year - 70) % 100}-{month:02}-{day:02}"
        try:
            return (
                pd.Timestamp(pd.Timestamp(text.removesuffix(".0")).date())
                if is_date(text)
                else pd.NaT
            )
        except ValueError:
            return pd.NaT

    def dates(self, cells: Cells) -> NDArray[np.datetime64]:
        """NaT where a cell holds no date."""
        codes, texts = _distinct(cells)
        return pd.DatetimeIndex([self._date(text) for text in texts]).as_unit("s").to_numpy()[codes]

    def tenors(self, cells: Cells, unit: str | None = None) -> Array:
        """Days, from texts such as "3M" or from numbers of days or years."""
        if pd.api.types.infer_dtype(cells) in ("timedelta", "timedelta64"):
            return checks.duration("the maturities", pd.to_timedelta(cells))
        codes, texts = _distinct(cells)
        matches = [_TENOR.fullmatch(text) for text in texts]
        if any(matches):
            days = [
                float(m[1].replace(",", ".")) * _TENOR_DAYS[(m.lastindex or 0) - 2] if m else np.nan
                for m in matches
            ]
            return np.array(days)[codes]
        values = self.numbers(cells)
        known = values[np.isfinite(values)]
        if known.size and not unit:
            unit = (
                "days"
                if known.max() > 30
                else "years"
                if (known % 1).any() and known.min() < 1
                else None
            )
            unit = self.units.settle(
                "maturity", unit, f"the maturity {known.max():g} could be days or years"
            )
        return values * (365.0 if unit == "years" else 1.0)


def has_percent_sign(cells: Cells) -> bool:
    return "%" in str(next(iter(pd.Series(cells).dropna()), ""))
