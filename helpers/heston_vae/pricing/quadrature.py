"""Out-of-the-money prices from any model's log characteristic function.

    price = 1 / (2 pi i) ∫ E[S^z] exp(k (1 - z)) / (z (z - 1)) dz

is the call if the contour crosses the real axis right of 1, the put if left of 0, and the call less
the forward in between. The trapezoid rule converges geometrically here, so dropping every other
node shows its error. Each strike is checked that way, and shares a contour only if it passes.

A model is three compiled parts, each given its parameter row and the years to expiry:
- `cumulant(row, years, z, out)` writes log E[S^z];
- `gradient(row, years, z, out)` writes its derivatives by the parameters, or is `no_gradient`;
- `outline(row, years)` returns (low, high, centre, decay): E[S^z] is finite for real z in
  (low, high), and far from the real axis the cumulant grows like centre Re z - decay |Im z|.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from heston_vae.core import simd
from heston_vae.core.checks import Array, Complexes, Indices
from heston_vae.core.jit import inline, reduction
from heston_vae.pricing import contour
from heston_vae.pricing.contour import Crossing, Cumulant

TOLERANCE = 1e-11  # on a price's relative error, per unit of |log price|
LAST_TOLERANCE = 1e-7  # for the rare price that rounding keeps from the first
_BLOCK = 16
_MAX_NODES = 4096
_ATTEMPTS = 6


class Work(NamedTuple):
    """Complex arrays with an entry per node."""

    z: Complexes
    weights: Complexes
    logs: Complexes  # of the integrand, less its peak
    terms: Complexes


@inline
def no_gradient(row: Array, years: float, z: Complexes, out: Complexes) -> None:
    """For prices alone."""


@inline
def _choose_crossing(
    cumulant: Cumulant, row: Array, years: float, k: float, shape: tuple[float, ...], lean: bool
) -> tuple[float, ...]:
    pole, edge = (0.0, shape[0]) if k < 0 else (1.0, shape[1])
    outer = Crossing(pole, math.inf, 0.0)
    if abs(edge - pole) > 1e-6:
        outer = contour.find_crossing(cumulant, row, years, k, pole, edge, lean)
    if abs(outer.power - pole) > 0.5:
        return outer
    # A heavy tail, or a huge variance, leaves little room outside the poles.
    inner = contour.find_crossing(cumulant, row, years, k, 0.0, 1.0, False)
    return inner if inner.height < outer.height else outer


@inline
def _lay_nodes(
    cumulant: Cumulant,
    row: Array,
    years: float,
    k: float,
    shape: tuple[float, ...],
    crossing: Crossing,
    attempt: int,
    work: Work,
) -> tuple[int, float]:
    """Fill `work` with nodes, weights and log integrands until these fade; return count and peak."""
    z, weights, logs = work.z, work.weights, work.logs
    angle, freedom = contour.direction(
        k, shape[2], shape[3], math.pi / 4 * 0.8 ** max(attempt - 1, 0)
    )
    tilt, step = (math.sin(angle), math.cos(angle)), freedom / 9.0 / 1.7**attempt
    peak, count = 0.0, 0
    while count < _MAX_NODES:
        start, count = count, count + _BLOCK
        for n in range(start, count):
            z[n], speed = contour.node(crossing.power, crossing.room, tilt, n * step)
            weights[n] = simd.scaled(speed * simd.reciprocal(z[n] * (z[n] - 1.0)), step / math.pi)
        cumulant(row, years, z[start:count], logs[start:count])
        if start == 0:
            peak = logs[0].real + k * (1.0 - crossing.power)
        for n in range(start, count):
            logs[n] += simd.scaled(1.0 - z[n], k) - peak
        last = math.exp(2 * logs[count - 1].real) * simd.squared_modulus(weights[count - 1])
        if not last > 1e-34 * simd.squared_modulus(weights[0]):
            break
    weights[0] *= 0.5
    return count, peak


@inline
def _terms_at(shift: float, power: float, work: Work, count: int) -> None:
    """Fill in the rule's terms for a strike `shift` from the contour's own."""
    z, weights, logs, terms = work
    for n in range(count):
        exponent = logs[n] - simd.scaled(z[n] - power, shift)
        sine, cosine = simd.sincos(exponent.imag)
        terms[n] = weights[n] * simd.scaled(complex(cosine, sine), simd.exp(exponent.real))


@reduction
def _sums(terms: Complexes, count: int) -> tuple[float, float, float]:
    """The integral, its change on dropping every other node, and the size of its terms."""
    total = change = size = 0.0
    for n in range(count):
        term = terms[n].real
        total += term
        change += -term if n & 1 else term
        size += abs(term)
    return total, change, size


@reduction
def _weighted_sum(terms: Complexes, factors: Complexes, index: int, count: int) -> float:
    total = 0.0
    for n in range(count):
        total += (terms[n] * factors[index, n]).real
    return total


@inline
def _price_run(
    k: Array,
    power: float,
    peak: float,
    count: int,
    work: Work,
    factors: Complexes,
    tolerance: float,
    out: Array,
) -> int:
    """Price strikes in turn on one contour; return how many passed their check."""
    for i in range(len(k)):
        shift = k[i] - k[0]
        _terms_at(shift, power, work, count)
        total, change, size = _sums(work.terms, count)
        log_unit = peak + shift * (1.0 - power) - min(k[i], 0.0)
        price = total + math.exp(-log_unit) if 0 < power < 1 else total
        log_share = log_unit + math.log(price)
        if 0 < power < 1:
            log_share = math.log1p(total * math.exp(log_unit))
        error = 1e-4 * abs(change) + 4e-16 * size + abs(work.terms[count - 1].real)
        error += abs(work.terms[count - 1].imag)
        if not error < tolerance * min(price, abs(total)) * (1.0 - log_share):
            return i
        out[i, 0] = log_share
        for index in range(len(factors)):
            out[i, 1 + index] = _weighted_sum(work.terms, factors, index, count) / price
    return len(k)


@inline
def price_smiles(
    cumulant: Cumulant,
    gradient: Cumulant,
    outline: Callable[[Array, float], tuple[float, ...]],
    rows: Array,
    years: Array,
    ends: Indices,
    k: Array,
    out: Array,
) -> None:
    """Write each strike's log share (see `black`), then its derivatives, to a row of `out`.

    Smile n has parameters rows[n], and the sorted strikes up to ends[n]. A failure is a NaN.
    """
    space = np.empty((4, _MAX_NODES + 8), np.complex128)
    work = Work(space[0], space[1], space[2], space[3])
    factors = np.empty((out.shape[1] - 1, _MAX_NODES), np.complex128)
    for smile in range(len(rows)):
        row, term = rows[smile], years[smile]
        shape = outline(row, term)
        start, stop = ends[smile - 1] if smile else 0, ends[smile]
        forward = start + np.searchsorted(k[start:stop], 0.0)
        # Each wing is priced from the money outwards.
        puts = k[start:forward][::-1], out[start:forward][::-1]
        for strikes, results in (puts, (k[forward:stop][::1], out[forward:stop][::1])):
            attempt = 0
            while len(strikes):
                lean = attempt < 2
                crossing = _choose_crossing(cumulant, row, term, strikes[0], shape, lean)
                count, peak = _lay_nodes(
                    cumulant, row, term, strikes[0], shape, crossing, attempt, work
                )
                gradient(row, term, work.z[:count], factors)
                tolerance = TOLERANCE if attempt < _ATTEMPTS - 1 else LAST_TOLERANCE
                done = _price_run(
                    strikes, crossing.power, peak, count, work, factors, tolerance, results
                )
                if not done and attempt == _ATTEMPTS:
                    # The height bounds the price, which is exactly zero past the spot's reach at |rho| = 1.
                    results[0], done = -math.inf if crossing.height < -800 else math.nan, 1
                strikes, results = strikes[done:], results[done:]
                attempt = 0 if done else attempt + 1
