"""Training the article's architecture.

Its first and last layers are 32 wide, so they can only see 32 directions of the data. The network is
given just those, as scaled principal components, which leaves the article's target and loss as they are.
"""

import numpy as np
import torch

from heston_vae.core.surface import Surface
from heston_vae.latent.article import ArticleModel
from heston_vae.latent.autoencoder import Autoencoder
from heston_vae.latent.checkpoint import Checkpoint
from heston_vae.latent.components import principal_components, whitening
from heston_vae.latent.dense import affine
from heston_vae.latent.model import Model
from heston_vae.vae.loop import TrainingConfig, TrainingData
from heston_vae.vae.network import article_network

STEPS = 6000
_COMPONENTS = 32
_LEAST_SCALE = (
    1.0  # an error of 1 costs about a nat of KL, so slighter directions are not scaled up
)


def train_article(
    data: Surface, start: Model | None, config: TrainingConfig, checkpoint: Checkpoint
) -> Model:
    """Like the article, this holds nothing out: the best weights have the least training loss."""
    mask, dims = start.mask if start else data.mask, config.latent_dims
    if not (mask.any() and data.mask[mask].all()):
        wanted = "all the points of start's mask" if start else "a grid point in common"
        raise ValueError(f"data's surfaces must have {wanted}, got {data.mask.sum()} in common")
    variance = (data.vols**2 * data.grid.days[:, None])[..., mask].reshape(-1, mask.sum())
    if start:
        components, input_map = start.components, start.autoencoder.input_map
    else:
        mean, directions, stds = principal_components(variance, _COMPONENTS)
        components = np.vstack([np.hypot(stds, _LEAST_SCALE)[:, None] * directions, mean])
        input_map = whitening(variance, _COMPONENTS, _LEAST_SCALE)
    best = (variance - components[-1]) @ np.linalg.pinv(components[:-1])
    floor = np.sum((variance - affine(best, components)) ** 2, axis=1)
    arrays = affine(variance, input_map), best, components[:-1] @ components[:-1].T, floor
    inputs, targets, metric, floors = (
        torch.tensor(array, device=config.device) for array in arrays
    )

    training_data = TrainingData(inputs, targets, metric, floors, len(best), range(len(best)))
    # The article averages the KL over its latents.
    config = config.completed(
        article_network, STEPS, batch_size=1024, rate=0.005, kl_weight=1 / dims
    )
    network, history = checkpoint.train(training_data, config, start)
    model = ArticleModel(
        grid=data.grid,
        autoencoder=Autoencoder(input_map, np.eye(dims + 1, dims), module=network),
        components=components,
        mask=mask,
        history=history,
    )
    vols, rebuilt = data.vols[..., mask], model.decode(model.encode(data)).vols[..., mask]
    model.error = float(np.sqrt(np.nanmean((rebuilt - vols) ** 2)) / np.median(vols))
    return model
