"""A model's decoder as a torch module: what `model.to_torch()` returns."""

from collections.abc import Callable

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from heston_vae.latent.decoder import SurfaceDecoder
from heston_vae.latent.dense import affine


def _in_float64(network: nn.Module) -> dict[str, Tensor]:
    """Its weights by name. A layer that is used twice is named once, or it would not be restored."""
    return {
        name: weights.double()
        for prefix, layer in network.named_modules()
        for listed in (layer.named_parameters, layer.named_buffers)
        for name, weights in listed(prefix, recurse=False)
        if weights.is_floating_point()
    }


class TorchDecoder(nn.Module):
    def __init__(self, model: SurfaceDecoder, vols: Callable[..., Tensor]) -> None:
        super().__init__()
        self.model, self.vols, self.decoder = model, vols, model.autoencoder.network.decoder
        self.eval()

    def forward(self, z: Tensor, days: ArrayLike, log_moneyness: ArrayLike) -> Tensor:
        """It works in float64, and answers in z's type."""
        model, z = self.model, torch.as_tensor(z)
        model.checked_codes(z.numpy(force=True))
        codes = model.limit_radius(z.double().reshape(-1, model.latent_dims), torch.tanh)
        inputs = affine(codes, codes.new_tensor(model.autoencoder.code_map))
        outputs = torch.func.functional_call(
            self.decoder, _in_float64(self.decoder), inputs, tie_weights=False
        )
        vols = self.vols(outputs, days, log_moneyness)
        return vols.reshape(z.shape[:-1] + vols.shape[1:]).to(torch.result_type(z, 1.0))
