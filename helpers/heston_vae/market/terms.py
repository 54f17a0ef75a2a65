"""What each row's option is: its date, maturity and type, with numbers for cells."""

import re
from typing import Any

import numpy as np
import pandas as pd

from heston_vae.core import checks
from heston_vae.market import cells, names
from heston_vae.market.cells import Reader, Units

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
_OPTION_SYMBOL = r"^\W*([A-Z]+)\s*(?:$|\d{6}([CP]))"
_SIDES = {"c": 1.0, "call": 1.0, "calls": 1.0, "p": 0.0, "put": 0.0, "puts": 0.0}


def _title_stamp(title: str, reader: Reader) -> tuple[Any, float]:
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


def _days(raw: pd.DataFrame, table: pd.DataFrame, hour: float, reader: Reader) -> Any:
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


def typed_rows(
    raw: pd.DataFrame, title: str, units: Units, date: Any, option_type: str | None
) -> Any:
    """Adds `date`, `days`, and `call`: 1, 0, or NaN if unknown."""
    numeric = [name for name in NUMERIC if name in raw]
    written = [
        name
        for name in (*numeric, *names.MATURITIES)
        if name in raw and raw[name].dtype.kind != "f"
    ]
    dated = [raw[name] for name in ("date", "expiry") if name in raw]
    title_dates = re.findall(r"\d+[-/.]\d+[-/.]\d+", title)
    reader = Reader([raw[name] for name in written], [*dated, title_dates, [date]], units)
    table = pd.DataFrame(
        {name: reader.numbers(raw[name]) if name in written else raw[name] for name in numeric},
        raw.index,
    )
    table = table.dropna(axis=1, how="all")
    underlyings = list(raw["underlying"].dropna().unique()) if "underlying" in raw else []
    if 1 < len(underlyings) < len(raw) / 4:  # if there are more, they name the options themselves
        raise ValueError(f"the table must hold one underlying, got {underlyings!r:.100}")

    symbols = (
        raw.get("symbol", pd.Series("", raw.index))
        .astype(str)
        .str.upper()
        .str.extract(_OPTION_SYMBOL)
    )
    table["morning"] = symbols[0].isin(_MORNING_ROOTS)
    if "morning" in raw:
        table["morning"] = reader.numbers(raw["morning"]) == 1
    elif not symbols[1].notna().any() and symbols[0].nunique() < 2:
        table["morning"] = False  # one bare name is the underlying's, not an option root
    sides = (
        raw.get("type", symbols[1]).astype(str).str.strip().str.lower().map(_SIDES).astype(float)
    )
    if option_type is not None:
        sides = sides.fillna(_SIDES[checks.one_of("option_type", str(option_type).lower(), _SIDES)])
    table["call"] = sides

    stamp, hour = (
        _title_stamp(title, reader) if date is None else (reader.dates([date])[0], CLOSE_HOUR)
    )
    if date is not None and pd.isna(stamp):
        raise ValueError(f"date must be a date such as '2026-01-30', got {date!r}")
    own = pd.Series(reader.dates(raw["date"]), raw.index) if "date" in raw else None
    if own is not None and own.nunique() > 1:
        table["date"] = own
        table["wanted"] = True if date is None else own == stamp
    else:
        table["date"] = (
            own.max()
            if own is not None and own.notna().any() and date is None
            else pd.Timestamp(stamp)
        )
    table["date"] = pd.to_datetime(table["date"])
    table["days"] = _days(raw, table, hour, reader)

    if "spot" not in table and (
        last := re.search(r"\b(?:last|spot)\W+(\d+(?:\.\d+)?)(?![\d.]|,\d)", title, re.I)
    ):
        table["spot"] = float(last[1])
    if "spot" in table:  # it is often written on one row only
        usual = table.groupby("date", dropna=False)["spot"].transform("median")
        table["spot"] = table["spot"].fillna(usual)
    table["marked_percent"] = any(
        cells.has_percent_sign(raw[name]) for name in ("vol", "bid_vol") if name in written
    )
    table["from_matrix"] = "from_matrix" in raw
    return table[table.pop("wanted")] if "wanted" in table else table
