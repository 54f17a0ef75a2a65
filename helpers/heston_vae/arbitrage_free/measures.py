"""What a desk reads off an arbitrage-free surface. All of it follows from the vols at every strike."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from heston_vae.core import black, checks
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR, MAX_LOG_MONEYNESS, checked_days
from heston_vae.core.surface import Surface

_LEAST_DELTA = 1e-6
_LEAST_BID = 1e-5  # of the forward: about a tick of SPX
_SWAP_NODES = 200  # on each side of the forward


def _strikes_at_delta(surface: Surface, days: Array, delta: Array) -> Array:
    """Without arbitrage, d1 falls as the strike rises (Fukasawa), so there is one root."""
    from scipy.optimize.elementwise import find_root

    wanted = np.where(delta > 0, 1, -1) * ndtri(np.abs(delta))
    unit = surface.at(days, 0.0) * np.sqrt(days / DAYS_PER_YEAR)

    def strikes(x: Array, unit: Array) -> Array:
        return (unit * np.sinh(x)).clip(-MAX_LOG_MONEYNESS, MAX_LOG_MONEYNESS)

    def miss(x: Array, days: Array, unit: Array, wanted: Array) -> Array:
        k = strikes(x, unit)
        total_vol = surface.at(days, k) * np.sqrt(days / DAYS_PER_YEAR)
        return total_vol / 2 - k / total_vol - wanted

    reach = np.arcsinh(MAX_LOG_MONEYNESS / unit)
    found = find_root(miss, (-reach, reach), args=(days, unit, wanted), tolerances={"xatol": 1e-11})
    checks.require("delta", delta, found.success, "that of some strike within e^±50 of the forward")
    return strikes(found.x, unit)


class MeasuredSurface(Surface):
    """Arguments broadcast, and batch axes come first. On `fit.sample(n)`, quantiles give a band."""

    def at_delta(self, days: ArrayLike, delta: ArrayLike) -> Array:
        """Vols by forward delta, without the premium: positive for a call, and negative for a put."""
        days, delta = checked_days(days), checks.within("delta, as a decimal,", delta, -1, 1)
        is_inside = (np.abs(delta) >= _LEAST_DELTA) & (np.abs(delta) <= 1 - _LEAST_DELTA)
        checks.require("delta", delta, is_inside, "between 0 and 1, or between -1 and 0")
        shape = checks.common_shape(days=days, delta=delta)
        checks.affordable("the result", self.batch_shape + shape)
        days, delta = checks.flat(days, shape), checks.flat(delta, shape)
        vols = [one.at(days, _strikes_at_delta(one, days, delta)) for one in self.singles()]
        return np.reshape(vols, self.batch_shape + shape)[()]

    def _wings(self, days: ArrayLike, delta: ArrayLike) -> tuple[Array, Array]:
        delta = checks.within("delta, as a decimal,", delta, _LEAST_DELTA, 0.5)
        return self.at_delta(days, delta), self.at_delta(days, -delta)

    def risk_reversal(self, days: ArrayLike, delta: ArrayLike = 0.25) -> Array:
        """The call's vol less the put's."""
        call, put = self._wings(days, delta)
        return call - put

    def butterfly(self, days: ArrayLike, delta: ArrayLike = 0.25) -> Array:
        """The mean of the call's vol and the put's, less that of the delta-neutral straddle."""
        call, put = self._wings(days, delta)
        return (call + put) / 2 - self.at_delta(days, np.full(np.shape(delta), 0.5))

    def forward_vol(
        self, near_days: ArrayLike, far_days: ArrayLike, log_moneyness: ArrayLike = 0.0
    ) -> Array:
        """The vol that makes up the difference in total variance; at the forward, by default."""
        near, far, k = checked_days(near_days), checked_days(far_days), np.asarray(log_moneyness)
        checks.common_shape(near_days=near, far_days=far, log_moneyness=k)
        near, far, k = np.broadcast_arrays(near, far, k)
        checks.require("far_days", far, far > near, "later than near_days")
        added = self.at(far, k) ** 2 * far - self.at(near, k) ** 2 * near
        return np.sqrt(np.maximum(added, 0) / (far - near))

    def variance_swap(self, days: ArrayLike) -> Array:
        """The fair strike, as a vol: that of the log contract, 2 ∫ price / strike² over all strikes."""
        return self._strip(days, 0.0)

    def vix(self, days: ArrayLike = 30) -> Array:
        """An index like Cboe's, in its points: 100 × that vol, over the strikes that would have a bid."""
        return 100 * self._strip(days, _LEAST_BID)

    def _strip(self, days: ArrayLike, least_price: float) -> Array:
        days = checked_days(days)[..., None]
        years = days / DAYS_PER_YEAR
        at_the_money = self.at(days, 0.0).reshape(-1, *days.shape)
        unit = np.min(at_the_money, axis=0) * np.sqrt(years)
        nodes, weights = np.polynomial.legendre.leggauss(_SWAP_NODES)
        reach = np.arcsinh(MAX_LOG_MONEYNESS / unit)
        x = reach * (nodes + 1) / 2
        widths = unit * np.cosh(x) * reach * weights / 2
        variance = 0.0
        for k in -unit * np.sinh(x), unit * np.sinh(x):
            log_prices = black.log_otm_price(k, self.at(days, k) * np.sqrt(years))
            counts = np.exp(log_prices) >= least_price
            variance += 2 * np.sum(counts * np.exp(log_prices - k) * widths / years, axis=-1)
        return np.sqrt(variance)
