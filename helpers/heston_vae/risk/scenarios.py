"""Where the spot and its surface may stand some trading days from now."""

from functools import cached_property
from typing import Any

import numpy as np

from heston_vae.arbitrage_free.stretched import StretchedSurfaces, responses
from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core import checks
from heston_vae.core.blas import one_blas_thread
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.jit import in_chunks
from heston_vae.core.surface import Surface
from heston_vae.latent.fit import Fit
from heston_vae.risk import states
from heston_vae.risk.series import CARRY_DAYS, SIZE
from heston_vae.risk.simulation import Draws, Simulation

_CHUNK = 500  # scenarios, whose arrays stay in the cache
_PROBES = 1.2 * np.sinh(np.linspace(-1.75, 1.75, 29))  # in standard deviations
_SMOOTHING = 2e-5  # of a stretch's bends, against the misses of the log vols


def stretches_for(surface: ArbitrageFreeSurface) -> Array:
    """The log stretch that moves a surface's vols as each node of a state does: (SIZE, its gaps).

    Maturities hardly affect each other, so each is a small least-squares problem.
    """
    rows, places = surface.maturities, surface.spline.knots.both[1:-1]
    days = surface.clock.inverse().at(rows)[:, None]
    k = np.array(
        [
            np.interp(_PROBES, surface.spline.knots.places, row)
            for row in np.log(surface.controls_at(rows, surface.spline))
        ]
    )
    k = k.clip(-8, 8)
    vols, further = (surface.at(days, k * factor) for factor in (1, 1 + 1e-6))
    distance = k / (vols * np.sqrt(days / DAYS_PER_YEAR))
    # At a fixed strike, a higher vol is also a shorter distance along the smile.
    at_a_strike = 1 - np.log(further / vols) / 1e-6
    wanted = states.by_distance(distance) * at_a_strike[..., None]

    shapes = states.by_distance(places).T
    slopes, bends = responses(surface, shapes, k), np.diff(np.eye(len(shapes)), 2, axis=0)
    mixes = np.linalg.solve(slopes.mT @ slopes + _SMOOTHING * bends.T @ bends, slopes.mT @ wanted)
    stretches = np.einsum("ra,rsb,sg->abrg", states.by_days(rows), mixes, shapes, optimize=True)
    return stretches.reshape(states.SIZE, -1)


class Scenarios:
    """The result of `dynamics.scenarios`.

    returns: the n log returns of the spot. paths: those to each trading day on the way, (n, days).
    surface: the n surfaces. Their days count from the horizon, and their strikes from its forwards.
    elapsed: the calendar days to each trading day; the last is the horizon.
    today: the refined fit that they start from.
    """

    def __init__(
        self, today: Fit, stretches: Array, elapsed: Array, simulation: Simulation, draws: Draws
    ) -> None:
        self.today, self.elapsed = today, elapsed
        self._stretches, self._simulation, self._draws = stretches, simulation, draws
        self.paths, self._changes = (
            np.empty(draws.places.shape),
            np.empty((len(draws.places), SIZE)),
        )

        def fill(chunk: slice) -> None:
            for day, (returns, changes) in enumerate(simulation.paths(draws.of(chunk))):
                self.paths[chunk, day], last = returns, changes
            self._changes[chunk] = last

        with one_blas_thread():
            in_chunks(fill, len(self), _CHUNK)
        self.returns = self.paths[:, -1]

    def __len__(self) -> int:
        return len(self.paths)

    def __repr__(self) -> str:
        return f"Scenarios({len(self):,}, {len(self.elapsed)} trading days from {self.today.quotes.date})"

    def _surfaces(self, changes: Array, elapsed: float) -> StretchedSurfaces:
        base = self.today.surface
        weights, clock = changes[..., : states.SIZE], base.clock.after(elapsed)
        return StretchedSurfaces(base, self._stretches, weights, clock)

    @cached_property
    def surface(self) -> StretchedSurfaces:
        return self._surfaces(self._changes, self.elapsed[-1])

    def carry(self, days: Array) -> Array:
        """By how much the log of the forward over the spot has moved, at those days from the horizon."""
        nodes = np.append(0, CARRY_DAYS)
        shares = np.array([np.interp(days, nodes, row) for row in np.eye(len(nodes))[1:]])
        return self._changes[:, states.SIZE :] @ shares

    def surfaces_along(self, scenario: int) -> Any:
        """One scenario's surface on each trading day of its path, as a batch."""
        draws = self._draws.of([checks.whole("scenario", scenario, -len(self), len(self) - 1)])
        days = zip(self._simulation.paths(draws), self.elapsed, strict=True)
        return Surface.concatenate(
            [self._surfaces(moved[0], elapsed) for (_, moved), elapsed in days]
        )
