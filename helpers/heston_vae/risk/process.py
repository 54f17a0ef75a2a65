"""How the spot and a state move from one trading day to the next.

Each day's change is a drift plus a scaled shock. The drift is linear: it takes back part of the last few
days' move, pulls towards the history's mean, and answers to how the spot's moves compare with its implied
vol. Each number has a scale that follows its recent moves, and so has each principal component of the
moves over those scales: a skew can turn restless while the level is calm. The shocks are whole days of
the history, so the leverage effect and the fat tails are those that it had.

A shock is the return's, and then each component's. Arrays may have scenarios along a first axis.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg

from heston_vae.core.checks import Array
from heston_vae.risk import states
from heston_vae.risk.series import CARRY_DAYS, LEVEL, SIZE, Day, Market

# These were set on the first halves of the S&P 500's and the SSE 50's histories.
_RECENT, _FAST, _SLOW = 0.55, 0.8, 0.97  # what is left of a moving average after a day
_FAST_SHARE, _SLOW_SHARE = 0.25, 0.67  # of a variance; the rest is the history's own
_SHAPE_SHARE, _SHAPE_LEFT = 0.85, 0.95
_IS_SHAPE = (np.arange(SIZE) > 0) & (np.arange(SIZE) < states.SIZE)
_BY_LEVEL = 0.5  # a scale goes as this power of the vol over its slow average
_PRIOR = np.array([-0.2, -0.004, 0.0])  # the drift's coefficients before any data
_PRIOR_DAYS = np.array([150.0, 3000.0, 300.0])  # how much data each counts as
_WEAKEST_PULL = 0.003
_LARGEST_SQUARE, _LEAST_VARIANCE = 36.0, 1e-16
_FIRST_DAYS = 30  # whose changes start the variances
_UNQUOTED = 1e-5  # the attention that every node gets


class Memory(NamedTuple):
    """All that tomorrow depends on. Variances are over the history's own."""

    state: Array
    recent: Array  # a short moving average of the state
    usual_level: Array
    fast: Array
    slow: Array
    shapes: Array  # the components' variances

    def shifted(self, change: Array) -> "Memory":
        """By a change that is no move of the market."""
        moved = self.state + change, self.recent + change, self.usual_level + change @ LEVEL
        return Memory(*moved, self.fast, self.slow, self.shapes)

    @property
    def variances(self) -> Array:
        return _FAST_SHARE * self.fast + _SLOW_SHARE * self.slow + (1 - _FAST_SHARE - _SLOW_SHARE)

    @property
    def shape_scales(self) -> Array:
        """The first component is the level, which the numbers' own scales follow already."""
        return np.sqrt(1 - _SHAPE_SHARE + _SHAPE_SHARE * self.shapes) ** _IS_SHAPE

    @property
    def surprise(self) -> Array:
        """How much more than usual the spot has been moving, for its implied vol."""
        return np.log((self.fast[..., :1] + self.slow[..., :1]) / 2 + 0.1)


class Process(NamedTuple):
    mean: Array
    std: Array  # of a day's change; the return's is over its implied vol
    by_recent: Array  # (SIZE, SIZE)
    by_mean: Array
    by_surprise: Array  # (SIZE,)
    usual_surprise: float
    first_variances: Array
    components: Array  # (SIZE, SIZE), and its inverse
    loadings: Array
    extremes: Array  # the least and the greatest state of the history

    def start(self, state: Array) -> Memory:
        return Memory(
            state, state, state @ LEVEL, self.first_variances, self.first_variances, np.ones(SIZE)
        )

    def drift(self, memory: Memory, surprise_counts: float = 1.0) -> Array:
        pulls = (memory.state - memory.recent) @ self.by_recent + (
            memory.state - self.mean
        ) @ self.by_mean
        return pulls + surprise_counts * (memory.surprise - self.usual_surprise) * self.by_surprise

    def _units(self, memory: Memory, market: Market) -> Array:
        """The standard deviations that variances of 1 stand for."""
        units = (
            self.std * np.exp(_BY_LEVEL * (memory.state @ LEVEL - memory.usual_level))[..., None]
        )
        units[..., 0] = self.std[0] * market.daily_vol(memory.state)
        return units

    def scales(self, memory: Memory, market: Market) -> Array:
        return self._units(memory, market) * np.sqrt(memory.variances)

    def scaled(self, memory: Memory, shocks: Array) -> Array:
        """The moves that shocks stand for, in units of `scales`."""
        return np.column_stack(
            [shocks[:, 0], (shocks[:, 1:] * memory.shape_scales) @ self.loadings]
        )

    def after(self, memory: Memory, change: Array, scaled: Array, shocks: Array) -> Memory:
        squares = np.minimum(scaled**2 * memory.variances, _LARGEST_SQUARE)
        shapes = np.minimum((shocks[..., 1:] * memory.shape_scales) ** 2, _LARGEST_SQUARE)
        state = memory.state + change
        return Memory(
            state,
            state + _RECENT * (memory.recent - state),
            _SLOW * memory.usual_level + (1 - _SLOW) * (state @ LEVEL),
            squares + _FAST * (memory.fast - squares),
            squares + _SLOW * (memory.slow - squares),
            shapes + _SHAPE_LEFT * (memory.shapes - shapes),
        )

    def observed(
        self, memory: Memory, before: Day, day: Day, market: Market
    ) -> tuple[Memory, Array | None]:
        """The memory after a day of the history, and its shock if it has one."""
        change = day.state - before.state
        if day.why_no_move:
            return memory.shifted(change), None
        moves = np.append(day.log_spot - before.log_spot, change - self.drift(memory))
        scaled = moves / (self.scales(memory, market) * np.sqrt(day.steps))
        shock = np.append(scaled[0], scaled[1:] @ self.components / memory.shape_scales)
        return self.after(memory, change, scaled, shock), shock

    def through(self, days: list[Day], market: Market) -> tuple[list[Memory], list[Array]]:
        """The memory after each day, and the shocks."""
        memories, shocks = [self.start(days[0].state)], []
        for before, day in pairwise(days):
            memory, shock = self.observed(memories[-1], before, day, market)
            memories.append(memory)
            shocks += [] if shock is None else [shock]
        return memories, shocks


