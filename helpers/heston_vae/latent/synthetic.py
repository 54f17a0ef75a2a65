"""The synthetic surfaces that the market model learns from. No real quote is among them.

A smile is drawn as the slope of its log vol against distance, which is log-moneyness over the strike's
own total vol. In those terms real smiles change little with maturity or level: a skewed body, and
wings that start further out and are steeper at short maturities. Affine models such as Heston's lose
their skew too fast for that. The ranges below were set by looking at real chains.

Days are business days, since a fit adds the calendar and events.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.quotes import Quotes

DAYS = np.geomspace(0.3, 4400, 30)  # ten years, and room for their events
REACH = 6.0  # standard deviations
_SIDE = 1.5 * np.sinh(np.linspace(0, np.arcsinh(REACH / 1.5), 21))
_DISTANCES = np.concatenate([-_SIDE[:0:-1], _SIDE])
_INDEX_SHARE, _INDEX_VOL = 0.55, 0.17
_STEEPEST = 0.7  # of total vol against distance; at 2, calls would stop falling with the strike
_FURTHEST_STRIKE, _MOST_TOTAL_VOL = 6.0, 3.0


class Shape(NamedTuple):
    today: float  # at-the-money vols
    long_run: float
    bends: float  # scales what is random in the term structure between them
    skew: float  # the rest are slopes of log vol against distance
    curvature: float
    calm: float  # how much of the skew is missing at the money
    put_wing: float
    call_wing: float
    variety: float  # scales what is random in the rest of the smile


def _index(rng: np.random.Generator) -> Shape:
    """In calm markets, the skew is flatter at the money and the call wing is steeper."""
    stress, *others = rng.normal(size=8)
    fear = 0.75 * stress + 0.66 * others[0]
    return Shape(
        today=_INDEX_VOL * np.exp(0.42 * stress + 0.04 * stress**2),
        long_run=0.21 * np.exp(0.07 * stress + 0.035 * max(stress, 0) ** 2 + 0.1 * others[1]),
        bends=1.0,
        skew=0.48 * np.exp(-0.04 * stress + 0.16 * others[2]),
        curvature=-0.008 - 0.012 * fear + 0.022 * others[3],
        calm=0.24 / (1 + np.exp(1.6 * fear + 1.0)) + 0.02 * others[4],
        put_wing=0.66 * np.exp(-0.05 * fear + 0.08 * others[5]),
        call_wing=0.29 * np.exp(-0.35 * fear + 0.22 * others[6]),
        variety=1.0,
    )


def _anything_else(rng: np.random.Generator) -> Shape:
    """Stocks, coins, currencies and commodities; some are nearly flat."""
    today = np.exp(rng.uniform(np.log(0.04), np.log(1.8)))
    smile = np.clip(rng.uniform(-0.05, 1.7), 0.03, 1.0) * min(1.0, (0.6 / today) ** 0.5)
    skew = rng.normal(0.12, 0.2)
    wings = np.array([0.5, 0.4]) * np.exp(0.3 * rng.normal(size=2) + skew * np.array([0.5, -1.4]))
    wings *= min(rng.uniform(0.3, 2.0), 1.0)  # a diffusion's are weak
    return Shape(
        today=today,
        long_run=today**0.88 * 0.35**0.12 * np.exp(0.22 * rng.normal()),
        bends=1.5,
        skew=skew * smile**0.5,
        curvature=rng.normal(0.07, 0.05) * smile,
        calm=0.0,
        put_wing=wings[0] * smile,
        call_wing=wings[1] * smile,
        variety=0.3 + 1.2 * smile,
    )


def _smooth(places: Array, length: float) -> Array:
    """Bumps, (places, bumps), that standard normal weights make a smooth curve of variance 1."""
    centres = np.arange(places.min() - length, places.max() + 1.5 * length, length / 2)
    bumps = np.exp(-(((places[:, None] - centres) / length) ** 2))
    return bumps / np.linalg.norm(bumps, axis=1, keepdims=True)


_BY_DAYS, _BY_DISTANCE = _smooth(np.log(DAYS + 1.5), 2.0), _smooth(np.arcsinh(_DISTANCES), 0.55)


def _wander(rng: np.random.Generator) -> Array:
    """A smooth random curve over the maturities, as a column."""
    return _BY_DAYS @ rng.normal(size=(_BY_DAYS.shape[1], 1))


def _at_the_money(shape: Shape, rng: np.random.Generator) -> Array:
    days, half_life = DAYS[:, None], 100 * np.exp(0.6 * rng.normal())
    memory = 1 / (1 + (days / half_life) ** 0.85)
    bends = shape.bends * _wander(rng) * (0.015 + 0.08 / (1 + days / 12) + 0.04 / (1 + 1500 / days))
    vols = shape.today**memory * shape.long_run ** (1 - memory) * np.exp(bends)
    return vols * np.sqrt(days / DAYS_PER_YEAR)


def _slopes(shape: Shape, distance: Array, rng: np.random.Generator) -> Array:
    days = DAYS[:, None]
    age = days / (days + 32 * np.exp(0.5 * rng.normal()))  # both go from 0 to 1
    late = days / (days + 630)

    def varied(value: Array | float, by: float) -> Array:
        return value * np.exp(by * shape.variety * _wander(rng))

    skew = varied(shape.skew * (0.28 + 0.72 * age) * (1 - 0.38 * late), 0.1)
    body = -skew * expit((0.78 - np.sign(shape.skew) * distance) / 0.29)
    body += shape.curvature * (2.2 - 1.2 * age) * np.tanh(distance / 1.06)
    body += shape.calm * (0.58 + age - 1.7 * late) * np.exp(-0.5 * ((distance - 0.24) / 0.54) ** 2)
    puts = expit((-distance - varied(2.18 - 0.76 * age + 0.5 * late, 0.045)) / 0.26)
    calls = expit((distance - varied(2.3, 0.06)) / 0.22)
    put_wing = varied(shape.put_wing * (1.35 - 0.35 * age + 0.18 * late), 0.1)
    call_wing = varied(shape.call_wing * (2.3 - 1.3 * age), 0.2)
    slopes = (1 - puts - calls) * body - puts * put_wing + calls * call_wing

    field = _BY_DAYS @ rng.normal(size=(_BY_DAYS.shape[1], _BY_DISTANCE.shape[1])) @ _BY_DISTANCE.T
    slopes += field * shape.variety * (0.022 + 0.04 * (puts + calls))
    return slopes / (1 + (distance / 3.5) ** 8) ** 0.25  # far out, the wings level off


def _total_vols(at_the_money: Array, slopes: Array) -> Array:
    """Follows the slopes out from the forward, and eases those that would hold arbitrage."""
    centre, total_vols = len(_SIDE) - 1, np.tile(at_the_money, len(_DISTANCES))
    for sign in (-1, 1):
        for step, width in enumerate(sign * np.diff(_SIDE)):
            inner, outer = centre + sign * step, centre + sign * (step + 1)
            slope, total_vol = (slopes[:, inner] + slopes[:, outer]) / 2, total_vols[:, inner]
            eased = slope / np.hypot(1, slope * total_vol / _STEEPEST) / np.hypot(1, total_vol / 3)
            total_vols[:, outer] = total_vol * np.exp(eased * width)
    return total_vols


def synthetic_quotes(seed: int | list[int]) -> Quotes:
    """One random surface, at strikes that scale with its own maturities and vols."""
    rng = np.random.default_rng(seed)
    shape = _index(rng) if rng.random() < _INDEX_SHARE else _anything_else(rng)
    at_the_money = _at_the_money(shape, rng)
    total_vol = _total_vols(at_the_money, _slopes(shape, _DISTANCES, rng))
    days, k = np.broadcast_arrays(DAYS[:, None], _DISTANCES * total_vol)
    vol = total_vol / np.sqrt(days / DAYS_PER_YEAR)
    # Few options trade in the far wings, in their last days, or beyond a few years.
    weight = (at_the_money / total_vol) / (1 + (_DISTANCES / 2.9) ** 10)
    weight /= (1 + 4 / days) * (1 + days / 1000)
    # Following a surface more closely than a decoder could only makes its coefficients erratic.
    slack = 0.005 * np.median(vol)
    table = {"days": days, "log_moneyness": k, "vol": vol, "weight": weight}
    table |= {"bid_vol": vol - slack, "ask_vol": vol + slack}
    rising = np.diff(k, prepend=-np.inf) > 0
    kept = rising & (np.abs(k) < _FURTHEST_STRIKE) & (total_vol < _MOST_TOTAL_VOL) & (vol < 10)
    return Quotes({name: column[kept] for name, column in table.items()})
