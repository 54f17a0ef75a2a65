"""Two Heston variance factors, and three kinds of jump with exponential sizes."""

import numpy as np

from heston_vae.core import black, simd
from heston_vae.core.checks import Array, Complexes
from heston_vae.core.jit import inline, kernel
from heston_vae.pricing import cumulant as heston
from heston_vae.pricing.quadrature import no_gradient, price_smiles

_JUMPS = (10, 12, 14)  # a row is two Heston rows, then each jump's (rate, mean log size)


@inline
def _cumulant(row: Array, years: float, z: Complexes, out: Complexes) -> None:
    heston.cumulant(row, years, z, out)
    slow = heston.unpack(row[5:])
    for n in range(len(z)):
        out[n] += heston.cumulant_at(slow, years, z[n])
    for jump in _JUMPS:
        count, size = row[jump] * years, row[jump + 1]
        for n in range(len(z)):
            growth = simd.reciprocal(1.0 - simd.scaled(z[n], size)) - 1.0 / (1.0 - size)
            out[n] += simd.scaled(z[n] * growth, count * size)


@inline
def _outline(row: Array, years: float) -> tuple[float, float, float, float]:
    fast, slow = heston.outline(row, years), heston.outline(row[5:], years)
    low, high, centre = max(fast[0], slow[0]), min(fast[1], slow[1]), fast[2] + slow[2]
    for jump in _JUMPS:
        size = row[jump + 1]
        low, high = (max(low, 1 / size), high) if size < 0 else (low, min(high, 1 / size))
        centre -= row[jump] * years * size / (1 - size)
    return low, high, centre, fast[3] + slow[3]


@kernel
def total_vols(row: Array, years: Array, k: Array) -> Array:
    """vol √years at sorted strikes k, of shape (maturities, strikes)."""
    rows, out = np.empty((len(years), len(row))), np.empty((k.size, 1))
    rows[:] = row
    ends = k.shape[1] * np.arange(1, len(years) + 1)
    price_smiles(_cumulant, no_gradient, _outline, rows, years, ends, k.ravel(), out)
    return black.invert(k.ravel(), out.ravel()).reshape(k.shape)
