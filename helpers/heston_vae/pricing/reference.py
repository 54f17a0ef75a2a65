"""QuantLib's Heston prices: the outside check that notebooks, tests and benchmarks share."""

from collections.abc import Callable

import numpy as np
import QuantLib as ql

from heston_vae.core.checks import Array
from heston_vae.core.grid import Grid
from heston_vae.core.params import Heston
from heston_vae.core.surface import Surface
from heston_vae.pricing.implied import implied_vol

SMALLEST_PRICE = 1e-11  # QuantLib's error is absolute, so smaller prices give no reliable vol
_NEARLY_ZERO = 1e-8  # QuantLib refuses a parameter of zero


def quantlib_model(params: Heston) -> ql.HestonModel:
    """With spot 1 and zero rates."""
    values = params.rows()[0]
    values[:4] = np.maximum(values[:4], _NEARLY_ZERO)
    curve = ql.YieldTermStructureHandle(
        ql.FlatForward(0, ql.NullCalendar(), 0.0, ql.Actual365Fixed())
    )
    spot = ql.QuoteHandle(ql.SimpleQuote(1.0))
    return ql.HestonModel(ql.HestonProcess(curve, curve, spot, *values))


def quantlib_options(grid: Grid) -> list[ql.VanillaOption]:
    """The out-of-the-money option at each point of a grid of whole days."""
    today = ql.Settings.instance().evaluationDate
    return [
        ql.VanillaOption(
            ql.PlainVanillaPayoff(ql.Option.Put if k < 0 else ql.Option.Call, float(np.exp(k))),
            ql.EuropeanExercise(today + int(days)),
        )
        for days, k in zip(*grid.points(), strict=True)
    ]


def quantlib_prices(
    params: Heston,
    options: list[ql.VanillaOption],
    engine: Callable[[ql.HestonModel], ql.PricingEngine] = ql.ExponentialFittingHestonEngine,
) -> Array:
    pricer = engine(quantlib_model(params))
    for option in options:
        option.setPricingEngine(pricer)
    return np.array([option.NPV() for option in options])


def accurate_engine(model: ql.HestonModel) -> ql.PricingEngine:
    """Slow, but right at the box's corners, where the default contour is off by whole vol points."""
    integration = ql.FourierIntegration.gaussLaguerre(192)
    return ql.AnalyticHestonEngine(model, ql.AnalyticHestonEngine.AngledContour, integration)


def quantlib_surface(params: Heston, grid: Grid) -> Surface:
    """NaN where the price is too small for QuantLib to resolve."""
    prices = quantlib_prices(params, quantlib_options(grid), accurate_engine).reshape(grid.shape)
    k = grid.log_moneyness
    usable = np.where(prices > SMALLEST_PRICE, prices, np.nan)
    return Surface(grid, implied_vol(usable, np.exp(k), grid.years[:, None], call=k >= 0))
