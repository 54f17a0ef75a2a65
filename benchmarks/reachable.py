"""How many quotes any arbitrage-free curve could put inside the spread: a linear programme by expiry."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.stats import norm


def _calls(k, total_vol):
    d1 = total_vol / 2 - k / total_vol
    return norm.cdf(d1) - np.exp(k) * norm.cdf(d1 - total_vol)


def _inside(smile):
    """A convex, falling curve of call prices from (0, 1) that leaves the spreads by the fewest of them."""
    k, root_years = smile["log_moneyness"].to_numpy(), np.sqrt(smile["days"].iloc[0] / 365)
    low, high = (_calls(k, smile[name].to_numpy() * root_years) for name in ("bid_vol", "ask_vol"))
    spread, n = np.maximum(high - low, 1e-9), len(k)
    gaps = np.diff(np.exp(k), prepend=0)
    # The unknowns are each price's place in its spread, and by how many spreads it is outside.
    slopes = sparse.diags_array(1 / gaps) @ (sparse.eye_array(n) - sparse.eye_array(n, k=-1))
    bends = (sparse.eye_array(n + 1, n) - sparse.eye_array(n + 1, n, k=-1)) @ slopes
    first = np.zeros(n + 1)
    first[:2] = (
        1 - 1 / gaps[0],
        1 / gaps[0],
    )  # the first slope is at least -1, and the last at most 0
    convex, one = -bends @ sparse.diags_array(spread), sparse.eye_array(n)
    constraints = sparse.block_array([[1e3 * convex, None], [-one, -one], [one, -one]])
    limits = np.concatenate([1e3 * (bends @ low + first), np.zeros(n), np.ones(n)])
    bounds = [(None, None)] * n + [(0, None)] * n
    return np.sum(linprog(np.repeat([0, 1], n), constraints, limits, bounds=bounds).x[n:] < 1e-6)


def reachable(quotes):
    return sum(_inside(smile) for _, smile in quotes.table.groupby("days")) / len(quotes)


def inside(fit):
    table = fit.quotes.table
    return np.mean((table["bid_vol"] <= fit.vols) & (fit.vols <= table["ask_vol"]))
