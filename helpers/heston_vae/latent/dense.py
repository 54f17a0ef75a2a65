"""Dense layers in NumPy, so that using a model made of them does not load torch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from heston_vae.core.checks import Array, Singles

if TYPE_CHECKING:
    from torch import Tensor

LEAK = 0.01


def affine[Values: (Array, "Tensor")](x: Values, layer: Values) -> Values:
    """`layer` is (inputs + 1, outputs), and its last row is the bias."""
    return x @ layer[:-1] + layer[-1]


def _silu(x: Array) -> tuple[Array, Array]:
    gate = 0.5 + 0.5 * np.tanh(0.5 * x)
    return x * gate, gate * (1 + x - x * gate)


def leaky_relu(x: Array, leak: float = LEAK) -> tuple[Array, Array]:
    slope = np.where(x > 0, 1.0, leak)
    return x * slope, slope


# Each gives its value and its slope.
ACTIVATIONS: dict[str, Callable[[Array], tuple[Array, Array | float]]] = {
    "silu": _silu,
    "leaky_relu": leaky_relu,
    "relu": lambda x: leaky_relu(x, 0.0),
    "identity": lambda x: (x, 1.0),
}


@dataclass(frozen=True)
class Dense:
    """`layers` are as `affine` takes them. `skip` is a linear path from the input to the output."""

    layers: tuple[Array, ...]
    activations: tuple[str, ...]
    skip: Array | None = None

    @cached_property
    def _single_weights(self) -> list[Singles]:
        """Slopes only steer a search, so float32 will do for them, at twice the speed."""
        return [np.ascontiguousarray(layer[:-1], np.float32) for layer in self.layers]

    def __call__(self, inputs: Array, directions: Array | None = None) -> tuple[Array, Array]:
        """The outputs; and for one input vector, their slopes along each row of `directions`."""
        x, tangents = inputs, np.empty((0, inputs.shape[-1])) if directions is None else directions
        for n, name in enumerate(self.activations):
            x, slope = ACTIVATIONS[name](affine(x, self.layers[n]))
            if directions is not None:
                tangents = tangents.astype(np.float32, copy=False) @ self._single_weights[n]
                tangents *= np.float32(slope)
        if self.skip is None:
            return x, tangents
        return (
            x + inputs @ self.skip,
            tangents if directions is None else tangents + directions @ self.skip,
        )

    def arrays(self, name: str) -> dict[str, Array]:
        arrays = {f"{name}.{n}": layer for n, layer in enumerate(self.layers)}
        arrays[f"{name}.activations"] = np.array(self.activations)
        return arrays if self.skip is None else arrays | {f"{name}.skip": self.skip}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], name: str) -> "Dense":
        activations = tuple(arrays[f"{name}.activations"].tolist())
        layers = tuple(arrays[f"{name}.{n}"] for n in range(len(activations)))
        return cls(layers, activations, arrays.get(f"{name}.skip"))
