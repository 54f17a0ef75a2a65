"""The article's latent search, by Adam: the baseline that `model.fit` is compared with."""

from copy import deepcopy

import numpy as np
import torch
from torch.nn.functional import leaky_relu

from heston_vae.core.checks import Array
from heston_vae.core.progress import track
from heston_vae.core.surface import Surface
from heston_vae.latent.article import ArticleModel
from heston_vae.latent.dense import LEAK, affine
from heston_vae.vae.runtime import borrowed_torch


@borrowed_torch()
def adam_search(model: ArticleModel, target: Surface, steps: int = 50_000) -> tuple[Array, Array]:
    """The best code found from z = 0 at rate 0.1, and the MSE of vol² × days at each step."""
    wanted = torch.tensor(model.features(target.vols))
    known = wanted.isfinite()
    components, wanted = torch.tensor(model.components)[:, known], wanted[known]
    decoder = deepcopy(model.autoencoder).network.decoder.double().requires_grad_(False)
    z = wanted.new_zeros(1, model.latent_dims, requires_grad=True)
    optimiser = torch.optim.Adam([z], lr=0.1)
    codes, errors = np.empty((steps, model.latent_dims)), np.empty(steps)
    for step in track(range(steps), steps, "Adam"):
        optimiser.zero_grad()
        error = (leaky_relu(affine(decoder(z), components), LEAK) - wanted).square().mean()
        codes[step], errors[step] = z.detach().numpy(), error.item()
        error.backward()
        optimiser.step()
    return codes[errors.argmin()], errors
