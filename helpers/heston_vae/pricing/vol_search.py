"""The secant method for an American option's vol, one price at a time, kept inside a bracket."""

import math
from typing import NamedTuple

from heston_vae.core.jit import inline

MAX_STEPS = 60
_LOWEST, _HIGHEST = 1e-4, 50.0
_TOLERANCE = 3e-6  # of the product of the last two relative steps, which is about the error left
_VEGA_ERROR = 0.2  # of the European vega, out of the money


class Search(NamedTuple):
    vol: float  # the next to try; in the end, the answer or NaN
    low: float
    high: float
    last_vol: float
    last_miss: float
    is_done: bool


@inline
def start(vol: float) -> Search:
    return Search(vol, _LOWEST, _HIGHEST, math.nan, math.nan, False)


@inline
def _straightened(price: float, floor: float) -> float:
    """About linear in the vol: over the value of exercise, a price rises as a square."""
    return math.sqrt(max(price - floor, 0.0)) if floor > 0 else math.log(max(price, 1e-320))


@inline
def advance(search: Search, price: float, target: float, floor: float, vega: float) -> Search:
    """`price` is that of `search.vol`. `floor` is the least price, and `vega` serves the first step."""
    vol, miss = search.vol, _straightened(price, floor) - _straightened(target, floor)
    low, high = (search.low, vol) if miss > 0 else (vol, search.high)
    slope = (miss - search.last_miss) / (vol - search.last_vol)
    last_step = abs(vol - search.last_vol)
    if math.isnan(search.last_vol):
        slope = vega / (2 * math.sqrt(price - floor) if floor > 0 else target)
        last_step = vol if floor > 0 else _VEGA_ERROR * vol
    step = -miss / slope
    is_informed = price > floor and slope > 0  # in the exercise region, a price says only "higher"
    if is_informed and abs(step) * last_step < _TOLERANCE * vol**2 and abs(step) < 1e-3 * vol:
        return Search(vol + step, low, high, vol, miss, True)
    if high - low < 1e-9 * high:
        return Search(
            vol if low > _LOWEST and high < _HIGHEST else math.nan, low, high, vol, miss, True
        )
    following = min(max(vol + step, vol / 3), vol * 3)
    if not (is_informed and low < following < high):
        following = math.sqrt(max(low, vol / 9) * min(high, vol * 9))
    if price <= floor:
        return Search(following, low, high, search.last_vol, search.last_miss, False)
    return Search(following, low, high, vol, miss, False)
