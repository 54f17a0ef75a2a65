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
    put: Array  # its mid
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
    return Pairs(put, rows["smile"][put], strike[put], mid[put], mid[put + 1] - mid[put], width)


def rough_slope(rows: Rows) -> tuple[float, float]:
    """How fast call - put falls with the strike, and a strike at the money; whatever their units."""
    pairs = pairs_in(rows)
    neighbours = np.diff(pairs.smile) == 0
    slopes = -np.diff(pairs.gap)[neighbours] / np.diff(pairs.strike)[neighbours].clip(1e-300)
    crossing = neighbours & (pairs.gap[:-1] > 0) & (pairs.gap[1:] <= 0)
    return typical(slopes), typical(pairs.strike[1:][crossing])


def _repeated_median_slope(groups: Groups, counts: Indices, x: Array, y: Array) -> Array:
    count, start = counts[groups.codes, None], (counts.cumsum() - counts)[groups.codes, None]
    steps = 1 + (count - 1) * np.arange(_PARTNERS) // _PARTNERS
    partner = start + (np.arange(len(count))[:, None] - start + steps) % count
    slopes = (y[partner] - y[:, None]) / (x[partner] - x[:, None])
    return groups.median(np.sort(slopes)[:, _PARTNERS // 2])


def robust_slopes(
    smile: Indices, x: Array, y: Array, width: Array, smiles: int
) -> tuple[Array, Array]:
    """Each smile's slope of y by x and its standard error, or NaN. Stale pairs lose their say."""
    known = np.isfinite(x + y + width)
    known &= np.bincount(smile[known], minlength=smiles)[smile] >= 3
    smile, x, y, width = smile[known], x[known], y[known], width[known]
    groups, counts = Groups(smile, smiles), np.bincount(smile, minlength=smiles)
    with np.errstate(all="ignore"):
        slope = _repeated_median_slope(groups, counts, x, y)
        misses = y - slope[smile] * x
        misses -= groups.median(misses)[smile]
        for _ in range(3):
            # Rounding to ticks can leave most misses at zero, so the others count too, up to a spread.
            size = np.abs(misses) / width
            scale = (
                np.maximum(1.5 * groups.median(size), groups.sum(size.clip(max=0.5)) / counts)
                + 1e-9
            )
            weight = 1 / (width * (1 + (size / (2 * scale[smile])) ** 2)) ** 2
            x, y = (
                values - (groups.sum(weight * values) / groups.sum(weight))[smile]
                for values in (x, y)
            )
            leverage = groups.sum(weight * x**2)
            slope = groups.sum(weight * x * y) / leverage
            misses = y - slope[smile] * x
        return slope, scale / np.sqrt(leverage)


def middle(pairs: Pairs, implied: Array, smiles: int) -> Array:
    """Each smile's forward, from what each pair implies: tight pairs near the money count most."""
    groups = Groups(pairs.smile, smiles)
    weights = 1 / pairs.width**2 / (1 + groups.place(np.abs(pairs.gap)) / 10)
    return groups.median(np.where(implied > 0, implied, np.nan), weights)


class EuropeanParity:
    def __init__(self, pairs: Pairs, years: Array) -> None:
        self.all_pairs, self.pairs, self.years = pairs, pairs.nearest(len(years)), years

    def rates(self) -> tuple[Array, Array]:
        """Each expiry's own, and its standard error; or NaN."""
        pairs = self.pairs
        slope, error = robust_slopes(
            pairs.smile, pairs.strike, pairs.gap, pairs.width, len(self.years)
        )
        discount = np.where((-slope > 0.05) & (-slope < 1.5), -slope, np.nan)
        return -np.log(discount) / self.years, error / discount / self.years

    def forwards(self, rate: Array) -> Array:
        pairs, growth = self.pairs, np.exp(np.nan_to_num(rate) * self.years)
        return middle(pairs, pairs.strike + pairs.gap * growth[pairs.smile], len(self.years))
