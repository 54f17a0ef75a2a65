"""A surface that is free of static arbitrage at every maturity and strike, not only on a grid."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from heston_vae.arbitrage_free import far_end, prices
from heston_vae.arbitrage_free.evaluator import Evaluation, Evaluator
from heston_vae.arbitrage_free.joined import JoinedSurfaces
from heston_vae.arbitrage_free.marginals import (
    Marginals,
    coefficients_of,
    controls_of,
    marginals_from,
)
from heston_vae.arbitrage_free.measures import MeasuredSurface
from heston_vae.arbitrage_free.spline import GAPS, Basis, basis, converted, kind_of
from heston_vae.core import black, checks
from heston_vae.core.calendar import CALENDAR_TIME, BusinessTime
from heston_vae.core.checks import Array, Index
from heston_vae.core.grid import (
    MAX_DAYS,
    MAX_LOG_MONEYNESS,
    Grid,
    checked_days,
    checked_log_moneyness,
)
from heston_vae.core.jit import in_chunks
from heston_vae.core.surface import Surface

_SURFACES_PER_CHUNK = 64

Reader = Callable[[Evaluator, Evaluation], Array]


def checked_points(
    days: ArrayLike,
    log_moneyness: ArrayLike,
    batch_shape: tuple[int, ...] = (),
    longest: float = MAX_DAYS,
) -> tuple[Array, Array, tuple[int, ...]]:
    """A caller's days and log-moneyness, flat, and the shape that those broadcast to."""
    days, k = checked_days(days, longest), checked_log_moneyness(log_moneyness)
    shape = checks.common_shape(days=days, log_moneyness=k)
    checks.affordable("the result", batch_shape + shape)
    return checks.flat(days, shape), checks.flat(k, shape), shape


def _vols(_: Evaluator, evaluation: Evaluation) -> Array:
    return evaluation.vols