def _components(changes: Array, attention: Array) -> Array:
    """Principal components of the vols' changes where they are quoted, as columns; the carry stays apart."""
    metric = attention / np.trace(attention) + _UNQUOTED * np.eye(states.SIZE)
    seen = changes[:, : states.SIZE] @ metric
    return linalg.block_diag(
        metric @ linalg.eigh(seen.T @ seen, metric)[1][:, ::-1], np.eye(len(CARRY_DAYS))
    )


def learnt(days: list[Day], attention: Array, market: Market) -> Process:
    """Each component's drift is a ridge regression on its own past."""
    kept = np.flatnonzero([not day.why_no_move for day in days[1:]])
    path, root_steps = (
        np.array([day.state for day in days]),
        np.sqrt([day.steps for day in days[1:]]),
    )
    changes = np.diff(path, axis=0)[kept]
    returns = np.diff([day.log_spot for day in days]) / market.daily_vol(path[:-1])
    squares = (np.column_stack([returns[kept], changes]) / root_steps[kept, None]) ** 2
    variance = squares.mean(axis=0) + _LEAST_VARIANCE
    first = np.minimum(squares[:_FIRST_DAYS] / variance, _LARGEST_SQUARE).mean(axis=0)
    none, same = np.zeros((SIZE, SIZE)), np.eye(SIZE)
    extremes = np.array([path.min(axis=0), path.max(axis=0)])
    still = Process(
        path.mean(axis=0), np.sqrt(variance), none, none, none[0], 0.0, first, same, same, extremes
    )

    memories = Memory(
        *(np.array(one)[kept] for one in zip(*still.through(days, market)[0], strict=True))
    )
    components, usual_surprise = _components(changes, attention), float(memories.surprise.mean())
    causes = (
        (memories.state - memories.recent) @ components,
        (memories.state - still.mean) @ components,
        np.broadcast_to(memories.surprise - usual_surprise, changes.shape),
    )
    features = np.stack(causes, axis=-1).swapaxes(0, 1)  # (components, days, causes)
    gram = features.mT @ features
    ridge = _PRIOR_DAYS * np.diagonal(gram, 0, 1, 2) / len(kept) + 1e-30
    wanted = np.einsum("cdk,dc->ck", features, changes @ components) + ridge * _PRIOR
    by_recent, by_mean, by_surprise = np.linalg.solve(
        gram + ridge[:, None] * np.eye(len(_PRIOR)), wanted[..., None]
    )[..., 0].T
    loadings = np.linalg.inv(components)
    drifting = still._replace(
        by_recent=components * by_recent.clip(-1, 0.5) @ loadings,
        by_mean=components * by_mean.clip(-0.5, -_WEAKEST_PULL) @ loadings,
        by_surprise=by_surprise @ loadings,
        usual_surprise=usual_surprise,
    )

    memories = Memory(
        *(np.array(one)[kept] for one in zip(*drifting.through(days, market)[0], strict=True))
    )
    scaled = (changes - drifting.drift(memories)) / drifting.scales(memories, market)[:, 1:]
    units = np.append(drifting.std[1 : 1 + states.SIZE], np.ones(len(CARRY_DAYS)))
    components = units[:, None] * _components(scaled * units, attention)
    components /= np.sqrt(np.mean((scaled @ components) ** 2, axis=0) + _LEAST_VARIANCE)
    return drifting._replace(components=components, loadings=np.linalg.inv(components))
