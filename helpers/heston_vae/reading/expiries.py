"""When each option expires: an `expiry_day` and `expiry_hour`, or a `tenor` in days."""

import datetime
from collections.abc import Mapping

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.reading import cells, dates, labels, markets, names
from heston_vae.reading.arguments import Reading, ask, listed
from heston_vae.reading.dates import as_date
from heston_vae.reading.layouts import Stack
from heston_vae.reading.rows import Rows, first_known, typical
from heston_vae.reading.sources import text_of
from heston_vae.reading.stamps import Timing, filled_down

_LAST_SATURDAY_EXPIRY = (datetime.datetime(2015, 2, 15) - dates.EPOCH).days
_SATURDAY = 2  # of days since 1970, modulo 7
_USUAL_MONTHS = (1, 2, 3, 4, 5, 6, 9, 12, 15, 18, 24, 30, 36, 48, 60, 72, 84, 120)


def _unit_shown(lengths: Array) -> str | None:
    if np.isin(lengths, _USUAL_MONTHS).all() and 12 in lengths:
        return None
    if lengths.max() > 30:
        return "days"
    return "years" if (lengths % 1).any() and lengths.min() < 1 else None


def _tenors(role: str, rows: Rows, stack: Stack, reading: Reading) -> Array:
    """Days, from texts such as "3M", or from numbers in the unit that the role names."""
    codes, texts = cells.distinct(stack.columns[role])
    named = np.array([labels.tenor_days(text) for text in texts], float)
    plain = stack.numbers(cells.as_cells(texts))
    if role == "expiry":
        plain[[dates.is_month(text) for text in texts]] = np.nan
        plain[codes[rows["row"]][np.isfinite(rows["expiry_day"])]] = np.nan
    lengths = plain[np.unique(codes[rows["row"]][np.isfinite(rows[rows.axis])])]
    lengths, unit = lengths[np.isfinite(lengths)], "days"
    if lengths.size and (role != "expiry" or np.isnan(rows["expiry_day"]).all()):
        doubt = f"the maturity {lengths.max():g} could be days or years, or months"
        unit = reading.settle("maturity", _unit_shown(lengths) if role == "expiry" else role, doubt)
        reading.note(f"Maturities in figures are {unit}.")
        named = first_known(named, plain * names.DAYS_IN[unit])
    return named[codes[rows["row"]]]


def _read_dates(rows: Rows, timing: Timing) -> None:
    """A symbol's date is never in doubt, but a column may add the hour."""
    by_symbol = timing.column("symbol_expiry", rows)
    try:
        own = timing.column("expiry", rows)
    except ValueError:
        if np.isnan(by_symbol.day).all():
            raise
        own = by_symbol
    if np.isnan(own.day).all() and np.isfinite(by_symbol.day).any():
        timing.reading.note("Expiries are taken from the symbols.")
    rows["expiry_day"] = day = first_known(own.day, by_symbol.day)
    is_option = np.isfinite(rows[rows.axis])
    if np.isnan(day[is_option]).all() and not is_option.all():  # in a row above each block
        above = first_known(day, timing.column("section", rows).day)
        above = np.where(is_option, np.nan, above)
        latest = np.maximum.accumulate(np.where(np.isfinite(above), np.arange(rows.size), 0))
        rows["expiry_day"] = np.where(is_option, above[latest], np.nan)
    rows["expiry_hour"] = np.where(
        own.hour % 23.95 < 0.05, np.nan, own.hour
    )  # 00:00 or 23:59: no hour


def _use_given(rows: Rows, timing: Timing, is_stated: bool) -> None:
    """It picks one of the table's expiries, or else is every row's."""
    given, text = timing.reading.expiry, text_of(timing.reading.expiry)
    day, hour, _ = timing.moments(cells.as_cells([text]), np.zeros(rows.size, int), "given expiry")
    tenor = labels.tenor_days(text) or labels.tenor_days(f"{text}d")
    if np.isnan(day[0]) and not tenor:
        raise ValueError(f"expiry must be a date such as '2025-04-18', or days; got {given!r}")
    name, value = ("tenor", np.full(rows.size, tenor)) if np.isnan(day[0]) else ("expiry_day", day)
    rows["expiry_hour"] = first_known(hour, rows["expiry_hour"])
    if not is_stated:
        rows[name] = value
    elif (chosen := np.abs(rows[name] - value) < 0.5).any():
        rows.keep(np.flatnonzero(chosen))
        if not chosen.all():
            timing.reading.note(f"{np.sum(~chosen):,} rows have another expiry, and were left out.")
    else:
        roles = [role for role in (*names.MATURITIES, "symbol") if role in timing.stack.columns]
        doubt = f"expiry={given!r} is none of the table's own"
        raise ask(doubt, "expiry=None", f"columns={dict.fromkeys(roles)}")


