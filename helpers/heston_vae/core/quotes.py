"""One day's option quotes, as implied vols."""

import datetime
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.grid import checked_days, checked_log_moneyness

MAX_QUOTES = 2_000_000
MAX_VOL = 20.0


class Quotes:
    """A table with `days`, `log_moneyness` and `vol` (a decimal), one row per quote.

    Where known, it also has `bid_vol`, `ask_vol`, `weight` (on the squared error), `strike`,
    `forward` and `discount`. `dropped` counts, by reason, the rows of a file that were left out.

    >>> len(Quotes({"days": [30, 90], "log_moneyness": [0.0, -0.1], "vol": [0.2, 0.23]}))
    2
    """

    def __init__(
        self,
        table: pd.DataFrame | Mapping[str, ArrayLike],
        date: datetime.date | str | None = None,
        spot: float | None = None,
        dropped: dict[str, int] | None = None,
    ) -> None:
        self.table = pd.DataFrame(table).reset_index(drop=True)
        self.date: datetime.date | None = None if date is None else pd.Timestamp(date).date()
        self.spot = None if spot is None else float(checks.positive("spot", spot))
        self.dropped = dict(dropped or {})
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

    def column(self, name: str, default: float = np.nan) -> Array:
        """A copy of a column, filled with `default` if the table lacks it."""
        if name not in self.table:
            return np.full(len(self), default)
        return np.array(self.table[name], dtype=float)

    def days_until(self, expiry: ArrayLike) -> Array:
        """Days from the quotes' date to the close on each date. Numbers are days already."""
        given = np.asarray(expiry)
        if given.dtype.kind in "iufm" or isinstance(next(given.flat, None), datetime.timedelta):
            return checks.duration("expiry", given)
        if self.date is None:
            raise ValueError(
                f"expiry must be a number of days, since the quotes have no date; got {expiry!r}"
            )
        dates = pd.to_datetime(given.ravel(), format="ISO8601", errors="coerce").normalize()
        if dates.hasnans:
            raise ValueError(
                f"expiry must be days, or dates such as '2026-06-19', got {expiry!r:.80}"
            )
        return np.array((dates - pd.Timestamp(self.date)).days, float).reshape(given.shape)

    def forward(self, days: ArrayLike) -> Array:
        """The forward at any maturity; 1 if the quotes have neither forwards nor a spot."""
        return self._curve("forward", days, self.spot)

    def discount(self, days: ArrayLike) -> Array:
        """The discount factor at any maturity; 1 if the quotes have none."""
        return self._curve("discount", days, 1.0)

    def _curve(self, column: str, days: ArrayLike, today: float | None) -> Array:
        """Log-linear between expiries, and at the average rate beyond the last."""
        days = checks.within("days", checks.duration("days", days), 0)
        if column not in self.table:
            return np.full(days.shape, today or 1.0)
        known = np.log(self.table.groupby("days")[column].median())
        nodes = np.append(0.0, known.index)
        logs = np.append(known.iloc[0] if today is None else np.log(today), known)
        beyond = np.maximum(days / nodes[-1] - 1, 0) * (logs[-1] - logs[0])
        return np.exp(np.interp(days, nodes, logs) + beyond)
