"""A fitted surface as QuantLib objects, in the quotes' own currency and dates."""

import math
import warnings
from typing import Any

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
_LEAST_STEPS, _MOST_STEPS, _STEPS_A_DAY = 300, 2000, 2
_LEAST_POINTS, _MOST_POINTS, _POINTS_A_DEVIATION = 2500, 20_000, 250
_LOCAL_VOLS = 500_000  # over all steps: a short smile has the most detail
_MESH_DEVIATIONS = 5.2  # QuantLib's mesh reaches 5.6 of the Black vol's
_NEXT_TO_NOTHING = 2e-4  # of the price at the money
_LEAST_VARIANCE, _MOST_VARIANCE = 1e-10, 1e3  # they matter only where no path goes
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


def _around_the_forward(surface: ArbitrageFreeSurface, days: Array, count: int = _STRIKES) -> Array:
    """Log-moneyness for each maturity: dense near 0, and far enough for any finite-difference mesh."""
    total_vol = surface.at(days, 0.0)[:, None] * np.sqrt(days[:, None] / DAYS_PER_YEAR)
    reach = np.minimum(5 + 10 * total_vol, MAX_LOG_MONEYNESS / 2)
    return total_vol * np.sinh(np.arcsinh(reach / total_vol) * np.linspace(-1, 1, count))


def _vols_on(
    fit: Fit, surface: ArbitrageFreeSurface, whole_days: Array
) -> ql.BlackVolTermStructure:
    days = _on_the_quotes_clock(fit, whole_days)
    forwards, root_years = fit.quotes.forward(days), np.sqrt(days / DAYS_PER_YEAR)
    k = _around_the_forward(surface, days)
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


def _curves(fit: Fit, whole_days: Array, forwards: Array) -> tuple[Any, Any, Any]:
    """Handles of the spot, the yields and the rates. `forwards` are today's, and then each day's."""
    today = _today(fit)
    dates = [today + int(d) for d in (0, *whole_days)]
    discounts = fit.quotes.discount(np.append(0, _on_the_quotes_clock(fit, whole_days)))
    yields, rates = (
        ql.YieldTermStructureHandle(ql.DiscountCurve(dates, (one / one[0]).tolist(), _DAY_COUNT))
        for one in (forwards * discounts, discounts)
    )
    return ql.QuoteHandle(ql.SimpleQuote(float(forwards[0]))), yields, rates


def _process(
    curves: tuple[Any, Any, Any], vols: ql.BlackVolTermStructure, local: ql.LocalVolTermStructure
) -> ql.GeneralizedBlackScholesProcess:
    local.enableExtrapolation()
    handles = ql.BlackVolTermStructureHandle(vols), ql.LocalVolTermStructureHandle(local)
    return ql.GeneralizedBlackScholesProcess(*curves, *handles)


def to_quantlib_process(
    fit: Fit, surface: Surface | None = None
) -> ql.GeneralizedBlackScholesProcess:
    """A Black-Scholes process whose curves give the quotes' forwards and discount factors.

    Set QuantLib's evaluation date to `process.blackVolatility().referenceDate()` before pricing.
    For finite differences under its local vol, use `to_quantlib_engine`.
    """
    surface = _single_surface(fit, surface)
    whole_days = _days(fit, surface)
    forwards = fit.quotes.forward(np.append(0, _on_the_quotes_clock(fit, whole_days)))
    spot, yields, rates = curves = _curves(fit, whole_days, forwards)
    yields.enableExtrapolation()
    rates.enableExtrapolation()
    smiles = ql.BlackVolTermStructureHandle(_vols_on(fit, surface, _weekly(fit, whole_days)))
    # Dozens of standard deviations out, where no path goes, QuantLib's differences can turn negative.
    local = ql.NoExceptLocalVolSurface(smiles, rates, yields, spot, float(surface.at(30, 0.0)))
    return _process(curves, _vols_on(fit, surface, whole_days), local)


