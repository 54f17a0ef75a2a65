"""European implied volatility from option prices as the market quotes them."""

import math

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.core import black, checks, simd
from heston_vae.core.checks import Array, Indices, Mask
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.jit import in_chunks, inline, kernel

REASONS = np.array(
    [
        "",
        "price is not a finite number",
        "no time to expiry",
        "price is below the intrinsic value",
        "price has no time value",
        "price is at or above its upper bound",
    ],
    dtype=object,
)
_ROUNDING = 2 * np.finfo(float).eps
_CHUNK = 2**15


@inline
def log_ratio(a: float, b: float) -> float:
    """log(a / b), keeping its digits when a is close to b."""
    return simd.log_near_one(a / b, (a - b) / b)


@inline
def _normalise(
    price: float, strike: float, years: float, spot: float, rate: float, dividend: float, call: bool
) -> tuple[float, float, int]:
    """Log-moneyness, log share (see `black`), and an index into REASONS."""
    asset, cash = spot * simd.exp(-dividend * years), strike * simd.exp(-rate * years)
    k = log_ratio(strike, spot) - (rate - dividend) * years
    in_the_money = k < 0 if call else k > 0
    time_value = price - abs(asset - cash) if in_the_money else price
    # A time value lost in the rounding of the intrinsic value would give a plausible, wrong vol.
    doubt = _ROUNDING * max(asset, cash) if in_the_money else 0.0
    bound = min(asset, cash)
    reason = 5 if (time_value >= bound) | (price >= (asset if call else cash)) else 0
    reason = 4 if time_value <= doubt else reason
    reason = 3 if time_value < -doubt else reason
    reason = 2 if years == 0 else reason
    reason = reason if abs(price) < math.inf else 1
    # Lifting both by 2^±200 keeps a tiny price over a large bound from underflowing.
    lifted = time_value < 1e-200 * bound
    share = log_ratio(time_value * (2.0**200 if lifted else 1.0), bound)
    return k, math.nan if reason else share - (200 * math.log(2) if lifted else 0.0), reason


@kernel
def _vols(
    price: Array,
    strike: Array,
    years: Array,
    spot: Array,
    rate: Array,
    dividend: Array,
    call: Mask,
    vols: Array,
    reasons: Indices,
) -> None:
    k, shares = np.empty(len(price)), np.empty(len(price))
    for i in range(len(price)):
        k[i], shares[i], reasons[i] = _normalise(
            price[i], strike[i], years[i], spot[i], rate[i], dividend[i], call[i]
        )
    total = black.invert(k, shares)
    for i in range(len(price)):
        vols[i] = total[i] / math.sqrt(years[i])


@kernel
def one_vol(
    price: float, strike: float, years: float, spot: float, rate: float, dividend: float, call: bool
) -> float:
    k, share, _ = _normalise(price, strike, years, spot, rate, dividend, call)
    return black.invert(np.full(1, k), np.full(1, share))[0] / math.sqrt(years)


def contract_terms(
    strike: ArrayLike,
    years: ArrayLike,
    spot: ArrayLike,
    rate: ArrayLike,
    dividend: ArrayLike,
    call: ArrayLike,
) -> dict[str, Array]:
    """The terms of European options, checked, as arrays."""
    return {
        "strike": checks.positive("strike", strike),
        "years": checks.within("years", checks.duration("years", years, DAYS_PER_YEAR), 0),
        "spot": checks.positive("spot", spot),
        "rate": checks.within("rate", rate),
        "dividend": checks.within("dividend", dividend),
        "call": checks.flags("call", call),
    }


def is_american(exercise: object) -> bool:
    style = exercise.lower() if isinstance(exercise, str) else exercise
    return checks.one_of("exercise", style, ("european", "american")) == "american"


def european_vols(*columns: Array) -> tuple[Array, Indices]:
    """From flat arrays of `_vols`' terms: the vols, and each one's place in REASONS."""
    vols, reasons = np.empty(len(columns[0])), np.empty(len(columns[0]), np.int8)

    def invert(rows: slice) -> None:
        _vols(*(column[rows].copy() for column in columns), vols[rows], reasons[rows])

    in_chunks(invert, len(vols), _CHUNK)
    return vols, reasons
