"""The arbitrage-free VAE: its decoder gives coefficients, and any coefficients give a valid surface."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.core.target import Target
from heston_vae.latent.model import Model, Observation
from heston_vae.latent.smooth.basis import GAPS
from heston_vae.latent.smooth.lens import Lens
from heston_vae.latent.smooth.surface import SmoothSurface

WIDEST_REACH = (-80.0, 80.0)
_OVERSHOOT = 4.0


@dataclass(eq=False, repr=False, kw_only=True)
class SmoothModel(Model):
    architecture: ClassVar[str] = "arbitrage-free"

    maturities: Array  # the days that have a row of coefficients
    components: Array  # coefficients = [decoder(z), 1] @ components
    mask: Any  # the grid points that the encoder reads; none if it was trained on scattered quotes
    reach: Array  # the strikes it covers, as a `Target.distance`

    @cached_property
    def _grid_lens(self) -> Lens:
        return Lens(self.maturities, *self.grid.points())

    def features(self, vols: Array) -> Array | None:
        read = vols[..., self.mask]
        return np.log(np.where(read > 0, read, np.nan)) if self.mask.any() else None

    @property
    def _free_radius(self) -> float:
        return self.longest_code * (5 if self.extrapolates else 1)

    def _reined(self, z: Array) -> Array:
        """Far codes are drawn in along their own direction, so the network never runs wild."""
        z = z.clip(-1e150, 1e150)
        radius = np.maximum(np.hypot.reduce(z, axis=-1, keepdims=True), self._free_radius)
        beyond = _OVERSHOOT * np.tanh((radius - self._free_radius) / _OVERSHOOT)
        return z * ((self._free_radius + beyond) / radius)

    def coefficients(self, z: Array) -> Array:
        flat = self.decoder(self._reined(z)) @ self.components[:-1] + self.components[-1]
        return flat.reshape(*z.shape[:-1], len(self.maturities), GAPS)

    def _decode(self, z: Array) -> SmoothSurface:
        return SmoothSurface(self.grid, self.maturities, self.coefficients(z), self._grid_lens)

    def covers(self, target: Target) -> Any:
        distance = target.distance
        too_far = (distance < self.reach[0]) | (distance > self.reach[1])
        return (target.days <= self.maturities[-1]) & ~too_far

    def observer(self, target: Target) -> Callable[[Array], Observation]:
        lens = Lens(self.maturities, target.days, target.log_moneyness)

        def observe(z: Array) -> Observation:
            if math.hypot(*z) <= self._free_radius:
                outputs, tangents = self.decoder.linearise(z)
            else:
                reined = self._reined(z)
                outputs, tangents = self.decoder.linearise(reined)
                tangents = (self._reined(z + 1e-6 * np.eye(len(z))) - reined) / 1e-6 @ tangents
            sight = lens.look(outputs @ self.components[:-1] + self.components[-1])
            jacobian = lens.jacobian(sight, (tangents @ self.components[:-1]).T)
            return Observation(sight.vols, sight.vols - target.vol, jacobian)

        return observe
