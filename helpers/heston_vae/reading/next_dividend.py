"""A share's next dividend, as its American options show it.

A call that expires soon after it is worth much more than an even yield would make it.
"""

import numpy as np

from heston_vae.core.dividends import NO_DIVIDENDS, CashDividends
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.reading.early_exercise import AmericanParity

_LEAST_STEP = 1e-3  # of the spot
_OVER_NOISE = 4  # times the lower quartile of the steps
_LONGEST_GAP = 36  # days between two expiries, within which a step is one dividend
_DAYS_BEFORE = np.array([0, 1, 3, 8, 20])  # the expiry: the ex-dividend days that are tried
_HORIZON = 0.15  # years after it, when its day no longer matters


def estimate(early: AmericanParity) -> CashDividends:
    """The first step down in the forwards' present values, on the day that fits the next expiry best."""
    stated, pairs, days = early.stated, early.pairs, early.stated.expiries.days
    known = np.flatnonzero(np.isfinite(early.forward))
    discount = np.exp(-early.rate * days / DAYS_PER_YEAR)
    steps = -np.diff(np.log(early.forward * discount)[known])
    least = max(
        _LEAST_STEP, _OVER_NOISE * np.quantile(np.abs(steps), 0.25) if len(steps) > 2 else 0
    )
    is_dividend = (steps > least) & (np.diff(days[known]) <= _LONGEST_GAP)
    if not is_dividend.any():
        return NO_DIVIDENDS

    before, after = known[is_dividend.argmax() + np.arange(2)]
    early.pairs, misfits, tried = pairs.where(pairs.smile == after), [], []
    for days_before in _DAYS_BEFORE[days[after] - days[before] > _DAYS_BEFORE]:
        paid = stated.start[after] + (days[after] - days_before) / DAYS_PER_YEAR
        for _ in range(2):  # the forward and the amount depend on each other
            amount = -np.diff((early.forward * discount)[[before, after]]).clip(max=0)
            stated.cash = CashDividends(np.array([paid]), amount, paid + _HORIZON)
            early.forwards(early.rate)
        tried.append(stated.cash)
        misfits.append(np.nansum(np.log1p((4 * early.misses() / early.pairs.width) ** 2)))
    early.pairs = pairs
    return tried[np.argmin(misfits)] if tried else NO_DIVIDENDS
