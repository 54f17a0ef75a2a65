"""Arbitrage among quotes: an option that can be sold for more than it costs to cover.

The cheapest cover of a call is the lower convex hull of the asks of its own and later expiries, with the
forward as the call at strike zero. Prices are over the forward, and strikes are fractions of it.
If no bid is above its hull, those hulls are a surface without arbitrage inside every spread.
"""

from typing import TYPE_CHECKING

import numpy as np

from heston_vae.core import black
from heston_vae.core.checks import Array, Indices
from heston_vae.core.grid import DAYS_PER_YEAR

if TYPE_CHECKING:
    from pandas import DataFrame

    from heston_vae.core.quotes import Quotes

_FORWARD = -1  # its place, after the quotes


def _hull(rows: Indices, strikes: Array, asks: Array) -> Indices:
    """Its corners, by strike. It ends at the cheapest call, which covers all higher strikes."""
    from scipy.optimize import isotonic_regression

    rows = rows[np.lexsort((asks[rows], strikes[rows]))]
    rows = rows[np.diff(np.minimum.accumulate(asks[rows]), prepend=np.inf) < 0]
    if len(rows) < 3:
        return rows
    gaps = np.diff(strikes[rows])
    return rows[isotonic_regression(np.diff(asks[rows]) / gaps, weights=gaps).blocks]


def trades(quotes: "Quotes", tolerance: float) -> "DataFrame":
    """A row for each quote to `sell`, with the two to buy. See `check_arbitrage`."""
    import pandas as pd

    days, k = quotes.column("days"), quotes.column("log_moneyness")
    strikes, root_years = np.exp(k), np.sqrt(days / DAYS_PER_YEAR)
    bids, asks = (
        black.option_price(black.log_otm_price(k, vols * root_years), np.ones(1), strikes, True)
        for vols in quotes.bids_and_asks()
    )
    strikes, asks, expiries = np.append(strikes, 0.0), np.append(asks, 1.0), np.append(days, 0.0)

    cover, legs = np.empty(len(days)), np.empty((2, len(days)), int)
    hull, order = np.array([_FORWARD]), np.argsort(-days, kind="stable")
    for smile in np.split(order, np.flatnonzero(np.diff(days[order])) + 1):
        hull = _hull(np.append(hull, smile), strikes, asks)
        cover[smile] = np.interp(strikes[smile], strikes[hull], asks[hull])
        lower = np.searchsorted(strikes[hull], strikes[smile], "right") - 1
        higher = np.searchsorted(strikes[hull], strikes[smile]).clip(None, len(hull) - 1)
        legs[:, smile] = hull[lower], hull[higher]

    sell = np.flatnonzero(bids - cover > tolerance)
    lower, higher = legs[:, sell]
    is_calendar = np.maximum(expiries[lower], expiries[higher]) > days[sell]
    kinds = np.select([is_calendar, lower == higher], ["calendar", "call_spread"], "butterfly")
    table = {"kind": kinds, "days": days[sell], "log_moneyness": k[sell]}
    table |= {
        "amount": (bids - cover)[sell],
        "sell": sell,
        "buy_lower": lower,
        "buy_higher": higher,
    }
    return pd.DataFrame(table).sort_values("amount", ascending=False, ignore_index=True)
