"""Forwards and discount factors at any maturity, from those of the quoted expiries."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from heston_vae.core.checks import Array
from heston_vae.core.dividends import NO_DIVIDENDS, CashDividends
from heston_vae.core.grid import DAYS_PER_YEAR

_SHORTEST_SPAN = 20  # days over which forwards show a yield, and not only noise


class Curve(NamedTuple):
    """Linear between its nodes, and flat beyond them."""

    days: Array
    values: Array

    def at(self, days: Array) -> Array:
        return np.interp(days, self.days, self.values)


class Terms(NamedTuple):
    """What is known of the underlying, beside the quotes. The curves are the user's."""

    rate: Curve | None = None
    dividend: Curve | None = None
    forward: Curve | None = None
    cash: CashDividends = NO_DIVIDENDS
    on_futures: bool = False
    implied_spot: float | None = None  # at the moment of the quotes, which a stated one may not be


class Curves:
    """`known` has a `forward`, a `discount` or both, by days."""

    def __init__(self, known: pd.DataFrame, spot: float | None, terms: Terms) -> None:
        self.known, self.spot, self.terms = known, spot, terms
        self.days = known.index.to_numpy(float)

    def discount(self, days: Array) -> Array:
        """Log-linear between expiries, and at the last one's rate beyond it."""
        if self.terms.rate:
            return np.exp(-self.terms.rate.at(days) * days / DAYS_PER_YEAR)
        if "discount" not in self.known:
            return np.ones(np.shape(days))
        logs = np.log(self.known["discount"].to_numpy())
        inside = np.interp(days, np.append(0, self.days), np.append(0, logs))
        return np.exp(inside * np.maximum(days / self.days[-1], 1))

    def _paid(self, days: Array) -> Array:
        """The present value of the cash dividends up to each maturity."""
        cash = self.terms.cash
        values = np.cumsum(cash.amounts * self.discount(cash.years * DAYS_PER_YEAR))
        return np.append(0, values)[cash.count_within(days / DAYS_PER_YEAR)]

    def forward(self, days: Array) -> Array:
        """Between expiries it steps down at cash dividends, and the rest of the yield is even.

        Beyond the last, the yield is the user's, or else what the expiries show. Futures stay flat.
        """
        nodes, forwards = self.days, self.known["forward"].to_numpy()
        if given := self.terms.forward:
            nodes = np.union1d(nodes, given.days if len(given.days) > 1 else [])
            forwards = given.at(nodes)
        logs = np.log(forwards * self.discount(nodes) + self._paid(nodes))
        today = np.log(self.spot) if self.spot else logs[0]
        inside = np.interp(days, np.append(0, nodes), np.append(today, logs))

        last, later = nodes[-1], np.maximum(days, nodes[-1])
        if dividend := self.terms.dividend:
            growth = (dividend.at(last) * last - dividend.at(later) * later) / DAYS_PER_YEAR
        elif self.terms.on_futures:
            growth = np.log(self.discount(later) / self.discount(last))
        else:  # between expiries if it can be, since the spot may be of another moment
            start, first = (nodes[0], logs[0]) if last - nodes[0] >= _SHORTEST_SPAN else (0, today)
            growth = (later - last) * (logs[-1] - first) / (last - start) * (last >= _SHORTEST_SPAN)
        found = (np.exp(inside + growth) - self._paid(days)) / self.discount(days)
        if not given:
            return found
        stays = len(given.days) == 1 and not dividend and not self.terms.cash.amounts.size
        return np.where((days >= nodes[0]) & ((days <= last) | stays), given.at(days), found)[()]

    def table(self) -> pd.DataFrame:
        """By expiry. Rates are continuously compounded, from today; `forward_rate` is from the expiry before.

        `yield` is all that holding the underlying earns, and `dividends` the present value of that.
        `borrow` is what is left of it after the dividends that were given, and NaN if none were.
        """
        days, years = self.days, self.days / DAYS_PER_YEAR
        forward, discount = self.forward(days), self.discount(days)
        spot = self.terms.implied_spot or float(self.forward(np.zeros(1))[0])
        given = self.terms.dividend.at(days) if self.terms.dividend else 0
        borrow = np.log((spot - self._paid(days)) / (forward * discount)) / years - given
        are_given = self.terms.cash.amounts.size and self.terms.cash.horizon == np.inf
        columns = {
            "forward": forward,
            "discount": discount,
            "rate": -np.log(discount) / years,
            "forward_rate": -np.diff(np.log(discount), prepend=0) / np.diff(years, prepend=0),
            "yield": np.log(spot / (forward * discount)) / years,
            "dividends": spot - forward * discount,
            "borrow": borrow if self.terms.dividend or are_given else np.nan,
        }
        return pd.DataFrame(columns, pd.Index(days, name="days"))
