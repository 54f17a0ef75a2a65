"""The loss that training minimises. To try another, pass `train(data, loss=yours)`."""

from typing import NamedTuple

from torch import Tensor


class Batch(NamedTuple):
    """What a loss is given at each step."""

    # (surfaces,): of each reconstruction. Arbitrage-free: the mean of (vol error / typical vol)².
    # The article's: the sum of (error in vol² × days)².
    error: Tensor
    kl: Tensor  # (surfaces, latents): of each latent's posterior from the prior, in nats
    z: Tensor  # (surfaces, latents): the codes that were drawn
    kl_weight: float  # the squared error that one nat is worth now, with beta in it
    progress: float  # through the training, from 0 to 1


def kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(N(mean, variance) || N(0, 1)) = (mean² + variance - 1 - log variance) / 2."""
    return 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance)


def elbo(batch: Batch) -> Tensor:
    """The negative evidence lower bound, up to scale: error + kl_weight × KL, summed over latents."""
    return batch.error.mean() + batch.kl_weight * batch.kl.sum(dim=1).mean()
