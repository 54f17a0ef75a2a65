"""The VAE, and the networks that the two architectures give it."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

NARROW = -6.0  # the first log-variance of a posterior: so narrow that no latent dies at the start
ACTIVATIONS = {
    "silu": nn.SiLU,
    "leaky_relu": nn.LeakyReLU,
    "relu": nn.ReLU,
    "identity": nn.Identity,
}


class VAE(nn.Module):
    """A variational autoencoder. The encoder gives the means of z, and then their log-variances.

    >>> vae = VAE(encoder=nn.Linear(12, 2 * 4), decoder=nn.Linear(4, 48))
    >>> [tuple(part.shape) for part in vae(torch.zeros(256, 12))]
    [(256, 48), (256, 4), (256, 4), (256, 4)]
    """

    def __init__(self, encoder: nn.Module, decoder: nn.Module) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder

    def forward(self, x: Tensor, noise: Tensor | None = None) -> tuple[Tensor, ...]:
        """The reconstruction of x, the z that it came from, and z's mean and log-variance."""
        mean, log_variance = self.encoder(x).chunk(2, dim=-1)  # (batch, latents) each
        noise = torch.randn_like(mean) if noise is None else noise
        z = mean + (0.5 * log_variance).exp() * noise  # reparameterised, so gradients pass the draw
        return self.decoder(z), z, mean, log_variance


class MLP(nn.Module):
    """Linear layers of the given widths, each with its activation; `skip` adds a linear shortcut."""

    def __init__(self, widths: Sequence[int], activations: Sequence[str], skip: bool) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for (inputs, outputs), name in zip(pairwise(widths), activations, strict=True):
            self.layers.append(linear := nn.Linear(inputs, outputs))
            self.layers.extend([] if name == "identity" else [ACTIVATIONS[name]()])
            for weights in linear.parameters():
                nn.init.normal_(weights, std=(inputs + 1) ** -0.5)
        # Inputs and outputs are principal components, so with a shortcut training starts from PCA.
        self.skip = nn.Parameter(torch.eye(widths[-1], widths[0])) if skip else None

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x) if self.skip is None else self.layers(x) + x @ self.skip.T


@torch.no_grad()
def starting_from_pca(encoder: MLP, decoder: MLP) -> VAE:
    """Quietens the layers, so that it starts as its shortcuts alone, with narrow posteriors."""
    latent_dims = decoder.layers[0].get_parameter("weight").shape[1]
    for weights in (*encoder.layers[-1].parameters(), *decoder.layers[-1].parameters()):
        weights.mul_(0.1)
    encoder.layers[-1].get_parameter("bias")[latent_dims:] = NARROW
    if encoder.skip is not None:
        encoder.skip[latent_dims:] = 0
    return VAE(encoder, decoder)


def article_network(inputs: int, outputs: int, latent_dims: int) -> VAE:
    leaky = "leaky_relu"
    encoder = MLP([inputs, 32, 64, 128, 2 * latent_dims], [leaky, leaky, leaky, "identity"], False)
    decoder = MLP(
        [latent_dims, 128, 64, 32, outputs], ["identity", leaky, leaky, "identity"], False
    )
    return starting_from_pca(encoder, decoder)


def skip_network(inputs: int, outputs: int, latent_dims: int, depth: int = 3) -> VAE:
    """The arbitrage-free architecture's: PCA, plus `depth` smooth layers for what that misses."""
    hidden, activations = [max(64, 10 * latent_dims)] * depth, ["silu"] * depth + ["identity"]
    encoder = MLP([inputs, *hidden, 2 * latent_dims], activations, skip=True)
    decoder = MLP([latent_dims, *hidden, outputs], activations, skip=True)
    return starting_from_pca(encoder, decoder)


def same_layers(first: nn.Module, second: nn.Module) -> bool:
    """Whether two networks have the same layers in the same order, however those are nested."""

    def leaves(network: nn.Module) -> list[str]:
        return [repr(module) for module in network.modules() if not list(module.children())]

    return leaves(first) == leaves(second)
