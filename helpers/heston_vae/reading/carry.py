"""Each expiry's forward and discount factor: the user's, else parity's, else the file's."""

import numpy as np

from heston_vae.core.checks import Array
from heston_vae.reading import exercise, parity, rates
from heston_vae.reading.arguments import ask
from heston_vae.reading.parity import EuropeanParity
from heston_vae.reading.rows import first_known
from heston_vae.reading.stated import IMMATERIAL, Stated

_USUAL_RATE = 0.05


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


def _forwards(stated: Stated, rate: Array, by_parity: Array) -> Array:
    reading, own = stated.reading, first_known(by_parity, stated.forward)
    carried, growth = stated.carried(rate), np.exp((rate - stated.payout) * stated.expiries.years)
    pays = np.isfinite(stated.dividend).any() or stated.cash.amounts.size
    from_spot = (
        "the spot, the rate and the dividends"
        if pays
        else "the spot and the rate, with no dividend"
    )
    choices = {
        "forward=": stated.given_forward,
        "the spot, the rate and dividend=": None if reading.dividend is None else carried,
        "put-call parity": by_parity,
        "the file": stated.forward,
        "the expiries beside them": _from_neighbours(
            own, stated, np.nan * growth if reading.rate is None else growth
        ),
        from_spot: np.where(np.isnan(stated.expiries.usual(own)), carried, np.nan),
    }
    return stated.choose("Forwards", choices)


def add_forwards(stated: Stated, is_priced: bool) -> None:
    """NaN where nothing gives one. If vols come from prices, they cannot do without."""
    rows, years = stated.rows, stated.expiries.years
    european = EuropeanParity(parity.pairs_in(rows), years)
    stated.check_spot(european.forwards(0 * years))
    pairs = exercise.settle(european, stated) if "bid" in rows else european
    by_carry = np.log(first_known(stated.given_forward, stated.forward) / stated.spot) / years
    choices = {
        "rate=": stated.given_rate,
        "put-call parity": rates.implied(pairs, stated) if stated.given_rate is None else None,
        "the file": stated.rate,
        "the forward, the spot and the dividend": by_carry + stated.dividend,
    }
    rate = stated.choose("Rates", choices)
    by_parity = pairs.forwards(rate)
    stated.compare_forwards(by_parity)
    forward = _forwards(stated, rate, by_parity)

    needs_rate = np.isnan(rate) & (np.isnan(forward) | (_USUAL_RATE * years > IMMATERIAL))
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


def from_coin(stated: Stated) -> None:
    """As `add_forwards`, for prices in coin, which become prices in the strikes' currency.

    In coin, call - put = 1 - strike / forward.
    """
    rows, years = stated.rows, stated.expiries.years
    pairs = parity.pairs_in(rows).nearest(len(years))
    by_parity = parity.middle(pairs, pairs.strike / (1 - pairs.gap), len(years))
    stated.check_spot(by_parity)
    stated.compare_forwards(by_parity)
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
    stated.reading.note(
        "Prices are in coin, as fractions of the forward; the coin earns no interest."
    )
