"""Many surfaces near one, each free of arbitrage, and worked out only where they are asked for.

The log ratio of two neighbouring controls is about the total vol between them. So stretching those ratios
by a smooth field moves the log vols by about that field's average, for large moves as for small ones.
Where a stretch asks for calendar arbitrage, the earlier maturity gives way.
"""

from collections.abc import Iterator
from copy import copy
from functools import cached_property

import numpy as np

from heston_vae.arbitrage_free.evaluator import Evaluator
from heston_vae.arbitrage_free.marginals import (
    Marginals,
    clipped,
    controls_of,
    nearest_marginals,
)
from heston_vae.arbitrage_free.spline import GAPS
from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core import checks
from heston_vae.core.calendar import BusinessTime
from heston_vae.core.checks import Array, Index

_LARGEST_LEVEL, _LEAST_STRETCH = 3.0, 0.2
_STEP = 1e-5


def responses(base: ArbitrageFreeSurface, stretches: Array, k: Array) -> Array:
    """The slopes of each maturity's log vols at its `k`, by each of the `stretches`, (count, GAPS)."""
    days, log_ratios = np.repeat(base.maturities, k.shape[1]), base.log_ratios()
    evaluator = Evaluator(base.maturities, days, k.ravel(), base.spline)

    def log_vols(stretch: Array) -> Array:
        controls = controls_of(log_ratios * np.exp(stretch), base.spline)
        marginals = Marginals(controls, np.diff(controls), log_ratios, base.spline)
        return np.log(evaluator.of_marginals(marginals).vols).reshape(k.shape)

    here = log_vols(np.zeros(GAPS))
    return np.stack([log_vols(_STEP * one) - here for one in stretches], axis=-1) / _STEP


class StretchedSurfaces(ArbitrageFreeSurface):
    """Each row of `weights @ directions` is the log of a stretch, over the maturities and gaps of `base`."""

    def __init__(
        self, base: ArbitrageFreeSurface, directions: Array, weights: Array, clock: BusinessTime
    ) -> None:
        self.grid, self.maturities, self.spline = base.grid, base.maturities, base.spline
        self.clock, self.coverage, self.stderr, self.settings = clock, base.coverage, None, {}
        self._log_ratios, self._directions, self._weights = base.log_ratios(), directions, weights

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self._weights.shape[:-1]

    def _marginals(self, chunk: slice, first: int) -> Iterator[Marginals]:
        weights, base = self._weights.reshape(-1, len(self._directions)), self._log_ratios[first:]
        logs = (weights[chunk] @ self._directions[:, first * GAPS :]).reshape(-1, *base.shape)
        # A vol averages the stretches, so the exponential of a rough one would raise it.
        level = logs @ (self.spline.weights[1:] + self.spline.weights[:-1])[:, None] / 2
        shape = (1 + logs - level).clip(_LEAST_STRETCH, 1 / _LEAST_STRETCH)
        log_ratios = base * shape * np.exp(level.clip(-_LARGEST_LEVEL, _LARGEST_LEVEL))
        wanted = controls_of(log_ratios.reshape(-1, GAPS), self.spline)
        for controls in np.split(wanted, len(logs)):
            yield nearest_marginals(controls, self.spline)

    @cached_property
    def vols(self) -> Array:  # type: ignore[override]
        return self.at(self.grid.days[:, None], self.grid.log_moneyness)

    @cached_property
    def coefficients(self) -> Array:  # type: ignore[override]
        shape = self.batch_shape + self._log_ratios.shape
        checks.affordable("the surfaces", shape)
        each = (
            next(self._marginals(slice(n, n + 1), 0)) for n in range(np.prod(shape[:-2], dtype=int))
        )
        return np.reshape([clipped(np.log(one.rates)) for one in each], shape)

    def __getitem__(self, index: Index) -> "StretchedSurfaces":
        part = copy(self)
        part._weights = self._weights[np.arange(len(self))[index]]
        for name in ("vols", "coefficients"):
            vars(part).pop(name, None)
        return part
