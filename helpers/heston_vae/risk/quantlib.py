"""A fitted surface as QuantLib objects, in the quotes' own currency and dates."""

import math

import numpy as np
import QuantLib as ql
from numpy.typing import ArrayLike

from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core import checks
from heston_vae.core.calendar import HORIZON
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR, MAX_DAYS, MAX_LOG_MONEYNESS
from heston_vae.core.surface import Surface
from heston_vae.latent.fit import Fit

_DAY_COUNT = ql.Actual365Fixed()
_STRIKES, _DAILY = 601, 21
_MESH_WIDENING, _MESH_POINTS, _LEAST_STEPS = 5.0, 1200, 200
# QuantLib differences over 53 minutes either way, so shorter steps would see the next day's event.
_MOST_STEPS_A_DAY, _DAMPED = 13, 1
_LONGEST_GRID = 11_000  # days
_DATE_RATIO, _FAR_DATE_RATIO = 1.015, 1.06


def _single_surface(fit: Fit, surface: Surface | None) -> ArbitrageFreeSurface:
    checks.instance("fit", fit, Fit)
    surface = fit.surface if surface is None else surface
    if not isinstance(surface, ArbitrageFreeSurface) or surface.batch_shape:
        raise ValueError(
            f"the surface must be a single one from an arbitrage-free model, got {surface}"
        )
    return surface


def _today(fit: Fit) -> ql.Date:
    date = fit.quotes.date
    return ql.Date.from_date(date) if date else ql.Settings.instance().evaluationDate


def _ladder(first: float, last: float, ratio: float) -> Array:
    return np.geomspace(first, last, 2 + int(np.log(last / first) / np.log(ratio)))


def _days(fit: Fit, surface: ArbitrageFreeSurface) -> Array:
    """Whole days: all of the first months, ever sparser later, and both sides of every kink."""
    last = min(MAX_DAYS - 1, ql.Date.maxDate() - _today(fit))
    rows = surface.clock.inverse().at(surface.maturities)
    far = np.clip(rows[-1], 1, last)
    ladder = np.append(_ladder(1, far, _DATE_RATIO), _ladder(far, last, _FAR_DATE_RATIO))
    kinks = np.append(rows, fit.quotes.table["days"].unique())

    daily = np.arange(min(surface.clock.days[-1] + 3, last))
    bends = np.diff(surface.clock.at(_on_the_quotes_clock(fit, daily)), 2)
    weekends_and_events = daily[1:-1][np.abs(bends) > 1e-6]
    chosen = ladder.round(), np.floor(kinks), np.ceil(kinks), weekends_and_events
    return np.unique(np.concatenate(chosen).clip(1, last))


def _on_the_quotes_clock(fit: Fit, whole_days: Array) -> Array:
    """QuantLib counts whole days. Each of its dates stands for the settlement on that date."""
    if fit.quotes.date is None:
        return whole_days
    dates = np.datetime64(fit.quotes.date) + whole_days.astype("timedelta64[D]")
    return fit.quotes.days_until(dates)


def _weekly(fit: Fit, whole_days: Array) -> Array:
    """Without the later weekends, which a finite-difference grid would hit too often or too seldom."""
    quoted = fit.quotes.table["days"].unique().round()
    weekday = np.bincount(quoted.astype(int) % 7).argmax()
    is_weekly = (whole_days > _DAILY) & (whole_days <= HORIZON)
    events = np.ceil(fit.events["days"].to_numpy())
    kept = np.r_[whole_days[~is_weekly], np.arange(weekday, HORIZON, 7), quoted, events, events - 1]
    return np.unique(kept.clip(1, whole_days[-1]))


def to_quantlib(fit: Fit, surface: Surface | None = None) -> ql.BlackVolTermStructure:
    """A `BlackVolTermStructure` of a fit; or of another `surface`, such as a posterior sample.

    Its reference date is the quotes' date, or QuantLib's evaluation date if they have none. For a
    fit to a surface, strikes are relative to a forward of 1. It reaches 100 years, as `fit.price` does.
    """
    surface = _single_surface(fit, surface)
    return _vols_on(fit, surface, _days(fit, surface))


