"""Each expiry's forward and discount factor: the user's, else parity's, else the file's."""

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.reading import markets, parity, rates
from heston_vae.reading.arguments import Reading, ask
from heston_vae.reading.markets import Market
from heston_vae.reading.rows import Expiries, Rows, first_known, typical

_FUTURES_DIFFER = 0.005  # an underlying price that varies more by expiry is each expiry's own
# How far the first forward may be from the spot: a late stamp or a dividend, and a year's carry.
_SPOT_GAP, _FUTURES_GAP, _CARRY_GAP = 0.05, 0.7, 0.5
_QUOTED_IN_HUNDREDTHS = 20  # a spot above this, such as the yen's, has points of 0.01


class Stated:
    """What the user and the file state, with one value for each expiry."""

    def __init__(self, rows: Rows, market: Market, reading: Reading) -> None:
        self.rows, self.market, self.reading = rows, market, reading
        self.expiries = expiries = Expiries(rows)
        self.given_forward, self.given_rate, self.given_dividend = (
            reading.curve(name, expiries.days) for name in ("forward", "rate", "dividend")
        )
        self.dividend = first_known(self.given_dividend, expiries.of("dividend"))
        self.rate = first_known(
            -np.log(expiries.positive("discount")) / expiries.years, expiries.of("rate")
        )

        spot, self.forward, price = map(expiries.positive, ("spot", "forward", "underlying_price"))
        variation = typical(-expiries.least(-price) / expiries.least(price) - 1)
        is_futures = market.on_futures and not (market.is_us and variation == 0)  # the VIX itself
        if np.isfinite(price).any() and (is_futures or variation > _FUTURES_DIFFER):
            self.forward = first_known(self.forward, price)
            reading.note("The underlying price is each expiry's forward.")
        else:
            spot = first_known(spot, price)
        self.spot = np.full(len(spot), reading.spot) if reading.spot else expiries.usual(spot)
        if (expiries.of("forward") < 0).any():
            answer = "columns={'forward_points': ...}"
            raise ask("some forwards are negative. If they are points", answer)
        pip = np.where(self.spot > _QUOTED_IN_HUNDREDTHS, 1e-2, 1e-4)
        self.forward = first_known(self.forward, self.spot + pip * expiries.of("forward_points"))
        # A share may pay nothing, but a currency always has a rate.
        self.payout = (
            self.dividend if markets.is_pair(market.underlying) else np.nan_to_num(self.dividend)
        )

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

    def check_against(self, by_parity: Array) -> None:
        expiries, reading = self.expiries, self.reading
        forward = first_known(by_parity, self.forward)
        first, years = expiries.first(forward), expiries.first(expiries.years + 0 * forward)
        gap = np.abs(np.log(first / self.spot))
        is_off = gap > (_FUTURES_GAP if self.market.on_futures else _SPOT_GAP) + _CARRY_GAP * years
        if is_off.sum() > np.isfinite(gap).sum() / 2 and reading.forward is None:
            doubt = f"the spot is {self.spot[is_off][0]:g}, but the first forward is {first[is_off][0]:g}"
            answers = ["spot=None" if reading.spot else "columns={'spot': None}", "the right spot="]
            raise ask(doubt, *answers, *["columns={'forward': None}"] * ("forward" in self.rows))
        gap = np.nan_to_num(first_known(self.given_forward, self.forward) / by_parity - 1)
        if abs(gap[worst := np.argmax(np.abs(gap))]) > rates.IMMATERIAL:
            days = expiries.days[worst]
            reading.note(
                f"The stated forward is {gap[worst]:+.1%} from parity's at {days:.4g} days."
            )

    def write(self, forward: Array, rate: Array) -> None:
        """Gives the rows their `forward`, `discount`, `spot` and `dividend`, and what was stated."""
        years, smile = self.expiries.years, self.rows["smile"]
        discount, stated_forward = (
            np.exp(-rate * years),
            first_known(self.given_forward, self.forward),
        )
        growth = np.exp(-self.payout * years) / discount
        found = {
            "forward": forward,
            "discount": discount,
            "growth": growth,
            "spot": first_known(
                self.spot, self.expiries.first(forward / first_known(growth, 1 / discount))
            ),
            "dividend": first_known(
                self.dividend, np.log(self.spot / stated_forward) / years + rate
            ),
        }
        stated = {"stated_spot": self.spot, "stated_forward": stated_forward}
        found |= {name: values for name, values in stated.items() if np.isfinite(values).any()}
        self.rows.update({name: values[smile] for name, values in found.items()})