class ArbitrageFreeSurface(MeasuredSurface):
    """What the arbitrage-free models decode to. Its methods take any days and log-moneyness, which
    broadcast; batch axes come first in the result.

    Before the first maturity the spot's distribution shrinks towards the forward like √days. Past
    the last, the at-the-money vol stays flat. Past the grid's strikes it is still that one
    distribution, so prices stay convex, and vols finite.

    `maturities` are in the business days of `clock`, and every argument is in calendar days.
    """

    def __init__(
        self,
        grid: Grid,
        maturities: Array,
        coefficients: Array,  # (..., maturities, GAPS)
        clock: BusinessTime = CALENDAR_TIME,
        spline: Basis | None = None,
    ) -> None:
        self.spline = spline or basis()
        self.maturities, self.coefficients, self.clock = maturities, coefficients, clock
        vols = self._flat_vols(*grid.points())
        super().__init__(grid, vols.reshape(vols.shape[:-1] + grid.shape))

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.coefficients.shape[:-2]

    def _marginals(self, chunk: slice, first: int) -> Iterator[Marginals]:
        """Of some surfaces, from their `first` maturity on: none depends on an earlier one."""
        rows = self.coefficients.reshape(-1, len(self.maturities), GAPS)
        return (marginals_from(one[first:], self.spline) for one in rows[chunk])

    def _each(self, business: Array, k: Array, read: Reader) -> Array:
        """What `read` gives for each surface, at flat points: (..., points). `k` may have a row for each."""
        count, last = math.prod(self.batch_shape), self.maturities[-1]
        out, far = np.empty((count, len(business))), np.flatnonzero(business > last)
        first = max(int(np.searchsorted(self.maturities, business.min(initial=last))) - 1, 0)
        inside = Evaluator(self.maturities[first:], np.minimum(business, last), k, self.spline)

        def fill(chunk: slice) -> None:
            for n, marginals in enumerate(self._marginals(chunk, first), chunk.start):
                evaluator = inside if k.ndim == 1 else inside.with_strikes_of(n)
                out[n] = read(evaluator, evaluator.of_marginals(marginals))
                if far.size:
                    later, continued = far_end.continued(last, marginals)
                    beyond = Evaluator(later, business[far], evaluator.points.k[far])
                    out[n, far] = read(beyond, beyond.of_marginals(continued))

        in_chunks(fill, count, _SURFACES_PER_CHUNK)
        return out.reshape(self.batch_shape + business.shape)

    def _flat_vols(self, days: Array, k: Array) -> Array:
        business = self.clock.at(days)
        vols = self._each(business, k, _vols)
        vols *= np.sqrt(business / days)
        return vols

    def _read(
        self, days: ArrayLike, log_moneyness: ArrayLike, flat: Callable[[Array, Array], Array]
    ) -> Array:
        days, k, shape = checked_points(days, log_moneyness, self.batch_shape)
        return flat(days, k).reshape(self.batch_shape + shape)[()]

    def _joined(self, batches: Sequence[Surface]) -> Surface:
        return JoinedSurfaces.of(batches)

    def _stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        arrays = {"maturities": self.maturities, "coefficients": self.coefficients}
        arrays["clock"] = np.array(self.clock[:2])
        if self.coverage:
            arrays["coverage"] = np.array(self.coverage)
        return {"knots": kind_of(self.spline), "settlement": self.clock.settlement}, arrays

    def controls_at(self, maturities: Array, spline: Basis) -> Array:
        """Of a single surface, at other business days or on other knots."""
        marginals = marginals_from(self.coefficients, self.spline)
        own, controls = self.maturities, marginals.controls
        if maturities[-1] > own[-1]:
            later, marginals = far_end.continued(own[-1], marginals)
            own, controls = np.append(own, later[1:]), np.vstack([controls, marginals.controls[1:]])
        controls = np.vstack([np.ones(GAPS + 1), controls])
        points = Evaluator(own, maturities, 0 * maturities).points
        blend = points.blend[:, None]
        controls = (1 - blend) * controls[points.row] + blend * controls[points.row + 1]
        return converted(controls, self.spline, spline)

    def log_ratios(self, maturities: Array | None = None, spline: Basis | None = None) -> Array:
        """Of neighbouring `controls_at`, by default its own."""
        maturities = self.maturities if maturities is None else maturities
        return np.maximum(
            np.diff(np.log(self.controls_at(maturities, spline or self.spline))), 1e-12
        )

    def stretched(self, by: Array, maturities: Array, spline: Basis) -> "ArbitrageFreeSurface":
        """With those `log_ratios` multiplied, as far as that leaves no calendar arbitrage."""
        controls = controls_of(by * self.log_ratios(maturities, spline), spline)
        coefficients = coefficients_of(controls, spline)
        return ArbitrageFreeSurface(self.grid, maturities, coefficients, self.clock, spline)

    @property
    def strike_range(self) -> tuple[float, float]:
        return -MAX_LOG_MONEYNESS, MAX_LOG_MONEYNESS

    def __getitem__(self, index: Index) -> "ArbitrageFreeSurface":
        part, rows = copy(self), np.arange(len(self))[index]
        part.vols, part.coefficients, part.settings = self.vols[rows], self.coefficients[rows], {}
        return part

    def at(self, days: ArrayLike, log_moneyness: ArrayLike) -> Array:
        """Implied vols."""
        return self._read(days, log_moneyness, self._flat_vols)

    def at_own_strikes(self, days: Array, log_moneyness: Array) -> Array:
        """Of a batch, where each surface has its own row of log-moneyness for those flat days."""
        return self._flat_vols(checked_days(days), checked_log_moneyness(log_moneyness))

    def density(self, days: ArrayLike, log_moneyness: ArrayLike) -> Array:
        """The risk-neutral density of log(spot / forward). It is continuous and positive."""

        def read(evaluator: Evaluator, evaluation: Evaluation) -> Array:
            found = evaluation.solution
            return (
                evaluator.points.strike
                * np.exp(-0.5 * found.x**2 - black.LOG_SQRT_2PI)
                / found.slope
            )

        return self._read(days, log_moneyness, lambda t, k: self._each(self.clock.at(t), k, read))

    def probability_above(self, days: ArrayLike, log_moneyness: ArrayLike) -> Array:
        """The risk-neutral probability that the spot ends above the strike."""

        def read(_: Evaluator, evaluation: Evaluation) -> Array:
            found = evaluation.solution
            return ndtr(np.where(found.side, -found.x, found.x))

        return self._read(days, log_moneyness, lambda t, k: self._each(self.clock.at(t), k, read))

    def local_vol(self, days: ArrayLike, log_moneyness: ArrayLike) -> Array:
        """Dupire's local vol, in closed form. It is continuous in strike, and steps in time.

        A fit's weekends and events are in it as averages over each day.
        """

        def read(evaluator: Evaluator, evaluation: Evaluation) -> Array:
            return prices.local_vols(
                evaluation.pieces, evaluator.points, evaluation.solution, evaluator.root_years
            )

        def flat(days: Array, k: Array) -> Array:
            return self._each(self.clock.at(days), k, read) * np.sqrt(self.clock.pace(days))

        return self._read(days, log_moneyness, flat)
