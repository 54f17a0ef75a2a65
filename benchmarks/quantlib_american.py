"""QuantLib's American prices, for the benchmarks and the tests. Its evaluation date must be TODAY."""

from typing import NamedTuple

import QuantLib as ql

TODAY, DAY_COUNT = ql.Date(2, 3, 2026), ql.Actual365Fixed()


class Option(NamedTuple):
    spot: float
    strike: float
    days: int
    call: bool
    rate: float
    dividend: float

    def instrument(self):
        payoff = ql.PlainVanillaPayoff(ql.Option.Call if self.call else ql.Option.Put, self.strike)
        return ql.VanillaOption(payoff, ql.AmericanExercise(TODAY, TODAY + int(self.days)))

    def process(self, vol):
        """`vol` is a number, or a quote that can be changed."""
        quote = ql.QuoteHandle(vol if isinstance(vol, ql.Quote) else ql.SimpleQuote(vol))
        curves = (
            ql.YieldTermStructureHandle(ql.FlatForward(TODAY, x, DAY_COUNT))
            for x in (self.dividend, self.rate)
        )
        vols = ql.BlackVolTermStructureHandle(
            ql.BlackConstantVol(TODAY, ql.NullCalendar(), quote, DAY_COUNT)
        )
        return ql.BlackScholesMertonProcess(
            ql.QuoteHandle(ql.SimpleQuote(self.spot)), *curves, vols
        )

    def priced_by(self, engine):
        instrument = self.instrument()
        instrument.setPricingEngine(engine)
        return instrument


def schedule(dividends):
    return ql.DividendVector([TODAY + day for day in dividends], list(dividends.values()))


def precise_price(option, vol):
    scheme = ql.QdFpAmericanEngine.highPrecisionScheme()
    return option.priced_by(ql.QdFpAmericanEngine(option.process(vol), scheme)).NPV()


def grid_price(option, vol, dividends, steps=600):
    """With escrowed dividends by day. Two grids extrapolate the error of the time step away."""
    engine = ql.FdBlackScholesVanillaEngine
    settings = 1200, 0, ql.FdmSchemeDesc.Douglas(), False, -ql.nullDouble(), engine.Escrowed
    coarse, fine = (
        option.priced_by(engine(option.process(vol), schedule(dividends), count, *settings)).NPV()
        for count in (steps, 2 * steps)
    )
    return 2 * fine - coarse


def fast_vol(option, price):
    vol = ql.SimpleQuote(0.3)
    instrument = option.priced_by(
        ql.QdFpAmericanEngine(option.process(vol), ql.QdFpAmericanEngine.fastScheme())
    )

    def miss(value):
        vol.setValue(value)
        return instrument.NPV() - price

    return ql.Brent().solve(miss, 1e-7, 0.3, 0.02, 3.0)
