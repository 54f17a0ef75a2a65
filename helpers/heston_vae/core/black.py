"""Black's formula and its inverse, in logs, so that prices never underflow.

Everything here works on the *share*: the out-of-the-money price over its upper bound,
min(forward, strike). With k = |log-moneyness|, s = vol √years and M the Mills ratio,

    share = φ(a) (M(a) - M(a + s)),   a = k / s - s / 2,   d share / d s = φ(a).
"""

import math

import numpy as np

from heston_vae.core import simd
from heston_vae.core.checks import Array
from heston_vae.core.jit import inline, kernel

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
BLOCK = 256  # options inverted together: their work arrays stay in the first-level cache

# Chebyshev fit of (a + 5) M(a) in y = 8 / (a + 5) - 1, for a ≥ -1. Highest power first.
# tests/core/test_simd.py makes it.
_MILLS = (
    -3.2422020419600092e-09, -2.7872829304629327e-08, 5.807204117473947e-08,
    2.6030268965438894e-07, -5.066885080863205e-07, -1.2312866782222692e-06,
    3.106291828772886e-06, 4.07398563932624e-06, -1.602937467662314e-05,
    -1.1393996470422282e-05, 7.824078616526168e-05, 3.805829781865518e-05,
    -0.000388724056326008, -0.0002570280353129748, 0.0019857854039870304,
    0.002787554543287126, -0.00897901884259326, -0.03043653012212834,
    0.0016152377915497882, 0.2285228919706092, 0.7899415257456665,
    1.666172813715092, 2.5879236935411156, 3.1505617922248454,
    3.081940257979341, 2.4367223896808268,
)  # fmt: skip


@inline
def mills(a: float) -> float:
    """M(a) = Φ(-a) / φ(a), for a ≥ -1."""
    u = 1.0 / (a + 5.0)
    return u * simd.polynomial(_MILLS, 8.0 * u - 1.0)


@inline
def _share_over_vega(a: float, s: float, complement: bool) -> float:
    """share / φ(a), for a ≥ -1; or (1 - share) / φ(a), for a ≤ 1."""
    near, far = 1.0 / ((-a if complement else a) + 5.0), 1.0 / (a + s + 5.0)
    # The polynomial's divided difference gives M(a) - M(a + s) with no cancellation at small s.
    at_near, slope = simd.polynomial_and_secant(_MILLS, 8.0 * near - 1.0, 8.0 * far - 1.0)
    difference = (near - far if complement else s * near * far) * (at_near + 8.0 * far * slope)
    return 2.0 * near * at_near - difference if complement else difference


@inline
def log_vega(k: float, s: float) -> float:
    """log(d share / d s)."""
    a = abs(k) / s - 0.5 * s
    return -0.5 * a * a - LOG_SQRT_2PI


@inline
def log_share(k: float, s: float) -> float:
    """Black's formula: the log share at log-moneyness k and total vol s > 0."""
    a = abs(k) / s - 0.5 * s
    complement = a < -0.5
    value = log_vega(k, s) + simd.log(_share_over_vega(a, s, complement))
    rest = simd.exp(value)
    return simd.log_near_one(1.0 - rest, -rest) if complement else value


@inline
def _first_guess(k: float, target: float, complement: bool) -> float:
    """Total vol to about 10%: from the normal tail near the bound, else Bachelier's formula."""
    log_ratio = simd.log(k + 1e-308) + 0.5 * k - target
    odds = simd.exp(-abs(log_ratio))
    depth = max(log_ratio, 0.0) + simd.log_near_one(1.0 + odds, odds)
    bachelier = (k / depth if log_ratio > -30 else simd.exp(target)) * math.sqrt(
        2 * math.pi + 0.42 * depth
    )
    depth = -target - math.log(2)
    a = 0.68 / (1.0 + k) + depth / math.sqrt(2.5 + 0.55 * depth)
    return a + math.sqrt(a * a + 2.0 * k) if complement else bachelier


