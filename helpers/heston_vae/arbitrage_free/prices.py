"""Prices, vols and densities of the marginals, at any maturity and strike.

Between two maturities, and from S = 1 at time zero, f moves linearly in √time. The call at strike K
is ∫ (f - K) φ beyond the x at which f(x) = K, in closed form; dividing by φ(x) keeps it in range.
"""

import math
from typing import NamedTuple

import numpy as np

from heston_vae.arbitrage_free import spline
from heston_vae.arbitrage_free.marginals import Marginals
from heston_vae.arbitrage_free.spline import GAPS, HALF, STENCIL, first_shift, tail_moments
from heston_vae.core import black, simd
from heston_vae.core.checks import Array, Indices
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.jit import inline, kernel

# f is bounded, so a lognormal with this log weight is mixed in to price what lies beyond it.
LOG_TAIL_WEIGHT = -5000.0
_TINY = 1e-300


class Points(NamedTuple):
    k: Array
    strike: Array
    root_years: Array
    row: Indices  # the last maturity before the point; row 0 is time zero
    blend: Array  # how far the point is from there to the next, in √time


class Solution(NamedTuple):
    """Where f equals each strike."""

    side: Indices
    interval: Indices
    inner: Array  # its knots
    outer: Array
    x: Array  # its distance from zero
    slope: Array
    log_share: Array  # see `black`


def locate(nodes: Array, days: Array, k: Array) -> Points:
    """`nodes` are the √years of time zero and of each maturity."""
    root_years = np.sqrt(days / DAYS_PER_YEAR)
    row = np.searchsorted(nodes[1:-1], root_years)
    blend = (root_years - nodes[row]) / np.diff(nodes)[row]
    return Points(np.array(k), np.exp(k), root_years, row, blend)


def polynomials(marginals: Marginals) -> Array:
    """`spline.pieces` of time zero, then of each maturity."""
    controls = np.concatenate([np.ones((1, GAPS + 1)), marginals.controls])
    gaps = np.concatenate([np.zeros((1, GAPS)), marginals.gaps])
    return spline.pieces(marginals.spline.knots, controls, gaps)


@inline
def _blended(pieces: Array, row: int, blend: float, side: int, interval: int, item: int) -> float:
    return (1 - blend) * pieces[row, side, interval, item] + blend * pieces[
        row + 1, side, interval, item
    ]


@inline
def _find_pieces(
    knots: Array, pieces: Array, points: Points, sides: Indices, intervals: Indices
) -> Array:
    """For each point: the strike's excess over its piece's value, the rest of the piece, its knots."""
    found = np.empty((6, len(sides)))
    rows, blends, strikes = points.row, points.blend, points.strike
    interval = 0  # neighbouring points are mostly close, so each search starts at the last answer
    for i in range(len(sides)):
        row, blend = rows[i], blends[i]
        side = int(strikes[i] >= _blended(pieces, row, blend, 1, 0, 0))
        strike = strikes[i] if side else -strikes[i]
        while interval > 0 and _blended(pieces, row, blend, side, interval, 0) > strike:
            interval -= 1
        while interval < HALF - 1 and _blended(pieces, row, blend, side, interval + 1, 0) <= strike:
            interval += 1
        sides[i], intervals[i] = side, interval
        found[0, i] = strike - _blended(pieces, row, blend, side, interval, 0)
        for item in range(1, 4):
            found[item, i] = _blended(pieces, row, blend, side, interval, item)
        found[4, i], found[5, i] = knots[interval], knots[interval + 1]
    return found


@inline
def tail_vol(pieces: Array) -> float:
    """Of the lognormal tail, up to a factor √years: the longest maturity's total_vol at its median."""
    return pieces[-1, 1, 0, 1] / pieces[-1, 1, 0, 0]


@kernel
def solve(knots: Array, pieces: Array, points: Points, last_root_years: float) -> Solution:
    k, strikes, count = points.k, points.strike, len(points.k)
    sides, intervals = np.empty(count, np.int64), np.empty(count, np.int64)
    found = _find_pieces(knots, pieces, points, sides, intervals)
    xs, slopes, shares = np.empty(count), np.empty(count), np.empty(count)
    excess, inner_slope, curvature, tail = found[0], found[1], found[2], found[3]
    inner, outer = found[4], found[5]
    for i in range(count):
        slopes[i] = math.sqrt(max(inner_slope[i] ** 2 + 2 * curvature[i] * excess[i], _TINY))
        xs[i] = min(inner[i] + 2 * max(excess[i], 0.0) / (inner_slope[i] + slopes[i]), outer[i])
    for i in range(count):
        _, first, second = tail_moments(xs[i])
        beyond = tail[i] * simd.exp(0.5 * (xs[i] - outer[i]) * (xs[i] + outer[i]))
        shares[i] = max(slopes[i] * first + curvature[i] * second + beyond, _TINY)
    for i in range(count):
        log_price = simd.log(shares[i]) - 0.5 * xs[i] ** 2 - black.LOG_SQRT_2PI
        # Between the median and the forward, that option is in the money.
        intrinsic = (1.0 - strikes[i]) if sides[i] else (strikes[i] - 1.0)
        other = simd.log(max(simd.exp(log_price) - intrinsic, _TINY))
        shares[i] = min((other if intrinsic > 0 else log_price) - min(k[i], 0.0), -1e-15)
    for i in range(count):
        if shares[i] < LOG_TAIL_WEIGHT + 50:
            total_vol = tail_vol(pieces) * points.root_years[i] / last_root_years
            own = shares[i] if xs[i] < knots[HALF] else -math.inf
            shares[i] = np.logaddexp(own, LOG_TAIL_WEIGHT + black.log_share(k[i], total_vol))
    return Solution(sides, intervals, inner, outer, xs, slopes, shares)


