"""American options in the Black-Scholes model: prices from vols, and vols from prices."""

import math
from typing import NamedTuple

import numpy as np

from heston_vae.core import black, implied, simd
from heston_vae.core.checks import Array, Indices, Mask
from heston_vae.core.dividends import NO_DIVIDENDS, SAME_TIME, CashDividends
from heston_vae.core.jit import in_chunks, inline, kernel
from heston_vae.pricing import exercise_boundary as boundary
from heston_vae.pricing import lattice, vol_search

REASONS = np.append(
    implied.REASONS, "price is in the exercise region: no more than exercise would pay"
)
_AT_UPPER_BOUND, _EXERCISED = len(REASONS) - 2, len(REASONS) - 1
_NEGLIGIBLE = 1e-10  # of the strike
_SPOT_STEP = 0.005  # of the total vol
_CHUNK = {"boundary": 256, "lattice": 100}  # some milliseconds' work


class Options(NamedTuple):
    """Flat arrays. `start` is each one's today, on the clock of the cash dividends."""

    spot: Array
    strike: Array
    years: Array
    rate: Array
    dividend: Array
    call: Mask
    start: Array

    def where(self, chosen: Mask | Indices | slice) -> "Options":
        return Options(*(column[chosen] for column in self))

    def escrowed(self, cash: CashDividends) -> Array:
        return self.spot - cash.present_value(self.years, self.rate - self.dividend, self.start)


def with_forward(
    spot: Array,
    forward: Array,
    rate: Array,
    strike: Array,
    years: Array,
    call: Mask,
    cash: CashDividends,
    start: Array,
) -> Options:
    """With the yield that leads from the spot to the forward, beside the cash dividends."""
    carry = np.log(forward / spot) / years
    if cash.amounts.size:  # they are discounted at the carry, so it takes Newton's method
        carry = np.log((forward + cash.present_value(years, 0 * rate, start)) / spot) / years
        for _ in range(3):
            paid, nudged = (cash.present_value(years, carry + step, start) for step in (0, 1e-6))
            delivered = forward * np.exp(-carry * years)
            carry = carry + (delivered + paid - spot) / (years * delivered + (paid - nudged) / 1e-6)
    return Options(spot, strike, years, rate, rate - carry, call, start)


@inline
def _european(asset: float, cash: float, total_vol: float, call: bool) -> tuple[float, float]:
    """The price, and its derivative by the total vol, from the present values of both legs."""
    k, bound = math.log(cash / asset), min(asset, cash)
    intrinsic = max(asset - cash if call else cash - asset, 0.0)
    price = intrinsic + bound * math.exp(black.log_share(k, total_vol))
    return price, bound * math.exp(black.log_vega(k, total_vol))


@kernel
def _by_boundary(
    options: Options, vols: Array, prices: Array, floors: Array, for_vols: bool, around: Array
) -> None:
    """Fills in `prices`, and `around` if it has columns; or, `for_vols`, the `vols` that give them."""
    depth, points, equations = boundary.workspace()
    nearby = np.empty(3)
    for n in range(len(vols)):
        spot, strike, call = options.spot[n], options.strike[n], options.call[n]
        r, q = options.rate[n], options.dividend[n]
        if call:  # is a put on the strike, in shares (McDonald and Schroder, 1998)
            spot, strike, r, q = strike, spot, q, r
        years, search = options.years[n], vol_search.start(vols[n])
        put = boundary.Put(math.log(spot / strike), years, r, q)
        asset, cash, solved_for = spot * math.exp(-q * years), strike * math.exp(-r * years), 0.0
        for _ in range(vol_search.MAX_STEPS):
            boundary.solve(put, search.vol, solved_for, depth, points, equations)
            total_vol, solved_for, vega = search.vol * math.sqrt(years), search.vol, 0.0
            step = _SPOT_STEP * total_vol
            for side in range(3 if around.size else 1):  # one boundary serves every spot
                move = (0.0, -step, step)[side] * (-1 if call else 1)
                growth = simd.exp(move)
                moved = boundary.Put(put.log_spot + move, years, r, q)
                premium = boundary.premium(moved, search.vol, depth, points)
                european, vega = _european(asset * growth, cash, total_vol, False)
                held = european + strike * premium if premium >= 0 else 0.0
                nearby[side] = max(held, strike - spot * growth) / (growth if call else 1.0)
            if not for_vols:
                prices[n] = nearby[0]
                if around.size:
                    around[n, 0], around[n, 1], around[n, 2] = step, nearby[1], nearby[2]
                break
            search = vol_search.advance(
                search, nearby[0], prices[n], floors[n], vega * math.sqrt(years)
            )
            if search.is_done:
                break
        vols[n] = search.vol


@kernel
def _by_lattice(
    options: Options,
    vols: Array,
    prices: Array,
    floors: Array,
    for_vols: bool,
    around: Array,
    escrowed: Array,
    dividends: CashDividends,
) -> None:
    work = lattice.workspace(lattice.FINE if dividends.horizon == math.inf else lattice.ROUGH)
    for n in range(len(vols)):
        strike, years, call = options.strike[n], options.years[n], options.call[n]
        r, q, paid = options.rate[n], options.dividend[n], dividends.years - options.start[n]
        first, last = np.sum(paid <= 0), np.sum(paid <= years + SAME_TIME)
        own = np.minimum(paid[first:last], years), dividends.amounts[first:last] / strike
        option = lattice.Option(call, escrowed[n] / strike, years, r, q, own[0], own[1])
        asset, cash = escrowed[n] * math.exp(-q * years), strike * math.exp(-r * years)
        search = vol_search.start(vols[n])
        for _ in range(vol_search.MAX_STEPS):
            european, vega = _european(asset, cash, search.vol * math.sqrt(years), call)
            held, step, below, above = lattice.price(option, search.vol, work)
            price = max(strike * held, european)
            if not for_vols:
                prices[n] = price
                if around.size:
                    around[n, 0], around[n, 1], around[n, 2] = step, strike * below, strike * above
                break
            search = vol_search.advance(
                search, price, prices[n], floors[n], vega * math.sqrt(years)
            )
            if search.is_done:
                break
        vols[n] = search.vol


