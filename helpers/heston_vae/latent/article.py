"""The article's VAE: total variance, as vol² × days, on a mask of the grid."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.core.surface import Surface, interpolate
from heston_vae.core.target import Target
from heston_vae.latent.model import Model, Observation


@dataclass(eq=False, repr=False, kw_only=True)
class ArticleModel(Model):
    """Its surfaces are NaN off the mask, and nothing keeps them free of arbitrage."""

    architecture: ClassVar[str] = "article"
    independent_quotes: ClassVar[float] = np.inf  # the article fits by plain least squares
    kinked: ClassVar[bool] = True

    mask: Any

    def features(self, vols: Array) -> Array:
        return (vols**2 * self.grid.days[:, None])[..., self.mask]

    def _on_grid(self, values: Array) -> Array:
        full = np.full(values.shape[:-1] + self.grid.shape, np.nan)
        full[..., self.mask] = values
        return full

    def _decode(self, z: Array) -> Surface:
        variance = self._on_grid(self.decoder(z)) / self.grid.days[:, None]
        return Surface(self.grid, np.sqrt(np.where(variance > 0, variance, np.nan)))

    def covers(self, target: Target) -> Any:
        days, k, grid = target.days, target.log_moneyness, self.grid
        inside = (days >= grid.days[0]) & (days <= grid.days[-1])
        inside &= (k >= grid.log_moneyness[0]) & (k <= grid.log_moneyness[-1])
        return inside & np.isfinite(interpolate(grid, np.where(self.mask, 0, np.nan), days, k))

    def observer(self, target: Target) -> Callable[[Array], Observation]:
        """Residuals are in total variance, as the article's are."""
        *hidden, last = self.decoder.layers
        last = interpolate(self.grid, self._on_grid(last), target.days, target.log_moneyness)
        decoder = replace(self.decoder, layers=(*hidden, last))
        wanted = target.vol**2 * target.days
        per_vol = np.sqrt(np.mean((2 * target.vol * target.days) ** 2))

        def observe(z: Array) -> Observation:
            variance, tangents = decoder.linearise(z)
            vols = np.sqrt(np.maximum(variance, 0) / target.days)
            return Observation(vols, (variance - wanted) / per_vol, tangents.T / per_vol)

        return observe

    def objective(self, data: Surface, draws: int = 64, seed: int = 0) -> dict[str, float]:
        """The article's MSE, KL (averaged over latents) and loss, over `draws` draws of z."""
        variance = self.features(data.vols)
        mean, log_variance = np.split(self.encoder(variance), 2, axis=-1)
        shocks = np.random.default_rng(seed).normal(size=(draws, *mean.shape))
        codes = mean + np.exp(log_variance / 2) * shocks
        mse = float(np.mean([np.mean((self.decoder(z) - variance) ** 2) for z in codes]))
        kl = float(np.mean(mean**2 + np.exp(log_variance) - 1 - log_variance) / 2)
        return {"mse": mse, "kl": kl, "loss": mse * variance.shape[-1] + self.settings["beta"] * kl}
