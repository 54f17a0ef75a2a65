"""The Monte Carlo launch for the CPU: loops over paths, innermost, which LLVM vectorises."""

import numpy as np
from numpy import float32

from heston_vae.core import simd
from heston_vae.core.checks import Array, Singles
from heston_vae.core.jit import inline, kernel
from heston_vae.pricing import bins, scheme
from heston_vae.pricing.plan import LEG, Plan

LANES = 512  # paths stepped together; their state stays in the first-level cache
BLOCKS = 8  # blocks of lanes that visit a set's totals while those are in cache


@inline
def _draw_leg(
    seed: int, first_path: int, start: int, stop: int, euler: bool, shocks: Singles
) -> None:
    """Fill in draws start to stop, each in row draw % LEG."""
    for block in range(len(shocks)):
        for quartet in range((start + 3) // 4, (stop + 3) // 4):
            rows = shocks[block, 4 * quartet % LEG :]
            a, b, c, d = rows[0], rows[1], rows[2], rows[3]
            for i in range(LANES):
                a[i], b[i], c[i], d[i] = scheme.shocks(
                    seed, first_path + block * LANES + i, quartet, euler
                )


@inline
def _advance(
    dynamics: Singles,
    length: float32,
    shocks: Singles,
    start: int,
    stop: int,
    euler: bool,
    state: Singles,
) -> None:
    """Take each block's variance, I and M through one leg."""
    process = dynamics[1], dynamics[2], dynamics[3]
    terms = scheme.quadratic_terms(process, length)
    integral, martingale = np.zeros(LANES, float32), np.zeros(LANES, float32)
    for block in range(len(state)):
        variance = state[block, 0]
        for draw in range(start, stop, 2):
            first, second = shocks[block, draw % LEG], shocks[block, (draw + 1) % LEG]
            if euler:
                for i in range(LANES):
                    now = variance[i], integral[i], martingale[i]
                    now = scheme.euler_step(now, process, first[i])
                    if draw + 1 < stop:
                        now = scheme.euler_step(now, process, second[i])
                    variance[i], integral[i], martingale[i] = now
            else:
                for i in range(LANES):
                    now = variance[i], integral[i], martingale[i]
                    now = scheme.quadratic_step(now, terms, first[i], second[i])
                    variance[i], integral[i], martingale[i] = now
        for i in range(LANES):
            state[block, 1, i] += integral[i]
            state[block, 2, i] += martingale[i]
            integral[i] = martingale[i] = 0


@inline
def _settle(
    plan: Plan, rho: float32, state: Singles, shocks: Singles, paths: int, totals: Array
) -> None:
    """Add the spots at one maturity to one set's totals."""
    returns, keys = np.empty(LANES, float32), np.empty(LANES, np.uint32)
    table, edges, crowded = plan.table, plan.edges, plan.crowded
    nearby = np.zeros(totals.shape)  # scattered adds straight to `totals` would miss the cache
    for block in range(len(state)):
        integral, martingale, shock = state[block, 1], state[block, 2], shocks[block]
        for i in range(LANES):
            returns[i] = scheme.spot_return(integral[i], martingale[i], rho, shock[i])
            keys[i] = bins.sort_key(returns[i])
        live = min(LANES, paths - block * LANES)
        if crowded:
            for i in range(live):
                _tally(nearby, bins.exact_bin(keys[i], table, edges), returns[i])
        else:
            for i in range(live):
                _tally(nearby, bins.first_bin(keys[i], table), returns[i])
    for row in range(len(totals)):
        simd.add_to_row(totals, row, (nearby[row, 0], nearby[row, 1], nearby[row, 2], 0.0))


@inline
def _tally(totals: Array, row: int, spot_return: float32) -> None:
    value = np.float64(spot_return)
    simd.add_to_row(totals, row, (1.0, value, value * value, 0.0))


@inline
def _simulate_blocks(plan: Plan, first_path: int, paths: int, totals: Array) -> None:
    blocks = (paths + LANES - 1) // LANES
    state = np.zeros((len(plan.dynamics), blocks, 3, LANES), float32)
    spot_shocks = np.empty((blocks, LANES), float32)
    for block in range(blocks):
        for i in range(LANES):
            spot_shocks[block, i] = scheme.spot_shock(plan.seed, first_path + block * LANES + i)
        for process in range(len(state)):
            state[process, block, 0] = plan.dynamics[process, 0]

    shocks = np.empty((blocks, LEG, LANES), float32)
    for (start, stop, maturity), length in zip(plan.legs, plan.lengths):  # noqa: B905
        if plan.euler:  # a constant in each branch, so that each is compiled without the other
            _draw_leg(plan.seed, first_path, start, stop, True, shocks)
        else:
            _draw_leg(plan.seed, first_path, start, stop, False, shocks)
        for process in range(len(state)):
            _advance(
                plan.dynamics[process], length, shocks, start, stop, plan.euler, state[process]
            )
            if maturity >= 0:
                for index in range(plan.first_set[process], plan.first_set[process + 1]):
                    into = totals[index, maturity]
                    _settle(plan, plan.rho[index], state[process], spot_shocks, paths, into)


@kernel
def simulate(plan: Plan, first_path: int, paths: int) -> Array:
    """Count, sum and sum of squares of S - 1: (sets, maturities, strikes + 1, 3)."""
    # A spare fourth column makes each bin one vector register.
    totals = np.zeros((len(plan.rho), plan.legs[-1, 2] + 1, len(plan.edges), 4))
    for done in range(0, paths, BLOCKS * LANES):
        _simulate_blocks(plan, first_path + done, min(BLOCKS * LANES, paths - done), totals)
    return totals[..., :3]
