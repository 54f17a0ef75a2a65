"""The synthetic surfaces that the market model learns from. No real quote goes into it.

Two Heston variance factors, one fast and one slow; three kinds of jump with exponential sizes (down,
up, and a rare crash); and a clock that runs unevenly, as it does around weekends and events.
"""

import math
from typing import Any

import numpy as np

from heston_vae.core import black, simd
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.jit import inline, kernel
from heston_vae.core.quotes import Quotes
from heston_vae.pricing import cumulant as heston
from heston_vae.pricing.quadrature import no_gradient, price_smiles

DAYS = np.geomspace(1, 2200, 30)
REACH = 6.0  # standard deviations, each at its own strike's vol
_DISTANCES = 2 * np.sinh(np.linspace(-1, 1, 37) * np.arcsinh(REACH / 2))
_FURTHEST_STRIKE = 6.0
_JUMPS = (10, 12, 14)  # a row is two Heston rows, then each jump's (rate, mean log size)


@inline
def _cumulant(row: Array, years: float, z: Any, out: Any) -> None:
    heston.cumulant(row, years, z, out)
    slow = heston.unpack(row[5:])
    for n in range(len(z)):
        out[n] += heston.cumulant_at(slow, years, z[n])
    for jump in _JUMPS:
        count, size = row[jump] * years, row[jump + 1]
        for n in range(len(z)):
            growth = simd.reciprocal(1.0 - simd.scaled(z[n], size)) - 1.0 / (1.0 - size)
            out[n] += simd.scaled(z[n] * growth, count * size)


@inline
def _outline(row: Array, years: float) -> tuple[float, float, float, float]:
    fast, slow = heston.outline(row, years), heston.outline(row[5:], years)
    low, high, centre = max(fast[0], slow[0]), min(fast[1], slow[1]), fast[2] + slow[2]
    for jump in _JUMPS:
        size = row[jump + 1]
        low, high = (max(low, 1 / size), high) if size < 0 else (low, min(high, 1 / size))
        centre -= row[jump] * years * size / (1 - size)
    return low, high, centre, fast[3] + slow[3]


@kernel
def total_vols(row: Array, years: Array, k: Array) -> Array:
    """vol √years at sorted strikes k, of shape (maturities, strikes)."""
    rows, out = np.empty((len(years), len(row))), np.empty((k.size, 1))
    rows[:] = row
    ends = k.shape[1] * np.arange(1, len(years) + 1)
    price_smiles(_cumulant, no_gradient, _outline, rows, years, ends, k.ravel(), out)
    return black.invert(k.ravel(), out.ravel()).reshape(k.shape)


def _draw_row(rng: np.random.Generator) -> Array:
    def between(low: float, high: float) -> float:
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    # Half are index-like in level; the rest span rates and currencies to the wildest stocks.
    today = between(0.09, 0.45) if rng.random() < 0.5 else between(0.04, 1.8)
    long_run = today**0.75 * 0.22**0.25 * math.exp(0.3 * rng.normal())
    lean = rng.uniform(-1.9, -0.6) if rng.random() < 0.6 else rng.uniform(-0.8, 1.0)
    typical = math.sqrt(today * long_run)
    calm = min(typical, math.sqrt(0.25 * typical))  # high vols are less volatile in proportion
    smile = 1.0 if rng.random() < 0.85 else between(0.1, 1.0)  # some surfaces are nearly flat

    row = []
    now, later = rng.uniform(0.08, 0.92, 2)
    for kappa, shares in [
        (between(3, 60), (now, later)),
        (between(0.05, 2.5), (1 - now, 1 - later)),
    ]:
        sigma = smile * calm * math.sqrt(kappa + 1.0) * between(0.8, 5.0)
        rho = math.tanh(lean + 0.45 * rng.normal())
        row += [shares[0] * today**2, kappa, shares[1] * long_run**2, sigma, rho]

    down = 1 / (1 + math.exp(2 * lean))
    jump_variance = min(today, long_run) ** 2 * smile**3 * between(0.005, 0.5)
    for sign, share in [(-1, down), (1, 1 - down)]:
        size = min(today * between(0.04, 0.5), 0.25)
        row += [share * jump_variance / (2 * size**2), sign * size]
    return np.array(
        [*row, smile**4 * down * typical * between(0.001, 0.1), -typical * between(0.7, 5.0)]
    )


def _draw_clock(rng: np.random.Generator) -> Array:
    """Business time at each maturity, in years. Its pace wanders most at the short end."""
    place = np.log(DAYS)
    bumps = np.exp(-0.5 * ((place[:, None] - np.arange(0, 9, 1.6)) / 1.0) ** 2)
    pace = np.exp(bumps @ rng.normal(size=bumps.shape[1]) * (0.12 + 0.3 / np.sqrt(DAYS)))
    return np.cumsum(pace * np.diff(DAYS, prepend=0)) / DAYS_PER_YEAR


def synthetic_quotes(seed: Any) -> Quotes:
    """One random surface, at strikes that scale with its own maturities and vols."""
    rng = np.random.default_rng(seed)
    row, clock = _draw_row(rng), _draw_clock(rng)
    at_the_money = total_vols(row, clock, np.zeros((len(DAYS), 1)))
    # Out to 55 times the at-the-money spread, which is as far as index puts are quoted.
    ladder = at_the_money * np.sinh(np.linspace(-4.7, 4.7, 41))
    ladder = ladder.clip(-_FURTHEST_STRIKE, _FURTHEST_STRIKE)
    distances = ladder / total_vols(row, clock, ladder)
    k = np.array([np.interp(_DISTANCES, *smile) for smile in zip(distances, ladder, strict=True)])

    spread = total_vols(row, clock, k)
    table = {
        "days": np.broadcast_to(DAYS[:, None], k.shape),
        "log_moneyness": k,
        "vol": spread / np.sqrt(DAYS[:, None] / DAYS_PER_YEAR),
        # Few options trade in the far wings, or in their last days.
        "weight": (at_the_money / spread) ** 2
        / (1 + (_DISTANCES / 2.6) ** 6)
        / (1 + 12 / DAYS[:, None]),
    }
    # Following a surface more closely than a decoder could only makes its coefficients erratic.
    slack = 0.005 * np.nanmedian(table["vol"])
    table |= {"bid_vol": table["vol"] - slack, "ask_vol": table["vol"] + slack}
    kept = np.isfinite(spread) & (np.diff(k, prepend=-np.inf) > 0) & (table["vol"] < 10)
    return Quotes({name: column[kept] for name, column in table.items()})
