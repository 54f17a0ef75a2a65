"""The stochastic-volatility posterior, in coordinates where it is nearly a standard normal.

    step_size ~ Exponential(10),  nu ~ Exponential(0.1),  h ~ a walk,  return ~ StudentT(nu, 0, exp(h)).

Were each return a normal reading of h, the posterior of h would be an AR(1) process around a smoothed
path. The sampler moves that process's shocks instead of h, which is an exact change of variables:

    h[t] = memory h[t - 1] + (1 - memory) (guide[t] + shift) + step_size √memory shock[t].

`guide` averages the readings ahead, and `shift` is how the best h moves with nu. The coordinates are
log step_size, log nu, and the shocks.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from heston_vae.core import simd
from heston_vae.core.checks import Array
from heston_vae.core.jit import inline, kernel, reduction

STEP_RATE, NU_RATE = 10.0, 0.1
TYPICAL = np.log([0.1, 8.0])  # step_size and nu, for the readings and for starting points
_INFORMATION = 1.5  # that one return holds about its h: 2 nu / (nu + 3)


class Data(NamedTuple):
    log_squares: Array  # of the returns
    seen: Array  # 0 for a missing return, else 1
    readings: Array
    free: float  # 1 if the walk starts at a free level (with a flat prior), 0 if at zero


@inline
def _filter_terms(x: Array) -> tuple[float, float, float, float]:
    """memory, the shocks' gain, the first shock's gain, and shift."""
    q = _INFORMATION * math.exp(2 * x[0])
    memory = 2 / (2 + q + math.sqrt(q * (q + 4)))
    first_gain = math.sqrt((1 - memory) / _INFORMATION)
    return memory, math.exp(x[0]) * math.sqrt(memory), first_gain, -math.log1p(math.exp(-x[1]))


@inline
def _path(x: Array, data: Data) -> tuple[Array, Array]:
    """h, and its derivative by memory with the day before held still."""
    memory, gain, first_gain, shift = _filter_terms(x)
    readings, count = data.readings, len(data.readings)
    h, by_memory = np.empty(count), np.empty(count)
    guide, guide_slope = readings[-1], 0.0
    for t in range(count - 1, -1, -1):
        guide_slope = guide - readings[t] + memory * guide_slope
        guide = (1 - memory) * readings[t] + memory * guide
        h[t] = (1 - memory) * (guide + shift) + gain * x[2 + t]
        by_memory[t] = (1 - memory) * guide_slope - guide - shift
    now = data.free * (guide + shift + first_gain * x[2])
    h[0], by_memory[0] = now, data.free * guide_slope
    for t in range(1, count):
        by_memory[t] += now
        now = h[t] + memory * now
        h[t] = now
    return h, by_memory


path = kernel(_path)


@inline
def _likelihood_terms(h: Array, log_nu: float, data: Data) -> tuple[Array, Array]:
    """With r = (return / exp(h))² / nu: log(1 + r) and r / (1 + r), or zeros where missing."""
    logs, shares, log_squares, seen = (
        np.empty(len(h)),
        np.empty(len(h)),
        data.log_squares,
        data.seen,
    )
    for t in range(len(h)):
        r = seen[t] * simd.exp(log_squares[t] - 2 * h[t] - log_nu)
        logs[t], shares[t] = simd.log_near_one(1 + r, r), r / (1 + r)
    return logs, shares


@reduction
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for t in range(len(a)):
        total += a[t] * b[t]
    return total


@kernel
def _density(x: Array, data: Data, constant: float, constant_slope: float) -> tuple[float, Array]:
    """`constant` is the log of the Student-t's normalising factor, and its slope is by log nu."""
    step_size, nu, count, seen = math.exp(x[0]), math.exp(x[1]), len(x) - 2, data.seen
    memory, gain, first_gain, _ = _filter_terms(x)
    h, by_memory = _path(x, data)
    logs, shares = _likelihood_terms(h, x[1], data)
    steps = np.zeros(count + 1)
    for t in range(1, count):
        steps[t] = h[t] - h[t - 1]
    precision, observed, log_sum = step_size**-2, _dot(seen, seen), _dot(logs, seen)
    walk = precision * _dot(steps, steps)

    value = observed * constant - _dot(h, seen) - 0.5 * (nu + 1) * log_sum - 0.5 * walk
    value += x[0] - STEP_RATE * step_size + x[1] - NU_RATE * nu
    # The change of variables' volume, less the walk's own factor of step_size a day.
    value += 0.5 * (count - 1) * math.log(memory) + (
        math.log(first_gain) if data.free else -0.5 * x[2] ** 2
    )

    gradient = np.empty(len(x))
    by_h, pull = gradient[2:], 0.0  # each day's includes its effect on the days after
    for t in range(count - 1, -1, -1):
        pull = (
            (nu + 1) * shares[t] - seen[t] + precision * (steps[t + 1] - steps[t]) + memory * pull
        )
        by_h[t] = pull
    first, by_h[0] = data.free * pull, 0.0
    by_gain = gain * _dot(by_h, x[2:]) + count - 1
    by_first_gain = first * first_gain * x[2] + data.free
    total_by_memory = _dot(by_h, by_memory) + first * by_memory[0]
    total_by_memory += 0.5 * by_gain / memory - 0.5 * by_first_gain / (1 - memory)
    memory_slope = -2 * memory * (1 - memory) / (1 + memory)
    gradient[0] = (
        walk - (count - 1) + by_gain + total_by_memory * memory_slope + 1 - STEP_RATE * step_size
    )
    gradient[1] = (
        observed * constant_slope - 0.5 * nu * log_sum + 0.5 * (nu + 1) * _dot(shares, seen)
    )
    gradient[1] += (first + (1 - memory) * by_h.sum()) / (nu + 1) + 1 - NU_RATE * nu
    for t in range(1, count):
        by_h[t] *= gain
    by_h[0] = first * first_gain if data.free else -x[2]
    return value, gradient


def log_density(x: Array, data: Data) -> tuple[float, Array]:
    """Up to a constant, with its gradient."""
    if not (abs(x[0]) < 30 and abs(x[1]) < 30):  # only a diverging trajectory gets this far
        return -math.inf, np.zeros(len(x))
    half = math.exp(x[1]) / 2
    constant = math.lgamma(half + 0.5) - math.lgamma(half) - x[1] / 2
    return _density(x, data, constant, half * (digamma(half + 0.5) - digamma(half)) - 0.5)


def prepare(returns: Array, pinned: bool) -> Data:
    """Finds the readings by Fisher scoring at typical parameters. They affect only the speed."""
    seen = returns != 0
    log_squares = 2 * np.log(np.abs(returns), where=seen, out=np.zeros(len(returns)))
    readings = np.full(len(returns), np.median(log_squares[seen]) / 2)
    data = Data(log_squares, seen.astype(float), readings, float(not pinned))
    x, nu = np.append(TYPICAL, np.zeros(len(returns))), math.exp(TYPICAL[1])
    for _ in range(60):
        h = path(x, data)[0]
        share = 1 / (1 + nu * np.exp(np.minimum(2 * h - log_squares, 700)))
        wanted = h + math.log1p(1 / nu) + seen * ((nu + 1) * share - 1) / _INFORMATION
        readings += (wanted - readings) / 2
    return data
