"""Dates, hours and time zones, as people and spreadsheets write them."""

import datetime
import re
import zoneinfo
from collections.abc import Iterable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.reading.arguments import UNITS, Reading, ask
from heston_vae.reading.cells import Cells, distinct

EPOCH = datetime.datetime(1970, 1, 1)
_EXCEL_EPOCH, _EXCEL_DAYS = datetime.datetime(1899, 12, 30), (20_000, 70_000)
_LANGUAGES = [
    "de",
    "fr",
    "es",
    "it",
    "pt",
    "nl",
    "sv",
    "da",
    "nb",
    "pl",
    "cs",
    "tr",
    "ru",
    "hu",
    "ro",
]
_ENGLISH = "january february march april may june july august september october november december"
_ZONES = {
    "America/New_York": "et est edt eastern ny",
    "America/Chicago": "ct cst cdt central",
    "America/Denver": "mt mst mdt",
    "America/Los_Angeles": "pt pst pdt pacific",
    "America/Sao_Paulo": "brt",
    "UTC": "utc gmt z",
    "Europe/London": "bst",
    "Europe/Berlin": "cet cest mez mesz",
    "Europe/Athens": "eet eest",
    "Europe/Moscow": "msk",
    "Asia/Kolkata": "ist",
    "Asia/Hong_Kong": "hkt sgt",
    "Asia/Tokyo": "jst kst",
    "Australia/Sydney": "aest aedt",
}
_ZONE_OF = {short: name for name, shorts in _ZONES.items() for short in shorts.split()}

_MONTH, _GAP = r"(?P<month>[^\W\d_]{3,12})", r"(?:[-/.,\s]|\bde\b){0,5}"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?", r"(?P<year>\d{4}|'?\d\d(?!:))(?!\d)"
_SPELLINGS = [
    re.compile(rf"(?<!\d){pattern}", re.I | re.U)
    for pattern in (
        r"(?P<year>\d{4})[-/._年년] ?(?P<month>\d\d?)[-/._月월] ?(?P<day>\d\d?)(?!\d)[日일]?",
        rf"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)(?P=mark) ?{_YEAR}",
        r"(?<!\d[.,])(?P<year>(19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(\.0)?(?!\d)",
        rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ](?P<day>\d\d?)(?![\d:])",
        rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
        rf"\b{_MONTH}{_GAP}{_DAY}[-/.,\s']{{1,3}}{_YEAR}",
    )
]
_FIGURES = ("first", "second", "year")
_TIME = re.compile(
    r"(?<![\d:+])(?P<hour>\d\d?)(?:[:h](?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?|(?= ?[ap]m\b))"
    r"\s*(?P<half>[ap]\.? ?m\b\.?)?\s*(?:uhr\s*)?\(?(?P<zone>(?:gmt|utc)? ?[-+−]\d[\d:]*|[a-z][a-z_/]*)?",
    re.I,
)
_MONTH_ONLY = re.compile(rf"{_MONTH}[-/. ']*(?P<year>\d{{4}}|\d\d)|(19|20)\d\d[-/]?(0\d|1[012])")


class Time(NamedTuple):
    hour: float
    zone: datetime.tzinfo | None
    is_typed: bool  # by a person, who leaves out the seconds


@cache
def _foreign_months() -> dict[str, int]:
    from babel.dates import get_month_names

    return {"mrz": 3} | {
        name.rstrip(".").casefold(): number
        for language in reversed(_LANGUAGES)
        for width in ("abbreviated", "wide")
        for context in ("format", "stand-alone")
        for number, name in get_month_names(width, context, language).items()
    }


@cache
def _month_number(word: str) -> int | None:
    if word.isdigit():
        return int(word)
    word = word.casefold()
    english = (n for n, name in enumerate(_ENGLISH.split(), 1) if name.startswith(word))
    return next(english, None) or _foreign_months().get(word)


