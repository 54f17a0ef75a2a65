"""The interface that every trained model offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from heston_vae.core import checks, storage
from heston_vae.core.checks import Array
from heston_vae.core.grid import Grid
from heston_vae.core.storage import PathLike
from heston_vae.core.surface import Surface
from heston_vae.core.target import Target
from heston_vae.latent.fit import Fit
from heston_vae.latent.network import Network


class Observation(NamedTuple):
    """What a latent code gives at a target's points."""

    vols: Array
    residuals: Array  # what the fit squares, on the scale of a vol
    jacobian: Array  # of the residuals: (points, latents)


@dataclass(eq=False, repr=False, kw_only=True)
class Model(ABC):
    """A VAE of vol surfaces, with latent codes z ~ N(0, I). From `train` or `load_model`."""

    architecture: ClassVar[str]
    independent_quotes: ClassVar[float] = (
        150  # the most that one target counts as, unless its noise is given
    )
    kinked: ClassVar[bool] = (
        False  # a decoder with kinks has local minima, so fits try several starts
    )

    grid: Grid
    encoder: Network
    decoder: Network
    error: float = 0.0  # root-mean-square error of its fits, as a fraction of the vol
    axes: list[dict[str, Any]] = field(default_factory=list)  # each latent's label and effects
    settings: dict[str, Any] = field(default_factory=dict)
    history: dict[str, Array] = field(default_factory=dict)  # the training curves

    @property
    def latent_dims(self) -> int:
        return len(self.decoder.layers[0]) - 1

    @property
    def longest_code(self) -> float:
        """The |z| that about one draw in 100,000 from the prior exceeds."""
        return self.latent_dims**0.5 + 3.3

    @property
    def extrapolates(self) -> bool:
        """A linear decoder stays sensible far from its training data, so a fit may widen the prior."""
        return len(self.decoder.layers) == 1

    @property
    def labels(self) -> list[str]:
        return [axis["label"] for axis in self.axes] or [
            f"z{n + 1}" for n in range(self.latent_dims)
        ]

    def __repr__(self) -> str:
        return f"Model({self.architecture}, {self.latent_dims} latents, {self.grid})"

    def encode(self, surface: Surface) -> Array:
        """The posterior mean of z, shape (..., latent_dims).

        A target that the encoder cannot read (holes, another grid, quotes) is fitted instead.
        """
        z = self.encoder_guess(surface)
        return self.fit(surface).z if z is None or np.isnan(z).any() else z

    def decode(self, z: Any) -> Surface:
        """The surface of each code in z, shape (..., latent_dims), on the model's grid."""
        z = self.checked_codes(z)
        checks.affordable("the surfaces", (*z.shape[:-1], self.grid.size))
        return self._decode(z)

    def sample(self, n: int, seed: int = 0) -> Surface:
        """n surfaces from the prior."""
        n = checks.whole("n", n, 1, checks.MAX_VALUES // self.grid.size)
        rng = np.random.default_rng(checks.random_seed(seed))
        return self.decode(rng.normal(size=(n, self.latent_dims)))

    def fit(self, target: Any, noise: float | None = None) -> Fit:
        """The most probable z for a surface, a batch of surfaces, or quotes.

        `noise` is the standard deviation of a quoted vol of average weight, as a decimal. Without
        it, the noise is estimated from the residuals.
        """
        return Fit(self, target, noise)

    def save(self, path: PathLike) -> None:
        header = {
            name: getattr(self, name) for name in ("architecture", "error", "axes", "settings")
        }
        arrays = vars(self.grid) | self.encoder.arrays("encoder") | self.decoder.arrays("decoder")
        arrays |= {f"history.{name}": values for name, values in self.history.items()}
        arrays |= {name: getattr(self, name) for name in self.own_fields()}
        storage.write(path, "model", header, arrays)

    @classmethod
    def own_fields(cls) -> list[str]:
        """The arrays that an architecture adds to those of every model."""
        return [name for name in cls.__dataclass_fields__ if name not in Model.__dataclass_fields__]

    def checked_codes(self, z: Any, name: str = "z") -> Array:
        z = checks.within(name, z)
        if z.shape[-1:] != (self.latent_dims,):
            raise ValueError(f"{name} must have shape (..., {self.latent_dims}), got {z.shape}")
        return z

    def encoder_guess(self, data: Any) -> Array | None:
        """The encoder's mean, NaN for a surface with holes; None if it cannot read the data."""
        if not (isinstance(data, Surface) and data.grid == self.grid):
            return None
        features = self.features(data.vols)
        return None if features is None else self.encoder(features)[..., : self.latent_dims]

    @abstractmethod
    def features(self, vols: Array) -> Array | None:
        """The encoder's inputs, from vols on the grid."""

    @abstractmethod
    def _decode(self, z: Array) -> Surface: ...

    @abstractmethod
    def covers(self, target: Target) -> Any:
        """Which of a target's points are in the model's range."""

    @abstractmethod
    def observer(self, target: Target) -> Callable[[Array], Observation]:
        """A function of one code, for a target whose points are all covered."""

    @cached_property
    def anchors(self) -> tuple[Array, Surface]:
        """Fixed codes spread over the prior, and their surfaces: places to start a search."""
        draws = np.random.default_rng(0).normal(size=(4 * self.latent_dims, self.latent_dims))
        codes = np.vstack([np.zeros(self.latent_dims), draws, -draws])
        return codes, self.decode(codes)
