"""Quotes as plain values, with their clock and curves, and back. docs/stored-files.md has the format."""

import datetime
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from heston_vae.core.clock import Clock
from heston_vae.core.curves import Curve, Terms
from heston_vae.core.dividends import CashDividends
from heston_vae.core.quotes import Quotes

_PLAIN = ("spot", "dropped", "report", "exercise", "lacks", "underlying")


def _column(values: pd.Series) -> Any:
    """A column of the user's that NumPy has no type for is kept as text."""
    if isinstance(values.dtype, np.dtype) and values.dtype != object:
        return values.to_numpy()
    values = values.infer_objects()
    if pd.api.types.is_numeric_dtype(values):
        return values.to_numpy(float, na_value=np.nan)
    return [None if pd.isna(cell) is True else str(cell) for cell in values]


def stored_clock(clock: Clock) -> dict[str, Any]:
    quoted = {date.isoformat(): days for date, days in clock.quoted.items()}
    return vars(clock) | {"now": clock.now.isoformat(), "quoted": quoted}


def stored(quotes: Quotes) -> dict[str, Any]:
    clock = quotes.clock and stored_clock(quotes.clock)
    table = [(str(name), _column(values)) for name, values in quotes.table.items()]
    plain = {name: getattr(quotes, name) for name in _PLAIN}
    return plain | {"table": table, "clock": clock, "terms": quotes.terms}


def restored_clock(tree: dict[str, Any]) -> Clock:
    quoted = {datetime.date.fromisoformat(date): days for date, days in tree["quoted"].items()}
    session = tree["session"] and tuple(tree["session"])
    return replace(Clock(**tree), now=pd.Timestamp(tree["now"]), quoted=quoted, session=session)


def restored(tree: dict[str, Any]) -> Quotes:
    quotes = Quotes(dict(tree["table"]), tree["clock"] and restored_clock(tree["clock"]))
    vars(quotes).update({name: tree[name] for name in _PLAIN})
    terms = tree["terms"]
    curves = {
        name: terms[name] and Curve(**terms[name]) for name in ("rate", "dividend", "forward")
    }
    quotes.terms = Terms(**terms | curves | {"cash": CashDividends(**terms["cash"])})
    return quotes