def zone_named(text: str) -> datetime.tzinfo | None:
    """From "ET", "GMT+1", "-05:00" or "Europe/London"."""
    if offset := re.fullmatch(r"(?:gmt|utc)? ?([-+−])([01]?\d):?([0-5]\d)?", text, re.I):
        span = datetime.timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return datetime.timezone(span if offset[1] == "+" else -span)
    name = _ZONE_OF.get(text.lower()) or ("/" in text and _zones_by_name().get(text.lower()))
    return zoneinfo.ZoneInfo(name) if name else None


@cache
def _zones_by_name() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones()}


def with_colons(text: str) -> str:
    """20250304T100000 and 2025-03-04_1000, as dates with their hours."""
    date = r"((?:19|20)\d\d-?(?:0\d|1[012])-?[0-3]\d)"
    found = re.search(rf"(?<![\d.]){date}[T_ -]?([01]\d|2[0-3])([0-5]\d)([0-5]\d)?(?![\d:])", text)
    return text.replace(found[0], "{} {}:{}:{} ".format(*found.groups("00"))) if found else text


def find_time(text: str) -> Time | None:
    if not (found := _TIME.search(text)) or int(found["hour"]) > 23:
        return None
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"][0] in "pP")
    hour_of_day = hour + int(found["minute"] or 0) / 60 + int(found["second"] or 0) / 3600
    zone = zone_named(found["zone"] or "")
    if not zone and re.fullmatch("[A-Z]{2,3}T", found["zone"] or ""):
        raise ValueError(f"the time zone in {text!r:.80} must be a usual one, or an offset: +01:00")
    return Time(hour_of_day, zone, not found["second"])


def find_date(text: str) -> re.Match[str] | None:
    for spelling in _SPELLINGS:
        for found in spelling.finditer(text[:200]):
            if "month" not in spelling.groupindex or _month_number(found["month"]):
                return found
    return None


def is_month(text: str) -> bool:
    found = _MONTH_ONLY.fullmatch(text)
    return bool(found and (not found["month"] or _month_number(found["month"])))


def first_of_month(text: str) -> str:
    return re.sub(r"^(\d{4})\D?(\d\d)$", r"\1-\2-01", text) if text[:1].isdigit() else f"1 {text}"


def _from_count(text: str) -> tuple[datetime.datetime, datetime.tzinfo | None] | None:
    """Excel's days, or seconds to nanoseconds since 1970."""
    if not re.fullmatch(r"\d{5}([.,]\d+)?|\d{9,19}(\.\d+)?|\d\.\d+e\+(09|1\d)", text, re.A):
        return None
    count = float(text.replace(",", "."))
    if count < 1e8:
        moment = _EXCEL_EPOCH + datetime.timedelta(seconds=round(86_400 * count))
        return (moment, None) if _EXCEL_DAYS[0] < count < _EXCEL_DAYS[1] else None
    while count > 1e10:
        count /= 1000
    return EPOCH + datetime.timedelta(seconds=int(count)), datetime.UTC


class Moments(NamedTuple):
    """On a market's wall clock. NaN where a cell has no date, or no hour."""

    day: Array  # since 1970
    hour: Array
    zones: set[datetime.tzinfo]  # those that the cells state


