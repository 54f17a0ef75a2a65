"""What put-call parity says: call - put = discount × (forward - strike)."""

from typing import NamedTuple

import numpy as np

from heston_vae.core.checks import Array, Indices, Mask
from heston_vae.reading.rows import Groups, Rows, typical

_NEAREST_PAIRS = 60
_PARTNERS = 7  # each pair's slope to this many others starts the regression


class Pairs(NamedTuple):
    """A call and a put of one expiry and strike, in the order of smile and strike."""

    put_row: Indices  # the call's is the next
    smile: Indices
    strike: Array
    gap: Array  # call - put, at the mids
    width: Array  # both spreads together

    def where(self, chosen: Mask) -> "Pairs":
        return Pairs(*(column[chosen] for column in self))

    def nearest(self, smiles: int, count: int = _NEAREST_PAIRS) -> "Pairs":
        return self.where(Groups(self.smile, smiles).place(np.abs(self.gap)) < count)


def pairs_in(rows: Rows) -> Pairs:
    """Rows must be in the order of smile, strike and type."""
    bid, ask, call, strike = rows["bid"], rows["ask"], rows["call"], rows["strike"]
    quoted = (bid > 0) & (ask >= bid)
    together = (np.diff(rows["smile"]) == 0) & (np.diff(strike) == 0) & (np.diff(call) == 1)
    put = np.flatnonzero(together & quoted[1:] & quoted[:-1])
    mid, spread = (bid + ask) / 2, ask - bid
    width = (
        spread[put]
        + spread[put + 1]
        + 1e-5 * np.minimum(strike[put], 1000 * (mid[put] + mid[put + 1]))
    )
    return Pairs(put, rows["smile"][put], strike[put], mid[put + 1] - mid[put], width)


def rough_slope(rows: Rows) -> tuple[float, float]:
    """How fast call - put falls with the strike, and a strike at the money; whatever their units."""
    pairs = pairs_in(rows)
    neighbours = np.diff(pairs.smile) == 0
    slopes = -np.diff(pairs.gap)[neighbours] / np.diff(pairs.strike)[neighbours].clip(1e-300)
    crossing = neighbours & (pairs.gap[:-1] > 0) & (pairs.gap[1:] <= 0)
    return typical(slopes), typical(pairs.strike[1:][crossing])


def _repeated_median_slope(pairs: Pairs, groups: Groups, counts: Indices) -> Array:
    count, start = counts[pairs.smile, None], (counts.cumsum() - counts)[pairs.smile, None]
    steps = 1 + (count - 1) * np.arange(_PARTNERS) // _PARTNERS
    partner = start + (np.arange(len(count))[:, None] - start + steps) % count
    slopes = (pairs.gap[partner] - pairs.gap[:, None]) / (
        pairs.strike[partner] - pairs.strike[:, None]
    )
    return groups.median(np.sort(slopes)[:, _PARTNERS // 2])


def discounts(pairs: Pairs, smiles: int) -> tuple[Array, Array]:
    """Each smile's discount factor and its standard error, or NaN. Stale pairs lose their say."""
    pairs = pairs.where(np.bincount(pairs.smile, minlength=smiles)[pairs.smile] >= 3)
    groups, counts = Groups(pairs.smile, smiles), np.bincount(pairs.smile, minlength=smiles)
    with np.errstate(all="ignore"):
        slope = _repeated_median_slope(pairs, groups, counts)
        residual = pairs.gap - slope[pairs.smile] * pairs.strike
        misses = residual - groups.median(residual)[pairs.smile]
        for _ in range(3):
            # Rounding to ticks can leave most misses at zero, so the others count too, up to a spread.
            size = np.abs(misses) / pairs.width
            scale = (
                np.maximum(1.5 * groups.median(size), groups.sum(size.clip(max=0.5)) / counts)
                + 1e-9
            )
            trust = 1 / (1 + (misses / (2 * scale[pairs.smile] * pairs.width)) ** 2) ** 2
            weight = trust / pairs.width**2
            strike, gap = (
                values - (groups.sum(weight * values) / groups.sum(weight))[pairs.smile]
                for values in (pairs.strike, pairs.gap)
            )
            leverage = groups.sum(weight * strike**2)
            slope = groups.sum(weight * strike * gap) / leverage
            misses = gap - slope[pairs.smile] * strike
        error = scale / np.sqrt(leverage)
    is_sane = (-slope > 0.05) & (-slope < 1.5)
    return np.where(is_sane, -slope, np.nan), np.where(is_sane, error, np.nan)


def middle(pairs: Pairs, implied: Array, smiles: int) -> Array:
    """Each smile's forward, from what each pair implies: tight pairs near the money count most."""
    groups = Groups(pairs.smile, smiles)
    weights = 1 / pairs.width**2 / (1 + groups.place(np.abs(pairs.gap)) / 10)
    return groups.median(np.where(implied > 0, implied, np.nan), weights)
