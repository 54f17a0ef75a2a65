"""A checker of static arbitrage, for any surface or quotes. It looks at prices and at nothing else."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from heston_vae.core import black, checks, quote_arbitrage
from heston_vae.core.checks import Array, Mask
from heston_vae.core.grid import Grid
from heston_vae.core.surface import Surface

if TYPE_CHECKING:
    from pandas import DataFrame

KINDS = ("calendar", "butterfly", "call_spread")


class Report(ABC):
    """It is true when there is no arbitrage."""

    @property
    @abstractmethod
    def counts(self) -> dict[str, int]: ...

    def _faults(self) -> list[str]:
        found = [
            f"{count} {kind.replace('_', '-')}" for kind, count in self.counts.items() if count
        ]
        return [f"arbitrage: {', '.join(found)} violations"] if found else []

    @property
    def ok(self) -> bool:
        return not self._faults()

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return "; ".join(self._faults()) or "no arbitrage"


@dataclass(frozen=True, repr=False)
class QuotesReport(Report):
    """`violations` has a trade in each row, largest first, by the rows of the quotes' table.

    Selling the call of `sell` at its bid, and covering it with `buy_lower` and `buy_higher` at their
    asks, earns the `amount`, over the forward. Row -1 is the forward itself.
    """

    violations: "DataFrame"

    @property
    def counts(self) -> dict[str, int]:
        return {kind: int((self.violations["kind"] == kind).sum()) for kind in KINDS}


@dataclass(frozen=True, repr=False)
class ArbitrageReport(Report):
    """Where each kind of arbitrage is: arrays shaped like the vols, zero where there is none.

    Each entry is the amount, in price over forward, by which the call at that point is
    - `calendar`: below the same call at an earlier maturity (at a hole, the most that it can be worth);
    - `butterfly`: above the chord between its neighbours;
    - `call_spread`: above the call at the next lower strike, or below it by more than the gap.

    A surface without any vol is `empty`, and does not pass.
    """

    grid: Grid
    calendar: Array
    butterfly: Array
    call_spread: Array
    empty: Mask  # for each surface of a batch

    @property
    def counts(self) -> dict[str, int]:
        return {kind: int(np.count_nonzero(getattr(self, kind))) for kind in KINDS}

    @property
    def clean(self) -> Mask:
        """For each surface of a batch, whether it is free of arbitrage."""
        return ~(
            (self.calendar + self.butterfly + self.call_spread).any(axis=(-2, -1)) | self.empty
        )

    @property
    def violations(self) -> "DataFrame":
        """A table of every violation, largest first."""
        import pandas as pd

        amounts = np.stack([getattr(self, kind).reshape(-1, *self.grid.shape) for kind in KINDS])
        kind, surface, row, column = found = np.nonzero(amounts)
        table = {
            "kind": np.array(KINDS)[kind],
            "surface": surface,
            "days": self.grid.days[row],
            "log_moneyness": self.grid.log_moneyness[column],
            "amount": amounts[found],
        }
        return pd.DataFrame(table).sort_values("amount", ascending=False, ignore_index=True)

    def _faults(self) -> list[str]:
        unchecked = f"not checked: {self.empty.sum()} of {self.empty.size} surfaces are all NaN"
        return super()._faults() + [unchecked] * bool(self.empty.any())


def check_arbitrage(surface: Any, tolerance: float = 1e-12) -> Report:
    """Find calendar, butterfly and call-spread arbitrage among a surface's known points.

    `tolerance` is in price over forward. Holes are skipped, and their neighbours compared. Among
    quotes, it finds what can be traded at their bids and asks.

    >>> check_arbitrage(Surface(Grid([30, 60], [0.0]), [[0.3], [0.2]]))
    arbitrage: 1 calendar violations
    """
    checks.within("tolerance", tolerance, 0)
    if hasattr(surface, "bids_and_asks"):
        return QuotesReport(quote_arbitrage.trades(surface, tolerance))
    if not isinstance(surface, Surface):
        raise ValueError(
            f"surface must be a Surface or one day's Quotes, got {type(surface).__name__}"
        )
    if not surface.vols.size:
        raise ValueError("surface must hold a surface to check, got an empty batch")
    k = surface.grid.log_moneyness
    otm = np.exp(black.log_otm_price(k, np.sqrt(surface.total_variance)))
    calendar = np.fmax.accumulate(otm, axis=-2) - otm

    # The call at strike zero is worth the forward, and is the first strike's lower neighbour.
    strike = np.concatenate([[0.0], np.exp(k), [np.nan]])
    otm = np.insert(otm, [0, len(k)], [0.0, np.nan], axis=-1)
    call = otm + np.maximum(1 - strike, 0)
    place = np.arange(len(strike))
    known = np.isfinite(call)
    lower = np.maximum.accumulate(np.where(known, place, 0), axis=-1)[..., :-2]
    upper = np.minimum.accumulate(np.where(known, place, -1)[..., ::-1] % len(strike), axis=-1)
    upper = upper[..., ::-1][..., 2:]

    at_lower, at_upper = (np.take_along_axis(call, side, axis=-1) for side in (lower, upper))
    gap, fall = strike[1:-1] - strike[lower], at_lower - call[..., 1:-1]
    butterfly = (at_lower - at_upper) * (gap / (strike[upper] - strike[lower])) - fall
    call_spread = np.maximum(-fall, fall - gap)
    if np.isnan(surface.vols).any():
        # At a hole, an earlier call must still be under the smile's chord; or, past its last strike,
        # under its last call.
        share = np.nan_to_num(gap / (strike[upper] - strike[lower]))
        ceiling = at_lower + share * np.nan_to_num(at_upper - at_lower)
        earlier = np.fmax.accumulate(call[..., 1:-1], axis=-2)
        calendar = np.where(known[..., 1:-1], calendar, earlier - ceiling)
    amounts = (np.where(x > tolerance, x, 0.0) for x in (calendar, butterfly, call_spread))
    empty = np.logical_and.reduce(np.isnan(surface.vols), axis=(-2, -1))
    return ArbitrageReport(surface.grid, **dict(zip(KINDS, amounts, strict=True)), empty=empty)
