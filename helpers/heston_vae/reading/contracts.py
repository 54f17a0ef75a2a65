"""What each row's option is: its date, maturity and type, with numbers for cells."""

import re

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from heston_vae.core import checks
from heston_vae.reading import cells, names
from heston_vae.reading.cells import Reader, Units

NUMERIC = (
    *names.STRIKES,
    *names.VALUES,
    "spot",
    "forward",
    "discount",
    "rate",
    "dividend",
    "weight",
)
OPEN_HOUR, CLOSE_HOUR = 9.5, 16.0
_MORNING_ROOTS = ("SPX", "NDX", "RUT", "DJX", "VIX")  # these settle at the open; SPXW at the close
_OPTION_SYMBOL = r"^\W*(?P<root>[A-Z]+)\s*(?:$|\d{6}(?P<side>[CP]))"
_TITLE_SPOT = r"\b(?:last|spot)\W+(\d+(?:\.\d+)?)(?![\d.]|,\d)"
_SIDES = {"c": 1.0, "call": 1.0, "calls": 1.0, "p": 0.0, "put": 0.0, "puts": 0.0}


def _title_stamp(title: str, reader: Reader) -> tuple[pd.Timestamp, float]:
    """The date and hour of the quotes. Saved outside trading hours, they are the last close's."""
    match = re.search(
        r"\b(?:date|as of)\W+(.*?\d{4}(?:-\d\d-\d\d)?)(?:.*?(\d+):(\d\d)\s*([ap]m))?", title, re.I
    )
    date = pd.Timestamp(reader.dates([match[1]])[0]) if match else pd.NaT
    if not match or pd.isna(date) or not match[2]:
        return date, CLOSE_HOUR
    hour = int(match[2]) % 12 + 12 * (match[4].lower() == "pm") + int(match[3]) / 60
    if date.weekday() > 4 or hour < OPEN_HOUR:
        return date - pd.offsets.BDay(), CLOSE_HOUR
    return date, min(hour, CLOSE_HOUR)


def _days(raw: pd.DataFrame, table: pd.DataFrame, hour: float, reader: Reader) -> ArrayLike:
    """Days to expiry. A column of days or years is trusted over dates."""
    expiry = reader.dates(raw["expiry"]) if "expiry" in raw else np.array(["NaT"], "datetime64[s]")
    dated = not np.isnat(expiry).all()
    for unit in ("days", "years"):
        if unit in raw:
            days = reader.tenors(raw[unit], unit)
            implied = (
                (expiry - pd.to_timedelta(days.round(), "D")).dropna() if dated else pd.Index([])
            )
            if len(implied) and table["date"].isna().all() and implied.nunique() == 1:
                table["date"] = implied[0]
            return days
    if "expiry" not in raw:
        raise ValueError(
            'the table has no maturity: name it with columns={"expiry": ...}, or "days"'
        )
    if not dated:
        return reader.tenors(raw["expiry"])
    if table["date"].isna().all():
        raise ValueError(
            "the table has expiry dates but no date for its quotes: pass date='YYYY-MM-DD'"
        )
    early = (CLOSE_HOUR - OPEN_HOUR) * table["morning"]
    return (expiry - table["date"]).dt.days + (CLOSE_HOUR - hour - early) / 24


def _check_one_underlying(raw: pd.DataFrame) -> None:
    underlyings = list(raw["underlying"].dropna().unique()) if "underlying" in raw else []
    if 1 < len(underlyings) < len(raw) / 4:  # if there are more, they name the options themselves
        raise ValueError(f"the table must hold one underlying, got {underlyings!r:.100}")


def _symbols(raw: pd.DataFrame) -> pd.DataFrame:
    """Each option symbol's `root`, and its `side`, C or P."""
    texts = raw.get("symbol", pd.Series("", raw.index)).astype(str).str.upper()
    return texts.str.extract(_OPTION_SYMBOL)


def _settles_in_the_morning(raw: pd.DataFrame, symbols: pd.DataFrame, reader: Reader) -> ArrayLike:
    if "morning" in raw:
        return reader.numbers(raw["morning"]) == 1
    if symbols["side"].isna().all() and symbols["root"].nunique() < 2:
        return False  # one bare name is the underlying's, not an option root
    return symbols["root"].isin(_MORNING_ROOTS)


def _calls(raw: pd.DataFrame, symbols: pd.DataFrame, option_type: str | None) -> pd.Series:
    words = raw.get("type", symbols["side"]).astype(str).str.strip().str.lower()
    calls = words.map(_SIDES).astype(float)
    if option_type is None:
        return calls
    return calls.fillna(_SIDES[checks.one_of("option_type", str(option_type).lower(), _SIDES)])


def _stamp(title: str, date: object, reader: Reader) -> tuple[pd.Timestamp, float]:
    """The date and hour of the quotes, from the caller or else from the title."""
    if date is None:
        return _title_stamp(title, reader)
    if pd.isna(stamp := pd.Timestamp(reader.dates([date])[0])):
        raise ValueError(f"date must be a date such as '2026-01-30', got {date!r}")
    return stamp, CLOSE_HOUR


def _dates(raw: pd.DataFrame, stamp: pd.Timestamp, is_given: bool, reader: Reader) -> pd.Series:
    """Each row's own if they differ; otherwise one for all."""
    own = pd.Series(reader.dates(raw["date"]) if "date" in raw else pd.NaT, raw.index)
    if own.nunique() > 1:
        return own
    return pd.Series(stamp if is_given or own.isna().all() else own.max(), raw.index)


def _fill_spots(table: pd.DataFrame, title: str) -> None:
    if "spot" in table:  # it is often written on one row only
        usual = table.groupby("date", dropna=False)["spot"].transform("median")
        table["spot"] = table["spot"].fillna(usual)
    elif last := re.search(_TITLE_SPOT, title, re.I):
        table["spot"] = float(last[1])


def typed_rows(
    raw: pd.DataFrame, title: str, units: Units, date: object, option_type: str | None
) -> pd.DataFrame:
    """Adds `date`, `days`, and `call`: 1, 0, or NaN if unknown."""
    numeric = [name for name in NUMERIC if name in raw]
    present = [*numeric, *(name for name in names.MATURITIES if name in raw)]
    as_text = [name for name in present if raw[name].dtype.kind != "f"]
    dated = [raw[name] for name in ("date", "expiry") if name in raw]
    title_dates = re.findall(r"\d+[-/.]\d+[-/.]\d+", title)
    reader = Reader([raw[name] for name in as_text], [*dated, title_dates, [date]], units)
    numbers = {
        name: reader.numbers(raw[name]) if name in as_text else raw[name] for name in numeric
    }
    table = pd.DataFrame(numbers, raw.index).dropna(axis=1, how="all")

    _check_one_underlying(raw)
    symbols = _symbols(raw)
    table["morning"] = _settles_in_the_morning(raw, symbols, reader)
    table["call"] = _calls(raw, symbols, option_type)
    stamp, hour = _stamp(title, date, reader)
    table["date"] = pd.to_datetime(_dates(raw, stamp, date is not None, reader))
    table["days"] = _days(raw, table, hour, reader)
    _fill_spots(table, title)
    vols = [raw[name] for name in ("vol", "bid_vol") if name in as_text]
    table["marked_percent"] = any(map(cells.has_percent_sign, vols))
    table["from_matrix"] = "from_matrix" in raw
    return table if date is None else table[table["date"] == stamp]
