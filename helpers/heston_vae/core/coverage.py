"""The maturities and strikes that quotes span. Anything else is extrapolated."""

from typing import NamedTuple

import numpy as np

from heston_vae.core.checks import Array, Mask

_ROUNDING = 1e-9


class Coverage(NamedTuple):
    days: Array  # the quoted maturities
    lowest: Array  # log-moneyness
    highest: Array

    @classmethod
    def of(cls, days: Array, log_moneyness: Array) -> "Coverage":
        days, smile = np.unique(days, return_inverse=True)
        lowest, highest = np.full(len(days), np.inf), np.full(len(days), -np.inf)
        np.minimum.at(lowest, smile, log_moneyness)
        np.maximum.at(highest, smile, log_moneyness)
        return cls(days, lowest, highest)

    def excludes(self, days: Array, log_moneyness: Array) -> Mask:
        """Between maturities, the edges move linearly in √days."""
        low, high = (np.interp(days**0.5, self.days**0.5, edge) for edge in self[1:])
        beyond = np.maximum(self.days[0] - days, days - self.days[-1])
        return np.maximum(beyond, np.maximum(low - log_moneyness, log_moneyness - high)) > _ROUNDING