@inline
def _improve(k: float, s: float, target: float, complement: bool) -> float:
    """One fourth-order Householder step on the log of the share, or of its complement."""
    h = k / s
    a = h - 0.5 * s
    ratio = _share_over_vega(a, s, complement)
    miss = target - simd.log(ratio) + 0.5 * a * a + LOG_SQRT_2PI
    # Newton's step as a fraction of s, then the next two derivatives over the first, times the step.
    newton = (-miss if complement else miss) * ratio / s
    bend = newton * (h * h - 0.25 * s * s)
    second = bend - miss
    third = second * (second - miss) - newton * newton * (3.0 * h * h + 0.25 * s * s)
    if h > 300:  # those cancel this far out, where the log share is simply -h² / 2
        second, third = -3.0 * newton, 12.0 * newton * newton
    gain = (1.0 + 0.5 * second) / (1.0 + second + third / 6.0)
    return s + s * newton * (gain if 0.3 < gain < 3.0 else 1.0)


@inline
def invert_block(k: Array, log_shares: Array, out: Array) -> None:
    """Write total vols to `out`; NaN unless the share is strictly between 0 and 1."""
    target = np.empty(len(k))
    for i in range(len(k)):
        complement = log_shares[i] > -math.log(2)
        target[i] = simd.log(-simd.expm1(log_shares[i])) if complement else log_shares[i]
    for i in range(len(k)):
        guess = _first_guess(abs(k[i]), target[i], log_shares[i] > -math.log(2))
        out[i] = guess if (log_shares[i] < 0) & (log_shares[i] > -math.inf) else math.nan
    for sweep in range(12):
        moving = 0
        for i in range(len(k)):
            s = _improve(abs(k[i]), out[i], target[i], log_shares[i] > -math.log(2))
            moving += abs(s - out[i]) > 2e-4 * s  # a step this small leaves a rounding error
            out[i] = s
        if sweep and not moving:
            break


@inline
def invert(k: Array, log_shares: Array) -> Array:
    """Black's inverse: vol √years for each log-moneyness and log share."""
    out = np.empty(len(k))
    for start in range(0, len(k), BLOCK):
        block = slice(start, start + BLOCK)
        invert_block(k[block], log_shares[block], out[block])
    return out


total_vols = kernel(invert)


@kernel
def _log_shares(k: Array, s: Array) -> Array:
    out = np.empty(len(k))
    for i in range(len(k)):
        value = log_share(k[i], s[i])
        out[i] = value if s[i] > 0 else -math.inf if s[i] == 0 else math.nan
    return out


def log_otm_price(log_moneyness: Array, total_vol: Array) -> Array:
    """Log of the out-of-the-money price over the forward. Arguments broadcast."""
    k, s = np.broadcast_arrays(log_moneyness, total_vol)
    return _log_shares(k.flatten(), s.flatten()).reshape(k.shape) + np.minimum(k, 0)


def vol_from_log_otm(log_moneyness: Array, years: Array, log_price: Array) -> Array:
    """The inverse of `log_otm_price`, as an annual vol. Arguments broadcast."""
    k, shares = np.broadcast_arrays(log_moneyness, log_price - np.minimum(log_moneyness, 0))
    return total_vols(k.flatten(), shares.flatten()).reshape(k.shape) / np.sqrt(years)


def log_price_vega(log_moneyness: Array, years: Array, vol: Array) -> Array:
    """log(d price / d vol), with the price over the forward."""
    total = vol * np.sqrt(years)
    d1 = total / 2 - log_moneyness / total
    return 0.5 * (np.log(years) - d1**2) - LOG_SQRT_2PI


def option_price(log_otm: Array, forward: Array, strike: Array, call: object) -> Array:
    """A call or put from its log out-of-the-money price; forward and strike are discounted."""
    intrinsic = np.maximum(np.where(np.asarray(call), forward - strike, strike - forward), 0)
    return np.exp(log_otm + np.log(forward)) + intrinsic