def _methods(options: Options, escrowed: Array) -> dict[str, Mask]:
    """Options that need neither are never exercised early."""
    gain, loss = np.where(
        options.call, [options.dividend, options.rate], [options.rate, options.dividend]
    )
    matters = np.maximum(gain, gain - loss) * options.years > _NEGLIGIBLE
    has_two_boundaries = matters & (gain < 0)
    by_lattice = ((escrowed < options.spot) | has_two_boundaries) & (options.years > 0)
    return {"lattice": by_lattice, "boundary": matters & ~by_lattice}


def _run(
    options: Options,
    cash: CashDividends,
    vols: Array,
    prices: Array,
    chosen: Mask,
    floors: Array | None = None,
    around: Array | None = None,
) -> None:
    """Given `floors`, it changes the chosen `vols`; and otherwise their `prices`, and those `around`."""
    escrowed, near = options.escrowed(cash), np.empty((len(vols), 0)) if around is None else around
    for method, needed in _methods(options, escrowed).items():
        places = np.flatnonzero(needed & chosen)

        def work(chunk: slice, method: str = method, places: Indices = places) -> None:
            own = places[chunk]
            wanted = (prices if floors is None else floors)[own], floors is not None
            arrays = vols[own], prices[own], *wanted, near[own]
            if method == "boundary":
                _by_boundary(options.where(own), *arrays)
            else:
                _by_lattice(options.where(own), *arrays, escrowed[own], cash)
            vols[own], prices[own], near[own] = *arrays[:2], arrays[-1]

        in_chunks(work, len(places), _CHUNK[method])


def european_prices(vols: Array, options: Options, cash: CashDividends = NO_DIVIDENDS) -> Array:
    asset = options.escrowed(cash) * np.exp(-options.dividend * options.years)
    strike = options.strike * np.exp(-options.rate * options.years)
    log_otm = black.log_otm_price(np.log(strike / asset), vols * np.sqrt(options.years))
    return black.option_price(log_otm, asset, strike, options.call)


def european_vols(
    targets: Array, options: Options, cash: CashDividends = NO_DIVIDENDS
) -> tuple[Array, Indices]:
    spot, rate, dividend = options.escrowed(cash), options.rate, options.dividend
    return implied.european_vols(
        targets, options.strike, options.years, spot, rate, dividend, options.call
    )


def prices(vols: Array, options: Options, cash: CashDividends = NO_DIVIDENDS) -> Array:
    found = european_prices(vols, options, cash)
    _run(options, cash, vols.copy(), found, vols > 0)
    return found


def prices_around(vols: Array, options: Options, cash: CashDividends) -> tuple[Array, ...]:
    """The prices; a step in the log of the escrowed spot; and the prices that much below and above.

    Those two are 0 where early exercise adds nothing.
    """
    found, around = european_prices(vols, options, cash), np.tile([1.0, 0, 0], (len(vols), 1))
    _run(options, cash, vols.copy(), found, vols > 0, around=around)
    return found, *around.T


def _floors(options: Options, escrowed: Array) -> Array:
    """The price without any vol, if exercise is today, at expiry, or when the yield meets the interest."""
    sign, r, q = np.where(options.call, 1, -1), options.rate, options.dividend
    with np.errstate(all="ignore"):
        balanced = np.log(r * options.strike / (q * escrowed)) / (r - q)
    is_in_time = (balanced > 0) & (balanced < options.years) & (escrowed == options.spot)
    balanced = np.where(is_in_time, balanced, options.years)
    later = (
        sign * (escrowed * np.exp(-q * t) - options.strike * np.exp(-r * t))
        for t in (balanced, options.years)
    )
    return np.max([*later, sign * (options.spot - options.strike), 0 * r], axis=0)


def vols(
    targets: Array,
    options: Options,
    cash: CashDividends = NO_DIVIDENDS,
    shares: Array | float = 1.0,
) -> tuple[Array, Indices]:
    """NaN where there is none, and each one's place in REASONS.

    The search starts at `shares` of the European vols.
    """
    escrowed = options.escrowed(cash)
    found, reasons = european_vols(targets, options, cash)
    is_american = np.logical_or(*_methods(options, escrowed).values()) & np.isfinite(targets)
    floors = _floors(options, escrowed)
    bound = np.where(options.call, options.spot, options.strike)
    is_exercised = (floors > 0) & (targets <= floors + _NEGLIGIBLE * options.strike)
    is_too_high = (reasons == _AT_UPPER_BOUND) & (targets >= bound)
    solvable = is_american & ~is_exercised & ~is_too_high & (targets > 0)
    found = np.where(
        solvable, np.nan_to_num(shares * found, nan=1.0), np.where(is_american, np.nan, found)
    )
    _run(options, cash, found, targets.copy(), solvable, floors)

    failed = np.where(targets > (floors + bound) / 2, _AT_UPPER_BOUND, _EXERCISED)
    reasons = np.where(solvable, np.where(np.isnan(found), failed, 0), reasons)
    return found, np.where(is_american & is_exercised, _EXERCISED, reasons)
