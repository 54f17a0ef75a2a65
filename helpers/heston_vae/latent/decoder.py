"""What a fit needs of a model: surfaces, and their slopes, from codes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.core import checks
from heston_vae.core.calendar import CALENDAR_TIME, BusinessTime
from heston_vae.core.checks import Array, Mask
from heston_vae.core.grid import Grid
from heston_vae.core.surface import Surface
from heston_vae.core.target import Target
from heston_vae.latent.autoencoder import Autoencoder

if TYPE_CHECKING:
    from torch import Tensor

_RARE_EXCESS = 3.3  # of |z| over √latents: about one draw in 100,000 from the prior has more
_LEAST_ERROR = 1e-4
_STARTS = 16  # each with its mirror image
_OVERSHOOT = 4.0  # how far past the free radius the furthest code is decoded


class Observation(NamedTuple):
    """What a latent code gives at a target's points."""

    vols: Array
    residuals: Array  # what the fit squares, on the scale of a vol
    jacobian: Array  # of the residuals: (points, unknowns)
    growth: Array | None = (
        None  # of the log total vol by the log of business time, if that is fitted
    )


Observer = Callable[[Array], Observation]


@dataclass(eq=False, repr=False, kw_only=True)
class SurfaceDecoder(ABC):
    independent_quotes: ClassVar[float] = 50  # the most that a target of unknown noise counts as
    is_arbitrage_free: ClassVar[bool] = False
    kinked: ClassVar[bool] = False  # kinks make local minima, so fits always try several starts

    grid: Grid
    autoencoder: Autoencoder
    components: Array  # affine(the decoder's outputs, components) is what the architecture reads
    mask: Mask  # the grid points that the encoder reads; none if it has no fixed points
    error: float = 0.0  # of a fit to a held-out surface: root-mean-square, as a fraction of the vol
    extrapolates: bool = False  # a linear decoder does so sensibly, so a fit may widen its prior
    business_time: bool = (
        False  # its days are business days, so a fit to quotes adds their calendar
    )
    # For a history: a row for each day, of its code and then its error.
    examples: Array = field(default_factory=lambda: np.empty((0, 1)))

    @property
    def latent_dims(self) -> int:
        return len(self.autoencoder.code_map) - 1

    @property
    def longest_code(self) -> float:
        return self.latent_dims**0.5 + _RARE_EXCESS

    @property
    def departure_scale(self) -> float:
        """How far real vols lie from the nearest code's, as a fraction, before any are seen."""
        return max(self.error, _LEAST_ERROR)

    @property
    def free_radius(self) -> float:
        """The |z| up to which codes are decoded as they are."""
        return math.inf

    def limit_radius[Values: (Array, "Tensor")](
        self, z: Values, tanh: Callable[[Values], Values]
    ) -> Values:
        """Far codes are drawn in along their own direction, so that the network never runs wild."""
        free = self.free_radius
        if free == math.inf:
            return z
        z = z.clip(-1e150, 1e150)
        radius = (z * z).sum(-1)[..., None].clip(free**2, None) ** 0.5
        return z * ((free + _OVERSHOOT * tanh((radius - free) / _OVERSHOOT)) / radius)

    def check_fit(self, name: str, other: "SurfaceDecoder") -> None:
        """Refuse a fit of another model, whose code would mean nothing here."""
        if not np.array_equal(other.components, self.components):
            raise ValueError(f"{name} must be a fit of {self}, got one of another model, {other}")

    def checked_codes(self, z: ArrayLike, name: str = "z") -> Array:
        z = checks.within(name, z)
        if z.shape[-1:] != (self.latent_dims,):
            raise ValueError(f"{name} must have shape (..., {self.latent_dims}), got {z.shape}")
        return z

    def decode(self, z: ArrayLike, clock: BusinessTime = CALENDAR_TIME) -> Surface:
        """The surface of each code in z, shape (..., latent_dims), on the model's grid.

        `fit.decode` gives it the `clock` of a fit.
        """
        z = self.checked_codes(z)
        checks.affordable("the surfaces", (*z.shape[:-1], self.grid.size))
        return self._decode(z, clock)

    def encoder_guess(self, data: object) -> Array | None:
        """The encoder's mean, NaN for a surface with holes; None if it cannot read the data."""
        if isinstance(data, Surface) and data.grid == self.grid and self.mask.any():
            return self.autoencoder.encode(self.features(data.vols))
        return None

    @cached_property
    def starting_codes(self) -> Array:
        """Fixed ones from all over the prior: places to start a search."""
        draws = np.random.default_rng(0).normal(size=(_STARTS, self.latent_dims))
        return np.vstack([np.zeros(self.latent_dims), draws, -draws])

    @cached_property
    def _starting_surfaces(self) -> Surface:
        return self.decode(self.starting_codes)

    def starting_vols(self, target: Target) -> Array:
        """Of each of those codes, at points that are all covered."""
        return self._starting_surfaces.at(target.days, target.log_moneyness)

    @abstractmethod
    def _stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The header and arrays of its file."""

    @abstractmethod
    def features(self, vols: Array) -> Array:
        """What the encoder reads, from vols on the grid."""

    @abstractmethod
    def _decode(self, z: Array, clock: BusinessTime) -> Surface: ...

    @abstractmethod
    def covers(self, target: Target) -> Mask:
        """Which of a target's points are in the model's range."""

    @abstractmethod
    def observer(self, target: Target) -> Observer:
        """A function of one code, for a target whose points are all covered."""
