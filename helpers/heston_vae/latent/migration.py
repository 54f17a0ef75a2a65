"""Models of format version 1, restated as version 2 holds them. Their surfaces do not change."""

from typing import Any

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.latent.dense import Dense

_UNKNOWN_LOG_VARIANCE = -6.0  # an arbitrage-free encoder's was not stored; only `start=` reads it


def _identity(size: int) -> Array:
    return np.eye(size + 1, size)


def _unfolded(encoder: Dense) -> tuple[Dense, Array]:
    """Version 1 folded the input map into the first layer, where training could not go on from it."""
    first, *rest = (layer.copy() for layer in encoder.layers)
    width = first.shape[1]
    paths = first[:-1] if encoder.skip is None else np.hstack([first[:-1], encoder.skip])
    left, sizes, right = np.linalg.svd(paths, full_matrices=False)
    rank = np.count_nonzero(sizes > 1e-13 * sizes[0])
    weights, skip = right[:rank, :width], right[:rank, width:]
    shift = np.linalg.lstsq(weights.T, first[-1])[0]
    layers = [np.vstack([weights, first[-1] - shift @ weights]), *rest]
    if encoder.skip is not None:
        layers[-1][-1] -= shift @ skip
    unfolded = Dense(tuple(layers), encoder.activations, None if encoder.skip is None else skip)
    return unfolded, np.vstack([left[:, :rank] * sizes[:rank], shift])


def _with_log_variances(encoder: Dense) -> Dense:
    *hidden, last = encoder.layers
    added = np.zeros_like(last)
    added[-1] = _UNKNOWN_LOG_VARIANCE
    skip = None if encoder.skip is None else np.hstack([encoder.skip, 0 * encoder.skip])
    return Dense((*hidden, np.hstack([last, added])), encoder.activations, skip)


def from_version_1(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Changes both in place."""
    encoder, decoder = Dense.from_arrays(arrays, "encoder"), Dense.from_arrays(arrays, "decoder")
    arrays["code_map"] = _identity(len(decoder.layers[0]) - 1)
    arrays["input_map"] = _identity(len(encoder.layers[0]) - 1)
    if arrays["mask"].any():
        encoder, arrays["input_map"] = _unfolded(encoder)
    if header["architecture"] == "article":
        *hidden, arrays["components"] = decoder.layers
        layers = *hidden, _identity(len(arrays["components"]) - 1)
        decoder = Dense(layers, (*decoder.activations[:-1], "identity"))
    else:
        encoder = _with_log_variances(encoder)
    arrays |= encoder.arrays("encoder") | decoder.arrays("decoder")
    header["extrapolates"] = len(decoder.layers) == 1
