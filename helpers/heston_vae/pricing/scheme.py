"""The time steps, which the CPU and CUDA kernels share.

Given the variance's path, the log-spot is exactly normal:

    log S = -I / 2 + rho M + √((1 - rho²) I) Z,   I = ∫ v dt,   M = ∫ √v dB.

So a step moves only (v, I, M), and sets that differ only in rho share their variance paths. Both
schemes take their draws in pairs: two normals for two Euler steps, or a normal and a uniform for one
step of the quadratic scheme.
"""

import math

from numpy import float32

from heston_vae.core.jit import inline
from heston_vae.pricing import draws
from heston_vae.pricing.draws import ONE, ZERO

_HALF, _TWO, _THREE = float32(0.5), float32(2), float32(3)
_TINY = float32(1e-30)

State = tuple[float32, float32, float32]  # v, I and M
Process = tuple[float32, float32, float32]  # kappa, theta and sigma
Terms = tuple[float32, ...]


@inline
def shocks(seed: int, path: int, quartet: int, euler: bool) -> tuple[float32, ...]:
    """The variance's draws 4 × quartet to 4 × quartet + 3."""
    if euler:
        return draws.four_normals(seed, path, quartet + 1)
    return draws.normals_and_uniforms(seed, path, quartet + 1)


@inline
def spot_shock(seed: int, path: int) -> float32:
    """Z. Maturities share it, which keeps the noise in a surface smooth."""
    return draws.four_normals(seed, path, 0)[0]


@inline
def euler_step(state: State, process: Process, shock: float32) -> State:
    """The next (v, I, M) by full truncation, under (kappa, theta, sigma) in units of one step."""
    variance, integral, martingale = state
    kappa, theta, sigma = process
    floored = variance if variance > ZERO else ZERO
    noise = math.sqrt(floored) * shock
    moved = variance + kappa * (theta - floored) + sigma * noise
    return moved, integral + floored, martingale + noise


@inline
def quadratic_terms(process: Process, length: float32) -> Terms:
    """What `quadratic_step` needs to know of a process, for steps of one length."""
    kappa, theta, sigma = process
    reversion = max(kappa * length, float32(1e-9))
    pull = -draws.expm1(-reversion)  # the share of the way to theta that the mean goes
    end_weight = length * pull / (reversion * (_TWO - pull))  # the trapezoid's half step, if slow
    from_theta = theta * max(length - _TWO * end_weight, ZERO)
    damped_sigma = sigma * math.sqrt(pull * (_TWO - pull) / (_TWO * reversion))
    return theta, pull, end_weight, from_theta, damped_sigma


@inline
def quadratic_step(state: State, terms: Terms, normal: float32, uniform: float32) -> State:
    """The next (v, I, M), with v drawn as a squared normal of the right mean and variance.

    This is Andersen's quadratic step, whose bias falls with the square of its length. Where v is too
    near zero for any such square, it is zero or, with a chance that keeps both moments, a pure square.
    """
    variance, integral, martingale = state
    theta, pull, end_weight, from_theta, sigma = terms
    mean = variance + pull * (theta - variance)
    expected = end_weight * (variance + mean) + from_theta  # I's growth, and so M's variance
    square, dispersion = mean * mean, sigma * sigma * expected
    near_zero = dispersion > _TWO * square

    # v = (√centre + sigma √width × normal)², and `noise` is its surprise over sigma.
    centre = math.sqrt(max(square - _HALF * dispersion, ZERO))
    width = expected / (_TWO * (mean + centre) + _TINY)
    noise = sigma * width * (normal * normal - ONE) + _TWO * math.sqrt(width * centre) * normal
    if near_zero:
        survives = uniform * (square + dispersion) < _THREE * square
        scale = (mean + _TWO * sigma * sigma * width) * (ONE / _THREE)
        noise = ((scale * normal * normal if survives else ZERO) - mean) * (ONE / (sigma + _TINY))

    moved = max(mean + sigma * noise, ZERO)
    return moved, integral + end_weight * (variance + moved) + from_theta, martingale + noise


@inline
def spot_return(integral: float32, martingale: float32, rho: float32, shock: float32) -> float32:
    """S - 1, which keeps more digits near the forward than S does."""
    independent = math.sqrt(integral) * math.sqrt((ONE - rho) * (ONE + rho)) * shock
    return draws.expm1(rho * martingale - _HALF * integral + independent)
