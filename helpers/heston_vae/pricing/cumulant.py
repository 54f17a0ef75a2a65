"""The Heston model as the quadrature sees it: log E[S^z], and where that is finite.

With q = z (z - 1), b = kappa - rho sigma z and d = √(b² - sigma² q),

    log E[S^z] = v0 q E / (2 G) + kappa theta r (T - E log(G) / w),
    E = (1 - exp(-d T)) / d,   r = q / (b + d),   w = sigma² r E / 2,   G = 1 + w.

Written this way nothing cancels as sigma or kappa goes to zero. A parameter row is
(v0, kappa, theta, sigma, rho).
"""

import math

from heston_vae.core import simd
from heston_vae.core.checks import Array, Complexes
from heston_vae.core.jit import inline
from heston_vae.core.simd import reciprocal, scaled, squared_modulus

_LEAST_KAPPA = 1e-30  # keeps d from being exactly zero
_WIDEST_STRIP = 1e9


@inline
def unpack(row: Array) -> tuple[float, float, float, float, float]:
    return row[0], max(row[1], _LEAST_KAPPA), row[2], row[3], row[4]


@inline
def _terms(
    params: tuple[float, float, float, float, float], years: float, z: complex
) -> tuple[complex, ...]:
    """q, d, E, r, w, 1 / G and log(G) / w."""
    _, kappa, _, sigma, rho = params
    q, b = z * (z - 1.0), kappa - scaled(z, rho * sigma)
    linear, quadratic = sigma * (sigma - 2 * kappa * rho), sigma * sigma * (1 - rho) * (1 + rho)
    d = simd.complex_sqrt(kappa * kappa + z * (linear - scaled(z, quadratic)))
    e = -simd.complex_expm1(scaled(d, -years)) * reciprocal(d)
    aligned = b.real * d.real + b.imag * d.imag >= 0  # then b + d is the sum that does not cancel
    r = (q if aligned else b - d) * reciprocal(b + d if aligned else complex(sigma * sigma))
    w = scaled(r * e, 0.5 * sigma * sigma)
    log_ratio = simd.complex_log1p(w) * reciprocal(w)
    return q, d, e, r, w, reciprocal(1.0 + w), log_ratio if squared_modulus(w) > 1e-40 else 1 + 0j


@inline
def cumulant_at(
    params: tuple[float, float, float, float, float], years: float, z: complex
) -> complex:
    v0, kappa, theta, _, _ = params
    q, _, e, r, _, inverse, log_ratio = _terms(params, years, z)
    return scaled(q * e * inverse, 0.5 * v0) + scaled(r * (years - e * log_ratio), kappa * theta)


@inline
def cumulant(row: Array, years: float, z: Complexes, out: Complexes) -> None:
    params = unpack(row)
    for n in range(len(z)):
        out[n] = cumulant_at(params, years, z[n])


@inline
def _change(
    params: tuple[float, float, float, float, float],
    years: float,
    terms: tuple[complex, ...],
    along_b: float,
    along_square: float,
) -> complex:
    """The derivative of the cumulant when b and sigma² move by the given amounts."""
    v0, kappa, theta, sigma, _ = params
    q, d, e, r, w, inverse, log_ratio = terms
    b, over_d = d + scaled(r, sigma * sigma), reciprocal(d)
    move_d = (scaled(b, along_b) - scaled(q, 0.5 * along_square)) * over_d
    move_e = (scaled(1.0 - d * e, years) - e) * over_d * move_d
    move_r = r * (scaled(r, 0.5 * along_square) - along_b) * over_d
    move_w = scaled(r * e, 0.5 * along_square) + scaled(
        move_r * e + r * move_e, 0.5 * sigma * sigma
    )
    exact, series = (inverse - log_ratio) * reciprocal(w), scaled(w, 2 / 3) - 0.5
    move_log = (exact if squared_modulus(w) > 1e-10 else series) * move_w
    today = q * inverse * (move_e - e * inverse * move_w)
    drift = move_r * (years - e * log_ratio) - r * (move_e * log_ratio + e * move_log)
    return scaled(today, 0.5 * v0) + scaled(drift, kappa * theta)


@inline
def cumulant_gradient(row: Array, years: float, z: Complexes, out: Complexes) -> None:
    """Derivatives by the five parameters, in the rows of `out`."""
    params = _, kappa, theta, sigma, rho = unpack(row)
    for n in range(len(z)):
        terms = q, _, e, r, _, inverse, log_ratio = _terms(params, years, z[n])
        drift = r * (years - e * log_ratio)
        by_b, by_square = _change(params, years, terms, 1, 0), _change(params, years, terms, 0, 1)
        out[0, n] = scaled(q * e * inverse, 0.5)
        out[1, n] = by_b + scaled(drift, theta)
        out[2, n] = scaled(drift, kappa)
        out[3, n] = scaled(by_square, 2 * sigma) - scaled(z[n] * by_b, rho)
        out[4, n] = scaled(z[n] * by_b, -sigma)


@inline
def _explosion_time(params: tuple[float, float, float, float, float], power: float) -> float:
    """When E[S^power] becomes infinite (Andersen and Piterbarg, 2007)."""
    _, kappa, _, sigma, rho = params
    b, curvature = kappa - rho * sigma * power, sigma * sigma * power * (power - 1)
    d = math.sqrt(abs(b * b - curvature))
    if b * b < curvature:
        return 2 * simd.atan2(d, -b) / d
    return math.inf if b >= 0 else math.log1p(2 * d * (d - b) / curvature) / d


@inline
def _strip_edge(
    params: tuple[float, float, float, float, float], years: float, pole: float, direction: float
) -> float:
    near, far = 1 / _WIDEST_STRIP, _WIDEST_STRIP
    for _ in range(26):
        middle = math.sqrt(near * far)
        if _explosion_time(params, pole + direction * middle) > years:
            near = middle
        else:
            far = middle
    return pole + direction * near


@inline
def outline(row: Array, years: float) -> tuple[float, float, float, float]:
    """See `quadrature`: the strip's edges, and the cumulant's slopes far from the real axis."""
    params = v0, kappa, theta, sigma, rho = unpack(row)
    reach = (v0 + kappa * theta * years) / max(sigma, 1e-12)
    low, high = _strip_edge(params, years, 0.0, -1.0), _strip_edge(params, years, 1.0, 1.0)
    return low, high, -rho * reach, math.sqrt(1 - rho * rho) * reach
