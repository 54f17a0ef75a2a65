"""The Monte Carlo launch for NVIDIA GPUs. The step, draws and bins are those of the CPU kernel.

A block takes one variance process and a run of paths, which live in its threads' registers. At each
maturity it bins them in shared memory, a set at a time, and adds the bins to float64 totals.
"""

from typing import Any

import numpy as np
from numba import cuda, float32, float64

from heston_vae.core.checks import Array
from heston_vae.pricing import bins, scheme
from heston_vae.pricing.scheme import Plan

THREADS = 256
PATHS = 4  # per thread: spreads the cost of emptying the shared bins


@cuda.jit(device=True)
def _advance(seed: Any, path: Any, start: Any, stop: Any, process: Any, variance: Any) -> Any:
    """One path's variance after a leg, and the leg's part of I and of M."""
    now = variance, float32(0), float32(0)
    for quartet in range(start // 4, (stop + 3) // 4):
        step = 4 * quartet
        for shock in scheme.shocks(seed, path, quartet):
            if start <= step < stop:
                now = scheme.step(now, process, shock)
            step += 1
    return now


@cuda.jit(device=True)
def _empty_into(totals: Any, shared: Any) -> None:
    cuda.syncthreads()
    for cell in range(cuda.threadIdx.x, len(totals), cuda.blockDim.x):
        if shared[cell] != 0:
            cuda.atomic.add(totals, cell, shared[cell])
            shared[cell] = 0
    cuda.syncthreads()


def simulate_block(
    seed: Any,
    dynamics: Any,
    first_set: Any,
    rho: Any,
    legs: Any,
    table: Any,
    edges: Any,
    first_path: Any,
    paths: Any,
    totals: Any,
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
        for n in range(PATHS):
            moved = _advance(seed, first_path + mine + n, start, stop, process, state[n, 0])
            state[n, 0] = moved[0]
            state[n, 1] += moved[1]
            state[n, 2] += moved[2]
        if maturity < 0:
            continue
        for index in range(first_set[which], first_set[which + 1]):
            for n in range(PATHS):
                if mine + n < paths:
                    value = scheme.spot_return(state[n, 1], state[n, 2], rho[index], state[n, 3])
                    first = 3 * np.int64(bins.exact_bin(bins.sort_key(value), table, edges))
                    wide = np.float64(value)
                    cuda.atomic.add(shared, first, 1.0)
                    cuda.atomic.add(shared, first + 1, wide)
                    cuda.atomic.add(shared, first + 2, wide * wide)
            _empty_into(totals[index, maturity], shared)


_kernel = cuda.jit(simulate_block)


def kernel_arguments(plan: Plan, first_path: int, paths: int) -> tuple[Any, ...]:
    totals = np.zeros((len(plan.rho), plan.legs[-1, 2] + 1, 3 * len(plan.edges)))
    arrays = plan.dynamics, plan.first_set, plan.rho, plan.legs, plan.table, plan.edges
    return plan.seed, *arrays, first_path, paths, totals


def simulate(plan: Plan, first_path: int, paths: int) -> Array:
    """The same sums as `cpu.simulate`."""
    arguments = [
        cuda.to_device(value) if isinstance(value, np.ndarray) else value
        for value in kernel_arguments(plan, first_path, paths)
    ]
    blocks = -(-paths // (THREADS * PATHS)), len(plan.dynamics)
    _kernel[blocks, THREADS, 0, 3 * 8 * len(plan.edges)](*arguments)
    totals = arguments[-1].copy_to_host()
    return totals.reshape(*totals.shape[:2], -1, 3)
