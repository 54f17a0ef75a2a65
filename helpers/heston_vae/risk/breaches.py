"""Whether a value at risk is breached as often as it should be, and no more in runs."""

import numpy as np
from scipy import stats
from scipy.special import xlogy

from heston_vae.core.checks import Array, Mask

_YELLOW, _RED = 0.95, 0.9999  # the Basel Committee's (1996): 5 and 10 breaches in 250 days at 99%


def _log_likelihood(hits: Array, tries: Array, chance: Array | float | None = None) -> Array:
    """At the best chance, if none is given."""
    chance = hits / np.maximum(tries, 1) if chance is None else chance
    return xlogy(hits, chance) + xlogy(tries - hits, 1 - chance)


def kupiec(breached: Mask, level: float) -> Array:
    """The p-value of the number of breaches, along the first axis (Kupiec, 1995)."""
    hits, days = breached.sum(axis=0), np.array(len(breached))
    gain = _log_likelihood(hits, days) - _log_likelihood(hits, days, 1 - level)
    return stats.chi2.sf(2 * gain, 1)


def christoffersen(breached: Mask) -> Array:
    """The p-value of their independence from one day to the next (Christoffersen, 1998)."""
    before, after = breached[:-1], breached[1:]
    apart = sum(
        _log_likelihood((after & one).sum(axis=0), one.sum(axis=0)) for one in (before, ~before)
    )
    return stats.chi2.sf(2 * (apart - _log_likelihood(after.sum(axis=0), np.array(len(after)))), 1)


def basel_zone(breached: Mask, level: float) -> Array:
    chance = stats.binom.cdf(breached.sum(axis=0), len(breached), 1 - level)
    is_few = breached.sum(axis=0) <= len(breached) * (
        1 - level
    )  # in a short run, even none is likely
    return np.select([is_few | (chance < _YELLOW), chance < _RED], ["green", "yellow"], "red")
