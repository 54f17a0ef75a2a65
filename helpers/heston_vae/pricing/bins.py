"""Finding the two strikes that a spot lies between, with one table look-up. For CPU and CUDA.

A float32 becomes an integer key of the same order. The key's top 16 bits pick a table entry, chosen
so that entry + key carries into the top half exactly when the key passes the strike in that cell.
"""

import numpy as np
from numpy import float32, int32, uint32, uint64
from numpy.typing import NDArray

from heston_vae.core.checks import Array
from heston_vae.core.jit import inline


@inline
def sort_key(value: float32) -> uint32:
    bits = float32(value).view(int32)
    return uint32((bits ^ ((bits >> 31) & 0x7FFFFFFF)) + np.int64(2**31))


@inline
def first_bin(key: uint32, table: NDArray[uint32]) -> uint64:
    """How many strikes are below a key, unless its cell is crowded with several."""
    return uint64(uint32(uint64(table[key >> uint32(16)]) + key) >> uint32(16))


@inline
def exact_bin(key: uint32, table: NDArray[uint32], edges: NDArray[uint32]) -> uint64:
    found = first_bin(key, table)
    while key > edges[found]:
        found += uint64(1)
    return found


def lookup(log_moneyness: Array) -> tuple[NDArray[uint32], NDArray[uint32], bool]:
    """The table, the keys of strike - 1 with a stop after them, and whether any cell is crowded."""
    edges = np.array([*map(sort_key, np.expm1(log_moneyness)), 2**32 - 1], np.int64)
    starts = np.arange(2**16) << 16
    below = np.searchsorted(edges, starts)
    carry = np.maximum(starts + 0xFFFF - edges[below], 0)
    table = (below << 16) + carry - starts
    return table.astype(uint32), edges.astype(uint32), bool((np.diff(edges >> 16) == 0).any())
