"""A trained network in NumPy, so that using a model does not load torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from heston_vae.core.checks import Array

LEAK = 0.01


def _silu(x: Array) -> tuple[Array, Array]:
    gate = 0.5 + 0.5 * np.tanh(0.5 * x)
    return x * gate, gate * (1 + x - x * gate)


def _leaky_relu(x: Array) -> tuple[Array, Array]:
    slope = np.where(x > 0, 1.0, LEAK)
    return x * slope, slope


# Each gives its value and its slope.
ACTIVATIONS: dict[str, Any] = {
    "silu": _silu,
    "leaky_relu": _leaky_relu,
    "identity": lambda x: (x, 1.0),
}


@dataclass(frozen=True)
class Network:
    """Dense layers. Each is one (inputs + 1, outputs) matrix whose last row is the bias.

    `skip`, if given, is a linear path from the input straight to the output.
    """

    layers: tuple[Array, ...]
    activations: tuple[str, ...]
    skip: Array | None = None

    def __call__(self, inputs: Array) -> Array:
        x = inputs
        for layer, name in zip(self.layers, self.activations, strict=True):
            x = ACTIVATIONS[name](x @ layer[:-1] + layer[-1])[0]
        return x if self.skip is None else x + inputs @ self.skip

    def linearise(self, inputs: Array) -> tuple[Array, Array]:
        """For one input vector: the output, and its Jacobian as (inputs, outputs)."""
        x, tangents = inputs, np.eye(len(inputs))
        for layer, name in zip(self.layers, self.activations, strict=True):
            x, slope = ACTIVATIONS[name](x @ layer[:-1] + layer[-1])
            tangents = tangents @ layer[:-1] * slope
        if self.skip is None:
            return x, tangents
        return x + inputs @ self.skip, tangents + self.skip

    def after(self, matrix: Array, shift: Array) -> "Network":
        """The network x -> self(x @ matrix + shift)."""
        layers = [layer.copy() for layer in self.layers]
        first = layers[0]
        layers[0] = np.vstack([matrix @ first[:-1], shift @ first[:-1] + first[-1]])
        if self.skip is not None:
            layers[-1][-1] += shift @ self.skip
        skip = None if self.skip is None else matrix @ self.skip
        return Network(tuple(layers), self.activations, skip)

    def then(self, matrix: Array, shift: Array | float = 0.0) -> "Network":
        """The network x -> self(x) @ matrix + shift, for a linear last layer."""
        last = self.layers[-1] @ matrix
        last[-1] += shift
        skip = None if self.skip is None else self.skip @ matrix
        return Network((*self.layers[:-1], last), self.activations, skip)

    def arrays(self, name: str) -> dict[str, Any]:
        arrays = {f"{name}.{n}": layer for n, layer in enumerate(self.layers)}
        arrays[f"{name}.activations"] = np.array(self.activations)
        return arrays if self.skip is None else arrays | {f"{name}.skip": self.skip}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any], name: str) -> "Network":
        activations = tuple(arrays[f"{name}.activations"].tolist())
        layers = tuple(arrays[f"{name}.{n}"] for n in range(len(activations)))
        return cls(layers, activations, arrays.get(f"{name}.skip"))
