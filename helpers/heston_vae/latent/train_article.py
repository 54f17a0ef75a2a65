"""Training the article's network.

Its first and last layers are 32 wide, so they can only see 32 directions of the data. They are
trained on scaled principal components and folded back afterwards, which leaves the article's
network, target and loss as they are.
"""

from dataclasses import replace

import numpy as np
import torch

from heston_vae.core.surface import Surface
from heston_vae.latent.article import ArticleModel
from heston_vae.latent.checkpoint import Checkpoint
from heston_vae.latent.components import principal_components, whitening
from heston_vae.latent.training import Options, Problem, Recipe, optimise

RECIPE = Recipe(
    encoder=((32, "leaky_relu"), (64, "leaky_relu"), (128, "leaky_relu")),
    decoder=((128, "identity"), (64, "leaky_relu"), (32, "leaky_relu")),
    steps=6000,
    batch=1024,
    rate=0.005,
    dtype=torch.float64,
)


def train_article(data: Surface, options: Options, checkpoint: Checkpoint) -> ArticleModel:
    """Like the article, this holds nothing out: the best checkpoint has the least training loss."""
    mask = data.mask
    if not mask.any():
        raise ValueError("data must have a grid point that every surface knows, got none")
    variance = (data.vols**2 * data.grid.days[:, None])[..., mask].reshape(-1, mask.sum())
    mean, directions, spreads = principal_components(variance, 32)
    components = (variance - mean) @ directions.T
    floor = np.sum((variance - mean - components @ directions) ** 2, axis=1)
    # An error of 1 costs as much as a nat of KL, so smaller directions need not be amplified.
    matrix, shift = whitening(variance, 32, noise=1.0)
    scale = np.hypot(spreads, 1.0)
    kl_weight = options.beta / options.latent_dims
    problem = Problem(
        variance @ matrix + shift, components / scale, np.diag(scale**2), floor, kl_weight
    )

    trained = optimise(problem, RECIPE, options, checkpoint)
    decoder = trained.decoder.then(scale[:, None] * directions, mean)
    model = ArticleModel(
        grid=data.grid,
        encoder=trained.encoder.after(matrix, shift),
        decoder=replace(decoder, activations=(*decoder.activations[:-1], "leaky_relu")),
        mask=mask,
        history=trained.history,
        settings={"interrupted": trained.interrupted},
    )
    vols = data.vols[..., mask]
    rebuilt = model.decode(model.encode(data)).vols[..., mask]
    model.error = float(np.sqrt(np.nanmean((rebuilt - vols) ** 2)) / np.median(vols))
    return model
