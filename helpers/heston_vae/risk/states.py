"""Each day's quotes as one state: log vols at fixed maturities and distances from the forward.

A Kalman filter follows them, so expiries may roll, strikes may come and go, and what is not quoted moves
with what is. A distance is log-moneyness over the strike's own total vol, in which smiles keep their
shape when the level changes. Days are business days.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.interpolate import CubicSpline

from heston_vae.core.checks import Array
from heston_vae.core.target import Target

DAYS = np.array([2.0, 7, 16, 32, 60, 100, 180, 330, 530, 800, 1800])
DISTANCES = np.array([-3.2, -2.1, -1.4, -0.9, -0.55, -0.25, 0.0, 0.25, 0.55, 0.9, 1.4, 2.1, 3.2])
SHAPE, SIZE = (len(DAYS), len(DISTANCES)), len(DAYS) * len(DISTANCES)
_SHORT_DAYS = 5.0
_MOST_QUOTES = 600
# A day's change, as Matérn parts: the size of each at the money, and its lengths in log days and distance.
_PARTS = (0.12, 12.0, 30.0), (0.025, 0.8, 30.0), (0.03, 3.0, 2.0), (0.04, 0.5, 0.35)
_FIRST_DAY = 400.0  # times that variance, is what is known before any quote
_FIRST_NOISE, _LEAST_NOISE, _WILD = 0.02, 0.001, 6.0  # of a log vol; the last is in noises
_REWEIGHTINGS = 3

_ALONG = CubicSpline(np.log(DAYS + _SHORT_DAYS), np.eye(len(DAYS)), bc_type="natural")
_ACROSS = CubicSpline(DISTANCES, np.eye(len(DISTANCES)), bc_type="natural")


def by_days(days: Array) -> Array:
    """The weight of each maturity's nodes. A state is level beyond its last ones."""
    return _ALONG(np.log(np.clip(days, DAYS[0], DAYS[-1]) + _SHORT_DAYS))


def by_distance(distance: Array) -> Array:
    return _ACROSS(np.clip(distance, DISTANCES[0], DISTANCES[-1]))


def design(days: Array, distance: Array) -> Array:
    """What gives the log vols at some points from a state: (points, SIZE)."""
    return (by_days(days)[:, :, None] * by_distance(distance)[:, None]).reshape(-1, SIZE)


@cache
def _daily_covariance() -> Array:
    days, distance = (axis.ravel() for axis in np.meshgrid(DAYS, DISTANCES, indexing="ij"))

    def matern(places: Array) -> Array:
        apart = np.abs(places[:, None] - places) * np.sqrt(3)
        return (1 + apart) * np.exp(-apart)

    growth = (1 + days / 15) ** -0.45 * np.hypot(1, distance / 3)  # short vols and wings move most
    parts = (
        size**2 * matern(np.log(days + _SHORT_DAYS) / along) * matern(distance / across)
        for size, along, across in _PARTS
    )
    return np.outer(growth, growth) * sum(parts)


class Filter(NamedTuple):
    state: Array
    covariance: Array
    attention: Array  # sums design' design over the days, with each day counting once

    @classmethod
    def before(cls, target: Target) -> "Filter":
        state = np.full(SIZE, np.log(target.level))
        return cls(state, _FIRST_DAY * _daily_covariance(), np.zeros((SIZE, SIZE)))

    def after(self, target: Target) -> "Filter":
        """With the next day's quotes. Their noise is what the state leaves; wild ones count little."""
        target = target.select(target.weight > 0).thinned(_MOST_QUOTES)
        slopes = design(target.days, target.distance)
        misses = np.log(target.vol) - slopes @ self.state
        roughness = (1 + (target.distance / 2) ** 2) * np.sqrt(1 + _SHORT_DAYS / target.days)
        prior = np.linalg.inv(self.covariance + _daily_covariance())
        noise, trust = _FIRST_NOISE, np.ones(len(misses))
        for _ in range(_REWEIGHTINGS):
            std = np.hypot(noise * roughness, target.uncertainty / target.vol / 3)
            weighted = slopes.T * (trust / std**2)
            precision = prior + weighted @ slopes
            change = linalg.cho_solve(linalg.cho_factor(precision), weighted @ misses)
            left = np.abs(misses - slopes @ change) / roughness
            noise = max(2 * float(np.median(left)), _LEAST_NOISE)
            trust = 1 / (1 + (left / (_WILD * noise)) ** 2) ** 2
        attention = slopes.T / roughness**2 @ slopes / np.sum(roughness**-2)
        return Filter(self.state + change, np.linalg.inv(precision), self.attention + attention)
