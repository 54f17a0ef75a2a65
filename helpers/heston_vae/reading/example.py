"""Synthetic quotes to try things on, from outside the market model's training family."""

import numpy as np
import pandas as pd

from heston_vae.core import black, checks
from heston_vae.core.checks import Array
from heston_vae.core.grid import DAYS_PER_YEAR

DATE, SPOT, RATE, DIVIDEND = pd.Timestamp("2026-03-02"), 5000.0, 0.04, 0.015
_DAYS = (4, 11, 18, 46, 74, 109, 200, 291, 473, 655)
_TICK = 0.05


def _ssvi(
    years: Array, at_the_money: Array, k: Array, rho: Array | float, eta: Array | float
) -> Array:
    """Vols from the total variance at the money (Gatheral and Jacquier, 2014)."""
    x = eta * k / (at_the_money**0.46 * (1 + at_the_money) ** 0.54)
    return np.sqrt(at_the_money / 2 * (1 + rho * x + np.sqrt((x + rho) ** 2 + 1 - rho**2)) / years)


def example_vols(days: Array, log_moneyness: Array) -> Array:
    """The true vols: an index-like SSVI surface."""
    years = days / DAYS_PER_YEAR
    at_the_money = years * (0.04 + 0.018 * np.expm1(-3 * years) / (3 * years))
    return _ssvi(years, at_the_money, log_moneyness, -0.72, 1.05)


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


def _example_market(days: int, rng: np.random.Generator) -> Array:
    """By day: the log spot, then logs of the short vol, the long vol, the skew and the curvature.

    Shocks are Student's t. Falls raise the vols, and high vols move more.
    """
    shocks = rng.standard_t(6, (days, 5)) * np.sqrt(4 / 6)
    shocks[:, 1:3] = -0.7 * shocks[:, :1] + shocks[:, 1:3] @ [[0.71, 0.4], [0, 0.59]]
    memory, size = np.array([0.97, 0.993, 0.96, 0.96]), np.array([0.055, 0.014, 0.03, 0.02])
    path = np.zeros((days, 5))
    for day in range(1, days):
        short = path[day - 1, 1]
        path[day, 0] = path[day - 1, 0] + 0.15 * np.exp(short) / np.sqrt(252) * shocks[day, 0]
        path[day, 1:] = memory * path[day - 1, 1:] + size * np.exp(np.tanh(short)) * shocks[day, 1:]
    return path


def example_history(days: int = 500, seed: int = 0) -> pd.DataFrame:
    """Synthetic daily chains of an index, as bid and ask vols, for `read_history`. Expiries roll."""
    rng = np.random.default_rng(checks.random_seed(seed))
    dates = pd.bdate_range(end=DATE, periods=checks.whole("days", days, 1, 10_000))
    expiries = pd.date_range(dates[0], DATE + pd.Timedelta(days=400), freq="WOM-3FRI")
    nearest = expiries.searchsorted(dates + pd.Timedelta(days=4))
    day, month, place = (
        axis.ravel()
        for axis in np.meshgrid(
            range(days), (0, 1, 2, 5, 11), np.linspace(-2, 1.5, 11), indexing="ij"
        )
    )
    expiry = expiries[nearest[day] + month]
    years = (expiry - dates[day]).days.to_numpy() / DAYS_PER_YEAR
    spot, short, long, skew, curvature = np.exp(_example_market(days, rng)[day]).T
    near = -np.expm1(-4 * years) / (4 * years)
    at_the_money = years * (near * (0.16 * short) ** 2 + (1 - near) * (0.19 * long) ** 2)

    spot = (SPOT * spot).round(2)
    forward = spot * np.exp((RATE - DIVIDEND) * years)
    strike = (forward * np.exp(place * np.sqrt(at_the_money)) / 5).round() * 5
    vols = _ssvi(
        years, at_the_money, np.log(strike / forward), -np.tanh(0.8 * skew), 0.95 * curvature
    )
    below, above = 0.012 * vols * rng.uniform(0.6, 1.4, (2, len(vols)))
    columns = {
        "date": dates[day],
        "expiry": expiry,
        "strike": strike,
        "spot": spot,
        "forward": forward,
    }
    return pd.DataFrame(columns | {"rate": RATE, "bid_vol": vols - below, "ask_vol": vols + above})