def _from_neighbours(forward: Array, stated: Stated, growth: Array) -> Array:
    """For expiries without a forward: log-linear between those with one.

    Past the last, a known `growth` carries it on. Otherwise its own does, for as long again.
    """
    found = np.full(len(forward), np.nan)
    for span in stated.expiries.spans if np.isnan(forward).any() else []:
        known, days = np.isfinite(forward[span]), stated.expiries.days[span]
        if known.any():
            own = forward[span][known]
            nodes, logs = np.append(0, days[known]), np.log(np.append(stated.spot[span][0], own))
            logs[0] = logs[1] if np.isnan(logs[0]) else logs[0]
            beyond = np.maximum(days / nodes[-1] - 1, 0)
            curve = np.exp(np.interp(days, nodes, logs) + beyond * (logs[-1] - logs[0]))
            carried = np.where(beyond > 0, own[-1] * growth[span] / growth[span][known][-1], np.nan)
            found[span] = first_known(carried, np.where(beyond <= 1, curve, np.nan))
    return found


def add_forwards(rows: Rows, is_priced: bool, market: Market, reading: Reading) -> None:
    """NaN where nothing gives one. If vols come from prices, they cannot do without."""
    stated = Stated(rows, market, reading)
    expiries, years = stated.expiries, stated.expiries.years
    pairs = parity.pairs_in(rows).nearest(len(years))
    implied = (
        None if reading.rate is not None else rates.implied(expiries, pairs, stated.rate, reading)
    )
    by_carry = np.log(first_known(stated.given_forward, stated.forward) / stated.spot) / years
    choices = {
        "rate=": stated.given_rate,
        "put-call parity": implied,
        "the file": stated.rate,
        "the forward, the spot and the dividend": by_carry + stated.dividend,
    }
    rate = stated.choose("Rates", choices)

    each_pair = pairs.strike + pairs.gap * np.exp(np.nan_to_num(rate) * years)[pairs.smile]
    by_parity = parity.middle(pairs, each_pair, len(years))
    stated.check_against(by_parity)
    own = first_known(by_parity, stated.forward)
    growth = np.exp((rate - stated.payout) * years)
    given_growth = np.nan * growth if reading.rate is None else growth
    from_spot = "the spot and the rate" + (
        ", with no dividend" if np.isnan(stated.dividend).all() else ""
    )
    choices = {
        "forward=": stated.given_forward,
        "the spot, the rate and dividend=": None
        if reading.dividend is None
        else stated.spot * growth,
        "put-call parity": by_parity,
        "the file": stated.forward,
        "the expiries beside them": _from_neighbours(own, stated, given_growth),
        from_spot: np.where(np.isnan(expiries.usual(own)), stated.spot * growth, np.nan),
    }
    forward = stated.choose("Forwards", choices)

    needs_rate = np.isnan(rate) & (
        np.isnan(forward) | (rates.USUAL_RATE * years > rates.IMMATERIAL)
    )
    if is_priced and np.isnan(first_known(forward, stated.spot)).all():
        doubt = "the table has prices, but no pairs of calls and puts to give a forward"
        raise ask(doubt, "spot= and rate=", "forward= and rate=")
    if is_priced and needs_rate.any() and np.isnan(rate).mean() > 0.5:
        doubt = (
            "the vols depend on the interest rate, and too few calls and puts are paired to give it"
        )
        raise ask(doubt, "rate=, with dividend= if there is one")
    stated.write(forward, rate)
    if is_priced:
        rows.drop("no forward", needs_rate[rows["smile"]])


def from_coin(rows: Rows, market: Market, reading: Reading) -> None:
    """As `add_forwards`, for prices in coin, which become prices in the strikes' currency.

    In coin, call - put = 1 - strike / forward.
    """
    stated = Stated(rows, market._replace(on_futures=True), reading)
    years = stated.expiries.years
    pairs = parity.pairs_in(rows).nearest(len(years))
    by_parity = parity.middle(pairs, pairs.strike / (1 - pairs.gap), len(years))
    stated.check_against(by_parity)
    choices = {
        "forward=": stated.given_forward,
        "the file": stated.forward,
        "put-call parity": by_parity,
    }
    forward = stated.choose("Forwards", choices)
    if np.isnan(forward).all():
        raise ask("prices in coin need a forward for each expiry", "forward=")
    rate = first_known(stated.given_rate, np.log(forward / stated.spot) / years, 0 * years)
    stated.write(forward, rate)
    coin = rows["forward"] * rows["discount"]
    rows["bid"], rows["ask"] = rows["bid"] * coin, rows["ask"] * coin
    reading.note("Prices are in coin, as fractions of the forward; the coin earns no interest.")
