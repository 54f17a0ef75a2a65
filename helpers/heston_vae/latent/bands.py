"""How sure a fit is: the vols between which the truth lies."""

from statistics import NormalDist

import numpy as np

from heston_vae.arbitrage_free.surface import ArbitrageFreeSurface
from heston_vae.core.checks import Array
from heston_vae.latent.bins import along_smiles, distance
from heston_vae.latent.departure import Departure

# The standard deviation at a quote, in half spreads. A 90% band is then nearly the spread.
_AT_A_QUOTE = 0.5
# Widths are computed this many standard deviations apart along a smile, and interpolated.
_SAMPLED_EVERY = 0.4
_CHUNK = 2000
_WIDEST = 3.0  # in log vol


def _deviations(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


def _scatter(departure: Departure, surface: ArbitrageFreeSurface) -> Array:
    """The variance of the quotes about a surface, by bin. Noise that was stated is not the truth's."""
    target, bins = departure.target, departure.bins
    misses = np.log(target.vol / surface.at(target.days, target.log_moneyness))
    squares = np.convolve(np.pad(bins.mean(misses**2), 1, "edge"), [0.25, 0.5, 0.25], "valid")
    if departure.posterior.stated_noise is not None:
        return np.maximum(squares - 2 * bins.mean(bins.noise**2), 0)
    least = np.maximum(bins.noise, _AT_A_QUOTE * target.uncertainty / target.vol)
    return np.maximum(squares, bins.mean(least**2))


def from_departure(
    departure: Departure, surface: ArbitrageFreeSurface, level: float, days: Array, k: Array
) -> tuple[Array, Array]:
    """Around `surface`, which is the latent fit's or the refined one, at flat points."""
    vols, is_latent = surface.at(days, k), surface is departure.surface
    if not vols.size:
        return vols, vols
    distances = distance(days, k, vols)
    line = along_smiles(np.unique(days, return_inverse=True)[1], distances)
    order = np.argsort(line, kind="stable")
    steps = np.diff(line[order] // _SAMPLED_EVERY, prepend=-np.inf, append=np.inf)
    rows = order[
        (steps[:-1] > 0) | (steps[1:] > 1)
    ]  # the first of each step, and each smile's last
    chunks = np.array_split(rows, 1 + len(rows) // _CHUNK)
    sampled = [departure.variance(days[some], k[some], is_latent) for some in chunks]

    variance = np.interp(line, line[rows], np.concatenate(sampled))
    variance += departure.bins.nearest(_scatter(departure, surface), days, distances)
    factor = np.exp(np.minimum(_deviations(level) * np.sqrt(variance), _WIDEST))
    return vols / factor, vols * factor


def from_samples(vols: Array, level: float, errors: Array) -> tuple[Array, Array]:
    """Their quantiles, widened by the model's own error: a fraction of the vol."""
    shares = [(1 - level) / 2, 0.5, (1 + level) / 2]
    low, middle, high = np.quantile(vols, shares, axis=0, method="weibull")
    own = _deviations(level) * middle * errors
    return middle - np.hypot(middle - low, own), middle + np.hypot(high - middle, own)
