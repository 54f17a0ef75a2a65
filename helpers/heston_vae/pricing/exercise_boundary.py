"""An American put with a continuous yield, from the integral equation of its exercise boundary.

The strike is 1. With τ years left, it is exercised under B = X exp(-depth), where X = min(1, r / q)
is the boundary's start. The equation is that of Andersen, Lake and Offengelden (2016), but we
interpolate log(depth / √τ), which cannot swing below zero where the boundary turns sharply.
Newton's method makes the put's delta -1 on the boundary, at each node:

    e^(-qτ) Φ(d(τ, 1)) + ∫ q e^(-qt) Φ(d) dt = ∫ e^(-qt) φ(d) (r / B(τ - t) - q) / (vol √t) dt,

where d is Black's d1 for t years, from B(τ) to the strike B(τ - t).
"""

import math
from typing import NamedTuple

import numpy as np

from heston_vae.core import black, simd
from heston_vae.core.checks import Array
from heston_vae.core.jit import inline, reduction

NODES, _POINTS, _PREMIUM_POINTS = 8, 12, 48
_SIZE = NODES * _POINTS
_CHEBYSHEV = np.sin(np.linspace(0, np.pi / 2, NODES + 1))[1:] ** 2
_WARP = 0.7  # fewer nodes near expiry, and more near today; tuned against QuantLib
_ROOT_TIME = _CHEBYSHEV**_WARP  # √(τ / years) at each node
# A relative step this small leaves about its square. Out of the money, the boundary matters less.
_CONVERGED, _CONVERGED_OUTSIDE = 2e-3, 1e-2
_MAX_STEPS, _MAX_STEP = 30, 0.4
_DEPTH_POWER = 1.25  # the depth grows with the vol at first, and with its square in the end


def _quadrature(root_ends: Array, points: int) -> tuple[Array, Array, Array]:
    """Over t from 0 to each end: √t, the weights, and what interpolates the boundary at end - t.

    t = end × sin²θ takes the square roots out of both ends of the integral.
    """
    x, weights = np.polynomial.legendre.leggauss(points)
    angle = (x + 1) * np.pi / 4
    left = np.outer(root_ends, np.cos(angle)).ravel()
    at_nodes, at_points = (
        np.polynomial.chebyshev.chebvander(2 * z - 1, NODES - 1)
        for z in (_CHEBYSHEV, left ** (1 / _WARP))
    )
    lagrange = np.linalg.solve(at_nodes.T, at_points.T)
    return (
        np.outer(root_ends, np.sin(angle)).ravel(),
        np.outer(root_ends**2, np.sin(2 * angle) * weights * np.pi / 4).ravel(),
        np.vstack([lagrange, np.log(left) - np.log(_ROOT_TIME) @ lagrange]).copy(order="C"),
    )


_ROOT_T, _WEIGHT, _INTERPOLATION = _quadrature(_ROOT_TIME, _POINTS)
_PREMIUM_ROOT_T, _PREMIUM_WEIGHT, _PREMIUM_INTERPOLATION = _quadrature(np.ones(1), _PREMIUM_POINTS)


class Put(NamedTuple):
    log_spot: float
    years: float
    rate: float
    dividend: float


@inline
def workspace() -> tuple[Array, Array, Array]:
    """The log depth at each node, values at each point of the integrals, and Newton's equations."""
    return np.empty(NODES), np.empty((8, _SIZE)), np.empty((NODES, NODES + 1))


@inline
def normal(d: float) -> tuple[float, float]:
    """Φ(d) and φ(d)."""
    density = simd.exp(-0.5 * d * d - black.LOG_SQRT_2PI)
    tail = density * black.mills(abs(d))
    return tail if d < 0 else 1.0 - tail, density


@inline
def _log_start(put: Put) -> float:
    return math.log(put.rate / put.dividend) if put.dividend > put.rate else 0.0


@inline
def _guess(put: Put, vol: float, log_depth: Array) -> None:
    """It leaves its start like √τ, or √(τ log τ), and levels off at the perpetual put's."""
    drift = (put.rate - put.dividend) / vol**2 - 0.5
    power = drift + math.sqrt(drift**2 + 2 * put.rate / vol**2)
    perpetual = _log_start(put) + math.log1p(1 / max(power, 1e-9))
    for i in range(NODES):
        total_vol = vol * math.sqrt(put.years) * _ROOT_TIME[i]
        # The less interest there is to gain, the more standard deviations away it is.
        interest = abs(put.rate - put.dividend) + 0.3 * max(put.dividend, 0.0) * total_vol
        interest *= total_vol / vol**2
        deviations = math.sqrt(simd.log(1.5 + 1 / (25 * interest**2 + 1e-30)))
        if put.dividend > put.rate:
            deviations = max(0.64, deviations + _log_start(put) / total_vol)
        early = total_vol * (deviations + 0.5 * total_vol)
        log_depth[i] = simd.log(early * perpetual / math.sqrt(early**2 + perpetual**2))


@inline
def _interpolate(matrix: Array, log_depth: Array, out: Array) -> None:
    for p in range(matrix.shape[1]):
        total = matrix[NODES, p]
        for node in range(NODES):
            total += matrix[node, p] * log_depth[node]
        out[p] = simd.exp(total)


