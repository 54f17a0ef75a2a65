"""A fitted surface as QuantLib objects, in the quotes' own currency and dates."""

import numpy as np
import QuantLib as ql

from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR, MAX_LOG_MONEYNESS
from heston_vae.core.surface import Surface
from heston_vae.latent.fit import Fit

_DAY_COUNT = ql.Actual365Fixed()
_STRIKES = 601
_DATE_RATIO = 1.015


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


def _days(fit: Fit, surface: ArbitrageFreeSurface) -> Array:
    """Whole days: all of the first months, ever sparser later, and both sides of every kink."""
    last = np.floor(surface.maturities[-1])
    ladder = np.geomspace(1, last, 2 + int(np.log(last) / np.log(_DATE_RATIO)))
    kinks = np.append(surface.maturities, fit.quotes.table["days"].unique())
    return np.unique(
        np.concatenate([ladder.round(), np.floor(kinks), np.ceil(kinks)]).clip(1, last)
    )


def _on_the_quotes_clock(fit: Fit, surface: ArbitrageFreeSurface, whole_days: Array) -> Array:
    """QuantLib counts whole days. Each of its dates stands for the settlement on that date."""
    if fit.quotes.date is None:
        return whole_days
    dates = np.datetime64(fit.quotes.date) + whole_days.astype("timedelta64[D]")
    return fit.quotes.days_until(dates).clip(max=surface.maturities[-1])


def to_quantlib(fit: Fit, surface: Surface | None = None) -> ql.BlackVolTermStructure:
    """A `BlackVolTermStructure` of a fit; or of another `surface`, such as a posterior sample.

    Its reference date is the quotes' date, or QuantLib's evaluation date if they have none. For a
    fit to a surface, strikes are relative to a forward of 1.
    """
    surface = _single_surface(fit, surface)
    whole_days = _days(fit, surface)
    days = _on_the_quotes_clock(fit, surface, whole_days)
    forwards, root_years = fit.quotes.forward(days), np.sqrt(days / DAYS_PER_YEAR)
    # Dense around each forward, and reaching far enough for any finite-difference mesh.
    total_vol = surface.at(days, 0.0) * root_years
    reach = min(5 + 10 * total_vol[-1], MAX_LOG_MONEYNESS / 2)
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


def to_quantlib_process(fit: Fit, surface: Surface | None = None) -> ql.BlackScholesMertonProcess:
    """A `BlackScholesMertonProcess` whose curves give the quotes' forwards and discount factors.

    Set QuantLib's evaluation date to `process.blackVolatility().referenceDate()` before pricing.
    """
    vols, quotes = to_quantlib(fit, surface), fit.quotes
    surface, today = _single_surface(fit, surface), _today(fit)
    whole_days = _days(fit, surface)
    days = np.append(0, _on_the_quotes_clock(fit, surface, whole_days))
    spot, discounts = float(quotes.forward(0)), quotes.discount(days)

    def curve(factors: Array) -> ql.YieldTermStructureHandle:
        found = ql.DiscountCurve(
            [today + int(d) for d in (0, *whole_days)], (factors / factors[0]).tolist(), _DAY_COUNT
        )
        found.enableExtrapolation()
        return ql.YieldTermStructureHandle(found)

    return ql.BlackScholesMertonProcess(
        ql.QuoteHandle(ql.SimpleQuote(spot)),
        curve(quotes.forward(days) * discounts),
        curve(discounts),
        ql.BlackVolTermStructureHandle(vols),
    )
