"""A synthetic option chain to try things on, from outside the market model's training family."""

import numpy as np
import pandas as pd

from heston_vae.core import black, checks
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR

DATE, SPOT, RATE, DIVIDEND = pd.Timestamp("2026-03-02"), 5000.0, 0.04, 0.015
_DAYS = (4, 11, 18, 46, 74, 109, 200, 291, 473, 655)
_TICK = 0.05


def example_vols(days: Array, log_moneyness: Array) -> Array:
    """The true vols: an index-like SSVI surface (Gatheral and Jacquier, 2014)."""
    years, rho = days / DAYS_PER_YEAR, -0.72
    at_the_money = years * (0.04 + 0.018 * np.expm1(-3 * years) / (3 * years))
    x = 1.05 * log_moneyness / (at_the_money**0.46 * (1 + at_the_money) ** 0.54)
    return np.sqrt(at_the_money / 2 * (1 + rho * x + np.sqrt((x + rho) ** 2 + 1 - rho**2)) / years)


def example_chain(strikes: int = 60, seed: int = 0) -> pd.DataFrame:
    """Synthetic bids and asks in whole ticks, with the flaws of a real download: zero bids, a few
    crossed and repeated rows, and an expiry that has passed."""
    rng = np.random.default_rng(checks.random_seed(seed))
    places = np.linspace(-7, 3, checks.whole("strikes", strikes, 5, 50_000))
    days, place, call = (
        axis.ravel() for axis in np.meshgrid(_DAYS, places, [True, False], indexing="ij")
    )
    years = days / DAYS_PER_YEAR
    strike = (SPOT * np.exp(0.17 * place * np.sqrt(years))).round(0 if strikes <= 500 else 2)
    forward, discount = SPOT * np.exp((RATE - DIVIDEND) * years), np.exp(-RATE * years)
    k = np.log(strike / forward)
    log_otm = black.log_otm_price(k, example_vols(days, k) * np.sqrt(years))
    price = discount * black.option_price(log_otm, forward, strike, call)
    below, above = (0.04 + 0.025 * np.sqrt(price)) * rng.uniform(0.5, 1.5, (2, len(price)))
    chain = pd.DataFrame(
        {
            "date": DATE,
            "expiry": DATE + pd.to_timedelta(days, "D"),
            "type": np.where(call, "call", "put"),
            "strike": strike,
            "bid": (np.floor(np.maximum(price - below, 0) / _TICK) * _TICK).round(2),
            "ask": (np.ceil((price + above) / _TICK) * _TICK).round(2),
        }
    )
    crossed = chain[chain["bid"] > 1].sample(3, random_state=rng).index
    chain.loc[crossed, "ask"] = chain.loc[crossed, "bid"] - 0.5
    repeated = chain[(chain["bid"] > 1) & (chain["ask"] > chain["bid"])].sample(4, random_state=rng)
    expired = chain.head(2).assign(expiry=DATE - pd.Timedelta(days=3))
    return pd.concat([expired, chain, repeated], ignore_index=True)
