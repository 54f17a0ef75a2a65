"""Dividends in cash. They are escrowed: the spot less their present value is what has a vol."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from heston_vae.core import checks
from heston_vae.core.checks import Array, Indices

MAX_DIVIDENDS = 2000
SAME_TIME = 1e-9  # in years: a dividend at expiry is paid before it, however the two were rounded


class CashDividends(NamedTuple):
    years: Array  # to each ex-dividend time, in order
    amounts: Array
    horizon: float = (
        math.inf
    )  # of an estimate: options that expire later take it as part of the yield

    @classmethod
    def checked(cls, given: Any, years_to: Callable[[list[Any]], Array]) -> "CashDividends":
        """From the user's mapping of times to amounts."""
        if given is None:
            return NO_DIVIDENDS
        if not hasattr(given, "items"):
            raise ValueError(f"cash_dividends must map each time to an amount, got {given!r:.80}")
        checks.whole("the number of cash_dividends", len(given), 0, MAX_DIVIDENDS)
        if not len(given):
            return NO_DIVIDENDS
        times, amounts = map(list, zip(*given.items(), strict=True))
        years = checks.within("the times in cash_dividends", years_to(times))
        paid = checks.within("the amounts in cash_dividends", amounts, 0)
        if paid.shape != years.shape:
            raise ValueError(
                f"cash_dividends must have one amount for each time, got {given!r:.80}"
            )
        return cls(np.sort(years), paid[np.argsort(years)])

    def present_value(self, years: Array, carry: Array, start: Array | float = 0.0) -> Array:
        """Of those after `start` and within `years` of it. `carry` is the rate less any yield."""
        total = np.zeros(np.broadcast(years, carry, start).shape)
        for time, amount in zip(self.years, self.amounts, strict=True):
            is_due = (time > start) & (time - start <= years + SAME_TIME)
            is_due &= years + start <= self.horizon
            total += is_due * amount * np.exp(-carry * (time - start) * is_due)
        return total

    def count_within(self, years: Array) -> Indices:
        return np.searchsorted(self.years, years + SAME_TIME, side="right")

    def paid_within(self, years: Array) -> Array:
        return np.append(0, np.cumsum(self.amounts))[self.count_within(years)]

    def after(self, start: float) -> "CashDividends":
        """Those still to come, in years from then."""
        later = self.years > start + SAME_TIME
        return CashDividends(self.years[later] - start, self.amounts[later], self.horizon - start)


NO_DIVIDENDS = CashDividends(np.zeros(0), np.zeros(0))