@kernel
def vols_of(points: Points, solution: Solution) -> Array:
    return black.invert(points.k, solution.log_share) / points.root_years


@inline
def _price_weights(x: float, inner: float, outer: float) -> tuple[float, float, float, float]:
    """How price / φ(x) depends on the four numbers of its piece. Moving x changes it only to second order."""
    zeroth, first, second = tail_moments(x)
    offset = x - inner
    by_curvature = second + offset * (first + 0.5 * offset * zeroth)
    return zeroth, first + offset * zeroth, by_curvature, simd.exp(0.5 * (x - outer) * (x + outer))


@kernel
def sensitivities(
    influence: Array, points: Points, solution: Solution, vols: Array
) -> tuple[Indices, Array]:
    """For each point: the shifts (see `marginals`) that its vol depends on, and its slope by each."""
    count, xs, ks, root_years = len(vols), solution.x, points.k, points.root_years
    scales = np.empty(count)
    for i in range(count):
        log_vega = (
            black.log_vega(ks[i], vols[i] * root_years[i]) + min(ks[i], 0.0) + black.LOG_SQRT_2PI
        )
        scales[i] = simd.exp(min(-0.5 * xs[i] ** 2 - log_vega, 30.0)) / root_years[i]
        scales[i] *= solution.log_share[i] >= LOG_TAIL_WEIGHT  # past that, see `tail_gradient`

    indices, slopes = np.empty((count, 2 * STENCIL), np.int64), np.empty((count, 2 * STENCIL))
    for i in range(count):
        side, interval, row, blend = (
            solution.side[i],
            solution.interval[i],
            points.row[i],
            points.blend[i],
        )
        weights = _price_weights(xs[i], solution.inner[i], solution.outer[i])
        for n in range(STENCIL):
            slope = 0.0
            for item in range(4):
                slope += scales[i] * weights[item] * influence[side, interval, item, n]
            gap = min(max(first_shift(side, interval) + n, 0), GAPS - 1)
            indices[i, n], slopes[i, n] = (
                max(row - 1, 0) * GAPS + gap,
                slope * (1 - blend) * (row > 0),
            )
            indices[i, STENCIL + n], slopes[i, STENCIL + n] = row * GAPS + gap, slope * blend
    return indices, slopes


def tail_gradient(
    influence: Array,
    pieces: Array,
    points: Points,
    solution: Solution,
    vols: Array,
    by_vols: Array,
    last_root_years: float,
) -> Array:
    """What `sensitivities` leaves out: vols in the lognormal tail, by the longest maturity's shifts."""
    gradient, far = np.zeros(GAPS), solution.log_share < LOG_TAIL_WEIGHT
    if far.any():
        k, root_years, tail = points.k[far], points.root_years[far], tail_vol(pieces)
        own, implied = (
            black.log_vega(k, tail * root_years / last_root_years),
            black.log_vega(k, vols[far] * root_years),
        )
        by_tail = by_vols[far] @ np.exp(LOG_TAIL_WEIGHT + own - implied) / last_root_years
        value, slope = influence[1, 0, :2]
        first = first_shift(1, 0)
        gradient[first : first + STENCIL] = by_tail * (slope - tail * value) / pieces[-1, 1, 0, 0]
    return gradient


@kernel
def local_vols(pieces: Array, points: Points, solution: Solution, root_years: Array) -> Array:
    """√(2 ∂price/∂years / (K² density)), given the √years of time zero and of each maturity."""
    out = np.empty(len(points.k))
    for i in range(len(out)):
        row, side, interval, x = (
            points.row[i],
            solution.side[i],
            solution.interval[i],
            solution.x[i],
        )
        change = pieces[row + 1, side, interval] - pieces[row, side, interval]
        weights = _price_weights(x, solution.inner[i], solution.outer[i])
        growth = 0.0
        for item in range(4):
            growth += weights[item] * change[item]
        growth /= (root_years[row + 1] - root_years[row]) * points.root_years[i]
        out[i] = math.sqrt(max(growth, _TINY) * solution.slope[i]) / points.strike[i]
        if solution.log_share[i] < LOG_TAIL_WEIGHT:
            out[i] = tail_vol(pieces) / root_years[-1]
    return out


@kernel
def gather(indices: Indices, weights: Array, values: Array) -> Array:
    """The product of a sparse matrix, given as each row's indices and weights, and a dense one."""
    out = np.zeros((len(indices), values.shape[1]))
    for i in range(len(indices)):
        for n in range(indices.shape[1]):
            weight, index = weights[i, n], indices[i, n]
            if weight != 0:
                for column in range(values.shape[1]):
                    out[i, column] += weight * values[index, column]
    return out


def scatter(indices: Indices, weights: Array, values: Array, size: int) -> Array:
    """The product of that sparse matrix's transpose and a vector."""
    return np.bincount(indices.ravel(), (weights * values[:, None]).ravel(), size)