@inline
def _integrands(put: Put, vol: float, log_depth: Array, points: Array) -> None:
    """Rows: the two sides' integrands, their derivatives by d, and the right one's by its own depth."""
    r, q = put.rate, put.dividend
    there, here, left, right, left_by_d, right_by_d, right_by_depth, weight = points
    _interpolate(_INTERPOLATION, log_depth, there)
    for i in range(NODES):
        here[i * _POINTS : (i + 1) * _POINTS] = simd.exp(log_depth[i])
    total_vol, drift, interest = (
        vol * math.sqrt(put.years),
        (r - q + vol**2 / 2) * put.years,
        max(r, q),
    )
    for p in range(_SIZE):
        scale = 1 / (total_vol * _ROOT_T[p])
        d = (there[p] - here[p] + drift * _ROOT_T[p] ** 2) * scale
        chance, density = normal(d)
        on_boundary = weight[p] * density * scale
        earned = interest * simd.exp(there[p])
        # A negative yield changes sides, so that both stay positive.
        left[p] = max(q, 0.0) * weight[p] * chance
        right[p] = on_boundary * (earned - q) - min(q, 0.0) * weight[p] * chance
        left_by_d[p] = max(q, 0.0) * on_boundary
        right_by_d[p] = -on_boundary * ((earned - q) * d * scale + min(q, 0.0))
        right_by_depth[p] = on_boundary * earned


@reduction
def _equations(put: Put, vol: float, log_depth: Array, points: Array, equations: Array) -> None:
    """Row i: the derivatives of log(left / right) at node i by each log depth, then its value."""
    there, by_log, left, right, left_by_d, right_by_d, right_by_depth, _ = points
    drift, start = put.rate - put.dividend + vol**2 / 2, _log_start(put)
    for i in range(NODES):
        years = put.years * _ROOT_TIME[i] ** 2
        total_vol, first = vol * math.sqrt(years), i * _POINTS
        depth = simd.exp(log_depth[i])
        chance, density = normal((start - depth + drift * years) / total_vol)
        discount = simd.exp(-put.dividend * years)
        left_sum, right_sum = discount * chance + 1e-300, 1e-300
        for j in range(_POINTS):
            left_sum += left[first + j]
            right_sum += right[first + j]
        per_left, per_right = 1 / left_sum, 1 / right_sum
        own = discount * density / total_vol * per_left
        for j in range(_POINTS):
            p = first + j
            by_d = left_by_d[p] * per_left - right_by_d[p] * per_right
            own += by_d
            by_log[p] = (by_d - right_by_depth[p] * per_right) * there[p]
        for node in range(NODES):
            total = 0.0
            for j in range(_POINTS):
                total += by_log[first + j] * _INTERPOLATION[node, first + j]
            equations[i, node] = total
        equations[i, i] -= own * depth
        equations[i, NODES] = simd.log(left_sum * per_right)


@inline
def _eliminate(equations: Array) -> None:
    """Leaves the solution in the last column. A node depends mostly on earlier ones: no pivoting."""
    for i in range(NODES):
        scale = 1 / equations[i, i]
        for column in range(i + 1, NODES + 1):
            equations[i, column] *= scale
        for row in range(i + 1, NODES):
            for column in range(i + 1, NODES + 1):
                equations[row, column] -= equations[row, i] * equations[i, column]
    for i in range(NODES - 1, 0, -1):
        for row in range(i):
            equations[row, NODES] -= equations[row, i] * equations[i, NODES]


@inline
def solve(
    put: Put, vol: float, solved_for: float, log_depth: Array, points: Array, equations: Array
) -> None:
    """`solved_for` is the vol that `log_depth` holds the boundary of, or 0 for a new put."""
    if not solved_for:
        for p in range(_SIZE):
            discount = simd.exp(-put.dividend * put.years * _ROOT_T[p] ** 2)
            points[-1, p] = put.years * _WEIGHT[p] * discount
    if 0.7 * vol < solved_for < 1.4 * vol:
        log_depth += _DEPTH_POWER * math.log(vol / solved_for)
    else:
        _guess(put, vol, log_depth)
    converged = _CONVERGED_OUTSIDE if put.log_spot >= 0 else _CONVERGED
    for _ in range(_MAX_STEPS):
        _integrands(put, vol, log_depth, points)
        _equations(put, vol, log_depth, points, equations)
        _eliminate(equations)
        is_moving = False
        for i in range(NODES):
            step = equations[i, NODES]
            # It is NaN where both sides underflow, which they do far beyond the boundary.
            step = _MAX_STEP if math.isnan(step) else min(max(step, -_MAX_STEP), _MAX_STEP)
            log_depth[i] -= step
            is_moving |= abs(step) * _ROOT_TIME[i] > converged
        if not is_moving:
            break


@reduction
def premium(put: Put, vol: float, log_depth: Array, points: Array) -> float:
    """What early exercise adds to the European price; -1 if it is time to exercise."""
    r, q, distance = put.rate, put.dividend, put.log_spot - _log_start(put)
    if distance + math.exp(log_depth[-1]) <= 0:
        return -1.0
    there, total = points[0], 0.0
    _interpolate(_PREMIUM_INTERPOLATION, log_depth, there)
    for p in range(_PREMIUM_POINTS):
        t, total_vol = (
            put.years * _PREMIUM_ROOT_T[p] ** 2,
            vol * math.sqrt(put.years) * _PREMIUM_ROOT_T[p],
        )
        d = (distance + there[p] + (r - q) * t) / total_vol + total_vol / 2
        interest = r * simd.exp(-r * t) * normal(total_vol - d)[0]
        dividends = q * simd.exp(put.log_spot - q * t) * normal(-d)[0]
        total += _PREMIUM_WEIGHT[p] * (interest - dividends)
    return put.years * total
