"""Vols that are quoted by delta, as FX options are, and the strikes that they stand for."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri

from heston_vae.core.checks import Array, Mask
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.reading import cells, markets
from heston_vae.reading.arguments import UNITS, Reading, ask
from heston_vae.reading.labels import ATM, BUTTERFLY, CALL, PUT, RISK_REVERSAL
from heston_vae.reading.layouts import Stack
from heston_vae.reading.rows import Rows, first_known, ranks

_G10 = {"USD", "EUR", "GBP", "AUD", "NZD", "CAD", "CHF", "NOK", "SEK", "DKK", "JPY", "XAU", "XAG"}
_SPOT_DELTA_DAYS = 370  # up to the one-year tenor, which may fall a few days late
_NEWTON_STEPS = 30


def wings_from_structures(rows: Rows, reading: Reading) -> None:
    """A risk reversal's row becomes its call's, and the butterfly's its put's."""
    kind = rows["kind"]
    if not (kind >= RISK_REVERSAL).any():
        return
    smiles, wings = rows.by("smile"), rows.but(wing=ranks(rows["smile"], rows["delta"])).by("wing")

    def parts(values: Array) -> tuple[Array, Array, Array]:
        """Each row's at-the-money vol, butterfly and half of its risk reversal."""
        at_the_money = smiles.any_one(np.where(kind == ATM, values, np.nan))[smiles.codes]
        fly, reversal = (
            wings.any_one(np.where(kind == one, values, np.nan))[wings.codes]
            for one in (BUTTERFLY, RISK_REVERSAL)
        )
        return at_the_money, fly, reversal / 2

    at_the_money, fly, skew = parts(rows["vol"])
    is_wing = kind >= RISK_REVERSAL
    wing = at_the_money + fly + np.where(kind == RISK_REVERSAL, skew, -skew)
    if np.isnan(wing[is_wing]).all():
        raise ValueError("each risk reversal must have its butterfly and an at-the-money vol")
    rows["vol"] = np.where(is_wing, wing, rows["vol"])
    if "bid_vol" in rows:  # the three quotes' errors are taken to be independent
        spread = np.linalg.norm(np.nan_to_num(parts(rows["ask_vol"] - rows["bid_vol"])), axis=0)
        rows["bid_vol"] = np.where(is_wing, wing - spread / 2, rows["bid_vol"])
        rows["ask_vol"] = np.where(is_wing, wing + spread / 2, rows["ask_vol"])
    rows["kind"] = np.select([kind == RISK_REVERSAL, kind == BUTTERFLY], [CALL, PUT], kind)
    rows["from_structures"] = is_wing
    reading.note(
        "A wing's vol is the at-the-money vol plus the butterfly, plus (call) or minus (put) half the "
        "risk reversal. Butterflies are taken as smile strangles, not brokers'."
    )


def _is_call(rows: Rows, stack: Stack, reading: Reading) -> Array:
    kind, delta = rows["kind"], rows["delta"]
    marked = np.select([kind == PUT, delta < 0, (kind == CALL) | (kind == ATM)], [0, 0, 1], np.nan)
    marked = first_known(marked, rows["call"])
    if not np.isnan(marked).any():
        return marked == 1
    if (np.isnan(marked) <= np.isin(delta, (0.5, 50))).all():
        return marked != 0
    named = [
        side
        for side in ("call", "put")
        if stack.mentions(rf"{side}s? ?delta|deltas? ?(of )?{side}")
    ]
    evidence = "call" if (delta < 0).any() else named[0] if len(named) == 1 else None
    whose = reading.settle("delta", evidence, "the deltas could be those of calls or of puts")
    reading.note(f"Deltas without a mark are those of {whose}s.")
    return np.where(np.isnan(marked), whose == "call", marked == 1)


class Convention(NamedTuple):
    by_spot: Mask  # of each row; the others are by forward
    with_premium: bool
    is_stated: bool  # and not only usual for the pair