def _step_variances(
    surface: ArbitrageFreeSurface, days: Array, k: Array, forwards: Array, discounts: Array
) -> Array:
    """The local variance with which one implicit step leads from each smile to the next, at its `k`.

    As in Andreasen and Huge (2011), that is exact however long the step, and whatever falls in it.
    """
    later, earlier, call = days[1:, None], np.maximum(days[:-1, None], 1e-12), k > 0
    growth, interest = np.diff(np.log(forwards))[:, None], -np.diff(np.log(discounts))[:, None]
    price = surface.price(later, k, call)
    before = surface.price(earlier, k + growth, call) * np.exp(interest - growth)
    by_log_strike = np.exp(k) * (~call - surface.probability_above(later, k))
    gain = price - before + growth * by_log_strike + (interest - growth) * price
    with np.errstate(all="ignore"):
        return np.nan_to_num(2 * gain / (np.exp(k) * surface.density(later, k))).clip(
            0, _MOST_VARIANCE
        )


def _reach(surface: ArbitrageFreeSurface, days: float) -> float:
    """The log-moneyness past which options are worth next to nothing."""
    k = _around_the_forward(surface, np.array([days]))[0]
    prices = surface.price(days, k, k > 0)
    return float(np.abs(k[prices > _NEXT_TO_NOTHING * prices.max()]).max())


def to_quantlib_engine(
    fit: Fit, expiry: ArrayLike, surface: Surface | None = None, *, barrier: bool = False
) -> ql.PricingEngine:
    """A finite-difference engine under the local vol, for vanilla or `barrier` options of one expiry.

    QuantLib refuses a later one. Its evaluation date must be the quotes' date, or an option may have expired.
    """
    surface, quotes, today = _single_surface(fit, surface), fit.quotes, _today(fit)
    given = checks.within("the days to expiry", quotes.days_until(expiry), 0, _LONGEST_GRID)
    if given.ndim:
        raise ValueError(f"expiry must be one date or number of days, got {expiry!r:.80}")
    whole_days = np.arange(1.0, math.ceil(given) + 2)
    settlements = _on_the_quotes_clock(fit, whole_days)
    last = int(whole_days[np.abs(settlements - given).argmin()])
    whole_days, settlements = whole_days[:last], settlements[:last]
    if ql.Settings.instance().evaluationDate >= today + last:
        warnings.warn(
            "QuantLib's evaluation date is past this expiry, so it will price at 0: set "
            "ql.Settings.instance().evaluationDate = ql.Date.from_date(fit.quotes.date)",
            stacklevel=2,
        )
    daily = np.append(quotes.spot_for(settlements[-1]), quotes.forward(settlements))
    curves = _curves(
        fit, whole_days, np.full(last + 1, daily[0]) if quotes.is_by_futures else daily
    )

    # Each day's variance is spread evenly over its steps.
    steps = min(last * max(math.ceil(_LEAST_STEPS / last), _STEPS_A_DAY), _MOST_STEPS)
    edges = np.linspace(0, last, 1 + steps)
    business = np.interp(
        edges, np.append(0, whole_days), surface.clock.at(np.append(0, settlements))
    )
    days, times = surface.clock.inverse().at(business), edges / DAYS_PER_YEAR
    k = _around_the_forward(surface, days[1:], max(_LOCAL_VOLS // steps, _STRIKES))
    discounts, payouts = (np.array([one.discount(t) for t in times]) for one in curves[:0:-1])
    forwards, reach = curves[0].value() * payouts / discounts, _reach(surface, days[-1])
    # Paths stop short of the mesh's ends, where QuantLib's scheme would let their mean drift.
    variances = _step_variances(surface, days, k, forwards, discounts) * (np.abs(k) < reach)
    local = ql.FixedLocalVolSurface(
        today,
        ((times[1:] + times[:-1]) / 2).tolist(),
        (np.exp(k) * forwards[1:, None]).tolist(),
        ql.Matrix(np.sqrt(variances / times[1] + _LEAST_VARIANCE).T.tolist()),
        _DAY_COUNT,
    )
    # The Black vol does nothing but size the mesh. The true one is far too little for a skewed tail.
    mesh_vol = reach / _MESH_DEVIATIONS / np.sqrt(times[-1])
    process = _process(
        curves, ql.BlackConstantVol(today, ql.NullCalendar(), mesh_vol, _DAY_COUNT), local
    )
    engine = ql.FdBlackScholesBarrierEngine if barrier else ql.FdBlackScholesVanillaEngine
    total_vol = surface.at(days[-1], 0.0) * np.sqrt(days[-1] / DAYS_PER_YEAR)
    points = int(np.clip(_POINTS_A_DEVIATION * reach / total_vol, _LEAST_POINTS, _MOST_POINTS))
    return engine(process, steps, points, 0, ql.FdmSchemeDesc.ImplicitEuler(), True)
