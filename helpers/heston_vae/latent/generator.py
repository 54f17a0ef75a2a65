"""Any torch generator as a model, so that it can be sampled, fitted, filmed and put under the sliders."""

import numpy as np
from torch import nn

from heston_vae.arbitrage_free.layer import ArbitrageFree
from heston_vae.core import checks
from heston_vae.core.grid import Grid
from heston_vae.latent.arbitrage_free import ArbitrageFreeModel
from heston_vae.latent.autoencoder import Autoencoder
from heston_vae.latent.bridge import check_shapes
from heston_vae.latent.model import Model
from heston_vae.vae.network import VAE


def from_generator(
    generator: nn.Module, layer: ArbitrageFree, latent_dims: int, grid: Grid, error: float = 0.0
) -> Model:
    """`generator` turns draws from N(0, I), of shape (batch, latent_dims), into `layer`'s coefficients.

    `grid` is where the model shows its surfaces. `error` is its typical miss as a fraction of the vol,
    which bands allow for. It has no encoder, so `encode` is a fit. Its codes are the generator's inputs.
    """
    checks.instance("generator", generator, nn.Module)
    checks.instance("layer", layer, ArbitrageFree)
    checks.instance("grid", grid, Grid)
    checks.within("grid.days", grid.days, 0, layer.maturities[-1])
    dims = checks.whole("latent_dims", latent_dims, 1, 64)
    check_shapes("generator", generator, dims, layer.size)
    unused = nn.utils.skip_init(nn.Linear, layer.size, 2 * dims)
    for weights in unused.parameters():
        nn.init.zeros_(weights)
    maps = np.eye(layer.size + 1, layer.size), np.eye(dims + 1, dims)
    return ArbitrageFreeModel(
        grid=grid,
        autoencoder=Autoencoder(*maps, module=VAE(unused, generator).eval()),
        components=np.vstack([np.eye(layer.size), layer.plain.ravel()]),
        mask=np.zeros(grid.shape, bool),
        maturities=layer.maturities,
        error=float(checks.within("error", error, 0, 1)),
    )
