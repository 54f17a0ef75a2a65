"""The quadratic spline f(x) that maps a standard normal to the spot.

Its slope is linear between knots and zero at the two ends. It is described by increasing *controls*
c, or by the first control and the *gaps* between them; inner knot j + 1 carries gap j. The mean of
f(X) is Σ weight × c.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri_exp

from heston_vae.core import black
from heston_vae.core.checks import Array
from heston_vae.core.jit import inline, kernel

HALF = 28  # intervals on each side of x = 0
GAPS = 2 * HALF - 1
_EVEN = np.linspace(0, 1, HALF + 1)
# Knots on one side; the other mirrors them. Both kinds go out to about 200 standard deviations.
_KNOTS = {
    "wide": 2 * np.sinh(3.9 * _EVEN + 1.4 * _EVEN**8),  # 0.28 apart at the centre: for models
    "fine": 1.3 * np.sinh(2.4 * _EVEN + 3.3 * _EVEN**10),  # 0.11 apart, and few past 7: for quotes
}
_SAMPLES = 32
STENCIL = 4  # shifts (see `marginals`) that one price depends on, in each of its two maturities


class Knots(NamedTuple):
    side: Array  # (HALF + 1,), from 0
    moments: Array  # the second tail moment at each of those
    decay: Array  # φ at the next knot over φ there
    both: Array  # (GAPS + 2,)
    places: Array  # (GAPS + 1,): between those, where each control counts most


class Basis(NamedTuple):
    knots: Knots
    log_weights: Array
    weights: Array  # (GAPS + 1,): the probability that each control carries
    leftward: Array  # (GAPS,): w[j + 1] / (w[j] + w[j + 1]), formed in logs
    rightward: Array  # 1 - leftward
    influence: Array  # (side, interval, 4, STENCIL): the change of a piece per unit shift


@inline
def tail_moments(x: float) -> tuple[float, float, float]:
    """∫ (y - x)ⁿ / n! φ(y) dy over y > x, divided by φ(x), for n = 0, 1, 2."""
    zeroth = black.mills(x)
    first = 1.0 - x * zeroth
    return zeroth, first, 0.5 * (zeroth - x * first)


@kernel
def _second_moments(x: Array) -> Array:
    return np.array([tail_moments(value)[2] for value in x])


def _knots(side: Array) -> Knots:
    both, decay = np.concatenate([-side[:0:-1], side]), np.exp(-0.5 * np.diff(side**2))
    return Knots(
        side, _second_moments(side), np.append(decay, 0.0), both, (both[1:] + both[:-1]) / 2
    )


@kernel
def pieces(knots: Knots, controls: Array, gaps: Array) -> Array:
    """Splines as polynomials: (rows, side, interval, 4), counting intervals outwards from x = 0.

    Side 1 is f(x) and side 0 is -f(-x), so that puts are priced as calls are. The four numbers are
    the value, slope and curvature at the inner knot, and what all later changes of curvature add
    to a price, over φ at the outer knot.
    """
    x, moments, decay = knots.both, knots.moments, knots.decay
    out = np.zeros((len(controls), 2, HALF + 1, 4))
    for row in range(len(controls)):
        for side in range(2):
            sign, piece = 2 * side - 1, out[row, side]
            piece[HALF, 0] = sign * controls[row, GAPS * side]
            for i in range(HALF - 1, -1, -1):
                knot = HALF + sign * i
                before, span = (
                    x[knot] - x[knot - 1],
                    x[knot + 1] - x[knot - 1],
                )
                piece[i, 0] = sign * (controls[row, knot - 1] + gaps[row, knot - 1] * before / span)
                piece[i, 1] = 2 * gaps[row, knot - 1] / span
                piece[i, 2] = (piece[i + 1, 1] - piece[i, 1]) / (knots.side[i + 1] - knots.side[i])
                bend = piece[i + 1, 2] - piece[i, 2]
                piece[i, 3] = bend * moments[i + 1] + decay[i + 1] * piece[i + 1, 3]
    return out


def _log_weights(knots: Knots) -> Array:
    x, moments, decay = knots.side, knots.moments, knots.decay
    # The chance of being above a gap is a second divided difference of φ × the second moment.
    left, right = np.diff(x)[:-1], np.diff(x)[1:]
    inner, middle, outer = (
        moments[:-2],
        moments[1:-1] * decay[:-2],
        moments[2:] * decay[:-2] * decay[1:-1],
    )
    scaled = 2 * ((inner - middle) / left - (middle - outer) / right) / (left + right)
    above = np.r_[np.log(0.5), np.log(scaled) - 0.5 * x[:-2] ** 2 - black.LOG_SQRT_2PI, -np.inf]
    upper_half = above[:-1] + np.log(-np.expm1(np.diff(above)))
    return np.concatenate([upper_half[::-1], upper_half])


@cache
def basis(kind: str = "wide") -> Basis:
    knots = _knots(_KNOTS[kind])
    logs = _log_weights(knots)
    total = np.logaddexp(logs[:-1], logs[1:])
    leftward, rightward = np.exp(logs[1:] - total), np.exp(logs[:-1] - total)

    # A unit shift across gap j raises control j and lowers control j + 1, keeping the mean.
    moved = leftward[:, None] * np.eye(GAPS, GAPS + 1) - rightward[:, None] * np.eye(
        GAPS, GAPS + 1, 1
    )
    effects = np.pad(pieces(knots, moved, np.diff(moved)), ((2, 2), (0, 0), (0, 0), (0, 0)))
    influence = np.zeros((2, HALF + 1, 4, STENCIL))
    for side, interval in np.ndindex(2, HALF):
        first = first_shift(side, interval) + 2
        influence[side, interval] = effects[first : first + STENCIL, side, interval].T
    return Basis(knots, logs, np.exp(logs), leftward, rightward, influence)


def kind_of(spline: Basis) -> str:
    return next(kind for kind in _KNOTS if np.array_equal(spline.weights, basis(kind).weights))


def converted(controls: Array, old: Basis, new: Basis) -> Array:
    """Controls on other knots for nearly the same f.

    Each is the mean of f over its own share of probability, which keeps the order between maturities.
    """
    if np.array_equal(old.weights, new.weights):
        return controls
    weights = new.log_weights[HALF:]
    further = np.append(np.logaddexp.accumulate(weights[::-1])[-2::-1], -np.inf)
    shares = (np.arange(_SAMPLES)[:, None] + 0.5) / _SAMPLES
    x = -ndtri_exp(np.logaddexp(further, weights + np.log(shares)))  # (samples, HALF), outwards
    interval = np.searchsorted(old.knots.side[1:-1], x)
    offset = x - old.knots.side[interval]
    each_control = pieces(old.knots, np.eye(GAPS + 1), np.diff(np.eye(GAPS + 1)))
    value, slope, curvature, _ = np.moveaxis(each_control[:, :, interval], -1, 0)
    left, right = np.mean(value + offset * (slope + offset * curvature / 2), axis=2).swapaxes(0, 1)
    means = controls @ np.hstack([-left[:, ::-1], right]).clip(0)
    return means / (means @ new.weights)[:, None]


@inline
def first_shift(side: int, interval: int) -> int:
    """The first of the shifts that a price in this interval depends on; it may be out of range."""
    return HALF - 2 + interval if side else HALF - 3 - interval
