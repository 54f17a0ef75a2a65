"""A surface that is free of static arbitrage at every maturity and strike, not only on a grid."""

from collections.abc import Callable
from typing import Any

import numpy as np

from heston_vae.core import black, checks
from heston_vae.core.checks import Array
from heston_vae.core.grid import MAX_LOG_MONEYNESS, Grid, checked_days, checked_log_moneyness
from heston_vae.core.jit import in_chunks
from heston_vae.core.surface import Surface
from heston_vae.latent.smooth import prices
from heston_vae.latent.smooth.basis import GAPS
from heston_vae.latent.smooth.lens import Lens, Sight

_SURFACES_PER_CHUNK = 64


class SmoothSurface(Surface):
    """What the arbitrage-free models decode to. Its methods take any days and log-moneyness, which
    broadcast; batch axes come first in the result.

    Days run from above 0 to the last maturity. Before the first maturity the spot's distribution
    shrinks towards the forward like √days. Past the grid's strikes it is still that one distribution,
    so prices stay convex, and vols finite.
    """

    def __init__(
        self, grid: Grid, maturities: Array, coefficients: Array, lens: Lens | None = None
    ) -> None:
        self.maturities, self.coefficients = maturities, coefficients  # (..., maturities, GAPS)
        lens = lens or Lens(maturities, *grid.points())
        super().__init__(grid, self._each(lens, grid.shape, lambda _, sight: sight.vols))

    def _each(
        self, lens: Lens, shape: tuple[int, ...], read: Callable[[Lens, Sight], Array]
    ) -> Array:
        rows = self.coefficients.reshape(-1, len(self.maturities), GAPS)
        out = np.empty((len(rows), len(lens.points.k)))

        def fill(chunk: slice) -> None:
            for n in range(len(rows))[chunk]:
                out[n] = read(lens, lens.look(rows[n]))

        in_chunks(fill, len(rows), _SURFACES_PER_CHUNK)
        return out.reshape(self.coefficients.shape[:-2] + shape)[()]

    def _read(self, days: Any, log_moneyness: Any, read: Callable[[Lens, Sight], Array]) -> Array:
        days, k = checked_days(days, self.maturities[-1]), checked_log_moneyness(log_moneyness)
        shape = checks.common_shape(days=days, log_moneyness=k)
        checks.affordable("the result", self.batch_shape + shape)
        lens = Lens(self.maturities, checks.flat(days, shape), checks.flat(k, shape))
        return self._each(lens, shape, read)

    @property
    def strike_range(self) -> tuple[float, float]:
        return -MAX_LOG_MONEYNESS, MAX_LOG_MONEYNESS

    def __getitem__(self, index: Any) -> "SmoothSurface":
        part = object.__new__(SmoothSurface)
        vars(part).update(vars(super().__getitem__(index)), maturities=self.maturities)
        part.coefficients = self.coefficients[np.arange(len(self))[index]]
        return part

    def at(self, days: Any, log_moneyness: Any) -> Array:
        """Implied vols."""
        return self._read(days, log_moneyness, lambda _, sight: sight.vols)

    def density(self, days: Any, log_moneyness: Any) -> Array:
        """The risk-neutral density of log(spot / forward). It is continuous and positive."""

        def read(lens: Lens, sight: Sight) -> Array:
            found = sight.solution
            return lens.points.strike * np.exp(-0.5 * found.x**2 - black.LOG_SQRT_2PI) / found.slope

        return self._read(days, log_moneyness, read)

    def local_vol(self, days: Any, log_moneyness: Any) -> Array:
        """Dupire's local vol, in closed form. It is continuous in strike, and steps at each maturity."""

        def read(lens: Lens, sight: Sight) -> Array:
            return prices.local_vols(sight.pieces, lens.points, sight.solution, lens.root_years)

        return self._read(days, log_moneyness, read)
