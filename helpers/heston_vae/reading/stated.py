"""What the user and the file state of the carry, with one value for each expiry."""

import numpy as np

from heston_vae.core import checks
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.reading import markets
from heston_vae.reading.arguments import Reading, ask
from heston_vae.reading.markets import Market
from heston_vae.reading.rows import Expiries, Rows, first_known, typical

IMMATERIAL = 0.002  # in the log of a forward or a discount factor
_FUTURES_DIFFER = 0.005  # an underlying price that varies more by expiry is each expiry's own
# How far the first forward may be from the spot: a late stamp or a dividend, and a year's carry.
_SPOT_GAP, _FUTURES_GAP, _CARRY_GAP = 0.05, 0.7, 0.5
_QUOTED_IN_HUNDREDTHS = 20  # a spot above this, such as the yen's, has points of 0.01
_UNNOTICED_YIELD, _LATE_GAP = (
    0.03,
    0.004,
)  # a gap between these two is the lateness of a stated spot
_NEAR_DAYS = 10  # an expiry this near knows the spot at the moment of the quotes


class Stated:
    """`start` is each snapshot's time on the clock of the `cash` dividends."""

    def __init__(self, rows: Rows, market: Market, reading: Reading) -> None:
        self.rows, self.market, self.cash, self.reading = rows, market, rows.cash, reading
        self.expiries = expiries = Expiries(rows)
        self.start = np.nan_to_num(expiries.smiles.any_one(rows["day"])) / DAYS_PER_YEAR
        self.given_forward, self.given_rate, self.given_dividend = (
            curve and curve.at(expiries.days)
            for curve in map(reading.curve, ("forward", "rate", "dividend"))
        )
        self.dividend = first_known(self.given_dividend, expiries.of("dividend"))
        # A share may pay nothing, but a currency always has a rate.
        self.payout = (
            self.dividend if markets.is_pair(market.underlying) else np.nan_to_num(self.dividend)
        )
        by_discount = -np.log(expiries.positive("discount")) / expiries.years
        self.rate = first_known(by_discount, expiries.of("rate"))

        spot, self.forward, price = map(expiries.positive, ("spot", "forward", "underlying_price"))
        variation = typical(expiries.greatest(price) / expiries.least(price) - 1)
        self.on_futures = market.on_futures or (
            variation > _FUTURES_DIFFER and not reading.said("underlying")
        )
        is_the_vix_itself = market.is_us and variation == 0
        if np.isfinite(price).any() and self.on_futures and not is_the_vix_itself:
            self.forward = first_known(self.forward, price)
            reading.note("The underlying price is each expiry's forward.")
        else:
            spot = first_known(spot, price)
        self.spot = np.full(len(spot), reading.spot) if reading.spot else expiries.usual(spot)
        if (expiries.of("forward") < 0).any():
            raise ask(
                "some forwards are negative. If they are points", "columns={'forward_points': ...}"
            )
        pip = np.where(self.spot > _QUOTED_IN_HUNDREDTHS, 1e-2, 1e-4)
        self.forward = first_known(self.forward, self.spot + pip * expiries.of("forward_points"))

    def carried(self, rate: Array) -> Array:
        """The forward that the spot and the stated dividends give."""
        carry, years = rate - self.payout, self.expiries.years
        escrowed = self.spot - self.cash.present_value(years, carry, self.start)
        checks.require("the spot less the cash_dividends", escrowed, ~(escrowed <= 0), "positive")
        return escrowed * np.exp(carry * years)

    def spot_from(self, forward: Array, rate: Array) -> Array:
        """The first forward, carried back."""
        carry, years = rate - np.nan_to_num(self.payout), self.expiries.years
        return self.expiries.first(
            forward * np.exp(-carry * years) + self.cash.present_value(years, carry, self.start)
        )

    def implied_spot(self, forward: Array, rate: Array) -> Array:
        """A stated spot a few minutes old would look like a huge yield over the first days."""
        implied, days = (
            self.spot_from(forward, rate),
            self.expiries.first(self.expiries.days + 0 * forward),
        )
        gap = np.abs(np.log(implied / self.spot))
        is_late = (
            (days <= _NEAR_DAYS)
            & (gap > _UNNOTICED_YIELD * days / DAYS_PER_YEAR)
            & (gap < _LATE_GAP)
        )
        return np.where(is_late | np.isnan(self.spot), implied, self.spot)

    def choose(self, what: str, choices: dict[str, Array | None]) -> Array:
        """Expiry by expiry, the first choice that is known."""
        found, used = np.full(len(self.spot), np.nan), []
        for origin, values in choices.items():
            if values is not None and np.isfinite(values[np.isnan(found)]).any():
                found = first_known(found, values)
                used.append(origin)
        if used:
            self.reading.note(f"{what} come from {', and else from '.join(used)}.")
        return found

    def check_spot(self, by_parity: Array) -> None:
        expiries, reading = self.expiries, self.reading
        forward = first_known(by_parity, self.forward)
        first, years = expiries.first(forward), expiries.first(expiries.years + 0 * forward)
        gap = np.abs(np.log(first / self.spot))
        is_off = gap > (_FUTURES_GAP if self.on_futures else _SPOT_GAP) + _CARRY_GAP * years
        if (
            is_off.sum() > np.isfinite(gap).sum() / 2
            and reading.forward is None
            and reading.cash_dividends is None
        ):
            doubt = f"the spot is {self.spot[is_off][0]:g}, but the first forward is {first[is_off][0]:g}"
            answers = ["spot=None" if reading.spot else "columns={'spot': None}", "the right spot="]
            raise ask(doubt, *answers, *["columns={'forward': None}"] * ("forward" in self.rows))

    def compare_forwards(self, by_parity: Array) -> None:
        expiries, reading = self.expiries, self.reading
        gap = np.nan_to_num(first_known(self.given_forward, self.forward) / by_parity - 1)
        if abs(gap[worst := np.argmax(np.abs(gap))]) > IMMATERIAL:
            days = expiries.days[worst]
            reading.note(
                f"The stated forward is {gap[worst]:+.1%} from parity's at {days:.4g} days."
            )

    def write(self, forward: Array, rate: Array) -> None:
        """Gives the rows their carry, and what of it was stated."""
        years, stated_forward = self.expiries.years, first_known(self.given_forward, self.forward)
        found = {
            "forward": forward,
            "rate": rate,
            "discount": np.exp(-rate * years),
            "growth": np.exp((rate - self.payout) * years),
            "spot": first_known(self.spot, self.spot_from(forward, rate)),
            "dividend": first_known(
                self.dividend, np.log(self.spot / stated_forward) / years + rate
            ),
        }
        if not self.on_futures:
            found["implied_spot"] = self.implied_spot(forward, np.nan_to_num(rate))
        stated = {"stated_spot": self.spot, "stated_forward": stated_forward}
        found |= {name: values for name, values in stated.items() if np.isfinite(values).any()}
        self.rows.update({name: values[self.rows["smile"]] for name, values in found.items()})
        self.rows.cash = self.cash
