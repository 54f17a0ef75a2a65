"""Paths of a process, driven by the history's own shocks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from heston_vae.core.checks import Array, Index, Indices
from heston_vae.risk.process import Memory, Process
from heston_vae.risk.series import SIZE, Market

_HALF_LIFE = 500.0  # days, of a shock's chance to be drawn
# Of a shock's log size: its scale was an estimate, and the worst day may be yet to come.
_BLUR = 0.12
# Only the history says how large a usual surprise is, so a simulated one would bias a long path.
_SURPRISE_LEFT = 0.85
_PULL_BEYOND = 0.1  # a day, on what lies past the history's extremes: spikes do not last
_LARGEST_CHANGE = 2.5  # of a log vol


class Draws(NamedTuple):
    """For each scenario and day: which shock, and by what it is multiplied."""

    places: Indices
    sizes: Array

    def of(self, scenarios: Index) -> "Draws":
        return Draws(self.places[scenarios], self.sizes[scenarios])


class Simulation:
    """`jumps` are the variances that events add to each day. Paths end at the log return `total`, if any."""

    def __init__(
        self,
        process: Process,
        market: Market,
        memory: Memory,
        shocks: Array,
        jumps: Array,
        total: float | None,
    ) -> None:
        self.process, self.market, self.memory = process, market, memory
        self.jumps, self.total = jumps, total
        chances = 0.5 ** (np.arange(len(shocks))[::-1] / _HALF_LIFE)
        # In order of the vol's move, even steps through them make an even sample.
        order = np.argsort(shocks[:, 1])
        self.chances = chances[order] / chances.sum()
        self.shocks = shocks[order] - self.chances @ shocks[order]
        # Shocks over estimated scales have a variance above 1. Fed back as they are, they would explode.
        scaled = process.scaled(memory._replace(shapes=np.ones(SIZE)), self.shocks)
        self._sizes = [
            np.sqrt(self.chances @ one**2 * np.exp(_BLUR**2)).clip(1)
            for one in (scaled, self.shocks)
        ]
        causes = np.column_stack([_causes(self.shocks[:, 0]), np.ones(len(shocks))])
        self.leverage = np.linalg.lstsq(causes, self.shocks)[0][:-1]

    def draws(self, n: int, rng: np.random.Generator) -> Draws:
        """Stratified: on each day, every shock is drawn as often as its chance says."""
        days = len(self.jumps)
        shares = (np.arange(n)[:, None] + rng.random(days)) / n
        places = np.searchsorted(np.cumsum(self.chances)[:-1], rng.permuted(shares, axis=0))
        return Draws(places, np.exp(_BLUR * rng.normal(size=(n, days)) - _BLUR**2 / 2))

    def paths(self, draws: Draws) -> Iterator[tuple[Array, Array]]:
        """After each day: the log returns and the changes of state since today."""
        process, memory, days = self.process, self.memory, len(self.jumps)
        low, high = (
            np.minimum(process.extremes[0], memory.state),
            np.maximum(process.extremes[1], memory.state),
        )
        returns = np.zeros(len(draws.places))
        for day, jump in enumerate(self.jumps):
            shocks = self.shocks[draws.places[:, day]] * draws.sizes[:, day, None]
            scales = process.scales(memory, self.market)
            daily_vol = np.sqrt(scales[..., 0] ** 2 + jump)
            move = daily_vol * shocks[:, 0] - daily_vol**2 / 2
            if self.total is not None:  # a bridge, whose vols answer to the returns that it takes
                left = days - day
                move = (self.total - returns) / left + daily_vol * shocks[:, 0] * np.sqrt(
                    1 - 1 / left
                )
                shocks = (
                    shocks + (_causes(move / daily_vol) - _causes(shocks[:, 0])) @ self.leverage
                )
            scaled = process.scaled(memory, shocks)
            beyond = memory.state - memory.state.clip(low, high)
            change = (
                process.drift(memory, _SURPRISE_LEFT**day)
                - _PULL_BEYOND * beyond
                + scales[..., 1:] * scaled[:, 1:]
            )
            moved = (memory.state + change - self.memory.state).clip(
                -_LARGEST_CHANGE, _LARGEST_CHANGE
            )
            returns = returns + move
            yield returns, moved
            if day + 1 < days:
                memory = process.after(
                    memory,
                    self.memory.state + moved - memory.state,
                    scaled / self._sizes[0],
                    shocks / self._sizes[1],
                )


def _causes(shocks: Array) -> Array:
    """Vols answer to a return's sign, and to its size."""
    return np.column_stack([shocks, np.abs(shocks)])
