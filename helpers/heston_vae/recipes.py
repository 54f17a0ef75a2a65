"""How the shipped models are made. `heston-vae train` runs these."""

from dataclasses import replace
from typing import Any

import numpy as np

from heston_vae.core import checks
from heston_vae.core.grid import Grid
from heston_vae.core.params import Box
from heston_vae.core.progress import track
from heston_vae.latent.loading import SHIPPED
from heston_vae.latent.model import Model
from heston_vae.latent.synthetic import REACH, synthetic_quotes
from heston_vae.latent.train import train

MARKET_GRID = Grid(
    [2, 4, 7, 14, 21, 30, 45, 61, 91, 122, 182, 273, 365, 548, 730, 1095, 1461, 1826, 2557, 3653],
    0.06 * np.sinh(np.linspace(-3, 2.6, 57)),
)


def train_market(
    surfaces: int = 16_000, steps: int = 40_000, seed: int = 0, **options: Any
) -> Model:
    data = [synthetic_quotes([seed, n]) for n in track(range(surfaces), surfaces, "Drawing")]
    model: Any = train(
        data, seed, latent_dims=24, beta=0.3, steps=steps, grid=MARKET_GRID, **options
    )
    return replace(model, reach=np.array([-REACH, REACH]), business_time=True)


def train_shipped(name: str, seed: int = 0, **options: Any) -> Model:
    """`options` go to `train`."""
    if checks.one_of("name", name, SHIPPED) == "market":
        return train_market(seed=seed, **options)
    return train(Box.article(), seed, **options)
