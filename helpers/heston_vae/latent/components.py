"""Principal components, in which the networks are trained."""

import numpy as np

from heston_vae.core.checks import Array


def principal_components(rows: Array, most: int) -> tuple[Array, Array, Array]:
    """The mean, up to `most` orthonormal directions (one per row), and the standard deviation along each."""
    mean = rows.mean(axis=0)
    centred = rows - mean
    wide = len(rows) < rows.shape[1]
    variances, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    kept = np.flatnonzero(variances > 1e-13 * variances[-1] + 1e-24 * np.sum(rows**2))[::-1][:most]
    if not kept.size:
        raise ValueError("data must hold surfaces that differ, got copies of one")
    lengths = np.sqrt(variances[kept])
    directions = (vectors[:, kept] / lengths).T @ centred if wide else vectors[:, kept].T
    return mean, directions, lengths / np.sqrt(len(rows))


def whitening(rows: Array, most: int, noise: float) -> Array:
    """The `affine` map that turns rows into components of variance 1; those under `noise` stay small."""
    mean, directions, stds = principal_components(rows, most)
    matrix = directions.T / np.hypot(stds, noise)
    return np.vstack([matrix, -mean @ matrix])
