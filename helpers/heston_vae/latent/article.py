"""The article's model: total variance, as vol² × days, on a mask of the grid."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.core import checks
from heston_vae.core.calendar import BusinessTime
from heston_vae.core.checks import Array, Mask
from heston_vae.core.grid import checked_days, checked_log_moneyness
from heston_vae.core.surface import Surface, interpolate
from heston_vae.core.target import Target
from heston_vae.latent.decoder import Observation, Observer
from heston_vae.latent.dense import affine, leaky_relu
from heston_vae.latent.model import Model

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(eq=False, repr=False, kw_only=True)
class ArticleModel(Model):
    """Its surfaces are NaN off the mask, and nothing keeps them free of arbitrage."""

    architecture: ClassVar[str] = "article"
    independent_quotes: ClassVar[float] = np.inf  # the article fits by plain least squares
    kinked: ClassVar[bool] = True

    def features(self, vols: Array) -> Array:
        return (vols**2 * self.grid.days[:, None])[..., self.mask]

    def _on_grid(self, values: Array) -> Array:
        full = np.full(values.shape[:-1] + self.grid.shape, np.nan)
        full[..., self.mask] = values
        return full

    def _decode(self, z: Array, clock: BusinessTime) -> Surface:
        """Its fits have no clock."""
        total = affine(self.autoencoder.decode(z), self.components)
        variance = self._on_grid(total) / self.grid.days[:, None]
        return Surface(self.grid, np.sqrt(np.where(variance > 0, variance, np.nan)))

    def _on_mask(self, days: Array, k: Array) -> Mask:
        grid = self.grid
        inside = (days >= grid.days[0]) & (days <= grid.days[-1])
        inside = inside & (k >= grid.log_moneyness[0]) & (k <= grid.log_moneyness[-1])
        return inside & np.isfinite(interpolate(grid, np.where(self.mask, 0, np.nan), days, k))

    def _components_at(self, days: Array, k: Array) -> Array:
        return interpolate(self.grid, self._on_grid(self.components), days, k)

    def _torch_vols(self, outputs: "Tensor", days: ArrayLike, log_moneyness: ArrayLike) -> "Tensor":
        days, k = np.broadcast_arrays(checked_days(days), checked_log_moneyness(log_moneyness))
        checks.require(
            "log_moneyness", k, self._on_mask(days, k), "on the model's mask, at its days"
        )
        total = affine(outputs, outputs.new_tensor(self._components_at(days.ravel(), k.ravel())))
        return (total.reshape(len(total), *days.shape) / total.new_tensor(days)).sqrt()

    def covers(self, target: Target) -> Mask:
        return self._on_mask(target.days, target.log_moneyness)

    def observer(self, target: Target) -> Observer:
        """Residuals are in total variance, as the article's are."""
        decoder = self.autoencoder.linearised_decoder()
        components = self._components_at(target.days, target.log_moneyness)
        wanted = target.vol**2 * target.days
        per_vol = np.sqrt(np.mean((2 * target.vol * target.days) ** 2))

        def observe(z: Array) -> Observation:
            outputs, tangents = decoder(z)
            total, slope = leaky_relu(affine(outputs, components))  # the article's last activation
            jacobian = (tangents @ components[:-1] * slope).T
            vols = np.sqrt(np.maximum(total, 0) / target.days)
            return Observation(vols, (total - wanted) / per_vol, jacobian / per_vol)

        return observe

    def objective(self, data: Surface, draws: int = 64, seed: int = 0) -> dict[str, float]:
        """The article's MSE, KL (averaged over latents) and loss, over `draws` draws of z."""
        wanted = self.features(data.vols)
        mean, log_variance = self.autoencoder.posterior(wanted)
        shocks = np.random.default_rng(seed).normal(size=(draws, *mean.shape))
        outputs = self.autoencoder.half("decoder")(mean + np.exp(log_variance / 2) * shocks)[0]
        mse = float(
            np.mean([np.mean((affine(one, self.components) - wanted) ** 2) for one in outputs])
        )
        kl = float(np.mean(mean**2 + np.exp(log_variance) - 1 - log_variance) / 2)
        return {"mse": mse, "kl": kl, "loss": mse * wanted.shape[-1] + self.settings["beta"] * kl}
