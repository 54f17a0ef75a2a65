"""The ways of hiding quotes from a fit, and the error on them."""

import numpy as np
import pandas as pd
from scipy.stats import norm

import heston_vae as hv


def _by_strike(table):
    return table.groupby("days")["log_moneyness"].rank(method="first").to_numpy() % 2 == 0


def _wings(table):
    total_vol = table["vol"] * np.sqrt(table["days"] / 365)
    delta = norm.cdf(total_vol / 2 - table["log_moneyness"] / total_vol)
    return (delta < 0.1) | (delta > 0.9)


def _by_expiry(table):
    rank = table["days"].rank(method="dense").to_numpy()
    return (rank % 2 == 0) & (rank < rank.max())


def _all_but(count):
    def hide(table, seed):
        return np.random.default_rng(seed).permutation(len(table)) >= count

    return hide


HIDDEN = {
    "every other strike": lambda table, _: _by_strike(table),
    "wings past 10 delta": lambda table, _: _wings(table),
    "every other expiry": lambda table, _: _by_expiry(table),
    "beyond a year": lambda table, _: table["days"].to_numpy() > 365,
    "under 20 days": lambda table, _: table["days"].to_numpy() < 20,
    "all but 10 quotes": _all_but(10),
    "all but 100 quotes": _all_but(100),
}


def part(quotes, rows):
    return hv.Quotes(quotes.table[rows], quotes.clock, quotes.spot)


def splits(quotes, row, draws=8):
    """Pairs of the quotes that are shown and the table of those that are hidden."""
    for seed in range(draws if row.startswith("all but") else 1):
        hidden = HIDDEN[row](quotes.table, seed)
        if hidden.any() and (~hidden).sum() >= 5:
            yield part(quotes, ~hidden), quotes.table[hidden]


def shifted(yesterday, shown, hidden):
    """Yesterday's refined vols at the hidden points, moved by their mean miss at the shown ones.

    One row keeps each vol with its moneyness, and the other with its strike.
    """
    both = pd.concat([shown.table, hidden])
    by_strike = np.log(both["strike"] / yesterday.quotes.forward(both["days"]))
    vols = yesterday.surface.at(both["days"].to_numpy(), [both["log_moneyness"], by_strike])
    misses = shown.column("vol") - vols[:, : len(shown)]
    return vols[:, len(shown) :] + misses.mean(axis=1, keepdims=True)
