"""Training targets, restated so that a training step never has to price anything.

Each target is projected to coefficients once. The coefficients are compressed to a few components,
and each target's squared vol error becomes a quadratic in those, from its own Jacobian.
"""

from typing import NamedTuple

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.jit import each
from heston_vae.core.progress import track
from heston_vae.core.target import Target
from heston_vae.latent.components import principal_components
from heston_vae.latent.smooth.laws import plain_coefficients
from heston_vae.latent.smooth.lens import Lens
from heston_vae.latent.smooth.projection import project

_PROBES = 16
_NOISES = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2)
# An error of 1 in every coefficient counts as this relative vol error, seen by the quotes or not.
_UNSEEN_ERROR = 0.01


class Dataset(NamedTuple):
    """Errors are mean squares of the vol error over the target's typical vol."""

    coefficients: Array  # (targets, maturities × GAPS)
    components: Array  # (outputs + 1, maturities × GAPS): directions, then the mean
    outputs: Array  # (targets, outputs): the best mix of those directions
    metric: Array  # (targets, outputs, outputs)
    floor: Array  # (targets,): the error at `outputs`
    noise: float  # of one vol, as a fraction of it


def _lens(maturities: Array, target: Target) -> Lens:
    return Lens(maturities, target.days, target.log_moneyness)


def _precision(target: Target, noise: float) -> Array:
    return np.sqrt(target.weight) / np.hypot(noise * target.level, target.uncertainty)


def _plain(maturities: Array, target: Target) -> Array:
    return plain_coefficients(target.level * np.sqrt(maturities / DAYS_PER_YEAR))


def _project(maturities: Array, target: Target, noise: float, usual: Array | float = 0.0) -> Array:
    """`usual` is how the data typically departs from a flat surface; it fills in what is not quoted."""
    precision, reference = _precision(target, noise), _plain(maturities, target) + usual
    lens = _lens(maturities, target)
    return project(
        lens, lambda vols: ((vols - target.vol) * precision, precision), reference
    ).ravel()


def _noise_level(maturities: Array, probes: list[Target]) -> float:
    """How closely to follow the targets: whatever best predicts points that are hidden from the fit."""

    def surprise(noise: float) -> float:
        misses = []
        for n, target in enumerate(probes):
            hidden = np.arange(len(target.vol)) % 5 == n % 5
            if len(hidden) >= 5:
                coefficients, unseen = (
                    _project(maturities, target.select(~hidden), noise),
                    target.select(hidden),
                )
                miss = _lens(maturities, unseen).look(coefficients).vols - unseen.vol
                misses.append(np.mean(np.abs(miss) * np.sqrt(unseen.weight)) / target.level)
        return float(np.sum(misses))

    # One step tighter, because training averages noise away but would learn a bias.
    return _NOISES[max(int(np.argmin(list(each(surprise, _NOISES)))) - 1, 0)]


def build(targets: list[Target], maturities: Array, outputs: int, progress: bool) -> Dataset:
    probes = np.unique(np.linspace(0, len(targets) - 1, _PROBES).astype(int))
    noise = _noise_level(maturities, [targets[n] for n in probes])
    departures = [
        _project(maturities, targets[n], noise) - _plain(maturities, targets[n]).ravel()
        for n in probes
    ]
    usual = np.median(departures, axis=0).reshape(len(maturities), -1)
    projected = each(lambda target: _project(maturities, target, noise, usual), targets)
    coefficients = np.array(list(track(projected, len(targets), "Projecting", progress)))
    mean, directions, _ = principal_components(coefficients, 4 * outputs)

    def linearised(n: int, directions: Array) -> tuple[Array, Array, Array, float]:
        """Target n's own mix of the directions; and from there, the error's J'J, J'r and r'r."""
        target, lens = targets[n], _lens(maturities, targets[n])
        mix = directions @ (coefficients[n] - mean)
        sight = lens.look(coefficients[n])
        missed = mean + mix @ directions - coefficients[n]
        scale = _precision(target, noise)
        scale /= target.level * np.linalg.norm(scale)
        columns = lens.jacobian(sight, np.vstack([directions, missed]).T) * scale[:, None]
        columns[:, -1] += (sight.vols - target.vol) * scale
        products = columns.T @ columns
        ridge = _UNSEEN_ERROR**2 / len(mean) * np.eye(len(mix))
        return mix, products[:-1, :-1] + ridge, products[-1, :-1], products[-1, -1]

    # Keep the directions that move the vols most, not those that move the coefficients most.
    root = np.linalg.cholesky(np.mean([linearised(n, directions)[1] for n in probes], axis=0))
    _, kept, _ = principal_components((coefficients - mean) @ directions.T @ root, outputs)
    directions = np.linalg.qr(np.linalg.solve(root.T, kept.T))[0].T @ directions

    found = each(lambda n: linearised(n, directions), range(len(targets)))
    mixes, metric, gradients, errors = map(np.array, zip(*found, strict=True))
    steps = np.linalg.solve(metric, gradients[..., None])[..., 0]
    floor = np.maximum(errors - np.sum(steps * gradients, axis=1), 0)

    # Outputs are uncorrelated, in order of their effect on the vols, and of spread 1 unless that is slight.
    root = np.linalg.cholesky(metric.mean(axis=0))
    centre, axes, spreads = principal_components((mixes - steps) @ root, outputs)
    spreads = np.hypot(spreads, 0.01 * spreads[0])
    to_mix = spreads[:, None] * axes @ np.linalg.inv(root)
    components = np.vstack([to_mix @ directions, mean + (mixes - steps).mean(axis=0) @ directions])
    best = ((mixes - steps) @ root - centre) @ axes.T / spreads
    return Dataset(coefficients, components, best, to_mix @ metric @ to_mix.T, floor, noise)
