"""Calls and puts on the underlying of some quotes, valued on a surface in the quotes' currency."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.implied import is_american
from heston_vae.core.surface import Surface
from heston_vae.pricing import american, greeks

if TYPE_CHECKING:
    from pandas import DataFrame

    from heston_vae.core.quotes import Quotes

_STEP = 1e-6  # of the total vol, for the smile's slope


class Vanillas:
    """The arguments broadcast to `shape`, and the attributes are flat."""

    def __init__(
        self, quotes: "Quotes", strike: ArrayLike, expiry: ArrayLike, call: ArrayLike
    ) -> None:
        days = checks.positive("the days to expiry", quotes.days_until(expiry))
        strike, call = checks.positive("strike", strike), checks.flags("call", call)
        self.quotes, self.shape = quotes, checks.common_shape(strike=strike, expiry=days, call=call)
        terms = strike, days, call, quotes.forward(days), quotes.discount(days)
        self.strike, self.days, self.call, self.forward, self.discount = (
            checks.flat(term, self.shape) for term in terms
        )
        self.log_moneyness = checks.flat(quotes.log_moneyness(strike, days), self.shape)
        self.cash = quotes.terms.cash

    @cached_property
    def options(self) -> american.Options:
        """Each has the even rate and yield that give its own discount factor and forward."""
        spot, years = self.quotes.spot_for(self.days), self.days / DAYS_PER_YEAR
        rate, contract = -np.log(self.discount) / years, (self.strike, years, self.call)
        return american.with_forward(spot, self.forward, rate, *contract, self.cash, 0 * years)

    def prices(self, surface: Surface, exercise: str) -> Array:
        points = self.days, self.log_moneyness
        if is_american(exercise):
            each = (one.at(*points) for one in surface.singles())
            found = np.array([american.prices(vols, self.options, self.cash) for vols in each])
        else:
            found = self.discount * self.forward * surface.price(*points, self.call)
        return found.reshape(surface.batch_shape + self.shape)[()]

    def greeks(self, surface: Surface, exercise: str) -> "DataFrame":
        import pandas as pd

        method = greeks.with_early_exercise if is_american(exercise) else greeks.european
        k, options = self.log_moneyness, self.options
        vols = surface.at(self.days, k)
        found = method(vols, options, self.cash)
        step = np.where(k > 0, -_STEP, _STEP) * vols * np.sqrt(options.years)
        skew = (surface.at(self.days, k + step) - vols) / step
        smile_delta = found.delta - found.vega * skew / options.escrowed(self.cash)
        table = pd.DataFrame(found._asdict() | {"smile_delta": smile_delta})
        table.insert(1, "vol", vols)
        return table
