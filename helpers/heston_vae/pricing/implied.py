"""`implied_vol`, for European and American options."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from heston_vae.core import checks
from heston_vae.core.dividends import CashDividends
from heston_vae.core.grid import DAYS_PER_YEAR
from heston_vae.core.implied import contract_terms, european_vols, is_american, one_vol
from heston_vae.pricing import american


def implied_vol(
    price: ArrayLike,
    strike: ArrayLike,
    years: ArrayLike,
    spot: ArrayLike = 1.0,
    rate: ArrayLike = 0.0,
    dividend: ArrayLike = 0.0,
    call: ArrayLike = True,
    *,
    exercise: str = "european",
    cash_dividends: Mapping[float, float] | None = None,
    explain: bool = False,
) -> Any:
    """The Black-Scholes vol of option prices, NaN where none exists.

    Arguments broadcast; rates are continuously compounded, and `years` may be timedeltas. `exercise`
    may be "american". `cash_dividends` maps years to amounts, which are escrowed, so the vol is the
    forward's. With `explain`, returns the vols and, for each, why it is NaN ("" where it is not).

    >>> round(implied_vol(10.0, strike=100, years=1, spot=100), 6)
    0.251323
    >>> implied_vol([9, 101], 90, 1, spot=100, explain=True)[1].tolist()
    ['price is below the intrinsic value', 'price is at or above its upper bound']
    >>> round(float(implied_vol(6.0904, 100, 1, 100, rate=0.05, call=False, exercise="american")), 4)
    0.2
    """
    values: tuple[Any, ...] = (price, strike, years, spot, rate, dividend)
    # One valid European option skips NumPy, whose checks would cost ten times the inversion.
    if (
        not explain
        and exercise == "european"
        and cash_dividends is None
        and isinstance(call, bool | np.bool_)
        and all(isinstance(value, (float, int)) for value in values)
        and min(values[1:4]) > 0
        and math.isfinite(sum(values[1:]))
    ):
        return one_vol(*map(float, values), call)

    cash = CashDividends.checked(
        cash_dividends,
        lambda times: checks.duration("the years in cash_dividends", times, DAYS_PER_YEAR),
    )
    terms = {
        "price": checks.numbers("price", price),
        **contract_terms(strike, years, spot, rate, dividend, call),
    }
    shape = checks.common_shape(**terms)
    flat = {name: np.broadcast_to(term, shape).reshape(-1) for name, term in terms.items()}
    prices = flat.pop("price")
    options = american.Options(**flat, start=np.broadcast_to(0.0, prices.shape))
    if cash.amounts.size:
        flat["spot"] = options.escrowed(cash)
        checks.positive("the spot less the cash_dividends", flat["spot"])
    if is_american(exercise):
        vols, reasons = american.vols(prices, options, cash)
    else:
        vols, reasons = european_vols(prices, *flat.values())
    result = vols.reshape(shape)[()]
    return (result, american.REASONS[reasons].reshape(shape)[()]) if explain else result
