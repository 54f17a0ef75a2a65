"""An earlier fit as today's prior.

Its surface stays as it was in business time, and its clock runs on: the weekends, paces and events
that are still to come keep their dates. Code and detail drift, and most at short maturities.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from heston_vae.arbitrage_free.evaluator import Evaluator
from heston_vae.arbitrage_free.spline import Basis
from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core.calendar import CALENDAR_TIME, HORIZON, TRADING_DAY, BusinessTime, trading_time
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.target import Target
from heston_vae.latent.covariance import places
from heston_vae.latent.departure import Departure
from heston_vae.latent.events import Event
from heston_vae.latent.posterior import Posterior
from heston_vae.latent.unknowns import Prior

if TYPE_CHECKING:
    from heston_vae.core.quotes import Quotes

# The business days in which a surface forgets itself: at no maturity, and more for each day of one.
_MEMORY, _MEMORY_A_DAY = 15.0, 4.0
_FALLING_BACK = 5.0  # business days
_WIDEST = 3.0  # times the model's usual departure
_PROBE_DISTANCES, _PROBE_ERROR = np.linspace(-2.5, 2, 10), 0.004
_USUAL_WEEKEND = 0.2
_SOONEST = 0.01  # business days: even quotes of the same moment may differ


def days_between(earlier: "Quotes", later: "Quotes") -> float:
    """One trading day, if either has no date."""
    if earlier.time is None or later.time is None:
        trading = trading_time(earlier.clock)
        return float(trading.inverse().at(np.array(TRADING_DAY - 1e-9))) if earlier.clock else 1.0
    if earlier.clock and later.clock and earlier.clock.zone != later.clock.zone:
        raise ValueError(
            f"previous is on the clock of {earlier.clock.zone}, and the quotes on {later.clock.zone}. "
            "Read both with one underlying=, or give hv.Quotes the .clock of quotes that were read"
        )
    if later.time < earlier.time:
        raise ValueError(
            f"previous must be no later than the quotes of {later.time}, got a fit of {earlier.time}"
        )
    return (later.time - earlier.time).total_seconds() / 86_400


def _forgotten(elapsed: float, business_days: Array) -> Array:
    """The share of a vol's variance that is new."""
    return -np.expm1(-2 * elapsed / (_MEMORY + _MEMORY_A_DAY * business_days))


def _drift(model: Any, z: Array, elapsed: float) -> Array:
    """A root of the covariance of the code's change: each latent's effect, faded with maturity."""
    days = np.repeat(model.maturities, len(_PROBE_DISTANCES))
    total_vols = model.decode(z).at(days, 0.0) * np.sqrt(days / DAYS_PER_YEAR)
    k = total_vols * np.resize(_PROBE_DISTANCES, len(days))
    here, jacobian = model.linearised()(z, Evaluator(model.maturities, days, k))
    slopes = jacobian / (_PROBE_ERROR * here.vols * places(days, 0 * days).std)[:, None]
    faded = np.sqrt(_forgotten(elapsed, days))[:, None] * slopes
    return np.linalg.solve(slopes.T @ slopes + np.eye(len(z)), slopes.T @ faded)


def _prior(posterior: Posterior, z: Array, elapsed: float) -> Prior:
    """What the quotes left open falls back to N(0, I), or a chain of thin days would wander off."""
    drift = _drift(posterior.model, z, elapsed)
    variances, axes = np.linalg.eigh(posterior.code_covariance() + drift @ drift.T)
    variances = variances.clip(1e-12, 1)
    centre = axes @ (z @ axes * np.exp(-variances * elapsed / _FALLING_BACK))
    if not posterior.model.extrapolates:
        centre /= max(np.linalg.norm(centre) / posterior.model.longest_code, 1)
    return Prior(centre, axes * np.sqrt(variances), posterior.own_noise)


def _renewed(clock: BusinessTime, days: float, trading: BusinessTime) -> BusinessTime:
    """With the weekends that have come within the calendar's horizon in so many days."""
    nodes = np.union1d(clock.days, trading.days)
    is_new = (nodes[1:] > HORIZON - days) & (nodes[1:] <= HORIZON)
    usual = np.diff(trading.at(nodes)) * (1 - _USUAL_WEEKEND) + np.diff(nodes) * _USUAL_WEEKEND
    steps = np.where(is_new, usual, np.diff(clock.at(nodes)))
    return BusinessTime(nodes, np.append(0, np.cumsum(steps)), trading.settlement)


class Previous(NamedTuple):
    prior: Prior
    clock: BusinessTime  # from today, without the events
    events: list[Event]  # with those that have passed since
    maturities: Array
    spline: Basis
    detail: Array  # by what factor the departure stretched each part of each marginal
    elapsed: float  # business days
    scale: float  # of a departure, as the earlier quotes showed it
    unsettled: float  # the share of its variance that they left

    @classmethod
    def rolled(
        cls, departure: Departure, surface: ArbitrageFreeSurface, days: float, trading: BusinessTime
    ) -> "Previous":
        """An earlier fit, by its parts, as it stands so many days later."""
        posterior, unknowns = departure.posterior, departure.posterior.unknowns
        clock, events = CALENDAR_TIME, unknowns.events(departure.x)
        if unknowns.timing:
            clock = unknowns.timing.clock(unknowns.of_timing(departure.x), with_events=False)
        elapsed = max(float(clock.at(np.array(days))), _SOONEST)

        latent: Any = unknowns.surface(departure.x)
        rows = surface.maturities, surface.spline
        kept = np.sqrt(1 - _forgotten(elapsed, surface.maturities))[:, None]
        return cls(
            _prior(posterior, unknowns.code(departure.x), elapsed),
            _renewed(clock.after(days), days, trading) if unknowns.model.business_time else clock,
            [event.after(days) for event in events],
            *rows,
            (surface.log_ratios() / latent.log_ratios(*rows)) ** kept,
            elapsed,
            min(departure.scale / posterior.prior_scale, _WIDEST * unknowns.model.departure_scale),
            departure.unsettled,
        )

    def unknown_share(self, business_days: Array) -> Array:
        """Of a departure's variance, today."""
        new = _forgotten(self.elapsed, business_days)
        return new + (1 - new) * self.unsettled

    def carried_to(self, surface: ArbitrageFreeSurface) -> ArbitrageFreeSurface:
        """A decoder's surface, with the detail that the earlier quotes showed."""
        return surface.stretched(self.detail, self.maturities, self.spline)

    def without_detail(self, target: Target, plain: Any) -> Target:
        """The target less that detail, which leaves what a code near that of `plain` should explain."""
        points = target.days, target.log_moneyness
        return target._replace(
            vol=target.vol * plain.at(*points) / self.carried_to(plain).at(*points)
        )
