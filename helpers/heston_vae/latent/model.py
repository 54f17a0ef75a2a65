"""The interface that every trained model offers."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.core import checks, storage
from heston_vae.core.checks import Array
from heston_vae.core.storage import PathLike
from heston_vae.core.surface import Surface
from heston_vae.latent.decoder import SurfaceDecoder
from heston_vae.latent.fit import Fit, fitted
from heston_vae.latent.history import fit_history

if TYPE_CHECKING:
    from torch import Tensor, nn

    from heston_vae.core.quotes import Quotes
    from heston_vae.vae.network import VAE

HEADER = ("error", "extrapolates", "business_time", "axes", "settings")


@dataclass(eq=False, repr=False, kw_only=True)
class Model(SurfaceDecoder):
    """A VAE of vol surfaces, with latent codes z ~ N(0, I). From `train` or `load_model`."""

    architecture: ClassVar[str]
    stored_arrays: ClassVar[tuple[str, ...]] = ("components", "mask", "examples")

    axes: list[dict[str, Any]] = field(default_factory=list)  # each latent's label and effects
    settings: dict[str, Any] = field(default_factory=dict)
    history: dict[str, Array] = field(default_factory=dict)  # the training curves

    @property
    def network(self) -> "VAE":
        """The torch module that was trained. The model follows changes of its weights."""
        return self.autoencoder.network

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The network's inputs, outputs and latents."""
        return self.autoencoder.input_map.shape[1], len(self.components) - 1, self.latent_dims

    @property
    def labels(self) -> list[str]:
        numbered = [f"z{n + 1}" for n in range(self.latent_dims)]
        return [axis["label"] for axis in self.axes] or numbered

    def __repr__(self) -> str:
        return f"Model({self.architecture}, {self.latent_dims} latents, {self.grid})"

    def encode(self, surface: "Surface | Quotes") -> Array:
        """The posterior mean of z, shape (..., latent_dims).

        A target that the encoder cannot read (holes, another grid, quotes) is fitted instead.
        """
        z = self.encoder_guess(surface)
        return self.fit(surface).z if z is None or np.isnan(z).any() else z

    def sample(self, n: int, seed: int = 0) -> Surface:
        """n surfaces from the prior."""
        n = checks.whole("n", n, 1, checks.MAX_VALUES // self.grid.size)
        rng = np.random.default_rng(checks.random_seed(seed))
        return self.decode(rng.normal(size=(n, self.latent_dims)))

    def fit(
        self,
        target: "Surface | Quotes | Sequence[Quotes]",
        noise: float | None = None,
        *,
        events: Any = None,
        previous: Fit | None = None,
    ) -> Any:
        """The most probable z for a surface, a batch of surfaces, or quotes: a `Fit`.

        A history, which is a list of quotes, gives `Fits`: one for each day.

        `noise` is the standard deviation of a quoted vol of average weight, as a decimal. Without
        it, the noise is estimated from the residuals.

        For quotes, `events` are the dates of earnings or announcements, and `previous` is an earlier
        fit of the same underlying, which becomes the prior. docs/fitting.md has the rules.
        """
        if isinstance(target, list | tuple):
            return fit_history(self, target, noise, events, previous)
        return fitted(self, target, noise, events, previous)

    def to_torch(self) -> "nn.Module":
        """A module of (z, days, log_moneyness) that gives vols, with gradients to z and to the weights.

        z is (..., latent_dims); days and log-moneyness broadcast, and their axes follow z's batch.
        Its parameters are those of `network.decoder`, so training it changes this model.
        """
        from heston_vae.latent.torch_decoder import TorchDecoder

        return TorchDecoder(self, self._torch_vols)

    @abstractmethod
    def _torch_vols(self, outputs: "Tensor", days: ArrayLike, log_moneyness: ArrayLike) -> "Tensor":
        """From the decoder's outputs, (batch, outputs), to (batch, *points)."""

    def _stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        header = {name: getattr(self, name) for name in ("architecture", *HEADER)}
        arrays = vars(self.grid) | self.autoencoder.arrays()
        arrays |= {f"history.{name}": values for name, values in self.history.items()}
        return header, arrays | {name: getattr(self, name) for name in self.stored_arrays}

    def save(self, path: PathLike) -> None:
        storage.write(path, "model", *self._stored())
