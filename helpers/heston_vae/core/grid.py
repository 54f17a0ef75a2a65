"""The maturities and strikes at which a surface is known."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.core import checks
from heston_vae.core.checks import Array

DAYS_PER_YEAR = 365.0
MAX_DAYS = 36_500
MAX_LOG_MONEYNESS = 50.0
MAX_POINTS = 4_000_000
_ROUNDING = 1e-15


def _axis(name: str, values: Array) -> Array:
    values = np.atleast_1d(values)
    if values.ndim != 1 or not values.size:
        raise ValueError(f"{name} must be a non-empty 1-D sequence, got shape {values.shape}")
    checks.require(name, values[1:], np.diff(values) > 0, "sorted and strictly increasing")
    return checks.frozen(values)


def checked_days(days: ArrayLike, longest: float = MAX_DAYS) -> Array:
    return checks.within("days", checks.positive("days", checks.duration("days", days)), 0, longest)


def checked_log_moneyness(values: ArrayLike) -> Array:
    name = "log_moneyness, which is log(strike / forward),"
    return checks.within(name, values, -MAX_LOG_MONEYNESS, MAX_LOG_MONEYNESS)


@dataclass(frozen=True, eq=False, init=False)
class Grid:
    """Days to expiry by log(strike / forward), both increasing.

    >>> Grid([30, 365], [-0.1, 0.0, 0.1]).shape
    (2, 3)
    """

    days: Array
    log_moneyness: Array

    def __init__(self, days: ArrayLike, log_moneyness: ArrayLike) -> None:
        strikes = _axis("log_moneyness", checked_log_moneyness(log_moneyness))
        object.__setattr__(self, "days", _axis("days", checked_days(days)))
        object.__setattr__(self, "log_moneyness", strikes)
        if self.size > MAX_POINTS:
            raise ValueError(f"a grid may have {MAX_POINTS:,} points, got {self.size:,}")

    @classmethod
    def article(cls) -> "Grid":
        """17 maturities up to a year, and 100 strikes that crowd around the forward."""
        days = [6, 12, 18, *range(26, 365, 26)]
        return cls(days, np.linspace(-(0.4 ** (1 / 3)), 0.6 ** (1 / 3), 100) ** 3)

    @property
    def years(self) -> Array:
        return self.days / DAYS_PER_YEAR

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.days), len(self.log_moneyness)

    @property
    def size(self) -> int:
        return len(self.days) * len(self.log_moneyness)

    def points(self) -> tuple[Array, Array]:
        """Days and log-moneyness of every point, flattened in the order of a surface's vols."""
        return np.repeat(self.days, self.shape[1]), np.tile(self.log_moneyness, self.shape[0])

    def __eq__(self, other: object) -> bool:
        """Up to rounding, since powers and exponentials end in other bits on another CPU."""
        if not (isinstance(other, Grid) and self.shape == other.shape):
            return False
        axes = (self.days, other.days), (self.log_moneyness, other.log_moneyness)
        return all((np.abs(one - two) <= _ROUNDING * np.abs(one).max()).all() for one, two in axes)

    def __repr__(self) -> str:
        days, k = self.days, self.log_moneyness
        return (
            f"Grid({len(days)} maturities from {days[0]:g} to {days[-1]:g} days, "
            f"{len(k)} strikes from log-moneyness {k[0]:.3g} to {k[-1]:.3g})"
        )
