"""The article's latent search, by Adam: the baseline that `model.fit` is compared with."""

import numpy as np
import torch

from heston_vae.core.checks import Array
from heston_vae.core.progress import track
from heston_vae.core.surface import Surface
from heston_vae.latent.article import ArticleModel
from heston_vae.latent.training import TorchNetwork, one_thread


@one_thread()
def adam_search(model: ArticleModel, target: Surface, steps: int = 50_000) -> tuple[Array, Array]:
    """The best code found from z = 0 at rate 0.1, and the MSE of vol² × days at each step."""
    wanted = torch.tensor(model.features(target.vols))
    known = wanted.isfinite()
    decoder, wanted = TorchNetwork(model.decoder, wanted), wanted[known]
    z = wanted.new_zeros(1, model.latent_dims, requires_grad=True)
    optimiser = torch.optim.Adam([z], lr=0.1)
    codes, errors = np.empty((steps, model.latent_dims)), np.empty(steps)
    for step in track(range(steps), steps, "Adam"):
        optimiser.zero_grad()
        error = (decoder(z)[0, known] - wanted).square().mean()
        codes[step], errors[step] = z.detach().numpy(), error.item()
        error.backward()
        optimiser.step()
    return codes[errors.argmin()], errors
