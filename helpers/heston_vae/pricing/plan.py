"""A simulation as the kernels read it: which steps to take, and where to stop and price."""

from typing import NamedTuple

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from heston_vae.core.checks import Array, Indices, Singles
from heston_vae.core.grid import DAYS_PER_YEAR, Grid
from heston_vae.pricing import bins

LEG = 32  # most draws summed at a time, so that float32 totals do not drift on long paths
# Chosen against Fourier prices, to keep the quadratic scheme's bias under a basis point.
_FEWEST_STEPS = 16  # up to any maturity
_LONGEST_DAYS = 4.0
_MOST_REVERSION = 0.06  # kappa × years, in one step


class Steps(NamedTuple):
    """Runs of equal steps. Times, and so the parameters, are in units of 1 / `per_year` years."""

    euler: bool
    per_year: float
    legs: Indices  # (legs, 3): first draw, last draw + 1, and the maturity that ends there or -1
    lengths: Singles  # (legs,): of one step


class Plan(NamedTuple):
    seed: int
    euler: bool
    dynamics: Singles  # (distinct variance processes, 4): v0, kappa, theta, sigma
    first_set: Indices  # process d drives sets first_set[d] to first_set[d + 1]
    rho: Singles  # (sets,)
    legs: Indices  # these two are those of `Steps`
    lengths: Singles
    table: NDArray[np.uint32]  # the next three find a spot's strike bin: see `bins`
    edges: NDArray[np.uint32]
    crowded: bool


def _legs(expiries: Indices) -> Indices:
    """A leg ends at each expiry, counted in draws, and at every multiple of `LEG`."""
    ends = np.union1d(expiries, np.arange(LEG, expiries[-1], LEG))
    maturity = np.where(np.isin(ends, expiries), np.searchsorted(expiries, ends), -1)
    return np.column_stack([np.r_[0, ends[:-1]], ends, maturity])


def euler_steps(days: Array, steps_per_day: int) -> Steps:
    expiries = days.astype(np.int64) * steps_per_day
    legs = _legs(expiries)
    return Steps(True, DAYS_PER_YEAR * steps_per_day, legs, np.ones(len(legs), float32))


def longest_steps(rows: Array) -> Array:
    """In days, for each set. They are powers of two, so that a batch falls into a few groups."""
    v0, kappa, _, sigma, _ = rows.T
    to_reach_zero = DAYS_PER_YEAR * v0 / (sigma**2 + 1e-12)
    to_revert = DAYS_PER_YEAR / (kappa + 1e-12)
    longest = np.minimum(np.clip(to_reach_zero / 2, 1, _LONGEST_DAYS), _MOST_REVERSION * to_revert)
    return 2 ** np.floor(np.log2(longest))


def quadratic_steps(days: Array, longest: float) -> Steps:
    """Short steps for near maturities, and longer ones later."""
    spans = np.diff(days, prepend=0)
    counts = np.ceil(spans / np.minimum(days / _FEWEST_STEPS, longest)).astype(np.int64)
    expiries = 2 * np.cumsum(counts)
    legs = _legs(expiries)
    lengths = (spans / counts)[np.searchsorted(expiries, legs[:, 1])] / DAYS_PER_YEAR
    return Steps(False, 1.0, legs, lengths.astype(float32))


def make_plan(rows: Array, grid: Grid, steps: Steps, seed: int) -> Plan:
    """`rows` are parameter sets, with equal variance processes next to each other."""
    starts = np.flatnonzero(np.r_[True, np.diff(rows[:, :4], axis=0).any(axis=1)])
    return Plan(
        seed,
        steps.euler,
        (rows[starts, :4] / steps.per_year).astype(float32),
        np.append(starts, len(rows)),
        rows[:, 4].astype(float32),
        steps.legs,
        steps.lengths,
        *bins.lookup(grid.log_moneyness),
    )