def _look_around(rows: Rows, timing: Timing) -> None:
    stack = timing.stack
    if "expiry" in stack.columns and any(written := cells.distinct(stack.columns["expiry"])[1]):
        written = list(filter(None, written))
        doubt = f"the expiries {listed(written)} must each name a day, with its year"
        raise ask(doubt, f"expiry={{{written[0]!r}: 'YYYY-MM-DD', ...}}")
    for key, place in {"expiry": "title", "sheet": "sheet's name"}.items():
        rows["expiry_day"], rows["expiry_hour"], _ = timing.around(key, rows)
        tenors = [labels.tenor_days(stated.get(key, "")) for stated in stack.stated]
        rows["tenor"] = np.array(tenors, float)[rows["part"]]
        if np.isfinite(first_known(rows["expiry_day"], rows["tenor"])).any():
            timing.reading.note(f"The expiry is the one in the {place}.")
            return
    raise ask("the table has no maturity", "expiry='YYYY-MM-DD'", "columns={'expiry': ...}")


def read_expiries(rows: Rows, timing: Timing) -> None:
    given, columns = timing.reading.expiry, timing.stack.columns
    if isinstance(given, Mapping) and "expiry" in columns:
        codes, texts = cells.distinct(columns["expiry"])
        renamed = {text_of(label): text_of(date) for label, date in given.items()}
        columns["expiry"] = cells.as_cells(renamed.get(text, text) for text in texts).take(codes)
    _read_dates(rows, timing)
    if role := next((role for role in names.MATURITIES if role in columns), ""):
        rows["tenor"] = _tenors(role, rows, timing.stack, timing.reading)
    is_known = np.isfinite(first_known(rows["expiry_day"], rows["tenor"]))
    if role and is_known.mean() <= 0.5:  # merged cells, unless the others are unreadable
        is_blank = ~cells.read_each(columns[role], bool, bool)[rows["row"]]
        for name in ("expiry_day", "tenor"):
            rows[name] = np.where(is_blank, filled_down(rows[name]), rows[name])
    if given is not None and not isinstance(given, Mapping):
        _use_given(rows, timing, bool(is_known.any()))
    elif not is_known.any():
        _look_around(rows, timing)


def _reconcile_tenors(rows: Rows, stack: Stack) -> None:
    """Beside dates, a tenor must agree with them. It stays only if it tells the hour of the quotes."""
    calendar, tenor = rows["expiry_day"] - rows["day"], rows["tenor"]
    both = np.flatnonzero(np.isfinite(tenor) & (calendar >= 0))
    if not both.size:
        return
    role = next(role for role in names.MATURITIES if role in stack.columns)
    excess, days = (tenor - calendar)[both], calendar[both]
    allowed = {"weeks": 7, "months": 31}.get(role, 2.5) + 0.04 * days
    in_trading_days = np.abs(tenor[both] - days / names.DAYS_IN["trading_days"]) < allowed
    if max(np.mean(np.abs(excess) < allowed), in_trading_days.mean()) < 0.9:
        worst = both[np.argmax(np.abs(excess))]
        start, end = as_date(rows["day"][worst]), as_date(rows["expiry_day"][worst])
        doubt = (
            f"the column {stack.headings.get(role, role)!r} gives {tenor[worst]:.4g} days from "
            f"{start} to {end}, which are {calendar[worst]:.0f} days apart"
        )
        raise ask(doubt, f"columns={ {role: None} }", "columns={'expiry': None, 'symbol': None}")
    is_one_offset = np.ptp(excess) < 0.3 and np.abs(excess).max() < 1
    is_rounding = (np.abs(excess) < 0.01 + 0.001 * days).all()  # or years of 365.25 days
    if is_rounding or not is_one_offset or np.isfinite(rows["hour"]).any():
        rows["tenor"] = np.where(np.isfinite(calendar), np.nan, tenor)


def _off_saturdays(day: Array, reading: Reading) -> Array:
    """Until February 2015, US monthly options were dated on the Saturday after their last day."""
    for saturday in np.unique(day[(day < _LAST_SATURDAY_EXPIRY) & (day % 7 == _SATURDAY)]):
        if 16 <= (date := as_date(saturday)).day <= 22:
            back = (date - markets.US_LISTED.trading_day_before(date)).days
            day = np.where(day == saturday, saturday - back, day)
            reading.note(
                "A monthly expiry that is dated on a Saturday is the trading day before it."
            )
    return day


def settle_expiries(rows: Rows, timing: Timing) -> None:
    """Once the quotes' own dates are known. `written_expiry` keeps the date as the file has it."""
    market, is_listed = timing.market, "strike" in rows
    _reconcile_tenors(rows, timing.stack)
    counts_days = "days" in timing.stack.columns and typical(rows["tenor"] % 1) == 0
    if is_listed and counts_days and np.isfinite(rows["hour"]).any():
        rows["expiry_day"] = first_known(rows["expiry_day"], rows["day"] + rows.pop("tenor"))
    rows["written_expiry"] = rows["expiry_day"]
    if is_listed and market.is_us:
        rows["expiry_day"] = _off_saturdays(rows["expiry_day"], timing.reading)
    hour = np.full(rows.size, market.settles)
    if timing.reading.settlement is None:
        hour = first_known(rows["expiry_hour"], hour)
        hour = np.where(rows["morning"] & (hour == market.close), markets.US_OPEN, hour)
    rows["expiry_hour"] = hour
