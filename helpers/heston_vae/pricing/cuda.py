"""The Monte Carlo launch for NVIDIA GPUs. The step, draws and bins are those of the CPU kernel.

A block takes one variance process and a run of paths, which live in its threads' registers. At each
maturity it bins them in shared memory, a set at a time, and adds the bins to float64 totals.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda, float32, float64

from heston_vae.core.checks import Array, Indices, Singles
from heston_vae.core.grid import Grid
from heston_vae.pricing import bins, scheme
from heston_vae.pricing.plan import Plan, euler_steps, make_plan

THREADS = 256
PATHS = 4  # per thread: spreads the cost of emptying the shared bins


@cuda.jit(device=True)
def _advance(
    seed: int,
    path: int,
    start: int,
    stop: int,
    euler: bool,
    process: scheme.Process,
    terms: scheme.Terms,
    state: Singles,
) -> None:
    """One path over a leg: its variance moves on, and the leg's parts are added to I and M."""
    now = state[0], float32(0), float32(0)
    for quartet in range(start // 4, (stop + 3) // 4):
        draw, shocks = 4 * quartet, scheme.shocks(seed, path, quartet, euler)
        if euler:
            for shock in shocks:
                if start <= draw < stop:
                    now = scheme.euler_step(now, process, shock)
                draw += 1
        else:
            if start <= draw:
                now = scheme.quadratic_step(now, terms, shocks[0], shocks[1])
            if draw + 2 < stop:
                now = scheme.quadratic_step(now, terms, shocks[2], shocks[3])
    state[0] = now[0]
    state[1] += now[1]
    state[2] += now[2]


@cuda.jit(device=True)
def _empty_into(totals: Array, shared: Array) -> None:
    cuda.syncthreads()
    for cell in range(cuda.threadIdx.x, len(totals), cuda.blockDim.x):
        if shared[cell] != 0:
            cuda.atomic.add(totals, cell, shared[cell])
            shared[cell] = 0
    cuda.syncthreads()


def block_function(euler: bool) -> Callable[..., None]:
    """Each scheme is compiled alone: with both in its loop, paths would not stay in registers."""

    def simulate_block(
        seed: int,
        dynamics: Singles,
        first_set: Indices,
        rho: Singles,
        legs: Indices,
        lengths: Singles,
        table: Indices,
        edges: Indices,
        first_path: int,
        paths: int,
        totals: Array,
    ) -> None:
        """`totals` is (sets, maturities, 3 × bins). Threads past the last path run, but add nothing."""
        shared = cuda.shared.array(0, float64)
        for cell in range(cuda.threadIdx.x, totals.shape[2], cuda.blockDim.x):
            shared[cell] = 0
        cuda.syncthreads()

        which, mine = cuda.blockIdx.y, PATHS * cuda.grid(2)[0]
        process = dynamics[which, 1], dynamics[which, 2], dynamics[which, 3]
        state = cuda.local.array((PATHS, 4), float32)  # variance, I, M and Z
        for n in range(PATHS):
            state[n, 0], state[n, 1], state[n, 2] = dynamics[which, 0], 0, 0
            state[n, 3] = scheme.spot_shock(seed, first_path + mine + n)

        for leg in range(len(legs)):
            start, stop, maturity = legs[leg, 0], legs[leg, 1], legs[leg, 2]
            terms = scheme.quadratic_terms(process, lengths[leg])
            # One call for each of PATHS: for sm_120 a loop stays a loop, and `state` leaves the registers.
            path = first_path + mine
            _advance(seed, path, start, stop, euler, process, terms, state[0])
            _advance(seed, path + 1, start, stop, euler, process, terms, state[1])
            _advance(seed, path + 2, start, stop, euler, process, terms, state[2])
            _advance(seed, path + 3, start, stop, euler, process, terms, state[3])
            if maturity < 0:
                continue
            for index in range(first_set[which], first_set[which + 1]):
                for n in range(PATHS):
                    if mine + n < paths:
                        value = scheme.spot_return(
                            state[n, 1], state[n, 2], rho[index], state[n, 3]
                        )
                        first = 3 * np.int64(bins.exact_bin(bins.sort_key(value), table, edges))
                        wide = np.float64(value)
                        cuda.atomic.add(shared, first, 1.0)
                        cuda.atomic.add(shared, first + 1, wide)
                        cuda.atomic.add(shared, first + 2, wide * wide)
                _empty_into(totals[index, maturity], shared)

    return simulate_block


_KERNELS = {euler: cuda.jit(block_function(euler)) for euler in (False, True)}


def kernel_arguments(plan: Plan, first_path: int, paths: int) -> tuple[Any, ...]:
    totals = np.zeros((len(plan.rho), plan.legs[-1, 2] + 1, 3 * len(plan.edges)))
    arrays = (
        plan.dynamics,
        plan.first_set,
        plan.rho,
        plan.legs,
        plan.lengths,
        plan.table,
        plan.edges,
    )
    return plan.seed, *arrays, first_path, paths, totals


def simulate(plan: Plan, first_path: int, paths: int) -> Array:
    """The same sums as `cpu.simulate`."""
    arguments = [
        cuda.to_device(value) if isinstance(value, np.ndarray) else value
        for value in kernel_arguments(plan, first_path, paths)
    ]
    blocks = -(-paths // (THREADS * PATHS)), len(plan.dynamics)
    _KERNELS[plan.euler][blocks, THREADS, 0, 3 * 8 * len(plan.edges)](*arguments)
    totals = arguments[-1].copy_to_host()
    return totals.reshape(*totals.shape[:2], -1, 3)


def try_launch() -> None:
    """Compile the kernel and run a few paths. A card with a driver may still be unable to."""
    grid, paths = Grid([1], [0.0]), 8
    plan = make_plan(np.array([[0.04, 1, 0.04, 0.3, 0]]), grid, euler_steps(grid.days, 1), seed=0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*under-utilization")
        counted = simulate(plan, 0, paths)[..., 0].sum()
    if counted != paths:
        raise RuntimeError(f"the kernel counted {counted:g} of {paths} paths")