def _convention(rows: Rows, underlying: str, stack: Stack, reading: Reading) -> Convention:
    says_spot = stack.mentions("spot ?delta|deltas? spot")
    says_forward = stack.mentions("(forward|fwd) ?delta|deltas? (forward|fwd)")
    without = stack.mentions(r"(un|not |non ?)adjusted|(without|excl\w*|no) prem|premium excl")
    with_premium = not without and stack.mentions(r"premium (adj|incl)|(with|incl\w*) prem")
    if markets.is_pair(underlying) and not reading.said("delta_convention"):
        base, quoted = underlying[:3], underlying[3:]
        paid_in_base = cells.CURRENCIES.index(base) < cells.CURRENCIES.index(quoted)
        with_premium |= paid_in_base and not without
        if says_spot == says_forward:
            is_major = {base, quoted} <= _G10
            reading.note(
                f"Deltas follow the convention for {underlying}: {'spot up to a year, then ' * is_major}"
                f"forward, {'with' if with_premium else 'without'} the premium."
            )
            return Convention((rows["days"] <= _SPOT_DELTA_DAYS) & is_major, with_premium, False)

    convention = reading.said("delta_convention")
    is_like_fx = "from_structures" in rows or (np.abs(rows["dividend"]) > 1e-6).any()
    if not convention and is_like_fx and says_spot == says_forward:
        answers = (f"units={ {'delta_convention': one} }" for one in UNITS["delta_convention"])
        doubt = "deltas could be by spot or by forward, and with or without the premium"
        raise ask(doubt, "underlying='EURUSD', with your pair, for its usual ones", *answers)
    if convention:
        says_spot, with_premium = convention.startswith("spot"), convention.endswith("premium")
    by, premium = "spot" if says_spot else "forward", "with" if with_premium else "without"
    reading.note(f"Deltas are {by} deltas, {premium} the premium.")
    return Convention(np.full(rows.size, says_spot), with_premium, True)


def _d2_with_premium(size: Array, sign: Array, total_vol: Array) -> Array:
    """NaN if no call has such a delta. Its log is concave in d2, so Newton's steps converge."""
    d2 = sign * ndtri(np.minimum(size, 0.99)) - total_vol
    with np.errstate(all="ignore"):
        for _ in range(_NEWTON_STEPS):
            log_chance = log_ndtr(sign * d2)
            miss = log_chance - total_vol * (d2 + total_vol / 2) - np.log(size)
            hazard = np.exp(-(d2**2) / 2 - log_chance) / np.sqrt(2 * np.pi)
            d2 = d2 - miss / (sign * hazard - total_vol)
    return np.where(np.abs(miss) < 1e-9, d2, np.nan)


def log_moneyness(rows: Rows, underlying: str, stack: Stack, reading: Reading) -> Array:
    """With φ = ±1 for a call or a put, a forward delta is φ N(φ d1), or φ e^k N(φ d2) with the premium.

    A spot delta is that times the foreign discount factor.
    """
    sign = np.where(_is_call(rows, stack, reading), 1.0, -1.0)
    by_spot, with_premium, is_stated = _convention(rows, underlying, stack, reading)
    in_percent = (rows["delta%"] == 1) | (np.nanmax(np.abs(rows["delta"]), initial=0) > 1)
    size, years = np.abs(rows["delta"]) / np.where(in_percent, 100, 1), rows["days"] / DAYS_PER_YEAR
    foreign_discount = np.exp(-rows["dividend"] * years)
    if np.isnan(foreign_discount[by_spot]).any():
        if is_stated:
            raise ask("spot deltas need the foreign rate, or the dividend yield", "dividend=")
        reading.note(
            "The foreign rate is not known, so spot deltas are placed as if it were 0: pass dividend=."
        )
    size = size / np.where(by_spot, np.nan_to_num(foreign_discount, nan=1), 1)

    total_vol = rows["vol"] * np.sqrt(years)
    d2 = _d2_with_premium(size, sign, total_vol) if with_premium else sign * ndtri(size) - total_vol
    k = -total_vol * (d2 + total_vol / 2)
    if not (rows["kind"] == ATM).any():
        return k
    named = "forward" if stack.mentions("atmf|atm (forward|fwd)") else "delta neutral"
    at_the_money = reading.said("atm") or named
    reading.note(f"At the money is the {at_the_money} strike.")
    neutral = total_vol**2 / (-2 if with_premium else 2)
    return np.where(rows["kind"] == ATM, 0.0 if at_the_money == "forward" else neutral, k)
