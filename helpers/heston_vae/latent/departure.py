"""What the quotes say beyond the latent fit, and how surely: a Gaussian process in log vol.

The true surface is the fitted one, plus what a change of its unknowns would do, plus a smooth departure
that no code gives.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from heston_vae.arbitrage_free import far_end
from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core.checks import Array
from heston_vae.core.least_squares import Linearised, damped_step, minimise
from heston_vae.core.target import Target
from heston_vae.latent import covariance
from heston_vae.latent.bins import Bins, distance
from heston_vae.latent.decoder import Observer
from heston_vae.latent.posterior import Posterior

_PRIOR_BINS = 30  # a chain's own departures count for as much as the usual ones at this size
_SETTLED = math.log(1.5)  # a smaller change of their variance is not worth another solve
_MOST_SCALES, _MOST_STEPS, _LEAST_GAIN = 4, 4, 0.002  # the last is of the cost, for each bin
_NUGGET = 1e-4  # of a bin's prior variance, for what averaging it loses
_WILDEST_SQUARE = 9.0  # one bin counts for no more, in setting the scale
# These were set so that bands hold their share of hidden quotes.
_CALIBRATION = 0.84  # of every standard deviation
_FAR_STD = 0.02  # of a log vol, for each factor e past the last quoted expiry
_INDEX_VOL, _WILDEST = 0.2, 3.0
_GAP = 0.4  # of the latent fit's squared distance from the mean: a 90% band then reaches that


def wildness(target: Target) -> float:
    """What has a higher vol than an index also strays further from the model, and has larger events."""
    near = np.abs(target.distance) <= max(np.abs(target.distance).min(), 1.0)
    return float(np.clip(np.median(target.vol[near]) / _INDEX_VOL, 1, _WILDEST))


class Sites(NamedTuple):
    """Points as the process sees them."""

    places: covariance.Places
    features: Array  # the slopes of their log vols by the fit's unknowns
    untold: Array  # the standard deviation that no quote can lessen


class Departure:
    """`surface` is the fit to `target`, whose quotes all count. `scale` is a departure's usual size.

    With an earlier fit, only an `unknown_share` of its variance is left at each business maturity.
    `x` has the fit's unknowns, as they are most probable here.
    """

    def __init__(
        self,
        posterior: Posterior,
        surface: ArbitrageFreeSurface,
        target: Target,
        scale: float,
        unknown_share: Callable[[Array], Array] = np.ones_like,
    ) -> None:
        self.posterior, self.surface, self.target = posterior, surface, target
        self.x, self._unknown_share, self._wildness = posterior.x, unknown_share, wildness(target)
        vols = surface.at(target.days, target.log_moneyness)
        self.bins = Bins(target, vols, posterior.stated_noise, posterior.own_noise)
        observe = self._observer(self.bins.days, self.bins.log_moneyness)
        quoted = np.log(observe(self.x).vols) + self.bins.misses
        for _ in range(_MOST_SCALES):
            self._set_scale(scale)
            best = self._most_probable(observe, quoted)
            self.x, (self._residuals, self._features, precision) = best.x, best.state
            squares = np.minimum(self._residuals**2, _WILDEST_SQUARE).sum() + best.x @ best.x
            surprise = (squares + _PRIOR_BINS) / (len(quoted) + _PRIOR_BINS)
            if abs(math.log(surprise)) < _SETTLED:
                break
            scale *= math.sqrt(surprise)
        self._unknowns_root = linalg.cholesky(precision, lower=True, check_finite=False)

    def _set_scale(self, scale: float) -> None:
        self.scale = scale
        self._places = self._placed(self.bins.days, self.bins.log_moneyness)
        joint = covariance.covariance(self._places, self._places)
        np.fill_diagonal(joint, joint.diagonal() * (1 + _NUGGET) + self.bins.variance)
        self._root = linalg.cholesky(joint.T, lower=True, overwrite_a=True, check_finite=False)

    def _most_probable(self, observe: Observer, quoted: Array) -> Linearised:
        """The unknowns again, now that errors of neighbouring quotes go together.

        A code then no longer bends to follow detail, which would spoil the surface where no quote is.
        """
        prior_scale = self.posterior.prior_scale

        def linearise(x: Array) -> Linearised:
            seen = observe(x)
            misses, slopes = quoted - np.log(seen.vols), seen.jacobian / seen.vols[:, None]
            both = self._whitened(np.column_stack([misses, slopes]))
            residuals, features = both[:, 0], both[:, 1:]
            precision = features.T @ features + np.eye(len(x)) / prior_scale**2
            gradient = x / prior_scale**2 - residuals @ features

            def propose(damping: float) -> tuple[Array, float]:
                step, expected = damped_step(precision, gradient, damping)
                return x + step, expected

            cost = residuals @ residuals + x @ x / prior_scale**2
            return Linearised(x, float(cost), propose, (residuals, features, precision))

        start, least = linearise(self.x), _LEAST_GAIN * len(quoted)
        return minimise(linearise, start, damping=0.1, absolute=least, evaluations=_MOST_STEPS)

    @cached_property
    def _last_days(self) -> Array:
        model: Any = self.posterior.model
        return self.surface.clock.inverse().at(model.maturities[-1])

    def _observer(self, days: Array, k: Array) -> Observer:
        ones = np.ones(len(k))
        reached = Target(np.minimum(days, self._last_days), k, ones, ones, 0 * ones)
        return self.posterior.unknowns.observer(reached)

    def _placed(self, days: Array, k: Array) -> covariance.Places:
        business = self.surface.clock.at(days)
        scales = self.scale * np.sqrt(self._unknown_share(business))
        return covariance.places(business, distance(days, k, self.surface.at(days, k)), scales)

    def _at(self, days: Array, k: Array) -> Sites:
        unknowns, seen = self.posterior.unknowns, self._observer(days, k)(self.x)
        business = self.surface.clock.at(days)
        untold = _FAR_STD * np.log(days / self.bins.days.max()).clip(0)
        untold = np.hypot(untold, far_end.uncertainty(days, self._last_days))
        if unknowns.timing and seen.growth is not None:
            x = unknowns.of_timing(self.x)
            unknown = unknowns.timing.unknown_variance(x, days, self._wildness**3)
            untold = np.hypot(untold, np.sqrt(unknown) / business * seen.growth)
        return Sites(self._placed(days, k), seen.jacobian / seen.vols[:, None], untold)

    def _whitened(self, by_bins: Array) -> Array:
        return linalg.solve_triangular(self._root, by_bins, lower=True, check_finite=False)

    def mean(self, days: Array, k: Array) -> Array:
        """Of the log of the true vol over the one that `x` gives."""
        pull = linalg.solve_triangular(self._root, self._residuals, "T", lower=True)
        return covariance.covariance(self._placed(days, k), self._places) @ pull

    def _told_and_left(self, sites: Sites) -> tuple[Array, Array]:
        """Roots of two covariances: what the quotes take from a departure's, and the unknowns' share."""
        told = self._whitened(covariance.covariance(sites.places, self._places).T)
        unexplained = sites.features.T - self._features.T @ told
        return told, linalg.solve_triangular(self._unknowns_root, unexplained, lower=True)

    def variance(self, days: Array, k: Array, is_latent: bool) -> Array:
        """Of the log of the true vol, about its mean or about the latent fit."""
        sites = self._at(days, k)
        roots = self._told_and_left(sites)
        told, left = (np.einsum("ij,ij->j", root, root) for root in roots)
        variance = np.maximum(sites.places.std**2 - told, 0) + left + sites.untold**2
        if not is_latent:
            return _CALIBRATION**2 * variance
        gap = self._residuals @ roots[0] + (self.x - self.posterior.x) @ sites.features.T
        return _CALIBRATION**2 * variance + _GAP * gap**2

    def deviations(self, days: Array, k: Array, n: int, rng: np.random.Generator) -> Array:
        """n joint draws of the log vols' errors, (n, points)."""
        sites = self._at(days, k)
        told, left = self._told_and_left(sites)
        joint = covariance.covariance(sites.places, sites.places)
        np.fill_diagonal(joint, joint.diagonal() * (1 + 1e-7))
        joint += np.outer(sites.untold, sites.untold) * (days[:, None] == days) - told.T @ told
        root = np.vstack([linalg.cholesky(joint, check_finite=False), left])
        return _CALIBRATION * rng.normal(size=(n, len(root))) @ root

    @property
    def unsettled(self) -> float:
        """Roughly the share of a departure's variance that the quotes leave open."""
        if self.bins.is_rough:
            return 1.0
        before = self._unknown_share(np.array(covariance.SHORT_DAYS))
        return float(before / (1 + (len(self._residuals) / _PRIOR_BINS) ** 2))
