"""Paths through latent space, each an array of shape (frames, latent_dims)."""

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.core import checks
from heston_vae.core.checks import Array

MAX_FRAMES = 10_000


def _gaussian_steps(steps: int, latent_dims: int, seed: int) -> Array:
    shape = (
        checks.whole("steps", steps, 1, MAX_FRAMES),
        checks.whole("latent_dims", latent_dims, 1, 64),
    )
    return np.random.default_rng(checks.random_seed(seed)).normal(size=shape)


def random_walk(latent_dims: int, steps: int = 500, step_size: float = 0.2, seed: int = 0) -> Array:
    """The article's walk from the origin: steps of one length, in Gaussian directions.

    It drifts like √steps, so it soon leaves the region that a model knows.

    >>> path = random_walk(4)
    >>> path.shape, round(float(np.linalg.norm(path[8] - path[7])), 6)
    ((500, 4), 0.2)
    """
    directions = _gaussian_steps(steps, latent_dims, seed)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return np.cumsum(checks.positive("step_size", step_size) * directions, axis=0)


def typical_walk(
    latent_dims: int, steps: int = 500, step_size: float = 0.2, seed: int = 0
) -> Array:
    """A smooth closed loop whose every point is a draw from the prior, N(0, I).

    It is Gaussian noise smoothed around a circle; `step_size` is its typical step.
    """
    noise = _gaussian_steps(steps, latent_dims, seed)
    width = np.sqrt(latent_dims / 2) / checks.positive("step_size", step_size)
    gain = np.exp(-0.5 * (2 * np.pi * width * np.fft.fftfreq(len(noise))) ** 2)
    gain /= np.sqrt(np.mean(gain**2))
    return np.fft.ifft(np.fft.fft(noise, axis=0) * gain[:, None], axis=0).real


def morph(stops: ArrayLike, steps: int = 30) -> Array:
    """A closed loop that eases from each code in `stops` to the next, in `steps` frames each."""
    stops = np.atleast_2d(checks.within("stops", stops))
    steps = checks.whole("steps", steps, 1, MAX_FRAMES // len(stops))
    ease = np.sin(np.pi / 2 * np.arange(steps) / steps)[:, None] ** 2
    legs = zip(stops, np.roll(stops, -1, axis=0), strict=True)
    return np.concatenate([start + ease * (end - start) for start, end in legs])
