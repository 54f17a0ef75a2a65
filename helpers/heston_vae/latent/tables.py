"""A fit as tables. They state their date and carry, so that `read_quotes` reads them back."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.core import checks, quote_arbitrage
from heston_vae.core.checks import Array

if TYPE_CHECKING:
    from pandas import DataFrame

    from heston_vae.core.quotes import Quotes

DELTAS = (-0.1, -0.25, 0.5, 0.25, 0.1)
_ROUNDING = 1e-12  # of a price over the forward


def _identity(quotes: "Quotes", days: Array) -> dict[str, Any]:
    columns: dict[str, Any] = {"underlying": quotes.underlying} if quotes.underlying else {}
    if quotes.time is not None:
        columns |= {"date": quotes.time, "expiry": quotes.expiries(days)}
    return columns


def by_quote(quotes: "Quotes", fitted: Array) -> "DataFrame":
    import pandas as pd

    columns = _identity(quotes, quotes.column("days")) | dict(quotes.table.items())
    if quotes.is_by_futures and "forward" in columns:
        columns.setdefault("underlying_price", columns["forward"])
    elif quotes.spot:
        columns.setdefault("spot", quotes.spot)
    if quotes.exercise == "american":
        columns.setdefault("exercise", quotes.exercise)
    legs = quote_arbitrage.trades(quotes, _ROUNDING)[["sell", "buy_lower", "buy_higher"]]
    columns |= {
        "fitted_vol": fitted,
        "richness": fitted.clip(*quotes.bids_and_asks()) - fitted,
        "in_arbitrage": np.isin(np.arange(len(quotes)), legs),
    }
    return pd.DataFrame(columns)


def _listed(name: str, values: Array) -> Array:
    if values.ndim > 1 or not values.size:
        raise ValueError(f"{name} must be a list, got the shape {values.shape}")
    return np.atleast_1d(values)


def _delta_label(delta: float) -> str:
    return "ATM" if abs(delta) == 0.5 else f"{100 * abs(delta):.10g}{'P' if delta < 0 else 'C'}"


def grid(
    quotes: "Quotes",
    surface: Any,
    strikes: ArrayLike | None,
    deltas: ArrayLike | None,
    expiries: ArrayLike | None,
) -> "DataFrame":
    import pandas as pd

    if strikes is not None and deltas is not None:
        raise ValueError("a grid must be by strikes or by deltas, got both")
    days = np.unique(quotes.column("days"))
    if expiries is not None:
        days = _listed("expiries", quotes.days_until(expiries, "expiries"))
    columns = _identity(quotes, days) | {"days": days}
    for name in ("forward", "discount"):
        if name in quotes.table:
            columns[name] = getattr(quotes, name)(days)
    if strikes is None:
        deltas = _listed("deltas", checks.numbers("deltas", DELTAS if deltas is None else deltas))
        columns["convention"] = "forward delta without premium"
        labels, vols = list(map(_delta_label, deltas)), surface.at_delta(days[:, None], deltas)
    else:
        strikes = _listed("strikes", checks.positive("strikes", strikes))
        columns["convention"] = "strike" if quotes.has_currency else "forward moneyness"
        k = quotes.log_moneyness(strikes, days[:, None])
        labels, vols = strikes.tolist(), surface.at(days[:, None], k)
    return pd.concat([pd.DataFrame(columns), pd.DataFrame(vols, columns=labels)], axis=1)
