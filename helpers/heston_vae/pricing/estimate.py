"""Prices, vols and standard errors from binned terminal spots."""

import numpy as np

from heston_vae.core import black
from heston_vae.core.checks import Array
from heston_vae.core.grid import Grid

MIN_PATHS_IN_THE_MONEY = 10
_WORST_FORWARD = 6.0  # standard errors


def vols_from_bins(bins: Array, grid: Grid) -> tuple[Array, Array]:
    """Vols and their standard errors, from the count, sum and sum of squares of x = S - 1.

    Paths are reweighted, linearly in x, so that the sample forward is exactly 1. That is the
    control-variate estimate, so its error is the regression's; and it is the price under one
    distribution, so puts and calls meet at the forward with no strike arbitrage.
    """
    k = grid.log_moneyness
    strike, sign = np.expm1(k), np.where(k < 0, -1.0, 1.0)
    paths = bins[0, 0, :, 0].sum()
    below = np.cumsum(bins, axis=-2)
    above = np.cumsum(bins[..., ::-1, :], axis=-2)[..., ::-1, :]
    # Sums over the paths on which each out-of-the-money option pays: (sets, days, strikes).
    paying = np.where(k[:, None] < 0, below[..., :-1, :], above[..., 1:, :])
    count, first, second = np.moveaxis(paying, -1, 0)
    mean = below[..., -1:, 1] / paths
    variance = below[..., -1:, 2] / paths - mean**2

    payoff = sign * (first - strike * count) / paths
    payoff_variance = (second - 2 * strike * first + strike**2 * count) / paths - payoff**2
    covariance = sign * (second - strike * first) / paths - payoff * mean
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        hedge = covariance / variance
        # A sample forward this far off means that the paths have missed a heavy tail altogether.
        sound = mean**2 * paths < _WORST_FORWARD**2 * variance
        price = np.where(sound & (count >= MIN_PATHS_IN_THE_MONEY), payoff - hedge * mean, np.nan)
        error = np.sqrt(np.maximum(payoff_variance - hedge * covariance, 0) / (paths - 2))
        years = grid.years[:, None]
        vols = black.vol_from_log_otm(k, years, np.log(price))
        return vols, error * np.exp(-black.log_price_vega(k, years, vols))
