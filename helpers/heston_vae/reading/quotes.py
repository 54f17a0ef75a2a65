"""`read_quotes` and `read_history`. docs/quotes.md describes the layouts and the rules."""

import datetime
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.quotes import Quotes
from heston_vae.core.storage import PathLike
from heston_vae.reading import names
from heston_vae.reading.cells import Units
from heston_vae.reading.cleaning import KeptRows, clean
from heston_vae.reading.contracts import typed_rows
from heston_vae.reading.layouts import option_rows
from heston_vae.reading.sheets import read_sheets
from heston_vae.reading.units import settle_prices, settle_rates, settle_vols

Curve: TypeAlias = float | Mapping[float, float] | pd.Series  # by days
_KEPT = (
    "days",
    "log_moneyness",
    "vol",
    "bid_vol",
    "ask_vol",
    "weight",
    "strike",
    "forward",
    "discount",
)


def _by_maturity(name: str, value: Curve | None, days: pd.Series) -> Array:
    """One number for all maturities, or a {days: value} curve."""
    curve = dict(value) if isinstance(value, Mapping | pd.Series) else {1.0: value}
    label = f"the days in {name}"
    nodes = checks.positive(label, checks.duration(label, list(curve)))
    if name == "forward":
        values = checks.positive(name, list(curve.values()))
    else:
        values = checks.within(f"{name}, as a decimal,", list(curve.values()), -0.5, 0.5)
    if values.ndim != 1:
        raise ValueError(
            f"{name} must be a number or a mapping from days to numbers, got {value!r:.80}"
        )
    return np.interp(days, np.sort(nodes), values[np.argsort(nodes)])


def _split_by_date(kept: KeptRows) -> list[Quotes]:
    table = kept.table.sort_values(["days", "log_moneyness"], kind="stable")
    if "strike" not in table:
        table["strike"] = table["forward"] * np.exp(table["log_moneyness"])
    columns = [name for name in _KEPT if name in table and table[name].notna().any()]
    if "weight" in table:
        table["weight"] = table["weight"].fillna(table["weight"].median())
    dropped = pd.concat(kept.dropped).groupby("date", dropna=False)["reason"]
    counts = {str(date): reasons.value_counts(sort=False).to_dict() for date, reasons in dropped}
    history = []
    for date, rows in table.groupby("date", dropna=False):
        spot = rows["spot"].median() if "spot" in rows else np.nan
        known = None if pd.isna(date) else date
        history.append(
            Quotes(rows[columns], known, spot if spot > 0 else None, counts.get(str(date)))
        )
    if len(history) == 1:
        history[0].dropped = kept.counts()
    return history


def read_history(
    source: PathLike | pd.DataFrame,
    *,
    date: datetime.date | str | None = None,
    spot: float | None = None,
    forward: Curve | None = None,
    rate: Curve | None = None,
    dividend: Curve | None = None,
    option_type: str | None = None,
    columns: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
) -> list[Quotes]:
    """European option quotes from a CSV or xlsx file or a DataFrame: one `Quotes` per date, in order.

    Give only what the table lacks; an error asks for it by name.

    date: of the quotes. In a table of many dates, it picks one.
    spot, forward, rate, dividend: used where put-call parity gives no forward. All but the spot may
        be a {days: value} curve. Rates are continuously compounded decimals, and zero by default.
    option_type: "call" or "put", for prices that do not say.
    columns: names that are not recognised, as in {"strike": "Basispreis"}.
    units: settles a doubt that an error has named, as in {"dates": "day first"}.
    """
    vocabulary, known_units = names.Vocabulary(columns), Units(units)
    spot = None if spot is None else float(checks.positive("spot", spot))
    sheets = read_sheets(source, vocabulary)
    headers = {names.simplified(name) for sheet in sheets for name in sheet.header}
    if missing := vocabulary.own.keys() - headers:
        raise ValueError(
            f"columns names {', '.join(missing)}, but the table has {sheets[0].header}"
        )

    raw = option_rows(sheets, vocabulary, spot, known_units)
    table = typed_rows(raw, sheets[0].title, known_units, date, option_type)
    if table.empty:
        raise ValueError(f"the table has no quotes{'' if date is None else f' on {date}'}")
    table = table if spot is None else table.assign(spot=spot)
    table = settle_prices(table, known_units, {"strikeprice", "exdate"} <= headers)
    table = settle_rates(table if "bid" in table else settle_vols(table, known_units))
    for name, value in {"forward": forward, "rate": rate, "dividend": dividend}.items():
        if value is not None:
            table[name] = _by_maturity(name, value, table["days"])
    return _split_by_date(clean(table))


def read_quotes(source: PathLike | pd.DataFrame, **options: Any) -> Quotes:
    """One day's quotes. The options are those of `read_history`.

    >>> matrix = pd.DataFrame({"tenor": ["1M", "1Y"], "90%": [24.0, 22.0], "110%": [18.0, 19.0]})
    >>> read_quotes(matrix)
    Quotes(4, 30.42 to 365 days)
    """
    history = read_history(source, **options)
    if len(history) > 1:
        raise ValueError(
            f"the table holds {len(history)} dates, from {history[0].date} to {history[-1].date}: "
            "pass date= to pick one, or use read_history"
        )
    return history[0]
