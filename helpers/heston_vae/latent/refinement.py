"""Arbitrage-free surfaces from a fit's departure: the refined one, and posterior draws."""

import numpy as np

from heston_vae.arbitrage_free.evaluator import Evaluator
from heston_vae.arbitrage_free.marginals import coefficients_of
from heston_vae.arbitrage_free.projection import project
from heston_vae.arbitrage_free.refine import refined_maturities, through_quotes
from heston_vae.arbitrage_free.spline import basis
from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core.checks import Array
from heston_vae.core.coverage import Coverage
from heston_vae.core.jit import each
from heston_vae.core.progress import track
from heston_vae.core.target import Target
from heston_vae.latent.bins import distance
from heston_vae.latent.covariance import places
from heston_vae.latent.departure import Departure
from heston_vae.latent.posterior import trust

_QUANTILES = 1.5 * np.sinh(np.linspace(-1.7, 1.7, 23))  # of the anchors, in standard deviations
_FINE_REACH = 7.0  # likewise: quotes further out need the wide knots
_FURTHEST_STRIKE = 8.0
_ANCHOR_NOISE = (
    0.0004  # of a vol, and more where departures are larger: how closely anchors are met
)
_SLACK = 5.0  # times that, is how far a quote may pull an anchor beyond the quotes
_LEAST_TRUST = 0.01
_GIVE = 0.15  # of a draw's standard deviation
_RELATIVE, _STEPS = 0.1, 5  # of a projection: some anchors ask for arbitrage, and are never met


class _Anchors:
    """Points all over a surface, at its quoted maturities and its own, by which it can be moved."""

    def __init__(self, surface: ArbitrageFreeSurface, target: Target) -> None:
        self.surface = surface
        self.spline = basis("fine" if np.abs(target.distance).max() < _FINE_REACH else "wide")
        self.maturities = refined_maturities(surface.maturities, surface.clock.at(target.days))
        controls = surface.controls_at(self.maturities, self.spline)
        self.coefficients, logs = coefficients_of(controls, self.spline), np.log(controls)
        k = np.array([np.interp(_QUANTILES, self.spline.knots.places, row) for row in logs])
        k = k.clip(-_FURTHEST_STRIKE, _FURTHEST_STRIKE)
        self.business = business = np.repeat(self.maturities, k.shape[1])
        self.points = surface.clock.inverse().at(business), k.ravel()
        self.evaluator = Evaluator(self.maturities, business, k.ravel(), self.spline)
        vols = surface.at(*self.points) * np.sqrt(self.points[0] / business)
        self.log_vols = np.log(vols)
        self.noise = _ANCHOR_NOISE * places(business, distance(business, k.ravel(), vols)).std

    def moved(self, log_changes: Array) -> Array:
        """The coefficients that come closest to such a change of each anchor's vol."""

        def misfit(vols: Array) -> tuple[Array, Array]:
            misses = np.log(vols) - self.log_vols - log_changes
            return misses / self.noise, 1 / (self.noise * vols)

        return project(self.evaluator, misfit, self.coefficients, relative=_RELATIVE, steps=_STEPS)

    def surface_of(self, coefficients: Array) -> ArbitrageFreeSurface:
        surface = self.surface
        return ArbitrageFreeSurface(
            surface.grid, self.maturities, coefficients, surface.clock, self.spline
        )


def smoothed(surface: ArbitrageFreeSurface, departure: Departure) -> ArbitrageFreeSurface:
    """The surface of the departure's unknowns, moved by its mean."""
    anchors = _Anchors(surface, departure.target)
    return anchors.surface_of(anchors.moved(departure.mean(*anchors.points)))


def refined(surface: ArbitrageFreeSurface, target: Target) -> ArbitrageFreeSurface:
    """A `smoothed` surface, drawn through the quotes and held still beyond them."""
    anchors = _Anchors(surface, target)
    is_beyond = Coverage.of(target.days, target.log_moneyness).excludes(*anchors.points)
    vols, ones = np.exp(anchors.log_vols), np.ones(len(is_beyond))
    held = Target(anchors.business, anchors.points[1], vols, ones, _SLACK * anchors.noise * vols)
    # A spread shows how far a quote is from being met. A wild mid would be followed at any cost.
    trusted = trust(target, surface.at(target.days, target.log_moneyness), by_smile=True)
    target = target.select((target.uncertainty > 0) | (trusted > _LEAST_TRUST))
    coefficients = through_quotes(
        anchors.maturities,
        anchors.coefficients,
        surface.clock.restated(target),
        anchors.spline,
        held.select(is_beyond),
    )
    return anchors.surface_of(coefficients)


def draws(
    departure: Departure, around: ArbitrageFreeSurface, n: int, rng: np.random.Generator
) -> ArbitrageFreeSurface:
    anchors = _Anchors(around, departure.target)
    changes = departure.deviations(*anchors.points, n, rng)
    # A wide draw may ask for arbitrage. It then gives way, and not the anchors among the quotes.
    variance = departure.variance(*anchors.points, is_latent=False)
    anchors.noise = np.sqrt(anchors.noise**2 + _GIVE**2 * variance)
    return anchors.surface_of(np.array(list(track(each(anchors.moved, list(changes)), n, "Draws"))))
