"""A fitted surface as QuantLib objects, in the quotes' own currency and dates."""

import numpy as np
import QuantLib as ql

from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core import checks
from heston_vae.core.calendar import HORIZON
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR, MAX_DAYS, MAX_LOG_MONEYNESS
from heston_vae.core.surface import Surface
from heston_vae.latent.fit import Fit

_DAY_COUNT = ql.Actual365Fixed()
_STRIKES, _DAILY = 601, 21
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


def to_quantlib_process(
    fit: Fit, surface: Surface | None = None
) -> ql.GeneralizedBlackScholesProcess:
    """A Black-Scholes process whose curves give the quotes' forwards and discount factors.

    Set QuantLib's evaluation date to `process.blackVolatility().referenceDate()` before pricing.
    """
    vols, quotes = to_quantlib(fit, surface), fit.quotes
    surface, today = _single_surface(fit, surface), _today(fit)
    whole_days = _days(fit, surface)
    days = np.append(0, _on_the_quotes_clock(fit, whole_days))
    spot, discounts = float(quotes.forward(0)), quotes.discount(days)

    def curve(factors: Array) -> ql.YieldTermStructureHandle:
        found = ql.DiscountCurve(
            [today + int(d) for d in (0, *whole_days)], (factors / factors[0]).tolist(), _DAY_COUNT
        )
        found.enableExtrapolation()
        return ql.YieldTermStructureHandle(found)

    price = ql.QuoteHandle(ql.SimpleQuote(spot))
    rates, yields = curve(discounts), curve(quotes.forward(days) * discounts)
    weekly = ql.BlackVolTermStructureHandle(_vols_on(fit, surface, _weekly(fit, whole_days)))
    local = ql.LocalVolSurface(weekly, rates, yields, price)
    local.enableExtrapolation()
    return ql.GeneralizedBlackScholesProcess(
        price,
        yields,
        rates,
        ql.BlackVolTermStructureHandle(vols),
        ql.LocalVolTermStructureHandle(local),
    )
