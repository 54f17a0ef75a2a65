"""How the shipped models are made. `heston-vae train` runs these.

The market model learns from synthetic surfaces, and from no real quote: a fast and a slow variance
factor; jumps down, up, and a rare crash; and a clock that runs unevenly, as it does around weekends
and events. The ranges of these draws were chosen by how well the model then fitted real index quotes.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR, Grid
from heston_vae.core.jit import each
from heston_vae.core.params import Box
from heston_vae.core.progress import track
from heston_vae.core.quotes import Quotes
from heston_vae.latent.loading import SHIPPED
from heston_vae.latent.model import Model
from heston_vae.latent.train import train
from heston_vae.pricing.two_factor import total_vols

DAYS = np.geomspace(1, 2200, 30)
REACH = 6.0  # standard deviations, each at its own strike's vol
_DISTANCES = 2 * np.sinh(np.linspace(-1, 1, 37) * np.arcsinh(REACH / 2))
_FURTHEST_STRIKE = 6.0
MARKET_GRID = Grid(
    [2, 4, 7, 14, 21, 30, 45, 61, 91, 122, 182, 273, 365, 548, 730, 1095, 1461, 1826],
    0.06 * np.sinh(np.linspace(-3, 2.6, 57)),
)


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


def synthetic_quotes(seed: int | list[int]) -> Quotes:
    """One random surface, at strikes that scale with its own maturities and vols."""
    rng = np.random.default_rng(seed)
    row, clock = _draw_row(rng), _draw_clock(rng)
    at_the_money = total_vols(row, clock, np.zeros((len(DAYS), 1)))
    # Out to 55 times the at-the-money total vol, which is as far as index puts are quoted.
    ladder = at_the_money * np.sinh(np.linspace(-4.7, 4.7, 41))
    ladder = ladder.clip(-_FURTHEST_STRIKE, _FURTHEST_STRIKE)
    distances = ladder / total_vols(row, clock, ladder)
    k = np.array([np.interp(_DISTANCES, *smile) for smile in zip(distances, ladder, strict=True)])

    total_vol = total_vols(row, clock, k)
    table = {
        "days": np.broadcast_to(DAYS[:, None], k.shape),
        "log_moneyness": k,
        "vol": total_vol / np.sqrt(DAYS[:, None] / DAYS_PER_YEAR),
        # Few options trade in the far wings, or in their last days.
        "weight": (at_the_money / total_vol) ** 2
        / (1 + (_DISTANCES / 2.6) ** 6)
        / (1 + 12 / DAYS[:, None]),
    }
    # Following a surface more closely than a decoder could only makes its coefficients erratic.
    slack = 0.005 * np.nanmedian(table["vol"])
    table |= {"bid_vol": table["vol"] - slack, "ask_vol": table["vol"] + slack}
    kept = np.isfinite(total_vol) & (np.diff(k, prepend=-np.inf) > 0) & (table["vol"] < 10)
    return Quotes({name: column[kept] for name, column in table.items()})


def train_market(
    surfaces: int = 16_000, steps: int = 50_000, seed: int = 0, **options: Any
) -> Model:
    made = each(lambda n: synthetic_quotes([seed, n]), range(surfaces))
    data = list(track(made, surfaces, "Pricing"))
    model: Any = train(data, seed, latent_dims=16, steps=steps, grid=MARKET_GRID, **options)
    return replace(model, reach=np.array([-REACH, REACH]))


def train_shipped(name: str, seed: int = 0, **options: Any) -> Model:
    """`options` go to `train`."""
    if checks.one_of("name", name, SHIPPED) == "market":
        return train_market(seed=seed, **options)
    return train(Box.article(), seed, **options)
