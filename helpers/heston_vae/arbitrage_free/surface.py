"""A surface that is free of static arbitrage at every maturity and strike, not only on a grid."""

from collections.abc import Callable
from copy import copy

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.arbitrage_free import prices
from heston_vae.arbitrage_free.evaluator import Evaluation, Evaluator
from heston_vae.arbitrage_free.spline import GAPS
from heston_vae.core import black, checks
from heston_vae.core.checks import Array, Index
from heston_vae.core.grid import MAX_LOG_MONEYNESS, Grid, checked_days, checked_log_moneyness
from heston_vae.core.jit import in_chunks
from heston_vae.core.surface import Surface

_SURFACES_PER_CHUNK = 64


def checked_points(
    maturities: Array, days: ArrayLike, log_moneyness: ArrayLike, batch_shape: tuple[int, ...]
) -> tuple[Evaluator, tuple[int, ...]]:
    """An evaluator at a caller's points, and the shape that those broadcast to."""
    days, k = checked_days(days, maturities[-1]), checked_log_moneyness(log_moneyness)
    shape = checks.common_shape(days=days, log_moneyness=k)
    checks.affordable("the result", batch_shape + shape)
    return Evaluator(maturities, checks.flat(days, shape), checks.flat(k, shape)), shape


class ArbitrageFreeSurface(Surface):
    """What the arbitrage-free models decode to. Its methods take any days and log-moneyness, which
    broadcast; batch axes come first in the result.

    Days run from above 0 to the last maturity. Before the first maturity the spot's distribution
    shrinks towards the forward like √days. Past the grid's strikes it is still that one distribution,
    so prices stay convex, and vols finite.
    """

    def __init__(
        self, grid: Grid, maturities: Array, coefficients: Array, evaluator: Evaluator | None = None
    ) -> None:
        self.maturities, self.coefficients = maturities, coefficients  # (..., maturities, GAPS)
        evaluator = evaluator or Evaluator(maturities, *grid.points())
        super().__init__(
            grid, self._each(evaluator, grid.shape, lambda _, evaluation: evaluation.vols)
        )

    def _each(
        self,
        evaluator: Evaluator,
        shape: tuple[int, ...],
        read: Callable[[Evaluator, Evaluation], Array],
    ) -> Array:
        rows = self.coefficients.reshape(-1, len(self.maturities), GAPS)
        out = np.empty((len(rows), evaluator.size))

        def fill(chunk: slice) -> None:
            for n in range(len(rows))[chunk]:
                out[n] = read(evaluator, evaluator.evaluate(rows[n]))

        in_chunks(fill, len(rows), _SURFACES_PER_CHUNK)
        return out.reshape(self.coefficients.shape[:-2] + shape)[()]

    def _read(
        self,
        days: ArrayLike,
        log_moneyness: ArrayLike,
        read: Callable[[Evaluator, Evaluation], Array],
    ) -> Array:
        evaluator, shape = checked_points(self.maturities, days, log_moneyness, self.batch_shape)
        return self._each(evaluator, shape, read)

    @property
    def strike_range(self) -> tuple[float, float]:
        return -MAX_LOG_MONEYNESS, MAX_LOG_MONEYNESS

    def __getitem__(self, index: Index) -> "ArbitrageFreeSurface":
        part, rows = copy(self), np.arange(len(self))[index]
        part.vols, part.coefficients, part.settings = self.vols[rows], self.coefficients[rows], {}
        return part

    def at(self, days: ArrayLike, log_moneyness: ArrayLike) -> Array:
        """Implied vols."""
        return self._read(days, log_moneyness, lambda _, evaluation: evaluation.vols)

    def density(self, days: ArrayLike, log_moneyness: ArrayLike) -> Array:
        """The risk-neutral density of log(spot / forward). It is continuous and positive."""

        def read(evaluator: Evaluator, evaluation: Evaluation) -> Array:
            found = evaluation.solution
            return (
                evaluator.points.strike
                * np.exp(-0.5 * found.x**2 - black.LOG_SQRT_2PI)
                / found.slope
            )

        return self._read(days, log_moneyness, read)

    def local_vol(self, days: ArrayLike, log_moneyness: ArrayLike) -> Array:
        """Dupire's local vol, in closed form. It is continuous in strike, and steps at each maturity."""

        def read(evaluator: Evaluator, evaluation: Evaluation) -> Array:
            return prices.local_vols(
                evaluation.pieces, evaluator.points, evaluation.solution, evaluator.root_years
            )

        return self._read(days, log_moneyness, read)
