"""Parity for American options: the rate and forward at which a call and its put have one vol."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from heston_vae.core.checks import Array, Indices, Mask
from heston_vae.core.dividends import CashDividends
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.pricing import american
from heston_vae.reading import parity
from heston_vae.reading.parity import EuropeanParity, Pairs
from heston_vae.reading.rows import Groups, Rows, first_known
from heston_vae.reading.stated import Stated

_NEAREST, _SPREAD_OUT = 4, 11  # pairs of each expiry
_REACH = (-2.0, 1.0)  # in standard deviations. Higher puts are mostly exercised, and say nothing.
_FORWARD_STEP, _RATE_STEP = 2e-4, 2e-3  # for derivatives
_LONGEST_MOVE = 1.5  # of a forward in one step, as a ratio
_LEAST_SLOPE = (
    2e-3  # of a gap by the forward; a pair with less is being exercised, and says nothing
)
_MANY = 1 / 3  # of the pairs
_MODEL_ERROR = 0.1  # the share by which a premium may differ from Black and Scholes's
_FEW_PAIRS = 2.0  # by how much a robust fit to so few understates its error, on noisy chains
START_RATE = 0.03


class Contracts(NamedTuple):
    """Options with their carry. Those that are not `early` are European."""

    options: american.Options
    early: Mask
    cash: CashDividends

    def prices(self, vols: Array) -> Array:
        found = american.european_prices(vols, self.options, self.cash)
        found[self.early] = american.prices(
            vols[self.early], self.options.where(self.early), self.cash
        )
        return found

    def _european_vols(self, prices: Array) -> Array:
        return american.european_vols(prices, self.options, self.cash)[0]

    def vols(self, prices: Array, shares: Array | None = None) -> Array:
        found, early = self._european_vols(prices), self.early
        start = 1.0 if shares is None else shares[early]
        found[early] = american.vols(prices[early], self.options.where(early), self.cash, start)[0]
        return found

    def quoted_vols(self, mids: Array, *sides: Array) -> list[Array]:
        """Those of the mids show where to start for the bids and asks."""
        vols = self.vols(mids)
        shares = np.nan_to_num(vols / self._european_vols(mids), nan=1.0)
        return [vols, *(self.vols(prices, shares) for prices in sides)]


def contracts(
    rows: Rows, places: Indices, carry: dict[str, Array], cash: CashDividends
) -> Contracts:
    """`carry` has the `spot`, `forward`, `rate` and `start` of each of the rows in `places`."""
    terms = rows["strike"][places], rows["days"][places] / DAYS_PER_YEAR, rows["call"][places] == 1
    options = american.with_forward(
        carry["spot"], carry["forward"], carry["rate"], *terms, cash, carry["start"]
    )
    return Contracts(options, rows["american"][places] == 1, cash)


def spread_out(pairs: Pairs, forward: Array, spot: Array) -> Pairs:
    """A few pairs of each expiry, evenly over the strikes that say most."""
    smiles = len(forward)
    groups = Groups(pairs.smile, smiles)
    total_vol = groups.least(2 * pairs.put + pairs.gap) / (0.8 * forward)  # from the straddle
    distance = np.log(pairs.strike / forward[pairs.smile]) / total_vol[pairs.smile]
    # A price that exercise would pay bounds the forward, and would be taken to give it.
    pays = pairs.strike - spot[pairs.smile]
    is_held = (
        np.minimum(np.abs(pairs.put - pays), np.abs(pairs.put + pairs.gap + pays)) > pairs.width / 2
    )
    # The nearest are where the puts' vols will meet the calls'.
    is_nearest = groups.place(np.where(is_held, np.abs(pairs.gap), np.inf)) < _NEAREST
    is_candidate = is_held & (((distance > _REACH[0]) & (distance < _REACH[1])) | is_nearest)
    pairs, is_nearest = pairs.where(is_candidate), is_nearest[is_candidate]
    counts = np.bincount(pairs.smile, minlength=smiles)
    place = np.arange(len(pairs.smile)) - (counts.cumsum() - counts)[pairs.smile]
    slot = _SPREAD_OUT * pairs.smile + place * _SPREAD_OUT // counts[pairs.smile]
    return pairs.where((np.diff(slot, prepend=-1) != 0) | is_nearest)


class AmericanParity:
    """As `EuropeanParity`. Newton's method starts from that one's forwards."""

    def __init__(self, european: EuropeanParity, stated: Stated) -> None:
        self.stated, self.count = stated, len(stated.spot)
        self.rate = np.nan_to_num(first_known(stated.given_rate, stated.rate), nan=START_RATE)
        self.forward = european.forwards(self.rate)
        self.pairs = spread_out(european.all_pairs, self.forward, self._spot(self.forward))
        if (
            stated.cash.amounts.size
        ):  # calls that will be exercised before a dividend hide it from parity
            self.forward = first_known(stated.carried(self.rate) + 0 * self.forward, self.forward)
        self._own_rates = np.nan * self.rate, np.nan * self.rate

    def _spot(self, forward: Array) -> Array:
        """A future moves with its forward, and a share's spot stays."""
        return (
            forward if self.stated.on_futures else self.stated.implied_spot(self.forward, self.rate)
        )

    def _legs(self, rate: Array, forward: Array) -> tuple[Contracts, Contracts, Mask]:
        """Each pair's leg that is out of the money, its other leg, and whether the first is the call."""
        pairs, stated = self.pairs, self.stated
        carry = {"rate": rate, "forward": forward, "start": stated.start}
        carry["spot"] = self._spot(forward)
        carry = {name: values[pairs.smile] for name, values in carry.items()}
        is_call = pairs.gap < 0
        outer, inner = (
            contracts(stated.rows, pairs.put_row + step, carry, stated.cash)
            for step in (is_call, ~is_call)
        )
        return outer, inner, is_call

    def _model_gaps(self, rate: Array, forward: Array) -> Array:
        """Call - put, if both have the vol of the one that is out of the money."""
        outer, inner, is_call = self._legs(rate, forward)
        quoted = self.pairs.put + self.pairs.gap * is_call
        return np.where(is_call, 1, -1) * (quoted - inner.prices(outer.vols(quoted)))

    def _linearised(self) -> tuple[Array, Array, Pairs]:
        """The model's gaps, their slopes by the forward, and the pairs with the doubt that fits them."""
        pairs, step = self.pairs, _FORWARD_STEP * self.forward
        gaps = self._model_gaps(self.rate, self.forward)
        slopes = (self._model_gaps(self.rate, self.forward + step) - gaps) / step[pairs.smile]
        discount = np.exp(-self.rate * self.stated.expiries.years)[pairs.smile]
        premium = np.abs(gaps - discount * (self.forward[pairs.smile] - pairs.strike))
        slopes = np.where(slopes > _LEAST_SLOPE * discount, slopes, np.nan)
        return (
            gaps,
            slopes,
            pairs._replace(width=np.hypot(pairs.width, 2 * _MODEL_ERROR * premium) / slopes),
        )

    def _move_forwards(self, pairs: Pairs, moves: Array) -> Array:
        """Returns them, with NaN where no pair says anything."""
        implied = self.forward[pairs.smile]
        implied = (implied + moves).clip(implied / _LONGEST_MOVE, implied * _LONGEST_MOVE)
        found = parity.middle(pairs, implied, self.count)
        self.forward = first_known(found, self.forward)
        return found

    def forwards(self, rate: Array) -> Array:
        """One step from the present forwards."""
        self.rate = np.nan_to_num(rate, nan=START_RATE)
        gaps, slopes, pairs = self._linearised()
        return self._move_forwards(pairs, (pairs.gap - gaps) / slopes)

    def step_rates(self, curves: Callable[[Array, Array], Array]) -> None:
        """One step for rates and forwards. `curves` makes the rates from each expiry's own, and its error.

        A change of the rate moves each pair's forward in its own way, and that is how they tell it.
        """
        gaps, slopes, pairs = self._linearised()
        by_rate = (
            (self._model_gaps(self.rate + _RATE_STEP, self.forward) - gaps) / _RATE_STEP / slopes
        )
        moves = (pairs.gap - gaps) / slopes
        step, error = parity.robust_slopes(pairs.smile, by_rate, moves, pairs.width, self.count)
        self._own_rates = self.rate + step, _FEW_PAIRS * error
        rate = first_known(curves(*self._own_rates), self.rate)
        self._move_forwards(pairs, moves - by_rate * (rate - self.rate)[pairs.smile])
        self.rate = rate

    def rates(self) -> tuple[Array, Array]:
        return self._own_rates

    def misses(self) -> Array:
        return np.abs(self.pairs.gap - self._model_gaps(self.rate, self.forward))

    def moves_vols_past_spreads(self, change: float) -> bool:
        """Whether that change of the rate, with the forward that goes with it, does so for many."""
        rate, forward = self.rate, self.forward
        outer, _, is_call = self._legs(rate, forward)
        vols = outer.vols(quoted := self.pairs.put + self.pairs.gap * is_call)
        self.forwards(rate + change)
        moved = self._legs(self.rate, self.forward)[0].prices(vols)
        self.rate, self.forward = rate, forward
        spreads = self.stated.rows["ask"] - self.stated.rows["bid"]
        excess = np.abs(moved - quoted) - spreads[self.pairs.put_row + is_call]
        return bool(np.mean(excess > 0) > _MANY)
