"""One target solved: which of its points count, how, and with what timing."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core.calendar import CALENDAR_TIME, trading_time
from heston_vae.core.checks import Array, Mask
from heston_vae.core.target import Target
from heston_vae.latent import earnings, refinement
from heston_vae.latent.decoder import SurfaceDecoder
from heston_vae.latent.departure import Departure, wildness
from heston_vae.latent.events import Event, coming_events
from heston_vae.latent.neighbours import local_prior
from heston_vae.latent.posterior import Posterior
from heston_vae.latent.previous import Previous
from heston_vae.latent.timing import WEEKENDS, Timing, knots_for
from heston_vae.latent.unknowns import Prior, Unknowns

if TYPE_CHECKING:
    from heston_vae.core.quotes import Quotes

# More tell a market model nothing, since its own error is then all that is left.
_MOST_QUOTES, _MOST_NOISY_QUOTES = 600, 5000
_MOST_SEARCHES = 6
_NEW_REGIME = 4.0  # times a usual day's change: an earlier fit is then no guide
# A target is in range if no more than this share of it is missed, by this much of the vol.
_ALLOWED_MISSES, _MODEL_ERRORS, _LEAST_TOLERANCE = 0.2, 4.0, 0.004


def _is_used(model: SurfaceDecoder, target: Target) -> Mask:
    return target.known & model.covers(target) & (target.weight > 0)


def timing_for(
    model: SurfaceDecoder, quotes: "Quotes", target: Target, dates: Any, previous: Previous | None
) -> Timing | None:
    events = coming_events(quotes, dates, previous.events if previous else [])
    knots = knots_for(target.days[_is_used(model, target) & model.business_time])
    if previous:
        return Timing(previous.clock, knots, events, weekend=None)
    if model.business_time:
        is_guess = bool(quotes.clock and quotes.clock.is_guess)
        return Timing(trading_time(quotes.clock), knots, events, weekend=WEEKENDS[is_guess])
    return Timing(CALENDAR_TIME, knots, events) if events else None


def _weighted_by_spread(target: Target, model_error: float) -> Target:
    usual = max(model_error * target.level, float(np.median(target.uncertainty)), 1e-9)
    closeness = 1 / (1 + (target.uncertainty / usual) ** 2)
    return target._replace(weight=target.weight * closeness / closeness.mean())


def _with_events(
    unknowns: Unknowns, target: Target, noise: float | None, guess: Array | None = None
) -> Posterior:
    """Fits again for as long as the paces show one more event."""
    for _ in range(_MOST_SEARCHES):
        posterior = Posterior(unknowns, target, noise, guess)
        timing = unknowns.timing
        timing = timing and timing.with_next_event(
            unknowns.of_timing(posterior.x), posterior.at_the_money
        )
        if not timing:
            break
        unknowns = replace(unknowns, timing=timing)
    return posterior


def _better_prior(posterior: Posterior) -> Prior | None:
    """One that a first fit shows to apply."""
    model, events = posterior.model, posterior.unknowns.events(posterior.x)
    if len(model.examples):
        return local_prior(posterior)
    if model.business_time and any(event.size > earnings.LEAST_SIZE for event in events):
        return earnings.stock_prior(model, posterior.z)
    return None


def solve(
    model: SurfaceDecoder,
    target: Target,
    noise: float | None,
    guess: Array | None = None,
    is_quotes: bool = False,
    timing: Timing | None = None,
    previous: Previous | None = None,
) -> "Solution":
    is_used = _is_used(model, target)
    if not is_used.any():
        raise ValueError(
            f"the target must have a point in range, by maturity and strike, of {model}, got none"
        )
    used = target if is_used.all() else target.select(is_used)
    if is_quotes:
        used = _weighted_by_spread(used, model.error)
    if is_quotes and model.business_time:
        used = used.thinned(_MOST_QUOTES if noise is None else _MOST_NOISY_QUOTES)
    if previous:
        unknowns = Unknowns(model, timing, previous.prior)
        plain = previous.without_detail(used, unknowns.surface(np.zeros(unknowns.size)))
        posterior = _with_events(unknowns, plain, noise)
        if posterior.prior_scale <= _NEW_REGIME:
            return Solution(target, posterior, previous)
    posterior = _with_events(Unknowns(model, timing), used, noise, guess)
    if prior := _better_prior(posterior):
        posterior = Posterior(replace(posterior.unknowns, prior=prior), used, noise)
    return Solution(target, posterior)


class Solution:
    """A target's posterior, and all that follows from it."""

    def __init__(
        self, target: Target, posterior: Posterior, previous: Previous | None = None
    ) -> None:
        self.target, self.posterior, self.previous = target, posterior, previous

    @cached_property
    def vols(self) -> Array:
        """At the target's points, and NaN outside the model's range."""
        target = self.target
        if self.posterior.target is target:
            return self.posterior.seen.vols
        covered, vols = self.posterior.model.covers(target), np.full(len(target.vol), np.nan)
        vols[covered] = self.surface.at(target.days[covered], target.log_moneyness[covered])
        return vols

    def _surface_of(self, x: Array) -> Any:
        surface: Any = self.posterior.unknowns.surface(x)
        return self.previous.carried_to(surface) if self.previous else surface

    @cached_property
    def surface(self) -> Any:
        return self._surface_of(self.posterior.x)

    @cached_property
    def counted(self) -> Target:
        return self.target.select(self.target.known & (self.target.weight > 0))

    @cached_property
    def departure(self) -> Departure:
        """For an arbitrage-free model alone."""
        known = self.posterior, self.surface, self.counted
        if self.previous:
            scale = self.previous.scale * self.posterior.prior_scale
            return Departure(*known, scale, self.previous.unknown_share)
        model = self.posterior.model
        widening = wildness(self.counted) if model.business_time else self.posterior.prior_scale
        return Departure(*known, widening * model.departure_scale)

    @cached_property
    def smoothed(self) -> ArbitrageFreeSurface:
        return refinement.smoothed(self._surface_of(self.departure.x), self.departure)

    @cached_property
    def refined(self) -> ArbitrageFreeSurface:
        return refinement.refined(self.smoothed, self.counted)

    @property
    def denoised(self) -> ArbitrageFreeSurface:
        """Refining follows the noise of rough quotes, which is no part of the market."""
        return self.smoothed if self.departure.bins.is_rough else self.refined

    @property
    def refined_vols(self) -> Array:
        return self.refined.at(self.target.days, self.target.log_moneyness)

    @property
    def is_timed(self) -> bool:
        return self.posterior.unknowns.timing is not None

    def draw_codes(self, n: int, rng: np.random.Generator) -> Array:
        return self.posterior.unknowns.code(self.posterior.draw(n, rng))

    def events(self, is_refined: bool = False) -> list[Event]:
        return self.posterior.unknowns.events((self.departure if is_refined else self.posterior).x)

    @property
    def doubt(self) -> str:
        """Why the model does not reproduce the target; "" if it does. A vol of zero is a miss."""
        target, posterior = self.target, self.posterior
        share = max(_MODEL_ERRORS * posterior.model.error, _LEAST_TOLERANCE)
        slack = 2 * np.maximum(target.uncertainty, posterior.stated_noise or 0.0)
        counts = ~np.isnan(target.vol) & (target.weight > 0)
        is_missed = counts & ~(np.abs(self.vols - target.vol) <= slack + share * target.vol)
        if is_missed.sum() <= _ALLOWED_MISSES * counts.sum():
            return ""
        text = f"{is_missed.sum():,} of {counts.sum():,} vols are missed by over {share:.1%} of the vol"
        if slack.any():
            text += ", beyond their spread or noise"
        if outside := np.sum(target.known & np.isnan(self.vols)):
            text += f"; {outside:,} of them are past the model's maturities or strikes"
        return text
