"""One day's option quotes, as implied vols."""

import datetime
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.clock import Clock
from heston_vae.core.curves import Curves, Terms
from heston_vae.core.grid import MAX_DAYS, checked_days, checked_log_moneyness

MAX_QUOTES = 2_000_000
MAX_VOL = 20.0
MAX_RELATIVE_STRIKE = 10.0


class Quotes:
    """A table with `days`, `log_moneyness` and `vol` (a decimal), one row per quote.

    Where known, it also has `bid_vol`, `ask_vol`, `weight` (on the squared error), `strike`,
    `forward` and `discount`. `dropped` counts, by reason, the rows of a file that were left out, and
    `report` says how it was read. `date` may have an hour; otherwise it is New York's close. Vols are
    European, whatever the `exercise` of the options that they came from.

    >>> len(Quotes({"days": [30, 90], "log_moneyness": [0.0, -0.1], "vol": [0.2, 0.23]}))
    2
    """

    def __init__(
        self,
        table: pd.DataFrame | Mapping[str, ArrayLike],
        date: datetime.date | str | Clock | None = None,
        spot: float | None = None,
        dropped: dict[str, int] | None = None,
    ) -> None:
        self.table = pd.DataFrame(table).reset_index(drop=True)
        self.clock = date if date is None or isinstance(date, Clock) else Clock.at(date)
        self.date: datetime.date | None = self.clock.now.date() if self.clock else None
        self.spot = None if spot is None else float(checks.positive("spot", spot))
        self.dropped = dict(dropped or {})
        self.report, self.underlying, self.exercise, self.terms = "", "", "european", Terms()
        self.lacks = ""  # the reader's arguments that forwards and discount factors still need
        if not {"days", "log_moneyness", "vol"} <= set(self.table):
            raise ValueError(
                f"table needs the columns days, log_moneyness and vol, got {list(self.table)}"
            )
        checks.whole("the number of quotes", len(self.table), 1, MAX_QUOTES)
        days = checked_days(self.table["days"])
        if self.table["days"].dtype.kind not in "iuf":
            self.table["days"] = days
        checked_log_moneyness(self.table["log_moneyness"])
        checks.within("vol, as a decimal,", checks.positive("vol", self.table["vol"]), 0, MAX_VOL)
        if "weight" in self.table and not checks.within("weight", self.table["weight"], 0).any():
            raise ValueError("weight must be positive for some quote, got only zeros")
        for name in {"strike", "forward", "discount"} & set(self.table):
            checks.positive(name, self.table[name])

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        days = self.table["days"]
        date = f" on {self.date}" if self.date else ""
        dropped = f"; dropped {self.dropped}" if self.dropped else ""
        return f"Quotes({len(self):,}{date}, {days.min():.4g} to {days.max():.4g} days{dropped})"

    @property
    def time(self) -> pd.Timestamp | None:
        """Of the quotes, on their market's wall clock."""
        return self.clock.now if self.clock else None

    @property
    def has_currency(self) -> bool:
        """Whether it is known what a strike means. If not, strikes are fractions of the forward."""
        return bool(self.spot) or "forward" in self.table

    def column(self, name: str, default: float = np.nan) -> Array:
        """A copy of a column, filled with `default` if the table lacks it."""
        if name not in self.table:
            return np.full(len(self), default)
        return np.array(self.table[name], dtype=float)

    def bids_and_asks(self) -> tuple[Array, Array]:
        """As vols. A quote's own vol stands for a side that it lacks."""
        bids, asks, vols = map(self.column, ("bid_vol", "ask_vol", "vol"))
        return np.where(np.isnan(bids), vols, bids), np.where(np.isnan(asks), vols, asks)

    def days_until(self, expiry: ArrayLike, name: str = "expiry") -> Array:
        """Days from the quotes' time to each expiry. Numbers are days already.

        A date alone means the settlement on that date, and an hour without a zone is the market's.
        """
        given = np.asarray(expiry)
        if given.dtype.kind in "iufm" or isinstance(next(given.flat, None), datetime.timedelta):
            return checks.duration(name, given)
        if self.clock is None:
            raise ValueError(
                f"{name} must be a number of days, since the quotes have no date; got {expiry!r}"
            )
        codes, distinct = pd.factorize(given.ravel(), use_na_sentinel=False)
        moments = [pd.to_datetime(one, format="ISO8601", errors="coerce") for one in distinct]
        if any(map(pd.isna, moments)):
            raise ValueError(
                f"{name} must be days, or dates such as '2026-06-19' or '2026-06-19T09:30', "
                f"got {expiry!r:.80}"
            )
        return np.array([self.clock.days_until(one) for one in moments])[codes].reshape(given.shape)

    def expiries(self, days: ArrayLike) -> pd.DatetimeIndex:
        """The inverse of `days_until`, to the minute, for quotes that have a date."""
        return (self.time + pd.to_timedelta(np.asarray(days), "D")).round("min")

    def forward(self, days: ArrayLike) -> Array:
        """The forward at any maturity; 1 for quotes made by hand without a spot or forwards."""
        return self._curves("forward").forward(_checked(days))

    def discount(self, days: ArrayLike) -> Array:
        """The discount factor at any maturity; 1 for quotes made by hand without a spot or forwards."""
        return self._curves("discount").discount(_checked(days))

    @property
    def is_by_futures(self) -> bool:
        """Whether an option is exercised into its expiry's future, and not into a spot."""
        return self.terms.on_futures and not self.terms.implied_spot

    def spot_for(self, days: Array) -> Array:
        """The price of what options of those maturities are exercised into, at the quotes' moment."""
        if self.is_by_futures:
            return self.forward(days)
        return np.full(np.shape(days), self.terms.implied_spot or self.forward(0))

    def log_moneyness(self, strike: Array, days: Array) -> Array:
        if not self.has_currency:
            allowed = "a fraction of the forward, since the quotes have no spot= or forward"
            checks.require("strike", strike, strike < MAX_RELATIVE_STRIKE, allowed)
        return np.log(strike / self.forward(days))

    def carry(self) -> pd.DataFrame:
        """By expiry: the forward, discount factor, rate, yield, dividends and borrow. See `Curves.table`."""
        table = self._curves("forward", "discount").table()
        if self.time is not None:
            table.insert(0, "expiry", self.expiries(table.index))
        return table

    def _curves(self, *needed: str) -> Curves:
        known = self.table.groupby("days")[list({"forward", "discount"} & set(self.table))].median()
        for column in sorted(set(needed) - set(known)):
            if self.lacks:
                raise ValueError(
                    f"the {column} is not known: pass {self.lacks} when reading the quotes"
                )
            if self.has_currency:
                raise ValueError(f"the quotes' table must have a column {column!r}, and has none")
            known[column] = 1.0
        return Curves(known, self.spot, self.terms)


def _checked(days: ArrayLike) -> Array:
    return checks.within("days", checks.duration("days", days), 0, MAX_DAYS)
