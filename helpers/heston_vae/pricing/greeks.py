"""Black-Scholes Greeks at given vols. Early exercise adds those of its premium, by differences."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from heston_vae.core import black
from heston_vae.core.checks import Array
from heston_vae.core.dividends import CashDividends
from heston_vae.pricing import american
from heston_vae.pricing.american import Options

_VOL_STEP = 0.01  # of the vol; a smaller one would show the lattice's noise
_ROUNDING = 1e-12  # of the strike


class Greeks(NamedTuple):
    """By the spot, per unit of vol, and per year."""

    price: Array
    delta: Array
    gamma: Array
    vega: Array
    theta: Array


def _with_theta(
    vols: Array, options: Options, escrowed: Array, price: Array, *slopes: Array
) -> Greeks:
    """From the pricing equation, which holds wherever the option is not exercised."""
    delta, gamma, vega = slopes
    drift = (options.rate - options.dividend) * options.spot * delta
    theta = options.rate * price - drift - 0.5 * (vols * escrowed) ** 2 * gamma
    return Greeks(price, delta, gamma, vega, theta)


def european(vols: Array, options: Options, cash: CashDividends) -> Greeks:
    escrowed, years = options.escrowed(cash), options.years
    sign, total_vol = np.where(options.call, 1, -1), vols * np.sqrt(years)
    log_forward = np.log(escrowed / options.strike) + (options.rate - options.dividend) * years
    d1 = log_forward / total_vol + total_vol / 2
    shares = np.exp(-options.dividend * years)
    density = shares * np.exp(-0.5 * d1**2 - black.LOG_SQRT_2PI)
    delta, gamma = sign * shares * ndtr(sign * d1), density / (escrowed * total_vol)
    price, vega = american.european_prices(vols, options, cash), escrowed * density * np.sqrt(years)
    return _with_theta(vols, options, escrowed, price, delta, gamma, vega)


def with_early_exercise(vols: Array, options: Options, cash: CashDividends) -> Greeks:
    held, escrowed = european(vols, options, cash), options.escrowed(cash)
    price, step, *neighbours = american.prices_around(vols, options, cash)

    def premium(prices: Array, vols: Array, log_move: Array | float = 0.0) -> Array:
        moved = options._replace(spot=options.spot + escrowed * np.expm1(log_move))
        return np.where(prices > 0, prices - american.european_prices(vols, moved, cash), 0).clip(0)

    below, above = premium(neighbours[0], vols, -step), premium(neighbours[1], vols, step)
    slope = (above - below) / (2 * step)
    bend = (above + below - 2 * (price - held.price)) / step**2
    nudged = vols * (1 - _VOL_STEP), vols * (1 + _VOL_STEP)
    calmer, wilder = (premium(american.prices(one, options, cash), one) for one in nudged)
    delta, gamma = held.delta + slope / escrowed, held.gamma + (bend - slope) / escrowed**2
    vega = held.vega + (wilder - calmer) / (2 * _VOL_STEP * vols)
    greeks = _with_theta(vols, options, escrowed, price, delta, gamma, vega)

    sign, rounding = np.where(options.call, 1.0, -1.0), _ROUNDING * options.strike
    is_exercised = (price > held.price + rounding) & (
        price <= sign * (options.spot - options.strike) + rounding
    )
    return Greeks(*np.where(is_exercised, [price, sign, *np.zeros((3, len(sign)))], greeks))
