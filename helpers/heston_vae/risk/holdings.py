"""One unit of each of a book's positions, valued today and priced again later."""

import numpy as np
import pandas as pd

from heston_vae.core import black, checks
from heston_vae.core.blas import one_blas_thread
from heston_vae.core.checks import Array, Mask
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.progress import track
from heston_vae.latent.fit import Fit
from heston_vae.pricing import american
from heston_vae.risk.scenarios import Scenarios

_GREEKS = ["value", "delta", "gamma", "vega", "theta", "smile_delta"]
_AT_ONCE = 2_000_000  # prices
_FURTHEST_STRIKE = 100
_SOONEST = 1e-6  # days


class Holdings:
    """`days` are to each expiry. The underlying has none, unless it is a future."""

    def __init__(self, table: pd.DataFrame, fit: Fit) -> None:
        checks.instance("fit", fit, Fit)
        fit._check_one("a book")
        self.fit, self.quotes = fit, fit.quotes
        others = set(table["underlying"]) - {"", self.quotes.underlying}
        if others and self.quotes.underlying:
            raise ValueError(
                f"the book is on {others.pop()}, and the quotes on {self.quotes.underlying}"
            )
        self.strike, self.call = table["strike"].to_numpy(), table["call"].to_numpy()
        self.days, is_dated = table["days"].to_numpy(copy=True), table["date"].notna().to_numpy()
        if is_dated.any():
            self.days[is_dated] = self.quotes.days_until(table["date"][is_dated])
        if (is_past := self.days <= 0).any():
            date = table["date"][is_past].iloc[0]
            raise ValueError(
                f"each position must expire after the quotes of {self.quotes.time}, got {date}"
            )
        self.is_option = np.isfinite(self.strike)
        is_near = ~(np.abs(np.log(self.strike / self.spot)) > np.log(_FURTHEST_STRIKE))
        allowed = f"within a factor of {_FURTHEST_STRIKE} of the spot, {self.spot:g}"
        checks.require("each strike", self.strike, is_near, allowed)
        self.is_future = ~self.is_option & np.isfinite(self.days)
        self.is_american = (
            table["american"].fillna(float(self.quotes.exercise == "american")).to_numpy() == 1
        )

    def _styles(self, among: Mask) -> list[tuple[str, Mask]]:
        both = ("european", among & ~self.is_american), ("american", among & self.is_american)
        return [(exercise, rows) for exercise, rows in both if rows.any()]

    @property
    def spot(self) -> float:
        return float(self.quotes.spot_for(np.zeros(())))

    def _marks(self, fit: Fit, days: Array) -> Array:
        """On a fit, with so many days to each expiry. An option that has none left is worth its payoff."""
        quotes, is_alive = fit.quotes, days > _SOONEST
        marks = np.full(len(days), quotes.spot_for(np.zeros(())))
        marks[self.is_future] = quotes.forward(days[self.is_future].clip(0))
        marks = np.where(self.is_option, _payoffs(marks, self.strike, self.call), marks)
        for exercise, rows in self._styles(self.is_option & is_alive):
            marks[rows] = fit.price(
                self.strike[rows], days[rows], self.call[rows], exercise=exercise
            )
        return marks

    def values(self) -> Array:
        """A future is settled daily, so it is worth nothing."""
        return self._marks(self.fit, self.days) * ~self.is_future

    def greeks(self) -> pd.DataFrame:
        table = pd.DataFrame(0.0, range(len(self.days)), _GREEKS)
        table["delta"] = table["smile_delta"] = 1.0
        if self.is_future.any() and not self.quotes.is_by_futures:
            growth = self.quotes.forward(self.days[self.is_future]) / self.spot
            table.loc[self.is_future, ["delta", "smile_delta"]] = np.outer(growth, [1, 1])
        for exercise, rows in self._styles(self.is_option):
            own = self.fit.greeks(
                self.strike[rows], self.days[rows], self.call[rows], exercise=exercise
            )
            table.loc[rows, _GREEKS[1:]] = own[_GREEKS[1:]].to_numpy()
        return table.assign(value=self.values())

    def _dividends(self, days: Array) -> Array:
        """Those in cash, up to each time."""
        return self.quotes.terms.cash.paid_within(days / DAYS_PER_YEAR)

    def realised(self, later: Fit) -> Array:
        """The profits from today's fit to a later day's."""
        assert later.quotes.time and self.quotes.time
        elapsed = (later.quotes.time - self.quotes.time) / pd.Timedelta(days=1)
        received = self._dividends(np.array(elapsed)) * np.isnan(self.days)
        return self._marks(later, self.days - elapsed) + received - self._marks(self.fit, self.days)

    def profits(self, scenarios: Scenarios, quantities: Array) -> Array:
        """Of `quantities`, which may have a column for each of several books."""
        checks.affordable("the prices", (len(scenarios), len(self.days) // 10))
        today, size = self._marks(self.fit, self.days), max(_AT_ONCE // len(self.days), 1)
        chunks = [slice(start, start + size) for start in range(0, len(scenarios), size)]
        with one_blas_thread():
            found = (
                (self._at_the_horizon(scenarios, some) - today) @ quantities for some in chunks
            )
            return np.concatenate(list(track(found, len(chunks), "Pricing")))

    def _at_the_horizon(self, scenarios: Scenarios, some: slice) -> Array:
        """What expires on the way is settled on its day's spot. The spot falls by each dividend."""
        quotes, horizon = self.quotes, scenarios.elapsed[-1]
        is_alive, growth = self.days > horizon + _SOONEST, np.exp(scenarios.paths[some])
        paid = self._dividends(scenarios.elapsed)
        spots = (self.spot - paid) * growth
        last_day = np.searchsorted(
            scenarios.elapsed[:-1], np.nan_to_num(self.days, nan=np.inf) - _SOONEST
        )
        days = np.nan_to_num(self.days)
        if quotes.is_by_futures:
            under = quotes.forward(days) * growth[:, last_day]
        else:
            under = spots[:, last_day] + paid[-1] * np.isnan(self.days)
            under[:, is_alive] *= quotes.forward(days[is_alive]) / quotes.forward(horizon)
        under[:, is_alive] *= np.exp(scenarios.carry(days[is_alive] - horizon)[some])

        marks = np.where(self.is_option, _payoffs(under, self.strike, self.call), under)
        if (rows := self.is_option & is_alive).any():
            marks[:, rows] = self._options(scenarios, some, rows, under[:, rows], spots[:, -1:])
        return marks

    def _options(
        self, scenarios: Scenarios, some: slice, rows: Mask, forward: Array, spot: Array
    ) -> Array:
        quotes, horizon = self.quotes, scenarios.elapsed[-1]
        strike, call, days = self.strike[rows], self.call[rows], self.days[rows] - horizon
        discount, years = (
            quotes.discount(self.days[rows]) / quotes.discount(horizon),
            days / DAYS_PER_YEAR,
        )
        k = np.log(strike / forward)
        vols = scenarios.surface[some].at_own_strikes(days, k)
        prices = discount * black.option_price(
            black.log_otm_price(k, vols * np.sqrt(years)), forward, strike, call
        )
        if (early := self.is_american[rows]).any():
            rate, underlying = -np.log(discount) / years, forward if quotes.is_by_futures else spot
            terms = np.broadcast_arrays(vols, underlying, forward, rate, strike, years, call)
            vols, spot, forward, rate, strike, years, call = (x[:, early].ravel() for x in terms)
            cash = quotes.terms.cash.after(horizon / DAYS_PER_YEAR)
            options = american.with_forward(
                spot, forward, rate, strike, years, call, cash, 0 * years
            )
            prices[:, early] = american.prices(vols, options, cash).reshape(len(k), -1)
        return prices


def _payoffs(spots: Array, strike: Array, call: Mask) -> Array:
    return np.maximum(np.where(call, spots - strike, strike - spots), 0)
