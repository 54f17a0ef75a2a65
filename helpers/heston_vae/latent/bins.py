"""Neighbouring quotes taken together, so that what follows does not grow with a chain."""

import numpy as np

from heston_vae.core.checks import Array, Indices
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.target import Target
from heston_vae.latent.posterior import trust
from heston_vae.latent.timing import knots_for

_MOST_BINS = 600
_USUAL_SPAN, _NARROWEST, _FURTHEST = 6.0, 0.1, 9.0  # in standard deviations
_MID_NOISE, _LEAST_NOISE = 0.25, 1e-5  # of half the spread; of the vol
_FIT_NOISES = 3.0  # stand for half a spread, where there is none
_ROUGH = 1.5
_FEW = 4  # quotes with two neighbours, whose roughness says as much as `_MID_NOISE` does
_MEAN_BEND = np.sqrt(12 / np.pi)  # the size of a second difference of standard normals


def distance(days: Array, log_moneyness: Array, vols: Array) -> Array:
    return (log_moneyness / vols / np.sqrt(days / DAYS_PER_YEAR)).clip(-_FURTHEST, _FURTHEST)


def along_smiles(smile: Array, distances: Array) -> Array:
    """One coordinate that runs through each smile in turn."""
    return 4 * _FURTHEST * smile + distances


def _usual_noise(target: Target, fit_noise: float) -> Array:
    """Of each log vol. Without a spread it is as noisy as the others, or else as the fit found."""
    spread = target.uncertainty / target.vol
    usual = (
        np.median(spread[spread > 0]) if spread.any() else _FIT_NOISES * fit_noise / target.level
    )
    return _MID_NOISE * np.where(spread > 0, spread, usual)


def _roughness(misses: Array, noise: Array, smile: Indices, line: Array) -> Array:
    """For each quote, how many times that noise its smile's misses show."""
    order = np.argsort(line, kind="stable")
    has_neighbours, inner = line[order][2:] - line[order][:-2] < 1, order[1:-1]
    bends = np.abs(np.diff(misses[order], 2)) / (_MEAN_BEND * noise[inner])
    counts, totals = (
        np.bincount(smile[inner], values * has_neighbours, smile.max() + 1) + _FEW
        for values in (1.0, bends)
    )
    return (totals / counts)[smile]


class Bins:
    """`misses` are the logs of the quotes over `vols`, and `variance` is their noise's."""

    def __init__(
        self, target: Target, vols: Array, stated_noise: float | None, fit_noise: float
    ) -> None:
        self._knots = knots_for(target.days)
        smile = np.searchsorted(self._knots, target.days)
        line = along_smiles(smile, distance(target.days, target.log_moneyness, vols))
        width = max(_USUAL_SPAN * len(self._knots) / _MOST_BINS, _NARROWEST)
        self._bin = np.unique(np.round(line / width).astype(int), return_inverse=True)[1]

        misses = np.log(target.vol / vols)
        noise, has_spreads = _usual_noise(target, fit_noise), target.uncertainty.any()
        roughness = _roughness(misses, noise, smile, line).clip(1 if has_spreads else 0)
        self.is_rough = not has_spreads or roughness.mean() > _ROUGH
        noise = noise * roughness if stated_noise is None else stated_noise / vols
        self.noise = np.hypot(noise, _LEAST_NOISE)
        precision = target.weight * trust(target, vols, by_smile=True) / self.noise**2
        self.variance = 1 / np.bincount(self._bin, precision)
        self._weights = precision * self.variance[self._bin]
        self.days, self.log_moneyness = self.mean(target.days), self.mean(target.log_moneyness)
        self.misses, self._line = self.mean(misses), self.mean(line)
        self._smile = np.round(self.mean(smile))

    def mean(self, values: Array) -> Array:
        return np.bincount(self._bin, self._weights * values)

    def nearest(self, values: Array, days: Array, distances: Array) -> Array:
        """What the bins hold, anywhere: along the nearest quoted smile, and level past its ends."""
        smile = np.searchsorted(np.sqrt(self._knots[1:] * self._knots[:-1]), days)
        first = np.searchsorted(self._smile, smile)
        last = np.searchsorted(self._smile, smile, "right") - 1
        line = along_smiles(smile, distances).clip(self._line[first], self._line[last])
        return np.interp(line, self._line, values)
