"""The books that a backtest tries by default, struck anew each day at that day's quotes."""

import numpy as np
import pandas as pd

from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.latent.fit import Fit
from heston_vae.reading.positions import positions_of
from heston_vae.risk.holdings import Holdings

_TERMS = "near", "middle", "far"
_LEAST_DAYS, _WING = 14, 0.7  # the last is in standard deviations: about 25 delta
# The legs at each term: a put below, a put and a call at the money, and a call above.
_DISTANCES, _CALLS = np.array([-_WING, 0, 0, _WING]), np.array([False, False, True, True])
_SHAPES = {"straddle": [0, 1, 1, 0], "risk reversal": [-1, 0, 0, 1], "butterfly": [1, -1, -1, 1]}
_CALENDARS = (0, 1), (0, 2), (1, 2)


def _legs(fit: Fit) -> pd.DataFrame:
    """At the money or at a wing, but within the quoted strikes."""
    quotes = fit.quotes
    quoted = quotes.table.groupby("days")["log_moneyness"].agg(["min", "max"])
    quoted = quoted[quoted.index >= min(_LEAST_DAYS, quoted.index[-1])]
    quoted = quoted.iloc[[0, len(quoted) // 2, -1]]
    days = quoted.index.to_numpy()[:, None]
    k = _DISTANCES * fit.surface.at(days, 0.0) * np.sqrt(days / DAYS_PER_YEAR)
    reach = quoted.abs().min(axis=1).to_numpy()[:, None]
    k = np.where(reach > np.abs(k) / 4, k.clip(-reach, reach), k)
    strike = quotes.forward(days) * np.exp(k)
    columns = strike, days + 0 * k, np.broadcast_to(_CALLS, k.shape)
    return positions_of(
        1.0,
        *(np.append(one, last) for one, last in zip(columns, (np.nan, np.nan, False), strict=True)),
    )


def usual_books(fit: Fit) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Positions, the last of them the underlying; and their quantities, with a column for each book."""
    terms = np.eye(len(_TERMS))
    books = {
        f"{term} {shape}": np.kron(row, legs)
        for term, row in zip(_TERMS, terms, strict=True)
        for shape, legs in _SHAPES.items()
    }
    for near, far in _CALENDARS:
        books[f"{_TERMS[near]}-{_TERMS[far]} calendar"] = np.kron(
            terms[far] - terms[near], [0, 0, 1, 0]
        )
    books["near strangle"] = np.kron(terms[0], [1, 0, 0, 1])

    legs = _legs(fit)
    deltas = Holdings(legs, fit).greeks()["delta"].to_numpy()[:-1]
    quantities = {
        f"{side} {name}{', hedged' * is_hedged}": sign * np.append(own, -is_hedged * own @ deltas)
        for name, own in books.items()
        for side, sign in (("long", 1), ("short", -1))
        for is_hedged in (False, True)
    }
    return legs, pd.DataFrame(quantities)
