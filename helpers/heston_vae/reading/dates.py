"""Dates, hours and time zones, as people and spreadsheets write them."""

import datetime
import re
import zoneinfo
from collections.abc import Iterable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.reading.arguments import Reading, ask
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
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?", r"(?P<year>\d{4}|'?\d\d)(?![\d:])"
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
_TIME = re.compile(
    r"(?<![\d:+])(?P<hour>\d\d?)(?:[:h](?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?|(?= ?[ap]m\b))"
    r"\s*(?P<half>[ap]\.? ?m\b\.?)?\s*(?:uhr\s*)?\(?(?P<zone>(?:gmt|utc)? ?[-+−]\d[\d:]*|[a-z][a-z_/]*)?",
    re.I,
)
_MONTH_ONLY = re.compile(rf"{_MONTH}[-/. ']*(?P<year>\d{{4}}|\d\d)|(19|20)\d\d[-/]?(0\d|1[012])")


class Time(NamedTuple):
    hour: float
    zone: datetime.tzinfo | None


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
    return Time(hour_of_day, zone)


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
        orders = {"day first" for date in found if int(date["first"]) > 12}
        orders |= {"month first" for date in found if int(date["second"]) > 12}
        orders = orders or {"day first" for date in found if date["mark"] == "."}
        return orders.pop() if len(orders) == 1 else None

    def _midnight(self, found: re.Match[str]) -> datetime.datetime | None:
        parts = found.groupdict()
        if "first" in parts:
            day, month = parts["first"], parts["second"]
            doubt = f"the date {found[0]!r} could have its day or its month first"
            if int(day) != int(month):
                order = self._reading.settle("dates", self._order_shown, doubt)
                self._reading.note(f"Dates in figures have their {order}.")
                day, month = (day, month) if order == "day first" else (month, day)
        else:
            day, month = parts["day"], parts["month"]
        year = int(parts["year"].lstrip("'"))
        year = year if year > 99 else self._last_year - (self._last_year - year) % 100
        try:
            return datetime.datetime(year, _month_number(month) or 0, int(day))
        except ValueError:
            return None

    def _written(self, text: str) -> tuple[datetime.datetime | None, Time | None]:
        if counted := _from_count(text):
            midnight = counted[0].replace(hour=0, minute=0, second=0)
            return midnight, Time((counted[0] - midnight).seconds / 3600, counted[1])
        if found := find_date(text):
            return self._midnight(found), find_time(text.replace(found[0], " ", 1))
        return None, find_time(text)

    def __call__(
        self,
        cells: Cells,
        market_zone: datetime.tzinfo | None = None,
        written_in: datetime.tzinfo | None = None,
    ) -> Moments:
        """`written_in` is the zone of hours that state none. Without a market's, none is converted."""
        codes, texts = distinct(cells)
        days, hours, zones = np.full(len(texts), np.nan), np.full(len(texts), np.nan), set()
        for n, (midnight, time) in enumerate(map(self._written, texts)):
            if (
                midnight
                and time
                and time.hour
                and (zone := time.zone or written_in)
                and market_zone
            ):
                moment = midnight.replace(tzinfo=zone) + datetime.timedelta(hours=time.hour)
                moment = moment.astimezone(market_zone).replace(tzinfo=None)
                midnight = moment.replace(hour=0, minute=0, second=0, microsecond=0)
                time = Time((moment - midnight).total_seconds() / 3600, time.zone)
                zones.add(zone)
            days[n] = (midnight - EPOCH).days if midnight else np.nan
            hours[n] = time.hour if time and time.hour else np.nan  # midnight is the date alone
        return Moments(days[codes], hours[codes], zones)


def as_date(day: float) -> datetime.date:
    return (EPOCH + datetime.timedelta(days=day)).date()


def checked_zone(name: object) -> datetime.tzinfo:
    if zone := zone_named(str(name)):
        return zone
    raise ask(f"timezone must name a time zone, got {name!r}", "timezone='Europe/London'")