class Dates:
    """Reads one table's dates. Its order of day and month holds throughout.

    A year of two digits is the latest such year up to `last_year`.
    """

    def __init__(self, columns: Iterable[Cells], reading: Reading, last_year: int = 2069) -> None:
        self._columns, self._reading, self._last_year = list(columns), reading, last_year

    @cached_property
    def _order_shown(self) -> str | None:
        texts = (text for cells in self._columns for text in distinct(cells)[1])
        found = [date for date in map(find_date, texts) if date and "first" in date.groupdict()]
        return self._order_of(found) if found else None

    def _order_of(self, found: list[re.Match[str]]) -> str | None:
        firsts, seconds, lasts = (
            {int(date[part].lstrip("'")) for date in found} for part in _FIGURES
        )
        if max(seconds) <= 12 and 0 < min(lasts) <= max(lasts) <= 31 and len(lasts) > len(firsts):
            return None  # 24/01/02, 24/01/03: what varies is more likely the day
        orders = {
            order
            for order, days in (("day first", firsts), ("month first", seconds))
            if max(days) > 12
        }
        given = find_date(str(self._reading.date))
        if not orders and given and "day" in given.groupdict():  # `date=` spells one of them out
            day, month = int(given["day"]), _month_number(given["month"])
            written = {(int(date["first"]), int(date["second"])) for date in found}
            readings = {"day first": (day, month), "month first": (month, day)}
            orders = {order for order, pair in readings.items() if pair in written and day != month}
        orders = orders or {"day first" for date in found if date["mark"] == "."}
        return orders.pop() if len(orders) == 1 else None

    def _midnight(self, found: re.Match[str]) -> datetime.datetime | None:
        if "first" in found.groupdict():
            day, month, year = (found[part] for part in _FIGURES)
            if int(day) != int(month) or (
                len(year) == 2 and (self._order_shown or self._reading.said("dates"))
            ):
                doubt = f"the date {found[0]!r} could have its day or its month first"
                orders = UNITS["dates"][: 3 if len(year) == 2 else 2]
                shown = self._order_shown or (self._order_of([found]) if len(year) == 4 else None)
                order = self._reading.settle("dates", shown, doubt, orders)
                self._reading.note(f"Dates in figures have their {order}.")
                day, month, year = {
                    "month first": (month, day, year),
                    "year first": (year, month, day),
                }.get(order, (day, month, year))
        else:
            day, month, year = found["day"], found["month"], found["year"]
        number = int(year.lstrip("'"))
        number = number if number > 99 else self._last_year - (self._last_year - number) % 100
        try:
            return datetime.datetime(number, _month_number(month) or 0, int(day))
        except ValueError:
            return None

    def _written(self, text: str) -> tuple[datetime.datetime | None, Time | None]:
        text = with_colons(text)
        if counted := _from_count(text):
            midnight = counted[0].replace(hour=0, minute=0, second=0)
            if counted == (midnight, None):  # a spreadsheet's whole day
                return midnight, None
            return midnight, Time(
                (counted[0] - midnight).seconds / 3600, counted[1], is_typed=False
            )
        if found := find_date(text):
            rest = f"{text[: found.start()]} {text[found.end() :].lstrip(':')}"
            return self._midnight(found), find_time(rest)
        return None, None

    def __call__(
        self,
        cells: Cells,
        market_zone: datetime.tzinfo | None = None,
        written_in: datetime.tzinfo | None = None,
        midnight_counts: bool = False,
    ) -> Moments:
        """`written_in` is the zone of hours that state none. Without a market's, none is converted.

        Programs write a date alone as its midnight, so that is no hour, unless `midnight_counts`
        or it is typed with a zone.
        """
        codes, texts = distinct(cells)
        days, hours, zones = np.full(len(texts), np.nan), np.full(len(texts), np.nan), set()
        for n, (moment, time) in enumerate(map(self._written, texts)):
            if moment and time and (time.hour or midnight_counts or (time.is_typed and time.zone)):
                moment += datetime.timedelta(seconds=round(3600 * time.hour))
                if market_zone and (zone := time.zone or written_in):
                    moment = (
                        moment.replace(tzinfo=zone).astimezone(market_zone).replace(tzinfo=None)
                    )
                    zones.add(zone)
                hour = (moment - EPOCH).seconds / 3600
                hours[n] = hour if hour or midnight_counts or time.is_typed else np.nan
            days[n] = (moment - EPOCH).days if moment else np.nan
        return Moments(days[codes], hours[codes], zones)


def as_date(day: float) -> datetime.date:
    return (EPOCH + datetime.timedelta(days=day)).date()


def checked_zone(name: object) -> datetime.tzinfo:
    if zone := zone_named(str(name)):
        return zone
    raise ask(f"timezone must name a time zone, got {name!r}", "timezone='Europe/London'")
