"""The Euler scheme, which the CPU and CUDA kernels share.

The variance follows full-truncation Euler. Given its path, the log-Euler log-spot is exactly normal:

    log S = -I / 2 + rho M + √((1 - rho²) I) Z,   I = Σ v⁺ dt,   M = Σ √(v⁺ dt) × shock.

So a step takes one draw, and sets that differ only in rho share their variance paths.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR, Grid
from heston_vae.core.jit import inline
from heston_vae.pricing import bins, draws
from heston_vae.pricing.draws import ONE, ZERO

LEG = 32  # most steps summed at a time, so that float32 totals do not drift on long paths


class Plan(NamedTuple):
    """A simulation, as kernels read it. Variances are per step: v dt."""

    seed: int
    dynamics: Any  # (distinct variance processes, 4): v0 dt, kappa dt, theta dt, sigma dt
    first_set: Any  # process d drives sets first_set[d] to first_set[d + 1]
    rho: Any  # (sets,)
    legs: Any  # (legs, 3): first step, last step + 1, and the maturity that ends there or -1
    table: Any  # the next three find a spot's strike bin: see `bins`
    edges: Any
    crowded: bool


def make_plan(rows: Array, grid: Grid, steps_per_day: int, seed: int) -> Plan:
    """`rows` are parameter sets, with equal variance processes next to each other."""
    starts = np.flatnonzero(np.r_[True, np.diff(rows[:, :4], axis=0).any(axis=1)])
    expiries = grid.days.astype(np.int64) * steps_per_day
    ends = np.union1d(expiries, np.arange(LEG, expiries[-1], LEG))
    maturity = np.where(np.isin(ends, expiries), np.searchsorted(expiries, ends), -1)
    return Plan(
        seed,
        (rows[starts, :4] / (DAYS_PER_YEAR * steps_per_day)).astype(float32),
        np.append(starts, len(rows)),
        rows[:, 4].astype(float32),
        np.column_stack([np.r_[0, ends[:-1]], ends, maturity]),
        *bins.lookup(grid.log_moneyness),
    )


@inline
def shocks(seed: int, path: int, quartet: int) -> Any:
    """The variance shocks of steps 4 × quartet to 4 × quartet + 3."""
    return draws.four_normals(seed, path, quartet + 1)


@inline
def spot_shock(seed: int, path: int) -> Any:
    """Z. Maturities share it, which keeps the noise in a surface smooth."""
    return draws.four_normals(seed, path, 0)[0]


@inline
def step(state: Any, process: Any, shock: Any) -> Any:
    """The next (variance, I, M), under a process's (kappa, theta, sigma)."""
    variance, integral, martingale = state
    kappa, theta, sigma = process
    floored = variance if variance > ZERO else ZERO
    noise = math.sqrt(floored) * shock
    moved = variance + kappa * (theta - floored) + sigma * noise
    return moved, integral + floored, martingale + noise


@inline
def spot_return(integral: Any, martingale: Any, rho: Any, shock: Any) -> Any:
    """S - 1, which keeps more digits near the forward than S does."""
    independent = math.sqrt(integral) * math.sqrt((ONE - rho) * (ONE + rho)) * shock
    return draws.expm1(rho * martingale - float32(0.5) * integral + independent)
