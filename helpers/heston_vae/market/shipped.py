"""The recipes of the shipped models, which `heston-vae train` runs."""

from dataclasses import replace
from typing import Any

import numpy as np

from heston_vae.core import checks
from heston_vae.core.grid import Grid
from heston_vae.core.jit import each
from heston_vae.core.params import Box
from heston_vae.core.progress import track
from heston_vae.latent.loading import SHIPPED
from heston_vae.latent.model import Model
from heston_vae.latent.train import train
from heston_vae.market import family

MARKET_GRID = Grid(
    [2, 4, 7, 14, 21, 30, 45, 61, 91, 122, 182, 273, 365, 548, 730, 1095, 1461, 1826],
    0.06 * np.sinh(np.linspace(-3, 2.6, 57)),
)


def train_market(
    surfaces: int = 16_000, steps: int = 50_000, seed: int = 0, **options: Any
) -> Model:
    made = each(lambda n: family.synthetic_quotes([seed, n]), range(surfaces))
    data = list(track(made, surfaces, "Pricing"))
    model: Any = train(data, seed, latent_dims=16, steps=steps, grid=MARKET_GRID, **options)
    return replace(model, reach=np.array([-family.REACH, family.REACH]))


def train_shipped(name: str, seed: int = 0, **options: Any) -> Model:
    """`options` go to `train`."""
    if checks.one_of("name", name, SHIPPED) == "market":
        return train_market(seed=seed, **options)
    return train(Box.article(), seed, **options)
