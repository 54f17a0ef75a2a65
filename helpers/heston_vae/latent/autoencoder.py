"""A trained network, and the linear maps that stand between it and a model's features and codes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.latent.dense import Dense, affine

if TYPE_CHECKING:
    from heston_vae.vae.network import VAE

HALVES = ("encoder", "decoder")


@dataclass(eq=False)
class Autoencoder:
    """A stored dense network stays in NumPy until its module is asked for. From then on the module
    is what runs, so a change of its weights shows in the model."""

    input_map: Array  # the encoder's inputs are affine(features, input_map)
    code_map: Array  # the decoder's are affine(z, code_map)
    dense: dict[str, Dense] | None = None
    module: "VAE | None" = None

    @property
    def network(self) -> "VAE":
        if self.module is None:
            self._check_whole()
            from heston_vae.latent.bridge import VAE, to_module

            self.module, self.dense = VAE(*map(to_module, (self.dense or {}).values())).eval(), None
        return self.module

    def _check_whole(self) -> None:
        if len(self.dense or {}) < len(HALVES):
            raise ValueError(
                "this needs the model's network: give load_fit its function as network="
            )

    def half(self, name: str) -> Callable[..., tuple[Array, Array]]:
        if self.dense is not None:
            self._check_whole()
            return self.dense[name]
        from heston_vae.latent.bridge import in_numpy

        return in_numpy(self.network.get_submodule(name))

    def posterior(self, features: Array) -> tuple[Array, Array]:
        """The mean and log-variance of the decoder's inputs."""
        mean, log_variance = np.split(
            self.half("encoder")(affine(features, self.input_map))[0], 2, -1
        )
        return mean, log_variance

    def encode(self, features: Array) -> Array:
        return (self.posterior(features)[0] - self.code_map[-1]) @ np.linalg.inv(self.code_map[:-1])

    def decode(self, z: Array) -> Array:
        return self.half("decoder")(affine(z, self.code_map))[0]

    def linearised_decoder(self) -> Callable[[Array], tuple[Array, Array]]:
        """A function of one code: the outputs, and their Jacobian as (latents, outputs)."""
        decoder = self.half("decoder")
        return lambda z: decoder(affine(z, self.code_map), self.code_map[:-1])

    def arrays(self) -> dict[str, Array]:
        arrays = {"input_map": self.input_map, "code_map": self.code_map}
        for name in HALVES:
            if isinstance(half := self.half(name), Dense):
                arrays |= half.arrays(name)
            else:
                state = self.network.get_submodule(name).state_dict()
                arrays |= {f"{name}.state.{key}": w.numpy(force=True) for key, w in state.items()}
        return arrays
