"""An American option with cash dividends, on a trinomial lattice.

The dividends are escrowed: what diffuses is the spot less their present value, so the vol is the
forward's. The lattice drifts with it, and weights of 1/6, 2/3, 1/6 match four moments of each step.
A put is valued in strikes and a call in escrowed shares, so that either is bounded, and exercising it
pays `level - slope × growth` at each node.
"""

import math
from typing import NamedTuple

import numpy as np

from heston_vae.core import simd
from heston_vae.core.checks import Array
from heston_vae.core.jit import inline

FINE, ROUGH = 64, 32  # nodes on each side of the centre
_REACH, _MARGIN, _MAX_REACH = (
    4.5,
    3.0,
    12.0,
)  # in standard deviations; the margin is past the strike
_ZOOMS = 2  # the spacing halves this often towards today, where an exercise boundary may be near


class Option(NamedTuple):
    """In units of the strike. The dividends are those up to expiry, `paid` in years from now."""

    call: bool
    escrowed: float
    years: float
    rate: float
    dividend: float
    paid: Array
    amounts: Array


@inline
def workspace(half: int) -> Array:
    return np.empty((3, 2 * half + 1))


@inline
def _payoff(call: bool, escrowed: float, pending: float) -> tuple[float, float]:
    """Its level and slope, when the central node is `escrowed` and dividends are `pending`."""
    return (1.0, (1 - pending) / escrowed) if call else (1 - pending, escrowed)


@inline
def _exercise_at_a_kink(values: Array, growth: Array, level: float, slope: float) -> None:
    """Where exercise starts between two nodes, add what a sum over nodes misses of the integral."""
    gain_before = 0.0
    for j in range(len(growth)):
        gain = level - slope * growth[j] - values[j]
        values[j] += max(gain, 0.0)
        if (gain > 0) != (gain_before > 0) and j:
            share = gain_before / (gain_before - gain)
            missed = abs(gain - gain_before) * (share * share - share + 1 / 6) / 2
            values[j - 1] += (1 - share) * missed
            values[j] += share * missed
        gain_before = gain


@inline
def _step(
    later: Array,
    values: Array,
    growth: Array,
    weights: tuple[float, float],
    payoff: tuple[float, float],
) -> None:
    (centre, side), (level, slope) = weights, payoff
    for j in range(len(values) - 2):
        held = centre * later[j + 1] + side * (later[j] + later[j + 2])
        exercised = level - slope * growth[j + 1]
        values[j + 1] = held if held > exercised else exercised
    # Far in the money, the value is linear in the growth.
    values[0] = values[1] + (values[1] - values[2]) * growth[len(growth) // 2 - 1]
    values[-1] = max(2 * values[-2] - values[-3], 0.0)


@inline
def _zoom(values: Array, finer: Array) -> None:
    """The middle half of the nodes, with cubic interpolation between them."""
    half = len(values) // 2
    for j in range(half):
        old = half // 2 + j
        finer[2 * j] = values[old]
        finer[2 * j + 1] = (
            9 * (values[old] + values[old + 1]) - values[old - 1] - values[old + 2]
        ) / 16
    finer[-1] = values[half // 2 + half]


@inline
def price(option: Option, vol: float, work: Array) -> tuple[float, float, float, float]:
    """With the spacing of the nodes, and the prices at the two next ones. 0 if the strike is out of reach."""
    values, spare, growth = work[0], work[1], work[2]
    half = len(values) // 2
    call, carry, total_vol = (
        option.call,
        option.rate - option.dividend,
        vol * math.sqrt(option.years),
    )
    drift, interest = (
        (carry + vol**2 / 2, option.dividend) if call else (carry - vol**2 / 2, option.rate)
    )
    today = math.log(option.escrowed) / total_vol
    at_expiry = today + drift * option.years / total_vol
    reach = max(_REACH, (-max(today, at_expiry) if call else min(today, at_expiry)) + _MARGIN)
    if reach > _MAX_REACH:
        return 0.0, 1.0, 0.0, 0.0
    spacing = reach * total_vol / half
    # A drift that outruns the vol leaves only the first days in which to exercise.
    needed_zooms = _ZOOMS + int(math.log2(1 + min(abs(carry) * option.years / total_vol, 30)))
    now, remaining, zooms, pending = option.years, len(option.paid), 0, 0.0
    values[:] = 0.0
    while True:
        for j in range(len(growth)):
            growth[j] = simd.exp((j - half) * spacing)
        # A put is exercised just after a dividend, and a call just before.
        escrowed, after = option.escrowed * simd.exp(drift * now), pending
        while remaining and option.paid[remaining - 1] >= now:
            remaining, pending = remaining - 1, pending + option.amounts[remaining - 1]
        if now == option.years or (call and pending > after):
            level, slope = _payoff(call, escrowed, pending if call else after)
            _exercise_at_a_kink(values, growth, level, slope)
        if now <= 0:
            if not call:
                return values[half], spacing, values[half - 1], values[half + 1]
            for j in range(half - 1, half + 2):  # a call's nodes run from high spots to low
                values[j] *= option.escrowed / growth[j]
            return values[half], spacing, values[half + 1], values[half - 1]

        zoom_at = option.years / 4 ** (zooms + 1) if zooms < needed_zooms else 0.0
        until = max(zoom_at, option.paid[remaining - 1]) if remaining else zoom_at
        full_step = spacing**2 / (3 * vol**2)
        steps, odd_step = divmod(now - until, full_step)
        for count, dt in ((1, odd_step), (int(steps), full_step)):
            discount = simd.exp(-interest * dt)
            side = discount * simd.expm1(vol**2 * dt / 2) / (4 * math.sinh(spacing / 2) ** 2)
            by_drift, by_carry = simd.exp(-drift * dt), simd.exp(-carry * dt)
            for _ in range(count):
                escrowed, pending = escrowed * by_drift, pending * by_carry
                _step(
                    values,
                    spare,
                    growth,
                    (discount - 2 * side, side),
                    _payoff(call, escrowed, pending),
                )
                values, spare = spare, values
        now = until
        if now == zoom_at > 0:
            _zoom(values, spare)
            values, spare, spacing, zooms = spare, values, spacing / 2, zooms + 1
