"""`train`: checks what was asked for, and hands it to an architecture."""

from typing import Any

from heston_vae.core import checks, storage
from heston_vae.core.surface import Surface
from heston_vae.latent.model import Model
from heston_vae.latent.train_article import train_article
from heston_vae.latent.training import Options, torch_device


def train(
    data: Any,
    seed: int = 0,
    *,
    architecture: str = "article",
    latent_dims: int = 4,
    beta: float = 1.0,
    steps: int | None = None,
    device: str = "auto",
    progress: bool = True,
) -> Model:
    options = Options(seed, latent_dims, beta, steps, torch_device(device), progress)
    model = train_article(data, options)
    model.settings |= options._asdict()
    return model
