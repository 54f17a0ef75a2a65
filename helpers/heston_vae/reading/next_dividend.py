"""A share's next dividend, as its American options show it, and whether it recurs.

A call that expires soon after it is worth much more than an even yield would make it.
"""

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.core.dividends import NO_DIVIDENDS, CashDividends
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.reading.early_exercise import AmericanParity

_LEAST_STEP, _LARGE_STEP = (
    1e-3,
    4e-3,
)  # of the spot. A stated spot may be late by less than the second.
_OVER_NOISE = 4  # times the lower quartile of the steps
_LONGEST_GAP = 45  # days between two expiries, within which a step is one dividend
_DAYS_BEFORE = np.array([0, 1, 3, 7, 13, 21, 32])  # the expiry: the ex-dividend days that are tried
_HORIZON = 0.15  # years after a small dividend, when its day no longer matters
_PERIODS = (0.25, 0.5, 1.0, 100.0)  # in years; the last is for a dividend that is paid once


def _present_values(early: AmericanParity) -> Array:
    """Of the stated spot, and then of each forward."""
    stated = early.stated
    return np.append(stated.spot[0], early.forward * np.exp(-early.rate * stated.expiries.years))


def _first_step(values: Array, days: Array) -> tuple[int, int] | None:
    known = np.flatnonzero(np.isfinite(values))
    steps = -np.diff(np.log(values[known]))
    noise = np.quantile(np.abs(steps), 0.25) if len(steps) > 2 else 0
    least = np.maximum(np.where(known[:-1], _LEAST_STEP, _LARGE_STEP), _OVER_NOISE * noise)
    is_dividend = (steps > least) & (np.diff(days[known]) <= _LONGEST_GAP)
    return (
        (known[is_dividend.argmax()], known[is_dividend.argmax() + 1])
        if is_dividend.any()
        else None
    )


def _recurring(first: CashDividends, early: AmericanParity, before: int) -> CashDividends:
    """At the period that best explains the later forwards."""
    stated, values = early.stated, _present_values(early)
    years, paid_out = stated.expiries.years, values[before] - values[1:]

    def schedule(period: float) -> CashDividends:
        times = first.years[0] + np.arange(0, years[-1], period)
        return CashDividends(times, np.full(len(times), first.amounts[0]), times[0] + _PERIODS[-1])

    def miss(period: float) -> float:
        return np.nansum(
            np.abs(paid_out - schedule(period).present_value(years, early.rate, stated.start))
        )

    return schedule(min(_PERIODS[::-1], key=miss))


def estimate(early: AmericanParity) -> CashDividends:
    """The first step down in the forwards' present values, on the day that fits the next expiry best."""
    stated, pairs, days = early.stated, early.pairs, np.append(0, early.stated.expiries.days)
    if not (step := _first_step(_present_values(early), days)):
        return NO_DIVIDENDS
    before, after = step
    early.pairs = pairs.where(pairs.smile == after - 1)

    def misfit(days_before: int, steps: int = 2) -> float:
        """Leaves the dividend of that day in `stated`. It and the forward depend on each other."""
        paid = stated.start[0] + (days[after] - days_before) / DAYS_PER_YEAR
        for _ in range(steps):
            amount = -np.diff(_present_values(early)[[before, after]]).clip(max=0)
            stated.cash = CashDividends(np.array([paid]), amount, paid + _HORIZON)
            early.forwards(early.rate)
        return np.nansum(np.log1p((4 * early.misses() / early.pairs.width) ** 2))

    candidates = _DAYS_BEFORE[days[after] - days[before] > _DAYS_BEFORE]
    misfit(candidates[0])  # a start for the others
    misfit(min(candidates, key=misfit), steps=3)
    early.pairs, best = pairs, stated.cash
    is_large = best.amounts[0] > _LARGE_STEP * _present_values(early)[before]
    return _recurring(best, early, before) if is_large else best