def _vols_on(
    fit: Fit, surface: ArbitrageFreeSurface, whole_days: Array
) -> ql.BlackVolTermStructure:
    days = _on_the_quotes_clock(fit, whole_days)
    forwards, root_years = fit.quotes.forward(days), np.sqrt(days / DAYS_PER_YEAR)
    # Dense around each forward, and reaching far enough for any finite-difference mesh.
    total_vol = surface.at(days, 0.0) * root_years
    reach = np.minimum(5 + 10 * total_vol, MAX_LOG_MONEYNESS / 2)
    k = total_vol[:, None] * np.sinh(
        np.arcsinh(reach / total_vol)[:, None] * np.linspace(-1, 1, _STRIKES)
    )
    deviations = surface.at(days[:, None], k) * root_years[:, None]
    smiles = [
        ql.SplineCubicInterpolatedSmileSection(
            d / DAYS_PER_YEAR, (f * np.exp(strikes)).tolist(), values.tolist(), f
        )
        for d, f, strikes, values in zip(whole_days, forwards, k, deviations, strict=True)
    ]
    today = _today(fit)
    structure = ql.PiecewiseBlackVarianceSurface(
        today, [today + int(d) for d in whole_days], smiles, _DAY_COUNT
    )
    structure.enableExtrapolation()
    return structure


def _process(
    fit: Fit,
    surface: ArbitrageFreeSurface,
    vols: ql.BlackVolTermStructure,
    local_days: Array,
) -> ql.GeneralizedBlackScholesProcess:
    """With `vols`, the quotes' curves, and the local vol of the surface's smiles on `local_days`."""
    quotes, today, whole_days = fit.quotes, _today(fit), _days(fit, surface)
    days = np.append(0, _on_the_quotes_clock(fit, whole_days))
    discounts = quotes.discount(days)

    def curve(factors: Array) -> ql.YieldTermStructureHandle:
        dates = [today + int(d) for d in (0, *whole_days)]
        found = ql.DiscountCurve(dates, (factors / factors[0]).tolist(), _DAY_COUNT)
        found.enableExtrapolation()
        return ql.YieldTermStructureHandle(found)

    spot = ql.QuoteHandle(ql.SimpleQuote(float(quotes.forward(0))))
    rates, yields = curve(discounts), curve(quotes.forward(days) * discounts)
    smiles = ql.BlackVolTermStructureHandle(_vols_on(fit, surface, local_days))
    # Dozens of standard deviations out, where no path goes, QuantLib's differences can turn negative.
    local = ql.NoExceptLocalVolSurface(smiles, rates, yields, spot, float(surface.at(30, 0.0)))
    local.enableExtrapolation()
    handles = ql.BlackVolTermStructureHandle(vols), ql.LocalVolTermStructureHandle(local)
    return ql.GeneralizedBlackScholesProcess(spot, yields, rates, *handles)


def to_quantlib_process(
    fit: Fit, surface: Surface | None = None
) -> ql.GeneralizedBlackScholesProcess:
    """A Black-Scholes process whose curves give the quotes' forwards and discount factors.

    Set QuantLib's evaluation date to `process.blackVolatility().referenceDate()` before pricing.
    For finite differences under its local vol, use `to_quantlib_engine`.
    """
    vols, surface = to_quantlib(fit, surface), _single_surface(fit, surface)
    return _process(fit, surface, vols, _weekly(fit, _days(fit, surface)))


def to_quantlib_engine(
    fit: Fit, expiry: ArrayLike, surface: Surface | None = None, *, barrier: bool = False
) -> ql.PricingEngine:
    """A finite-difference engine under the local vol, for vanilla or `barrier` options of one expiry.

    Its steps fall evenly on each day to that expiry, so that weekends and events count in full.
    """
    surface, quotes = _single_surface(fit, surface), fit.quotes
    given = checks.within("the days to expiry", quotes.days_until(expiry), 0, _LONGEST_GRID)
    if given.ndim:
        raise ValueError(f"expiry must be one date or number of days, got {expiry!r:.80}")
    dates = np.arange(1.0, math.ceil(given) + 2)
    days = int(dates[np.abs(_on_the_quotes_clock(fit, dates) - given).argmin()])

    # QuantLib sizes its mesh by the Black vol, which is far too little for a skewed tail. The prices
    # depend on the local vol alone, so a large Black vol does nothing but widen the mesh.
    mesh_vol = _MESH_WIDENING * float(surface.at(days, 0.0))
    wide = ql.BlackConstantVol(_today(fit), ql.NullCalendar(), mesh_vol, _DAY_COUNT)
    whole_days = _days(fit, surface)
    process = _process(
        fit, surface, wide, np.union1d(whole_days[whole_days < days], [days, days + 1])
    )
    steps = days * min(math.ceil(_LEAST_STEPS / days), _MOST_STEPS_A_DAY)
    engine = ql.FdBlackScholesBarrierEngine if barrier else ql.FdBlackScholesVanillaEngine
    return engine(process, steps - _DAMPED, _MESH_POINTS, _DAMPED, ql.FdmSchemeDesc.Douglas(), True)
